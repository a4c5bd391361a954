from pathlib import Path

from golden_sets import command

import sim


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
