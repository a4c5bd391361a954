from pathlib import Path

import pytest
from golden_sets import command

import sim
from sim.runs.stages import save_stages


def test_scoring_again_leaves_the_stored_episodes_as_they_were(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = sim.run("TIMER-001", out="runs/r")
    stored = run.outcomes[0].path.read_bytes()
    Path("mine.py").write_text("def strict(episode):\n    return 'not good enough'\n")
    status, document = command("score", "runs/r", "--check", "mine.py:strict", "--json")
    assert (status, document["verdicts_changed"]) == (1, 1)
    assert document["episodes"][0]["failed"] == ["strict"]
    assert run.outcomes[0].path.read_bytes() == stored
    _, again = command("score", document["run"], "--json")
    assert (again["run"], again["episodes"][0]["failed"]) == (document["run"], ["strict"])


def test_the_scored_copy_of_an_unfinished_run_says_why_it_stopped(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = sim.run("TIMER-001", agent="naive", k=3, stop_early=True, concurrency=1)
    _, document = command("score", str(run.path), "--out", "copy", "--json")
    assert document["stopped"] == "the gate had already failed"


def test_a_damaged_file_of_floors_does_not_let_a_run_pass(tmp_path):
    run = sim.run("TIMER-001", out=tmp_path)
    save_stages(run, enforce=True)
    (tmp_path / "stages.json").write_text('{"format": 1, "enforced": tr')
    with pytest.raises(sim.BadInput, match=r"stages\.json: damaged"):
        sim.decide(run)
