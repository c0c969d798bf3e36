import math

import pytest
import torch
import torch.nn.functional as F

import stridon as sd
from support import FLOATS, assert_rounded, assert_same_bits, pad, random_values, sprinkle

MAX_INTEGERS = [torch.int8, torch.uint8, torch.int32, torch.int64]


def pooling(name, x):
    return getattr(F, f"{name}{x.ndim - 2}d")


def random_windows(rng, dilated):
    """A shape, and arguments in the order that Stridon and PyTorch share."""
    rank = rng.randint(1, 3)
    window = [rng.randint(1, 4) for _ in range(rank)]
    stride = [rng.randint(1, 3) for _ in range(rank)]
    padding = [rng.randint(0, w // 2) for w in window]
    dilation = [rng.choice([1, 1, 2]) if dilated else 1 for _ in range(rank)]
    extents = [w * d + rng.randint(0, 36 // rank**2) for w, d in zip(window, dilation, strict=True)]
    shape = [rng.randint(1, 2), rng.choice([1, 3, 8, 16]), *extents]
    return shape, [window, stride, padding, *([dilation] if dilated else []), rng.random() < 0.5]


def test_max_pool_and_its_gradient(backend):
    for rng in backend.trials():
        shape, arguments = random_windows(rng, dilated=True)
        dtype = rng.choice(backend.dtypes(FLOATS))
        x = torch.randn(shape).mul(2).round().to(dtype)  # With many ties.
        leaf = x.double().requires_grad_()
        exact, positions = pooling("max_pool", x)(leaf, *arguments, return_indices=True)
        grad = random_values(exact.shape, dtype)
        exact.backward(grad.double())

        kind, placed = rng.choice([None, "flat", "window"]), backend.scatter(rng, x)
        results = sd.max_pool(placed, *arguments, indices=kind)
        y, where = results if kind else (results, None)
        assert torch.equal(backend.get(y), exact.to(dtype))
        if kind == "flat":
            assert torch.equal(backend.get(where), positions)
        source = rng.choice([placed, x.shape]) if kind else placed
        dx = sd.max_pool_backward(backend.scatter(rng, grad), source, *arguments, indices=where)
        assert_rounded(backend.get(dx), leaf.grad, dtype)


def test_avg_pool_and_its_gradient(backend):
    for rng in backend.trials():
        shape, arguments = random_windows(rng, dilated=False)
        arguments.append(rng.random() < 0.5)  # Whether padding counts.
        dtype = rng.choice(backend.dtypes(FLOATS))
        x = random_values(shape, dtype)
        leaf = x.double().requires_grad_()
        exact = pooling("avg_pool", x)(leaf, *arguments)
        grad = random_values(exact.shape, dtype)
        exact.backward(grad.double())

        placed = backend.scatter(rng, x)
        assert_rounded(backend.get(sd.avg_pool(placed, *arguments)), exact.detach(), dtype)
        dx = sd.avg_pool_backward(
            backend.scatter(rng, grad), rng.choice([placed, shape]), *arguments
        )
        assert_rounded(backend.get(dx), leaf.grad, dtype)


def test_max_pool_with_uneven_padding_nans_and_integers(backend):
    for rng in backend.trials():
        shape, (window, stride, *_) = random_windows(rng, dilated=False)
        pairs = [(rng.randrange(w), rng.randrange(w)) for w in window]
        dtype = rng.choice(backend.dtypes(FLOATS + MAX_INTEGERS))
        x = random_values(shape, dtype)
        if dtype.is_floating_point:
            sprinkle(rng, x, [math.nan, math.inf, -math.inf])
        exact = pooling("max_pool", x)(pad(x.double(), pairs, -math.inf), window, stride)
        y = backend.get(sd.max_pool(backend.scatter(rng, x), window, stride, pairs))
        assert y.dtype == dtype
        torch.testing.assert_close(y.double(), exact, rtol=0, atol=0, equal_nan=True)


def test_adaptive_pooling(backend):
    for rng in backend.trials():
        shape, _ = random_windows(rng, dilated=False)
        size = rng.choice([1, [rng.randint(1, extent + 1) for extent in shape[2:]]])
        dtype = rng.choice(backend.dtypes(FLOATS))
        x = random_values(shape, dtype)
        placed = backend.scatter(rng, x)
        average = pooling("adaptive_avg_pool", x)(x.double(), size)
        assert_rounded(backend.get(sd.adaptive_avg_pool(placed, size)), average, dtype)
        exact, positions = pooling("adaptive_max_pool", x)(x.double(), size, return_indices=True)
        y, where = map(backend.get, sd.adaptive_max_pool(placed, size, indices="flat"))
        assert torch.equal(y, exact.to(dtype))
        assert torch.equal(where, positions)


@pytest.mark.parametrize("mode", ["max", "avg"])
def test_adaptive_pooling_gradients(backend, mode):
    for rng in backend.trials():
        shape, _ = random_windows(rng, dilated=False)
        size = rng.choice([1, [rng.randint(1, extent + 1) for extent in shape[2:]]])
        dtype = rng.choice(backend.dtypes(FLOATS))
        x = torch.randn(shape).mul(2).round().to(dtype)  # With many ties.
        leaf = x.double().requires_grad_()
        exact = pooling(f"adaptive_{mode}_pool", x)(leaf, size)
        grad = random_values(exact.shape, dtype)
        exact.backward(grad.double())

        placed, gradient = backend.scatter(rng, x), backend.scatter(rng, grad)
        if mode == "avg":
            dx = sd.adaptive_avg_pool_backward(gradient, rng.choice([placed, shape]))
        elif rng.random() < 0.5:
            dx = sd.adaptive_max_pool_backward(gradient, placed)
        else:
            _, where = sd.adaptive_max_pool(placed, size, indices="flat")
            dx = sd.adaptive_max_pool_backward(gradient, rng.choice([placed, shape]), where)
        assert_rounded(backend.get(dx), leaf.grad, dtype)


def test_window_indices_number_the_taps(backend):
    x = torch.tensor([[[[0.0, 1, 9, 2], [7, 3, 4, 5]]]])
    where = backend.get(sd.max_pool(backend.put(x), 2, indices="window")[1])
    assert_same_bits(where, torch.tensor([[[[2, 0]]]], dtype=torch.uint8))


def test_reported_ceil_divisor(backend):
    x = backend.put(torch.arange(1.0, 17).view(1, 1, 4, 4))
    y = backend.get(sd.avg_pool(x, 3, stride=2, padding=1, ceil_mode=True))
    assert y.flatten().tolist() == pytest.approx([14 / 9, 10 / 3, 2, 19 / 3, 11, 6, 4.5, 7.5, 4])


def test_reported_ceil_size(backend):
    y = sd.max_pool(backend.put(torch.randn(1, 1, 9, 9)), 4, stride=4, padding=2, ceil_mode=True)
    assert tuple(y.shape) == (1, 1, 3, 3)


def test_reported_window_of_nans(backend):
    assert math.isnan(sd.max_pool(backend.put(torch.full((1, 1, 3, 3), math.nan)), 3).item())


def test_backward_gives_the_same_bits_on_each_run(backend):
    x, grad = backend.put(torch.randn(2, 8, 24, 24, 24)), backend.put(torch.randn(2, 8, 12, 12, 12))
    first, *others = (backend.get(sd.max_pool_backward(grad, x, 3, 2, 1)) for _ in range(3))
    for other in others:
        assert_same_bits(other, first)
