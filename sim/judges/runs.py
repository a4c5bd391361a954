"""Judges a saved run. The rulings go in a file beside its episodes, which stay as they are."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from sim.judges.cases import Case, cases_of
from sim.judges.judge import Judge
from sim.judges.stages import RULES, stage_questions
from sim.runs.folder import Run
from sim.runs.judged import Flag, Judged, save_judged

BATCH = 64
"""Episodes held at once: enough to keep the judge busy."""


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
