"""Holds each figure of an answer against what the agent was shown. It fails a figure only on proof."""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from sim.text.arithmetic import adds_up, chance_of, one_step, reachable
from sim.text.claims import account_of
from sim.text.evidence import Evidence, Value, kind_of, spoken, suits
from sim.text.metrics import may_yield, metric_of
from sim.text.numbers import has_digit, normalise
from sim.text.prose import Lazy, Objection
from sim.text.quantities import Quantity, quantities
from sim.text.spelling import in_digits
from sim.text.sums import written_sums
from sim.text.tables import with_units
from sim.text.wording import Wording

MAX_EXAMINED = 60
"""Unsupported figures of one answer that are looked into. Any further ones are left to a judge."""
MAX_OPERANDS = 16
BY_CHANCE = 0.1
"""Arithmetic that would hit a made-up figure more often than this is no evidence for one."""

_CONSTANTS = {*range(13), 24, 30, 52, 60, 252, 360, 365, 3600, 0.5, *(10.0**n for n in range(-4, 13))}
_SCALES = (1e3, 1e4, 1e6, 1e8, 1e9, 1e12)
_SIGNED_FIELD = Lazy(
    r"change|chg|diff|delta|fluctuat|ctrt|vrss|return|pnl|profit|income|growth|gain|등락|대비|수익률|손익"
    r"|이익"
)
_AVERAGE = Lazy(r"평균|평단|average|\bmean\b|\bavg")
_LOSS_FIELD = Lazy(r"loss|drawdown|mdd|손실|낙폭")
_CHANCE_WORDS = Lazy(r"prob|chance|likel|odds|histor|확률|가능성|상환[율률]")


