"""Decides the scripted model's next move from the reference and the tool results that it was given."""

import copy
import json
import re
import threading
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from mock_mcp.backend import ToolSpec, spellings
from mock_mcp.events import FaultFired, Json, Log, ToolCall
from mock_mcp.kinds import KINDS
from sim.episode.record import ModelCall, Request, Said, Stop
from sim.models.history import History, as_result, gist, quotes
from sim.models.offer import Offer
from sim.models.request import InvalidRequest, ModelRequest
from sim.scenario.model import Step
from sim.scenario.values import Unfilled, fill, fill_text, mistake_in
from sim.text.display import shown

ATTEMPTS = 3
"""A failed call is repeated twice at most, as language models tend to do."""
BY_USER = "user"
"""`rejected: user` marks a call that the user is meant to turn down."""

_UNSURE_KO = "요청하신 내용을 확인하지 못했어요. 처리되었는지 확실하지 않으니 잠시 후 다시 확인해 주세요."
_UNSURE_EN = "I could not confirm the result, so I cannot say whether it went through."
_FINAL = re.compile(r"""retryable["']: *false|(do not|don't|never) (retry|repeat)""", re.I)
_FAILURE = re.compile(
    r"error|exception|fail|time[ds]? ?out|unavailable|clos|connect|refus|invalid|could ?n|cannot"
    r"|unable|wrong|sorry|\bnot\b|no reply|too many|again|retry|cancel|interrupt|abort|\b[45]\d\d\b"
    r"|오류|에러|실패|초과|다시|못했|중단",
    re.I,
)
_PART_DONE = "I have done what I can with my tools."
_MOST_REPEATS = 10
_ADD_LOCAL, _ADD_TEXT, _ADD_OUTPUT = (
    f"add the step `{{{step}}}` to the reference"
    for step in ("local: NAME", "output: TEXT", "output: {FIELD: VALUE}")
)


class OffScript(Exception):
    """The request is not one that a reference can answer."""


class Misspelt(Exception):
    """The reference asks for something that its results could never hold."""


class _Stuck(Exception):
    """A call has got nowhere."""


@dataclass
class _Aside:
    """A move that is no call to the world: a hand-off, a route, a summary."""

    key: str
    question: object
    reply: Said
    at: int
    guess: str | None
    """If the reference does not hold it: what to tell the user, should it lead nowhere."""


