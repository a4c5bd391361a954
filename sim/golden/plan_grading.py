"""Grades saved predictions, and rolls them up by step, turn and conversation."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from mock_mcp.errors import BadInput
from sim.episode.record import Verdict
from sim.golden.plan_syntax import steps_of, structure
from sim.golden.predictions import Prediction, Predictions
from sim.judges import Judge, same_meaning
from sim.runs.folder import Run
from sim.runs.gate import Status

Grader = Literal["exact", "structure", "meaning"]


@dataclass(frozen=True, slots=True)
class GradedStep:
    of: Prediction
    number: int
    expected: str
    predicted: str
    verdict: Verdict
    reason: str = ""


@dataclass(frozen=True)
class PlanReport:
    predictions: Predictions
    grader: Grader
    steps: list[GradedStep]
    run: Run | None = None
    """Episodes of the scenarios that the plans came from."""

    @cached_property
    def turns(self) -> dict[str, Verdict]:
        """By case id. A turn is right only if all its steps are, and so is a conversation."""
        return _worst_of_each((step.of.case_id, step.verdict) for step in self.steps)

    @cached_property
    def conversations(self) -> dict[str, Verdict]:
        return _worst_of_each((step.of.conversation, step.verdict) for step in self.steps)

    @property
    def status(self) -> Status:
        episodes = self.run.verdicts if self.run else {}
        return Status.of([*(step.verdict for step in self.steps), *episodes.values()])


def grade(
    predictions: Predictions, grader: Grader = "structure", judge: Judge | None = None, run: Run | None = None
) -> PlanReport:
    """By `meaning`, only steps that differ in structure go to the judge."""
    need_judge(grader, judge)
    steps = [step for item in predictions.items for step in _graded(item, grader)]
    if grader == "meaning" and judge:
        doubted = [at for at, s in enumerate(steps) if s.verdict == "fail" and s.expected and s.predicted]
        questions = (
            same_meaning(steps[at].of.request, steps[at].expected, steps[at].predicted) for at in doubted
        )
        for at, score in zip(doubted, judge.ask_all(questions), strict=True):
            steps[at] = replace(steps[at], verdict=score.verdict, reason=score.reason)
    return PlanReport(predictions, grader, steps, run)


def need_judge(grader: Grader, judge: object) -> None:
    if (grader == "meaning") != bool(judge):
        raise BadInput("--grader meaning and --judge go together; give both, or neither")


def _worst_of_each(verdicts: Iterable[tuple[str, Verdict]]) -> dict[str, Verdict]:
    worst: dict[str, Verdict] = {}
    for name, verdict in verdicts:
        worst[name] = min(worst.get(name, "pass"), verdict, key=["fail", "error", "pass"].index)
    return worst


def _graded(item: Prediction, grader: Grader) -> Iterator[GradedStep]:
    predicted = steps_of(item.text)
    for at, wanted in enumerate(item.expected):
        given = predicted[at] if at < len(predicted) else ""
        verdict: Verdict
        if item.error:
            given, verdict, reason = "", "error", item.error
        elif at == len(item.expected) - 1 and predicted[at + 1 :]:
            # What nobody asked for spoils the last step.
            given, verdict, reason = "\n".join(predicted[at:]), "fail", "it goes on too long"
        else:
            verdict, reason = _compared(wanted, given, item, grader)
        yield GradedStep(item, item.first_step + at, wanted, given, verdict, reason)


def _compared(wanted: str, given: str, item: Prediction, grader: Grader) -> tuple[Verdict, str]:
    if wanted == given:
        return "pass", ""
    if not given or grader == "exact":
        return "fail", "the text differs" if given else "the step is missing"
    try:
        expected = structure(wanted, item.parameters)
    except ValueError as error:
        return "fail" if grader == "meaning" else "error", f"the expected step has no structure: {error}"
    try:
        return ("pass", "") if structure(given, item.parameters) == expected else ("fail", "the calls differ")
    except ValueError as error:
        return "fail", f"the prediction cannot be read: {error}"
