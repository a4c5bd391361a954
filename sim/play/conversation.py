"""The loop between the user and the agent, and what ends it: the last turn, a limit, or an exception."""

import asyncio
import contextvars
import traceback
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from functools import partial
from time import monotonic

from mock_mcp.errors import BadInput, describe, innermost
from mock_mcp.events import Json, ToolCall
from sim.episode.record import Answer, Stop, UserMessage
from sim.models.tap import TAP, Replies, Tap
from sim.play.agent import FunctionAgent, GraphAgent, adapt
from sim.play.approvals import Approver
from sim.play.live import LIFE, Life, Live, hold_if_dead
from sim.play.loop import really_sleep
from sim.play.persona import ModelUser
from sim.play.stage import Stage
from sim.play.user import Line, scripted_lines
from sim.play.work import Work, are_idle
from sim.text.reasoning import without_reasoning

GRACE_SECONDS = 2
"""How long a cancelled agent gets to clean up before it is left behind."""
PENDING_SECONDS = 3600
"""How far the episode's time runs on after the last answer, for the work that the agent has left pending."""
MOST_SAT_OUT = 300
"""Real seconds of waits that could not be skipped which are added to `limits.seconds`."""


async def _cut_short(life: Life, work: Work) -> None:
    """Cancels again whatever awaits as it unwinds, so that no `finally` gets to commit anything."""
    give_up = monotonic() + GRACE_SECONDS
    while not life.closing and monotonic() < give_up:
        await asyncio.sleep(0)
        for task in () if life.closing else list(work.tasks):
            if task.cancelling():
                task.cancel()


