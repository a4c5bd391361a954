"""Golden sets in MLflow: a run tagged with the set's name, version and hash, with the rows as its records."""

import re
from collections.abc import Iterator, Sequence

from mock_mcp.events import Json
from sim.golden.result import Result
from sim.golden.versions import Part
from sim.report.golden import conclusion
from sim.tracking import Mode, log_run
from sim.tracking.records import log_records
from sim.tracking.store import connect


def check_logged(parts: Sequence[Part]) -> None:
    """Raises BadInput if a run on the tracking server used other rows under one of these versions."""
    with connect() as store:
        experiment = store.own_experiment().experiment_id
        for part in (part for part in parts if part.version):
            tag = f"golden_part.{part.key}"
            for run in store.client.search_runs(
                [experiment], f"tags.`{tag}` != '{part.digest}'", max_results=1
            ):
                raise part.refusal(run.data.tags[tag], f"the MLflow run {run.info.run_id}")


def log_result(result: Result, parts: Sequence[Part], mode: Mode) -> str:
    """Returns the MLflow run's id. Raises Unavailable if MLflow is down."""
    tags = {
        "golden_set": result.golden.name,
        "golden_version": ", ".join(filter(None, result.digests)) or "none",
        "golden_hash": ", ".join(result.digests.values()),
        "gate": result.status.name.lower(),
        "mlflow.note.content": ": ".join(conclusion(result)),
    }
    tags |= {f"golden_part.{part.key}": part.digest for part in parts}
    tags |= {name: value for name, value in (("decision", result.decision), ("judge", result.judge)) if value}
    metrics: dict[str, float] = {}
    for side, totals in result.totals.items():
        names = ("passed", "total", "errors", "not_judged", "tokens", "cost_of_pass", "mean_rubric")
        metrics |= {f"{side}/{name}": value for name in names if (value := getattr(totals, name)) is not None}
        metrics[f"{side}/pass_rate"] = totals.passed / totals.total
        for label, values in result.breakdown.items():
            for value, sides in list(values.items())[:50]:
                name = re.sub(r"[^\w-]", "_", value[:100]) or "none"
                metrics[f"{side}/pass_rate/{label}/{name}"] = sides[side].passed / sides[side].total
    logged = log_run(result.run, mode) if result.run else None
    return log_records(result.golden.name, tags, metrics, _records(result), logged.run_id if logged else None)


def _records(result: Result) -> Iterator[Json]:
    """In the shape that `mlflow.genai.evaluate` and MLflow's datasets take."""
    for at, case in enumerate(result.golden.cases):
        grades = {side: graded[at] for side, graded in result.grades.items()}
        tags = {"case_id": case.id, **case.labels} | {side: grade.mark for side, grade in grades.items()}
        tags |= {f"{side}_reason": reason for side, grade in grades.items() if (reason := grade.explanation)}
        for turn in case.turns:
            expect = turn.expect.model_dump()
            expect |= {
                "expected_response": "" if turn.expect.facts else turn.expected_response,
                "expected_facts": expect.pop("facts"),
                "expected_tool_calls": [{"name": f"mcp.{name}"} for name in expect.pop("tools")],
                "expected_intent": case.intent,
            }
            yield {
                "inputs": {"question": turn.question} | ({"history": case.history} if case.history else {}),
                "expectations": {name: value for name, value in expect.items() if value},
                "tags": tags | ({"turn": str(turn.number)} if turn.number else {}),
            }
