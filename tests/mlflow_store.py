"""A fresh MLflow store for each test, and traces as an application's own code would make them."""

import shutil
import tempfile
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

import pytest

import sim.episode.traces  # noqa: F401

# isort: split
import mlflow

from sim.tracking.place import sqlite_uri


@cache
def _empty_store():
    folder = tempfile.TemporaryDirectory()
    mlflow.MlflowClient(sqlite_uri(Path(folder.name, "mlflow.db")))
    return folder


@pytest.fixture
def store(tmp_path, monkeypatch):
    """In a new working folder, at the default place, with the experiment "app" active."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(_empty_store().name, "runs")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri := sqlite_uri(Path("runs/mlflow.db")))
    monkeypatch.setenv("MLFLOW_ENABLE_ASYNC_TRACE_LOGGING", "false")
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", "")  # set_experiment would leave it behind
    mlflow.set_tracking_uri(uri)
    mlflow.set_experiment(experiment_id=mlflow.create_experiment("app"))
    mlflow.tracing.reset()
    yield uri
    mlflow.set_tracking_uri(None)


def stored_traces(experiment="app"):
    mlflow.flush_trace_async_logging()
    where = [mlflow.get_experiment_by_name(experiment).experiment_id]
    return mlflow.search_traces(locations=where, order_by=["timestamp_ms ASC"], return_type="list")


def chat(question, answer, result=None, session=None, tags=None, **expectations):
    time.sleep(0.002)  # MLflow orders traces by the millisecond
    with mlflow.start_span("chat") as root:
        root.set_inputs({"question": question})
        mlflow.update_current_trace(
            tags=tags, metadata={"mlflow.trace.session": session} if session else None
        )
        if result is not None:
            with suppress(TimeoutError), mlflow.start_span("mcp.get_quote", "TOOL") as span:
                span.set_inputs({"symbol": "005930"})
                if isinstance(result, Exception):
                    raise result
                span.set_outputs(result)
        root.set_outputs({"final_response": answer})
    mlflow.flush_trace_async_logging()
    for name, value in expectations.items():
        mlflow.log_expectation(trace_id=root.trace_id, name=name, value=value)
    return mlflow.get_trace(root.trace_id)
