"""An MLflow tracking store: opened without long retries, and written to in bulk."""

import logging
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Assessment, Experiment, Trace, TraceData
from mlflow.exceptions import MlflowException
from mlflow.tracing.client import TracingClient
from sqlalchemy import create_engine, make_url

from mock_mcp.errors import BadInput, describe
from sim.tracking import bulk
from sim.tracking.place import Unavailable, sqlite_uri, without_password

_IMPATIENT = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1", "MLFLOW_HTTP_REQUEST_TIMEOUT": "20"}
_FIRST_CONTACT = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0", "MLFLOW_HTTP_REQUEST_TIMEOUT": "5"}


@contextmanager
def connect(uri: str, create: bool = True) -> Iterator["Store"]:
    """Whatever goes wrong with MLflow inside the block comes out as Unavailable."""
    logger = logging.getLogger("mlflow")
    level = logger.level
    logger.setLevel(logging.CRITICAL)  # it logs a traceback for what it also raises
    try:
        with _defaults(_FIRST_CONTACT):
            store = Store(uri, create)
        with _defaults(_IMPATIENT):
            yield store
    except BadInput:
        raise
    except Exception as error:
        cause: BaseException = error
        while deeper := cause.__cause__ or cause.__context__:
            cause = deeper
        reason = " ".join(describe(cause).split())[:200]
        raise Unavailable(without_password(f"MLflow at {uri} failed ({reason})")) from error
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

    def experiment(self, name: str) -> Experiment:
        """Made if it is new, and brought back if it was deleted."""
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

    def search(self, experiment: Experiment, where: str | None) -> Iterator[list[Trace]]:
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
            yield list(page)
            if not (token := page.token):
                return

    def fetch(self, ids: Sequence[str]) -> list[Trace]:
        """With their spans, or with none where those cannot be had."""
        found = {}
        with suppress(NotImplementedError, MlflowException):  # it knows only spans that are in the database
            found = {trace.info.trace_id: trace for trace in self.traces.batch_get_traces(list(ids))}
        for trace_id in ids:
            if trace_id not in found:
                try:
                    found[trace_id] = self.traces.get_trace(trace_id)
                except MlflowException:
                    found[trace_id] = Trace(self.traces.get_trace_info(trace_id), TraceData([]))
        return [found[trace_id] for trace_id in ids]

    def add_traces(self, experiment: Experiment, traces: Sequence[Trace]) -> None:
        if not traces or (self._file and bulk.insert(self._file, traces, experiment.artifact_location)):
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

    def assess(self, trace_id: str, present: Sequence[Assessment], wanted: Iterable[Assessment]) -> int:
        """Writes each assessment once. A changed one replaces our earlier one. Returns how many it wrote."""
        written = 0
        for new in wanted:
            old = next((a for a in present if (a.name, a.source) == (new.name, new.source)), None)
            if old and not _supersedes(new, old):
                continue
            self.traces.log_assessment(trace_id, new)
            if old and old.assessment_id:
                self.traces.delete_assessment(trace_id, old.assessment_id)
            written += 1
        return written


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


@contextmanager
def _defaults(variables: dict[str, str]) -> Iterator[None]:
    unset = {name: value for name, value in variables.items() if name not in os.environ}
    os.environ.update(unset)
    try:
        yield
    finally:
        for name in unset:
            os.environ.pop(name, None)
