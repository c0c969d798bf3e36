use std::any::type_name;
use std::ffi::c_void;
use std::marker::PhantomData;
use std::ptr::null_mut;

use stridon_sys as sys;

use crate::device::Device;
use crate::error::{Error, ErrorKind, Result, bad_value};
use crate::ffi::{Handle, check};
use crate::layout::{DType, Layout};

/// A type that holds the elements of some dtypes.
///
/// # Safety
/// It must have no padding, and every pattern of bits must be one of its values.
pub unsafe trait Element: Copy + Default + Send + Sync + 'static {
    const DTYPES: &[DType];
}

macro_rules! elements {
    ($($element:ty: $($dtype:ident)*;)*) => {$(
        // SAFETY: any bits make a number.
        unsafe impl Element for $element {
            const DTYPES: &[DType] = &[$(DType::$dtype),*];
        }
    )*};
}

elements! {
    i8: Int8;
    u8: Uint8 Bool Int4 Uint4 Float8E4m3fn Float8E5m2;
    i16: Int16;
    u16: Uint16 Float16 Bfloat16;
    i32: Int32;
    u32: Uint32;
    i64: Int64;
    u64: Uint64;
    f32: Float32 Complex64;
    f64: Float64 Complex128;
}

/// What a tensor can lie in: a slice, an array or a `Vec` on the CPU, or a [`Buffer`] anywhere.
///
/// # Safety
/// The addresses must be that of `length()` initialised elements on `device()`, which no work under
/// way writes. While `self` is borrowed they must stay, and not change by any other means. While it
/// is borrowed mutably, nothing else may read them either.
pub unsafe trait Memory {
    type Element: Element;

    fn device(&self) -> Device {
        Device::Cpu
    }
    fn length(&self) -> usize;
    fn address(&self) -> *const Self::Element;
    fn address_mut(&mut self) -> *mut Self::Element;
}

macro_rules! host_memory {
    ($([$($parameters:tt)*] $host:ty;)*) => {$(
        // SAFETY: Rust's own rules for a borrowed slice.
        unsafe impl<$($parameters)*> Memory for $host {
            type Element = T;

            fn length(&self) -> usize {
                self.len()
            }
            fn address(&self) -> *const T {
                self.as_ptr()
            }
            fn address_mut(&mut self) -> *mut T {
                self.as_mut_ptr()
            }
        }
    )*};
}

host_memory! {
    [T: Element] [T];
    [T: Element] Vec<T>;
    [T: Element, const N: usize] [T; N];
}

pub(crate) fn require_holds<T: Element>(layout: &Layout) -> Result<()> {
    if T::DTYPES.contains(&layout.dtype()) {
        return Ok(());
    }
    let message = format!("memory of {} cannot hold {layout}", type_name::<T>());
    Err(Error::new(ErrorKind::Type, message))
}

/// The tensor whose lowest byte is the first of `memory`, which is at `address`.
pub(crate) fn place<M: Memory + ?Sized>(
    memory: &M,
    address: *mut M::Element,
    layout: &Layout,
) -> Result<sys::stridon_tensor> {
    require_holds::<M::Element>(layout)?;
    let (needed, held) = (layout.size_in_bytes(), memory.length() * size_of::<M::Element>());
    if needed > held {
        return bad_value(format!("{layout} needs {needed} bytes, but its memory has {held}"));
    }
    let data = address.wrapping_byte_offset(-layout.bytes.start as isize).cast();
    Ok(sys::stridon_tensor { data, layout: layout.raw, device: memory.device().raw() })
}

/// Memory on a device, aligned for any use.
#[derive(Debug)]
pub struct Buffer<T: Element> {
    handle: Handle<sys::stridon_buffer>,
    device: Device,
    length: usize,
    element: PhantomData<T>,
}

// SAFETY: any thread may use or release the memory.
unsafe impl<T: Element> Send for Buffer<T> {}
// SAFETY: a shared buffer is only read.
unsafe impl<T: Element> Sync for Buffer<T> {}

// SAFETY: each constructor fills the memory and waits, and only `&mut self` leads to a write.
unsafe impl<T: Element> Memory for Buffer<T> {
    type Element = T;

    fn device(&self) -> Device {
        self.device
    }
    fn length(&self) -> usize {
        self.length
    }
    fn address(&self) -> *const T {
        // SAFETY: the handle is live.
        unsafe { sys::stridon_buffer_data(self.handle.get()) }.cast()
    }
    fn address_mut(&mut self) -> *mut T {
        self.address().cast_mut()
    }
}

impl<T: Element> Buffer<T> {
    pub fn from_slice(device: Device, values: &[T]) -> Result<Self> {
        let mut buffer = Self::unfilled(device, values.len())?;
        buffer.write(0, values)?;
        Ok(buffer)
    }

    pub fn zeroed(device: Device, length: usize) -> Result<Self> {
        let mut buffer = Self::unfilled(device, length)?;
        const PIECE: usize = 1 << 20;
        let zeros = vec![T::default(); length.min(PIECE)];
        for start in (0..length).step_by(PIECE) {
            buffer.write(start, &zeros[..PIECE.min(length - start)])?;
        }
        Ok(buffer)
    }

    /// Copies `values` to the elements from `start` on, and waits.
    pub fn write(&mut self, start: usize, values: &[T]) -> Result<()> {
        let (count, length) = (values.len(), self.length);
        if start > length || count > length - start {
            return bad_value(format!(
                "{count} elements from {start} on pass a buffer of {length}"
            ));
        }
        // SAFETY: both ranges are in bounds.
        unsafe { copy(self.device, self.address_mut().wrapping_add(start), values.as_ptr(), count) }
    }

    pub fn to_vec(&self) -> Result<Vec<T>> {
        // SAFETY: these are the buffer's own elements.
        unsafe { download(self.device, self.address(), self.length) }
    }

    fn unfilled(device: Device, length: usize) -> Result<Self> {
        let Some(bytes) = length.checked_mul(size_of::<T>()) else {
            return bad_value(format!("a buffer of {length} elements is too large"));
        };
        // SAFETY: the call gives a buffer.
        let handle = unsafe {
            Handle::receive(sys::stridon_buffer_destroy, |buffer| {
                sys::stridon_buffer_create(device.raw(), bytes, null_mut(), buffer)
            })
        }?;
        Ok(Self { handle, device, length, element: PhantomData })
    }
}

/// # Safety
/// Each address must have `count` elements, on the host or on `device`.
unsafe fn copy<T>(device: Device, to: *mut T, from: *const T, count: usize) -> Result<()> {
    let (to, from) = (to.cast::<c_void>(), from.cast::<c_void>());
    // SAFETY: as the caller promises.
    check(unsafe {
        sys::stridon_copy_bytes(device.raw(), to, from, count * size_of::<T>(), null_mut())
    })
}

/// # Safety
/// `from` must have `count` elements on `device`.
pub(crate) unsafe fn download<T: Element>(
    device: Device,
    from: *const T,
    count: usize,
) -> Result<Vec<T>> {
    let mut values = vec![T::default(); count];
    // SAFETY: as the caller promises.
    unsafe { copy(device, values.as_mut_ptr(), from, count) }?;
    Ok(values)
}
