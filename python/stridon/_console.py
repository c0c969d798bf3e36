"""The terminal, for the commands that take a while."""

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

import stridon

UNLIMITED_WIDTH = 10_000


def default_device() -> str:
    usable = (status.device for status in stridon.devices() if status.usable)
    return next((name for name in usable if name != "cpu"), "cpu")


def make_console() -> Console:
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = UNLIMITED_WIDTH
    return console


def progress_bar() -> Progress:
    console = Console(stderr=True)
    return Progress(
        BarColumn(),
        MofNCompleteColumn(),
        TextColumn("{task.description}", markup=False),
        console=console,
        auto_refresh=False,  # Its thread would disturb the timings.
        transient=True,
        disable=not console.is_terminal,
    )
