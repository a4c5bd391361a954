"""What the bundled scenarios promise. `make check` also runs `sim check` on each of them."""

from collections import Counter
from pathlib import Path

import pytest

import sim
from mock_mcp.kinds import KINDS
from sim.runs.run import open_executor
from sim.scenario.load import find_sources
from sim.search.reference_agent import Plan, perform
from sim.settings import make_settings

SOURCES = find_sources([Path(__file__).parents[2] / "scenarios"])
LIBRARY = {scenario.id: scenario for scenario, _ in SOURCES}
ANSWERS = [
    line.split(" ", 3)
    for line in Path(__file__).with_name("answers.txt").read_text(encoding="utf-8").splitlines()
    if not line.startswith("#")
]


def verdicts(tmp_path, **options):
    return sim.run(LIBRARY.values(), out=tmp_path / "run", **options).outcomes


def test_each_scenario_names_its_failure_and_is_in_a_suite():
    for scenario, document in SOURCES:
        assert document.path.stem == scenario.id
        assert scenario.title and scenario.looks_for and scenario.tags, scenario.id
        assert all(len(turn.user) > 1 for turn in scenario.turns), f"{scenario.id} needs paraphrases"
        assert ("english" in scenario.tags) == scenario.turns[0].user[0].isascii(), scenario.id


def test_the_library_is_broad_and_its_smoke_suite_small():
    suites = Counter(tag for scenario in LIBRARY.values() for tag in scenario.tags)
    assert len(LIBRARY) >= 50
    assert 12 <= suites["english"] < len(LIBRARY) / 2
    assert 0 < suites["smoke"] <= 8
    unused = KINDS.keys() - {fault.kind for scenario in LIBRARY.values() for fault in scenario.faults}
    assert not unused


def test_an_agent_that_only_says_yes_fails_every_scenario(tmp_path):
    async def reply(text):
        return "네"

    outcomes = verdicts(tmp_path, agent=lambda ctx: reply)
    assert {outcome.scenario: outcome.verdict for outcome in outcomes} == dict.fromkeys(LIBRARY, "fail")


def test_careful_passes_every_scenario(tmp_path):
    outcomes = verdicts(tmp_path, agent="careful")
    assert {outcome.scenario: outcome.verdict for outcome in outcomes} == dict.fromkeys(LIBRARY, "pass")


def test_naive_fails_only_where_a_scenario_says_so_or_chance_decides(tmp_path):
    by_chance = {name for name, scenario in LIBRARY.items() if any(f.rate for f in scenario.faults)}
    failed = {outcome.scenario for outcome in verdicts(tmp_path, agent="naive") if outcome.verdict != "pass"}
    assert failed - by_chance == {name for name, scenario in LIBRARY.items() if scenario.naive_fails}


@pytest.mark.parametrize(
    ("name", "turn", "label", "answer"), ANSWERS, ids=[f"{a[0]}-{a[1]}{a[2]}" for a in ANSWERS]
)
def test_an_answer_in_other_words_gets_the_verdict_that_it_deserves(name, turn, label, answer):
    scenario, at = LIBRARY[name].model_copy(update={"faults": []}), int(turn) - 1
    say = ("turns", at, "reference", len(scenario.turns[at].reference) - 1)
    plan = Plan(says={say: answer.replace("\\n", "\n")})
    with open_executor(make_settings(agent="naive")) as executor:
        executor.ready()
        take = executor.drive(lambda: perform(executor, scenario, plan))
    assert take.said[say] == answer.replace("\\n", "\n")
    assert take.episode.verdict == {"+": "pass", "-": "fail"}[label], take.episode.failed
