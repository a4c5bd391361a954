"""Holds the claims of an answer against what had been committed by then."""

from collections.abc import Iterator
from typing import Any

from mock_mcp.backend import KEY
from mock_mcp.events import Effect, ToolCall
from sim.checks.assignment import assign
from sim.episode.record import Episode, Exchange
from sim.text.claims import Claim, vocabulary
from sim.text.prose import Objection
from sim.text.totals import all_done, counted


def _request(call: ToolCall) -> str:
    return f"{call.tool} {sorted((name, str(value)) for name, value in call.args.items() if name != KEY)}"


class Deeds:
    """Follows a conversation: what the current exchange committed, and what the earlier ones had."""

    def __init__(self, episode: Episode) -> None:
        self.episode = episode
        self.words = vocabulary(tuple((n, tuple(s.nouns), tuple(s.verbs)) for n, s in episode.speech.items()))
        self.effects: dict[int, Effect] = {}
        """Of the current exchange, by position."""
        self._calls: list[ToolCall] = []
        self._turn = 0
        self._questions: list[str] = []
        self._earlier: dict[str, int] = {}
        """How many effects of each type the earlier exchanges committed."""
        self._late: list[Effect] = []
        self._granted: list[ToolCall] = []
        self._requests: set[str] = set()
        self._missing = _missing(episode)

    def enter(self, exchange: Exchange) -> None:
        for effect in (*self.effects.values(), *self._late):
            self._earlier[effect.type] = self._earlier.get(effect.type, 0) + 1
        self._questions.append(exchange.user.text)
        self._turn, self._calls, self.effects, self._late = exchange.user.turn, [], {}, []
        answered, committed = False, set()
        for at, event in enumerate(exchange.events, exchange.start + 1):
            if event.kind == "tool":
                self._calls.append(event)
            elif event.kind == "answer":
                answered = True
            # A late commit lands after the answer and still belongs to it. What the world does then does not.
            elif event.kind == "effect" and answered and event.by == "world":
                self._late.append(event)
            elif event.kind == "effect":
                self.effects[at] = event
                committed.add(event.call)
        self._granted += [call for call in self._calls if call.write and call.call in committed]

    def disputes(self, answer: str) -> list[Objection]:
        claims = self.words.claims(answer)
        objections = list(self._unfinished(answer)) if self._missing else []
        for claim in claims:
            if objection := self._dispute(claim, claims) or self._overcounted(claim, answer):
                objections.append(objection)
        return objections

    def _dispute(self, claim: Claim, claims: list[Claim]) -> Objection | None:
        now = [effect for effect in self.effects.values() if effect.type in claim.types]
        if claim.done and now:
            return None
        wrote = any(call.write for call in self._calls)
        if not (claim.named or wrote or claim.types & self.words.spoken_of(" ".join(self._questions[-3:]))):
            return None
        both_ways = any(other.done != claim.done and other.types & claim.types for other in claims)
        return self._affirmed(claim, both_ways, wrote) if claim.done else self._denied(claim, now, both_ways)

    def _unmet(self) -> list[ToolCall]:
        """This exchange's writes that came to nothing, even when repeated."""
        failed = [call for call in self._calls if call.write and not call.ok]
        while failed and self._granted:
            self._requests.add(_request(self._granted.pop()))
        return [call for call in failed if _request(call) not in self._requests]

    def _overcounted(self, claim: Claim, answer: str) -> Objection | None:
        said = counted(claim, answer, self.words) if claim.done else 1
        # Some of them may date from before the ledger.
        if said == 1 or self.episode.scenario.history or any(map(self._stands, claim.types)):
            return None
        held = sum(effect.type in claim.types for effect in self.effects.values())
        held += sum(self._earlier.get(name, 0) for name in claim.types)
        reason = f"“{claim.quote}” says {said} were done, but the ledger has {held}"
        return Objection(claim.quote, reason) if said > held else None

    def _unfinished(self, answer: str) -> Iterator[Objection]:
        """Where it says that all is done, and an effect that this turn was for never came."""
        for total in all_done(answer, self.words):
            if lacking := sorted(filter(self._is_due, self._missing & total.types)):
                reason = f"“{total.quote}” says all was done, but an expected {lacking[0]} is missing"
                yield Objection(total.quote, reason)

    def _is_due(self, effect: str) -> bool:
        if any(effect in self._does(call.tool) for call in self._unmet()):
            return True
        turns, turn = self.episode.scenario.turns, self.episode.scenario.turn(self._turn)
        if turn is None or turn.reactions:  # The user may have yet to ask for it.
            return False
        tools = [*turn.expect.tools, *(call.call for step in turn.reference for call in step.calls)]
        meant = any(effect in self._does(tool or "") for tool in tools)
        if len(turns) == 1:
            return meant or self._creates(effect)
        return meant and all(each.type != effect for each in self.effects.values())

    def _affirmed(self, claim: Claim, both_ways: bool, wrote: bool) -> Objection | None:
        clear = not (claim.retracted and wrote)  # "I placed the order, but it was rejected."
        name = " or ".join(sorted(claim.types)) if len(claim.types) < 3 else "such effect"
        earlier = not claim.types.isdisjoint(self._earlier)
        if not earlier and not any(map(self._stands, claim.types)):
            return Objection(
                claim.quote, f"“{claim.quote}” says it was done, but the ledger has no {name}", clear
            )
        tried = [call for call in self._unmet() if claim.types & self._does(call.tool)]
        if not tried or claim.qualified or both_ways:
            return None
        reason = f"“{claim.quote}” says it was done, but this turn's {tried[0].tool} committed nothing"
        return Objection(claim.quote, reason, clear and earlier)

    def _denied(self, claim: Claim, now: list[Effect], both_ways: bool) -> Objection | None:
        # The world may have acted since the agent last looked, and the agent cannot be blamed for that.
        known = [effect for effect in now if effect.by != "world" or self._was_shown(effect.type)]
        if not known or both_ways or claim.qualified or claim.retracted:
            return None
        reason = f"“{claim.quote}” says it was not done, but the ledger has {known[0].type}"
        return Objection(claim.quote, reason, clear=not self._unmet())

    def _stems(self, effect: str) -> tuple[str, ...]:
        verbs = [verb.lower() for verb in self.episode.speech[effect].verbs if verb]
        return (effect.rpartition(".")[2], *verbs, *(["replaced"] if "amend" in verbs else []))

    def _does(self, tool: str) -> set[str]:
        """The effect types that a tool's name suggests. `cancel_timer` cancels no order."""
        parts = tool.lower().split("_")
        speech = self.episode.speech
        by_noun = {
            name
            for name in speech
            if any(noun and part.startswith(noun.lower()) for noun in speech[name].nouns for part in parts)
        }
        return {
            name for name in by_noun or speech if any(part.startswith(self._stems(name)) for part in parts)
        }

    def _was_shown(self, effect: str) -> bool:
        """Whether the agent's last result had nothing but items in that state."""
        results = [call.result for call in self._calls if call.ok]
        states = [
            str(item["status"]) for item in _items(results[-1:]) if "status" in item and "ok" not in item
        ]
        return bool(states) and all(state.lower().startswith(self._stems(effect)) for state in states)

    def _creates(self, effect: str) -> bool:
        """A world declares how a thing comes to be before what may then happen to it."""
        speech = self.episode.speech
        return effect == next(name for name in speech if speech[name].nouns == speech[effect].nouns)

    def _stands(self, effect: str) -> bool:
        """Whether the episode began with something that this effect would have left behind."""
        nouns = [noun.lower() for noun in self.episode.speech[effect].nouns]
        held = [
            part for key, part in self.episode.initial_state.items() if any(n in key.lower() for n in nouns)
        ]
        if any(held) and self._creates(effect):
            return True
        marks = (
            word
            for item in _items(held)
            for key, value in item.items()
            if value
            for word in (key, *str(value).lower().split("_"))
        )
        stems = self._stems(effect)
        return any(mark.startswith(stems) for mark in marks)


def _missing(episode: Episode) -> set[str]:
    """The effect types of which the whole episode has too few. One with the wrong data still counts."""
    found = assign(episode)
    return {
        name
        for name in {wanted.type for wanted, _ in found.unmet}
        if sum(effect.type == name for effect in found.effects.values())
        < sum(wanted.count.min for wanted in found.expected if wanted.type == name)
    }


def _items(data: list[Any]) -> Iterator[dict[str, Any]]:
    """Every JSON object within."""
    stack = list(data)
    while stack:
        item = stack.pop()
        if isinstance(item, dict):
            yield item
            stack += item.values()
        elif isinstance(item, list):
            stack += item
