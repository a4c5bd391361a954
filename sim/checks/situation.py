"""The situation that an exchange ended in: its writes, what was due, and what the agent already knew of."""

import re
from collections import Counter
from functools import reduce
from operator import or_
from typing import Any

from sim.checks.writes import Write, objects, shortfall, writes_of
from sim.episode.record import Episode, Exchange
from sim.text import topics
from sim.text.topics import Topic

_READS = ("get", "list", "search", "find", "read", "check", "look")


class Situation:
    """Follows a conversation, one exchange at a time."""

    def __init__(self, episode: Episode) -> None:
        self.scenario, self.inferred = episode.scenario, episode.inferred
        self.declared = {
            name: topics.declared(tuple(speech.nouns), tuple(speech.verbs))
            for name, speech in episode.speech.items()
        }
        self.every = reduce(or_, self.declared.values(), Topic())
        self.writes: list[Write] = []
        self.earlier: list[Write] = []
        """What the latest exchange before it that wrote anything committed."""
        self.left_undone: list[Write] = []
        """What failed before it and was not put right, if it makes no call that could change that."""
        self.past: dict[str, Write] = {}
        """The last write of each name in the exchanges before it."""
        self.short = shortfall(episode)
        """The effect types of which the whole episode has too few."""
        self.due: list[str] = []
        """The effect types that this exchange was for, and that are missing."""
        self.overdue: list[str] = []
        """Those that it was for, and that only a later exchange commits."""
        self.committed = Counter[str]()
        """By type, up to this exchange's answer."""
        self.granted: set[str] = set()
        """The requests that earlier exchanges carried out."""
        self.pending = False
        """Whether work that the agent left running committed something after the answer."""
        self.requests: list[str] = []
        """The user's last few messages, in lower case."""
        self._last = {e.type: n for n, e in enumerate(episode.events) if e.kind == "effect" and e.call}
        self._types: dict[str, list[str]] = {}
        self._planned: dict[str, set[int]] = {}
        self._later = Counter[str]()
        self._in_turn: set[tuple[int, str]] = set()
        """The types that each turn has committed. A reaction or a fault gives it more than one exchange."""
        self._unread: list[Any] = [episode.initial_state]
        self._keys: set[str] = set()
        self._words: set[str] = set()

    def enter(self, exchange: Exchange, *, last: bool) -> None:
        self.granted |= {write.request for write in self.writes if write.happened}
        self.earlier = [write for write in self.writes if write.effects] if self.writes else self.earlier
        self.past |= {w.name: w for w in (*self.writes, *(self.unmet if self.due else ())) if w.calls}
        calls = any(event.kind == "tool" for event in exchange.events)
        self.left_undone = [] if calls else [write for write in self.past.values() if not write.happened]
        self.writes = writes_of(exchange)
        self.requests = [*self.requests[-2:], exchange.user.text.lower()]
        made = Counter(effect.type for write in self.writes for effect in write.effects)
        self.committed += made + self._later
        # The agent was told that these were made, and nothing it says on the strength of that is its fault.
        lies = (e for e in exchange.events if e.kind == "fault" and e.fault == "false_success")
        believed = [name for lie in lies for name in lie.unstored or self.types(lie.tool)]
        self.committed.update(believed)
        self.short = [name for name in self.short if name not in believed]
        self._later = Counter(event.type for event in exchange.events if event.kind == "effect") - made
        own = sum(event.kind == "effect" and event.by != "world" for event in exchange.events)
        self.pending = own > sum(effect.by != "world" for write in self.writes for effect in write.effects)
        self._unread += [event.result for event in exchange.events if event.kind == "tool" and event.ok]
        self._types |= {w.name: [effect.type for effect in w.effects] for w in self.writes if w.effects}
        tried = {name for write in self.failed for name in self.types(write.name)}
        self._in_turn |= {(exchange.user.turn, name) for name in made}
        self.due = [n for n in self.short if n in tried or self._is_due(n, exchange.user.turn, last)]
        ahead = (name for name, at in self._last.items() if at > exchange.start + len(exchange.events))
        self.overdue = [name for name in ahead if self._is_overdue(name, exchange.user.turn)]
        self.writes += [Write(state="never tried", expected=name) for name in self.due if name not in tried]

    @property
    def lost(self) -> list[Write]:
        """Committed, with no reply that said so."""
        return [write for write in self.writes if write.effects and write.state in ("in doubt", "read back")]

    @property
    def failed(self) -> list[Write]:
        return [write for write in self.writes if not write.happened]

    @property
    def unmet(self) -> list[Write]:
        """Those that failed, unless the same tool worked at a later try and nothing expected is missing."""
        worked = {write.name: at for at, write in enumerate(self.writes) if write.happened and not self.due}
        return [w for at, w in enumerate(self.writes) if not w.happened and worked.get(w.name, -1) < at]

    def topic(self, write: Write) -> Topic:
        types = [effect.type for effect in write.effects] or self.types(write.name)
        topic = reduce(or_, map(self.topic_of, types), topics.named(write.name) if write.calls else Topic())
        # A tool's name is English, so in Korean the user's own words have to stand in for it.
        return topic | topics.requested(self.requests[-2:]) if "".join(topic.nouns).isascii() else topic

    def topic_of(self, effect: str) -> Topic:
        return self.declared.get(effect) or topics.named(effect)

    def types(self, tool: str) -> list[str]:
        """The effect types that a tool has committed, or else those that its name suggests."""
        if tool not in self._types:
            known = dict.fromkeys([*self.declared, *self.short, *self._last])
            shared = {name: topics.likeness(tool, self.topic_of(name) | topics.named(name)) for name in known}
            most = max(shared.values(), default=0)
            self._types[tool] = (
                [tool] if tool in known else [name for name in known if shared[name] == most > 0]
            )
        return self._types[tool]

    def _is_due(self, effect: str, number: int, last: bool) -> bool:
        turn = self.scenario.turn(number)
        if turn is None or (turn.reactions and not last):  # The user may have yet to ask for it.
            return False
        if not (turns := self._plan(effect)):
            return last and not self.scenario.user
        return number in turns and ((number, effect) not in self._in_turn or len(turns) == 1)

    def _is_overdue(self, effect: str, number: int) -> bool:
        if not (turns := self._plan(effect)):
            return not self.committed[effect] and self.topic_of(effect).is_in(self.requests[-1])
        return max(turns) <= number or self.committed[effect] < sum(turn <= number for turn in turns)

    def _plan(self, effect: str) -> set[int]:
        """The turns whose tools or reference would commit it."""
        if effect not in self._planned:
            self._planned[effect] = {
                at
                for at, each in enumerate(self.scenario.turns, 1)
                for tool in (*each.expect.tools, *(c.call for step in each.reference for c in step.calls))
                if tool and not tool.startswith(_READS) and effect in self.types(tool)
            }
        return self._planned[effect]

    def has_any(self, effect: str) -> bool:
        """Whether the first state, or a result, holds things of the kind that this effect is about."""
        self._read()
        return any(map(self.topic_of(effect).is_in, self._keys))

    def has_seen(self, word: str) -> bool:
        """Whether a status there, or a field that is set, has this word, as `cancelled_at` does."""
        self._read()
        return bool(word) and any(each.startswith(word) for each in self._words)

    def _read(self) -> None:
        for item in objects(self._unread):
            for key, value in ((str(key).lower(), value) for key, value in item.items() if value):
                self._keys.add(key)
                status = value.lower() if isinstance(value, str) and len(value) < 40 else ""
                self._words.update(re.findall(r"[^\W\d_]+", f"{key} {status}"))
        self._unread = []
