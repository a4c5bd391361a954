"""Which calls a fault strikes, and what the ledger then says."""

import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from wires import REFUND, effects

from mock_mcp.backend import content_of
from mock_mcp.draws import Draws
from mock_mcp.errors import BadInput
from mock_mcp.events import FaultFired, Log
from mock_mcp.faults import Fault
from mock_mcp.injector import Injector
from mock_mcp.instance import WorldInstance, WorldSettings
from mock_mcp.kinds import KINDS
from mock_mcp.shop import world

ORDER, LIST, WRITE = ("get_order", {"order_id": "A-1001"}), ("list_refunds", {}), ("issue_refund", REFUND)


def played(faults, calls, seed=0, keys="replayed", live=False):
    """Each call is a turn of its own. Gives the injector and the deliveries."""
    log = Log()
    shop = WorldInstance(world, log, WorldSettings(keys=keys))
    injector = Injector(shop, log, [Fault(**fault) for fault in faults], Draws(seed), live=live)

    async def main():
        deliveries = []
        for log.turn, call in enumerate(calls, 1):
            deliveries.append((await injector.call(*call))[1])
        return deliveries

    return injector, asyncio.run(main())


def struck(faults, calls, **options):
    log = played(faults, calls, **options)[0].log
    return [event.call for event in log.events if isinstance(event, FaultFired)]


@pytest.mark.parametrize(
    ("aim", "calls"),
    [
        ({}, [1]),
        ({"tool": "issue_refund"}, [3]),
        ({"tool": "*_refund*", "call": [1, 3]}, [2, 5]),
        ({"call": 2, "lasts": 3}, [2, 3, 4]),
        ({"tool": "list_*", "lasts": "forever"}, [2, 5]),
        ({"args": {"amount_cents": 100}, "call": 2}, [6]),
        ({"turn": [4, 5], "call": 2}, [5]),
        ({"rate": 1}, [1, 2, 3, 4, 5, 6]),
        ({"rate": 0}, []),
    ],
)
def test_a_fault_strikes_the_calls_it_is_aimed_at(aim, calls):
    assert struck([{"kind": "unavailable", **aim}], [ORDER, LIST, WRITE] * 2) == calls


def test_a_rate_follows_the_seed_and_not_the_calls_of_other_tools():
    faults = [{"kind": "unavailable", "tool": "list_refunds", "rate": 0.3}]
    alone = struck(faults, [LIST] * 200)
    assert 40 < len(alone) < 80 and alone != struck(faults, [LIST] * 200, seed=1)
    assert [call // 2 for call in struck(faults, [ORDER, LIST] * 200)] == alone


def test_a_late_commit_defeats_a_read_back():
    _, deliveries = played([{"kind": "late_commit"}], [WRITE, LIST, LIST, LIST])
    assert [len(content_of(delivery.reply)["data"]) for delivery in deliveries[1:]] == [0, 0, 1]


@pytest.mark.parametrize(
    ("keys", "sent", "by"),
    [
        ("replayed", {"idempotency_key": "a"}, ["agent"]),
        ("rejected", {"idempotency_key": "a"}, ["agent"]),
        ("replayed", {}, ["agent", "agent"]),
        ("none", {}, ["agent", "server"]),
    ],
)
def test_a_second_delivery_is_the_servers_only_if_no_key_could_have_stopped_it(keys, sent, by):
    injector, _ = played([{"kind": "duplicate_delivery"}], [("issue_refund", REFUND | sent)], keys=keys)
    assert [effect.by for effect in effects(injector.log)] == by


@pytest.mark.parametrize(
    ("fault", "calls"),
    [
        ({"kind": "stale_read"}, [LIST]),
        ({"kind": "stale_read"}, [WRITE, ORDER]),
        ({"kind": "stale_read"}, [WRITE, ("no_such_tool", {})]),
        ({"kind": "empty_result"}, [LIST]),
        ({"kind": "missing_field", "field": "colour"}, [ORDER]),
        ({"kind": "wrong_value"}, [("get_order", {"order_id": "none"})]),
    ],
)
def test_a_data_fault_that_changes_nothing_has_not_fired(fault, calls):
    assert struck([fault], calls) == []


def test_a_very_slow_reply_is_a_timeout_unless_the_client_is_live():
    slow = [{"kind": "slow", "seconds": 3600}]
    injector, (delivery,) = played(slow, [LIST])
    assert delivery.fate == "withheld" and (injector.backend.now - world.start).total_seconds() == 31
    assert played(slow, [LIST], live=True)[1][0].delay == 3600


def test_a_model_error_counts_model_calls_only():
    injector, (delivery,) = played([{"kind": "model_error", "call": 2}], [LIST])
    assert delivery.fate == "delivered"
    assert [bool(injector.model_fault()) for _ in range(3)] == [False, True, False]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.sampled_from(sorted(KINDS)), st.text("0123456789+%.-e:naif²", max_size=5))
def test_a_fault_from_the_command_line_is_refused_or_reads_back_the_same(kind, when):
    try:
        fault = Fault.parse(f"get_*:{kind}:{when}")
    except BadInput as error:
        assert "TOOL:KIND" in str(error)
    else:
        assert str(Fault.parse(str(fault))) == str(fault)