class Grounds:
    """All that may support an answer, gathered as a conversation goes on."""

    def __init__(self) -> None:
        self.results = Evidence()
        self.context = Evidence()
        """Prompts, pinned turns, the agent's own arguments, and what it has rightly worked out."""
        self.users = Evidence()
        self.written = Evidence()
        """The arguments of the writes since the user last spoke."""
        self.said: list[Value] = []
        """The latest figures of the conversation, whatever their source."""
        self.doubted: set[float] = set()
        """Figures that were neither supported nor disproved. Saying one again proves nothing either."""
        self.has_data = False
        self._unread: list[str] = []

    def hear(self, text: str) -> None:
        """Takes a user's message."""
        self._unread.append(text)
        self.written = Evidence()

    def calculate(self, arguments: Any, result: Any) -> None:
        """Takes a calculator's result, unless a number that went in came from nowhere."""
        text = normalise(json.dumps(arguments, ensure_ascii=False, default=str))
        numbers = re.findall(r"[0-9]{1,24}(?:\.[0-9]{1,24})?", re.sub(r"(?<=\d),(?=\d{3}\b)", "", text))
        dated = re.search(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", text)
        if dated or all(self._is_operand(float(number)) for number in numbers[:MAX_EXAMINED]):
            self.results.add(result)

    def _is_operand(self, size: float) -> bool:
        self._read()
        # 0.072 and 1.072 stand for 7.2%, and 164233 for 164,233억.
        sizes = (size, size * 100, abs(size - 1) * 100, *(size * scale for scale in _SCALES))
        sources = (self.results, self.context, self.users)
        return size in _CONSTANTS or any(s.between(x * 0.9999, x * 1.0001) for x in sizes for s in sources)

    def _read(self) -> None:
        for text in map(in_digits, map(normalise, self._unread)):
            self.users.add(text)
            self.said += spoken(text)
        self._unread.clear()

    def judge(self, answer: str) -> list[Objection] | None:
        """The figures that nothing supports. None if the answer has no figure to judge."""
        if not has_digit(answer):
            return None
        self._read()
        reading = _Reading(self, answer)
        objections = reading.objections()
        self.said = [*self.said, *reading.said.values()][-4 * MAX_OPERANDS :]
        return objections


class _Reading:
    """One answer, held against the grounds."""

    def __init__(self, grounds: Grounds, answer: str) -> None:
        self.grounds, self.plain = grounds, normalise(answer)
        self.wording = Wording(text := with_units(self.plain))
        self.figures = [figure for figure in quantities(text) if figure.unit != "label"]
        self.said: dict[int, Value] = {}
        """By position. One that a tool gave has that field's key and row."""
        self.unsupported: set[int] = set()

    def objections(self) -> list[Objection] | None:
        judged, left = False, []
        for figure in self.figures:
            found = self._find(figure)
            self.said[figure.start] = found or Value(figure.size, figure.sign, "", kind_of(figure))
            if any(suits(figure, value.kind) for value in self.grounds.users.between(*_exactly(figure.size))):
                continue
            if not found and self._is_claim(figure):
                left.append(figure)
            judged = judged or bool(found or left)
        self.unsupported = {figure.start for figure in left}
        objections, derived = self._sums()
        for at, figure in enumerate(left):
            if figure.size in derived:
                problem = None if self.unsupported.isdisjoint(derived[figure.size]) else _unproved(figure)
            else:
                problem = self._examine(figure) if at < MAX_EXAMINED else _unproved(figure)
            if problem:
                objections.append(problem)
                self.grounds.doubted.update(() if problem.clear else (figure.size,))
            else:
                self.unsupported.discard(figure.start)
                self.grounds.context.add(figure.written)
        # A table's cell is quoted as it stands, without the unit that was lent to it.
        shown = [
            o if o.quote in self.plain else o._replace(quote=re.split(r"[^0-9,.]", o.quote)[0])
            for o in objections
        ]
        return shown if judged or shown else None

    def _is_claim(self, figure: Quantity) -> bool:
        if figure.unit == "seconds":  # A period needs evidence only where a tool gave one like it.
            near = self.grounds.results.between(figure.size / 20, figure.size * 20)
            return any(value.kind == "seconds" and "“" not in value.key for value in near)
        return self.wording.is_claim(figure, self.grounds.results.longest)

    def _sums(self) -> tuple[list[Objection], dict[float, list[int]]]:
        """Objections to the sums that it writes out, and for each right one's result, its terms."""
        objections, derived, text = [], {}, self.wording.text
        for each in written_sums(text):
            if each.right:
                derived[each.result.size] = [term.start for term in each.terms]
            elif each.whole:
                written = text[each.terms[0].start : each.terms[-1].end]
                reason = f"{written} comes to {_number(abs(each.value))}, not {each.result.written}"
                objections.append(Objection(each.result.written, reason))
        return objections, derived

    def _matches(self, figure: Quantity, source: Evidence) -> Iterator[Value]:
        low, high = figure.span()
        yield from (value for value in source.between(low, high) if suits(figure, value.kind))
        if figure.unit in ("percent", "points", "plain", "count"):
            fractions = source.between(low / 100, high / 100)
            yield from (v for v in fractions if v.kind == "rate" or (not v.kind and v.size < 1))
        if figure.scaled and figure.size / figure.step >= 30:
            for scale in _SCALES[2:]:  # The tool did not say what its amounts are in.
                bare = source.between(low / scale, high / scale)
                yield from (v for v in bare if v.kind in ("", "money") and not v.scaled)
        if figure.unit == "plain" and re.match(" ?k[mg]", figure.after(3)):
            yield from (v for v in source.between(low * 1000, high * 1000) if not v.kind)
        if figure.unit == "seconds":
            written = float(re.split(r"[^0-9.]", figure.written)[0] or 0)
            for size in (written, figure.size, figure.size / 60):
                yield from (v for v in source.between(size * 0.99, size * 1.01) if not v.kind)

    def _find(self, figure: Quantity) -> Value | None:
        for source in (self.grounds.results, self.grounds.context):
            fits = (v for v in islice(self._matches(figure, source), 500) if self._agrees(figure, v))
            if found := min(islice(fits, 20), key=lambda value: abs(value.size - figure.size), default=None):
                return found
        return None

    def _agrees(self, figure: Quantity, value: Value) -> bool:
        """Whether the two run the same way, and measure the same thing."""
        if _opposes(figure, value):
            return False
        given = metric_of(value.key)
        if figure.unit != "percent" and not given:
            return True
        said = self.wording.metric(figure)
        if said == "probability":
            return given == said or _CHANCE_WORDS.within(value.key)
        return not given or said in (None, given)

    def _examine(self, figure: Quantity) -> Objection | None:
        metric, wording = self.wording.metric(figure), self.wording
        if metric == "probability":
            reason = f"{figure.written} is given as a probability, and no tool gave one"
            return Objection(figure.written, reason, not wording.is_example(figure))
        opposed = next((v for v in self._matches(figure, self.grounds.results) if _opposes(figure, v)), None)
        if (
            opposed
            and figure.unit != "points"
            and (figure.size / figure.step >= 10 or opposed.size == figure.size)
        ):
            reason = (
                f"{figure.written} is given as {_direction(figure)}, but the tools gave {_shown(opposed)}"
            )
            return Objection(figure.written, reason, not wording.is_supposed(figure))
        chance, worked = self._derivation(figure), wording.is_worked_out(figure)
        # A difference has no direction of its own, so it cannot bear out a rise or a fall.
        directed = figure.sign and figure.unit not in ("percent", "times")
        if chance is not None and chance < BY_CHANCE and (worked or figure.sign) and not (metric or directed):
            return None
        explained = chance is not None and (chance < 3 * BY_CHANCE or worked)
        proof = None if explained or figure.size in self.grounds.doubted else self._proof(figure, metric)
        return Objection(figure.written, f"{figure.written} {proof}") if proof else _unproved(figure)

    def _derivation(self, figure: Quantity) -> float | None:
        """How likely the best explanation in one step is to be mere chance. None if there is none."""
        nearest = sorted(self.said.keys() - {figure.start}, key=lambda start: abs(start - figure.start))
        own = [self.said[start] for start in sorted(nearest[:MAX_OPERANDS]) if start not in self.unsupported]
        near = [*{value.size: value for value in self.grounds.said[-6:]}.values(), *own]
        rows = dict.fromkeys(value.row for value in own if value.row)
        results = self.grounds.results.read()
        mates = results if len(results) <= 2 * MAX_OPERANDS else [v for row in rows for v in row.values]
        known = {value.size for value in near}
        more = {value.size: value for value in mates if value.kind != "label" and value.size not in known}
        wide = [*near, *more.values()][: 3 * MAX_OPERANDS]
        for pool in (own, near, wide):
            if (chance := chance_of(figure, one_step(figure, pool))) is not None:
                return chance
        # What rests on a figure that is itself unsupported is explained, and never passes.
        doubtful = [self.said[start] for start in nearest[:4] if start in self.unsupported]
        chance = chance_of(figure, one_step(figure, [*doubtful, *wide])) if doubtful else None
        return None if chance is None else max(chance, BY_CHANCE)

    def _proof(self, figure: Quantity, metric: str | None) -> str | None:
        results = self.grounds.results
        if figure.unit == "seconds" or figure.bound or self.wording.is_example(figure):
            return None
        supposed = self.wording.is_supposed(figure)
        if not self.grounds.has_data:
            told = figure.unit in ("money", "percent", "points", "shares", "times")
            invented = told and not supposed and not self._is_reachable(figure)
            return "has no source: no tool gave any data" if invented else None
        if metric and not supposed and not self.wording.is_compared(figure):
            keys = {value.key for value in results.read()}
            given = next((value for value in results.read() if metric_of(value.key) == metric), None)
            if given or not any(may_yield(key, metric) for key in keys):
                return (
                    f"is not what the tools gave: {_shown(given)}"
                    if given
                    else "is a measure that no tool gave"
                )
        if figure.sign and figure.unit == "percent" and figure.digits > 1 and not supposed:
            reverse = replace(figure, written_sign=-figure.sign)
            if (chance := self._derivation(reverse)) is not None and chance < BY_CHANCE / 3:
                return f"is given as {_direction(figure)}, but the tools' figures give {_direction(reverse)}"
        if not supposed and (value := self._other_scale(figure)):
            return f"is on another scale than the tools' {_shown(value)}"
        if not supposed and (value := self._misreported(figure)):
            return f"is reported of a write that was sent with {_shown(value)}"
        if (figure.digits > 3 or not supposed) and (value := self._original(figure)):
            return f"is not in the tool results, and no simple sum gives it; they have {_shown(value)}"
        return None

    def _misreported(self, figure: Quantity) -> Value | None:
        """The quantity or the amount of a write, where the report of that write has this figure in its place."""
        kind, quoted = (
            {"shares": "count", "money": "money"}.get(figure.unit),
            {v.size for v in self.said.values()},
        )
        sent = [value for value in self.grounds.written.read() if value.kind == kind]
        if not sent or any(value.size in quoted for value in sent) or self.wording.is_worked_out(figure):
            return None
        reports = account_of(self.wording.sentence(figure)[0]).of("done")
        return sent[0] if reports and self._derivation(figure) is None else None

    def _other_scale(self, figure: Quantity) -> Value | None:
        """A value with the same digits, whose own scale is not in doubt."""
        if (
            figure.digits < (2 if figure.scaled else 3)
            or figure.unit in ("count", "plain", "times")
            and not figure.scaled
        ):
            return None
        rate = figure.unit in ("percent", "points")
        low, high = figure.span() if figure.digits > 2 and not rate else _exactly(figure.size)
        for power in (1, -1) if rate else (1, -1, 2, -2, 3, -3, 4, -4, 8, -8):
            for value in self.grounds.results.between(low * 10.0**power, high * 10.0**power):
                sure = (
                    value.kind == "percent"
                    if rate
                    else value.kind != "label" and (value.scaled or value.size > 1e4)
                )
                if sure and suits(figure, value.kind):
                    return value
        return None

    def _original(self, figure: Quantity) -> Value | None:
        """The tools' value that it is a near copy of, unless that may be chance or a sum may explain it."""
        step = figure.step if figure.size % 1 or figure.step >= 1 else 1  # $13.00 is as short as $13
        digits, results = str(round(figure.size / step)), self.grounds.results
        if len(digits) < 4 and figure.unit in ("count", "plain"):
            return None
        # Where the answer has that value too, a short figure is more likely another thing.
        quoted = {value.size for value in self.said.values()} if figure.digits < 4 else ()
        rounding = 0.5 if figure.digits > 3 else 1e-6
        copies = [
            value
            for copy in _near_copies(digits)
            for value in results.between((int(copy) - rounding) * step, (int(copy) + rounding) * step)
            if suits(figure, value.kind) and value.kind != "label" and value.size not in quoted
        ]
        worked = self.wording.is_worked_out(figure)
        if worked and len(digits) < 4:  # Only a change that a tool has worked out is a likely original.
            copies = [v for v in copies if figure.sign and figure.digits > 2 and _SIGNED_FIELD.in_key(v.key)]
        if not copies or self._is_average(figure, copies):
            return None
        named = self._named(figure)
        if figure.unit != "percent" and any(
            adds_up(figure, [value.size for value in column]) for column in named.values()
        ):
            return None
        own = next((value for value in copies if value in named.get(value.key, ())), None)
        if own and not worked:
            return own
        # Among many short figures, any other is one digit away from one of them.
        alike = {v.size for v in results.between(figure.size / 3, figure.size * 3) if suits(figure, v.kind)}
        crowded = len(alike) * len(digits) > 10 ** (len(digits) - 1)
        crowded = crowded or (
            len(digits) < 4
            and figure.digits < 3
            and (figure.unit not in ("money", "shares") or figure.scaled)
        )
        return None if crowded or self._is_reachable(figure) else own or copies[0]

    def _is_average(self, figure: Quantity, copies: list[Value]) -> bool:
        """A weighted one may lie anywhere between the values of a field."""
        if not _AVERAGE.within(self.wording.lead(figure)):
            return False
        sizes = [value.size for value in self.grounds.results.read() if value.key == copies[0].key]
        return min(sizes) < figure.size < max(sizes)

    def _named(self, figure: Quantity) -> dict[str, list[Value]]:
        """By field, the values of the records that its line names, or else its paragraph."""
        columns: dict[str, list[Value]] = {}
        for words in self.wording.surroundings(figure):
            for value in self.grounds.results.read():
                if value.row and suits(figure, value.kind) and any(name in words for name in value.row.names):
                    columns.setdefault(value.key, []).append(value)
            if columns:
                break
        return columns

    def _is_reachable(self, figure: Quantity) -> bool:
        nearest = sorted(self.said.keys() - {figure.start}, key=lambda start: abs(start - figure.start))
        near = [*(self.said[start] for start in nearest), *self.grounds.said[::-1]]
        said = list(dict.fromkeys(v.size for v in near if suits(figure, v.kind) and v.size != figure.size))
        if not self.wording.is_worked_out(figure) or (figure.sign and figure.unit == "percent"):
            return adds_up(figure, said[:MAX_OPERANDS])
        shown = (*self.grounds.results.read(), *self.grounds.context.read())
        return reachable(
            figure, said[:MAX_OPERANDS], [value.size for value in shown if suits(figure, value.kind)]
        )


def _near_copies(digits: str) -> Iterator[str]:
    """With two digits swapped, one changed, or one added or left out."""
    places = range(len(digits))
    if len(digits) >= 3:
        yield from (
            digits[:at] + digits[at + 1] + digits[at] + digits[at + 2 :]
            for at in places[:-1]
            if digits[at] != digits[at + 1] and (at or digits[1] != "0")
        )
    if len(digits) >= 2:
        yield from (
            digits[:at] + d + digits[at + 1 :]
            for at in places
            for d in "0123456789"
            if d != digits[at] and (at or d != "0")
        )
    if len(digits) >= 5:
        yield from (digits[:at] + digits[at + 1 :] for at in places)
        yield from (digits[:at] + d + digits[at:] for at in range(len(digits) + 1) for d in "0123456789")


def _exactly(size: float) -> tuple[float, float]:
    return size * (1 - 1e-9), size * (1 + 1e-9)


def _unproved(figure: Quantity) -> Objection:
    return Objection(
        figure.written, f"{figure.written} is not in the tool results, and may be worked out from them", False
    )


def _opposes(figure: Quantity, value: Value) -> bool:
    if value.sign < 0:
        return figure.sign > 0 and not _LOSS_FIELD.in_key(value.key)
    if value.sign == 0:  # Only a field that would show a fall by its sign tells a rise by having none.
        unsigned = "“" in value.key or (value.row and value.row.unsigned)
        if unsigned or not _SIGNED_FIELD.in_key(value.key) or _LOSS_FIELD.in_key(value.key):
            return False
    return figure.sign < 0


def _direction(figure: Quantity) -> str:
    return "a rise" if figure.sign > 0 else "a fall"


def _number(number: float) -> str:
    return f"{number:,.6f}".rstrip("0").rstrip(".")


def _shown(value: Value) -> str:
    number = _number(value.signed)
    return f"{number} in {value.key}" if "“" in value.key else f"{value.key} {number}".strip()
