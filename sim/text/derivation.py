"""Decides whether a figure that no tool gave was worked out, made up, or is beyond telling."""

from itertools import product
from math import isclose

from sim.text.arithmetic import MAX_COST, PLAIN, Search, follows
from sim.text.numbers import figures
from sim.text.operands import Term
from sim.text.quantities import Quantity
from sim.text.spelling import in_digits
from sim.text.steps import steps
from sim.text.wording import Wording

MAX_LOOSE = 24
"""How many numbers are combined with no regard to their units."""


def is_derived(
    figure: Quantity, wording: Wording, terms: list[Term], *, opposed: bool, calculating: bool
) -> bool | None:
    """None if it may be.

    `opposed` says that a tool gave the figure with the other sign, and `calculating` that the answer has
    worked out an earlier figure.
    """
    search = Search(figure, wording.lead(figure), terms)
    given = [term for term in terms if not term.step]
    slip = _is_slip(figure, [t.value for t in given if (t.unit == "percent") == (figure.unit == "percent")])
    # A named measure has a formula of one step, and a slip of the pen is likelier than a long sum.
    limit = PLAIN if wording.metric(figure) else PLAIN + 1 if slip else MAX_COST
    worked = follows(search, limit, opposed=opposed)
    if worked is not False or opposed:
        return worked
    sentence = wording.sentence(figure)[0]
    announced = steps(sentence) + calculating + 2 * _is_rounded_result(figure)
    slip = slip or _is_slip(figure, [result.value for result in search.near[PLAIN]])
    if announced - slip >= 2:
        return None
    written = [float(each.value) for each in figures(in_digits(sentence))]
    written = [number for number in written if number != figure.size][:MAX_LOOSE]
    known = [abs(term.value) for term in given if term.cost <= 1]
    if _follows_unitless(figure, written, known):
        return None
    return None if announced and not slip and _follows_unitless(figure, known[:MAX_LOOSE], known) else False


def _is_rounded_result(figure: Quantity) -> bool:
    """Nobody guesses "about 11,288 won"."""
    return figure.rough and figure.digits > 2 and not figure.scaled and figure.unit != "percent"


def _follows_unitless(figure: Quantity, some: list[float], others: list[float]) -> bool:
    """Whether one of some numbers, times or over any other, gives it, and hardly by chance.

    This is for units that no field's name gave away, such as hours at an hourly rate.
    """
    pairs = [(a, b) for a, b in product(set(some), {*some, *others}) if a and b and a != b]
    shift = 100 if figure.unit == "percent" else 1
    results = {result for a, b in pairs for result in (a * b, a * b / 100, shift * a / b, shift * b / a)}
    near = [result for result in results if figure.size / 2 < result < figure.size * 3 / 2]
    low, high = figure.span()
    if any(isclose(result, figure.size) for result in near):
        return figure.digits > 1 or figure.unit == "money"
    return any(low <= result <= high for result in near) and len(near) * (high - low) < figure.size * 0.1


def _is_slip(figure: Quantity, numbers: list[float]) -> bool:
    """Whether it is one of the numbers with its point moved, its digits swapped, or one of several wrong."""
    mine = _digits(figure.size, 8).rstrip("0")
    for number in numbers if len(mine) > 1 else ():
        theirs = _digits(number, len(mine))
        wrong = sum(map(str.__ne__, mine, theirs))
        whole = 0.1 < abs(number) / figure.size < 10 and theirs == _digits(number, 8).rstrip("0")
        if (len(mine) > 2 and wrong <= whole) or (whole and sorted(theirs) == sorted(mine)):
            return True
    return False


def _digits(number: float, count: int) -> str:
    return f"{abs(number):.{count - 1}e}".partition("e")[0].replace(".", "")
