"""The numbers that a figure may have been worked out from, each with a cost: the less likely, the dearer."""

from collections.abc import Iterable, Iterator
from itertools import accumulate, combinations, islice, product
from typing import NamedTuple

from sim.text.evidence import SMALL_TABLE, Evidence, Row, Value
from sim.text.prose import Lazy
from sim.text.quantities import MONTH

MAX_ROWS, MAX_FIELDS, MAX_COLUMN = 16, 24, 500

AMOUNTS = ("money", "")
_FACTOR = Lazy(r"^rate$|fx|exchange|usd_?krw|환율")
_WHOLE = Lazy(r"revenue|sales|매출")
_SUMMED = Lazy(r"amount|total|value|금액|대금")
_YEARLY = Lazy(r"coupon|interest|yield|ytm|fee|expense|ap[ry]|(?:^|annual_?)rate|쿠폰|금리|이율|보수|연 ")
_PERIODS = {
    1 / 12: Lazy(r"(?<![0-9개])월|(?:\b|매)달(?![러라성])|month"),
    1 / 4: Lazy(r"(?<![0-9전])(?<![전번난] )분기|quarterly|(?:a|per|each) quarter"),
    1 / 2: Lazy(r"(?<![상하])반기|반년|half a year|semi|twice a year"),
    1 / 365: Lazy(r"하루|매일|daily|(?:a|per) day"),
}
_RECURRING = {12: Lazy(r"monthly|per_?month|^월"), 4: Lazy(r"quarterly|^분기")}
_BASE = Lazy(
    r"prev|prior|cost|avg|average|buy|bought|purchase|open|before|initial|start|list_|original|기준가"
    r"|last_?(?:year|month)|전일|매입|평균|평단"
)


class Term(NamedTuple):
    value: float
    unit: str
    """`money`, `count`, `percent`, `times` or `years`; or empty for an amount of who knows what."""
    cost: int
    key: str = ""
    row: Row | None = None
    free: bool = False
    """It may go with any other term. One that is not free belongs with its record and its column."""
    step: str = ""
    """The operation that gave it."""
    directed: bool = False
    """Its sign tells a rise from a fall."""
    uses: int = 0
    """A bit for each operand that went into it."""


def is_earlier(a: Term, b: Term) -> bool:
    """Whether a change runs from the first to the second."""
    if a.row and b.row and a.row is not b.row and a.row.when and b.row.when:
        return a.row.when < b.row.when
    return bool(b.key) and a.step == b.step in ("", "product") and _is_base(a.key) and not _is_base(b.key)


def _is_base(key: str) -> bool:
    return "“" not in key and _BASE.in_key(key)


def _readings(value: Value, cost: int) -> Iterator[Term]:
    """A field's name may leave open whether 0.5 is an amount, 0.5% or 50%."""
    kind, size = value.kind, value.size
    free = value.said or (value.row is not None and len(value.row.table) == 1)  # a balance, a rate, a limit

    def term(unit: str, factor: float = 1, extra: int = 0) -> Term:
        return Term(value.signed * factor, unit, cost + extra, value.key, value.row, free)

    if size < 1e-9 or value.key == "rank":
        return
    if kind == "label":
        if value.key.endswith(("hours", "months")):  # They are billed like a quantity.
            yield term("count")
        return
    if kind == "seconds":
        if size >= MONTH / 31:
            yield term("years", 1 / (12 * MONTH))._replace(free=True)
    elif kind in ("rate", ""):
        if not kind or (value.key.endswith("rate") and size >= 20):  # An hourly or nightly rate is a price.
            yield term("")
            if not kind and size < 1000 and size % 1 == 0:
                yield term("count", extra=1)
        if size < (1000 if kind else 200 if size % 1 else 0):
            yield term("percent")
        if size <= 1.5 and (kind or size < 1):
            yield term("percent", 100)
    else:
        yield term({"shares": "count", "points": "percent"}.get(kind, kind))
    if kind != "percent" and (_FACTOR.in_key(value.key) or (kind == "rate" and size >= 1000)):
        yield term("times")._replace(free=True)


def _cells(row: Row, cost: int) -> list[Term]:
    """A record's values, its margins, and what its quantity makes of each price and each price change."""
    terms = [term for value in row.values[:MAX_FIELDS] for term in _readings(value, cost)]
    counts = [term for term in terms if term.unit == "count" and term.cost == cost and "vol" not in term.key]
    prices = [term for term in terms if term.unit in AMOUNTS][:6] if counts else []
    for old, new in [pair for a, b in combinations(prices, 2) for pair in ((a, b), (b, a))]:
        if is_earlier(old, new) and 0.2 < new.value / old.value < 5:
            prices.append(Term(new.value - old.value, "money", cost, f"gain in {new.key}", directed=True))
    for whole in (term for term in terms[:] if term.unit in AMOUNTS and _WHOLE.in_key(term.key)):
        for part in (term for term in terms[:] if term.unit in AMOUNTS and abs(term.value) < whole.value):
            terms.append(
                Term(100 * part.value / whole.value, "percent", cost, f"{part.key} margin", row, step="share")
            )
    terms += [
        term._replace(value=term.value * times, key=f"{term.key} a year", step="term")
        for term, (times, period) in product(terms, _RECURRING.items())
        if term.unit in AMOUNTS and period.in_key(term.key)
    ]
    terms += [
        Term(p.value / n.value, "money", cost + 1, f"{p.key} ÷ {n.key}", row, step="each")
        for p, n in product(prices, counts[:2])
        if _SUMMED.in_key(p.key)
    ]
    return terms + [
        Term(p.value * n.value, "money", cost, f"{p.key} × {n.key}", row, False, "product", p.directed)
        for p, n in product(prices, counts[:2])
        if not _SUMMED.in_key(p.key)
    ]


