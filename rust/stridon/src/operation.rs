//! The arguments of operators. A spatial one is empty, or holds one value for all axes, or one for
//! each.

use stridon_sys as sys;

use crate::ffi::{c_enum, dims};
use crate::layout::DType;

c_enum! {
    TopKMode {
        /// The k best, best first.
        Sorted = STRIDON_TOPK_SORTED,
        /// The k best, in an order that is unspecified but the same on every run.
        Unsorted = STRIDON_TOPK_UNSORTED,
        /// The k-th best value alone, counting from 1. The axis is dropped.
        Kth = STRIDON_TOPK_KTH,
    }
}

#[derive(Clone, Copy, Debug)]
pub struct TopK {
    pub k: i64,
    pub axis: i32,
    pub largest: bool,
    pub mode: TopKMode,
    pub index_dtype: DType,
}

impl Default for TopK {
    fn default() -> Self {
        Self { k: 1, axis: -1, largest: true, mode: TopKMode::Sorted, index_dtype: DType::Int64 }
    }
}

impl TopK {
    pub(crate) fn raw(&self) -> sys::stridon_topk_args {
        sys::stridon_topk_args {
            k: self.k,
            axis: self.axis,
            largest: self.largest,
            mode: self.mode as i32,
            index_dtype: self.index_dtype as i32,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Sort {
    pub axis: i32,
    pub descending: bool,
    pub index_dtype: DType,
}

impl Default for Sort {
    fn default() -> Self {
        Self { axis: -1, descending: false, index_dtype: DType::Int64 }
    }
}

impl Sort {
    pub(crate) fn raw(&self) -> sys::stridon_sort_args {
        sys::stridon_sort_args {
            axis: self.axis,
            descending: self.descending,
            index_dtype: self.index_dtype as i32,
        }
    }
}

c_enum! {
    PoolMode {
        Max = STRIDON_POOL_MAX,
        Average = STRIDON_POOL_AVERAGE,
    }
}

c_enum! {
    PoolIndices {
        None = STRIDON_INDICES_NONE,
        /// int64 row-major positions in the input's spatial axes, as PyTorch's.
        Flat = STRIDON_INDICES_FLAT,
        /// Row-major tap numbers: uint8 for windows of up to 256 taps, else int32.
        Window = STRIDON_INDICES_WINDOW,
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Pool<'a> {
    pub mode: PoolMode,
    pub window: &'a [i64],
    /// The window, if empty.
    pub stride: &'a [i64],
    pub padding: &'a [i64],
    /// `padding`, if empty.
    pub padding_after: &'a [i64],
    pub dilation: &'a [i64],
    /// The output's spatial extents, in place of all the above. 1 is global pooling.
    pub adaptive: &'a [i64],
    pub ceil_mode: bool,
    /// Whether an average's divisor counts padding.
    pub count_padding: bool,
    pub indices: PoolIndices,
}

impl Default for Pool<'_> {
    fn default() -> Self {
        Self {
            mode: PoolMode::Max,
            window: &[],
            stride: &[],
            padding: &[],
            padding_after: &[],
            dilation: &[],
            adaptive: &[],
            ceil_mode: false,
            count_padding: true,
            indices: PoolIndices::None,
        }
    }
}

impl Pool<'_> {
    pub(crate) fn raw(&self) -> sys::stridon_pool_args {
        sys::stridon_pool_args {
            mode: self.mode as i32,
            window: dims(self.window),
            stride: dims(self.stride),
            padding: dims(self.padding),
            padding_after: dims(self.padding_after),
            dilation: dims(self.dilation),
            adaptive: dims(self.adaptive),
            ceil_mode: self.ceil_mode,
            count_padding: self.count_padding,
            indices: self.indices as i32,
        }
    }
}

c_enum! {
    Activation {
        None = STRIDON_ACTIVATION_NONE,
        Relu = STRIDON_ACTIVATION_RELU,
        Relu6 = STRIDON_ACTIVATION_RELU6,
        LeakyRelu = STRIDON_ACTIVATION_LEAKY_RELU,
        Sigmoid = STRIDON_ACTIVATION_SIGMOID,
        Silu = STRIDON_ACTIVATION_SILU,
        Hardswish = STRIDON_ACTIVATION_HARDSWISH,
        /// The exact form, with erf.
        Gelu = STRIDON_ACTIVATION_GELU,
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Conv<'a> {
    pub stride: &'a [i64],
    pub padding: &'a [i64],
    /// `padding`, if empty.
    pub padding_after: &'a [i64],
    pub dilation: &'a [i64],
    pub groups: i64,
    /// True convolution, in place of cross-correlation.
    pub flip: bool,
    pub activation: Activation,
    pub negative_slope: f32,
    /// Allows an algorithm to round float32 operands to TF32.
    pub tf32: bool,
    /// For plans only: w is packed once, by [`Scope::pack`](crate::Scope::pack).
    pub constant_filter: bool,
}

impl Default for Conv<'_> {
    fn default() -> Self {
        Self {
            stride: &[],
            padding: &[],
            padding_after: &[],
            dilation: &[],
            groups: 1,
            flip: false,
            activation: Activation::None,
            negative_slope: 0.01,
            tf32: false,
            constant_filter: false,
        }
    }
}

impl Conv<'_> {
    pub(crate) fn raw(&self) -> sys::stridon_conv_args {
        sys::stridon_conv_args {
            stride: dims(self.stride),
            padding: dims(self.padding),
            padding_after: dims(self.padding_after),
            dilation: dims(self.dilation),
            groups: self.groups,
            flip: self.flip,
            activation: self.activation as i32,
            negative_slope: self.negative_slope,
            tf32: self.tf32,
            constant_filter: self.constant_filter,
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct ConvTranspose<'a> {
    pub conv: Conv<'a>,
    pub output_padding: &'a [i64],
}

impl ConvTranspose<'_> {
    pub(crate) fn raw(&self) -> sys::stridon_conv_transpose_args {
        sys::stridon_conv_transpose_args {
            conv: self.conv.raw(),
            output_padding: dims(self.output_padding),
        }
    }
}

/// An operator and its arguments, for a [`Problem`](crate::Problem). A gradient takes those of the
/// forward pass.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Operation<'a> {
    Relayout,
    ToBlocked { block: i64 },
    FromBlocked { channels: i64 },
    TopK(TopK),
    Sort(Sort),
    TopKBackward { axis: i32 },
    Pool(Pool<'a>),
    PoolBackward(Pool<'a>),
    Conv(Conv<'a>),
    ConvTranspose(ConvTranspose<'a>),
    ConvBackwardData(Conv<'a>),
    ConvBackwardFilter(Conv<'a>),
}

impl Operation<'_> {
    pub(crate) fn raw(&self) -> sys::stridon_operation {
        use sys::stridon_operation_args as Args;
        let (op, args) = match *self {
            Self::Relayout => (sys::STRIDON_OP_RELAYOUT, Args { block: 0 }),
            Self::ToBlocked { block } => (sys::STRIDON_OP_TO_BLOCKED, Args { block }),
            Self::FromBlocked { channels } => (sys::STRIDON_OP_FROM_BLOCKED, Args { channels }),
            Self::TopK(op) => (sys::STRIDON_OP_TOPK, Args { topk: op.raw() }),
            Self::Sort(op) => (sys::STRIDON_OP_SORT, Args { sort: op.raw() }),
            Self::TopKBackward { axis } => (sys::STRIDON_OP_TOPK_BACKWARD, Args { axis }),
            Self::Pool(op) => (sys::STRIDON_OP_POOL, Args { pool: op.raw() }),
            Self::PoolBackward(op) => (sys::STRIDON_OP_POOL_BACKWARD, Args { pool: op.raw() }),
            Self::Conv(op) => (sys::STRIDON_OP_CONV, Args { conv: op.raw() }),
            Self::ConvTranspose(op) => {
                (sys::STRIDON_OP_CONV_TRANSPOSE, Args { conv_transpose: op.raw() })
            }
            Self::ConvBackwardData(op) => {
                (sys::STRIDON_OP_CONV_BACKWARD_DATA, Args { conv: op.raw() })
            }
            Self::ConvBackwardFilter(op) => {
                (sys::STRIDON_OP_CONV_BACKWARD_FILTER, Args { conv: op.raw() })
            }
        };
        sys::stridon_operation { op, args }
    }
}

#[test]
fn defaults_are_the_librarys() {
    assert_eq!(TopK::default().raw(), sys::stridon_topk_defaults());
    assert_eq!(Sort::default().raw(), sys::stridon_sort_defaults());
    assert_eq!(Pool::default().raw(), sys::stridon_pool_defaults());
    assert_eq!(Conv::default().raw(), sys::stridon_conv_defaults());
}
