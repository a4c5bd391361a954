"""A plain agent that plays a scenario's reference through the real runner, as written or spoiled."""

from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from mock_mcp.backend import ToolSpec, parsed
from mock_mcp.events import Effect, Json
from sim.episode.record import Episode, UserMessage
from sim.models.script import ATTEMPTS, BY_USER, Script, call_failed
from sim.play.approvals import Approver
from sim.play.context import Context
from sim.play.episode import play
from sim.play.runtime import open_runtime
from sim.play.session import INSTANCE
from sim.scenario.model import Scenario, Step
from sim.scenario.values import Unfilled, fill, fill_text, queries_in, roots
from sim.scenario.yaml_reader import Where
from sim.settings import Settings
from sim.text.display import clipped

Call = tuple[str, Json]


def turn_of(step: Where) -> int:
    return int(step[1]) + 1


@dataclass(frozen=True)
class Plan:
    """How to depart from the reference. A step is named by its place in the file."""

    idle: bool = False
    alternative: bool = False
    skip: Collection[Where] = ()
    args: Mapping[Where, Json] = field(default_factory=dict)
    says: Mapping[Where, str] = field(default_factory=dict)
    before: Mapping[Where, Sequence[Call]] = field(default_factory=dict)
    """Further calls, made ahead of a step."""
    look_back: Sequence[Call] = ()
    """Reads that it makes after a write has failed."""
    right: "Playthrough | None" = None
    """The reference's own take, whose words and arguments stand in for templates that cannot be filled."""


@dataclass(frozen=True)
class Made:
    tool: str
    args: Json
    turn: int
    call: int
    ok: bool
    text: str


@dataclass(frozen=True)
class Playthrough:
    """One playing of a plan."""

    episode: Episode
    tools: Mapping[str, ToolSpec]
    made: dict[Where, Made]
    further: list[Made]
    said: dict[Where, str]
    astray: list[tuple[Where, str]]
    """The steps that did not go as they are written, and how."""
    recalled: set[int]
    """The turns whose results a later turn reads."""

    def effects_of(self, made: Made | None) -> list[Effect]:
        return [effect for effect in self.episode.effects if made and effect.call == made.call]

    @property
    def writes(self) -> dict[Where, Made]:
        """The steps that committed something."""
        committed = {effect.call for effect in self.episode.effects}
        return {where: made for where, made in self.made.items() if made.call in committed}


async def play_as(agent: str | Callable[..., Any], scenario: Scenario, trial: int = 1) -> Episode:
    async with open_runtime(Settings(agent=agent)) as runtime:
        return await play(runtime, scenario, trial)


async def perform(scenario: Scenario, plan: Plan) -> Playthrough:
    player = _Player(scenario, plan)
    episode = await play_as(player.make, scenario)
    return Playthrough(
        episode, player.specs, player.made, player.further, player.said, player.astray, player.recalled
    )


