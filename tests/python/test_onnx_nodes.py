"""ONNX's own tests of single operators, from the installed package."""

import re
import warnings
from collections import Counter

import numpy as np
import onnx
import torch
from onnx.backend.test.case import node

import stridon as sd

CLAIMED_DTYPES = {"bool", "int8", "uint8", "int16", "int32", "int64"}
CLAIMED_DTYPES |= {"float16", "bfloat16", "float32"}
# What docs/networks.md lists as missing from operators that are otherwise supported.
MISSING_MODES = re.compile(
    "training is not|storage_order 1|antialias|mode 'cubic'|mode 'tf_crop_and_resize'"
)
# docs/networks.md says why each of these differs.
KNOWN_DIFFERENCES = re.compile(
    "test_logsoftmax_small_log_probability_|test_attention_4d_causal_fp16_expanded$"
    "|test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True$"
)
DOCUMENTED_PASSES = 1003


def to_numpy(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def to_torch(value):
    array = np.array(value, order="C")
    if array.dtype.name == "bfloat16":
        return torch.tensor(array.view(np.int16)).view(torch.bfloat16)
    return torch.tensor(array)


def check(case):
    """Returns "passed", or what kind of thing is not supported. Any wrong answer fails."""
    [(inputs, outputs)] = case.data_sets
    inputs, outputs = ([to_numpy(value) for value in values] for values in (inputs, outputs))
    dtypes = {getattr(getattr(v, "dtype", None), "name", None) for v in inputs + outputs}
    for opset in case.model.opset_import:  # A case has the first opset of its operator's version.
        opset.version = max(opset.version, 11)
    try:
        network = sd.Network(case.model.SerializeToString())
        arrays = zip(network.inputs, inputs, strict=True)
        results = network.run({p.name: to_torch(x) for p, x in arrays})
    except (TypeError, ValueError) as error:
        if "these operators are not supported" in str(error):
            return "operator"
        if MISSING_MODES.search(str(error)):
            return "mode"
        if dtypes - CLAIMED_DTYPES or "data type" in str(error) or "float64" in str(error):
            return "dtype"
        raise
    for result, wanted in zip(results.values(), outputs, strict=True):
        expected = to_torch(wanted)
        rtol = case.rtol
        if expected.dtype == torch.bfloat16:
            rtol = max(rtol, 2**-6)  # As ONNX's own runner.
        exact = not expected.is_floating_point()
        torch.testing.assert_close(
            torch.as_tensor(result),
            expected,
            rtol=0 if exact else rtol,
            atol=0 if exact else case.atol,
            equal_nan=True,
        )
    return "passed"


def test_node_cases():
    with warnings.catch_warnings(action="ignore"):
        cases = node.collect_testcases()
    counts = Counter()
    failures = []
    for case in cases:
        try:
            counts[check(case)] += 1
        except AssertionError as error:
            counts["differs"] += 1
            if not KNOWN_DIFFERENCES.match(case.name):
                failures.append(f"{case.name}: {error}")
        except (TypeError, ValueError, sd.Error) as error:
            failures.append(f"{case.name}: {error}")
    print(counts)
    assert not failures, "\n".join(failures)
    assert counts["passed"] >= DOCUMENTED_PASSES
