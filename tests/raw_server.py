"""An MCP server with no SDK, for results that none would send. Run it: raw_server.py [json|events]."""

import json
import sys
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOOL = {
    "name": "put",
    "inputSchema": {"type": "object", "properties": {"shape": {}, "size": {}}},
    "annotations": {"readOnlyHint": False},
}
AS_TASK = TOOL | {"name": "export", "execution": {"taskSupport": "required"}}
SHAPES = {
    "text": '{"content":[{"type":"text","text":"LONG"}]}',
    "image": '{"content":[{"type":"image","mimeType":"image/png","data":"LONG"}]}',
    "structure": '{"content":[],"structuredContent":{"a":"LONG"}}',
    "deep": '{"content":[],"structuredContent":{"a":DEEP}}',
    "deep_text": '{"content":[{"type":"text","text":"DEEP"}]}',
    "deep_meta": '{"content":[],"_meta":{"a":DEEP}}',
    "no_content": '{"content":null}',
    "nan": '{"content":[],"structuredContent":{"a":NaN}}',
    "half_character": r'{"content":[{"type":"text","text":"\ud83d"}]}',
    "half_character_within": r'{"content":[{"type":"text","text":"[\"\\ud83d\"]"}]}',
}


def result(shape, size=0):
    if "DEEP" in SHAPES[shape]:
        return SHAPES[shape].replace("DEEP", "[" * size + "]" * size)
    return SHAPES[shape].replace("LONG", "A" * size)


def response(request):
    if "id" not in request:
        return ""
    head, params = f'"jsonrpc":"2.0","id":{json.dumps(request["id"])}', request.get("params", {})
    match request["method"]:
        case "initialize":
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "raw", "version": "1"}}
            found = json.dumps(about | {"protocolVersion": params["protocolVersion"]})
        case "tools/list":
            found = json.dumps({"tools": [TOOL, AS_TASK]})
        case "tools/call" if "task" in params:
            found = json.dumps({"task": {"taskId": "7", "status": "working"}})
        case "tasks/result":
            found = json.dumps({"content": [{"type": "text", "text": f"task {params['taskId']} is done"}]})
        case "tools/call":
            found = result(**params["arguments"])
        case _:
            return f'{{{head},"error":{{"code":-32601,"message":"Method not found"}}}}'
    return f'{{{head},"result":{found}}}'


class Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_POST(self):
        text = response(json.loads(self.rfile.read(int(self.headers["content-length"]))))
        events = text and sys.argv[1] == "events"
        body = (f"data: {text}\n\n" if events else text).encode()
        self.send_response(200 if text else 202)
        self.send_header("content-type", "text/event-stream" if events else "application/json")
        self.send_header("content-length", len(body))
        self.send_header("x-client-port", self.client_address[1])
        self.end_headers()
        self.wfile.write(body)

    def handle(self):
        with suppress(OSError):  # the client has had enough
            super().handle()

    def log_message(self, *words):
        pass


if __name__ == "__main__":
    if sys.argv[1:]:
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        print(f"http://127.0.0.1:{server.server_port}/mcp", flush=True)
        server.serve_forever()
    for line in sys.stdin:
        print(response(json.loads(line)), flush=True)
