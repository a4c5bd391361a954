"""An MLflow tracking store: opened without long retries, and written to in bulk."""

import logging
import os
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Assessment, Experiment, Metric, Param, RunTag, Trace, TraceData, TraceInfo
from mlflow.exceptions import MlflowException
from mlflow.tracing.client import TracingClient
from sqlalchemy import create_engine, make_url

from mock_mcp.errors import BadInput, describe
from sim.episode.keys import safe_text
from sim.settings import environment_defaults
from sim.text.display import clipped
from sim.tracking import bulk
from sim.tracking.place import Unavailable, experiment_name, sqlite_uri, tracking_uri

_IMPATIENT = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1", "MLFLOW_HTTP_REQUEST_TIMEOUT": "20"}
_FIRST_CONTACT = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0", "MLFLOW_HTTP_REQUEST_TIMEOUT": "5"}


@contextmanager
def connect(create: bool = True) -> Iterator["Store"]:
    """Whatever goes wrong with MLflow inside the block comes out as Unavailable."""
    uri, logger = tracking_uri(), logging.getLogger("mlflow")
    level = logger.level
    logger.setLevel(logging.CRITICAL)  # it logs a traceback for what it also raises
    try:
        with environment_defaults(_FIRST_CONTACT):
            store = Store(uri, create)
        with environment_defaults(_IMPATIENT):
            yield store
    except BadInput:
        raise
    except Exception as error:
        cause: BaseException = error
        while deeper := cause.__cause__ or cause.__context__:
            cause = deeper
        reason = clipped(safe_text(describe(cause)), 200)
        raise Unavailable(f"MLflow at {safe_text(uri)} failed ({reason})") from error
    finally:
        logger.setLevel(level)


class Store:
    def __init__(self, uri: str, create: bool) -> None:
        self.uri = uri
        self._file = Path(make_url(uri).database or "") if uri.startswith("sqlite:") else None
        if self._file and not self._file.exists():
            if not create:
                raise BadInput(f"{self._file}: no MLflow store here; set MLFLOW_TRACKING_URI to yours")
            _create(self._file)
        elif uri.startswith(("postgresql", "mysql", "mssql")):  # MLflow would try for a minute and a half
            create_engine(uri).connect().close()
        self.runs = MlflowClient(uri)
        self.traces = TracingClient(uri)
        self.runs.search_experiments(max_results=1)

    def own_experiment(self) -> Experiment:
        """The one that runs are logged to: made if it is new, and brought back if it was deleted."""
        name = experiment_name()
        if not self.runs.get_experiment_by_name(name):
            artifacts = (self._file.resolve().parent / "mlflow-artifacts").as_uri() if self._file else None
            try:
                self.runs.create_experiment(name, artifacts, {"mlflow.experimentKind": "genai_development"})
            except MlflowException:
                if not self.runs.get_experiment_by_name(name):  # or else another run has just made it
                    raise
        experiment = self.runs.get_experiment_by_name(name)
        assert experiment
        if experiment.lifecycle_stage == "deleted":
            self.runs.restore_experiment(experiment.experiment_id)
        return experiment

    def describe_run(
        self,
        run_id: str,
        metrics: Mapping[str, float] | None = None,
        params: Mapping[str, str] | None = None,
        tags: Mapping[str, str] | None = None,
    ) -> None:
        now = int(time.time() * 1000)
        self.runs.log_batch(
            run_id,
            [Metric(name, value, now, 0) for name, value in (metrics or {}).items()],
            [Param(name, value[:6000]) for name, value in (params or {}).items()],
            [RunTag(name, value[:5000]) for name, value in (tags or {}).items()],
        )

    def search(self, experiment: Experiment, where: str | None) -> Iterator[Trace]:
        """Without spans. Page by page, oldest first, so that traces which arrive meanwhile shift nothing."""
        token = None
        while True:
            page = self.traces.search_traces(
                locations=[experiment.experiment_id],
                filter_string=where,
                order_by=["timestamp_ms ASC"],
                max_results=500,
                page_token=token,
                include_spans=False,
            )
            yield from page
            if not (token := page.token):
                return

    def fetch(self, ids: Sequence[str]) -> list[Trace]:
        """With their spans, or with none where those cannot be had."""
        found = {}
        # The client first looks up where each trace's spans are, which takes longer than fetching them.
        for source in (self.traces.store, self.traces) if self._file else (self.traces,):
            with suppress(NotImplementedError, MlflowException):  # some spans are not in the database
                found = {trace.info.trace_id: trace for trace in source.batch_get_traces(list(ids))}
                break
        for trace_id in ids:
            if trace_id not in found:
                try:
                    found[trace_id] = self.traces.get_trace(trace_id)
                except MlflowException:
                    found[trace_id] = Trace(self.traces.get_trace_info(trace_id), TraceData([]))
        return [found[trace_id] for trace_id in ids]

    def add_traces(self, experiment: Experiment, traces: Sequence[Trace]) -> None:
        rows = (row for trace in traces for row in bulk.trace_rows(trace, experiment.artifact_location))
        if not traces or self._in_bulk(rows):
            return
        # Spans first: a trace joins its run only with `start_trace`, so one that is cut off is sent again.
        as_files = False
        try:
            self.traces.log_spans(experiment.experiment_id, [s for trace in traces for s in trace.data.spans])
        except (NotImplementedError, MlflowException):  # Databricks and older servers keep spans as files
            as_files = True
        for trace in traces:
            info = self.traces.start_trace(trace.info)
            if as_files:
                self.traces._upload_trace_data(info, trace.data)

    def assess(self, wanted: Iterable[tuple[TraceInfo, Assessment]]) -> int:
        """Writes each assessment once. A changed one replaces our earlier one. Returns how many it wrote."""
        due, stale = [], []
        for info, new in wanted:
            old = next((a for a in info.assessments if (a.name, a.source) == (new.name, new.source)), None)
            if not old or _supersedes(new, old):
                due.append((info, new))
                if old and old.assessment_id:
                    stale.append((info.trace_id, old.assessment_id))
        if due and not self._in_bulk(bulk.assessment_row(info, new) for info, new in due):
            for info, new in due:
                self.traces.log_assessment(info.trace_id, new)
        for trace_id, assessment_id in stale:
            self.traces.delete_assessment(trace_id, assessment_id)
        return len(due)

    def tag(self, trace_ids: Sequence[str], key: str) -> None:
        if trace_ids and not self._in_bulk(bulk.tag_row(trace_id, key, "true") for trace_id in trace_ids):
            for trace_id in trace_ids:
                self.traces.set_trace_tag(trace_id, key, "true")

    def _in_bulk(self, rows: Iterable[bulk.Row]) -> bool:
        return self._file is not None and bulk.insert(self._file, rows)


def _supersedes(new: Assessment, old: Assessment) -> bool:
    """An error replaces nothing, and what a person has overridden stays."""
    if not new.feedback or not old.feedback or new.feedback.error or old.valid is False:
        return False
    return new.feedback.value != old.feedback.value


def _create(path: Path) -> None:
    """Made aside and linked into place, so that neither a kill nor a race leaves half a store."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".mlflow-") as aside:
        fresh = Path(aside, path.name)
        MlflowClient(sqlite_uri(fresh))
        try:
            os.link(fresh, path)
        except OSError:  # it is there by now, or the file system has no links
            if not path.exists():
                with suppress(FileExistsError):
                    fresh.rename(path)
