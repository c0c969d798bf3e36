//! The operators that keep plans and workspace for the caller.

use std::ptr::{from_ref, null};

use stridon_sys as sys;

use crate::error::Result;
use crate::ffi::check;
use crate::operation::{Conv, ConvTranspose, Pool, Sort, TopK};
use crate::options::Options;
use crate::scope::{Scope, Tensor, TensorMut};

fn raw(tensor: Option<&Tensor>) -> *const sys::stridon_tensor {
    tensor.map_or(null(), |tensor| from_ref(&tensor.raw))
}

fn raw_mut(tensor: Option<&mut TensorMut>) -> *const sys::stridon_tensor {
    raw(tensor.map(|tensor| &**tensor))
}

/// Calls a C function, whose last two arguments are the scope's.
macro_rules! enqueue {
    ($scope:ident, $function:ident($($argument:expr),*)) => {{
        let (stream, options) = ($scope.stream.handle, Options::raw($scope.options));
        // SAFETY: each tensor fits its memory, and each output is the only view of its own. The
        // scope keeps that memory, the stream and the options until the work is over.
        check(unsafe { sys::$function($($argument,)* stream, options) })
    }};
}

/// The operators. Their operands are all on one device, and the C++ headers state their rules.
impl<'scope> Scope<'scope, '_> {
    /// Copies one strided view to another, or between the host and the scope's GPU.
    pub fn relayout(&self, src: &Tensor<'scope>, dst: &mut TensorMut<'scope>) -> Result<()> {
        enqueue!(self, stridon_relayout(&src.raw, &dst.raw))
    }

    /// Copies (N, C, spatial) to (N, ceil(C / block), spatial, block), padded with zeros.
    pub fn to_blocked(
        &self,
        block: i64,
        x: &Tensor<'scope>,
        y: &mut TensorMut<'scope>,
    ) -> Result<()> {
        enqueue!(self, stridon_to_blocked(block, &x.raw, &y.raw))
    }

    /// The inverse of [`to_blocked`](Self::to_blocked).
    pub fn from_blocked(
        &self,
        channels: i64,
        y: &Tensor<'scope>,
        x: &mut TensorMut<'scope>,
    ) -> Result<()> {
        enqueue!(self, stridon_from_blocked(channels, &y.raw, &x.raw))
    }

    /// `lengths` limits each row, and `labels` are returned in place of positions. There are
    /// `indices` in every mode but `Kth`.
    pub fn topk(
        &self,
        op: &TopK,
        x: &Tensor<'scope>,
        lengths: Option<&Tensor<'scope>>,
        labels: Option<&Tensor<'scope>>,
        values: &mut TensorMut<'scope>,
        indices: Option<&mut TensorMut<'scope>>,
    ) -> Result<()> {
        enqueue!(
            self,
            stridon_topk(
                &op.raw(),
                &x.raw,
                raw(lengths),
                raw(labels),
                &values.raw,
                raw_mut(indices)
            )
        )
    }

    /// A stable sort, in which NaN ranks above +inf.
    pub fn sort(
        &self,
        op: &Sort,
        x: &Tensor<'scope>,
        labels: Option<&Tensor<'scope>>,
        values: &mut TensorMut<'scope>,
        indices: &mut TensorMut<'scope>,
    ) -> Result<()> {
        enqueue!(self, stridon_sort(&op.raw(), &x.raw, raw(labels), &values.raw, &indices.raw))
    }

    /// The gradient of top-k and of sort.
    pub fn topk_backward(
        &self,
        axis: i32,
        grad: &Tensor<'scope>,
        indices: &Tensor<'scope>,
        dx: &mut TensorMut<'scope>,
    ) -> Result<()> {
        enqueue!(self, stridon_topk_backward(axis, &grad.raw, &indices.raw, &dx.raw))
    }

    /// `indices` is given if `op` asks for them.
    pub fn pool(
        &self,
        op: &Pool,
        x: &Tensor<'scope>,
        y: &mut TensorMut<'scope>,
        indices: Option<&mut TensorMut<'scope>>,
    ) -> Result<()> {
        enqueue!(self, stridon_pool(&op.raw(), &x.raw, &y.raw, raw_mut(indices)))
    }

    /// A max needs the `indices` that `op` names, or else `x`. An average needs neither.
    pub fn pool_backward(
        &self,
        op: &Pool,
        grad: &Tensor<'scope>,
        x: Option<&Tensor<'scope>>,
        indices: Option<&Tensor<'scope>>,
        dx: &mut TensorMut<'scope>,
    ) -> Result<()> {
        enqueue!(self, stridon_pool_backward(&op.raw(), &grad.raw, raw(x), raw(indices), &dx.raw))
    }

    /// y = activation(conv(x, w) + bias + residual), where w is (out, C / groups, spatial).
    pub fn conv(
        &self,
        op: &Conv,
        x: &Tensor<'scope>,
        w: &Tensor<'scope>,
        bias: Option<&Tensor<'scope>>,
        residual: Option<&Tensor<'scope>>,
        y: &mut TensorMut<'scope>,
    ) -> Result<()> {
        enqueue!(self, stridon_conv(&op.raw(), &x.raw, &w.raw, raw(bias), raw(residual), &y.raw))
    }

    /// The transpose of [`conv`](Self::conv), where w is (C, out / groups, spatial).
    pub fn conv_transpose(
        &self,
        op: &ConvTranspose,
        x: &Tensor<'scope>,
        w: &Tensor<'scope>,
        bias: Option<&Tensor<'scope>>,
        residual: Option<&Tensor<'scope>>,
        y: &mut TensorMut<'scope>,
    ) -> Result<()> {
        enqueue!(
            self,
            stridon_conv_transpose(&op.raw(), &x.raw, &w.raw, raw(bias), raw(residual), &y.raw)
        )
    }

    /// The gradient of [`conv`](Self::conv) for x.
    pub fn conv_backward_data(
        &self,
        op: &Conv,
        grad: &Tensor<'scope>,
        w: &Tensor<'scope>,
        dx: &mut TensorMut<'scope>,
    ) -> Result<()> {
        enqueue!(self, stridon_conv_backward_data(&op.raw(), &grad.raw, &w.raw, &dx.raw))
    }

    /// The gradient of [`conv`](Self::conv) for w.
    pub fn conv_backward_filter(
        &self,
        op: &Conv,
        grad: &Tensor<'scope>,
        x: &Tensor<'scope>,
        dw: &mut TensorMut<'scope>,
    ) -> Result<()> {
        enqueue!(self, stridon_conv_backward_filter(&op.raw(), &grad.raw, &x.raw, &dw.raw))
    }
}
