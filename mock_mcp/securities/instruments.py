"""What an instrument is, and the well-known ones. The names are real; every figure is made up."""

from dataclasses import dataclass
from typing import Literal

from mock_mcp.events import Json
from mock_mcp.securities import market

ProductClass = Literal["stock", "etf", "fund", "bond", "els"]

LISTED = ("stock", "etf")
"""The classes that trade on the exchange."""


@dataclass(frozen=True, slots=True)
class Instrument:
    product_class: ProductClass
    symbol: str
    names: tuple[str, ...]
    """The Korean name, the English name, and then any aliases."""
    facts: Json
    price: int = 0
    """In won: for a share, 1,000 units of a fund, or 10,000 won of a bond's face value. An ELS has none."""
    previous_close: int = 0
    quarter: tuple[int, int] | None = None
    """A company's latest revenue and operating profit, in won."""

    @property
    def name(self) -> str:
        return self.names[0]

    @property
    def limits(self) -> tuple[int, int]:
        return market.daily_limits(self.product_class, self.previous_close, self.facts.get("leverage", 1))

    def price_problem(self, price: int) -> tuple[str, str] | None:
        """The code and the reason, if the exchange would refuse this price."""
        low, high = self.limits
        if not low <= price <= high:
            return "PRICE_OUT_OF_RANGE", f"{self.name} trades between {low:,} and {high:,} won today"
        if price % (tick := market.tick_size(self.product_class, price)):
            return "BAD_TICK", f"a price near {price:,} won must be a multiple of {tick:,} won"
        return None


def stock(
    symbol: str,
    names: str,
    sector: str,
    prices: tuple[int, int],
    per_share: tuple[int, int, int],
    billions: tuple[int, int],
    share_class: str = "common",
) -> Instrument:
    """`prices`: now, previous close. `per_share`: earnings, book, dividend. `billions`: revenue, profit."""
    eps, bps, dividend = per_share
    facts = {"sector": sector, "share_class": share_class, "eps": eps, "bps": bps, "dividend": dividend}
    quarter = billions[0] * 10**9, billions[1] * 10**9
    return Instrument("stock", symbol, tuple(names.split("|")), facts, *prices, quarter)


def etf(
    symbol: str, names: str, index: str, prices: tuple[int, int], fee: float, gain: float, leverage: int = 1
) -> Instrument:
    facts = {
        "index": index,
        "leverage": leverage,
        "leveraged": abs(leverage) > 1,
        "expense_ratio_pct": fee,
        "return_1y_pct": gain,
    }
    return Instrument("etf", symbol, tuple(names.split("|")), facts, *prices)


# fmt: off
WELL_KNOWN = (
    stock("005930", "삼성전자|Samsung Electronics|삼전|삼성전자 보통주", "반도체",
          (71_500, 72_400), (5_030, 57_900, 1_450), (78_400, 9_300)),
    stock("005935", "삼성전자우|Samsung Electronics Preferred|삼전우|삼성전자 우선주", "반도체",
          (58_900, 59_400), (5_030, 57_900, 1_451), (78_400, 9_300), "preferred"),
    stock("000660", "SK하이닉스|SK hynix|하이닉스|에스케이하이닉스|하닉|hynix", "반도체",
          (186_000, 182_200), (21_630, 104_500, 1_300), (17_600, 5_200)),
    stock("006400", "삼성SDI|Samsung SDI|삼성에스디아이", "전지",
          (342_500, 345_000), (14_100, 281_000, 1_000), (4_700, 260)),
    stock("028260", "삼성물산|Samsung C&T", "건설",
          (138_700, 137_900), (12_400, 198_000, 2_600), (10_900, 830)),
    stock("207940", "삼성바이오로직스|Samsung Biologics|삼바", "제약",
          (964_000, 951_000), (15_800, 152_000, 0), (1_240, 410)),
    stock("005380", "현대차|Hyundai Motor|현대자동차|현대차 보통주", "자동차",
          (236_500, 238_000), (45_200, 372_000, 11_500), (43_800, 3_900)),
    stock("005385", "현대차우|Hyundai Motor Preferred|현대차 우선주|현대자동차 우선주", "자동차",
          (164_300, 165_000), (45_200, 372_000, 11_550), (43_800, 3_900), "preferred"),
    stock("000270", "기아|Kia|기아차", "자동차",
          (101_200, 100_400), (23_900, 131_000, 5_800), (26_700, 3_100)),
    stock("035420", "NAVER|Naver Corporation|네이버", "소프트웨어",
          (174_800, 176_100), (9_650, 161_000, 1_150), (2_750, 490)),
    stock("035720", "카카오|Kakao", "소프트웨어",
          (41_350, 40_900), (-310, 22_800, 60), (2_030, 120)),
    stock("373220", "LG에너지솔루션|LG Energy Solution|엘지에너지솔루션|LG엔솔|엔솔", "전지",
          (388_000, 392_500), (3_900, 89_000, 0), (6_400, 310)),
    etf("069500", "KODEX 200|KODEX 200 ETF|코덱스 200", "KOSPI 200", (35_420, 35_565), 0.15, 8.4),
    etf("102110", "TIGER 200|TIGER 200 ETF|타이거 200", "KOSPI 200", (35_480, 35_620), 0.05, 8.5),
    etf("122630", "KODEX 레버리지|KODEX Leverage|코덱스 레버리지", "KOSPI 200",
        (17_850, 17_995), 0.64, 13.9, 2),
    etf("114800", "KODEX 인버스|KODEX Inverse|코덱스 인버스", "KOSPI 200", (4_315, 4_300), 0.64, -7.6, -1),
    etf("360750", "TIGER 미국S&P500|TIGER US S&P 500|타이거 미국S&P500", "S&P 500",
        (19_640, 19_555), 0.07, 17.3),
)
# fmt: on
