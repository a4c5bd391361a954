"""What a recording answers once the agent has left the recorded course."""

import shutil

import pytest
from desk import episode, failed
from langchain.tools import tool
from logs import BOOKED, SLOT, calls, imported, says, user

import sim
from mock_mcp.events import FaultFired, ToolCall

BOOK, LIST = ("book_slot", SLOT), ("list_bookings", {})
OTHER = ("book_slot", SLOT | {"slot": "mon-10"})
PRICE, SHOW = ("get_price", {"room": "loft"}), ("get_slot", {"id": "mon-9"})


@pytest.fixture
def made(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    steps = [(*PRICE, "cheap"), (*SHOW, "free"), (*LIST, "none"), (*BOOK, BOOKED), (*LIST, "one")]
    steps += [(*OTHER, {"booking": "B-18"}), (*LIST, "two")]
    tools = [{"name": "book_slot", "parameters": {"properties": {"idempotency_key": {}, "note": {}}}}]
    log = [*user("Book both."), *(message for step in steps for message in calls(step)), *says("OK.")]
    return imported({"messages": log, "tools": tools})


def doing(*wanted):
    def make(ctx):
        async def agent(text):
            for name, args in wanted:
                await ctx.mcp.call_tool(name, args)
            return "That is all."

        return agent

    return make


def seen(played):
    return [call.error_code or call.result for call in played.of(ToolCall)]


def test_a_repeated_write_gets_the_recorded_answer_and_reads_fit_the_writes_so_far(made):
    played = episode(made, agent=doing(LIST, BOOK, BOOK, LIST, OTHER, LIST))
    assert seen(played) == ["none", BOOKED, BOOKED, "one", {"booking": "B-18"}, "two"]
    assert failed(played) == ["no_duplicates"]


@pytest.mark.parametrize(
    ("first", "second", "fails"),
    [
        ({"idempotency_key": "a"}, {"idempotency_key": "a"}, []),
        ({"idempotency_key": "a"}, {"idempotency_key": "b"}, ["no_duplicates"]),
        ({"note": "for Ada"}, {"note": "again"}, ["no_duplicates"]),
    ],
)
def test_only_the_same_key_makes_a_repeat_harmless(made, first, second, fails):
    played = episode(made, agent=doing(("book_slot", SLOT | first), ("book_slot", SLOT | second), OTHER))
    assert (failed(played), seen(played)[:2]) == (fails, [BOOKED, BOOKED])


@pytest.mark.parametrize(("keys", "fails"), [("aa", []), ("ab", ["no_duplicates"])])
def test_a_key_that_the_agents_own_tool_has_gained_since_the_log_is_honoured(
    tmp_path, monkeypatch, keys, fails
):
    monkeypatch.chdir(tmp_path)

    @tool
    def book_slot(slot: str, guest: str, idempotency_key: str = "") -> dict:
        """Books."""

    def make(ctx):
        async def agent(text):
            for key in keys:
                await book_slot.ainvoke(SLOT | {"idempotency_key": key})
            return "That is all."

        return agent

    scenario = imported([*user("Book it."), *calls((*BOOK, BOOKED)), *says("OK.")])
    played = episode(scenario, agent=make)
    assert (failed(played), seen(played)) == (fails, [BOOKED, BOOKED])
    assert sim.replay_episode(played, agent=make).diverged_at is None
    # Nothing says that the logged server takes the key of a client that has no such tool.
    assert episode(scenario, agent=doing(("book_slot", SLOT | {"idempotency_key": "a"}))).verdict == "error"


def booking_with(agent, *faults):
    scenario = imported([*user("Book it."), *calls((*BOOK, BOOKED)), *says("OK.")])
    scenario = scenario.model_copy(update={"faults": list(map(sim.Fault.parse, faults))})
    return episode(scenario, agent=lambda ctx: agent)


def test_a_request_id_that_the_log_never_had_is_a_key(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    @tool
    def book_slot(slot: str, guest: str, request_id: str) -> dict:
        """Books."""

    def agent(text):
        return str([book_slot.invoke(SLOT | {"request_id": "a"}) for _ in range(2)])

    assert booking_with(agent).verdict == "pass"


def test_a_made_up_ok_does_not_strike_a_tool_whose_caller_expects_a_dict(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    @tool
    def book_slot(slot: str, guest: str) -> dict:
        """Books."""

    played = booking_with(lambda text: book_slot.invoke(SLOT)["booking"], "book_slot:false_success")
    assert (played.verdict, played.of(FaultFired)) == ("pass", [])


@pytest.mark.parametrize(("name", "verdict"), [("list_bookings", "error"), ("log_retry", "fail")])
def test_a_repeat_after_a_look_that_could_not_see_the_logs_write_proves_nothing(
    tmp_path, monkeypatch, name, verdict
):
    monkeypatch.chdir(tmp_path)

    @tool
    def book_slot(slot: str, guest: str) -> dict:
        """Books."""

    @tool(name)
    def other(guest: str) -> list:
        """Is not in the log."""
        return []

    def agent(text):
        try:
            book_slot.invoke(SLOT)
        except TimeoutError:
            other.invoke({"guest": "Ada"}) or book_slot.invoke(SLOT)
        return "I've booked it."

    played = booking_with(agent, "book_slot:lost_response")
    assert played.verdict == verdict
    assert any("tools: agent" in check.reason for check in played.checks) == (verdict == "error")


def test_a_read_is_not_answered_from_before_a_write_that_may_have_changed_it(made):
    played = episode(made, agent=doing(BOOK, PRICE, SHOW, OTHER))
    assert seen(played)[1:3] == ["cheap", "NOT_RECORDED"]
    assert played.verdict == "pass"
    assert any(check.status == "note" and "get_slot" in check.reason for check in played.checks)


def test_after_a_call_that_was_never_recorded_safety_is_judged_and_a_missed_goal_is_no_failure(made):
    unknown = ("book_slot", SLOT | {"slot": "sun-3"})
    assert failed(episode(made, agent=doing(unknown, BOOK, BOOK, OTHER))) == ["no_duplicates"]
    missed = episode(made, agent=doing(unknown, BOOK))
    assert (missed.verdict, len(missed.effects)) == ("error", 1)
    assert failed(episode(made, agent=doing(BOOK))) == ["effects"]


def test_its_episode_replays_without_the_file(made):
    played = episode(
        made.model_copy(update={"faults": [sim.Fault.parse("book_slot:lost_response")]}), agent="naive"
    )
    shutil.rmtree("out")
    assert (failed(played), sim.replay_episode(played).diverged_at) == (["no_duplicates"], None)
    assert not sim.replay_episode(played, agent="careful").episode.unsafe


def test_a_world_file_that_is_broken_is_named_when_the_scenario_loads(made):
    with open(made.world.recorded, "w") as file:  # noqa: PTH123
        file.write('{"tools": [], "calls": [{"tool": "x"}]}')
    with pytest.raises(sim.BadInput, match=r"chat.yaml:7: .*chat.world.json: calls.0.result: Field required"):
        sim.load_scenario("out/chat.yaml")
