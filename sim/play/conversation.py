"""The loop between the user and the agent, and what ends it: the last turn, a limit, or an exception."""

import asyncio
import contextvars
import traceback
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, ExitStack
from functools import partial
from time import monotonic

from mock_mcp.errors import BadInput, describe, innermost
from mock_mcp.events import Json, ToolCall
from sim.episode.record import Answer, Stop, UserMessage
from sim.models.cache import CacheReader
from sim.models.port import PORT, ModelPort
from sim.play import unwinding
from sim.play.agent import FunctionAgent, GraphAgent, adapt
from sim.play.approvals import Approver
from sim.play.interruptions import Interruptions
from sim.play.loading import Factory
from sim.play.loop import really_sleep
from sim.play.own_tools import functions_of
from sim.play.persona import ModelUser
from sim.play.restart import with_new_classes
from sim.play.runtime import Runtime
from sim.play.session import INSTANCE, AgentInstance, Session, hold_if_dead
from sim.play.user import Line, scripted_lines
from sim.play.work import Places, Work, are_idle
from sim.settings import is_endpoint, is_external
from sim.text.reasoning import without_reasoning

GRACE_SECONDS = 2
"""How long a cancelled agent gets to clean up before it is left behind."""
PENDING_SECONDS = 3600
"""How far the episode's time runs on after the last answer, for the work that the agent has left pending."""
LONG_SLEEPS = 3
"""How many sleeps beyond that are seen out while a write is unconfirmed, since one may end in its retry."""
ELSEWHERE_SECONDS = 5
"""Real seconds for which an agent in another process may retry after its last answer."""
MOST_SAT_OUT = 300
"""Real seconds of waits that could not be skipped which are added to `limits.seconds`."""


async def _cut_short(instance: AgentInstance, work: Work) -> None:
    """Cancels again whatever awaits as it unwinds, so that no `finally` gets to commit anything."""
    give_up = monotonic() + GRACE_SECONDS
    while not instance.closing and monotonic() < give_up:
        await asyncio.sleep(0)
        for task in () if instance.closing else list(work.tasks):
            if task.cancelling():
                task.cancel()
    while (work.requests or not are_idle(work.jobs.values())) and monotonic() < give_up:
        await really_sleep(0.001)


def _is_final(result: object) -> bool:
    error = result.get("error") if isinstance(result, dict) else None
    return isinstance(error, dict) and error.get("retryable") is False


