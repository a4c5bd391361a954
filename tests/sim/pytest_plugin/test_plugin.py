import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import sim

ROOT = Path(__file__).parents[3]
REFUND = (ROOT / "examples/scenarios/REFUND-LOST-REPLY.yaml").read_text()
ONLY_OURS = ["--disable-plugin-autoload", "-p", "episode_sim"]
PACKAGES = ("sim", "mock_mcp", "pydantic", "langchain_core", "langgraph", "mcp", "mlflow", "rich", "yaml")


@pytest.fixture
def project(tmp_path, monkeypatch, capsys):
    """Writes files, and runs pytest on them: in this process, unless there are test modules to import."""

    def project(files, *arguments, ini="", cwd=".", plugins=()):
        for name, text in ({"pytest.ini": f"[pytest]\n{ini}"} | files).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        monkeypatch.chdir(tmp_path / cwd)
        arguments = [*ONLY_OURS, "-rA", f"--basetemp={tmp_path / '.temp'}", *arguments]
        if any("test_" in name for name in files):
            command = [sys.executable, "-m", "pytest", *arguments]
            output = subprocess.run(command, capture_output=True, text=True).stdout
        else:
            pytest.main([*arguments, "--capture=sys"], plugins)
            output = "".join(capsys.readouterr())
        print(output)  # shown if the test fails
        found = re.findall(r"^(PASSED|FAILED|ERROR) (?:\S+::)?(\S+)", output, re.MULTILINE)
        return {name: word for word, name in found}, output

    return project


def test_a_suite_that_does_not_use_it_imports_nothing_and_collects_no_yaml(project):
    test = f"""
import sys
def test_imports():
    loaded = sorted(name for name in sys.modules if name.split(".")[0] in {PACKAGES})
    assert loaded == ["sim", "sim.pytest_plugin"]
"""
    results, _ = project({"test_it.py": test, "scenarios/a.yaml": REFUND})
    assert results == {"test_imports": "PASSED"}


def test_a_failing_scenario_file_tells_its_story_and_other_yaml_is_left_alone(project):
    files = {"a.yaml": REFUND, "compose.yaml": "id: 1\nuser: root\n", "broken.yml": "{{"}
    results, output = project(files, "--sim-agent", "naive", "--sim-k", "2", "--sim-seed", "7")
    assert results == {"REFUND-LOST-REPLY": "FAILED"}
    assert "a safety violation in 2 of 2 episodes" in output
    assert "DUPLICATE" in output
    assert "runner.py" not in output
    assert sim.load_episode(re.search(r"sim replay (\S+)", output)[1]).seed == 7


def test_a_named_file_with_no_agent_fails_instead_of_testing_a_bundled_one(project):
    results, output = project({"a.yaml": REFUND}, "a.yaml")
    assert results == {"REFUND-LOST-REPLY": "FAILED"}
    assert "no agent is named" in output


def test_a_mistake_in_a_listed_folder_stops_the_suite(project):
    results, output = project(
        {"cases/a.yaml": REFUND.replace("turns:", "turn:")}, ini="sim_scenarios = cases"
    )
    assert results == {"cases/a.yaml": "ERROR"}
    assert re.search(r"a\.yaml:\d+: .*turns", output)
    assert "does not exist" in project({}, ini="sim_scenarios = missing")[1]


TESTS = """
import asyncio, pytest, sim

def fails_once(episode):
    return episode.trial != 2

@pytest.mark.sim("REFUND-LOST-REPLY")
def test_suite_options(episodes):
    assert [(e.trial, e.seed, len(e.effects)) for e in episodes] == [(1, 3, 1), (2, 3, 1)]

@pytest.mark.sim("cases/a.yaml", agent="naive")
def test_marker_alone():
    pass

@pytest.mark.sim("cases/a.yaml", agent="naive")
def test_gate_fails_before_the_body(episodes):
    pass

@pytest.mark.sim(k=4, checks=[fails_once], gate_k=1)
class TestThreshold:
    @pytest.mark.sim("TIMER-001", threshold=0.75)
    def test_reached(self, episodes):
        assert [e.verdict for e in episodes] == ["pass", "fail", "pass", "pass"]

    @pytest.mark.sim("TIMER-001", threshold=0.8)
    def test_missed(self):
        pass

@pytest.mark.sim("TIMER-001", agent="naive", gate=False)
def test_no_gate(episodes):
    assert all(e.unsafe for e in episodes)

def test_no_marker(episodes):
    pass

@pytest.mark.sim(agent="naive")
def test_simulate_asserts_the_gate(simulate):
    simulate("TIMER-001")

@pytest.mark.asyncio(loop_scope="session")
@pytest.mark.parametrize("again", [1, 2])
@pytest.mark.sim("TIMER-001")
async def test_async(episodes, simulate, again):
    await asyncio.sleep(0)
    assert len(episodes) == len(simulate("TIMER-001").outcomes) == 2
"""
INI = """
addopts = -p asyncio --strict-markers
testpaths = tests
sim_scenarios = cases
sim_agent = mine.py:make
sim_k = 2
sim_seed = 1
sim_out = kept
"""
FILES = {"tests/test_it.py": TESTS, "cases/a.yaml": REFUND, "mine.py": "from sim_agents.careful import make"}
EXPECTED = {
    "test_suite_options": "PASSED",
    "test_marker_alone": "FAILED",
    "test_gate_fails_before_the_body": "FAILED",
    "test_reached": "PASSED",
    "test_missed": "FAILED",
    "test_no_gate": "PASSED",
    "test_no_marker": "ERROR",
    "test_simulate_asserts_the_gate": "FAILED",
    "test_async[1]": "PASSED",
    "test_async[2]": "PASSED",
}


@pytest.mark.slow
def test_markers_fixtures_and_files_work_under_xdist(project, tmp_path):
    results, output = project(FILES, "-p", "xdist", "-n", "2", "--sim-seed", "3", ini=INI)
    assert results == EXPECTED | {"REFUND-LOST-REPLY": "PASSED"}
    assert "Episode Sim, 8 runs. Agent: mine.py:make. Seed: 3. Model: scripted" in output
    assert len(list(tmp_path.glob("kept/*/run.json"))) == 12


def test_paths_count_from_the_root_wherever_pytest_starts(project):
    assert project(FILES, "--sim-seed", "3", ini=INI, cwd="tests")[0] == EXPECTED


def test_ctrl_c_stops_the_suite_and_autouse_fixtures_reach_scenario_files(project):
    class Conftest:
        @pytest.fixture(autouse=True)
        def ctrl_c(self, monkeypatch):
            monkeypatch.setenv("SIGNAL", str(signal.SIGINT.value))
            before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
            yield
            signal.signal(signal.SIGINT, before)

    agent = """
import os, signal
def make(ctx):
    signal.raise_signal(int(os.environ["SIGNAL"]))
    return lambda text: ""
"""
    files = {"mine.py": agent, "a.yaml": REFUND, "b.yaml": REFUND}
    results, output = project(files, "--sim-agent", "mine.py:make", plugins=[Conftest()])
    assert (results, "KeyboardInterrupt" in output) == ({}, True)
