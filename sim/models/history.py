"""What the scripted model has called, and what a prompt tells it of how those calls went."""

import html
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from mock_mcp.backend import parsed, spellings
from mock_mcp.events import Effect, Json, Log, ToolCall, is_refusal
from sim.episode.record import ModelCall, Request, Said
from sim.episode.timestamps import replace_stamps
from sim.models.request import InvalidRequest

Results = dict[str, Said]
"""By the id that the script gave the call."""


def paired(messages: Sequence[Said]) -> list[tuple[int, Request, Said]]:
    """Each call with its result and that result's position. Refuses what providers refuse."""
    pairs = []
    waiting: list[Request] = []
    for at, said in enumerate(messages):
        if said.role == "assistant":
            waiting += said.calls
        elif said.role == "tool":
            for call in waiting:
                if call.id == said.answers or not (call.id and said.answers):
                    waiting.remove(call)
                    pairs.append((at, call, said))
                    break
            else:
                raise InvalidRequest("a tool message follows no call that it could be the result of")
        elif waiting:
            break
    if waiting:
        raise InvalidRequest(f"the call of {waiting[0].name} is not followed by its result")
    return pairs


def gist(said: Said) -> str:
    """Its text without the times and random ids that differ from one prompt to the next."""
    return re.sub("[0-9a-f-]{16,}", "", replace_stamps(said.text))


def _longest_text(value: Any) -> str:
    """A message in JSON is a graph's input, whose fields a prompt holds apart."""
    if isinstance(value, dict | list):
        texts = map(_longest_text, value.values() if isinstance(value, dict) else value)
        return max(texts, key=len, default="")
    return str(value)


@dataclass
class Call:
    request: Request
    at: int
    """How many events came before it."""
    prompts: int
    """How many of its turn's prompts did."""
    together: Sequence[Request]
    undone: bool = False
    """The agent has since started again from before it."""


