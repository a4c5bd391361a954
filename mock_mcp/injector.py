"""The one fault injector. Every transport hands it each `tools/call`, for a mock or a proxied server."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Protocol

import anyio

from mock_mcp.backend import (
    Backend,
    ProtocolError,
    ToolSpec,
    Unusable,
    accepted,
    fits,
    over_limit,
    says_error,
    shown_by,
    spellings,
    without_key,
)
from mock_mcp.draws import Draws
from mock_mcp.errors import describe
from mock_mcp.events import Effect, FaultFired, Json, Log, Outcome, ToolCall
from mock_mcp.faults import MODEL, Fault, Schedule
from mock_mcp.instance import WorldInstance
from mock_mcp.kinds import KINDS, Delivery, Kind, acknowledgement, unavailable

TIMEOUT_SECONDS = 30
"""How long a caller is taken to wait for a reply, by the logical clock."""


class User(Protocol):
    """Does what a fault has the user do."""

    @property
    def is_free(self) -> bool: ...
    @property
    def in_outage(self) -> bool: ...
    def act(self, fault: Fault) -> None: ...


class Injector:
    """With `live`, callers bring their own patience: a slow reply is never turned into a timeout.

    Calls are served one at a time, so that what a probe finds is put down to the right call. Without
    `serial` they overlap, as they would with no injector.
    """

    def __init__(
        self,
        backend: Backend,
        log: Log,
        faults: Sequence[Fault] = (),
        draws: Draws | None = None,
        *,
        live: bool = False,
        serial: bool = True,
    ) -> None:
        self.backend, self.log, self.draws = backend, log, draws or Draws()
        self.calls = 0
        self.broken: str | None = None
        """Why the backend raised, if it did. That is no fault of the agent's."""
        self.on_call: Callable[[], None] = lambda: None
        """Told of each call before it is served, so that a runner can hold its limits."""
        self.admit: Callable[[str, Json], Awaitable[None]] | None = None
        """May hold a call back, as a replay does to keep parallel calls in their recorded order."""
        self.recorded: Callable[[ToolCall], list[int] | None] = lambda record: None
        """In a replay, the faults that struck this very call, or None once the agent has gone its own way."""
        self.took: Callable[[ToolCall], float] = lambda record: 0
        """In a replay, how long a real server took over a call that the agent gave up on."""
        self.on_crash: Callable[[], None] = lambda: None
        """Kills the agent. The transport then treats the reply as withheld."""
        self.on_end: Callable[[ToolCall], None] = lambda record: None
        """Told of each call once its outcome is known."""
        self.catch_up: Callable[[], Awaitable[None]] | None = None
        """Waits for a real server to commit what it has accepted."""
        self.user: User | None = None
        self.planned = {fault.kind for fault in faults}
        self._live = live
        self.typed: set[str] = set()
        """Tools whose callers expect a value of a certain type, which a made-up "OK" is not."""
        self._schedule = Schedule(faults, self.draws)
        self._nth: Counter[str] = Counter()
        self._asked: Counter[str | None] = Counter()
        self._late: list[tuple[int, Attempt]] = []
        self._struck: list[tuple[str, Json]] = []
        self._lock = anyio.Lock(fast_acquire=True) if serial else nullcontext()
        self._running: set[asyncio.Task[tuple[ToolCall, Delivery]]] = set()

    async def call(self, tool: str, args: Json, via: Backend | None = None) -> tuple[ToolCall, Delivery]:
        """Serves a call. The transport does as the delivery says, then reports the outcome to `ended`.

        `via` stands in for the backend in this call, for a proxy that must send on the caller's own request.
        """
        self.on_call()
        if self.admit:
            await self.admit(tool, args)
        backend = via or self.backend
        if not backend.remote:
            with anyio.CancelScope(shield=True):
                return await self._call(backend, tool, args)
        # A server goes on when its client gives up, and only a task of its own survives `Task.cancel`.
        task = asyncio.create_task(self._call(backend, tool, args))
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            task.add_done_callback(lambda _: task.cancelled() or self.on_end(task.result()[0]))
            raise

    async def _call(self, backend: Backend, tool: str, args: Json) -> tuple[ToolCall, Delivery]:
        async with self._lock:
            if tool not in backend.tools:
                await backend.refresh()
            self.calls += 1
            self._nth[tool] += 1
            spec = backend.tools.get(tool)
            write = bool(spec and spec.write)
            record = ToolCall(call=self.calls, tool=tool, nth=self._nth[tool], args=args, write=write)
            record.key = spec.key if spec and spec.key in args else None
            delivery = await self._serve(Attempt(self, backend, self.log.add(record)))
            if delivery.delay >= TIMEOUT_SECONDS and not self._live:
                delivery = Delivery(delivery.reply, "withheld")
            if waited := TIMEOUT_SECONDS if delivery.fate == "withheld" else delivery.delay:
                self.advance(waited)
                await self._caught_up()  # a real server would have had that long
            await self._land(up_to=record.call)
        if seconds := self.took(record):
            delivery = replace(delivery, delay=seconds)
        if delivery.fate == "crash":
            record.outcome = "crash"
            self.on_crash()
        return record, delivery

    def ended(self, record: ToolCall, delivery: Delivery, outcome: Outcome | None = None) -> None:
        """Records what the caller got: the reply, or else `outcome`. Until then it stands as a timeout."""
        if record.outcome == "crash":
            return
        if outcome:
            record.outcome = outcome
        elif isinstance(delivery.reply, ProtocolError):
            record.outcome, record.result = "protocol_error", delivery.reply.message
        elif delivery.reply is not None:
            record.outcome, record.result = "result", shown_by(delivery.reply)
            record.is_error = bool(delivery.reply.get("isError"))

    def model_fault(self, tool: str | None = None, args: Json | None = None) -> Fault | None:
        """Counts a call to the agent's language model, or a `tool` call in its reply, and gives its fault."""
        if tool and tool not in self.backend.tools:
            real = [name for name in self.backend.tools if tool in spellings(name)]
            if not real and isinstance(self.backend, WorldInstance):  # a hand-off, say
                return None
            tool = real[0] if real else tool
        self._asked[tool] += 1
        name, nth, target = tool or MODEL, self._asked[tool], "any" if tool else MODEL
        for planned in self._schedule.due(name, nth, target, args or {}, self.log.turn, reply=bool(tool)):
            fault = self._schedule.faults[planned]
            self.log.add(FaultFired(fault=fault.kind, planned=planned, tool=name, nth=nth))
            return fault
        return None

    async def settle(self) -> None:
        """Lands the writes that are still on their way. Call it when a turn ends."""
        with anyio.CancelScope(shield=True):
            async with self._lock:
                await self._land(up_to=float("inf"))
                await self._caught_up()
            if self._running:
                await asyncio.wait(self._running)

    async def caught_up(self) -> None:
        """Waits for a real server to finish the calls that it is at, and to commit what it has accepted."""
        if self._running:
            await asyncio.wait(self._running)
        await self._caught_up()

    async def _caught_up(self) -> None:
        try:
            if self.catch_up:
                await self.catch_up()
        except Unusable as error:
            self.broken = str(error)

    async def _serve(self, attempt: "Attempt") -> Delivery:
        call = attempt.record
        target = "write" if call.write else "read"
        due = self._schedule.due(call.tool, call.nth, target, call.args, self.log.turn)
        recorded = self.recorded(call)
        if self.user and self.user.in_outage:
            call.outage = True
            return await unavailable(attempt, Fault(kind="unavailable").options) or Delivery()
        for planned in due:
            fault = self._schedule.faults[planned]
            kind = KINDS[fault.kind]
            assert kind.strike
            can_strike = await self._can_strike(attempt, kind)
            if not (can_strike if recorded is None else planned in recorded):
                continue
            attempt.chosen = None
            attempt.fired = fired = FaultFired(
                fault=fault.kind, planned=planned, tool=call.tool, nth=call.nth, call=call.call
            )
            if kind.target != "read" and fault.kind != "false_success":
                self.log.add(fired, after=call)
            if not (delivery := await kind.strike(attempt, fault.options)):
                continue
            if (
                kind.target == "read" or fault.kind == "false_success"
            ):  # only now is it known to have had an effect
                fired.field = attempt.chosen
                self.log.add(fired)
            if call.write and kind.needs:
                self._struck.append(attempt.request)
            self._schedule.spend(due, planned, target)
            if self.user and kind.side == "user":
                self.user.act(fault)
            return delivery
        reply = await attempt.run()
        await self._learn_from_retry(attempt)
        return Delivery(reply)

    async def _can_strike(self, attempt: "Attempt", kind: Kind) -> bool:
        if kind.side == "user" and not (self.user and self.user.is_free):
            return False
        if kind.target == "read":
            return isinstance(await attempt.run(), dict)
        # The retry of a struck write stands for that commit, even if its key keeps it from making another.
        if not (kind.needs and attempt.record.write) or attempt.request in self._struck:
            return True
        return await attempt.commits() if kind.needs == "commit" else await attempt.would_commit()

    async def _learn_from_retry(self, retry: "Attempt") -> None:
        """How a real server answers the retry of a late write shows whether it will take that write."""
        for _, late in self._late:
            if late.unsure and not late.given_back and late.request == retry.request:
                late.unsure = not await retry.commits()
                self._give_back(late)

    async def _land(self, up_to: float) -> None:
        due = [attempt for at, attempt in self._late if at <= up_to]
        self._late = [(at, attempt) for at, attempt in self._late if at > up_to]
        for attempt in due:
            if not await attempt.commits() and attempt.unsure:
                self._give_back(attempt)
                attempt.turned_out("lost_request")

    def _give_back(self, late: "Attempt") -> None:
        if late.fired and late.unsure and not late.given_back:
            late.given_back = True
            self._schedule.give_back(late.fired.planned)

    def advance(self, seconds: float) -> None:
        try:
            self.backend.advance(seconds)
        except (Exception, SystemExit) as error:
            self.broken = f"the world raised as its clock moved: {describe(error)}"


