"""The file beside a run's episodes that holds the stage judges' scores."""

from collections.abc import Iterable, Iterator

from pydantic import ValidationError

from mock_mcp.errors import BadInput
from mock_mcp.files import write_atomically
from sim.episode.record import Plain, Score
from sim.runs.folder import Run

FILE = "judged.jsonl"


class Flag(Plain):
    """An answer that the compliance judge objects to."""

    where: str
    answer: str
    reason: str


class Judged(Plain):
    episode: str
    judge: str
    scores: list[Score]
    flags: list[Flag]


def save_judged(run: Run, judged: Iterable[Judged]) -> None:
    lines = (each.model_dump_json(exclude_defaults=True).encode() + b"\n" for each in judged)
    write_atomically(run.path / FILE, b"".join(lines))


def judged_episodes(run: Run) -> Iterator[Judged]:
    if not (path := run.path / FILE).exists():
        return
    with path.open("rb") as lines:
        try:
            yield from map(Judged.model_validate_json, lines)
        except ValidationError:
            raise BadInput(f"{path}: damaged; delete it, and judge again with `sim score --judge`") from None
