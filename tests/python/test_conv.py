import math

import pytest
import torch
import torch.nn.functional as F

import stridon as sd
from support import FLOATS, assert_rounded, pad, random_values

ACTIVATIONS = ["relu", "relu6", "leaky_relu", "sigmoid", "silu", "hardswish", "gelu"]


def test_conv_matches_float64(backend):
    for rng in backend.trials():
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
        flip, activation = rng.random() < 0.3, rng.choice([None, rng.choice(ACTIVATIONS)])
        x = random_values([rng.randint(1, 2), groups * inputs, *extents], dtype)
        w = (
            random_values([groups * outputs, inputs, *taps], dtype)
            / (inputs * math.prod(taps)) ** 0.5
        )
        bias = rng.choice([None, random_values([groups * outputs], dtype)])

        exact = getattr(F, f"conv{rank}d")(
            pad(x.double(), pairs),
            w.double().flip(tuple(range(2, 2 + rank))) if flip else w.double(),
            None if bias is None else bias.double(),
            stride=stride,
            dilation=dilation,
            groups=groups,
        )
        residual = rng.choice([None, random_values(exact.shape, dtype)])
        exact = exact if residual is None else exact + residual
        exact = getattr(F, activation)(exact) if activation else exact

        x, w, bias, residual = (backend.scatter(rng, each) for each in (x, w, bias, residual))
        y = sd.conv(x, w, bias, stride, pairs, dilation, groups, flip, residual, activation)
        assert_rounded(backend.get(y), exact, dtype)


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
