from typing import Annotated

import typer

from sim.cli.options import Faults, output
from sim.cli.serve import Hold, Host, Out, Port, RateSeed, Token


def command(
    target: Annotated[list[str], typer.Argument(metavar="-- COMMAND... | URL", help="The server.")],
    faults: Faults = None,
    read: Annotated[
        list[str] | None, typer.Option(metavar="TOOL", help="A tool or glob that only reads.")
    ] = None,
    write: Annotated[list[str] | None, typer.Option(metavar="TOOL", help="A tool that writes.")] = None,
    idempotent: Annotated[
        list[str] | None, typer.Option(metavar="TOOL", help="A tool whose write is harmless to repeat.")
    ] = None,
    key: Annotated[
        str | None, typer.Option(metavar="ARGUMENT", help="The argument that takes an idempotency key.")
    ] = None,
    header: Annotated[
        list[str] | None, typer.Option(metavar="'NAME: ${VARIABLE}'", help="Added to each request to a URL.")
    ] = None,
    host: Host = "127.0.0.1",
    port: Port = 8765,
    token: Token = None,
    hold: Hold = 90,
    seed: RateSeed = 0,
    out: Out = None,
) -> None:
    """Put faults in front of someone else's MCP server.

    A command is served on stdio, and a URL over HTTP. All but the faulted calls pass through untouched.

    Example: sim proxy --fault edit_file:lost_response -- python server.py
    """
    from mock_mcp.faults import Fault
    from mock_mcp.upstream.spec import Hints
    from sim.cli import server
    from sim.cli.call_log import CallLog
    from sim.settings import is_endpoint

    planned = [Fault.parse(fault) for fault in faults or ()]
    hints = Hints(reads=read or [], writes=write or [], idempotent=idempotent or [], key=key)
    with output() as show:
        watch = CallLog(show.console if is_endpoint(target[0]) else show.log, out, "proxy")
        reach = server.Listener(host, port, token, hold)
        raise typer.Exit(
            server.run(lambda: server.proxy(target, planned, hints, header or [], reach, seed, watch))
        )
