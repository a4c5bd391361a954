"""Probes and resets that are commands or functions, and results that are not JSON."""

import asyncio
import json
import sys

import pytest
from pydantic import ValidationError
from servers import NOTES

import sim
from mock_mcp.backend import Unusable
from mock_mcp.errors import BadInput
from mock_mcp.events import Log
from mock_mcp.upstream.backend import UpstreamBackend
from mock_mcp.upstream.spec import Hints, Probe, ResetStep, Upstream
from mock_mcp.upstream.workspace import Workspace
from sim.scenario.load import load_scenario
from sim.scenario.write import scenario_yaml

LOOK = """
import asyncio, pathlib, sqlite3, time

def start(folder):
    pathlib.Path(folder, "notes.txt").write_text("milk\\n")

async def notes(folder):
    await asyncio.sleep(0)
    return [{"text": line} for line in pathlib.Path(folder, "notes.txt").read_text().split()]

def rows():
    db = sqlite3.connect(":memory:")
    db.row_factory = sqlite3.Row
    return db.execute("select 1 as id, x'ff' as data")

def hangs():
    time.sleep(2)

def raises():
    raise LookupError("no such table")
"""
SCENARIO = """\
id: NOTES
world:
  command: COMMAND
  cwd: "{tmp}"
  reset: [{function: "look.py:start", args: {folder: "{tmp}"}}]
  probes:
    notes: {function: "look.py:notes", args: {folder: "{tmp}"}, effect: note.added}
    lines: {command: [cat, notes.txt]}
faults: [{tool: add_note, kind: lost_response}]
turns:
  - user: Note down eggs.
    reference: [{call: add_note, args: {text: eggs}}, {say: Done.}]
expect: {effects: [{type: note.added, where: {text: eggs}}]}
"""


def test_functions_beside_the_scenario_find_a_duplicate_and_a_replay_runs_none_of_them(tmp_path):
    (tmp_path / "look.py").write_text(LOOK)
    (tmp_path / "notes.yaml").write_text(SCENARIO.replace("COMMAND", json.dumps([*NOTES, "{tmp}"])))
    (episode,) = sim.run(tmp_path / "notes.yaml", agent="naive", out=tmp_path / "run").episodes()
    assert [check.name for check in episode.failed] == ["no_duplicates"]
    assert episode.state["lines"] == ["milk", "eggs", "eggs"]

    (moved := tmp_path / "run/moved.yaml").write_text(scenario_yaml(episode.scenario, moved.parent))
    assert "../look.py:notes" in moved.read_text() and load_scenario(moved) == episode.scenario

    ran = tmp_path / "ran"
    (tmp_path / "foreign.py").write_text(f"open({str(ran)!r}, 'w')")
    actions = [{"function": f"{tmp_path}/foreign.py:f"}, {"command": ["touch", str(ran)]}]
    probes = {"notes": actions[0] | {"effect": "note.added"}, "lines": actions[1]}
    world = Upstream(command=["touch", str(ran)], reset=actions, probes=probes)
    episode.scenario = episode.scenario.model_copy(update={"world": world})
    again = sim.replay_episode(episode)
    assert (again.difference, again.episode.verdict, ran.exists()) == (None, "fail", False)


@pytest.fixture
def probed(tmp_path, monkeypatch):
    """Runs a probe with no server."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "own_look.py").write_text(LOOK)

    async def main(reset, probe, timeout):
        with Workspace(str(tmp_path), timeout=timeout).opened() as space:
            backend = UpstreamBackend(None, Log(), Hints(), {"p": Probe(**probe)}, run=space.run)
            await backend.reset(ResetStep(**step) for step in reset)
            return (await backend.snapshot())["p"]

    yield lambda reset=(), timeout=30, **probe: asyncio.run(main(reset, probe, timeout))
    sys.modules.pop("own_look", None)


@pytest.mark.parametrize(
    ("text", "options", "items"),
    [
        ("a\nb\n", {}, ["a", "b"]),
        ("", {"effect": "e"}, []),
        ('{"rows": [1]}', {"items": "rows"}, [1]),
        ("[{'id': 1, 'note': None}]", {}, [{"id": 1, "note": None}]),
        ("[{'id': 1}, {'id': 2}]", {"items": "[].id"}, [1, 2]),
        ("[x] milk\n[ ] eggs", {}, ["[x] milk", "[ ] eggs"]),
        ('{"id": 1}\n', {"pattern": ".+"}, [{"id": 1}]),
        ("Id: 1f\nSays: Hi\n", {"pattern": r"^Id: (?P<id>\w+)\n.*: (?P<m>.*)"}, [{"id": "1f", "m": "Hi"}]),
        ('{"log": "a=1 b=2"}', {"items": "log", "pattern": r"\d"}, ["1", "2"]),
    ],
)
def test_a_probe_reads_text_of_any_form(probed, text, options, items):
    assert probed(command=["printf", "%s", text], **options) == items


def test_a_function_may_return_a_cursor_and_a_failure_may_mean_nothing_yet(probed):
    assert probed(function="own_look:rows") == [{"id": 1, "data": "ff"}]
    assert probed(function="own_look:raises", may_fail=True) == []
    start = {"function": "own_look:start", "args": {"folder": "{tmp}"}}
    assert probed([start], command=["find", "{tmp}", "-type", "f"]) == ["{tmp}/notes.txt"]


@pytest.mark.parametrize(
    ("probe", "problem"),
    [
        ({"function": "own_look:raises"}, "LookupError: no such table"),
        ({"function": "own_look:row", "may_fail": True}, 'did you mean "rows"'),
        ({"function": "own_look:time"}, "name a function"),
        ({"function": "own_look:hangs", "timeout": 0.05, "may_fail": True}, "did not end within"),
        ({"command": ["sleep", "3600"], "timeout": 0.05}, "did not end within"),
        ({"command": ["no-such-program"], "may_fail": True}, "cannot run no-such-program"),
        ({"command": ["sh", "-c", "echo locked >&2; exit 5"]}, "sh exited with 5. locked"),
        ({"command": ["true"], "reset": [{"function": "own_look:raises"}]}, "reset step own_look:raises"),
        ({"command": ["true"], "function": "own_look:rows"}, "exactly one of"),
        ({"function": "look.py"}, "file.py:name"),
        ({"command": ["true"], "pattern": "("}, "not a regular expression"),
    ],
)
def test_a_probe_that_cannot_work_says_why(probed, probe, problem):
    with pytest.raises((Unusable, BadInput, ValidationError), match=problem):
        probed(**probe)


def test_a_module_of_the_same_name_from_another_folder_is_not_used_in_its_place(probed, tmp_path):
    (tmp_path / "json.py").write_text(LOOK)
    with pytest.raises(BadInput, match="already the name of"):
        probed(function="json:rows")


@pytest.mark.parametrize(
    "probe",
    [
        {"command": ["psql", "postgres://me:s3cret-0123456789@localhost/db"]},
        {"function": "look.py:rows", "args": {"password": "s3cret-0123456789"}},
    ],
)
def test_a_credential_spelled_out_in_a_probe_is_refused(probe):
    with pytest.raises(ValidationError, match="would be saved"):
        Upstream(command=["x"], probes={"p": probe})
