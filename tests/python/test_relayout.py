import math

import numpy as np
import torch

import stridon as sd
from support import FLOATS, assert_same_bits, random_values, strides_of

DTYPES = [*FLOATS, torch.bool, torch.uint8, torch.int16, torch.int64, torch.complex128]


def random_array(rng, backend):
    rank = rng.randint(0, 6)
    extents = [1, 2, 3, 16, 33, 130] if rank <= 2 else [1, 2, 3, 4, 8]
    shape = [rng.choice(extents) for _ in range(rank)]
    return random_values(shape, rng.choice(backend.dtypes(DTYPES)))


def test_contiguous_copies_any_layout(backend):
    for rng in backend.trials():
        x = random_array(rng, backend)
        y = sd.contiguous(backend.scatter(rng, x))
        assert y.flags.c_contiguous if backend.name == "numpy" else y.is_contiguous()
        assert_same_bits(backend.get(y), x)


def test_relayout_pairs_elements_in_row_major_order(backend):
    for rng in backend.trials():
        x = random_array(rng, backend)
        shape = rng.sample(list(x.shape), x.ndim)
        shape[:2] = rng.choice([shape[:2], [math.prod(shape[:2])]])
        dst = backend.scatter(rng, torch.zeros(shape, dtype=x.dtype))
        assert sd.relayout(backend.scatter(rng, x), dst) is dst
        assert_same_bits(backend.get(dst), x.reshape(shape))


def test_flip_reverses_the_given_axes(backend):
    for rng in backend.trials():
        x = random_array(rng, backend)
        axes = [axis - rng.choice([0, x.ndim]) for axis in range(x.ndim) if rng.random() < 0.5]
        assert_same_bits(backend.get(sd.flip(backend.scatter(rng, x), axes)), x.flip(axes))


def test_flip_keeps_the_memory_layout(backend):
    x = backend.put(torch.randn(2, 4, 5, 3).permute(0, 3, 1, 2))
    assert strides_of(sd.flip(x, -1)) == strides_of(x) == (60, 1, 15, 3)


def test_a_source_may_broadcast(backend):
    column = torch.randn(5, 1)
    broadcast_to = np.broadcast_to if backend.name == "numpy" else torch.broadcast_to
    y = sd.contiguous(broadcast_to(backend.put(column), (3, 5, 7)))
    assert torch.equal(backend.get(y), column.expand(3, 5, 7))


def test_only_the_destination_is_written(backend):
    canvas, patch = torch.randn(9, 20), torch.randn(4, 6)
    target = backend.put(canvas)
    sd.relayout(backend.put(patch), target[2:6, 3:15:2])
    canvas[2:6, 3:15:2] = patch
    assert torch.equal(backend.get(target), canvas)
