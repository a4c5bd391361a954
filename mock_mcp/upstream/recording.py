"""What a real server answered in an episode, kept so that a replay needs no server."""

from mock_mcp.backend import ToolSpec
from mock_mcp.events import Effect, Json, Plain


class Question(Plain):
    method: str
    """An MCP method, `recall`, `snapshot` or `catch_up`."""
    params: Json = {}
    """An idempotency key is given as its number, in order of first use."""
    writes: int
    """How many writes had been sent before it. The same question later may have another answer."""


class Entry(Question):
    result: Json | None = None
    error: Json | None = None
    effects: list[Effect] = []


class Recording(Plain):
    name: str
    policy: str = ""
    tools: list[ToolSpec] = []
    passes: list[str] = []
    entries: list[Entry] = []
    """Every answer of the server, also those that a fault kept from the agent."""
