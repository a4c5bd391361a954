"""All that can change in the securities world, and so all that a scenario's `given` can set."""

from collections.abc import Collection
from datetime import date, datetime
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveInt, model_validator

from mock_mcp.errors import unknown
from mock_mcp.events import Json
from mock_mcp.securities.catalog import catalog
from mock_mcp.securities.instruments import LISTED
from mock_mcp.world import KST, Record

Side = Literal["buy", "sell"]
OrderStatus = Literal["pending", "partially_filled", "filled", "cancelled", "replaced", "expired", "rejected"]
RiskProfile = Literal["aggressive", "growth", "balanced", "cautious", "conservative"]
"""From the one that suits risk grade 1, the riskiest, downwards."""


def _in_seoul(moment: datetime) -> datetime:
    return moment.astimezone(KST) if moment.tzinfo else moment.replace(tzinfo=KST)


def _symbol_of(*classes: str) -> AfterValidator:
    def check(symbol: str) -> str:
        if symbol in catalog() and catalog()[symbol].product_class in classes:
            return symbol
        known = [item.symbol for item in catalog().values() if item.product_class in classes]
        if symbol.zfill(6) in known:  # its leading zeros were lost, so no look-alike is meant
            known = [symbol.zfill(6)]
        raise ValueError(unknown(f"{' or '.join(classes)} symbol", symbol, known))

    return AfterValidator(check)


Moment = Annotated[datetime, AfterValidator(_in_seoul)]
Ticker = Annotated[str, _symbol_of(*LISTED)]


class Item(Record):
    idempotency_key: str | None = None

    def shown(self) -> Json:
        """As both the write and the list give it, so that an agent can recognise its own write."""
        return self.model_dump(mode="json", exclude_none=True)


class Timer(Item):
    timer_id: str
    duration_seconds: PositiveInt
    label: str | None = None
    fires_at: Moment
    status: Literal["active", "fired", "cancelled"] = "active"


class Order(Item):
    order_id: str
    symbol: Ticker
    side: Side
    quantity: PositiveInt
    limit_price: PositiveInt | None = None
    status: OrderStatus = "pending"
    filled_quantity: NonNegativeInt = 0
    filled_amount: NonNegativeInt = 0
    placed_at: Moment | None = None
    """It expires at that day's close. A given order without it never does."""
    settles_on: date | None = None
    replaces: str | None = None

    @property
    def open_quantity(self) -> int:
        return self.quantity - self.filled_quantity if self.status in ("pending", "partially_filled") else 0

    @model_validator(mode="after")
    def _status_fits_fills(self) -> Self:
        least = {"partially_filled": 1, "filled": self.quantity}.get(self.status, 0)
        most = {"pending": 0, "rejected": 0, "filled": self.quantity}.get(self.status, self.quantity - 1)
        if not least <= self.filled_quantity <= most:
            raise ValueError(f"a {self.status} order has a `filled_quantity` from {least} to {most}")
        return self


class Subscription(Item):
    subscription_id: str
    symbol: Annotated[str, _symbol_of("els")]
    amount: PositiveInt
    status: Literal["cooling_off", "confirmed", "lapsed"] = "cooling_off"
    reconfirm_from: date
    reconfirmed: bool = False


class Move(Record):
    """At a set moment, a share's price or liquidity changes. Orders that then can fill, do."""

    at: Moment
    symbol: Ticker
    price: PositiveInt | None = None
    liquidity: NonNegativeInt | None = None


class Account(Record):
    cash: NonNegativeInt = 50_000_000
    """In won. It moves when an order fills, and includes what open orders have reserved."""
    holdings: dict[Ticker, NonNegativeInt] = Field(default_factory=dict)
    risk_profile: RiskProfile | None = "aggressive"
    """None: the investor has not been assessed."""
    timers: list[Timer] = Field(default_factory=list)
    orders: list[Order] = Field(default_factory=list)
    subscriptions: list[Subscription] = Field(default_factory=list)
    prices: dict[Ticker, PositiveInt] = Field(default_factory=dict)
    liquidity: dict[Ticker, NonNegativeInt] = Field(default_factory=dict)
    """How many more shares the market will trade. Without an entry, any number."""
    moves: list[Move] = Field(default_factory=list)

    def price(self, symbol: str) -> int:
        return self.prices.get(symbol) or catalog()[symbol].price

    def free_cash(self, besides: Order | None = None) -> int:
        """What open buy orders and ELS applications have not reserved."""
        buys = (order for order in self.orders if order.side == "buy" and order is not besides)
        reserved = sum(
            order.open_quantity * (order.limit_price or self.price(order.symbol)) for order in buys
        )
        return self.cash - reserved - sum(s.amount for s in self.subscriptions if s.status == "cooling_off")

    def free_shares(self, symbol: str, besides: Order | None = None) -> int:
        sells = (order for order in self.orders if order.side == "sell" and order is not besides)
        return self.holdings.get(symbol, 0) - sum(o.open_quantity for o in sells if o.symbol == symbol)

    @model_validator(mode="after")
    def _possible(self) -> Self:
        for ids in (
            [timer.timer_id for timer in self.timers],
            [order.order_id for order in self.orders],
            [subscription.subscription_id for subscription in self.subscriptions],
        ):
            if len(set(ids)) < len(ids):
                raise ValueError(f"an id is used twice among {', '.join(ids)}; give each its own")
        moved = [(move.symbol, move.price) for move in self.moves]
        limits = [(order.symbol, order.limit_price) for order in self.orders if order.open_quantity]
        for symbol, price in (*self.prices.items(), *moved, *limits):
            if price and (problem := catalog()[symbol].price_problem(price)):
                raise ValueError(f"{symbol} cannot be priced at {price:,}: {problem[1]}")
        if self.free_cash() < 0:
            raise ValueError(f"open orders and applications need {-self.free_cash():,} won more `cash`")
        for symbol in {order.symbol for order in self.orders}:
            if self.free_shares(symbol) < 0:
                raise ValueError(f"open orders sell more of {symbol} than `holdings` has; add the shares")
        return self


def new_id(prefix: str, taken: Collection[str]) -> str:
    number = len(taken) + 1
    while f"{prefix}-{number}" in taken:
        number += 1
    return f"{prefix}-{number}"
