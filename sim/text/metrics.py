"""A few measures that answers and tools both name, so that one cannot stand in for another."""

import re
from functools import lru_cache

from sim.text.prose import Lazy

_METRICS = {
    "per": (r"\bper|p/e(?: ratio)?|주가수익비율", r"(?:^|_)pe$|^per$|pe_?ratio"),
    "pbr": (r"\bpbr|p/b(?: ratio)?|주가순자산비율", r"^pbr?$|pb_?ratio"),
    "roe": (r"\broe|자기자본이익률", r"^roe"),
    "sharpe": (r"샤프 ?(?:지수|비율)|sharpe(?: ratio)?", r"sharpe"),
    "dividend": (r"배당 ?수익률|dividend yield", r"dividend_?yield"),
    "fee": (r"보수율?|expense ratio", r"expense|^fee|^ter$"),
    "knock": (r"낙인|knock-in", r"knock|^ki_"),
    "drawdown": (r"최대 ?낙폭|\bmdd|drawdown", r"drawdown|mdd"),
    "volatility": (r"변동성|volatility", r"volatil"),
    "target": (r"목표 ?주?가|target price|(?:price|analysts.) target", r"target"),
    "price": (r"현재가", r"^price$"),
    "eps": (r"\beps|주당 ?순이익", r"^eps$"),
    "one_year": (r"\b1년 수익률|\b(?:one|1)-year return", r"return_1y"),
    "three_years": (r"\b3년 수익률|\b(?:three|3)-year return", r"return_3y"),
    "extreme": (r"52주 ?(?:최[고저]가?|[고저]가)|52-week (?:high|low)", r"52|250"),
    "beta": (r"베타|\bbeta", r"beta"),
    "tracking": (r"추적 ?오차율?|tracking error", r"tracking"),
    "probability": (
        r"(?!)",
        r"prob|chance|likel|odds|(?:redemption|success|hit|win|default)_?rate|histor|확률|가능성|상환[율률]",
    ),
    "other": (r"(?!)", r"^return|^coupon|change|^barrier|^rank$|^risk_grade$"),
}
INGREDIENTS = {
    "one_year": "nav|close|1_?y|12_?m|year",
    "three_years": "nav|close|3_?y|36_?m|year",
    "eps": "income|earning|profit|^per$",
    "price": "price|prpr|last|close",
    "per": "eps|earning|income|profit|이익",
    "pbr": "bps|book|equity|자본",
    "roe": "equity|자본|bps",
    "dividend": "divid|dps|배당",
    "fee": "fee|cost|보수",
    "drawdown": "peak|high|close|nav",
    "extreme": "high|low|hgpr|lwpr|^close|clpr",
}
"""For a measure that can be worked out, the fields that it may come from."""
_SAID = Lazy(
    # In "PER/PBR: 8.6/1.8" the nearer name is not the figure's.
    r"(?<![/·&,])(?<![과와/·&] )(?<![^0-9%배원x], )(?<!and )(?:"
    + "|".join(f"(?P<{name}>{said})" for name, (said, _) in _METRICS.items())
    + r")(?:[은는이가:]| is| was| of| \|)? (?:약 |연 |현재 |about |currently |now )?[-+₩$]?$"
)
_FIELD = Lazy(*(f"(?P<{name}>{field})" for name, (_, field) in _METRICS.items()))


def metric_before(text: str) -> str | None:
    """The measure that the text names just before it ends."""
    found = _SAID.regex.search(text)
    return found.lastgroup if found and found[0][:3] not in ("per", "Per") else None


def snake_case(key: str) -> str:
    return key if key.islower() else re.sub(r"(?<=[a-z])(?=[A-Z])", "_", key).lower()


@lru_cache(maxsize=4096)
def metric_of(key: str) -> str | None:
    """Running text, whose key has “, is trusted only to name a probability."""
    if "“" in key:
        return "probability" if re.search(_METRICS["probability"][1], key) else None
    found = _FIELD.regex.search(snake_case(key))
    return found and found.lastgroup


def may_yield(key: str, metric: str) -> bool:
    """Whether a field of this name may hold the measure unrecognised, or one of its ingredients."""
    said, _ = _METRICS[metric]
    return re.search(f"{said}|{INGREDIENTS.get(metric, '(?!)')}", snake_case(key)) is not None
