"""The options that several commands share, and where their output goes."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TextIO, cast

import typer

if TYPE_CHECKING:
    from rich.console import Console

Scenarios = Annotated[
    list[str], typer.Argument(metavar="SCENARIO", help="Ids, globs, tag:NAME, files or folders.")
]
Agent = Annotated[
    str | None,
    typer.Option(help="langgraph.json, FILE.py:NAME, module:NAME, 'exec:COMMAND', a chat URL, or a name."),
]
Model = Annotated[str | None, typer.Option(help="scripted, provider:name, or provider:name@URL.")]
Seed = Annotated[int, typer.Option(help="Seeds the choice of paraphrases and random faults.")]
Faults = Annotated[
    list[str] | None,
    typer.Option("--fault", metavar="TOOL:KIND[:CALL]", help="A further fault. CALL may be 2, 2+ or 30%."),
]
Concurrency = Annotated[int | None, typer.Option(help="Episodes at once in each process.  [default: 4]")]
Workers = Annotated[
    int | None, typer.Option(help="Worker processes. Give 0 to use a debugger.  [default: 1]")
]
Ray = Annotated[str | None, typer.Option(metavar="[ADDRESS]", help="Run on Ray, locally or on a cluster.")]
Price = Annotated[
    str | None, typer.Option(metavar="IN,OUT[,CACHED]", help="US dollars for a million tokens.")
]
MaxTokens = Annotated[int | None, typer.Option(help="Start no episode after this many tokens.")]
MaxCost = Annotated[float | None, typer.Option(help="Start no episode after this many dollars.")]
UserModel = Annotated[str | None, typer.Option(help="The model that plays the user.  [default: --model]")]
Checks = Annotated[list[str] | None, typer.Option(metavar="FILE.py:FUNCTION", help="A further check.")]
Junit = Annotated[Path | None, typer.Option(metavar="FILE", dir_okay=False, help="Also write JUnit XML.")]
Markdown = Annotated[
    Path | None, typer.Option(metavar="FILE", dir_okay=False, help="Also write a summary for a pull request.")
]
Verbose = Annotated[bool, typer.Option("--verbose", "-v", help="Print every table and figure.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document, and nothing else.")]
Writes = Annotated[list[str] | None, typer.Option("--write", metavar="GLOB", help="Tools that write.")]


def processes(workers: int | None, ray: str | None = None) -> dict[str, Any]:
    """Call it before importing the library, so that the first worker loads meanwhile."""
    if workers != 0 and not ray:
        from sim.runs.spawn import start_early

        start_early()
    return {"workers": 1 if workers is None and not ray else workers, "ray": ray}


class Stream:
    """A standard stream without the blanks that pad Rich's lines, which outlives its reader.

    After `sim run … | head -1` the run still finishes, saves its episodes and exits with its own status.
    """

    def __init__(self, file: TextIO) -> None:
        self._file = file

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)

    def write(self, text: str) -> int:
        *lines, rest = text.split("\n")
        try:
            self._file.write("".join(f"{line.rstrip(' ')}\n" for line in lines) + rest)
            self._file.flush()
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._file.fileno())
        return len(text)

    def flush(self) -> None:
        self.write("")


@dataclass
class Output:
    console: "Console"
    """For people. It is silent with --json."""
    log: "Console"
    """Progress and side remarks, on standard error."""
    stdout: TextIO

    def json(self, document: Any) -> None:
        self.stdout.write(json.dumps(document, ensure_ascii=False, indent=2) + "\n")


@contextmanager
def output(as_json: bool = False) -> Iterator[Output]:
    """With --json, whatever an agent or a library prints goes to standard error."""
    from rich.console import Console

    from sim.episode.keys import Hiding

    hiding = (cast(TextIO, Hiding(file)) for file in (sys.stdout, sys.stderr))
    stdout, stderr = (cast(TextIO, Stream(file)) for file in hiding)
    console = Console(file=stdout, quiet=as_json, highlight=False, markup=False, emoji=False)
    log = Console(file=stderr, highlight=False, markup=False, emoji=False)
    with redirect_stdout(stderr if as_json else stdout), redirect_stderr(stderr):
        yield Output(console, log, stdout)
