"""Scores the traces of any MLflow experiment, and writes the assessments back."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from mlflow.entities import Experiment, Trace
from mlflow.exceptions import MlflowException

from mock_mcp.draws import Draws
from mock_mcp.errors import BadInput, describe, unknown
from sim.checks import stages
from sim.checks.score import Score
from sim.episode.record import Plain
from sim.judges import RULES, Judge, stage_questions
from sim.judges.runs import Flag
from sim.report.stages import StageTable, table_of
from sim.scorers.code import grounding_score
from sim.scorers.feedback import feedback_of, figure
from sim.scorers.judged import case_of
from sim.tables.write import check_new
from sim.traces.read import calls_of, case_texts, earlier_turns, episode_of, expect_of
from sim.tracking import people
from sim.tracking.place import tracking_uri, without_password
from sim.tracking.store import Store, connect

SCORED = "sim.scored"
"""The tag of a trace that has all its scores."""


@dataclass(frozen=True)
class Selection:
    experiment: str
    """A name or an id."""
    where: str | None = None
    """In the syntax of `mlflow.search_traces`."""
    sample: float = 1
    only_new: bool = False


class Scored(Plain):
    experiment: str
    found: int = 0
    scored: int = 0
    written: int = 0
    unreadable: dict[str, str] = {}
    """By trace id: why it could not be scored."""
    stages: StageTable
    disagreements: list[people.Disagreement] = []
    unread_feedback: int = 0
    """People's feedback that is neither a yes nor a no."""
    exported: int | None = None


@dataclass
class _Reading:
    scores: list[Score] = field(default_factory=list)
    figures: dict[str, float] = field(default_factory=dict)
    problem: str | None = None


def score_traces(
    selection: Selection,
    judge: Judge | None = None,
    rules: Sequence[str] = RULES,
    floors: Mapping[str, float] | None = None,
    export: Path | None = None,
) -> Scored:
    if export:
        check_new(export, (".xlsx", ".csv"))
    total: stages.Tally = {}
    flags, drafts, confirmed = [], [], 0
    with connect(tracking_uri(), create=False) as store:
        experiment = _experiment(store, selection.experiment)
        result = Scored(experiment=experiment.name, stages=table_of({}, {}))
        listed = list(_listing(store, experiment, selection, with_marked_down=bool(export)))
        result.found = len(listed)
        if export:
            drafts = [people.draft_row(store.fetch([id_])[0]) for id_, _, down in listed if down]
        for trace, reading in _readings(store, [id_ for id_, due, _ in listed if due], judge, rules):
            trace_id = trace.info.trace_id
            if reading.problem:
                result.unreadable[trace_id] = reading.problem
                continue
            result.scored += 1
            result.written += _write_back(store, trace, reading)
            stages.add(total, stages.count(reading.scores))
            stages.add(total, {name: (value, 1) for name, value in reading.figures.items()})
            result.disagreements += people.disagreements(trace, reading.scores)
            opinions = list(people.opinions(trace))
            result.unread_feedback += sum(approves is None for _, approves in opinions)
            ruled = [approves for said, approves in opinions if said.name == "compliance"]
            confirmed += False in ruled
            flags += [
                Flag(where=trace_id, answer=case_texts(trace)[1], reason=score.reason)
                for score in reading.scores
                if (score.name, score.status) == ("compliance", "fail") and not ruled
            ]
    if export:
        people.export(drafts, export)
        result.exported = len(drafts)
    result.stages = table_of(total, floors or {})
    result.stages.judge, result.stages.to_confirm = judge.model if judge else None, flags
    result.stages.confirmed = confirmed
    return result


def _experiment(store: Store, name: str) -> Experiment:
    if experiment := store.runs.get_experiment_by_name(name):
        return experiment
    known = store.runs.search_experiments()
    for experiment in known:
        if experiment.experiment_id == name:
            return experiment
    raise BadInput(f"{without_password(store.uri)}: {unknown('experiment', name, [e.name for e in known])}")


def _listing(
    store: Store, experiment: Experiment, selection: Selection, with_marked_down: bool
) -> Iterator[tuple[str, bool, bool]]:
    """Each trace's id, whether to score it, and whether a person marked it down. No span is fetched."""
    # Feedback comes later than its trace, so an export looks at those that were scored before too.
    narrow = f"tags.`{SCORED}` IS NULL" if selection.only_new and not with_marked_down else None
    if store.uri.startswith("databricks"):
        narrow = None
    try:
        for page in store.search(experiment, " AND ".join(filter(None, (selection.where, narrow)))):
            for trace in page:
                info = trace.info
                if info.state != "IN_PROGRESS":
                    sampled = Draws().uniform(info.trace_id) < selection.sample
                    due = sampled and not (selection.only_new and SCORED in info.tags)
                    yield info.trace_id, due, any(approves is False for _, approves in people.opinions(trace))
    except MlflowException as error:
        if selection.where and error.error_code == "INVALID_PARAMETER_VALUE":
            raise BadInput(f"--filter: {error.message} An example: \"tags.env = 'prod'\"") from None
        raise


def _readings(
    store: Store, ids: Sequence[str], judge: Judge | None, rules: Sequence[str]
) -> Iterator[tuple[Trace, _Reading]]:
    def read(trace: Trace) -> _Reading:
        try:
            return _read(store, trace, judge, rules)
        except (BadInput, MlflowException):
            raise
        except Exception as error:  # one odd trace must not stop a cron job for ever
            return _Reading(problem=describe(error))

    with ThreadPoolExecutor(judge.concurrency if judge else 1) as pool:
        for start in range(0, len(ids), 100):
            traces = store.fetch(ids[start : start + 100])
            yield from zip(traces, pool.map(read, traces), strict=True)


def _read(store: Store, trace: Trace, judge: Judge | None, rules: Sequence[str]) -> _Reading:
    if not trace.data.spans:
        return _Reading(problem="its spans could not be fetched")
    episode, calls = episode_of(trace), calls_of(trace)
    exchange = episode.exchanges()[-1]
    scores = [
        stages.expected_tools_called(expect_of(trace), calls),
        stages.tool_response_ok(calls),
        grounding_score(trace, client=store.traces),
        stages.answer_score("no_trade_advice", episode),
    ]
    if judge and (case := case_of(trace, earlier=earlier_turns(trace, store.traces))):
        scores += judge.ask_all(stage_questions([case], rules))
    return _Reading([score for score in scores if score], stages.operations(episode, exchange))


def _write_back(store: Store, trace: Trace, reading: _Reading) -> int:
    info = trace.info
    wanted = [*map(feedback_of, reading.scores), *(figure(*item) for item in reading.figures.items())]
    written = store.assess(info.trace_id, info.assessments, wanted)
    if SCORED not in info.tags and not any(score.status == "error" for score in reading.scores):
        store.traces.set_trace_tag(info.trace_id, SCORED, "true")
    return written
