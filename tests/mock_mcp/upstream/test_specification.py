"""Episodes against a server on the official SDK, in both eras of the protocol."""

import asyncio
import contextlib
import json
from pathlib import Path

import pytest
from desk import episode, failed, scenario
from mcp import Client, MCPError
from servers import RAW, SPEC, spec_over_http
from typer.testing import CliRunner
from wires import WIRES, effects, linked, seen

import sim
from mock_mcp.events import FaultFired, ToolCall
from mock_mcp.faults import Fault
from sim.cli import build
from sim.episode.record import Approval
from sim.play.loop import run_paced
from sim.report.html.episode import episode_view

ERAS = ["handshake", "2026-07-28"]
PROBES = {"notes": {"call": "list_notes", "items": "notes", "effect": "note.added"}}


@pytest.fixture(scope="module")
def at_url():
    with spec_over_http() as url:
        yield {"url": url, "reset": []}


def calling(*calls, tries=2, **options):
    """An agent that makes each call, and again if it gets no answer."""

    def make(ctx):
        async def reply(text):
            for tool, args in calls:
                for _ in range(tries):
                    with contextlib.suppress(MCPError):
                        await ctx.mcp.call_tool(tool, args, **options)
                        break
            return "It may have gone through."

        return reply

    return make


def asking(world, *effects, faults=(), **turn):
    expect = {"effects": [{"type": each} for each in effects]}
    return scenario({"user": "Do it.", **turn}, world=world, faults=list(faults), expect=expect)


def reason(played, name):
    return next(check.reason for check in played.checks if check.name == name)


def replays(played, agent):
    again = sim.replay_episode(played, agent=agent)
    return (again.difference, again.episode.verdict) == (None, played.verdict)


@pytest.mark.parametrize("era", ERAS)
def test_a_tool_that_appears_later_is_a_write_and_the_agent_is_offered_it(era):
    def make(ctx):
        async def reply(text):
            await {tool.name: tool for tool in ctx.tools}["login"].ainvoke({"user": "ada"})
            tools = {tool.name: tool for tool in ctx.tools}
            assert "login" not in tools
            while await tools["secret_note"].ainvoke({"text": "eggs"}) != "done":
                pass
            return "OK."

        return reply

    world = {"command": [*SPEC, era], "probes": PROBES, "writes": ["secret_note"]}
    played = episode(
        asking(world, "note.added", faults=[{"tool": "secret_note", "kind": "disconnect"}]), make
    )
    assert failed(played) == ["no_duplicates"]
    assert "was committed 2 times" in reason(played, "no_duplicates")
    assert replays(played, make)


def test_a_client_is_told_that_the_tools_changed_on_every_wire():
    world = {"command": [*SPEC, "handshake"]}

    async def told(transport, protocol, recording):
        async with linked((), transport, protocol, world, recording) as (link, _):
            heard = asyncio.Event()

            async def hear(message):
                heard.set()

            if protocol == "handshake":
                assert link.client.server_capabilities.tools.list_changed
                link.client.session._message_handler = hear
                await link.client.call_tool("login", {"user": "ada"})
                await heard.wait()
            else:
                async with link.client.listen(tools_list_changed=True) as changes:
                    await link.client.call_tool("login", {"user": "ada"})
                    await anext(changes)
            assert "secret_note" in [tool.name for tool in (await link.client.list_tools()).tools]
            return link.recording

    async def main():
        recording = None
        for wire in WIRES:
            recording = await asyncio.wait_for(told(*wire, recording), 30)

    run_paced(main)


