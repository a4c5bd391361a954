"""Holds a scenario against its world, so that a misspelt name is an error and not a wrong verdict."""

import fnmatch
import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from difflib import get_close_matches
from typing import Any

from pydantic import ValidationError

from mock_mcp import World
from mock_mcp.backend import ToolSpec
from mock_mcp.errors import BadInput, unknown
from mock_mcp.events import Json
from mock_mcp.faults import MODEL, Fault
from mock_mcp.instance import WorldSettings, initial_state, tool_specs
from mock_mcp.kinds import KINDS, acknowledgement
from mock_mcp.loading import load_world
from mock_mcp.matching import MATCHERS, is_matcher, matcher_problem
from mock_mcp.upstream.spec import Upstream, ask_for_hint
from sim.scenario.explain import explain
from sim.scenario.model import ExpectedEffect, Scenario, Step
from sim.scenario.values import queries_in, roots
from sim.scenario.yaml_reader import Where

Problems = Iterator[tuple[Where, str]]
GOLDEN_TAG = "golden-row"
"""Marks a scenario made from a golden set, which a judge may be the only one to check."""
TRACED_TAG = "tools from traces"
"""Of a golden row whose tools are those of the agent's own server, and so not its world's."""


def problems(scenario: Scenario, *, needs_checks: bool = True, needs_world: bool = True) -> Problems:
    """An episode holds the answers of its recorded world, so it does without that file."""
    yield from _on_its_own(scenario)
    if isinstance(scenario.world, Upstream):
        yield from _against_probes(scenario, scenario.world)
        if scenario.world.recorded and needs_world:
            try:
                yield from upstream_problems(scenario, scenario.world, known_tools(scenario))
            except BadInput as error:
                yield ("world", "recorded"), str(error)
    else:
        try:
            world = load_world(scenario.world)
        except BadInput as error:
            yield ("world",), str(error)
            return
        if TRACED_TAG not in scenario.tags:
            yield from tool_problems(scenario, tool_specs(world, True))
        yield from _against_world(scenario, world)
    if needs_checks and not checks_something(scenario):
        yield (), "nothing is checked that an idle agent would fail; expect an effect, a tool or a keyword"


def unplaced(scenario: Scenario, where: Where, message: str) -> BadInput:
    """A problem of a scenario whose file and lines are not at hand."""
    return BadInput(f"{scenario.id}: {'.'.join(map(str, where)) or 'expect'}: {message}")


def checks_something(scenario: Scenario) -> bool:
    expect, turns = scenario.expect, [turn.expect for turn in scenario.turns]
    in_turns = any(turn.tools or turn.no_tool_call or turn.has_keywords for turn in turns)
    return bool(
        expect.effects or any(expect.any_of) or expect.state or in_turns or GOLDEN_TAG in scenario.tags
    )


def _on_its_own(scenario: Scenario) -> Problems:
    named: set[str] = set()
    for where, step in _steps(scenario):
        for query in queries_in([step.args, step.say, step.output]):
            for name in sorted(roots(query) - named):
                yield where, f"{unknown('result', name, named)} (a step names its result with `as`)"
        named.add(step.name or "")
    last = float("inf") if scenario.user else len(scenario.turns)
    for where, effect in expected_effects(scenario):
        if effect.from_turn > last:
            yield (*where, "from_turn"), f"there is no turn {effect.from_turn}; the last is {last}"
    if scenario.turns and scenario.turns[0].when:
        yield ("turns", 0, "when"), "the agent has said nothing before the first turn; remove `when`"
    for kind in scenario.raises:
        if not fnmatch.filter(KINDS, kind):
            yield ("raises", kind), unknown("fault", kind, KINDS)
    for at, pattern in enumerate(scenario.volatile):
        try:
            re.compile(pattern)
        except re.error as error:
            yield ("volatile", at), f'"{pattern}" is not a regular expression: {error}'


