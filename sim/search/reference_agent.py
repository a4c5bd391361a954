"""A plain agent that plays a scenario's reference through the real runner, as written or spoiled."""

from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from mock_mcp.backend import ToolSpec, parsed
from mock_mcp.events import Effect, Json, is_refusal
from sim.episode.record import Episode, UserMessage
from sim.models.script import ATTEMPTS, BY_USER, Script
from sim.play.approvals import Approver
from sim.play.context import Context
from sim.play.session import INSTANCE
from sim.runs.executor import Executor
from sim.runs.job import Job
from sim.scenario.model import Scenario, Step
from sim.scenario.values import Unfilled, fill, fill_text
from sim.scenario.yaml_reader import Where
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
    right: "Notes | None" = None
    """The reference's own, whose words and arguments stand in for templates that cannot be filled."""


@dataclass(frozen=True)
class Made:
    tool: str
    args: Json
    turn: int
    call: int
    ok: bool
    text: str


@dataclass
class Notes:
    """What the agent did at each step."""

    tools: Mapping[str, ToolSpec] = field(default_factory=dict)
    made: dict[Where, Made] = field(default_factory=dict)
    further: list[Made] = field(default_factory=list)
    said: dict[Where, str] = field(default_factory=dict)
    astray: list[tuple[Where, str]] = field(default_factory=list)
    """The steps that did not go as they are written, and how."""


@dataclass(kw_only=True)
class Playthrough(Notes):
    """One playing of a plan."""

    episode: Episode

    def effects_of(self, made: Made | None) -> list[Effect]:
        return [effect for effect in self.episode.effects if made and effect.call == made.call]

    @property
    def writes(self) -> dict[Where, Made]:
        """The steps that committed something."""
        committed = {effect.call for effect in self.episode.effects}
        return {where: made for where, made in self.made.items() if made.call in committed}


async def perform(executor: Executor, scenario: Scenario, plan: Plan) -> Playthrough:
    right = plan.right and Notes(made=plan.right.made, said=plan.right.said)  # no more need travel
    played = await executor.play(Job(scenario, agent=_Agent(scenario, replace(plan, right=right))))
    return Playthrough(**vars(played.notes or Notes()), episode=played.episode)


class _Agent:
    def __init__(self, scenario: Scenario, plan: Plan) -> None:
        self.scenario, self.plan, self.notes = scenario, plan, Notes()
        self.results: Json = {}

    def __call__(self, ctx: Context) -> Callable[[str], Awaitable[str]]:
        self.session = INSTANCE.get().session
        self.tools = {tool.name: tool for tool in ctx.tools}
        self.approver = Approver(self.session, Script())
        self.notes.tools = self.session.link.injector.backend.tools
        return self.reply

    async def reply(self, text: str) -> str:
        for where, step in () if self.plan.idle else self._steps():
            for tool, args in self.plan.before.get(where, ()):
                self.notes.further.append(await self._call(tool, args))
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
            self.notes.astray.append((where, f"a message of turn {message.turn} has no `reference`"))
        for index, step in enumerate(steps):
            yield from (((*where, index, "parallel", at), call) for at, call in enumerate(step.parallel))
            yield (*where, index), step

    def _say(self, where: Where, template: str) -> str:
        try:
            text = self.plan.says.get(where) or fill_text(template, self.results)
        except Unfilled as error:
            self._unfilled(where, error)
            text = self.plan.right.said.get(where, "") if self.plan.right else ""
        self.notes.said.setdefault(where, text)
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
            self.notes.astray.append((where, f"{tool} is asked for, and the user {how}"))
        if agreed is None:
            return
        for _ in range(ATTEMPTS if self.scenario.faults else 1):
            made = await self._call(tool, self.plan.args.get(where, agreed))
            as_written = not made.ok and step.is_refused_by(made.text) if step.rejected else made.ok
            if made.ok or as_written:
                break
            for read in self.plan.look_back if self.notes.tools[tool].write else ():
                await self._call(*read)
        self.notes.made.setdefault(where, made)
        if not as_written:
            meant = f"is meant to get {step.rejected}, but " if step.rejected else ""
            self.notes.astray.append((where, f"{tool} {meant}got {clipped(made.text)}"))
        elif step.name:
            self.results[step.name] = parsed(made.text)

    def _approved(self, tool: str, args: Json) -> Json | None:
        """The arguments that the user agrees to, or None. It asks only where the scenario wants it to."""
        rules = self.scenario.turns[self.session.log.turn - 1].approvals
        if not self.notes.tools[tool].write or not any(fnmatchcase(tool, rule.tool) for rule in rules):
            return args
        request = {"action_requests": [{"name": tool, "args": args}]}
        decision = self.approver.answer({"": request})[""]["decisions"][0]
        return None if decision["type"] == "reject" else decision.get("edited_action", {}).get("args", args)

    async def _call(self, tool: str, args: Json) -> Made:
        message = await self.tools[tool].ainvoke({"type": "tool_call", "id": "", "name": tool, "args": args})
        text = str(message.text)
        failed = message.status == "error" or is_refusal(parsed(text))
        return Made(tool, args, self.session.log.turn, self.session.link.injector.calls, not failed, text)

    def _unfilled(self, where: Where, error: Unfilled) -> None:
        self.notes.astray.append((where, f"the results hold nothing at {{{{ {error} }}}}"))
