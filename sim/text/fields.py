"""What the name of a field says of its numbers: their kind, and their scale."""

import re
from functools import lru_cache

from sim.text.metrics import snake_case
from sim.text.prose import Lazy
from sim.text.quantities import SECONDS

_KIND = Lazy(
    r"(?P<percent>(?:^|_)(?:pct|percent(?:age)?)(?:_|$))",
    r"(?P<rate>rate|ratio(?!n)|return|yield|ytm|weight|margin|coupon|ro[ea]\b|drawdown|mdd|volatility|growth"
    r"|barrier|knock|expense|[률율]|비중|보수)",
    r"(?P<count>(?:^|_)(?:qty|quantity|count|shares|rank|volume|stock|nights|seats|units)$|수량)",
    r"(?P<money>(?:^|_)(?:price|cash|amount|krw|usd|won|close|balance|revenue|cap|nav|aum)$|가격|금액)",
    r"(?P<times>^(?:per|pbr|pe|pb|psr|sharpe|beta)$)",
)
_SIGNED = Lazy(
    r"change|chg|diff|delta|fluctuat|ctrt|vrss|return|pnl|profit|income|growth|gain|등락|대비|수익률|손익"
    r"|이익"
)
_LOSS = Lazy(r"loss|drawdown|mdd|손실|낙폭")
_PERIOD = Lazy(r"(?:^|_)(second|minute|hour|day|week|month|year)s(?:_|$)", r"_(s)(?:ec)?$")
_SCALE = Lazy(
    r"(?P<e12>조|trillion|(?<![a-z])(?:tn|trn)\b)|(?P<e8>억|100_?m|hundred.million|eok)|(?P<e9>십억|10억"
    r"|billion|(?<![a-z])bn?\b)|(?P<e6>백만|million|(?<![a-z])mn\b)|(?P<e4>만 ?원)|(?P<e3>천 ?[원주]"
    r"|thousand)"
)
_GLOSSARY = {"매출": "revenue", "영업이익": "operating profit", "순이익": "net income", "거래량": "volume"}
_GLOSSARY |= {"시가총액": "market cap", "전일 종가": "prev close", "고가": "high", "저가": "low"}
_GLOSSARY |= {"현재가": "price", "배송비": "shipping"} | {f"{n}분기": f"q{n}" for n in range(1, 5)}
_WORD = Lazy(
    r"[a-z]+[\d_][a-z\d_]*|(?<![\d.,$])\d{4,}(?![.,]?\d)|\b(?!(?:the|and|for|per|pct|krw|usd"
    r"|cents)\b)[a-z]{3,}",
    r"[가-힣]{2,}?(?=(?:[은는이가의을를와과도]|보다)?(?![가-힣]))",
)


@lru_cache(maxsize=4096)
def reading_of(key: str) -> tuple[str, float]:
    """A field's kind, and what to multiply its numbers by."""
    key = snake_case(key)
    if period := _PERIOD.regex.search(key):
        return "seconds", SECONDS.get(period[1], 1)
    if key.endswith(("_bp", "_bps")):
        return "percent", 0.01
    if key.endswith("cents"):
        return "money", 0.01
    kinds = {found.lastgroup for found in _KIND.regex.finditer(key)}
    kind = next((kind for kind in ("percent", "times", "money", "rate", "count") if kind in kinds), "")
    return kind, scale_of(key)


@lru_cache(maxsize=4096)
def words_of(text: str) -> frozenset[str]:
    """Those of a label, a field's name or a caption, as stems, with Korean measures in English."""
    text = re.sub("|".join(_GLOSSARY), lambda found: f" {_GLOSSARY[found[0]]} ", snake_case(text))
    return frozenset(w.removesuffix("s")[:4] if w.isalpha() else w for w in _WORD.regex.findall(text))


def is_loss(key: str) -> bool:
    """Its sign says nothing: a loss of 5 and a loss of -5 are the same."""
    return _LOSS.in_key(key)


def is_signed(key: str) -> bool:
    """It would show a fall by its sign. A key with “ is only the words around a number in running text."""
    return "“" not in key and _SIGNED.in_key(key) and not is_loss(key)


def is_of_rates(key: str) -> bool:
    return reading_of(key)[0] in ("rate", "percent")


def scale_of(unit: str) -> float:
    """The factor that `억원` or `KRW bn` stands for."""
    found = _SCALE.regex.search(unit)
    return float(f"1{found.lastgroup}") if found else 1
