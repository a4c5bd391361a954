"""Whether each figure of an answer was shown to the agent, said by the user, or rightly worked out."""

import json
import math
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from sim.text.evidence import SMALL_TABLE, Evidence, Row, Value, spoken, suits
from sim.text.fields import scale_of
from sim.text.metrics import metric_of
from sim.text.numbers import has_digit, normalise
from sim.text.prose import Lazy, Objection
from sim.text.quantities import DAY, Quantity, quantities
from sim.text.questions import Questions
from sim.text.spelling import counts_spelt
from sim.text.wording import Wording

MAX_WORKED = 60
"""Figures of one answer for which arithmetic is tried. Any further ones are left to a judge."""
MAX_FAILED = 6
"""Once this many figures have failed, more would not change the verdict, and no arithmetic is tried."""
MAX_SAID = 12
"""How many of an answer's other figures, nearest first, may be a figure's operands."""

_CONSTANTS = {*range(13), 24, 30, 52, 60, 252, 360, 365, 3600, 0.5, *(10.0**n for n in range(-4, 13))}
_SIGNED_FIELD = Lazy(
    r"change|chg|diff|delta|fluctuat|ctrt|vrss|return|pnl|profit|income|growth|gain|등락|대비|수익률|손익"
    r"|이익"
)
_LOSS_FIELD = Lazy(r"loss|drawdown|mdd|손실|낙폭")
_CHANCE_FIELD = Lazy(
    r"prob|chance|likel|odds|(?:redemption|success|hit|win|default)_?rate|histor|확률|가능성|상환[율률]"
)


def _opposes(figure: Quantity, value: Value) -> bool:
    if value.sign < 0:
        return figure.sign > 0 and not _LOSS_FIELD.in_key(value.key)
    if value.sign == 0:  # Only a field that would show a fall by its sign tells a rise by having none.
        unsigned = "“" in value.key or (value.row and value.row.unsigned)
        if unsigned or not _SIGNED_FIELD.in_key(value.key) or _LOSS_FIELD.in_key(value.key):
            return False
    return figure.sign < 0


def _shown(value: Value) -> str:
    number = f"{value.signed:,.6f}".rstrip("0").rstrip(".") + (" seconds" if value.kind == "seconds" else "")
    return f"{number} in {value.key}" if "“" in value.key else f"{value.key} {number}".strip()


