from typing import Annotated, Literal

import typer

from sim.cli.options import AsJson, output


def command(
    what: Annotated[
        Literal["scenarios", "agents", "worlds", "faults"] | None,
        typer.Argument(help="Only one of the lists."),
    ] = None,
    tag: Annotated[str | None, typer.Option(help="Only the scenarios with this tag.")] = None,
    as_json: AsJson = False,
) -> None:
    """List scenarios, agents, worlds and faults.

    Example: sim list scenarios --tag faults
    """
    from sim.report.catalogue import catalogue, print_catalogue

    lists = catalogue(what or ("scenarios" if tag else None), tag)
    with output(as_json) as show:
        show.result(lists, dict, print_catalogue)
