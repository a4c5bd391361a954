"""The pieces that every terminal report is drawn with."""

import time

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


class Spinner:
    """Progress on one line of a terminal. A log file gets a line every ten seconds."""

    def __init__(self, log: Console) -> None:
        self._log, self._status, self._shown_at = log, log.status("Starting…"), time.monotonic()

    def __enter__(self) -> "Spinner":
        if self._log.is_terminal:
            self._status.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def show(self, line: str) -> None:
        if time.monotonic() - self._shown_at > (0.1 if self._log.is_terminal else 10):
            self._shown_at = time.monotonic()
            (self._status.update if self._log.is_terminal else self._log.print)(line)

    def stop(self) -> None:
        self._status.stop()
