"""An agent's own LangChain tools: served by a mock world, run as the world, or left to run and shown."""

import json
import sqlite3
import sys
from types import SimpleNamespace
from typing import Annotated

import httpx
import pytest
from desk import LOST, TEN_MINUTES, called, episode, episodes, failed, scenario, turn
from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import BaseTool, InjectedToolCallId, StructuredTool, Tool, ToolException, tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt
from pydantic import BaseModel

import sim
from mock_mcp.kinds import KINDS
from sim.episode.record import LocalCall
from sim.models.langchain_models import ScriptedModel

RAN = []
NOTE = {"call": "add_note", "args": {"text": "milk"}}
ONE_NOTE = {"effects": [{"type": "add_note", "where": {"text": "milk"}}]}


@pytest.fixture(autouse=True)
def _nothing_has_run():
    RAN.clear()


def agent(*tools, retries=False):
    middleware = [ToolRetryMiddleware(initial_delay=0, jitter=False)] if retries else []
    return create_agent(ScriptedModel(), tools, middleware=middleware)


def notes(*turns, world=(), **more):
    own = {"tools": "agent", "writes": ["add_*"], **dict(world)}
    return scenario(*turns or [turn(NOTE)], world=own, **{"expect": ONE_NOTE} | more)


def in_a_node(node):
    return StateGraph(MessagesState).add_node("node", node).add_edge(START, "node").compile()


@tool("create_timer")
def sync_timer(duration_seconds: int, loud: bool = True, label: str | None = None) -> str:
    """Starts a timer."""
    RAN.append("timer")


@tool("create_timer")
async def async_timer(duration_seconds: int) -> dict:
    """Starts a timer."""
    RAN.append("timer")


class ClassTimer(BaseTool):
    name: str = "create_timer"
    description: str = "Starts a timer."

    def _run(self, duration_seconds: int):
        RAN.append("timer")


@tool
def add_note(text: str) -> dict:
    """Adds a note."""
    RAN.append(text)
    return {"id": len(RAN), "text": text}


@tool
async def count_notes() -> dict:
    """Counts the notes."""
    return {"count": len(RAN)}


@pytest.mark.parametrize("timer", [sync_timer, async_timer, ClassTimer()])
def test_a_tool_with_a_worlds_name_is_served_by_the_world(timer):
    assert episode(scenario(), agent(timer)).verdict == "pass"
    assert failed(episode(scenario(faults=[LOST]), agent(timer, retries=True))) == ["no_duplicates"]
    assert not RAN


def test_a_fault_raises_and_the_graph_decides_what_follows():
    played = episode(scenario(faults=[LOST]), agent(sync_timer))
    assert "TimeoutError" in played.stop.reason and played.stop.by == "agent" and len(played.effects) == 1


@pytest.mark.parametrize(
    ("kind", "raises", "expected"),
    [
        ("lost_request", {}, TimeoutError),
        ("disconnect", {}, ConnectionError),
        ("unavailable", {}, ConnectionError),
        ("garbled_response", {}, ValueError),
        ("error_after_commit", {}, RuntimeError),
        ("lost_response", {"lost_*": {"type": "httpx.ReadTimeout", "text": "read"}}, httpx.ReadTimeout),
        ("rate_limit", {"*": {"type": "httpx.HTTPStatusError", "text": "read"}}, httpx.HTTPStatusError),
        ("not_found", {"not_found": {"type": "KeyError"}, "*": {"type": "OSError"}}, KeyError),
    ],
)
@pytest.mark.parametrize("own", [True, False])
def test_the_exception_is_a_network_clients_or_the_scenarios(kind, raises, expected, own):
    caught = []

    def node(state):
        try:
            add_note.invoke(NOTE["args"]) if own else sync_timer.invoke(TEN_MINUTES["args"])
        except Exception as error:
            caught.append(error)
        return {"messages": [AIMessage("I could not confirm it.")]}

    episode((notes if own else scenario)(faults=[{"kind": kind}], raises=raises), in_a_node(node))
    assert [type(error) for error in caught] == [expected]
    assert ("read" in str(raises)) == (str(caught[0]) == "read")


def test_an_exception_that_does_not_exist_is_not_the_agents_failure():
    played = episode(scenario(faults=[LOST], raises={"*": {"type": "antigravity.Oops"}}), agent(sync_timer))
    assert played.verdict == "error" and "antigravity.Oops" in played.stop.reason