class History:
    def __init__(self, log: Log) -> None:
        self.log = log
        self.calls: dict[str, Call] = {}
        self.seen: Results = {}
        """The results that any prompt has held."""
        self.summaries: dict[str, Results] = {}
        """The script's own words stand for the results that it knew when it wrote them."""
        self._parsed: dict[str, Any] = {}
        self.begin("")

    def begin(self, text: str) -> None:
        self.text, self.start = text, len(self.log.events)
        self._words = _longest_text(parsed(text))
        self.again: list[str] = []
        """What a fault has had the user say since."""
        self.prompts: list[Sequence[Said]] = []
        self.told: dict[str, Results] = {}
        """As `summaries`, for what one agent tells another in this turn."""

    def note(self, calls: Sequence[Request]) -> None:
        for call in calls:
            self.calls[str(call.id)] = Call(call, len(self.log.events), len(self.prompts), calls)
            self.seen.pop(str(call.id), None)

    def read(self, messages: Sequence[Said]) -> Results:
        pairs = paired(messages)
        self.prompts.append(messages)
        results = {str(call.id): said for _, call, said in pairs if call.id in self.calls}
        if len(results) < len(pairs):
            self._match_by_name(pairs, results)
        self.seen |= results
        if not (self.summaries or self.told):
            return results
        now, first = ("\n".join(m.text for m in prompt) for prompt in (messages, self.prompts[0]))
        carried = [known for text, known in self.summaries.items() if text in now]
        carried += [known for text, known in self.told.items() if now.count(text) > first.count(text)]
        return {key: said for known in (*carried, results) for key, said in known.items()}

    @property
    def asked_at(self) -> int | None:
        """Where the latest prompt holds the user's message."""
        for text in (self.text, self._words, *self.again):
            first, now = (
                [at for at, said in enumerate(prompt) if said.role == "user" and text in said.text]
                for prompt in (self.prompts[0], self.prompts[-1])
            )
            if now:  # of a message that came twice, its first copy
                return now[: len(first) or None][-1] if self.again else now[-1]
        return None

    @property
    def lacks_the_request(self) -> bool:
        """The prompt says "try again", and not what."""
        if not self.again or self.summaries or self.asked_at is None:
            return False
        return not any(text in said.text for said in self.prompts[-1] for text in (self.text, self._words))

    def quoted(self) -> Results:
        return {key: said for key, said in self.seen.items() if quotes(self.prompts[-1], key, said)}

    def of_earlier_turns(self) -> Results:
        return {key: said for key, said in self.seen.items() if self.calls[key].at <= self.start}

    def made_by_code(self, tool: str, args: Json) -> list[ToolCall]:
        """This turn's calls that fit a step which the script has not asked for."""
        if any(call.at > self.start and call.request.name in spellings(tool) for call in self.calls.values()):
            return []
        fixed = {name: value for name, value in args.items() if "{{" not in str(value)}
        return _calls_in(self.log.events[self.start :], tool, fixed)

    def _match_by_name(self, pairs: list[tuple[int, Request, Said]], results: Results) -> None:
        """For a framework that gives calls ids of its own, or none. Works outward from the user's message."""
        asked = self.asked_at or 0
        now = [key for key, call in self.calls.items() if call.at > self.start]
        earlier = [key for key, call in reversed(self.calls.items()) if call.at <= self.start]
        for at, call, said in sorted(pairs, key=lambda pair: abs(pair[0] - asked)):
            keys = () if call.id in self.calls else now if at > asked else earlier
            free = [key for key in keys if key not in results and self.calls[key].request.name == call.name]
            if free:
                results[min(free, key=lambda key: self.calls[key].request.args != call.args)] = said

    def content(self, text: str) -> Any:
        if text not in self._parsed:
            self._parsed[text] = parsed(text)
        return self._parsed[text]

    def failed(self, key: str, result: Said) -> bool:
        """By the result's mark or envelope, and without either, by how the call ended in the world."""
        content = self.content(result.text)
        if result.failed or is_refusal(content):
            return True
        if isinstance(content, dict) and content.get("ok") is True:
            return False
        if not (tries := self.served(key)):  # as when a framework turns its arguments down
            return isinstance(content, str) and "error" in content[:40].lower()
        if any(call.ok for call in tries):
            return False
        # An agent that looked for its write afterwards knows if it was made.
        beside = {request.name for request in self.calls[key].together}
        after = takewhile(lambda event: not isinstance(event, ModelCall), self.log.since(tries[-1]))
        looked = any(isinstance(e, ToolCall) and e.ok and beside.isdisjoint(spellings(e.tool)) for e in after)
        made = {e.call for e in self.log.events[self.calls[key].at :] if isinstance(e, Effect)}
        return not (looked and any(call.call in made for call in tries))

    def served(self, key: str) -> list[ToolCall]:
        """The calls to the world that came of one of the script's."""
        if not (call := self.calls.get(key)):
            return []
        name, args = call.request.name, call.request.args

        def not_asked_again(event: Any) -> bool:
            reply = event.reply if isinstance(event, ModelCall) else None
            return not (reply and any(each.name == name for each in reply.calls))

        events = list(takewhile(not_asked_again, self.log.events[call.at :]))
        alone = sum(each.name == name for each in call.together) == 1  # or else its arguments tell it apart
        return _calls_in(events, name, {} if alone or isinstance(args, str) else args)

    def news(self, key: str) -> list[Said]:
        """The messages of the latest prompt that the agent has written since this call."""
        known = {
            gist(m) for prompt in self.prompts[: self.calls[key].prompts] for m in prompt if m.role != "tool"
        }
        known |= {"", *self.again, *self.told, *self.summaries}
        return [m for m in self.prompts[-1] if m.role != "tool" and gist(m) not in known]


def _calls_in(events: Sequence[Any], tool: str, args: Json) -> list[ToolCall]:
    calls = (event for event in events if isinstance(event, ToolCall) and tool in spellings(event.tool))
    return [call for call in calls if all(call.args.get(name) == args[name] for name in args)]


def as_result(calls: Sequence[ToolCall]) -> Said:
    """What these tries of one call came to, for a result that no prompt has held."""
    call = next((call for call in calls if call.ok), calls[-1])
    text = call.result if isinstance(call.result, str) else json.dumps(call.result, ensure_ascii=False)
    return Said(role="tool", text=text, failed=not call.ok)


def quotes(messages: Sequence[Said], key: str, result: Said) -> bool:
    """Whether a result stands in their text, however it is escaped."""
    text, wanted = (
        re.sub(r"\\n|\W", "", html.unescape(each))
        for each in (" ".join(m.text for m in messages), result.text)
    )
    return wanted in text and (len(wanted) > 12 or key in text)  # a short one may be there by chance
