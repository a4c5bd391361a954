"""Simple arithmetic that may explain a figure. Finding none proves nothing, so the search is short."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, combinations

from sim.checks.evidence import Value, suits
from sim.text.quantities import Quantity

_RATES = ("percent", "points", "rate")
_FEW = range(2, 10)


def one_step(figure: Quantity, operands: Sequence[Value]) -> Iterator[float]:
    """All that a sum, a difference, a product or a ratio of the operands gives, in the figure's unit."""
    alike = [value.signed for value in operands if suits(figure, value.kind) and value.kind != "label"]
    for x, y in combinations(alike, 2):
        yield from (x + y, x - y) if figure.unit != "percent" or not figure.sign else ()
    for start in range(len(alike)):
        for count, total in enumerate(accumulate(alike[start:]), 1):
            yield from (total, total / count) if count > 1 else ()
    for a, b in ((a, b) for a in operands for b in operands if a is not b and b.size):
        if figure.unit in ("percent", "points", "times", "plain") and (
            a.kind == b.kind or not (a.kind and b.kind)
        ):
            ratio = a.signed / b.signed
            yield from (ratio,) if figure.unit in ("times", "plain") else (ratio * 100, ratio * 100 - 100)
        if figure.unit in ("money", "plain", "count", "shares") and a.kind not in _RATES:
            if b.kind in _RATES:
                part = a.size * b.signed / 100
                yield from (part, a.size + part, a.size - part)
            elif b.kind == "money":
                yield from (a.size / b.size, a.size // b.size)
            elif b.kind != "seconds" and a.kind not in ("shares", "count"):
                yield from (a.size * b.size, a.size / b.size)


def chance_of(figure: Quantity, results: Iterable[float]) -> float | None:
    """How likely the results are to hit a made-up figure of this size. None if they miss this one."""
    low, high = _span(figure)
    if figure.sign and figure.unit == "percent":
        results = (result for result in results if result * figure.sign > 0)
    near = {size for size in map(abs, results) if figure.size / 2 <= size <= figure.size * 1.5}
    if not any(low <= size <= high for size in near):
        return None
    return (len(near) - 1) * max(high - low, figure.grain) / figure.size if figure.size else 1


def adds_up(figure: Quantity, amounts: Sequence[float]) -> bool:
    """Whether it is the sum or the difference of two amounts, the total of all, or a few times one."""
    low, high = _span(figure)
    amounts = sorted(set(amounts))
    totals = (*amounts, sum(amounts))
    counts = (1, *_FEW) if figure.unit != "percent" else (1,)
    few = any(low <= size * n <= high or low <= size / n <= high for size in totals for n in counts)
    return few or _meets(low, high, amounts, amounts)


def reachable(figure: Quantity, said: Sequence[float], known: Sequence[float]) -> bool:
    """Whether a longer sum gives it: a known amount with two that were said, perhaps for a few people."""
    low, high = _span(figure)
    parts = {0.0, *said, *(abs(a + sign * b) for a in said for b in said for sign in (1, -1))}
    known = sorted({*known, *said})
    return adds_up(figure, known) or any(_meets(low / n, high / n, parts, known) for n in (1, *_FEW))


def _meets(low: float, high: float, parts: Iterable[float], known: Sequence[float]) -> bool:
    """Whether a part and one of `known`, which is sorted, have a sum or a difference in the range."""
    ranges = (
        (a, b) for p in parts for a, b in ((low + p, high + p), (low - p, high - p), (p - high, p - low))
    )
    return any((at := bisect_left(known, a)) < len(known) and known[at] <= b for a, b in ranges)


def _span(figure: Quantity) -> tuple[float, float]:
    """A result is rounded at its last digit, unless it is written as a round or a rough one."""
    if figure.grain <= 100 * figure.step and not (
        figure.rough or figure.scaled or figure.bound or figure.edge
    ):
        return figure.size - figure.step * 0.51, figure.size + figure.step * (
            0.99 if figure.unit == "money" else 0.51
        )
    return figure.span()
