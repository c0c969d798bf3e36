"""Stridon declares its part of cuDNN's interface itself. PyTorch's wheels bring the real header."""

import re
import sys
from pathlib import Path

import pytest

DECLARED = Path(__file__).parents[2] / "src/device/cuda/cudnn_api.h"


def test_every_constant_and_function_is_cudnns():
    headers = (Path(folder) / "nvidia/cudnn/include/cudnn_graph.h" for folder in sys.path)
    header = next((path for path in headers if path.exists()), None)
    if header is None:
        pytest.skip("no cuDNN wheel is installed")
    real, declared = header.read_text(), DECLARED.read_text()
    values = dict(re.findall(r"\b(CUDNN_\w+)(?: +CUDNN_DEPRECATED_ENUM)? *= *(\d+)", real))
    enums = re.findall(r"enum class \w+ : int \{ +// (\w+)(.*?)\};", declared, re.DOTALL)
    assert len(enums) == declared.count("enum class")
    for prefix, body in enums:
        for name, value in re.findall(r"(\w+?)_? = (\d+)", body):
            assert values[prefix + name.upper()] == value, name
    for function in re.findall(r'library\["(\w+)"\]', declared):
        assert f"{function}(" in real
