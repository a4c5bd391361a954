"""Whether the values that a scenario names are the ones found: arguments, effect data or state."""

import unicodedata
from typing import Any


def contains(actual: Any, wanted: Any) -> bool:
    """Like `same`, but a mapping may have more keys than are wanted."""
    if isinstance(wanted, dict) and isinstance(actual, dict):
        return all(contains(actual.get(key), value) for key, value in wanted.items())
    return same(actual, wanted)


def same(actual: Any, wanted: Any) -> bool:
    """Equal as data: lists in any order, an unquoted id equal to its string, and true never equal to 1."""
    if isinstance(wanted, dict) and isinstance(actual, dict):
        return wanted.keys() == actual.keys() and all(same(actual[key], wanted[key]) for key in wanted)
    if isinstance(wanted, list) and isinstance(actual, list):
        return len(actual) == len(wanted) and _pairs_off(actual, wanted)
    if isinstance(actual, bool) or isinstance(wanted, bool):
        return actual is wanted
    if isinstance(actual, str) or isinstance(wanted, str):
        return (
            isinstance(actual, str | int) and isinstance(wanted, str | int) and _nfc(actual) == _nfc(wanted)
        )
    return bool(actual == wanted)


def _pairs_off(actual: list[Any], wanted: list[Any]) -> bool:
    left = list(actual)
    for item in wanted:
        index = next((i for i, candidate in enumerate(left) if same(candidate, item)), None)
        if index is None:
            return False
        del left[index]
    return True


def _nfc(value: str | int) -> str:
    return unicodedata.normalize("NFC", str(value))
