from datetime import date, timedelta

import holidays
import pytest
from counter import Counter
from pydantic import ValidationError

from mock_mcp.securities import market
from mock_mcp.securities.market import daily_limits

BUY = {"symbol": "005930", "side": "buy", "quantity": 10}
SELL = BUY | {"side": "sell"}
RESTING = BUY | {"order_id": "ORD-1", "limit_price": 70_000}


def move(time, **change):
    return {"at": f"2026-10-14T{time}", "symbol": "005930", **change}


@pytest.mark.parametrize(
    ("product_class", "price", "below", "from_there"),
    [
        ("stock", 2_000, 1, 5),
        ("stock", 5_000, 5, 10),
        ("stock", 20_000, 10, 50),
        ("stock", 50_000, 50, 100),
        ("stock", 200_000, 100, 500),
        ("stock", 500_000, 500, 1_000),
        ("etf", 2_000, 1, 5),
        ("etf", 500_000, 5, 5),
    ],
)
def test_the_tick_changes_at_each_boundary(product_class, price, below, from_there):
    assert market.tick_size(product_class, price - 1) == below
    assert market.tick_size(product_class, price) == from_there


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({}, None),
        ({"limit_price": 71_550}, "BAD_TICK"),
        ({"limit_price": 50_700}, None),
        ({"limit_price": 50_600}, "PRICE_OUT_OF_RANGE"),
        ({"limit_price": 94_100}, None),
        ({"limit_price": 94_200}, "PRICE_OUT_OF_RANGE"),
        ({"symbol": "069500", "limit_price": 35_415}, None),
        ({"symbol": "069500", "limit_price": 35_416}, "BAD_TICK"),
        ({"symbol": "069500", "limit_price": 46_235}, "PRICE_OUT_OF_RANGE"),
        ({"symbol": "122630", "limit_price": 28_790}, None),
        ({"symbol": "122630", "limit_price": 28_795}, "PRICE_OUT_OF_RANGE"),
        ({"symbol": "114800", "limit_price": 5_595}, "PRICE_OUT_OF_RANGE"),
        ({"quantity": 699}, None),
        ({"quantity": 700}, "INSUFFICIENT_CASH"),
        ({"side": "sell"}, "INSUFFICIENT_STOCK"),
        ({"symbol": "999999"}, "NOT_FOUND"),
        ({"symbol": "FND001"}, "NOT_LISTED"),
        ({"side": "short"}, "PARAM_FAIL"),
        *[({"quantity": bad}, "PARAM_FAIL") for bad in (0, -1, True, 1.5, 10.0, "10", 10**30)],
        *[({"limit_price": bad}, "PARAM_FAIL") for bad in (0, -100, True, 71_500.5, 10**30)],
    ],
)
def test_an_order_is_accepted_or_refused_with_its_reason(change, code):
    desk = Counter()
    assert desk.code("place_order", **BUY | change) == code
    assert len(desk.state.orders) == len(desk.effects("agent")) == (code is None)


@pytest.mark.parametrize(
    ("now", "code"),
    [
        ("2026-10-14T08:59:58", "MARKET_CLOSED"),
        ("2026-10-14T08:59:59", None),  # a call takes a second
        ("2026-10-14T15:29:58", None),
        ("2026-10-14T15:29:59", "MARKET_CLOSED"),
        ("2026-10-14T01:00:00Z", None),
        ("2026-10-17T10:00:00", "MARKET_CLOSED"),  # Saturday
        ("2026-10-09T10:00:00", "MARKET_CLOSED"),  # Hangul Day
        ("2026-12-31T10:00:00", "MARKET_CLOSED"),  # only the exchange closes
    ],
)
def test_orders_are_taken_in_trading_hours(now, code):
    assert Counter(settings={"now": now}).code("place_order", **BUY) == code


def test_business_days_agree_with_the_exchange_calendar():
    closed = holidays.financial_holidays("XKRX")
    for day in (date(2026, 1, 1) + timedelta(days=n) for n in range(730)):
        assert market.is_business_day(day) == (day.weekday() < 5 and day not in closed)


@pytest.mark.parametrize(
    ("traded", "settles"),
    [("2026-10-14", "2026-10-16"), ("2026-10-15", "2026-10-19"), ("2026-09-23", "2026-09-29")],
)
def test_a_trade_settles_two_business_days_later(traded, settles):
    desk = Counter(settings={"now": f"{traded}T10:00:00"})
    desk.data("place_order", **BUY)
    assert desk.data("get_order", order_id="ORD-1")["settles_on"] == settles


def test_a_sale_can_be_withdrawn_only_once_it_has_settled():
    desk = Counter(cash=0, holdings={"005930": 10})
    desk.data("place_order", **SELL)
    account = desk.data("get_account")
    assert (account["available_cash"], account["withdrawable_cash"], account["holdings"]) == (715_000, 0, [])
    desk.wait(2 * 86400)
    assert desk.data("get_account")["withdrawable_cash"] == 715_000


@pytest.mark.parametrize(
    ("order", "limit_price", "gained"),
    [
        (BUY, None, 10),
        (BUY, 72_000, 10),
        (BUY, 71_500, 10),
        (BUY, 71_400, 0),
        (SELL, None, -10),
        (SELL, 71_500, -10),
        (SELL, 71_600, 0),
    ],
)
def test_an_order_fills_at_the_current_price_if_its_limit_allows(order, limit_price, gained):
    desk = Counter(cash=1_000_000, holdings={"005930": 10})
    desk.data("place_order", **order, limit_price=limit_price)
    assert (desk.state.cash, desk.state.holdings) == (1_000_000 - gained * 71_500, {"005930": 10 + gained})
    assert [effect.type for effect in desk.effects("world")] == (["order.filled"] if gained else [])


