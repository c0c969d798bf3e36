//! Exact, reproducible and fast deep-learning operators, on the CPU and on NVIDIA GPUs.
//!
//! Work is started inside a [`Scope`], which borrows the memory and waits before it gives it back.
//! A [`Network`] runs a whole ONNX model.
//!
//! ```
//! use stridon::{DType, Device, Layout, TopK};
//!
//! let scores = [3.0_f32, 9.0, 4.0, 1.0];
//! let (mut values, mut places) = ([0.0_f32; 2], [0_i64; 2]);
//! Device::Cpu.scope(|scope| {
//!     let x = scope.input(&scores, &Layout::contiguous(DType::Float32, &[4])?)?;
//!     let mut values = scope.output(&mut values, &Layout::contiguous(DType::Float32, &[2])?)?;
//!     let mut places = scope.output(&mut places, &Layout::contiguous(DType::Int64, &[2])?)?;
//!     let op = TopK { k: 2, ..TopK::default() };
//!     scope.topk(&op, &x, None, None, &mut values, Some(&mut places))
//! })?;
//! assert_eq!((values, places), ([9.0, 4.0], [1, 2]));
//! # Ok::<(), stridon::Error>(())
//! ```

mod device;
mod error;
mod ffi;
mod layout;
mod memory;
mod network;
mod one_call;
mod operation;
mod options;
mod plan;
mod port;
mod scope;

pub use device::{Device, DeviceStatus, Stream, devices, set_thread_count, thread_count};
pub use error::{Error, ErrorKind, Result};
pub use layout::{DType, Layout};
pub use memory::{Buffer, Element, Memory};
pub use network::{LayerProfile, Network, NetworkOptions};
pub use operation::{
    Activation, Conv, ConvTranspose, Operation, Pool, PoolIndices, PoolMode, Sort, TopK, TopKMode,
};
pub use options::{Options, Search};
pub use plan::{Plan, Problem, Workspace};
pub use port::{Dimension, Input, Output, Port};
pub use scope::{Scope, Tensor, TensorMut};
