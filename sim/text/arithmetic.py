"""Whether a figure follows by arithmetic from the numbers around it.

Any few numbers give almost any figure in enough steps. So sums are tried from the likeliest to the least
likely, and one that gives the figure counts only if the sums tried so far would seldom give it by chance.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations, islice, product
from typing import NamedTuple

from sim.text.evidence import Evidence, Value
from sim.text.operands import AMOUNTS, Term, is_earlier
from sim.text.prose import Lazy
from sim.text.quantities import DAY, MONTH, Quantity

STEP, UNRELATED, UNNAMED = 2, 2, 3
"""The cost of an operation, of operands that do not belong together, and of a result that no word names."""
PLAIN = 4
"""Up to this cost a sum is what the words say it is, however short the figure."""
SURE = 0.02
"""Past that, the chance of a coincidence below which a figure passes."""
DOUBTFUL = dict(enumerate((1, 0.5, 0.4, 0.2, 0.04, 0.02, 0.01, 0.005), PLAIN))
"""For each cost, the chance of a coincidence below which a figure is left to a judge."""
MAX_COST, MAX_OPERAND, MAX_PAIRS = max(DOUBTFUL), 6, 2500

_COMPARES = (
    r"보다|대비|비해|차이|격차|차는|갭|스프레드|높|낮|많|적[어은습게다고]|비[싸쌉]|저렴|싸[요고다게]"
    r"|앞[서섭선]|뒤[처지]"
    r"|우위|더 |덜 |증감|변[동화]|등락|괴리|할[인증]|손익|손[실해]|상승|하락|증가|감소|성장|개선|[늘줄][었어]"
    r"|아[끼낄껴]|절[약감]"
    r"|than|\b(?:cool|warm|long|short|fast|slow|bigg|small|larg)er|differ|gap|spread|\bvs\b|versus|compar"
    r"|higher|lower|cheaper|beat|perform|chang|premium|discount"
    r"|\b(?:more|less|above|below|ahead|behind|off|extra|apart|away|leads?|trails?|yoy|qoq|saves?|saving)\b"
    r"|short|upside|downside|여력|못 미|밑[돌도]|웃[돌도]|growth|gain|loss|fall|drop|rise|climb|move|→"
)
_SHARES = (
    r"(?<!수익)[률율]|배당|비중|차지|해당|중 |마진|[÷/]|\bro[ea]|margin|share of|ratio|yield|\brate|weight"
    r"|% of\b"
)
_EARNS = r"쿠폰|상환|만기|이자|수익|받|지급|coupon|interest|matur|redee|\bpay|earn|receiv"
_ADDS = (
    r"합[치쳐하해계산친한]|총(?!보수)|모두|전체|누적|더[하해]|포함|상위|\+|total|together|combin|\bsum"
    r"|overall|in all|plus|includ|c[oa]mes? to"
)
_BECOMES = r"[되돼됩]|[후뒤]|[가-힣]면 |after|before|will|would|'ll|'d|with"
_WORDS = {
    "gap": Lazy(
        _COMPARES,
        r"남[아은았습는]|여유|부족|모자|빼|제외|(?<![업순])이익|수익|[후뒤]|[가-힣]면 |left|leav|remain|short"
        r"|need|after|without|profit",
    ),
    "sum": Lazy(_ADDS, _BECOMES, r"평가|원리금|make up|account|\btop\b|worth"),
    "mean": Lazy(r"평균|평단|average|\bmean\b"),
    "change": Lazy(_COMPARES, r"수익|return|\bor [0-9.]+%|[0-9원] ?\([0-9.]+%\)"),
    "back": Lazy(r"본전|회복|려면|[높낮]았|break.?even|recover|get back|\bwas\b.*than"),
    "share": Lazy(
        _SHARES,
        r"수준|대비|불과|달성|[0-9]%[를을] |의 (?:약 )?[0-9.]+%|절반|half|third|of (?:all|the|your)|makes? up"
        r"|account|\bmix\b|진행",
    ),
    "ratio": Lazy(r"배|times|[0-9]x|fold|ratio|p/[eb]|\bp[eb]r\b|[÷/]"),
    "fit": Lazy(r"살 수|사실|매수|구매|최대|까지|가능|buy|afford|enough|cover|up to|at most"),
    "product": Lazy(
        _ADDS,
        _BECOMES,
        r"필요|평가|비용|금액|대금|어치|배당|손[익실해]|[이수]익|[0-9] ?[주개박명장]|×|need|cost|worth|value"
        r"|dividend|shares|gain|loss|\bfor\b",
    ),
    "each": Lazy(
        r"(?<![배해담상])당 |1인|단가|평균|평단|씩|[÷/]|each|\bper\b|average|apiece"
        r"|\ba (?:share|night|day|month)"
    ),
    "part": Lazy(
        _EARNS,
        _BECOMES,
        r"수수료|보수|비용|배당|세금|할인|손실|%[를을는은인면가의]|% of|fee|charge|cost|dividend|tax|discount"
        r"|(?:a|per) (?:year|month)",
    ),
    "before": Lazy(
        r"전일|어제|전[년월날]|이전|원래|정가|previous|yesterday|before|original|\bfrom\b|\bago\b"
    ),
    "convert": Lazy(
        r"환[율산전]|달러|원화|엔화|유로|eps|bps|주당|×|exchange|conver|usd|krw|eur|in won|yen|dollars"
        r"|per share"
    ),
    "term": Lazy(_EARNS, r"[0-9매] ?[년월]|개월|분기|반기|연간|한 달|month|quarter|year|annual"),
    "rest": Lazy(r"나머지|하락|떨어|빠지|손실|rest|remain|other|fall|fell|drop|declin|los[es]|down"),
}
_INFERS = Lazy(r"셈|계산|즉,? |따라서|impl[iy]|works? out|calculat|equivalent")
_OBVIOUS = ("product", "part")
"""A quantity is there to multiply a price, and a rate to be taken of an amount, whatever the words."""
_UNITS = {
    "percent": ("percent",),
    "points": ("percent",),
    "money": AMOUNTS,
    "shares": ("count", ""),
    "times": ("times",),
}

_GAIN = Lazy(r"change|chg|diff|pnl|gain|loss|profit|손익|대비")


class Result(NamedTuple):
    step: str
    value: float
    unit: str
    extra: int = 0
    """What it costs beyond a step."""
    directed: bool = False


def _alike(a: Term, b: Term) -> Iterator[Result]:
    """Of two numbers of one kind. The first is the earlier, where that is known."""
    x, y, unit, ordered = a.value, b.value, a.unit or b.unit, is_earlier(a, b)
    part, whole = (a, b) if abs(x) < abs(y) else (b, a)
    small, large = abs(part.value), abs(whole.value)
    yield Result("gap", y - x, unit, 0, ordered and max(x, y) > 0)  # A loss that rises is said to fall.
    yield Result("sum", x + y, unit, 0, a.directed and b.directed)
    yield Result("ratio", large / small, "times", a.key != b.key and unit != "money")
    yield Result("ratio", small / large, "times", 2)
    if x * y > 0 and (a.key == b.key or large < 5 * small):
        odd = 2 * (unit == "percent")
        yield Result("change", (y / x - 1) * 100, "percent", odd, ordered)
        yield Result("back" if ordered else "change", (x / y - 1) * 100, "percent", odd)
    if unit in ("percent", "times"):
        return
    # Two rows of a column are seldom part and whole.
    yield Result("share", 100 * small / large, "percent", a.key == b.key and not (a.free or b.free))
    yield Result("share", 100 * large / small, "percent", 2)
    for side in (small, large):
        yield Result("share", 100 * side / (small + large), "percent", "all " not in a.key + b.key)
    if large > small * 1.001:
        signed = part.directed or part.value < 0
        odd = 0 if signed or _GAIN.in_key(part.key) or (part.free and not part.key) else 2
        for base in (large, large - part.value):
            yield Result("change", 100 * part.value / base, "percent", odd, signed)
    if unit != "count":
        yield Result("fit", large // small, "count")


def _unlike(a: Term, b: Term) -> Iterator[Result]:
    """Of the first, scaled by the second."""
    x, y, amount = a.value, b.value, a.unit in AMOUNTS
    if amount and b.unit in ("count", ""):
        odd = 0 if b.unit else 1 + (a.key == b.key)
        yield Result("product", x * y, "money", odd, a.directed)
        yield Result("each", x / y, "money", odd, a.directed)
    elif amount and b.unit == "times":
        yield Result("convert", x * y, "money")
        yield Result("convert", x / y, "money")
    elif (amount or a.unit == "count") and b.unit == "percent":
        odd = 0 if amount else 2
        yield Result("part", x * y / 100, a.unit, odd)
        yield Result("sum", x * (1 + y / 100), a.unit, odd)
        yield Result("gap", x * (1 - abs(y) / 100), a.unit, odd)
        if y > -100 and (_GAIN.in_key(b.key) or "return" in b.key):
            yield Result("before", x / (1 + y / 100), a.unit, odd)
            yield Result("change", x * y / (100 + y), a.unit, odd, True)
    elif (amount or a.unit == "percent") and b.unit == "years":
        yield Result("term", x * y, a.unit, amount and not a.step and bool(b.key))
        if y < 1 and not b.key:  # over a year
            yield Result("term", x / y, a.unit)
        if amount:  # by the month, or by the day
            times, odd = (y * 365, 0) if y < 1 / 12 else (y * 12, 1)
            yield Result("product", x * times, a.unit, odd)
            yield Result("each", x / times, a.unit, odd)


def _results(a: Term, b: Term) -> Iterator[Result]:
    if a.unit != b.unit or not a.unit:
        yield from _unlike(a, b)
        yield from _unlike(b, a)
    if (a.unit == b.unit != "years") or a.unit + b.unit in ("money", "count"):
        yield from _alike(b, a) if is_earlier(b, a) else _alike(a, b)


class Search:
    """Builds terms out of cheaper terms, and keeps the results that lie near one figure."""

    def __init__(self, figure: Quantity, words: str, terms: list[Term]) -> None:
        self.figure, self.budget = figure, MAX_PAIRS
        self.units = _UNITS.get(figure.unit, (*AMOUNTS, "count", "times"))
        if figure.unit == "plain" and figure.after(6) == " point":  # of an index, or of a percentage
            self.units += ("percent",)
        self.named = {step for step, cue in _WORDS.items() if cue.within(words) or _INFERS.within(words)}
        self.named |= {"gap", "change", "product"} if figure.sign else set()
        self.named |= {"gap"} if figure.unit in ("points", "shares") else set()
        self.levels: dict[int, dict[tuple[float, str, int], Term]] = defaultdict(dict)
        self.near: dict[int, list[Result]] = defaultdict(list)
        for at, term in enumerate(terms):
            # Amounts are totalled without a word of it. Means and totals of rates are not.
            odd = term.step == "mean" or (term.step, term.unit) == ("sum", "percent")
            cost = term.cost + UNNAMED * (odd and term.step not in self.named)
            self.levels[cost][term.value, term.unit, at] = term._replace(cost=cost, uses=1 << at)
            if term.step:
                self._note(Result(term.step, term.value, term.unit, 0, term.directed), term.cost + 1)
            elif term.unit == "percent" and term.value > 1:
                self._note(Result("ratio", 1 + term.value / 100, "times"), term.cost + STEP)
                self._note(Result("rest", max(0, 100 - term.value), term.unit), term.cost + STEP)

    def _note(self, result: Result, cost: int) -> None:
        size, suits = self.figure.size, self.figure.unit != "points" or result.step in ("gap", "sum", "mean")
        if size / 2 < abs(result.value) < size * 3 / 2 and result.unit in self.units and suits:
            unnamed = 0 if result.step in self.named else 1 if result.step in _OBVIOUS else UNNAMED
            self.near[max(PLAIN, cost + result.extra + unnamed)].append(result)

    def results(self, cost: int) -> list[Result]:
        """Those of one cost, from `PLAIN` up. The cheaper ones must have been asked for."""
        for each in range(cost + 1) if cost == PLAIN else (cost,):
            self._build(each)
        return self.near[cost]

    def _build(self, cost: int) -> None:
        for low in range((cost - STEP) // 2 + 1):
            first, second = ([*self.levels[level].values()] for level in (low, cost - STEP - low))
            pairs = combinations(first, 2) if 2 * low == cost - STEP else product(first, second)
            for a, b in islice(pairs, self.budget):
                self.budget -= 1
                if not a.uses & b.uses:
                    self._combine(a, b, cost)

    def _combine(self, a: Term, b: Term, cost: int) -> None:
        row = a.row if a.row is b.row or not b.row else None if a.row else b.row
        column = a.key.rpartition(".")[2] == b.key.rpartition(".")[2]
        related = a.free or b.free or column or (a.row is not None and a.row is b.row)
        cost += UNRELATED * (not related)
        for result in _results(a, b):
            self._note(result, cost)
            step, value, unit, extra, directed = result
            price = cost + extra + (0 if step in self.named else 1 if step in _OBVIOUS else 2)
            if price <= MAX_OPERAND and 1e-9 < abs(value) < 1e30:
                key, free = f"{step}{sorted((a.key, b.key))}", a.free or b.free or not row
                term = Term(value, unit, price, key, row, free, step, directed, a.uses | b.uses)
                self.levels[price].setdefault((value, unit, -1), term)


def follows(search: Search, limit: int, *, opposed: bool) -> bool | None:
    """None if some arithmetic gives the figure, but so loosely that it may be chance.

    `opposed` says that a tool gave the figure with the other sign. Then only a sum with a direction helps.
    """
    figure = search.figure
    (low, high), size, grain = figure.span(), figure.size, figure.grain
    if figure.unit != "money" and figure.digits < 3 and not (figure.rough or figure.bound or figure.edge):
        high = min(high, size + figure.step * 0.6)  # A short result is rounded, and not cut.
    tried: set[float] = set()
    for cost in range(PLAIN, limit + 1):
        results = search.results(cost)
        tried.update(round(abs(result.value), 9) for result in results)
        hits = [result for result in results if low <= abs(result.value) <= high]
        against = [hit for hit in hits if hit.directed and hit.value * figure.sign < 0]
        if cost == PLAIN and against:  # The sum that fits best runs the other way.
            best = min(abs(abs(hit.value) - size) for hit in hits)
            opposed = opposed or any(abs(abs(hit.value) - size) <= best + size / 1e9 for hit in against)
        hits = [hit for hit in hits if hit not in against and (hit.directed or not opposed)]
        if hits and cost == PLAIN:
            return True
        # A result that needs no rounding competes only with others that need none.
        exact = any(math.isclose(abs(hit.value), size) for hit in hits)
        least = sum(abs(math.remainder(value, grain)) < grain / 1e6 for value in tried) * grain / size
        chance = least if exact else len(tried) * (high - low) / size
        named = any(hit.step in search.named or hit.step in _OBVIOUS for hit in hits)
        # Long sums are mostly about money.
        doubtful = DOUBTFUL[cost] * (1 if figure.unit in ("money", "points") else 0.3)
        if hits and chance < min(SURE, doubtful):
            return True
        # The dearest sum that the words vouch for, whatever the chance of a coincidence.
        vouched = PLAIN + (5 if exact and figure.digits > 2 else 4 if figure.rough else 2 if exact else 1)
        if named and cost <= (vouched if figure.digits > 1 else PLAIN + 1):
            return None
        if hits and chance < max(
            doubtful * (1 if named else 0.3), SURE if exact and figure.digits > 3 else 0
        ):
            return None
        if least > max(doubtful, SURE) and cost >= vouched:
            break
    return False


def follows_in_time(figure: Quantity, evidence: Evidence, said: list[Value]) -> bool:
    """For a duration: the sum or difference of two, a multiple of one, or the gap between two dates."""
    periods = {*evidence.periods[-12:], *(value.size for value in said if value.kind == "seconds")}
    results = [result for a, b in combinations(periods, 2) for result in (a - b, a + b)]
    if months := [period for period in periods if period >= MONTH]:
        results += [min(months) * n for n in range(1, 13) if min(months) * n <= max(months)]
    for first, second in combinations(set(evidence.dates[-48:]), 2):
        days = abs((first.date() - second.date()).days)
        results += [(first - second).total_seconds(), days * DAY, (days + 1) * DAY]
        results += [days * DAY + sign * period for period in periods for sign in (-1, 1)]
    low, high = figure.span()
    return any(low <= abs(result) <= high for result in results)
