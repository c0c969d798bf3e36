//! A network's inputs and outputs: what the model declares, and the memory for one run.

use std::marker::PhantomData;

use stridon_sys as sys;

use crate::error::Result;
use crate::ffi::copy_text;
use crate::layout::{DType, Layout};
use crate::memory::{Memory, place};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dimension {
    /// `None` if it is not fixed.
    pub extent: Option<i64>,
    /// Such as "batch". May be empty even if the extent is not fixed.
    pub symbol: String,
}

/// An input or an output, as the model declares it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Port {
    pub name: String,
    pub dtype: DType,
    /// `None` if the model does not even declare a rank.
    pub shape: Option<Vec<Dimension>>,
}

impl Port {
    /// # Safety
    /// `raw` must have been filled by a network that is still live.
    pub(crate) unsafe fn from_raw(raw: &sys::stridon_port) -> Self {
        // SAFETY: as the caller promises.
        let text = |text| unsafe { copy_text(text) };
        let dimension = |axis: usize| Dimension {
            extent: Some(raw.shape.values[axis]).filter(|&extent| extent >= 0),
            symbol: text(raw.symbols[axis]),
        };
        let shape = raw.has_shape.then(|| (0..raw.shape.size as usize).map(dimension).collect());
        Self {
            name: text(raw.name),
            dtype: DType::from_raw(raw.dtype).expect("a known dtype"),
            shape,
        }
    }
}

#[derive(Debug)]
pub(crate) struct Binding<'a> {
    pub name: &'a str,
    pub tensor: sys::stridon_tensor,
}

/// Memory for a network to read, on its device or on the host.
#[derive(Debug)]
pub struct Input<'a>(pub(crate) Binding<'a>);

impl<'a> Input<'a> {
    /// The tensor's lowest byte is the first of `memory`.
    pub fn new<M: Memory + ?Sized>(name: &'a str, memory: &'a M, layout: &Layout) -> Result<Self> {
        Ok(Self(Binding { name, tensor: place(memory, memory.address().cast_mut(), layout)? }))
    }
}

/// Memory for a network to write, on its device or on the host.
#[derive(Debug)]
pub struct Output<'a>(pub(crate) Binding<'a>, PhantomData<&'a mut ()>);

impl<'a> Output<'a> {
    /// The tensor's lowest byte is the first of `memory`.
    pub fn new<M: Memory + ?Sized>(
        name: &'a str,
        memory: &'a mut M,
        layout: &Layout,
    ) -> Result<Self> {
        let address = memory.address_mut();
        Ok(Self(Binding { name, tensor: place(memory, address, layout)? }, PhantomData))
    }
}
