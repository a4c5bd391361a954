"""One episode's copy of a world: its state, clock, ledger and idempotency keys."""

import copy
import inspect
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, ValidationError
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import to_jsonable_python

from mock_mcp.backend import KEY, Backend, ProtocolError, ToolSpec, Unusable, as_result, refusal
from mock_mcp.errors import unknown
from mock_mcp.events import Json, Log
from mock_mcp.world import Ctx, Frozen, Rejected, Tool, World

CALL_SECONDS = 1
KEY_SECONDS = 24 * 3600
INVALID_PARAMS = -32602


class WorldSettings(Frozen):
    keys: Literal["replayed", "rejected", "none"] = "replayed"
    """A repeated idempotency key is `replayed` or `rejected`. With `none`, the tools take no key."""
    key_ttl_seconds: Annotated[float, Field(gt=0)] = KEY_SECONDS
    """How long a key is remembered. After that, the same key writes again."""
    now: datetime | None = None
    """When the episode starts. Without an offset, it is in the world's own time zone."""


class WorldInstance(Backend):
    """The `Backend` of a mock world."""

    def __init__(
        self, world: World[Any], log: Log, settings: WorldSettings | None = None, given: Json | None = None
    ) -> None:
        self.world, self.log, self.settings = world, log, settings or WorldSettings()
        self.name, self.policy = world.name, world.policy
        self.tools = tool_specs(world, self.settings.keys != "none", self.settings.key_ttl_seconds)
        self.state = initial_state(world, given or {})
        now = self.settings.now or world.start
        zone = world.start.tzinfo
        self.now = now.astimezone(zone) if now.tzinfo else now.replace(tzinfo=zone)
        self.keys_ahead = timedelta()
        """Time that has passed for the keys, and was too short to move the clock."""
        self._used_keys: dict[tuple[str, str], tuple[datetime, Json, Json]] = {}
        self._remembered: BaseModel | None = None
        self._forked_from: WorldInstance | None = None
        self._leaked = ""
        """The tool that, tried on a fork, changed something outside it."""

    async def call(self, tool: str, args: Json, call: int) -> Json:
        if tool not in self.world.tools:
            raise ProtocolError(INVALID_PARAMS, unknown("tool", tool, self.world.tools))
        if self._leaked:
            raise Unusable(
                f"{self._leaked} changes something outside ctx.state, so `late_commit` and `false_success` "
                "cannot try it on a copy; keep all that it changes in ctx.state"
            )
        origin = self._forked_from
        before = origin and origin._reads(args)
        steady = origin and origin._reads(args) == before
        self.advance(CALL_SECONDS)
        ctx = Ctx(self.state, self.now)
        envelope = self._answer(self.world.tools[tool], args, ctx)
        if (
            origin
            and ctx.committed
            and ((steady and origin._reads(args) != before) or not origin._commits(tool, args))
        ):
            origin._leaked = tool
        self._enter(ctx, "agent", call)
        if ctx.committed:
            self.advance(0)  # the world may react at once, as when a market order fills
        return as_result(envelope)

    def fork(self) -> "WorldInstance | None":
        """A copy with a ledger of its own, on which a call can be tried without consequence."""
        fork = copy.copy(self)
        try:
            fork.state = self.state.model_copy(deep=True)
        except (TypeError, copy.Error):  # it holds a connection or a lock
            return None
        fork.log, fork._used_keys, fork._forked_from = Log(), dict(self._used_keys), self
        return fork

    def _reads(self, args: Json) -> list[Json]:
        """What the read tools show of a fresh fork, given those of `args` that they take."""
        fork, shown = self.fork(), []
        assert fork
        for tool in (tool for tool in self.world.tools.values() if not tool.write):
            with suppress(Exception):  # that is for a call of the agent's to find
                taken = {name: args[name] for name in tool.arguments.model_fields if name in args}
                shown.append(fork._answer(tool, taken, Ctx(fork.state, fork.now)))
        return shown

    def _commits(self, tool: str, args: Json) -> bool:
        fork = self.fork()
        assert fork
        fork.advance(CALL_SECONDS)
        fork._answer(self.world.tools[tool], args, ctx := Ctx(fork.state, fork.now))
        return bool(ctx.committed)

    async def remember(self) -> None:
        self._remembered = self.state.model_copy(deep=True)

    async def recall(self, tool: str, args: Json) -> Json | None:
        if self._remembered is None:
            return None
        return as_result(self._answer(self.world.tools[tool], args, Ctx(self._remembered, self.now)))

    def advance(self, seconds: float) -> None:
        self.now += timedelta(seconds=seconds)
        ctx = Ctx(self.state, self.now)
        for tick in self.world.ticks:
            tick(ctx)
        self._enter(ctx, "world", None)

    async def snapshot(self) -> Json:
        return self.state.model_dump(mode="json")

    def _enter(self, ctx: Ctx[Any], by: Literal["agent", "world"], call: int | None) -> None:
        for effect in ctx.committed:
            effect.by, effect.call = by, call
            self.log.add(effect)

    def _answer(self, tool: Tool, args: Json, ctx: Ctx[Any]) -> Json:
        if tool.keyed and KEY in args:
            args = dict(args)
            key = args[KEY] if KEY in tool.arguments.model_fields else args.pop(KEY)
            ctx.key = str(key) if key and self.settings.keys != "none" else None
        try:
            request = _validated(tool, args)
            if ctx.key and (first := self._first_answer(tool, ctx.key, request)):
                return first
            data = to_jsonable_python(tool.function(ctx, **request))
        except Rejected as error:
            return refusal(error.code, error.message, retryable=error.retryable)
        status = "empty" if data is None or data == [] else "success"
        envelope = {"ok": True, "status": status, "data": data, "as_of": self.now.isoformat()}
        if ctx.key:
            self._used_keys[tool.name, ctx.key] = (self.now + self.keys_ahead, request, envelope)
        return envelope

    def _first_answer(self, tool: Tool, key: str, request: Json) -> Json | None:
        if (tool.name, key) not in self._used_keys:
            return None
        used_at, first_request, envelope = self._used_keys[tool.name, key]
        if (self.now + self.keys_ahead - used_at).total_seconds() >= self.settings.key_ttl_seconds:
            return None
        if self.settings.keys == "rejected":
            raise Rejected("DUPLICATE_KEY", f"{KEY} must be unique, and this one has been used")
        if request != first_request:
            raise Rejected("KEY_MISMATCH", f"this {KEY} was used for a different request")
        return envelope


