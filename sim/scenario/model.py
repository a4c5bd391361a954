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
    args: Annotated[Json, AfterValidator(checked_templates)] = {}
    name: str | None = Field(default=None, alias="as")
    """Names the result, which later `args` and `say` read as {{ JMESPath }}."""
    rejected: str | None = None
    """The error code that this call is meant to get, or `any`; the script then goes on."""
    parallel: list["Step"] = []
    """Calls that are made together."""
    say: Annotated[Text, AfterValidator(checked_templates)] | None = None
    local: str | None = Field(default=None, exclude_if=lambda name: name is None)
    """Calls a tool of the agent's own, such as a hand-off. Skipped if the agent does not offer it."""
    output: Annotated[Json | Text | None, AfterValidator(checked_templates)] = Field(
        default=None, exclude_if=lambda value: value is None
    )
    """The reply to a request for structured output or text, as from a router. Skipped if none comes."""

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
    """The answer has none of these."""
    asked: bool | None = None
    """The answer asks a question."""
    called: Texts = []
    """One of these tools was called."""
    not_called: Texts = []
    """None of these was."""


class Reaction(Frozen):
    """A further message within a turn, sent if the agent's reply meets the condition."""

    when: Condition
    user: Annotated[Texts, Field(min_length=1)]
    times: PositiveInt = 1
    """How often it may be sent in this turn."""
    reference: Reference = []


class ApprovalRule(Frozen):
    """How the user answers when the agent pauses for approval. Each rule answers one request."""

    tool: str = "*"
    """The tool (a name or glob) that may not write until the user has agreed."""
    args: Json = {}
    """Tells apart two requests for the same tool."""
    decision: Literal["approve", "reject", "edit"] = "approve"
    edit: Json = {}
    """The arguments that the user changes."""
    message: str | None = None
    """Why the user rejects."""
    resume: Any = None
    """What a hand-written `interrupt()` returns. Without it: true, false, or the edited arguments."""

    @model_validator(mode="after")
    def _edit_has_arguments(self) -> Self:
        if (self.decision == "edit") != bool(self.edit):
            raise ValueError("`decision: edit` and `edit: {argument: value}` go together")
        return self


class TurnExpect(Frozen):
    tools: Texts = []
    """Each is called in this turn; order, repeats and extras are free. `a|b` accepts either."""
    no_tool_call: bool = False
    must_include_all: Texts = []
    must_include_any: Annotated[list[Texts], BeforeValidator(listed)] = []
    """One of these keywords; or, as a list of lists, one from each."""
    must_not_include: Texts = []
    facts: Texts = []
    """For a judge: facts that the answer must hold."""
    guidelines: Texts = []
    """For a judge: rules that the answer must follow."""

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
    """What the user says; from a list, one is drawn for each trial."""
    wait: Seconds = 0
    """How long the user waits before saying it: seconds, or `90s`, `10m`, `2h`, `1d`."""
    when: Condition | None = None
    """The turn, with its expectations, is skipped unless this holds."""
    reference: Reference = []
    """A right solution. Only the scripted model and `sim check` read it."""
    alternative: Reference = []
    """A second right solution, which `sim check` requires to pass too."""
    reactions: list[Reaction] = []
    approvals: list[ApprovalRule] = []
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
    where: Annotated[Json, WithJsonSchema(_VALUES)] = {}
    """Values that its data must have, or matchers such as {contains: text}. Lists are equal in order."""
    count: Annotated[Range, BeforeValidator(_as_range, json_schema_input_type=int | Range)] = Range(
        min=1, max=1
    )
    from_turn: PositiveInt = 1
    """The first turn in which it is allowed: the one in which the user consents."""

    def fits(self, effect: Effect) -> bool:
        """By its type and data, whatever its turn."""
        if effect.type != self.type:
            return False
        retyped = {name: typed(effect.data.get(name), kind) for name, kind in effect.types.items()}
        return contains(effect.data | retyped, self.where)


class StateCheck(Frozen):
    query: Annotated[str, AfterValidator(checked_query)]
    """JMESPath, on the end state."""
    equals: Any
    """A value, or a matcher as in `where`. Here lists are equal in any order."""


def _as_set(option: Any) -> Any:
    return option["effects"] if isinstance(option, dict) and option.keys() == {"effects"} else listed(option)


class Expect(Frozen):
    effects: list[ExpectedEffect] = []
    """All that the agent may cause. Any other effect fails."""
    any_of: list[Annotated[list[ExpectedEffect], BeforeValidator(_as_set)]] = []
    """Alternative sets of further effects, one of which must hold."""
    state: list[StateCheck] = []
    ignore: Texts = Field([], exclude_if=lambda types: not types)
    """Types of effect, or globs, that are neither asked for nor held against the agent."""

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
    """Model calls, and tool calls, in reply to one user message."""
    seconds: Annotated[Seconds, Field(gt=0)] = 300
    """Real time for the whole episode."""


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
    persona: str = ""
    facts: Texts = []
    """What the user knows, and tells only when asked."""
    max_turns: PositiveInt = 8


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
    title: str = ""
    looks_for: str = ""
    """The failure that the scenario is aimed at."""
    tags: Texts = []
    world: NameOrServer = "securities"
    """A registered name; `path/to/file.py:world`, relative to the scenario file; or someone's MCP server."""
    settings: WorldSettings = WorldSettings()
    given: Json = {}
    """Laid over the world's default state."""
    faults: list[Fault] = []
    raises: dict[str, Raised] = Field({}, exclude_if=lambda raises: not raises)
    """By kind of fault, or a glob: what it raises inside one of the agent's own tools.

    `ctx.tools` show the model the `text` that is given for a kind."""
    history: list[Message] = []
    """Pinned turns that came before the first."""
    turns: list[Turn] = []
    user: Persona | None = None
    expect: Expect = Expect()
    limits: Limits = Limits()
    volatile: Texts = []
    """Regular expressions for text in prompts that replay ignores, such as a request id."""
    skip_checks: Annotated[list[Skippable], BeforeValidator(listed)] = []
    """Checks that are switched off here. Reports say so."""
    naive_fails: Texts = []
    """The checks that an agent with no safeguards breaks here. `sim check` holds `naive` to it."""

    @model_validator(mode="after")
    def _has_a_user(self) -> Self:
        if not self.turns and not self.user:
            raise ValueError("nobody speaks; add `turns`, each with a `user` message")
        return self

    def turn(self, number: int) -> Turn | None:
        """The scripted turn of that number, counted from 1."""
        return self.turns[number - 1] if 0 < number <= len(self.turns) else None