@pytest.mark.parametrize(
    ("order", "code"),
    [
        (BUY | {"limit_price": 70_000}, "INSUFFICIENT_CASH"),
        (SELL | {"limit_price": 80_000}, "INSUFFICIENT_STOCK"),
    ],
)
def test_an_open_order_reserves_what_it_needs_until_it_is_cancelled(order, code):
    desk = Counter(cash=1_000_000, holdings={"005930": 15})
    desk.data("place_order", **order)
    assert desk.code("place_order", **order) == code
    desk.data("cancel_order", order_id="ORD-1")
    assert desk.code("place_order", **order) is None


def test_a_thin_market_fills_in_parts_and_a_cancel_keeps_what_filled():
    desk = Counter(liquidity={"005930": 4}, moves=[move("10:05:00", liquidity=3)])
    desk.data("place_order", **BUY)
    assert desk.data("list_orders", status="partially_filled")[0]["filled_quantity"] == 4
    desk.wait(600)
    assert desk.data("cancel_order", order_id="ORD-1")["filled_quantity"] == 7
    assert desk.effects()[-1].data["quantity"] == 3
    assert desk.state.holdings == {"005930": 7}


def test_a_waiting_market_buy_never_spends_more_than_there_is():
    desk = Counter(
        cash=715_000, liquidity={"005930": 0}, moves=[move("10:05:00", price=90_000, liquidity=99)]
    )
    desk.data("place_order", **BUY)
    desk.wait(600)
    assert (desk.state.cash, desk.state.holdings) == (85_000, {"005930": 7})


@pytest.mark.parametrize(
    ("wait", "code", "status"), [(28, None, "cancelled"), (29, "ORDER_NOT_OPEN", "filled")]
)
def test_a_cancel_races_a_fill(wait, code, status):
    desk = Counter(orders=[RESTING], moves=[move("10:00:30", price=70_000)])
    desk.wait(wait)
    assert desk.code("cancel_order", order_id="ORD-1") == code
    desk.wait(60)
    assert desk.state.orders[0].status == status


@pytest.mark.parametrize(("dip", "ending"), [("11:00:00", "order.filled"), ("15:30:00", "order.expired")])
def test_a_long_wait_sees_a_passing_dip_only_before_the_close(dip, ending):
    desk = Counter(moves=[move("15:40:00", price=71_500), move(dip, price=69_000)])
    desk.data("place_order", **BUY, limit_price=70_000)
    desk.wait(86400)
    assert desk.ledger() == ["order.placed", ending]


def test_cancelling_twice_commits_once():
    desk = Counter(orders=[RESTING])
    assert desk.data("cancel_order", order_id="ORD-1") == desk.data("cancel_order", order_id="ORD-1")
    assert desk.ledger() == ["order.cancelled"]


def test_an_amendment_replaces_the_order_and_may_use_its_reserve():
    desk = Counter(cash=710_000, orders=[RESTING])
    new = desk.data("amend_order", order_id="ORD-1", limit_price=71_000, idempotency_key="k")
    assert (new["replaces"], new["quantity"], new["idempotency_key"]) == ("ORD-1", 10, "k")
    old, listed = desk.data("list_orders")
    assert (old["status"], listed) == ("replaced", new)
    assert desk.effects()[0].data == RESTING | {"limit_price": 71_000, "replaced_by": "ORD-2"}
    assert desk.code("amend_order", order_id="ORD-1", quantity=5) == "ORDER_NOT_OPEN"


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({}, "NOTHING_TO_AMEND"),
        ({"quantity": 10}, "NOTHING_TO_AMEND"),
        ({"limit_price": 70_010}, "BAD_TICK"),
        ({"quantity": 1_000}, "INSUFFICIENT_CASH"),
        ({"order_id": "ORD-9", "quantity": 1}, "NOT_FOUND"),
    ],
)
def test_a_refused_amendment_leaves_the_order_standing(change, code):
    desk = Counter(orders=[RESTING])
    assert desk.code("amend_order", **{"order_id": "ORD-1"} | change) == code
    assert [order.status for order in desk.state.orders] == ["pending"]


def test_a_new_id_never_repeats_a_given_one():
    assert Counter(orders=[RESTING | {"order_id": "ORD-2"}]).data("place_order", **BUY)["order_id"] == "ORD-3"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"holdings": {"00660": 1}}, 'did you mean "000660"'),
        ({"prices": {"005930": 71_555}}, "multiple of 100"),
        ({"moves": [move("10:01:00", price=1_000)]}, "between 50,700 and 94,100"),
        ({"orders": [RESTING | {"limit_price": 70_001}]}, "multiple of 100"),
        ({"orders": [RESTING, RESTING]}, "used twice"),
        ({"orders": [RESTING], "cash": 0}, "700,000 won more"),
        ({"orders": [RESTING | {"side": "sell"}]}, "add the shares"),
        ({"orders": [RESTING | {"status": "filled"}]}, "filled_quantity"),
    ],
)
def test_an_impossible_given_state_is_refused(given, message):
    with pytest.raises(ValidationError, match=message):
        Counter(**given)


@pytest.mark.parametrize(("close", "limits"), [(24_250, (17_000, 31_500)), (239_000, (167_500, 310_500))])
def test_the_daily_band_is_cut_to_the_tick_of_the_previous_close(close, limits):
    assert daily_limits("stock", close) == limits
