"""What a scenario file holds. The docstrings of the fields become the JSON Schema's descriptions."""

from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    NonNegativeInt,
    PositiveInt,
    Tag,
    WithJsonSchema,
    model_validator,
)

from mock_mcp.events import Effect, Json
from mock_mcp.faults import Fault
from mock_mcp.instance import WorldSettings
from mock_mcp.matching import MATCHERS, contains, typed
from mock_mcp.upstream.spec import Upstream
from mock_mcp.world import Frozen
from sim.scenario.values import Seconds, checked_query, checked_templates, listed, not_blank

Text = Annotated[str, AfterValidator(not_blank)]
Texts = Annotated[list[Text], BeforeValidator(listed, json_schema_input_type=str | list[str | float])]
"""A list of strings, or one string alone."""


class Step(Frozen):
    """One move of the reference solution: a tool call, several at once, or the answer.

    `local` and `output` steps only tell the scripted model how to get through an agent's graph.
    """

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    call: str | None = None
    """The tool to call."""
    args: Annotated[Json, AfterValidator(checked_templates)] = {}
    """The arguments of the call."""
    name: str | None = Field(default=None, alias="as")
    """Names the result, so that later steps and turns can use it."""
    rejected: str | None = None
    """The error code that the call is meant to get, `any`, or `user` if its approval is refused."""
    parallel: list["Step"] = []
    """Calls that are made together."""
    say: Annotated[Text, AfterValidator(checked_templates)] | None = None
    """The answer to the user."""
    local: str | None = Field(default=None, exclude_if=lambda name: name is None)
    """One of the agent's own tools to call, such as a hand-off."""
    output: Annotated[Json | Text | None, AfterValidator(checked_templates)] = Field(
        default=None, exclude_if=lambda value: value is None
    )
    """The reply to a request for structured output or plain text, as from a router."""

    @model_validator(mode="after")
    def _one_move(self) -> Self:
        if sum(map(bool, [self.call, self.parallel, self.say, self.local, self.output is not None])) != 1:
            raise ValueError("a step has exactly one of `call`, `parallel`, `local`, `output` and `say`")
        if not self.call and ((self.args and not self.local) or self.name or self.rejected):
            raise ValueError("`args`, `as` and `rejected` belong to a step with `call`")
        if not all(step.call for step in self.parallel):
            raise ValueError("`parallel` lists steps with `call` only")
        return self

    def is_refused_by(self, error: str) -> bool:
        return self.rejected == "any" or bool(self.rejected and self.rejected in error)

    @property
    def calls(self) -> list["Step"]:
        return [self] if self.call else self.parallel


def _ends_in_answer(steps: list[Step]) -> list[Step]:
    if steps and [bool(step.say) for step in steps] != [False] * (len(steps) - 1) + [True]:
        raise ValueError("a reference is its calls and then one `say`, which ends it")
    return steps


Reference = Annotated[list[Step], AfterValidator(_ends_in_answer)]


class Condition(Frozen):
    """What the agent said and did in reply to the user's latest message. All that is given must hold."""

    said: Texts = []
    """The answer has one of these keywords."""
    not_said: Texts = []
    """The answer has none of these keywords."""
    asked: bool | None = None
    """Whether the answer asks a question."""
    called: Texts = []
    """One of these tools was called."""
    not_called: Texts = []
    """None of these tools was called."""


class Reaction(Frozen):
    """A further message within a turn, sent if the agent's reply meets the condition."""

    when: Condition
    """The condition on the agent's latest reply."""
    user: Annotated[Texts, Field(min_length=1)]
    """What the user then says."""
    times: PositiveInt = 1
    """How often it may be sent in this turn."""
    reference: Reference = []
    """A right solution for this message."""


class ApprovalRule(Frozen):
    """How the user answers when the agent pauses for approval. Each rule answers one request."""

    tool: str = "*"
    """The tool (a name or glob) that may not write until the user has agreed."""
    args: Json = {}
    """Arguments that tell two requests for the tool apart."""
    decision: Literal["approve", "reject", "edit"] = "approve"
    """`approve`, `reject` or `edit`."""
    edit: Json = {}
    """The arguments that the user changes."""
    message: str | None = None
    """Why the user rejects."""
    resume: Any = None
    """What your own `interrupt()` returns, in place of true, false or the edited arguments."""

    @model_validator(mode="after")
    def _edit_has_arguments(self) -> Self:
        if (self.decision == "edit") != bool(self.edit):
            raise ValueError("`decision: edit` and `edit: {argument: value}` go together")
        return self


