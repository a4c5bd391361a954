"""The `sim` command. Each subcommand parses, calls the library and prints.

A command imports the library inside its function, so that `sim --help` answers at once.
"""

import gc
import importlib
import io
import re
import sys
from itertools import takewhile
from typing import Annotated

import typer

from sim.cli.options import Stream

COMMANDS = [
    "run",
    "import",
    "replay",
    "explore",
    "check",
    "report",
    "score",
    "ui",
    "compare",
    "golden",
    "plans",
    "serve",
    "proxy",
    "init",
    "list",
]
"""Each is a module of this package with a function `command`."""


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"Episode Sim {version('episode-sim')}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Finds out whether an agent reaches its user's goal, exactly once, when tools fail."""


def build() -> typer.Typer:
    app = typer.Typer(
        callback=_options,
        epilog="Example: sim run TIMER-001 -k 5 --agent naive",
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in COMMANDS:
        command = importlib.import_module(f"sim.cli.{name}").command
        # Left to itself, Typer cuts a summary off at the end of the line.
        app.command(name, short_help=re.split(r"(?<=\.)\s", command.__doc__ or "")[0])(command)
    return app


def _with_ray_address(args: list[str]) -> list[str]:
    """Typer has no option whose value may be left out, so a bare --ray is given one here."""
    if "--ray" not in takewhile(lambda arg: arg != "--", args):  # what follows is a server's own command line
        return args
    at = args.index("--ray") + 1
    address = at < len(args) and re.fullmatch(r"auto|local|ray://.+|.+:\d+", args[at])
    return args if address else [*args[:at], "local", *args[at:]]


def main() -> None:
    gc.set_threshold(20_000)  # by default it searches the libraries again and again as they are imported
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # conversations are in any language, whatever the locale
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    sys.stdout = Stream(sys.stdout)
    try:
        build()(_with_ray_address(sys.argv[1:]), prog_name="sim")
    except Exception as error:
        from mock_mcp.errors import BadInput
        from sim.episode.keys import Hiding
        from sim.text.display import visible

        sys.stderr = Hiding(sys.stderr)
        if not isinstance(error, BadInput | OSError):
            sys.excepthook(type(error), error, error.__traceback__)
            sys.exit(3)  # our own failure must not read as the agent's, which is 1
        print(visible(str(error)), file=sys.stderr)
        sys.exit(2 if isinstance(error, BadInput) else 3)
