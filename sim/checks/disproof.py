"""The proofs that a figure is wrong. Each gives its reason, or None."""

from collections.abc import Iterator
from dataclasses import replace

from sim.checks.arithmetic import adds_up
from sim.checks.evidence import Value, suits
from sim.checks.figures import BY_CHANCE, Figures
from sim.text.claims import account_of
from sim.text.fields import is_signed, reading_of
from sim.text.metrics import INGREDIENTS, may_yield, metric_of
from sim.text.quantities import Quantity


def disproof(figures: Figures, figure: Quantity, chance: float | None) -> str | None:
    """`chance` is that of the figure's `derivation`."""
    wording = figures.wording
    small = figure.unit in ("count", "times") and figure.size <= 10 and not wording.metric(figure)
    vague = figure.unit == "seconds" or figure.written.endswith("times") or (small and figure.step == 1)
    if vague or figure.size in figures.grounds.pasted or wording.is_example(figure):
        return None
    if wording.metric(figure) == "probability":
        return None if figures.grounds.partial else "is given as a probability, and no tool gave one"
    supposed = wording.is_supposed(figure)
    if not supposed and (proof := _wrong_sign(figures, figure)):
        return proof
    if not supposed and (proof := _no_such_measure(figures, figure, chance)):
        return proof
    explained = chance is not None and (chance < 3 * BY_CHANCE or wording.is_worked_out(figure))
    if explained or figure.bound or figure.size in figures.grounds.doubted:
        return None
    if supposed:  # A long figure is too like its original to be a proposal or a textbook fact.
        return _near_copy(figures, figure) if figure.digits > 3 else None
    proofs = (_no_data, _wrong_way, _wrong_scale, _misreported, _near_copy)
    return next(filter(None, (prove(figures, figure) for prove in proofs)), None)


def _wrong_sign(figures: Figures, figure: Quantity) -> str | None:
    # A gap in points may well equal a fall that a tool gave.
    value = figures.opposite(figure) if figure.unit != "points" else None
    if value and (figure.size / figure.step >= 10 or value.size == figure.size):
        return f"is given as a {'rise' if figure.sign > 0 else 'fall'}, but the tools gave {value}"
    return None


def _wrong_way(figures: Figures, figure: Quantity) -> str | None:
    if not (figure.sign and figure.unit == "percent" and figure.digits > 1):
        return None
    chance = figures.derivation(replace(figure, written_sign=-figure.sign))
    said, shown = ("rise", "fall") if figure.sign > 0 else ("fall", "rise")
    sure = chance is not None and chance < BY_CHANCE / 3
    return f"is given as a {said}, but the tools' figures give a {shown}" if sure else None


def _no_data(figures: Figures, figure: Quantity) -> str | None:
    told = not (figures.grounds.has_data or figures.grounds.partial) and figure.unit not in ("count", "plain")
    return "has no source: no tool gave any data" if told and not figures.is_reachable(figure) else None


def _no_such_measure(figures: Figures, figure: Quantity, chance: float | None) -> str | None:
    metric, results = figures.wording.metric(figure), figures.grounds.results.read()
    # No sum of other fields gives a Sharpe ratio, but one may give a P/E, or convert a target price.
    worked = (
        chance is not None and chance < 3 * BY_CHANCE and (metric in INGREDIENTS or figure.unit == "money")
    )
    if not metric or worked or figures.wording.is_compared(figure):
        return None
    if given := next((value for value in results if metric_of(value.key) == metric), None):
        return f"is not what the tools gave: {given}"
    derivable = any(may_yield(key, metric) for key in {value.key for value in results})
    return None if derivable or figures.grounds.partial else "is a measure that no tool gave"


def _wrong_scale(figures: Figures, figure: Quantity) -> str | None:
    """A tool's value has the same digits, and its own scale is not in doubt."""
    rate, results = figure.unit in ("percent", "points"), figures.grounds.results
    for raw in results.at(figure.size) if figure.unit == "money" else ():  # 1200 cents as $1,200
        if raw.kind == "label" and raw.scaled and reading_of(raw.key)[0] in ("money", ""):
            return f"is on another scale than the tools' {raw}"
    if figure.digits < 3 - figure.scaled or not (rate or figure.scaled or figure.unit in ("money", "shares")):
        return None
    rounded = figure.digits > 2 and not rate
    low, high = figure.span() if rounded else (figure.size * (1 - 1e-9), figure.size * (1 + 1e-9))
    for power in (1, -1) if rate else (1, -1, 2, -2, 3, -3, 4, -4, 8, -8):
        for value in results.between(low * 10.0**power, high * 10.0**power):
            # A field that names no unit may be in cents, or in thousands and the like if it is small enough.
            usual = power == 2 or (power < -2 and value.size < 1e9 and "price" not in value.key)
            sure = value.kind == "percent" if rate else value.scaled or (value.size > 1e4 and not usual)
            if sure and value.kind != "label" and suits(figure, value.kind):
                return f"is on another scale than the tools' {value}"
    return None