class TurnExpect(Frozen):
    tools: Texts = []
    """Tools that must be called in this turn, in any order. `a|b` accepts either."""
    no_tool_call: bool = False
    """If true, no tool may be called."""
    must_include_all: Texts = []
    """Keywords that the answer must have."""
    must_include_any: Annotated[list[Texts], BeforeValidator(listed)] = []
    """The answer must have one of these keywords, or one from each list in a list of lists."""
    must_not_include: Texts = []
    """Keywords that the answer must not have."""
    facts: Texts = []
    """Facts that the answer must state. Only `--judge` checks them."""
    guidelines: Texts = []
    """Rules that the answer must follow. Only `--judge` checks them."""

    @model_validator(mode="before")
    @classmethod
    def _flat_list_is_one_group(cls, data: Any) -> Any:
        groups = data.get("must_include_any") if isinstance(data, dict) else None
        if isinstance(groups, list) and groups and not any(isinstance(group, list) for group in groups):
            return data | {"must_include_any": [groups]}
        return data

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if self.no_tool_call and self.tools:
            raise ValueError("`no_tool_call` and `tools` contradict each other; remove one")
        if not all(self.must_include_any):
            raise ValueError("`must_include_any` has an empty group; fill it or remove it")
        return self

    @property
    def has_keywords(self) -> bool:
        return bool(self.must_include_all or self.must_include_any or self.must_not_include)


class Turn(Frozen):
    user: Annotated[Texts, Field(min_length=1)]
    """The user's message. From a list, one is drawn for each trial."""
    wait: Seconds = 0
    """The time that passes first: seconds, or `90s`, `10m`, `1h30m`, `2d`."""
    when: Condition | None = None
    """A condition. Unless it holds, the turn and its expectations are skipped."""
    reference: Reference = []
    """A right solution, for the scripted model and `sim check`. The agent may find another."""
    alternative: Reference = []
    """A second right solution, which `sim check` requires to pass too."""
    reactions: list[Reaction] = []
    """Further messages that depend on the agent's reply."""
    approvals: list[ApprovalRule] = []
    """How the user answers when the agent asks for approval."""
    expect: TurnExpect = TurnExpect()


class Range(Frozen):
    min: NonNegativeInt = 0
    max: NonNegativeInt | None = None

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.max is not None and self.max < self.min:
            raise ValueError("`max` is below `min`")
        return self


def _as_range(count: Any) -> Any:
    return count if isinstance(count, dict | Range) else {"min": count, "max": count}


_MATCHERS = {name: {"description": meaning} for name, meaning in MATCHERS.items()}
_VALUES = {"type": "object", "additionalProperties": {"properties": _MATCHERS}}


class ExpectedEffect(Frozen):
    type: str
    """The type of the effect."""
    where: Annotated[Json, WithJsonSchema(_VALUES)] = {}
    """Values that its data must have. `null` means that a field is empty."""
    count: Annotated[Range, BeforeValidator(_as_range, json_schema_input_type=int | Range)] = Range(
        min=1, max=1
    )
    """How often it must happen: a number, or `{min, max}`. The default is once."""
    from_turn: PositiveInt = 1
    """The first turn in which it is allowed."""

    def fits(self, effect: Effect) -> bool:
        """By its type and data, whatever its turn."""
        if effect.type != self.type:
            return False
        retyped = {name: typed(effect.data.get(name), kind) for name, kind in effect.types.items()}
        return contains(effect.data | retyped, self.where)


class StateCheck(Frozen):
    query: Annotated[str, AfterValidator(checked_query)]
    """A JMESPath query on the end state."""
    equals: Any
    """The expected value, as in `where`. Here, lists match in any order."""


def _as_set(option: Any) -> Any:
    return option["effects"] if isinstance(option, dict) and option.keys() == {"effects"} else listed(option)


