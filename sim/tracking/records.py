"""An MLflow run that holds graded rows, for golden sets and plans."""

import json
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from mock_mcp.events import Json
from sim.tracking.store import connect


def log_records(
    name: str,
    tags: Mapping[str, str],
    metrics: Mapping[str, float],
    records: Iterable[Json],
    run_id: str | None = None,
) -> str:
    """Adds them to the run, or to a new one of that name, and returns its id."""
    with connect() as store, tempfile.TemporaryDirectory() as folder:
        own = (
            run_id or store.client.create_run(store.own_experiment().experiment_id, run_name=name).info.run_id
        )
        store.describe_run(own, metrics, tags=tags)
        with (file := Path(folder, "records.jsonl")).open("w", encoding="utf-8", errors="replace") as lines:
            lines.writelines(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
        store.client.log_artifact(own, str(file))
        if not run_id:
            store.client.set_terminated(own)
    return str(own)
