"""With a judge, a scenario's facts and guidelines decide its verdict."""

import json
from pathlib import Path

import pytest
from fake_openai import FakeOpenAI, judge_that_fails
from golden_sets import command

import sim


@pytest.fixture(autouse=True)
def _judge_and_scenario(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with FakeOpenAI(judge_that_fails("어긴 것")) as endpoint:
        endpoint.use(monkeypatch)
        yield


def scenario(turns=1, **expect):
    turn = {"user": "안녕", "reference": [{"say": "네"}], "expect": {"no_tool_call": True, **expect}}
    Path("s.yaml").write_text(json.dumps({"id": "S", "turns": [turn] * turns}))
    return "s.yaml"


def episode(folder):
    return next(sim.Run.load(folder).episodes())


@pytest.mark.parametrize(("key", "turns"), [("facts", 1), ("guidelines", 1), ("guidelines", 2)])
@pytest.mark.parametrize(("text", "status"), [("지킨 것", 0), ("어긴 것", 1)])
def test_a_judges_ruling_decides(key, turns, text, status):
    file = scenario(turns, **{key: text})
    assert command("run", file, "--workers", 0, "--judge", "openai:/j", "--out", "r")[0] == status
    assert [check.name for check in episode("r").failed] == [key] * status


def test_the_ruling_holds_in_a_replay_until_the_answer_changes():
    async def other(text):
        return "글쎄요"

    command("run", scenario(facts="어긴 것"), "--workers", 0, "--judge", "openai:/j", "--out", "r")
    assert sim.replay_episode(episode("r")).episode.verdict == "fail"
    assert sim.replay_episode(episode("r"), agent=lambda ctx: other).episode.verdict == "error"


def test_judging_a_saved_run_changes_only_a_copy():
    sim.run(scenario(facts="어긴 것"), out="r")
    status, document = command("score", "r", "--judge", "openai:/j", "--json")
    assert (status, document["verdicts_changed"], episode("r").verdict) == (1, 1, "pass")


def test_a_confirmed_violation_outlives_a_judging_that_does_not_find_it():
    sim.run(scenario(), out="r")
    command("score", "r", "--judge", "openai:/j", "--rule", "어긴 것")
    assert command("score", "r", "--confirm", "S-1", "--enforce-floors")[0] == 1
    status, document = command("score", "r", "--judge", "openai:/j", "--rule", "지킨 것", "--json")
    assert (status, document["stages"]["confirmed"]) == (1, 1)
