"""`ctx.mcp_url`, as a client that the agent brings sees it."""

import asyncio
import json

import httpx2
import pytest
from mcp import Client
from wires import REFUND, effects, linked, outcomes, seen

from mock_mcp.draws import Draws
from mock_mcp.errors import BadInput
from mock_mcp.events import Log
from mock_mcp.faults import Fault
from mock_mcp.wire.host import HttpHost
from sim.play.connect import open_network
from sim.play.loop import run_paced
from sim.play.pace import Pace
from sim.scenario.model import Scenario
from sim.settings import Settings

HEADERS = {"accept": "application/json, text/event-stream", "content-type": "application/json"}
CALL = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "tools/call",
    "params": {"name": "issue_refund", "arguments": REFUND},
}


async def post(url, content=None, **headers):
    async with httpx2.AsyncClient(trust_env=False, verify=False, timeout=30) as http:
        return await http.post(url, content=content or json.dumps(CALL), headers=HEADERS | headers)


@pytest.mark.parametrize("mode", ["legacy", "2026-07-28"])
@pytest.mark.parametrize(
    ("hold", "timeout", "error", "outcome"),
    [(60, 0.5, "RequestTimeoutError", "timeout"), (0.05, 60, "ConnectionClosedError", "closed")],
)
def test_a_withheld_reply_ends_in_the_clients_timeout_or_a_close(mode, hold, timeout, error, outcome):
    async def main():
        async with linked([Fault(kind="lost_response")], hold=hold) as (link, log):
            ended = asyncio.Event()
            link.injector.on_end = lambda call: ended.set()
            async with Client(link.url(), mode=mode) as client:
                assert (await seen(client.call_tool("issue_refund", REFUND, timeout))).startswith(error)
                await ended.wait()
                assert len((await seen(client.call_tool("list_refunds")))["data"]) == 1
        assert outcomes(log) == [outcome, "result"]

    run_paced(main)


def test_a_garbled_body_is_the_first_half_and_a_disconnect_breaks_the_connection():
    async def main():
        async with linked([Fault(kind="garbled_response"), Fault(kind="disconnect", call=2)]) as (link, log):
            half = (await post(link.url())).text
            with pytest.raises(httpx2.RemoteProtocolError):
                await post(link.url())
            whole = (await post(link.url())).text
        assert len(half) == len(whole) // 2 and half[:40] == whole[:40]
        assert len(effects(log)) == 3

    run_paced(main)


def test_what_is_oversized_malformed_or_from_elsewhere_is_refused_and_the_server_lives_on():
    async def endless():
        for _ in range(80):
            yield b" " * 2**16

    async def main():
        async with linked() as (link, log):
            url = link.url()
            refusals = [
                (413, await post(url, b" " * 5 * 2**20)),
                (413, await post(url, endless())),
                (400, await post(url, b'{"jsonrpc": ')),
                (400, await post(url, b"\xff\xfe")),
                (400, await post(url, b"[" * 100_000)),
                (400, await post(url, b"[]")),
                (400, await post(url, b'{"hello": 1}')),
                (404, await post(url.replace("/mcp", "x/mcp"))),
            ]
            assert [
                (response.status_code, bool(response.json()["error"]["message"])) for _, response in refusals
            ] == [(status, True) for status, _ in refusals]
            assert (await post(url, host="other.example")).status_code == 421
            assert (await post(url, origin="https://other.example")).status_code == 403
            assert not log.events
            assert (await post(url, origin="http://localhost:6274")).status_code == 200

    run_paced(main)


def test_episodes_share_a_server_and_nothing_else():
    async def main():
        scenario, logs = Scenario(id="T", world="shop", turns=[{"user": "hello"}]), [Log(), Log()]
        async with (
            open_network(Settings()) as network,
            network.connect(scenario, logs[0], Draws(), Pace()) as a,
        ):
            async with network.connect(scenario, logs[1], Draws(), Pace()) as b:
                first, second = await asyncio.to_thread(a.url), b.url()
                assert first == a.url() != second
                assert httpx2.URL(first).port == httpx2.URL(second).port
                await post(second)
            assert (await post(second)).status_code == 404
        assert [len(effects(log)) for log in logs] == [0, 1]

    run_paced(main)


def test_any_address_but_loopback_needs_a_token():
    with pytest.raises(BadInput, match="needs a token"):
        HttpHost("0.0.0.0")
