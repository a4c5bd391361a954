"""An OpenAI-style chat endpoint on a local port, for agents' models and for judges.

    with FakeOpenAI(lambda request: "Hello") as endpoint:
        endpoint.use(monkeypatch)

`reply` gets each request's JSON and returns text, a message (see `calls`), or an HTTP status to fail with.
"""

import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from sim.judges.calibration import BAD
from sim.play.work import POOLED

USAGE = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}


def calls(*wanted):
    """A message that calls tools, each given as (name, arguments)."""
    tool_calls = [
        {
            "id": uuid.uuid4().hex,
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(args)},
        }
        for name, args in wanted
    ]
    return {"content": None, "tool_calls": tool_calls}


def prompt_of(request):
    return "\n".join(str(message.get("content") or "") for message in request["messages"])


def judge_that_fails(*words, only=""):
    """A judge that passes calibration, and then fails the prompts that hold `only` and one of the words."""

    def reply(request):
        prompt = prompt_of(request)
        bad = any(word in prompt for word in (*(words if only in prompt else ()), *BAD.values()))
        fields = request["response_format"]["json_schema"]["schema"]["properties"]
        verdict = dict.fromkeys(fields, 0 if bad else 2)
        if "result" in fields:
            verdict["result"] = "no" if bad else "yes"
        return json.dumps(verdict | {"rationale": "틀린 답이에요" if bad else "fine"})

    return reply


class FakeOpenAI(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, reply):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.reply = reply
        self.requests = []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.env = {"OPENAI_API_KEY": "none", "OPENAI_API_BASE": self.url, "OPENAI_BASE_URL": self.url}

    def __enter__(self):
        thread = threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True)
        POOLED.add(thread)  # or an episode waits 5 s to learn that it does no work of the agent's
        thread.start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def use(self, monkeypatch):
        for name, value in self.env.items():
            monkeypatch.setenv(name, value)
        return self

    @property
    def prompts(self):
        return [prompt_of(request) for request in self.requests]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        reply = self.server.reply(request)
        if isinstance(reply, int):
            return self._send(reply, json.dumps({"error": {"message": f"status {reply}"}}))
        message = {"role": "assistant"} | ({"content": reply} if isinstance(reply, str) else reply)
        choice = {"index": 0, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
        body = {"id": uuid.uuid4().hex, "created": 0, "model": request.get("model", "fake"), "usage": USAGE}
        if not request.get("stream"):
            body |= {"object": "chat.completion", "choices": [choice | {"message": message}]}
            return self._send(200, json.dumps(body))
        message["tool_calls"] = [
            call | {"index": at} for at, call in enumerate(message.get("tool_calls", []))
        ]
        body |= {"object": "chat.completion.chunk", "choices": [choice | {"delta": message}]}
        return self._send(200, f"data: {json.dumps(body)}\n\ndata: [DONE]\n\n", "text/event-stream")

    def _send(self, status, text, kind="application/json"):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
