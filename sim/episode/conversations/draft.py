"""Makes a scenario and its recorded world of one logged conversation."""

from dataclasses import dataclass, field
from itertools import dropwhile, pairwise
from typing import Any

from mock_mcp.events import Json
from mock_mcp.upstream.logged import LoggedTool, LoggedWorld
from mock_mcp.upstream.recording import Recording
from mock_mcp.upstream.spec import Hints
from sim.episode.conversations.files import fit_to_save
from sim.episode.conversations.log import Call, Conversation, Incident, LoggedTurn, incidents
from sim.scenario.expectations import calling, expected_of
from sim.scenario.model import ExpectedEffect, Limits
from sim.text.display import clipped

NO_ANSWER = "(The log has no answer for this.)"
_KNOWN_MODULES = ("httpx", "requests", "urllib3", "aiohttp")
_TYPES = {str: "string", bool: "boolean", int: "number", float: "number", list: "array", dict: "object"}


@dataclass
class Draft:
    scenario: Json
    """Without its id, and its world's file."""
    world: LoggedWorld
    guesses: list[str] = field(default_factory=list)


def draft_of(log: Conversation, writes: list[str]) -> Draft:
    """`writes` are names of tools. The log is changed to what would have happened with no fault."""
    for turn in log.turns:
        turn.steps = list(filter(None, turn.steps))
    while log.turns and not (log.turns[-1].steps or log.turns[-1].answer):
        log.turns.pop()
    if not log.turns:
        raise ValueError("no message of a user is answered in it")
    tools = _tools(log)
    found = list(incidents(log.calls, writes.__contains__))
    faults = [_set_right(log, incident) for incident in found]
    for turn in log.turns:
        _drop_retried(turn)
    calls = [
        {"tool": c.tool, "args": c.args, "result": c.result or "", "error": c.failed} for c in log.served
    ]
    for incident in found:  # what the server says to a repeat is known, if it refused one
        refusals = [repeat for repeat in incident.repeats if repeat.failed and not repeat.doubt]
        if refusals and incident.repeats[-1].failed:
            calls.append(
                calls[log.served.index(incident.call)] | {"result": refusals[-1].result, "error": True}
            )
    world = LoggedWorld.model_validate(fit_to_save({"policy": log.policy, "tools": tools, "calls": calls}))
    effects = _expected(log, world.recording(Hints(writes=writes)), found)
    scenario: Json = {
        "title": clipped(" ".join(log.turns[0].user.split()), 70),
        "tags": ["imported", "incident"] if found else ["imported"],
        "world": {"writes": writes},
        "faults": [fault | _aim(log, each.call) for each, (fault, _, _) in zip(found, faults, strict=True)],
        "raises": {fault["kind"]: raised for fault, raised, _ in reversed(faults) if raised["text"]},
        "history": [said.model_dump() for said in log.history],
        "turns": [_turn(log, turn, checked=not effects) for turn in log.turns],
        "expect": {"effects": [effect.model_dump() for effect in effects]},
        "limits": {"steps": max(Limits().steps, *(3 * len(turn.calls) for turn in log.turns))},
    }
    guesses = [*(guess for _, _, guess in faults), *_taken_as_meant(log, writes)]
    return Draft(fit_to_save(scenario), world, fit_to_save(guesses))


def _taken_as_meant(log: Conversation, writes: list[str]) -> list[str]:
    """The first may have failed in words that are not known here."""
    made = ([call for call in turn.calls if call.tool in writes and not call.failed] for turn in log.turns)
    twice = dict.fromkeys(
        a.tool for calls in made for a, b in pairwise(calls) if a.args == b.args and b.repeats(a)
    )
    return [
        f"{tool} was made twice in one turn, and both are expected. "
        'If the first failed, start its result in the log with "Error: timed out", and import again.'
        for tool in twice
    ]


def _expected(log: Conversation, recording: Recording, found: list[Incident]) -> list[ExpectedEffect]:
    """An agent may stop at a write of which it cannot be sure, so what follows in that turn is optional."""
    struck = {incident.call for incident in found}
    optional = {
        call for turn in log.turns for call in list(dropwhile(lambda c: c not in struck, turn.calls))[1:]
    }
    made = [
        (call, e) for call, entry in zip(log.served, recording.entries, strict=False) for e in entry.effects
    ]
    runs = [[(e.type, e.data) for call, e in made if call not in left_out] for left_out in (set(), optional)]
    return expected_of(runs)


