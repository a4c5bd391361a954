"""Sees every call of an agent's own LangChain tools, and puts the world, with its faults, inside them.

Only a tool's function is replaced. Its validation, its error handling and its callbacks run as they would.
"""

import asyncio
import contextvars
import copy
import gc
import re
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import partial, wraps
from typing import Any, NoReturn, cast, get_args

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool
from langgraph.errors import GraphBubbleUp

from mock_mcp.backend import NOT_RECORDED, ProtocolError, Unusable, key_among, text_of
from mock_mcp.delivery import Timing, deliver
from mock_mcp.errors import BadInput, describe, unknown
from mock_mcp.events import FaultFired, Json, ToolCall
from mock_mcp.injector import TIMEOUT_SECONDS
from mock_mcp.kinds import KINDS
from mock_mcp.upstream.spec import Upstream
from sim.episode.record import Episode, LocalCall, Said, Stop
from sim.play.own_world import Function, OwnWorld
from sim.play.session import INSTANCE, AgentInstance, Session, current_instance
from sim.play.tool_results import as_result, as_value, exception, from_world, plain
from sim.play.tool_roles import asks_approval, functions, is_hand_off, return_type, role_of
from sim.play.tools import WorldTool, from_thread, offered_names
from sim.play.work import WORK
from sim.scenario.model import Raised, Scenario
from sim.scenario.validate import unplaced, upstream_problems

_run, _arun, _init = BaseTool.run, BaseTool.arun, BaseTool.__init__
_made: dict[str, BaseTool] = {}
"""The latest tool of each name, so that a scenario's names can be checked against those never called."""
_INSIDE: contextvars.ContextVar[tuple[Session, str] | None] = contextvars.ContextVar("inside", default=None)
"""Set while a function runs as the world."""
_STEERING = re.compile(r"(done|finish|respond|think|final_?(answer|response|result))(_tool)?$", re.I)
_NO_REPLY = {
    "timeout": Raised(type="TimeoutError", text="The request timed out."),
    "closed": Raised(type="ConnectionError", text="The connection closed before the reply."),
    "garbled": Raised(type="ValueError", text="The reply could not be read."),
}


def install() -> None:
    for wrapper in (run, arun, init):
        setattr(BaseTool, wrapper.__name__, wrapper)


@wraps(_init)
def init(self: BaseTool, **fields: Any) -> None:
    _init(self, **fields)
    if not isinstance(self, WorldTool):
        _made[self.name] = self


@wraps(_run)
def run(self: BaseTool, tool_input: Any, *args: Any, **options: Any) -> Any:
    return _run(_watched(self, tool_input, options), tool_input, *args, **options)


@wraps(_arun)
async def arun(self: BaseTool, tool_input: Any, *args: Any, **options: Any) -> Any:
    return await _arun(_watched(self, tool_input, options), tool_input, *args, **options)


def _watched(tool: BaseTool, given: Any, options: Json) -> BaseTool:
    """A copy whose function is ours."""
    if isinstance(tool, WorldTool):
        return tool
    inside, instance = _INSIDE.get(), current_instance()
    if (session := inside[0] if inside else instance.session if instance else None) is None:
        return tool
    role = "local" if inside else role_of(tool, session)
    if role == "wrapper":
        return tool
    call = _Call(tool, session, given, options.get("tool_call_id"))
    if (
        inside
        and (own := session.link.own)
        and call.spec(own).write
        and not own.backend.tools[inside[1]].write
    ):
        reason = f"{inside[1]} calls {tool.name}, which writes; list it under `local` or `writes` in `world`"
        session.halt(Stop(by="harness", reason=reason))
        raise Unusable(reason)

    @wraps(tool._run)
    def sync(*args: Any, **named: Any) -> Any:
        function = partial(tool._run, *args, **named)
        if role == "world" and instance:
            on_loop = threading.current_thread() is session.thread
            real = partial(
                _as_world, contextvars.copy_context(), call, function, "here" if on_loop else "thread"
            )
            return from_thread(instance, partial(call.serve, instance, args, named, real))()
        with call.local(args, named) as returned:
            return returned(function())

    @wraps(tool._arun)
    async def not_sync(*args: Any, **named: Any) -> Any:
        function = partial(tool._arun, *args, **named)
        if role == "world" and instance:
            real = partial(_as_world, contextvars.copy_context(), call, function, "task")
            return (await call.serve(instance, args, named, real))()
        with call.local(args, named) as returned:
            return returned(await function())

    watched = copy.copy(tool)
    vars(watched).update(_run=sync, _arun=not_sync)
    return watched


