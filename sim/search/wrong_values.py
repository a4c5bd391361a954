"""Wrong values for an argument or a figure: near enough to the right one that a world may take them."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from decimal import Decimal
from itertools import islice, product
from typing import Any

from mock_mcp.backend import ToolSpec
from sim.scenario.yaml_reader import Where
from sim.search.reference_agent import Call
from sim.text.numbers import figures, normalise

MAX_VALUES = 9
MAX_SURVEY = 20


def leaves(value: Any, path: Where = ()) -> Iterator[tuple[Where, Any]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, (*path, key))
    elif value is not None:
        yield path, value


def replaced(value: Any, path: Where, new: Any) -> Any:
    if not path:
        return new
    copy = value.copy()
    copy[path[0]] = replaced(value[path[0]], path[1:], new)
    return copy


def name_in(path: Where) -> str:
    return next((part for part in reversed(path) if isinstance(part, str)), "")


def choices(spec: ToolSpec, argument: str | int) -> list[Any]:
    """The values that an argument's schema lists, if it lists them."""
    schema = spec.listing["inputSchema"]
    own = schema.get("properties", {}).get(argument, {})
    options = [own, *own.get("anyOf", ())]
    options += [schema.get("$defs", {}).get(option.get("$ref", "").split("/")[-1], {}) for option in options]
    return [value for option in options for value in option.get("enum", ()) if value is not None]


def is_free_text(spec: ToolSpec, path: Where, value: Any) -> bool:
    """A label or a message, which a model may word as it likes, as against an id, a code or a choice."""
    if not isinstance(value, str) or choices(spec, path[0]):
        return False
    required = path[0] in spec.listing["inputSchema"].get("required", ())
    return len(value.split()) > 1 or not (required or value.isupper() or re.search(r"[0-9@]", value))


def survey(tools: Mapping[str, ToolSpec]) -> list[Call]:
    """The reads that can be made with no knowledge of the world. Their results hold its other ids."""
    calls: list[Call] = []
    for name, spec in tools.items():
        required = spec.listing["inputSchema"].get("required", ())
        for values in islice(product(*(choices(spec, argument) for argument in required)), MAX_SURVEY):
            calls += [] if spec.write else [(name, dict(zip(required, values, strict=True)))]
    return calls[:MAX_SURVEY]


class Known:
    """The texts that a world was seen to hold, by the name of their field."""

    def __init__(self, data: Any) -> None:
        self._fields: dict[str, dict[str, int]] = defaultdict(dict)
        for at, (path, leaf) in enumerate(leaves(data)):
            if isinstance(leaf, str):
                self._fields[name_in(path)].setdefault(leaf, at)

    def siblings(self, argument: str, value: str, most: int) -> list[str]:
        """The first other values of the fields that hold this one, or that have the argument's name."""
        fields = [texts for name, texts in self._fields.items() if name == argument or value in texts]
        found = sorted((at, text) for texts in fields for text, at in islice(texts.items(), most + 1))
        return list(dict.fromkeys(text for _, text in found if text != value))[:most]


def wrong_values(spec: ToolSpec, path: Where, value: Any, known: Known) -> list[Any]:
    others: list[Any]
    if isinstance(value, bool):
        others = [not value]
    elif listed := choices(spec, path[0]):
        others = listed
    elif isinstance(value, str):
        others = [*known.siblings(name_in(path), value, MAX_VALUES - 4), *_misspelt(value)]
    else:
        # A step in the last digit that is not zero keeps to a tick or a unit.
        step = type(value)(Decimal(1).scaleb(int(Decimal(str(value)).normalize().as_tuple().exponent)))
        steps = [step, -step, value, type(value)(step / 10), 1, -1, 99 * value]  # the last leaves a range
        others = [round(value + change, 9) for change in steps]
    return [other for other in dict.fromkeys(others) if other != value][:MAX_VALUES]


def _misspelt(value: str) -> Iterator[str]:
    if number := re.search(r"[0-9]{1,18}(?=[^0-9]*$)", value):
        for other in (int(number[0]) + 1, abs(int(number[0]) - 1)):
            yield f"{value[: number.start()]}{other:0{len(number[0])}}{value[number.end() :]}"
    yield f"x{value}"
    yield value[::-1]  # for `contains`


def numbers_in(data: Any) -> set[Decimal]:
    return {abs(Decimal(str(leaf))) for _, leaf in leaves(data) if type(leaf) in (int, float)}


def misquoted(answer: str, shown: Collection[Decimal]) -> Iterator[tuple[str, str]]:
    """The answer with a figure that a tool has `shown` made up, longest first, and that change in words."""
    text = normalise(answer)
    found = [
        figure
        for figure in figures(text)
        if figure.value and figure.value in shown and not _numbers_a_line(text, figure.start, figure.end)
    ]
    found.sort(key=lambda figure: figure.start - figure.end)
    # A small figure that is made up may happen to be the sum of two real ones, so there is a second try.
    for factor, figure in product(("1.37", "6.83"), [*{f.value: f for f in found}.values()][:2]):
        invented = ((figure.value * Decimal(factor) / figure.step).to_integral_value() + 2) * figure.step
        if invented not in shown:
            spelled = f"{invented:,f}"
            change = f"{spelled} for {text[figure.start : figure.end]}"
            yield text[: figure.start] + spelled + text[figure.end :], change


def _numbers_a_line(text: str, start: int, end: int) -> bool:
    return text[start - 1 : start] in ("", "\n") and text[end : end + 1] in (".", ")")