def test_a_tools_own_error_handling_takes_the_fault():
    timer = sync_timer.model_copy(update={"handle_tool_error": True})
    raises = {"*": {"type": f"{ToolException.__module__}.ToolException"}}
    assert failed(episode(scenario(faults=[LOST], raises=raises), agent(timer))) == ["no_duplicates"]


@pytest.mark.parametrize("through", ["mcp", "tools", "inner"])
def test_a_wrapper_of_the_same_name_runs_and_its_call_counts_once(through):
    def make(ctx):
        @tool
        async def create_timer(duration_seconds: int) -> str:
            """Starts a timer."""
            RAN.append("wrapper")
            return str(await inner({"duration_seconds": duration_seconds}))

        inner = {
            "mcp": lambda args: ctx.mcp.call_tool("create_timer", args),
            "tools": next(each for each in ctx.tools if each.name == "create_timer").ainvoke,
            "inner": async_timer.ainvoke,
        }[through]
        return create_agent(ctx.model, [create_timer])

    played = episode(scenario(), make)
    assert (played.verdict, called(played), RAN) == ("pass", ["create_timer"], ["wrapper"])


def test_a_real_function_that_can_see_a_namesake_is_no_wrapper():
    class Kitchen:
        def __init__(self):
            self.tools = self.new_tools()

        def new_tools(self):
            return [StructuredTool.from_function(self.create_timer)]

        def create_timer(self, duration_seconds: int):
            """Starts a timer."""
            RAN.append(self.client.run())

    @tool
    def create_timer(duration_seconds: int):
        """Starts a timer."""
        return sync_timer.func(duration_seconds)

    for timer in (*Kitchen().new_tools(), create_timer):
        assert episode(scenario(), agent(timer)).verdict == "pass" and not RAN


def test_a_wrapper_may_be_wrapped_by_its_like():
    def wrapped(inner):
        @tool
        def create_timer(duration_seconds: int):
            """Starts a timer."""
            RAN.append("wrapper")
            return inner.invoke({"duration_seconds": duration_seconds})

        return create_timer

    assert episode(scenario(), agent(wrapped(wrapped(sync_timer)))).verdict == "pass"
    assert RAN == ["wrapper"] * 2


def test_an_approval_inside_a_function_that_never_runs_is_not_held_against_the_agent():
    @tool
    def create_timer(duration_seconds: int):
        """Starts a timer."""
        return interrupt("Start it?")

    played = episode(scenario(turn(TEN_MINUTES, approvals=[{"tool": "create_timer"}])), agent(create_timer))
    assert (played.verdict, played.effects) == ("error", []) and "tools: agent" in played.stop.reason


def test_a_plain_function_with_a_worlds_name_is_stopped_before_it_runs():
    def jot_down(text: str):
        """Adds a note."""
        RAN.append(text)

    def node(state):
        call = ScriptedModel().bind_tools([jot_down]).invoke(state["messages"]).tool_calls[0]
        return {"messages": [AIMessage(str(jot_down(**call["args"])))]}

    expect = {"effects": [{"type": "jot_down"}]}
    talk = notes(turn(NOTE | {"call": "jot_down"}), world={"writes": ["jot_*"]}, expect=expect)
    played = episode(talk, in_a_node(node))
    assert (played.verdict, RAN) == ("error", []) and "no LangChain tool" in played.stop.reason


class Timer(BaseModel):
    duration_seconds: int


def uses_its_result(returns, read):
    def create_timer(duration_seconds: int) -> returns:
        """Starts a timer."""
        return Timer(duration_seconds=duration_seconds)

    timer = tool(create_timer)
    return in_a_node(lambda state: {"messages": [AIMessage(str(read(timer.invoke(TEN_MINUTES["args"]))))]})


@pytest.mark.parametrize("returns", [Timer, dict, dict[str, str] | None])
def test_the_agents_code_gets_a_worlds_data_as_the_tools_return_type(returns):
    graph = uses_its_result(returns, lambda timer: (type(timer) is Timer, dict(timer)["duration_seconds"]))
    assert episode(scenario(), graph).exchanges()[0].answer == str((returns is Timer, 600))


def test_data_that_does_not_fit_the_return_type_is_not_the_agents_failure():
    played = episode(scenario(), uses_its_result(list[int], sum))
    assert played.verdict == "error" and "return type" in played.stop.reason


def test_a_replay_makes_an_object_again_from_the_return_type():
    graph = uses_its_result(Timer, lambda timer: timer.duration_seconds)
    expect = {"effects": [{"type": "create_timer"}]}
    played = episode(notes(turn(TEN_MINUTES), world={"writes": ["create_*"]}, expect=expect), graph)
    again = sim.replay_episode(played, agent=graph)
    assert (again.difference, again.episode.exchanges()[0].answer) == (None, "600")


