"""What people said of a trace, beside what the scorers said; and marked-down answers as draft golden rows."""

import csv
import io
from collections.abc import Iterator, Sequence
from pathlib import Path

from mlflow.entities import Assessment, Trace

from mock_mcp.errors import BadInput
from sim.checks.score import Score
from sim.checks.stages import STAGES
from sim.episode.files import write_atomically
from sim.episode.record import Plain
from sim.text.display import visible
from sim.traces.read import case_texts

_UP = ("true", "yes", "pass", "good", "up", "thumbs_up", "positive", "like", "👍")
_DOWN = (
    "false",
    "no",
    "fail",
    "bad",
    "down",
    "thumbs_down",
    "negative",
    "dislike",
    "👎",
    "0",
    "0.0",
    "-1",
    "-1.0",
)
_SCORERS = {stage.scorer for stage in STAGES}
_UNSEEN_BY_USERS = ("tool_call_efficiency", "tool_response_ok", "expected_tools_called")

COLUMNS = (
    *("version", "question_id", "requires_non_pii", "product_class", "question", "expected_facts"),
    *(
        "expected_response",
        "expected_tool_calls",
        "no_tool_call",
        "guidelines",
        "marked_down_answer",
        "feedback",
    ),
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
            yield said, True if word in _UP else False if word in _DOWN else None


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


def check_export(path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".xlsx"):
        raise BadInput(f"--export {path}: name a .xlsx or .csv file")
    if path.exists():
        raise BadInput(f"--export {path}: it exists, and may hold a reviewer's work; name a new file")
    if not path.parent.is_dir():
        raise BadInput(f"--export {path}: there is no folder {path.parent}")


def export(rows: Sequence[dict[str, str]], path: Path) -> None:
    table = [COLUMNS, *([visible(row.get(column, "")) for column in COLUMNS] for row in rows)]
    write_atomically(path, _csv(table) if path.suffix.lower() == ".csv" else _workbook(table))


def _csv(table: Sequence[Sequence[str]]) -> bytes:
    """CSV cannot mark a cell as text, so one that a spreadsheet would compute gets an apostrophe."""
    text = io.StringIO()
    rows = (
        [f"'{cell}" if cell.lstrip().startswith(tuple("=+-@")) else cell for cell in row] for row in table
    )
    csv.writer(text).writerows(rows)
    return text.getvalue().encode("utf-8-sig")


def _workbook(table: Sequence[Sequence[str]]) -> bytes:
    from openpyxl import Workbook

    book, content = Workbook(), io.BytesIO()
    for row, cells in enumerate(table, 1):
        for column, text in enumerate(cells, 1):
            if text:
                book.worksheets[0].cell(row, column, text).data_type = "s"
    book.save(content)
    return content.getvalue()


def _spelled(said: Assessment) -> str:
    value = said.feedback and said.feedback.value
    return f"{said.name}={value}" + (f" ({said.rationale})" if said.rationale else "")
