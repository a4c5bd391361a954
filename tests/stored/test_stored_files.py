"""Files that an earlier release wrote. They are never written again: a change must read them as they are."""

import json
import shutil
from pathlib import Path

import pytest
from desk import episode, failed, run_sim

import sim
from sim.runs.folder import Run
from sim.search.exploration import Exploration

STORED = Path(__file__).parent / "format-1"
EPISODES = sorted(path.relative_to(STORED).as_posix() for path in STORED.glob("*/episodes/*.json"))


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "project"))


def holds(now, stored):
    """A newer record may have more keys, and loses none."""
    if isinstance(stored, dict):
        return all(key in now and holds(now[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(now) == len(stored) and all(map(holds, now, stored))
    return now == stored


@pytest.mark.parametrize(
    ("file", "load"),
    [
        *((file, sim.load_episode) for file in EPISODES),
        ("run/run.json", lambda file: Run.load(file).info),
        ("search/exploration.json", Exploration.load),
    ],
)
def test_a_stored_record_opens_whole(file, load):
    assert holds(load(file).model_dump(mode="json", by_alias=True), json.loads(Path(file).read_bytes()))


@pytest.mark.parametrize("file", EPISODES)
def test_a_stored_episode_replays_step_for_step(file):
    replay = sim.replay_episode(file)
    assert (replay.difference, replay.asked) == (None, 0)
    assert (replay.episode.verdict, failed(replay.episode)) == (
        replay.recorded.verdict,
        failed(replay.recorded),
    )


@pytest.mark.parametrize(("folder", "says"), [("run", "3 of 3 episodes"), ("search", "1 finding in 5")])
def test_a_stored_folder_is_reported_again(folder, says):
    done = run_sim("report", folder, "--html", "again.html", cwd=Path.cwd())
    assert (done.returncode, says in done.stdout) == (1, True)
    assert "SHOP-001" in Path("again.html").read_text(encoding="utf-8")


def test_a_stored_finding_still_tells_the_two_agents_apart():
    found = sim.load_scenario("found/SHOP-001-lost_response.yaml")
    assert (failed(episode(found, "naive")), failed(episode(found, "careful"))) == (["no_duplicates"], [])
