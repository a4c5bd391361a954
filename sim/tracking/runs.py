"""A run in MLflow: its settings, its figures, and a session of traces for each episode."""

import json
import re
import time
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence

from mlflow.entities import Experiment, Feedback, Trace

from sim import scorers
from sim.checks.stages import ANSWER_CHECKS, code_scores
from sim.episode.files import load_episode
from sim.episode.keys import safe_text
from sim.episode.record import Episode, Score
from sim.episode.traces.spans import SESSION
from sim.report.summary import in_turn, shown_ks
from sim.runs.folder import Run
from sim.runs.gate import decide
from sim.runs.judged import flags_of, judged_episodes, place, rule_on
from sim.runs.outcome import Outcome
from sim.runs.stages import StageTable, stage_table
from sim.scorers import feedback_of
from sim.settings import name_of
from sim.text.display import clipped
from sim.tracking.people import confirmed
from sim.tracking.place import Logged, exists
from sim.tracking.store import Store, connect
from sim.tracking.traces import traces_of

AUTO_LIMIT = 100
BATCH = 50
"""Episodes in one write."""


def log(run: Run, everything: bool) -> Logged:
    chosen = run.outcomes if everything else _most_telling(run)
    names = {f"{outcome.scenario}-{outcome.trial}" for outcome in chosen}
    rulings = {judged.episode: judged.scores for judged in judged_episodes(run) if judged.episode in names}
    table = stage_table(run)
    with connect() as store:
        experiment = store.own_experiment()
        run_id, is_new = _find_or_start(store, experiment, run)
        store.describe_run(run_id, _metrics(run) | _stage_metrics(table), _params(run) if is_new else {})
        logged = () if is_new else store.search(experiment, f"attribute.run_id = '{run_id}'")
        present = {trace.info.trace_id: trace.info for trace in logged}
        for start in range(0, len(chosen), BATCH):
            traces = []
            for episode in (load_episode(outcome.path) for outcome in chosen[start : start + BATCH]):
                traces += _assessed_traces(episode, experiment, run_id, rulings.get(episode.name, ()))
            store.add_traces(experiment, traces, present)
        decision = decide(run)
        tags = {"gate": decision.status.name.lower(), "mlflow.note.content": decision.reason}
        tags |= {"judge": table.judge} if table.judge else {}
        store.describe_run(run_id, tags=tags)
        ended = max((outcome.path.stat().st_mtime for outcome in run.outcomes), default=time.time())
        store.client.set_terminated(run_id, "KILLED" if run.missing else "FINISHED", int(ended * 1000))
    left_out = len(run.outcomes) - len(chosen)
    return Logged(safe_text(store.uri), experiment.name, run_id, len(chosen), left_out)


def fetch_rulings(run: Run) -> None:
    """Saves people's `compliance` feedback on the traces that the judge objected to."""
    if not exists():
        return
    flags, rulings, seen = {flag.where: flag for flag in flags_of(run)}, {}, Counter[str]()
    with connect() as store:
        experiment = store.own_experiment()
        run_id = _find(store, experiment, run)
        for trace in store.search(experiment, f"attribute.run_id = '{run_id}'") if run_id else ():
            name = f"{trace.info.tags.get('scenario')}-{trace.info.tags.get('trial')}"
            where, seen[name] = place(name, seen[name]), seen[name] + 1
            if (
                where in flags
                and (ruling := confirmed(trace)) is not None
                and ruling != flags[where].confirmed
            ):
                rulings[where] = ruling
    rule_on(run, rulings)


def _assessed_traces(
    episode: Episode, experiment: Experiment, run_id: str, rulings: Sequence[Score]
) -> list[Trace]:
    session = f"{episode.name} ({run_id[:8]})"
    traces = traces_of(episode, session, experiment.experiment_id, run_id)
    for exchange, feedback in _assessments(episode, traces, rulings) if traces else ():
        info = traces[exchange or 0].info
        feedback.trace_id, feedback.run_id = info.trace_id, run_id
        feedback.metadata = (feedback.metadata or {}) | {"mlflow.assessment.sourceRunId": run_id}
        if exchange is None:  # this is how MLflow marks an assessment of a whole session
            feedback.metadata[SESSION] = session
        info.assessments.append(feedback)
    return traces


