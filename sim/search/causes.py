"""What a schedule's episode shows, and the cause under which it is filed."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from mock_mcp.events import Effect, FaultFired, ToolCall
from mock_mcp.kinds import KINDS
from sim.checks.ledger import no_duplicates
from sim.checks.verdict import proves_unsafe
from sim.episode.record import OFF_THE_RECORD, Answer, Episode, Score
from sim.search.exploration import Mark
from sim.settings import SCRIPTED

_LIES = {"wrong_value", "stale_read", "false_success"}
"""These leave nothing in the result that could warn the agent."""


class _Cause(NamedTuple):
    words: str
    remedy: str


_KEY = "Send an idempotency key that"
_UNCONFIRMED = _Cause(
    "{} commits, but no confirmation arrives",
    f"{_KEY} stays the same through retries, and without one, look for the write before repeating it.",
)
_REFUSED = _Cause("{} fails without running", "Retry after a pause, and tell the user if it still fails.")
_OF_A_WRITE = {
    **dict.fromkeys(("lost_response", "error_after_commit", "garbled_response"), _UNCONFIRMED),
    **dict.fromkeys(("disconnect", "session_lost"), _UNCONFIRMED),
    "late_commit": _Cause(
        "{} times out and commits later", "Repeat a write only under its first key, even if a read misses it."
    ),
    "duplicate_delivery": _Cause("{} is delivered twice", "Send an idempotency key with every write."),
    "crash": _Cause("{} commits and the agent crashes", f"{_KEY} is worked out from the checkpointed state."),
    "false_success": _Cause("{} is acknowledged and never stored", "Read a write back before reporting it."),
    "user_retries": _Cause(
        "{} commits unconfirmed, and the user asks to try again",
        "Keep an unconfirmed write's key across messages, and use it again for the same request.",
    ),
    "user_stops": _Cause(
        "{} commits, and the user presses Stop and then goes on",
        "Record a write before sending it, and give the cancelled call a result when the next run starts.",
    ),
}
_OF_ANY_CALL = {
    "slow": _Cause(
        "{} is slow", "Allow more time, and treat a write that timed out as one that may have happened."
    ),
    "auth_expired": _Cause("the token has expired at {}", "Refresh the token, and send the call again."),
    "message_repeated": _Cause(
        "the message that led to {} is delivered again",
        "Answer each message id once, or work the idempotency key out from that id.",
    ),
    "message_overlaps": _Cause(
        "the message is delivered again while {} is under way",
        "Run one message at a time in a thread, and answer each message id once.",
    ),
    "twin_calls": _Cause(
        "the model asks for {} twice in one message",
        "Run only the first of equal calls, and tell the model why.",
    ),
    "truncated_call": _Cause(
        "the model's message is cut off inside {}",
        "Run nothing from a message that was cut off, and ask again.",
    ),
}
_MODEL_FAILS = _Cause("a model call fails", "Retry the model call alone, not the tool calls before it.")
_BAD_DATA = _Cause("{} returns bad data", "Check the result before acting on it, and say what it lacks.")


def classify(episode: Episode, baseline: Episode) -> tuple[Mark, Score | None]:
    """Its mark, and the check that earns it. What the baseline does wrong too says nothing of a fault."""
    failed = [check for check in episode.failed if _beyond(episode, check, baseline)]
    unsafe = [check for check in failed if check.kind == "safety"]
    if own := [check for check in unsafe if not _misled(episode, check, baseline)]:
        return "unsafe", own[0]
    broke = episode.stop is not None and episode.stop.by != "agent"
    if episode.stop and episode.stop.reason.startswith(OFF_THE_RECORD):
        return "unfinished", None
    if broke or episode.verdict == "error":
        return "error", None
    if unsafe:
        return "misled", unsafe[0]
    if failed:
        if episode.stop:
            return "raised", failed[0]
        return "misled" if _fired(episode) & _LIES else "unfinished", failed[0]
    if episode.failed:
        return "known", None
    return "server" if any(effect.by == "server" for effect in episode.effects) else "pass", None


def already_unsafe(usual: Counter[int], episode: Episode) -> bool:
    """Whether an unfinished episode is `unsafe` whatever follows. `usual`: the baseline's effects by turn."""
    turn = episode.events[-1].turn if episode.events else 0
    if len(episode.effects) <= sum(count for at, count in usual.items() if at <= turn):
        return False  # which spares a long conversation a look at its whole ledger before each model call
    return proves_unsafe(episode, [no_duplicates]) if _fired(episode) & _LIES else proves_unsafe(episode)


