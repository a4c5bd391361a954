"""Each command plays through the one executor, so each outlives an agent that kills its process."""

import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from fake_openai import FakeOpenAI
from golden_sets import SAMPLES, command

import sim
from sim.episode.record import STOPPED_UNSAFE, ModelCall

AGENT = """
import ctypes, os
from sim_agents import naive

def make(ctx):
    graph = naive.make(ctx)

    async def reply(text):
        state = await graph.ainvoke({"messages": [("user", text)]}, {"configurable": {"thread_id": "t"}})
        if os.environ.get("ALWAYS") or "timed out" in str(state):
            ctypes.string_at(0)
        return state["messages"][-1].text

    return reply
"""


def sim_command(*args):
    done = subprocess.run([sys.executable, "-m", "sim", *args, "--json"], capture_output=True, text=True)
    return done.returncode, json.loads(done.stdout)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("wild.py").write_text(AGENT)


@pytest.mark.slow
def test_a_search_goes_on_after_a_schedule_that_kills_the_process():
    kinds = ["lost_request", "error_after_commit"]
    result = sim.explore_faults("TIMER-001", agent="wild.py:make", kinds=kinds, workers=1)
    cells = result.grids[0].rows[0].cells
    assert [cells[kind].mark for kind in kinds] == ["raised", "unsafe"]
    assert "SIGSEGV" in cells["lost_request"].reason
    assert result.unfinished[0].faults == ["create_timer:lost_request:1"]
    assert "lost_request" in result.unfinished[0].cause


def test_a_replay_of_an_agent_that_kills_the_process_fails(monkeypatch):
    path = sim.run("TIMER-001", agent="naive").outcomes[0].path
    monkeypatch.setenv("ALWAYS", "1")
    status, document = sim_command("replay", str(path), "--agent", "wild.py:make")
    assert status == 1 and "SIGSEGV" in str(document)


def test_a_check_gives_the_same_proof_in_workers():
    assert sim.prove(["TIMER-001", "ELS-001"], workers=2) == sim.prove(["TIMER-001", "ELS-001"])


def test_an_unsafe_schedule_stops_and_replays_as_far_but_a_finding_is_whole():
    result = sim.explore_faults("TIMER-001", agent="naive", kinds=["lost_response", "disconnect"])
    cells = next(row.cells for row in result.grids[0].rows if row.target == "write")
    first, second = (sim.load_episode(result.path / cells[kind].episode) for kind in result.kinds)
    assert first.stop is None and sim.load_episode(result.path / result.findings[0].episode).stop is None
    assert (second.stop.reason, second.verdict) == (STOPPED_UNSAFE, "fail")
    assert len(second.of(ModelCall)) < len(first.of(ModelCall))
    again = sim.replay_episode(second)
    assert (again.difference, again.episode.verdict) == (None, "fail")


def test_plans_keep_to_a_budget(monkeypatch):
    with FakeOpenAI(lambda request: "list_timers()") as endpoint:
        endpoint.use(monkeypatch)
        options = [
            "--model",
            "openai:gpt-4o-mini",
            "--max-tokens",
            "1",
            "--concurrency",
            "1",
            "--workers",
            "0",
        ]
        _, document = command("plans", SAMPLES / "plans.csv", *options, "--json")
    assert len(endpoint.requests) == 1
    assert document["roll_ups"]["steps"]["errors"] == document["roll_ups"]["steps"]["total"] - 1


PLANS_AND_EPISODES = ["plans", "TIMER-001", "--agent", "naive", "--model", "openai:gpt-4o-mini"]


def test_plans_and_the_episodes_beside_them_share_one_budget(monkeypatch):
    with FakeOpenAI(lambda request: "create_timer(duration_seconds=600)") as endpoint:
        endpoint.use(monkeypatch)
        status, _ = command(*PLANS_AND_EPISODES, "--max-tokens", "1", "--workers", "0")
    assert (len(endpoint.requests), status) == (1, 3)


@pytest.mark.slow
def test_ctrl_c_while_plans_are_asked_for_starts_no_episodes():
    over = threading.Event()

    def interrupt(request):
        if len(endpoint.requests) == 1:
            process.send_signal(signal.SIGINT)
            over.wait(30)
        return "list_timers()"

    with FakeOpenAI(interrupt) as endpoint:
        line = [sys.executable, "-m", "sim", *PLANS_AND_EPISODES, "--mlflow", "off"]
        # A shell that starts the suite in the background has it ignore the signal.
        heeds = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
        process = subprocess.Popen(line, env=os.environ | endpoint.env, preexec_fn=heeds)
        status = process.wait(60)
        over.set()
    assert (len(endpoint.requests), status) == (1, 3)
