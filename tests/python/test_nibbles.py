"""4-bit tensors, against NumPy arrays that spend a byte on each element."""

import numpy as np
import pytest
import torch

import stridon as sd
from support import blocked

PACKINGS = ["rows", "flat"]


def packed(values, packing, padding=0):
    rows = np.atleast_1d(values) if packing == "rows" else values.reshape(-1)
    sides = [(0, 0)] * (rows.ndim - 1) + [(0, rows.shape[-1] % 2)]
    rows = np.pad(rows, sides, constant_values=padding)
    return torch.from_numpy(rows[..., ::2] | rows[..., 1::2] << 4).contiguous()


def random_nibbles(rng, backend, shape):
    values = torch.randint(16, shape, dtype=torch.uint8).numpy()
    packing = rng.choice(PACKINGS)
    return values, sd.Nibbles(backend.put(packed(values, packing, 9)), shape, True, packing)


def random_shape(rng, least_rank=0):
    return [rng.choice([1, 2, 3, 5, 8, 17]) for _ in range(rng.randint(least_rank, 4))]


def random_view(rng, values, nibbles):
    """The same slices, flips and permutation of both."""

    def index(extent):
        start = rng.randrange(-extent, extent)
        return rng.choice([start, *(slice(start, None, step) for step in (1, 1, -1, 2, -3))])

    key = [index(extent) for extent in values.shape]
    place = rng.randint(0, len(key))
    key[place : place + rng.randint(0, 2)] = [...]
    values, nibbles = values[tuple(key)], nibbles[tuple(key)]
    order = rng.sample(range(values.ndim), values.ndim)
    axes = tuple(axis for axis in order if rng.random() < 0.3)
    values, nibbles = values.transpose(order), nibbles.permute(*order)
    return (np.flip(values, axes), nibbles.flip(*axes)) if axes else (values, nibbles)


def assert_holds(backend, result, values, like):
    assert (result.shape, result.signed, result.packing) == (values.shape, True, like.packing)
    assert torch.equal(backend.get(result.data), packed(values, like.packing))


@pytest.mark.parametrize("packing", PACKINGS)
def test_reported_transpose(backend, packing):
    data = backend.put(torch.tensor([0x21, 0x43], dtype=torch.uint8))
    y = sd.contiguous(sd.Nibbles(data, (2, 2), packing=packing).T)
    assert backend.get(y.data).flatten().tolist() == [0x31, 0x42]


def test_rows_start_on_a_byte():
    assert sd.Nibbles(np.zeros(9, np.uint8), (3, 5)).strides == (6, 1)
    assert sd.Nibbles(np.zeros(3, np.uint8), (3, 1)).strides == (2, 1)
    assert sd.Nibbles(np.zeros(8, np.uint8), (3, 5), packing="flat").strides == (5, 1)


def test_contiguous_and_flip_of_any_view(backend):
    for rng in backend.trials():
        values, x = random_view(rng, *random_nibbles(rng, backend, random_shape(rng)))
        assert_holds(backend, sd.contiguous(x), values, x)
        axes = tuple(axis for axis in range(x.ndim) if rng.random() < 0.5)
        assert_holds(backend, sd.flip(x, axes), np.flip(values, axes) if axes else values, x)


def test_relayout_keeps_the_nibbles_outside_its_destination(backend):
    for rng in backend.trials():
        canvas, whole = random_nibbles(rng, backend, random_shape(rng))
        window, dst = random_view(rng, canvas, whole)
        window[...], src = random_nibbles(rng, backend, dst.shape)
        assert sd.relayout(src, dst) is dst
        assert torch.equal(backend.get(whole.data), packed(canvas, whole.packing, 9))


def test_to_blocked_and_back(backend):
    for rng in backend.trials():
        values, x = random_nibbles(rng, backend, random_shape(rng, least_rank=2))
        block = rng.choice([3, 4, 8, 32, 64])
        y = sd.to_blocked(x, block)
        assert_holds(backend, y, blocked(torch.from_numpy(values), block).numpy(), x)
        assert_holds(backend, sd.from_blocked(y, x.shape[1]), values, x)


def test_an_empty_view(backend):
    x = sd.Nibbles(backend.put(torch.zeros(9, dtype=torch.uint8)), (3, 5))
    assert tuple(sd.contiguous(x[3:, ::-1]).data.shape) == (0, 3)


def with_attributes(**attributes):
    nibbles = sd.Nibbles(np.zeros(4, np.uint8), (2, 4))
    for name, value in attributes.items():
        setattr(nibbles, name, value)
    return nibbles


X = with_attributes()


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (ValueError, "takes 9 bytes, but data has 4", lambda: sd.Nibbles(X.data, (3, 5))),
        (ValueError, "not 'loose'", lambda: sd.Nibbles(X.data, (8,), packing="loose")),
        (ValueError, "negative extent", lambda: sd.Nibbles(X.data, (-2, -4))),
        (TypeError, "not float64", lambda: sd.Nibbles(np.zeros(4), (8,))),
        (IndexError, "index 2 is outside", lambda: X[2]),
        (IndexError, "3 indices", lambda: X[0, 0, 0]),
        (TypeError, "not None", lambda: X[None]),
        (ValueError, "no permutation", lambda: X.permute(0)),
        (ValueError, "not distinct", lambda: X.flip(1, -1)),
        (TypeError, "sort: x is uint4", lambda: sd.sort(X)),
        (TypeError, "dst is uint8", lambda: sd.relayout(X, np.zeros(8, np.uint8))),
        (ValueError, "dst overlaps src", lambda: sd.relayout(X[:, :3], X[:, 1:])),
        (ValueError, "not contiguous", lambda: sd.flip(with_attributes(data=X.data[::-1]), 0)),
        (ValueError, "outside its 4 bytes", lambda: sd.contiguous(with_attributes(offset=1))),
        (ValueError, "outside", lambda: sd.contiguous(with_attributes(strides=(4, 2**63 - 1)))),
    ],
)
def test_bad_input(error, message, call):
    with pytest.raises(error, match=message):
        call()
