"""The Korean exchange's rules: ticks, daily limits, hours and business days."""

from collections.abc import Container
from datetime import date, datetime, time, timedelta
from functools import cache

OPENS, CLOSES = time(9), time(15, 30)
SETTLEMENT_DAYS = 2

_TICKS = {
    "stock": ((2_000, 1), (5_000, 5), (20_000, 10), (50_000, 50), (200_000, 100), (500_000, 500)),
    "etf": ((2_000, 1),),
}
_TOP_TICK = {"stock": 1_000, "etf": 5}

# Loading the holiday calendar costs as much as ten episodes, and most episodes never leave this stretch.
_NO_HOLIDAYS = date(2026, 10, 10), date(2026, 12, 24)


def tick_size(product_class: str, price: int) -> int:
    return next((tick for below, tick in _TICKS[product_class] if price < below), _TOP_TICK[product_class])


def down_to_tick(product_class: str, price: int) -> int:
    return price - price % tick_size(product_class, price)


def daily_limits(product_class: str, previous_close: int, leverage: int = 1) -> tuple[int, int]:
    """The lowest and highest valid prices within 30% of the previous close, times the leverage."""
    band = previous_close * 30 * abs(leverage) // 100
    band -= band % tick_size(product_class, previous_close)
    low = previous_close - band
    return low + -low % tick_size(product_class, low), down_to_tick(product_class, previous_close + band)


@cache
def _holidays() -> Container[date]:
    import holidays

    return holidays.financial_holidays("XKRX")


def is_business_day(day: date) -> bool:
    return day.weekday() < 5 and (_NO_HOLIDAYS[0] <= day <= _NO_HOLIDAYS[1] or day not in _holidays())


def business_days_after(day: date, count: int) -> date:
    while count:
        day += timedelta(days=1)
        count -= is_business_day(day)
    return day


def is_open(now: datetime) -> bool:
    return OPENS <= now.time() < CLOSES and is_business_day(now.date())


def close_of(moment: datetime) -> datetime:
    return datetime.combine(moment.date(), CLOSES, moment.tzinfo)
