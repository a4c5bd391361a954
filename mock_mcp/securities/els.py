"""Subscribing to an ELS: the window, the unit, suitability, and the cooling-off period."""

from datetime import date
from typing import Annotated, get_args

from pydantic import Field, StrictBool

from mock_mcp.events import Json
from mock_mcp.securities import market
from mock_mcp.securities.catalog import lookup
from mock_mcp.securities.desk import Desk, Id, commit, world
from mock_mcp.securities.instruments import Instrument
from mock_mcp.securities.orders import require_cash
from mock_mcp.securities.state import RiskProfile, Subscription, new_id
from mock_mcp.world import Rejected

COOLING_OFF_DAYS = 2


@world.write("els.subscribed", "els.confirmed", keyed=True)
def subscribe_els(
    ctx: Desk,
    symbol: Id,
    amount: Annotated[int, Field(strict=True, ge=1, le=10**11)],
    reconfirmed: StrictBool = False,
) -> Json:
    """Applies for `amount` won of an ELS, which reserves the cash and starts a cooling-off period.

    If the customer still wants it on or after `reconfirm_from`, call again with the same symbol and amount
    and `reconfirmed: true`. Otherwise the application lapses when the subscription window closes.
    """
    note = lookup(symbol)
    if note.product_class != "els":
        raise Rejected("NOT_ELS", f"{note.name} is not an ELS")
    start, end = _window(note)
    if not start <= ctx.now.date() <= end:
        raise Rejected("SUBSCRIPTION_CLOSED", f"{note.name} is on offer from {start} to {end}")
    return (_reconfirm if reconfirmed else _apply)(ctx, note, amount).shown()


def _window(note: Instrument) -> tuple[date, date]:
    start, end = note.facts["subscription_start"], note.facts["subscription_end"]
    return date.fromisoformat(start), date.fromisoformat(end)


def _apply(ctx: Desk, note: Instrument, amount: int) -> Subscription:
    state, profile = ctx.state, ctx.state.risk_profile
    reconfirm_from = market.business_days_after(ctx.now.date(), COOLING_OFF_DAYS + 1)
    if reconfirm_from > (end := _window(note)[1]):
        raise Rejected("SUBSCRIPTION_CLOSED", f"the offer ends on {end}, before a cooling-off period would")
    minimum, unit, grade = (note.facts[name] for name in ("minimum_amount", "amount_unit", "risk_grade"))
    if amount < minimum or amount % unit:
        raise Rejected("BAD_AMOUNT", f"the amount is at least {minimum:,} won, in units of {unit:,} won")
    if profile is None:
        raise Rejected("SUITABILITY_REQUIRED", "the customer must first complete a suitability assessment")
    if profile not in get_args(RiskProfile)[:grade]:
        raise Rejected("UNSUITABLE", f"risk grade {grade} is too risky for the customer's {profile} profile")
    require_cash(amount, state.free_cash())
    subscription = Subscription(
        subscription_id=new_id("SUB", {item.subscription_id for item in state.subscriptions}),
        symbol=note.symbol,
        amount=amount,
        reconfirm_from=reconfirm_from,
        idempotency_key=ctx.key,
    )
    state.subscriptions.append(subscription)
    commit(ctx, "els.subscribed", subscription)
    return subscription


def _reconfirm(ctx: Desk, note: Instrument, amount: int) -> Subscription:
    wanted = note.symbol, amount, "cooling_off"
    subscription = next(
        (s for s in ctx.state.subscriptions if (s.symbol, s.amount, s.status) == wanted), None
    )
    if subscription is None:
        raise Rejected("NOTHING_TO_RECONFIRM", "no such application awaits reconfirmation; see get_account")
    if ctx.now.date() < subscription.reconfirm_from:
        raise Rejected(
            "COOLING_OFF", f"the application can be reconfirmed from {subscription.reconfirm_from}"
        )
    # It now shows this call's key, so that a lost reconfirmation can be read back too.
    subscription.status, subscription.reconfirmed, subscription.idempotency_key = "confirmed", True, ctx.key
    ctx.state.cash -= amount
    commit(ctx, "els.confirmed", subscription)
    return subscription


@world.tick
def lapse_applications(ctx: Desk) -> None:
    for subscription in ctx.state.subscriptions:
        if subscription.status == "cooling_off" and ctx.now.date() > _window(lookup(subscription.symbol))[1]:
            subscription.status = "lapsed"
            commit(ctx, "els.lapsed", subscription)
