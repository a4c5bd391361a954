"""The little that a transport must know of a JSON-RPC message."""

from typing import Any

from mcp import types
from mcp.shared.message import SessionMessage
from pydantic_core import from_json, to_json

from mock_mcp.backend import ProtocolError
from mock_mcp.events import Json

MAX_BYTES = 4 * 2**20
"""The largest request that a world takes."""


class TooLarge(ProtocolError):
    def __init__(self, limit: int) -> None:
        super().__init__(types.INVALID_REQUEST, f"The message is over the limit of {limit // 2**20} MiB")


class TooDeep(ProtocolError):
    """The limit is that of pydantic's parser, which the SDK uses too."""

    def __init__(self) -> None:
        super().__init__(types.PARSE_ERROR, "The message is nested more than 200 deep, which is the limit")

    @staticmethod
    def caused(error: Exception) -> bool:
        return "recursion limit exceeded" in str(error)


def read(data: bytes) -> Json:
    """Raises the `ProtocolError` with which to refuse anything but one JSON object."""
    try:
        message = from_json(data, allow_inf_nan=False)
    except ValueError as error:
        if TooDeep.caused(error):
            raise TooDeep from None
        raise ProtocolError(types.PARSE_ERROR, f"The message is not valid JSON: {error}") from None
    if not isinstance(message, dict):
        raise ProtocolError(types.INVALID_REQUEST, "Send one JSON-RPC message, as a JSON object")
    return message


def for_sdk(message: Json) -> SessionMessage:
    """Raises `ValueError` unless it is JSON-RPC 2.0."""
    return SessionMessage(types.jsonrpc_message_adapter.validate_python(message, by_name=False))


def from_sdk(sent: SessionMessage) -> bytes:
    return sent.message.__pydantic_serializer__.to_json(sent.message, by_alias=True, exclude_unset=True)


def response(request_id: Any, reply: Json | ProtocolError) -> bytes:
    if isinstance(reply, dict):
        return to_json({"jsonrpc": "2.0", "id": request_id, "result": reply})
    error = {"code": reply.code, "message": reply.message}
    if reply.data is not None:
        error["data"] = reply.data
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
