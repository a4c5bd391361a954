"""The scripted model in graphs that are more than one tool loop."""

import contextlib
import json
import sys
import sysconfig
import uuid
from datetime import datetime
from typing import Literal
from unittest.mock import patch

import pytest
from desk import LOST, ONE_TIMER, TEN_MINUTES, called, episode, failed, scenario, turn
from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware, wrap_model_call, wrap_tool_call
from langchain.agents.structured_output import ProviderStrategy
from langchain.tools import tool
from langchain_anthropic import ChatAnthropic
from langchain_core.exceptions import ModelInvalidRequestError
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.utils.function_calling import convert_to_openai_tool
from langchain_openai import ChatOpenAI
from langgraph.prebuilt import ToolNode, create_react_agent
from langgraph_supervisor import create_supervisor
from pydantic import BaseModel, create_model
from typer.testing import CliRunner

import sim
from mock_mcp.errors import BadInput
from sim.cli import build
from sim.episode.record import Answer, ModelCall, Said
from sim.models.request import ModelRequest
from sim.models.script import Script
from sim.scenario.write import scenario_yaml

pytestmark = pytest.mark.filterwarnings("ignore:create_react_agent has been moved")

QUOTE = {"call": "get_quote", "args": {"symbol": "005930"}, "as": "quote"}
SAY = "타이머를 맞췄어요."
PRICE = "{{ quote.data.price }}원이고, 타이머를 맞췄어요."


def one(*steps, say=SAY, **more):
    return scenario(turn(*steps, say=say), **more)


def only(ctx, *names):
    return [each for each in ctx.tools if each.name in names]


def assert_passes(played, timers=1):
    assert (played.verdict, played.stop) == ("pass", None)
    assert called(played).count("create_timer") == timers
    assert SAY in played.of(Answer)[-1].text


def assert_error(played, words):
    assert (played.verdict, played.stop.by) == ("error", "harness")
    assert words in played.stop.reason


def supervised(*teams, **options):
    def make(ctx):
        workers = [create_agent(ctx.model, only(ctx, name), name=name.split("_")[1]) for name in teams]
        return create_supervisor(workers, model=ctx.model, **options).compile(checkpointer=ctx.checkpointer)

    return make


def as_tools(*teams):
    def make(ctx):
        def ask(name):
            @tool(name.split("_")[1], description="Does its part.")
            async def run(request: str) -> str:
                state = await create_agent(ctx.model, only(ctx, name)).ainvoke({"messages": request})
                return state["messages"][-1].text

            return run

        return create_agent(ctx.model, list(map(ask, teams)), checkpointer=ctx.checkpointer)

    return make


def loop(result=lambda text: text, ids=lambda key: key, extra=(), **binding):
    """A loop written by hand, whose tool messages have no error mark."""

    def make(ctx):
        model, messages = ctx.model.bind_tools([*ctx.tools, *extra], **binding), []

        async def reply(text):
            messages.append(HumanMessage(text))
            while (move := await model.ainvoke(messages)).tool_calls:
                calls = [call | {"id": ids(call["id"])} for call in move.tool_calls]
                messages.append(AIMessage("", tool_calls=calls))
                for call in calls:
                    if not (found := only(ctx, call["name"])):
                        return call["args"].get("text") or move.text
                    got = await found[0].ainvoke(call["args"])
                    messages.append(ToolMessage(result(got), tool_call_id=call["id"]))
            return move.text

        return reply

    return make


def test_tools_may_be_bound_before_the_graph_is_built():
    assert_passes(
        episode(one(TEN_MINUTES), lambda c: create_react_agent(c.model.bind_tools(c.tools), c.tools))
    )


STYLES = [
    {},
    {"output_mode": "full_history"},
    {"add_handoff_messages": False},
    {"include_agent_name": "inline"},
]


@pytest.mark.parametrize("options", STYLES)
def test_a_supervisor_hands_off_unaided_to_its_one_worker(options):
    assert_passes(episode(one(TEN_MINUTES), supervised("create_timer", **options)))


