"""The `sim` command. Each subcommand parses, calls the library and prints.

A command imports the library inside its function, so that `sim --help` answers at once.
"""

import importlib
import re
import sys

import typer

COMMANDS = [
    "run",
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


def build() -> typer.Typer:
    app = typer.Typer(
        help="Finds out whether an agent reaches its user's goal, exactly once, when tools fail.",
        epilog="Example: sim run TIMER-001 -k 5 --agent naive",
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in COMMANDS:
        app.command(name)(importlib.import_module(f"sim.cli.{name}").command)
    return app


def _with_ray_address(args: list[str]) -> list[str]:
    """Typer has no option whose value may be left out, so a bare --ray is given one here."""
    if args[:1] != ["run"] or "--ray" not in args:
        return args
    at = args.index("--ray") + 1
    address = at < len(args) and re.fullmatch(r"auto|local|ray://.+|.+:\d+", args[at])
    return args if address else [*args[:at], "local", *args[at:]]


def main() -> None:
    try:
        build()(_with_ray_address(sys.argv[1:]), prog_name="sim")
    except Exception as error:
        from mock_mcp.errors import BadInput
        from sim.text.display import visible

        if not isinstance(error, BadInput | OSError):
            sys.excepthook(type(error), error, error.__traceback__)
            sys.exit(3)  # our own failure must not read as the agent's, which is 1
        print(visible(str(error)), file=sys.stderr)
        sys.exit(2 if isinstance(error, BadInput) else 3)
