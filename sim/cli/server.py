"""Serves a world, or stands in front of a server, until the client goes or a signal comes."""

import os
import shutil
import signal
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import anyio

from mock_mcp.delivery import Timing
from mock_mcp.draws import Draws
from mock_mcp.errors import BadInput, innermost
from mock_mcp.faults import Fault
from mock_mcp.injector import Injector
from mock_mcp.upstream.limits import MAX_BYTES
from mock_mcp.upstream.proxy import Proxy
from mock_mcp.upstream.proxy_http import proxy_url
from mock_mcp.upstream.proxy_stdio import proxy_command
from mock_mcp.upstream.spec import Hints
from mock_mcp.wire import messages
from mock_mcp.wire.host import Endpoint, HttpHost
from mock_mcp.wire.http import world_endpoint
from mock_mcp.wire.stdio import Lines, serve_lines
from sim.cli.call_log import CallLog
from sim.play.worlds import open_world
from sim.scenario.model import Scenario
from sim.scenario.validate import fault_problem
from sim.settings import is_endpoint

T = TypeVar("T")

_NEEDS_THE_AGENT = {
    "agent": "kills the agent",
    "user": "acts for the user",
    "reply": "changes what the agent's language model says",
    "model": "strikes the agent's language model",
}


@dataclass(frozen=True)
class Listener:
    """How clients reach it."""

    host: str
    port: int
    token: str | None
    hold: float

    def http(self, limit: int = messages.MAX_BYTES) -> HttpHost:
        return HttpHost(self.host, self.port, self.token, limit)


async def serve(scenario: Scenario, stdio: bool, listener: Listener, seed: int, watch: CallLog) -> int:
    """Returns the exit status."""
    if getattr(scenario.world, "tools", None):
        raise BadInput(f"{scenario.id}: its world is an agent's own tools, which cannot be served")
    faults, timing = _servable(scenario.faults, watch), Timing(hold=listener.hold)
    watch.inferred = not isinstance(scenario.world, str) and not scenario.world.effect_types
    way = Lines.standard() if stdio else listener.http()
    async with open_world(scenario, watch.log) as world:
        for fault in faults:
            if problem := fault_problem(fault, world.backend.tools):
                raise BadInput(f'fault "{fault}": {problem}')
        injector = Injector(world.backend, watch.log, faults, Draws(seed, scenario.id), live=True)
        what = _title(f"the world {world.backend.name}", faults)
        with watch.over(injector, faults):
            if isinstance(way, Lines):
                watch.say(f"Serving {what} on stdio")
                await _until_signal(lambda: serve_lines(injector, way, timing))
            else:
                await _listen(way, world_endpoint(injector, timing), what, watch)
            await injector.settle()
    return 3 if injector.broken else 0


async def proxy(
    target: Sequence[str],
    faults: Sequence[Fault],
    hints: Hints,
    headers: Sequence[str],
    listener: Listener,
    seed: int,
    watch: CallLog,
) -> int:
    """`target` is a command, or one URL. Returns the exit status, which is the command's if that ended."""

    def unhinted(tool: str) -> None:
        watch.note(
            f"the server does not say whether {tool} writes, so its calls pass and no effect is counted; "
            f"give --read {tool} or --write {tool}"
        )

    faults = _servable(faults, watch)
    _check_target(target, headers)
    watch.secrets.add_named(os.environ)
    relay = Proxy(watch.log, faults, hints, Timing(hold=listener.hold), Draws(seed), unhinted)
    status = None
    if is_endpoint(target[0]):
        host, added = listener.http(MAX_BYTES), watch.secrets.fill(dict(map(_header, headers)))
        with watch.over(relay.injector, faults):
            async with proxy_url(relay, watch.secrets.fill(target[0]), added, watch.secrets) as endpoint:
                await _listen(host, endpoint, _title("the proxy", faults), watch)
                await relay.settle()
    else:
        lines = Lines.standard(MAX_BYTES)
        with watch.over(relay.injector, faults):
            watch.say(f"Serving {_title('the proxy', faults)} on stdio")
            status = await _until_signal(lambda: proxy_command(relay, lines, target))
    for fault in faults if relay.backend.tools else ():
        if problem := fault_problem(fault, relay.backend.tools):
            watch.note(f'fault "{fault}": {problem}')
    return 3 if relay.injector.broken else status or 0


def run(main: Callable[[], Awaitable[T]]) -> T:
    try:
        return anyio.run(main)
    except ExceptionGroup as group:
        raise innermost(group) from None


def _check_target(target: Sequence[str], headers: Sequence[str]) -> None:
    if is_endpoint(target[0]):
        if len(target) > 1:
            raise BadInput("name one URL, or a command after --")
    elif headers:
        raise BadInput("--header goes with a URL; a command gets this environment's variables")
    elif not shutil.which(target[0]):
        raise BadInput(f'"{target[0]}" is not a program; write sim proxy [OPTIONS] -- COMMAND..., or a URL')


def _servable(faults: Sequence[Fault], watch: CallLog) -> list[Fault]:
    for fault in faults:
        if what := _NEEDS_THE_AGENT.get(fault.side):
            raise BadInput(f"{fault.kind} {what}, which a server cannot reach; use that fault with `sim run`")
        if fault.turn:
            watch.note(f"a server sees no turns, so {fault} counts calls from the start")
    return [fault.model_copy(update={"turn": None}) for fault in faults]


def _title(what: str, faults: Sequence[Fault]) -> str:
    return f"{what}, with {', '.join(map(str, faults)) or 'no faults'},"


def _header(text: str) -> tuple[str, str]:
    name, colon, value = text.partition(":")
    if not colon or not name.strip() or not text.isascii() or not text.isprintable():
        raise BadInput("write a header as --header 'Authorization: Bearer ${TOKEN}'")
    return name.strip(), value.strip()


async def _listen(host: HttpHost, endpoint: Endpoint, what: str, watch: CallLog) -> None:
    async with host:
        with host.mount(endpoint, "/mcp") as url:

            async def stay() -> None:
                watch.say(f"Serving {what} at {url} (Ctrl-C stops it)")
                await anyio.sleep_forever()

            await _until_signal(stay)


async def _until_signal(work: Callable[[], Awaitable[T]]) -> T | None:
    result = None
    with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as signals:
        async with anyio.create_task_group() as tasks:

            async def stop() -> None:
                await anext(signals)
                tasks.cancel_scope.cancel()

            tasks.start_soon(stop)
            result = await work()
            tasks.cancel_scope.cancel()
    return result
