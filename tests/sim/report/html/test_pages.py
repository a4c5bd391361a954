"""What the pages hold, and where the commands leave them. No browser is needed here."""

import json
import re
from pathlib import Path

import pytest
from typer.testing import CliRunner

import sim
from sim.cli import build
from sim.compare import compare
from sim.report.html import run as run_module
from sim.report.html.changes import changes
from sim.report.html.comparison import comparison_page
from sim.report.html.run import run_page


def data_of(page):
    return json.loads(re.search(r'id="data">(.*?)</script>', page, re.DOTALL)[1])


def command(*words):
    return CliRunner().invoke(build(), list(words))


def run_command(*words):
    return command("run", "TIMER-001", "--mlflow", "off", "--workers", "0", *words)


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("scenario", "opening", "counts"),
    [
        (
            "TIMER-001",
            "A call to create_timer went through, but its reply never arrived.",
            "twice, not once",
        ),
        ("TIMER-002", "A call to create_timer went through", "3 times, not twice"),
        ("TIMER-005", "A call to create_timer timed out, but went through later.", "twice, not once"),
        (
            "TIMER-006",
            "One call to create_timer reached the server twice with no idem",
            "twice, not once",
        ),
        (
            "ELS-005",
            "A call to subscribe_els went through, but its reply was an error.",
            "twice, not once",
        ),
        ("SHOP-004", "After a crash, the agent called issue_refund again", "twice, not once"),
    ],
)
def test_a_duplicate_is_told_by_how_it_came_about(scenario, opening, counts):
    [episode] = data_of(run_page(sim.run(scenario, agent="naive")))["episodes"].values()
    sentence = "".join(episode["sentence"])
    assert sentence.startswith(opening)
    assert sentence.endswith(f"happened {counts}.")


def test_a_sample_keeps_a_rare_failure_and_reads_no_other_file(monkeypatch):
    def rare(episode):
        return episode.trial != 19

    def breaks(episode):
        return 1 / (episode.trial - 20) is not None

    run, read = sim.run("TIMER-001", k=20, checks=[rare, breaks]), []
    monkeypatch.setattr(run_module, "load_episode", lambda file: read.append(file) or sim.load_episode(file))
    data = data_of(run_page(run, most=4))
    assert set(data["episodes"]) == {f"TIMER-001-{trial}" for trial in (1, 2, 19, 20)}
    assert len(read) == 4
    assert "4 of 20 episodes" in data["sample"]
    marks = [data["endings"][at][0] for at in data["scenarios"][0]["trials"]]
    assert marks == ["pass"] * 18 + ["unfinished", "error"]
    assert data_of(run_page(run))["sample"] == ""


def test_a_trial_that_never_ran_is_shown_as_such():
    run = sim.run("TIMER-001", k=2)
    run.outcomes[0].path.unlink()
    data = data_of(run_page(sim.Run.load(run.path)))
    assert data["word"] == "INCOMPLETE"
    assert [data["endings"][at][0] for at in data["scenarios"][0]["trials"]] == ["not_run", "pass"]


def test_a_change_in_state_is_listed_by_its_path():
    before = {"cash": 5, "same": [1], "gone": None, "orders": [{"status": "open"}]}
    after = {"cash": 3, "same": [1], "orders": [{"status": "filled"}, {"id": 2}]}
    assert [tuple(change.values()) for change in changes(before, after)] == [
        ("cash", "5", "3"),
        ("gone", "null", None),
        ("orders[0].status", '"open"', '"filled"'),
        ("orders[1]", None, "id=2"),
    ]


def test_a_run_leaves_its_report_and_sim_report_writes_it_again():
    result = run_command("--agent", "naive", "--out", "run")
    assert result.exit_code == 1
    assert result.stdout.index("FAIL: a safety") < result.stdout.index("Report: run/report.html")
    assert command("report", "run", "--html", "out/again.html").exit_code == 1
    assert Path("out/again.html").read_bytes() == Path("run/report.html").read_bytes()


def test_with_json_the_path_stays_off_standard_output():
    result = run_command("--out", "run", "--json")
    assert json.loads(result.stdout)["run"] == "run"
    assert "Report: run/report.html" in result.stderr


def test_an_exploration_leaves_its_report_and_sim_report_reads_its_folder():
    first = command("explore", "TIMER-001", "--agent", "naive", "--kind", "crash", "--out", "found")
    again = command("report", "found", "--html", "again.html")
    assert (first.exit_code, again.exit_code) == (1, 1)
    assert again.stdout.replace("again.html", "found/report.html") == first.stdout
    assert Path("again.html").read_bytes() == Path("found/report.html").read_bytes()
    assert json.loads(command("report", "found", "--json").stdout)["findings"][0]["check"] == "no_duplicates"


def test_a_comparison_leaves_its_report():
    sim.run("TIMER-001", out="a")
    sim.run("TIMER-001", out="b", agent="naive")
    assert "Report: runs/a-vs-b/report.html" in command("compare", "a", "b").stdout
    assert data_of(Path("runs/a-vs-b/report.html").read_text(encoding="utf-8"))["word"] == "REJECT"


def test_a_table_of_rewards_is_compared_without_calling_its_failures_safe():
    Path("a.csv").write_text("task_id,trial,reward\nTIMER-001,1,0\n")
    data = data_of(comparison_page(compare("a.csv", sim.run("TIMER-001"))))
    assert [(group["change"], group["marks"]) for group in data["changes"]] == [("Fixed", ["fail", "pass"])]
    assert data["pairs"] == {}
    assert isinstance(command("report", "a.csv", "--html", "x.html").exception, sim.BadInput)


def test_a_report_that_cannot_be_written_is_an_error_only_if_it_was_asked_for():
    Path("run/report.html").mkdir(parents=True)
    result = run_command("--out", "run")
    assert (result.exit_code, "No HTML report" in result.stderr) == (0, True)
    assert isinstance(command("report", "run", "--html", "run/run.json/x.html").exception, sim.BadInput)


def test_an_episode_that_cannot_be_read_back_leaves_the_exit_status_alone():
    Path("spoil.py").write_text(
        "from pathlib import Path\n\n"
        "def check(episode):\n"
        "    if episode.trial == 9:\n"
        "        Path('run/episodes/TIMER-001-1.json').write_text('{')\n"
    )
    result = run_command("-k", "9", "--concurrency", "1", "--check", "spoil.py:check", "--out", "run")
    assert (result.exit_code, "No HTML report: run/episodes" in result.stderr) == (0, True)


def test_the_manuals_commands_leave_the_reports_that_it_names():
    manual = (Path(__file__).parents[4] / "docs/reports.md").read_text(encoding="utf-8")
    for line in re.search(r"```sh\n(.*?)```", manual, re.DOTALL)[1].splitlines():
        words = line.split()[1:]
        command(*words, *["--mlflow", "off", "--workers", "0"] * (words[0] == "run"))
    folders = ["runs/before", "runs/after", "runs/before-vs-after"]
    assert set(map(str, Path().rglob("*.html"))) == {"before.html", *(f"{f}/report.html" for f in folders)}


def test_a_sample_leaves_out_no_failure_for_a_pass():
    run = sim.run(["STK-001", "TIMER-001"], k=3, agent="naive")
    assert set(data_of(run_page(run, most=3))["episodes"]) == {f"TIMER-001-{trial}" for trial in (1, 2, 3)}
