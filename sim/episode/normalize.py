"""Reads an episode without what changes from run to run and means nothing: ids, the time, keys."""

import hashlib
import json
import re
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

from mock_mcp.backend import KEY, key_among
from mock_mcp.events import Json, ToolCall
from mock_mcp.upstream.secrets import in_texts
from sim.episode.keys import without_keys
from sim.episode.record import AnyEvent, Episode, ModelCall, Said, UserMessage, shared_start
from sim.episode.timestamps import is_current, replace_stamps
from sim.scenario.model import Scenario

_BLOCK_ID = r"\blc_(?:run-+)?[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_SHORTEST_KEY = 4
"""A shorter key is not looked for in text, where it would match by chance."""


class Reader:
    """Follows one episode's events.

    An idempotency key is read as its number in order of first use. So two runs with random keys read the
    same, and a key that was sent twice does not read like two keys. Unless it is `keyed`, keys are known
    by their names alone, as they must be to compare an episode with a file that does not mark them.

    `starts` are when the episodes that are compared began. A prompt's date on any of those days is taken for
    the current one, in all of them, so that a fixed date which happens to be one of them reads alike.
    """

    def __init__(
        self, scenario: Scenario, keyed: bool = True, starts: Collection[datetime | None] = ()
    ) -> None:
        self._scenario, self._keyed = scenario, keyed
        self._starts = [start for start in starts if start]
        self._waited = [0.0]
        self._words = [message.text for message in scenario.history]
        self._calls: list[ToolCall] = []
        self._key_of: dict[str, str] = {}
        self._volatile = [re.compile(pattern) for pattern in (_BLOCK_ID, *scenario.volatile)]
        self._key_names = {KEY, "idempotencyKey", getattr(scenario.world, "key", None) or KEY}
        self._keys: dict[str, str] = {}
        self._in_text: list[tuple[str, str]] = []
        self._place = ""
        self._exchanges = 0
        self._digests: dict[int, tuple[Said, bytes]] = {}
        self._last: dict[str, tuple[Sequence[Said], list[bytes]]] = {}

    def see(self, event: AnyEvent) -> None:
        if isinstance(event, UserMessage):
            self._exchanges += 1
            self._waited += [self._waited[-1] + event.waited] if event.waited else []
            self._words.append(event.text)
            # The scripted model's reply depends on the turn's reference as well as on the prompt.
            turn = self._scenario.turn(event.turn)
            part = turn.reactions[event.reaction] if turn and event.reaction is not None else turn
            self._place = f"{self._exchanges} {part.reference if part else []}"
        elif isinstance(event, ToolCall):
            self._calls.append(event)
            self._key_names.add(key_among(event.args, required=event.args) or KEY)
            if event.key and self._keyed:
                self._key_of[event.tool] = event.key
            for name in self._keys_in(event.tool, event.args):
                if event.args[name] and (key := str(event.args[name])) not in self._keys:
                    self._keys[key] = f"‹key {len(self._keys) + 1}›"
                    if len(key) >= _SHORTEST_KEY:
                        self._in_text.append((key, self._keys[key]))
                        self._in_text.sort(key=lambda pair: -len(pair[0]))

    def question(self, call: ModelCall, prompt: Sequence[Said]) -> bytes:
        """Equal for two calls that show the same messages at the same point of the conversation."""
        before, digests = self._last.get(call.role, ((), []))
        kept = shared_start(prompt, before)
        digests = [*digests[:kept], *map(self._digest, prompt[kept:])]
        self._last[call.role] = prompt, digests
        start = f"{call.role} {self._place}".encode(errors="replace")
        return hashlib.blake2b(b"".join([start, *digests]), digest_size=16).digest()

    def message(self, said: Said) -> Json:
        calls = [{"name": call.name, "args": self.args(call.name, call.args)} for call in said.calls]
        text = said.text if said.role in ("assistant", "tool") else self._without_now(said)
        return {"role": said.role, "text": self.plain(text), "calls": calls}

    def _without_now(self, said: Said) -> str:
        def read(stamp: re.Match[str]) -> str:
            # Any time zone is within a day of ours, and an agent's clock skips the user's waits.
            shifts = [timedelta(days, wait) for days in (-1, 0, 1) for wait in self._waited]
            days = {(start + shift).date() for start in self._starts for shift in shifts}
            text = stamp[0]
            quoted = any(text in words and words in said.text for words in self._words)
            # A bare date may be in a result by chance. With its time, it was copied from there.
            copied = ":" in text and any(text in f"{call.args}{call.result}" for call in self._calls)
            return "‹now›" if is_current(stamp, days) and not (quoted or copied) else text

        return said.text if said.text in self._words else replace_stamps(said.text, read)

    def args(self, tool: str, args: Json | str) -> Any:
        if isinstance(args, dict):
            keys = self._keys_in(tool, args)
            args = args | {name: self._keys.get(str(args[name]), args[name]) for name in keys}
        return self.plain(args)

    def plain(self, data: Any) -> Any:
        return in_texts(without_keys(data), self._plain_text)

    def numbered(self, data: Any) -> Any:
        """With this episode's keys as their numbers, and nothing else changed."""
        return in_texts(data, self._numbered_text)

    def spelled(self, data: Any) -> Any:
        """The reverse of `numbered`, for a reply that another episode got."""

        def spell(text: str) -> str:
            for key, number in self._keys.items() if "‹" in text else ():
                text = text.replace(number, key)
            return text

        return in_texts(data, spell)

    def _keys_in(self, tool: str, args: Json) -> list[str]:
        return [name for name in args if name in self._key_names or name == self._key_of.get(tool)]

    def _numbered_text(self, text: str) -> str:
        for key, number in self._in_text:
            text = text.replace(key, number)
        return text

    def _plain_text(self, text: str) -> str:
        text = self._numbered_text(text)
        for pattern in self._volatile:
            text = pattern.sub("‹volatile›", text)
        return text

    def _digest(self, said: Said) -> bytes:
        # Holding `said` keeps its id its own.
        if id(said) not in self._digests:
            text = json.dumps(self.message(said), sort_keys=True, default=str)
            self._digests[id(said)] = (said, hashlib.blake2b(text.encode(), digest_size=16).digest())
        return self._digests[id(said)][1]


Steps = Iterator[tuple[int, AnyEvent, Reader, list[Said]]]


def marks_keys(episode: Episode) -> bool:
    return any(call.key for call in episode.of(ToolCall))


def read(episode: Episode, keyed: bool = True, starts: Collection[datetime | None] = ()) -> Steps:
    """Each event with its step, the reader as it stood then, and for a model call, the whole prompt."""
    reader = Reader(episode.scenario, keyed, starts)
    previous: dict[str, list[Said]] = {}
    for step, event in enumerate(episode.events, 1):
        reader.see(event)
        prompt = []
        if isinstance(event, ModelCall):
            prompt = [*previous.get(event.role, [])[: event.keeps], *event.adds]
            previous[event.role] = [*prompt, event.reply] if event.reply else prompt
        yield step, event, reader, prompt
