"""The `Backend` of someone else's server. It has no ledger to read, so it works the effects out."""

import json
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from time import monotonic
from typing import Any

import anyio

from mock_mcp.backend import (
    Backend,
    ProtocolError,
    ToolSpec,
    Unusable,
    accepted,
    complete,
    content_of,
    says_error,
    without_key,
)
from mock_mcp.errors import BadInput, unknown
from mock_mcp.events import Effect, Json, Log
from mock_mcp.upstream.items import items_in
from mock_mcp.upstream.questions import CANCEL, Ask, agreement
from mock_mcp.upstream.spec import Action, Hints, Probe, ResetStep, ask_for_hint

Request = Callable[[str, Json], Awaitable[Json]]
"""Sends an MCP method with its parameters. Raises `ProtocolError` if the server answers with an error."""

_MOST_PAGES = 1000
_LONGEST_SETTLE = 30
"""Real seconds to which `settle` is stretched, tenfold at most, for a write that is still to show."""
_NOT_LATE: set[str] = set()
"""The tools, each with its probes, whose effects show at once or not at all. That need be found only once."""


class Abandoned(ProtocolError):
    """The request reached the server, and its answer will not come this way."""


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
    owed: list[str] = field(default_factory=list)
    """The tool of each accepted write that is still to show its effect."""
    probed: dict[str, Json] = field(default_factory=dict)
    """By probe, its latest result."""


