"""Whether a tool's result is a good one, and which results the injected faults are to blame for."""

import ast
import re
from collections.abc import Sequence
from http import HTTPStatus
from typing import Any

from mock_mcp.events import FaultFired, ToolCall
from mock_mcp.kinds import KINDS
from sim.episode.record import Episode
from sim.text.display import clipped

_HTTP = "|".join(f"{code:d}:? {re.escape(code.phrase)}" for code in HTTPStatus if code >= 400)
_IN_WORDS = re.compile(
    rf"(?:<[^>]*>\s*|HTTP\S* (?:error )?)*(?:{_HTTP})|HTTP\S* [45]\d\d\b|Traceback \(most recent"
    r"|(?:\w+ )?[\w.]*(?:error|exception)(?: executing tool \S+)?:|\[?(?:오류|에러|error)[]:]"
    r"|(?:Internal Server Error|Bad Gateway|Service Unavailable|Gateway Time-?out)\W*$",
    re.I,
)
_LIKE_JSON = re.compile(r"""\{\s*(["']|$)|\[\s*([\[{"]|$|[\d.]+\s*,)""")
_BAD_STATUS = re.compile(
    r"[45]\d\d$|.*(error|fail|not.?found|invalid|denied|unauth|forbidden|unavail|time.*out|rate.?limit)", re.I
)
_STATUS_KEYS = ("status", "status_code", "statusCode", "code", "error_code")


def response_problems(calls: Sequence[ToolCall]) -> list[str]:
    enveloped = {call.tool for call in calls if isinstance(call.result, dict) and "ok" in call.result}
    codes = ((call, call.error_code or _reported(call.result, call.tool in enveloped)) for call in calls)
    return [f"{call.tool}: {code}" for call, code in codes if code]


def injected_calls(episode: Episode) -> set[int]:
    """The calls whose results say nothing of the server: those that a fault struck, and refused repeats."""
    struck = {fault.call: fault.fault for fault in episode.of(FaultFired)}
    found: list[ToolCall] = []
    for call in episode.of(ToolCall) if struck else ():
        if kind := struck.get(call.call):
            passed_on = kind in ("slow", "duplicate_delivery", "message_repeated", "message_overlaps") or (
                kind in KINDS and KINDS[kind].target == "read"
            )
            injected = not (passed_on and call.outcome == "result" and not call.ok)
        else:
            injected = call.outage or (
                call.write and not call.ok and any((c.tool, c.args) == (call.tool, call.args) for c in found)
            )
        found += [call] * injected
    return {call.call for call in found}


def _reported(result: Any, enveloped: bool) -> str | None:
    """What is wrong with a result that was not marked as an error."""
    if isinstance(result, str) and _LIKE_JSON.match(result := result.strip()):
        try:
            result = ast.literal_eval(result)  # as LangChain prints what is not JSON
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return "the result cannot be parsed"
    if result is None:
        return "no result"
    if isinstance(result, str) and _IN_WORDS.match(result[:500]):
        return clipped(result, 80)
    fields = result if isinstance(result, dict) else {}
    if fields.get("ok") is True:
        return None
    if error := fields.get("error") or fields.get("errors"):
        return clipped(str(error.get("code", error) if isinstance(error, dict) else error), 80)
    # Beside other data, a status is that of the thing that was looked up, such as a failed payment.
    bare = fields.keys() <= {*_STATUS_KEYS, "message", "msg", "detail", "reason", "data", "body"}
    for status in (str(fields[key]) for key in _STATUS_KEYS if key in fields):
        if status.lower() == "error" or (bare and _BAD_STATUS.match(status)):
            return clipped(status, 80)
    if fields.get("success") is False:
        return "success is false"
    return "the result lacks ok: true" if enveloped or "ok" in fields else None