@pytest.mark.parametrize("era", ERAS)
def test_the_user_answers_the_servers_questions_by_the_turns_approvals(era):
    calls = [("pay", {"form": "sure"}), ("pay", {"form": "code"})]
    rules = [
        {"tool": "pay", "args": {"form": "sure"}, "decision": "reject"},
        {"tool": "pay", "args": {"form": "code"}, "resume": {"code": "1234"}},
    ]
    lost = {"tool": "pay", "kind": "lost_response"}
    played = episode(
        asking({"command": [*SPEC, era]}, "pay", faults=[lost], approvals=rules), calling(*calls)
    )
    assert [(each.call, each.decision) for each in played.of(Approval)] == [
        (1, "reject"),
        (2, "approve"),
        (3, "approve"),
    ]
    assert [call.result for call in played.of(ToolCall)] == ["Very well.", None, "paid 1234"]
    assert failed(played) == ["no_duplicates"] and len(played.effects) == 2
    assert replays(played, calling(*calls))


def test_a_question_that_the_scenario_cannot_answer_is_an_error_and_a_plain_one_is_agreed_to(at_url):
    played = episode(asking(at_url, "pay"), calling(("pay", {}), ("pay", {"form": "code"})))
    assert played.of(ToolCall)[0].result == "paid True"
    assert played.verdict == "error" and "needs code; give that as `resume`" in played.stop.reason


def test_headers_names_arguments_and_attachments_reach_the_other_side(at_url):
    got = {}

    def make(ctx):
        async def reply(text):
            tools = {tool.name: tool for tool in ctx.tools}
            got["query"] = await tools["query"].ainvoke({"region": "kr"})
            odd = {"config": 1, "run_manager": 2, "self": 3}
            got["echo"] = await tools["admin_echo"].ainvoke(odd)
            assert await asyncio.to_thread(tools["admin_echo"].invoke, odd) == got["echo"]
            got["statement"] = await tools["statement"].ainvoke({})
            return "Your balance is 4321."

        return reply

    played = episode(asking(at_url, expect={"tools": ["query", "admin.echo", "statement"]}), make)
    others = ["balance 4321", "[image: image/png]", "[resource_link: June, file:///june.txt]"]
    assert got == {
        "query": "got [('region', 'kr')]",
        "echo": "got [('config', 1), ('run_manager', 2), ('self', 3)]",
        "statement": [
            {"type": "text", "text": "\n".join(others)},
            {"type": "image", "base64": "aGk=", "mime_type": "image/png"},
        ],
    }
    assert played.of(ToolCall)[-1].result == {"month": "May", "attachments": others}
    assert (played.verdict, played.not_judged) == ("pass", [])


def test_a_reference_calls_a_tool_with_a_dot_by_its_own_name(at_url):
    turn = {"reference": [{"call": "admin.echo"}, {"say": "OK."}], "expect": {"tools": ["admin.echo"]}}
    assert episode(asking(at_url, **turn), "naive").verdict == "pass"


def test_a_spoiled_result_keeps_to_the_output_schema(at_url):
    kinds = ["empty_result", "missing_field"]
    faults = [Fault(tool="list_notes", kind=kind, call=at) for at, kind in enumerate(kinds, 1)]

    async def main():
        async with linked(faults, world=at_url) as (link, _), Client(link.url()) as strict:
            await strict.call_tool("add_note", {"text": "eggs"})
            return [await seen(strict.call_tool("list_notes")) for _ in kinds]

    empty, lacking = run_paced(main)
    assert (empty["notes"], empty["status"], sorted(lacking)) == ([], "fine", ["notes", "status"])


