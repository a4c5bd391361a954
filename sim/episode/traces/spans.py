"""Builds a finished trace in memory, which costs a fraction of tracing as things happen."""

import json
import uuid
from typing import Any

from mlflow.entities import Span, Trace, TraceData, TraceInfo, TraceLocation, TraceState

from mock_mcp.events import Json

ROOT = 1
SESSION = "mlflow.trace.session"
CHECKS = "sim.checks"
"""An attribute of an episode's last root span: the results of its checks, which need the whole ledger."""
INJECTED = "sim.injected"
"""An attribute of a tool's span: its result is the doing of a fault."""
_dump = json.JSONEncoder(ensure_ascii=False, default=str).encode


class Draft:
    """A trace that is being put together. Times are nanoseconds since the epoch."""

    def __init__(self, name: str, inputs: Any, outputs: Any, key: str = "", **root: Any) -> None:
        """The same `key` gives the same trace id."""
        self.trace_id = f"tr-{(uuid.uuid5(uuid.NAMESPACE_OID, key) if key else uuid.uuid4()).hex}"
        self.spans: list[Span] = []
        self._failed = bool(root.get("error"))
        self.add(name, "AGENT", inputs, outputs, parent=None, **root)

    def add(
        self,
        name: str,
        kind: str,
        inputs: Any,
        outputs: Any,
        *,
        start: int,
        end: int,
        parent: int | None = ROOT,
        attributes: Json | None = None,
        error: str | None = None,
    ) -> int:
        """Returns the span's id, for use as a `parent`."""
        values = {
            "mlflow.traceRequestId": self.trace_id,
            "mlflow.spanType": kind,
            "mlflow.spanInputs": inputs,
            "mlflow.spanOutputs": outputs,
            **(attributes or {}),
        }
        span_id = ROOT + len(self.spans)
        raised = {"name": "exception", "time_unix_nano": end, "attributes": {"exception.message": error}}
        span = {
            "name": name,
            "trace_id": self.trace_id,
            "span_id": f"{span_id:016x}",
            "parent_span_id": parent and f"{parent:016x}",
            "attributes": {key: _dump(value) for key, value in values.items() if value is not None},
            "events": [raised] if error else [],
            "status": {"code": "ERROR", "message": error} if error else {"code": "OK"},
            "start_time_unix_nano": start,
            "end_time_unix_nano": end,
        }
        self.spans.append(Span.from_dict(span))
        return span_id

    def trace(
        self,
        session: str,
        experiment: str = "0",
        tags: dict[str, str] | None = None,
        metadata: dict[str, str] | None = None,
        previews: tuple[str, str] = ("", ""),
    ) -> Trace:
        root = self.spans[0]
        info = TraceInfo(
            trace_id=self.trace_id,
            trace_location=TraceLocation.from_experiment_id(experiment),
            request_time=root.start_time_ns // 10**6,
            execution_duration=((root.end_time_ns or 0) - root.start_time_ns) // 10**6,
            state=TraceState.ERROR if self._failed else TraceState.OK,
            request_preview=previews[0][:1000],
            response_preview=previews[1][:1000],
            trace_metadata={
                SESSION: session,
                "mlflow.trace_schema.version": "3",
                **(metadata or {}),
            },
            tags={"mlflow.traceName": root.name, **(tags or {})},
        )
        return Trace(info, TraceData(self.spans))
