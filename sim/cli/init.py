import shlex
from pathlib import Path
from typing import Annotated

import typer

from sim.text.display import visible

NEXT = [
    ("sim run BOOK-001 -k 5 --agent agent.py:make", "passes"),
    ("sim run BOOK-001 --agent agent.py:unguarded", "books twice, and shows how"),
    ("pytest", "the same scenario, as tests"),
]


def command(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where the project goes.")] = Path(),
    schema: Annotated[
        bool, typer.Option("--schema", help="Print the JSON Schema of scenario files, and write nothing.")
    ] = False,
    server: Annotated[
        str | None,
        typer.Option(
            metavar="'COMMAND' | URL | FILE.json#NAME",
            help="Write only a scenario, for this MCP server. It calls no tool that may write.",
        ),
    ] = None,
) -> None:
    """Start a project: an agent, a world, a scenario, a test and a CI workflow. No file is overwritten.

    Example: sim init my-agent
    """
    from sim.cli.starter import PYTEST_INI, template, write_project
    from sim.scenario.schema import scenario_schema

    if schema:
        print(scenario_schema(), end="")
        return
    if server:
        from sim.cli.server_starter import write_scenario

        path, written = write_scenario(server, folder)
        shown = visible(shlex.quote(str(path)))
        print(f"wrote {shown}" if written else f"kept  {shown}, which was already there")
        print(f"\nNext, edit the lines marked TODO. Then:\n  sim run {shown} --agent naive")
        return
    for name, kept in write_project(folder):
        print(f"kept  {kept}, which was already there" if kept else f"wrote {name}")
        if kept and name == PYTEST_INI:
            print("      its pytest settings need these (in TOML, quote each value):")
            for line in template("pytest.ini").splitlines()[1:]:
                print(f"        {line}")
    print("\nNext:")
    if folder.resolve() != Path.cwd():
        print(f"  cd {visible(shlex.quote(str(folder)))}")
    for line, remark in NEXT:
        print(f"  {line:<45} # {remark}")
