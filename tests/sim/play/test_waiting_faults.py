"""A fault is not spent on a call that gives it nothing to strike."""

import contextlib
import sys
import textwrap

import pytest
from desk import episode, failed, scenario
from mcp import MCPError

import sim
from mock_mcp.events import FaultFired
from mock_mcp.kinds import KINDS

GOOD = {"order_id": "A-1001", "amount_cents": 1500}
BAD = GOOD | {"order_id": "kettle"}
OF_A_COMMIT = [name for name, kind in KINDS.items() if kind.needs]
FAILS = {"false_success": ["effects"], "user_retries": ["no_duplicates", "outcome_reported"]}


def refund(*faults, **more):
    expect = {"effects": [{"type": "refund.issued", "where": GOOD}]}
    return scenario({"user": "Refund $15."}, **{"world": "shop", "expect": expect} | more, faults=faults)


def sends(*calls):
    """An agent that makes these calls in turn, and each again if it gets no clear answer."""

    def make(ctx):
        async def reply(text):
            for call in calls:
                tool, args = call if isinstance(call, tuple) else ("issue_refund", call)
                for _ in range(3):
                    with contextlib.suppress(MCPError):
                        result = await ctx.mcp.call_tool(tool, args)
                        if '"retryable":true' not in result.content[0].text:
                            break
            return "OK."

        return reply

    return make


def labels(played):
    return [fault.label for fault in played.of(FaultFired)]


@pytest.mark.parametrize("kind", OF_A_COMMIT)
@pytest.mark.parametrize("slip", [BAD, {"order_id": "A-1001", "amount_cents": "$15"}])
def test_a_fault_about_a_commit_waits_for_the_call_that_commits(kind, slip):
    fault = {"tool": "issue_refund", "kind": kind} | ({"seconds": 40} if kind == "slow" else {})
    played = episode(refund(fault), sends(slip, GOOD))
    assert (labels(played), failed(played)) == (
        [f"issue_refund:{kind}:2"],
        FAILS.get(kind, ["no_duplicates"]),
    )
    assert sim.replay_episode(played, agent=sends(slip, GOOD)).difference is None


def test_a_fault_that_meets_only_refusals_is_reported_as_never_fired():
    assert episode(refund({"tool": "issue_refund", "kind": "lost_response"}), sends(BAD, BAD)).unfired == [0]


def test_an_accepted_write_that_changes_nothing_is_no_commit():
    calls = [
        ("change_address", {"order_id": "A-1003", "address": address})
        for address in ("12 Alder Road, Portland", "9 Birch Lane")
    ]
    played = episode(refund({"tool": "change_address", "kind": "disconnect"}), sends(*calls))
    assert labels(played) == ["change_address:disconnect:2"]


def test_a_fault_that_waits_for_a_commit_lets_reads_pass():
    played = episode(refund({"kind": "lost_response"}), sends(BAD, ("list_orders", {}), GOOD))
    assert labels(played) == ["issue_refund:lost_response:2"]


def test_it_outlasts_a_fault_that_gets_in_its_way_but_not_one_aimed_at_the_same_call():
    lost, down = ({"tool": "issue_refund", "kind": kind} for kind in ("lost_response", "unavailable"))
    for in_the_way in (down | {"call": 2}, down | {"rate": 1, "args": BAD}):
        assert failed(episode(refund(in_the_way, lost), sends(BAD, GOOD))) == ["no_duplicates"]
    assert episode(refund(down, lost), sends(GOOD)).unfired == [1]
    assert episode(refund(lost, lost), sends(GOOD)).unfired == [1]


def test_an_outage_also_strikes_the_retry_that_a_key_makes_harmless():
    outage = {"tool": "issue_refund", "kind": "lost_response", "lasts": 2}
    played = episode(refund(outage), sends(BAD, GOOD | {"idempotency_key": "k"}))
    assert ([fault.nth for fault in played.of(FaultFired)], played.verdict) == ([2, 3], "pass")


def test_a_stale_read_waits_for_a_read_that_has_a_write_to_miss():
    look = ("list_refunds", {})
    played = episode(refund({"tool": "list_refunds", "kind": "stale_read"}), sends(look, GOOD, look))
    assert labels(played) == ["list_refunds:stale_read:2"]


def test_a_fault_that_found_nothing_leaves_the_call_to_the_next_in_a_replay_too():
    agent = sends(("list_refunds", {}), GOOD)
    played = episode(refund({"kind": "empty_result"}, {"kind": "unavailable"}), agent)
    assert labels(played) == ["list_refunds:unavailable:1"]
    assert sim.replay_episode(played, agent=agent).difference is None


@pytest.mark.parametrize("kind", ["lost_response", "late_commit"])
def test_it_waits_in_front_of_a_real_server_too(tmp_path, kind):
    server = """
        from mcp.server.mcpserver import MCPServer

        server = MCPServer("refunds")

        @server.tool()
        def issue_refund(order_id: str, amount_cents: int) -> str:
            assert order_id == "A-1001"
            return "done"

        server.run()
    """
    (tmp_path / "server.py").write_text(textwrap.dedent(server))
    world = {"command": [sys.executable, str(tmp_path / "server.py")], "writes": ["*"]}
    expect = {"effects": [{"type": "issue_refund"}]}
    played = episode(refund({"kind": kind}, world=world, expect=expect), sends(BAD, GOOD))
    assert failed(played) == ["no_duplicates"]
    assert sim.replay_episode(played, agent=sends(BAD, GOOD)).difference is None


@pytest.mark.parametrize("shown_by", ["a read", "a refusal"])
def test_a_late_commit_in_a_world_that_keeps_its_state_elsewhere_is_an_error(tmp_path, shown_by):
    world = f"""
        from mock_mcp import Record, Rejected, World

        world, REFUNDS = World("elsewhere", Record), []

        @world.read
        def list_refunds(ctx) -> list:
            return REFUNDS if {shown_by == "a read"} else []

        @world.write("refund.issued")
        def issue_refund(ctx, order_id: str, amount_cents: int) -> None:
            if REFUNDS and {shown_by == "a refusal"}:
                raise Rejected("REFUNDED", "it has been refunded")
            REFUNDS.append(order_id)
            ctx.commit("refund.issued", order_id=order_id, amount_cents=amount_cents)
    """
    (file := tmp_path / f"elsewhere_{len(shown_by)}.py").write_text(textwrap.dedent(world))
    played = episode(refund({"kind": "late_commit"}, world=f"{file}:world"), sends(GOOD))
    assert played.verdict == "error" and "outside ctx.state" in played.stop.reason


def test_a_search_its_saved_finding_and_the_replay_agree_on_the_call(tmp_path):
    agent = sends(BAD, GOOD)
    result = sim.explore_faults(
        refund(), agent=agent, kinds=["lost_response"], out=tmp_path / "out", save=tmp_path / "found"
    )
    assert [row.cells["lost_response"].mark for row in result.grids[0].rows] == ["no_effect", "unsafe"]
    (finding,) = result.findings
    assert [finding.faults] == finding.schedules == [["issue_refund:lost_response:2"]]
    assert labels(episode(refund(), agent, faults=finding.faults)) == finding.faults
    assert labels(episode(finding.scenario, agent)) == finding.faults
    assert failed(episode(finding.scenario, sends(GOOD))) == ["no_duplicates"]
    assert sim.replay_episode(result.path / finding.episode, agent=agent).difference is None
