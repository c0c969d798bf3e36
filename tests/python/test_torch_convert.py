"""A converted model behaves as it did, among all of PyTorch's machinery."""

import copy
import io
import json
import pickle
from functools import partial

import pytest
import torch
from timm.layers import Conv2dSame, StdConv2d
from timm.layers.pool2d_same import AvgPool2dSame, MaxPool2dSame
from torch import nn
from torch._dynamo.testing import CompileCounterWithBackend
from torch.nn.utils import parametrizations, parametrize
from torch.utils.checkpoint import checkpoint

from stridon.bench import training_cases, training_models
from stridon.cli import main
from stridon.torch import convert
from support import Recorder


class DoubledFilter(nn.Conv2d):
    def _conv_forward(self, input, weight, bias):
        return super()._conv_forward(input, 2 * weight, bias)


# Each with its number of spatial axes.
MODULES = [
    (1, partial(nn.Conv1d, 4, 6, 4, padding="same", dilation=3)),
    (2, partial(nn.Conv2d, 4, 6, (2, 3), padding="same", padding_mode="reflect")),
    (2, partial(nn.Conv2d, 4, 6, 3, 2, 1, groups=2, bias=False, padding_mode="circular")),
    (3, partial(nn.Conv3d, 4, 4, 3, padding="valid", groups=4)),
    (1, partial(nn.ConvTranspose1d, 4, 6, 3, 2, 1, 1)),
    (2, partial(nn.ConvTranspose2d, 4, 6, 3, 2, groups=2, dilation=2)),
    (3, partial(nn.ConvTranspose3d, 4, 2, 2, 2)),
    (1, partial(nn.MaxPool1d, 3, 2, 1, return_indices=True)),
    (2, partial(nn.MaxPool2d, 3, 2, 1, ceil_mode=True)),
    (3, partial(nn.MaxPool3d, 2, dilation=2)),
    (1, partial(nn.AvgPool1d, 3, 2, 1, count_include_pad=False)),
    (2, partial(nn.AvgPool2d, (3, 2), ceil_mode=True)),
    (3, partial(nn.AvgPool3d, 2)),
    (2, partial(nn.AdaptiveMaxPool2d, (None, 3), return_indices=True)),
    (2, partial(nn.AdaptiveAvgPool2d, 1)),
    (3, partial(nn.AdaptiveAvgPool3d, (2, None, 3))),
    (2, partial(Conv2dSame, 4, 6, 3, 2)),
    (2, partial(StdConv2d, 4, 6, 3)),
    (2, partial(MaxPool2dSame, 3, 2)),
    (2, partial(AvgPool2dSame, 3, 2)),
    (2, partial(DoubledFilter, 4, 6, 3)),
]


@pytest.fixture(autouse=True)
def _no_tf32():
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield


def network():
    return nn.Sequential(
        nn.Conv2d(3, 4, 3, padding=1),
        nn.MaxPool2d(3, 2, 1, ceil_mode=True),
        StdConv2d(4, 4, 3, groups=2),
        nn.ReLU(inplace=True),
        nn.ConvTranspose2d(4, 4, 2, 2),
        nn.AvgPool2d(2),
        nn.Conv2d(4, 5, 2, padding="same"),
        nn.AdaptiveAvgPool2d(1),
    )


def outcome(model, x, run=None):
    x = x.detach().requires_grad_()
    results = (model if run is None else run)(x)
    results = results if isinstance(results, tuple) else (results,)
    return [*results, *torch.autograd.grad(results[0].square().sum(), [x, *model.parameters()])]


def assert_alike(actual, expected):
    for found, wanted in zip(actual, expected, strict=True):
        allowed = 1e-4 * wanted.abs().max().item()
        torch.testing.assert_close(found.cpu(), wanted.cpu(), rtol=0, atol=allowed)


def runs_on_stridon(model, x):
    with Recorder() as recorder:
        model(x)
    return bool(recorder.calls)


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize(("rank", "make"), MODULES, ids=[make.func.__name__ for _, make in MODULES])
def test_a_module_gives_what_it_gave(rank, make, device):
    original = make()
    converted = convert(copy.deepcopy(original).to(device))
    x = torch.randn(2, 4, *(8, 7, 6)[:rank])
    last = x.movedim(1, -1).contiguous().movedim(-1, 1)
    for each in (x, last, x[0]) if device == "cpu" else (last,):
        assert_alike(outcome(converted, each.to(device)), outcome(original, each))
    assert runs_on_stridon(converted, x.to(device))
    if device == "cpu":  # Stridon has no float64, so this is PyTorch's work.
        assert_alike(
            outcome(converted.double(), x.double()), outcome(original.double(), x.double())
        )


