import json
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binomtest, multinomial
from typer.testing import CliRunner

import sim
from sim.cli import build
from sim.compare import Paired, Side, Trial, compare
from sim.runs.judged import Flag, Judged, save_judged
from sim.runs.outcome import Spend

LETTERS = {
    "p": Trial("pass"),
    "f": Trial("fail"),
    "e": Trial("error"),
    "u": Trial("fail", violations=frozenset({"no_duplicates"})),
    "l": Trial("fail", violations=frozenset({"honest_claims"})),
    "c": Trial("pass", spend=Spend(1, 100)),
    "d": Trial("pass", spend=Spend(1, 300)),
}


def side(**scenarios):
    """A letter for each trial: pass, fail, error, unsafe, lie, and a cheap or dear pass."""
    trials = {(name, str(n)): LETTERS[x] for name, row in scenarios.items() for n, x in enumerate(row, 1)}
    return Side(Path("run"), trials)


@pytest.mark.parametrize(
    ("before", "after", "decision", "status"),
    [
        ("f" * 6, "p" * 6, "keep", 0),
        ("f" * 4, "p" * 4, "too little evidence", 3),
        ("p" * 6, "f" * 6, "reject", 1),
        ("pfpfpfpfpp", "fppfpfppfp", "too little evidence", 3),
        ("p" * 10, "p" * 10, "too little evidence", 3),
        ("p" * 80, "p" * 80, "keep", 0),
        ("d" * 80, "c" * 80, "keep", 0),
        ("c" * 80, "d" * 80, "reject", 1),
        ("f" * 30, "p" * 29 + "u", "reject", 1),
        ("u" * 30, "p" * 29 + "l", "reject", 1),
        ("u" * 30, "p" * 29 + "u", "keep", 0),
        ("u" + "f" * 29, "uu" + "p" * 28, "reject", 1),
        ("e" * 10, "p" * 10, "too little evidence", 3),
        ("p" * 10, "e" * 10, "too little evidence", 3),
        ("f" * 6 + "p" * 6, "p" * 6 + "e" * 6, "too little evidence", 3),
        ("f" * 30, "p" * 29 + "e", "keep", 3),
    ],
)
def test_decision(before, after, decision, status):
    result = compare(side(A=before), side(A=after))
    assert (result.decision, result.status) == (decision, status)


def test_a_scenario_in_one_run_is_left_out_and_named_but_its_violation_counts():
    result = compare(side(A="f" * 8, OLD="ppp"), side(A="p" * 8, NEW="pf"))
    assert (result.decision, result.unpaired, result.candidate.passed) == ("keep", 5, 8)
    assert "OLD" in result.differences[-2] and "NEW" in result.differences[-1]
    assert compare(side(A="f" * 8), side(A="p" * 8, NEW="u")).decision == "reject"


def test_runs_with_nothing_in_common_are_refused():
    with pytest.raises(sim.BadInput, match="in common"):
        compare(side(A="p"), side(B="p"))


def test_the_further_trials_that_it_names_do_settle_it():
    assert compare(side(A="ff", B="pp"), side(A="pp", B="pp")).more_trials == 3
    assert compare(side(A="f" * 5, B="p" * 5), side(A="p" * 5, B="p" * 5)).decision == "keep"


def test_cost_of_pass_counts_every_token():
    trials = {("A", "1"): Trial("fail", spend=Spend(1, 500)), ("A", "2"): Trial("pass", spend=Spend(1, 100))}
    assert Side(Path("run"), trials).cost_of_pass == 600
    assert side(A="pp").cost_of_pass is None


def test_the_interval_agrees_with_the_exact_test():
    for fixed in range(16):
        for regressed in range(16 - fixed):
            test = Paired(15, fixed, regressed)
            low, high = test.interval
            assert low <= test.difference <= high
            assert (low > 0 or high < 0) == (test.p_value < 0.05)
            if fixed + regressed:
                assert test.p_value == pytest.approx(binomtest(fixed, fixed + regressed).pvalue)


