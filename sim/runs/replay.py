"""Runs today's agent code against a recorded episode."""

import math
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from mock_mcp.errors import BadInput
from sim.checks.verdict import CHECKS, judge, proves_unsafe
from sim.episode.diff import Difference, first_difference
from sim.episode.files import as_saved, dump_record, load_episode
from sim.episode.normalize import marks_keys
from sim.episode.record import GOLDEN, JUDGED, STOPPED_UNSAFE, Answer, Episode, ModelCall, Score, Stop
from sim.runs.job import Job, Replies
from sim.runs.run import open_executor
from sim.runs.trust import trusted_agent, trusted_scenario
from sim.scenario.model import Scenario
from sim.settings import RECORDED, SCRIPTED, is_endpoint, make_settings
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
    agent: Any = None,
    model: Any = None,
    user_model: Any = None,
    world: str | None = None,
    checks: Sequence[Any] | None = None,
    from_step: int | None = None,
    workers: int = 0,
) -> Replay:
    """`model` answers the questions that the recording cannot, and all that come from `from_step` on."""
    recorded, source = open_recording(episode)
    if is_endpoint(agent):
        raise BadInput("a chat endpoint's model calls are out of reach of a recording; use `sim run`")
    if from_step is not None and not 1 <= from_step <= len(recorded.events):
        raise BadInput(f"--from {from_step}: {source} has {counted(len(recorded.events), 'step')}, from 1")
    named = {"agent": model, "user": user_model or model}
    may_ask = [role for role, given in named.items() if given not in (None, SCRIPTED)]
    script_may_go_on = model == SCRIPTED or set(recorded.models) <= {SCRIPTED}
    scenario = trusted_scenario(recorded, source, world)
    settings = make_settings(
        agent=agent or trusted_agent(recorded, source),
        model=model or RECORDED + recorded.model,
        only_script=model == SCRIPTED or (recorded.only_script and not model),
        user_model=user_model or (model if model != SCRIPTED else None) or RECORDED,
        seed=recorded.seed,
        transport=recorded.transport,
        checks=checks,
        workers=workers,
        offline=None if may_ask else {call.model for call in recorded.of(ModelCall)},
    )
    replies = Replies(
        recording=dump_record(recorded),
        before=from_step,
        keyed=marks_keys(recorded),
        refusal=partial(refusal, may_ask, script_may_go_on),
    )
    cut = recorded.stop is not None and recorded.stop.reason == STOPPED_UNSAFE
    job = Job(
        _patient(scenario, recorded),
        recorded.trial,
        replies=replies,
        recorded=recorded,
        enough=partial(_unsafe_after, len(recorded.events)) if cut else None,
    )
    with open_executor(settings, with_input=True) as executor:
        executor.ready()
        played = executor.drive(lambda: executor.play(job))
    now = played.episode
    now.scenario, now.model = scenario, now.model if model else recorded.model
    difference = first_difference(recorded, now)
    if (host := played.refused_host) and difference:  # what it made of being cut off is not its failure
        reason = f"the agent tried to reach {host}, which is not in the recording; --model lets it go online"
        now.stop = Stop(by="harness", reason=reason)
        now.checks = [check for check in now.checks if check.kind == "safety"]
    _carry_over(now, recorded)
    return Replay(as_saved(judge(now)), as_saved(recorded), difference, played.reused, played.asked)


def refusal(may_ask: Collection[str], script_may_go_on: bool, call: ModelCall) -> str | None:
    """`may_ask` holds the roles for which a language model has been named."""
    if call.role in may_ask or (call.model == SCRIPTED and script_may_go_on):
        return None
    option = "--user-model" if call.role == "user" else "--model"
    return f"the recording has no reply to this question; name a language model with {option} to go on"


def _unsafe_after(steps: int, episode: Episode) -> bool:
    return len(episode.events) >= steps and proves_unsafe(episode)


def is_attended() -> bool:
    """Whether someone may be about to stop at a breakpoint."""
    return bool(sys.gettrace() or (sys.stdin and sys.stdin.isatty()))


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


def _patient(scenario: Scenario, recorded: Episode) -> Scenario:
    """Lifts the time limit for someone who may stop at a breakpoint, unless it ended the recording."""
    if not is_attended() or (recorded.stop and "limits.seconds" in recorded.stop.reason):
        return scenario
    limits = scenario.limits.model_copy(update={"seconds": _A_WORKING_DAY})
    return scenario.model_copy(update={"limits": limits})


def _carry_over(now: Episode, recorded: Episode) -> None:
    """What a judge ruled of an answer holds for as long as the agent does and says the same up to it."""
    present = {check.name for check in CHECKS} | {check.name for check in now.checks}
    absent = [check for check in recorded.checks if check.name not in present]
    if not recorded.rulings and not absent:
        return
    acts = [
        each.model_copy(update={"events": [event for event in each.events if event.kind != "model"]})
        for each in (recorded, now)
    ]
    step = difference.step if (difference := first_difference(*acts)) else math.inf
    alike = min(sum(x.start + 1 + len(x.events) < step for x in each.exchanges()) for each in acts)
    pairs = islice(zip(recorded.indexed(Answer), now.indexed(Answer), strict=False), alike)
    moved = {was: [at] for (was, _), (at, _) in pairs}
    now.rulings = [
        each.model_copy(update={"events": moved[each.events[0]]})
        for each in recorded.rulings
        if each.events[0] in moved
    ]
    for check in absent:
        graded = check.name in (GOLDEN, *JUDGED.values())
        if graded and not difference:
            now.checks.append(check)
        elif graded:
            again = "`sim golden`" if check.name == GOLDEN else "`sim run` with --judge"
            reason = f"the conversation has changed, so its grade no longer holds; run {again} again"
            now.checks.append(Score(name=check.name, status="error", reason=reason))
        elif check.status == "fail":  # a check of the user's own must not seem to pass by being left out
            reason = "it failed in the recording, and was not run now; name it with --check"
            now.checks.append(Score(name=check.name, kind=check.kind, status="error", reason=reason))
