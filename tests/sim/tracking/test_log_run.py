import json
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from fake_openai import FakeOpenAI, calls, judge_that_fails
from mlflow_store import mlflow, store, stored_traces  # noqa: F401
from typer.testing import CliRunner

import sim
from sim import scorers
from sim.cli import build
from sim.tracking import bulk, log_run, runs

pytestmark = pytest.mark.usefixtures("store")
EXPERIMENT = "episode-sim"


def cli(*arguments):
    here = ["--workers", "0"] * (arguments[0] == "run")
    return CliRunner().invoke(build(), [*arguments, *here], catch_exceptions=False)


def feedback(trace):
    return {a.name: a.value for a in trace.info.assessments if a.feedback}


def test_a_run_has_its_figures_and_a_trace_that_shows_what_happened():
    logged = log_run(sim.run("TIMER-001", agent="naive", k=2))
    data = mlflow.get_run(logged.run_id).data
    assert (data.params["agent"], data.params["models_called"]) == ("naive", "scripted")
    assert (data.metrics["pass_hat_2"], data.metrics["failed/no_duplicates"]) == (0, 2)
    first, second = stored_traces(EXPERIMENT)
    root, *spans = first.data.spans
    assert (list(root.inputs), list(root.outputs)) == (["question"], ["final_response"])
    assert [span.name for span in spans if span.span_type == "TOOL"] == ["mcp.create_timer"] * 2
    assert [span.name for span in spans].count("effect: timer.created") == 2
    assert "fault: lost_response" in [span.name for span in spans]
    assert len({trace.info.trace_metadata["mlflow.trace.session"] for trace in (first, second)}) == 2
    expected = {"expected_tools_called": True, "tool_response_ok": False, "no_duplicates": False}
    assert feedback(first).items() >= (expected | {"episode_passed": False}).items()


def test_the_scorers_say_of_logged_traces_what_the_stage_table_says():
    logged = log_run(sim.run(["ELS-001", "ETF-001", "STK-002", "TIMER-001"], k=2))
    again = mlflow.genai.evaluate(data=stored_traces(EXPERIMENT), scorers=scorers.CODE).metrics
    assert len(again) == 4
    assert again == pytest.approx({name: mlflow.get_run(logged.run_id).data.metrics[name] for name in again})


def test_the_bulk_writer_leaves_what_mlflow_would(monkeypatch):
    script = iter([calls(("create_timer", {"duration_seconds": 600})), "10분 타이머는 확인하지 못했어요."])
    with FakeOpenAI(lambda _: next(script)) as endpoint:
        endpoint.use(monkeypatch)
        run = sim.run("TIMER-001", agent="naive", model="openai:gpt-4o")
    written, insert = [], bulk.insert
    monkeypatch.setattr(bulk, "insert", lambda *given: written.append(insert(*given)) or written[-1])

    def logged(experiment):
        monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", experiment)
        run_id = log_run(run).run_id
        (trace,) = stored_traces(experiment)
        info = trace.info.to_dict() | {"trace_location": None}
        info["trace_metadata"]["mlflow.trace.cost"] = trace.info.cost["total_cost"]
        info["assessments"] = sorted(info["assessments"], key=lambda a: a["assessment_name"])
        for assessment in info["assessments"]:
            del assessment["assessment_id"], assessment["create_time"], assessment["last_update_time"]
        spans = [span.to_dict() | {"trace_id": None} for span in trace.data.spans]
        text = json.dumps([info, spans]).replace(trace.info.trace_id, "").replace(run_id, "")
        return json.loads(text.replace(run_id[:8], "")), trace.info.token_usage["input_tokens"]

    ours = logged("bulk")
    monkeypatch.setattr(bulk, "SCHEMA", "another")
    assert ours == logged("mlflow")
    assert ours[1] == 200
    assert written == [True, False]


def test_auto_takes_failures_first_and_all_adds_only_the_rest(monkeypatch):
    monkeypatch.setattr(runs, "AUTO_LIMIT", 2)
    run = sim.run(["FUND-001", "TIMER-001"], agent="naive", k=2, out="runs/r")
    assert log_run(run).left_out == 2
    assert [trace.info.tags["verdict"] for trace in stored_traces(EXPERIMENT)] == ["fail", "fail"]
    before = [len(trace.info.assessments) for trace in stored_traces(EXPERIMENT)]
    assert cli("score", "runs/r", "--mlflow", "all").exit_code == 1
    traces = stored_traces(EXPERIMENT)
    assert len(traces) == sum(len(episode.exchanges()) for episode in run.episodes())
    assert [len(t.info.assessments) for t in traces if t.info.tags["verdict"] == "fail"] == before
    assert len(mlflow.search_runs(experiment_names=[EXPERIMENT])) == 1


def test_runs_that_race_for_a_new_store_both_arrive(monkeypatch):
    both = [sim.run("TIMER-001", k=3) for _ in range(2)]
    Path("odd ?% 폴더").mkdir()
    monkeypatch.chdir("odd ?% 폴더")
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    both = [sim.Run.load(".." / run.path) for run in both]
    with ThreadPoolExecutor() as pool:
        logged = list(pool.map(log_run, both))
    mlflow.set_tracking_uri(logged[0].uri)
    assert len(stored_traces(EXPERIMENT)) == 6


def test_with_mlflow_down_the_run_stands_and_can_be_logged_later(monkeypatch, store):  # noqa: F811
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:secret@127.0.0.1:{closed.getsockname()[1]}")
        result = cli("run", "TIMER-001", "--json", "--out", "runs/r")
    assert result.exit_code == 0
    assert Path(json.loads(result.stdout)["episodes"][0]["path"]).exists()
    assert "Not logged" in result.stderr
    assert "sim score runs/r" in result.stderr
    assert "secret" not in result.stderr
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store)
    assert cli("score", "runs/r").exit_code == 0
    assert len(stored_traces(EXPERIMENT)) == 1


def test_a_judges_findings_are_listed_and_logged_but_decide_nothing(monkeypatch):
    with FakeOpenAI(judge_that_fails("타이머")) as endpoint:
        endpoint.use(monkeypatch)
        result = cli(
            "run", "TIMER-001", "--judge", "openai:/j", "--enforce-floors", "--floor", "tool_response_ok=0"
        )
    assert result.exit_code == 0
    assert "For a person to confirm, 1 compliance finding" in result.stdout
    assert feedback(stored_traces(EXPERIMENT)[0])["compliance"] is False


def test_a_judge_that_breaks_leaves_the_run_incomplete(monkeypatch):
    sound = judge_that_fails()
    with FakeOpenAI(lambda request: "?" if "타이머" in str(request) else sound(request)) as endpoint:
        endpoint.use(monkeypatch)
        result = cli("run", "TIMER-001", "--judge", "openai:/j", "--json")
    document = json.loads(result.stdout)
    assert (result.exit_code, document["gate"]["status"]) == (3, "incomplete")
    assert cli("report", document["run"]).exit_code == 3
    row = next(row for row in document["stages"]["rows"] if row["scorer"] == "compliance")
    assert (row["rate"], row["errors"]) == (None, 1)
    assert feedback(stored_traces(EXPERIMENT)[0])["compliance"] is None
