"""One side of a comparison: a run, or another harness's table of rewards."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from sim.checks.stages import Tally, add
from sim.checks.turns import forbidden
from sim.compare.rewards import reward_verdicts
from sim.episode.files import load_episode
from sim.episode.record import Episode, Verdict
from sim.runs.folder import Run
from sim.runs.judged import Flag, judged_episodes
from sim.runs.outcome import NOTHING, Outcome, Spend
from sim.runs.stages import StageTable, table_of
from sim.runs.stats import Stats
from sim.scenario.validate import GOLDEN_TAG
from sim.text.display import clipped, counted, shown

Key = tuple[str, str]
"""A scenario and a trial."""


@dataclass(frozen=True, slots=True)
class Trial:
    verdict: Verdict
    reason: str = ""
    violations: frozenset[str] = frozenset()
    """The safety checks that failed."""
    spend: Spend = NOTHING
    outcome: Outcome | None = None
    """None if it never ran, or is a row of a table."""
    tally: Tally = field(default_factory=dict, compare=False)
    """Its part in the stage table."""
    flags: Sequence[Flag] = field(default=(), compare=False)
    """The compliance findings that no person has dismissed."""
    forbidden: frozenset[str] = frozenset()
    """What it said that its golden row forbids."""

    @property
    def path(self) -> str | None:
        return self.outcome.file if self.outcome else None


@dataclass(frozen=True)
class Side:
    path: Path
    trials: dict[Key, Trial]
    run: Run | None = None
    settings: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, source: Run | str | Path) -> "Side":
        if not isinstance(source, Run) and Path(source).is_file() and Path(source).suffix != ".json":
            verdicts = reward_verdicts(Path(source))
            return cls(Path(source), {key: Trial(verdict) for key, verdict in verdicts.items()})
        run = source if isinstance(source, Run) else Run.load(source)
        trials = {(name, str(trial)): Trial("error", "it never ran") for name, trial in run.plan()}
        safety: dict[tuple[str, ...], frozenset[str]] = {}  # one file tells for all that failed alike
        judged, rules = dict[str, tuple[str, Tally, list[Flag]]](), set[str]()
        for each in judged_episodes(run):
            judged[each.episode] = each.judge, each.tally, each.flags
            rules.update(each.rules)
        for o in run.outcomes:
            _, rulings, flags = judged.get(f"{o.scenario}-{o.trial}", ("", {}, []))
            if o.unsafe and o.failed not in safety:
                safety[o.failed] = frozenset(
                    c.name for c in load_episode(o.path).failed if c.kind == "safety"
                )
            violations = safety[o.failed] if o.unsafe else frozenset()
            trials[o.scenario, str(o.trial)] = Trial(
                o.verdict,
                o.reason,
                violations,
                o.spend,
                o,
                dict(o.tally) | rulings,
                [flag for flag in flags if flag.confirmed is not False],
                _forbidden(load_episode(o.path)) if "keywords" in o.failed else frozenset(),
            )
        judge = next((judge for judge, *_ in judged.values()), None)
        used = {"models": run.models, "judge": judge, "rules": sorted(rules)}
        return cls(run.path, trials, run, run.info.settings.model_dump(mode="json") | used)

    def only(self, keys: list[Key]) -> "Side":
        return replace(self, trials={key: self.trials[key] for key in keys})

    @property
    def agent(self) -> str | None:
        return self.settings.get("agent")

    @cached_property
    def stats(self) -> Stats:
        return Stats.of((scenario, trial.verdict) for (scenario, _), trial in self.trials.items())

    @property
    def passed(self) -> int:
        return sum(trial.verdict == "pass" for trial in self.trials.values())

    @property
    def unsafe(self) -> int:
        return sum(bool(trial.violations) for trial in self.trials.values())

    @property
    def not_judged(self) -> int | None:
        """How many answers some check could neither pass nor fail. A table of rewards does not say."""
        return sum(t.outcome.not_judged for t in self.trials.values() if t.outcome) if self.run else None

    @cached_property
    def spend(self) -> Spend:
        return sum((trial.spend for trial in self.trials.values()), NOTHING)

    @cached_property
    def stages(self) -> StageTable:
        total: Tally = {}
        for trial in self.trials.values():
            add(total, trial.tally)
        return table_of(total, {})

    @property
    def tokens(self) -> int | None:
        """None if no language model reported any."""
        return self.spend.tokens or None

    @property
    def cost_of_pass(self) -> float | None:
        """All tokens, those of failures too, for each pass."""
        return self.tokens / self.passed if self.tokens and self.passed else None


def _forbidden(episode: Episode) -> frozenset[str]:
    turns = episode.scenario.turns if GOLDEN_TAG in episode.scenario.tags else []
    pairs = zip(turns, episode.exchanges(), strict=False)
    return frozenset(word for turn, said in pairs for word in forbidden(turn.expect, said.answer or ""))


_COMPARED = {
    "judge": "the judge",
    "rules": "the compliance rules",
    "models": "the models called",
    "seed": "the seed",
    "k": "the trials of each scenario",
    "faults": "the added faults",
    "checks": "the added checks",
    "transport": "the transport",
    "protocol": "the protocol",
    "user_model": "the user's model",
    "price": "the price",
}


def changed_scenarios(before: Side, after: Side) -> list[str]:
    """Those that have one id and two contents, added faults included."""
    if not (before.run and after.run):
        return []
    digests = after.run.info.scenarios
    return [name for name, digest in before.run.info.scenarios.items() if digests.get(name, digest) != digest]


def differences(before: Side, after: Side) -> list[str]:
    """What differed between the runs besides the agent."""
    if not (before.run and after.run):
        found = ["a table of rewards does not say how it was run"]
    else:
        found = [
            f"{words}: {shown(before.settings[name])} → {shown(after.settings[name])}"
            for name, words in _COMPARED.items()
            if before.settings[name] != after.settings[name]
        ]
    old, new = before.stats.tallies, after.stats.tallies
    for words, names in {
        "with other content or faults": changed_scenarios(before, after),
        "only in the baseline, left out": [name for name in old if name not in new],
        "only in the candidate, left out": [name for name in new if name not in old],
    }.items():
        if names:
            found.append(f"{counted(len(names), 'scenario')} {words}: {clipped(', '.join(names), 200)}")
    return found
