import json
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from fake_openai import FakeOpenAI, calls, judge_that_fails
from mlflow.entities import Trace, TraceData
from mlflow.store.entities import PagedList
from mlflow.tracing.client import TracingClient
from mlflow.utils.mlflow_tags import (
    MLFLOW_EXPERIMENT_DATABRICKS_TRACE_DESTINATION_PATH,
    MLFLOW_EXPERIMENT_DATABRICKS_TRACE_SPAN_STORAGE_TABLE,
)
from mlflow_store import mlflow, store, stored_traces  # noqa: F401
from typer.testing import CliRunner

import sim
from sim import scorers
from sim.cli import build
from sim.episode.traces.read import earlier_turns
from sim.tracking import Unavailable, log_run, runs
from sim.tracking.place import experiment_name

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
    expected = {"expected_tools_called": True, "tool_response_ok": True, "no_duplicates": False}
    assert feedback(first).items() >= (expected | {"episode_passed": False}).items()


def test_the_scorers_say_of_logged_traces_what_the_stage_table_says():
    logged = log_run(sim.run(["ELS-001", "ETF-001", "STK-002", "TIMER-001"], k=2))
    again = mlflow.genai.evaluate(data=stored_traces(EXPERIMENT), scorers=scorers.CODE).metrics
    assert len(again) == 4
    assert again == pytest.approx({name: mlflow.get_run(logged.run_id).data.metrics[name] for name in again})


def test_a_trace_has_the_tokens_and_cost_of_its_model_calls(monkeypatch):
    script = iter([calls(("create_timer", {"duration_seconds": 600})), "10분 타이머는 확인하지 못했어요."])
    with FakeOpenAI(lambda _: next(script)) as endpoint:
        endpoint.use(monkeypatch)
        run = sim.run("TIMER-001", agent="naive", model="openai:gpt-4o")
    log_run(run)
    (trace,) = stored_traces(EXPERIMENT)
    assert trace.info.token_usage["input_tokens"] == 200
    assert trace.info.cost["total_cost"] == pytest.approx(run.spend.cost_usd)


def test_a_trace_that_was_cut_off_is_completed_by_logging_again(monkeypatch):
    def cut_off(*_):
        raise ConnectionError

    run = sim.run("TIMER-001", agent="naive")
    with monkeypatch.context() as patch, pytest.raises(Unavailable):
        patch.setattr(TracingClient, "log_spans", cut_off)
        log_run(run)
    log_run(run)
    (trace,) = stored_traces(EXPERIMENT)
    assert len(trace.search_spans(span_type="TOOL")) == 2
    assert [a.name for a in trace.info.assessments].count("episode_passed") == 1


def test_the_users_own_tracing_is_neither_followed_nor_changed(store, monkeypatch):  # noqa: F811
    monkeypatch.setenv("MLFLOW_TRACE_SAMPLING_RATIO", "0")
    with mlflow.start_run() as own:
        log_run(sim.run("TIMER-001"))
        assert (mlflow.active_run().info.run_id, mlflow.get_tracking_uri()) == (own.info.run_id, store)
    assert (len(stored_traces(EXPERIMENT)), stored_traces()) == (1, [])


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


def test_the_experiment_may_be_named_by_its_id(monkeypatch):
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", mlflow.create_experiment("team"))
    run = sim.run("TIMER-001")
    assert log_run(run).experiment == "team" and len(stored_traces("team")) == 1
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "other")
    with pytest.raises(Unavailable, match="unset one"):
        log_run(run)


@pytest.mark.parametrize(
    ("given", "name"), [("", "/Shared/episode-sim"), ("bot", "/Shared/bot"), ("/Users/a/b", "/Users/a/b")]
)
def test_an_experiment_on_databricks_has_an_absolute_path(monkeypatch, given, name):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "databricks")
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", given)
    assert experiment_name() == name


def test_traces_go_to_and_come_from_the_tables_of_unity_catalog(monkeypatch):
    """No workspace is at hand, so this looks at what MLflow's client is given."""
    tags = {
        MLFLOW_EXPERIMENT_DATABRICKS_TRACE_DESTINATION_PATH: "main.bot.t",
        MLFLOW_EXPERIMENT_DATABRICKS_TRACE_SPAN_STORAGE_TABLE: "main.bot.t_spans",
    }
    mlflow.create_experiment(EXPERIMENT, tags=tags)
    infos, spans = [], {}

    def search(self, locations, **_):
        own = [[span for span in spans["main.bot.t_spans"] if span.trace_id[3:] in i.trace_id] for i in infos]
        traces = [Trace(info, TraceData(each)) for info, each in zip(infos, own, strict=True)]
        return PagedList(traces if locations == ["main.bot.t"] else [], None)

    monkeypatch.setattr(TracingClient, "start_trace", lambda self, info: infos.append(info) or info)
    monkeypatch.setattr(
        TracingClient, "log_spans", lambda self, table, new: spans.setdefault(table, []).extend(new)
    )
    monkeypatch.setattr(TracingClient, "search_traces", search)
    log_run(run := sim.run("STK-001"))
    sent = len(spans["main.bot.t_spans"])
    log_run(run)
    assert (len(infos), len(spans["main.bot.t_spans"])) == (2, sent)
    assert all(info.experiment_id is None and info.to_proto().assessments for info in infos)
    first, second = search(None, ["main.bot.t"])
    assert [t.info.trace_id for t in earlier_turns(second, mlflow.MlflowClient())] == [first.info.trace_id]
