"""Judges a saved run. The rulings go in a file beside its episodes, which stay as they are."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from pydantic import ValidationError

from mock_mcp.errors import BadInput
from mock_mcp.files import write_atomically
from sim.checks.score import Score
from sim.episode.record import Plain
from sim.judges.cases import Case, cases_of
from sim.judges.judge import Judge
from sim.judges.stages import RULES, stage_questions
from sim.runs.folder import Run

FILE = "judged.jsonl"
BATCH = 64
"""Episodes held at once: enough to keep the judge busy."""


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


Conversation = tuple[str, Sequence[Case], Sequence[str]]
"""An episode's name, its answers, and the rules that they are held to."""


def judge_run(run: Run, judge: Judge, rules: Sequence[str] = RULES) -> None:
    save_judged(run, judge_all(judge, ((each.name, cases_of(each), rules) for each in run.episodes())))


def judge_all(judge: Judge, conversations: Iterable[Conversation]) -> Iterator[Judged]:
    rest = iter(conversations)
    while batch := list(islice(rest, BATCH)):
        questions = [stage_questions(cases, rules) for _, cases, rules in batch]
        rulings = iter(judge.ask_all(chain.from_iterable(questions)))
        for (name, cases, _), asked in zip(batch, questions, strict=True):
            scores = list(islice(rulings, len(asked)))
            answers = {case.exchange: case.answer for case in cases}
            flags = [
                Flag(
                    where=f"{name}, answer {(s.exchange or 0) + 1}",
                    answer=answers[s.exchange],
                    reason=s.reason,
                )
                for s in scores
                if (s.name, s.status) == ("compliance", "fail")
            ]
            yield Judged(episode=name, judge=judge.model, scores=scores, flags=flags)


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
