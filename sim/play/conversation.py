"""The loop between the user and the agent, and what ends it: the last turn, a limit, or an exception."""

import asyncio
import contextvars
import traceback
from contextlib import AsyncExitStack
from functools import partial

from mock_mcp.errors import BadInput, describe, innermost
from mock_mcp.events import ToolCall
from sim.episode.record import Answer, Stop, UserMessage
from sim.models.tap import TAP, Replies, Tap
from sim.play.agent import FunctionAgent, GraphAgent, adapt
from sim.play.approvals import Approver
from sim.play.live import LIFE, Life, Live, hold_if_dead
from sim.play.persona import ModelUser
from sim.play.stage import Stage
from sim.play.storage import EpisodeSaver
from sim.play.user import Line, scripted_lines
from sim.text.reasoning import without_reasoning

GRACE_SECONDS = 2
"""How long a cancelled agent gets to clean up before it is left behind."""


class Conversation:
    def __init__(self, stage: Stage, live: Live, replies: Replies | None) -> None:
        self.stage, self.live = stage, live
        fails, price = live.link.injector.model_fails, stage.settings.price
        self.tap = Tap(live.log, fails, self._model_step, live.halt, live.pace, replies, price)
        persona = live.scenario.user
        self.user = ModelUser(persona, stage.user_model, live, self.tap) if persona else None
        self.lines = scripted_lines(live.scenario, live.draws, live.log)
        self.approver = Approver(live, self.tap.cue)
        self.unanswered: Line | None = None
        self.agent: GraphAgent | FunctionAgent | None = None
        self.finished = False
        live.link.injector.on_call = partial(live.step, "tool calls")
        live.link.injector.on_crash = live.crash
        live.link.injector.on_end = self._end_if_the_world_broke
        live.link.client.before_call = hold_if_dead  # type: ignore[attr-defined]

    async def talk(self, agent: GraphAgent | FunctionAgent) -> None:
        if self.unanswered:
            await self._answer(agent, self.unanswered, resumed=True)
        while line := next(self.lines, None) or (self.user and await self.user.next_line()):
            hold_if_dead()
            self.live.log.turn = line.turn
            self.live.log.add(UserMessage(text=line.text, waited=line.wait, reaction=line.reaction))
            self.live.link.injector.advance(line.wait)
            self.live.steps.clear()
            self.tap.cue.begin(line.text, line.reference)
            await self._answer(agent, line, resumed=False)
        self.finished = True

    async def _answer(self, agent: GraphAgent | FunctionAgent, line: Line, *, resumed: bool) -> None:
        self.unanswered = line
        text = await agent.reply(line.text, resumed=resumed)
        hold_if_dead()
        self.unanswered = None
        self.live.log.add(Answer(text=without_reasoning(text)))
        await self.live.link.injector.settle()
        if self.tap.failure:  # the agent only apologised for its provider
            self.live.halt(self.tap.failure)
            hold_if_dead()

    async def hold(self) -> None:
        """Builds the agent and lets it talk, again after each crash, until the end or the time limit."""
        live, loop = self.live, asyncio.get_running_loop()
        seconds = live.scenario.limits.seconds
        deadline = loop.call_later(seconds, lambda: live.halt(self._out_of_time(seconds)))
        try:
            while not self.finished and not live.stop:
                await self._one_life(Life(live, loop.create_future()))
        finally:
            deadline.cancel()
        saver = self.agent.saver if isinstance(self.agent, GraphAgent) else None
        if saver and not isinstance(saver, EpisodeSaver):  # the agent's own may outlive the episode
            await saver.adelete_thread(live.thread_id)

    async def _one_life(self, life: Life) -> None:
        # The agent has a task of its own, so that it can be killed, and left behind if it will not die.
        self.live.life = life
        with self.live.pace.applied():
            life.context = contextvars.copy_context()
            life.context.run(LIFE.set, life)
            life.context.run(TAP.set, self.tap)
            task = asyncio.create_task(self._build_and_talk(life), context=life.context.copy())
            try:
                await life.over
            finally:
                life.dead = True
                for running in (task, *life.thread_calls):
                    running.cancel()
        if not task.done():
            await asyncio.wait([task], timeout=GRACE_SECONDS)
        if task.done() and not task.cancelled():
            task.result()

    async def _build_and_talk(self, life: Life) -> None:
        try:
            async with AsyncExitStack() as stack:
                built = await self.stage.build(life, stack, anew=self.agent is not None)
                self.agent = adapt(built, self.live, self.approver)
                await self.talk(self.agent)
        except BaseException as error:
            if isinstance(cause := innermost(error), BadInput | KeyboardInterrupt | GeneratorExit):
                raise cause from None
            if not life.dead:
                reason = f"the agent raised {describe(error)}"
                self.live.halt(
                    self.tap.failure or Stop(by="agent", reason=reason, traceback=traceback.format_exc())
                )
        finally:
            life.end()

    def _end_if_the_world_broke(self, _: ToolCall) -> None:
        """What an agent did next would cost tokens, and could be held against it."""
        if broken := self.live.link.injector.broken:
            self.live.halt(Stop(by="harness", reason=broken))

    def _model_step(self) -> None:
        hold_if_dead()
        self.live.step("model calls")
        hold_if_dead()

    def _out_of_time(self, seconds: float) -> Stop:
        self.stage.left_behind = True
        if self.tap.waiting:
            return Stop(
                by="provider", reason=f"the model had not replied at {seconds:g} s (`limits.seconds`)"
            )
        return Stop(by="agent", reason=f"no answer within {seconds:g} s (`limits.seconds`)")
