"""Streams, graphs and memory on a GPU. The other files run there too."""

import pytest
import torch
import torch.nn.functional as F

import stridon as sd


def network(x, w):
    pooled = sd.max_pool(sd.conv(x, w, padding=1, groups=8), 2)
    return sd.sort(sd.contiguous(pooled).flatten())[0]


def expected(x, w):
    return F.max_pool2d(F.conv2d(x.cpu(), w.cpu(), padding=1, groups=8), 2).flatten().sort().values


def whole_numbers(*shape):
    """Their sums are exact in any order."""
    return torch.randint(-9, 10, shape).float()


def test_work_is_ordered_on_the_current_stream(gpu):
    fresh, w = whole_numbers(2, 8, 128, 128).to(gpu), whole_numbers(8, 1, 3, 3).to(gpu)
    x = torch.zeros_like(fresh)
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        network(x, w)  # Compiling and allocating now would outlast the delay below.
        torch.cuda._sleep(200_000_000)
        x.copy_(fresh)
        result = network(x, w)
    stream.synchronize()
    assert torch.equal(result.cpu(), expected(fresh, w))


@pytest.mark.parametrize(("warm", "side"), [(True, 128), (False, 72)], ids=["warm", "first-call"])
def test_a_graph_captures_and_replays(gpu, warm, side):
    x, w = whole_numbers(2, 8, side, side).to(gpu), whole_numbers(8, 1, 3, 3).to(gpu)
    if warm:
        network(x, w)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = network(x, w)
    for _ in range(2):
        x.copy_(whole_numbers(*x.shape))
        graph.replay()
        assert torch.equal(result.cpu(), expected(x, w))


def test_results_come_from_pytorchs_allocator(gpu):
    x = torch.ones(1024, 1024, device=gpu)
    before = torch.cuda.memory_allocated()
    y = sd.contiguous(x.T)
    assert torch.cuda.memory_allocated() - before >= y.nbytes
    del y
    assert torch.cuda.memory_allocated() <= before


def test_mixed_devices_are_refused(gpu):
    with pytest.raises(ValueError, match=f"dst is on cpu, but src is on {gpu}"):
        sd.relayout(torch.ones(3, device=gpu), torch.ones(3))
