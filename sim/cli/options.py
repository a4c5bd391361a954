"""The options that several commands share, and where their output goes."""

import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TextIO, TypeVar, cast

import typer

from sim.text.display import visible

if TYPE_CHECKING:
    from rich.console import Console

T = TypeVar("T")
REPORT = "report.html"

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
Checks = Annotated[
    list[str] | None, typer.Option("--check", metavar="FILE.py:FUNCTION", help="A further check.")
]
Junit = Annotated[Path | None, typer.Option(metavar="FILE", dir_okay=False, help="Also write JUnit XML.")]
Markdown = Annotated[
    Path | None, typer.Option(metavar="FILE", dir_okay=False, help="Also write a summary for a pull request.")
]
Verbose = Annotated[bool, typer.Option("--verbose", "-v", help="Print every table and figure.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document, and nothing else.")]
Writes = Annotated[
    list[str] | None, typer.Option("--write", metavar="GLOB", help="A tool that writes; repeatable.")
]
JudgeModel = Annotated[
    str | None,
    typer.Option("--judge", metavar="PROVIDER:/MODEL", help="The language model that judges answers."),
]
Rules = Annotated[
    list[str] | None,
    typer.Option("--rule", help="A rule for the compliance judge, in place of the defaults."),
]
Floors = Annotated[
    list[str] | None,
    typer.Option("--floor", metavar="SCORER=RATE", help="Set a scorer's floor, its lowest acceptable rate."),
]
EnforceFloors = Annotated[
    bool | None,
    typer.Option("--enforce-floors/--no-enforce-floors", help="Fail if a scorer is below its floor."),
]
Logging = Annotated[
    Literal["auto", "all", "off"], typer.Option(help="auto logs up to 100 episodes, failures first.")
]
Html = Annotated[
    Path | None, typer.Option(metavar="FILE", dir_okay=False, help="Write the HTML report here.")
]
Tables = Annotated[list[str] | None, typer.Option("--table", help="Only this sheet, or SQL [SCHEMA.]TABLE.")]
World = Annotated[str, typer.Option(help="The world: a name, or path/to/file.py:world.")]
Out = Annotated[Path | None, typer.Option(help="The run's folder.  [default: a new one in runs/]")]


def settings(ctx: typer.Context, start_worker: bool = False) -> dict[str, Any]:
    """Those of a command's parameters that have the name of a field of `Settings`.

    With `start_worker`, call it before importing the library, so that the first worker loads meanwhile.
    """
    workers, ray = ctx.params["workers"], ctx.params["ray"]
    if start_worker and workers != 0 and not ray:
        from sim.runs.spawn import start_early

        start_early()
    from sim.settings import Settings

    given = {name: value for name, value in ctx.params.items() if name in Settings.model_fields}
    return given | {"workers": 1 if workers is None and not ray else workers}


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

    def result(self, result: T, document: Callable[[T], Any], draw: Callable[..., None], *more: Any) -> None:
        """As JSON, or else as `draw(console, result, *more)` shows it."""
        if self.console.quiet:
            self.json(document(result))
        else:
            draw(self.console, result, *more)

    def say(self, line: str, style: str = "") -> None:
        """Unwrapped, as it may hold a path or a command. With --json, it goes to standard error."""
        (self.log if self.console.quiet else self.console).print(visible(line), style=style, soft_wrap=True)

    def aside(self, line: str, style: str) -> None:
        """The same, but always on standard error."""
        self.log.print(visible(line), style=style, soft_wrap=True)

    def leave_report(self, draw: Callable[[], str], path: Path, *, asked: bool = False) -> None:
        """An HTML report that nobody `asked` for never changes the exit status."""
        from mock_mcp.errors import BadInput
        from mock_mcp.files import write_atomically

        try:
            page = draw()
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, page.encode())
        except (OSError, BadInput) as error:
            remedy = "name another file with --html on `sim report` or `sim compare`"
            problem = f"{path}: {error.strerror}; {remedy}" if isinstance(error, OSError) else str(error)
            if asked:
                raise BadInput(problem) from None
            self.aside(f"No HTML report: {problem}", "yellow")
        else:
            self.say(f"Report: {path}")

    @contextmanager
    def unless_down(self, loss: str = "Not logged", remedy: str = "") -> Iterator[None]:
        """MLflow's failure costs a note, and never changes the exit status."""
        from sim.tracking import Unavailable

        self.stdout.flush()
        try:
            yield
        except Unavailable as error:
            self.log.print(visible(f"{loss}: {error}."), style="yellow")
            if remedy:
                self.aside(remedy, "yellow")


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
