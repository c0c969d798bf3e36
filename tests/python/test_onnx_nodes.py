"""ONNX's own tests of single operators, from the installed package."""

import re
import warnings

import numpy as np
import onnx
import pytest
import torch
from onnx.backend.test.case import node

import stridon as sd

CLAIMED_DTYPES = {"bool", "int8", "uint8", "int16", "int32", "int64"}
CLAIMED_DTYPES |= {"float16", "bfloat16", "float32"}
# What docs/networks.md lists as missing from operators that are otherwise supported.
MISSING_MODES = re.compile(
    "training is not|storage_order 1|antialias|mode 'cubic'|mode 'tf_crop_and_resize'"
)
DOCUMENTED_PASSES = 800


@pytest.fixture(scope="module")
def node_cases():
    with warnings.catch_warnings(action="ignore"):
        return node.collect_testcases()


def to_numpy(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def to_torch(array):
    if array.dtype.name == "bfloat16":
        return torch.tensor(array.view(np.int16)).view(torch.bfloat16)
    return torch.tensor(array)


def check(case, device):
    """Returns "passed", or what kind of thing is not supported. Any wrong answer fails."""
    [(inputs, outputs)] = case.data_sets
    inputs, outputs = ([to_numpy(value) for value in values] for values in (inputs, outputs))
    dtypes = {getattr(getattr(v, "dtype", None), "name", None) for v in inputs + outputs}
    for opset in case.model.opset_import:  # A case has the first opset of its operator's version.
        opset.version = max(opset.version, 11)
    try:
        network = sd.Network(case.model.SerializeToString(), device)
        arrays = zip(network.inputs, inputs, strict=True)
        results = network.run({p.name: to_torch(np.asarray(x)).to(device) for p, x in arrays})
    except (TypeError, ValueError) as error:
        if "these operators are not supported" in str(error):
            return "operator"
        if MISSING_MODES.search(str(error)):
            return "mode"
        if dtypes - CLAIMED_DTYPES or "data type" in str(error) or "float64" in str(error):
            return "dtype"
        raise
    for result, wanted in zip(results.values(), outputs, strict=True):
        expected = to_torch(np.asarray(wanted))
        rtol = case.rtol
        if expected.dtype == torch.bfloat16:
            rtol = max(rtol, 2**-6)  # As ONNX's own runner.
        exact = not expected.is_floating_point()
        torch.testing.assert_close(
            torch.as_tensor(result).cpu(),
            expected,
            rtol=0 if exact else rtol,
            atol=0 if exact else case.atol,
            equal_nan=True,
        )
    return "passed"


def test_node_cases(node_cases):
    counts = dict.fromkeys(("passed", "operator", "dtype", "mode"), 0)
    failures = []
    for case in node_cases:
        try:
            counts[check(case, "cpu")] += 1
        except (AssertionError, TypeError, ValueError, sd.Error) as error:
            failures.append(f"{case.name}: {error}")
    print(counts)
    assert not failures, "\n".join(failures)
    assert counts["passed"] >= DOCUMENTED_PASSES