def test_a_real_tool_that_only_reads_the_thread_id_is_no_wrapper():
    def make(ctx):
        @tool
        def create_timer(duration_seconds: int) -> str:
            """Starts a timer."""
            RAN.append(ctx.thread_id)

        return create_agent(ctx.model, [create_timer])

    assert episode(scenario(), make).verdict == "pass" and not RAN


@pytest.mark.parametrize("expect", [{"must_not_include": ["timer"]}, {"no_tool_call": True}])
def test_an_agent_that_never_reached_the_world_is_an_error_that_says_what_to_do(expect):
    def node(state):
        add_note.invoke(NOTE["args"])
        return {"messages": [AIMessage("10분 타이머를 맞췄어요.")]}

    played = episode(scenario(turn(expect=expect), expect={}), in_a_node(node))
    assert played.verdict == "error" and "tools: agent" in played.stop.reason
    assert [(call.tool, call.args, call.result) for call in played.of(LocalCall)] == [
        ("add_note", {"text": "milk"}, '{"id": 1, "text": "milk"}')
    ]


def test_a_local_tool_beside_the_world_runs_and_is_shown():
    def node(state):
        Tool("think", RAN.append, "Thinks.").invoke("hm")
        sync_timer.invoke(TEN_MINUTES["args"])
        return {"messages": [AIMessage("네.")]}

    played = episode(scenario(), in_a_node(node))
    assert (played.verdict, [call.tool for call in played.of(LocalCall)], RAN) == ("pass", ["think"], ["hm"])


@pytest.mark.parametrize(
    "kind", [name for name, kind in KINDS.items() if kind.strike and kind.applies_to("write")]
)
def test_own_functions_run_as_often_as_the_ledger_says_and_a_replay_runs_none(kind):
    played = episode(notes(faults=[{"kind": kind}]), agent(add_note, retries=True))
    assert (played.stop is not None) == (kind in ("user_stops", "message_overlaps"))  # a call has no result
    assert not played.unfired
    assert ["milk"] * len(played.effects) == RAN and bool(RAN) == (kind != "false_success")
    RAN.clear()
    again = sim.replay_episode(played, agent=agent(add_note, retries=True))
    assert (again.difference, again.episode.verdict, RAN) == (None, played.verdict, [])


def test_an_unlisted_tool_is_a_read_that_a_fault_can_spoil():
    talk = turn(
        NOTE, {"call": "count_notes", "as": "all"}, say="{{ all.count }}", expect={"must_include_all": ["1"]}
    )
    assert episode(notes(talk), agent(add_note, count_notes)).verdict == "pass"
    RAN.clear()
    lied = episode(notes(talk, faults=[{"kind": "wrong_value", "value": 7}]), agent(add_note, count_notes))
    assert lied.exchanges()[0].answer == "7"


def test_a_misspelt_write_is_refused_and_not_taken_for_a_read():
    talk = scenario(
        turn(NOTE, expect={"tools": ["add_note"]}),
        world={"tools": "agent", "writes": ["add_nots"]},
        expect={},
    )
    with pytest.raises(sim.BadInput, match='did you mean "add_note"'):
        episode(talk, agent(add_note))


def test_what_a_function_raises_returns_or_asks_is_the_same_in_a_replay():
    tries = []

    @tool
    def add_note(text: str, call_id: Annotated[str, InjectedToolCallId]) -> Command:
        """Adds a note."""
        if text == "soap":
            raise sqlite3.OperationalError("locked")
        interrupt({"name": "add_note", "args": {"text": text}})
        tries.append(text)
        return Command(update={"messages": [ToolMessage("added", tool_call_id=call_id)]})

    def graph():
        def node(state):
            call = {"type": "tool_call", "id": "1", "name": "add_note", "args": NOTE["args"]}
            try:
                add_note.invoke(call | {"args": {"text": "soap"}})
            except sqlite3.OperationalError:
                said = add_note.invoke(call).update["messages"][0]
            return {"messages": [AIMessage(said.content)]}

        return in_a_node(node)

    played = episode(notes(), graph())
    assert (played.verdict, played.exchanges()[0].answer, len(tries)) == ("pass", "added", 1)
    assert sim.replay_episode(played, agent=graph()).difference is None and len(tries) == 1


