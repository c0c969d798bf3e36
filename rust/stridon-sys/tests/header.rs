//! Checks this crate against the installed header. Each Rust declaration is said again in C, after
//! the header, so that the C compiler objects to any difference.

use std::collections::BTreeSet;
use std::ffi::CStr;
use std::io::Write;
use std::process::{Command, Stdio};

const DECLARATIONS: &str = include_str!("../src/lib.rs");
const INCLUDE_DIR: &str = env!("STRIDON_INCLUDE_DIR");

fn header() -> String {
    std::fs::read_to_string(format!("{INCLUDE_DIR}/stridon/stridon.h")).unwrap()
}

fn without_comments(source: &str) -> String {
    source.lines().map(|line| line.split("//").next().unwrap()).collect::<Vec<_>>().join(" ")
}

fn names(source: &str) -> BTreeSet<String> {
    without_comments(source)
        .split(|letter: char| !letter.is_alphanumeric() && letter != '_')
        .filter(|word| word.to_lowercase().starts_with("stridon_") && *word != "STRIDON_API")
        .map(String::from)
        .collect()
}

/// The text from each `start` to the next `end`.
fn between<'a>(source: &'a str, start: &'a str, end: char) -> impl Iterator<Item = &'a str> {
    source.split(start).skip(1).map(move |rest| rest.split(end).next().unwrap())
}

fn c_type(rust: &str) -> String {
    let rust = rust.trim();
    if let Some(target) = rust.strip_prefix("*const ") {
        return format!("{} const*", c_type(target));
    }
    if let Some(target) = rust.strip_prefix("*mut ") {
        return format!("{}*", c_type(target));
    }
    if let Some((element, length)) = rust.trim_matches(['[', ']']).split_once(';') {
        return format!("__typeof__({}[{length}])", c_type(element));
    }
    match rust {
        "" | "c_void" => "void",
        "c_char" => "char",
        "i32" => "int32_t",
        "i64" => "int64_t",
        "usize" => "size_t",
        "f32" => "float",
        "f64" => "double",
        same => same,
    }
    .into()
}

/// The names and C types in a list of fields or parameters.
fn members(list: &str) -> Vec<(&str, String)> {
    list.split(',')
        .filter_map(|member| member.split_once(':'))
        .map(|(name, rust)| (name.trim().trim_start_matches("pub "), c_type(rust)))
        .collect()
}

fn claim(condition: String) -> String {
    format!("_Static_assert({condition}, \"{condition}\");\n")
}

/// `repr(C)` lays a record out as C lays out the copy made here.
fn restate_record(keyword: &str, name: &str, fields: &str) -> String {
    let fields = members(fields);
    let copy = format!("{keyword} rust_{name}");
    let body: String = fields.iter().map(|(field, kind)| format!("{kind} {field};")).collect();
    let mut c = format!("{copy} {{ {body} }};\n");
    c += &claim(format!("sizeof({keyword} {name}) == sizeof({copy})"));
    for (field, kind) in &fields {
        c += &claim(format!("offsetof({name}, {field}) == offsetof({copy}, {field})"));
        c += &claim(format!(
            "__builtin_types_compatible_p(__typeof__((({name}*)0)->{field}), {kind})"
        ));
    }
    // A missing field may hide in padding.
    let header = without_comments(&header());
    let opening = format!("{keyword} {name} {{");
    let in_header = between(&header, &opening, '}').next().unwrap_or("").matches(';').count();
    c + &claim(format!("/* fields of {name} */ {in_header} == {}", fields.len()))
}

fn restate_function(signature: &str) -> String {
    let (name, rest) = signature.split_once('(').unwrap();
    let (parameters, result) = rest.split_once(')').unwrap();
    let types: Vec<_> = members(parameters).into_iter().map(|(_, kind)| kind).collect();
    let types = if types.is_empty() { "void".into() } else { types.join(", ") };
    format!("{} {name}({types});\n", c_type(&result.replace("->", "")))
}

fn restate(declarations: &str) -> String {
    let rust = without_comments(declarations);
    let mut c = String::from("#include <stridon/stridon.h>\n");
    for alias in between(&rust, "pub type ", ';') {
        let (name, target) = alias.split_once('=').unwrap();
        c += &format!("typedef {} {name};\n", c_type(target));
    }
    for constant in between(&rust, "pub const ", ';') {
        let (name, rest) = constant.split_once(':').unwrap();
        c += &claim(format!("{name} == {}", rest.split_once('=').unwrap().1));
    }
    let mut records = 0;
    for keyword in ["struct", "union"] {
        for record in between(&rust, &format!("pub {keyword} "), '}') {
            records += 1;
            if let Some((name, fields)) = record.split_once(" {").filter(|_| !is_handle(record)) {
                c += &restate_record(keyword, name, fields);
            }
        }
    }
    c += &claim(format!("/* repr(C) */ {} == {records} + 1", rust.matches("#[repr(C)]").count()));
    c.extend(between(&rust, " fn ", ';').map(restate_function));
    c
}

fn is_handle(record: &str) -> bool {
    record.split(' ').next().unwrap().ends_with("(Opaque);")
}

/// What the C compiler objects to, if anything.
fn objections(declarations: &str) -> Option<String> {
    let mut compiler = Command::new(std::env::var("CC").unwrap_or_else(|_| "cc".into()))
        .args(["-std=c11", "-fsyntax-only", "-Werror", "-I", INCLUDE_DIR, "-xc", "-"])
        .stdin(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .expect("a C compiler");
    compiler.stdin.take().unwrap().write_all(restate(declarations).as_bytes()).unwrap();
    let output = compiler.wait_with_output().unwrap();
    (!output.status.success()).then(|| String::from_utf8_lossy(&output.stderr).into())
}

#[test]
fn both_have_the_same_names() {
    let (in_rust, in_c) = (names(DECLARATIONS), names(&header()));
    let unmatched: Vec<_> = in_rust.symmetric_difference(&in_c).collect();
    assert!(in_c.contains("stridon_conv") && unmatched.is_empty(), "{unmatched:?}");
}

#[test]
fn values_layouts_and_signatures_agree() {
    if let Some(objections) = objections(DECLARATIONS) {
        panic!("{objections}");
    }
}

#[test]
fn planted_differences_are_found() {
    for (right, wrong, blamed) in [
        ("KTH: stridon_topk_mode = 2", "KTH: stridon_topk_mode = 3", "STRIDON_TOPK_KTH"),
        ("stridon_status = i32", "stridon_status = i64", "stridon_status"),
        ("pub negative_slope: f32", "pub negative_slope: i32", "negative_slope"),
        ("pub constant_filter: bool,", "", "fields of stridon_conv_args"),
        ("pub k: i64,\n    pub axis: i32,", "pub axis: i32, pub k: i64,", "stridon_topk_args, k"),
        ("(threads: i32)", "(threads: usize)", "stridon_set_thread_count"),
        ("#[repr(C)]\n#[derive(Clone, Copy)]", "", "repr(C)"),
    ] {
        let objections = objections(&DECLARATIONS.replace(right, wrong));
        assert!(objections.is_some_and(|text| text.contains(blamed)), "{right}");
    }
}

#[test]
fn the_library_has_the_crates_version() {
    // SAFETY: the version is a static C string.
    let version = unsafe { CStr::from_ptr(stridon_sys::stridon_version()) };
    assert_eq!(version.to_str(), Ok(env!("CARGO_PKG_VERSION")));
}
