import math
from dataclasses import dataclass

import pytest
import torch
import torch.nn.functional as F

import stridon as sd
from support import FLOATS, assert_rounded, assert_same_bits, pad, random_values, strides_of

ACTIVATIONS = ["relu", "relu6", "leaky_relu", "sigmoid", "silu", "hardswish", "gelu"]


@dataclass
class Convolution:
    """Random operands and arguments of a forward pass."""

    x: torch.Tensor
    w: torch.Tensor
    stride: list[int]
    pairs: list[tuple[int, int]]
    dilation: list[int]
    groups: int
    flip: bool

    @classmethod
    def draw(cls, rng, backend):
        rank, dtype = rng.randint(1, 3), rng.choice(backend.dtypes(FLOATS))
        groups, inputs, outputs = rng.choice(
            [(1, 3, 8), (1, 16, 16), (1, 5, 1), (2, 3, 4), (8, 1, 1), (12, 1, 1), (3, 1, 2)]
        )
        taps = [rng.choice([1, 2, 3, 3, 5]) for _ in range(rank)]
        stride = [rng.choice([1, 1, 2, 3]) for _ in range(rank)]
        dilation = [rng.choice([1, 1, 1, 2]) for _ in range(rank)]
        pairs = [(rng.randint(0, 2), rng.randint(0, 2)) for _ in range(rank)]
        extents = [
            t * d + rng.randint(0, 36 // rank**2) for t, d in zip(taps, dilation, strict=True)
        ]
        x = random_values([rng.randint(1, 2), groups * inputs, *extents], dtype)
        w = random_values([groups * outputs, inputs, *taps], dtype)
        w /= (inputs * math.prod(taps)) ** 0.5
        return cls(x, w, stride, pairs, dilation, groups, rng.random() < 0.3)

    @property
    def arguments(self):
        return self.stride, self.pairs, self.dilation, self.groups, self.flip

    def oriented(self, w):
        return w.flip(tuple(range(2, w.ndim))) if self.flip else w

    def exact(self, x, w):
        convolve = getattr(F, f"conv{x.ndim - 2}d")
        x, w = pad(x.double(), self.pairs), self.oriented(w.double())
        return convolve(x, w, stride=self.stride, dilation=self.dilation, groups=self.groups)


def random_epilogue(rng, sums, dtype):
    """A bias, a residual and an activation, any of which may be None, and what they give."""
    bias = rng.choice([None, random_values([sums.shape[1]], dtype)])
    residual = rng.choice([None, random_values(sums.shape, dtype)])
    activation = rng.choice([None, rng.choice(ACTIVATIONS)])
    sums = sums if bias is None else sums + bias.view(-1, *[1] * (sums.ndim - 2))
    sums = sums if residual is None else sums + residual
    return bias, residual, activation, getattr(F, activation)(sums) if activation else sums


def test_conv_matches_float64(backend):
    for rng in backend.trials():
        conv = Convolution.draw(rng, backend)
        dtype = conv.x.dtype
        bias, residual, activation, exact = random_epilogue(rng, conv.exact(conv.x, conv.w), dtype)
        x, w, bias, residual = (backend.scatter(rng, t) for t in (conv.x, conv.w, bias, residual))
        y = sd.conv(x, w, bias, *conv.arguments, residual, activation)
        assert_rounded(backend.get(y), exact, dtype)


def test_gradients_match_float64(backend):
    for rng in backend.trials():
        conv = Convolution.draw(rng, backend)
        dtype = conv.x.dtype
        leaves = [each.double().requires_grad_() for each in (conv.x, conv.w)]
        y = conv.exact(*leaves)
        grad = random_values(y.shape, dtype)
        exact_dx, exact_dw = torch.autograd.grad(y, leaves, grad.double())

        grad, x, w = (backend.scatter(rng, each) for each in (grad, conv.x, conv.w))
        dx = sd.conv_backward_data(grad, rng.choice([x, x.shape]), w, *conv.arguments)
        assert_rounded(backend.get(dx), exact_dx, dtype)
        dw = sd.conv_backward_filter(grad, x, rng.choice([w, w.shape]), *conv.arguments)
        assert_rounded(backend.get(dw), exact_dw, dtype)


def test_conv_transpose_matches_float64(backend):
    for rng in backend.trials():
        conv = Convolution.draw(rng, backend)
        dtype, rank = conv.x.dtype, conv.x.ndim - 2
        w = conv.w.unflatten(0, (conv.groups, -1)).transpose(1, 2).flatten(0, 1)
        extra = [rng.randrange(max(pair)) for pair in zip(conv.stride, conv.dilation, strict=True)]
        whole = getattr(F, f"conv_transpose{rank}d")(
            conv.x.double(),
            conv.oriented(w.double()),
            stride=conv.stride,
            output_padding=extra,
            groups=conv.groups,
            dilation=conv.dilation,
        )
        pairs = [
            pair if sum(pair) < extent else (0, 0)
            for pair, extent in zip(conv.pairs, whole.shape[2:], strict=True)
        ]
        cropped = pad(whole, [(-before, -after) for before, after in pairs])
        bias, residual, activation, exact = random_epilogue(rng, cropped, dtype)

        x, w, bias, residual = (backend.scatter(rng, t) for t in (conv.x, w, bias, residual))
        arguments = (conv.stride, pairs, extra, conv.dilation, conv.groups, conv.flip)
        y = sd.conv_transpose(x, w, bias, *arguments, residual, activation)
        assert_rounded(backend.get(y), exact, dtype)


def test_a_gradient_has_the_layout_of_the_array_given(backend):
    first, last = torch.randn(2, 4, 3, 3), torch.randn(2, 3, 3, 4).permute(0, 3, 1, 2)
    pointwise = backend.put(torch.randn(4, 4, 1, 1))
    for grad, other in [(first, last), (last, first)]:
        dx = sd.conv_backward_data(backend.put(grad), backend.put(other), pointwise)
        assert strides_of(dx) == other.stride()
        dx = sd.conv_backward_data(backend.put(grad), other.shape, pointwise)
        assert strides_of(dx) == grad.stride()

        narrow, x = backend.put(grad[:, :2]), backend.put(grad)
        dw = sd.conv_backward_filter(narrow, x, backend.put(other), padding=1)
        assert strides_of(dw) == other.stride()
        dw = sd.conv_backward_filter(narrow, x, other.shape, padding=1)
        assert strides_of(dw) == first.stride()


def test_the_filter_gradient_fills_out(backend):
    x = backend.put(torch.ones(2, 3, 5))
    out = backend.put(torch.full((3, 1, 3), torch.nan))
    assert sd.conv_backward_filter(x, x, out.shape, padding=1, groups=3, out=out) is out
    assert backend.get(out).tolist() == [[[8, 10, 8]]] * 3


def test_the_filter_gradient_of_an_empty_batch_is_zero(backend):
    x = backend.put(torch.ones(0, 2, 5))
    assert backend.get(sd.conv_backward_filter(x, x, (2, 2, 1))).tolist() == [[[0], [0]]] * 2


def test_the_filter_gradient_has_the_same_bits_on_each_run(backend):
    grad, x = (backend.put(torch.randn(8, 4, 56, 56)) for _ in range(2))
    first, *others = (
        backend.get(sd.conv_backward_filter(grad, x, (4, 1, 3, 3), padding=1, groups=4))
        for _ in range(3)
    )
    for other in others:
        assert_same_bits(other, first)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_each_activation(backend, activation):
    x = torch.linspace(-8, 8, 65).view(1, 1, -1)
    slope = {"negative_slope": 0.25} if activation == "leaky_relu" else {}
    y = sd.conv(backend.put(x), backend.put(torch.ones(1, 1, 1)), activation=activation, **slope)
    assert_rounded(backend.get(y), getattr(F, activation)(x.double(), **slope), torch.float32)


@pytest.mark.parametrize("groups", [1, 8])
def test_an_infinity_reaches_only_its_windows(backend, groups):
    x, w = torch.randn(1, 8, 12, 12).half(), torch.rand(8, 8 // groups, 3, 3).half() + 0.1
    x[0, 2, 5, 5] = math.inf
    y = backend.get(sd.conv(backend.put(x), backend.put(w), padding=1, groups=groups))
    reached = torch.zeros(y.shape, dtype=torch.bool)
    reached[0, slice(None) if groups == 1 else 2, 4:7, 4:7] = True
    assert torch.equal(~y.isfinite(), reached)


def test_an_infinite_gradient_reaches_only_its_sums(backend):
    grad, x = torch.randn(2, 2, 8, 12, 12).half()
    grad[1, 2, 0, 0] = math.inf
    grad, x, w = map(backend.put, (grad, x, torch.rand(8, 1, 3, 3).half() + 0.1))
    dx = backend.get(sd.conv_backward_data(grad, x, w, padding=1, groups=8))
    assert (~dx.isfinite()).nonzero().tolist() == [[1, 2, r, c] for r in (0, 1) for c in (0, 1)]
    # At this corner, the filter's first row and column lie over padding.
    dw = backend.get(sd.conv_backward_filter(grad, x, w, padding=1, groups=8))
    assert (~dw.isfinite()).nonzero().tolist() == [[2, 0, r, c] for r in (1, 2) for c in (1, 2)]


def test_reported_odd_channels(backend):
    grad = torch.randn(1, 129, 241, 45).half().permute(0, 3, 1, 2)
    w = (torch.randn(45, 2, 2, 90) / 7).half().permute(0, 3, 1, 2)
    shape = (1, 90, 256, 480)
    dx = sd.conv_backward_data(backend.put(grad), shape, backend.put(w), stride=2, padding=1)
    exact = torch.nn.grad.conv2d_input(shape, w.double(), grad.double(), stride=2, padding=1)
    assert_rounded(backend.get(dx), exact, torch.float16)


def test_reported_uneven_padding(backend):
    x, w = torch.randn(1, 32, 416, 416), torch.randn(2, 32, 3, 3) / 17
    y = backend.get(sd.conv(backend.put(x), backend.put(w), stride=2, padding=[(1, 0), (1, 0)]))
    assert y.shape == (1, 2, 208, 208)
    assert_rounded(y, F.conv2d(pad(x.double(), [(1, 0)] * 2), w.double(), stride=2), torch.float32)


def test_reported_float32_is_not_tf32(backend):
    x, w = torch.full((1, 32, 8, 8), 2077.0), torch.ones(32, 32, 3, 3)
    assert backend.get(sd.conv(backend.put(x), backend.put(w))).unique().tolist() == [2077 * 288]


def test_reported_wide_output(backend):
    x, w = torch.randn(1, 1, 176002), torch.randn(2, 1, 3)
    y = backend.get(sd.conv(backend.put(x), backend.put(w)))
    assert_rounded(y, F.conv1d(x.double(), w.double()), torch.float32)
