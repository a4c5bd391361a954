"""The terminal's report as plain text, for files and for failed assertions."""

import io
from collections.abc import Callable

from rich.console import Console

from sim.episode.files import load_episode
from sim.report.story import print_story
from sim.report.summary import as_played, gate_line
from sim.report.terminal import print_run
from sim.runs.folder import Run
from sim.runs.gate import Status, decide
from sim.runs.outcome import Outcome

WIDTH = 100
MOST_CHARACTERS = 8000


class GateFailed(AssertionError):
    """Its message tells the story of each kind of failure, with the command that replays it."""


def assert_gate(run: Run) -> None:
    """Raises `GateFailed` if the agent failed the gate, or if the run is incomplete."""
    __tracebackhide__ = True
    if (decision := decide(run)).status != Status.HOLDS:
        report = _as_text(lambda console: print_run(console, run, verbose=True))
        raise GateFailed(f"{gate_line(as_played(run, decision))}\n{report}")


def story_text(outcome: Outcome) -> str:
    return shortened(_as_text(lambda console: print_story(console, load_episode(outcome.path), outcome.path)))


def shortened(text: str) -> str:
    """Cut in the middle, since a story ends with its findings."""
    half = MOST_CHARACTERS // 2
    return text if len(text) <= MOST_CHARACTERS else f"{text[:half]}\n…\n{text[-half:]}"


def _as_text(draw: Callable[[Console], None]) -> str:
    file = io.StringIO()
    draw(Console(file=file, width=WIDTH, color_system=None, markup=False, emoji=False, force_jupyter=False))
    return "\n".join(line.rstrip() for line in file.getvalue().splitlines())
