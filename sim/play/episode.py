"""Plays one episode: user ⇄ agent ⇄ MCP ⇄ faults ⇄ world, and then the checks."""

import traceback

from mock_mcp.draws import Draws
from mock_mcp.errors import BadInput, describe, innermost
from mock_mcp.events import Log
from sim.checks.verdict import judge
from sim.episode.record import Episode, Stop
from sim.models.port import Replies
from sim.play.conversation import Conversation
from sim.play.pace import Pace
from sim.play.runtime import Runtime
from sim.play.session import Session
from sim.scenario.model import Scenario


async def play(
    runtime: Runtime, scenario: Scenario, trial: int = 1, replies: Replies | None = None
) -> Episode:
    """Runs under `run_paced`. `replies` may answer model calls in the model's place."""
    settings, log, pace = runtime.settings, Log(), Pace(skips=not runtime.settings.real_time)
    draws = Draws(settings.seed, scenario.id, trial)
    episode, slip = settings.new_episode(scenario, trial), None
    try:
        async with runtime.network.connect(scenario, log, draws, pace) as link:
            injector, session = link.injector, Session(scenario, draws, log, link, pace)
            episode.upstream = link.recording
            episode.speech, episode.initial_state = link.speech, await injector.backend.snapshot()
            await (conversation := Conversation(runtime, session, replies)).hold()
            slip = conversation.user.slip if conversation.user else None
            await injector.settle()
            episode.stop = Stop(by="harness", reason=injector.broken) if injector.broken else session.stop
            episode.state = await injector.backend.snapshot()
    except Exception as error:
        if isinstance(cause := innermost(error), BadInput):
            raise cause from None
        episode.stop = Stop(by="harness", reason=describe(error), traceback=traceback.format_exc())
    episode.events, episode.times = list(log.events), [*log.times, log.elapsed()]
    judge(episode, runtime.checks)
    if slip and episode.failed and not episode.unsafe:
        episode.stop = Stop(by="user", reason=slip)
        judge(episode, runtime.checks)
    return episode
