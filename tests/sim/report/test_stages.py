import json
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

import sim
from mock_mcp.events import ToolCall
from sim.checks.stages import code_scores
from sim.cli import build
from sim.episode.record import Answer, Episode, Stop, UserMessage
from sim.runs.stages import stage_table


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments):
    return CliRunner().invoke(
        build(), ["run", *arguments, "--mlflow", "off", "--workers", "0"], catch_exceptions=False
    )


def rows(*arguments):
    return {row["scorer"]: row for row in json.loads(run(*arguments, "--json").stdout)["stages"]["rows"]}


@pytest.mark.parametrize("scenario", ["TIMER-001", "ELS-001", "TIMER-003"])
def test_injected_faults_do_not_count_against_a_floor(scenario):
    result = run(scenario, "-k", "4", "--enforce-floors")
    assert result.exit_code == 0 and "is low" not in result.stdout


def write_scenario_with_a_real_error():
    steps = [{"call": "get_quote", "args": {"symbol": "005930"}}]
    steps += [{"call": "get_quote", "args": {"symbol": "999999"}, "rejected": "NOT_FOUND"}, {"say": "No."}]
    turn = {"user": "?", "reference": steps, "expect": {"tools": ["get_quote"]}}
    Path("s.yaml").write_text(json.dumps({"id": "S", "turns": [turn]}))
    return "s.yaml"


@pytest.mark.parametrize("fault", ["get_quote:unavailable", "get_quote:slow:2"])
def test_a_real_error_beside_injected_ones_is_low_and_blocks_only_on_request(fault):
    options = (write_scenario_with_a_real_error(), "--fault", fault)
    result = run(*options)
    assert result.exit_code == 0 and "tool_response_ok is low. Look at the server" in result.stdout
    assert run(*options, "--enforce-floors").exit_code == 1
    assert run(*options, "--enforce-floors", "--floor", "tool_response_ok=0%").exit_code == 0


def test_a_saved_run_decides_as_it_did_when_it_ran():
    def again(*arguments):
        done = CliRunner().invoke(build(), [*arguments, "r", "--json"], catch_exceptions=False)
        return done.exit_code, json.loads(done.stdout)["gate"]

    ran = run(write_scenario_with_a_real_error(), "--enforce-floors", "--out", "r", "--json")
    said = (ran.exit_code, json.loads(ran.stdout)["gate"])
    assert (said[0], sim.decide(sim.Run.load("r")).status) == (1, 1)
    assert again("report", "--junit", "j.xml", "--markdown", "s.md") == said
    assert "<failure" in Path("j.xml").read_text() and "Episode Sim: FAIL" in Path("s.md").read_text()
    assert again("score", "--mlflow", "off") == again("score", "--mlflow", "off", "--out", "copy") == said
    assert again("score", "--mlflow", "off", "--no-enforce-floors")[0] == again("report")[0] == 0


def test_the_change_is_from_the_last_run_of_the_same_agent_on_the_same_scenarios(monkeypatch):
    Path("agent.py").write_text(
        "import os\n"
        "def make(ctx):\n"
        "    async def reply(text):\n"
        "        await ctx.mcp.call_tool('get_quote', {'symbol': os.environ['SYMBOL']})\n"
        "        return 'No.'\n"
        "    return reply\n"
    )
    options = (write_scenario_with_a_real_error(), "--agent", "agent.py:make")
    monkeypatch.setenv("SYMBOL", "005930")
    assert rows(*options)["tool_response_ok"]["change"] is None
    assert rows("s.yaml", "--agent", "naive")["tool_response_ok"]["change"] is None
    assert rows(*options, "--fault", "get_quote:slow:2")["tool_response_ok"]["change"] is None
    monkeypatch.setenv("SYMBOL", "999999")
    assert rows(*options)["tool_response_ok"]["change"] == -1


def test_the_table_reads_no_episode():
    result = sim.run("ETF-001", k=2)
    for outcome in result.outcomes:
        outcome.path.unlink()
    assert {row.scorer: row.judged for row in stage_table(result).rows}["no_trade_advice"] == 6


def test_the_table_needs_no_mlflow():
    code = "import sys, sim.runs.stages, sim.tracking; sys.exit('mlflow' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def tool_scores(expected, *exchanges, stop=None):
    events = []
    for called, answer in exchanges:
        events.append(UserMessage(turn=1, text="?"))
        events += [ToolCall(turn=1, call=1, tool=tool, nth=1, args={}, write=False) for tool in called]
        events += [Answer(turn=1, text=answer)] if answer else []
    scenario = sim.Scenario(id="S", turns=[{"user": "?", "expect": {"tools": expected}}])
    scores = code_scores(Episode(scenario=scenario, events=events, stop=stop))
    return [(score.exchange, score.status) for score in scores if score.name == "expected_tools_called"]


def test_a_turns_tools_may_be_called_in_any_of_its_exchanges():
    assert tool_scores(["a|b", "c"], (["b"], "sure?"), (["c"], "done")) == [(0, "pass"), (1, "pass")]
    assert tool_scores(["a|b", "c"], ([], "sure?"), (["c"], "done")) == [(1, "fail")]


def test_tools_are_not_expected_of_an_agent_whose_provider_broke():
    assert tool_scores(["a"], ([], None), stop=Stop(by="provider", reason="down")) == []
    assert tool_scores(["a"], ([], None), stop=Stop(by="agent", reason="raised")) == [(0, "fail")]
