"""A scenario whose world is someone else's server."""

import asyncio

import pytest
from mcp import MCPError
from pydantic import ValidationError
from servers import NOTES, alive, eventually, notes_over_http
from wires import effects, linked, seen

from mock_mcp.errors import BadInput
from mock_mcp.faults import Fault
from mock_mcp.upstream.recording import Recording
from mock_mcp.upstream.spec import Upstream
from sim.play.loop import run_paced

SERVER = {"command": [*NOTES, "{tmp}"], "files": {"notes.txt": "milk\n"}}
PROBES = {"probes": {"notes": {"call": "read_notes", "items": "result", "effect": "note.added"}}}
SECRET = "s3cret-0123456789"


def test_without_probes_effects_are_the_accepted_writes_that_are_no_repeats():
    calls = [
        ("add_note", {"text": "eggs"}, 1),
        ("add_note", {"text": "eggs"}, 1),
        ("add_note", {"text": ""}, 0),
        ("add_note", {"text": "tea", "idempotency_key": "a"}, 1),
        ("add_note", {"text": "tea", "idempotency_key": "a"}, 0),
        ("add_note", {"text": "tea", "idempotency_key": "b"}, 1),
        ("set_notes", {"text": "one"}, 1),
        ("set_notes", {"text": "one"}, 0),
        ("set_notes", {"text": "two"}, 1),
        ("read_notes", {}, 0),
        ("no_such_tool", {}, 0),
    ]

    async def main():
        async with linked(world=SERVER) as (link, log):
            for tool, args, _ in calls:
                await seen(link.client.call_tool(tool, args))
            assert [e.call for e in effects(log)] == [at for at, call in enumerate(calls, 1) if call[2]]
            assert (effects(log)[2].type, effects(log)[2].data) == ("add_note", {"text": "tea"})

            assert (await link.client.read_resource("notes://about")).contents[0].text == "Notes, one a line."
            prompt = await link.client.get_prompt("tidy", {"style": "briefly"})
            assert prompt.messages[0].content.text == "Tidy the notes, briefly."
            assert link.injector.backend.policy == "Keep the user's notes."

            assert link.injector.broken is None
            await seen(link.client.call_tool("unhinted"))
            assert "list it under `reads`, `writes`" in link.injector.broken

    run_paced(main)


@pytest.mark.parametrize("transport", ["memory", "http"])
def test_probes_find_a_retried_write_twice_and_the_recording_alone_replays_it(transport):
    faults = [Fault(tool="add_note", kind="lost_response"), Fault(tool="read_notes", kind="stale_read")]

    async def episode(world, key, recording=None, retries=1):
        async with linked(faults, transport, world=world, recording=recording) as (link, log):
            saw = [await link.injector.backend.snapshot()]
            for attempt in range(1 + retries):
                args = {"text": "eggs", "idempotency_key": key(attempt)}
                saw.append(await seen(link.client.call_tool("add_note", args)))
            saw += [await seen(link.client.call_tool("read_notes")), await link.injector.backend.snapshot()]
        return saw, log, link.recording

    async def main():
        saw, log, recording = await episode(SERVER | PROBES, lambda attempt: f"key-{attempt}")
        assert saw == [
            {"notes": ["milk"]},
            "RequestTimeoutError: Request 'tools/call' timed out",
            {"result": "added to {tmp}/notes.txt"},
            {"result": "milk\neggs\n"},
            {"notes": ["milk", "eggs", "eggs"]},
        ]
        assert [(e.type, e.data, e.call) for e in effects(log)] == [
            ("note.added", {"value": "eggs"}, n) for n in (1, 2)
        ]

        recording = Recording.model_validate_json(recording.model_dump_json())
        gone = {"command": ["no-such-program"]} | PROBES
        again, log_again, _ = await episode(gone, lambda attempt: f"key-{attempt}", recording)
        assert (again, log_again.events) == (saw, log.events)
        assert (await episode(gone, lambda attempt: f"other-{attempt}", recording))[0] == saw
        once, *_ = await episode(gone, lambda attempt: "key-0", recording, retries=0)
        assert once[-1] == {"notes": ["milk", "eggs"]}
        thrice, log, _ = await episode(gone, lambda attempt: f"key-{attempt}", recording, retries=2)
        assert ([e.call for e in effects(log)], thrice[-1]) == ([1, 2, 3], {})  # a state that nobody has seen
        reused, log, _ = await episode(gone, lambda attempt: "key-0", recording)
        assert (reused[2], len(effects(log)), reused[-1]) == (saw[2], 1, {"notes": ["milk", "eggs"]})

    run_paced(main)


