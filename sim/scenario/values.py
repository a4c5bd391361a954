"""The small value types of a scenario: durations, JMESPath queries and `{{ }}` templates."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Annotated, Any

import jmespath
from jmespath import functions
from jmespath.exceptions import JMESPathError, JMESPathTypeError
from jmespath.visitor import TreeInterpreter
from pydantic import BeforeValidator, Field

from mock_mcp.errors import unknown
from sim.text.display import counted

MAX_QUERY_DEPTH = 100
_TOO_DEEP = f"the query is nested more than {MAX_QUERY_DEPTH} deep, which is the limit; split it"
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_PLACEHOLDER = re.compile(r"\{\{(.+?)\}\}", re.DOTALL)


def listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("the text is empty; fill it in or remove it")
    return text


def _seconds(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if not re.fullmatch(r"(\s*\d+(\.\d+)?\s*[smhd])+\s*", value):
        raise ValueError(f'"{value}" is not a duration; write seconds, or 90s, 10m, 1h30m, 2d')
    return sum(float(number) * _UNITS[unit] for number, unit in re.findall(r"([\d.]+)\s*([smhd])", value))


Seconds = Annotated[
    float, Field(ge=0, le=3650 * 86400), BeforeValidator(_seconds, json_schema_input_type=float | str)
]


class _Functions(functions.Functions):
    @functions.signature({"types": ["number"]})
    def _func_comma(self, number: float) -> str:
        return f"{number:,}"

    @functions.signature({"types": ["number"]})
    def _func_korean(self, number: float) -> str:
        left, parts = abs(round(number)), []
        for unit, size in (("조", 10**12), ("억", 10**8), ("만", 10**4), ("", 1)):
            count, left = divmod(left, size)
            parts += [f"{count:,}{unit}"] if count else []
        return "-" * (round(number) < 0) + (" ".join(parts) or "0")


_OPTIONS = jmespath.Options(custom_functions=_Functions())


def search(query: str, data: Any) -> Any:
    """JMESPath, with two more functions: `comma(71500)` is "71,500", and `korean(71500)` is "7만 1,500"."""
    return jmespath.search(query.strip(), data, _OPTIONS)


@lru_cache(maxsize=4096)  # each episode that is read holds its scenario
def checked_query(query: str) -> str:
    try:
        tree = jmespath.compile(query.strip()).parsed
    except JMESPathError as error:
        problem = str(error).splitlines()[0].rstrip(":").removesuffix(", for expression")
        raise ValueError(
            f'"{query.strip()}" is not JMESPath ({problem}); quote odd names as "005930"'
        ) from None
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    for node in _nodes(tree):
        if node["type"] == "function_expression":
            _check_call(node["value"], len(node["children"]))
    return query


def _check_call(name: str, given: int) -> None:
    """Left to the search, a wrong call would be taken for a value that the agent failed to bring about."""
    known = _Functions.FUNCTION_TABLE
    if name not in known:
        raise ValueError(unknown("function", name, known))
    takes = known[name]["signature"]
    if given < len(takes) or (given > len(takes) and not takes[-1].get("variadic")):
        raise ValueError(f"{name}() takes {counted(len(takes), 'argument')}, not {given}")


def _nodes(tree: Any, depth: int = 0) -> Iterator[Any]:
    if depth > MAX_QUERY_DEPTH:
        raise ValueError(_TOO_DEEP)
    if isinstance(tree, dict):
        yield tree
        for child in tree["children"]:
            yield from _nodes(child, depth + 1)


def roots(query: str) -> set[str]:
    """The top-level names that a query reads."""
    return _roots(jmespath.compile(query.strip()).parsed)


def _roots(node: Any) -> set[str]:
    if not isinstance(node, dict) or node["type"] == "expref":
        return set()
    if node["type"] == "field":
        return {node["value"]}
    chained = node["type"].endswith(("subexpression", "projection", "index_expression", "pipe"))
    return set().union(*map(_roots, node["children"][:1] if chained else node["children"]))


def queries_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield from _PLACEHOLDER.findall(value)
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from queries_in(item)


def checked_templates(value: Any) -> Any:
    for query in queries_in(value):
        checked_query(query)
    return value


class Unfilled(Exception):
    """A template asks for a value that the results do not hold."""


def fill(value: Any, results: dict[str, Any]) -> Any:
    """Fills the templates in `value`. A string that is one placeholder keeps the type of what it names."""
    if isinstance(value, dict):
        return {key: fill(item, results) for key, item in value.items()}
    if isinstance(value, list):
        return [fill(item, results) for item in value]
    if isinstance(value, str) and value.count("{{") == 1 and (whole := _PLACEHOLDER.fullmatch(value)):
        return _found(whole[1], results)
    return fill_text(value, results) if isinstance(value, str) else value


def fill_text(text: str, results: dict[str, Any]) -> str:
    def spelled(match: re.Match[str]) -> str:
        value = _found(match[1], results)
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    return _PLACEHOLDER.sub(spelled, text)


def _found(query: str, results: dict[str, Any]) -> Any:
    try:
        value = search(query, results)
    except JMESPathError:
        value = None
    if value is None:
        raise Unfilled(query.strip())
    return value


class _FieldFinder(TreeInterpreter):
    """Notes the fields that a query looks for in vain, in results that hold others."""

    def __init__(self, results: dict[str, Any]) -> None:
        super().__init__(_OPTIONS)
        self.results = results
        self.found: set[str] = set()
        self.missed: dict[str, Any] = {}

    def visit_field(self, node: Any, value: Any) -> Any:
        if isinstance(value, dict) and node["value"] in value:
            self.found.add(node["value"])
        elif isinstance(value, dict) and value and value is not self.results:
            self.missed[node["value"]] = value
        return super().visit_field(node, value)


def mistake_in(query: str, results: dict[str, Any]) -> str | None:
    """Why a query that found nothing could never find anything in results of this shape, if that is so."""
    finder = _FieldFinder(results)
    try:
        finder.visit(jmespath.compile(query).parsed, results)
    except JMESPathTypeError as error:
        if error.current_value is not None:
            return (
                f"{error.function_name}() takes {' or '.join(error.expected_types)}, not {error.actual_type}"
            )
    missed = (unknown("field", name, had) for name, had in finder.missed.items() if name not in finder.found)
    return next(missed, None)
