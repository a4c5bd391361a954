"""An MLflow tracking store: opened without long retries, and without touching MLflow's global state."""

import logging
import os
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import cast

from mlflow import MlflowClient, MlflowException
from mlflow.entities import Assessment, Experiment, Metric, Param, RunTag, Trace, TraceInfo, TraceLocation
from mlflow.tracing.client import TracingClient
from mlflow.tracing.utils import construct_trace_id_v4
from mlflow.tracking import fluent
from mlflow.version import VERSION
from sqlalchemy import create_engine, make_url

from mock_mcp.errors import BadInput, describe, unknown
from sim.episode.keys import safe_text
from sim.settings import environment_defaults
from sim.text.display import clipped
from sim.tracking.place import Unavailable, experiment_name, on_databricks, sqlite_uri, tracking_uri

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
    except (BadInput, Unavailable):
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
        self.client = MlflowClient(uri)
        # A private part of MLflow. Its public calls write traces only through the process's own tracer,
        # which the user may have set to sample or to send elsewhere. That hides failures, and is 5x slower.
        self._writer = TracingClient(uri)
        self.ping()

    def ping(self) -> None:
        self.client.search_experiments(max_results=1)

    def own_experiment(self) -> Experiment:
        """The one that runs are logged to: made if it is new, and brought back if it was deleted."""
        name = experiment_name()
        # `mlflow.set_experiment` sets this variable too, but for the application's own traces.
        if (given := os.environ.get("MLFLOW_EXPERIMENT_ID")) and given != fluent._active_experiment_id:
            named, name = name, self.client.get_experiment(given).name
            if os.environ.get("MLFLOW_EXPERIMENT_NAME") and named != name:
                raise Unavailable(
                    f'MLFLOW_EXPERIMENT_ID is "{name}" and MLFLOW_EXPERIMENT_NAME is "{named}"; unset one'
                )
        if not self.client.get_experiment_by_name(name):
            artifacts = (self._file.resolve().parent / "mlflow-artifacts").as_uri() if self._file else None
            try:
                self.client.create_experiment(name, artifacts, {"mlflow.experimentKind": "genai_development"})
            except MlflowException:
                if not self.client.get_experiment_by_name(name):  # or else another run has just made it
                    raise
        experiment = self.client.get_experiment_by_name(name)
        assert experiment
        if experiment.lifecycle_stage == "deleted":
            self.client.restore_experiment(experiment.experiment_id)
        return experiment

    def experiment(self, name: str) -> Experiment:
        """Someone's own, by its name or its id."""
        if name.isdecimal():  # first, since Databricks refuses to look up a name that is no path
            with suppress(MlflowException):
                return self.client.get_experiment(name)
        if experiment := self.client.get_experiment_by_name(name):
            return experiment
        known = [each.name for each in self.client.search_experiments()]
        raise BadInput(f"{safe_text(self.uri)}: {unknown('experiment', name, known)}")

    def describe_run(
        self,
        run_id: str,
        metrics: Mapping[str, float] | None = None,
        params: Mapping[str, str] | None = None,
        tags: Mapping[str, str] | None = None,
    ) -> None:
        now = int(time.time() * 1000)
        self.client.log_batch(
            run_id,
            [Metric(name, value, now, 0) for name, value in (metrics or {}).items()],
            [Param(name, value[:6000]) for name, value in (params or {}).items()],
            [RunTag(name, value[:5000]) for name, value in (tags or {}).items()],
        )

    def search(self, experiment: Experiment, where: str | None) -> Iterator[Trace]:
        """Without spans. Page by page, oldest first, so that traces which arrive meanwhile shift nothing."""
        token, catalog = None, experiment.trace_location
        while True:
            try:
                page = self.client.search_traces(
                    locations=[catalog.full_table_prefix if catalog else experiment.experiment_id],
                    filter_string=where,
                    order_by=["timestamp_ms ASC"],
                    max_results=100 if on_databricks() else 500,
                    page_token=token,
                    include_spans=False,
                )
            except MlflowException as error:
                if not where or error.error_code != "INVALID_PARAMETER_VALUE" or self._file:
                    raise
                # An empty store of this version raises too, if the filter itself is at fault.
                MlflowClient("sqlite:///:memory:").search_traces(locations=["0"], filter_string=where)
                raise Unavailable(
                    f'MLflow at {safe_text(self.uri)} refused the filter "{where}", which MLflow {VERSION} '
                    f"can read, so the server may be older; upgrade it ({clipped(error.message, 200)})"
                ) from error
            yield from page
            if not (token := page.token):
                return

    def fetch(self, trace_id: str) -> Trace | None:
        """With its spans. None if those cannot be had, although MLflow is up."""
        try:
            return cast(Trace, self.client.get_trace(trace_id, display=False))
        except MlflowException:
            self.ping()
            return None

    def add_traces(
        self, experiment: Experiment, traces: Sequence[Trace], stored: Mapping[str, TraceInfo]
    ) -> None:
        """Of those that are `stored` already, it adds only what is missing."""
        bare, catalog = [], experiment.trace_location
        for trace in traces:
            if catalog:
                _move_to_catalog(trace.info, catalog.full_table_prefix)
            if info := stored.get(trace.info.trace_id):
                self.assess(info, trace.info.assessments)
                if catalog:  # its tables would take the spans a second time
                    continue
            else:
                info = self._writer.start_trace(trace.info)
            if (
                catalog or "mlflow.trace.spansLocation" not in info.tags
            ):  # new, or cut off before its spans arrived
                bare.append((info, trace.data))
        spans = [span for _, data in bare for span in data.spans]
        if catalog:
            self._writer.log_spans(catalog.full_otel_spans_table_name or "", spans)
            return
        if spans and not on_databricks():
            with suppress(NotImplementedError, MlflowException):
                self._writer.log_spans(experiment.experiment_id, spans)
                return
        for info, data in bare:  # Databricks and older servers keep spans as files
            self._writer._upload_trace_data(info, data)

    def assess(self, info: TraceInfo, wanted: Iterable[Assessment]) -> int:
        """Writes each assessment once. A changed one replaces our earlier one. Returns how many it wrote."""
        written = 0
        for new in wanted:
            old = next((a for a in info.assessments if (a.name, a.source) == (new.name, new.source)), None)
            if not old or _supersedes(new, old):
                self._writer.log_assessment(info.trace_id, new)
                written += 1
                if old and old.assessment_id:
                    self._writer.delete_assessment(info.trace_id, old.assessment_id)
        return written


def _move_to_catalog(info: TraceInfo, tables: str) -> None:
    """A trace in Unity Catalog has its tables in its id, and in place of an experiment."""
    info.trace_id = construct_trace_id_v4(tables, info.trace_id.removeprefix("tr-"))
    info.trace_location = TraceLocation.from_databricks_uc_table_prefix(*tables.split("."))
    info.trace_metadata["mlflow.trace_schema.version"] = "4"
    for assessment in info.assessments:
        assessment.trace_id = info.trace_id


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
