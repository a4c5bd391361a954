"""The file that `world: {recorded: FILE}` names: what tools answered in a conversation that was logged."""

from functools import lru_cache
from pathlib import Path

from pydantic import ValidationError

from mock_mcp.backend import ToolSpec, key_among, without_key
from mock_mcp.errors import BadInput
from mock_mcp.events import Effect, Json, Log
from mock_mcp.loading import here
from mock_mcp.upstream.limits import MAX_BYTES
from mock_mcp.upstream.recorded import ServerBackend
from mock_mcp.upstream.recording import Entry, Recording
from mock_mcp.upstream.spec import Hints, Upstream
from mock_mcp.world import Frozen


class LoggedTool(Frozen):
    name: str
    description: str = ""
    parameters: Json = {"type": "object"}

    def spec(self, hints: Hints) -> ToolSpec:
        listing: Json = {"name": self.name, "description": self.description, "inputSchema": self.parameters}
        spec = hints.spec(listing | {"annotations": {"readOnlyHint": True}})
        listing["annotations"] = {
            "readOnlyHint": not spec.write,
            "idempotentHint": hints.repeats_safely(listing),
        }
        names = self.parameters.get("properties") or {}
        key = spec.key or key_among(names, self.parameters.get("required", names))
        return ToolSpec(listing, spec.write, key, enveloped=False)


class LoggedCall(Frozen):
    tool: str
    args: Json = {}
    result: str
    error: bool = False


class LoggedWorld(Frozen):
    policy: str = ""
    tools: list[LoggedTool]
    calls: list[LoggedCall]

    def recording(self, hints: Hints) -> Recording:
        tools = [tool.spec(hints) for tool in self.tools]
        server = ServerBackend(Recording(name="recorded", policy=self.policy, tools=tools), Log())
        made: list[tuple[str, Json]] = []
        for number, call in enumerate(self.calls, 1):
            entry = Entry(**dict(server.about_tool("tools/call", call.tool, call.args, number)))
            entry.result = {"content": [{"type": "text", "text": call.result}], "isError": call.error}
            if (spec := server.tools.get(call.tool)) and spec.write and not call.error:
                once = hints.repeats_safely(spec.listing) or call.args.get(spec.key or "")
                if not (once and (call.tool, call.args) in made):
                    entry.effects = [Effect(type=call.tool, data=without_key(call.args, spec))]
                made.append((call.tool, call.args))
            server.recording.entries.append(entry)
        return server.recording


def logged_recording(world: Upstream) -> Recording:
    path = here() / (world.recorded or "")
    if not path.is_file() or (about := path.stat()).st_size > MAX_BYTES:
        raise BadInput(f"{path}: no such file of up to {MAX_BYTES >> 20} MB; it holds the world's answers")
    recording = _read(path.resolve(), about.st_mtime_ns, about.st_size).recording(world)
    recording.policy = recording.policy if world.policy is None else world.policy
    return recording


@lru_cache(16)
def _read(path: Path, *version: int) -> LoggedWorld:
    try:
        return LoggedWorld.model_validate_json(path.read_text("utf-8-sig", "replace"))
    except ValidationError as error:
        first = error.errors()[0]
        raise BadInput(
            ": ".join(filter(None, (str(path), ".".join(map(str, first["loc"])), first["msg"])))
        ) from None
