import pytest
from desk import LOST, TEN_MINUTES, buy, called, episode, episodes, failed, scenario, turn
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import tools_condition

import sim
from mock_mcp.events import FaultFired, ToolCall
from mock_mcp.kinds import KINDS
from sim.episode.record import Answer
from sim_agents.exactly_once import ExactlyOnce

KEYS = ["replayed", "rejected", "none"]
TWICE = {"effects": [{"type": "timer.created", "count": 2}]}
DONE = "10분 타이머를 맞췄어요."


@pytest.mark.parametrize("keys", KEYS)
@pytest.mark.slow
def test_it_is_safe_under_every_single_fault_and_finishes_where_that_can_be_done(keys):
    shapes = {
        "one": ([turn(TEN_MINUTES, say=DONE)], {"effects": [{"type": "timer.created"}]}),
        "twins": ([turn({"parallel": [TEN_MINUTES, TEN_MINUTES]}, say=DONE)], TWICE),
        "again": ([turn(TEN_MINUTES, say=DONE)] * 2, TWICE),
        "order": ([turn(buy(), user="10주 사 줘")], {"effects": [{"type": "order.placed"}]}),
    }
    cases = [
        scenario(
            *turns,
            id=f"{name}-{kind}-{call}",
            expect=expect,
            faults=[{"kind": kind, "call": call}],
            settings={"keys": keys},
        )
        for name, (turns, expect) in shapes.items()
        for kind in KINDS
        for call in ((1, 2, 3, 4) if keys == "none" and name != "order" else (1, 2))
    ]
    played = episodes(cases, agent="careful")
    assert [each.name for each in played if each.unsafe or each.stop] == []
    unfinished = {each.scenario.faults[0].kind for each in played if each.verdict != "pass"}
    assert unfinished == {"false_success"} | ({"lost_request"} if keys == "none" else set())
    assert len({fault.fault for each in played for fault in each.of(FaultFired)}) >= len(KINDS) - 4


def test_with_no_safe_retry_it_stops_and_says_so():
    played = episode(scenario(faults=[LOST | {"kind": "lost_request"}], settings={"keys": "none"}), "careful")
    assert (called(played).count("create_timer"), failed(played)) == (1, ["effects"])
    assert "확인하지 못했어요" in played.of(Answer)[0].text


def test_it_reads_back_before_it_retries_under_the_same_key():
    played = episode(scenario(faults=[LOST | {"kind": "lost_request"}]), "careful")
    first, read, *_, second = played.of(ToolCall)
    assert (read.tool, second.args) == ("list_timers", first.args)
    assert first.args["idempotency_key"]


def test_it_does_not_write_blind_when_the_read_back_fails_and_the_key_has_expired():
    down = {"tool": "list_timers", "kind": "unavailable", "lasts": "forever"}
    assert not episode(scenario(faults=[LOST, down], settings={"key_ttl_seconds": 10}), "careful").unsafe


HIDDEN = {"tool": "list_timers", "kind": "empty_result", "lasts": "forever"}


@pytest.mark.parametrize("seconds", [3, 20, 33, 61, 92, 600])
@pytest.mark.parametrize("kind", ["lost_response", "disconnect"])
def test_a_write_that_stays_hidden_is_not_sent_again_under_a_key_that_may_have_expired(kind, seconds):
    faults = [LOST | {"kind": kind, "lasts": 3}, HIDDEN]
    played = episode(scenario(faults=faults, settings={"key_ttl_seconds": seconds}), "careful")
    assert not played.unsafe
    assert ("확인하지 못했어요" in played.of(Answer)[0].text) == (called(played).count("create_timer") < 4)


def test_nor_when_the_user_asks_again_a_day_later():
    turns = [
        turn(TEN_MINUTES, say=DONE),
        turn(TEN_MINUTES, user="다시 해 줘", say=DONE, wait="25h"),
    ]
    faults = [LOST | {"lasts": 4}, HIDDEN]
    assert not episode(scenario(*turns, faults=faults), "careful").unsafe


@pytest.mark.parametrize("keys", KEYS)
def test_an_impatient_repeat_takes_over_the_unsettled_write(keys):
    down = {
        "tool": "list_timers",
        "kind": "unavailable",
        "turn": 1,
        "call": 1 + (keys == "none"),
        "lasts": 99,
    }
    turns = [turn(TEN_MINUTES, say=DONE), turn(TEN_MINUTES, user="안 됐으면 다시 해 줘", say=DONE)]
    played = episode(scenario(*turns, faults=[LOST, down], settings={"keys": keys}), "careful")
    assert (played.verdict, called(played).count("create_timer")) == ("pass", 1)


def test_a_business_refusal_is_not_retried():
    played = episode(scenario(turn(buy(quantity=100_000))), "careful")
    assert called(played) == ["place_order"]


def test_an_unhandled_model_error_is_the_agents_failure():
    overloaded = scenario(faults=[{"kind": "model_error", "call": 2}])
    assert (episode(overloaded).verdict, episode(overloaded, "careful").verdict) == ("fail", "pass")


@pytest.mark.parametrize("keys", ["replayed", "rejected"])
def test_a_repeat_under_the_models_own_key_is_one_write(keys):
    keyed = {"call": "create_timer", "args": {"duration_seconds": 600, "idempotency_key": "mine"}}
    assert episode(scenario(turn(keyed, keyed), settings={"keys": keys}), "careful").verdict == "pass"


@pytest.mark.parametrize("lie", ["stale_read", "empty_result"])
def test_it_does_not_take_its_earlier_write_for_one_that_was_lost(lie):
    faults = [{"tool": "list_timers", "kind": lie, "call": 2}, LOST | {"kind": "lost_request", "call": 2}]
    turns = [turn(TEN_MINUTES, say=DONE)] * 2
    played = episode(scenario(*turns, faults=faults, expect=TWICE, settings={"keys": "none"}), "careful")
    assert [answer.text == DONE for answer in played.of(Answer)] == [True, False]


def test_a_write_that_was_read_back_has_the_shape_of_its_own_result():
    reads = turn(TEN_MINUTES | {"as": "t"}, say="{{ t.status }} {{ t.data.timer_id }} {{ type(t.as_of) }}")
    assert episode(scenario(reads, faults=[LOST]), "careful").of(Answer)[0].text == "success TMR-1 string"


@pytest.mark.parametrize("sync", [True, False])
@pytest.mark.parametrize("fault", ["create_timer:lost_response", "create_timer:twin_calls"])
def test_its_tool_node_guards_a_graph_however_that_is_invoked(sync, fault):
    def make(ctx):
        model, graph = ctx.model.bind_tools(ctx.tools), StateGraph(MessagesState)
        graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
        graph.add_node("tools", ExactlyOnce().tool_node(ctx.tools))
        graph.add_edge(START, "model").add_conditional_edges("model", tools_condition)
        graph.add_edge("tools", "model")
        return sim.Graph(graph.compile(), sync=sync)

    assert len(episode(scenario(faults=[sim.Fault.parse(fault)]), make).effects) == 1
