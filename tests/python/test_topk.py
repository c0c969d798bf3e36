import math

import numpy as np
import pytest
import torch

import stridon as sd
from support import FLOATS, SPECIAL_FLOATS, assert_same_bits, random_values, sprinkle

DTYPES = [*FLOATS, torch.float64, torch.int8, torch.uint8, torch.int16, torch.int32, torch.int64]


def stable_order(x, axis, largest):
    return x.sort(dim=axis, descending=largest, stable=True).indices


def gather_bits(x, axis, indices):
    """PyTorch's own gather does not keep a 16-bit NaN's sign."""
    integer = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}[x.element_size()]
    return x.view(integer).gather(axis, indices).view(x.dtype)


def random_keys(rng, backend):
    shape = [rng.randint(1, 4) for _ in range(rng.randint(1, 4))]
    axis = rng.randrange(-len(shape), len(shape))
    shape[axis] = rng.choice([1, 2, 31, 64, 257, 1500, 9000])
    dtype = rng.choice(backend.dtypes(DTYPES))
    x = random_values(shape, dtype) if rng.random() < 0.6 else torch.randint(4, shape).to(dtype)
    if dtype.is_floating_point and rng.random() < 0.5:
        sprinkle(rng, x, SPECIAL_FLOATS * 3)
    return x, axis, rng.random() < 0.5


def test_topk_is_a_prefix_of_a_stable_sort(backend):
    for rng in backend.trials():
        x, axis, largest = random_keys(rng, backend)
        n = x.shape[axis]
        k = rng.choice([1, min(n, 8), rng.randint(0, n), n])
        in_order, index_dtype = rng.random() < 0.6, rng.choice([torch.int32, torch.int64])
        results = sd.topk(
            backend.scatter(rng, x), k, axis, largest, in_order, index_dtype=index_dtype
        )
        values, indices = map(backend.get, results)
        assert indices.dtype == index_dtype
        assert_same_bits(values, gather_bits(x, axis, indices.long()))
        expected = stable_order(x, axis, largest).narrow(axis, 0, k)
        if not in_order:
            indices, expected = indices.sort(axis).values, expected.sort(axis).values
        assert torch.equal(indices.long(), expected)


def test_kth_value_is_an_element_of_a_stable_sort(backend):
    for rng in backend.trials():
        x, axis, largest = random_keys(rng, backend)
        k = rng.randint(1, x.shape[axis])
        value = backend.get(sd.kth_value(backend.scatter(rng, x), k, axis, largest))
        expected = gather_bits(x, axis, stable_order(x, axis, largest)).select(axis, k - 1)
        assert_same_bits(value, expected)


def test_sort_is_stable_and_carries_labels(backend):
    for rng in backend.trials():
        x, axis, descending = random_keys(rng, backend)
        labels = rng.choice([None, random_values(x.shape, torch.int64)])
        results = sd.sort(backend.scatter(rng, x), axis, descending, backend.scatter(rng, labels))
        values, indices = map(backend.get, results)
        order = stable_order(x, axis, descending)
        assert_same_bits(values, gather_bits(x, axis, order))
        assert torch.equal(indices, order if labels is None else labels.gather(axis, order))


@pytest.mark.parametrize("largest", [True, False])
def test_lengths_limit_each_row(backend, largest):
    x, lengths, k = torch.randn(5, 300), [0, 3, 8, 150, 300], 8
    results = sd.topk(
        backend.put(x), k, largest=largest, lengths=backend.put(torch.tensor(lengths))
    )
    values, indices = map(backend.get, results)
    for row, length in enumerate(lengths):
        kept = stable_order(x[row, :length], 0, largest)[:k]
        missing = k - len(kept)
        worst = -math.inf if largest else math.inf
        assert indices[row].tolist() == kept.tolist() + [-1] * missing
        assert values[row].tolist() == x[row, kept].tolist() + [worst] * missing


