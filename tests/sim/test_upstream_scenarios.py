"""A scenario file whose world is someone else's server, from loading to the saved episode."""

import json
import shutil
import sys

from servers import NOTES

import sim

SCENARIO = """\
id: NOTES-001
world:
  command: [PYTHON, beside.py, "{tmp}"]
  env: {NOTES_TOKEN: "${MY_TOKEN}"}
  files: {notes.txt: ""}
  probes:
    notes: {call: read_notes, items: result, effect: note.added}
faults:
  - {tool: add_note, kind: lost_response}
turns:
  - user: Note down eggs.
    reference:
      - {call: whoami}
      - {call: add_note, args: {text: eggs}}
      - {say: Done.}
expect:
  effects:
    - {type: note.added, where: {value: eggs}}
"""


def test_a_blind_retry_fails_and_the_episode_holds_the_answers_but_no_credential(tmp_path, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "s3cret-0123456789")
    shutil.copy(NOTES[1], tmp_path / "beside.py")
    (tmp_path / "notes.yaml").write_text(SCENARIO.replace("PYTHON", json.dumps(sys.executable)))
    run = sim.run(tmp_path / "notes.yaml", agent="naive", out=tmp_path / "run")
    (episode,) = run.episodes()
    assert [check.name for check in episode.failed] == ["no_duplicates"]
    assert episode.state == {"notes": ["eggs", "eggs"]}
    assert [len(entry.effects) for entry in episode.upstream.entries if entry.method == "tools/call"] == [
        0,
        1,
        1,
    ]
    assert "s3cret" not in run.outcomes[0].path.read_text()
