"""Finding products and reading their data."""

import unicodedata
from functools import cache
from random import Random
from typing import Annotated, Literal

from pydantic import Field, FiniteFloat

from mock_mcp.events import Json
from mock_mcp.securities import market
from mock_mcp.securities.catalog import RATINGS, catalog, listed, lookup
from mock_mcp.securities.desk import Desk, Id, world
from mock_mcp.securities.instruments import LISTED, Instrument, ProductClass
from mock_mcp.securities.state import Account
from mock_mcp.world import Rejected

MAX_CANDIDATES = 10
QUARTERS = ("2026Q2", "2026Q1", "2025Q4", "2025Q3", "2025Q2")

_ROW = {
    "stock": ("sector", "price", "per"),
    "etf": ("return_1y_pct", "expense_ratio_pct", "leveraged"),
    "fund": ("category", "return_1y_pct", "expense_ratio_pct"),
    "bond": ("issuer", "rating", "yield_pct", "maturity"),
    "els": ("coupon_pct", "knock_in_pct", "subscription_start", "subscription_end"),
}
"""What a row of `screen` shows, besides the fields that the request names."""


def _folded(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold()))


@cache
def _spellings() -> list[tuple[Instrument, str]]:
    return [(item, f"|{'|'.join(map(_folded, (item.symbol, *item.names)))}|") for item in catalog().values()]


@world.read
def resolve_entity(
    ctx: Desk,
    query: Annotated[str, Field(min_length=1, max_length=100)],
    product_class: ProductClass | None = None,
) -> list[Json]:
    """Finds up to 10 products by Korean or English name, alias or symbol.

    An exact match comes first. Several partial matches without an exact one mean that the name is ambiguous.
    """
    words = [word for word in map(_folded, query.split()) if word]
    whole = f"|{''.join(words)}|"
    found = [
        (item, "exact" if whole in spellings else "partial")
        for item, spellings in _spellings()
        if words and product_class in (None, item.product_class) and all(word in spellings for word in words)
    ]
    return [
        {"symbol": item.symbol, "name": item.name, "product_class": item.product_class, "match": match}
        | ({"share_class": item.facts["share_class"]} if item.product_class == "stock" else {})
        for item, match in sorted(found, key=lambda pair: pair[1] != "exact")[:MAX_CANDIDATES]
    ]


@world.read
def screen(
    ctx: Desk,
    product_class: ProductClass,
    sort_by: Id | None = None,
    order: Literal["desc", "asc"] = "desc",
    limit: Annotated[int, Field(strict=True, ge=1, le=20)] = 5,
    equals: Annotated[dict[Id, bool | FiniteFloat | str], Field(max_length=10)] | None = None,
    at_least: Annotated[dict[Id, FiniteFloat], Field(max_length=10)] | None = None,
    at_most: Annotated[dict[Id, FiniteFloat], Field(max_length=10)] | None = None,
) -> list[Json]:
    """Filters and ranks the products of a class, as in `at_most: {"expense_ratio_pct": 0.2}`. Fields:

    stock: sector, share_class, price, change_pct, per, pbr, dividend_yield_pct
    etf: index, leveraged, expense_ratio_pct, return_1y_pct
    fund: category (국내주식, 해외주식, 혼합, 채권), risk_grade, expense_ratio_pct, return_1y_pct,
      return_3y_pct
    bond: category (corporate, government), issuer, rating, coupon_pct, yield_pct, maturity
    els: issuer, on_offer, coupon_pct, knock_in_pct, risk_grade (1 is the riskiest)
    """
    equals, at_least, at_most = equals or {}, at_least or {}, at_most or {}
    rows = [_profile(ctx, item) for item in catalog().values() if item.product_class == product_class]
    named = [*equals, *at_least, *at_most, *([sort_by] if sort_by else [])]
    _check_fields(rows, named, (str, int, float), "screened")
    _check_fields(rows, [*at_least, *at_most], (int, float), "compared with a number")
    rows = [
        row
        for row in rows
        if all(row.get(name) is not None for name in named)
        and all(_equal(row[name], value) for name, value in equals.items())
        and all(row[name] >= value for name, value in at_least.items())
        and all(row[name] <= value for name, value in at_most.items())
    ]
    if sort_by == "rating":
        rows.sort(key=lambda row: -RATINGS.index(row["rating"]), reverse=order == "desc")
    elif sort_by:
        rows.sort(key=lambda row: row[sort_by], reverse=order == "desc")
    shown = "symbol", "name", *_ROW[product_class], *named
    return [{name: row[name] for name in shown if name in row} for row in rows[:limit]]