def initial_state(world: World[Any], given: Json) -> BaseModel:
    """The world's default state with `given` laid over it: mappings merge, anything else replaces."""
    state: BaseModel = world.state()
    # A copy, since pydantic passes untyped values through, and a tool would then change the scenario.
    return state.model_validate(_merged(state.model_dump(), copy.deepcopy(given))) if given else state


def _merged(base: Any, over: Any) -> Any:
    if isinstance(base, dict) and isinstance(over, dict) and over:
        return base | {key: _merged(base.get(key), value) for key, value in over.items()}
    return over


def _validated(tool: Tool, args: Json) -> Json:
    try:
        return dict(tool.arguments.model_validate(args))
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
        raise Rejected("PARAM_FAIL", "; ".join(problems)) from None


class _WithoutTitles(GenerateJsonSchema):
    """Titles only repeat the names, and a model pays for them in every request."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


@cache
def tool_specs(
    world: World[Any], with_keys: bool, key_seconds: float = KEY_SECONDS
) -> Mapping[str, ToolSpec]:
    return {name: _spec(tool, tool.keyed and with_keys, key_seconds) for name, tool in world.tools.items()}


def _spec(tool: Tool, keyed: bool, key_seconds: float) -> ToolSpec:
    schema = tool.arguments.model_json_schema(schema_generator=_WithoutTitles)
    del schema["title"]
    if keyed:
        schema["properties"][KEY] = {
            "type": "string",
            "description": "Unique to one intended action. Send the same key again when retrying it. "
            f"It is remembered for {key_seconds:.0f} seconds.",
        }
    listing = {
        "name": tool.name,
        "description": inspect.getdoc(tool.function) or "",
        "inputSchema": schema,
        "annotations": {"readOnlyHint": not tool.write, "idempotentHint": tool.idempotent},
    }
    return ToolSpec(listing, tool.write, KEY if keyed else tool.own_key)