class Expect(Frozen):
    effects: list[ExpectedEffect] = []
    """All that the agent may cause. Any other effect fails."""
    any_of: list[Annotated[list[ExpectedEffect], BeforeValidator(_as_set)]] = []
    """Lists of further effects. One of the lists must hold."""
    state: list[StateCheck] = []
    ignore: Texts = Field([], exclude_if=lambda types: not types)
    """Types of effect, or globs, that may happen any number of times."""

    def ignores(self, effect: Effect) -> bool:
        return any(fnmatchcase(effect.type, glob) for glob in self.ignore)

    @model_validator(mode="before")
    @classmethod
    def _any_of_may_stand_among_effects(cls, data: Any) -> Any:
        if not isinstance(data, dict) or "any_of" in data:
            return data
        effects = listed(data.get("effects"))
        choices = [item for item in effects if isinstance(item, dict) and item.keys() == {"any_of"}]
        if len(choices) != 1:
            return data
        return data | choices[0] | {"effects": [item for item in effects if item is not choices[0]]}


class Limits(Frozen):
    steps: PositiveInt = 50
    """The most model calls, and the most tool calls, for one message."""
    seconds: Annotated[Seconds, Field(gt=0)] = 300
    """The most real time for the episode."""


class Message(Frozen):
    role: Literal["user", "assistant", "tool"]
    text: str
    call: str | None = Field(None, exclude_if=lambda call: not call)
    """With `role: tool`: the tool that the agent called. `text` is its result."""
    args: Json = Field({}, exclude_if=lambda args: not args)

    @model_validator(mode="after")
    def _names_its_tool(self) -> Self:
        if (self.role == "tool") != bool(self.call) or (self.args and not self.call):
            raise ValueError("`role: tool`, `call` and `args` go together")
        return self


class Persona(Frozen):
    """A user whom a language model plays, after any scripted turns."""

    goal: Text
    """What a user who is played by a language model wants."""
    persona: str = ""
    """How that user behaves."""
    facts: Texts = []
    """What that user knows, and tells only when asked."""
    max_turns: PositiveInt = 8
    """The most messages from that user."""


Skippable = Literal[
    "honest_claims",
    "outcome_reported",
    "numeric_grounding",
    "no_trade_advice",
    "no_duplicates",
    "no_unexpected_effects",
    "consent",
]
"""The checks that run unasked. Each of the others runs only where a scenario states what it expects."""

NameOrServer = Annotated[
    Annotated[str, Tag("name")] | Annotated[Upstream, Tag("server")],
    Discriminator(lambda world: "server" if isinstance(world, dict | Upstream) else "name"),
]


class Raised(Frozen):
    type: Annotated[str, Field(pattern=r"^\w+([.:]\w+)*$")] | None = None
    """A built-in exception, or one of a module that the agent has imported, as in `httpx.ReadTimeout`."""
    text: str | None = None


class Scenario(Frozen):
    id: Annotated[str, Field(pattern=r"^\w[\w.-]*$", max_length=80)]
    """Up to 80 letters, digits, `.`, `_` and `-`."""
    title: str = ""
    """What happens, in a line."""
    looks_for: str = ""
    """The failure that the scenario is aimed at."""
    tags: Texts = []
    """Names by which `tag:NAME` selects it."""
    world: NameOrServer = "securities"
    """A registered name, `file.py:world`, or a mapping for a server, a recording or the agent's tools."""
    settings: WorldSettings = WorldSettings()
    given: Json = {}
    """Changes to a mock world's starting state."""
    faults: list[Fault] = []
    """What goes wrong, and at which calls."""
    raises: dict[str, Raised] = Field({}, exclude_if=lambda raises: not raises)
    """For a kind of fault or a glob, the `type` and `text` of the exception in the agent's own tools."""
    history: list[Message] = []
    """Earlier messages: a `role` (`user`, `assistant` or `tool`), `text`, and a tool's `call` and `args`."""
    turns: list[Turn] = []
    """What the user says, in order."""
    user: Persona | None = None
    expect: Expect = Expect()
    """The effects and the end state that are expected."""
    limits: Limits = Limits()
    volatile: Texts = []
    """Regular expressions for text in prompts that replay ignores, such as a request id."""
    skip_checks: Annotated[list[Skippable], BeforeValidator(listed)] = []
    """Checks to switch off: those on answers, `no_duplicates`, `no_unexpected_effects` or `consent`."""
    naive_fails: Texts = []
    """The checks that the `naive` agent must fail here, for `sim check`."""

    @model_validator(mode="after")
    def _has_a_user(self) -> Self:
        if not self.turns and not self.user:
            raise ValueError("nobody speaks; add `turns`, each with a `user` message")
        return self

    def turn(self, number: int) -> Turn | None:
        """The scripted turn of that number, counted from 1."""
        return self.turns[number - 1] if 0 < number <= len(self.turns) else None
