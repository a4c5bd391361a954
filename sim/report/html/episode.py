"""What the page shows of one episode. Every value is spelled here, and long ones are cut."""

import json
import re
from bisect import bisect
from collections.abc import Collection, Sequence
from itertools import islice
from os.path import commonprefix
from pathlib import Path

from mock_mcp.events import Effect, FaultFired, Json, ToolCall
from mock_mcp.kinds import KINDS
from sim.checks.ledger import done_word
from sim.episode.record import Answer, AnyEvent, Approval, Episode, LocalCall, ModelCall, Score, UserMessage
from sim.report.html.changes import changes
from sim.report.html.narrative import chief, told
from sim.report.lanes import duplicates, objections, rows, seen
from sim.report.summary import replay_command, spend_line
from sim.runs.outcome import Spend
from sim.search.exploration import Mark
from sim.settings import SCRIPTED
from sim.text.display import clipped, shown

MOST_TEXT = 6000
MOST_FIELDS = 24
MOST_CHANGES = 100
MOST_VALUE = 300
MOST_QUOTES = 20

LongValues = dict[str, list[str]]
"""For each field's name, the values that are too long to show whole."""


def mark_of(verdict: str, unsafe: bool) -> Mark:
    if verdict == "fail":
        return "unsafe" if unsafe else "unfinished"
    return "pass" if verdict == "pass" else "error"


def cast(agent: str, models: Collection[str], seed: int) -> Json:
    """Who played."""
    return {"agent": agent, "models": list(models), "scripted": SCRIPTED in models, "seed": str(seed)}


def episode_view(
    episode: Episode, path: Path, check: Score | None = None, beside: Sequence[Episode] = ()
) -> Json:
    """`check` is the failure to tell of, if that is not the chief one. It is shown `beside` others."""
    scenario, check = episode.scenario, check or chief(episode)
    changed = list(islice(changes(episode.initial_state, episode.state), MOST_CHANGES + 1))
    stop, (sentence, particulars) = episode.stop, told(episode, check)
    return {
        "scenario": scenario.id,
        "trial": episode.trial,
        "title": clipped(scenario.title),
        "mark": mark_of(episode.verdict, episode.unsafe),
        "sentence": sentence,
        "particulars": particulars,
        "cited": check.events if check else [],
        "cast": cast(episode.agent, episode.models, episode.seed),
        "history": [{"kind": said.role, "text": [cut(said.text)]} for said in scenario.history],
        "rows": _rows(episode, _long_values([episode, *beside])),
        "stop": stop and {"by": stop.by, "reason": cut(stop.reason), "traceback": cut(stop.traceback or "")},
        "changes": changed[:MOST_CHANGES],
        "more_changes": len(changed) > MOST_CHANGES,
        "checks": [
            {"name": c.name, "kind": c.kind, "status": c.status, "reason": cut(c.reason), "at": c.events[:1]}
            for c in episode.checks
        ],
        "unfired": [str(scenario.faults[at]) for at in episode.unfired],
        "spend": spend_line(Spend.of(episode)),
        "replay": replay_command(path, episode.agent) if episode.replayable else "",
    }


def cut(text: str) -> str:
    left = len(text) - MOST_TEXT
    return text if left <= 0 else f"{text[:MOST_TEXT]}\n… {left:,} more characters are in the episode’s file"


def _rows(episode: Episode, long: LongValues) -> list[Json]:
    marks, originals = objections(episode), duplicates(episode)
    calls = [at for at, _ in episode.indexed(ToolCall)]

    def did(at: int, event: FaultFired | Effect, row: int) -> Json:
        if isinstance(event, FaultFired):
            summary = KINDS[event.fault].summary if event.fault in KINDS else ""
            return {"at": at, "kind": "fault", "name": event.fault, "text": summary}
        return {
            "at": at,
            "kind": "effect",
            "name": event.type,
            "fields": _fields({name: value for name, value in event.data.items() if value is not None}, long),
            "by": event.by,
            "label": "By itself" if event.by == "world" else done_word(episode).capitalize(),
            "objection": marks.get(at),
            "original": originals.get(at),
            # It is drawn beside its call, though other calls may have come between.
            "later": bisect(calls, at) - bisect(calls, row),
        }

    return [
        {
            "at": row.at,
            "turn": row.event.turn,
            "saw": _saw(episode, row.at, row.event, long),
            "did": [did(at, event, row.at) for at, event in row.world],
        }
        for row in rows(episode)
    ]


