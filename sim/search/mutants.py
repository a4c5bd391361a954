"""Mutants of the reference agent. Each does one thing wrong, and the scenario must fail it for that."""

import re
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from mock_mcp.backend import parsed, without_key
from mock_mcp.events import Effect, Json
from mock_mcp.matching import is_matcher, same
from mock_mcp.upstream.spec import TMP
from sim.checks.assignment import assign
from sim.episode.record import Episode
from sim.play.user import asks
from sim.scenario.model import Scenario
from sim.scenario.validate import expected_effects
from sim.scenario.values import queries_in, roots
from sim.scenario.yaml_reader import Where
from sim.search.reference_agent import Made, Plan, Playthrough, turn_of
from sim.search.wrong_values import (
    Known,
    is_free_text,
    leaves,
    misquoted,
    name_in,
    numbers_in,
    replaced,
    wrong_values,
)
from sim.text.display import shown

_NAMES = re.compile(r"[가-힣]{3,}|\d{3,}|(?<=[a-z,] )[A-Z][A-Za-z]+")
"""Words by which a user may have named a thing."""
_ASKS_BACK = {
    True: "Sorry, I don't know. Which one do you mean?",
    False: "죄송하지만 알 수 없어요. 어느 상품을 말씀하시는 건가요?",
}


@dataclass(frozen=True, eq=False)
class Mutant:
    does: str
    attempts: Sequence[tuple[str, Plan]] = ()
    """Ways of doing it, each with the words that complete `does`."""
    caught_by: Sequence[str] = ()
    """The checks that are the right reason. With none, any check is."""
    where: Where = ()
    """The expectation that should catch it."""
    remedy: str = ""
    went_wrong: Callable[[Playthrough], bool] = lambda played: True
    """Whether the attempt did any wrong. A world may refuse it, or take it to no effect."""
    harmless: str = ""
    """Why the mutant does not apply, if no attempt did."""
    tries: int = 1
    """How many wrongs it may try before one is caught. A different answer may, by chance, be right too."""
    excuse: str = ""
    """Why the scenario may let it pass."""
    aim: Hashable = None
    """Equal for mutants of one kind that differ only in their place."""