def tool_problems(scenario: Scenario, tools: Mapping[str, ToolSpec]) -> Problems:
    for at, fault in enumerate(scenario.faults):
        if problem := fault_problem(fault, tools):
            yield ("faults", at, "tool"), problem
    yield from _matcher_problems(scenario, tools)
    for where, step in _steps(scenario):
        if step.call and step.call not in tools:
            problem = unknown("tool", step.call, tools)
            hint = "" if problem.endswith("?") else " (for a tool of the agent's own, write `local:`)"
            yield (*where, "call"), problem + hint
        elif step.local and step.local in tools and tools[step.local].write:
            yield (*where, "local"), f"{step.local} is a write of the world's; use `call:`"
        elif step.call and not _takes_anything(tools[step.call]):
            for name in sorted(step.args.keys() - (known := _arguments(tools[step.call]))):
                yield (*where, "args", name), unknown(f"{step.call} argument", name, known)
    for at, turn in enumerate(scenario.turns):
        named: list[tuple[Where, list[str]]] = [(("expect", "tools"), turn.expect.tools)]
        conditions = [(("reactions", i, "when"), reaction.when) for i, reaction in enumerate(turn.reactions)]
        for place, condition in [(("when",), turn.when), *conditions]:
            named.append((place, condition.called + condition.not_called if condition else []))
        named += [
            (("approvals", i), [rule.tool]) for i, rule in enumerate(turn.approvals) if "*" not in rule.tool
        ]
        for where, names in named:
            for name in (name.strip() for options in names for name in options.split("|")):
                if name not in tools:
                    yield ("turns", at, *where), unknown("tool", name, tools)


def _matcher_problems(scenario: Scenario, tools: Mapping[str, ToolSpec]) -> Problems:
    """A misspelt matcher would match nothing, and fail every agent. But data may hold mappings too."""
    takes: dict[str, str] = defaultdict(str)
    for spec in tools.values():
        for name, schema in spec.listing["inputSchema"].get("properties", {}).items():
            takes[name] += json.dumps(schema)
    for where, values in _wanted_values(scenario):
        for name, value in values.items():
            if not isinstance(value, dict) or re.search(r'"(object|\$ref)"', takes[name]):
                continue
            meant = '"type"' in takes[name] or all(get_close_matches(k, MATCHERS, cutoff=0.8) for k in value)
            if meant and (problem := matcher_problem(value)):
                yield (*where, name), problem


def _wanted_values(scenario: Scenario) -> Iterator[tuple[Where, Json]]:
    yield from (((*where, "where"), effect.where) for where, effect in expected_effects(scenario))
    yield from ((("faults", at, "args"), fault.args) for at, fault in enumerate(scenario.faults))
    for at, check in enumerate(scenario.expect.state):
        yield ("expect", "state", at), {"equals": check.equals} if is_matcher(check.equals) else {}
    for number, turn in enumerate(scenario.turns):
        for at, rule in enumerate(turn.approvals):
            yield ("turns", number, "approvals", at, "args"), rule.args


def fault_problem(fault: Fault, tools: Mapping[str, ToolSpec]) -> str | None:
    """Why the fault could never strike one of these tools, if that is so."""
    target = KINDS[fault.kind].target
    aimed = [spec for name, spec in tools.items() if fault.aims_at(name, "write" if spec.write else "read")]
    if fault.side == MODEL:
        return None
    if aimed and fault.kind == "false_success" and not any(map(acknowledgement, aimed)):
        return f'false_success cannot make up a reply that fits the output schema of "{fault.tool}"'
    if not aimed and (fault.tool in tools or (set(fault.tool) & set("*?[") and target != "any")):
        return f'{fault.kind} strikes only tools that {target}, and "{fault.tool}" names none; aim it at one'
    if not aimed:
        return unknown("tool", fault.tool, tools)
    if any(map(_takes_anything, aimed)):
        return None
    known = {name for spec in aimed for name in _arguments(spec)}
    return next((unknown("argument", name, known) for name in fault.args if name not in known), None)


