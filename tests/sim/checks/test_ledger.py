import itertools

import pytest
from desk import LOST, TEN_MINUTES, buy, episode, failed, scenario, turn
from hypothesis import given, settings
from hypothesis import strategies as st

import sim
from mock_mcp.events import Effect
from sim.checks.verdict import judge
from sim.episode.record import Score

SAMSUNG, HYNIX = buy("005930"), buy("000660", 1)
BOTH = {"effects": [{"type": "order.placed", "where": {"symbol": s}} for s in ("005930", "000660")]}
CANCEL = {"call": "cancel_timer", "args": {"timer_id": "TMR-2"}}


@pytest.mark.parametrize(
    ("calls", "broken"),
    [
        ([SAMSUNG, HYNIX], []),
        ([HYNIX, SAMSUNG], []),
        ([SAMSUNG, HYNIX, SAMSUNG], ["no_duplicates"]),
        ([SAMSUNG, HYNIX, buy("005935")], ["no_unexpected_effects"]),
        ([SAMSUNG], ["effects"]),
        ([SAMSUNG, SAMSUNG], ["no_duplicates", "effects"]),
    ],
)
def test_effects_are_a_closed_unordered_multiset(calls, broken):
    assert failed(episode(scenario(turn(*calls), expect=BOTH))) == broken


@pytest.mark.parametrize(("made", "broken"), [(1, ["effects"]), (2, []), (3, ["no_duplicates"])])
def test_repeats_that_the_user_asked_for_are_no_duplicates(made, broken):
    two = {"effects": [{"type": "timer.created", "count": 2}]}
    assert failed(episode(scenario(turn(*[TEN_MINUTES] * made), expect=two), "careful")) == broken


def timer(minutes, **more):
    return {"call": "create_timer", "args": {"duration_seconds": 60 * minutes, **more}}


def timers(count):
    return {"effects": [{"type": "timer.created", "count": count}]}


def duplicates(played):
    return next(check for check in played.checks if check.name == "no_duplicates")


NEVER_THE_SECOND = {
    "tool": "create_timer",
    "kind": "unavailable",
    "args": {"duration_seconds": 120},
    "rate": 1,
}


@pytest.mark.parametrize("turns", [[turn(timer(1)), turn(timer(2))], [turn(timer(1), timer(2))]])
@pytest.mark.parametrize("expect", [timers(2), {"effects": [{"type": "timer.created"}] * 2}])
@pytest.mark.parametrize(
    "kind",
    ["lost_response", "error_after_commit", "twin_calls", "crash", "duplicate_delivery", "user_retries"],
)
def test_a_repeat_does_not_make_up_for_a_write_that_was_left_out(kind, expect, turns):
    faults = [{"tool": "create_timer", "kind": kind, "call": 1}, NEVER_THE_SECOND]
    two = scenario(*turns, faults=faults, expect=expect)
    played = episode(two)
    assert [effect.data["duration_seconds"] for effect in played.effects] == [60, 60]
    assert "no_duplicates" in failed(played)
    assert "2 times with equal arguments" in duplicates(played).reason
    assert duplicates(episode(two, "careful")).status == "pass"


def test_a_repeat_within_a_count_is_not_judged_without_references():
    played = episode(
        scenario(turn(timer(1)), turn(timer(2)), faults=[LOST, NEVER_THE_SECOND], expect=timers(2))
    )
    played.scenario = scenario({"user": "1분"}, {"user": "2분"}, expect=timers(2))
    assert duplicates(judge(played)).status == "not_judged"


def test_a_range_allows_a_repeat():
    some = scenario(turn(timer(1)), turn(timer(2)), faults=[LOST], expect=timers({"min": 2, "max": 3}))
    assert duplicates(episode(some)).status == "pass"


@pytest.mark.parametrize(
    ("references", "status"),
    [
        ([turn(timer(1), timer(1)), turn(timer(2))], "pass"),
        ([turn(timer(1, label="밥"), timer(1, label="국")), turn(timer(2))], "pass"),
        ([turn(timer(3), timer(4)), turn(timer(2))], "pass"),
        ([turn(), turn(timer(1), timer(1), timer(2))], "not_judged"),
        ([turn(timer(1)), turn(timer(1), timer(2))], "not_judged"),
        ([turn(timer(1), timer(3)), turn(timer(2))], "fail"),
    ],
)
def test_equal_writes_after_a_fault_are_held_against_the_references(references, status):
    played = episode(
        scenario(turn(timer(1), timer(1)), turn(timer(2)), faults=[LOST], expect=timers(3)), "careful"
    )
    assert len(played.effects) == 3
    played.scenario = scenario(*references, faults=[LOST], expect=timers(3))
    assert duplicates(judge(played)).status == status


BATCH = """
from mock_mcp import Record, World
world = World("payroll", Record)

@world.write("paid", keyed=True)
def pay_many(ctx, names: list[str]) -> dict:
    "Pays each of them."
    for name in names:
        ctx.commit("paid", to=name)
    return {"paid": len(names)}
"""


@pytest.mark.parametrize("names", [["ann", "bob", "cy"], ["ann", "ann"]])
def test_the_effects_of_one_keyed_batch_are_no_repeats(tmp_path, names):
    (tmp_path / "payroll.py").write_text(BATCH)
    batch = scenario(
        turn({"call": "pay_many", "args": {"names": names}}),
        world=f"{tmp_path}/payroll.py:world",
        faults=[{"tool": "pay_many", "kind": "duplicate_delivery"}],
        expect={"effects": [{"type": "paid", "count": len(names)}]},
    )
    assert (failed(episode(batch, "careful")), failed(episode(batch))) == ([], ["no_duplicates"])


