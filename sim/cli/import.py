import fnmatch
import shlex
import sys
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sim.cli.options import AsJson, Output, Writes, output
from sim.text.display import counted, visible

if TYPE_CHECKING:
    from sim.episode.conversations.importing import Imported

MOST_LINES = 10
_PRIVATE = "The files hold your customers' words and data. Read them before you commit or share them."


def command(
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="[FILE]...", help="Chat logs, traces or episodes, as JSON.")
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the scenarios go.")] = Path(
        "scenarios/imported"
    ),
    writes: Writes = None,
    traces: Annotated[
        list[str] | None,
        typer.Option("--trace", metavar="ID", help="A trace in MLflow, with its session up to there."),
    ] = None,
    experiment: Annotated[str | None, typer.Option(help="Each session of this MLflow experiment.")] = None,
    where: Annotated[
        str | None, typer.Option("--filter", help="Only the traces that match this MLflow filter.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Turn conversations into scenarios.

    Exits with 2 if a conversation could not be read. The others are still imported.

    Example: sim import chat.json --write 'book_*' --out scenarios/imported
    """
    from mock_mcp.errors import BadInput
    from sim.episode.conversations.importing import Source, WhichWrite, import_conversations, names_in

    sources: list[Source] = [*(files or ())]
    if where and not experiment:
        raise BadInput("--filter goes with --experiment")
    if traces or experiment:
        from sim.tracking.conversations import stored_conversations

        sources.append(partial(stored_conversations, traces or (), experiment, where))
    if not sources:
        raise BadInput("name a file, a --trace or an --experiment, as in: sim import chat.json")
    if out.exists() and not out.is_dir():
        raise BadInput(f"{out} is a file; --out names a folder")
    with output(as_json) as show:
        try:
            result = import_conversations(sources, out, writes or ())
        except WhichWrite as question:
            if as_json or not sys.stdin.isatty():
                raise
            show.console.print(f"The tools: {', '.join(map(ascii, question.tools))}")
            writes = [typer.prompt("Which of them write? Give names or globs, or none")]
            result = import_conversations(sources, out, writes)
        if as_json:
            show.json(asdict(result))
        if result.scenarios:
            _print(show, result, names_in(writes or ()), out)
        for problem in result.problems:
            show.aside(problem, "red")
    raise typer.Exit(2 if result.problems else 0)


def _print(show: Output, result: "Imported", writes: list[str], out: Path) -> None:
    from mock_mcp.errors import unknown

    def say(line: str) -> None:
        show.console.print(visible(line), soft_wrap=True)

    for glob in writes:
        if glob != "none" and not fnmatch.filter(result.tools, glob):
            show.aside(f"--write: {unknown('tool', glob, result.tools)}", "yellow")
    say(f"{counted(len(result.scenarios), 'scenario')} in {out}")
    for heading, wanted in (("Writes", True), ("Reads", False)):
        say(f"{heading}: {', '.join(t for t in result.tools if result.tools[t] == wanted) or 'none'}")
    for file, guesses in list(result.guesses.items())[:MOST_LINES]:
        say(f"A guess in {file}: {' '.join(guesses)}")
    if len(result.guesses) > MOST_LINES:
        say("Each of the other guesses is at the top of its file.")
    show.aside(_PRIVATE, "yellow")
    say(f"Next: sim explore {shlex.quote(str(out))} --agent YOUR_AGENT --model scripted")
