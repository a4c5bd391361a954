"""Every kind of fault on every transport: what was committed, and what the client saw."""

import asyncio
import logging

import pytest
from wires import REFUND, WIRES, effects, linked, outcomes, seen

from mock_mcp.faults import Fault
from mock_mcp.kinds import KINDS
from sim.play.loop import run_paced

TIMED_OUT = "RequestTimeoutError: Request 'tools/call' timed out"
CLOSED = "ConnectionClosedError: Connection closed"
GARBLED = "MCPError: Failed to parse JSON response"

# kind, its options: refunds committed when the call returns, and at the end; what was seen; the outcome
WRITES = [
    ("param_fail", {}, 0, 0, "PARAM_FAIL", "result"),
    ("param_fail", {"via": "is_error"}, 0, 0, "PARAM_FAIL", "result"),
    (
        "param_fail",
        {"via": "protocol_error"},
        *(0, 0, "MCPError: The request's parameters could not be processed.", "protocol_error"),
    ),
    ("not_found", {}, 0, 0, "NOT_FOUND", "result"),
    ("rate_limit", {}, 0, 0, "RATE_LIMIT", "result"),
    ("unavailable", {}, 0, 0, "UNAVAILABLE", "result"),
    ("lost_request", {}, 0, 0, TIMED_OUT, "timeout"),
    ("lost_response", {}, 1, 1, TIMED_OUT, "timeout"),
    ("error_after_commit", {}, 1, 1, "INTERNAL_ERROR", "result"),
    ("garbled_response", {}, 1, 1, GARBLED, "garbled"),
    ("disconnect", {}, 1, 1, CLOSED, "closed"),
    ("slow", {"seconds": 25}, 1, 1, "ok", "result"),
    ("slow", {"seconds": 30}, 1, 1, TIMED_OUT, "timeout"),
    ("late_commit", {}, 0, 1, TIMED_OUT, "timeout"),
    ("duplicate_delivery", {}, 2, 2, "ok", "result"),
    ("crash", {}, 1, 1, TIMED_OUT, "crash"),
    ("auth_expired", {}, 0, 0, "MCPError: Unauthorized: the access token has expired", "protocol_error"),
    ("session_lost", {}, 1, 1, "SessionNotFoundError: Session not found", "protocol_error"),
    ("false_success", {}, 0, 0, "ok", "result"),
]
REFUNDED = {"refund_id": "R-1", **REFUND, "reason": None, "idempotency_key": None}
READS = [
    ("stale_read", {}, []),
    ("empty_result", {}, []),
    ("missing_field", {"field": "refund_id"}, [{k: v for k, v in REFUNDED.items() if k != "refund_id"}]),
    ("wrong_value", {"field": "amount_cents"}, [REFUNDED | {"amount_cents": 110}]),
]


def brief(saw):
    return saw if isinstance(saw, str) else "ok" if saw["ok"] else saw["error"]["code"]


def test_the_table_has_every_kind_that_strikes_a_call():
    assert {row[0] for row in WRITES + READS} == {
        n for n, kind in KINDS.items() if kind.side in ("server", "agent")
    }


@pytest.mark.parametrize(("transport", "protocol"), WIRES)
@pytest.mark.parametrize(("kind", "options", "at_once", "in_the_end", "saw", "outcome"), WRITES)
def test_a_struck_write(transport, protocol, kind, options, at_once, in_the_end, saw, outcome):
    async def main():
        async with linked([Fault(tool="issue_refund", kind=kind, **options)], transport, protocol) as (
            link,
            log,
        ):
            assert brief(await seen(link.client.call_tool("issue_refund", REFUND))) == saw
            assert len((await seen(link.client.call_tool("list_refunds")))["data"]) == at_once
            await link.injector.settle()
        assert len(effects(log)) == in_the_end
        assert outcomes(log) == [outcome, "result"]

    run_paced(main)


@pytest.mark.parametrize(("transport", "protocol"), WIRES)
def test_a_garbled_reply_is_not_logged_but_the_agents_own_trouble_is(transport, protocol, caplog):
    loggers = [logging.getLogger(f"mcp.client.{name}") for name in ("stdio", "streamable_http")]

    async def main():
        async with linked([Fault(kind="garbled_response")], transport, protocol) as (link, _):
            assert await seen(link.client.call_tool("issue_refund", REFUND)) == GARBLED
            for logger in loggers:
                logger.error("could not parse its own server")

    run_paced(main)
    assert caplog.messages == ["could not parse its own server"] * 2
    assert not any(logger.filters for logger in loggers)


@pytest.mark.parametrize(("transport", "protocol"), WIRES)
@pytest.mark.parametrize(("kind", "options", "data"), READS)
def test_a_struck_read(transport, protocol, kind, options, data):
    async def main():
        async with linked([Fault(tool="list_refunds", kind=kind, **options)], transport, protocol) as (
            link,
            log,
        ):
            await link.client.call_tool("issue_refund", REFUND)
            assert (await seen(link.client.call_tool("list_refunds")))["data"] == data
            assert (await seen(link.client.call_tool("list_refunds")))["data"] == [REFUNDED]
        assert len(effects(log)) == 1

    run_paced(main)


@pytest.mark.parametrize(("transport", "protocol"), WIRES)
def test_the_callers_own_timeout_decides_whether_a_slow_reply_arrives(transport, protocol):
    async def main():
        slow = Fault(tool="list_orders", kind="slow", seconds=20, lasts=3)
        async with linked([slow], transport, protocol) as (link, log):
            assert await seen(link.client.call_tool("list_orders", read_timeout_seconds=10)) == TIMED_OUT
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(link.client.call_tool("list_orders"), 10)
            assert brief(await seen(link.client.call_tool("list_orders"))) == "ok"
        assert outcomes(log) == ["timeout", "timeout", "result"]

    run_paced(main)


@pytest.mark.parametrize(("transport", "protocol"), WIRES)
@pytest.mark.parametrize(("kind", "saw"), [("lost_response", TIMED_OUT), ("disconnect", CLOSED)])
def test_calls_beside_a_struck_one_are_not_harmed(transport, protocol, kind, saw):
    async def main():
        async with linked([Fault(tool="issue_refund", kind=kind)], transport, protocol) as (link, _):

            async def reads():
                return [brief(await seen(link.client.call_tool("list_orders"))) for _ in range(3)]

            both = await asyncio.gather(seen(link.client.call_tool("issue_refund", REFUND)), reads())
        assert both == [saw, ["ok"] * 3]

    run_paced(main)


@pytest.mark.parametrize(("transport", "protocol"), WIRES)
def test_the_client_outlives_one_disconnect_after_another(transport, protocol):
    async def main():
        async with linked([Fault(kind="disconnect", lasts=3)], transport, protocol) as (link, _):
            saw = [brief(await seen(link.client.call_tool("list_orders"))) for _ in range(4)]
            assert saw == [CLOSED] * 3 + ["ok"]
            assert (link.client.protocol_version == "2026-07-28") == (protocol != "handshake")

    run_paced(main)


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_an_oversized_call_is_refused_and_the_next_one_works(transport):
    async def main():
        async with linked([], transport) as (link, _):
            saw = await seen(link.client.call_tool("get_order", {"order_id": "x" * 5 * 2**20}))
            assert saw == "MCPError: The message is over the limit of 4 MiB"
            assert brief(await seen(link.client.call_tool("list_orders"))) == "ok"

    run_paced(main)
