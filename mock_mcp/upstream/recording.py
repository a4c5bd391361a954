"""What a real server answered in an episode, kept so that a replay needs no server."""

from pydantic import Field

from mock_mcp.backend import ToolSpec, accepted, says_error
from mock_mcp.events import Effect, Json, Plain


class Question(Plain):
    method: str
    """An MCP method, `recall`, `probe`, `snapshot` or `catch_up`."""
    params: Json = {}
    """An idempotency key is given as its number, in order of first use."""
    writes: int
    """How many writes had been sent before it. The same question later may have another answer."""


class Entry(Question):
    result: Json | None = None
    error: Json | None = None
    effects: list[Effect] = []
    asked: list[tuple[Json, Json]] = Field([], exclude_if=lambda asked: not asked)
    """What the server asked the user, each with the answer."""
    tools: list[ToolSpec] | None = Field(None, exclude_if=lambda tools: tools is None)
    """The list of tools afterwards, if it had changed."""


class Recording(Plain):
    name: str
    policy: str = ""
    tools: list[ToolSpec] = []
    list_changed: bool = False
    passes: list[str] = []
    seconds: dict[int, float] = {}
    """By number, how long each call took."""
    entries: list[Entry] = []
    """Every answer of the server, also those that a fault kept from the agent."""


def taken(entry: Entry) -> bool:
    return entry.result is not None and accepted(entry.result) and not says_error(entry.result)
