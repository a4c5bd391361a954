"""The ledger against the state, under random calls, waits, faults and idempotency keys."""

import asyncio
import collections

import pytest
from counter import Counter
from hypothesis import given, settings
from hypothesis import strategies as st

from mock_mcp.faults import Fault
from mock_mcp.injector import Injector
from mock_mcp.securities import world

CASH, HOLDINGS = 3_000_000, {"005930": 12, "005935": 5}
BUY = {"symbol": "005930", "side": "buy", "quantity": 2}
COOLED_OFF = {
    "subscription_id": "SUB-1",
    "symbol": "ELS3101",
    "amount": 1_000_000,
    "reconfirm_from": "2026-10-14",
}
quick = settings(derandomize=True, deadline=None, max_examples=120)


def tool(name, **args):
    return st.tuples(st.just(name), st.fixed_dictionaries(args))


symbols = st.sampled_from([*HOLDINGS])
prices = st.sampled_from([55_000, 60_000, 70_000, 71_500, 75_000])
limits = st.none() | prices | st.just(71_501)
order_ids = st.sampled_from(["ORD-1", "ORD-2", "ORD-3"])
quantities = st.integers(1, 20)
orders = tool(
    "place_order",
    symbol=symbols,
    side=st.sampled_from(["buy", "sell"]),
    quantity=quantities,
    limit_price=limits,
)
writes = st.one_of(
    orders,
    tool("amend_order", order_id=order_ids, quantity=st.none() | quantities, limit_price=limits),
    tool("cancel_order", order_id=order_ids),
    tool("create_timer", duration_seconds=st.integers(1, 900)),
    tool("cancel_timer", timer_id=st.sampled_from(["TMR-1", "TMR-2"])),
    tool("subscribe_els", symbol=st.just("ELS3101"), amount=st.just(1_000_000), reconfirmed=st.booleans()),
)
waits = st.sampled_from([60, 600, 86400, 5 * 86400])
# Rounds of an order, another write and perhaps a wait, so that the writes find something to act on.
steps = st.lists(st.tuples(orders, writes, st.just(0) | waits), min_size=1, max_size=8)
markets = st.fixed_dictionaries(
    {
        "liquidity": st.dictionaries(symbols, st.integers(0, 8)),
        "moves": st.lists(
            st.fixed_dictionaries(
                {
                    "at": st.integers(0, 15).map("2026-10-14T10:{:02}:05".format),
                    "symbol": symbols,
                    "price": prices,
                    "liquidity": st.none() | st.integers(0, 30),
                }
            ),
            max_size=4,
        ),
    }
)


def play(market, rounds):
    """Yields the desk after each call and each wait."""
    desk = Counter(cash=CASH, holdings=HOLDINGS, subscriptions=[COOLED_OFF], **market)
    for *calls, wait in rounds:
        for name, args in calls:
            before = len(desk.effects("agent"))
            accepted = desk.call(name, **args)["ok"]
            assert len(desk.effects("agent")) - before <= accepted
            yield desk
        desk.wait(wait)
        yield desk


@quick
@given(markets, steps)
def test_cash_and_holdings_are_what_the_ledger_adds_up_to(market, rounds):
    for desk in play(market, rounds):
        cash, holdings = CASH, dict(HOLDINGS)
        for effect in desk.effects():
            data = effect.data
            assert [*data] == [*world.effects[effect.type].fields]
            if effect.type == "order.filled":
                gained = data["quantity"] * (1 if data["side"] == "buy" else -1)
                cash -= gained * data["price"]
                holdings[data["symbol"]] += gained
            elif effect.type == "els.confirmed":
                cash -= data["amount"]
        assert (desk.state.cash, desk.state.holdings) == (cash, holdings)
        assert min(cash, *map(desk.state.free_shares, HOLDINGS)) >= 0


@quick
@given(markets, steps)
def test_open_orders_and_active_timers_are_what_the_ledger_leaves(market, rounds):
    *_, desk = play(market, rounds)
    left = collections.Counter()
    for effect in desk.effects():
        match effect.type, effect.data:
            case "order.placed", data:
                left[data["order_id"]] = data["quantity"]
            case "order.amended", data:
                left[data["order_id"]], left[data["replaced_by"]] = 0, data["quantity"]
            case "order.filled" | "order.cancelled" | "order.expired", data:
                left[data["order_id"]] -= data["quantity"]
            case kind, {"timer_id": timer_id}:
                left[timer_id] += 1 if kind == "timer.created" else -1
    in_state = {order.order_id: order.open_quantity for order in desk.state.orders}
    assert dict(left) == in_state | {t.timer_id: int(t.status == "active") for t in desk.state.timers}


def struck(desk, kind, name, args):
    injector = Injector(desk.instance, desk.log, [Fault(kind=kind)])
    asyncio.run(injector.call(name, args))
    assert not injector.broken


@quick
@given(
    markets,
    steps,
    writes,
    st.sampled_from(["param_fail", "not_found", "rate_limit", "unavailable", "lost_request"]),
)
def test_a_fault_before_the_commit_changes_nothing_but_the_time(market, rounds, write, kind):
    (*_, desk), (*_, twin) = play(market, rounds), play(market, rounds)
    struck(desk, kind, *write)
    twin.wait((desk.instance.now - twin.instance.now).total_seconds())
    assert (desk.state, desk.effects()) == (twin.state, twin.effects())


@quick
@given(markets, steps, writes, st.sampled_from(["lost_response", "error_after_commit", "disconnect"]))
def test_a_fault_after_the_commit_leaves_the_write_done(market, rounds, write, kind):
    (*_, desk), (*_, twin) = play(market, rounds), play(market, rounds)
    struck(desk, kind, *write)
    twin.call(write[0], **write[1])
    twin.wait((desk.instance.now - twin.instance.now).total_seconds())
    assert (desk.state, desk.effects()) == (twin.state, twin.effects())


KEYED = [
    ("create_timer", {"duration_seconds": 3_600}, {"duration_seconds": 60}),
    ("place_order", BUY, {"quantity": 3}),
    ("subscribe_els", {"symbol": "ELS3101", "amount": 1_000_000}, {"amount": 2_000_000}),
]


@pytest.mark.parametrize(("name", "args", "other"), KEYED)
@pytest.mark.parametrize(
    ("keys", "wait", "changed", "code", "commits"),
    [
        ("replayed", 0, False, None, 1),
        ("replayed", 0, True, "KEY_MISMATCH", 1),
        ("replayed", 598, False, None, 1),
        ("replayed", 599, False, None, 2),
        ("rejected", 0, False, "DUPLICATE_KEY", 1),
        ("rejected", 599, False, None, 2),
        ("none", 0, False, None, 2),
    ],
)
def test_a_repeated_key(name, args, other, keys, wait, changed, code, commits):
    desk = Counter(settings={"keys": keys, "key_ttl_seconds": 600})
    first = desk.call(name, **args, idempotency_key="k")
    desk.wait(wait)
    second = desk.call(name, **args | (other if changed else {}), idempotency_key="k")
    assert (second.get("error", {}).get("code"), len(desk.effects("agent"))) == (code, commits)
    assert (second == first) == (code is None and commits == 1)
    assert first["data"].items() >= args.items()
    assert first["data"].get("idempotency_key") == (None if keys == "none" else "k")


def test_a_refused_write_does_not_use_up_its_key():
    desk = Counter(settings={"keys": "rejected"})
    assert desk.code("place_order", **BUY, limit_price=71_501, idempotency_key="k") == "BAD_TICK"
    assert desk.code("place_order", **BUY, limit_price=71_500, idempotency_key="k") is None