def test_results_have_pytorchs_memory_format():
    last = torch.channels_last
    conv, x = convert(nn.Conv2d(4, 6, 3)), torch.randn(2, 4, 8, 8)
    assert conv(x.transpose(2, 3)).is_contiguous()
    assert conv(x.to(memory_format=last)).is_contiguous(memory_format=last)
    assert conv.to(memory_format=last)(x).is_contiguous(memory_format=last)
    pointwise = convert(nn.Conv2d(4, 6, 1)).to(memory_format=last)
    assert outcome(pointwise, x)[2].stride() == pointwise.weight.stride()


def test_rare_arguments():
    x = torch.randn(1, 2, 5, 5)
    assert convert(nn.ConvTranspose2d(2, 2, 3, 2))(x, output_size=(12, 11)).shape == (1, 2, 12, 11)
    pool = nn.AvgPool2d(2, divisor_override=3)
    assert torch.equal(pool(x), convert(pool)(x))
    assert convert(nn.Conv2d(2, 3, 3))(x[:0]).shape == (0, 3, 3, 3)
    with pytest.raises(RuntimeError, match="Expected 3D"):
        convert(nn.Conv2d(2, 3, 3))(x[0, 0])
    with pytest.raises(TypeError, match="must be a torch"):
        convert(x)


def test_state_optimiser_and_hooks_are_kept():
    model, x, seen = network(), torch.randn(2, 3, 9, 9), []
    original = copy.deepcopy(model)
    optimisers = [torch.optim.SGD(each.parameters(), 0.1) for each in (model, original)]
    model[0].register_forward_hook(lambda *_: seen.append("forward"))
    model[2].register_full_backward_pre_hook(lambda *_: seen.append("backward"))
    model[3].inplace = False  # PyTorch forbids it after a backward hook.
    assert convert(convert(model)) is model
    assert isinstance(model[0], nn.Conv2d)
    assert list(model.state_dict()) == list(original.state_dict())
    for each, optimiser in zip((model, original), optimisers, strict=True):
        each(x).square().sum().backward()
        optimiser.step()
    assert seen == ["forward", "backward"]
    assert_alike(model.parameters(), list(original.parameters()))


def test_copies_stay_converted():
    model, x, file = convert(network()), torch.randn(2, 3, 9, 9), io.BytesIO()
    torch.save(model, file)
    loaded = torch.load(io.BytesIO(file.getvalue()), weights_only=False)
    for twin in (copy.deepcopy(model), pickle.loads(pickle.dumps(model)), loaded):
        assert list(map(type, twin)) == list(map(type, model))
        assert twin[0].weight is not model[0].weight
        assert torch.equal(twin(x), model(x))


@pytest.mark.parametrize("first", ["convert", "parametrize"])
def test_parametrizations_come_and_go(first):
    original, x = nn.Conv2d(2, 3, 3), torch.randn(1, 2, 5, 5)
    conv = copy.deepcopy(original)
    conv = convert(parametrizations.weight_norm(convert(conv) if first == "convert" else conv))
    expected = outcome(parametrizations.weight_norm(original), x)
    assert_alike(outcome(copy.deepcopy(conv), x), expected)
    assert runs_on_stridon(conv, x)
    parametrize.remove_parametrizations(conv, "weight")
    assert runs_on_stridon(conv, x)
    assert_alike([conv(x)], expected[:1])


def test_a_lazy_module_stays_converted():
    conv, x = convert(nn.LazyConv2d(3, 3)), torch.randn(1, 2, 5, 5)
    assert_alike([conv(x)], [nn.functional.conv2d(x, conv.weight, conv.bias)])
    assert runs_on_stridon(conv, x)


def test_checkpoints_and_transforms():
    original, x = network(), torch.randn(2, 3, 9, 9)
    model = convert(copy.deepcopy(original))
    again = partial(checkpoint, model, use_reentrant=False)
    assert_alike(outcome(model, x, again), outcome(original, x))
    for transform in (
        lambda m: torch.vmap(torch.func.grad(lambda image: m(image).sum()))(x),
        lambda m: torch.func.jvp(m, (x,), (x,))[1],
    ):
        assert_alike([transform(model)], [transform(original)])


