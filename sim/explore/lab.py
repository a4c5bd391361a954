"""Plays the episodes of a search, so that each question goes to the model once, and keeps the count."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from sim.episode.files import save_record
from sim.episode.record import Answer, Episode
from sim.explore.result import Exploration
from sim.play.episode import play
from sim.play.stage import Stage
from sim.replay.memory import Memory, Recall, Refusal
from sim.runs.outcome import Spend
from sim.scenario.model import Scenario

Watch = Callable[[Exploration], None]


@dataclass
class Lab:
    """One episode at a time: two at once would both pay for a question, and get different replies."""

    stage: Stage
    result: Exploration
    watch: Watch | None = None
    share: bool = True
    trial: int = 1
    refusal: Refusal = lambda call: None
    memories: dict[str, Memory] = field(default_factory=lambda: defaultdict(Memory))

    async def play(self, scenario: Scenario, origin: str | None = None) -> Episode:
        """`origin` is the id of the scenario whose replies it may use, if that is not its own."""
        memory = self.memories[origin or scenario.id] if self.share else Memory()
        recall = Recall(memory, scenario, self.refusal)
        episode = await play(self.stage, scenario, self.trial, recall)
        result = self.result
        result.episodes += 1
        result.model_calls += recall.asked
        result.model_calls_reused += recall.reused
        result.answers += len(episode.of(Answer))
        result.not_judged += len(episode.not_judged)
        result.spend += Spend.of(episode)
        result.models = sorted({*result.models, *episode.models})
        if self.watch:
            self.watch(result)
        return episode

    def keep(self, episode: Episode, name: str) -> str:
        """Saves an episode, and returns its file relative to the search's folder."""
        file = f"episodes/{name}.json"
        save_record(episode, self.result.path / file)
        return file