@dataclass
class UpstreamBackend(Backend):
    """A copy made with `dataclasses.replace` shares all that this one has learnt."""

    request: Request
    log: Log
    hints: Hints
    probes: Mapping[str, Probe] = field(default_factory=dict)
    name: str = "upstream"
    policy: str = ""
    tools: dict[str, ToolSpec] = field(default_factory=dict)
    on_unhinted: Callable[[str], None] | None = None
    """Told of a call whose tool may be a read or a write, which then passes. Without it, it is refused."""
    remote: bool = True
    settle: float = 0
    sleep: Callable[[float], Awaitable[None]] = anyio.sleep
    run: Callable[[Action], Awaitable[Json]] | None = None
    """Runs a probe or a reset step that is a command or a function: `Workspace.run`."""
    relists: bool = False
    """The tools may be listed again, as when the agent names one that is not known."""
    stale: bool = False
    """The server has said that its tools have changed."""
    list_changed: bool = False
    """The server says that its tools may change."""
    ask: Ask | None = None
    """Answers what the server asks the user during an agent's call."""
    number: int | None = None
    """Of the latest call."""
    _answering: Callable[[Json], Json] | None = None
    _memory: _Memory = field(default_factory=_Memory)

    def learn(self, listings: Iterable[Any]) -> None:
        named = (tool for tool in listings if isinstance(tool, dict) and isinstance(tool.get("name"), str))
        self.tools.update({listing["name"]: self.hints.spec(listing) for listing in named})

    async def list_tools(self) -> None:
        listings: list[Any] = []
        cursors, self.stale = [None], False
        for _ in range(_MOST_PAGES):
            try:
                page = await self.request(
                    "tools/list", {} if cursors[-1] is None else {"cursor": cursors[-1]}
                )
            except ProtocolError:
                if cursors[-1] != "":  # that is a cursor like any other, but some servers end with it
                    raise
                page = {}
            listings += page.get("tools") or ()
            if page.get("nextCursor") in cursors:
                self.tools.clear()
                return self.learn(listings)
            cursors.append(page["nextCursor"])
        raise Unusable(f"the server's list of tools has more than {_MOST_PAGES:,} pages")

    async def refresh(self) -> None:
        if self.relists:
            with suppress(ProtocolError):
                await self.list_tools()

    def answer(self, question: Json) -> Json:
        """The parameters of an elicitation, to its result."""
        return self._answering(question) if self._answering else CANCEL

    async def reset(self, steps: Iterable[ResetStep]) -> None:
        for step in steps:
            if not accepted(result := await self._perform(step)):
                raise BadInput(f"the reset step {step.name} failed: {str(content_of(result))[:300]}")

    async def call(self, tool: str, args: Json, call: int) -> Json:
        spec = self.tools.get(tool)
        if spec and not self.hints.knows(spec.listing):
            if not self.on_unhinted:
                raise Unusable(ask_for_hint(tool))
            self.on_unhinted(tool)
            spec = None
        watched = spec and spec.write and self.probes
        self.number, answers = call, []
        if spec and spec.write:
            self._memory.last_write = call

        def answering(question: Json) -> Json:
            answers.append(self.ask(question, tool, args, call) if self.ask else CANCEL)
            return answers[-1]

        try:
            result = await self._call(tool, args, answering)
        except ProtocolError as error:
            if watched:  # an error is no proof that nothing was written
                await self._look(expected=False)
            if isinstance(error, Abandoned):
                self._infer(spec, tool, args, call)
            raise
        finally:
            # A notification may come later than the answer, and in 2026-07-28 on another stream.
            if self.list_changed or self.stale:
                await self.refresh()
        agreed = all(answer["action"] == "accept" for answer in answers)
        taken = agreed and accepted(result) and not says_error(result)
        if taken:
            self._infer(spec, tool, args, call)
        if watched:
            first = len(self._memory.owed) == 1 and self._memory.owed[0]
            await self._look(expected=taken)
            if first and not self._memory.owed and not self._memory.late:
                _NOT_LATE.add(first)
        return result

    def _infer(self, spec: ToolSpec | None, tool: str, args: Json, call: int) -> None:
        if not (spec and spec.write) or self._is_repeat(spec, tool, args):
            return
        if not any(probe.effect for probe in self.probes.values()):
            self.log.add(Effect(type=tool, data=without_key(args, spec), call=call))
        elif (probed := f"{self.name} {tool} {self.probes} {self.settle}") not in _NOT_LATE:
            self._memory.owed.append(probed)

    def last_seen(self) -> tuple[Json, list[tuple[Probe, Json]]]:
        """The state, and the result of each probe that is a tool call."""
        return self._memory.state, [
            (self.probes[name], result) for name, result in self._memory.probed.items()
        ]

    @property
    def behind(self) -> bool:
        """A write has been accepted that the probes may not have shown yet."""
        return self._memory.watch_until is not None

    async def catch_up(self, *, wait: bool) -> None:
        """Looks for what has appeared since the latest write, at once or when it has had its time."""
        memory, before = self._memory, self._memory.state
        if wait and memory.watch_until is not None:
            await self.sleep(max(0, memory.watch_until - monotonic()))
            give_up = memory.watch_until + min(9 * self.settle, _LONGEST_SETTLE - self.settle)
            memory.watch_until = None
            await self.snapshot()
            while memory.owed and monotonic() < give_up:
                await self.sleep(self.settle / 3)
                await self.snapshot()
            if not memory.late and memory.state == before:
                _NOT_LATE.update(memory.owed)
            memory.owed.clear()
        else:
            await self.snapshot()
        memory.late |= memory.state != before

    async def _look(self, *, expected: bool) -> None:
        before, events = self._memory.state, len(self.log.events)
        changed = await self.snapshot() != before
        if any(probe.effect for probe in self.probes.values()):
            changed = any(isinstance(event, Effect) for event in self.log.events[events:])
        if expected and (not changed or self._memory.late or self.behind or self._memory.owed):
            self._memory.watch_until = monotonic() + self.settle

    async def remember(self) -> None:
        self._memory.earlier_reads = dict(self._memory.reads)

    async def recall(self, tool: str, args: Json) -> Json | None:
        return self._memory.earlier_reads.get(identity([tool, args]))

    async def snapshot(self) -> Json:
        """Also logs the items that have appeared since the last one, as effects of the latest write."""
        state = {name: await self._probe(name, probe) for name, probe in self.probes.items()}
        for name, probe in self.probes.items():
            if probe.effect:
                for item in self._appeared(name, probe, state[name]):
                    call = self._memory.last_write
                    del self._memory.owed[:1]
                    self.log.add(
                        Effect(type=probe.effect, data=item, call=call, by="agent" if call else "world")
                    )
        self._memory.state = state
        return state

    async def _call(self, tool: str, args: Json, answering: Callable[[Json], Json]) -> Json:
        self._answering = answering
        try:
            result = await self.request("tools/call", {"name": tool, "arguments": args})
        finally:
            self._answering = None
        if tool in self.tools and not self.tools[tool].write and complete(result):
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
            return await self._call(action.call, action.args, lambda asked: agreement(asked, {}))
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
        result = await self._perform(probe)
        if probe.call:
            self._memory.probed[name] = result
        if not accepted(result) or (probe.may_fail and says_error(result)):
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