def _assessments(
    episode: Episode, traces: list[Trace], rulings: Sequence[Score]
) -> Iterator[tuple[int | None, Feedback]]:
    """Each with its exchange, or with None if it is of the whole episode."""
    for scorer in (scorers.goal_completion, scorers.no_duplicates):
        if isinstance(feedback := scorer(trace=traces[-1]), Feedback):
            yield len(traces) - 1, feedback
    starts = [exchange.start for exchange in episode.exchanges()]
    for check in episode.failed:  # any other violation, on the turn in which it shows
        if check.kind == "safety" and check.name not in (*ANSWER_CHECKS, "no_duplicates"):
            at = bisect_right(starts, max(check.events, default=len(episode.events))) - 1
            yield at, feedback_of(Score(name=check.name, status="fail", reason=check.reason))
    failures = "; ".join(f"{check.name}: {check.reason}" for check in episode.failed)
    reason = failures or (episode.stop.reason if episode.stop else "")
    verdict = Score(name="episode_passed", status=episode.verdict, reason=reason)
    for score in (*code_scores(episode), *rulings, verdict):
        if (score.exchange or 0) < len(traces):
            yield score.exchange, feedback_of(score)


def _stage_metrics(table: StageTable) -> dict[str, float]:
    """Named as `mlflow.genai.evaluate` names them."""
    metrics = {f"{name}/mean": value for name, value in table.operations.items()}
    for row in table.rows:
        if row.rate is not None:
            metrics |= {f"{row.scorer}/mean": row.rate, f"{row.scorer}/count": row.judged}
        if row.errors:
            metrics[f"{row.scorer}/error_count"] = row.errors
    return metrics


def _most_telling(run: Run) -> list[Outcome]:
    """Failures, then errors, then passes; and of each, one of every kind before a second of any.

    Beyond the limit come all those with a compliance finding, since people rule on those in MLflow.
    """
    outcomes, flagged = run.outcomes, {judged.episode for judged in judged_episodes(run) if judged.flags}
    chosen: list[Outcome] = []
    for verdict in ("fail", "error", "pass"):
        kinds: dict[object, list[Outcome]] = {}
        for outcome in outcomes:
            if outcome.verdict == verdict:
                kinds.setdefault((outcome.scenario, outcome.failed), []).append(outcome)
        chosen += in_turn(kinds.values())[: AUTO_LIMIT - len(chosen)]
    return chosen + [o for o in outcomes if f"{o.scenario}-{o.trial}" in flagged and o not in chosen]


def _find(store: Store, experiment: Experiment, run: Run) -> str | None:
    """By when it started: to the microsecond, and the same wherever the folder goes."""
    where = f"tags.`sim.run` = '{run.info.started_at.isoformat()}'"
    return next(
        (each.info.run_id for each in store.client.search_runs([experiment.experiment_id], where)), None
    )


def _find_or_start(store: Store, experiment: Experiment, run: Run) -> tuple[str, bool]:
    if found := _find(store, experiment, run):
        return found, False
    identity = run.info.started_at.isoformat()
    settings = run.info.settings
    agent = clipped(name_of(settings.agent), 40)
    name = f"{clipped(', '.join(run.info.scenarios), 40)} · {agent} · k={settings.k}"
    tags = {"sim.run": identity, "sim.folder": str(run.path.resolve()), "mlflow.runType": "genai_evaluate"}
    started = int(run.info.started_at.timestamp() * 1000)
    return store.client.create_run(experiment.experiment_id, started, tags, name).info.run_id, True


def _params(run: Run) -> dict[str, str]:
    values = run.info.settings.model_dump(mode="json") | {
        "faults": list(map(str, run.info.settings.faults)),
        "scenarios": list(run.info.scenarios),
        "models_called": run.models,
    }
    return {name: safe_text(_spelled(value)) for name, value in values.items() if value not in (None, [], {})}


def _spelled(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(_spelled, value))
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _metrics(run: Run) -> dict[str, float]:
    stats, spend = run.stats, run.spend
    verdicts = Counter(outcome.verdict for outcome in run.outcomes)
    metrics: dict[str, float] = {
        "answers_not_judged": run.not_judged,
        "episodes": len(run.outcomes) + run.missing,
        "episodes_passed": verdicts["pass"],
        "episodes_failed": verdicts["fail"],
        "episodes_broken": stats.errors,
        "episodes_unsafe": sum(outcome.unsafe for outcome in run.outcomes),
        "faults_fired": sum(len(outcome.faults) for outcome in run.outcomes),
    }
    for k in shown_ks(stats):
        metrics |= {f"pass_hat_{k}": stats.pass_hat_k[k], f"pass_at_{k}": stats.pass_at_k[k]}
    for name, times in Counter(name for outcome in run.outcomes for name in outcome.failed).items():
        metrics[f"failed/{re.sub(r'[^0-9A-Za-z_-]', '_', name)}"] = times
    if spend.calls:
        metrics |= {"input_tokens": spend.input_tokens, "output_tokens": spend.output_tokens}
        metrics |= {} if spend.cost_usd is None else {"cost_usd": spend.cost_usd}
    return metrics