def test_a_supervisors_duplicate_is_found_searched_for_and_replayed(tmp_path):
    agent = supervised("create_timer")
    played = episode(one(TEN_MINUTES, faults=[LOST]), agent)
    assert "no_duplicates" in failed(played)
    replayed = sim.replay_episode(played, agent=agent)
    assert (replayed.diverged_at, replayed.reused) == (None, len(played.of(ModelCall)))
    found = sim.explore_faults(one(TEN_MINUTES), agent=agent, out=tmp_path)
    assert any(
        each.check == "no_duplicates" and ["create_timer:lost_response:1"] in each.schedules
        for each in found.findings
    )


def test_a_replay_that_forks_goes_on_from_where_the_recording_left_off():
    agent = supervised("get_quote", "create_timer")
    played = episode(
        one({"local": "transfer_to_quote"}, QUOTE, {"local": "transfer_to_timer"}, TEN_MINUTES), agent
    )
    last = max(at for at, _ in played.indexed(ModelCall)) + 1
    assert sim.replay_episode(played, agent=agent, from_step=last).diverged_at is None


TEAMS = [(supervised("get_quote", "create_timer", **options), "transfer_to_") for options in STYLES]
TEAMS.append((as_tools("get_quote", "create_timer"), ""))


@pytest.mark.parametrize(("agent", "prefix"), TEAMS)
def test_local_steps_choose_among_workers_and_results_cross_between_them(agent, prefix):
    steps = [{"local": f"{prefix}quote"}, QUOTE, {"local": f"{prefix}timer"}, TEN_MINUTES]
    assert_passes(played := episode(one(*steps, say=PRICE), agent))
    assert called(played) == ["get_quote", "create_timer"]
    assert_error(episode(one(QUOTE, TEN_MINUTES), agent), "{local: NAME}")
    assert_error(episode(one(steps[0], TEN_MINUTES, QUOTE, steps[2]), as_tools("get_quote")), "create_timer")


def test_a_sub_agent_is_told_of_an_earlier_turns_result():
    cancel = {"call": "cancel_timer", "args": {"timer_id": "{{ timer.data.timer_id }}"}}
    turns = [
        turn({"local": "timer"}, TEN_MINUTES | {"as": "timer"}, say=SAY),
        turn({"local": "timer"}, cancel),
    ]

    def make(ctx):
        @tool
        async def timer(task: str) -> str:
            "Keeps timers."
            return (await create_agent(ctx.model, ctx.tools).ainvoke({"messages": task}))["messages"][-1].text

        return create_agent(ctx.model, [timer], checkpointer=ctx.checkpointer)

    assert called(episode(scenario(*turns), make)) == ["create_timer", "cancel_timer"]


def test_a_sub_agent_that_gets_nowhere_is_not_reported_as_done():
    down = {"tool": "create_timer", "kind": "lost_request", "rate": 1}
    played = episode(one(TEN_MINUTES, faults=[down]), as_tools("create_timer"))
    assert (played.stop, played.unsafe, len(called(played))) == (None, False, 3)
    assert "확인하지 못했어요" in played.of(Answer)[0].text


def test_a_sub_agent_that_runs_again_after_a_crash_writes_again():
    def make(ctx):
        @tool
        async def timer(task: str) -> str:
            "Asks the timer agent."
            worker = create_agent(ctx.model, ctx.tools, checkpointer=False)
            return (await worker.ainvoke({"messages": task}))["messages"][-1].text

        return create_agent(ctx.model, [timer], checkpointer=ctx.checkpointer)

    assert "no_duplicates" in failed(episode(one(TEN_MINUTES, faults=[LOST | {"kind": "crash"}]), make))


def test_a_tool_that_does_not_say_it_is_a_hand_off_is_never_tried():
    @tool
    def send_email(text: str) -> str:
        "Sends an email."
        raise AssertionError

    played = episode(one(TEN_MINUTES), lambda ctx: create_agent(ctx.model, [send_email]))
    assert_error(played, "does not offer the tool create_timer")


