"""What a server sends beyond the limits is refused, live, from a recording and behind the proxy."""

import json
from contextlib import contextmanager
from subprocess import PIPE

import httpx2
import pytest
import raw_server
from servers import RAW, SIM, listening, running, saved
from wires import linked, seen

from mock_mcp.upstream.limits import read_from_server
from mock_mcp.upstream.recording import Recording
from sim.play.loop import run_paced

LONG, DEEP = "more than 16,000,000 characters", "nested more than 64 deep"
TOO_MUCH = [
    *((shape, 16_000_001, LONG) for shape in ("text", "image", "structure")),
    *((shape, 65, DEEP) for shape in ("deep", "deep_text", "deep_meta")),
]
UNREADABLE = [("deep", 100_000, "nested more than 200 deep"), ("text", 65 * 2**20, "the limit of 64 MiB")]
ODD = ["no_content", "nan", "half_character", "half_character_within"]


@contextmanager
def raw_world(way):
    if way == "stdio":
        yield {"command": RAW}
    else:
        with running([*RAW, way], stdout=PIPE) as process:
            yield {"url": process.stdout.readline().strip(), "reset": []}


def put(world, shape, size, recording=None):
    """Calls twice, as an agent that retries does. Gives why the episode broke, and its recording."""

    async def main():
        async with linked(world=world, recording=recording) as (link, _):
            for _ in range(2):
                await seen(link.client.call_tool("put", {"shape": shape, "size": size}))
        return link.injector.broken, link.recording

    return run_paced(main)


def request(shape, size=0):
    params = {"name": "put", "arguments": {"shape": shape, "size": size}}
    return {"jsonrpc": "2.0", "id": shape, "method": "tools/call", "params": params}


@pytest.mark.parametrize("way", ["stdio", "json", "events"])
def test_a_live_answer_over_a_limit_breaks_the_episode_and_is_not_kept(way):
    with raw_world(way) as world:
        assert put(world, "deep", 63)[0] is None
        for shape, size, problem in UNREADABLE + (TOO_MUCH if way == "stdio" else TOO_MUCH[-1:]):
            broken, recording = put(world, shape, size)
            assert problem in broken and not recording.entries


@pytest.mark.parametrize(("shape", "size", "problem"), TOO_MUCH)
def test_a_recorded_answer_over_a_limit_breaks_the_replay(shape, size, problem):
    params, result = request(shape, size)["params"], json.loads(raw_server.result(shape, size))
    entry = {"method": "tools/call", "params": params, "writes": 0, "result": result}
    assert problem in put({"command": ["unused"]}, shape, size, Recording(name="raw", entries=[entry]))[0]


def check_the_proxy(ask, out, refusals):
    for shape in ODD:
        assert ask(request(shape)) == raw_server.response(request(shape))
    assert [effect["data"]["shape"] for effect in saved(out, "effect")] == ODD
    for shape, size, problem in refusals:
        refusal = json.loads(ask(request(shape, size)))
        assert refusal["id"] == shape and problem in refusal["error"]["message"]
    assert out.stat().st_size < 10_000


@pytest.mark.parametrize("last", UNREADABLE)
@pytest.mark.slow
def test_the_proxy_passes_a_commands_odd_results_and_refuses_excessive_ones(tmp_path, last):
    out = tmp_path / "calls.jsonl"
    with running([*SIM, "proxy", "--out", out, "--", *RAW], stdin=PIPE, stdout=PIPE) as proxy:

        def ask(message):
            print(json.dumps(message), file=proxy.stdin, flush=True)
            return proxy.stdout.readline().strip()

        check_the_proxy(ask, out, [*TOO_MUCH[2:4], last])
        assert proxy.wait(30) == 3


@pytest.mark.parametrize("way", ["json", "events"])
@pytest.mark.slow
def test_so_does_the_proxy_of_a_url_and_it_keeps_its_connection(tmp_path, way):
    out = tmp_path / "calls.jsonl"
    with (
        raw_world(way) as world,
        listening("proxy", world["url"], "--out", out) as (_, url),
        httpx2.Client(trust_env=False, timeout=30) as http,
    ):

        def ask(message):
            return http.post(url, json=message).text.removeprefix("data: ").strip()

        check_the_proxy(ask, out, TOO_MUCH[2:4] + UNREADABLE)
        ports = {http.post(url, json=request("text")).headers["x-client-port"] for _ in range(20)}
        assert len(ports) <= 3


def test_half_a_character_costs_only_itself():
    assert read_from_server(rb'{"a": "\ud83d\ude00 \ud83d \\ud83d"}') == {"a": "😀 \ufffd \\ud83d"}
