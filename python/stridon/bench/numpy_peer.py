"""What a NumPy user would write for a problem."""

import numpy as np

from stridon._core import Problem
from stridon.bench.arrays import Array, NumpyArrays, Peer, Storages


def peer_for(problem: Problem) -> Peer | None:
    """None where NumPy has no such operator."""
    if len(problem.inputs) > 1 or problem.operator not in ("relayout", "topk", "sort"):
        return None
    [(name, layout)] = problem.inputs.items()
    if layout.dtype == "bfloat16" or layout.bits == 4:
        return None
    arrays, arguments = NumpyArrays(), problem.arguments

    def run(storages: Storages) -> dict[str, Array]:
        x = arrays.view(np.asarray(storages[name]), layout)
        if problem.operator != "relayout":
            return _select(x, **arguments)
        target = problem.outputs["dst"]
        dst = arrays.view(arrays.empty(target), target)
        np.copyto(dst, x.reshape(target.shape))
        return {"dst": dst}

    return run


def _select(x: Array, axis: int, largest: bool, mode: str, k: int = 0) -> dict[str, Array]:
    n = x.shape[axis]
    boundary = min(max(n - k if largest else k - 1, 0), n - 1)
    if mode == "kth":
        return {"values": np.partition(x, boundary, axis).take(boundary, axis)}
    if mode == "argsort":
        indices = np.argsort(x, axis, kind="stable")
    else:
        best = np.arange(n - k, n) if largest else np.arange(k)
        indices = np.argpartition(x, boundary, axis).take(best, axis)
    if mode == "sorted":
        order = np.take_along_axis(x, indices, axis).argsort(axis)
        indices = np.take_along_axis(indices, order, axis)
    if largest:
        indices = np.flip(indices, axis)
    return {"values": np.take_along_axis(x, indices, axis), "indices": indices}