def _misreported(figures: Figures, figure: Quantity) -> str | None:
    """The report of a write has this figure in the place of the write's own quantity or amount."""
    kind = {"shares": "count", "money": "money"}.get(figure.unit)
    sent = [value for value in figures.grounds.written.read() if value.kind == kind]
    quoted = {value.size for value in figures.values.values()}
    if not sent or any(value.size in quoted for value in sent) or figures.wording.is_worked_out(figure):
        return None
    reports = (
        account_of(figures.wording.sentence(figure)[0]).of("done") and figures.derivation(figure) is None
    )
    return f"is reported of a write that was sent with {sent[0]}" if reports else None


def _near_copy(figures: Figures, figure: Quantity) -> str | None:
    """A tool's value differs from it by a slip, and neither chance nor a sum explains that."""
    step = figure.step if figure.size % 1 or figure.step >= 1 else 1  # $13.00 is as short as $13
    digits, results = str(round(figure.size / step)), figures.grounds.results
    short, worked = len(digits) < 4, figures.wording.is_worked_out(figure)
    # Where the answer has that value too, a figure with few digits is more likely another thing.
    quoted, slack = ((), 0.5) if figure.digits > 3 else ({v.size for v in figures.values.values()}, 1e-6)
    near = (v for n in _slips(digits) for v in results.between((n - slack) * step, (n + slack) * step))
    copies = [v for v in near if suits(figure, v.kind) and v.kind != "label" and v.size not in quoted]
    if short and worked:  # Only a change that a tool has worked out is then a likely original.
        copies = [value for value in copies if figure.sign and figure.digits > 2 and is_signed(value.key)]
    if (
        not copies
        or (short and figure.unit in ("count", "plain"))
        or _may_be_a_mean(figures, figure, copies[0])
    ):
        return None
    named = _named(figures, figure)
    if figure.unit != "percent" and any(adds_up(figure, [v.size for v in each]) for each in named.values()):
        return None
    own = next((value for value in copies if value in named.get(value.key, ())), None)
    if worked or not own:
        # Among many short figures, any other is one digit away from one of them.
        alike = {v.size for v in results.between(figure.size / 3, figure.size * 3) if suits(figure, v.kind)}
        vague = short and figure.digits < 3 and (figure.unit not in ("money", "shares") or figure.scaled)
        if vague or len(alike) * len(digits) > 10 ** (len(digits) - 1) or figures.is_reachable(figure):
            return None
    return f"is not in the tool results, and no simple sum gives it; they have {own or copies[0]}"


def _may_be_a_mean(figures: Figures, figure: Quantity, like: Value) -> bool:
    """A weighted one may lie anywhere between the values of a field."""
    sizes = [value.size for value in figures.grounds.results.read() if value.key == like.key]
    return figures.wording.is_mean(figure) and min(sizes) < figure.size < max(sizes)


def _named(figures: Figures, figure: Quantity) -> dict[str, list[Value]]:
    """By field, the values of the records that its sentence names, or else its paragraph."""
    columns: dict[str, list[Value]] = {}
    for words in figures.wording.surroundings(figure):
        for value in figures.grounds.results.read():
            if value.row and suits(figure, value.kind) and any(name in words for name in value.row.names):
                columns.setdefault(value.key, []).append(value)
        if columns:
            break
    return columns


def _slips(digits: str) -> Iterator[int]:
    """With two digits swapped or one changed; and in a long figure, with one added or left out."""
    size = len(digits)
    swapped = [
        digits[:at] + digits[at : at + 2][::-1] + digits[at + 2 :] for at in range(size - 1) if size > 2
    ]
    changed = [digits[:at] + new + digits[at + 1 :] for at in range(size) for new in "0123456789" if size > 1]
    longer = [digits[:at] + new + digits[at:] for at in range(size + 1) for new in "0123456789"]
    resized = [*(digits[:at] + digits[at + 1 :] for at in range(size)), *longer] if size > 4 else []
    return (int(slip) for slip in (*swapped, *changed, *resized) if slip != digits and slip[0] != "0")
