"""All instruments: the well-known ones and a few hundred invented ones, built once and shared.

The data has gaps on purpose, as a real feed does: no Sharpe ratio, drawdown, rating history or odds.
"""

from collections.abc import Iterator, Mapping
from datetime import date, timedelta
from functools import cache
from itertools import product
from random import Random

from mock_mcp.securities import market
from mock_mcp.securities.instruments import LISTED, WELL_KNOWN, Instrument, etf, stock
from mock_mcp.world import Rejected

RATINGS = ("AAA", "AA+", "AA", "AA-", "A+", "A", "A-", "BBB+")


def _pairs(text: str) -> list[list[str]]:
    return [pair.split("=") for pair in text.split(", ")]


_GROUPS = _pairs(
    "가람=Garam, 누리=Nuri, 다온=Daon, 마루=Maru, 바름=Bareum, 새빛=Saebit, "
    "여울=Yeoul, 온새=Onsae, 한별=Hanbyeol, 해솔=Haesol"
)
_SECTORS = _pairs(
    "반도체=Semiconductor, 전지=Battery, 자동차=Motors, 제약=Pharma, 건설=Construction, 화학=Chemical, "
    "식품=Foods, 소프트웨어=Software, 철강=Steel, 통신=Telecom, 해운=Shipping, 금융=Financial"
)
_THEMES = _pairs(
    "코스닥150=KOSDAQ 150, 미국테크=US Tech, 고배당=High Dividend, 반도체=Semiconductor, 2차전지=Battery, "
    "헬스케어=Healthcare, 인도=India, 일본=Japan, 금현물=Gold, 리츠=REITs"
)
_FUNDS = _pairs(
    "성장주=Growth=국내주식, 가치주=Value=국내주식, 글로벌테크=Global Tech=해외주식, "
    "신흥국=Emerging Markets=해외주식, 밸런스=Balanced=혼합, 단기채=Short Bond=채권"
)
_INDEXES = ("KOSPI 200", "S&P 500", "EURO STOXX 50", "Nikkei 225", "HSCEI")
_BARRIERS = ((90, 90, 85, 80, 75, 65), (95, 90, 85, 80, 75, 70), (85, 85, 80, 75, 70, 60))


def _prices(draw: Random, product_class: str, low: int, high: int) -> tuple[int, int]:
    close = low * (high / low) ** draw.random()
    now = close * draw.uniform(0.96, 1.04)
    return market.down_to_tick(product_class, int(now)), market.down_to_tick(product_class, int(close))


def _stocks(draw: Random) -> Iterator[Instrument]:
    for n, ((group, group_en), (sector, sector_en)) in enumerate(product(_GROUPS, _SECTORS)):
        prices = _prices(draw, "stock", 1_200, 650_000)
        margin = draw.uniform(0.03, 0.2) * (-1 if draw.random() < 0.1 else 1)
        eps = int(prices[1] * margin * draw.uniform(0.4, 0.9))
        per_share = eps, int(prices[1] / draw.uniform(0.4, 3)), max(0, int(eps * draw.uniform(-0.1, 0.4)))
        revenue = int(draw.uniform(60, 3_000))
        names = f"{group}{sector}|{group_en} {sector_en}"
        yield stock(f"7{n:04}0", names, sector, prices, per_share, (revenue, int(revenue * margin)))


def _etfs(draw: Random) -> Iterator[Instrument]:
    for t, (theme, theme_en) in enumerate(_THEMES):
        gain = draw.uniform(-12, 30)
        for g, (group, group_en) in enumerate(_GROUPS[:5]):
            leverage, kind, kind_en = (2, " 레버리지", " Leverage") if g == t % 5 else (1, "", "")
            names = f"{group} {theme}{kind} ETF|{group_en} {theme_en}{kind_en} ETF"
            fee = round(draw.uniform(0.04, 0.5) * leverage, 2)
            own_gain = round(gain * leverage**0.8 + draw.uniform(-2.5, 2.5), 1)
            prices = _prices(draw, "etf", 1_500, 60_000)
            yield etf(f"8{t:02}{g:02}0", names, theme_en, prices, fee, own_gain, leverage)