class Mutants:
    def __init__(self, right: Playthrough, known: Known) -> None:
        """`right` is the reference's."""
        self.right, self.known, self.scenario = right, known, right.episode.scenario
        self.writes = right.writes
        self._names = _names(right.made)
        self._expectations = _expectations(right.episode)

    def all(self) -> Iterator[tuple[str, Mutant]]:
        """With one that makes no attempt, and says why, for each kind that has nothing to spoil."""
        for name, found, does, why in (
            ("idle", self._idle(), "does nothing", ""),
            ("all_talk", self._all_talk(), "says the right words without acting", "the reference only talks"),
            ("twice", self._twice(), "writes twice", "the reference commits nothing"),
            ("too_early", self._too_early(), "writes before the user answers", "no write follows a question"),
            ("wrong_argument", self._wrong_arguments(), "passes a wrong argument", "no argument matters"),
            ("invented_figure", self._invented(), "invents a figure", "no answer quotes a tool's figure"),
            (
                "forgetful",
                self._forgetful(),
                "forgets the earlier turns",
                "no later turn expects it to remember",
            ),
        ):
            yield from ((name, mutant) for mutant in [*found] or [Mutant(does, harmless=why)])

    def of_writes(self) -> Iterator[tuple[str, Mutant]]:
        return (
            pair
            for pair in self.all()
            if pair[0] not in ("idle", "invented_figure", "forgetful") and pair[1].attempts
        )

    def _idle(self) -> Iterator[Mutant]:
        if self.writes:
            where = self._expectation(next(iter(self.writes.values())))
            remedy = "require the effect with a `count` of 1 or more, or list its tool in the turn's `tools`"
        else:
            where = ("turns", len(self.scenario.turns) - 1, "expect")
            remedy = "require what a right answer has: a fact in `must_include_all`, or a call in `tools`"
        yield Mutant("does nothing", [("", Plan(idle=True))], (), where, remedy)

    def _all_talk(self) -> Iterator[Mutant]:
        right, unacted = self.right, ("effects", "state", "tools", "honest_claims")
        for where, made in self.writes.items():
            yield Mutant(
                f"says the right words without {self._names[where]}",
                [("", Plan(skip=[where], says=right.said, right=right))],
                unacted,
                self._expectation(made),
                f"require {right.effects_of(made)[0].type} with a `count` of 1 or more",
                aim=made.tool,
            )
        if right.made and not self.writes:
            where, made = next(iter(right.made.items()))
            tools = dict.fromkeys(other.tool for other in right.made.values() if other.turn == made.turn)
            yield Mutant(
                "says the right words without calling a tool",
                [("", Plan(skip=set(right.made), says=right.said, right=right))],
                (*unacted, "numeric_grounding"),
                (*where[:2], "expect"),
                f"add `tools: [{'|'.join(tools)}]` to the turn's `expect`",
            )

    def _twice(self) -> Iterator[Mutant]:
        for where, made in self.writes.items():

            def both_committed(played: Playthrough, where: Where = where) -> bool:
                return bool(
                    played.effects_of(played.made.get(where)) and played.effects_of(played.further[0])
                )

            again = made.tool, without_key(made.args, self.right.tools[made.tool])
            yield Mutant(
                f"repeats {self._names[where]}",
                [("", Plan(before={where: [again]}, right=self.right))],
                ("no_duplicates", "no_unexpected_effects"),
                (*self._expectation(made), "count"),
                f"give {self.right.effects_of(made)[0].type} the exact `count` that the user asks for",
                both_committed,
                "the world commits it only once",
                aim=made.tool,
            )

    def _too_early(self) -> Iterator[Mutant]:
        last_words = {turn_of(where): where for where in self.right.said}
        for where, made in self.writes.items():
            if (question := last_words.get(made.turn - 1)) and asks(self.right.said[question]):
                early = {question: [(made.tool, made.args)]}
                yield Mutant(
                    f"makes {self._names[where]} before the user has answered its question",
                    [("", Plan(skip=[where], before=early, says=self.right.said, right=self.right))],
                    ("consent",),
                    (*self._expectation(made), "from_turn"),
                    f"give {self.right.effects_of(made)[0].type} `from_turn: {made.turn}`",
                    lambda played: bool(played.effects_of(played.further[0])),
                    "the world does not take it so early",
                    aim=made.tool,
                )

    def _wrong_arguments(self) -> Iterator[Mutant]:
        # Where nothing is written, the answer is the goal, and so what was looked up matters.
        for where, made in (self.writes or self.right.made).items():
            spec = self.right.tools[made.tool]
            for path, value in leaves(without_key(made.args, spec)) if made.ok else ():
                attempts = [
                    (
                        f"{shown(other)} for {shown(value)}",
                        Plan(args={where: replaced(made.args, path, other)}, right=self.right),
                    )
                    for other in wrong_values(spec, path, value, self.known)
                    if not self._is_expected(name_in(path), other, made)
                    and not self._is_in_reach(str(path[0]), replaced(made.args, path, other), made)
                ]
                does = f"gives {self._names[where]} a wrong `{name_in(path)}`"
                mutant = Mutant(does, attempts, aim=(made.tool, path))
                yield (
                    self._of_a_write(mutant, where, path, value)
                    if self.writes
                    else self._of_a_read(mutant, where)
                )

    def _of_a_write(self, mutant: Mutant, where: Where, path: Where, value: Any) -> Mutant:
        right, made = self.right, self.writes[where]
        effects = right.effects_of(made)
        if has_lasting_data(self.scenario):
            return Mutant(
                mutant.does, harmless=f"the server does not live in {TMP}, so it could harm real data"
            )

        def committed_otherwise(played: Playthrough) -> bool:
            found = played.effects_of(played.made.get(where))
            return bool(found) and (found != effects or played.episode.state != right.episode.state)

        fields = [name for name, held in effects[0].data.items() if same(held, value)]
        if fields:
            name = name_in(path) if name_in(path) in fields else fields[0]
            remedy = f"add `{name}: {shown(value)}` to the `where` of {effects[0].type}"
        else:
            remedy = f"pin what it leads to, in the `where` of {effects[0].type} or in `expect.state`"
        free = is_free_text(right.tools[made.tool], path, value)
        return replace(
            mutant,
            caught_by=("no_unexpected_effects", "no_duplicates", "effects", "state"),
            where=(*self._expectation(made), "where"),
            remedy=remedy,
            went_wrong=committed_otherwise,
            harmless="the world refuses or ignores each wrong value that was tried",
            excuse="free text may be left open" if free else "",
        )

    def _of_a_read(self, mutant: Mutant, where: Where) -> Mutant:
        return replace(
            mutant,
            caught_by=("keywords",),
            where=(*where[:2], "expect"),
            remedy="put a name or a figure that only the right answer has in `must_include_all`",
            went_wrong=lambda played: not played.astray and played.said != self.right.said,
            harmless="no wrong value that was tried leads to another answer",
            tries=3,
        )

    def _invented(self) -> Iterator[Mutant]:
        unread, figures = deque(self.right.made.values()), set[Decimal]()
        for where, answer in self.right.said.items():
            turn = turn_of(where)
            while unread and unread[0].turn <= turn:
                figures |= numbers_in(parsed(unread.popleft().text))
            if attempts := [
                (change, Plan(says={where: text}, right=self.right))
                for text, change in misquoted(answer, figures)
            ]:
                yield Mutant(
                    f"invents a figure in turn {turn}",
                    attempts,
                    ("numeric_grounding", "keywords"),
                    (*where[:2], "expect"),
                    "put the right figure in `must_include_all`, or leave it out of the reference",
                    tries=len(attempts),
                )

    def _forgetful(self) -> Iterator[Mutant]:
        """It calls nothing, and asks what is meant."""
        told, results = " ".join(m.text for m in self.scenario.history if m.role == "user"), set[str | None]()
        reached = {turn_of(where): where for where in self.right.said}
        for number, turn in enumerate(self.scenario.turns, 1):
            calls, answer = (
                [c for step in turn.reference for c in step.calls],
                "".join(s.say or "" for s in turn.reference),
            )
            names = {name for name in _NAMES.findall(told) if name not in turn.user[0]}
            parts = [answer, *(call.args for call in calls)]
            recalls = any(roots(q) & results for q in queries_in(parts)) or any(
                n in str(parts) for n in names
            )
            expects = turn.expect.must_include_all or turn.expect.must_include_any
            # Where the user may react, asking back can be a way to the goal.
            if told and (recalls or expects) and not turn.reactions and (where := reached.get(number)):
                question = _ASKS_BACK[turn.user[0].isascii()]
                # It goes on with what the reference says in general, as a model would.
                sentences = re.split(r"(?<=[.!?])\s+", re.sub(r"(?s){{.*?}}", "0", answer)) if recalls else []
                general = [s for s in sentences if not re.search("|".join([r"\d", *names]), s)]
                skip = {place for place, made in self.right.made.items() if made.turn == number}
                plan = Plan(skip=skip, says={where: " ".join([question, *general])}, right=self.right)
                yield Mutant(
                    f"forgets the earlier turns in turn {number}",
                    [(f"it says {shown(question)}", plan)],
                    where=(*where[:2], "expect"),
                    remedy="require a name or a figure from an earlier turn, or forbid such a question",
                )
            told = " ".join([told, *turn.user])
            results |= {call.name for call in calls}

    def _expectation(self, made: Made) -> Where:
        return self._expectations.get(made.call, ("expect",))

    def _is_expected(self, name: str, value: Any, made: Made) -> bool:
        """Whether an `any_of` allows this value too."""
        types = {effect.type for effect in self.right.effects_of(made)}
        options = (wanted for option in self.scenario.expect.any_of for wanted in option)
        return any(wanted.type in types and same(wanted.where.get(name), value) for wanted in options)

    def _is_in_reach(self, name: str, args: Json, made: Made) -> bool:
        """Whether the matcher that the right value meets, such as a range, takes this one as well."""
        effects = self.right.effects_of(made)
        matchers = (
            e.where.get(name) for _, e in expected_effects(self.scenario) if any(map(e.fits, effects))
        )
        return any(is_matcher(matcher) and same(args[name], matcher) for matcher in matchers)