def test_a_credential_reaches_the_server_and_is_not_kept_and_no_process_is_left(monkeypatch):
    monkeypatch.setenv("MY_TOKEN", SECRET)

    async def main():
        async with linked(world=SERVER | {"env": {"NOTES_TOKEN": "${MY_TOKEN}"}}) as (link, log):
            assert await seen(link.client.call_tool("whoami")) == {"result": "${MY_TOKEN}"}
            await link.client.call_tool("set_notes", {"text": "is it ${MY_TOKEN}?"})
            pids = (await seen(link.client.call_tool("spawn")))["result"].split()
            assert all(map(alive, pids))
            with pytest.raises(MCPError):
                await link.client.call_tool("die")
            assert "did not answer die" in link.injector.broken and "out of memory" in link.injector.broken
        assert SECRET not in link.recording.model_dump_json() + repr(log.events)
        return pids

    pids = run_paced(main)
    assert eventually(lambda: not any(map(alive, pids)), 5)


def test_episodes_at_one_url_take_turns_and_each_starts_reset(tmp_path, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", SECRET)

    async def episode(world):
        async with linked(world=world) as (link, log):
            await link.client.call_tool("add_note", {"text": "eggs"})
            who = await seen(link.client.call_tool("whoami"))
            return await link.injector.backend.snapshot(), len(effects(log)), who

    with notes_over_http(tmp_path) as url:
        reset = [{"call": "set_notes", "args": {"text": "milk\n"}}]
        world = {"url": url, "reset": reset, "headers": {"Authorization": "Bearer ${MY_TOKEN}"}} | PROBES

        async def main():
            assert await asyncio.gather(*(episode(world) for _ in range(3))) == 3 * [
                ({"notes": ["milk", "eggs"]}, 1, {"result": "Bearer ${MY_TOKEN}"})
            ]
            for change, problem in [
                ({"probes": {"p": {"call": "add_note"}}}, "may only read"),
                ({"probes": {"p": {"call": "unhinted"}}}, "list it under `reads`"),
                ({"probes": {"p": {"call": "read_notes", "items": "reslt", "effect": "e"}}}, "picks no list"),
                ({"reads": ["read_note"]}, 'did you mean "read_notes"'),
                ({"reset": [{"call": "add_note", "args": {"text": ""}}]}, "reset step add_note failed"),
                ({"reset": [{"command": ["false"]}]}, "false exited with 1"),
                ({"headers": {"Authorization": "${UNSET_VARIABLE}"}}, "UNSET_VARIABLE; set it"),
                ({"url": None, "headers": {}, "command": ["no-such-program"]}, "cannot run no-such-program"),
            ]:
                with pytest.raises(BadInput, match=problem):
                    await episode(world | change)

        run_paced(main)


@pytest.mark.parametrize(
    ("world", "problem"),
    [
        ({}, "exactly one of"),
        ({"url": "http://localhost/mcp"}, "say how to `reset`"),
        ({"command": ["x"], "files": {"../up": ""}}, "paths inside"),
        ({"command": ["x"], "env": {"GITHUB_TOKEN": SECRET}}, "would be saved"),
        ({"command": ["x", "--api-key", SECRET]}, "would be saved"),
        ({"command": ["x", f"--password={SECRET}"]}, "would be saved"),
        ({"command": ["x", f"postgres://me:{SECRET}@localhost/db"]}, "would be saved"),
        ({"url": f"http://me:{SECRET}@localhost/mcp", "reset": []}, "would be saved"),
        ({"url": f"http://localhost/mcp?token={SECRET}", "reset": []}, "would be saved"),
        (
            {"url": "http://localhost/mcp", "reset": [], "headers": {"Authorization": SECRET}},
            "would be saved",
        ),
    ],
)
def test_a_server_that_is_described_badly_is_refused(world, problem):
    with pytest.raises(ValidationError, match=problem):
        Upstream(**world)
