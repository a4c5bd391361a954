"""Checks the sums that an answer writes out: `$219.88 - $197.33 = $22.55`, `71,500원 × 10주 = 715,000원`."""

import ast
import operator
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from sim.text.quantities import Quantity, quantities

MAX_LINE = 400
_FIRST = 0xF0000
"""In a line's outline, each figure is one character of a private range."""
_FIGURE = "[\U000f0000-\U000f0fff]"
_SIGNS = str.maketrans("×÷–≈", "*/-=")
_SPELT = {"x": "*", "X": "*", "times": "*", "plus": "+", "minus": "-", "equals": "="}
_LABEL = re.compile(r"\([^-+*/=()]*[^\W\d][^-+*/=()]*\)|(?<=[^\W\d])[-/](?=[^\W\d])|/(?=[^\W\d])|[$₩€£]")
_WORDS = re.compile(r"(?:[^\W\d]|')++(?: ++(?:[^\W\d]|')++){0,2}")
_EQUATION = re.compile(
    rf"(?P<sum>(?:[(-]|\)(?!{_FIGURE})|[+*/]|{_FIGURE}(?![(]"
    rf"|{_FIGURE}))++)=(?=[-+]?(?P<result>{_FIGURE})(?P<more>[-+*/]?))"
)
_OPERATORS: dict[type, Callable[[Any, Any], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}


class Sum(NamedTuple):
    terms: Sequence[Quantity]
    result: Quantity
    value: float
    """What the terms come to."""
    right: bool
    whole: bool
    """Nothing before or after it can be a further part."""


def written_sums(text: str) -> Iterator[Sum]:
    """The text is normalised."""
    if not re.search("[=≈]|equals", text):
        return
    figures, taken = quantities(text, any_number=True), 0
    for line in re.finditer(r".+", text):
        own = []
        while taken < len(figures) and figures[taken].start < line.end():
            own.append(figures[taken])
            taken += 1
        if len(line[0]) <= MAX_LINE and len(own) > 2:
            outline = _outline(text, line, own)
            yield from filter(None, (_sum(found, own) for found in _EQUATION.finditer(outline)))


def _outline(text: str, line: re.Match[str], figures: Sequence[Quantity]) -> str:
    """The line's figures and operators, without bullets, currency signs and the few words between them."""
    ends = [line.start(), *(figure.end for figure in figures)]
    parts = (
        text[end : figure.start] + chr(_FIRST + at)
        for at, (end, figure) in enumerate(zip(ends, figures, strict=False))
    )
    outline = re.sub(r"^\s*[-*•] ", "", "".join(parts) + text[ends[-1] : line.end()])
    outline = re.sub(rf" ({'|'.join(_SPELT)}) ", lambda word: _SPELT[word[1]], outline.translate(_SIGNS))
    return _WORDS.sub("", _LABEL.sub("", outline)).replace(" ", "")


def _sum(found: re.Match[str], figures: Sequence[Quantity]) -> Sum | None:
    written = found["sum"]
    while written.count("(") > written.count(")"):  # the whole equation stands in brackets
        written = written.partition("(")[2]
    terms = [figures[ord(mark) - _FIRST] for mark in re.findall(_FIGURE, written)]
    result = figures[ord(found["result"]) - _FIRST]
    try:
        values = list(_readings(written, terms, result)) if len(terms) > 1 else []
    except (SyntaxError, KeyError, ZeroDivisionError):
        return None
    if not values:
        return None
    slack = _slack(terms, result, adds=not re.search("[*/]", written))
    right = any(abs(abs(value) - result.size) <= slack for value in values)
    before = found.string[: found.end("sum") - len(written)]
    apart = (
        not found["more"] and written[0] not in "+*/-" and before[-1:] in ("", ":", "=", "|", "(", ",", ".")
    )
    return Sum(
        terms,
        result,
        values[0],
        right,
        apart and all(t.unit not in ("label", "seconds") for t in (*terms, result)),
    )


def _readings(written: str, terms: Sequence[Quantity], result: Quantity) -> Iterator[float]:
    """The usual reading first. People also leave out brackets, and the 100 of a percentage."""
    written = written.lstrip("+")
    in_order = "(" * len(terms) + re.sub(_FIGURE, r"\g<0>)", written) if "(" not in written else written
    for form, hundred in ((written, 100), (written, 1), (in_order, 100)):
        numbers = (f"({term.size / (hundred if term.unit == 'percent' else 1)!r})" for term in terms)
        value = _value(ast.parse(re.sub(_FIGURE, "{}", form).format(*numbers), mode="eval").body)
        yield from (value * 100, value) if result.unit in ("percent", "points") and hundred > 1 else (value,)
    if len(terms) == 2 and terms[1].unit == "percent":  # $200 - 10% = $180
        yield terms[0].size * (1 + (-1 if "-" in written else 1) * terms[1].size / 100)


def _value(node: Any) -> float:
    if isinstance(node, ast.Constant):
        return float(node.value)  # type: ignore[arg-type]
    if isinstance(node, ast.UnaryOp):
        return _value(node.operand) * (-1 if isinstance(node.op, ast.USub) else 1)
    apply = _OPERATORS[type(getattr(node, "op", None))]
    return apply(_value(node.left), _value(node.right))


def _slack(terms: Sequence[Quantity], result: Quantity, *, adds: bool) -> float:
    """The result may be rounded, and so may terms with decimals or a scale word. Cents add up exactly."""
    low, high = result.span()
    rounded = [
        t
        for t in terms
        if t.size and (t.scaled or t.rough or (t.step < 1 and not (adds and t.unit == "money")))
    ]
    return (high - low) * 0.66 + sum(
        term.step / 2 * (1 if adds else result.size / term.size) for term in rounded
    )
