"""Finds the first step at which two episodes differ, and spells it as a diff."""

import difflib
import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest
from typing import Any

from mock_mcp.events import Json, ToolCall
from sim.episode.normalize import Reader, Steps, marks_keys, read
from sim.episode.record import Answer, AnyEvent, Approval, Episode, LocalCall, ModelCall


@dataclass(frozen=True)
class Difference:
    step: int
    """A position in `Episode.events`, counted from 1."""
    diff: list[str]
    """Each line starts with `-` (the recording), `+` (now), a space, or `@` for lines left out."""


def first_difference(recorded: Episode, now: Episode) -> Difference | None:
    """Model calls that run side by side may come in either order. All else keeps its order."""
    steps = partial(read, keyed=marks_keys(recorded), starts=[recorded.first_date, now.first_date])
    before, after = list(_marks(steps(recorded))), list(_marks(steps(now)))
    for old, new in zip_longest(_unmatched(before, after), _unmatched(after, before)):
        if not old or not new or old.text != new.text:
            step = min(mark.step for mark in (old, new) if mark)
            # Where one side has an extra step, show what the other did at that very point.
            was, is_now = _lines(recorded, steps(recorded), step), _lines(now, steps(now), step)
            lines = difflib.unified_diff(was, is_now, n=2, lineterm="")
            return Difference(step, list(lines)[3:])
    return None


@dataclass(frozen=True)
class _Mark:
    step: int
    text: str
    floats: bool


def _marks(steps: Steps) -> Iterator[_Mark]:
    for step, event, reader, prompt in steps:
        if isinstance(event, ModelCall):
            reply = reader.message(event.reply) if event.reply else event.error
            asked = [reader.question(event, prompt).hex(), event.model, event.tools]
            yield _Mark(step, _json([asked, reply]), floats=True)
        elif not isinstance(event, LocalCall):  # the next prompt has its result, and older files lack it
            yield _Mark(step, _json(_view(event, reader)), floats=False)


def _view(event: AnyEvent, reader: Reader) -> Json:
    # What is worked out from the rest is no difference, and older files may lack it.
    derived = {"tool", "aside"} if isinstance(event, Approval) else {"types", "key", "work_cut_off"}
    if isinstance(event, Answer):
        event = event.model_copy(update={"text": event.said})
    view: Json = reader.plain(event.model_dump(exclude=derived))
    return view | {"args": reader.args(event.tool, event.args)} if isinstance(event, ToolCall) else view


def _unmatched(marks: list[_Mark], others: list[_Mark]) -> Iterator[_Mark]:
    left = Counter(mark.text for mark in others if mark.floats)
    for mark in marks:
        if left[mark.text]:
            left[mark.text] -= 1
        else:
            yield mark


def _lines(episode: Episode, steps: Steps, wanted: int) -> list[str]:
    for step, event, reader, prompt in steps:
        if step != wanted:
            continue
        if isinstance(event, ModelCall):
            lines = [f"model call to {event.model}", f"tools on offer: {event.tools or 'none'} (a digest)"]
            for said in prompt:
                lines += _message_lines(said.role, reader.message(said))
            if event.reply:
                return lines + _message_lines("reply", reader.message(event.reply))
            return [*lines, f"error: {event.error}" if event.error else "(no reply)"]
        view = _view(event, reader)
        if isinstance(event, ToolCall):
            got = _json(view["result"]) if view["result"] is not None else event.outcome
            return [
                f"call {event.tool} {_json(view['args'])}",
                f"→ {'isError ' if event.is_error else ''}{got}",
            ]
        return [f"{view.pop('kind')}", *(f"{name}: {_json(value)}" for name, value in view.items())]
    return [f"(the end: {episode.stop.reason})" if episode.stop else "(the end)"]


def _message_lines(label: str, message: Json) -> list[str]:
    lines = [f"{label}: {line}" for line in message["text"].split("\n") if message["text"]]
    return lines + [f"{label}: call {call['name']} {_json(call['args'])}" for call in message["calls"]]


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True, default=str)