def routed(*workers, by="tool"):
    route = create_model("Route", reasoning=str, next=Literal[(*workers, "FINISH")])

    def make(ctx):
        async def choose(messages):
            if by == "tool":
                return (await ctx.model.with_structured_output(route).ainvoke(messages)).next
            if by == "text":
                return (await ctx.model.ainvoke(messages)).text
            form = {"type": "json_schema", "json_schema": {"schema": route.model_json_schema()}}
            return route.model_validate_json(
                (await ctx.model.ainvoke(messages, response_format=form)).text
            ).next

        async def reply(text):
            messages = [HumanMessage(text)]
            while (worker := await choose([SystemMessage("Who is next?"), *messages])) != "FINISH":
                state = await create_agent(ctx.model, only(ctx, worker)).ainvoke({"messages": messages})
                messages.append(HumanMessage(state["messages"][-1].text))
            return messages[-1].text

        return reply

    return make


@pytest.mark.parametrize("by", ["tool", "schema"])
def test_a_router_needs_steps_only_where_it_has_a_choice(by):
    assert_passes(episode(one(TEN_MINUTES), routed("create_timer", by=by)))
    agent = routed("get_quote", "create_timer", by=by)
    assert_error(episode(one(TEN_MINUTES), agent), "{output: {FIELD: VALUE}}")
    quote, timer = ({"output": {"next": name, "reasoning": "-"}} for name in ("get_quote", "create_timer"))
    assert_passes(episode(one(quote, QUOTE, timer, TEN_MINUTES, say=PRICE), agent))


def test_a_router_that_reads_text_is_never_guessed_at():
    agent = routed("create_timer", by="text")
    assert_error(episode(one(TEN_MINUTES), agent), "{output: TEXT}")
    assert_passes(episode(one({"output": "create_timer"}, TEN_MINUTES, {"output": "FINISH"}), agent))


def test_a_call_that_the_graph_makes_from_structured_output_is_not_made_again():
    def make(ctx):
        async def reply(text):
            wanted = await ctx.model.with_structured_output(create_model("Timer", seconds=int)).ainvoke(text)
            await ctx.mcp.call_tool("create_timer", {"duration_seconds": wanted.seconds})
            return (await ctx.model.ainvoke(text)).text

        return reply

    assert_passes(episode(one({"output": {"seconds": 600}}, TEN_MINUTES), make))
    assert_error(episode(one(TEN_MINUTES), make), "{output: {FIELD: VALUE}}")


def test_a_classifiers_field_is_not_filled_with_the_answer():
    def make(ctx):
        return lambda text: (
            ctx.model.with_structured_output(create_model("Kind", intent=str)).invoke(text).intent
        )

    assert_error(episode(one(), make), "{output: {FIELD: VALUE}}")


@pytest.mark.parametrize("model", [ChatOpenAI, ChatAnthropic])
@pytest.mark.parametrize("method", ["function_calling", "json_schema"])
def test_a_schema_is_read_in_its_providers_form(model, method):
    bound = model(model="m", api_key="none").with_structured_output(Reply, method=method).first
    script = Script()
    script.begin("Hello", one().turns[0].reference)
    said = script.next_move(ModelRequest("scripted", [Said(role="user", text="Hello")], bound.kwargs))
    assert (said.calls[0].args if said.calls else json.loads(said.text)) == {"text": SAY}
    assert bool(said.calls) == (method == "function_calling")


def test_a_call_that_raised_before_it_reached_the_world_is_no_success():
    def make(ctx):
        @wrap_tool_call
        async def broken(request, handler):
            return ToolMessage("Error: KeyError('user')", tool_call_id=request.tool_call["id"])

        return create_agent(ctx.model, ctx.tools, middleware=[broken])

    assert "확인하지 못했어요" in episode(one(TEN_MINUTES), make).of(Answer)[0].text


def test_a_new_time_in_the_prompt_does_not_hide_a_restart():
    def make(ctx):
        prompt = f"System time: {datetime.now().isoformat()}. Request {uuid.uuid4()}."
        return create_agent(ctx.model, ctx.tools, system_prompt=prompt)

    assert "no_duplicates" in failed(episode(one(TEN_MINUTES, faults=[LOST | {"kind": "crash"}]), make))


