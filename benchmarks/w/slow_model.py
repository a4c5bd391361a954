"""An OpenAI-style endpoint on loopback that plays workload W at SECONDS a reply. It prints its port."""

import asyncio
import json
import re
import sys

from workload import move


async def serve(reader, writer):
    while not reader.at_eof():
        try:
            head = await reader.readuntil(b"\r\n\r\n")
        except (asyncio.IncompleteReadError, ConnectionError):
            break
        body = await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1]))
        replies = sum(message["role"] == "assistant" for message in json.loads(body)["messages"])
        step = move(min(replies, 8))  # A fault can add a message; past W's last reply, answer again.
        message = {"role": "assistant", "content": step}
        if not isinstance(step, str):
            function = {"name": step[0], "arguments": json.dumps(step[1])}
            message |= {
                "content": None,
                "tool_calls": [{"id": f"c{replies}", "type": "function", "function": function}],
            }
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
        reply = json.dumps({"id": f"r{replies}", "model": "w", "choices": [choice], "usage": usage}).encode()
        await asyncio.sleep(float(sys.argv[1]))
        writer.write(
            b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s"
            % (len(reply), reply)
        )
    writer.close()


async def main():
    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


asyncio.run(main())