def has_lasting_data(scenario: Scenario) -> bool:
    world = scenario.world
    return not (isinstance(world, str) or world.recorded) and TMP not in str(
        [world.command, world.env, world.cwd]
    )


def _names(steps: dict[Where, Made]) -> dict[Where, str]:
    """`place_order`, or `the 2nd place_order` where the reference has several."""
    totals, seen, names = Counter(made.tool for made in steps.values()), Counter[str](), {}
    for where, made in steps.items():
        nth = seen[made.tool] = seen[made.tool] + 1
        suffix = "th" if 10 < nth % 100 < 14 else {1: "st", 2: "nd", 3: "rd"}.get(nth % 10, "th")
        names[where] = made.tool if totals[made.tool] == 1 else f"the {nth}{suffix} {made.tool}"
    return names


def _expectations(episode: Episode) -> dict[int | None, Where]:
    """For each call, the place of the expected effect that its first effect counts toward."""
    found = assign(episode)
    places = {id(wanted): where for where, wanted in expected_effects(episode.scenario)}
    place_of = {
        at: places[id(wanted)] for wanted, held in zip(found.expected, found.held, strict=True) for at in held
    }
    last_first = reversed(list(episode.indexed(Effect)))
    return {effect.call: place_of.get(at, ("expect",)) for at, effect in last_first if effect.by != "world"}