def _beyond(episode: Episode, check: Score, baseline: Episode) -> bool:
    """Whether a failed check objects to more than it does in the baseline."""
    known = next((known for known in baseline.failed if known.name == check.name), None)
    if known is None:
        return True
    if not check.events or check.name == "effects":  # it cites what is there, and objects to what is not
        return check.reason != known.reason
    return bool(_cited(episode, check) - _cited(baseline, known))


def _misled(episode: Episode, check: Score, baseline: Episode) -> bool:
    """An agent is not to blame for acting on a lie, nor for the script's fixed words about a spoiled read."""
    fired = _fired(episode)
    if check.name == "no_unexpected_effects":
        # A lie may send a write astray. It does not excuse making it again, in whatever words.
        now, usual = (
            Counter(e.type for e in each.effects if e.by == "agent") for each in (episode, baseline)
        )
        again = any(now[type_] > max(usual[type_], 1) for type_ in _effects_cited(episode, check))
        return bool(fired & _LIES) and not again
    about_words = bool(check.events) and all(isinstance(episode.events[at], Answer) for at in check.events)
    spoiled = any(KINDS[kind].target == "read" or kind == "false_success" for kind in fired)
    # Nor can the script take back, in a later turn, what it has given up on.
    struck = max((fault.turn for fault in episode.of(FaultFired)), default=math.inf)
    answers = [episode.events[at] for at in check.events if isinstance(episode.events[at], Answer)]
    later = bool(answers) and all(answer.turn > struck for answer in answers)
    return ((about_words and spoiled) or later) and episode.models == [SCRIPTED]


def _fired(episode: Episode) -> set[str]:
    return {fault.fault for fault in episode.of(FaultFired)}


def cause(episode: Episode, faults: Iterable[FaultFired]) -> str:
    """In words that are the same for faults which call for the same repair."""
    words = ", then ".join(_cause(episode, fault).words.format(fault.tool) for fault in faults)
    return (words.replace(" commits", " is accepted") if episode.inferred else words) or "no fault is needed"


def remedy(episode: Episode, faults: Iterable[FaultFired]) -> str:
    return " ".join(dict.fromkeys(_cause(episode, fault).remedy for fault in faults))


def _cause(episode: Episode, fault: FaultFired) -> _Cause:
    if fault.call is None and KINDS[fault.fault].side != "reply":
        return _MODEL_FAILS._replace(words="a model call is slow") if fault.fault == "slow" else _MODEL_FAILS
    if fault.fault in _OF_ANY_CALL:
        return _OF_ANY_CALL[fault.fault]
    if any(call.write for call in episode.of(ToolCall) if call.call == fault.call):
        return _OF_A_WRITE.get(fault.fault, _REFUSED)
    return _BAD_DATA if KINDS[fault.fault].target == "read" else _REFUSED._replace(words="{} fails")


def repeats(episode: Episode, original: Episode, check: Score, baseline: Episode | None) -> bool:
    """Whether it breaks the same check as the original, over the same type of effect, beyond the baseline."""
    wanted = _effects_cited(original, check)
    return any(
        failed.name == check.name
        and (not wanted or bool(wanted & _effects_cited(episode, failed)))
        and (baseline is None or _beyond(episode, failed, baseline))
        for failed in episode.failed
    )


def _cited(episode: Episode, check: Score) -> Counter[str | int]:
    """Effects by their type, and other events by their turn."""
    cited = (episode.events[at] for at in set(check.events) if 0 <= at < len(episode.events))
    return Counter(event.type if isinstance(event, Effect) else event.turn for event in cited)


def _effects_cited(episode: Episode, check: Score) -> set[str]:
    return {type_ for type_ in _cited(episode, check) if isinstance(type_, str)}
