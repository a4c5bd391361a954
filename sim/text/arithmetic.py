"""What can rightly be worked out from the values that an answer is about.

Any two of a hundred numbers give almost any figure. So operands must be related (one record, one column, or
said aloud), their kinds must suit the figure's unit, and a short figure needs words that name the operation.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import accumulate, combinations, islice, product

from sim.text.evidence import Evidence, Row, Value
from sim.text.prose import Lazy
from sim.text.quantities import DAY, MONTH, Quantity

SMALL_TABLE = 6
"""In a longer list, only the rows that the answer names or quotes are operands."""
MAX_ROWS, MAX_FIELDS, MAX_SAID = 16, 24, 12

_COMPARES = Lazy(
    r"보다|대비|비해|차이|격차|차는|갭|스프레드|높|낮|많|적[어은습게다고]|비싸|비쌉|저렴|싸[요고다]"
    r"|앞[서섭선]|뒤[처지]|우위|더 |덜 "
    r"|증감|변[동화]|등락|괴리|할인|할증|여유|남|손익|상승|하락|증가|감소|성장|개선|내[려리]|오르|올라|떨어"
    r"|빠[지져]|[-=→÷/]",
    r"than|differ|gap|spread|\bvs\b|versus|compar|higher|lower|\b(?:more|less|above|below|ahead|behind|off)\b"
    r"|cheaper|beat|perform|chang|premium|discount|apart|away|lead|trail|yoy|qoq|growth|gain|loss|fall|drop"
    r"|rise|climb|move",
)
_DIVIDES = Lazy(
    r"(?<!수익)[률율]|배당|이익 ?수익률|비중|차지|수준|해당|중 |마진|[=÷/]|\bro[ea]|margin|share of|ratio"
    r"|yield|\brate|weight|% of\b|p/[eb]|\bp[eb]r\b"
)
_ADDS = Lazy(
    r"합|총|모두|전체|누적|더하|더해|상위|평균|[+=]|total|together|combin|\bsum|make up|account|\btop\b"
    r"|average|mean"
)
_REMAINS = Lazy(r"나머지|하락|떨어|빠지|손실|rest|remain|other|fall|fell|drop|declin|los[es]|down")
_EARNS = Lazy(
    r"쿠폰|상환|만기|이자|수익|받|지급|개월|반기|분기|월|누적|coupon|interest|matur|redee|pay|earn|receiv"
    r"|month|total"
)
_COSTS = Lazy(
    r"필요|부족|모자|평가|비용|금액|대금|어치|수수료|보수|배당|손실|(?<!영업)(?<!순)이익|마이너스|부담"
    r"|[가-힣]면 |[0-9]주"
    r"|호가|예수금|잔[고액]|×",
    r"need|short|cost|worth|value|fee|charge|dividend|(?<!operating )(?<!net )profit|left|remain"
    r"|c[oa]mes? to|would|shares|before"
    r"|after|tick",
)
_BECOMES = Lazy(r"[되돼됩]|후|뒤|포함|까지|에서|after|will|would|'ll|includ|with|plus|from|c[oa]mes? to")
_AFFORDS = Lazy(r"살 수|사실|매수|구매|최대|까지|주문 가능|buy|afford|enough|cover|up to|at most")
_EACH = Lazy(r"주당|개당|단가|평균|평단|[0-9]원에|씩|[÷/]|each|\bper\b|average|apiece|\bat\b")
_VALUES = Lazy(r"환율|환산|달러|원화|eps|bps|주당|[×÷*/=]|\$|usd|exchange|convert|per share|book value")
_RELATIVE = Lazy(r"수준|해당|대비|불과|그[치칩쳐]|% of\b|[=÷]")
_RETURNS = Lazy(r"수익|return")
_PRICED = Lazy(r"price|cost|close|nav|value|^$")
_PURSE = Lazy(r"cash|balance|avail|budget|power|deposit|예수금|잔[고액]")
_GAINS = Lazy(r"change|pnl|gain|loss|손익")

Pair = tuple[Value, Value]


def _is_rate(value: Value) -> bool:
    return value.kind in ("percent", "points") or (value.kind in ("rate", "") and value.size < 1000)


def _is_amount(value: Value) -> bool:
    return value.kind in ("money", "")


def _is_count(value: Value) -> bool:
    return value.kind in ("count", "shares")


def _is_purse(value: Value) -> bool:
    return _is_amount(value) and (value.said or _PURSE.within(value.key))


def _percents(value: Value) -> tuple[float, ...]:
    """A rate as a percentage, under each reading that its field allows."""
    fraction = value.kind in ("rate", "") and value.size <= 1.5
    return (value.signed, value.signed * 100) if fraction else (value.signed,)


def _alike(a: Value, b: Value) -> bool:
    """Whether adding or subtracting the two makes sense."""
    if a.key == b.key and a.kind == b.kind:
        return True
    rates = ("percent", "points", "rate")
    if a.kind in rates or b.kind in rates:
        return _is_rate(a) and _is_rate(b) and "" not in (a.kind, b.kind)
    return a.kind == b.kind or (_is_amount(a) and _is_amount(b)) or (_is_count(a) and _is_count(b))


class Operands:
    """The values near one figure of an answer."""

    def __init__(self, evidence: Evidence, focus: Iterable[Row], said: list[Value], *, deep: bool) -> None:
        """`deep` adds a first step of arithmetic to the operands, which also adds coincidences."""
        self.evidence, self.deep = evidence, deep
        self.said = list({(value.size, value.kind): value for value in said}.values())[-MAX_SAID:]
        self.in_order = said[-4 * MAX_SAID :]
        latest = evidence.rows[: -20 * MAX_ROWS : -1]
        small = (row for row in latest if len(row.table) <= SMALL_TABLE)
        self.rows = list(islice(dict.fromkeys([*focus, *small]), MAX_ROWS))
        self.tables = list({id(row.table): row.table for row in [*self.rows, *latest[:1]]}.values())

    def _cells(self, row: Row) -> list[Value]:
        """A row's values, and each price times its quantity."""
        values = [value for value in row.values[: 2 * MAX_FIELDS] if value.kind != "label"][:MAX_FIELDS]
        counts = [value for value in values if _is_count(value) and value.key != "rank"][:2]
        if self.deep:
            values += [
                Value(amount.size / count.size, 0, f"{amount.key} ÷ {count.key}", "money", row)
                for amount, count in product(filter(_is_amount, values), counts)
                if count.size and amount.size % count.size == 0
            ]
            counts += [
                Value(abs(a.size - b.size), 0, "the rest", "count", row) for a, b in combinations(counts, 2)
            ]
        return values + [
            Value(price.size * count.size, price.sign, f"{price.key} × {count.key}", "money", row)
            for price, count in product(filter(_is_amount, values), counts)
        ]

    @cached_property
    def cells(self) -> list[list[Value]]:
        return [self._cells(row) for row in self.rows]

    @cached_property
    def columns(self) -> list[list[Value]]:
        columns: dict[tuple[int, str], list[Value]] = {}
        for table in self.tables:
            for row in table[:500] if len(table) > 1 else ():
                for value in self._cells(row):
                    columns.setdefault((id(table), value.key), []).append(value)
        return [column for column in columns.values() if len(column) > 1]

    @cached_property
    def loose(self) -> list[Value]:
        """Values that may go with any other: those said, column totals, and what a said quantity costs."""
        totals = [
            Value(abs(sum(value.signed for value in column)), 0, f"all {column[0].key}", "money")
            for column in self.columns
            if _is_amount(column[0])
        ]
        prices = [value for values in (self.said, *self.cells) for value in values if value.kind == "money"]
        prices = [price for price in prices if "×" not in price.key]
        counts = [value for value in self.said if _is_count(value)][-2:]
        costs = [Value(p.size * n.size, 0, "cost", "money") for p, n in product(prices[:MAX_SAID], counts)]
        gaps = [
            Value(abs(a.signed - b.signed), 0, a.key, a.kind)
            for column in (self.columns if self.deep else ())
            if column[0].kind in ("percent", "rate")
            for a, b in combinations(column[:3], 2)
        ]
        return [*self.said, *totals[:MAX_SAID], *costs, *gaps[:MAX_SAID]]

    @cached_property
    def pairs(self) -> list[Pair]:
        values = [value for cells in self.cells for value in cells]
        by_key: dict[str, list[Value]] = {}
        for value in values:
            by_key.setdefault(value.key, []).append(value)
        for column in self.columns:
            if len(column) > SMALL_TABLE:
                by_key.setdefault(column[0].key, []).extend(
                    [min(column, key=_signed), max(column, key=_signed)]
                )
        groups = [*self.cells, *(group[: 2 * MAX_ROWS] for group in by_key.values()), self.loose]
        if self.deep:  # across records too, as cash and a holding's value
            groups.append(
                [value for value in values if _is_amount(value) and "×" not in value.key][:MAX_FIELDS]
            )
        pairs = [pair for group in groups for pair in combinations(group, 2)]
        return [(a, b) for a, b in [*pairs, *product(self.loose, values)] if a.size and b.size]

    def results(self, figure: Quantity, words: str, exact: bool) -> Iterator[float]:
        """What the figure could be. Only a change has a sign that means something; others come with both."""

        def cued(cue: Lazy) -> bool:
            return exact or cue.within(words)

        if figure.unit in ("percent", "points"):
            if figure.unit == "percent" and (figure.sign or cued(_COMPARES)):
                yield from self._changes(self.pairs, in_time=bool(figure.sign))
            elif figure.unit == "percent" and cued(_RETURNS):
                priced = [pair for pair in self.pairs if all(_PRICED.within(value.key) for value in pair)]
                yield from self._changes(priced, in_time=False)
            unsigned = self._percentages(figure, cued)
        elif figure.unit == "seconds":
            unsigned = self._periods()
        elif figure.unit == "money" or (figure.unit != "times" and figure.size >= 1000):
            worked = figure.sign or any(map(cued, (_COMPARES, _ADDS, _EARNS, _COSTS, _EACH, _VALUES)))
            unsigned = self._amounts(cued) if worked else iter(())
        else:
            unsigned = self._numbers(figure, cued)
        for result in unsigned:
            yield from (result, -result)

    def _both_ways(self, first: Callable[[Value], bool], second: Callable[[Value], bool]) -> Iterator[Pair]:
        for a, b in self.pairs:
            if first(a) and second(b):
                yield a, b
            if first(b) and second(a):
                yield b, a

    def _ratios(self) -> Iterator[float]:
        for a, b in self.pairs:
            if _alike(a, b) and (a.key == b.key or a.kind not in ("rate", "percent")):
                yield from (a.size / b.size, b.size / a.size)

    def _changes(self, pairs: list[Pair], *, in_time: bool) -> Iterator[float]:
        """From one value of a field to another, or between like fields such as price and previous close."""
        for a, b in pairs:
            rates = a.kind in ("rate", "percent")
            related = a.key == b.key or (not rates and _words(a.key) & _words(b.key)) or "" in (a.key, b.key)
            if _alike(a, b) and (related or a.kind == b.kind == "money") and a.key != "rank":
                for new, old in ((a, b), (b, a)) if not rates or (a.said and b.said) else ():
                    if not (in_time and _is_earlier(new, old)):
                        yield (new.size / old.size - 1) * 100
        for gain, base in self._both_ways(lambda value: _GAINS.within(value.key), _is_amount):
            if _is_amount(gain) and base.size != gain.signed:
                yield from (100 * gain.signed / base.size, 100 * gain.signed / (base.size - gain.signed))

    def _totals(self, wanted: Callable[[Value], bool]) -> Iterator[float]:
        """Sums and means: of a column or its first rows, of like fields, and of the figures just said."""
        said = [value for value in self.in_order if wanted(value)][::-1]
        same = [[value for value in said if value.key == key] for key in {value.key for value in said}]
        across: dict[str, list[Value]] = {}
        for at, cells in enumerate(self.cells):
            for value in filter(wanted, cells):
                across.setdefault(value.key, []).append(value)
                if "." in value.key:
                    across.setdefault(f"{at} {value.key.partition('.')[0]}", []).append(value)
        for group in (said, *same, *across.values(), *(c for c in self.columns if wanted(c[0]))):
            for count, total in enumerate(accumulate(value.signed for value in group), 1):
                if count > 1 and (count <= 5 or count in (10, len(group))):
                    yield from (total, total / count)

    def _percentages(self, figure: Quantity, cued: Callable[[Lazy], bool]) -> Iterator[float]:
        if figure.unit == "points" or figure.sign or cued(_COMPARES):
            for a, b in self.pairs:
                if _is_rate(a) and _is_rate(b) and _alike(a, b):
                    yield from (x - y for x, y in zip(_percents(a), _percents(b), strict=False))
                    yield _percents(a)[-1] - _percents(b)[-1]
        if cued(_ADDS):
            for total in self._totals(_is_rate):
                yield from (total, total * 100) if abs(total) <= 1.5 else (total,)
        if figure.unit == "points":
            yield from self._margin_gaps()
            return
        if cued(_DIVIDES):
            yield from (100 / value.size for value in self.said if value.kind == "times" and value.size)
            across = cued(_RELATIVE)
            for a, b in self.pairs:
                # A margin is within one record. One record's share of another needs words that compare them.
                whole_of = f"all {a.key}" == b.key or f"all {b.key}" == a.key
                related = across or whole_of or a.said or b.said or (a.row is not None and a.row is b.row)
                if related and _alike(a, b) and a.kind not in ("rate", "percent"):
                    part, whole = sorted((a.size, b.size))
                    yield from (100 * part / whole, *([100 * whole / part] if across else []))
            for a, b in self._both_ways(_is_purse, lambda value: value.key.startswith("all ")):
                yield from (100 * a.size / (a.size + b.size), 100 * b.size / (a.size + b.size))
        rates = [value for values in (self.said, *self.cells) for value in values if _is_rate(value)]
        percents = [percent for value in rates if value.kind for percent in _percents(value)]
        if cued(_REMAINS):
            yield from (100 - percent for percent in percents if 1 < percent < 100)
        if cued(_EARNS):
            yield from (percent * years for percent, years in product(self._yearly(rates), self._years()))

    def _margin_gaps(self) -> Iterator[float]:
        """One field's share of another, compared between two rows: 영업이익률이 10%p 올랐어요."""
        rows = [{value.key: value for value in cells if _is_amount(value)} for cells in self.cells]
        for first, second in combinations(rows[:SMALL_TABLE], 2):
            for part, whole in product(first.keys() & second.keys(), repeat=2):
                if first[part].size < first[whole].size and second[whole].size:
                    yield 100 * (
                        first[part].signed / first[whole].size - second[part].signed / second[whole].size
                    )

    @staticmethod
    def _yearly(rates: Iterable[Value]) -> set[float]:
        words = ("coupon", "interest", "yield", "ytm", "fee", "expense", "쿠폰", "금리", "연 ")
        return {p for rate in rates if any(word in rate.key for word in words) for p in _percents(rate)}

    def _years(self) -> set[float]:
        periods = [*self.evidence.periods[-MAX_SAID:], *(v.size for v in self.said if v.kind == "seconds")]
        years = {period / (12 * MONTH) for period in periods if period >= MONTH}
        steps = {min(years) * n for n in range(1, 13) if min(years) * n <= max(years)} if years else set()
        return years | steps | {1 / 12, 1 / 4, 1 / 2}

    def _amounts(self, cued: Callable[[Lazy], bool]) -> Iterator[float]:
        adds = cued(_ADDS) or cued(_BECOMES)
        for a, b in self.pairs:
            if _alike(a, b) and not (a.kind and _is_rate(a)):
                yield a.signed - b.signed
                if adds:
                    yield a.signed + b.signed
        for amount, count in self._both_ways(_is_amount, _is_count):
            if count.key != "rank":
                yield amount.size * count.size
                if cued(_EACH):
                    yield amount.size / count.size
        if adds or cued(_COSTS):
            yield from self._totals(lambda value: _is_amount(value) or _is_count(value))
        years = self._years() if cued(_EARNS) else set()
        for amount, rate in self._both_ways(_is_amount, _is_rate):
            if amount.said or rate.said or amount.row is None or amount.row is rate.row:
                for percent in _percents(rate):
                    for term in {1, *years} if self._yearly([rate]) else (1,):
                        part = amount.size * percent / 100 * term
                        yield from (part, amount.size + part, amount.size - part)
                    if rate.kind and percent != -100:  # the amount before a change, and the change
                        yield from (
                            amount.size / (1 + percent / 100),
                            amount.size * percent / (100 + percent),
                        )
        if cued(_VALUES):  # by an exchange rate, or earnings from a P/E
            for a, b in self._both_ways(_is_amount, lambda value: value.kind in ("times", "rate")):
                yield from (a.size * b.size, a.size / b.size)

    def _numbers(self, figure: Quantity, cued: Callable[[Lazy], bool]) -> Iterator[float]:
        whole = figure.unit in ("shares", "count")
        wanted = _is_count if figure.unit == "shares" else lambda value: value.kind != "seconds"
        if figure.unit == "shares" or cued(_COMPARES) or cued(_ADDS):
            for a, b in self.pairs:
                if wanted(a) and _alike(a, b) and (whole or a.key == b.key or a.kind == "times"):
                    yield from (a.signed - b.signed, a.signed + b.signed) if whole else (a.signed - b.signed,)
        if cued(_ADDS):
            yield from self._totals(wanted)
        if whole and cued(_AFFORDS):
            amounts = [v for values in (self.said, *self.cells) for v in values if _is_amount(v) and v.size]
            purses = filter(_is_purse, amounts)
            yield from (purse.size // price.size for purse, price in product(purses, amounts))
        if not whole and (figure.unit == "times" or cued(_DIVIDES)):
            yield from self._ratios()

    def _periods(self) -> Iterator[float]:
        periods = {*self.evidence.periods[-MAX_SAID:], *(v.size for v in self.said if v.kind == "seconds")}
        for a, b in combinations(periods, 2):
            yield from (a - b, a + b)
        yield from (years * 12 * MONTH for years in self._years())
        for first, second in combinations(set(self.evidence.dates[-4 * MAX_SAID :]), 2):
            days = abs((first.date() - second.date()).days)
            yield from ((first - second).total_seconds(), days * DAY, (days + 1) * DAY)


def _is_earlier(a: Value, b: Value) -> bool:
    if a.row and b.row and a.row.when and b.row.when and a.row is not b.row:
        return a.row.when < b.row.when
    return a.key.startswith("prev") and not b.key.startswith("prev")


def _words(key: str) -> set[str]:
    return set(key.split("_")) - {"total", "net"}


def _signed(value: Value) -> float:
    return value.signed
