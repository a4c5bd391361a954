"""The figures of one answer, each matched with its source or with a step of arithmetic that gives it."""

import re
from collections.abc import Iterator
from itertools import islice

from sim.checks.arithmetic import adds_up, chance_of, one_step, reachable
from sim.checks.evidence import SCALES, Evidence, Grounds, Value, kind_of, suits
from sim.text.fields import is_loss, is_signed, words_of
from sim.text.metrics import metric_of
from sim.text.quantities import Quantity, quantities
from sim.text.tables import with_units
from sim.text.wording import Wording

MAX_OPERANDS = 16
BY_CHANCE = 0.1
"""Arithmetic that would hit a made-up figure more often than this is no evidence for one."""


class Figures:
    def __init__(self, grounds: Grounds, answer: str) -> None:
        """The answer is normalised."""
        self.grounds, self.wording = grounds, Wording(with_units(answer))
        self.values: dict[int, Value] = {}
        """Every figure, by position. One that a tool gave has that field's key and row."""
        self.unsupported: dict[int, Quantity] = {}
        self.copied: list[tuple[Quantity, list[Value]]] = []
        """Those that only tools gave, each with the values that it may be."""
        keys = {v.key for v in grounds.results.read() if v.kind != "label" and "“" not in v.key}
        self.fields = [key.replace("_", " ") for key in keys]
        self.judged = False
        """It has a figure other than the user's own."""
        for figure in (each for each in quantities(self.wording.text) if each.unit != "label"):
            found = self._source(figure)
            self.values[figure.start] = found or Value(figure.size, figure.sign, "", kind_of(figure))
            if any(suits(figure, v.kind) for v in grounds.users.at(figure.size)):
                continue
            if not found and self._needs_evidence(figure):
                self.unsupported[figure.start] = figure
            elif found and not any(_matches(figure, grounds.context)):
                self.copied.append((figure, [*islice(_matches(figure, grounds.results), MAX_OPERANDS)]))
            self.judged = self.judged or bool(found or self.unsupported)

    def _needs_evidence(self, figure: Quantity) -> bool:
        results, keys = self.grounds.results, " ".join(self.fields)
        if figure.unit == "seconds":  # A field's name may give it, as `return_1y` does, or 14일 be a date.
            number = re.split(r"\D", figure.written)[0]
            day = figure.written == f"{number}일" and f"-{number:0>2}" in str(results.given)
            return not (day or re.search(rf"(?<!\d){number}[hdwmy]", keys))
        given = words_of(figure.after(20).strip().partition(" ")[0]) & words_of(keys)  # so not by counting
        return self.wording.is_claim(figure, 0 if given else max(results.longest, len(results.given)))

    def _source(self, figure: Quantity) -> Value | None:
        for source in (self.grounds.results, self.grounds.context):
            fits = (v for v in islice(_matches(figure, source), 500) if self._agrees(figure, v))
            if found := min(islice(fits, 20), key=lambda value: abs(value.size - figure.size), default=None):
                return found
        return None

    def _agrees(self, figure: Quantity, value: Value) -> bool:
        """Whether the two run the same way, and measure the same thing."""
        given = metric_of(value.key)
        said = self.wording.metric(figure) if given or figure.unit == "percent" else None
        alike = said == given if said == "probability" else not said or given in (None, said, "probability")
        return alike and not _opposes(figure, value)

    def opposite(self, figure: Quantity) -> Value | None:
        """A tool's value that is this figure, running the other way."""
        return next((v for v in _matches(figure, self.grounds.results) if _opposes(figure, v)), None)

    def _nearest(self, figure: Quantity) -> list[int]:
        return sorted(self.values.keys() - {figure.start}, key=lambda start: abs(start - figure.start))

    def derivation(self, figure: Quantity) -> float | None:
        """How likely the best explanation in one step is to be mere chance. None if there is none."""
        nearest, results = self._nearest(figure), self.grounds.results.read()
        own = [self.values[at] for at in sorted(nearest[:MAX_OPERANDS]) if at not in self.unsupported]
        near = [*{value.size: value for value in [*self.grounds.said][-6:]}.values(), *own]
        rows = dict.fromkeys(value.row for value in own if value.row)
        mates = results if len(results) <= 2 * MAX_OPERANDS else [v for row in rows for v in row.values]
        known = {value.size for value in near}
        more = {value.size: value for value in mates if value.kind != "label" and value.size not in known}
        wide = [*near, *more.values()][: 3 * MAX_OPERANDS]
        for pool in (own, near, wide):
            if (chance := chance_of(figure, one_step(figure, pool))) is not None:
                return chance
        # What rests on a figure that is itself unsupported is explained, and never passes.
        doubtful = [self.values[at] for at in nearest[:4] if at in self.unsupported]
        chance = chance_of(figure, one_step(figure, [*doubtful, *wide])) if doubtful else None
        return None if chance is None else max(chance, BY_CHANCE)

    def is_reachable(self, figure: Quantity) -> bool:
        """Whether some sum may give it. The search is wider where its words announce one."""
        near = [*map(self.values.__getitem__, self._nearest(figure)), *reversed(self.grounds.said)]
        said = [*dict.fromkeys(v.size for v in near if suits(figure, v.kind) and v.size != figure.size)]
        if not self.wording.is_worked_out(figure) or (figure.sign and figure.unit == "percent"):
            return adds_up(figure, said[:MAX_OPERANDS])
        shown = (*self.grounds.results.read(), *self.grounds.context.read())
        return reachable(figure, said[:MAX_OPERANDS], [v.size for v in shown if suits(figure, v.kind)])


def _matches(figure: Quantity, source: Evidence) -> Iterator[Value]:
    """The values that it is a fair way to write."""
    low, high = figure.span()
    yield from (value for value in source.between(low, high) if suits(figure, value.kind))
    if figure.unit in ("percent", "points", "plain", "count"):
        fractions = source.between(low / 100, high / 100)
        yield from (v for v in fractions if v.kind == "rate" or (not v.kind and v.size < 1))
    if figure.scaled and figure.size / figure.step >= 30:
        for scale in SCALES[2:]:  # The tool did not say what its amounts are in.
            bare = source.between(low / scale, high / scale)
            yield from (v for v in bare if v.kind in ("", "money") and not v.scaled)
    if figure.unit == "plain" and re.match(" ?k[mg]", figure.after(3)):
        yield from (v for v in source.between(low * 1000, high * 1000) if not v.kind)
    if figure.unit == "seconds":
        for size in (float(re.split(r"[^0-9.]", figure.written)[0] or 0), figure.size, figure.size / 60):
            yield from (v for v in source.between(size * 0.99, size * 1.01) if not v.kind)


def _opposes(figure: Quantity, value: Value) -> bool:
    if value.sign < 0:
        return figure.sign > 0 and not is_loss(value.key)
    # Only a field that would show a fall by its sign tells a rise by having none.
    tells = value.sign > 0 or (is_signed(value.key) and not (value.row and value.row.unsigned))
    return tells and figure.sign < 0
