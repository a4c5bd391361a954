"""Shrinking a failed episode, and the scenario that comes of it."""

from pathlib import Path

import pytest
import yaml
from desk import LOST, TEN_MINUTES, buy, episode, episodes, failed, scenario, turn

import sim
from mock_mcp.events import FaultFired

QUOTE = {"call": "get_quote", "args": {"symbol": "005930"}}
ORDERED = {"type": "order.placed", "where": {"symbol": "005930"}}
TIMER = {"type": "timer.created", "where": {"duration_seconds": 600}}


@pytest.fixture
def shrink(tmp_path):
    def shrink(failing, name="out", **options):
        result = sim.shrink_episode(failing, out=tmp_path / name, save=tmp_path / "found", **options)
        return result.findings[0]

    return shrink


def errands(**more):
    return scenario(
        turn(QUOTE, user="시세"),
        turn(QUOTE, TEN_MINUTES, user="타이머"),
        turn(QUOTE, buy(), user=["사 줘", "매수해 줘", "주문해 줘"]),
        turn(QUOTE, user="다시"),
        expect={
            "effects": [TIMER, ORDERED | {"from_turn": 3}],
            "state": [{"query": "length(timers)", "equals": 1}, {"query": "length(orders)", "equals": 1}],
        },
        **more,
    )


def test_ten_faults_in_four_turns_shrink_to_the_one_that_matters(shrink):
    failing = episode(
        errands(
            faults=[
                {"tool": "get_quote", "kind": "unavailable", "call": [1, 2, 4, 6, 7, 9]},
                {"tool": "create_timer", "kind": "rate_limit", "lasts": 2},
                {"tool": "place_order", "kind": "lost_request", "call": 1},
                {"tool": "place_order", "kind": "error_after_commit", "call": 2, "via": "is_error"},
            ]
        )
    )
    assert len(failing.of(FaultFired)) == 10
    finding = shrink(failing)
    assert finding.faults == ["place_order:error_after_commit:1"]
    assert finding.shrunk == "Shrunk from 10 faults in 4 turns to 1 fault in 1 turn."
    saved = sim.load_scenario(finding.scenario)
    assert (saved.faults[0].via, [e.type for e in saved.expect.effects]) == ("is_error", ["order.placed"])
    assert [check.query for check in saved.expect.state] == ["length(orders)"]
    assert yaml.safe_load(Path(finding.scenario).read_text())["turns"][0]["reference"][0] == QUOTE
    assert '"005930"' in Path(finding.scenario).read_text()
    assert episode(saved, "careful").verdict == "pass"


def test_a_failure_by_rate_becomes_one_that_comes_at_every_seed(shrink):
    by_rate = errands(faults=[{"kind": "lost_response", "rate": 0.3}, {"kind": "unavailable", "rate": 0.2}])
    failing = next(played for played in episodes(by_rate, agent="naive", k=8, seed=3) if played.unsafe)
    finding = shrink(failing)
    assert len(finding.faults) == 1
    assert all("no_duplicates" in failed(e) for e in episodes(finding.scenario, agent="naive", k=8, seed=50))


def test_a_turn_that_the_failure_needs_stays(shrink):
    made = TEN_MINUTES | {"as": "made"}
    again = {"call": "create_timer", "args": {"duration_seconds": "{{ made.data.duration_seconds }}"}}
    played = scenario(
        turn(made),
        turn(QUOTE, user="시세"),
        turn(again, user="하나 더"),
        faults=[LOST | {"turn": 3}],
        expect={"effects": [TIMER | {"count": 2}]},
    )
    saved = sim.load_scenario(shrink(episode(played)).scenario)
    assert [each.user[0] for each in saved.turns] == ["10분 타이머 맞춰 줘", "하나 더"]
    assert (saved.faults[0].turn, episode(saved, "careful").verdict) == (2, "pass")


def test_a_drawn_field_is_written_down(shrink):
    listed, expect = {"call": "list_timers", "as": "seen"}, {"must_include_all": ["TMR-1"]}
    names_it = turn(TEN_MINUTES, listed, say="{{ seen.data[0].timer_id }}", expect=expect)
    trials = episodes(scenario(names_it, faults=[{"kind": "missing_field"}]), agent="naive", k=20)
    finding = shrink(next(trial for trial in trials if trial.failed))
    assert sim.load_scenario(finding.scenario).faults[0].field == "timer_id"


def test_a_saved_scenario_that_was_edited_is_not_overwritten(shrink):
    failing = episode(scenario(faults=[LOST]))
    first = Path(shrink(failing, "a").scenario)
    assert Path(shrink(failing, "b").scenario) == first
    first.write_text(edited := first.read_text() + "# mine\n")
    assert (Path(shrink(failing, "c").scenario).stem, first.read_text()) == (f"{first.stem}-2", edited)


def test_it_refuses_a_pass_and_does_not_put_the_script_in_a_models_place(shrink):
    with pytest.raises(sim.BadInput, match="only a failed episode"):
        shrink(episode(scenario()))
    failing = episode(scenario(faults=[LOST]))
    failing.events[1].model = "openai:m"
    with pytest.raises(sim.BadInput, match="--model"):
        shrink(failing)


def test_a_failure_that_is_gone_is_not_saved(shrink):
    finding = shrink(episode(scenario(faults=[LOST])), agent="careful")
    assert finding.scenario is None
    assert "did not come back" in finding.shrunk


def test_ctrl_c_still_saves_what_was_found_as_a_scenario_that_fails(tmp_path):
    def interrupt(result):
        if result.findings:
            raise KeyboardInterrupt

    result = sim.explore_faults(
        "TIMER-001", agent="naive", save=tmp_path / "found", out=tmp_path / "out", watch=interrupt
    )
    (finding,) = result.findings
    assert result.stopped and "interrupted" in finding.shrunk
    verdicts = {
        agent: next(sim.run(finding.scenario, agent=agent, out=tmp_path / agent).episodes()).verdict
        for agent in ("naive", "careful")
    }
    assert verdicts == {"naive": "fail", "careful": "pass"}


@pytest.mark.parametrize("option", [{"faults": ["create_timer:slow"]}, {"k": 3}])
def test_a_search_refuses_the_options_of_a_run(option, tmp_path):
    with pytest.raises(sim.BadInput, match="chooses its own faults"):
        sim.explore_faults("TIMER-001", out=tmp_path, **option)
