"""What PyTorch's exporters make of real networks, against ONNX Runtime."""

import os
import runpy
import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from huggingface_hub import constants as hub
from PIL import Image

import stridon as sd
from onnx_models import expected_outputs, noise
from stridon.bench.timm_models import random_model
from stridon.cli import main
from torch_models import Detector, UNet3d, Video

EXPORTER = Path(__file__).parents[2] / "examples" / "export_classifier.py"


def assert_runs_as_onnx_runtime(path, x, device):
    network = sd.Network(path, device)
    inputs = {network.inputs[0].name: x}
    expected = expected_outputs(onnx.load(path), inputs)
    for name, y in network.run(inputs).items():
        tolerance = 1e-4 * abs(expected[name]).max() if y.dtype.kind == "f" else 0
        np.testing.assert_allclose(y, expected[name], rtol=0, atol=tolerance, strict=True)


def check_export(model, shape, dynamo, path, device):
    if dynamo:
        pytest.importorskip("onnxscript")
        batch = {"dynamic_shapes": ({0: torch.export.Dim.AUTO},), "verbose": False}
    else:
        batch = {"dynamic_axes": {"x": {0: "batch"}}}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            model.eval(), (torch.zeros(shape),), path, dynamo=dynamo, input_names=["x"], **batch
        )
    assert_runs_as_onnx_runtime(path, noise((3, *shape[1:])), device)


@pytest.mark.parametrize(
    ("kind", "dynamo"), [(UNet3d, False), (Video, False), (Detector, False), (Detector, True)]
)
def test_volumes_videos_and_detectors(kind, dynamo, tmp_path, device):
    check_export(kind(), kind.shape, dynamo, tmp_path / "model.onnx", device)


@pytest.mark.parametrize(
    ("name", "dynamo"),
    [
        ("tf_mobilenetv3_small_075", False),
        ("test_efficientnet", False),
        ("test_byobnet", False),
        ("convnextv2_atto", False),
        ("test_convnext", True),
    ],
)
def test_timm_families(name, dynamo, tmp_path, device):
    model = random_model(name, 64, num_classes=10, exportable=True)
    check_export(model, (2, 3, 64, 64), dynamo, tmp_path / "model.onnx", device)


@pytest.mark.skipif(os.environ.get("HF_HUB_OFFLINE") == "1", reason="it downloads the weights")
@pytest.mark.parametrize("name", ["resnet18.a1_in1k", "resnet50.a1_in1k"])
def test_pretrained_models_see_a_cat(name, tmp_path, monkeypatch, capsys, device):
    monkeypatch.chdir(tmp_path)
    # The hub's client overflows on a timeout of over 24 days, as one meant to be endless is.
    monkeypatch.setattr(hub, "HF_HUB_ETAG_TIMEOUT", min(hub.HF_HUB_ETAG_TIMEOUT, 24 * 3600))
    runpy.run_path(str(EXPORTER))["export"](name, tmp_path)
    assert main(["run", "model.onnx", "cat.png", "--labels=classes.txt", "--device", device]) == 0
    assert " cat" in capsys.readouterr().out.splitlines()[2]
    pixels = np.asarray(Image.open("cat.png").resize((224, 224)), np.float32) / 64 - 2
    assert_runs_as_onnx_runtime("model.onnx", pixels.transpose(2, 0, 1)[None].copy(), device)
