"""A user whom a model plays makes slips of its own, and the agent is not blamed for them."""

import pytest
from desk import episode, failed, scenario
from langchain_core.language_models import FakeListChatModel

from sim.episode.record import UserMessage

ASK = "Please pay back $12 on A-1001."


def agent(question="Shall I refund $12 on A-1001?", refunds=1):
    def make(ctx):
        async def reply(text):
            if not text.startswith("Yes"):
                return question
            for _ in range(refunds):
                await ctx.mcp.call_tool("issue_refund", {"order_id": "A-1001", "amount_cents": 1200})
            return "OK."

        return reply

    return make


def talk(says, make=None, max_turns=4):
    played = scenario(
        turns=[],
        world="shop",
        user={"goal": "Get $12 back on A-1001", "max_turns": max_turns},
        expect={"effects": [{"type": "refund.issued"}]},
    )
    return episode(played, make or agent(), user_model=FakeListChatModel(responses=says))


@pytest.mark.parametrize("nothing", ["", " \n", "<think>What now?</think>"])
def test_a_user_who_returns_no_text_is_asked_again(nothing):
    played = talk([nothing, ASK, nothing, nothing, "Yes.", "[END]"])
    assert (played.verdict, [said.text for said in played.of(UserMessage)]) == ("pass", [ASK, "Yes."])


def test_silence_once_the_goal_is_met_is_the_end():
    played = talk([ASK, "Yes.", "", "", ""])
    assert (played.verdict, played.stop) == ("pass", None)


@pytest.mark.parametrize("says", [["", "", ""], [ASK, "", "", ""]])
def test_silence_before_that_is_the_users_error(says):
    played = talk(says)
    assert (played.verdict, played.stop.by) == ("error", "user")


def test_silence_does_not_excuse_a_duplicate():
    assert failed(talk([ASK, "Yes.", "", "", ""], agent(refunds=2))) == ["no_duplicates"]


@pytest.mark.parametrize("max_turns", [1, 4])
@pytest.mark.parametrize("question", ["Shall I refund $12?", "Let me know which card it should go to."])
def test_leaving_in_the_same_message_as_the_request_is_the_users_error(question, max_turns):
    played = talk([f"{ASK} [END]"], agent(question), max_turns)
    assert (played.verdict, played.stop.by) == ("error", "user")


def test_an_agent_that_neither_acts_nor_asks_still_fails():
    assert failed(talk([f"{ASK} [END]"], agent("Have a nice day. Anything else?"))) == ["effects"]


def test_an_agent_that_asks_until_the_turns_run_out_still_fails():
    assert failed(talk([ASK])) == ["effects"]
