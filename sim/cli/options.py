"""The options that several commands share, and where their output goes."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TextIO

import typer

if TYPE_CHECKING:
    from rich.console import Console

Scenarios = Annotated[
    list[str], typer.Argument(metavar="SCENARIO...", help="Ids, globs, tag:NAME, files or folders.")
]
Agent = Annotated[
    str | None,
    typer.Option(help="A name, module:function, path/to/file.py:function, or a chat endpoint's URL."),
]
Model = Annotated[str | None, typer.Option(help="scripted, provider:name, or provider:name@URL.")]
Seed = Annotated[int, typer.Option(help="Decides paraphrases and faults by rate.")]
Faults = Annotated[
    list[str] | None,
    typer.Option("--fault", metavar="TOOL:KIND[:CALL]", help="A further fault. CALL may be 2, 2+ or 30%."),
]
Concurrency = Annotated[int | None, typer.Option(help="Episodes at once in each process.  [default: 4]")]
Junit = Annotated[Path | None, typer.Option(metavar="FILE", dir_okay=False, help="Also write JUnit XML.")]
Markdown = Annotated[
    Path | None, typer.Option(metavar="FILE", dir_okay=False, help="Also write a summary for a pull request.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document, and nothing else.")]


@dataclass
class Output:
    console: "Console"
    """For people. It is silent with --json."""
    log: "Console"
    """Progress and side remarks, on standard error."""
    stdout: TextIO

    def json(self, document: Any) -> None:
        self.stdout.write(json.dumps(document, ensure_ascii=False, indent=2) + "\n")
        self.stdout.flush()


@contextmanager
def output(as_json: bool = False) -> Iterator[Output]:
    """With --json, whatever an agent or a library prints goes to standard error."""
    from rich.console import Console

    stdout = sys.stdout
    console = Console(file=stdout, quiet=as_json, highlight=False, markup=False, emoji=False)
    log = Console(file=sys.stderr, highlight=False, markup=False, emoji=False)
    with redirect_stdout(sys.stderr if as_json else stdout):
        yield Output(console, log, stdout)
