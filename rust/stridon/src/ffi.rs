//! The C interface's conventions: statuses, texts, handles and lists of integers.

use std::ffi::{CStr, CString, c_char};
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::null_mut;

use stridon_sys as sys;

use crate::error::{Error, ErrorKind, Result, bad_value};

/// # Safety
/// `text` must be a live C string.
pub unsafe fn copy_text(text: *const c_char) -> String {
    // SAFETY: as the caller promises.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
}

pub fn check(status: sys::stridon_status) -> Result<()> {
    let kind = match status {
        sys::STRIDON_OK => return Ok(()),
        sys::STRIDON_VALUE_ERROR => ErrorKind::Value,
        sys::STRIDON_TYPE_ERROR => ErrorKind::Type,
        _ => ErrorKind::Machine,
    };
    // SAFETY: the message lasts until this thread's next failure.
    Err(Error::new(kind, unsafe { copy_text(sys::stridon_last_error()) }))
}

/// The value that `call` fills in.
pub fn receive<T: Default>(call: impl FnOnce(*mut T) -> sys::stridon_status) -> Result<T> {
    let mut value = T::default();
    check(call(&mut value))?;
    Ok(value)
}

/// # Safety
/// If it succeeds, `call` must give a text for `stridon_text_destroy`.
pub unsafe fn receive_text(
    call: impl FnOnce(*mut *mut c_char) -> sys::stridon_status,
) -> Result<String> {
    // SAFETY: as the caller promises.
    unsafe { Ok(copy_text(Handle::receive(sys::stridon_text_destroy, call)?.get())) }
}

/// Owns an object of the library's. It is neither `Send` nor `Sync`: each owner says which hold.
pub struct Handle<T> {
    pointer: *mut T,
    destroy: unsafe extern "C" fn(*mut T),
}

impl<T> Handle<T> {
    /// # Safety
    /// If it succeeds, `call` must give an object for `destroy`.
    pub unsafe fn receive(
        destroy: unsafe extern "C" fn(*mut T),
        call: impl FnOnce(*mut *mut T) -> sys::stridon_status,
    ) -> Result<Self> {
        let mut pointer = null_mut();
        check(call(&mut pointer))?;
        Ok(Self { pointer, destroy })
    }

    pub fn get(&self) -> *const T {
        self.pointer
    }

    pub fn get_mut(&mut self) -> *mut T {
        self.pointer
    }
}

impl<T> fmt::Debug for Handle<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.pointer.fmt(formatter)
    }
}

impl<T> Drop for Handle<T> {
    fn drop(&mut self) {
        // SAFETY: this is the object's only owner.
        unsafe { (self.destroy)(self.pointer) }
    }
}

pub fn c_string(text: impl AsRef<[u8]>) -> Result<CString> {
    let bytes = text.as_ref();
    CString::new(bytes).or_else(|_| bad_value(format!("'{}' holds a NUL", bytes.escape_ascii())))
}

pub fn c_path(path: &Path) -> Result<CString> {
    c_string(path.as_os_str().as_bytes())
}

/// Too long a list keeps its length, so that the library refuses it.
pub fn dims(values: &[i64]) -> sys::stridon_dims {
    let size = values.len().try_into().unwrap_or(i32::MAX);
    let values = std::array::from_fn(|axis| values.get(axis).copied().unwrap_or(0));
    sys::stridon_dims { size, values }
}

/// Declares an enum whose values are the C interface's constants.
macro_rules! c_enum {
    ($(#[$about:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $constant:ident,)* }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(i32)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$doc])* $variant = stridon_sys::$constant,)*
        }

        impl $name {
            #[allow(dead_code, reason = "the library gives only some of the enums back")]
            pub(crate) fn from_raw(code: i32) -> Option<Self> {
                [$(Self::$variant),*].into_iter().find(|&variant| variant as i32 == code)
            }
        }
    };
}
pub(crate) use c_enum;
