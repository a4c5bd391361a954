"""The file beside a run's episodes that holds the stage judges' scores, and what people ruled."""

from collections.abc import Iterable, Iterator, Mapping

from pydantic import ValidationError

from mock_mcp.errors import BadInput, unknown
from mock_mcp.files import write_atomically
from sim.checks.stages import Tally, add, count
from sim.episode.record import Plain, Score
from sim.runs.folder import Run

FILE = "judged.jsonl"


class Flag(Plain):
    """An answer that the compliance judge objects to."""

    where: str
    answer: str
    reason: str
    confirmed: bool | None = None
    """Whether it is a violation, once a person has ruled."""


def is_finding(score: Score) -> bool:
    return (score.name, score.status) == ("compliance", "fail")


def place(episode: str, exchange: int | None) -> str:
    return f"{episode}, answer {(exchange or 0) + 1}"


class Judged(Plain):
    episode: str
    judge: str
    scores: list[Score]
    flags: list[Flag]
    rules: list[str] = []
    """The compliance judge's, unless they were the default ones."""
    expected_responses: list[str] = []
    """A golden case's, by turn. Like the rules, they are kept for judging again."""

    @property
    def tally(self) -> Tally:
        """A finding that a person dismissed is a pass."""
        total, dismissed = count(self.scores), {flag.where for flag in self.flags if flag.confirmed is False}
        for score in self.scores:
            if is_finding(score) and place(self.episode, score.exchange) in dismissed:
                add(total, {"compliance": (1, -1, 0)})
        return total


def flags_of(run: Run) -> list[Flag]:
    return [flag for judged in judged_episodes(run) for flag in judged.flags]


def save_judged(run: Run, judged: Iterable[Judged], rulings: Mapping[str, bool] | None = None) -> None:
    """`rulings` are people's, by a flag's `where`. Those that were saved before are kept.

    So is a confirmed finding that the judge does not make this time.
    """
    confirmed = {each.episode: [f for f in each.flags if f.confirmed] for each in judged_episodes(run)}
    ruled = {flag.where: flag.confirmed for flag in flags_of(run)} | dict(rulings or {})

    def line(each: Judged) -> bytes:
        found = {flag.where for flag in each.flags}
        each.flags += [flag for flag in confirmed.get(each.episode, ()) if flag.where not in found]
        for flag in each.flags:
            flag.confirmed = ruled.get(flag.where)
        return each.model_dump_json(exclude_defaults=True).encode() + b"\n"

    write_atomically(run.path / FILE, b"".join(map(line, judged)))


def rule_on(run: Run, rulings: Mapping[str, bool]) -> None:
    """Confirms or dismisses findings, each named by its `where`, or by its episode for all of that one's."""
    found, places = dict[str, bool](), [flag.where for flag in flags_of(run)]
    for name, confirmed in rulings.items():
        if not (named := [where for where in places if name in (where, where.partition(", ")[0])]):
            raise BadInput(f"{run.path}: {unknown('compliance finding', name, places)}")
        found |= dict.fromkeys(named, confirmed)
    if found:
        save_judged(run, judged_episodes(run), found)


def judged_episodes(run: Run) -> Iterator[Judged]:
    if not (path := run.path / FILE).exists():
        return
    with path.open("rb") as lines:
        try:
            yield from map(Judged.model_validate_json, lines)
        except ValidationError:
            raise BadInput(f"{path}: damaged; delete it, and judge again with `sim score --judge`") from None