@dataclass
class Attempt:
    """A call on its way to the backend, as a fault sees it."""

    injector: Injector
    backend: Backend
    record: ToolCall
    fired: FaultFired | None = None
    unsure: bool = False
    """It is to land late, and may yet be refused."""
    given_back: bool = False
    chosen: str | None = None
    _reply: Json | ProtocolError | None = None
    _committed: bool | None = None

    @property
    def spec(self) -> ToolSpec | None:
        return self.backend.tools.get(self.record.tool)

    @property
    def request(self) -> tuple[str, Json]:
        return self.record.tool, without_key(self.record.args, self.spec)

    async def run(self) -> Json | ProtocolError:
        """The tool runs once, however many faults look at its reply."""
        if self._reply is None:
            self._reply = await self._send()
        return self._reply

    async def commits(self) -> bool:
        """Runs the write, and says whether it did something."""
        if self._committed is None:
            mock = self.backend if isinstance(self.backend, WorldInstance) else None
            # A real server has no ledger, and a world with ticks may note a write now and commit it later.
            before = mock.state.model_dump() if mock and mock.world.ticks else None
            reply = await self.run()
            taken = isinstance(reply, dict) and accepted(reply) and (mock or not says_error(reply))
            if self.record.call in self.backend.declined:
                taken = False
            self._committed = bool(self._effects()) or (
                bool(taken) and (not mock or (before is not None and before != mock.state.model_dump()))
            )
        return self._committed

    async def would_commit(self) -> bool:
        """Tries the write on a copy of a mock world. A real server is sent one that it should refuse."""
        if self._reply is not None:
            return False
        if not isinstance(self.backend, WorldInstance):
            schema = self.spec.listing.get("inputSchema") if self.spec else None
            return fits(self.record.args, schema) or await self.commits()
        return await trial.commits() if (trial := self._on_a_copy()) else True

    def _on_a_copy(self) -> "Attempt | None":
        fork = self.backend.fork() if isinstance(self.backend, WorldInstance) else None
        return (
            Attempt(Injector(fork, fork.log), fork, fork.log.add(self.record.model_copy())) if fork else None
        )

    async def rehearse(self) -> Json | ProtocolError | None:
        """The reply to a write that is not made. None if it has been, or if no reply could be believed."""
        if self._reply is not None or not self.spec:
            return None
        if not isinstance(self.backend, WorldInstance):
            return None if self.record.tool in self.injector.typed else acknowledgement(self.spec)
        if not (self.fired and (trial := self._on_a_copy()) and await trial.commits()):
            return None
        self.fired.unstored = [event.type for event in trial.injector.log.events if isinstance(event, Effect)]
        return await trial.run()

    async def _send(self) -> Json | ProtocolError:
        injector, call = self.injector, self.record
        try:
            if call.write and "stale_read" in injector.planned:
                await self.backend.remember()
            result = await self.backend.call(call.tool, call.args, call.call)
            if not injector._live and (problem := over_limit(result)):
                raise ValueError(f"its result {problem}, which is the limit; return less")
            return result
        except ProtocolError as error:
            return error
        except (Exception, SystemExit) as error:
            self._broke(error)
            return ProtocolError(-32603, "Internal server error")

    def _effects(self) -> list[Effect]:
        later = self.injector.log.since(self.record)
        return [e for e in later if isinstance(e, Effect) and e.by == "agent" and e.call == self.record.call]

    async def run_again(self) -> None:
        """A second delivery. Its effects are the agent's only if a key was on offer and it sent none."""
        await self.injector._caught_up()
        first = len(self._effects())
        await self._send()
        await self.injector._caught_up()
        key = self.spec.key if self.spec else None
        if key is None or self.record.args.get(key):
            for effect in self._effects()[first:]:
                effect.by = "server"

    def run_later(self, calls: int) -> None:
        if self._committed:
            return self.turned_out("lost_response")
        self.unsure = not isinstance(self.backend, WorldInstance)
        return self.injector._late.append((self.record.call + calls, self))

    def turned_out(self, kind: str) -> None:
        """The record names what happened, which with a real server may not be what was planned."""
        if self.fired:
            self.fired.fault, self.fired.instead_of = kind, self.fired.fault

    async def recall(self) -> Json | None:
        try:
            return await self.backend.recall(self.record.tool, self.record.args) if self.spec else None
        except (Exception, SystemExit) as error:
            self._broke(error)
            return None

    def _broke(self, error: BaseException) -> None:
        raised = f"the world raised in {self.record.tool}: {describe(error)}"
        self.injector.broken = str(error) if isinstance(error, Unusable) else raised

    def choose(self, options: Sequence[str]) -> str:
        self.chosen = self.injector.draws.choice(options, "field", self.record.tool, self.record.nth)
        return self.chosen
