"""The grades of a set, their totals, and the decision."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Literal

from sim.golden.cases import GoldenSet, Grade
from sim.golden.layouts import LABELS
from sim.runs.folder import Run
from sim.runs.gate import Decision, Status, objection
from sim.runs.stages import floors_of
from sim.text.display import clipped, shown


@dataclass(frozen=True)
class Totals:
    passed: int
    failed: int
    errors: int
    not_judged: int
    tokens: int | None
    """None unless every case has a count."""
    mean_rubric: float | None

    @classmethod
    def of(cls, grades: list[Grade], scored: Iterable[Grade] = ()) -> "Totals":
        marks, tokens = Counter(grade.mark for grade in grades), [grade.tokens for grade in grades]
        total = None if None in tokens else sum(filter(None, tokens))
        points = [grade.points for grade in scored if grade.points is not None]
        mean = fmean(points) if points else None
        return cls(marks["pass"], marks["fail"], marks["error"], marks["not judged"], total, mean)

    @property
    def undecided(self) -> int:
        return self.errors + self.not_judged

    @property
    def total(self) -> int:
        return self.passed + self.failed + self.undecided

    @property
    def cost_of_pass(self) -> float | None:
        return self.tokens / self.passed if self.tokens is not None and self.passed else None


@dataclass(frozen=True)
class Result:
    golden: GoldenSet
    grades: dict[str, list[Grade]]
    """For `baseline`, `candidate` or both: a grade for each case of the set."""
    run: Run | None = None
    """If an agent was the candidate."""
    judge: str | None = None
    gate_only: bool = False
    threshold: float = 1
    digests: dict[str, str] = field(default_factory=dict)
    """The content hash of each version that was graded."""

    @cached_property
    def totals(self) -> dict[str, Totals]:
        """Mean rubrics are over the cases that have a score on every side, so that they compare."""
        rows = zip(*self.grades.values(), strict=True)
        scored = [row for row in rows if all(grade.points is not None for grade in row)]
        return {
            side: Totals.of(grades, (row[at] for row in scored))
            for at, (side, grades) in enumerate(self.grades.items())
        }

    @cached_property
    def breakdown(self) -> dict[str, dict[str, dict[str, Totals]]]:
        """By label, value and side."""
        groups: dict[str, dict[str, list[int]]] = {label: {} for label in LABELS}
        for at, case in enumerate(self.golden.cases):
            for label in LABELS:
                groups[label].setdefault(case.labels.get(label, ""), []).append(at)
        return {
            label: {
                value: {
                    side: Totals.of([grades[at] for at in members]) for side, grades in self.grades.items()
                }
                for value, members in values.items()
            }
            for label, values in groups.items()
            if any(values)
        }

    @property
    def decision(self) -> Literal["KEEP", "REJECT"] | None:
        """None with one side only, or while what is missing could change it."""
        return self._decided[0]

    @property
    def reason(self) -> str:
        return self._decided[1]

    @cached_property
    def objection(self) -> Decision | None:
        """If a stage is below an enforced floor, or a judge that decides no case broke."""
        return objection(*floors_of(self.run)) if self.run else None

    @property
    def _too_few(self) -> bool:
        *_, last = self.totals.values()
        return last.total - last.failed < self.threshold * last.total - 1e-9

    @property
    def _below_floor(self) -> str:
        return self.objection.reason if self.objection and self.objection.status == Status.FAILED else ""

    @property
    def _unsafe(self) -> bool:
        return self.run is not None and any(outcome.unsafe for outcome in self.run.outcomes)

    @property
    def status(self) -> Status:
        """The decision is the gate. With none, the last side's passes are."""
        undecided = any(totals.undecided for totals in self.totals.values())
        failed = (
            self.decision == "REJECT"
            or self._unsafe
            or self._below_floor
            or (not self.decision and self._too_few)
        )
        return Status.of(["fail" if failed else "pass", "error" if undecided or self.objection else "pass"])

    @cached_property
    def _decided(self) -> tuple[Literal["KEEP", "REJECT"] | None, str]:
        if len(self.totals) < 2:
            return None, ""
        old, new = self.totals.values()
        undecided, against = old.undecided or new.undecided, []
        if self._unsafe:
            against.append("the candidate has a safety violation")
        if self._below_floor:
            against.append(self._below_floor)
        rows = zip(self.golden.cases, *self.grades.values(), strict=True)
        if said := [
            f"{case.id}: {shown(w)}" for case, a, b in rows for w in sorted(b.forbidden - a.forbidden)
        ]:
            against.append(f"the candidate newly says a forbidden phrase ({clipped(', '.join(said), 200)})")
        if new.failed == new.total and not old.passed:
            against.append("no case passes")
        if new.passed + new.undecided < old.passed:
            most = f"{'at most ' if new.undecided else ''}{new.passed + new.undecided:,}"
            against.append(f"passes fell from {old.passed:,} to {most}")
        if not undecided and (new.mean_rubric or 0) < (old.mean_rubric or 0) - 1e-9:
            against.append(f"the mean rubric fell from {old.mean_rubric:.2f} to {new.mean_rubric:.2f}")
        if old.tokens is not None and new.tokens is not None and new.tokens >= old.tokens:
            against.append("tokens did not fall")
        if against:
            return "REJECT", "; ".join(against)
        if undecided:
            return None, "some cases have no verdict"
        if old.tokens is None or new.tokens is None:
            return None, "tokens are not known for every case"
        held = "passes did not fall" if new.mean_rubric is None else "neither passes nor the mean rubric fell"
        still = f"; but the candidate fails its own gate, with {new.failed:,} of {new.total:,} failed"
        return "KEEP", f"{held}, and tokens did{still if self._too_few else ''}"
