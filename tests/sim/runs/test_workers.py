"""Real processes: workers, Ray, signals, and agents that misbehave."""

import asyncio
import json
import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from desk import command, episodes, run_sim, scenario, turn

import sim
from mock_mcp.errors import BadInput
from sim.runs.job import Job
from sim.runs.pool import Worker
from sim.scenario.write import scenario_yaml
from sim.settings import make_settings

WILD = """
import ctypes, os, time
from sim_agents.naive import make as naive

def spin():
    while True:
        pass

def make(ctx):
    graph, config = naive(ctx), {"configurable": {"thread_id": "t"}}

    async def reply(text):
        import asyncio
        if text == "spin in a thread":
            await asyncio.to_thread(spin)
        deeds = {"spin": spin, "block": lambda: time.sleep(999), "exit": lambda: os._exit(0),
                 "segfault": lambda: ctypes.string_at(0)}
        deeds.get(text, int)()
        return (await graph.ainvoke({"messages": [text]}, config))["messages"][-1]

    return reply
"""

KILLS_A_WORKER_ONCE = """
import os, pathlib, signal
from sim_agents.naive import make as naive

def make(ctx):
    global count
    count = globals().get("count", 0) + 1
    if count == 7 and not (mark := pathlib.Path({mark!r})).exists():
        mark.touch()
        os.kill({victim}, signal.SIGKILL)
    return naive(ctx)
"""


def essence(played):
    return [each.model_dump(include={"trial", "events", "state", "checks", "verdict"}) for each in played]


@pytest.mark.slow
def test_an_agent_that_spins_blocks_or_exits_costs_only_its_own_episode(tmp_path):
    (tmp_path / "wild.py").write_text(WILD)
    deeds = ["spin", "block", "exit", "spin in a thread", "segfault"]
    cases = []
    for at, deed in enumerate(deeds):
        cases += [scenario(id=f"GOOD-{at}"), scenario(turn(user=deed), id=f"BAD-{at}", limits={"seconds": 1})]
    played = episodes(cases, agent=f"{tmp_path}/wild.py:make", workers=1)
    assert [each.verdict for each in played] == ["pass", "fail"] * len(deeds)
    reasons = [each.failed[0].reason for each in played[1::2]]
    for reason, words in zip(
        reasons, ["blocked", "blocked", "exit status 0", "no answer", "SIGSEGV"], strict=True
    ):
        assert words in reason


SPINS_AFTER_AN_ERROR = """
import os

def make(ctx):
    async def reply(text):
        try:
            await ctx.mcp.call_tool("create_timer", {{"duration_seconds": 600}})
        except Exception:
            {deed}
        return "네."

    return reply
"""


@pytest.mark.parametrize("deed", ["while True: pass", "os._exit(0)"])
@pytest.mark.slow
def test_an_agent_that_spins_or_exits_under_a_fault_does_not_end_the_search(tmp_path, deed):
    (tmp_path / "wild.py").write_text(SPINS_AFTER_AN_ERROR.format(deed=deed))
    (tmp_path / "T.yaml").write_text(scenario_yaml(scenario(limits={"seconds": 1})))
    kinds = ["--kind", "disconnect", "--kind", "slow"]
    done = run_sim("explore", "T.yaml", "--agent", "wild.py:make", *kinds, "--json", cwd=tmp_path)
    assert json.loads(done.stdout)["coverage"] == {"raised": 1, "pass": 1}


@pytest.mark.slow
def test_an_agent_that_exits_costs_a_golden_set_only_that_row(tmp_path):
    (tmp_path / "wild.py").write_text(WILD)
    rows = [f"{deed},keyword_only,{deed},네,[{{say: 네}}]\n" for deed in ("exit", "stay")]
    header = "case_id,match_mode,user_input,must_include_all,scripted_reference\n"
    (tmp_path / "set.csv").write_text(header + "".join(rows))
    done = run_sim("golden", "set.csv", "--agent", "wild.py:make", "--mlflow", "off", "--json", cwd=tmp_path)
    assert [row["candidate"] for row in json.loads(done.stdout)["rows"]] == ["fail", "pass"]


@pytest.mark.parametrize(
    ("executor", "victim"),
    [({"workers": 2}, "os.getpid()"), ({"ray": "local"}, "os.getppid()")],
    ids=["local", "ray"],
)
@pytest.mark.slow
def test_results_are_identical_on_every_executor_although_a_worker_is_killed(tmp_path, executor, victim):
    mark = tmp_path / "killed"
    (tmp_path / "agent.py").write_text(KILLS_A_WORKER_ONCE.format(mark=str(mark), victim=victim))
    options = [f"--{name}={value}" for name, value in executor.items()]
    common = [
        "ELS-001",
        "TIMER-001",
        "-k",
        12,
        "--mlflow",
        "off",
        "--out",
        "runs/r",
        "--agent",
        "agent.py:make",
    ]
    with tempfile.TemporaryDirectory() as logs:  # a short path, since Ray makes sockets in it
        done = run_sim("run", *common, *options, cwd=tmp_path, env=os.environ | {"RAY_TMPDIR": logs})
        started = {path.name for path in Path(logs).glob("ray/session_latest/logs/*")}
    # The dashboard is the process that would ask the clouds' metadata addresses.
    assert ("raylet.out" in started, "dashboard.log" in started) == ("ray" in executor, False)
    assert (done.returncode, mark.exists()) == (1, True), done.stderr
    here = episodes(["ELS-001", "TIMER-001"], k=12, agent="naive")
    assert essence(sim.Run.load(tmp_path / "runs/r").episodes()) == essence(here)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.slow
def test_after_a_signal_resume_ends_with_the_same_result(tmp_path, stop):
    args = ["run", "ELS-001", "-k", 80, "--agent", "naive", "--mlflow", "off", "--out", "r", "--json"]
    with subprocess.Popen(
        command(*args),
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    ) as process:
        while len(list(tmp_path.glob("r/episodes/*.json"))) < 5 and process.poll() is None:
            time.sleep(0.01)
        os.kill(process.pid, stop)
        assert (
            b"Traceback" not in process.communicate(timeout=60)[1]
        )  # the pipe closes when the worker is gone
    kept = {path: path.stat().st_mtime_ns for path in tmp_path.glob("r/episodes/*.json")}
    assert 5 <= len(kept) < 80
    assert len(json.loads(run_sim(*args, "--resume", cwd=tmp_path).stdout)["episodes"]) == 80
    assert kept == {path: path.stat().st_mtime_ns for path in kept}
    assert essence(sim.Run.load(tmp_path / "r").episodes()) == essence(
        episodes("ELS-001", k=80, agent="naive")
    )


@pytest.mark.slow
def test_a_worker_that_could_not_start_again_while_it_had_no_job_says_why_to_the_next(tmp_path):
    (agent := tmp_path / "mine.py").write_text("from sim_agents.naive import make\n")
    worker = Worker(make_settings(agent=f"{agent}:make"))

    async def main():
        await worker.play(Job(scenario()), 1)
        agent.write_text("raise ValueError('half edited')\n")
        (first := worker.child).process.kill()
        while worker.child is first or worker.child.process.poll() is None:
            await asyncio.sleep(0.01)
        await asyncio.sleep(0.01)
        await worker.play(Job(scenario()), 1)

    with pytest.raises(BadInput, match="half edited"):
        asyncio.run(asyncio.wait_for(main(), 60))
    worker.reap()
