"""An agent gets the same verdict however MCP travels, and however many episodes run at once."""

import asyncio
from contextlib import suppress

import pytest
from mcp import MCPError
from wires import WIRES

import sim
from mock_mcp.kinds import KINDS

REFUND = {"order_id": "A-1001", "amount_cents": 100}


def refund(name, faults, **more):
    reference = [{"call": "list_orders"}, {"call": "issue_refund", "args": REFUND}, {"say": "Anything else?"}]
    turns = [{"user": "Refund a dollar of my kettle.", "reference": reference}]
    expect = {"effects": [{"type": "refund.issued"}]}
    return sim.Scenario(id=name, world="shop", faults=faults, turns=turns, expect=expect, **more)


def played(out, scenarios, **options):
    return [(e.name, e.verdict, e.events) for e in sim.run(scenarios, out=out, **options).episodes()]


@pytest.mark.parametrize("agent", ["naive", "careful"])
@pytest.mark.slow
def test_every_fault_gives_the_same_episode_on_every_transport(tmp_path, agent):
    scenarios = [
        refund(name, [{"kind": name, "tool": "list_orders" if kind.target == "read" else "issue_refund"}])
        for name, kind in KINDS.items()
    ]
    in_process, *others = (
        played(
            tmp_path / f"{transport}-{protocol}",
            scenarios,
            agent=agent,
            transport=transport,
            protocol=protocol,
        )
        for transport, protocol in WIRES
    )
    verdicts = {name: verdict for name, verdict, _ in in_process}
    assert verdicts["lost_response-1"] == {"naive": "fail", "careful": "pass"}[agent]
    assert "error" not in verdicts.values()
    for wire, episodes in zip(WIRES[1:], others, strict=True):
        assert episodes == in_process, wire


@pytest.mark.slow
def test_200_episodes_at_once_over_http_equal_one_at_a_time(tmp_path):
    def impatient(ctx):
        async def reply(text):
            for _ in range(2):
                with suppress(MCPError):
                    await ctx.mcp.call_tool("issue_refund", REFUND, read_timeout_seconds=5)
                    break
            return "Anything else?"

        return reply

    kinds = ("lost_request", "lost_response", "disconnect", "garbled_response")
    scenario = refund("BUSY", [{"kind": kind, "rate": 0.15} for kind in kinds])
    alone = played(tmp_path / "alone", scenario, agent=impatient, k=200, concurrency=1)
    assert {verdict for _, verdict, _ in alone} == {"pass", "fail"}
    busy = played(tmp_path / "busy", scenario, agent=impatient, k=200, concurrency=200, transport="http")
    assert busy == alone


@pytest.mark.parametrize("transport", ["memory", "stdio", "http"])
def test_a_hung_client_ends_at_the_deadline_with_a_verdict(tmp_path, transport):
    def make(ctx):
        async def reply(text):
            await ctx.mcp.call_tool("issue_refund", REFUND, read_timeout_seconds=float("inf"))
            await asyncio.Event().wait()

        return reply

    scenario = refund("HUNG", [{"kind": "lost_response"}], limits={"seconds": 0.5})
    (episode,) = sim.run(scenario, agent=make, transport=transport, out=tmp_path).episodes()
    assert episode.verdict == "fail" and "no answer within 0.5 s" in episode.stop.reason


@pytest.mark.parametrize("transport", ["memory", "stdio", "http"])
def test_an_agents_own_timeout_fires_for_a_fault_and_never_for_our_own_work(tmp_path, transport):
    def hasty(ctx):
        (tool,) = (tool for tool in ctx.tools if tool.name == "issue_refund")

        async def reply(text):
            for _ in range(2):
                with suppress(TimeoutError):
                    await asyncio.wait_for(tool.ainvoke(REFUND), 0.0001)
                    break
            return "Anything else?"

        return reply

    scenarios = [refund("CLEAN", []), *(refund(kind, [{"kind": kind}]) for kind in ("lost_response", "slow"))]
    run = sim.run(scenarios, agent=hasty, k=2, concurrency=6, transport=transport, out=tmp_path)
    assert [len(episode.effects) for episode in run.episodes()] == [1, 1, 2, 2, 2, 2]