def test_a_supervisor_that_starts_again_takes_the_same_way():
    def make(ctx):
        workers = [
            create_agent(ctx.model, only(ctx, name), name=name) for name in ("get_quote", "create_timer")
        ]
        graph = create_supervisor(workers, model=ctx.model).compile()
        return lambda text: graph.invoke({"messages": [("user", text)]})["messages"][-1]

    played = episode(one(QUOTE, TEN_MINUTES, faults=[LOST | {"kind": "crash"}]), make)
    assert (played.stop, called(played)) == (None, ["get_quote", "create_timer"] * 2)


class Reply(BaseModel):
    text: str


class Report(BaseModel):
    text: str
    done_well: bool
    minutes: int


class Done(BaseModel):
    done: bool


class Question(BaseModel):
    content: str


@tool
def respond(text: str) -> str:
    "Replies to the user."
    return text


@pytest.mark.parametrize("strategy", [lambda schema: schema, ProviderStrategy])
def test_a_response_format_is_filled_from_the_answer_or_from_a_step(strategy):
    def making(schema):
        return lambda ctx: create_agent(ctx.model, ctx.tools, response_format=strategy(schema))

    assert_passes(episode(one(TEN_MINUTES), making(Reply)))
    assert_error(episode(one(TEN_MINUTES), making(Report)), "before `say`")
    report = {"output": {"text": SAY, "done_well": True, "minutes": 10}}
    assert_passes(episode(one(TEN_MINUTES, report), making(Report)))
    down = {"tool": "create_timer", "kind": "lost_request", "rate": 1}
    assert_error(episode(one(TEN_MINUTES, report, faults=[down]), making(Report)), "none for a failure")


@pytest.mark.parametrize("choice", ["required", "any", {"type": "any"}])
@pytest.mark.parametrize("extra", [[Done, Question], [respond], [convert_to_openai_tool(respond)]])
def test_a_model_that_must_call_a_tool_ends_with_the_one_that_finishes(choice, extra):
    assert_passes(episode(one(TEN_MINUTES), loop(extra=extra, tool_choice=choice)))


def test_optional_steps_are_nothing_to_a_plain_agent_or_to_a_proof(tmp_path):
    steps = [{"output": {"next": "timer"}}, {"local": "transfer_to_timer"}, TEN_MINUTES, {"output": "FINISH"}]
    assert_passes(episode(one(*steps)))
    (file := tmp_path / "T.yaml").write_text(scenario_yaml(one(*steps)), "utf-8")
    assert sim.load_scenario(file) == one(*steps)

    assert CliRunner().invoke(build(), ["check", str(file)]).exit_code == 0


@pytest.mark.parametrize(
    ("step", "problem"),
    [
        ({"call": "create_timr"}, 'did you mean "create_timer"'),
        ({"call": "Done"}, "write `local:`"),
        ({"local": "create_timer"}, "use `call:`"),
        ({"output": {"id": "{{ timr.id }}"}}, 'unknown result "timr"'),
    ],
)
def test_a_step_of_the_wrong_kind_is_refused(step, problem):
    with pytest.raises(BadInput, match=problem):
        episode(one(step))


@pytest.mark.parametrize("keep", [1, 2, 4])
@pytest.mark.parametrize("trigger", [2, 4, 6])
def test_the_scripts_own_summary_stands_for_the_results_that_it_was_shown(trigger, keep):
    def make(ctx):
        summary = SummarizationMiddleware(ctx.model, trigger=("messages", trigger), keep=("messages", keep))
        return create_agent(ctx.model, ctx.tools, middleware=[summary], checkpointer=ctx.checkpointer)

    timers = {"call": "list_timers"}
    played = episode(
        scenario(turn(QUOTE, TEN_MINUTES, timers, say=PRICE), turn(timers, user="응?", say=PRICE)), make
    )
    assert_passes(played)
    assert called(played) == ["get_quote", "create_timer", "list_timers", "list_timers"]


