"""Builds a finished trace in memory, which costs a fraction of tracing as things happen."""

import json
import uuid
from typing import Any

from mlflow.entities import Span, Trace, TraceData, TraceInfo, TraceLocation, TraceState
from mlflow.tracing.constant import SpanAttributeKey, TraceMetadataKey, TraceTagKey
from mlflow.tracing.utils import build_otel_context
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.trace import Status, StatusCode

from mock_mcp.events import Json

ROOT = 1
CHECKS = "sim.checks"
"""An attribute of an episode's last root span: the results of its checks, which need the whole ledger."""
_dump = json.JSONEncoder(ensure_ascii=False, default=str).encode


class Draft:
    """A trace that is being put together. Times are nanoseconds since the epoch."""

    def __init__(self, name: str, inputs: Any, outputs: Any, key: str = "", **root: Any) -> None:
        """The same `key` gives the same trace id."""
        self._id = uuid.uuid5(uuid.NAMESPACE_OID, key) if key else uuid.uuid4()
        self.trace_id = f"tr-{self._id.hex}"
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
            SpanAttributeKey.REQUEST_ID: self.trace_id,
            SpanAttributeKey.SPAN_TYPE: kind,
            SpanAttributeKey.INPUTS: inputs,
            SpanAttributeKey.OUTPUTS: outputs,
            **(attributes or {}),
        }
        span_id = ROOT + len(self.spans)
        span = ReadableSpan(
            name=name,
            context=build_otel_context(self._id.int, span_id),
            parent=build_otel_context(self._id.int, parent) if parent else None,
            resource=Resource.get_empty(),
            attributes={key: _dump(value) for key, value in values.items() if value is not None},
            events=[Event("exception", {"exception.message": error}, end)] if error else (),
            status=Status(StatusCode.ERROR, error) if error else Status(StatusCode.OK),
            start_time=start,
            end_time=end,
        )
        self.spans.append(Span(span))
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
                TraceMetadataKey.TRACE_SESSION: session,
                "mlflow.trace_schema.version": "3",
                **(metadata or {}),
            },
            tags={TraceTagKey.TRACE_NAME: root.name, **(tags or {})},
        )
        return Trace(info, TraceData(self.spans))
