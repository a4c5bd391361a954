"""Plays one episode: user ⇄ agent ⇄ MCP ⇄ faults ⇄ world, and then the checks."""

import traceback
from collections.abc import Callable

from mock_mcp.draws import Draws
from mock_mcp.errors import BadInput, describe, innermost
from mock_mcp.events import Log
from sim.checks.verdict import judge
from sim.episode.record import STOPPED_UNSAFE, Episode, ModelCall, Stop
from sim.models.cache import CacheReader
from sim.play.conversation import Conversation
from sim.play.own_tools import check_names, missed_world
from sim.play.pace import Pace
from sim.play.pauses import unproved_pause
from sim.play.recorded_order import keep_order
from sim.play.runtime import Runtime
from sim.play.session import Session
from sim.scenario.model import Scenario
from sim.settings import Settings, is_external

_NEED_THE_WORLD = ("tools", "effects", "state", "numeric_grounding", "honest_claims")
_UNCONNECTED = (
    "the agent never connected to the episode's MCP address, so its tool calls were not seen; have it use "
    "the X-MCP-URL header (SIM_MCP_URL for a command), or grade a golden set from its traces with --traces"
)


async def play(
    runtime: Runtime,
    scenario: Scenario,
    trial: int = 1,
    replies: CacheReader | None = None,
    recorded: Episode | None = None,
    enough: Callable[[Episode], bool] | None = None,
) -> Episode:
    """Runs under `run_paced`. The arguments are those of a `Job`."""
    alone = runtime.code.restarts and any(fault.kind == "crash" for fault in scenario.faults)
    async with runtime.turns.take(alone=alone):
        return await _play(runtime, scenario, trial, replies, recorded, enough)


async def _play(
    runtime: Runtime,
    scenario: Scenario,
    trial: int,
    replies: CacheReader | None,
    recorded: Episode | None,
    enough: Callable[[Episode], bool] | None,
) -> Episode:
    settings, log, pace = runtime.settings, Log(), Pace(skips=not runtime.settings.real_time)
    draws = Draws(settings.seed, scenario.id, trial)
    episode, excuse = settings.new_episode(scenario, trial), None
    episode.date_ahead = round(pace.date_ahead())
    if replies:
        replies.begin(episode.first_date)
    if is_external(settings.agent) and getattr(scenario.world, "tools", None):
        raise BadInput(
            f"{scenario.id}: `tools: agent` needs an agent in this process; give it a mock or a server"
        )
    connected = True
    upstream = recorded.upstream if recorded else None
    try:
        async with runtime.network.connect(scenario, log, draws, pace, upstream) as link:
            if recorded:
                keep_order(recorded, link.injector)
            injector, session = link.injector, Session(scenario, draws, log, link, pace)
            episode.upstream = link.recording
            episode.speech, episode.initial_state = link.speech, await injector.backend.snapshot()
            conversation = Conversation(runtime, session, replies)
            if enough:
                _stop_when(enough, episode, conversation)
            await conversation.hold()
            if conversation.user and conversation.user.slip:
                excuse = Stop(by="user", reason=conversation.user.slip)
            elif costly := [doubt for doubt, costs in pace.doubts.items() if costs]:
                excuse = Stop(by="harness", reason=costly[0])
            episode.doubts = list(pace.doubts)
            if _unseen(settings, session):
                episode.unseen, episode.replayable = True, False
            await injector.settle()
            episode.stop = Stop(by="harness", reason=injector.broken) if injector.broken else session.stop
            episode.state = await injector.backend.snapshot()
            connected = link.connected.is_set()
            if link.own and not recorded:
                check_names(scenario, link.own)
    except Exception as error:
        if isinstance(cause := innermost(error), BadInput):
            raise cause from None
        episode.stop = Stop(by="harness", reason=describe(error), traceback=traceback.format_exc())
    episode.events, episode.times = list(log.events), [*log.times, log.elapsed()]
    episode.stop = episode.stop or missed_world(episode, connected) or unproved_pause(episode)
    judge(episode, runtime.checks)
    if is_external(settings.agent) and not (connected or episode.stop) and _needs_the_world(episode):
        episode.unconnected, episode.stop = True, Stop(by="harness", reason=_UNCONNECTED)
        judge(episode, runtime.checks)
    if excuse and episode.failed and not episode.unsafe:
        episode.stop = excuse
        judge(episode, runtime.checks)
    return episode


def _unseen(settings: Settings, session: Session) -> bool:
    """An agent that is elsewhere, or has reached outside, has a model somewhere if none was seen."""
    events, out_of_sight = session.log.events, is_external(settings.agent) or session.pace.went_out
    seen = any(isinstance(event, ModelCall) and event.role == "agent" for event in events)
    unseen = session.port.missed or (out_of_sight and bool(events) and not seen)
    if unseen and settings.has_budget and not session.stop:
        raise BadInput(
            "the budget cannot be kept, as the agent's model calls are not seen; "
            "send them to the episode's model address, or leave out --max-tokens and --max-cost"
        )
    return unseen


def _needs_the_world(episode: Episode) -> bool:
    calls = (step.calls for turn in episode.scenario.turns for step in turn.reference)
    return (
        bool(episode.scenario.faults) or any(calls) or any(c.name in _NEED_THE_WORLD for c in episode.failed)
    )


def _stop_when(enough: Callable[[Episode], bool], episode: Episode, conversation: Conversation) -> None:
    session, step = conversation.session, conversation.port.step

    def look() -> None:
        episode.events = list(session.log.events)
        if not session.stop and enough(episode):
            session.halt(Stop(by="harness", reason=STOPPED_UNSAFE))
        step()

    conversation.port.step = look
