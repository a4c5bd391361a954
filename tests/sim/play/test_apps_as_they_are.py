"""Graphs and LangGraph apps that were written with no thought of Episode Sim."""

import json
import os
import sys
from dataclasses import dataclass

import pytest
from desk import LOST, TEN_MINUTES, episode, episodes, failed, run_sim, scenario, turn
from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt
from langgraph_sdk.runtime import ServerRuntime

import sim
from sim.episode.record import Approval
from sim.models.langchain_models import ScriptedModel

APP = {
    "langgraph.json": json.dumps(
        {"dependencies": ["."], "graphs": {"agent": "./src/hotel/hotel.py:graph"}, "env": ".env"}
    ),
    ".env": "HOTEL_NAME=Seaside\nOPENAI_API_KEY=\n",
    "src/hotel/__init__.py": "from hotel.hotel import graph\n",
    "src/hotel/tools.py": '''
from pathlib import Path
from langchain_core.tools import tool

@tool
def book_room(guest: str, nights: int = 1) -> dict:
    """Books a room."""
    with Path("bookings.txt").open("a") as file:
        print(guest, file=file)
    return {"guest": guest, "nights": nights}
''',
    "src/hotel/hotel.py": """
import os
from dataclasses import dataclass
from datetime import UTC, datetime

from langchain.chat_models import init_chat_model
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.runtime import Runtime

from hotel.tools import book_room

NAME = os.environ["HOTEL_NAME"]

@dataclass
class Context:
    model: str = "openai:gpt-4o-mini"

async def call_model(state: MessagesState, runtime: Runtime[Context]):
    model = init_chat_model(runtime.context.model).bind_tools([book_room])
    system = {"role": "system", "content": f"You work at {NAME}. Time: {datetime.now(UTC).isoformat()}"}
    return {"messages": [await model.ainvoke([system, *state["messages"]])]}

builder = StateGraph(MessagesState, context_schema=Context).add_node(call_model)
builder.add_node("tools", ToolNode([book_room], handle_tool_errors=True))
builder.add_edge(START, "call_model").add_edge("tools", "call_model")
graph = builder.add_conditional_edges("call_model", tools_condition).compile()
""",
    "book.yaml": """
id: BOOK
world: {tools: agent, writes: [book_*]}
turns:
  - user: A room for Kim, please.
    reference: [{call: book_room, args: {guest: Kim}}, {say: I have booked it.}]
expect: {effects: [{type: book_room, where: {guest: Kim}}]}
""",
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.mark.slow
def test_a_template_app_gives_a_duplicate_a_search_and_a_replay_with_no_key(tmp_path, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    write(tmp_path, APP)
    agent = ["--agent", "langgraph.json", "--model", "scripted", "--json"]
    lost = ["--fault", "book_room:lost_response", "--mlflow", "off", "--out", "run"]
    run = run_sim("run", "book.yaml", *agent, *lost, cwd=tmp_path)
    assert (run.returncode, (tmp_path / "bookings.txt").read_text()) == (1, "Kim\nKim\n"), run.stderr
    assert failed(sim.load_episode(tmp_path / "run/episodes/BOOK-1.json")) == ["no_duplicates"]
    again = run_sim("replay", "run/episodes/BOOK-1.json", "--json", cwd=tmp_path)
    assert (again.returncode, json.loads(again.stdout)["diverged_at"]) == (1, None)
    assert (tmp_path / "bookings.txt").read_text() == "Kim\nKim\n"
    kinds = ["--kind", "crash", "--kind", "unavailable"]
    search = json.loads(run_sim("explore", "book.yaml", *agent, *kinds, cwd=tmp_path).stdout)
    assert [finding["faults"] for finding in search["findings"]] == [["book_room:crash:1"]]
    assert search["coverage"] == {"unsafe": 1, "pass": 1}


@pytest.mark.parametrize(
    ("config", "name", "says"),
    [
        ('{"graphs": {"a": "a.py:g", "b": "b.py:g"}}', "", "has the graphs a, b; name one"),
        ('{"graphs": {"agent": "a.py:g"}}', "#agnet", 'did you mean "agent"'),
        ('{"graphs": {"agent": "./gone.py:g"}}', "", "gone.py.* does not exist"),
        ('{"graphs": {"agent": {"path": "./old.py:g"}}}', "", "mcp 1.x.*exec:COMMAND"),
        ('{"graph": "a.py:g"}', "", "not a LangGraph app"),
        ("{", "", "not JSON"),
    ],
)
def test_an_app_that_cannot_be_loaded_says_why(tmp_path, monkeypatch, config, name, says):
    monkeypatch.setattr(sys, "path", [*sys.path])
    write(tmp_path, {"langgraph.json": config, "old.py": "from mcp.shared.session import Gone\n"})
    with pytest.raises(sim.BadInput, match=says):
        episode(scenario(), f"{tmp_path}/langgraph.json{name}")


@tool
def create_timer(duration_seconds: int) -> str:
    """Starts a timer."""
    raise AssertionError("the world serves it")


def graph(**options):
    return create_agent(ScriptedModel(), [create_timer], **options)


async def by_config(config):
    assert config["configurable"]["thread_id"]
    return graph()


@pytest.mark.parametrize(
    "agent",
    [graph(), graph().builder, graph, by_config, lambda debug=False: graph(debug=debug), sim.Graph(graph())],
)
def test_a_graph_or_a_function_that_makes_one_is_an_agent_and_resumes_after_a_crash(agent):
    assert episode(scenario(), agent).verdict == "pass"
    crashed = episode(scenario(faults=[LOST | {"kind": "crash"}]), agent)
    assert failed(crashed) == ["no_duplicates"]
    assert [event.kind for event in crashed.events].count("model") == 2  # it went on from its checkpoint


def test_a_function_may_take_the_servers_runtime():
    def make(runtime: ServerRuntime, config):
        assert runtime.execution_runtime and not runtime.store.search((config["configurable"]["thread_id"],))
        return graph()

    assert episode(scenario(), make).verdict == "pass"


def test_an_env_file_switches_no_tracing_on_and_the_shell_wins(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr(os, "environ", {"HOTEL": "shell"})
    config = '{"graphs": {"agent": "./gone.py:g"}, "env": ".env"}'
    write(tmp_path, {"langgraph.json": config, ".env": "LANGSMITH_TRACING=true\nHOTEL=file\nROOMS=3\n"})
    with pytest.raises(sim.BadInput, match="does not exist"):
        episode(scenario(), f"{tmp_path}/langgraph.json")
    assert [os.environ[key] for key in ("LANGSMITH_TRACING", "HOTEL", "ROOMS")] == ["false", "shell", "3"]


def test_a_graph_whose_input_has_no_messages_takes_a_message_in_json():
    @dataclass
    class Mail:
        email: dict

    def triage(state: Mail):
        return {"messages": f"Answer this: {state.email['body']}"}

    steps = [("triage", triage), ("respond", graph())]
    app = StateGraph(MessagesState, input_schema=Mail).add_sequence(steps).add_edge(START, "triage")
    mail = json.dumps({"email": {"to": "me", "body": "Set a timer for ten minutes."}})
    assert episode(scenario(turn(TEN_MINUTES, user=mail)), app).verdict == "pass"
    with pytest.raises(sim.BadInput, match="takes email, and no `messages`"):
        episode(scenario(), app)


def test_a_context_that_needs_values_is_asked_for():
    @dataclass
    class Customer:
        name: str

    app = graph(context_schema=Customer)
    with pytest.raises(sim.BadInput, match=r"'name'.*sim.Graph\(graph, context="):
        episode(scenario(), app)
    assert episode(scenario(), sim.Graph(app, context={"name": "Kim"})).verdict == "pass"


def test_a_checkpointer_in_a_module_carries_nothing_between_trials():
    saver = InMemorySaver()
    assert [each.verdict for each in episodes(scenario(), agent=graph(checkpointer=saver), k=2)] == [
        "pass"
    ] * 2
    assert not saver.storage


ALL = dict.fromkeys(("allow_accept", "allow_edit", "allow_respond", "allow_ignore"), True)


@pytest.mark.parametrize("listed", [True, False])
@pytest.mark.parametrize(
    ("rule", "allows", "response"),
    [
        ({}, ALL, "accept"),
        ({"decision": "reject"}, ALL, "ignore"),
        ({"decision": "reject", "message": "Not now."}, ALL, "response"),
        ({"decision": "edit", "edit": {"duration_seconds": 60}}, ALL, "edit"),
        ({}, ALL | {"allow_accept": False, "allow_edit": False}, "response"),
    ],
)
def test_an_agent_inbox_interrupt_gets_a_response_that_it_allows(listed, rule, allows, response):
    heard = []

    def ask(state):
        request = {
            "action_request": {"action": "create_timer", "args": TEN_MINUTES["args"]},
            "config": allows,
        }
        heard.append(interrupt([request] if listed else request)[0])
        return {"messages": [AIMessage("네.")]}

    asking = StateGraph(MessagesState).add_node(ask).add_edge(START, "ask").compile()
    played = episode(scenario(turn(TEN_MINUTES, approvals=[{"tool": "create_timer", **rule}])), asking)
    assert [each["type"] for each in heard] == [response]
    assert [(each.tool, each.rule) for each in played.of(Approval)] == [("create_timer", 0)]
    if response == "edit":
        assert heard[0]["args"] == {"action": "create_timer", "args": {"duration_seconds": 60}}


def test_a_message_keeps_its_id_after_a_crash_and_the_next_has_another():
    ids = []

    def make(ctx):
        async def reply(text):
            ids.append(ctx.message_id)
            await ctx.mcp.call_tool("create_timer", {"duration_seconds": 600, "idempotency_key": "k"})
            return "네."

        return reply

    episode(scenario(turn(), turn(), faults=[LOST | {"kind": "crash"}]), make)
    assert ids[0] == ids[1] != ids[2]