class _Player:
    def __init__(self, scenario: Scenario, plan: Plan) -> None:
        self.scenario, self.plan = scenario, plan
        self.specs: Mapping[str, ToolSpec] = {}
        self.made: dict[Where, Made] = {}
        self.further: list[Made] = []
        self.said: dict[Where, str] = {}
        self.astray: list[tuple[Where, str]] = []
        self.recalled: set[int] = set()
        self.results: Json = {}
        self.named_in: dict[str, int] = {}

    def make(self, ctx: Context) -> Callable[[str], Awaitable[str]]:
        self.session = INSTANCE.get().session
        self.tools = {tool.name: tool for tool in ctx.tools}
        self.approver = Approver(self.session, Script())
        self.specs = self.session.link.injector.backend.tools
        return self.reply

    async def reply(self, text: str) -> str:
        for where, step in () if self.plan.idle else self._steps():
            self._note_recalls(step)
            for tool, args in self.plan.before.get(where, ()):
                self.further.append(await self._call(tool, args))
            if step.say:
                return self._say(where, step.say)
            if step.call and where not in self.plan.skip:
                await self._act(where, step.call, step)
        return "OK." if text.isascii() else "네."

    def _steps(self) -> Iterator[tuple[Where, Step]]:
        message = next(event for event in reversed(self.session.log.events) if isinstance(event, UserMessage))
        turn, place = self.scenario.turns[message.turn - 1], ("turns", message.turn - 1)
        where: Where
        if message.reaction is not None:
            where = (*place, "reactions", message.reaction, "reference")
            steps = turn.reactions[message.reaction].reference
        elif self.plan.alternative and turn.alternative:
            where, steps = (*place, "alternative"), turn.alternative
        else:
            where, steps = (*place, "reference"), turn.reference
        if not steps:
            self.astray.append((where, f"a message of turn {message.turn} has no `reference`"))
        for index, step in enumerate(steps):
            yield from (((*where, index, "parallel", at), call) for at, call in enumerate(step.parallel))
            yield (*where, index), step

    def _note_recalls(self, step: Step) -> None:
        names = (name for query in queries_in([step.args, step.say]) for name in roots(query))
        turns = {self.named_in[name] for name in names if name in self.named_in}
        self.recalled |= turns - {self.session.log.turn}

    def _say(self, where: Where, template: str) -> str:
        try:
            text = self.plan.says.get(where) or fill_text(template, self.results)
        except Unfilled as error:
            self._unfilled(where, error)
            text = self.plan.right.said.get(where, "") if self.plan.right else ""
        self.said.setdefault(where, text)
        return text

    async def _act(self, where: Where, tool: str, step: Step) -> None:
        try:
            args = fill(step.args, self.results)
        except Unfilled as error:
            self._unfilled(where, error)
            if not self.plan.right or where not in self.plan.right.made:
                return
            args = self.plan.right.made[where].args
        agreed = self._approved(tool, args)
        if (agreed is None) != (step.rejected == BY_USER):
            how = "turns it down; add `rejected: user`" if agreed is None else "does not turn it down"
            self.astray.append((where, f"{tool} is asked for, and the user {how}"))
        if agreed is None:
            return
        for _ in range(ATTEMPTS if self.scenario.faults else 1):
            made = await self._call(tool, self.plan.args.get(where, agreed))
            as_written = not made.ok and step.rejected in made.text if step.rejected else made.ok
            if made.ok or as_written:
                break
            for read in self.plan.look_back if self.specs[tool].write else ():
                await self._call(*read)
        self.made.setdefault(where, made)
        if not as_written:
            meant = f"is meant to get {step.rejected}, but " if step.rejected else ""
            self.astray.append((where, f"{tool} {meant}got {clipped(made.text)}"))
        elif step.name:
            self.results[step.name], self.named_in[step.name] = parsed(made.text), made.turn

    def _approved(self, tool: str, args: Json) -> Json | None:
        """The arguments that the user agrees to, or None. It asks only where the scenario wants it to."""
        rules = self.scenario.turns[self.session.log.turn - 1].approvals
        if not self.specs[tool].write or not any(fnmatchcase(tool, rule.tool) for rule in rules):
            return args
        request = {"action_requests": [{"name": tool, "args": args}]}
        decision = self.approver.answer({"": request})[""]["decisions"][0]
        return None if decision["type"] == "reject" else decision.get("edited_action", {}).get("args", args)

    async def _call(self, tool: str, args: Json) -> Made:
        message = await self.tools[tool].ainvoke({"type": "tool_call", "id": "", "name": tool, "args": args})
        failed = call_failed(message, parsed(text := str(message.text)))
        return Made(tool, args, self.session.log.turn, self.session.link.injector.calls, not failed, text)

    def _unfilled(self, where: Where, error: Unfilled) -> None:
        self.astray.append((where, f"the results hold nothing at {{{{ {error} }}}}"))
