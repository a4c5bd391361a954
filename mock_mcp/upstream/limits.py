"""How much of a server's answer is taken, whether it comes live, from a recording or through the proxy."""

import math
import re
from contextlib import suppress

from pydantic_core import from_json

from mock_mcp.backend import MAX_RESULT, as_result, content_of, over_limit
from mock_mcp.events import Json
from mock_mcp.wire import messages

MAX_BYTES = 64 * 2**20
"""The largest message that is read at all. A result may come twice in one, as text and as structure."""

_SURROGATE = re.compile(r"(\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})|\\ud[89a-f][0-9a-f]{2}", re.I)
"""Half of a pair, unless the group matched: that is a whole pair, or an escaped backslash."""


def read_from_server(data: bytes) -> Json:
    """Empty for what is no message, such as a stray log line. Raises `messages.TooDeep`."""
    try:
        message = from_json(data)
    except ValueError as error:
        if messages.TooDeep.caused(error):
            raise messages.TooDeep from None
        message = None
        with suppress(ValueError):  # a server that cuts a text short may cut through a character
            text = data.decode(errors="replace")
            message = from_json(_SURROGATE.sub(lambda found: found[1] or "\ufffd", text))
    return message if isinstance(message, dict) else {}


def excess(result: Json, size: float = math.inf) -> str | None:
    """Why a result is too much, if it is. `size`, of the message that held it, may save measuring it.

    A mock world's text mirrors its structure. A server's may not, and it may add images and `_meta`.
    """
    parts = [
        as_result(part) if size > MAX_RESULT else {"structuredContent": part} for part in result.values()
    ]
    if problem := next(filter(None, map(over_limit, parts)), None):
        return problem
    if result.get("structuredContent") is None:  # the record then holds the text, parsed
        return over_limit({"structuredContent": content_of(result)})
    return None
