import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

import sim
from sim.cli import build
from sim.cli.starter import template


def init(*arguments):
    return CliRunner().invoke(build(), ["init", *map(str, arguments)], catch_exceptions=False).output


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.slow
def test_the_commands_that_it_prints_do_what_it_says(tmp_path, monkeypatch):
    folder = tmp_path / "my agent"
    cd, *lines = [shlex.split(line, comments=True) for line in init(folder).split("Next:\n")[1].splitlines()]
    assert cd == ["cd", str(folder)]
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "path", [*sys.path])
    passes, fails = (CliRunner().invoke(build(), [*line[1:], "--mlflow", "off"]) for line in lines[:2])
    assert (passes.exit_code, fails.exit_code, "no_duplicates" in fails.output) == (0, 1, True)
    tests = subprocess.run([sys.executable, "-m", *lines[2]], capture_output=True, text=True)
    assert (tests.returncode, "3 passed" in tests.stdout) == (0, True)


def test_no_file_is_overwritten(tmp_path):
    (tmp_path / "agent.py").write_text("mine")
    (tmp_path / "world.py").symlink_to(tmp_path / "elsewhere.py")
    assert "kept  agent.py" in init(tmp_path)
    assert (tmp_path / "agent.py").read_text() == "mine"
    assert not (tmp_path / "elsewhere.py").exists()
    before = contents(tmp_path)
    assert "wrote" not in init(tmp_path)
    assert contents(tmp_path) == before


def test_a_projects_own_pytest_settings_are_not_shadowed(tmp_path):
    (tmp_path / "pyproject.toml").write_text("[tool.pytest.ini_options]\n")
    assert "sim_agent = agent.py:make" in init(tmp_path)
    assert not (tmp_path / "pytest.ini").exists()


def test_a_file_in_a_folders_place_is_bad_input(tmp_path):
    (tmp_path / "taken").touch()
    with pytest.raises(sim.BadInput, match="name a folder"):
        init(tmp_path / "taken")


def test_the_scenario_points_editors_to_the_schema_beside_it(tmp_path):
    init(tmp_path)
    first_line = (tmp_path / "scenarios/BOOK-001.yaml").read_text().splitlines()[0]
    schema = tmp_path / "scenarios" / first_line.removeprefix("# yaml-language-server: $schema=")
    assert json.loads(schema.read_text()) == json.loads(init("--schema"))


def test_the_guide_has_the_command_and_the_variable_of_the_workflow_that_is_written():
    guide = (Path(__file__).parents[3] / "docs/guide/ci.md").read_text(encoding="utf-8")
    for words in ("sim run scenarios -k 5 --agent agent.py:make --mlflow off", "EPISODE_SIM"):
        assert words in guide and words in template("workflow.yml")
