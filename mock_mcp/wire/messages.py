"""The little that a transport must know of a JSON-RPC message."""

from typing import Any

from mcp import types
from pydantic_core import from_json, to_json

from mock_mcp.backend import ProtocolError
from mock_mcp.events import Json

MAX_BYTES = 4 * 2**20
"""The largest request that a world takes."""


def read(data: bytes) -> Json:
    """Raises the `ProtocolError` with which to refuse anything but one JSON object."""
    try:
        message = from_json(data, allow_inf_nan=False)
    except ValueError as error:
        raise ProtocolError(types.PARSE_ERROR, f"The message is not valid JSON: {error}") from None
    if not isinstance(message, dict):
        raise ProtocolError(types.INVALID_REQUEST, "Send one JSON-RPC message, as a JSON object")
    return message


def too_large(limit: int) -> ProtocolError:
    return ProtocolError(types.INVALID_REQUEST, f"The message is over the limit of {limit // 2**20} MiB")


def response(request_id: Any, reply: Json | ProtocolError) -> bytes:
    if isinstance(reply, dict):
        return to_json({"jsonrpc": "2.0", "id": request_id, "result": reply})
    error = {"code": reply.code, "message": reply.message} | (
        {} if reply.data is None else {"data": reply.data}
    )
    return to_json({"jsonrpc": "2.0", "id": request_id, "error": error})


def id_of(message: Json) -> str | int | None:
    return _as_id(message.get("id"))


def params_of(message: Json) -> Json:
    params = message.get("params")
    return params if isinstance(params, dict) else {}


def cancelled_id(message: Json) -> str | int | None:
    """The request that this message takes back, if it is a cancellation."""
    cancels = message.get("method") == "notifications/cancelled"
    return _as_id(params_of(message).get("requestId")) if cancels else None


def _as_id(value: Any) -> str | int | None:
    return value if isinstance(value, str | int) else None
