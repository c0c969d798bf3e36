//! One program, since each costs a link.

mod bad_input;
mod model;
mod network;
mod operators;
mod plans;

use std::fmt::Debug;

use stridon::{Device, ErrorKind, Layout, Result};

/// Shapes with no axes in common, which are copied by way of the workspace.
const STAGED_COPY: &str = "relayout src=int8[200,300]:(1,200) dst=int8[300,200]:(1,300)";

/// Where results are checked: on STRIDON_TEST_DEVICE, or else on the CPU.
fn device() -> Device {
    std::env::var("STRIDON_TEST_DEVICE").as_deref().unwrap_or("cpu").parse().unwrap()
}

fn layout(text: &str) -> Layout {
    text.parse().unwrap()
}

#[track_caller]
fn assert_fails<T: Debug>(result: Result<T>, kind: ErrorKind, message: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(message), "{error:?}");
}
