"""In a replay, parallel calls reach the world in their recorded order, and meet their recorded faults."""

import asyncio
from time import monotonic

from mock_mcp.backend import without_key
from mock_mcp.events import FaultFired, Json, ToolCall
from mock_mcp.injector import Injector
from sim.episode.record import Episode
from sim.play.clocks import outside
from sim.play.session import INSTANCE

PATIENCE_SECONDS = 0.1
"""How long a call that comes early waits for the one that was recorded before it."""
THREAD_PATIENCE_SECONDS = 2
"""The same among threads, which a busy machine can leave waiting for a core."""
WINDOW = 64
"""How far ahead of its place a call can be."""


def keep_order(recorded: Episode, injector: Injector) -> None:
    queue = _Queue(recorded, injector)
    injector.admit, injector.recorded, injector.took = queue.admit, queue.faults_at, queue.took


class _Queue:
    """Threads, and branches that wait for a model, race. Who wins decides which call a fault strikes."""

    def __init__(self, recorded: Episode, injector: Injector) -> None:
        self._injector = injector
        self._order = [self._mark(call.turn, call.tool, call.args) for call in recorded.of(ToolCall)]
        self._faults = {fault.call: [fault.planned] for fault in recorded.of(FaultFired)}
        self._on_course = True
        given_up = {call.call for call in recorded.of(ToolCall) if call.outcome == "timeout"}
        took = recorded.upstream.seconds if recorded.upstream else {}
        self._took = {call: took.get(call, 0) for call in given_up - self._faults.keys()}

    def took(self, call: ToolCall) -> float:
        return self._took.get(call.call, 0) if self._on_course else 0

    def faults_at(self, call: ToolCall) -> list[int] | None:
        """For as long as the agent makes the recorded calls, they meet the recorded faults."""
        mark = self._mark(call.turn, call.tool, call.args)
        self._on_course &= self._order[call.call - 1 : call.call] == [mark]
        return self._faults.get(call.call, []) if self._on_course else None

    async def admit(self, tool: str, args: Json) -> None:
        mark, instance = self._mark(self._injector.log.turn, tool, args), INSTANCE.get(None)
        give_up = monotonic() + (
            THREAD_PATIENCE_SECONDS if instance and instance.thread_calls else PATIENCE_SECONDS
        )
        while self._is_early(mark):
            if monotonic() > give_up:
                self._order = []  # the agent has changed, and the recording's order says nothing of it
            # A timer would let the episode's clock skip ahead, and fire the agent's own timeouts.
            outside("sleep", 0.0002)
            await asyncio.sleep(0)

    def _is_early(self, mark: tuple[int, str, Json]) -> bool:
        due = self._order[self._injector.calls : self._injector.calls + WINDOW]
        return mark in due and mark != due[0]

    def _mark(self, turn: int, tool: str, args: Json) -> tuple[int, str, Json]:
        return turn, tool, without_key(args, self._injector.backend.tools.get(tool))