def test_labels_merge_shards(backend):
    x = torch.randint(50, (3, 400)).float()
    shards = [map(backend.get, sd.topk(backend.put(part), 20)) for part in x.split(100, 1)]
    values, indices = zip(*shards, strict=True)
    labels = torch.cat([each + 100 * place for place, each in enumerate(indices)], 1)
    merged = sd.topk(backend.put(torch.cat(values, 1)), 20, indices=backend.put(labels))[1]
    assert torch.equal(backend.get(merged), stable_order(x, 1, True)[:, :20])


@pytest.mark.parametrize(
    ("keys", "k", "expected"),
    [
        *[([1, 2, 5, 4, 5], k, [2, 4, 3, 1, 0][:k]) for k in range(1, 6)],
        ([-1, math.nan, 2], 1, [1]),
        (range(11), 0, []),
        ([1 + i * 2**-23 for i in range(8192)], 512, list(range(8191, 7679, -1))),
    ],
    ids=[*(f"ties-{k}" for k in range(1, 6)), "nan", "k-0", "one-bin"],
)
def test_reported_rows(backend, keys, k, expected):
    indices = sd.topk(backend.put(torch.tensor(keys, dtype=torch.float32)), k)[1]
    assert backend.get(indices).tolist() == expected


@pytest.mark.parametrize(("shape", "k"), [((33, 16385), 2048), ((1, 100000), 6000)])
def test_many_close_candidates(backend, shape, k):
    x = 1 + 0.245 * torch.rand(shape)
    expected = np.argsort(-x.numpy(), kind="stable")[:, :k]
    assert np.array_equal(backend.get(sd.topk(backend.put(x), k)[1]).numpy(), expected)


def test_reported_sort_stability(backend):
    indices = sd.sort(backend.put(torch.tensor([1, 2, 3, 3, 2, 1])))[1]
    assert backend.get(indices).tolist() == [0, 5, 1, 4, 2, 3]


@pytest.mark.parametrize("spelling", ["int32", np.int32, np.dtype("int32"), torch.int32])
def test_index_dtype_spellings(spelling):
    assert sd.sort(np.zeros(3), index_dtype=spelling)[1].dtype == np.int32


def test_topk_backward_is_the_gradient_of_a_gather(backend):
    for rng in backend.trials():
        keys, axis, largest = random_keys(rng, backend)
        n = keys.shape[axis]
        indices = stable_order(keys, axis, largest).narrow(axis, 0, rng.choice([0, 1, n // 3, n]))
        dtype = rng.choice(backend.dtypes([*FLOATS, torch.float64]))
        leaf = torch.zeros(keys.shape, dtype=torch.float64, requires_grad=True)
        grad = random_values(indices.shape, dtype)
        leaf.gather(axis, indices).backward(grad.double())

        saved = backend.scatter(rng, indices.to(rng.choice([torch.int32, torch.int64])))
        x = rng.choice([keys.shape, backend.scatter(rng, keys)])
        out = rng.choice([None, backend.scatter(rng, torch.ones(keys.shape, dtype=dtype))])
        dx = sd.topk_backward(backend.scatter(rng, grad), saved, x, axis, out=out)
        assert backend.get(dx).dtype == dtype
        assert torch.equal(backend.get(dx).double(), leaf.grad)


def test_topk_backward_skips_the_slots_past_a_short_row(backend):
    x, lengths = backend.put(torch.tensor([[1.0, 5, 3], [4, 9, 6]])), torch.tensor([1, 3])
    _, indices = sd.topk(x, 2, lengths=backend.put(lengths))
    dx = sd.topk_backward(backend.put(torch.tensor([[1.0, 2], [3, 4]])), indices, x)
    assert backend.get(dx).tolist() == [[1, 0, 0], [0, 3, 4]]


@pytest.mark.parametrize("repeats", [2, 100_000])
def test_topk_backward_gives_nan_where_repeats_disagree(backend, repeats):
    indices = torch.tensor([0, 2]).repeat(repeats)
    grad = torch.full(indices.shape, 7.0)
    grad[-1] = 8
    dx = backend.get(sd.topk_backward(backend.put(grad), backend.put(indices), grad.shape))
    assert dx[:4].view(torch.int32).tolist() == [0x40E00000, 0, 0x7FFFFFFF, 0]
