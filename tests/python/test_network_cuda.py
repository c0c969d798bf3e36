"""Networks on a real GPU, where repeated runs replay a graph."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import stridon as sd
from onnx_models import (
    MODELS,
    assert_match,
    detection_head,
    expected_outputs,
    noise,
    residual_network,
)


def run_on_gpu(network, x):
    outputs = network.run({"x": torch.tensor(x, device=network.device)})
    assert all(output.is_cuda for output in outputs.values())
    return {name: output.cpu().numpy() for name, output in outputs.items()}


@pytest.mark.parametrize("precision", [None, "float16"])
@pytest.mark.parametrize("make", MODELS)
def test_cuda_models_match_before_and_after_recording(gpu, make, precision):
    model = make()
    network = sd.Network(model.SerializeToString(), gpu, precision)
    for seed in range(4):
        x = noise(MODELS[make], seed)
        outputs = run_on_gpu(network, x) if seed < 3 else network.run({"x": x})
        expected = expected_outputs(model, {"x": x})
        if make is detection_head and precision:  # Rounding reorders close scores.
            outputs, expected = (dict(list(each.items())[:1]) for each in (outputs, expected))
        assert_match(outputs, expected, precision)


def test_cuda_shapes_change_on_the_streams_of_several_threads(gpu):
    model = residual_network()
    network = sd.Network(model.SerializeToString(), gpu)

    def serve(seed):
        instance = network.share()
        with torch.cuda.stream(torch.cuda.Stream()):
            for step, batch in enumerate([1, 1, 1, 3, 3, 1, 1, 3]):
                x = noise((batch, 3, 20, 24), 10 * seed + step)
                assert_match(run_on_gpu(instance, x), expected_outputs(model, {"x": x}))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(serve, range(3)))


def test_cuda_repeated_runs_replay_a_graph(gpu, tmp_path):
    network = sd.Network(residual_network().SerializeToString(), gpu, "float16")
    inputs = {"x": torch.randn(MODELS[residual_network], device=gpu)}
    assert all(layer.seconds > 0 for layer in network.profile(inputs))
    for _ in range(2):
        network.run(inputs)
    torch.cuda.synchronize()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
        network.run(inputs)
        torch.cuda.synchronize()
    profiler.export_chrome_trace(str(tmp_path / "trace.json"))
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    calls = [event["args"]["correlation"] for event in events if event.get("cat") == "kernel"]
    if not calls:
        pytest.skip("the profiler sees no kernels here")
    # The cast of the input, the graph, and the cast of the output.
    assert len(set(calls)) == 3 < len(calls)
