"""A replay in the terminal: its timeline, and where it left the recording."""

from os.path import commonprefix

from rich.console import Console

from sim.report.story import print_story
from sim.report.style import plain
from sim.runs.replay import Replay
from sim.settings import SCRIPTED
from sim.text.display import counted

MOST_LINES = 40
LINE_WIDTH = 300


def print_replay(console: Console, replay: Replay) -> None:
    now, recorded = replay.episode, replay.recorded
    print_story(console, now, whole=True)
    if now.stop and now.stop.by == "agent" and now.stop.traceback:
        console.print(plain(now.stop.traceback, "dim"), soft_wrap=True)
    console.print()
    if difference := replay.difference:
        console.print(plain(f"Step {difference.step} is the first that differs (- recorded, + now):", "bold"))
        for line in _narrowed(difference.diff[:MOST_LINES]):
            console.print(plain(line, {"-": "red", "+": "green"}.get(line[0], "dim")), soft_wrap=True)
        if (more := len(difference.diff) - MOST_LINES) > 0:
            console.print(plain(f"… {counted(more, 'more line')}", "dim"))
        console.print()
    else:
        console.print(f"The same {counted(len(now.events), 'step')} as the recording.")
    if difference or now.verdict != recorded.verdict:
        console.print(f"Verdict: {now.verdict}; the recording's was {recorded.verdict}.")
    models = ", ".join(recorded.models) or "no model"
    line = f"Model calls: {replay.reused:,} answered by the recording of {models}, {replay.asked:,} new."
    console.print(plain(line))
    if SCRIPTED in now.models and set(recorded.models) - {SCRIPTED}:
        warning = (
            "The script went on in a language model's place: this does not show what the model would do."
        )
        console.print(plain(warning, "yellow"))


def _narrowed(diff: list[str]) -> list[str]:
    """Long lines are cut to the part in which the two sides begin to differ."""
    first = [next((line[1:] for line in diff if line[0] == sign), "") for sign in "-+"]
    same = commonprefix(first)[: -LINE_WIDTH // 3]  # noqa: RUF071 (these are not paths)
    lines = [
        f"{line[0]}{same[:30]}…{line[1 + len(same) :]}"
        if len(line) > LINE_WIDTH and len(same) > 30 and line.startswith(same, 1)
        else line
        for line in diff
    ]
    return [
        "  …" if line[0] == "@" else f"{line[0]} {line[1:LINE_WIDTH]}{'…' * (len(line) > LINE_WIDTH)}"
        for line in lines
    ]
