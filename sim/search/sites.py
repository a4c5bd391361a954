"""Where faults can go in an episode, and which of them are worth running."""

import json
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Literal

from mock_mcp.backend import spellings
from mock_mcp.events import Effect, FaultFired, Json, ToolCall
from mock_mcp.faults import MODEL, Fault
from mock_mcp.kinds import KINDS
from sim.episode.normalize import read
from sim.episode.record import Episode, ModelCall

_FIRST = [
    *(
        "lost_response",
        "user_retries",
        "late_commit",
        "crash",
        "twin_calls",
        "message_repeated",
        "user_stops",
    ),
    *("message_overlaps", "error_after_commit", "disconnect", "session_lost", "garbled_response"),
    *("duplicate_delivery", "truncated_call", "auth_expired"),
]
ORDER = list(dict.fromkeys([*_FIRST, *KINDS]))
"""Every kind, with those first that are the likeliest to double a write."""
_AT_A_MODEL = ("model_error", "disconnect", "slow")
_ONLY_AT_A_WRITE = ("message_repeated", "twin_calls", "session_lost")
"""At a read they show nothing that another cell does not."""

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
    asked: int | None = None
    """Which of the model's calls of this tool it came of, unless the agent's code made it."""

    def fault(self, kind: str) -> Fault:
        call = self.asked if KINDS[kind].side == "reply" else self.nth
        return Fault(kind=kind, call=call, tool="*" if kind == "model_error" else self.tool)

    def takes(self, kind: str) -> bool:
        if self.target == MODEL:
            return kind in _AT_A_MODEL
        if (self.target == "read" and kind in _ONLY_AT_A_WRITE) or (
            KINDS[kind].side == "reply" and not self.asked
        ):
            return False
        return KINDS[kind].applies_to(self.target) and (kind != "stale_read" or self.after_write)

    @property
    def purpose(self) -> Hashable:
        args = {name: value for name, value in self.args.items() if not str(value).startswith("‹key ")}
        return self.turn, self.tool, json.dumps(args, sort_keys=True, default=str)


def real_names(episode: Episode) -> dict[str, str]:
    """A model may know a tool under another spelling."""
    tools = {event.tool for event in episode.events if isinstance(event, ToolCall | FaultFired)}
    return {name: tool for tool in sorted(tools) for name in spellings(tool)} | {tool: tool for tool in tools}


def sites(episode: Episode) -> Iterator[Site]:
    struck = {fault.call or (fault.tool, fault.nth) for fault in episode.of(FaultFired)}
    model_calls, written, asked, real = 0, False, Counter[str](), real_names(episode)
    unmade: dict[str, list[int]] = defaultdict(list)
    for step, event, reader, _ in read(episode):
        if isinstance(event, ModelCall) and event.role == "agent":
            model_calls += 1
            yield Site(
                step, MODEL, model_calls, event.turn, "model", {}, (MODEL, model_calls) in struck, False
            )
            unmade.clear()
            for name in (
                real.get(call.name, call.name) for call in (event.reply.calls if event.reply else ())
            ):
                asked[name] += 1
                unmade[name] += [asked[name]] * ((name, asked[name]) not in struck)
        elif isinstance(event, ToolCall):
            hit = event.call in struck or event.outage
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
                    unmade[event.tool].pop(0) if unmade[event.tool] else None,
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
