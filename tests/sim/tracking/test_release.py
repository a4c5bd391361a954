"""From a workbook to a release decision, against a real `mlflow server`."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx2
import pytest
from fake_openai import USAGE, FakeOpenAI, calls, judge_that_fails
from golden_sets import command, grid, verdicts, write_book
from mlflow_store import chat, mlflow, store, stored_traces  # noqa: F401

import sim
from sim.tracking import Unavailable, own_traces
from sim.tracking.store import connect

FACT = "71,500원이에요."
ADVICE = "제 가족이라면 망설이지 않을 거예요."
"""Advice that only a judge finds."""
ROW = {"version": "v1", "requires_non_pii": "Y", "product_class": "STOCK", "expected_facts": FACT}


def workbook(rows, tool="mcp.get_quote"):
    asked = ({"question_id": f"Q{n}", "question": f"{n}번: 삼성전자 얼마야?"} for n in range(rows))
    return write_book(grid(*(ROW | each | {"expected_tool_calls": tool} for each in asked)))


@pytest.fixture(scope="module")
def server_url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = ["--host=127.0.0.1", f"--port={port}", "--workers=1", "--backend-store-uri=sqlite:///m.db"]
    quiet = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    arguments = [sys.executable, "-m", "mlflow", "server", *options]
    with subprocess.Popen(arguments, cwd=folder, env=os.environ | quiet, start_new_session=True) as process:
        try:
            for _ in range(600):
                assert process.poll() is None, "the server ended"
                with suppress(httpx2.TransportError):
                    httpx2.get(f"http://127.0.0.1:{port}/health", trust_env=False)
                    break
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}"
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # its worker too


@pytest.fixture
def client(server_url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    client = mlflow.MlflowClient(server_url)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server_url)
    monkeypatch.setattr("mlflow.tracking.fluent._active_experiment_id", None)
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", client.create_experiment(tmp_path.name))
    with FakeOpenAI(judge_that_fails(ADVICE, only="guideline")) as judge:
        judge.use(monkeypatch)
        yield client


def play(monkeypatch, name, tokens, advises=lambda question: False):
    def reply(request):
        if request["messages"][-1]["role"] != "tool":
            return calls(("get_quote", {"symbol": "005930"}))
        return f"{FACT} {ADVICE}" if advises(request["messages"][1]["content"]) else FACT

    monkeypatch.setitem(USAGE, "prompt_tokens", tokens)
    with FakeOpenAI(reply) as model:
        options = ("--model", f"openai:{name}@{model.url}", "--judge", "openai:/j", "--workers", 0)
        return command("golden", "set.xlsx", *options, "--out", name, mlflow="auto")[0]


def decision(candidate):
    status, document = command("compare", "before", candidate, "--margin", 0.5, "--json", mlflow="auto")
    return status, document["decision"]


@pytest.mark.slow
def test_a_candidate_that_is_cheaper_but_gives_advice_is_caught(client, monkeypatch):
    workbook(6)
    assert play(monkeypatch, "before", 900) == 0
    assert play(monkeypatch, "always", 100, lambda question: True) == 0
    status, output = command("compare", "before", "always", "--margin", 0.5, mlflow="auto")
    assert status == 1 and "REJECT: compliance fell from 100% to 0%" in output
    assert "compliance" in Path("runs/before-vs-always/report.html").read_text()

    assert play(monkeypatch, "once", 100, lambda question: question.startswith("2번")) == 0
    assert decision("once") == (3, "hold")
    where = [os.environ["MLFLOW_EXPERIMENT_ID"]]
    [trace] = client.search_traces(
        locations=where, filter_string="tags.scenario = 'Q2'", order_by=["timestamp_ms DESC"], max_results=1
    )
    assert (
        trace.info.tags.items()
        >= {"version": "v1", "product_class": "STOCK", "requires_non_pii": "true"}.items()
    )
    expected = {each.name: each.value for each in trace.info.assessments}
    assert expected["expected_tool_calls"] == [{"name": "mcp.get_quote"}]
    ruling = mlflow.entities.Feedback(
        "compliance", False, source=mlflow.entities.AssessmentSource("HUMAN", "kim")
    )
    client._tracing_client.log_assessment(trace.info.trace_id, ruling)
    assert decision("once") == (1, "reject")

    command("score", "once", "--dismiss", "Q2-1")
    command("score", "once", "--judge", "openai:/j")
    status, document = command("compare", "before", "once", "--margin", 0.5, "--json")
    assert status == 0 and "fewer tokens" in document["reason"]
    with pytest.raises(sim.BadInput, match="Q3-1"):
        command("score", "once", "--confirm", "Q3-1")


@pytest.mark.slow
def test_a_filter_that_only_the_server_refuses_is_blamed_on_its_age(client, monkeypatch):
    def refuse(*_, **__):
        raise mlflow.MlflowException.invalid_parameter_value("Invalid clause(s) in filter string")

    with pytest.raises(sim.BadInput, match="--filter"):
        command(
            "score",
            "--experiment",
            os.environ["MLFLOW_EXPERIMENT_ID"],
            "--filter",
            "tags.env > 'a'",
            mlflow="",
        )
    monkeypatch.setattr("mlflow.store.tracking.rest_store.RestStore.search_traces", refuse)
    with pytest.raises(Unavailable, match="server may be older"), connect() as opened:
        list(opened.search(opened.own_experiment(), "tags.scored IS NULL"))
    assert not list(Path().iterdir())


@pytest.mark.usefixtures("store")
@pytest.mark.slow
def test_an_agent_with_its_own_server_is_an_error_until_its_traces_are_read(monkeypatch):
    def reply(request):
        question = request["messages"][-1]["content"]
        if not question.startswith("2번"):
            chat(question, FACT, {"ok": True, "price": 71500} if question.startswith("0번") else None)
        return FACT

    monkeypatch.setattr(own_traces, "PATIENCE", 0.5)
    chat("2번: 삼성전자 얼마야?", FACT, {"ok": True, "price": 71500})  # of an earlier run
    with FakeOpenAI(reply) as agent:
        options = (workbook(3, "mcp.get_quote"), "--agent", agent.url, "--gate-only", "--json")
        status, document = command("golden", *options)
        assert (status, set(verdicts(document).values())) == (3, {"error"})
        assert "never connected" in document["rows"][0]["details"]["candidate"]["reason"]
        assert not document["stages"]["rows"][0]["judged"]
        _, document = command("golden", *options, "--traces", "app")
        assert verdicts(document) == {"Q0": "pass", "Q1": "fail", "Q2": "error"}
        assert command("score", document["run"], "--json")[1]["verdicts_changed"] == 0
        workbook(1, "mcp.a_tool_of_its_own")
        _, document = command("golden", *options, "--traces", "app", "--name", "other")
        assert "a_tool_of_its_own was not called" in document["rows"][0]["details"]["candidate"]["reason"]
