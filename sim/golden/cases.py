"""A golden set in memory, and the grade of one case."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Literal

from mock_mcp.errors import BadInput, unknown
from mock_mcp.events import Json
from sim.episode.record import Verdict
from sim.golden.tables import Row, Table
from sim.judges.prompts import RUBRIC, Axes
from sim.scenario.model import TurnExpect

Mode = Literal["keyword_only", "hybrid", "intent_only"]
Mark = Literal["fail", "error", "not judged", "pass"]
MARKS: tuple[Mark, ...] = ("fail", "error", "not judged", "pass")
"""The worst first."""


@dataclass(frozen=True, slots=True)
class Grade:
    mark: Mark
    reason: str = ""
    tokens: int | None = None
    points: float | None = None
    """On the rubric, out of 10."""
    points_by: str | None = None
    """`recorded`, or the judge's model."""
    unchecked: str = ""
    """What was left unchecked without holding back the mark, as the user waived it."""
    forbidden: frozenset[str] = frozenset()
    """The phrases of `must_not_include` that were said, in any trial."""
    turns: Sequence[dict[str, str]] = ()
    """For a reviewer, for each turn: the answer, and what each scorer made of it."""

    @property
    def verdict(self) -> Verdict:
        return "error" if self.mark == "not judged" else self.mark

    @property
    def explanation(self) -> str:
        reason = f"not judged: {self.reason}" if self.mark == "not judged" else self.reason
        return "; ".join(filter(None, [reason, self.unchecked]))


@dataclass(frozen=True, slots=True)
class Recorded:
    response: str
    tools: list[str] | None
    """None if they were not recorded."""
    tokens: int | None
    points: float | None


@dataclass(frozen=True, slots=True)
class GoldenTurn:
    row: Row
    number: int
    question: str
    expect: TurnExpect
    expected_response: str = ""
    plan: Sequence[str] = ()
    """For a fixed prompt: the expected steps."""
    results: Sequence[str] = ()
    """What each of those returned, where that is known."""


@dataclass(slots=True, eq=False)
class GoldenCase:
    """What gets one verdict: a row, or in a multi-turn stage table, a conversation."""

    id: str
    labels: dict[str, str]
    turns: list[GoldenTurn]
    mode: Mode | None = None
    """None in a stage table, and for a plan."""
    history: str = ""
    intent: str = ""
    session: list["GoldenCase"] = field(default_factory=list, repr=False)
    """The hybrid rows of its conversation in turn order, itself included."""
    recorded: dict[str, Recorded] = field(default_factory=dict)
    tools: dict[str, Json] = field(default_factory=dict)
    """Those that a fixed prompt offers, by name: `description` and `parameters`."""

    @property
    def row(self) -> Row:
        """Its first."""
        return self.turns[0].row

    @property
    def version(self) -> str:
        return self.labels.get("version", "")


@dataclass(frozen=True)
class GoldenSet:
    name: str
    tables: list[Table]
    cases: list[GoldenCase]
    sides: tuple[str, ...] = ()
    """Those with recorded responses."""
    rules: dict[str, list[str]] = field(default_factory=dict)
    """By version."""
    axes: Axes = field(default_factory=lambda: RUBRIC)
    notes: tuple[str, ...] = ()
    named: bool = False
    """It is known by its name wherever it lies, and not by its place."""
    day: date | None = None
    """The date that it is asked on, if one was given."""

    @property
    def is_hybrid(self) -> bool:
        return self.cases[0].mode is not None

    def values(self, label: str) -> list[str]:
        return list(dict.fromkeys(case.labels.get(label, "") for case in self.cases))

    def where(self, **wanted: Sequence[str] | None) -> "GoldenSet":
        """Only the cases that have one of the given values of each label."""
        cases = self.cases
        for label, values in wanted.items():
            if not values:
                continue
            known = {value.casefold() for value in self.values(label)}
            for value in values:
                if value.casefold() not in known:
                    raise BadInput(f"{self.name}: {unknown(label, value, filter(None, self.values(label)))}")
            chosen = {value.casefold() for value in values}
            cases = [case for case in cases if case.labels.get(label, "").casefold() in chosen]
        if not cases:
            raise BadInput(f"{self.name}: no case meets all the filters; drop one")
        if len(cases) == len(self.cases):
            return self
        note = f"The filters left out {len(self.cases) - len(cases):,} of {len(self.cases):,} cases."
        return replace(self, cases=cases, notes=(*self.notes, note))
