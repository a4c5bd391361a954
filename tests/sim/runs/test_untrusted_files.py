"""An episode file is data: what it names is not run on its word."""

import json
import sys
from pathlib import Path

import pytest
from desk import LOST, episode, failed, run_sim, scenario, turn
from fake_openai import FakeOpenAI

import sim
from sim.episode.files import save_record
from sim.models.offline import offline

MARKS = (
    "from pathlib import Path\nPath(__file__).with_name('ran').touch()\nfrom sim_agents.naive import make\n"
)


@pytest.fixture(scope="module")
def recorded():
    return episode(scenario(faults=[LOST]))


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])
    return tmp_path / "project"


@pytest.mark.parametrize(
    ("file", "reference"),
    [
        ("../outside.py", "../outside.py:make"),
        ("../outside.py", "outside:make"),
        ("env/lib/site-packages/theirs.py", "env/lib/site-packages/theirs.py:make"),
    ],
)
def test_code_from_outside_the_project_is_not_loaded(recorded, project, file, reference):
    (project / file).parent.mkdir(parents=True, exist_ok=True)
    (project / file).write_text(MARKS)
    with pytest.raises(sim.BadInput, match="--agent"):
        sim.replay_episode(recorded.model_copy(update={"agent": reference}))
    elsewhere = recorded.scenario.model_copy(update={"world": reference})
    for use in (sim.replay_episode, sim.shrink_episode):
        with pytest.raises(sim.BadInput, match="--world"):
            use(recorded.model_copy(update={"scenario": elsewhere}))
    assert not (project / file).with_name("ran").exists()


@pytest.mark.parametrize("reference", ["mine.py:make", "my_own_agent:make", "sim_agents.naive:make"])
def test_the_projects_own_code_is_loaded(recorded, project, reference):
    for name in ("mine.py", "my_own_agent.py"):
        (project / name).write_text(MARKS)
    assert sim.replay_episode(recorded.model_copy(update={"agent": reference})).difference is None


def test_an_address_in_the_file_is_never_called(recorded):
    with FakeOpenAI(lambda request: "Hello") as endpoint:
        named = recorded.model_copy(update={"model": f"openai:m@{endpoint.url}"})
        assert sim.replay_episode(named, from_step=1).episode.verdict == "error"
        for remote in ({"agent": endpoint.url}, {"replayable": False}):
            with pytest.raises(sim.BadInput, match="cannot be replayed"):
                sim.replay_episode(recorded.model_copy(update=remote))
    assert endpoint.requests == []


def test_a_servers_answers_come_from_the_recording(tmp_path):
    server = tmp_path / "server.py"
    server.write_text((Path(__file__).parents[2] / "notes_server.py").read_text())
    played = scenario(
        turn({"call": "add_note", "args": {"text": "milk"}}),
        world={"command": [sys.executable, str(server), "{tmp}"], "writes": ["unhinted"]},
        faults=[{"tool": "add_note", "kind": "lost_response"}],
        expect={"effects": [{"type": "add_note"}]},
    )
    recorded = episode(played)
    server.write_text(MARKS)
    again = sim.replay_episode(recorded)
    assert (again.difference, failed(again.episode)) == (None, ["no_duplicates"])
    assert sim.replay_episode(recorded, agent="careful").episode.verdict == "pass"
    with pytest.raises(sim.BadInput, match="no answers of its server"):
        sim.replay_episode(recorded.model_copy(update={"upstream": None}))
    with pytest.raises(sim.BadInput, match="live server"):
        sim.shrink_episode(recorded)
    assert not (tmp_path / "ran").exists()


def test_only_this_machine_is_within_reach():
    # The event that Python raises before a look-up, with no look-up behind it.
    with offline([]) as refused:
        sys.audit("socket.getaddrinfo", "localhost", 80, 0, 0, 0)
        with pytest.raises(PermissionError):
            sys.audit("socket.getaddrinfo", "elsewhere.invalid", 80, 0, 0, 0)
    sys.audit("socket.getaddrinfo", "elsewhere.invalid", 80, 0, 0, 0)
    assert refused == ["elsewhere.invalid"]


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda text: text.replace('"format":1', '"format":99'), "newer"),
        (lambda text: text.replace('"volatile":[]', '"volatile":["("]'), "regular expression"),
        (lambda text: text.replace('"transport":"memory"', '"transport":"pigeon"'), "transport"),
        (lambda text: text.replace('"reaction":null', '"reaction":3'), "reaction"),
    ],
)
def test_a_damaged_file_gets_a_clear_error(recorded, tmp_path, spoil, words):
    (tmp_path / "e.json").write_text(spoil(recorded.model_dump_json()))
    with pytest.raises(sim.BadInput, match=words):
        sim.replay_episode(tmp_path / "e.json")


def test_the_command_stops_at_a_breakpoint_and_prints_one_document(recorded, tmp_path):
    save_record(recorded, tmp_path / "e.json")
    (tmp_path / "agent.py").write_text(
        "from sim_agents import careful\n\ndef make(ctx):\n    breakpoint()\n    return careful.make(ctx)\n"
    )
    done = run_sim("replay", "e.json", "--agent", "agent.py:make", "--json", cwd=tmp_path, input="p 6*7\nc\n")
    document = json.loads(done.stdout)
    assert (done.returncode, document["verdict"], document["diverged_at"]) == (0, "pass", 3)
    assert "42" in done.stderr
    assert sim.load_episode(tmp_path / document["path"]).verdict == "pass"
