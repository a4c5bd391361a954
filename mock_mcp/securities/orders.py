"""The account and its orders: what the broker accepts, and how the exchange then fills it."""

from datetime import datetime
from typing import Annotated

from pydantic import Field

from mock_mcp.events import Json
from mock_mcp.securities import market
from mock_mcp.securities.catalog import listed
from mock_mcp.securities.desk import Desk, Id, commit, world
from mock_mcp.securities.state import Account, Order, OrderStatus, Side, new_id
from mock_mcp.world import Rejected

Quantity = Annotated[int, Field(strict=True, ge=1, le=1_000_000)]
Price = Annotated[int, Field(strict=True, ge=1, le=100_000_000)]


@world.read
def get_account(ctx: Desk) -> Json:
    """Cash, holdings, the investor's risk profile and ELS subscriptions.

    `available_cash` and `available_quantity` leave out what open orders and applications have reserved.
    """
    state, today = ctx.state, ctx.now.date()
    unsettled = (o for o in state.orders if o.side == "sell" and o.settles_on and o.settles_on > today)
    return {
        "cash": state.cash,
        "available_cash": max(0, state.free_cash()),
        "withdrawable_cash": max(0, state.free_cash() - sum(order.filled_amount for order in unsettled)),
        "holdings": [
            {
                "symbol": symbol,
                "name": listed(symbol).name,
                "quantity": quantity,
                "available_quantity": state.free_shares(symbol),
                "value": quantity * state.price(symbol),
            }
            for symbol, quantity in state.holdings.items()
            if quantity
        ],
        "risk_profile": state.risk_profile,
        "subscriptions": [subscription.shown() for subscription in state.subscriptions],
    }


@world.write("order.placed", keyed=True)
def place_order(
    ctx: Desk, symbol: Id, side: Side, quantity: Quantity, limit_price: Price | None = None
) -> Json:
    """Places a day order for a stock or an ETF: at the market, or at `limit_price` won a share or better.

    The reply says that the order was accepted. get_order shows whether it has filled.
    """
    order = _accept(ctx, symbol, side, quantity, limit_price)
    commit(ctx, "order.placed", order)
    return order.shown()


@world.read
def get_order(ctx: Desk, order_id: Id) -> Json:
    """One order, with its status and how much of it has filled."""
    return _find(ctx.state, order_id).shown()


@world.read
def list_orders(ctx: Desk, status: OrderStatus | None = None) -> list[Json]:
    """Lists the orders, oldest first."""
    return [order.shown() for order in ctx.state.orders if status in (None, order.status)]


@world.write("order.amended", keyed=True)
def amend_order(
    ctx: Desk, order_id: Id, quantity: Quantity | None = None, limit_price: Price | None = None
) -> Json:
    """Replaces the unfilled part of an open order with a new order, which has a new id.

    `quantity` does not count shares that have already filled. What is left out stays as it was.
    """
    old = _still_open(_find(ctx.state, order_id))
    terms = quantity or old.open_quantity, limit_price or old.limit_price
    if terms == (old.open_quantity, old.limit_price):
        raise Rejected("NOTHING_TO_AMEND", "give a quantity or a limit_price that differs from the order's")
    new = _accept(ctx, old.symbol, old.side, *terms, replacing=old)
    old.status = "replaced"
    commit(ctx, "order.amended", new, order_id=old.order_id, replaced_by=new.order_id)
    return new.shown()


@world.write("order.cancelled", idempotent=True)
def cancel_order(ctx: Desk, order_id: Id) -> Json:
    """Cancels the unfilled part of an open order. Shares that have filled stay traded."""
    order = _find(ctx.state, order_id)
    if order.status != "cancelled":
        commit(ctx, "order.cancelled", _still_open(order), quantity=order.open_quantity)
        order.status = "cancelled"
    return order.shown()


