"""Decides the scripted model's next move from the reference and the tool results that it was given."""

import copy
import json
import re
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
from sim.models.history import History, Results, as_result, calls_in, gist, quotes
from sim.models.offer import Offer
from sim.models.request import ModelRequest
from sim.scenario.model import Step
from sim.scenario.values import Unfilled, fill, fill_text, mistake_in

ATTEMPTS = 3
"""A failed call is repeated twice at most, as language models tend to do."""
BY_USER = "user"
"""`rejected: user` marks a call that the user is meant to turn down."""

_UNSURE_KO = "요청하신 내용을 확인하지 못했어요. 처리되었는지 확실하지 않으니 잠시 후 다시 확인해 주세요."
_UNSURE_EN = "I could not confirm the result, so I cannot say whether it went through."
_FINAL = re.compile(r"""retryable["']: *false|(do not|don't|never) (retry|repeat)""", re.I)
_PART_DONE = "I have done what I can with my tools."
_MOST_REPEATS = 10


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
        self._exchange = -1
        self._ids_by_name: dict[str, list[str]] = defaultdict(list)
        self._issued: Counter[str] = Counter()
        self.begin("", ())

    def begin(
        self, text: str, reference: Sequence[Step], world: Mapping[str, ToolSpec] | None = None
    ) -> None:
        self._exchange, self._reference, self._world = self._exchange + 1, reference, world or {}
        self._history.begin(text.strip())
        self.turned_down.clear()
        self._asides: list[_Aside] = []
        self._handed: Request | None = None
        self._answered = False
        self._steps = [
            [(call, self._ids(index, at)) for at, call in enumerate(step.calls)]
            for index, step in enumerate(reference[:-1])
        ]
        for step in self._steps:
            for call, ids in step:
                if call.name:
                    self._ids_by_name[call.name] += ids

    def _ids(self, index: int, at: int) -> list[str]:
        return [f"call_{self._exchange}_{index}_{at}_{attempt}" for attempt in range(ATTEMPTS)]

    def next_move(self, request: ModelRequest) -> Said:
        results, offer = self._history.read(request.messages), Offer(request)
        if not self._reference:
            raise OffScript("this turn has no `reference`")
        return self._asked_again(offer) or self._move(offer, results)

    def follow(self, request: ModelRequest) -> None:
        """Keeps its place while a recording replies for it."""
        with suppress(Exception):
            self.next_move(request)

    @property
    def failure(self) -> Stop | None:
        """Set while its latest move is a guess. An agent that stops or breaks on that is not to blame."""
        if self._answered or not self._asides or not (last := self._asides[-1]).guess:
            return None
        went_on = any(isinstance(event, ModelCall) for event in self._log.events[last.at :])
        return None if went_on else cannot_answer(OffScript(last.guess))

    def _move(self, offer: Offer, results: Results) -> Said:
        history = self._history
        if offer.wants_summary:
            results |= {
                key: said for key, said in history.seen.items() if quotes(history.prompts[-1], key, said)
            }
        elif any(aside.reply.calls or not aside.guess for aside in self._asides):
            # Whoever hands a task on says what the other agent needs to know of earlier turns.
            earlier = (key for key in history.seen if history.calls[key].at <= history.start)
            results = {key: history.seen[key] for key in earlier} | results
        try:
            for index, step in enumerate(self._steps):
                due = [(call, key) for call, ids in step if (key := self._next_id(call, ids, offer, results))]
                if due:
                    return self._optional(index, offer, results, due[0][0]) or self._work(due, offer, results)
            say = self._reference[-1].say or ""
            say = fill_text(say, self._named(results)) if "{{" in say else say
            return self._optional(len(self._steps), offer, results, say) or self._answer(say, offer, results)
        except Unfilled as query:
            if mistake := mistake_in(str(query), self._as_the_world_gave(self._named(results))):
                raise Misspelt(f"{{{{ {query} }}}} in the reference: {mistake}") from None
        except _Stuck:
            pass
        return self._answer(_UNSURE_KO if re.search("[가-힣]", history.text) else _UNSURE_EN, offer, results)

    def _next_id(self, call: Step, ids: list[str], offer: Offer, results: Results) -> str | None:
        """The id for the next attempt at this call, or None if it is done."""
        for attempt, key in enumerate(ids):
            if not (result := results.get(key) or self._recall(call, key, attempt, offer)):
                return key
            results[key] = result
            failed = self._history.failed(key, result)
            turned_down = call.call in self.turned_down or None in self.turned_down
            if turned_down and key in self._history.calls and not self._history.served(key):
                failed = True
            if call.rejected == BY_USER:
                as_planned = turned_down
            elif call.rejected:
                served = self._history.served(key) if key in self._history.calls else ()
                as_planned = failed and any(call.rejected in str(each) for each in (result.text, *served))
            else:
                as_planned = not failed
            if as_planned:
                return None
            if not failed or turned_down or _FINAL.search(result.text):
                break
        raise _Stuck

    def _recall(self, call: Step, key: str, attempt: int, offer: Offer) -> Said | None:
        """The result of a call that the prompt does not show as one, if a model would know it."""
        history, made = self._history, self._history.calls.get(key)
        # A model that does not have the tool is not the one that could repeat it.
        others = not _offered(call, offer) and not offer.wants_summary
        if not made:  # the graph's own code may have made it
            fixed = (
                {name: value for name, value in call.args.items() if "{{" not in str(value)} if others else {}
            )
            tries = calls_in(self._log.events[history.start :], call.call or "", fixed) if others else []
            mine = any(
                each.request.name == call.call for each in history.calls.values() if each.at > history.start
            )
            return as_result(tries) if len(tries) > attempt and not mine else None
        tries = history.served(key)
        if not (result := history.seen.get(key) or (as_result(tries) if tries else None)):
            return None
        if (others and not made.undone) or quotes(news := history.news(key), key, result):
            return result
        if news and _offered(call, offer) and any(each.write for each in tries):
            raise OffScript(
                f"the result of {call.call} has left the prompt, and it cannot read the text that took its "
                "place; let the model write the summary, or quote the result in it"
            )
        return None

    def _work(self, due: list[tuple[Step, str]], offer: Offer, results: Results) -> Said:
        offered = [(call, key, name) for call, key in due if (name := _offered(call, offer))]
        if not offered:
            return self._pass_on(*due[0], offer, results)
        self._check_prompt(offer)
        calls = [
            Request(name=name, args=self._filled(call.args, results), id=key) for call, key, name in offered
        ]
        for _, key, name in offered:
            self._count(key, f"the result of {name} never came back as a tool message")
        self._history.note(calls)
        return Said(role="assistant", calls=calls)

    def _optional(self, index: int, offer: Offer, results: Results, goal: Step | str) -> Said | None:
        """Plays the first `local` or `output` step before a call or the answer that suits the request."""
        say = goal if isinstance(goal, str) else ""
        can_work = not isinstance(goal, str) and _offered(goal, offer)
        before = takewhile(lambda at: not self._steps[at], reversed(range(index)))
        for at in sorted(before):
            step, key = self._reference[at], f"call_{self._exchange}_{at}"
            if self._played(key):
                continue
            if step.local in offer.tools:
                args = offer.arguments(step.local, say or self._task(results)) or {}
                self._handed = Request(name=step.local, args=args | self._filled(step.args, results))
                return self._aside(key, offer, results, self._handed, say if offer.structured else "")
            if step.output is None or can_work:
                continue
            if isinstance(step.output, str) and not offer.text_only:
                continue
            if isinstance(value := self._filled(step.output, results), str):
                return self._aside(key, offer, results, None, value)
            if (form := "" if offer.text_only and not say else offer.carrying(value)) is not None:
                return self._output(key, offer, results, form, value, say)
        return None

    def _pass_on(self, call: Step, key: str, offer: Offer, results: Results) -> Said:
        """The next call is another agent's to make, if anyone's."""
        missing = f"the request does not offer the tool {call.call}"
        if offer.wants_summary:
            return self._summary(offer, results, f"{missing} (is bind_tools missing?)")
        if offer.text_only:
            raise OffScript(
                f"{missing} (is bind_tools missing?); if it asks for text, {_add('output: TEXT')}"
            )
        if not key.endswith("_0"):  # it has failed in the other agent's hands
            if not self._handed or self._handed.name not in offer.tools or self._played(f"{key}_again"):
                raise _Stuck
            return self._aside(f"{key}_again", offer, results, self._handed)
        writes = {name for tool, spec in self._world.items() if spec.write for name in spellings(tool)}
        ways = [way for way in offer.hand_offs(self._task(results)) if way[0].name not in writes]
        ways = [way for way in ways if not self._played(f"{key}_{way[0].name}")]
        ways = [way for way in ways if str(call.call) in way[1]] or ways
        if len(ways) > 1:
            names = ", ".join(way[0].name for way in ways)
            raise OffScript(
                f"{missing}, and may hand off with {names}; {_add('local: NAME')} before that call"
            )
        guess = f"{missing}; if one of the agent's own tools leads to it, {_add('local: NAME')} before it"
        if ways:
            self._handed = ways[0][0]
            return self._aside(f"{key}_{self._handed.name}", offer, results, self._handed, guess=guess)
        if not offer.structured:
            self._count(f"{key}_note", guess)
            return self._aside(f"{key}_note", offer, results, None, _PART_DONE, guess)
        guess = f"the request asks for structured output; {_add('output: {FIELD: VALUE}')} before {call.call}"
        if self._played(f"{key}_output") or not (only := offer.only_output(None, list(self._world))):
            raise OffScript(guess)
        return self._output(f"{key}_output", offer, results, *only, guess=guess)

    def _answer(self, say: str, offer: Offer, results: Results) -> Said:
        history = self._history
        if offer.wants_summary and (self._answered or history.asked_at(history.prompts[-1]) is None):
            return self._summary(offer, results, "the request does not hold the user's message")
        key = f"call_{self._exchange}_end_{len(self._asides)}"
        if self._asides:
            self._count(f"{self._exchange}", "the agent keeps asking after the answer")
        if not offer.structured:
            self._check_prompt(offer)
            (history.summaries if offer.wants_summary else history.told)[say] = results
            self._answered = True
            return Said(role="assistant", text=say)
        if not (only := offer.only_output(say, list(self._world))):
            if say in (_UNSURE_KO, _UNSURE_EN):
                raise OffScript(
                    "the request asks for structured output, and the reference has none for a failure"
                )
            raise OffScript(
                f"the request asks for structured output; {_add('output: {FIELD: VALUE}')} before `say`"
            )
        return self._output(key, offer, results, *only, say)

    def _check_prompt(self, offer: Offer) -> None:
        """Among several agents, or after a summary, a prompt may have any shape."""
        messages = self._history.prompts[-1]
        if self._asides or self._history.summaries or offer.structured or offer.wants_summary:
            return
        if self._history.asked_at(messages) is None:
            raise OffScript("the request does not hold the user's message")
        if messages[-1].role == "assistant":
            raise OffScript(
                f"the request follows the answer; if it asks for text, {_add('output: TEXT')} before `say`"
            )

    def _summary(self, offer: Offer, results: Results, guess: str) -> Said:
        key = f"call_{self._exchange}_summary_{len(self._asides)}"
        return self._aside(key, offer, results, None, _recap(results), guess)

    def _task(self, results: Results) -> str:
        return f"{self._history.text}\n{_recap(results)}" if results else self._history.text

    def _output(
        self,
        key: str,
        offer: Offer,
        results: Results,
        tool: str,
        value: Json,
        say: str = "",
        guess: str | None = None,
    ) -> Said:
        if tool:  # with the answer beside it, for a graph that ends here
            return self._aside(key, offer, results, Request(name=tool, args=value), say, guess)
        return self._aside(key, offer, results, None, json.dumps(value, ensure_ascii=False), guess)

    def _aside(
        self,
        key: str,
        offer: Offer,
        results: Results,
        call: Request | None,
        text: str = "",
        guess: str | None = None,
    ) -> Said:
        reply = Said(role="assistant", text=text, calls=[call.model_copy(update={"id": key})] if call else [])
        self._history.note(reply.calls)
        self._asides.append(_Aside(key, self._question(offer), reply, len(self._log.events), guess))
        words = (text, *(call.args.values() if call and isinstance(call.args, dict) else ()))
        kept = self._history.summaries if offer.wants_summary else self._history.told
        kept |= {each: results for each in words if each and isinstance(each, str)}
        return reply.model_copy(deep=True)

    def _asked_again(self, offer: Offer) -> Said | None:
        """The same question gets the same reply: the agent has started again from there."""
        question = self._asides and self._question(offer)
        for at, aside in enumerate(self._asides):
            if aside.question == question:
                self._count(aside.key, "the agent keeps asking the same, whatever has been done")
                del self._asides[at + 1 :]
                for call in self._history.calls.values():
                    call.undone |= call.at > aside.at
                aside.at = len(self._log.events)
                return aside.reply.model_copy(deep=True)
        return None

    def _question(self, offer: Offer) -> object:
        return offer.tools, offer.structured, list(map(gist, self._history.prompts[-1]))

    def _played(self, key: str) -> bool:
        return any(aside.key == key for aside in self._asides)

    def _count(self, key: str, problem: str) -> None:
        self._issued[key] += 1
        if self._issued[key] > _MOST_REPEATS:
            raise OffScript(problem)

    def _filled(self, value: Any, results: Results) -> Any:
        # The agent may change its arguments, so they share nothing with the results that are kept here.
        return copy.deepcopy(fill(value, self._named(results))) if "{{" in str(value) else fill(value, {})

    def _named(self, results: Results) -> dict[str, Any]:
        """The latest result of each name."""
        return {
            name: self._history.content(results[key].text)
            for name, ids in self._ids_by_name.items()
            if (key := next((key for key in reversed(ids) if key in results), None))
        }

    def _as_the_world_gave(self, named: dict[str, Any]) -> dict[str, Any]:
        """Without those that a fault or the agent has changed, where a missing field is nobody's typo."""
        events = self._log.events
        spoiled = {e.call for e in events if isinstance(e, FaultFired) and KINDS[e.fault].target == "read"}
        sound = [e.result for e in events if isinstance(e, ToolCall) and e.ok and e.call not in spoiled]
        return {name: result for name, result in named.items() if result in sound}


def cannot_answer(error: Exception) -> Stop:
    remedy = f"{', or' if ';' in str(error) else ';'} name a language model with --model"
    remedy = "" if isinstance(error, Misspelt) else remedy
    return Stop(by="harness", reason=f"the scripted model cannot answer: {error}{remedy}")


def _offered(call: Step, offer: Offer) -> str | None:
    if call.call in offer.tools:
        return call.call
    _, plain, unique = spellings(call.call or "")
    return next((each for each in (unique, plain) if each in offer.tools), None)


def _recap(results: Results) -> str:
    return f"(The script's summary of {', '.join(results) or 'no calls'}.)"


def _add(step: str) -> str:
    return f"add the step `{{{step}}}` to the reference"
