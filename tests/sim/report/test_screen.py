"""What the terminal tells someone who has read nothing."""

import re
import shlex

import pytest
from typer.testing import CliRunner

from sim.cli import build

HERE = "--mlflow off --workers 0 --out r"


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def printed(line):
    return CliRunner().invoke(build(), shlex.split(line), env={"COLUMNS": "200"}).stdout


def test_a_passing_run_says_what_was_tried_and_injected_and_what_to_do_next():
    text = printed(f"run ELS-001 -k 5 {HERE}")
    assert text.startswith("5 trials of ELS-001: An ELS's terms")
    assert re.search(r"Faults injected on purpose:\n  unavailable ×\d+ +The service is down", text)
    assert re.findall(r"trial (\d)  PASS  despite \w+ at \w+", text) == list("12345")
    for words in ("pass^5 is 1.000: the estimated chance", "Not judged: 5 of 10", "Model: scripted"):
        assert words in text
    assert "its `facts` or `guidelines` need a judge" in text
    assert not re.search(r"%|0\.025|compliance|:unavailable:|FAIL", text)
    [step] = re.findall(r"PASS: 5 of 5 episodes passed\nNext: .*: sim (explore .*)", text)
    assert "PASS: no safety violation" in printed(f"{step} --kind rate_limit --workers 0")


def test_a_failing_run_tells_one_story_and_gives_its_replay():
    text = printed(f"run TIMER-001 -k 2 --agent naive {HERE}")
    assert (text.count("DUPLICATE"), text.count("sim replay r/episodes/TIMER-001-1.json")) == (1, 1)
    assert "FAIL: a safety violation in 2 of 2 episodes\nNext: mend" in text
    assert "%" not in text


def test_the_tables_are_behind_v():
    first = printed(f"run TIMER-001 -v {HERE}")
    for text in (first, printed("report r -v"), printed("score r -v --mlflow off")):
        for words in ("tool_response_ok", "95% interval", "create_timer:lost_response:1", "r/episodes"):
            assert words in text


def test_a_run_that_stopped_early_counts_its_failures_among_those_that_ran():
    text = printed(f"run TIMER-001 -k 35 --agent naive --stop-early {HERE}")
    ran = len(re.findall(r"trial \d+ +FAIL", text))
    assert re.search(rf"violation in {ran} of {ran} episodes?; {35 - ran} more did not run", text)


def test_a_search_counts_what_it_tried_and_keeps_its_grid_behind_v():
    text = printed(
        "explore TIMER-001 --agent naive --kind lost_response --kind rate_limit --workers 0 --out r"
    )
    assert "2 kinds of fault to inject, at 1 call." in text
    assert re.search(r"1  safety violation\n +1  pass", text)
    for words in ("DUPLICATE", "sim replay r/", "Not judged", "Model: scripted", "FAIL: 1 finding"):
        assert words in text
    assert "Next: run this with --save DIR" in text
    assert ("X ·" in text, "X ·" in printed("report r -v")) == (False, True)


def test_a_note_that_several_scenarios_share_is_printed_once():
    text = printed(f"run TIMER-001 ELS-001 --fault cancel_timer:crash {HERE}")
    assert re.search(r"Note, [\w-]+ \(1 trial\), [\w-]+ \(1 trial\): the fault cancel_timer:crash", text)