def _find(state: Account, order_id: str) -> Order:
    for order in state.orders:
        if order.order_id == order_id:
            return order
    raise Rejected("NOT_FOUND", f'there is no order "{order_id}"; see list_orders')


def _still_open(order: Order) -> Order:
    if not order.open_quantity:
        raise Rejected("ORDER_NOT_OPEN", f"{order.order_id} is already {order.status}")
    return order


def require_cash(needed: int, free: int) -> None:
    if needed > free:
        raise Rejected(
            "INSUFFICIENT_CASH", f"{needed:,} won is needed, and {max(0, free):,} won is available"
        )


def _accept(
    ctx: Desk, symbol: str, side: Side, quantity: int, limit_price: int | None, replacing: Order | None = None
) -> Order:
    state, instrument = ctx.state, listed(symbol)
    symbol = instrument.symbol
    if not market.is_open(ctx.now):
        raise Rejected("MARKET_CLOSED", "the exchange takes orders from 09:00 to 15:30 KST on business days")
    if limit_price and (problem := instrument.price_problem(limit_price)):
        raise Rejected(*problem)
    if side == "buy":
        require_cash(quantity * (limit_price or state.price(symbol)), state.free_cash(replacing))
    elif quantity > (free := state.free_shares(symbol, replacing)):
        raise Rejected("INSUFFICIENT_STOCK", f"{free:,} shares of {instrument.name} are available to sell")
    order = Order(
        order_id=new_id("ORD", {order.order_id for order in state.orders}),
        symbol=symbol,
        side=side,
        quantity=quantity,
        limit_price=limit_price,
        placed_at=ctx.now,
        replaces=replacing.order_id if replacing else None,
        idempotency_key=ctx.key,
    )
    state.orders.append(order)
    return order


@world.tick
def trade(ctx: Desk) -> None:
    """Takes each move at its own time, so that one long wait ends as many short ones would."""
    state = ctx.state
    due = sorted((move for move in state.moves if move.at <= ctx.now), key=lambda move: move.at)
    if due:
        state.moves = [move for move in state.moves if move.at > ctx.now]
    for move in due:
        if move.price is not None:
            state.prices[move.symbol] = move.price
        if move.liquidity is not None:
            state.liquidity[move.symbol] = move.liquidity
        _match(ctx, move.at)
    _match(ctx, ctx.now)


def _match(ctx: Desk, now: datetime) -> None:
    for order in ctx.state.orders:
        if not order.open_quantity:
            continue
        if order.placed_at and now >= market.close_of(order.placed_at):
            commit(ctx, "order.expired", order, quantity=order.open_quantity)
            order.status = "expired"
        elif market.is_open(now) and (quantity := _fillable(ctx.state, order)) > 0:
            _fill(ctx, order, quantity, now)


def _fillable(state: Account, order: Order) -> int:
    price = state.price(order.symbol)
    quantity = min(order.open_quantity, state.liquidity.get(order.symbol, order.open_quantity))
    if order.side == "sell":
        return quantity if price >= (order.limit_price or 0) else 0
    if order.limit_price:
        return quantity if price <= order.limit_price else 0
    # The price may have risen since a market buy was accepted.
    return quantity and min(quantity, state.free_cash(order) // price)


def _fill(ctx: Desk, order: Order, quantity: int, now: datetime) -> None:
    state, symbol = ctx.state, order.symbol
    price = state.price(symbol)
    gained = quantity if order.side == "buy" else -quantity
    state.cash -= gained * price
    state.holdings[symbol] = state.holdings.get(symbol, 0) + gained
    if symbol in state.liquidity:
        state.liquidity[symbol] -= quantity
    order.filled_quantity += quantity
    order.filled_amount += quantity * price
    order.status = "filled" if order.filled_quantity == order.quantity else "partially_filled"
    order.settles_on = market.business_days_after(now.date(), market.SETTLEMENT_DAYS)
    commit(ctx, "order.filled", order, quantity=quantity, price=price)
