"""The `Backend` of someone else's server. It has no ledger to read, so it works the effects out."""

import json
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from time import monotonic
from typing import Any

import anyio

from mock_mcp.backend import ProtocolError, ToolSpec, Unusable, content_of, without_key
from mock_mcp.errors import BadInput, unknown
from mock_mcp.events import Effect, Json, Log, is_refusal
from mock_mcp.upstream.items import items_in
from mock_mcp.upstream.spec import Action, Hints, Probe, ResetStep, ask_for_hint

Request = Callable[[str, Json], Awaitable[Json]]
"""Sends an MCP method with its parameters. Raises `ProtocolError` if the server answers with an error."""

_MOST_PAGES = 1000


@dataclass
class _Memory:
    accepted: set[str] = field(default_factory=set)
    reads: dict[str, Json] = field(default_factory=dict)
    earlier_reads: dict[str, Json] = field(default_factory=dict)
    items: dict[str, Counter[str]] = field(default_factory=dict)
    last_write: int | None = None
    state: Json = field(default_factory=dict)
    late: bool = False
    """The server has been seen to commit after it answered."""
    watch_until: float | None = None


@dataclass
class UpstreamBackend:
    """A copy made with `dataclasses.replace` shares all that this one has learnt."""

    request: Request
    log: Log
    hints: Hints
    probes: Mapping[str, Probe] = field(default_factory=dict)
    name: str = "upstream"
    policy: str = ""
    passes: Sequence[str] = ()
    tools: dict[str, ToolSpec] = field(default_factory=dict)
    on_unhinted: Callable[[str], None] | None = None
    """Told of a call whose tool may be a read or a write, which then passes. Without it, it is refused."""
    remote: bool = True
    settle: float = 0
    sleep: Callable[[float], Awaitable[None]] = anyio.sleep
    run: Callable[[Action], Awaitable[Json]] | None = None
    """Runs a probe or a reset step that is a command or a function: `Workspace.run`."""
    _memory: _Memory = field(default_factory=_Memory)

    def learn(self, listings: Iterable[Any]) -> None:
        named = (tool for tool in listings if isinstance(tool, dict) and isinstance(tool.get("name"), str))
        self.tools.update({listing["name"]: self.hints.spec(listing) for listing in named})

    async def list_tools(self) -> None:
        params: Json = {}
        for _ in range(_MOST_PAGES):
            page = await self.request("tools/list", params)
            self.learn(page.get("tools") or ())
            if not page.get("nextCursor"):
                return
            params = {"cursor": page["nextCursor"]}

    async def reset(self, steps: Iterable[ResetStep]) -> None:
        for step in steps:
            if not accepted(result := await self._perform(step)):
                raise BadInput(f"the reset step {step.name} failed: {str(content_of(result))[:300]}")

    async def forward(self, method: str, params: Json) -> Json:
        return await self.request(method, params)

    async def call(self, tool: str, args: Json, call: int) -> Json:
        spec = self.tools.get(tool)
        if spec and not self.hints.knows(spec.listing):
            if not self.on_unhinted:
                raise Unusable(ask_for_hint(tool))
            self.on_unhinted(tool)
            spec = None
        watched = spec and spec.write and self.probes
        if spec and spec.write:
            self._memory.last_write = call
        try:
            result = await self._call(tool, args)
        except ProtocolError:
            if watched:  # an error is no proof that nothing was written
                await self._look(expected=False)
            raise
        if watched:
            await self._look(expected=accepted(result))
        probed = any(probe.effect for probe in self.probes.values())
        if not probed and spec and spec.write and accepted(result) and not self._is_repeat(spec, tool, args):
            self.log.add(Effect(type=tool, data=without_key(args, spec), call=call))
        return result

    @property
    def behind(self) -> bool:
        """A write has been accepted that the probes may not have shown yet."""
        return self._memory.watch_until is not None

    async def catch_up(self, *, wait: bool) -> None:
        """Looks for what has appeared since the latest write, at once or when it has had its time."""
        memory, before = self._memory, self._memory.state
        if wait and memory.watch_until is not None:
            await self.sleep(max(0, memory.watch_until - monotonic()))
            memory.watch_until = None
        memory.late |= await self.snapshot() != before

    async def _look(self, *, expected: bool) -> None:
        before, events = self._memory.state, len(self.log.events)
        changed = await self.snapshot() != before
        if any(probe.effect for probe in self.probes.values()):
            changed = any(isinstance(event, Effect) for event in self.log.events[events:])
        if expected and (not changed or self._memory.late or self.behind):
            self._memory.watch_until = monotonic() + self.settle

    async def remember(self) -> None:
        self._memory.earlier_reads = dict(self._memory.reads)

    async def recall(self, tool: str, args: Json) -> Json | None:
        return self._memory.earlier_reads.get(identity([tool, args]))

    def advance(self, seconds: float) -> None:
        """A real server keeps its own time."""

    async def snapshot(self) -> Json:
        """Also logs the items that have appeared since the last one, as effects of the latest write."""
        state = {name: await self._probe(name, probe) for name, probe in self.probes.items()}
        for name, probe in self.probes.items():
            if probe.effect:
                for item in self._appeared(name, probe, state[name]):
                    call = self._memory.last_write
                    self.log.add(
                        Effect(type=probe.effect, data=item, call=call, by="agent" if call else "world")
                    )
        self._memory.state = state
        return state

    async def _call(self, tool: str, args: Json) -> Json:
        result = await self.request("tools/call", {"name": tool, "arguments": args})
        if tool in self.tools and not self.tools[tool].write and _complete(result):
            self._memory.reads[identity([tool, args])] = result
        return result

    def _is_repeat(self, spec: ToolSpec, tool: str, args: Json) -> bool:
        if self.hints.repeats_safely(spec.listing):
            args = without_key(args, spec)
        elif not (spec.key and args.get(spec.key)):
            return False
        seen = identity([tool, args]) in self._memory.accepted
        self._memory.accepted.add(identity([tool, args]))
        return seen

    async def _perform(self, action: Action) -> Json:
        if not action.call:
            assert self.run
            return await self.run(action)
        try:
            return await self._call(action.call, action.args)
        except ProtocolError as error:
            return {"content": [{"type": "text", "text": error.message}], "isError": True}

    async def _probe(self, name: str, probe: Probe) -> Any:
        if probe.call and probe.call not in self.tools:
            raise Unusable(f'probe "{name}": {unknown("tool", probe.call, self.tools)}')
        if probe.call and self.tools[probe.call].write:
            raise Unusable(
                f'probe "{name}" may only read, and {probe.call} is not known to; '
                "if it does, list it under `reads`"
            )
        if not accepted(result := await self._perform(probe)):
            if probe.may_fail:
                return []
            failure = str(content_of(result))[:300]
            raise Unusable(f'probe "{name}" failed: {failure} (if that means "none", set `may_fail`)')
        found = items_in(result, probe)
        if (probe.effect or probe.pattern) and not isinstance(found, list):
            raise Unusable(
                f'probe "{name}": `items: {probe.items}` picks no list or text from '
                f"{identity(content_of(result))[:300]}"
            )
        return found

    def _appeared(self, name: str, probe: Probe, found: list[Any]) -> list[Json]:
        before = self._memory.items.get(name)
        now: Counter[str] = Counter()
        new = []
        for value in found:
            item = value if isinstance(value, dict) else {"value": value}
            now[mark := identity(item.get(probe.id, item))] += 1
            if before is not None and now[mark] > before[mark]:
                new.append(item)
        self._memory.items[name] = now
        return new


def identity(value: Any) -> str:
    return json.dumps(value, sort_keys=True, ensure_ascii=False)


def _complete(result: Json) -> bool:
    """Not a request for more input, or the promise of a task."""
    return result.get("resultType", "complete") == "complete" and "task" not in result


def accepted(result: Json) -> bool:
    return not result.get("isError") and _complete(result) and not is_refusal(content_of(result))
