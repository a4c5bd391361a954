import dataclasses
from xml.etree.ElementTree import fromstring

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from typer.testing import CliRunner

import sim
from sim.cli import build
from sim.episode.record import Score
from sim.report.junit import junit
from sim.report.markdown import markdown
from sim.runs.gate import Status
from sim.runs.judged import Judged, save_judged
from sim.runs.stages import save_stages

HOSTILE = "</details><img src=x> @team #1 [a](https://example.com) | `x` ]]> \x1b[2J\x00\n````\n# Heading\n"


def second_trial_fails(episode):
    return episode.trial != 2


def second_trial_breaks(episode):
    if episode.trial == 2:
        raise RuntimeError("the check broke")


@pytest.fixture
def run(tmp_path):
    return lambda **options: sim.run("TIMER-001", out=tmp_path / "run", **{"k": 3} | options)


def marks(text):
    return [[child.tag for child in case] for case in fromstring(text).iter("testcase")]


@pytest.mark.parametrize(
    ("options", "status", "expected"),
    [
        ({}, Status.HOLDS, [[], [], []]),
        ({"agent": "naive", "threshold": 0}, Status.FAILED, [["failure"]] * 3),
        ({"checks": [second_trial_fails]}, Status.FAILED, [[], ["failure"], []]),
        ({"checks": [second_trial_breaks]}, Status.INCOMPLETE, [[], ["error"], []]),
        (
            {"checks": [second_trial_fails], "threshold": 0.6, "gate_k": 1},
            Status.HOLDS,
            [[], ["skipped"], []],
        ),
    ],
)
def test_junit_is_red_exactly_when_the_gate_does_not_hold(run, options, status, expected):
    result = run(**options)
    assert (sim.decide(result).status, marks(junit(result))) == (status, expected)
    root = fromstring(junit(result))
    counts = [expected.count([tag]) for tag in ("failure", "error", "skipped")]
    for element in (root, root[0]):
        assert [int(element.get(name)) for name in ("tests", "failures", "errors", "skipped")] == [3, *counts]


def test_a_trial_that_never_ran_is_an_error(run):
    result = run()
    result.outcomes[-1].path.unlink()
    result = sim.Run.load(result.path)
    assert marks(junit(result)) == [[], [], ["error"]]
    assert markdown(result).startswith("## Episode Sim: INCOMPLETE")


def test_an_enforced_floor_turns_both_files_red(run):
    result = run()
    rulings = [Score(name="correctness", status="fail")]
    save_judged(result, [Judged(episode="TIMER-001-1", judge="j", scores=rulings, flags=[])])
    save_stages(result, enforce=True)
    assert marks(junit(result)) == [[], [], [], ["failure"]]
    assert markdown(result).startswith("## Episode Sim: FAIL")


def test_each_failure_has_its_replay_command_and_the_first_its_story(run):
    result = run(agent="naive")
    texts = [failure.text for failure in fromstring(junit(result)).iter("failure")]
    assert ["DUPLICATE" in text for text in texts] == [True, False, False]
    assert all(f"sim replay {o.path}" in text for o, text in zip(result.outcomes, texts, strict=True))


def structure(text):
    """What a renderer makes of it, without the words."""
    tokens = MarkdownIt("commonmark").enable("table").parse(text)
    return [(token.type, [child.type for child in token.children or ()]) for token in tokens]


def test_what_an_agent_says_stays_text(tmp_path):
    def saying(text):
        return sim.run("TIMER-001", agent=lambda ctx: lambda _: text, out=tmp_path / str(len(text)))

    hostile = saying(HOSTILE)
    assert structure(markdown(hostile)) == structure(markdown(saying("No.")))
    assert "@team" in markdown(hostile).split("````text")[1]
    assert "<img src=x>" in next(fromstring(junit(hostile)).iter("failure")).text


@pytest.fixture(scope="module")
def broken_run(tmp_path_factory):
    return sim.run("TIMER-001", k=2, checks=[second_trial_breaks], out=tmp_path_factory.mktemp("run"))


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.text(st.sampled_from("`|\\\n\r<>@*\x00\x85\ud800\uffff a") | st.characters()))
@example(HOSTILE)
def test_any_reason_or_model_name_leaves_both_files_well_formed(broken_run, text):
    def with_text(text):
        outcomes = [dataclasses.replace(o, reason=f"x{text}", models=(text,)) for o in broken_run.outcomes]
        return dataclasses.replace(broken_run, outcomes=outcomes)

    assert marks(junit(with_text(text)).encode()) == [[], ["error"]]
    assert structure(markdown(with_text(text)).encode().decode()) == structure(markdown(with_text("plain")))


def test_the_summary_fits_in_a_comment_however_much_failed(tmp_path):
    base = sim.run("TIMER-001", out=tmp_path / "base")
    scenario = next(base.episodes()).scenario
    long = {"title": "`" * 100_000, "turns": scenario.turns * 10}
    many = [scenario.model_copy(update={"id": f"{n:080}", **long}) for n in range(35)]
    text = markdown(sim.run(many, agent=lambda ctx: lambda _: "no " * 500, out=tmp_path / "run"))
    assert len(text) < 65_536
    assert "5 more rows left out" in text
    assert text.count("Replay it: sim replay") == 3


def test_run_and_report_write_the_same_files(tmp_path, monkeypatch):
    def status(line):
        return CliRunner().invoke(build(), line.split(), catch_exceptions=False).exit_code

    monkeypatch.chdir(tmp_path)
    assert status("run TIMER-001 --agent naive --mlflow off --out r --junit a/j.xml --markdown a/s.md") == 1
    assert status("report r --junit b/j.xml --markdown b/s.md") == 1
    assert marks((tmp_path / "a/j.xml").read_bytes()) == [["failure"]]
    for name in ("j.xml", "s.md"):
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()
    with pytest.raises(sim.BadInput, match="the run is saved"):
        status("report r --junit a/j.xml/below.xml")
