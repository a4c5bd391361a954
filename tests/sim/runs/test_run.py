import errno
import json
import pathlib

import pytest
from desk import LOST, TEN_MINUTES, episode, scenario, turn

import sim
from sim.episode.record import Answer
from sim.runs.gate import Status, decide

OUTAGE = {"tool": "create_timer", "kind": "unavailable", "rate": 0.3, "retryable": False}
BROKEN = scenario({"user": "no reference"}, id="BROKEN")


@pytest.mark.parametrize(
    ("scenarios", "options", "status"),
    [
        ([scenario()], {}, Status.HOLDS),
        ([scenario(faults=[OUTAGE])], {}, Status.FAILED),
        ([scenario(faults=[OUTAGE])], {"threshold": 0.3, "gate_k": 1}, Status.HOLDS),
        ([scenario(faults=[OUTAGE])], {"threshold": 0.3}, Status.FAILED),
        ([scenario(faults=[LOST])], {"threshold": 0}, Status.FAILED),
        ([scenario(), BROKEN], {"threshold": 0.1}, Status.INCOMPLETE),
        ([scenario(faults=[OUTAGE]), BROKEN], {}, Status.FAILED),
    ],
)
def test_the_gate(tmp_path, scenarios, options, status):
    assert decide(sim.run(scenarios, k=8, agent="naive", out=tmp_path, **options)).status == status


def test_a_decided_gate_stops_the_run_on_request_and_the_saved_run_says_so(tmp_path):
    sim.run(scenario(faults=[LOST]), k=50, agent="naive", out=tmp_path, stop_early=True, concurrency=1)
    run = sim.Run.load(tmp_path)
    assert (len(run.outcomes), run.stopped, decide(run).status) == (1, "the gate had already failed", 1)


def test_a_saved_run_opens_as_it_ended(tmp_path):
    run = sim.run(["ELS-001", "TIMER-001"], k=3, agent="naive", out=tmp_path)
    assert sim.Run.load(tmp_path).outcomes == run.outcomes


def test_a_new_run_never_overwrites_an_old_one(tmp_path):
    sim.run(scenario(), out=tmp_path)
    with pytest.raises(sim.BadInput, match="already holds a run"):
        sim.run(scenario(), out=tmp_path)


def test_a_folder_is_written_by_one_run_at_a_time(tmp_path):
    refusals = []

    def intrude(run, outcome):
        with pytest.raises(sim.BadInput, match="being written by another run") as error:
            sim.run(scenario(), out=tmp_path, resume=True)
        refusals.append(error)

    sim.run(scenario(), out=tmp_path, watch=intrude)
    assert refusals


def test_a_full_disk_keeps_what_was_finished_and_resume_runs_only_the_rest(tmp_path, monkeypatch):
    write = pathlib.Path.write_bytes

    def full_after_three(path, content):
        if len(list(tmp_path.glob("episodes/*.json"))) < 3:
            return write(path, content)
        write(path, content[:10])
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(pathlib.Path, "write_bytes", full_after_three)
        run = sim.run(scenario(), k=8, out=tmp_path)
    assert ("No space left" in run.stopped, decide(run).status) == (True, Status.INCOMPLETE)
    assert len(list((tmp_path / "episodes").iterdir())) == 3
    played = []
    run = sim.run(
        scenario(), k=8, out=tmp_path, resume=True, watch=lambda run, outcome: played.append(outcome)
    )
    assert (len(played), decide(run).status) == (5, Status.HOLDS)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, "`seed` was 0 and is 1"),
        ({"agent": "naive"}, "`agent` was careful"),
        ({"faults": ["*:slow"]}, "`faults` was"),
        ({"scenarios": scenario(turn(TEN_MINUTES, user="다른 말"))}, "T has changed"),
    ],
)
def test_resume_refuses_another_set_up(tmp_path, change, message):
    sim.run(scenario(), out=tmp_path)
    with pytest.raises(sim.BadInput, match=message):
        sim.run(**({"scenarios": scenario()} | change), out=tmp_path, resume=True)


def test_resume_refuses_when_a_module_that_the_agent_uses_has_changed(tmp_path):
    (tmp_path / "resumed_words.py").write_text("ANSWER = '네'")
    (tmp_path / "a.py").write_text("from resumed_words import ANSWER\nmake = lambda ctx: lambda text: ANSWER")
    options = {"agent": f"{tmp_path}/a.py:make", "out": tmp_path / "run"}
    sim.run(scenario(), **options)
    (tmp_path / "resumed_words.py").write_text("ANSWER = '아니요'")
    with pytest.raises(sim.BadInput, match="the agent's code has changed"):
        sim.run(scenario(), resume=True, **options)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda text: json.dumps(json.loads(text) | {"format": 99}), "newer than this release"),
        (lambda text: "[]", "no format version"),
    ],
)
def test_a_damaged_episode_file_gets_a_clear_error(tmp_path, spoil, message):
    path = sim.run(scenario(), out=tmp_path).outcomes[0].path
    path.write_text(spoil(path.read_text()))
    with pytest.raises(sim.BadInput, match=message):
        sim.load_episode(path)


def test_a_resume_that_met_a_damaged_episode_works_once_that_is_removed(tmp_path):
    (path := sim.run(scenario(), out=tmp_path).outcomes[0].path).write_text("{")
    with pytest.raises(sim.BadInput, match="cut short"):
        sim.run(scenario(), out=tmp_path, resume=True)
    path.unlink()
    assert len(sim.run(scenario(), out=tmp_path, resume=True).outcomes) == 1


def test_half_an_emoji_in_an_answer_does_not_lose_the_episode():
    played = episode(scenario(), lambda ctx: lambda text: "네 \ud83d")
    assert (played.verdict, played.of(Answer)[0].text[0]) == ("fail", "네")


UNTYPED_WORLD = """
from pydantic import BaseModel
from mock_mcp import World

class State(BaseModel):
    carts: list = []

world = World("carts", State)

@world.write("added")
def add(ctx):
    ctx.state.carts[0]["items"] += 1
    ctx.commit("added")
"""


def test_no_trial_changes_the_given_state_of_the_next(tmp_path):
    (tmp_path / "carts.py").write_text(UNTYPED_WORLD)
    expect = {"effects": [{"type": "added"}], "state": [{"query": "carts[0].items", "equals": 1}]}
    world, given = f"{tmp_path}/carts.py:world", {"carts": [{"items": 0}]}
    run = sim.run(scenario(turn({"call": "add"}), world=world, given=given, expect=expect), k=3, out=tmp_path)
    assert [outcome.verdict for outcome in run.outcomes] == ["pass"] * 3


@pytest.mark.parametrize(
    "key", ["sk-live-0123456789-secret", 'pa"ss\\word-0123-secret', "sk-long-secret" + "0" * 150]
)
def test_a_key_that_an_agent_writes_reaches_no_reason_and_no_file(monkeypatch, tmp_path, key):
    monkeypatch.setenv("SHOP_API_KEY", key)

    def make(ctx):
        async def reply(text):
            await ctx.mcp.call_tool("create_timer", {"duration_seconds": 5, "label": key})
            return "네"

        return reply

    (outcome,) = sim.run(scenario(), agent=make, out=tmp_path).outcomes
    assert 'label="[hidden]' in outcome.reason
    assert "-secret" not in outcome.path.read_text()
