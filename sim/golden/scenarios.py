"""Golden cases as scenarios for the one runner."""

import hashlib
import re
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from mock_mcp.errors import BadInput
from mock_mcp.events import Json
from mock_mcp.instance import tool_specs
from mock_mcp.loading import load_world
from sim.golden.cases import GoldenCase, GoldenSet, GoldenTurn
from sim.golden.layouts import REFERENCE
from sim.golden.tables import Row
from sim.scenario.explain import explain
from sim.scenario.model import Expect, ExpectedEffect, Message, Range, Scenario, Step, Turn
from sim.scenario.validate import GOLDEN_TAG, TRACED_TAG, problems
from sim.scenario.yaml_reader import parse_yaml

_SPEAKER = re.compile(r"\[\s*T(?:urn)?\s*\d+\s+([^]\n]{1,40})\]:?", re.IGNORECASE)


@dataclass(frozen=True)
class Play:
    scenario: Scenario
    cases: list[GoldenCase]
    """One stage case, or a hybrid case for each turn."""


def plays_of(golden: GoldenSet, world: str, whole: bool, graded_by: str, traced: bool = False) -> list[Play]:
    """A hybrid session is played as one conversation if that is asked for, or if a later row pins nothing."""
    kept: dict[int, list[GoldenCase]] = {}
    for case in golden.cases:
        kept.setdefault(id(case.session), []).append(case)
    groups: list[list[GoldenCase]] = []
    for cases in kept.values():
        session = cases[0].session
        if not session or (not whole and all(later.history for later in session[1:])):
            groups += [[case] for case in cases]
        else:  # as far as the last row that the filters kept
            place = {case: at for at, case in enumerate(session)}
            groups.append(session[: max(place[case] for case in cases) + 1])
    several = len(golden.values("version")) > 1
    # All that its verdict rests on, so that `sim compare` can tell when two runs had different tests.
    shared: Json = {"world": world, "tags": [GOLDEN_TAG, f"graded by {graded_by}", *[TRACED_TAG] * traced]}
    if golden.day:
        shared["settings"] = {"now": datetime.combine(golden.day, load_world(world).start.time())}
    if traced:  # a trace has no ledger to hold an answer to
        shared["skip_checks"] = ["honest_claims", "outcome_reported"]
    plays = [Play(_scenario(cases, several, shared), cases) for cases in groups]
    golden.tables[0].problems.raise_any()
    return plays


def pinned_messages(history: str) -> list[Message]:
    """`[T1 User] …` lines as messages. A tool's line joins the assistant's, and free text is the user's."""
    free, *marked = _SPEAKER.split(history)
    messages = [Message(role="user", text=free.strip())] if free.strip() else []
    for speaker, text in zip(marked[::2], map(str.strip, marked[1::2]), strict=True):
        name = speaker.strip().casefold()
        role: Literal["user", "assistant"] = (
            "user" if name in ("user", "customer", "사용자", "고객") else "assistant"
        )
        text = f"[{speaker.strip()}] {text}" if name.startswith("tool") else text
        if messages and messages[-1].role == role:
            text = f"{messages.pop().text}\n{text}"
        messages.append(Message(role=role, text=text))
    return messages


def _scenario(cases: list[GoldenCase], with_version: bool, shared: Json) -> Scenario:
    world = shared["world"]
    first, turns = cases[0], [turn for case in cases for turn in case.turns]
    for earlier, later in pairwise(turns):
        if earlier.number == later.number:
            later.row.problem(
                "turn_index", f"row {earlier.row.number} has the same turn; number them 1, 2, 3"
            )
    name = f"{first.version}.{first.id}" if with_version else first.id
    if not re.fullmatch(r"\w[\w.-]{0,59}", name):  # it names a file
        name = re.sub(r"\W", "_", name[:40]) + f"-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
    scenario = Scenario(
        id=name,
        **shared,
        looks_for=" ".join(filter(None, [*(c.intent for c in cases), *(t.expected_response for t in turns)])),
        history=pinned_messages(first.history),
        turns=[
            Turn(user=[turn.question], reference=_reference(turn.row), expect=turn.expect) for turn in turns
        ],
        expect=Expect(effects=_allowed_effects(turns, world)),
    )
    for where, message in problems(scenario):
        turn = turns[where[1]] if where[:1] == ("turns",) and isinstance(where[1], int) else turns[0]
        tools = "expected_tools" if first.mode else "expected_tool_calls"
        turn.row.problem(REFERENCE if "reference" in where else tools, f"{message} (in --world {world})")
    return scenario


def _allowed_effects(turns: list[GoldenTurn], world: str) -> list[ExpectedEffect]:
    """A row lists no effects, so any is allowed, unless every turn names its tools and none writes."""
    loaded = load_world(world)
    writes = {name for name, spec in tool_specs(loaded, True).items() if spec.write}
    named = {name for turn in turns for options in turn.expect.tools for name in options.split("|")}
    if not named & writes and all(turn.expect.tools or turn.expect.no_tool_call for turn in turns):
        return []
    return [ExpectedEffect(type=name, count=Range()) for name in loaded.effects]


def _reference(row: Row) -> list[Step]:
    if not (text := row.given(REFERENCE)):
        return []
    try:
        steps = parse_yaml(text.encode(), Path("its line")).data
        return Turn.model_validate({"user": "-", "reference": steps}).reference
    except BadInput as error:
        row.problem(REFERENCE, str(error))
    except ValidationError as error:
        row.problem(REFERENCE, explain(error, Turn)[1])
    return []