class Conversation:
    def __init__(self, runtime: Runtime, session: Session, replies: CacheReader | None) -> None:
        self.runtime, self.session = runtime, session
        faults, price = session.link.injector, runtime.settings.price
        self.port = ModelPort(
            session.log, faults, self._model_step, session.halt, session.pace, replies, price, runtime.chosen
        )
        session.port = self.port
        self.port.serves = lambda: not session.over or INSTANCE.get(None) is not None
        persona = session.scenario.user
        self.user = ModelUser(persona, runtime.user_model, session, self.port) if persona else None
        self.lines = scripted_lines(session.scenario, session.draws, session.log)
        self.approver = Approver(session, self.port.script)
        self.interruptions = session.link.injector.user = Interruptions(session, self._deliver)
        self.unanswered: Line | None = None
        self.agent: GraphAgent | FunctionAgent | None = None
        self.answered = self.finished = False
        self._restarted: Factory | None = None
        self._at_failure: Places = {}
        injector = session.link.injector
        injector.on_call, injector.on_crash, injector.on_end = (
            self._tool_step,
            session.crash,
            self._call_ended,
        )
        if any(fault.kind == "crash" for fault in session.scenario.faults):
            injector.admit = partial(self._after_saves, asyncio.Lock(), injector.admit)
        session.link.client.before_call = hold_if_dead  # type: ignore[attr-defined]

    async def talk(self, agent: GraphAgent | FunctionAgent) -> None:
        if self.unanswered:
            await self._answer(agent, self.unanswered, resumed=True)
        while line := await self._next_line():
            waited = await self._let_time_pass(line.wait)
            self.session.log.turn = line.turn
            self._deliver(line)
            self.session.link.injector.advance(max(0, line.wait - waited))
            self.session.transcript.saved = False
            await self._answer(agent, line, resumed=False)
        self.answered = True
        await self._finish_pending_work()
        hold_if_dead()
        self.finished = True
        if isinstance(agent, GraphAgent):
            await agent.forget()

    async def _next_line(self) -> Line | None:
        line = self.interruptions.next_line() or next(self.lines, None)
        return line or (await self.user.next_line() if self.user else None)

    def _deliver(self, line: Line) -> None:
        session = self.session
        session.log.add(
            UserMessage(text=line.text, waited=line.wait, reaction=line.reaction, fault=line.fault)
        )
        session.steps.clear()
        session.redelivered = line.is_repeat
        if not line.is_repeat:
            session.messages += 1
            session.transcript.before = session.transcript.messages
        if line.fault:
            self.port.script.go_on(line.text)
        else:
            self.port.script.begin(line.text, line.reference, session.link.injector.backend.tools)

    async def _finish_pending_work(self) -> None:
        pace = self.session.pace
        if is_external(self.runtime.settings.agent):
            await self._wait_for_a_retry_from_elsewhere()
        ended = await pace.run_out(PENDING_SECONDS, self._retry_is_due)
        for _ in range(LONG_SLEEPS):
            sleeps = [timer.when for timer in pace.work.timers if timer.pending and timer.seconds > 60]
            if sleeps and self.session.unconfirmed:
                ended = await pace.run_out(max(sleeps) - pace.now() + PENDING_SECONDS, self._retry_is_due)
        if not ended:
            self._cut_off()

    async def _wait_for_a_retry_from_elsewhere(self) -> None:
        """What another process has pending cannot be seen, and a wrapper may drop it when its input ends."""
        session, give_up = self.session, monotonic() + ELSEWHERE_SECONDS
        with session.pace.busy():
            while session.unconfirmed and monotonic() < give_up:
                await really_sleep(0.05)
        for tool, _ in session.unconfirmed[-1:] if is_endpoint(self.runtime.settings.agent) else ():
            session.pace.doubts[f"a retry of {tool} may still be due in the deployed agent"] = False

    def _retry_is_due(self) -> bool:
        return bool(self.session.unconfirmed) and self.session.pace.work.goes_on(self._at_failure)

    def _cut_off(self) -> None:
        """What began after a write failed is likely to be its retry. What is older may be a heartbeat."""
        for answer in [event for event in self.session.log.events if isinstance(event, Answer)][-1:]:
            answer.work_cut_off = True
        for tool, _ in self.session.unconfirmed[-1:]:
            reason = f"a retry of {tool} may still be due from work that never ran out"
            if self._retry_is_due() or self.session.pace.work.has_begun_more(self._at_failure):
                self.session.halt(Stop(by="harness", reason=f"{reason}; end that work, or raise `limits`"))
            else:
                self.session.pace.doubts[reason] = False

    async def _let_time_pass(self, seconds: float) -> float:
        """Pending work goes on until the next message. Returns how far that has moved the world's clock."""
        session, pace, aged, slept = (
            self.session,
            self.session.pace,
            self.session.aged,
            self.session.pace.slept,
        )
        if session.log.turn:
            await pace.run_out(seconds, self._retry_is_due)
            if seconds and not pace.remote:
                await pace.reach_horizon()
        hold_if_dead()
        waited = session.aged - aged
        session.counted = pace.slept = slept + waited  # the rest of its sleeps are part of the user's wait
        return waited

    async def _answer(self, agent: GraphAgent | FunctionAgent, line: Line, *, resumed: bool) -> None:
        self.unanswered, self.session.asked = line, True
        answers = await self.interruptions.answers(line, partial(agent.reply, line.text), resumed=resumed)
        hold_if_dead()
        await self.session.link.injector.caught_up()  # an answer is held against all that led up to it
        self.unanswered, self.session.asked = None, False
        for text in answers:
            self.session.log.add(Answer(text=without_reasoning(text)))
        await self.session.link.injector.settle()
        if failure := self.port.failure or self.port.script.failure:  # the agent only passed that on
            self.session.halt(failure)
            hold_if_dead()

    async def hold(self) -> None:
        """Builds the agent and lets it talk, again after each crash, until the end or the time limit."""
        session, loop = self.session, asyncio.get_running_loop()
        deadline = asyncio.create_task(self._keep_to_limit())
        try:
            with session.pace.playing(), ExitStack() as imports:
                while not self.finished and not session.stop:
                    if session.instance:
                        self._restart(imports)
                    await self._one_instance(AgentInstance(session, loop.create_future()))
        finally:
            session.over = True
            deadline.cancel()
            unwinding.stop_watching(session)
        if session.pace.misdated_signature and session.pace.loop.calls_out:
            reason = (
                "the agent signed a date that skipped time had put ahead, which a server may refuse; "
                "read the date in the function that calls `hmac`, where it is the real one"
            )
            session.stop = Stop(by="harness", reason=reason)

    def _restart(self, imports: ExitStack) -> None:
        own, start = self.session.link.own, monotonic()
        with with_new_classes(self.session.store):
            world, checks = functions_of(own) if own else (), [each.function for each in self.runtime.checks]
            self._restarted, kept = self.runtime.code.restart(world, checks, imports)
        self.session.pace.sat_out += monotonic() - start
        if kept:
            doubt = (
                f"{', '.join(kept[:3])} outlived the crash, which a killed process would have lost; name the "
                "agent as FILE.py:NAME with `workers=1`, in another module than any tools that are the world"
            )
            self.session.pace.doubts[doubt] = False

    async def _keep_to_limit(self) -> None:
        pace, seconds = self.session.pace, self.session.scenario.limits.seconds
        left, excused = seconds, 0.0
        while left > 0.01:
            await asyncio.sleep(left)
            left = min(pace.sat_out, MOST_SAT_OUT) + pace.queued.seconds - excused
            excused += left
        if not self.answered and (self.session.asked or not self._retry_is_due()):
            self.session.halt(self._out_of_time(seconds))
        elif self.session.instance:
            self._cut_off()
            self.finished = True
            self.session.instance.end()

    async def _one_instance(self, instance: AgentInstance) -> None:
        # The agent has a task of its own, so that it can be killed, and left behind if it will not die.
        self.session.instance = instance
        with self.session.pace.applied(instance) as work:
            instance.context = contextvars.copy_context()
            instance.context.run(INSTANCE.set, instance)
            instance.context.run(PORT.set, self.port)
            task = asyncio.create_task(self._build_and_talk(instance), context=instance.context.copy())
            try:
                await instance.over
            finally:
                instance.dead = True
                if instance.crashed:
                    unwinding.watch(self.session)
                callers = [each for each in list(work.calling) if isinstance(each, asyncio.Task)]
                for running in {task, *instance.thread_calls, *(callers if instance.crashed else ())}:
                    running.cancel()
        if instance.crashed:
            self.session.link.hang_up()
            await _cut_short(instance, work)
        if not task.done():
            await asyncio.wait([task], timeout=GRACE_SECONDS)
        unwinding.stop_watching(self.session)
        if task.done() and not task.cancelled():
            task.result()

    async def _build_and_talk(self, instance: AgentInstance) -> None:
        try:
            async with AsyncExitStack() as stack:
                built = await self.runtime.build(instance, stack, self._restarted)
                self.agent = adapt(built, self.session, self.approver)
                stack.callback(setattr, instance, "closing", True)
                await self._let_listeners_start()
                await self.talk(self.agent)
        except BaseException as error:
            if isinstance(cause := innermost(error), BadInput | KeyboardInterrupt | GeneratorExit):
                raise cause from None
            if not instance.dead:
                reason = f"the agent raised {describe(error)}"
                self.session.halt(
                    self.port.failure
                    or self.port.script.failure
                    or Stop(by="agent", reason=reason, traceback=traceback.format_exc())
                )
        finally:
            instance.closing = True
            instance.end()

    async def _let_listeners_start(self) -> None:
        """What the factory has left running, such as a connection's reader, is no work on a message."""
        pace = self.session.pace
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
            instance, pace, quiet, give_up = (
                self.session.instance,
                self.session.pace,
                0,
                monotonic() + GRACE_SECONDS,
            )
            with pace.on_the_wire():
                while instance and quiet < 10 and monotonic() < give_up:
                    saving = instance.saving or not are_idle(pace.work.jobs.values())
                    quiet = 0 if saving else quiet + 1
                    await (really_sleep(0.001) if saving else asyncio.sleep(0))
        if admit:
            await admit(tool, args)
        hold_if_dead()

    def _tool_step(self) -> None:
        hold_if_dead()
        self.session.step("tool calls")
        self.session.age_world(keys_only=self.answered)  # the end state is that at the last answer

    def _call_ended(self, call: ToolCall) -> None:
        if not call.ok:  # a sleep that follows is back-off from our own world
            self.session.pace.online = False
        if call.write:
            write = call.tool, {name: value for name, value in call.args.items() if name != call.key}
            open_ = not call.ok and not _is_final(call.result)
            if open_ and not self.session.unconfirmed:
                self._at_failure = self.session.pace.work.places()
            self.session.unconfirmed = [each for each in self.session.unconfirmed if each != write] + [
                write
            ] * open_
        if broken := self.session.link.injector.broken:  # what it did next could be held against the agent
            self.session.halt(Stop(by="harness", reason=broken))

    def _model_step(self) -> None:
        hold_if_dead()
        self.session.step("model calls")
        hold_if_dead()

    def _out_of_time(self, seconds: float) -> Stop:
        self.runtime.left_behind = True
        if self.port.waiting:
            return Stop(
                by="provider", reason=f"the model had not replied at {seconds:g} s (`limits.seconds`)"
            )
        if self.session.pace.sat_out > MOST_SAT_OUT:
            reason = f"the agent's waits could not be skipped, and outlasted {seconds:g} s (`limits.seconds`)"
            return Stop(by="harness", reason=reason)
        return Stop(by="agent", reason=f"no answer within {seconds:g} s (`limits.seconds`)")
