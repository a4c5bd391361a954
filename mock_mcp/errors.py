"""The error for input that the user can mend, and the wording that goes with it."""

import difflib
from collections.abc import Iterable


class BadInput(Exception):
    """Its message says what is wrong, where, and what to do. Commands print it and exit with 2."""


def unknown(what: str, name: object, known: Iterable[str]) -> str:
    """`unknown fault "lost_reponse"; did you mean "lost_response"?`"""
    by_folded = {option.casefold(): option for option in sorted(known)}
    problem = f'unknown {what} "{name}"'
    if nearest := difflib.get_close_matches(str(name).casefold(), by_folded, n=1):
        return f'{problem}; did you mean "{by_folded[nearest[0]]}"?'
    options = list(by_folded.values())
    if not options:
        return f"{problem}; there are none"
    return f"{problem}; choose from {', '.join(options[:20])}{', …' if len(options) > 20 else ''}"


def describe(error: BaseException) -> str:
    """One line for an exception, looking through the groups that task groups wrap it in."""
    error = innermost(error)
    return f"{type(error).__name__}: {error}" if str(error) else type(error).__name__


def innermost(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error