async def _as_world(
    caller: contextvars.Context, call: "_Call", function: Callable[[], Any], where: str
) -> Any:
    """With the graph's config, but apart from the agent: in real time, and it goes on if the agent dies."""
    context = contextvars.Context()
    for variable, value in caller.items():
        if variable not in (INSTANCE, WORK):
            context.run(variable.set, value)
    context.run(_INSIDE.set, (call.session, call.tool.name))
    if where == "task":
        return await asyncio.create_task(function(), context=context)
    return context.run(function) if where == "here" else await asyncio.to_thread(context.run, function)


@dataclass
class _Call:
    tool: BaseTool
    session: Session
    given: Any
    call_id: str | None
    """Set if its result goes into a tool message, and not to the agent's own code."""
    record: list[ToolCall] = field(default_factory=list)

    def spec(self, own: OwnWorld) -> Any:
        return own.backend.tools.get(self.tool.name) or own.spec_of(self.tool.name, self.tool.args)

    def arguments(self, args: tuple[Any, ...], named: Json) -> Json:
        """Without the state, the store and the like, which LangGraph adds."""
        names = self.tool.args
        return dict(
            plain(dict(zip(names, args, strict=False)) | {key: named[key] for key in names if key in named})
        )

    @contextmanager
    def local(self, args: tuple[Any, ...], named: Json) -> Iterator[Callable[[Any], Any]]:
        _made[self.tool.name] = self.tool
        event = self.session.log.add(LocalCall(tool=self.tool.name, args=self.arguments(args, named)))

        def returned(value: Any) -> Any:
            event.result = text_of(as_result(value, with_artifact=self._with_artifact))
            return value

        try:
            yield returned
        except Exception as error:
            if not isinstance(error, GraphBubbleUp):  # that is a pause, or a hand-off
                event.result, event.failed = describe(error), True
            raise

    @property
    def _with_artifact(self) -> bool:
        return self.tool.response_format == "content_and_artifact"

    @property
    def _returns(self) -> Any:
        whole = return_type(self.tool)
        return next(iter(get_args(whole)), Any) if self._with_artifact else whole

    async def serve(
        self, instance: AgentInstance, args: tuple[Any, ...], named: Json, real: Callable[[], Awaitable[Any]]
    ) -> Callable[[], Any]:
        """Gives what returns or raises as the tool does, to be called where the tool was."""
        instance.hold()
        session, sent = self.session, self.arguments(args, named)
        injector, name = session.link.injector, self.tool.name
        if own := session.link.own:
            own.offer(self.spec(own))
            own.expect(name, sent, Function(real, self._with_artifact))
        else:  # a default that the caller left alone is sent only if the world takes it
            name = offered_names(injector.backend.tools)[name]
            turn = session.scenario.turn(session.log.turn)
            if turn and any(fnmatchcase(name, r.tool) for r in turn.approvals) and asks_approval(self.tool):
                _give_up(
                    session,
                    f"{name} asks for approval in its function, which the world replaces; "
                    "test `approvals` with `world: {tools: agent}`",
                )
            spec, world = injector.backend.tools[name], session.scenario.world
            takes = spec.listing["inputSchema"].get("properties", ())
            if isinstance(world, Upstream) and world.recorded:
                logged, takes, mine = takes, (), self.tool.args  # a log has no defaults
                if spec.write and not spec.key:  # nor the key that a repair has since given the tool
                    key = world.key if world.key in mine else key_among(mine, required=logged)
                    cast(Json, injector.backend.tools)[name] = replace(spec, key=key)
            given = self.given if isinstance(self.given, dict) else sent
            sent = {
                key: value
                for key, value in sent.items()
                if value is not None and (key in takes or key in given)
            }

        if not self.call_id and self._returns not in (Any, type(None), str):
            injector.typed.add(name)

        async def wait(seconds: float) -> None:
            await session.pace.wait(min(seconds, TIMEOUT_SECONDS))
            if seconds > TIMEOUT_SECONDS:
                raise TimeoutError

        reply = None
        with session.pace.work.waiting_for_us(), suppress(TimeoutError):
            reply = (await deliver(injector, name, sent, Timing(wait), noted=self.record.append)).reply
        instance.hold()
        return partial(self._outcome, reply)

    def _outcome(self, reply: Json | ProtocolError | None) -> Any:
        call, own = self.record[0], self.session.link.own
        later = self.session.log.since(call)
        fired = (each.fault for each in later if isinstance(each, FaultFired) and each.call == call.call)
        kind = next(fired, "unavailable" if call.outage else "")
        try:
            if (
                call.outcome != "result"
                or not isinstance(reply, dict)
                or (kind and "via" in KINDS[kind].options)
            ):
                raise self._raised(call, kind)
            if not own or kind == "false_success" or call.error_code == NOT_RECORDED:
                return self._from_mock(call, reply)
            if id(reply) not in own.originals:
                return as_value(reply, self._returns, for_model=bool(self.call_id))
        except Unusable as error:
            _give_up(self.session, f"{self.tool.name}: {error}")
        _, value, raised = own.originals[id(reply)]
        if raised:
            raise raised
        return value

    def _from_mock(self, call: ToolCall, reply: Json) -> Any:
        recorded = getattr(self.session.scenario.world, "recorded", None) or call.error_code == NOT_RECORDED
        if call.is_error and recorded and self.call_id:  # all that is known is what the model was shown
            shown = ToolMessage(
                text_of(reply), name=self.tool.name, tool_call_id=self.call_id, status="error"
            )
            return (shown, None) if self._with_artifact else shown
        if call.is_error:
            raise RuntimeError(text_of(reply))
        enveloped = self.session.link.injector.backend.tools[call.tool].enveloped
        value = text_of(reply) if self.call_id else from_world(reply, self._returns, enveloped=enveloped)
        return (value, copy.deepcopy(reply.get("structuredContent"))) if self._with_artifact else value

    def _raised(self, call: ToolCall, kind: str) -> Exception:
        said = call.result["error"]["message"] if isinstance(call.result, dict) else call.result
        down = "ConnectionError" if kind == "unavailable" else "RuntimeError"
        usual = _NO_REPLY.get(call.outcome) or Raised(type=down, text=f"{call.error_code}: {said}")
        raises = self.session.scenario.raises
        chosen = raises.get(kind) or next(
            (raises[glob] for glob in raises if kind and fnmatchcase(kind, glob)), usual
        )
        return exception(chosen.type or usual.type or "", chosen.text or usual.text or "")


