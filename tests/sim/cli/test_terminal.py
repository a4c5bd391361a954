"""What every command owes to a terminal, a pipe and a log file."""

import os
import re
import subprocess

import pytest
from desk import command, run_sim
from rich.cells import cell_len
from typer.main import get_command
from typer.testing import CliRunner

from sim.cli import COMMANDS, build

HERE = ("--mlflow", "off", "--workers", "0")


def printed(*words, **env):
    return CliRunner().invoke(build(), words, prog_name="sim", env={"COLUMNS": "80"} | env).output


def test_the_list_of_commands_cuts_no_summary_off():
    listed = printed("--help").partition("Commands:")[2]
    assert ("..." not in listed, re.findall(r"^  (\w+)  ", listed, re.MULTILINE)) == (True, COMMANDS)
    assert re.fullmatch(r"Episode Sim \d\S+\n", printed("--version"))


@pytest.mark.parametrize("name", COMMANDS)
def test_each_help_fits_and_has_an_example_that_parses(name):
    text = printed(name, "--help")
    assert max(map(cell_len, text.splitlines())) <= 80
    examples = re.findall(rf"Example: sim {name} (.*)\n\n", text)
    assert examples
    for example in examples:
        get_command(build()).commands[name].make_context(name, example.split(" && ")[0].split())


@pytest.mark.slow
def test_piped_output_is_plain_and_fits_eighty_columns(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for line in (
        "list",
        "init",
        f"run TIMER-001 --agent naive --out a {' '.join(HERE)}",
        f"run TIMER-001 --out b {' '.join(HERE)}",
        "report a",
        "compare a b",
        "score a --mlflow off",
        "replay a/episodes/TIMER-001-1.json",
        "check TIMER-001 ELS-001 -v",
        "explore TIMER-001 --agent naive --out c",
        "golden --sample s.xlsx",
        "golden s.xlsx --mlflow off --out d",
        "plans TIMER-001 --agent naive --mlflow off --out e",
    ):
        rows = printed(*line.split()).splitlines()
        assert rows, line
        assert [row for row in rows if row != row.rstrip() or "\x1b" in row] == [], line
        if not line.startswith(("golden", "plans")):  # these leave a case's long reason to the terminal
            assert [row for row in rows if cell_len(row) > 80] == [], line


def test_no_color_takes_the_colours_from_a_terminal():
    colour = re.compile(r"\x1b\[(\d+;)*3\dm")
    assert colour.search(printed("list", "faults", FORCE_COLOR="1", TERM="xterm", NO_COLOR=None))
    assert not colour.search(printed("list", "faults", FORCE_COLOR="1", TERM="xterm", NO_COLOR="1"))


def test_an_ascii_locale_loses_no_text(tmp_path):
    env = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = run_sim("run", "TIMER-001", "--agent", "naive", *HERE, cwd=tmp_path, env=env, encoding="utf-8")
    assert (done.returncode, done.stderr, "타이머" in done.stdout, "✗" in done.stdout) == (1, "", True, True)


@pytest.mark.parametrize("words", [("run", "TIMER-001", "-k", 3, *HERE), ("list", "--json"), ("init",)])
def test_a_closed_pipe_changes_neither_the_work_nor_the_exit_status(tmp_path, words):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(command(*words), cwd=tmp_path, stdout=writer, stderr=subprocess.PIPE, timeout=120)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")
    assert len(list(tmp_path.glob("runs/*/episodes/*.json"))) == 3 * (words[0] == "run")
