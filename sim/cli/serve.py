from pathlib import Path
from typing import Annotated, Literal

import typer

from sim.cli.options import Faults, output

Host = Annotated[str, typer.Option(help="Any address but loopback needs --token.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="The port. 0 takes a free one.")]
Token = Annotated[
    str | None, typer.Option(envvar="SIM_TOKEN", help="Clients must send it as Authorization: Bearer TOKEN.")
]
Hold = Annotated[
    float, typer.Option(min=0, help="Seconds until the connection of a withheld reply is closed.")
]
RateSeed = Annotated[int, typer.Option("--seed", help="Seeds the random faults.")]
Out = Annotated[
    Path | None,
    typer.Option(help="The file that calls and effects are added to.  [default: a new one in runs/]"),
]


def command(
    scenario: Annotated[
        str | None, typer.Argument(help="An id or a file, for its world, starting state and faults.")
    ] = None,
    world: Annotated[
        str | None, typer.Option(help="A name, or path/to/file.py:world.  [default: securities]")
    ] = None,
    faults: Faults = None,
    transport: Annotated[Literal["http", "stdio"], typer.Option(help="The MCP transport.")] = "http",
    host: Host = "127.0.0.1",
    port: Port = 8765,
    token: Token = None,
    hold: Hold = 90,
    seed: RateSeed = 0,
    out: Out = None,
) -> None:
    """Serve a world, with faults, to any MCP client.

    Calls and effects are shown and saved as they happen.

    Example: sim serve --fault create_timer:lost_response
    """
    from mock_mcp.errors import BadInput
    from mock_mcp.faults import Fault
    from sim.cli import server
    from sim.cli.call_log import CallLog
    from sim.scenario.load import find_scenarios, load_scenario
    from sim.scenario.model import Scenario

    if scenario and world:
        raise BadInput("a scenario names its own world; give a scenario or --world")
    if not scenario:
        found = [Scenario.model_construct(id="serve", world=world or "securities")]
    elif Path(scenario).is_file():
        found = [load_scenario(scenario, needs_checks=False)]
    elif len(found := find_scenarios([scenario])) > 1:
        raise BadInput(f'"{scenario}" names {len(found)} scenarios; name one')
    served = found[0].model_copy(update={"faults": [*found[0].faults, *map(Fault.parse, faults or ())]})
    stdio = transport == "stdio"
    with output() as show:
        watch = CallLog(show.log if stdio else show.console, out, "serve")
        reach = server.Listener(host, port, token, hold)
        raise typer.Exit(server.run(lambda: server.serve(served, stdio, reach, seed, watch)))