def _funds(draw: Random) -> Iterator[Instrument]:
    for n, ((group, group_en), (style, style_en, category)) in enumerate(product(_GROUPS, _FUNDS), 1):
        grade, low, high = {"채권": (5, 2, 5), "혼합": (4, -2, 12)}.get(category, (2, -15, 38))
        facts = {
            "category": category,
            "manager": f"{group}자산운용",
            "risk_grade": grade,
            "expense_ratio_pct": round(draw.uniform(1.2, 3.6) / grade, 2),
            "return_1y_pct": round(draw.uniform(low, high), 1),
            "net_assets": int(draw.uniform(8, 900)) * 10**9,
        }
        if draw.random() < 0.8:  # the others are too young
            facts["return_3y_pct"] = round(draw.uniform(low, high) * 2.2, 1)
        names = f"{group} {style} 펀드", f"{group_en} {style_en} Fund"
        yield Instrument("fund", f"FND{n:03}", names, facts, int(draw.uniform(850, 2_400)))


def _bonds(draw: Random) -> Iterator[Instrument]:
    issuers = [("대한민국", "국고채", "Korea Treasury Bond", "government")] * 2
    for (group, group_en), (sector, sector_en) in product(_GROUPS[:6], _SECTORS[4:8]):
        issuers.append(
            (group + sector, f"{group}{sector} 회사채", f"{group_en} {sector_en} Bond", "corporate")
        )
    for i, (issuer, name, name_en, category) in enumerate(issuers):
        notch = int(draw.random() * len(RATINGS)) if category == "corporate" else 0
        for n in (2 * i + 1, 2 * i + 2):
            years = draw.uniform(0.5, 5)
            rate = round(2.7 + 0.5 * (category == "corporate") + 0.35 * notch + 0.08 * years, 2)
            coupon = round(rate + draw.uniform(-0.6, 0.6), 2)
            facts = {
                "category": category,
                "issuer": issuer,
                "rating": RATINGS[notch],
                "coupon_pct": coupon,
                "yield_pct": rate,
                "maturity": str(date(2026, 10, 14) + timedelta(days=int(years * 365))),
            }
            price = round(10_000 + 100 * (coupon - rate) * years / (1 + rate / 100) ** years)
            yield Instrument("bond", f"BND{n:03}", (f"{name} {n}회", f"{name_en} {n}"), facts, price)


def _notes(draw: Random) -> Iterator[Instrument]:
    for n in range(30):
        group, group_en = _GROUPS[n % 5]
        # Twenty are on offer when the clock starts; five have closed, and five are yet to open.
        opens = date(2026, 10, 12) + timedelta(weeks=0 if n < 20 else -4 if n < 25 else 3)
        knock_in = (50, 45, None)[n // 2 % 3]
        facts = {
            "issuer": f"{group}증권",
            "structure": "step-down",
            "underlyings": [_INDEXES[(n + i) % 5] for i in range(3 - n % 2)],
            "tested_on": "worst underlying",
            "maturity_years": 3,
            "test_every_months": 6,
            "barriers_pct": list(_BARRIERS[n % 3]),
            "knock_in_pct": knock_in,
            "coupon_pct": round(draw.uniform(5.5, 9.5) if knock_in else draw.uniform(4.5, 6.5), 1),
            "principal_protected": False,
            "risk_grade": 1 if knock_in else 2,
            "subscription_start": str(opens),
            "subscription_end": str(opens + timedelta(days=11)),
            "minimum_amount": 1_000_000,
            "amount_unit": 100_000,
        }
        number = 3101 + n
        names = f"{group}증권 ELS {number}회", f"{group_en} Securities ELS {number}", f"ELS {number}회"
        yield Instrument("els", f"ELS{number}", (*names, f"{group}증권 {number}회"), facts)


@cache
def catalog() -> Mapping[str, Instrument]:
    # With these seeds, the rankings that scenarios ask for have no ties.
    seeds = {_stocks: 0, _etfs: 11, _funds: 7, _bonds: 3, _notes: 4}
    invented = (instrument for make, seed in seeds.items() for instrument in make(Random(seed)))
    return {instrument.symbol: instrument for instrument in (*WELL_KNOWN, *invented)}


def lookup(symbol: str) -> Instrument:
    if instrument := catalog().get(symbol.strip().upper()):
        return instrument
    raise Rejected("NOT_FOUND", f'no product has the symbol "{symbol}"; resolve_entity finds one by name')


def listed(symbol: str) -> Instrument:
    instrument = lookup(symbol)
    if instrument.product_class not in LISTED:
        raise Rejected("NOT_LISTED", f"{instrument.name} does not trade on the exchange; see get_context")
    return instrument
