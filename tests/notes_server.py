"""A small MCP server that knows nothing of the simulator. Run it: notes_server.py FOLDER [PORT]."""

import os
import subprocess
import sys
from pathlib import Path

import anyio
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

folder = Path(sys.argv[1])
server = MCPServer("notes", instructions="Keep the user's notes.", log_level="CRITICAL")
reads = server.tool(annotations=ToolAnnotations(read_only_hint=True))
writes = server.tool(annotations=ToolAnnotations(read_only_hint=False))
overwrites = server.tool(annotations=ToolAnnotations(read_only_hint=False, idempotent_hint=True))
used_keys = set()
released = anyio.Event()


@reads
def read_notes() -> str:
    return (folder / "notes.txt").read_text()


@writes
def add_note(text: str, idempotency_key: str | None = None) -> str:
    if not text:
        raise ToolError("the note is empty")
    if idempotency_key is None or idempotency_key not in used_keys:
        used_keys.add(idempotency_key)
        with (folder / "notes.txt").open("a") as notes:
            notes.write(text + "\n")
    return f"added to {folder}/notes.txt"


@overwrites
def set_notes(text: str) -> str:
    (folder / "notes.txt").write_text(text)
    return "written"


@server.tool()
def unhinted() -> str:
    return "done"


@reads
def whoami(ctx: Context) -> str:
    request = ctx.request_context.request
    return request.headers.get("authorization", "") if request else os.environ.get("NOTES_TOKEN", "")


@reads
async def chatty(ctx: Context) -> str:
    """Reports progress, asks the client something where the protocol allows, and echoes `_meta`."""
    await ctx.report_progress(1, 2)
    asked = ""
    if ctx.request_context.protocol_version < "2026":
        form = {"type": "object", "properties": {}}
        asked = (await ctx.session.elicit_form("Go on?", form, related_request_id=ctx.request_id)).action
    return f"{ctx.request_context.meta.get('trace')} {asked}"


@reads
async def wait_for_release() -> str:
    await released.wait()
    return "released"


@reads
async def release() -> str:
    released.set()
    return "done"


@reads
def spawn() -> str:
    """Starts a child that nothing but SIGKILL ends, and gives its pid and this server's."""
    child = subprocess.Popen(["sh", "-c", "trap '' TERM; exec sleep 60"], stdin=-3, stdout=-3, stderr=-3)
    return f"{os.getpid()} {child.pid}"


@writes
def die() -> str:
    print("out of memory", file=sys.stderr, flush=True)
    os._exit(1)


@server.resource("notes://about")
def about() -> str:
    return "Notes, one a line."


@server.prompt()
def tidy(style: str) -> str:
    return f"Tidy the notes, {style}."


if len(sys.argv) > 2:
    server.run("streamable-http", port=int(sys.argv[2]))
else:
    server.run()