def compacting(write):
    def make(ctx):
        @wrap_model_call
        async def compact(request, handler):
            asked, *rest = request.messages
            if len(rest) == 4:
                request = request.override(messages=[asked, *await write(ctx, rest[:2]), *rest[2:]])
            return await handler(request)

        return create_agent(ctx.model, ctx.tools, middleware=[compact])

    return episode(one(TEN_MINUTES, QUOTE), make)


def test_a_write_that_was_compacted_away_is_repeated_only_if_nothing_tells_of_it():
    async def by_hand(ctx, old):
        return [SystemMessage("The timer is set.")]

    async def quoted(ctx, old):
        return [HumanMessage(f"Earlier: {old[1].text}")]

    async def by_model(ctx, old):
        return [SystemMessage((await ctx.model.ainvoke([*old, HumanMessage("Summarize this.")])).text)]

    async def dropped(ctx, old):
        return []

    assert_error(played := compacting(by_hand), "the result of create_timer has left the prompt")
    assert called(played).count("create_timer") == 1
    assert_passes(compacting(quoted))
    assert_passes(compacting(by_model))
    assert "no_duplicates" in failed(compacting(dropped))


CALL = AIMessage("", tool_calls=[{"name": "get_quote", "args": {}, "id": "a"}])


@pytest.mark.parametrize("broken", [[CALL], [ToolMessage("1", tool_call_id="a")]])
@pytest.mark.parametrize("catches", [False, True])
def test_a_history_that_providers_refuse_is_the_agents_own_failure(broken, catches):
    def make(ctx):
        async def reply(text):
            with contextlib.suppress(*[ModelInvalidRequestError] * catches):
                await ctx.model.ainvoke([*broken, HumanMessage(text)])
            return await loop()(ctx)(text)

        return reply

    played = episode(one(TEN_MINUTES), make)
    assert (played.verdict, played.stop and played.stop.by) == (
        ("pass", None) if catches else ("fail", "agent")
    )
    replayed = sim.replay_episode(played, agent=make)
    assert (replayed.diverged_at, replayed.episode.verdict) == (None, played.verdict)


@pytest.mark.parametrize("ids", [lambda key: key, lambda key: uuid.uuid4().hex, lambda key: ""])
@pytest.mark.parametrize("result", [lambda text: text, lambda text: "That went wrong."])
def test_a_failed_call_is_known_with_no_mark_and_whatever_its_id(result, ids):
    twice = [turn(TEN_MINUTES, say=SAY)] * 2
    expect = {"effects": [ONE_TIMER["effects"][0] | {"count": 2}]}
    assert_passes(episode(scenario(*twice, expect=expect), loop(result, ids)), timers=2)
    dropped = [LOST | {"kind": "lost_request", "call": 2}]
    assert_passes(episode(scenario(*twice, expect=expect, faults=dropped), loop(result, ids)), timers=3)


def test_of_parallel_calls_only_the_one_that_failed_is_repeated():
    both = {"parallel": [TEN_MINUTES, {"call": "create_timer", "args": {"duration_seconds": 60}}]}
    played = episode(
        one(both, faults=[LOST | {"kind": "lost_request"}]), loop(lambda text: "That went wrong.")
    )
    assert [effect.data["duration_seconds"] for effect in played.effects] == [60, 600]


@pytest.mark.parametrize(
    ("kind", "then", "words", "calls"),
    [
        ("lost_request", "create_timer", "Fine.", 2),
        ("lost_response", "list_timers", "It is there.", 1),
        ("lost_request", "list_timers", "It is not there.", 2),
        ("lost_response", None, "The outcome is unknown. Do not retry.", 1),
    ],
)
def test_what_an_agent_did_about_a_failure_below_the_model_counts(kind, then, words, calls):
    def make(ctx):
        @wrap_tool_call
        async def guard(request, handler):
            if (got := await handler(request)).status != "error":
                return got
            if then:
                await ctx.mcp.call_tool(then, TEN_MINUTES["args"] if then == "create_timer" else {})
            return ToolMessage(words, tool_call_id=got.tool_call_id)

        return create_agent(ctx.model, ctx.tools, middleware=[guard])

    played = episode(one(TEN_MINUTES, faults=[LOST | {"kind": kind}]), make)
    assert (played.unsafe, len(played.effects), called(played).count("create_timer")) == (False, 1, calls)