def _check_fields(rows: list[Json], names: list[str], types: tuple[type, ...], use: str) -> None:
    for name in names:
        if not any(isinstance(row.get(name), types) for row in rows):
            known = sorted({key for row in rows for key, value in row.items() if isinstance(value, types)})
            raise Rejected("UNKNOWN_FIELD", f'"{name}" cannot be {use}; these can: {", ".join(known)}')


def _equal(value: object, wanted: object) -> bool:
    if isinstance(wanted, str):  # not `_folded`, which would make AA+ and AA- the same rating
        return str(value).casefold() == unicodedata.normalize("NFC", wanted).casefold()
    return value == wanted


@world.read
def get_context(ctx: Desk, symbol: Id) -> Json:
    """All that is on record about a stock, ETF, fund, bond or ELS: its terms, ratios, costs and returns."""
    return _profile(ctx, lookup(symbol))


@world.read
def get_quote(ctx: Desk, symbol: Id) -> Json:
    """The current price of a stock or an ETF in won, with today's price limits and the tick size."""
    item = listed(symbol)
    quote, (low, high) = _quote(ctx.state, item), item.limits
    return quote | {
        "previous_close": item.previous_close,
        "lower_limit": low,
        "upper_limit": high,
        "tick_size": market.tick_size(item.product_class, quote["price"]),
        "market_open": market.is_open(ctx.now),
    }


@world.read
def get_financials(
    ctx: Desk, symbol: Id, quarters: Annotated[int, Field(strict=True, ge=1, le=len(QUARTERS))] = 1
) -> Json:
    """A company's PER and PBR, and its latest quarters' revenue and operating profit in won, newest first."""
    item = lookup(symbol)
    if item.quarter is None:
        raise Rejected("NO_FINANCIALS", f"{item.name} is not a company's stock; see get_context")
    revenue, profit = item.quarter
    draw = Random(revenue)  # not the symbol: a company's common and preferred shares have one history
    results = []
    for quarter in QUARTERS[:quarters]:
        results.append({"quarter": quarter, "revenue": revenue, "operating_profit": profit})
        revenue = int(round(revenue * draw.uniform(0.9, 1.06), -9))
        profit = int(round(profit * draw.uniform(0.8, 1.12), -9))
    ratios = _ratios(item, ctx.state.price(item.symbol))
    return {"symbol": item.symbol, "name": item.name, "eps": item.facts["eps"], **ratios, "quarters": results}


def _quote(state: Account, item: Instrument) -> Json:
    price = state.price(item.symbol)
    change = round((price / item.previous_close - 1) * 100, 1) or 0.0  # never -0.0
    return {"symbol": item.symbol, "name": item.name, "price": price, "change_pct": change}


def _ratios(item: Instrument, price: int) -> Json:
    eps = item.facts["eps"]
    return {
        "per": round(price / eps, 1) if eps > 0 else None,
        "pbr": round(price / item.facts["bps"], 2),
        "dividend_yield_pct": round(item.facts["dividend"] / price * 100, 1),
    }


def _profile(ctx: Desk, item: Instrument) -> Json:
    row: Json = {"symbol": item.symbol, "name": item.name, "name_en": item.names[1]}
    row |= {"product_class": item.product_class, **item.facts}
    if item.product_class in LISTED:
        row |= _quote(ctx.state, item)
    elif item.product_class == "els":
        row["on_offer"] = row["subscription_start"] <= str(ctx.now.date()) <= row["subscription_end"]
    else:
        row["price"] = item.price
    return row | _ratios(item, row["price"]) if item.product_class == "stock" else row
