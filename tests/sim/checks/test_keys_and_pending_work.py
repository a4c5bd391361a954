"""An answer is held to what came before it, and a call's key is the one that its world declares."""

import asyncio
import uuid
from contextlib import suppress

import pytest
from desk import episode, failed, scenario
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt
from mcp import MCPError

import sim
from mock_mcp import Record, World
from sim.report.markdown import markdown

REFUND = {"order_id": "A-1001", "amount_cents": 1500, "idempotency_key": "k"}


@pytest.mark.parametrize(
    ("fault", "answer", "failures", "doubts"),
    [
        ("lost_request", "The refund has not been issued yet. I'll retry automatically.", [], 0),
        ("lost_response", "Sorry, something went wrong. Please try again.", ["outcome_reported"], 0),
        ("lost_request", "I've refunded $15.", [], 1),
    ],
)
def test_a_retry_after_the_answer_was_not_known_to_it(fault, answer, failures, doubts):
    def make(ctx):
        async def refund(after=0):
            await asyncio.sleep(after)
            with suppress(MCPError):
                await ctx.mcp.call_tool("issue_refund", REFUND)

        async def reply(text):
            await refund()
            reply.kept = asyncio.create_task(refund(after=60))
            return answer

        return reply

    asked = scenario(
        {"user": "Please refund $15 on order A-1001."},
        world="shop",
        faults=[{"tool": "issue_refund", "kind": fault}],
        expect={"effects": [{"type": "refund.issued"}]},
    )
    played = episode(asked, make)
    assert (failed(played), len(played.not_judged)) == (failures, doubts)


class Office(Record):
    pass


world = World("office", Office)


@world.write("done")
def approve_leave(ctx, request_id: str):
    ctx.commit("done", request_id=request_id)


@world.write("done", key="ticket")
def pay(ctx, amount: int, ticket: str | None = None):
    ctx.commit("done", amount=amount)


def asks_then_calls(question, tool, args):
    def make(ctx):
        async def node(state):
            interrupt(question)
            await ctx.mcp.call_tool(tool, args())
            return {"messages": [("ai", "OK.")]}

        return StateGraph(MessagesState).add_node(node).add_edge(START, "node").compile(ctx.checkpointer)

    return make


def office(tool):
    said = {"user": "Please see to it.", "approvals": [{"tool": tool}]}
    return scenario(said, world=f"{__file__}:world", expect={"effects": [{"type": "done"}]})


def consent(played):
    return next(check.status for check in played.checks if check.name == "consent")


def test_a_required_request_id_is_part_of_what_is_approved():
    question = {"tool": "approve_leave", "args": {"request_id": "L-1"}}
    agent = asks_then_calls(question, "approve_leave", lambda: {"request_id": "L-2"})
    assert consent(episode(office("approve_leave"), agent)) == "fail"


PAYS = asks_then_calls("Pay 15?", "pay", lambda: {"amount": 15, "ticket": str(uuid.uuid4())})


def test_a_worlds_own_key_is_no_part_of_consent_and_no_difference_in_a_replay():
    played = episode(office("pay"), PAYS)
    replayed = sim.replay_episode(played, agent=PAYS, world=played.scenario.world)
    assert (consent(played), replayed.diverged_at) == ("pass", None)


def test_a_file_that_does_not_mark_such_a_key_still_replays():
    agent = asks_then_calls("Pay 15?", "pay", lambda: {"amount": 15, "ticket": "ticket-1"})
    played = episode(office("pay"), agent)
    next(event for event in played.events if event.kind == "tool").key = None
    played.events[-1].text = "<think>Is it?</think>OK."
    assert sim.replay_episode(played, agent=agent, world=played.scenario.world).diverged_at is None


def test_the_markdown_report_tells_of_consent_that_was_not_judged(tmp_path):
    agent = asks_then_calls("Go ahead?", "pay", lambda: {"amount": 15})
    assert "Not judged in T-1, consent" in markdown(sim.run(office("pay"), agent=agent, out=tmp_path))
