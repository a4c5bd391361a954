"""Where faults can go in an episode, and which of them are worth running."""

import json
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Literal

from mock_mcp.events import Effect, FaultFired, Json, ToolCall
from mock_mcp.faults import MODEL, Fault
from mock_mcp.kinds import KINDS
from sim.episode.normalize import read
from sim.episode.record import Episode, ModelCall

_FIRST = ["lost_response", "late_commit", "crash", "error_after_commit", "disconnect", "garbled_response"]
ORDER = list(dict.fromkeys([*_FIRST, "duplicate_delivery", *KINDS]))
"""Every kind, with those first that leave an agent in doubt about a write."""

Target = Literal["write", "read", "model"]
TARGETS: list[Target] = ["write", "read", "model"]


@dataclass(frozen=True)
class Site:
    """A call that a fault could strike."""

    step: int
    tool: str
    nth: int
    turn: int
    target: Target
    args: Json
    """With idempotency keys as numbers."""
    struck: bool
    after_write: bool

    def fault(self, kind: str) -> Fault:
        return Fault(kind=kind, call=self.nth, tool="*" if self.target == MODEL else self.tool)

    def takes(self, kind: str) -> bool:
        return KINDS[kind].applies_to(self.target) and (kind != "stale_read" or self.after_write)

    def twin(self, kind: str) -> str | None:
        """A kind that does the same to this call: a read commits nothing, whichever way it is lost."""
        return "lost_request" if (self.target, kind) == ("read", "lost_response") else None

    @property
    def purpose(self) -> Hashable:
        args = {name: value for name, value in self.args.items() if not str(value).startswith("‹key ")}
        return self.turn, self.tool, json.dumps(args, sort_keys=True, default=str)


def sites(episode: Episode) -> Iterator[Site]:
    struck = {(fault.tool, fault.nth) for fault in episode.of(FaultFired)}
    model_calls, written = 0, False
    for step, event, reader, _ in read(episode):
        if isinstance(event, ModelCall) and event.role == "agent":
            model_calls += 1
            yield Site(
                step, MODEL, model_calls, event.turn, "model", {}, (MODEL, model_calls) in struck, False
            )
        elif isinstance(event, ToolCall):
            hit = (event.tool, event.nth) in struck
            if hit or event.outcome != "protocol_error":  # or else the model made the tool up
                target: Target = "write" if event.write else "read"
                yield Site(
                    step,
                    event.tool,
                    event.nth,
                    event.turn,
                    target,
                    reader.args(event.tool, event.args),
                    hit,
                    written,
                )
            written = written or event.write


def recovery(before: list[Site], struck: Site, now: list[Site]) -> list[Site]:
    """The calls that a fault brought out: those after it that were not made without it."""
    usual = Counter(site.purpose for site in before if site.step > struck.step)
    extra = []
    # From the end, since of two like calls the one nearer the fault is the one that answers it.
    for site in reversed([site for site in now if site.step > struck.step]):
        if usual[site.purpose]:
            usual[site.purpose] -= 1
        else:
            extra.append(site)
    return extra[::-1]


def course(episode: Episode) -> Hashable:
    """How an episode went: its calls, how each ended, and what was committed when.

    Two faults at one call that set off the same course, as two error codes do, need only one deeper look.
    """
    steps: list[object] = []
    for _, event, reader, _ in read(episode):
        if isinstance(event, ToolCall):
            steps.append([event.tool, reader.args(event.tool, event.args), event.outcome, event.ok])
        elif isinstance(event, Effect):
            steps.append([event.type, event.call])
        else:
            steps.append(event.kind)
    return json.dumps(steps, sort_keys=True, default=str)
