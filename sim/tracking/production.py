"""Scores the traces of any MLflow experiment, and writes the assessments back."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from mlflow import MlflowException
from mlflow.entities import Experiment, Trace

from mock_mcp.draws import Draws
from mock_mcp.errors import BadInput, describe
from sim.checks import stages
from sim.episode.record import Plain, Score
from sim.episode.traces.read import (
    case_texts,
    earlier_turns,
    episode_of,
    expect_of,
    expected_calls,
    served_calls,
)
from sim.golden.tables.write import check_new
from sim.judges import RULES, Judge, stage_questions
from sim.runs.judged import Flag, is_finding
from sim.runs.stages import StageTable, table_of
from sim.scorers import case_of, feedback_of, figure, grounding_score
from sim.tracking import people
from sim.tracking.conversations import Flagged, WriteReview, review_writes
from sim.tracking.store import Store, connect

SCORED = "sim.scored"
"""The tag of a trace that has all its scores."""
BATCH = 100
"""Traces that are held in memory at once."""


@dataclass(frozen=True)
class Selection:
    experiment: str
    """A name or an id."""
    where: str | None = None
    """In the syntax of `mlflow.search_traces`."""
    sample: float = 1
    only_new: bool = False
    writes: Sequence[str] = ()
    """Names or globs of the tools that write. Without them, a tool's name decides."""


class Scored(Plain):
    experiment: str
    found: int = 0
    scored: int = 0
    written: int = 0
    not_judged: int = 0
    """Answers that a check in code could neither pass nor fail."""
    unreadable: dict[str, str] = {}
    """By trace id: why it could not be scored."""
    stages: StageTable
    disagreements: list[people.Disagreement] = []
    unread_feedback: int = 0
    """People's feedback that is neither a yes nor a no."""
    exported: int | None = None
    flagged: list[Flagged] = []
    """Traces in which a write was repeated after an uncertain outcome, or left in doubt."""
    guessed_writes: list[str] = []


@dataclass
class _Listing:
    found: int = 0
    due: list[str] = field(default_factory=list)
    """Trace ids."""
    marked_down: list[Trace] = field(default_factory=list)


@dataclass
class _Reading:
    trace: Trace
    scores: list[Score]
    figures: dict[str, float]
    not_judged: bool
    writes: WriteReview


def score_traces(
    selection: Selection,
    judge: Judge | None = None,
    rules: Sequence[str] = (),
    floors: Mapping[str, float] | None = None,
    export: Path | None = None,
) -> Scored:
    if export:
        check_new(export, (".xlsx", ".csv"))
    total: stages.Tally = {}
    flags: list[Flag] = []
    confirmed = 0
    with connect(create=False) as store:
        experiment = store.experiment(selection.experiment)
        listing = _listing(store, experiment, selection, with_marked_down=bool(export))
        result = Scored(experiment=experiment.name, found=listing.found, stages=table_of({}, {}))
        drafts = [
            people.draft_row(store.fetch(trace.info.trace_id) or trace) for trace in listing.marked_down
        ]
        for trace_id, reading in _readings(store, listing.due, judge, rules, selection.writes):
            if isinstance(reading, str):
                result.unreadable[trace_id] = reading
                continue
            result.scored += 1
            result.flagged += filter(None, [reading.writes.flagged])
            result.guessed_writes = sorted({*result.guessed_writes, *reading.writes.guessed})
            result.not_judged += reading.not_judged
            result.written += _write_back(store, reading)
            stages.add(total, stages.count(reading.scores))
            stages.add(total, {name: (value, 1) for name, value in reading.figures.items()})
            result.disagreements += people.disagreements(reading.trace, reading.scores)
            result.unread_feedback += sum(approves is None for _, approves in people.opinions(reading.trace))
            confirmed += bool(ruling := people.confirmed(reading.trace))
            for score in filter(is_finding, reading.scores) if ruling is None else ():
                flags.append(Flag(where=trace_id, answer=case_texts(reading.trace)[1], reason=score.reason))
    if export:
        people.export(drafts, export)
        result.exported = len(drafts)
    result.stages = table_of(total, floors or {})
    result.stages.judge, result.stages.to_confirm = judge.model if judge else None, flags
    result.stages.confirmed = confirmed
    return result


def _listing(store: Store, experiment: Experiment, selection: Selection, with_marked_down: bool) -> _Listing:
    """No span is fetched."""
    # Feedback comes later than its trace, so an export looks at those that were scored before too.
    narrow = f"tags.`{SCORED}` IS NULL" if selection.only_new and not with_marked_down else None
    if store.uri.startswith("databricks"):
        narrow = None
    listing = _Listing()
    try:
        for trace in store.search(experiment, " AND ".join(filter(None, (selection.where, narrow)))):
            if (info := trace.info).state == "IN_PROGRESS":
                continue
            listing.found += 1
            sampled = Draws().uniform(info.trace_id) < selection.sample
            if sampled and not (selection.only_new and SCORED in info.tags):
                listing.due.append(info.trace_id)
            if with_marked_down and any(approves is False for _, approves in people.opinions(trace)):
                listing.marked_down.append(trace)
    except MlflowException as error:
        if selection.where and error.error_code == "INVALID_PARAMETER_VALUE":
            raise BadInput(f"--filter: {error.message} An example: \"tags.env = 'prod'\"") from None
        raise
    return listing


def _readings(
    store: Store, ids: Sequence[str], judge: Judge | None, rules: Sequence[str], writes: Sequence[str]
) -> Iterator[tuple[str, _Reading | str]]:
    """By trace id: its scores, or why it has none."""

    def read(trace_id: str) -> _Reading | str:
        try:
            if (trace := store.fetch(trace_id)) and trace.data.spans:
                return _read(store, trace, judge, rules, writes)
            return "its spans could not be fetched"
        except (BadInput, MlflowException):
            raise
        except Exception as error:  # one odd trace must not stop a cron job for ever
            return describe(error)

    with ThreadPoolExecutor(judge.concurrency if judge else 1) as pool:
        for batch in (ids[start : start + BATCH] for start in range(0, len(ids), BATCH)):
            yield from zip(batch, list(pool.map(read, batch)), strict=True)


def _read(
    store: Store, trace: Trace, judge: Judge | None, rules: Sequence[str], writes: Sequence[str]
) -> _Reading:
    episode, expect = episode_of(trace), expect_of(trace)
    exchange = episode.exchanges()[-1]
    scores = [
        stages.expected_tools_called(expect, expected_calls(trace, expect)),
        stages.tool_response_ok(served_calls(trace)),
        grounding_score(trace, client=store.client),
        stages.answer_score("no_trade_advice", episode),
    ]
    if judge and (case := case_of(trace, earlier=earlier_turns(trace, store.client))):
        scores += judge.ask_all(stage_questions([case], rules or RULES))
    given = [score for score in scores if score]
    unscored = stages.ANSWER_CHECKS.keys() - {score.name for score in given}
    doubted = any(any(stages.ANSWER_CHECKS[name](episode).values()) for name in unscored)
    return _Reading(
        trace, given, stages.operations(episode, exchange), doubted, review_writes(store, trace, writes)
    )


def _write_back(store: Store, reading: _Reading) -> int:
    info, figures = reading.trace.info, [figure(name, value) for name, value in reading.figures.items()]
    scores = [*reading.scores, *filter(None, [reading.writes.score])]
    written = store.assess(info, [*map(feedback_of, scores), *figures])
    if SCORED not in info.tags and not any(score.status == "error" for score in reading.scores):
        store.client.set_trace_tag(info.trace_id, SCORED, "true")
    return written
