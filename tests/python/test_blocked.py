import pytest
import torch

import stridon as sd
from support import FLOATS, assert_same_bits, blocked, random_values

DTYPES = [*FLOATS, torch.bool, torch.int8, torch.int64, torch.complex128]


def test_to_blocked_and_back(backend):
    for rng in backend.trials():
        spatial = [rng.choice([1, 3, 8]) for _ in range(rng.randint(0, 3))]
        channels, block = rng.choice([0, 3, 8, 64, 70]), rng.choice([1, 3, 4, 8, 32, 64])
        dtype = rng.choice(backend.dtypes(DTYPES))
        x = random_values([rng.randint(1, 3), channels, *spatial], dtype)
        expected = blocked(x, block)
        out = rng.choice([None, backend.scatter(rng, torch.ones_like(expected))])
        y = sd.to_blocked(backend.scatter(rng, x), block, out=out)
        assert out is None or y is out
        assert_same_bits(backend.get(y), expected)
        assert_same_bits(backend.get(sd.from_blocked(y, channels)), x)


def test_bad_blocks_are_refused(backend):
    x = backend.put(torch.ones(1, 2, 4))
    with pytest.raises(ValueError, match="to_blocked: block is 0"):
        sd.to_blocked(x, 0)
    with pytest.raises(ValueError, match="from_blocked: channels is 9"):
        sd.from_blocked(x, 9)
