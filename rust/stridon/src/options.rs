use std::path::Path;

use stridon_sys as sys;

use crate::error::Result;
use crate::ffi::{Handle, c_enum, c_path, c_string, check};

c_enum! {
    Search {
        /// Times nothing.
        Heuristic = STRIDON_SEARCH_HEURISTIC,
        /// Checks and times the candidates that the tuning file lacks, and adds them to it.
        Measure = STRIDON_SEARCH_MEASURE,
    }
}

/// How an algorithm is chosen.
#[derive(Debug)]
pub struct Options(Handle<sys::stridon_options>);

// SAFETY: options are plain data.
unsafe impl Send for Options {}
// SAFETY: shared options are only read.
unsafe impl Sync for Options {}

impl Options {
    pub fn new() -> Result<Self> {
        // SAFETY: the call gives options.
        unsafe {
            Handle::receive(sys::stridon_options_destroy, |options| {
                sys::stridon_options_create(options)
            })
        }
        .map(Self)
    }

    /// Forces an algorithm by the name that an explanation shows.
    pub fn algorithm(self, name: &str) -> Result<Self> {
        self.set(sys::stridon_options_set_algorithm, c_string(name)?.as_ptr())
    }

    /// Passes over the recipes that need more.
    pub fn max_workspace_bytes(self, bytes: usize) -> Result<Self> {
        self.set(sys::stridon_options_set_max_workspace_bytes, bytes)
    }

    pub fn search(self, search: Search) -> Result<Self> {
        self.set(sys::stridon_options_set_search, search as i32)
    }

    /// Measurements to choose by, and to add to.
    pub fn tuning_file(self, path: impl AsRef<Path>) -> Result<Self> {
        self.set(sys::stridon_options_set_tuning_file, c_path(path.as_ref())?.as_ptr())
    }

    /// False admits the recipes whose bits may differ from run to run.
    pub fn reproducible(self, reproducible: bool) -> Result<Self> {
        self.set(sys::stridon_options_set_reproducible, reproducible)
    }

    fn set<T>(
        mut self,
        setter: unsafe extern "C" fn(*mut sys::stridon_options, T) -> sys::stridon_status,
        value: T,
    ) -> Result<Self> {
        // SAFETY: the handle is live, and so is any text, until the end of the caller's statement.
        check(unsafe { setter(self.0.get_mut(), value) })?;
        Ok(self)
    }

    pub(crate) fn raw(options: Option<&Self>) -> *const sys::stridon_options {
        options.map_or(std::ptr::null(), |options| options.0.get())
    }
}
