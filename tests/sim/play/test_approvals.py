import pytest
from desk import buy, episode, failed, scenario, turn
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, wrap_tool_call
from langchain_core.messages import ToolMessage
from langgraph.types import interrupt

import sim
from sim.episode.record import Approval


def middleware(ctx):
    review = HumanInTheLoopMiddleware({"place_order": True})
    return create_agent(ctx.model, ctx.tools, middleware=[review], checkpointer=ctx.checkpointer)


def streamed(ctx):
    return sim.Graph(by_hand(ctx), stream=True)


def asking(question):
    @wrap_tool_call
    async def ask(request, run):
        call = request.tool_call
        if not (answer := interrupt(question(call))):
            return ToolMessage("The user said no.", tool_call_id=call["id"])
        return await run(
            request.override(tool_call=call | {"args": answer}) if answer is not True else request
        )

    return lambda ctx: create_agent(ctx.model, ctx.tools, middleware=[ask], checkpointer=ctx.checkpointer)


by_hand = asking(lambda call: {"tool": call["name"], "args": call["args"]})
in_words = asking(lambda call: f"Buy {call['args']['quantity']} of {call['args']['symbol']}?")


def orders(*wheres):
    return {"effects": [{"type": "order.placed", "where": where} for where in wheres]}


@pytest.mark.parametrize("agent", [middleware, by_hand, streamed])
def test_the_user_edits_a_call(agent):
    rule = {"tool": "place_order", "decision": "edit", "edit": {"quantity": 3}}
    played = episode(scenario(turn(buy(), approvals=[rule]), expect=orders({"quantity": 3})), agent)
    assert played.verdict == "pass"


@pytest.mark.parametrize("agent", [middleware, by_hand, streamed, in_words])
def test_two_pending_approvals_each_get_their_own_answer(agent):
    rules = [{"args": {"symbol": "000660"}}, {"args": {"symbol": "005930"}, "decision": "reject"}]
    both = {"parallel": [buy("005930", rejected="user"), buy("000660", 1)]}
    played = episode(scenario(turn(both, approvals=rules), expect=orders({"symbol": "000660"})), agent)
    assert played.verdict == "pass"
    assert sorted(approval.decision for approval in played.of(Approval)) == ["approve", "reject"]


def test_a_write_without_approval_fails_although_the_end_state_is_right():
    assert failed(episode(scenario(turn(buy(), approvals=[{}]), expect=orders({})))) == ["consent"]


def test_a_write_and_then_a_question_fails():
    @wrap_tool_call
    async def too_late(request, run):
        keyed = request.tool_call | {"args": request.tool_call["args"] | {"idempotency_key": "k"}}
        result = await run(request.override(tool_call=keyed))
        interrupt("All right?")
        return result

    def make(ctx):
        return create_agent(ctx.model, ctx.tools, middleware=[too_late], checkpointer=ctx.checkpointer)

    assert failed(episode(scenario(turn(buy(), approvals=[{}]), expect=orders({})), make)) == ["consent"]


def test_where_the_scenario_is_silent_the_user_approves():
    assert episode(scenario(turn(buy()), expect=orders({})), middleware).verdict == "pass"


def test_a_static_breakpoint_is_passed_with_approval():
    def make(ctx):
        return create_agent(ctx.model, ctx.tools, interrupt_before=["tools"], checkpointer=ctx.checkpointer)

    assert episode(scenario(turn(buy(), approvals=[{}]), expect=orders({})), make).verdict == "pass"
