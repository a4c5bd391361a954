"""A server on the official SDK that uses the protocol's less common parts.

Its argument is `handshake` or `2026-07-28` for stdio, or `http` for both eras.
"""

import socket
import sys

import anyio
import uvicorn
from mcp import types
from mcp.server.lowlevel import NotificationOptions, Server
from mcp.server.stdio import stdio_server
from mcp.server.streamable_http import EventMessage, EventStore
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged
from mcp.shared.message import SessionMessage

TEXT = {"type": "string"}
COUNTED = {
    "type": "object",
    "properties": {"notes": {"type": "array"}, "status": {"enum": ["fine"]}, "owner": TEXT},
    "required": ["notes", "status"],
}
notes, unlocked, cancelled, bus = [], [], [], InMemorySubscriptionBus()


def tool(name, hints, required=(), more=None, **properties):
    schema = {"type": "object", "properties": properties, "required": list(required)}
    return types.Tool(
        name=name, input_schema=schema, annotations=types.ToolAnnotations(**hints), **more or {}
    )


def tools():
    reads, writes = {"read_only_hint": True}, {"read_only_hint": False}
    return [
        tool("add_note", {"destructive_hint": False}, ["text"], text=TEXT),
        tool("list_notes", reads, more={"output_schema": COUNTED}),
        tool("secret_note", writes, text=TEXT) if unlocked else tool("login", reads, ["user"], user=TEXT),
        tool("pay", writes, form=TEXT),
        tool("query", reads, ["region"], region=TEXT | {"x-mcp-header": "Region"}),
        tool("admin.echo", reads, config={}, run_manager={}, self={}),
        tool("statement", reads),
        tool("slow_note", writes, seconds={"type": "number"}),
        tool("polled_note", writes),
        tool("cancelled", reads),
        tool("wipe", {}),
    ]


async def list_tools(ctx, params):
    """Its first cursor is the empty text, and its last page names itself as the next."""
    pages = {None: (slice(2), ""), "": (slice(2, 4), "last"), "last": (slice(4, None), "last")}
    page, following = pages[params.cursor if params else None]
    return types.ListToolsResult(tools=tools()[page], next_cursor=following)


def said(text, **more):
    return types.CallToolResult(content=[types.TextContent(text=str(text))], **more)


async def pay(ctx, params):
    field = (params.arguments or {}).get("form", "sure")
    fields = {field: {"type": "boolean"} if field == "sure" else TEXT}
    form = {"type": "object", "properties": fields, "required": [field]}
    if ctx.protocol_version < "2026":
        answer = await ctx.session.elicit_form("Pay now?", form, related_request_id=ctx.request_id)
    elif params.request_state == "asked":
        answer = params.input_responses["q"]
    else:
        asked = types.ElicitRequestFormParams(message="Pay now?", requested_schema=form)
        questions = {"q": types.ElicitRequest(params=asked)}
        return types.InputRequiredResult(input_requests=questions, request_state="asked")
    if answer.action != "accept":
        return said("Very well.")
    notes.append(f"paid {answer.content[field]}")
    return said(notes[-1])


async def call_tool(ctx, params):
    args = params.arguments or {}
    match params.name:
        case "add_note" | "secret_note":
            if not args.get("text"):
                return said("Error: there is no text")
            notes.append(str(args["text"]))
        case "list_notes":
            return said(notes, structured_content={"notes": notes, "status": "fine", "owner": "ada"})
        case "login":
            unlocked.append(True)
            if ctx.protocol_version < "2026":
                await ctx.session.send_tool_list_changed()
            await bus.publish(ToolsListChanged())
        case "pay":
            return await pay(ctx, params)
        case "query" | "admin.echo":
            return said(f"got {sorted(args.items())}")
        case "statement":
            inside = types.TextResourceContents(uri="file:///may.txt", text="balance 4321")
            blocks = [
                types.EmbeddedResource(resource=inside),
                types.ImageContent(data="aGk=", mime_type="image/png"),
                types.ResourceLink(name="June", uri="file:///june.txt"),
            ]
            return types.CallToolResult(content=blocks, structured_content={"month": "May"})
        case "slow_note":
            try:
                await ctx.session.report_progress(0)
                await anyio.sleep(args["seconds"])
            except anyio.get_cancelled_exc_class():
                cancelled.append(True)
                raise
            notes.append("slow")
        case "polled_note":
            await ctx.close_sse_stream()
            notes.append("polled")
        case "cancelled":
            return said(len(cancelled))
        case "wipe":
            sys.exit("nobody may call this")
    return said("done")


class Events(EventStore):
    def __init__(self):
        self.events = []

    async def store_event(self, stream_id, message):
        self.events.append((stream_id, message))
        return str(len(self.events))

    async def replay_events_after(self, last_event_id, send_callback):
        stream, _ = self.events[int(last_event_id) - 1]
        for number, (other, message) in enumerate(self.events, 1):
            if number > int(last_event_id) and other == stream and message:
                await send_callback(EventMessage(message, str(number)))
        return stream


async def over_stdio():
    async with stdio_server() as (incoming, outgoing):
        if sys.argv[1] == "handshake":  # the SDK would take the first request for a choice of era
            probe = (await incoming.receive()).message
            error = types.ErrorData(code=types.METHOD_NOT_FOUND, message="Method not found")
            await outgoing.send(SessionMessage(types.JSONRPCError(jsonrpc="2.0", id=probe.id, error=error)))
        options = server.create_initialization_options(NotificationOptions(tools_changed=True))
        await server.run(incoming, outgoing, options)


server = Server(
    "Spec Server",
    on_list_tools=list_tools,
    on_call_tool=call_tool,
    on_subscriptions_listen=ListenHandler(bus),
)
if sys.argv[1] == "http":
    listening = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listening.getsockname()[1]}/mcp", flush=True)
    app = server.streamable_http_app(event_store=Events(), retry_interval=10)
    uvicorn.Server(uvicorn.Config(app, log_level="critical", timeout_graceful_shutdown=0)).run([listening])
else:
    anyio.run(over_stdio)
