"""What to expect of an agent, given only runs in which nothing went wrong."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import combinations

from mock_mcp.events import Json
from mock_mcp.upstream.backend import identity
from mock_mcp.upstream.requests import without_prose
from sim.scenario.model import ExpectedEffect, Range, TurnExpect


def expected_of(runs: Sequence[Sequence[tuple[str, Json]]]) -> list[ExpectedEffect]:
    """From each run's effects, as type and data. A field that each run fills in anew is left free."""

    def varies(type_: str, field: str) -> bool:
        seen = [{identity(data.get(field)) for each, data in run if each == type_} for run in runs]
        return any(one - other and other - one for one, other in combinations(seen, 2))

    found: dict[str, tuple[str, Json]] = {}
    counts: list[Counter[str]] = [Counter() for _ in runs]
    for run, count in zip(runs, counts, strict=True):
        for type_, data in run:
            where = {k: v for k, v in without_prose(data).items() if v is not None and not varies(type_, k)}
            found[mark := identity([type_, where])] = type_, where
            count[mark] += 1
    return [
        ExpectedEffect(type=type_, where=where, count=Range(min=min(times), max=max(times)))
        for mark, (type_, where) in found.items()
        for times in [[count[mark] for count in counts]]
    ]


def calling(tools: Iterable[str]) -> TurnExpect:
    """Where nothing is written, this keeps an idle agent from passing."""
    names = list(dict.fromkeys(tools))
    return TurnExpect(tools=names, no_tool_call=not names)
