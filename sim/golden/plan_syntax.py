"""Plans as text: a step on each line, written `tool(name=value)`, and `[a(), b()]` for calls made together.

Python's parser reads them, and nothing is evaluated.
"""

import ast
import json
import re
import unicodedata
import warnings
from collections.abc import Mapping
from functools import lru_cache
from itertools import accumulate
from typing import Any

from mock_mcp.backend import KEY
from mock_mcp.events import Json

MAX_LENGTH = 20_000
Parameters = Mapping[str, Mapping[str, Json]]
"""For each tool, the JSON Schema of each of its arguments, in order."""

_FENCE = re.compile(r"\A```[\w-]*\n(.*)\n```\Z", re.DOTALL)
_WORDS = {"true": True, "false": False, "null": None}


def spelled(calls: list[tuple[str, Json]]) -> str:
    texts = []
    for name, args in calls:
        given = (f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in args.items())
        texts.append(f"{name}({', '.join(given)})")
    return texts[0] if len(texts) == 1 else f"[{', '.join(texts)}]"


def steps_of(plan: str) -> list[str]:
    """A call may run over several lines. Text that is not calls has a step on each line."""
    plan = _FENCE.sub(r"\1", plan.strip()).strip()
    try:
        statements = _parse(plan).body
    except ValueError:
        statements = []
    if not statements:
        return [line.strip() for line in plan.splitlines() if line.strip()]
    # The parser counts in bytes. `ast.get_source_segment` would split the plan anew for each step.
    source = plan.encode()
    line_at = [0, 0, *accumulate(map(len, source.splitlines(keepends=True)))]
    return [
        source[
            line_at[s.lineno] + s.col_offset : line_at[s.end_lineno or 0] + (s.end_col_offset or 0)
        ].decode()
        for s in statements
    ]


def structure(step: str, parameters: Parameters) -> list[str]:
    """Equal for steps that make the same calls. Raises ValueError if the step is not calls."""
    match _parse(step).body:
        case [ast.Expr(value)]:
            nodes = value.elts if isinstance(value, ast.List) else [value]
            try:
                return sorted(json.dumps(_call(node, parameters), sort_keys=True) for node in nodes)
            except RecursionError:
                raise ValueError("it is nested too deeply") from None
    raise ValueError("it is not a call")


@lru_cache(maxsize=16)  # a plan of one step is split, and then read
def _parse(text: str) -> ast.Module:
    if len(text) > MAX_LENGTH:
        raise ValueError(f"it is longer than {MAX_LENGTH:,} characters")
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, RecursionError, MemoryError) as error:
        raise ValueError(getattr(error, "msg", "it is nested too deeply").partition(";")[0]) from None


def _call(node: ast.expr, parameters: Parameters) -> Json:
    args: Any
    if isinstance(node, ast.Call):
        name = (
            node.func.id if isinstance(node.func, ast.Name) else ast.unparse(node.func).removeprefix("mcp.")
        )
        names = [*parameters.get(name, ()), *map(str, range(len(node.args)))]
        given = [
            *zip(names, node.args, strict=False),
            *((str(word.arg), word.value) for word in node.keywords),
        ]
        if len(args := {key: _value(value, parameters) for key, value in given}) < len(given):
            raise ValueError("an argument is given twice")
    elif isinstance(node, ast.Dict) and "name" in (data := _value(node, parameters)):
        name = str(data["name"]).removeprefix("mcp.")
        keys = [key for key in ("arguments", "args", "parameters", "input") if key in data]
        if not keys and data.keys() - {"name", "id", "type"}:  # passed over, any values would match
            raise ValueError('its arguments are not under "arguments"')
        args = data[keys[0]] if keys else {}
        if isinstance(args, str):  # as OpenAI sends them
            args = _normal(json.loads(args))
    else:
        raise ValueError("it is not a call")
    if not isinstance(args, dict):
        raise ValueError("its arguments have no names")
    defaults = {
        key: schema["default"] for key, schema in parameters.get(name, {}).items() if "default" in schema
    }
    # A key is the agent's to choose, and an argument at its default changes nothing.
    meant = {
        key: value
        for key, value in args.items()
        if key != KEY and not (key in defaults and repr(_normal(defaults[key])) == repr(value))
    }
    return {"()": name, "args": meant}


def _value(node: ast.expr | None, parameters: Parameters) -> Any:
    match node:
        case ast.Call():
            return _call(node, parameters)
        case ast.List(items) | ast.Tuple(items):
            return [_value(item, parameters) for item in items]
        case ast.Dict(keys, values):
            return {
                str(_value(k, parameters)): _value(v, parameters) for k, v in zip(keys, values, strict=True)
            }
        case ast.Name(word) if word in _WORDS:
            return _WORDS[word]
        case ast.Name() | ast.Attribute() | ast.Subscript():  # an earlier step's result, by name
            return {"()": None, "name": ast.unparse(node)}
        case ast.Constant(str() | int() | float() | None as constant):
            return _normal(constant)
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float()) as operand):
            return -_value(operand, parameters)
    raise ValueError("an argument is neither a value nor a call")


def _normal(data: Any) -> Any:
    """JSON data, with one spelling for each text and number."""
    match data:
        case dict():
            return {_normal(key): _normal(value) for key, value in data.items()}
        case list():
            return list(map(_normal, data))
        case str():
            return unicodedata.normalize("NFC", data)
        case float() if data.is_integer():
            return int(data)
    return data
