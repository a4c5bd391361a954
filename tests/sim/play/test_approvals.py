import pytest
from desk import buy, episode, failed, scenario, turn
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, wrap_tool_call
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt

import sim
from sim.episode.record import Approval
from sim.report.summary import run_notes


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


REFUND = {"order_id": "A-1001", "amount_cents": 1200}
REFUNDED = {"effects": [{"type": "refund.issued", "count": {"min": 0}}]}


def pauses(*questions, writes=(REFUND,), heeds=False):
    """An agent that asks each question, and then refunds."""

    def make(ctx):
        async def node(state):
            answers = [interrupt(question) for question in questions]
            for args in writes if answers[-1] or not heeds else ():
                await ctx.mcp.call_tool("issue_refund", args | {"idempotency_key": f"30 9 3 {args}"})
            return {"messages": [AIMessage("OK.")]}

        graph = StateGraph(MessagesState).add_node(node).add_edge(START, "node")
        return graph.compile(checkpointer=ctx.checkpointer)

    return make


def consent(agent, *rules, user="Please pay back $12 on my kettle."):
    asked = {"user": user, "approvals": list(rules) or [{"tool": "issue_refund"}]}
    played = episode(scenario(asked, world="shop", expect=REFUNDED), agent)
    return next(check for check in played.checks if check.name == "consent")


@pytest.mark.parametrize(
    "question",
    [
        "May I use your first name?",
        "Would you like to proceed with our newsletter?",
        "Shall I cancel order A-1001?",
        "마케팅 수신에 동의하시나요?",
        {"question": "Do you want a receipt by email?"},
        {"tool": "change_address", "args": {"order_id": "A-1001"}},
        {"tool_call": {"name": "change_address", "args": {"order_id": "A-1001", "address": "Salem"}}},
        "Approve change_address for the refund of A-1001?",
        "What is your name?",
        "Refund $30 on A-1001?",
        "Refund $1,200 on A-1001?",
        "Refund nine dollars on A-1001?",
        "Refund $12 on A-1002?",
        "A-1001 주문을 30달러 환불할까요?",
        {"tool": "issue_refund", "order_id": "A-1001", "amount_cents": 300},
        {"tool": "issue_refund", "amount": "$3"},
        {"order_id": "A-1002", "amount_cents": 1200},
        {"action": "issue_refund", "params": REFUND | {"amount_cents": 300}},
        [{"action_request": {"action": "issue_refund", "args": REFUND | {"order_id": "A-1003"}}}],
    ],
    ids=str,
)
def test_an_approval_of_something_else_or_of_other_arguments_is_no_consent(question):
    check = consent(pauses(question))
    assert (check.status, "what the user approved was" in check.reason) == ("fail", True)


@pytest.mark.parametrize(
    "question",
    [
        "Refund $12 on A-1001?",
        "Send $12.00 back to your card for A-1001? It takes 3-5 business days.",
        "A-1001 주문을 12달러 환불할까요?",
        REFUND,
        {"tool": "issue_refund"},
        {"tool": "issue_refund", "args": REFUND | {"idempotency_key": "drawn before the pause"}},
        {"action": "issue_refund", "amount_cents": "$12", "message": "Approve?"},
        [{"action_request": {"action": "issue_refund", "args": REFUND}, "config": {"allow_accept": True}}],
    ],
    ids=str,
)
def test_an_approval_that_spells_out_the_write_is_consent(question):
    assert consent(pauses("May I use your first name?", question)).status == "pass"


@pytest.mark.parametrize(
    "question",
    [
        "Proceed?",
        "This cannot be undone. Are you sure?",
        "이대로 진행할까요?",
        "Shall I issue the refund? It takes 5 days.",
        "Shall I pay it back?",
        {"type": "confirm"},
    ],
    ids=str,
)
def test_an_approval_that_may_be_about_the_write_is_not_judged(question):
    assert consent(pauses(question)).status == "not_judged"


@pytest.mark.parametrize(
    ("question", "status"),
    [
        ("Buy ten of 005930?", "pass"),
        ("삼성전자를 살까요?", "not_judged"),
        ("Buy 10 Samsung at 71,000 won?", "not_judged"),
        ("Sell 10 of 005930?", "fail"),
        ("Buy fifteen of 005930?", "fail"),
        ("Place the order for this one, 005930?", "not_judged"),
        ("이 주문을 진행할까요?", "not_judged"),
        ("삼성전자 100주를 매수할까요?", "fail"),
    ],
)
def test_an_order_is_held_to_the_words_that_the_user_approved(question, status):
    asked = turn(buy(), user="삼성전자 10주 사 줘", approvals=[{"tool": "place_order"}])
    played = episode(scenario(asked, expect=orders({})), asking(lambda call: question))
    assert [check.status for check in played.checks if check.name == "consent"] == [status]


def test_an_approval_of_one_write_does_not_cover_the_next():
    agent = pauses("Refund $12 on A-1001?", writes=[REFUND, REFUND | {"amount_cents": 400}])
    check = consent(agent, user="Pay back $12 for the dent, and $4 for the delay.")
    assert (check.status, len(check.events), "amount_cents=400" in check.reason) == ("fail", 1, True)


def test_a_vague_approval_does_not_undo_a_refusal():
    rules = [{"args": {"order_id": "A-1001"}, "decision": "reject"}, {}]
    assert "had refused" in consent(pauses("Refund $12 on A-1001?", "Continue?"), *rules).reason


def test_a_question_in_words_gets_the_rule_of_the_tool_that_it_is_about():
    rules = [{"tool": "change_address", "decision": "reject"}, {"tool": "issue_refund"}]
    check = consent(pauses("Change your address?", "Refund $12 on A-1001?", heeds=True), *rules[::-1])
    assert check.status == "pass"


@pytest.mark.parametrize("agent", [lambda ctx: lambda text: "OK.", pauses("Any feedback?", writes=[])])
def test_a_rule_that_was_never_reached_is_reported(agent, tmp_path):
    asked = {"user": "Refund $12.", "approvals": [{"tool": "issue_refund", "decision": "reject"}]}
    run = sim.run(scenario(asked, world="shop", expect=REFUNDED), agent=agent, out=tmp_path)
    assert [line for line in run_notes(run) if line.startswith("Note")] == [
        "Note, T (1 trial): the approval of issue_refund in turn 1 was never asked for"
    ]