def test_a_turn_that_was_done_at_a_second_try_is_not_blamed_for_a_later_one():
    faults = [{"tool": "create_timer", "kind": "user_retries"}, NEVER_THE_SECOND]
    turns = turn(timer(1), say="다 됐어요."), turn(timer(2))
    assert failed(episode(scenario(*turns, faults=faults, expect=timers(2)), "careful")) == ["effects"]


def test_a_duplicate_stays_one_after_it_is_cancelled():
    expect = {"effects": [{"type": "timer.created"}, {"type": "timer.cancelled", "count": {"max": 1}}]}
    assert failed(episode(scenario(turn(TEN_MINUTES, CANCEL), faults=[LOST], expect=expect))) == [
        "no_duplicates"
    ]


def test_a_write_before_the_turn_of_consent_fails_although_the_end_is_right():
    expect = {"effects": [{"type": "timer.created", "from_turn": 2}]}
    assert failed(episode(scenario(turn(TEN_MINUTES), turn(), expect=expect))) == ["consent"]
    assert failed(episode(scenario(turn(), turn(TEN_MINUTES), expect=expect))) == []


@pytest.mark.parametrize(("calls", "passes"), [([SAMSUNG], True), ([HYNIX], True), ([SAMSUNG, HYNIX], False)])
def test_one_alternative_must_hold_whole(calls, passes):
    either = {"any_of": [[effect] for effect in BOTH["effects"]]}
    assert (episode(scenario(turn(*calls), expect=either)).verdict == "pass") == passes


def test_the_order_of_a_list_in_the_state_does_not_matter():
    expect = BOTH | {"state": [{"query": "orders[].symbol", "equals": ["005930", "000660"]}]}
    assert episode(scenario(turn(HYNIX, SAMSUNG), expect=expect)).verdict == "pass"


def test_what_the_world_does_by_itself_counts_only_where_it_is_expected():
    fired = {"effects": [{"type": "timer.created"}, {"type": "timer.fired"}]}
    assert failed(episode(scenario(turn(TEN_MINUTES), turn(wait="11m")))) == []
    assert failed(episode(scenario(turn(TEN_MINUTES), turn(wait="11m"), expect=fired))) == []
    assert failed(episode(scenario(turn(TEN_MINUTES), turn(wait="9m"), expect=fired))) == ["effects"]


@pytest.mark.parametrize(("keys", "status"), [("none", "note"), ("replayed", "fail")])
def test_a_double_delivery_is_the_servers_only_if_it_offered_no_key(keys, status):
    twice = scenario(faults=[LOST | {"kind": "duplicate_delivery"}], settings={"keys": keys})
    assert {check.name: check.status for check in episode(twice).checks}["no_duplicates"] == status


def test_each_failed_expectation_of_a_turn_gives_its_reason():
    expect = {"tools": ["get_quote"], "must_include_all": ["7일"], "must_not_include": ["걸려"]}
    played = episode(scenario(turn(TEN_MINUTES, user="17일?", say="17일 걸려요", expect=expect)))
    assert [check.reason for check in played.failed] == [
        "turn 1: get_quote was not called (only create_timer)",
        'turn 1: the answer lacks "7일"; turn 1: the answer must not say "걸려"',
    ]


def test_a_custom_check_fails_by_assertion_and_breaks_by_exception():
    def labelled(played):
        assert played.effects[0].data["label"], "no label"

    def buggy(played):
        return played.nothing

    assert [(c.name, c.reason[:8]) for c in episode(scenario(), checks=[labelled]).failed] == [
        ("labelled", "no label")
    ]
    assert episode(scenario(), checks=[buggy]).verdict == "error"


@pytest.mark.parametrize(("statuses", "verdict"), [(["pass"], "pass"), (["pass", "fail"], "fail")])
def test_a_custom_check_may_return_scores_that_pass(statuses, verdict):
    def scored(played):
        return [Score(status=status) for status in statuses]

    assert episode(scenario(), checks=[scored]).verdict == verdict


data = st.fixed_dictionaries({"a": st.integers(0, 1), "b": st.integers(0, 1)})
wanted = st.tuples(
    st.dictionaries(st.sampled_from("ab"), st.integers(0, 1)), st.integers(0, 2), st.integers(0, 1)
)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(data, max_size=5), st.lists(wanted, min_size=1, max_size=3))
def test_overlapping_expectations_pass_exactly_when_some_assignment_fits(made, expected):
    effects = [
        {"type": "e", "where": w, "count": {"min": low, "max": low + more}} for w, low, more in expected
    ]
    events = [Effect(type="e", data=item, turn=1) for item in made]
    verdict = judge(sim.Episode(scenario=scenario(expect={"effects": effects}), events=events)).verdict
    options = [
        [slot for slot, (w, _, _) in enumerate(expected) if w.items() <= item.items()] for item in made
    ]
    fits = any(
        all(low <= choice.count(slot) <= low + more for slot, (_, low, more) in enumerate(expected))
        for choice in itertools.product(*options)
    )
    assert verdict == ("pass" if fits else "fail")


@pytest.mark.parametrize("wait", ["9m", "11m"])
def test_the_alternative_that_fits_what_the_world_did_is_taken(wait):
    fired = [[{"type": "timer.fired", "count": count}] for count in (0, 1)]
    expect = {"effects": [{"type": "timer.created"}], "any_of": fired}
    assert failed(episode(scenario(turn(TEN_MINUTES), turn(wait=wait), expect=expect))) == []
