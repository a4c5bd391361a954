"""Plan cases, from a table or from the references of scenarios."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path

from mock_mcp.errors import BadInput
from mock_mcp.events import Json, ToolCall
from mock_mcp.instance import tool_specs
from mock_mcp.loading import load_world
from sim.episode.record import Episode, ModelCall
from sim.golden.cases import GoldenCase, GoldenTurn, Recorded
from sim.golden.layouts import PLANS
from sim.golden.plan_syntax import spelled, steps_of, structure
from sim.golden.tables import Problems, Row, Table, read_all
from sim.scenario.model import Scenario, TurnExpect
from sim.text.display import shown

Tools = dict[str, Json]
"""By name: `description` and `parameters`."""


def parameters_of(case: GoldenCase) -> dict[str, dict[str, Json]]:
    """Of the tools that the expected plan names."""
    plan = "\n".join(case.turns[0].plan)
    return {
        name: tool["parameters"].get("properties", {}) for name, tool in case.tools.items() if name in plan
    }


def _case(row: Row, tools: Tools, results: Sequence[str] = ()) -> GoldenCase:
    name, plan = row.text("case_id", needed=True), steps_of(row.text("expected_plan", needed=True))
    request, prediction = row.text("request", needed=True), row.text("prediction")
    return GoldenCase(
        id=name,
        labels={"session_id": row.given("session_id") or name},
        turns=[
            GoldenTurn(row, row.whole("turn_index") or 1, request, TurnExpect(), plan=plan, results=results)
        ],
        history=row.text("context"),
        recorded={"candidate": Recorded(prediction, None, None, None)} if prediction else {},
        tools=_row_tools(row) or tools,
    )


def table_cases(
    *sources: str | Path, tables: Sequence[str] = (), world: str = "securities", calls_only: bool = True
) -> tuple[list[GoldenCase], list[str]]:
    """A case for each row, and notes on what was not read.

    Without `calls_only`, an expected plan may be prose, for the exact and meaning graders.
    """
    problems, cases, default = Problems(), dict[str, GoldenCase](), _world_tools(world)
    found, notes = read_all(sources, [PLANS], problems, tables)
    for row in (row for table in found for row in table.rows):
        case = _case(row, default)
        if cases.setdefault(case.id, case) is not case:
            row.problem("case_id", f"{case.id} is the id of an earlier row too; change one")
        for step in case.turns[0].plan if calls_only else ():
            try:
                structure(step, parameters_of(case))
            except ValueError as error:
                row.problem("expected_plan", f'{shown(step, 60)}: {error}; write tool(name="value")')
    problems.raise_any()
    if not cases:
        raise BadInput(f"{found[0].place}: there are no rows below the header")
    return list(cases.values()), notes


def scenario_cases(scenarios: Sequence[Scenario]) -> tuple[list[GoldenCase], list[str]]:
    """A case for each turn whose reference calls a tool, and why any scenario gave none.

    A reference reads arguments from earlier results, so it is played once, with no faults, to fill them.
    """
    from sim.runs.run import run

    def playable(scenario: Scenario) -> bool:
        mock = isinstance(scenario.world, str) and not scenario.user
        return mock and all(turn.reference for turn in scenario.turns)

    calm = [scenario.model_copy(update={"faults": []}) for scenario in scenarios if playable(scenario)]
    cases: list[GoldenCase] = []
    with tempfile.TemporaryDirectory() as folder:
        for episode in run(calm, agent="naive", out=folder).episodes() if calm else ():
            cases += _episode_cases(episode) if episode.verdict == "pass" else []
    given = {case.labels["session_id"] for case in cases}
    left = [scenario.id for scenario in scenarios if scenario.id not in given]
    why = "a plan needs a mock world, and a reference that calls a tool and passes with no faults"
    if not cases:
        raise BadInput(f"{', '.join(left[:10])}: {why}")
    return cases, [f"Left out, as {why}: {', '.join(left)}"] if left else []


def _episode_cases(episode: Episode) -> list[GoldenCase]:
    cases, name, tools = [], episode.scenario.id, _world_tools(str(episode.scenario.world))
    columns = [*PLANS.required, *PLANS.optional]
    table = Table(PLANS, name, name, columns, {column: at for at, column in enumerate(columns)}, Problems())
    context = [f"{message.role}: {message.text}" for message in episode.scenario.history]
    for number, exchange in enumerate(episode.exchanges(), 1):
        steps: list[str] = []
        returned: list[list[object]] = []
        for event in exchange.events:
            if isinstance(event, ModelCall) and event.reply and (calls := event.reply.calls):
                steps.append(
                    spelled([(call.name, call.args) for call in calls if isinstance(call.args, dict)])
                )
                returned.append([])
            elif isinstance(event, ToolCall) and returned:
                returned[-1].append(event.result)
        results = [json.dumps(each[0] if len(each) == 1 else each, ensure_ascii=False) for each in returned]
        if steps:
            cells = [
                f"{name}.{number}",
                exchange.user.text,
                "\n".join(steps),
                name,
                str(number),
                "\n".join(context),
            ]
            cases.append(_case(Row(table, number, cells), tools, results))
        done = [f"{step}\nresult: {result}" for step, result in zip(steps, results, strict=True)]
        context += [f"user: {exchange.user.text}", *done, f"assistant: {exchange.answer}"]
    return cases


def _world_tools(world: str) -> Tools:
    return {name: _tool(spec.listing) for name, spec in tool_specs(load_world(world), True).items()}


def _row_tools(row: Row) -> Tools:
    """A JSON list of schemas, as MCP, OpenAI or Anthropic write them."""
    try:
        listed = [each.get("function", each) for each in json.loads(row.text("tools") or "[]")]
        return {str(listing["name"]): _tool(listing) for listing in listed}
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        row.problem(
            "tools", 'not a JSON list of tools, each with "name" and "parameters"; mend it, or empty it'
        )
        return {}


def _tool(listing: Json) -> Json:
    schema = listing.get("parameters") or listing.get("inputSchema") or listing.get("input_schema") or {}
    properties = {name: dict(each) for name, each in schema.get("properties", {}).items()}
    return {"description": listing.get("description", ""), "parameters": schema | {"properties": properties}}