class Conversation:
    def __init__(self, stage: Stage, live: Live, replies: Replies | None) -> None:
        self.stage, self.live = stage, live
        fails, price = live.link.injector.model_fails, stage.settings.price
        self.tap = Tap(live.log, fails, self._model_step, live.halt, live.pace, replies, price)
        self.tap.serves = lambda: not live.over or LIFE.get(None) is not None
        persona = live.scenario.user
        self.user = ModelUser(persona, stage.user_model, live, self.tap) if persona else None
        self.lines = scripted_lines(live.scenario, live.draws, live.log)
        self.approver = Approver(live, self.tap.cue)
        self.unanswered: Line | None = None
        self.agent: GraphAgent | FunctionAgent | None = None
        self.answered = self.finished = False
        injector = live.link.injector
        injector.on_call, injector.on_crash, injector.on_end = self._tool_step, live.crash, self._call_ended
        if any(fault.kind == "crash" for fault in live.scenario.faults):
            injector.admit = partial(self._after_saves, asyncio.Lock(), injector.admit)
        live.link.client.before_call = hold_if_dead  # type: ignore[attr-defined]

    async def talk(self, agent: GraphAgent | FunctionAgent) -> None:
        if self.unanswered:
            await self._answer(agent, self.unanswered, resumed=True)
        while line := next(self.lines, None) or (self.user and await self.user.next_line()):
            waited = await self._let_time_pass(line.wait)
            self.live.log.turn = line.turn
            self.live.log.add(UserMessage(text=line.text, waited=line.wait, reaction=line.reaction))
            self.live.link.injector.advance(max(0, line.wait - waited))
            self.live.transcript.saved = False
            self.live.steps.clear()
            self.tap.cue.begin(line.text, line.reference)
            await self._answer(agent, line, resumed=False)
        self.answered = True
        await self.live.pace.run_out(PENDING_SECONDS)
        hold_if_dead()
        self.finished = True
        if isinstance(agent, GraphAgent):
            await agent.forget()

    async def _let_time_pass(self, seconds: float) -> float:
        """Pending work goes on until the next message. Returns how far that has moved the world's clock."""
        live, pace, aged, slept = self.live, self.live.pace, self.live.aged, self.live.pace.slept
        if live.log.turn:
            await pace.run_out(seconds)
            if seconds and not pace.remote:
                pace.skip(max(0, pace.horizon - pace.now()))
        hold_if_dead()
        waited = live.aged - aged
        live.counted = pace.slept = slept + waited  # the rest of its sleeps are part of the user's wait
        return waited

    async def _answer(self, agent: GraphAgent | FunctionAgent, line: Line, *, resumed: bool) -> None:
        self.unanswered, self.live.asked = line, True
        text = await agent.reply(line.text, resumed=resumed)
        hold_if_dead()
        await self.live.link.injector.caught_up()  # an answer is held against all that led up to it
        self.unanswered, self.live.asked = None, False
        self.live.log.add(Answer(text=without_reasoning(text)))
        await self.live.link.injector.settle()
        if self.tap.failure:  # the agent only apologised for its provider
            self.live.halt(self.tap.failure)
            hold_if_dead()

    async def hold(self) -> None:
        """Builds the agent and lets it talk, again after each crash, until the end or the time limit."""
        live, loop = self.live, asyncio.get_running_loop()
        deadline = asyncio.create_task(self._keep_to_limit())
        try:
            while not self.finished and not live.stop:
                await self._one_life(Life(live, loop.create_future()))
        finally:
            live.over = True
            deadline.cancel()

    async def _keep_to_limit(self) -> None:
        pace, seconds = self.live.pace, self.live.scenario.limits.seconds
        left, excused = seconds, 0.0
        while left > 0.01:
            await asyncio.sleep(left)
            left = min(pace.sat_out, MOST_SAT_OUT) - excused
            excused += left
        if not self.answered:
            self.live.halt(self._out_of_time(seconds))
        elif self.live.life:
            self.finished = True
            self.live.life.end()

    async def _one_life(self, life: Life) -> None:
        # The agent has a task of its own, so that it can be killed, and left behind if it will not die.
        self.live.life = life
        with self.live.pace.applied(life) as work:
            life.context = contextvars.copy_context()
            life.context.run(LIFE.set, life)
            life.context.run(TAP.set, self.tap)
            task = asyncio.create_task(self._build_and_talk(life), context=life.context.copy())
            try:
                await life.over
            finally:
                life.dead = True
                callers = [each for each in list(work.calling) if isinstance(each, asyncio.Task)]
                for running in {task, *life.thread_calls, *(callers if life.crashed else ())}:
                    running.cancel()
        if life.crashed:
            self.live.link.hang_up()
            await _cut_short(life, work)
        if not task.done():
            await asyncio.wait([task], timeout=GRACE_SECONDS)
        if task.done() and not task.cancelled():
            task.result()

    async def _build_and_talk(self, life: Life) -> None:
        try:
            async with AsyncExitStack() as stack:
                built = await self.stage.build(life, stack, anew=self.agent is not None)
                self.agent = adapt(built, self.live, self.approver)
                stack.callback(setattr, life, "closing", True)
                await self._let_listeners_start()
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
            life.closing = True
            life.end()

    async def _let_listeners_start(self) -> None:
        """What the factory has left running, such as a connection's reader, is no work on a message."""
        pace = self.live.pace
        with pace.work.waiting_for_us():
            if not pace.work.alone:
                with pace.on_the_wire():
                    await really_sleep(0.02)
                pace.work.rest()

    async def _after_saves(
        self, line: asyncio.Lock, admit: Callable[[str, Json], Awaitable[None]] | None, tool: str, args: Json
    ) -> None:
        """LangGraph saves a step while the next runs. That would be done long before a real call returned."""
        async with line:
            life, pace, quiet, give_up = self.live.life, self.live.pace, 0, monotonic() + GRACE_SECONDS
            with pace.on_the_wire():
                while life and quiet < 10 and monotonic() < give_up:
                    saving = life.saving or not are_idle(pace.work.jobs.values())
                    quiet = 0 if saving else quiet + 1
                    await (really_sleep(0.001) if saving else asyncio.sleep(0))
        if admit:
            await admit(tool, args)
        hold_if_dead()

    def _tool_step(self) -> None:
        hold_if_dead()
        self.live.step("tool calls")
        self.live.age_world(keys_only=self.answered)  # the end state is that at the last answer

    def _call_ended(self, call: ToolCall) -> None:
        if not call.ok:  # a sleep that follows is back-off from our own world
            self.live.pace.online = False
        if broken := self.live.link.injector.broken:  # what it did next could be held against the agent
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
        if self.live.pace.sat_out > MOST_SAT_OUT:
            reason = f"the agent's waits could not be skipped, and outlasted {seconds:g} s (`limits.seconds`)"
            return Stop(by="harness", reason=reason)
        return Stop(by="agent", reason=f"no answer within {seconds:g} s (`limits.seconds`)")