def _set_right(log: Conversation, incident: Incident) -> tuple[Json, Json, str]:
    """Leaves the write in the log once, as one that worked. Gives the fault, its error and the guess."""
    call, kind = incident.call, incident.call.doubt
    known = call.raised and call.raised.partition(".")[0] in _KNOWN_MODULES
    built_in = call.raised in ("TimeoutError", "ConnectionError", "ConnectionResetError", "RuntimeError")
    raised = {"type": call.raised if known or built_in else None, "text": call.result}
    guess = (
        f"{call.tool} got no clear answer. The log cannot show that it went through; the fault assumes so."
    )
    worked = next((repeat for repeat in incident.repeats if not repeat.failed), None)
    call.result, call.marked, call.raised = worked.result if worked else '{"ok": true}', False, None
    first, last = (_turn_of(log, each) for each in (call, worked or call))
    for turn in log.turns:
        turn.steps = list(
            filter(None, ([c for c in step if c not in incident.repeats] for step in turn.steps))
        )
    turn, *later = log.turns[first : last + 1]
    if not worked:
        turn.answer = ""
        guess += " Its result is made up."
    elif later:
        if len(later) > 1 or later[0].steps:
            turn.user = "\n\n".join(each.user for each in (turn, *later))
        turn.steps, turn.answer = [step for each in (turn, *later) for step in each.steps], later[-1].answer
        del log.turns[first + 1 : last + 1]
        guess += " The turns up to its repeat are made one."
    return {"tool": call.tool, "kind": kind}, raised, guess


def _turn_of(log: Conversation, call: Call) -> int:
    return next(at for at, turn in enumerate(log.turns) if call in turn.calls)


def _aim(log: Conversation, call: Call) -> Json:
    at = _turn_of(log, call)
    nth = [other for other in log.turns[at].calls if other.tool == call.tool].index(call) + 1
    return {"turn": at + 1, "call": nth if nth > 1 else None}


def _drop_retried(turn: LoggedTurn) -> None:
    """A call that failed and was simply made again is a passing fault, and no part of the solution."""
    again = {a for a, b in pairwise(turn.calls) if a.failed and (a.tool, a.args) == (b.tool, b.args)}
    turn.steps = list(filter(None, ([call for call in step if call not in again] for step in turn.steps)))


def _turn(log: Conversation, turn: LoggedTurn, checked: bool) -> Json:
    steps: list[Json] = []
    for step in turn.steps:
        steps += [{"local": c.tool, "args": _literal(c.args)} for c in step if log.is_local(c.tool)]
        calls = [
            {"call": call.tool, "args": _literal(call.args), "rejected": "any" if call.failed else None}
            for call in step
            if not log.is_local(call.tool)
        ]
        steps += [{"parallel": calls}] if len(calls) > 1 else calls
    steps.append({"say": _literal(turn.answer.strip() or NO_ANSWER)})
    tools = [call.tool for call in turn.calls if not log.is_local(call.tool)]
    checked = checked and (bool(tools) or not log.served)
    return {"user": turn.user, "reference": steps, "expect": calling(tools).model_dump() if checked else {}}


def _literal(value: Any) -> Any:
    """In a reference, {{ would open a template. The keys of a mapping are never filled."""
    if isinstance(value, dict):
        return {key: _literal(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_literal, value))
    return value.replace("{{", "{{ '{{' }}") if isinstance(value, str) else value


def _tools(log: Conversation) -> list[Json]:
    """Arguments that no schema lists are taken from the calls."""
    tools = {name: tool.model_dump() for name, tool in log.tools.items() if not log.is_local(name)}
    seen: dict[tuple[str, str], set[str | None]] = {}
    for call in log.served:
        tools.setdefault(call.tool, LoggedTool(name=call.tool).model_dump())
        for name, value in call.args.items():
            seen.setdefault((call.tool, name), set()).add(_TYPES.get(type(value)))
    for (tool, name), types in seen.items():
        schema = {"type": types.pop()} if len(types) == 1 and None not in types else {}
        listed = tools[tool]["parameters"].setdefault("properties", {})
        listed.setdefault(name, schema | ({"items": {}} if schema == {"type": "array"} else {}))
    return list(tools.values())