def _against_world(scenario: Scenario, world: World[Any]) -> Problems:
    try:
        state = initial_state(world, scenario.given).model_dump()
    except ValidationError as error:
        where, message = explain(error, world.state)
        yield ("given", *where), message
        return
    for key in scenario.given.keys() - state.keys():
        yield ("given", key), unknown("state key", key, state)
    yield from _effect_problems(scenario, {name: effect.fields for name, effect in world.effects.items()})
    yield from _state_problems(scenario, state)


def _against_probes(scenario: Scenario, server: Upstream) -> Problems:
    if scenario.given or scenario.settings != WorldSettings():
        yield ("given" if scenario.given else "settings",), "this is for mock worlds; use `files` or `reset`"
    if server.effect_types:
        yield from _effect_problems(scenario, dict.fromkeys(server.effect_types, ()))
    yield from _state_problems(scenario, server.probes)


def upstream_problems(scenario: Scenario, server: Upstream, tools: Mapping[str, ToolSpec]) -> Problems:
    """What can be known only once the server has listed its tools."""
    yield from tool_problems(scenario, tools)
    for where, step in _steps(scenario):
        if step.call and step.call in tools and not server.knows(tools[step.call].listing):
            yield (*where, "call"), ask_for_hint(step.call)
    if not server.effect_types:
        writes = {
            name: () if _takes_anything(spec) else _arguments(spec)
            for name, spec in tools.items()
            if spec.write
        }
        yield from _effect_problems(
            scenario, writes, " (with no `effect` probe, a type is a write tool's name)"
        )


def _effect_problems(scenario: Scenario, types: Mapping[str, Collection[str]], hint: str = "") -> Problems:
    """`types` has each one's fields, where those are known."""
    for where, effect in expected_effects(scenario):
        if effect.type not in types:
            yield (*where, "type"), unknown("effect type", effect.type, types) + hint
        elif fields := types[effect.type]:
            for key in sorted(effect.where.keys() - set(fields)):
                yield (*where, "where", key), unknown(f"{effect.type} field", key, fields)
    for at, glob in enumerate(scenario.expect.ignore):
        if not fnmatch.filter(types, glob):
            yield ("expect", "ignore", at), unknown("effect type", glob, types)


def _state_problems(scenario: Scenario, state: Mapping[str, Any]) -> Problems:
    for at, check in enumerate(scenario.expect.state):
        for key in sorted(roots(check.query) - state.keys()):
            yield ("expect", "state", at, "query"), unknown("state key", key, state)


def _takes_anything(spec: ToolSpec) -> bool:
    schema = spec.listing["inputSchema"]
    return schema.get("additionalProperties", "properties" not in schema) is not False


def _arguments(spec: ToolSpec) -> set[str]:
    return set(spec.listing["inputSchema"].get("properties", ()))


def expected_effects(scenario: Scenario) -> Iterator[tuple[Where, ExpectedEffect]]:
    for at, effect in enumerate(scenario.expect.effects):
        yield ("expect", "effects", at), effect
    for option, effects in enumerate(scenario.expect.any_of):
        for at, effect in enumerate(effects):
            yield ("expect", "any_of", option, at), effect


def _steps(scenario: Scenario) -> Iterator[tuple[Where, Step]]:
    for at, turn in enumerate(scenario.turns):
        references: list[tuple[Where, list[Step]]] = [
            (("reference",), turn.reference),
            (("alternative",), turn.alternative),
            *(
                (("reactions", i, "reference"), reaction.reference)
                for i, reaction in enumerate(turn.reactions)
            ),
        ]
        for place, steps in references:
            for index, step in enumerate(steps):
                where = ("turns", at, *place, index)
                yield from (((*where, "parallel", i), call) for i, call in enumerate(step.parallel))
                yield where, step


def known_tools(scenario: Scenario) -> Mapping[str, ToolSpec]:
    """The tools of a mock or a recorded world. Those of someone else's server are known only once it runs."""
    if isinstance(world := scenario.world, str):
        return tool_specs(load_world(world), True)
    if not world.recorded:
        return {}
    from mock_mcp.upstream.logged import logged_recording  # with the MCP SDK, which is slow to import

    return {spec.listing["name"]: spec for spec in logged_recording(world).tools}
