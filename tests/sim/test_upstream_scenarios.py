"""A scenario file whose world is someone else's server, from loading to the saved episode."""

import json
import shutil
import sys

import pytest
from mcp import MCPError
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


LATE_SERVER = """
import threading
from mcp.server.mcpserver import MCPServer

server, rows = MCPServer("mail"), []

@server.tool()
def enqueue(to: str) -> str:
    threading.Timer(0.3, rows.append, [to]).start()
    return "queued"

@server.tool()
def sent() -> list[str]:
    return rows

server.run()
"""


def mails(looks_first):
    def make(ctx):
        async def reply(text):
            try:
                await ctx.mcp.call_tool("enqueue", {"to": "ada"})
            except MCPError:
                if not (looks_first and (await ctx.mcp.call_tool("sent")).structured_content["result"]):
                    await ctx.mcp.call_tool("enqueue", {"to": "ada"})
            return "Done."

        return reply

    return make


@pytest.mark.parametrize(
    ("kind", "looks_first", "failures"),
    [
        ("slow", False, []),
        ("disconnect", False, ["no_duplicates"]),
        ("lost_response", True, []),  # it has had 30 s to commit by then
        ("duplicate_delivery", False, []),
    ],
)
def test_a_server_that_commits_after_it_answers_is_waited_for_and_replays(
    tmp_path, kind, looks_first, failures
):
    world = {
        "command": [sys.executable, "-c", LATE_SERVER],
        "reads": ["sent"],
        "writes": ["enqueue"],
        "probes": {"sent": {"call": "sent", "items": "result", "effect": "mail.sent"}},
        "settle": 1.5,
    }
    mail = sim.Scenario(
        id="MAIL",
        world=world,
        faults=[{"tool": "enqueue", "kind": kind, **({"seconds": 0.01} if kind == "slow" else {})}],
        turns=[{"user": "Mail Ada."}],
        expect={"effects": [{"type": "mail.sent"}]},
    )
    (episode,) = sim.run(mail, agent=mails(looks_first), out=tmp_path).episodes()
    assert ([check.name for check in episode.failed], episode.stop) == (failures, None)
    again = sim.replay_episode(episode, agent=mails(looks_first))
    assert (again.difference, again.episode.verdict) == (None, episode.verdict)


@pytest.mark.parametrize(
    ("delay", "kind", "looks_first", "verdict"),
    [
        (1, "disconnect", False, "fail"),
        (1, "lost_response", True, "pass"),
        (600, "disconnect", False, "error"),
    ],
)
def test_a_commit_that_comes_after_settle_lets_no_duplicate_pass(tmp_path, delay, kind, looks_first, verdict):
    server = LATE_SERVER.replace("0.3", str(delay)).replace('"mail"', f'"mail-{delay}"')
    world = {
        "command": [sys.executable, "-c", server + "import os; os._exit(0)"],
        "reads": ["sent"],
        "writes": ["enqueue"],
        "probes": {"sent": {"call": "sent", "items": "result", "effect": "mail.sent"}},
        "settle": 0.6 if delay == 1 else 0.05,
    }
    mail = sim.Scenario(
        id="MAIL",
        world=world,
        faults=[{"tool": "enqueue", "kind": kind}],
        turns=[{"user": "Mail Ada."}],
        expect={"effects": [{"type": "mail.sent", "count": {"min": int(delay == 1), "max": 1}}]},
    )
    (episode,) = sim.run(mail, agent=mails(looks_first), out=tmp_path).episodes()
    again = sim.replay_episode(episode, agent=mails(looks_first))
    assert (episode.verdict, again.episode.verdict, again.difference) == (verdict, verdict, None)
