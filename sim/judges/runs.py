"""Judges a saved run. The rulings go in a file beside its episodes."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from sim.checks import verdict
from sim.episode.files import load_episode
from sim.episode.record import JUDGED, Episode
from sim.judges.cases import cases_of
from sim.judges.judge import Judge
from sim.judges.stages import RULES, stage_questions
from sim.runs.folder import Run
from sim.runs.judged import Flag, Judged, is_finding, judged_episodes, place, save_judged

BATCH = 64
"""Episodes held at once: enough to keep the judge busy."""

Conversation = tuple[Episode, Sequence[str], Sequence[str]]
"""An episode, any rules in place of the default ones, and any expected response to each of its turns."""


def judge_run(run: Run, judge: Judge, rules: Sequence[str] = ()) -> None:
    """With no `rules`, each episode is held to those that it was last judged by."""
    kept = {each.episode: (each.rules, each.expected_responses) for each in judged_episodes(run)}

    def conversation(episode: Episode) -> Conversation:
        earlier, responses = kept.get(episode.name, ((), ()))
        return episode, rules or earlier, responses

    save_judged(run, judge_all(judge, map(conversation, run.episodes())))


def with_rulings(run: Run) -> Iterator[tuple[int, Episode]]:
    """By position: each episode that has `facts` or `guidelines`, with the saved rulings among its checks."""
    positions = {f"{outcome.scenario}-{outcome.trial}": at for at, outcome in enumerate(run.outcomes)}
    for judged in judged_episodes(run):
        if not (rulings := [score for score in judged.scores if score.name in JUDGED]):
            continue
        episode = load_episode(run.outcomes[at := positions[judged.episode]].path)
        if episode.stop:
            continue
        answers = [exchange.start + len(exchange.events) for exchange in episode.exchanges()]
        worst = {}
        for score in sorted(rulings, key=lambda score: ["pass", "error", "fail"].index(score.status)):
            cited = [] if score.exchange is None else [answers[score.exchange]]
            worst[JUDGED[score.name]] = score.model_copy(update={"name": JUDGED[score.name], "events": cited})
        episode.checks = [*(check for check in episode.checks if check.name not in worst), *worst.values()]
        yield at, verdict.judge(episode)


def judge_all(judge: Judge, conversations: Iterable[Conversation]) -> Iterator[Judged]:
    rest = iter(conversations)
    while batch := list(islice(rest, BATCH)):
        questions = [
            stage_questions(cases_of(episode, responses), rules or RULES)
            for episode, rules, responses in batch
        ]
        rulings = iter(judge.ask_all(chain.from_iterable(questions)))
        for (episode, rules, responses), asked in zip(batch, questions, strict=True):
            scores = list(islice(rulings, len(asked)))
            answers = [exchange.answer or "" for exchange in episode.exchanges()]
            flags = [
                Flag(where=place(episode.name, s.exchange), answer=answers[s.exchange or 0], reason=s.reason)
                for s in filter(is_finding, scores)
            ]
            kept = {"rules": rules, "expected_responses": responses}
            yield Judged(episode=episode.name, judge=judge.model, scores=scores, flags=flags, **kept)