class Grounds:
    """All that may support an answer, gathered as a conversation goes on."""

    def __init__(self) -> None:
        self.evidence = Evidence()
        self.questions = Questions()

    def calculate(self, arguments: Any, result: Any) -> None:
        """Takes a calculator's result, unless a number that went in came from nowhere."""
        text = normalise(json.dumps(arguments, ensure_ascii=False, default=str))
        numbers = re.findall(r"[0-9]{1,24}(?:\.[0-9]{1,24})?", re.sub(r"(?<=\d),(?=\d{3}\b)", "", text))
        dated = re.search(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", text)
        if dated or all(self._is_operand(number) for number in numbers[:MAX_WORKED]):
            self.evidence.add(result)

    def _is_operand(self, number: str) -> bool:
        size = float(number)
        if size in _CONSTANTS:
            return True
        # 0.072 and 1.072 stand for 7.2%, and 164233 for 164,233억.
        percents = [f"{size * 100:.6g}%", f"{(size - 1) * 100:.6g}%".lstrip("-")] if size < 3 else []
        written = [f"{number}원", f"{number}%", f"{number}주", f"{number}배", f"{size:,}억", *percents]
        if any(self.evidence.between(size, size)) or any(
            value.size == size for value in self.questions.latest()
        ):
            return True
        return any(_Reading(self, text, remember=False).objections() == [] for text in written)

    def judge(self, answer: str) -> list[Objection] | None:
        """The figures that nothing supports. None if the answer has no figure to judge."""
        return _Reading(self, answer).objections() if has_digit(answer) else None


class _Reading:
    """One answer, held against the grounds."""

    def __init__(self, grounds: Grounds, answer: str, *, remember: bool = True) -> None:
        self.grounds, self.evidence, self.text = grounds, grounds.evidence, normalise(answer)
        self.wording, self.remember = Wording(self.text), remember
        self.said: dict[int, Value] = {}
        """The supported figures, by position."""
        self._calculating = False
        self._round: set[float] = set()
        self._names: dict[str, list[Row]] = {}

    def objections(self) -> list[Objection] | None:
        written = [figure for figure in quantities(self.text) if figure.unit != "label"]
        # Most answers only repeat fields, and then the rest of the evidence need not be read.
        is_users = self.grounds.questions.have
        if all(self._is_quoted(figure) or is_users(figure) for figure in written):
            return None if all(map(is_users, written)) else []
        judged, left = False, []
        for figure in written:
            if is_users(figure):
                self._say(figure)
            elif (found := self._find(figure)) is not None:
                judged = True
                self._say(figure, found)
            elif self.wording.is_claim(figure, self.evidence):
                judged = True
                left.append(figure)
            elif figure.unit in ("seconds", "shares", "count"):
                self._say(figure)
        objections: list[Objection] = []
        clear = 0
        for at, figure in enumerate(left):
            if objection := self._examine(figure, at < MAX_WORKED and clear < MAX_FAILED):
                objections.append(objection)
                clear += objection.clear
        return objections if judged else None

    def _say(self, figure: Quantity, found: Value | None = None) -> None:
        kind = {"plain": "", "count": "count" if figure.size < 1000 else ""}.get(figure.unit, figure.unit)
        exact = found and abs(found.size - figure.size) <= figure.size / 10
        size, sign = (found.size, found.sign) if found and exact else (figure.size, figure.sign)
        if size != figure.size and figure.digits <= 2:
            self._round.add(figure.size)
        self.said[figure.start] = Value(
            size, sign, found.key if found else "", kind, found and found.row, True
        )

    def _matches(self, figure: Quantity) -> Iterator[Value]:
        low, high = figure.span()
        yield from (value for value in self.evidence.between(low, high) if suits(figure, value.kind))
        if figure.unit in ("percent", "points", "plain", "count"):
            fractions = self.evidence.between(low / 100, high / 100)
            yield from (v for v in fractions if v.kind == "rate" or (not v.kind and v.size < 1))
        if figure.unit in ("plain", "count", "money"):
            for scale in self.wording.noted_scales:
                yield from self.evidence.between(low * scale, high * scale)
        if figure.scaled and not self.evidence.scaled and figure.size / figure.step >= 30:
            for scale in (1e6, 1e8, 1e9, 1e12):  # The tool did not say what its amounts are in.
                bare = self.evidence.between(low / scale, high / scale)
                yield from (v for v in bare if v.kind in ("", "money") and scale_of(v.key) == 1)
        if figure.unit == "seconds":
            unitless = (
                figure.size / figure.step if figure.step in (1, 60) or figure.step >= DAY else figure.size
            )
            for size in (
                unitless,
                figure.size,
                float(re.split(r"[^0-9.]", figure.written)[0]),
            ):
                yield from (v for v in self.evidence.between(size * 0.99, size * 1.01) if not v.kind)

    def _agrees(self, figure: Quantity, value: Value) -> bool:
        """Whether the two run the same way, and measure the same thing."""
        if _opposes(figure, value) or (
            self.wording.is_chance(figure) and not _CHANCE_FIELD.within(value.key)
        ):
            return False
        metric = metric_of(value.key)
        return not metric or self.wording.metric(figure) in (None, metric)

    def _is_quoted(self, figure: Quantity) -> bool:
        for value in self.evidence.exactly(figure.size):
            if suits(figure, value.kind) and self._agrees(figure, value):
                return True
        return False

    def _find(self, figure: Quantity) -> Value | None:
        matches = islice(self._matches(figure), 500)
        fits = (v for v in matches if self._agrees(figure, v) and not self._is_coincidence(figure, v))
        return min(islice(fits, 20), key=lambda value: abs(value.size - figure.size), default=None)

    def _is_coincidence(self, figure: Quantity, value: Value) -> bool:
        """A long list has a value that rounds to almost anything, but not in the row that is spoken of."""
        row = value.row
        if row is None or len(row.table) <= 2 * SMALL_TABLE or figure.bound or figure.edge:
            return False
        if any(math.isclose(value.size * factor, figure.size) for factor in (1, 100)) and figure.digits > 2:
            return False
        named = self._named(self.wording.sentence(figure)[0])
        return row not in named and any(other.table is row.table for other in named)

    def _named(self, text: str) -> list[Row]:
        if text not in self._names:
            self._names[text] = self.evidence.named_in(text)
        return self._names[text]

    def _examine(self, figure: Quantity, work: bool) -> Objection | None:
        quote = figure.written
        if self.wording.is_chance(figure):
            clear = not self.wording.is_example(figure)
            return Objection(quote, f"{quote} is given as a probability, and no tool gave one", clear)
        opposite = next((v for v in islice(self._matches(figure), 500) if _opposes(figure, v)), None)
        # A gap in points may well equal a fall that a tool gave.
        opposed = opposite if figure.unit != "points" else None
        worked = None
        if opposed and (figure.size / figure.step >= 10 or opposed.size == figure.size):
            worked = False
        elif work:
            worked = self._is_worked_out(figure, opposed=opposed is not None)
        doubt = not worked and self.wording.is_in_doubt(figure)
        self._calculating = self._calculating or worked is not False
        if worked or doubt:
            self._say(figure)
        if worked:
            if self.remember:
                self.evidence.add({"an earlier answer": quote})
            return None
        if opposite:
            direction = "a rise" if figure.sign > 0 else "a fall"
            reason = f"is given as {direction}, but the tools gave {_shown(opposite)}"
        else:
            reason = f"is not in the tool results or worked out from them; {self._nearest(figure)}"
        return Objection(quote, f"{quote} {reason}", worked is False and not doubt)

    def _nearest(self, figure: Quantity) -> str:
        near = [
            value for value in self.evidence.around(figure.size) if suits(figure, value.kind) and value.size
        ]
        if not near:
            return "they have no figure of its kind"
        nearest = min(
            near, key=lambda value: abs(math.log(value.size / (figure.size or 1))) + (not value.kind)
        )
        return f"the nearest is {_shown(nearest)}"

    def _is_worked_out(self, figure: Quantity, *, opposed: bool) -> bool | None:
        """None if some arithmetic gives it, but so loosely that it may be chance."""
        # Few answers come this far, and the search is the slowest part of this package to import.
        from sim.text.arithmetic import follows_in_time
        from sim.text.derivation import is_derived
        from sim.text.operands import operands

        if self.wording.is_measured(figure, self.evidence):
            return False
        sentence = self.wording.sentence(figure)
        nearest = sorted(self.said, key=lambda start: (start > sentence.end(), abs(start - figure.start)))
        near = [Value(count, 0, "", "count", said=True) for count in counts_spelt(sentence[0])]
        said: list[Value] = []
        for start in nearest[:MAX_SAID]:
            (near if sentence.start() <= start < sentence.end() else said).append(self.said[start])
        said += self.grounds.questions.latest()
        # In "7,500원 short of 40만 원", the round figure is an operand as it is written.
        near += [
            value for value in spoken(sentence[0]) if value.kind == "money" and value.size in self._round
        ]
        near = [value._replace(said=True) for value in near]
        if figure.unit == "seconds":
            return follows_in_time(figure, self.evidence, near + said)
        focus = [
            *self._named(sentence[0]),
            *(value.row for value in near + said if value.row),
            *self._named(self.text),
            *self._named(normalise(self.grounds.questions.last)),
        ]
        terms = operands(self.evidence, list(dict.fromkeys(focus)), near, said, self.wording.lead(figure))
        return is_derived(figure, self.wording, terms, opposed=opposed, calculating=self._calculating)
