import json
import os
import subprocess
import sys

import pytest
from desk import run_sim
from rich.cells import cell_len

OFF = ("--mlflow", "off")


def test_naive_fails_with_two_timers_and_the_story_says_why(tmp_path):
    done = run_sim("run", "TIMER-001", "-k", 5, "--agent", "naive", *OFF, "--out", "r", cwd=tmp_path)
    assert done.returncode == 1
    for words in (
        "no reply: timed out",
        "DUPLICATE",
        "committed 2",
        "sim replay r/episodes/TIMER-001-",
        "pass^5",
    ):
        assert words in done.stdout
    assert " ".join(done.stdout.split()).count("with lost_response at create_timer") == 5
    assert "\x1b" not in done.stdout
    assert max(map(cell_len, done.stdout.splitlines())) <= 80
    assert run_sim("report", "r", cwd=tmp_path).returncode == 1


@pytest.mark.slow
def test_json_is_one_document_whatever_the_agent_prints_and_a_users_agents_package_is_theirs(tmp_path):
    (tmp_path / "agents").mkdir()
    (tmp_path / "agents" / "__init__.py").write_text("from sim_agents.careful import make\nprint('hello')")
    done = run_sim("run", "TIMER-001", "-k", 2, "--agent", "agents:make", "--json", *OFF, cwd=tmp_path)
    document = json.loads(done.stdout)
    assert (done.returncode, document["pass_hat_k"], document["models"]) == (
        0,
        {"1": 1, "2": 1},
        ["scripted"],
    )
    first = document["episodes"][0]
    assert (first["verdict"], first["failed"], first["effects"][0]["type"]) == ("pass", [], "timer.created")
    reported = json.loads(run_sim("report", document["run"], "--json", cwd=tmp_path).stdout)
    assert reported["episodes"] == document["episodes"]


def test_what_an_agent_says_stays_text_in_the_terminal(tmp_path):
    (tmp_path / "a.py").write_text("make = lambda ctx: lambda text: '\\x1b[2J[/bold] :smile:'")
    env = os.environ | {"FORCE_COLOR": "1"}
    done = run_sim("run", "TIMER-001", "--agent", "a.py:make", *OFF, cwd=tmp_path, env=env)
    assert "\\x1b[2J[/bold] :smile:" in done.stdout
    assert "\x1b[2J" not in done.stdout


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["TIMER-01"], 'did you mean "TIMER-0'),
        (["TIMER-001", "-k", 0], "greater than 0"),
        (["TIMER-001", "--fault", "create_timr:slow"], 'did you mean "create_timer"'),
        (["TIMER-001", "--fault", "create_timer"], "TOOL:KIND[:CALL]"),
        (["TIMER-001", "--model", "openai:gpt-4o"], "set OPENAI_API_KEY"),
        (["nowhere.yaml"], "no such scenario file"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(tmp_path, args, message):
    env = {name: value for name, value in os.environ.items() if not name.startswith("OPENAI_")}
    done = run_sim("run", *args, cwd=tmp_path, env=env)
    assert (done.returncode, done.stdout, done.stderr.count("\n"), list(tmp_path.iterdir())) == (2, "", 1, [])
    assert message in done.stderr


def test_the_process_that_only_waits_for_workers_imports_no_agent_library(tmp_path):
    code = f"import sys, sim; sim.run('TIMER-001', workers=1, out='{tmp_path}'); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert {"sim.runs.pool"} == {"sim.runs.pool", "mcp", "langchain_core"} & set(done.stdout.split())


@pytest.mark.parametrize("args", [["--help"], ["list"]])
def test_help_and_list_import_nothing_heavy(args):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "sim", *args], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, "typer" in imported) == (0, True)
    assert not imported & {"mcp", "langchain_core", "langgraph", "mlflow", "scipy"}


def test_every_commands_help_has_an_example():
    from typer.testing import CliRunner

    from sim.cli import COMMANDS, build

    for name in COMMANDS:
        assert f"sim {name}" in CliRunner().invoke(build(), [name, "--help"]).output.partition("Example")[2]