def test_calls_side_by_side_with_the_same_arguments_each_run_their_own_function():
    @tool
    async def add_note(text: str, call_id: Annotated[str, InjectedToolCallId]) -> str:
        """Adds a note."""
        RAN.append(call_id)
        return "added"

    episode(notes(turn({"parallel": [NOTE, NOTE]})), agent(add_note))
    assert len(RAN) == len(set(RAN)) == 2


def test_an_exception_keeps_its_name_and_its_words_in_a_replay():
    class Full(LookupError):
        pass

    for error in (KeyError("room"), Full("no space"), json.JSONDecodeError("cut", "{", 1)):

        @tool
        def add_note(text: str):
            """Adds a note."""
            raise RAN[0]

        RAN[:] = [error]
        played = episode(notes(), agent(add_note, retries=True))
        assert sim.replay_episode(played, agent=agent(add_note, retries=True)).difference is None


def test_a_command_that_a_replay_cannot_make_again_is_not_the_agents_failure():
    @tool
    def add_note(text: str) -> Command:
        """Adds a note."""
        return Command(update={"timer": Timer(duration_seconds=5)})

    def node(state):
        return {"messages": [AIMessage(str(add_note.invoke(NOTE["args"]).update["timer"].duration_seconds))]}

    played = episode(notes(), in_a_node(node))
    again = sim.replay_episode(played, agent=in_a_node(node))
    assert (played.verdict, again.episode.verdict) == ("pass", "error")


@pytest.mark.parametrize("name", ["transfer_money", "transfer_to_savings", "transfer_to_billing"])
def test_moving_money_is_no_hand_off(name):
    def pay(amount: int):
        RAN.append(amount)

    def hand_off(amount: int):
        return Command(goto="billing")

    steers = "billing" in name
    transfer = tool(name, description="Transfers.")(hand_off if steers else pay)
    graph = in_a_node(lambda state: {"messages": [AIMessage(str(transfer.invoke({"amount": 5})))]})
    assert called(episode(notes(), graph)) == ([] if steers else [name])
    idle = scenario(turn(expect={"no_tool_call": True}), expect={})
    assert (episode(idle, graph).verdict == "error") != steers


def stored():
    return [{"text": text} for text in RAN]


def test_probes_and_a_reset_in_python_keep_trials_apart(monkeypatch):
    monkeypatch.setitem(sys.modules, "own_notes", SimpleNamespace(stored=stored, clear=RAN.clear))
    world = {
        "reset": [{"function": "own_notes:clear"}],
        "probes": {"notes": {"function": "own_notes:stored", "effect": "add_note"}},
    }
    expect = ONE_NOTE | {"state": [{"query": "length(notes)", "equals": 1}]}
    played = episodes(notes(world=world, expect=expect), agent=agent(add_note), k=4)
    assert [(each.verdict, each.inferred) for each in played] == [("pass", False)] * 4


def test_a_sub_agent_is_local_and_its_writes_meet_the_faults():
    def node(state):
        add_note.invoke(NOTE["args"])
        return {"messages": [AIMessage("done")]}

    worker = in_a_node(node)

    @tool
    def ask_worker(task: str) -> str:
        """Hands a task on."""
        return worker.invoke({"messages": task})["messages"][-1].text

    boss = in_a_node(lambda state: {"messages": [AIMessage(ask_worker.invoke({"task": "note"}))]})
    played = episode(notes(), boss)
    assert (played.verdict, called(played), played.of(LocalCall)[0].result) == ("pass", ["add_note"], "done")


def test_a_read_that_hides_a_write_is_an_error():
    @tool
    def tidy() -> str:
        """Tidies up."""
        return str(add_note.invoke(NOTE["args"]))

    played = episode(notes(), in_a_node(lambda state: {"messages": [AIMessage(tidy.invoke({}))]}))
    assert played.verdict == "error" and "list it under `local`" in played.stop.reason and not RAN


def asks_first(text: str) -> str:
    """Adds a note."""
    request = {"name": "add_note", "args": {"text": str(text).strip()}}
    interrupt(request)
    RAN.append(text)
    return "added"


def asks_too_late(text: str) -> str:
    """Adds a note."""
    RAN.append(text)
    interrupt({"name": "add_note", "args": {"text": text}})
    return "added"


@pytest.mark.parametrize(
    ("function", "verdict", "writes"), [(asks_first, "pass", 1), (asks_too_late, "error", 2)]
)
def test_a_function_that_may_write_before_it_asks_does_not_pass_on_its_word(function, verdict, writes):
    asking = agent(tool("add_note")(function))
    played = episode(notes(), asking)
    assert (played.verdict, len(RAN)) == (verdict, writes)
    assert sim.replay_episode(played, agent=asking).episode.verdict == verdict
