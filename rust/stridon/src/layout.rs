use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use stridon_sys as sys;

use crate::error::{Error, Result};
use crate::ffi::{c_enum, c_string, check, dims, receive, receive_text};

c_enum! {
    DType {
        Bool = STRIDON_DTYPE_BOOL,
        Int4 = STRIDON_DTYPE_INT4,
        Uint4 = STRIDON_DTYPE_UINT4,
        Int8 = STRIDON_DTYPE_INT8,
        Uint8 = STRIDON_DTYPE_UINT8,
        Int16 = STRIDON_DTYPE_INT16,
        Uint16 = STRIDON_DTYPE_UINT16,
        Int32 = STRIDON_DTYPE_INT32,
        Uint32 = STRIDON_DTYPE_UINT32,
        Int64 = STRIDON_DTYPE_INT64,
        Uint64 = STRIDON_DTYPE_UINT64,
        Float8E4m3fn = STRIDON_DTYPE_FLOAT8_E4M3FN,
        Float8E5m2 = STRIDON_DTYPE_FLOAT8_E5M2,
        Float16 = STRIDON_DTYPE_FLOAT16,
        Bfloat16 = STRIDON_DTYPE_BFLOAT16,
        Float32 = STRIDON_DTYPE_FLOAT32,
        Float64 = STRIDON_DTYPE_FLOAT64,
        Complex64 = STRIDON_DTYPE_COMPLEX64,
        Complex128 = STRIDON_DTYPE_COMPLEX128,
    }
}

/// All of a tensor but its address, checked. Axes are in logical order (N, C, spatial).
///
/// It parses from, and displays as, text such as `float16[8,64,56,56]:last`.
#[derive(Clone)]
pub struct Layout {
    pub(crate) raw: sys::stridon_layout,
    dtype: DType,
    /// The bytes that hold elements, relative to element (0, ..., 0).
    pub(crate) bytes: Range<i64>,
}

impl Layout {
    /// Row-major and dense.
    pub fn contiguous(dtype: DType, shape: &[i64]) -> Result<Self> {
        // SAFETY: the pointer is live.
        Self::receive(|raw| unsafe {
            sys::stridon_layout_contiguous(dtype as i32, dims(shape), raw)
        })
    }

    /// Dense, with axis 1 innermost.
    pub fn channels_last(dtype: DType, shape: &[i64]) -> Result<Self> {
        // SAFETY: the pointer is live.
        Self::receive(|raw| unsafe {
            sys::stridon_layout_channels_last(dtype as i32, dims(shape), raw)
        })
    }

    /// Strides count elements, and have either sign.
    pub fn strided(dtype: DType, shape: &[i64], strides: &[i64]) -> Result<Self> {
        Self::from_raw(sys::stridon_layout {
            strides: dims(strides),
            ..Self::contiguous(dtype, shape)?.raw
        })
    }

    /// A plan takes only addresses that are multiples of its layouts' alignment, 16 by default.
    pub fn with_alignment(&self, bytes: i32) -> Result<Self> {
        Self::from_raw(sys::stridon_layout { alignment: bytes, ..self.raw })
    }

    pub fn dtype(&self) -> DType {
        self.dtype
    }

    pub fn shape(&self) -> &[i64] {
        &self.raw.shape.values[..self.raw.shape.size as usize]
    }

    pub fn strides(&self) -> &[i64] {
        &self.raw.strides.values[..self.raw.strides.size as usize]
    }

    pub fn elements(&self) -> usize {
        self.shape().iter().product::<i64>() as usize
    }

    /// From the lowest byte that holds an element to the highest.
    pub fn size_in_bytes(&self) -> usize {
        (self.bytes.end - self.bytes.start) as usize
    }

    /// Whether both put the same elements in the same places.
    pub(crate) fn places_like(&self, other: &Self) -> bool {
        let same_stride = |(axis, &extent): (usize, &i64)| {
            extent == 1 || self.strides()[axis] == other.strides()[axis]
        };
        (self.dtype, self.shape(), &self.bytes) == (other.dtype, other.shape(), &other.bytes)
            && (self.bytes.is_empty()
                || self.raw.first_nibble == other.raw.first_nibble
                    && self.shape().iter().enumerate().all(same_stride))
    }

    pub(crate) fn receive(
        call: impl FnOnce(*mut sys::stridon_layout) -> sys::stridon_status,
    ) -> Result<Self> {
        Self::from_raw(receive(call)?)
    }

    /// `raw` must not be that of an absent operand.
    pub(crate) fn from_raw(raw: sys::stridon_layout) -> Result<Self> {
        let mut bytes = 0..0;
        // SAFETY: the pointers are live.
        check(unsafe { sys::stridon_layout_bytes(&raw, &mut bytes.start, &mut bytes.end) })?;
        Ok(Self { raw, dtype: DType::from_raw(raw.dtype).expect("a known dtype"), bytes })
    }
}

impl FromStr for Layout {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = c_string(text)?;
        // SAFETY: both pointers are live.
        Self::receive(|raw| unsafe { sys::stridon_layout_parse(text.as_ptr(), raw) })
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        // SAFETY: the pointers are live, and the call gives a text.
        let text = unsafe { receive_text(|text| sys::stridon_layout_text(&self.raw, text)) };
        formatter.write_str(&text.map_err(|_| fmt::Error)?)
    }
}

impl fmt::Debug for Layout {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}
