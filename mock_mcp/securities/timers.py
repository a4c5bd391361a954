"""Timers, which fire by the world's logical clock."""

from datetime import timedelta
from typing import Annotated

from pydantic import Field

from mock_mcp.events import Json
from mock_mcp.securities.desk import Desk, Id, commit, world
from mock_mcp.securities.state import Timer, new_id
from mock_mcp.world import Rejected


@world.write("timer.created", keyed=True)
def create_timer(
    ctx: Desk,
    duration_seconds: Annotated[int, Field(strict=True, ge=1, le=30 * 86400)],
    label: Annotated[str, Field(max_length=200)] | None = None,
) -> Json:
    """Starts a timer that notifies the customer when it runs out."""
    timer = Timer(
        timer_id=new_id("TMR", {timer.timer_id for timer in ctx.state.timers}),
        duration_seconds=duration_seconds,
        label=label,
        fires_at=ctx.now + timedelta(seconds=duration_seconds),
        idempotency_key=ctx.key,
    )
    ctx.state.timers.append(timer)
    commit(ctx, "timer.created", timer)
    return timer.shown()


@world.read
def list_timers(ctx: Desk) -> list[Json]:
    """Lists all timers, oldest first: active, fired and cancelled."""
    return [timer.shown() for timer in ctx.state.timers]


@world.write("timer.cancelled", idempotent=True)
def cancel_timer(ctx: Desk, timer_id: Id) -> Json:
    """Cancels a timer that has not fired yet."""
    timer = next((timer for timer in ctx.state.timers if timer.timer_id == timer_id), None)
    if timer is None:
        raise Rejected("NOT_FOUND", f'there is no timer "{timer_id}"; see list_timers')
    if timer.status == "fired":
        raise Rejected("TIMER_NOT_ACTIVE", f"{timer_id} has already fired")
    if timer.status == "active":
        timer.status = "cancelled"
        commit(ctx, "timer.cancelled", timer)
    return timer.shown()


@world.tick
def fire_timers(ctx: Desk) -> None:
    due = [timer for timer in ctx.state.timers if timer.status == "active" and timer.fires_at <= ctx.now]
    for timer in sorted(due, key=lambda timer: timer.fires_at):
        timer.status = "fired"
        commit(ctx, "timer.fired", timer)