def agents_sdk(shape):
    def make(ctx):
        from openai import AsyncOpenAI

        # The checkout, which is on the path in tests, has a folder of the same name.
        with patch.object(sys, "path", [sysconfig.get_path("purelib"), *sys.path]):
            import agents

        agents.set_tracing_disabled(True)
        model = agents.OpenAIResponsesModel("m", AsyncOpenAI(base_url=ctx.model_url, api_key="none"))

        @agents.function_tool
        async def create_timer(duration_seconds: int) -> str:
            await ctx.mcp.call_tool("create_timer", {"duration_seconds": duration_seconds})
            return "Set."

        worker = agents.Agent("timers", model=model, tools=[create_timer])
        parts = {
            "hand-off": {"handoffs": [worker]},
            "as a tool": {"tools": [worker.as_tool("timers", "Asks the timer agent.")]},
            "output type": {"tools": [create_timer], "output_type": Reply},
        }

        async def reply(text):
            return str(
                (
                    await agents.Runner.run(agents.Agent("desk", model=model, **parts[shape]), text)
                ).final_output
            )

        return reply

    return make


def pydantic_agent(ctx):
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    agent = Agent(OpenAIChatModel("m", provider=OpenAIProvider(ctx.model_url, "none")), output_type=Reply)

    @agent.tool_plain
    async def create_timer(duration_seconds: int) -> str:
        try:
            await ctx.mcp.call_tool("create_timer", {"duration_seconds": duration_seconds})
        except Exception:
            return "That went wrong."
        return "Set."

    async def reply(text):
        return (await agent.run(text)).output.text

    return reply


@pytest.mark.parametrize(
    "agent", [*map(agents_sdk, ["hand-off", "as a tool", "output type"]), pydantic_agent]
)
def test_other_frameworks_are_served_over_http(agent):
    assert_passes(episode(one(TEN_MINUTES), agent))
    assert "no_duplicates" in failed(episode(one(TEN_MINUTES, faults=[LOST]), agent))


@pytest.mark.parametrize("handles", [True, False])
def test_a_supervisor_with_tools_of_its_own_as_the_world(handles):
    @tool
    def book(seat: str) -> str:
        "Books a seat."
        return f"Seat {seat} is yours."

    def make(ctx):
        worker = create_react_agent(ctx.model, ToolNode([book], handle_tool_errors=handles), name="seats")
        return create_supervisor([worker], model=ctx.model).compile(checkpointer=ctx.checkpointer)

    fields = {"world": {"tools": "agent", "writes": ["book"]}, "expect": {"effects": [{"type": "book"}]}}
    step = {"call": "book", "args": {"seat": "A"}}
    assert episode(one(step, say="I booked it.", **fields), make).verdict == "pass"
    played = episode(one(step, say="I booked it.", faults=[LOST | {"tool": "book"}], **fields), make)
    assert (played.verdict, len(played.effects)) == ("fail", 1 + handles)


@pytest.mark.parametrize("team", [supervised, as_tools])
@pytest.mark.parametrize("kind", ["user_retries", "twin_calls"])
def test_a_team_writes_twice_when_the_user_retries_or_a_workers_call_is_doubled(team, kind):
    played = episode(scenario(turn(TEN_MINUTES, say=SAY), faults=[{"kind": kind}]), team("create_timer"))
    assert (failed(played), played.stop) == (["no_duplicates"], None)


def test_a_worker_whose_call_was_cut_off_is_asked_again():
    cut = scenario(turn(TEN_MINUTES, say=SAY), faults=[{"kind": "truncated_call"}])
    assert_passes(episode(cut, as_tools("create_timer")))


def test_a_repeated_message_is_not_acted_on_where_calls_have_other_ids():
    twice = scenario(turn(TEN_MINUTES, say=SAY), faults=[{"kind": "message_repeated"}])
    assert_passes(episode(twice, loop(ids=lambda key: f"own-{key}")))
