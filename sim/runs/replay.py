"""Runs today's agent code against a recorded episode."""

import math
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from mock_mcp.errors import BadInput
from mock_mcp.wire.host import HttpHost
from sim.checks.verdict import CHECKS, judge_again, verdict_of
from sim.episode.diff import Difference, first_difference
from sim.episode.files import as_saved, load_episode
from sim.episode.record import Answer, Episode, ModelCall, Stop
from sim.models.cache import CacheReader, ReplyCache
from sim.models.offline import offline, stand_in
from sim.models.port import model_name
from sim.play.episode import play
from sim.play.loop import run_paced
from sim.play.recorded_order import RecordedNetwork
from sim.play.runtime import Runtime
from sim.runs.trust import trusted_agent, trusted_scenario
from sim.scenario.model import Scenario
from sim.settings import SCRIPTED, Settings, is_endpoint, make_settings
from sim.text.display import counted

_A_WORKING_DAY = 8 * 3600


@dataclass(frozen=True)
class Replay:
    episode: Episode
    recorded: Episode
    difference: Difference | None
    reused: int
    """Model calls that the recording answered."""
    asked: int
    """Model calls that the script, or the model that was named, answered."""

    @property
    def diverged_at(self) -> int | None:
        return self.difference.step if self.difference else None


def replay_episode(
    episode: Episode | str | Path,
    *,
    agent: str | Callable[..., Any] | None = None,
    model: Any = None,
    user_model: Any = None,
    world: str | None = None,
    checks: Sequence[Any] | None = None,
    from_step: int | None = None,
) -> Replay:
    """`model` answers the questions that the recording cannot, and all that come from `from_step` on."""
    recorded, source = open_recording(episode)
    if is_endpoint(agent):
        raise BadInput("a chat endpoint's model calls are out of reach of a recording; use `sim run`")
    if from_step is not None and not 1 <= from_step <= len(recorded.events):
        raise BadInput(f"--from {from_step}: {source} has {counted(len(recorded.events), 'step')}, from 1")
    calls = recorded.of(ModelCall)
    online = any(named not in (None, SCRIPTED) for named in (model, user_model))
    script_may_go_on = model == SCRIPTED or set(recorded.models) <= {SCRIPTED}

    def refusal(call: ModelCall) -> str | None:
        named = (user_model or model) if call.role == "user" else model
        if named not in (None, SCRIPTED) or (call.model == SCRIPTED and script_may_go_on):
            return None
        option = "--user-model" if call.role == "user" else "--model"
        return f"the recording has no reply to this question; name a language model with {option} to go on"

    with ExitStack() as stack:
        refused = [] if online else stack.enter_context(offline(call.model for call in calls))
        scenario = trusted_scenario(recorded, source, world)
        settings = make_settings(
            agent=agent or trusted_agent(recorded, source),
            model=model or stand_in(recorded.model),
            user_model=user_model or (model if model != SCRIPTED else None) or stand_in(""),
            seed=recorded.seed,
            transport=recorded.transport,
            checks=checks,
        )
        now, recall = run_paced(lambda: _play(settings, scenario, recorded, from_step, refusal))
    now.scenario, now.model = scenario, now.model if model else recorded.model
    difference = first_difference(recorded, now)
    _repeat_rulings(now, recorded)
    if refused and difference:
        _stop_at_network(now, refused[0])
    _keep_absent_checks(now, recorded)
    return Replay(as_saved(now), as_saved(recorded), difference, recall.reused, recall.asked)


def open_recording(episode: Episode | str | Path) -> tuple[Episode, str]:
    """The episode, and what to call it in an error."""
    source = episode.name if isinstance(episode, Episode) else str(episode)
    recorded = episode if isinstance(episode, Episode) else load_episode(episode)
    if not recorded.replayable or is_endpoint(recorded.agent):
        raise BadInput(
            f"{source}: its agent's model calls were not recorded, so it cannot be replayed; "
            "run its scenario again with `sim run`"
        )
    return recorded, source


async def _play(
    settings: Settings,
    scenario: Scenario,
    recorded: Episode,
    from_step: int | None,
    refusal: Callable[[ModelCall], str | None],
) -> tuple[Episode, CacheReader]:
    async with HttpHost() as host:
        runtime = Runtime(settings, RecordedNetwork(settings, host, recorded))
        ours = {model_name(runtime.model), model_name(runtime.user_model)}
        recall = CacheReader(ReplyCache.of(recorded, from_step), scenario, refusal, ours)
        return await play(runtime, _patient(scenario, recorded), recorded.trial, recall), recall


def _patient(scenario: Scenario, recorded: Episode) -> Scenario:
    """Lifts the time limit for someone who may stop at a breakpoint, unless it ended the recording."""
    attended = sys.gettrace() or (sys.stdin and sys.stdin.isatty())
    if not attended or (recorded.stop and "limits.seconds" in recorded.stop.reason):
        return scenario
    limits = scenario.limits.model_copy(update={"seconds": _A_WORKING_DAY})
    return scenario.model_copy(update={"limits": limits})


def _repeat_rulings(now: Episode, recorded: Episode) -> None:
    """What a judge ruled of an answer holds for as long as the agent does and says the same up to it."""
    if not recorded.rulings:
        return
    deeds = [
        each.model_copy(update={"events": [event for event in each.events if event.kind != "model"]})
        for each in (recorded, now)
    ]
    step = difference.step if (difference := first_difference(*deeds)) else math.inf
    alike = min(sum(x.start + 1 + len(x.events) < step for x in each.exchanges()) for each in deeds)
    pairs = islice(zip(recorded.indexed(Answer), now.indexed(Answer), strict=False), alike)
    moved = {was: at for (was, _), (at, _) in pairs}
    now.rulings = [
        r.model_copy(update={"events": [moved[r.events[0]]]})
        for r in recorded.rulings
        if r.events[0] in moved
    ]
    if now.rulings:
        judge_again(now)


def _stop_at_network(episode: Episode, host: str) -> None:
    """What the agent made of being cut off is not its failure."""
    reason = f"the agent tried to reach {host}, which is not in the recording; --model lets it go online"
    episode.stop = Stop(by="harness", reason=reason)
    episode.checks = [check for check in episode.checks if check.kind == "safety"]
    episode.verdict = verdict_of(episode)


def _keep_absent_checks(now: Episode, recorded: Episode) -> None:
    """A check of the user's own that failed must not seem to pass by being left out."""
    present = {check.name for check in CHECKS} | {check.name for check in now.checks}
    for check in recorded.failed:
        if check.name not in present:
            reason = "it failed in the recording, and was not run now; name it with --check"
            update = {"status": "error", "reason": reason, "events": [], "quotes": []}
            now.checks.append(check.model_copy(update=update))
    now.verdict = verdict_of(now)
