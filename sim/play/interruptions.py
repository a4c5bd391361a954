"""What a fault has the user do: send a message twice, press Stop, or ask to try again."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from dataclasses import replace

from langchain_core.messages import HumanMessage

from mock_mcp.faults import Fault
from sim.play.session import Session
from sim.play.user import Line

MOST_IN_A_ROW = 3
"""Messages that faults may add to one of the user's own, so that a fault at every call has an end."""
REACTION_SECONDS = 1
TYPING_SECONDS = 10

_WORDS = {
    "[가-힣]": (
        "실수로 중지를 눌렀어요. 하던 것 계속해 주세요.",
        "처리가 안 된 것 같아요. 다시 시도해 주세요.",
    ),
    "[ぁ-ヿ]": ("間違えて停止しました。続けてください。", "処理されていないようです。再試行してください。"),
    "[一-鿿]": ("我不小心按了停止，请继续。", "好像没有成功，请重试。"),
    "": ("I pressed Stop by mistake. Please go on.", "That does not seem to have worked. Please try again."),
}
"""After Stop, and after a failure, by the letters that the user writes in."""


class Interruptions:
    def __init__(self, session: Session, deliver: Callable[[Line], None]) -> None:
        self._session, self._deliver = session, deliver
        self._line: Line | None = None
        """The message that the user is waiting on."""
        self._next: Line | None = None
        self._in_a_row = 0
        self._acting: asyncio.Task[list[str]] | None = None

    @property
    def is_free(self) -> bool:
        return bool(self._line) and not (self._next or self._acting) and self._in_a_row < MOST_IN_A_ROW

    @property
    def in_outage(self) -> bool:
        return self._next is not None and self._next.fault == "user_retries"

    def act(self, fault: Fault) -> None:
        if not (self._line and self._session.instance):
            return
        self._in_a_row += 1
        line = replace(self._line, fault=fault.kind, wait=0)
        if not line.is_repeat:
            turns = self._session.scenario.turns
            said = " ".join([line.text, *(turn.user[0] for turn in turns)])
            words = next(words for letters, words in _WORDS.items() if re.search(letters, said))
            line = replace(line, text=fault.say or words[fault.kind == "user_retries"], wait=TYPING_SECONDS)
        if fault.kind in ("user_stops", "message_overlaps"):
            context = self._session.instance.context.copy()
            self._acting = asyncio.create_task(self._meanwhile(line), context=context)
        else:
            self._next = line

    def next_line(self) -> Line | None:
        line, self._next = self._next, None
        self._in_a_row *= bool(line)
        return line

    async def answers(self, line: Line, reply: Callable[..., Awaitable[str]], *, resumed: bool) -> list[str]:
        """None if the user stops it, and two if the message overlaps. Silence on a repeat is no answer."""
        self._line, self._reply, answers = line, reply, []
        self._stop = asyncio.timeout(None)
        try:
            try:
                async with self._stop:
                    answers.append(await reply(resumed=resumed))
            except TimeoutError:
                if not self._stop.expired():
                    raise
                self._keep_unanswered(line)
            self._line = None
            answers[:0] = await self._acting if self._acting else []
        finally:
            if self._acting and not self._acting.cancel() and not self._acting.cancelled():
                self._acting.exception()  # the first delivery's own failure is the one to report
            self._line = self._acting = None
        spoken = [text for text in answers if text.strip()]
        return spoken if line.is_repeat else spoken or answers[:1]

    async def _meanwhile(self, line: Line) -> list[str]:
        await self._session.pace.wait(REACTION_SECONDS)
        if line.is_repeat:
            self._deliver(line)
            return [await self._reply(resumed=False)]
        if self._line:  # or else the agent has answered without waiting for its call
            self._next = line
            self._stop.reschedule(0)
        return []

    def _keep_unanswered(self, line: Line) -> None:
        held = self._session.transcript
        held.messages = [*held.before, HumanMessage(line.text, id=self._session.message_id)]
        held.sent = len(held.messages) if held.saved else held.sent
