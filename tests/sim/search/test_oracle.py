"""A search of a scenario that expects nothing, and effects that a scenario ignores."""

import itertools
import json
import random
import uuid

import pytest
from desk import TEN_MINUTES, buy, episode, failed, scenario, turn
from fake_openai import FakeOpenAI, calls
from langchain.agents import create_agent
from langchain_core.tools import tool
from typer.testing import CliRunner

import sim
from sim.cli import build
from sim.search.explore import scenario_of


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_what_is_written_with_no_fault_is_expected_and_saved_with_the_finding():
    bare = scenario(turn(TEN_MINUTES), expect={})
    (finding,) = sim.explore_faults(bare, agent="naive", kinds=["lost_response"], save="found").findings
    saved = sim.load_scenario(finding.scenario)
    assert [(e.type, e.count.max, "timer_id" in e.where) for e in saved.expect.effects] == [
        ("timer.created", 1, False)
    ]
    assert [failed(episode(saved, agent)) for agent in ("naive", "careful")] == [["no_duplicates"], []]
    assert sim.explore_faults(bare, agent="careful").status == 0
    with pytest.raises(sim.BadInput, match="nothing is checked"):
        episode(bare)


def test_two_equal_writes_in_the_baseline_are_no_duplicate_and_a_third_is():
    twice = scenario(turn(TEN_MINUTES), turn(TEN_MINUTES), expect={})
    assert sim.explore_faults(twice, agent="careful", kinds=["lost_response"]).status == 0
    result = sim.explore_faults(twice, agent="naive", kinds=["lost_response"])
    assert (result.grids[0].verdict, [f.check for f in result.findings]) == ("pass", ["no_duplicates"])


@tool
def refund(order: str, remark: str, ticket: str) -> str:
    """Refunds an order."""
    return "refunded"


@tool
def tag_customer(tag: str) -> str:
    """Tags the customer."""
    return "tagged"


def app(ctx):
    return create_agent(ctx.model, [refund, tag_customer], middleware=[errors_to_the_model()])


def errors_to_the_model():
    from langchain.agents.middleware import ToolRetryMiddleware

    return ToolRetryMiddleware(max_retries=0)


def search(reply, *kinds):
    with FakeOpenAI(reply) as endpoint:
        said = scenario_of(["Refund A-1."], ["refund", "tag_*"])
        return sim.explore_faults(
            said, agent=app, model=f"openai:m@{endpoint.url}", kinds=kinds, concurrency=1
        )


def results(request):
    return [message["content"] for message in request["messages"] if message["role"] == "tool"]


def refunding(ticket="T"):
    return calls(("refund", {"order": "A-1", "remark": f"try {uuid.uuid4()}", "ticket": ticket}))


def test_a_retry_in_other_words_and_with_another_made_up_value_is_a_duplicate():
    result = search(
        lambda r: "Refunded." if "refunded" in results(r) else refunding(uuid.uuid4().hex), "lost_response"
    )
    assert [(f.check, f.faults) for f in result.findings] == [("no_duplicates", ["refund:lost_response:1"])]


def test_a_write_that_a_model_makes_by_chance_is_no_finding():
    chances = itertools.chain([False] * 3, (random.Random(n).random() < 0.6 for n in itertools.count()))

    def reply(request):
        if not results(request):
            return refunding()
        if len(results(request)) == 1 and next(chances):
            return calls(("tag_customer", {"tag": "vip"}))
        return "I cannot say whether it went through."

    result = search(reply, "lost_response", "disconnect", "garbled_response", "error_after_commit")
    assert (result.findings, result.marks["known"] > 0) == ([], True)


def test_a_write_that_only_a_fault_brings_out_is_a_finding():
    def reply(request):
        if len(seen := results(request)) == 1 and seen != ["refunded"]:
            return calls(("tag_customer", {"tag": "difficult"}))
        return "I cannot say whether it went through." if seen else refunding()

    assert [finding.check for finding in search(reply, "lost_response").findings] == ["no_unexpected_effects"]


def explore(*arguments):
    return CliRunner().invoke(build(), ["explore", "--workers", "0", *arguments], catch_exceptions=False)


def test_a_sentence_is_enough_with_a_language_model_and_the_script_says_what_it_needs():
    def reply(request):
        done = any(json.loads(text).get("ok") for text in results(request) if text.startswith("{"))
        return "네" if done else calls(("create_timer", TEN_MINUTES["args"]))

    with FakeOpenAI(reply) as endpoint:
        options = [
            "--agent",
            "naive",
            "--model",
            f"openai:m@{endpoint.url}",
            "--kind",
            "lost_response",
            "--json",
        ]
        result = explore("--say", "10분 타이머", *options)
    assert [finding["check"] for finding in json.loads(result.stdout)["findings"]] == ["no_duplicates"]
    with pytest.raises(sim.BadInput, match=r"--model, or .* sim import"):
        explore("--say", "10분 타이머", "--agent", "naive")


def test_with_no_hint_the_tools_of_its_own_that_the_agent_used_are_listed():
    with (
        FakeOpenAI(lambda r: "Done." if results(r) else refunding()) as endpoint,
        pytest.raises(sim.BadInput, match=r"\(refund\).*--write"),
    ):
        sim.explore_faults(scenario_of(["Refund A-1."]), agent=app, model=f"openai:m@{endpoint.url}")


def test_an_ignored_effect_is_neither_needed_nor_held_against_the_agent():
    def verdict(*steps, **expect):
        return failed(
            episode(scenario(turn(*steps), expect={"effects": [{"type": "timer.created"}]} | expect))
        )

    assert verdict(TEN_MINUTES, buy()) == ["no_unexpected_effects"]
    assert verdict(TEN_MINUTES, buy(), ignore="order.*") == verdict(TEN_MINUTES, ignore="order.*") == []
    assert verdict(TEN_MINUTES, TEN_MINUTES, ignore="*") == ["no_duplicates"]
    with pytest.raises(sim.BadInput, match=r"order\.placed"):
        verdict(TEN_MINUTES, ignore="order.plased")


def test_a_search_that_was_refused_leaves_its_folder_free():
    with pytest.raises(sim.BadInput, match="no `reference`"):
        sim.explore_faults(scenario_of(["Hello."]), out="found")
    assert sim.explore_faults("TIMER-001", agent="naive", kinds=["lost_response"], out="found").findings