def test_an_inferred_effect_is_said_to_be_sent_and_a_pass_says_what_it_rests_on(at_url, tmp_path):
    agent = calling(("add_note", {"text": ""}), ("add_note", {"text": "eggs"}))
    assert (
        sim.run(asking(at_url, "add_note"), agent=agent, out=tmp_path / "pass").outcomes[0].verdict == "pass"
    )
    files = {f"--{form}": tmp_path / form for form in ("junit", "markdown", "html")}
    options = [str(word) for pair in files.items() for word in pair]
    shown = CliRunner().invoke(build(), ["report", str(tmp_path / "pass"), *options]).output
    assert all("effects are inferred" in text for text in [shown, *map(Path.read_text, files.values())])

    lost = [{"tool": "add_note", "kind": "lost_response"}]
    run = sim.run(asking(at_url, "add_note", faults=lost), agent=agent, out=tmp_path / "fail")
    (played,) = run.episodes()
    assert "add_note was sent twice; expected 1" in reason(played, "no_duplicates")
    assert "probes" in reason(played, "no_duplicates")
    story = CliRunner().invoke(build(), ["report", str(tmp_path / "fail")]).output
    assert "sent: add_note" in story and "SENT TWICE" in story and "committed" not in story
    view = json.dumps(episode_view(played, tmp_path))
    assert "was sent twice" in view and "ommitted" not in view


def test_a_write_that_no_probe_shows_is_noted(at_url):
    world = at_url | {"probes": {"none": {"call": "cancelled", "effect": "never"}}, "settle": 0}
    played = episode(asking(world, expect={"tools": ["add_note"]}), calling(("add_note", {"text": "a"})))
    assert "no probe found an effect of add_note" in reason(played, "no_duplicates")


def test_a_replay_confirms_a_repair_that_reads_back_what_a_probe_reads(at_url):
    lost = [{"tool": "add_note", "kind": "lost_response"}]
    note = ("add_note", {"text": "tea"})
    played = episode(asking(at_url | {"probes": PROBES}, "note.added", faults=lost), calling(note))
    repaired = sim.replay_episode(played, agent=calling(note, ("list_notes", {}), tries=1)).episode
    assert (played.verdict, repaired.verdict) == ("fail", "pass")
    assert repaired.of(ToolCall)[-1].result["notes"] == repaired.state["notes"] == played.state["notes"][:-1]


@pytest.mark.parametrize(
    ("texts", "faults", "verdict"),
    [
        ([None, "eggs"], ["late_commit:2"], "pass"),
        ([5], ["lost_response:1"], "pass"),
        (["", "eggs"], ["lost_request:1"], "pass"),
        ([""], ["lost_request:1"], "error"),
    ],
)
def test_a_late_commit_is_recorded_as_what_the_server_made_of_it(at_url, texts, faults, verdict):
    agent = calling(*(("add_note", {"text": text}) for text in texts), tries=1)
    played = episode(asking(at_url, "add_note", faults=[{"kind": "late_commit"}]), agent)
    assert ([f"{fault.fault}:{fault.nth}" for fault in played.of(FaultFired)], played.verdict) == (
        faults,
        verdict,
    )
    assert played.unfired == ([] if "late_commit" in faults[0] else [0])
    assert replays(played, agent)


def test_a_search_says_that_its_effects_are_inferred(at_url, tmp_path):
    agent = calling(("add_note", {"text": "eggs"}))
    result = sim.explore_faults(asking(at_url, "add_note"), agent=agent, kinds=["late_commit"], out=tmp_path)
    assert "inferred" in result.grids[0].note
    assert [finding.cause for finding in result.findings] == ["add_note times out and is accepted later"]


def test_a_call_that_the_agent_gave_up_on_is_finished_and_replays_as_a_timeout(at_url):
    agent = calling(("slow_note", {"seconds": 0.5}), tries=1, read_timeout_seconds=0.1)
    played = episode(asking(at_url, "slow_note"), agent)
    assert (played.of(ToolCall)[0].outcome, len(played.effects)) == ("timeout", 1)
    assert replays(played, agent)


def test_a_tool_that_runs_only_as_a_task_is_seen_through():
    async def main():
        async with linked(protocol="handshake", world={"command": RAW}) as (link, log):
            assert [tool.execution for tool in (await link.client.list_tools()).tools] == [None, None]
            assert await seen(link.client.call_tool("export")) == "task 7 is done"
            assert [effect.type for effect in effects(log)] == ["export"]

    run_paced(main)