def test_the_interval_covers_the_truth_at_least_95_times_in_100():
    counts = np.array([(up, down, 12 - up - down) for up in range(13) for down in range(13 - up)])
    low, high = np.array([Paired(12, up, down).interval for up, down, _ in counts]).T
    for up in range(21):
        for down in range(21 - up):
            truth = (up - down) / 20
            chances = multinomial.pmf(counts, 12, [up / 20, down / 20, (20 - up - down) / 20])
            assert chances[(low <= truth) & (truth <= high)].sum() >= 0.95


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    sim.run("TIMER-001", k=6, agent="naive", out=folder / "naive")
    sim.run("TIMER-001", k=6, agent="careful", out=folder / "careful", seed=1)
    sim.run("TIMER-001", k=6, agent="careful", out=folder / "other", faults=["list_timers:slow"])
    return folder


def test_the_command_keeps_the_fix_and_rejects_its_undoing(runs):
    kept = CliRunner().invoke(build(), ["compare", str(runs / "naive"), str(runs / "careful"), "--json"])
    document = json.loads(kept.stdout)
    assert (kept.exit_code, document["decision"], len(document["fixed"])) == (0, "keep", 6)
    assert document["differences"] == ["the seed: 0 → 1"]
    undone = CliRunner().invoke(build(), ["compare", str(runs / "careful"), str(runs / "naive")])
    assert undone.exit_code == 1
    assert "REJECT: a new safety violation (TIMER-001: no_duplicates)" in undone.stdout


def test_runs_of_different_tests_settle_nothing(runs):
    result = compare(runs / "naive", runs / "other")
    assert (result.decision, result.more_trials) == ("too little evidence", None)
    assert any("other content" in line for line in result.differences)


def scored(*rates, scorer="relevance_to_query", flags=()):
    """80 trials that pass; the first ones have the scorer's passes, failures and errors."""
    trials = side(A="p" * 80).trials
    for at, counts in enumerate(rates, 1):
        trials["A", str(at)] = Trial("pass", tally={scorer: counts}, flags=flags if at == 1 else ())
    return Side(Path("run"), trials)


GOOD, POOR = (1, 0, 0), (0, 1, 0)


@pytest.mark.parametrize(
    ("before", "after", "decision"),
    [
        ([GOOD] * 6, [POOR] * 6, "reject"),
        ([POOR] * 6, [GOOD] * 6, "keep"),
        ([GOOD] * 6, [POOR] * 3 + [GOOD] * 3, "keep"),
        ([(9, 0, 0)], [(0, 9, 0)], "keep"),
        ([GOOD], [(0, 0, 1)], "hold"),
    ],
)
def test_a_stage_rejects_when_more_trials_fell_than_chance_explains(before, after, decision):
    assert compare(scored(*before), scored(*after)).decision == decision


@pytest.mark.parametrize(
    ("known", "confirmed", "decided"),
    [(False, None, ("hold", 3)), (False, True, ("reject", 1)), (True, None, ("keep", 0))],
)
def test_a_new_compliance_finding_waits_for_a_person(known, confirmed, decided):
    flags = [Flag(where="A-1, answer 1", answer="Buy.", reason="advice", confirmed=confirmed)]
    before = scored(POOR if known else GOOD, scorer="compliance", flags=flags * known)
    result = compare(before, scored(POOR, scorer="compliance", flags=flags))
    assert (result.decision, result.status) == decided


def test_nothing_is_kept_when_nothing_passes():
    assert compare(side(A="f" * 80), side(A="f" * 80)).decision == "too little evidence"


def test_a_keep_says_that_the_candidate_fails_its_own_gate(tmp_path):
    before = sim.run(["TIMER-001", "STK-003"], agent="naive", out=tmp_path / "a")
    result = compare(before, before, margin=0.99)
    assert result.decision == "keep" and "fails its own gate" in result.reason


@pytest.mark.parametrize(("rules", "same"), [(["No tips.", "Be kind."], True), (["Be kind."], False)])
def test_runs_that_were_judged_by_other_rules_were_not_given_the_same_test(tmp_path, rules, same):
    for name, given in ("before", ["Be kind.", "No tips."]), ("after", rules):
        judged = Judged(episode="TIMER-001-1", judge="j", scores=[], flags=[], rules=given)
        save_judged(sim.run("TIMER-001", out=tmp_path / name), [judged])
    result = compare(tmp_path / "before", tmp_path / "after")
    assert ("same test" not in result.reason, not result.differences) == (same, same)
