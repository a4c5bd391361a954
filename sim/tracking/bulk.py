"""Writes traces, assessments and tags straight into a SQLite store, many in one transaction.

MLflow's own route spends several times an episode's cost on its ORM. This one is taken only for the schema
that it was written against; a test holds what it writes to what MLflow would have written.
"""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

from mlflow.entities import Assessment, Trace, TraceInfo
from mlflow.environment_variables import MLFLOW_SQL_TRACE_ROLLUPS_ENABLED
from mlflow.store.tracking.utils import trace_analytics as analytics
from mlflow.tracing.utils import generate_assessment_id

from mock_mcp.events import Json

SCHEMA = "a8f7c2d654e9"
_dump = json.JSONEncoder(ensure_ascii=False).encode
Row = tuple[str, Json]
"""A table's name, and values by column."""


def insert(path: Path, rows: Iterable[Row]) -> bool:
    """False, with nothing written, if the store has another schema, or roll-ups that MLflow must keep up."""
    with closing(sqlite3.connect(path, timeout=60)) as db, db:
        schema = db.execute("SELECT version_num FROM alembic_version").fetchall()
        if schema != [(SCHEMA,)] or MLFLOW_SQL_TRACE_ROLLUPS_ENABLED.get():  # type: ignore[no-untyped-call]
            return False
        db.execute("PRAGMA foreign_keys = ON")  # so that nothing is kept of a trace that was just deleted
        tables = defaultdict(list)
        for table, row in rows:
            tables[table, tuple(row)].append(tuple(row.values()))
        for (table, columns), values in sorted(tables.items(), key=lambda item: item[0][0] != "trace_info"):
            verb = "REPLACE" if table == "trace_tags" else "INSERT"  # two cron jobs may set the same tag
            marks = ", ".join("?" * len(columns))
            db.executemany(f"{verb} INTO {table} ({', '.join(columns)}) VALUES ({marks})", values)
    return True


def trace_rows(trace: Trace, artifact_root: str) -> Iterator[Row]:
    info, experiment = trace.info, int(trace.info.experiment_id or 0)
    tags = info.tags | {
        "mlflow.trace.spansLocation": "TRACKING_STORE",
        "mlflow.artifactLocation": f"{artifact_root}/traces/{info.trace_id}/artifacts",
    }
    row: Json = {
        "request_id": info.trace_id,
        "experiment_id": experiment,
        "timestamp_ms": info.request_time,
        "execution_time_ms": info.execution_duration,
        "status": info.state.value,
        "request_preview": info.request_preview,
        "response_preview": info.response_preview,
        "trace_name": tags.pop("mlflow.traceName"),
    }
    yield "trace_info", row | analytics.analytics_columns_from_metadata(info.trace_metadata)
    for key, value in tags.items():
        yield tag_row(info.trace_id, key, value)
    for key, value in (info.trace_metadata | {"mlflow.trace.infoFinalized": "true"}).items():
        if key not in analytics.PROMOTED_TRACE_METADATA_KEYS:
            yield "trace_request_metadata", {"request_id": info.trace_id, "key": key, "value": value}
    for span in trace.data.spans:
        row = {
            "trace_id": info.trace_id,
            "experiment_id": experiment,
            "span_id": span.span_id,
            "parent_span_id": span.parent_id,
            "name": span.name,
            "type": span.span_type,
            "status": span.status.status_code.value,
            "start_time_unix_nano": span.start_time_ns,
            "end_time_unix_nano": span.end_time_ns,
            "content": _dump(span.to_dict()),
            "total_cost": (span.llm_cost or {}).get("total_cost"),
            "model_name": span.model_name,
        }
        yield "spans", row
    for assessment in info.assessments:
        yield assessment_row(info, assessment)


def tag_row(trace_id: str, key: str, value: str) -> Row:
    return "trace_tags", {"request_id": trace_id, "key": key, "value": value}


def assessment_row(info: TraceInfo, assessment: Assessment) -> Row:
    held = assessment.feedback or assessment.expectation
    error = assessment.feedback and assessment.feedback.error
    aggregate, is_numeric = analytics.assessment_aggregate(held and held.value)
    return "assessments", {
        "assessment_id": generate_assessment_id(),
        "trace_id": info.trace_id,
        "experiment_id": int(info.experiment_id or 0),
        "trace_timestamp_ms": info.request_time,
        "name": assessment.name,
        "assessment_type": "feedback" if assessment.feedback else "expectation",
        "value": json.dumps(held and held.value),
        "error": json.dumps(error.to_dictionary()) if error else None,
        "aggregate_value": aggregate,
        "is_numeric_value": is_numeric,
        "created_timestamp": assessment.create_time_ms,
        "last_updated_timestamp": assessment.last_update_time_ms,
        "source_type": assessment.source.source_type,
        "source_id": assessment.source.source_id,
        "run_id": assessment.run_id,
        "rationale": assessment.rationale,
        "valid": True,
        "assessment_metadata": json.dumps(assessment.metadata) if assessment.metadata else None,
    }
