"""Streams, graphs and memory on a GPU. The other files run there too."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.nn.functional as F

import stridon as sd
from support import GPUS, Backend, assert_same_bits, random_values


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


def test_cudnn_serves_threads_streams_and_graphs(gpu):
    if not sd.explain(
        "conv x=float32[2,32,9,9] w=float32[32,32,3,3]", algorithm="gpu_cudnn"
    ).choice.name:
        pytest.skip("needs cuDNN")
    w = whole_numbers(32, 32, 3, 3).to(gpu)

    def convolve(x):
        return sd.conv(x, w, algorithm="gpu_cudnn")

    def on_a_stream(x):
        with torch.cuda.stream(torch.cuda.Stream()):
            return [convolve(x.to(gpu)).cpu() for _ in range(20)]

    inputs = [whole_numbers(2, 32, 9, 9) for _ in range(4)]
    with ThreadPoolExecutor(len(inputs)) as pool:
        for x, results in zip(inputs, pool.map(on_a_stream, inputs), strict=True):
            assert all(torch.equal(y, F.conv2d(x, w.cpu())) for y in results)

    x = whole_numbers(3, 32, 8, 8).to(gpu)  # A new shape, so it is planned within the capture.
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = convolve(x)
    graph.replay()
    assert torch.equal(result.cpu(), F.conv2d(x.cpu(), w.cpu()))


def test_results_come_from_pytorchs_allocator(gpu):
    x = torch.ones(1024, 1024, device=gpu)
    before = torch.cuda.memory_allocated()
    y = sd.contiguous(x.T)
    assert torch.cuda.memory_allocated() - before >= y.nbytes
    del y
    assert torch.cuda.memory_allocated() <= before


def test_mixed_devices_are_refused(gpu):
    with pytest.raises(ValueError, match=f"out is on cpu, but x is on {gpu}"):
        sd.contiguous(torch.ones(3, device=gpu), out=torch.ones(3))


@pytest.mark.parametrize("other", ["numpy", "cpu", *GPUS[1:2]])
def test_relayout_copies_between_devices(gpu, other):
    for rng in Backend(gpu).trials():
        shape = [rng.choice([1, 2, 5, 16, 33]) for _ in range(rng.randint(0, 4))]
        x = random_values(shape, rng.choice([torch.uint8, torch.float16, torch.complex128]))
        for sender, receiver in [(Backend(other), Backend(gpu)), (Backend(gpu), Backend(other))]:
            dst = receiver.scatter(rng, torch.zeros(rng.sample(shape, len(shape)), dtype=x.dtype))
            assert sd.relayout(sender.scatter(rng, x), dst) is dst
            assert_same_bits(receiver.get(dst), x.reshape(dst.shape))


def test_a_copy_larger_than_the_stage_keeps_the_gaps(gpu):
    x = torch.randn(3001, 8000)[:, ::2]
    canvas = torch.zeros(4000, 3005, device=gpu)
    sd.relayout(x, canvas[:, 1:3002].T)
    assert torch.equal(canvas.cpu(), F.pad(x.T, (1, 3)))
    back = torch.zeros(3001, 4003)
    sd.relayout(canvas[:, 1:3002].T, back[:, 2:4002])
    assert torch.equal(back, F.pad(x, (2, 1)))


def test_nibbles_cross_between_devices(gpu):
    host = sd.Nibbles(torch.tensor([0x21, 0x43], dtype=torch.uint8).numpy(), (2, 2))
    device = sd.Nibbles(torch.full((2, 2), 0xFF, dtype=torch.uint8, device=gpu), (2, 4))
    sd.relayout(host.T, device[:, 1:3])
    assert device.data.tolist() == [[0x1F, 0xF3], [0x2F, 0xF4]]
    sd.relayout(device[:, 2], host[:, 0])
    assert host.data.tolist() == [0x23, 0x44]


def test_copies_between_devices_follow_the_current_stream(gpu):
    fresh = torch.randn(64, 64).to(gpu)
    x, y = torch.zeros_like(fresh), torch.zeros(32, 64, device=gpu)
    pinned, result = torch.zeros(64, 64).pin_memory(), torch.zeros(64, 64)
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        sd.relayout(x.T, result)  # Compiling now would outlast the delay below.
        torch.cuda._sleep(200_000_000)
        x.copy_(fresh)
        sd.relayout(x.T, result)
        torch.cuda._sleep(200_000_000)
        pinned.copy_(fresh, non_blocking=True)
        sd.relayout(pinned[::2], y)
    assert torch.equal(result, fresh.T.cpu())
    assert torch.equal(y, fresh[::2])
