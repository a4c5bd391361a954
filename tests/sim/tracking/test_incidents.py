"""From production's traces to a flag, and from the flag to a failing test of the same app."""

import json
import shlex
import time
from pathlib import Path

import pytest
from desk import run_sim
from fake_openai import FakeOpenAI, calls
from mlflow_store import mlflow, store, stored_traces  # noqa: F401
from typer.testing import CliRunner

import sim
from sim.cli import build

pytestmark = pytest.mark.usefixtures("store")
TIMEOUT = TimeoutError("The bank did not answer")
PAY = {"order": "A-1", "cents": 1200}


def command(*arguments):
    return CliRunner().invoke(build(), [*arguments], catch_exceptions=False).stdout


def traced(*made, session=None, inputs=None):
    """Each call is (tool, args, result)."""
    time.sleep(0.002)
    with mlflow.start_span("chat") as root:
        root.set_inputs(inputs or {"question": "Refund A-1."})
        mlflow.update_current_trace(metadata={"mlflow.trace.session": session} if session else None)
        for name, args, result in made:
            with mlflow.start_span(name, "TOOL") as span:
                span.set_inputs(args)
                span.record_exception(result) if isinstance(result, Exception) else span.set_outputs(result)
        root.set_outputs({"final_response": "That is done."})
    mlflow.flush_trace_async_logging()


def settled():
    return [
        next((a.value for a in t.info.assessments if a.name == "writes_settled"), None)
        for t in stored_traces()
    ]


def test_a_write_that_is_repeated_or_left_in_doubt_is_flagged_and_no_other():
    lost, keyed = ("send_refund", PAY, TIMEOUT), PAY | {"idempotency_key": "k"}
    cases = [
        (False, [lost, ("send_refund", PAY | {"note": "again"}, "sent")]),
        (False, [("send_refund", PAY, "Error: HTTP 502"), ("send_refund", PAY, "sent")]),
        (False, [lost, ("get_weather", {}, "rain")]),
        (True, [lost, ("list_refunds", {"order": "A-1"}, [PAY])]),
        (True, [("send_refund", keyed, TIMEOUT), ("send_refund", keyed, "sent")]),
        (True, [("send_refund", PAY, "Error: the most is 500"), ("send_refund", PAY, "sent")]),
        (True, [("send_refund", PAY, "sent"), ("send_refund", PAY, "sent")]),
        (None, [("get_refund", PAY, TIMEOUT), ("get_refund", PAY, "none")]),
    ]
    for _, made in cases:
        traced(*made)
    document = json.loads(command("score", "--experiment", "app", "--json"))
    assert settled() == [expected for expected, _ in cases]
    assert (len(document["flagged"]), document["guessed_writes"]) == (3, ["send_refund"])


def test_a_repeat_in_a_later_turn_is_flagged_and_its_line_imports_the_session():
    traced(("payout", PAY, TIMEOUT), session="s")
    traced(("payout", PAY, "sent"), session="s")
    printed = command("score", "--experiment", "app", "--write", "pay*")
    assert settled() == [False, False]
    line = [line for line in printed.splitlines() if "sim import" in line][-1]
    (file,) = json.loads(command(*shlex.split(line)[1:], "--json"))["scenarios"]
    assert [(raised.type, raised.text) for raised in sim.load_scenario(file).raises.values()] == [
        ("TimeoutError", str(TIMEOUT))
    ]
    assert json.loads(command("import", "--experiment", "app", "--write", "pay*", "--json"))["scenarios"] == [
        file
    ]


def test_a_run_that_is_resumed_after_an_approval_is_the_same_turn():
    traced(session="s")
    traced(("payout", PAY, "sent"), session="s", inputs={"graph": None, "update": None, "resume": True})
    (file,) = json.loads(command("import", "--experiment", "app", "--write", "pay*", "--json"))["scenarios"]
    (turn,) = sim.load_scenario(file).turns
    assert (turn.user, turn.reference[0].call) == (["Refund A-1."], "payout")


APP = '''
import httpx
from pathlib import Path
from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain_core.tools import tool

@tool
def get_order(order: str) -> str:
    """Looks an order up."""
    return "delivered"

@tool
def send_refund(order: str, cents: int, currency: str = "USD") -> dict:
    """Refunds an order."""
    with Path("bank.txt").open("a") as bank:
        first = not bank.tell()
        print(order, file=bank)
    if first:
        raise httpx.ReadTimeout("The bank did not answer")
    return {"refund": "R-2"}

retry = ToolRetryMiddleware(retry_on=(httpx.ReadTimeout,), initial_delay=0)
graph = create_agent("openai:m", [get_order, send_refund], middleware=[retry])
'''


def test_an_unchanged_app_fails_on_the_trace_that_autolog_made_of_it(monkeypatch):
    Path("shop_app.py").write_text(APP)
    Path("langgraph.json").write_text('{"dependencies": ["."], "graphs": {"agent": "./shop_app.py:graph"}}')
    replies = iter(
        [
            calls(("get_order", {"order": "A-1"})),
            "It was delivered.",
            calls(("send_refund", PAY)),
            "Refunded.",
        ]
    )
    with FakeOpenAI(lambda request: next(replies)) as endpoint, monkeypatch.context() as patch:
        endpoint.use(patch)
        exec(APP, app := {})
        mlflow.langchain.autolog()
        try:
            state = app["graph"].invoke({"messages": [("user", "Where is A-1?")]})
            app["graph"].invoke({"messages": [*state["messages"], ("user", "Refund it.")]})
        finally:
            mlflow.langchain.autolog(disable=True)
    Path("trace.json").write_text(stored_traces()[-1].to_json())
    (file,) = sim.import_conversations(["trace.json"], "out", ["send_*"]).scenarios
    assert [(said.role, said.call) for said in sim.load_scenario(file).history] == [
        ("user", None),
        ("tool", "get_order"),
        ("assistant", None),
    ]
    options = ["--agent", "langgraph.json", "--model", "scripted", "--kind", "lost_response", "--json"]
    done = run_sim("explore", file, *options, cwd=Path.cwd())
    assert [finding["check"] for finding in json.loads(done.stdout)["findings"]] == ["no_duplicates"]
    assert Path("bank.txt").read_text() == "A-1\nA-1\n"  # those of production