def _give_up(session: Session, reason: str) -> NoReturn:
    session.halt(Stop(by="harness", reason=reason))
    raise asyncio.CancelledError from None  # which no `except Exception` in the agent catches


def _find_older_tools() -> None:
    """The graph may have been built before anything was watched."""
    for each in gc.get_objects():
        if issubclass(type(each), BaseTool) and not isinstance(each, WorldTool):
            _made.setdefault(each.name, each)


def refuse_plain_functions(session: Session, reply: Said) -> None:
    """For an agent with no `ctx`. It would carry out such a call for real, and unseen."""
    own, tools = session.link.own, session.link.injector.backend.tools
    for name in {call.name for call in reply.calls} - _made.keys():
        if own.spec.knows({"name": name}) if own else name in offered_names(tools):
            _find_older_tools()
            if name not in _made:
                if own:
                    own.has_plain_function = True
                _give_up(
                    session,
                    f"the agent's {name} is no LangChain tool, so its calls cannot be seen; "
                    "make it one with `@tool`, and call it with `.invoke`",
                )


def functions_of(own: OwnWorld) -> list[Callable[..., Any]]:
    """Those that may hold the world's data: its tools', probes' and reset steps'."""
    tools = [
        tool for name, tool in _made.items() if name in own.backend.tools or own.spec.knows({"name": name})
    ]
    actions = [*own.spec.probes.values(), *(own.spec.reset or ())] if own.live else []
    steps = [own.space.load(action.function) for action in actions if action.function]
    return [*steps, *(function for tool in tools for function in functions(tool))]


def check_names(scenario: Scenario, own: OwnWorld) -> None:
    """A misspelt write would be taken for a read. The agent's tools are known only once it has run."""
    globs = [*own.spec.reads, *own.spec.writes, *own.spec.idempotent, *own.spec.local]

    def problems() -> Iterator[BadInput]:
        for glob in globs:
            if not any(fnmatchcase(name, glob) for name in _made):
                yield unplaced(scenario, ("world",), unknown("tool", glob, _made))
        named = {name for name in _made if name in scenario.model_dump_json()}
        tools = {name: own.spec_of(name, _made[name].args if name in named else {}) for name in _made}
        yield from (
            unplaced(scenario, *each)
            for each in upstream_problems(scenario, own.spec, tools | own.backend.tools)
        )

    if not own.has_plain_function and any(problems()):
        _find_older_tools()
        for problem in problems():
            raise problem


def missed_world(episode: Episode, connected: bool) -> Stop | None:
    """Unless no call is wanted, and the agent had the world's tools too, or only handed over or finished."""
    turns, calls = episode.scenario.turns, episode.of(LocalCall)
    idle = (
        turns
        and all(turn.expect.no_tool_call for turn in turns)
        and (connected or all(_STEERING.match(c.tool) or is_hand_off(_made[c.tool]) for c in calls))
    )
    if idle or not episode.missed_the_world:
        return None
    names = ", ".join(dict.fromkeys(call.tool for call in episode.of(LocalCall)))
    remedy = (
        "name them as the world's tools, or make them the world: `world: {tools: agent, writes: [NAME]}`"
        if not getattr(episode.scenario.world, "tools", None)
        else "list them under `reads` or `writes` in `world`"
    )
    return Stop(
        by="harness",
        reason=f"the agent used only its own tools ({names}), which the world did not see; {remedy}",
    )
