//! Finds the installed library through pkg-config.

use std::env;
use std::process::{Command, exit};

/// Before 1.0, each minor version has its own binary interface.
fn requirement() -> String {
    let major = env!("CARGO_PKG_VERSION_MAJOR");
    let minor: u32 = env!("CARGO_PKG_VERSION_MINOR").parse().unwrap();
    format!("stridon >= {major}.{minor}, stridon < {major}.{}", minor + 1)
}

fn pkg_config(arguments: &[&str]) -> Result<String, String> {
    let program = env::var("PKG_CONFIG").unwrap_or_else(|_| "pkg-config".into());
    let output = Command::new(&program)
        .arg("--print-errors")
        .args(arguments)
        .output()
        .map_err(|error| format!("{program} could not be run: {error}"))?;
    let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}

/// pkg-config escapes the spaces in a path for the shell.
fn directory(name: &str) -> Result<String, String> {
    Ok(pkg_config(&["--variable", name, "stridon"])?.replace("\\ ", " "))
}

fn link() -> Result<(), String> {
    pkg_config(&["--exists", &requirement()])?;
    println!("cargo::rustc-link-search=native={}", directory("libdir")?);
    println!("cargo::rustc-link-lib=dylib=stridon");
    println!("cargo::rustc-env=STRIDON_INCLUDE_DIR={}", directory("includedir")?);
    Ok(())
}

fn main() {
    for variable in ["PKG_CONFIG", "PKG_CONFIG_PATH", "PKG_CONFIG_LIBDIR"] {
        println!("cargo::rerun-if-env-changed={variable}");
    }
    if let Err(reason) = link() {
        eprintln!("Install Stridon, and add PREFIX/lib/pkgconfig to PKG_CONFIG_PATH.\n{reason}");
        exit(1);
    }
}
