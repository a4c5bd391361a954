"""How `where` meets the values that worlds commit."""

import json
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from uuid import UUID

import pytest
from desk import episode, scenario, turn
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver

import sim
from mock_mcp import Ctx, Record
from mock_mcp.events import Effect
from mock_mcp.matching import MATCHERS, same
from sim.scenario.model import ExpectedEffect

ID = UUID("6f1c2a9e-0b7d-4c55-9a31-2f8e7d6c5b4a")
EVENING = datetime(2026, 10, 14, 19, 30)


class Size(Enum):
    LARGE = "large"


def fits(value, wanted):
    """After the effect has been saved and read back."""
    (ctx := Ctx(Record(), EVENING)).commit("done", value=value)
    effect = Effect.model_validate(json.loads(ctx.committed[0].model_dump_json()))
    return ExpectedEffect(type="done", where={"value": wanted}).fits(effect)


@pytest.mark.parametrize(
    ("value", "right", "wrong"),
    [
        (Decimal("12.50"), 12.5, 12.51),
        (Decimal("12.5"), "12.50", "12.05"),
        (Decimal("1E+2"), 100, 10),
        ([{"price": Decimal("0.10")}], [{"price": "0.1"}], [{"price": 1}]),
        (0.1 + 0.2, 0.3, 0.30001),
        (2**64, 2**64, 2**64 + 1),
        ("1.10", "1.10", "1.1"),
        ("005930", "005930", 5930),
        ("660", 660, 661),
        (1, 1.0, True),
        (EVENING, "2026-10-14T19:30", "2026-10-14T19:31"),
        (EVENING, "2026-10-14 19:30:00", "2026-10-14"),
        (EVENING.replace(tzinfo=UTC), "2026-10-15T04:30+09:00", "2026-10-14T19:30+09:00"),
        (EVENING.replace(tzinfo=UTC), "2026-10-14T19:30", "2026-10-15T04:30"),
        (date(2026, 10, 14), "2026-10-14", "2026-10-15"),
        (time(9, 30), "9:30", "21:30"),
        (timedelta(minutes=10), 600, 10),
        (timedelta(minutes=90), "PT90M", "PT1H"),
        (ID, str(ID).upper(), str(UUID(int=1))),
        (Size.LARGE, "large", "LARGE"),
        (["A", "B"], ["A", "B"], ["B", "A"]),
        ({"legs": [["A", "B"]]}, {"legs": [["A", "B"]]}, {"legs": [["B", "A"]]}),
        ({"A", "B", "C"}, ["C", "A", "B"], ["A", "B"]),
        (["A", "B"], {"any_order": ["B", "A"]}, {"any_order": ["A", "A"]}),
        (["ab", "a"], {"any_order": [{"contains": "a"}, "ab"]}, {"any_order": ["a", "a"]}),
        ("Ada  LOVELACE", {"any_case": "ada lovelace"}, {"any_case": "ada"}),
        ("148 Birch Ln, SALEM", {"contains": ["148 birch", "Salem"]}, {"contains": "48 Birch"}),
        (["red", "blue"], {"contains": "blue"}, {"contains": "blu"}),
        (Decimal("9.99"), {"min": 5, "max": 9.99}, {"min": 10}),
        (EVENING, {"min": "2026-10-14T19:00", "max": "2026-10-14"}, {"max": "2026-10-14T19:29"}),
        ("19:30", {"min": "9:00", "max": "20:00"}, {"min": 5}),
        (None, None, {"max": 5}),
        ({"min": 1, "max": 5}, {"min": 1, "max": 5}, {"min": 0, "max": 9}),
    ],
)
def test_a_value_matches_what_it_is_and_nothing_else(value, right, wrong):
    assert (fits(value, right), fits(value, wrong)) == (True, False)


TEXTS = st.text("0129:-+.TPZEMa ", max_size=12) | st.datetimes().map(datetime.isoformat)
DATA = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from([*MATCHERS, "a"]), inner),
    max_leaves=5,
)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(DATA, DATA)
def test_any_data_equals_itself_and_no_pair_raises(one, other):
    assert same(one, one)
    assert same(one, other) <= same(one, other, ordered=False)


def moved(address):
    call = {"call": "change_address", "args": {"order_id": "A-1003", "address": "9 Birch Lane"}}
    where = {"order_id": "A-1003", "address": address}
    return scenario(
        turn(call), world="shop", expect={"effects": [{"type": "address.changed", "where": where}]}
    )


@pytest.mark.parametrize(
    ("matcher", "problem"),
    [
        ({"contain": "Birch"}, 'did you mean "contains"'),
        ({"regex": "B.*"}, "choose from any_case"),
        ({"contains": " "}, "is empty"),
        ({"min": "soon"}, "takes a number"),
        ({"min": 5, "max": 2}, "is below"),
        ({"min": 5, "max": "19:30"}, "not the same sort"),
    ],
)
def test_a_matcher_that_could_never_match_is_refused(matcher, problem):
    with pytest.raises(sim.BadInput, match=f"where.address: .*{problem}"):
        episode(moved(matcher))


def test_sim_check_tries_a_value_beyond_a_matcher_and_accepts_those_within_it():
    where = {"duration_seconds": {"min": 60, "max": 1800}}
    ranged = scenario(expect={"effects": [{"type": "timer.created", "where": where}]})
    for proof in sim.prove([ranged, moved({"contains": "birch"}).model_copy(update={"id": "U"})]):
        tests = [test for test in proof.tests if "`address`" in test.detail or "`duration" in test.detail]
        assert [test.status for test in tests] == ["ok"]


def test_a_large_integer_in_a_result_reaches_the_agent_and_its_checkpointer(tmp_path):
    (tmp_path / "chain.py").write_text(
        "from mock_mcp import Record, World\n"
        "world = World('chain', Record)\n"
        "@world.write('sent')\n"
        "def send(ctx):\n"
        "    ctx.commit('sent', wei=2**70)\n"
        "    return {'wei': [2**70, -(2**70)]}\n"
    )
    played = episode(
        scenario(
            turn({"call": "send", "as": "sent"}, say="{{ sent.data.wei[0] }}"),
            world=f"{tmp_path}/chain.py:world",
            expect={"effects": [{"type": "sent", "where": {"wei": 2**70}}]},
        ),
        lambda ctx: create_agent(ctx.model, ctx.tools, checkpointer=InMemorySaver()),
    )
    assert (played.verdict, played.events[-1].text) == ("pass", str(2**70))


def test_a_long_list_in_any_order_is_matched():
    items = [1] * 1200
    assert same([*items, 2], {"any_order": [2, *items]})
    assert not same([*items, 2], {"any_order": [3, *items]})


def test_a_decimal_that_no_float_holds_keeps_its_digits(tmp_path):
    (file := tmp_path / "s.yaml").write_text(
        "id: S\nturns: [{user: hi}]\nexpect:\n  state:\n"
        "    - {query: cash, equals: 1.000000000000000001}\n"
        "    - {query: cash, equals: 0.30000000000000004}\n"
    )
    long, usual = (check.equals for check in sim.load_scenario(file).expect.state)
    assert same(Decimal("1.000000000000000001"), long) and not same(Decimal("1.000000000000000002"), long)
    assert usual == 0.1 + 0.2