def _totals(terms: list[Term], cost: int, *, running: bool = True) -> Iterator[Term]:
    """The sum and the mean of them all, and of the first few."""
    first = terms[0]
    for count, total in enumerate(accumulate(term.value for term in terms), 1):
        whole = count == len(terms)
        if count > 1 and (whole or (running and (count <= 5 or count == 10))):
            term = Term(total, first.unit, cost + 2 * (not whole), f"all {first.key}", None, True, "sum")
            yield term._replace(directed=first.directed)
            yield term._replace(value=total / count, key=first.key, step="mean")


def _grouped(terms: Iterable[Term], *, by_key: bool) -> list[list[Term]]:
    groups: dict[tuple[str, str, int], list[Term]] = {}
    seen: dict[tuple[str, str, int], int] = {}
    for term in terms:
        # The two readings of a fraction stay apart.
        place = (term.key, term.unit, id(term.row))
        seen[place] = nth = seen.get(place, -1) + 1
        key = term.key if by_key else term.key.rpartition(".")[0]
        groups.setdefault((key, term.unit, nth if term.unit == "percent" and term.row else 0), []).append(
            term
        )
    return [group for group in groups.values() if len(group) > 1 and group[0].unit != "years"]


def _columns(table: list[Row], named: list[Row]) -> Iterator[Term]:
    """Each column's totals: of all, of the rows named, of money in and of money out. And its extremes."""
    cells = [term for row in table[:MAX_COLUMN] for term in _cells(row, 1)] if len(table) > 1 else []
    for column in _grouped(cells, by_key=True):
        yield from _totals(column, column[0].cost)
        spoken = [term for term in column if term.row in named]
        for some in (spoken, *([term for term in column if term.value * sign > 0] for sign in (1, -1))):
            if 1 < len(some) < len(column):
                yield from _totals(some, column[0].cost, running=False)
        if len(column) > SMALL_TABLE and len(named) < 2:
            yield from (pick(column, key=lambda term: term.value) for pick in (min, max))


def _rows(table: list[Row], named: list[Row]) -> Iterator[tuple[Row, int]]:
    """The rows that may be meant without being named, with their cost."""
    ends = [*table[:2], *table[-2:]] if len(named) < 2 or table[0].when else []
    for row in table if len(table) <= SMALL_TABLE else ends:
        yield row, 1 + (not row.when and (len(named) > 1 or len(table) > SMALL_TABLE))
    for at in map(table.index, named if table[0].when else ()):  # the day before, or the day after
        yield from ((row, 1) for row in table[max(0, at - 1) : at + 2])


def _over_time(terms: list[Term], words: str) -> list[Term]:
    """The periods that the words name, and what each yearly rate comes to in each period."""
    named = [Term(years, "years", 0, free=True) for years, cue in _PERIODS.items() if cue.within(words)]
    periods = [term for term in [*named, *terms] if term.unit == "years" and term.value != 1][:4]
    rates = [term for term in terms if term.unit == "percent" and not term.step and _YEARLY.in_key(term.key)]
    return named + [
        rate._replace(value=rate.value * period.value, cost=1, step="term")
        for rate, period in product(rates[:4], periods)
    ]


def operands(
    evidence: Evidence, focus: list[Row], near: list[Value], said: list[Value], words: str
) -> list[Term]:
    """From the rows spoken of, the figures of the same sentence, and the others said, nearest first."""
    terms = [term for cost, values in enumerate((near, said)) for v in values for term in _readings(v, cost)]
    for group in [*_grouped(terms, by_key=True), *_grouped(terms, by_key=False)]:
        terms += (total._replace(key="") for total in _totals(group, 2))
    rows = dict.fromkeys(focus[:MAX_ROWS], 1)
    tables = {id(row.table): row.table for row in [*rows, *evidence.rows[: -20 * MAX_ROWS : -1]]}
    for table in islice(tables.values(), MAX_ROWS):
        named = [row for row in focus[:MAX_ROWS] if row.table is table]
        terms += _columns(table, named)
        for row, cost in _rows(table, named):
            rows.setdefault(row, cost)
    for row, cost in islice(rows.items(), 2 * MAX_ROWS):
        terms += (cells := _cells(row, cost))
        for parts in _grouped((cell for cell in cells if not cell.step), by_key=False):
            terms += _totals(parts, cost + 1 + ("." not in parts[0].key))
    unique: dict[tuple[float, str, Row | None], Term] = {}
    for term in sorted(terms + _over_time(terms, words), key=lambda term: term.cost):
        unique.setdefault((round(term.value, 9), term.unit or "money", term.row), term)
    return [term for term in unique.values() if abs(term.value) > 1e-9]
