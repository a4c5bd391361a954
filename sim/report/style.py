"""The pieces that every terminal report is drawn with."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from sim.report.summary import gate_word
from sim.runs.gate import Decision
from sim.text.display import visible

_COLOURS = {"PASS": "green", "KEEP": "green", "FAIL": "red", "REJECT": "red"}


def plain(text: object, style: str = "") -> Text:
    """Never markup, and never control characters, whoever wrote it."""
    return Text(visible(str(text)), style)


def badge(verdict: str) -> Text:
    word = verdict.upper()
    return Text(word, f"bold {_COLOURS.get(word, 'yellow')}")


def decision_line(decision: Decision) -> Text:
    return Text.assemble(badge(gate_word(decision)), plain(f": {decision.reason}"))


def new_table(*headings: str, tight: bool = False) -> Table:
    return Table(*headings, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=tight)


@contextmanager
def spinner(log: Console) -> Iterator[Callable[[str], None]]:
    """Shows progress on one line of a terminal. A log file gets a line every ten seconds."""
    status, shown_at = log.status("Starting…"), time.monotonic()

    def show(line: str) -> None:
        nonlocal shown_at
        if time.monotonic() - shown_at > (0.1 if log.is_terminal else 10):
            shown_at = time.monotonic()
            (status.update if log.is_terminal else log.print)(line)

    with status if log.is_terminal else nullcontext():
        yield show