def _saw(episode: Episode, at: int, event: AnyEvent, long: LongValues) -> Json | None:
    match event:
        case UserMessage(text=text, waited=waited, fault=fault):
            aside = f"{waited:,g} s later" if waited else "delivered again" if fault else ""
            return {"kind": "user", "text": [cut(text)], "aside": aside}
        case Answer(text=text):
            citing = [check for check in episode.failed if at in check.events]
            quotes = {quote for check in citing for quote in check.quotes if quote}
            return {"kind": "assistant", "by": [c.name for c in citing]} | _answer(text, quotes)
        case ToolCall(result=result) as call:
            whole = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False, indent=2)
            return {
                "kind": "call",
                "number": call.call,
                "name": clipped(call.tool),
                "fields": _fields(call.args, long),
                "ok": call.ok,
                "seen": seen(call, 160),
                "result": "" if result is None else cut(whole),
            }
        case LocalCall(tool=tool, args=args, result=outcome, failed=failed):
            local = {"kind": "call", "name": clipped(tool), "fields": _fields(args, long), "ok": not failed}
            return local | {"seen": clipped(outcome or "", 160), "result": cut(outcome or "")}
        case Approval(decision=decision, tool=tool, args=args, request=request):
            name = f"{decision.capitalize()}s {clipped(tool) if tool else shown(request)}"
            return {"kind": "approval", "name": name, "fields": _fields(args, long)}
        case ModelCall(error=error):
            return {"kind": "model", "seen": clipped(error or "", 400)}
    return None


def _long_values(episodes: list[Episode]) -> LongValues:
    found: LongValues = {}
    for event in (event for episode in episodes for event in episode.events):
        data = event.data if isinstance(event, Effect) else getattr(event, "args", None)
        for name, value in (data or {}).items():
            if len(text := _spelled(value)) > MOST_VALUE and text not in found.setdefault(name, []):
                found[name].append(text)
    return found


def _spelled(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _fields(data: Json, long: LongValues) -> list[list[str]]:
    first = islice(data.items(), MOST_FIELDS)
    fields = [[clipped(name, 60), _told_apart(_spelled(value), long.get(name, []))] for name, value in first]
    return fields + [["…", f"{len(data) - MOST_FIELDS:,} more"]] * (len(data) > MOST_FIELDS)


def _told_apart(text: str, others: list[str]) -> str:
    """A long value's start, and the places beyond it at which it parts from the others."""
    partings = {len(commonprefix([text, other])) for other in others[:50] if other != text}  # noqa: RUF071
    shown_to = MOST_VALUE
    parts = [text[:shown_to]]
    for at in sorted(partings)[-3:] if text[shown_to:] else ():
        start, end = max(shown_to, at - 40), at + 60
        if end > shown_to:
            parts += [" … " * (start > shown_to), text[start:end]]
            shown_to = end
    return "".join(parts) + "…" * (len(text) > shown_to)


def _answer(text: str, quotes: Collection[str]) -> Json:
    """A long answer is shortened between the words objected to, so that those are in sight."""
    parts = _quoted(text, quotes)
    if len(parts) == 1 or (len(text) <= 600 and text.count("\n") <= 12):
        return {"text": [cut(part) for part in parts]}
    kept = [*parts[: 2 * MOST_QUOTES], "…"] if parts[2 * MOST_QUOTES + 1 :] else parts
    short = (part if len(part) <= 200 else f"{part[:90]} … {part[-90:]}" for part in kept)
    return {"text": [re.sub(r"\s+", " ", part) for part in short], "result": cut(text)}


def _quoted(text: str, quotes: Collection[str]) -> list[str]:
    """Plain and objected-to stretches by turns. A figure is not marked inside a longer one."""
    patterns = [
        r"(?<!\d)(?<!\d[.,])" * quote[0].isdigit() + re.escape(quote) + r"(?![.,]?\d)" * quote[-1].isdigit()
        for quote in sorted(quotes, key=len, reverse=True)
    ]
    return re.split(f"({'|'.join(patterns)})", text) if patterns else [text]
