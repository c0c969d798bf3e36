"""The flow of `stridon tune`."""

import argparse
from collections.abc import Iterator

from rich.progress import Progress, TaskID
from rich.table import Column, Table

import stridon
from stridon._console import default_device, make_console, progress_bar
from stridon.bench import cases


def run(options: argparse.Namespace) -> int:
    device = options.device or default_device()
    chosen = cases.select(options.cases, on_cpu=device == "cpu")
    table = Table(
        *(Column(title, overflow="fold") for title in ("case", "choice")),
        *(Column(title, justify="right") for title in ("timed", "us", "gain")),
        box=None,
        pad_edge=False,
    )
    notes: list[str] = []
    status = 0
    try:
        with progress_bar() as progress:
            task = progress.add_task("", total=len(chosen))
            for number, case in enumerate(chosen):
                tuned = _tune(case, device, progress, task, number)
                table.add_row(case.name, *_cells(tuned))
                notes += (f"{case.name}: {note}" for note in _notes(tuned))
                status |= not tuned.choice.name
    finally:  # An interrupted run has saved what it shows.
        console = make_console()
        if table.rows:
            console.print(table, *notes, sep="\n")
    return status


def _tune(
    case: cases.Case, device: str, progress: Progress, task: TaskID, number: int
) -> stridon.Explanation:
    def show(done: int, steps: int, step: str) -> None:
        description = f"{case.name}: {step}"
        progress.update(
            task, completed=number + done / steps, description=description, refresh=True
        )

    return stridon.tune(str(case.problem), device, progress=show)


def _cells(tuned: stridon.Explanation) -> list[str]:
    timed = sum(c.seconds > 0 for verdict in tuned.verdicts for c in verdict.candidates)
    if not (seconds := tuned.choice.seconds):
        return [tuned.choice.name, "-", "-", "-"]
    gain = tuned.untuned.seconds / seconds
    return [tuned.choice.name, str(timed), f"{seconds * 1e6:.1f}", f"{gain:.2f}x"]


def _notes(tuned: stridon.Explanation) -> Iterator[str]:
    if not tuned.choice.name:
        yield "no algorithm can run it: see stridon explain"
    for verdict in tuned.verdicts:
        for candidate in verdict.candidates:
            if candidate.fault:
                yield f"{candidate.name} is rejected: {candidate.fault}"
