"""Draws time against filter size, from `stridon bench sweep-filter --json RESULTS`."""

import argparse
import json
from collections import defaultdict
from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.ticker import ScalarFormatter

from stridon._core import Problem

PASSES = {
    "conv": "forward",
    "conv_backward_data": "data gradient",
    "conv_backward_filter": "filter gradient",
}
# By whether the layout is channels-last. If it is not, PyTorch leaves cuDNN past 5 x 5.
STYLES = {True: ("-", "channels-last", "cuDNN"), False: ("--", "channels-first", "PyTorch")}

Point = tuple[int, float, float]  # The filter's size, and microseconds for Stridon and its peer.


def read_curves(path: Path) -> dict[tuple[str, bool], list[Point]]:
    curves = defaultdict(list)
    for result in json.loads(path.read_text())["results"]:
        problem = Problem.parse(result["problem"])
        size = (problem.inputs.get("w") or problem.outputs["dw"]).shape[-1]
        point = (size, result["seconds"] * 1e6, result["peer_seconds"]["PyTorch"] * 1e6)
        curves[problem.operator, ":last" in result["problem"]].append(point)
    return curves


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("image", type=Path)
    arguments = parser.parse_args()

    plt.rcParams["svg.fonttype"] = "none"
    figure, panels = plt.subplot_mosaic(
        [list(PASSES)], sharey=True, figsize=(10, 3.8), layout="constrained"
    )
    for (operator, last), points in read_curves(arguments.results).items():
        sizes, own, peer = zip(*sorted(points), strict=True)
        line, layout, peer_name = STYLES[last]
        panel = panels[operator]
        panel.plot(sizes, peer, line, color="tab:orange", label=f"{peer_name}, {layout}")
        panel.plot(sizes, own, line, color="tab:blue", label=f"Stridon, {layout}")
        panel.set(title=PASSES[operator], xlabel="filter size", xticks=sizes[::2], yscale="log")
        panel.yaxis.set_major_formatter(ScalarFormatter())
        panel.grid(visible=True, alpha=0.3)
    panels["conv"].set_ylabel("microseconds")
    figure.legend(*panels["conv"].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.savefig(arguments.image)


if __name__ == "__main__":
    main()
