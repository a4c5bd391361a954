"""What people said of a trace, beside what the scorers said; and marked-down answers as draft golden rows."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from mlflow.entities import Assessment, Trace

from sim.checks.stages import STAGES
from sim.episode.record import Plain, Score
from sim.episode.traces.read import case_texts
from sim.golden.tables.write import write_csv, write_workbook

_UP = ("true", "yes", "pass", "good", "up", "thumbs_up", "positive", "like", "👍")
_DOWN = ("false", "no", "fail", "bad", "down", "thumbs_down", "negative", "dislike", "👎")
_LOWEST = ("0", "0.0", "-1", "-1.0")
_SCORERS = {stage.scorer for stage in STAGES}
_UNSEEN_BY_USERS = ("tool_call_efficiency", "tool_response_ok", "expected_tools_called")

COLUMNS = (
    *("version", "question_id", "requires_non_pii", "product_class", "question"),
    *("expected_facts", "expected_response", "expected_tool_calls", "no_tool_call", "guidelines"),
    *("marked_down_answer", "feedback"),
)


class Disagreement(Plain):
    trace_id: str
    person: str
    scorers: str


def opinions(trace: Trace) -> Iterator[tuple[Assessment, bool | None]]:
    """Each person's feedback, and whether it approves. A 1 could be the best mark or the worst: None."""
    for said in trace.info.assessments:
        if said.feedback and said.source.source_type == "HUMAN" and said.valid is not False:
            word = str(said.feedback.value).strip().lower()
            yield said, True if word in _UP else False if word in (*_DOWN, *_LOWEST) else None


def confirmed(trace: Trace) -> bool | None:
    """Whether a person has called its compliance finding a violation. None until one has ruled."""
    rulings = {approves for said, approves in opinions(trace) if said.name == "compliance"} - {None}
    return False in rulings if rulings else None


def disagreements(trace: Trace, scores: Sequence[Score]) -> Iterator[Disagreement]:
    """Feedback that bears a scorer's name is set against that scorer, and any other against them all."""
    for said, approves in opinions(trace):
        rivals = [s for s in scores if s.name == said.name] or [
            s for s in scores if s.name not in _UNSEEN_BY_USERS and said.name not in _SCORERS
        ]
        failed = [f"{score.name} failed it: {score.reason}" for score in rivals if score.status == "fail"]
        if approves and failed:
            scorers = "; ".join(failed)
        elif approves is False and rivals and all(score.status == "pass" for score in rivals):
            scorers = f"{', '.join(score.name for score in rivals)} passed it"
        else:
            continue
        yield Disagreement(trace_id=trace.info.trace_id, person=_spelled(said), scorers=scorers)


def draft_row(trace: Trace) -> dict[str, str]:
    """A reviewer fills in the facts, and says whether the question is free of personal data."""
    question, answer = case_texts(trace)
    return {
        "version": "draft",
        "question_id": trace.info.trace_id,
        "requires_non_pii": "false",
        "question": question,
        "marked_down_answer": answer,
        "feedback": "; ".join(_spelled(said) for said, approves in opinions(trace) if approves is False),
    }


def export(drafts: Sequence[dict[str, str]], path: Path) -> None:
    rows = [[draft.get(column, "") for column in COLUMNS] for draft in drafts]
    if path.suffix.lower() == ".csv":
        write_csv(path, [COLUMNS, *rows])
    else:
        write_workbook(path, {"Drafts": (COLUMNS, rows)})


def _spelled(said: Assessment) -> str:
    value = said.feedback and said.feedback.value
    return f"{said.name}={value}" + (f" ({said.rationale})" if said.rationale else "")