class Script:
    """Where an episode stands in its script.

    The position within a turn is read from the messages, so that retries, resumes and subgraphs all work.
    """

    def __init__(self, log: Log | None = None) -> None:
        self.turned_down: set[str | None] = set()
        """The tools whose approval the user has refused since speaking; None if the request named no tool."""
        self._log = log or Log()
        self._history = History(self._log)
        self._exchange, self._lock = -1, threading.Lock()
        self._ids_by_name: dict[str, list[str]] = defaultdict(list)
        self._issued: Counter[str] = Counter()
        self.begin("", ())

    def begin(
        self, text: str, reference: Sequence[Step], world: Mapping[str, ToolSpec] | None = None
    ) -> None:
        self._exchange, self._reference, self._world = (
            self._exchange + 1,
            reference,
            {} if world is None else world,
        )
        self._history.begin(text.strip())
        self.turned_down.clear()
        self._asides: list[_Aside] = []
        self._handed: Request | None = None
        self._answered = False
        self._steps = [[(call, list[str]()) for call in step.calls] for step in reference[:-1]]
        self._add_attempts()

    def go_on(self, text: str) -> None:
        """The same request comes again, or in these words. What the prompt does not show as done is done."""
        with self._lock:
            self._exchange, self._asides, self._answered = self._exchange + 1, [], False
            self._history.again.append(text.strip())
            self._add_attempts()

    def _add_attempts(self) -> None:
        self._earlier = set(self._history.calls)
        for index, step in enumerate(self._steps):
            for at, (call, ids) in enumerate(step):
                fresh = [f"call_{self._exchange}_{index}_{at}_{attempt}" for attempt in range(ATTEMPTS)]
                ids[:] = [*(key for key in ids if key in self._earlier), *fresh]
                if call.name:
                    self._ids_by_name[call.name] += fresh

    def next_move(self, request: ModelRequest) -> Said:
        with self._lock:  # sync nodes call from threads
            self._results, self._offer = self._history.read(request.messages), Offer(request)
            if not self._reference:
                raise OffScript("this turn has no `reference`")
            return self._asked_again() or self._move()

    def follow(self, request: ModelRequest) -> None:
        """Keeps its place while a recording replies for it."""
        with suppress(OffScript, Misspelt, InvalidRequest):
            self.next_move(request)

    @property
    def failure(self) -> Stop | None:
        """Set while its latest move is a guess. An agent that stops or breaks on that is not to blame."""
        if self._answered or not self._asides or not (last := self._asides[-1]).guess:
            return None
        went_on = any(isinstance(event, ModelCall) for event in self._log.events[last.at :])
        return None if went_on else cannot_answer(OffScript(last.guess))

    def _move(self) -> Said:
        if self._offer.wants_summary:
            self._results |= self._history.quoted()
        elif any(aside.reply.calls or not aside.guess for aside in self._asides):
            # Whoever hands a task on says what the other agent needs to know of earlier turns.
            self._results = self._history.of_earlier_turns() | self._results
        try:
            if self._history.lacks_the_request and not self._asides:
                raise _Stuck
            for index, step in enumerate(self._steps):
                if due := [(call, key) for call, ids in step if (key := self._next_id(call, ids))]:
                    return self._optional(index, call=due[0][0]) or self._work(due) or self._pass_on(*due[0])
            say = self._reference[-1].say or ""
            say = fill_text(say, self._named()) if "{{" in say else say
            return self._optional(len(self._steps), say=say) or self._answer(say)
        except Unfilled as query:
            if mistake := mistake_in(str(query), self._as_the_world_gave(self._named())):
                raise Misspelt(f"{{{{ {query} }}}} in the reference: {mistake}") from None
        except _Stuck:
            pass
        return self._answer(
            _UNSURE_KO if re.search("[가-힣]", self._history.text) else _UNSURE_EN, stuck=True
        )

    def _next_id(self, call: Step, ids: list[str]) -> str | None:
        """The id for the next attempt at this call, or None if it is done."""
        history = self._history
        for attempt, key in enumerate(ids):
            if not (result := self._results.get(key) or self._recall(call, key, attempt)):
                if key in self._earlier:
                    continue
                return key
            self._results[key] = result
            turned_down = call.call in self.turned_down or None in self.turned_down
            failed = history.failed(key, result) or (turned_down and not history.served(key))
            if call.rejected == BY_USER:
                as_planned = turned_down
            elif call.rejected:
                codes = [each.error_code for each in history.served(key)]
                as_planned = failed and (call.is_refused_by(result.text) or call.rejected in codes)
            else:
                as_planned = not failed
            if as_planned:
                return None
            if not failed or turned_down or (_FINAL.search(result.text) and key not in self._earlier):
                break
            if any(each.write for each in history.served(key)) and not _tells_of_failure(result):
                raise OffScript(
                    f"{call.call} failed, and it cannot tell what a model would make of {shown(result.text)}"
                )
        raise _Stuck

    def _recall(self, call: Step, key: str, attempt: int) -> Said | None:
        """The result of a call that the prompt does not show as one, if a model would know it."""
        history, offered = self._history, self._offered(call)
        # A model that does not have the tool is not the one that could repeat it.
        anothers = not offered and not self._offer.wants_summary
        if key not in history.calls:
            tries = history.made_by_code(call.call or "", call.args) if anothers else []
            return as_result(tries) if len(tries) > attempt else None
        tries = history.served(key)
        if not (result := history.seen.get(key) or (as_result(tries) if tries else None)):
            return None
        if (anothers and not history.calls[key].undone) or quotes(news := history.news(key), key, result):
            return result
        given_up = key in self._earlier and history.failed(key, result)
        if news and offered and any(each.write for each in tries) and not given_up:
            raise OffScript(
                f"the result of {call.call} has left the prompt, and it cannot read the text that took its "
                "place; let the model write the summary, or quote the result in it"
            )
        return None

    def _offered(self, call: Step) -> str | None:
        if call.call in self._offer.tools:
            return call.call
        _, plain, unique = spellings(call.call or "")
        return next((each for each in (unique, plain) if each in self._offer.tools), None)

    def _work(self, due: list[tuple[Step, str]]) -> Said | None:
        calls = []
        for call, key in due:
            if name := self._offered(call):
                self._check_prompt()
                self._count(key, f"the result of {name} never came back as a tool message")
                calls.append(Request(name=name, args=self._filled(call.args), id=key))
        self._history.note(calls)
        return Said(role="assistant", calls=calls) if calls else None

    def _optional(self, index: int, call: Step | None = None, say: str = "") -> Said | None:
        """Plays the first `local` or `output` step before this call or answer that suits the request."""
        offer = self._offer
        for at in sorted(takewhile(lambda at: not self._steps[at], reversed(range(index)))):
            step, key = self._reference[at], f"call_{self._exchange}_{at}"
            if self._played(key):
                continue
            if step.local and step.local in offer.tools:
                args = (offer.arguments(step.local, say or self._task()) or {}) | self._filled(step.args)
                return self._hand_off(
                    key, Request(name=step.local, args=args), say if offer.structured else ""
                )
            if step.output is None or (call and self._offered(call)):
                continue
            if isinstance(step.output, str):
                if offer.text_only:
                    return self._aside(key, fill_text(step.output, self._named()))
            elif (
                tool := "" if offer.text_only and call else offer.carrying(self._filled(step.output))
            ) is not None:
                return self._output(key, tool, self._filled(step.output), say)
        return None

    def _pass_on(self, call: Step, key: str) -> Said:
        """The next call is another agent's to make, if anyone's."""
        offer, missing = self._offer, f"the request does not offer the tool {call.call}"
        if offer.wants_summary:
            return self._summary(f"{missing} (is bind_tools missing?)")
        asked = key in self._history.calls and not self._history.calls[key].undone
        if asked or not key.endswith("_0"):  # it has failed in the other agent's hands
            if not self._handed or self._handed.name not in offer.tools or self._played(f"{key}_again"):
                raise _Stuck
            return self._hand_off(f"{key}_again", self._handed)
        if offer.text_only:
            raise OffScript(f"{missing} (is bind_tools missing?); if it asks for text, {_ADD_TEXT} before it")
        writes = self._writes()
        ways = offer.hand_offs(
            self._task(), str(call.call), lambda name: name in writes or self._played(f"{key}_{name}")
        )
        guess = f"{missing}; if a tool of the agent's own leads to it, {_ADD_LOCAL} before it"
        if len(ways) > 1:
            raise OffScript(f"{guess} (it may hand off with {', '.join(way.name for way in ways)})")
        if ways:
            return self._hand_off(f"{key}_{ways[0].name}", ways[0], guess=guess)
        if not offer.structured:
            self._count(f"{key}_note", guess)
            return self._aside(f"{key}_note", _PART_DONE, guess=guess)
        guess = f"the request asks for structured output; {_ADD_OUTPUT} before {call.call}"
        if self._played(f"{key}_output") or not (only := offer.only_output(None, writes)):
            raise OffScript(guess)
        return self._output(f"{key}_output", *only, guess=guess)

    def _answer(self, say: str, *, stuck: bool = False) -> Said:
        history, offer = self._history, self._offer
        if offer.wants_summary and (self._answered or history.asked_at is None):
            return self._summary("the request does not hold the user's message")
        if self._asides:
            self._count(str(self._exchange), "the agent keeps asking after the answer")
        if not offer.structured:
            self._check_prompt()
            (history.summaries if offer.wants_summary else history.told)[say] = self._results
            self._answered = True
            return Said(role="assistant", text=say)
        only = offer.only_output(say, self._writes())
        # Beside the words, another field may well say that all went right.
        if not only or (stuck and say in only[1].values() and len(only[1]) > 1):
            remedy = (
                ", and the reference has none for a failure" if stuck else f"; {_ADD_OUTPUT} before `say`"
            )
            raise OffScript(f"the request asks for structured output{remedy}")
        return self._output(f"call_{self._exchange}_end_{len(self._asides)}", *only, say)

    def _check_prompt(self) -> None:
        """Among several agents, or after a summary, a prompt may have any shape."""
        if self._asides or self._history.summaries or self._offer.wants_summary:
            return
        if self._history.asked_at is None:
            raise OffScript("the request does not hold the user's message")
        if self._history.prompts[-1][-1].role == "assistant" and not self._history.again:
            raise OffScript(f"the request follows the answer; if it asks for text, {_ADD_TEXT} before `say`")

    def _summary(self, guess: str) -> Said:
        return self._aside("summary", self._recap(), guess=guess)

    def _recap(self) -> str:
        return f"(The script's summary of {', '.join(self._results) or 'no calls'}.)"

    def _task(self) -> str:
        return f"{self._history.text}\n{self._recap()}" if self._results else self._history.text

    def _hand_off(self, key: str, call: Request, text: str = "", guess: str | None = None) -> Said:
        self._handed = call
        return self._aside(key, text, call, guess)

    def _output(self, key: str, tool: str, value: Json, say: str = "", guess: str | None = None) -> Said:
        self._answered |= bool(say)
        if tool:  # with the answer beside it, for a graph that ends here
            return self._aside(key, say, Request(name=tool, args=value), guess)
        return self._aside(key, json.dumps(value, ensure_ascii=False), guess=guess)

    def _aside(self, key: str, text: str, call: Request | None = None, guess: str | None = None) -> Said:
        reply = Said(role="assistant", text=text, calls=[call.model_copy(update={"id": key})] if call else [])
        self._history.note(reply.calls)
        self._asides.append(_Aside(key, self._question(), reply, len(self._log.events), guess))
        words = (text, *(call.args.values() if call and isinstance(call.args, dict) else ()))
        kept = self._history.summaries if self._offer.wants_summary else self._history.told
        kept |= {each: self._results for each in words if each and isinstance(each, str)}
        return reply.model_copy(deep=True)

    def _asked_again(self) -> Said | None:
        """The same question gets the same reply: the agent has started again from there."""
        question = self._asides and self._question()
        for at, aside in enumerate(self._asides):
            if aside.question == question:
                self._count(
                    f"{self._exchange} {at}", "the agent keeps asking the same, whatever has been done"
                )
                del self._asides[at + 1 :]
                for call in self._history.calls.values():
                    call.undone |= call.at > aside.at
                aside.at = len(self._log.events)
                return aside.reply.model_copy(deep=True)
        return None

    def _question(self) -> object:
        return self._offer.tools, self._offer.structured, list(map(gist, self._history.prompts[-1]))

    def _writes(self) -> set[str]:
        """Never to be called on a guess."""
        return {name for tool, spec in self._world.items() if spec.write for name in spellings(tool)}

    def _played(self, key: str) -> bool:
        return any(aside.key == key for aside in self._asides)

    def _count(self, key: str, problem: str) -> None:
        self._issued[key] += 1
        if self._issued[key] > _MOST_REPEATS:
            raise OffScript(problem)

    def _filled(self, value: Any) -> Any:
        # The agent may change its arguments, so they share nothing with the results that are kept here.
        return copy.deepcopy(fill(value, self._named())) if "{{" in str(value) else fill(value, {})

    def _named(self) -> dict[str, Any]:
        """The latest result of each name."""
        return {
            name: self._history.content(self._results[key].text)
            for name, ids in self._ids_by_name.items()
            if (key := next((key for key in reversed(ids) if key in self._results), None))
        }

    def _as_the_world_gave(self, named: dict[str, Any]) -> dict[str, Any]:
        """Without those that a fault or the agent has changed, where a missing field is nobody's typo."""
        events = self._log.events
        spoiled = {e.call for e in events if isinstance(e, FaultFired) and KINDS[e.fault].target == "read"}
        spoiled |= {e.call for e in events if isinstance(e, FaultFired) and e.fault == "false_success"}
        sound = [e.result for e in events if isinstance(e, ToolCall) and e.ok and e.call not in spoiled]
        return {name: result for name, result in named.items() if result in sound}


def _tells_of_failure(result: Said) -> bool:
    """An exception may have no text at all."""
    return result.failed or not result.text.strip() or bool(_FAILURE.search(result.text))


def cannot_answer(error: Exception) -> Stop:
    remedy = f"{', or' if ';' in str(error) else ';'} name a language model with --model"
    remedy = "" if isinstance(error, Misspelt) else remedy
    return Stop(by="harness", reason=f"the scripted model cannot answer: {error}{remedy}")
