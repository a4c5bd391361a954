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
    "target": (r"목표 ?주?가|target price|price target", r"target"),
    "other": (r"(?!)", r"^return|^coupon|^price$|change|^barrier|^rank$|^risk_grade$"),
}
_SAID = Lazy(
    # In "PER/PBR: 8.6/1.8" the nearer name is not the figure's.
    r"(?<![/·&,])(?<![과와,/·&] )(?<!and )(?:"
    + "|".join(f"(?P<{name}>{said})" for name, (said, _) in _METRICS.items())
    + r")(?:[은는이가:]| is| was| of| \|)? (?:약 |연 |about )?[-+₩$]?$"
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
    found = None if "“" in key else _FIELD.regex.search(snake_case(key))
    return found and found.lastgroup
