"""Turns pydantic's errors into one message that says what to mend."""

from collections.abc import Iterator, Sequence
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from mock_mcp.errors import unknown
from sim.scenario.yaml_reader import Where


def explain(error: ValidationError, model: type[BaseModel]) -> tuple[Where, str]:
    """The place and wording of the most telling problem."""
    # A misspelt key also leaves a required one missing, and of a union's members the deepest is meant.
    problem = min(error.errors(), key=lambda e: (e["type"] != "extra_forbidden", -len(e["loc"])))
    where, kind, given = problem["loc"], problem["type"], problem["input"]
    owner, name = _owner(model, where)
    if kind == "extra_forbidden":
        if given is None and str(where[-1])[:1].isdigit():
            return where, f'a comma split a value at "{where[-1]}"; quote it, or write the number without one'
        return where, unknown("key", where[-1], _keys(owner))
    if kind == "missing":
        return where, f'"{where[-1]}" is missing; add it'
    if kind == "value_error":
        return where, problem["msg"].removeprefix("Value error, ")
    if kind == "string_pattern_mismatch":
        return where, f'{name}: "{given}" may hold only letters, digits, ".", "_" and "-"'
    if given is None:
        return where, f"{name} is empty; give it a value or remove it"
    if kind == "string_type":
        return where, f"{name} should be text; put it in quotes"
    if kind in ("model_type", "dict_type"):
        return where, f"{name} should be a mapping of keys to values"
    if kind == "list_type":
        return where, f'{name} should be a list; start each item with "- "'
    shown = "" if isinstance(given, dict | list) else f", not {str(given)[:60]!r}"
    return where, f"{name}{problem['msg'].removeprefix('Input').removeprefix('Value')}{shown}"


def _owner(model: type[BaseModel], where: Sequence[str | int]) -> tuple[type[BaseModel], str]:
    """The innermost model on the way to `where`, and the last of its keys that was followed."""
    name = "the file"
    for at, part in enumerate(where):
        if field := _keys(model).get(str(part)):
            name = f"`{part}`"
            if at < len(where) - 1:
                model = next(_models(field.annotation), model)
    return model, name


def _keys(model: type[BaseModel]) -> dict[str, Any]:
    return {field.alias or name: field for name, field in model.model_fields.items()}


def _models(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models(argument)