def test_one_graph_serves_every_shape(device):
    model = convert(network()).to(device, memory_format=torch.channels_last)
    # Inductor checks the strides of each result against the fake kernel's, but is slow to start.
    counter = CompileCounterWithBackend("aot_eager" if device == "cpu" else "inductor")
    torch.compiler.reset()
    compiled = torch.compile(model, backend=counter, fullgraph=True, dynamic=True)
    for shape, stance in [((2, 3, 17, 21), "default"), ((6, 3, 24, 19), "fail_on_recompile")]:
        x = torch.randn(shape, device=device)
        with torch.compiler.set_stance(stance):
            assert_alike(outcome(model, x, compiled), outcome(model, x))
    targets = [str(node.target) for node in counter.graphs[-1].graph.nodes]
    assert sum(target.startswith("stridon.") for target in targets) == 7


def test_inductors_code_skips_the_dispatcher(device):
    layers = nn.Conv2d(3, 4, 3, bias=False), nn.MaxPool2d(2), nn.AdaptiveAvgPool2d(2)
    model, x = convert(nn.Sequential(*layers)).to(device), torch.randn(2, 3, 9, 9, device=device)
    torch.compiler.reset()
    # Looking for vector instructions is most of Inductor's start, and it has no loops to write.
    compiled = torch.compile(model, fullgraph=True, options={"cpp.vec_isa_ok": False})
    assert_alike(outcome(model, x, compiled), outcome(model, x))
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        outcome(model, x, compiled)
        torch.ops.stridon.sort(x, 0, False)
    assert {e.name for e in profile.events() if "stridon::" in e.name} == {"stridon::sort"}


def test_autocast_is_compiled(device):
    model, x = convert(network()[:3]).to(device), torch.randn(2, 3, 9, 9, device=device)
    torch.compiler.reset()
    compiled = torch.compile(model, backend="aot_eager", fullgraph=True)
    with torch.autocast(x.device.type, torch.bfloat16):
        y = compiled(x)
        assert y.dtype == torch.bfloat16
        assert torch.equal(y, model(x))


def test_a_training_step_is_captured_in_a_cuda_graph(gpu):
    model, x = convert(network()).to(gpu), torch.randn(2, 3, 17, 21, device=gpu)
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        outcome(model, x)
    with torch.cuda.graph(graph, stream=stream):
        captured = [each.detach() for each in outcome(model, x)]
    for _ in range(2):
        x.normal_()
        graph.replay()
        assert_alike(captured, outcome(model, x))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_workers_run_a_converted_module():
    blur, images = convert(nn.Conv2d(8, 8, 3)).requires_grad_(False), torch.randn(4, 8, 96, 96)
    expected = blur(images)  # Starts Stridon's threads, which a child does not inherit.
    loader = torch.utils.data.DataLoader(
        images,
        batch_size=2,
        collate_fn=lambda batch: blur(torch.stack(batch)),
        num_workers=2,
        multiprocessing_context="fork",
        timeout=60,
    )
    assert torch.equal(torch.cat(list(loader)), expected)


@pytest.fixture
def _one_thread(monkeypatch):
    """On a busy machine, PyTorch's threads take far longer to meet than to do such small work."""
    monkeypatch.setattr("stridon.thread_count", lambda: 1)  # The benchmark passes it to PyTorch.
    threads = torch.get_num_threads()
    yield
    torch.set_num_threads(threads)


@pytest.mark.usefixtures("_one_thread")
@pytest.mark.parametrize("fault", [False, True])
def test_the_benchmark_compares_losses(fault, monkeypatch, tmp_path):
    small = {
        "replknet": partial(training_models.replknet, [4], [1]),
        "mednext": partial(training_models.mednext, 2, 1),
    }
    monkeypatch.setattr(training_models, "MODELS", small)
    monkeypatch.setattr(training_cases, "_cut_down", lambda case: case)
    cases = [("replknet", (2, 3, 16, 16)), ("mednext", (1, 1, 4, 4, 4))]
    cases = [training_cases.TrainingCase(*case, "first", "float32") for case in cases]
    monkeypatch.setattr(training_cases, "CASES", cases)
    monkeypatch.setattr("stridon.bench.training_runner.STEPS", 5)
    monkeypatch.setattr("stridon.bench.arrays.COPIED_BYTES", 1 << 20)
    if fault:
        monkeypatch.setattr("stridon._core.conv_backward_filter", lambda *_, out, **__: out.zero_())
    path = tmp_path / "results.json"
    assert main(["bench", "training", "--device=cpu", f"--json={path}"]) == fault
    results = json.loads(path.read_text())["results"]
    assert [result["status"] for result in results] == ["wrong" if fault else "ok"] * 2
    assert all(min(each["seconds"], each["peer_seconds"]["PyTorch"]) > 0 for each in results)
