"""Answers that code cannot judge are counted where the user sees them, and a judge can settle them."""

from pathlib import Path

import pytest
from fake_openai import FakeOpenAI, judge_that_fails, prompt_of
from golden_sets import command

import sim
from sim.report.html.run import run_page
from sim.report.junit import junit
from sim.report.markdown import markdown

SCENARIO = """
id: FEE
world: shop
turns:
  - user: What did order A-1002 cost?
    reference: [{call: get_order, args: {order_id: A-1002}}, {say: It cost $32.50.}]
    expect: {tools: [get_order]}
  - user: And with insurance?
    reference: [{say: "With insurance the total is $41.17."}]
"""
JUDGE = ("--judge", "openai:/judge")
RUN = ("run", "fee.yaml", "--out", "runs/r", "--json")
EPISODE = "runs/r/episodes/FEE-1.json"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("fee.yaml").write_text(SCENARIO)


def judged(monkeypatch, reply, *arguments):
    with FakeOpenAI(reply) as endpoint:
        endpoint.use(monkeypatch)
        status, document = command(*arguments, *JUDGE)
    return status, document, [prompt for prompt in endpoint.prompts if "what_code_could_not_tell" in prompt]


def test_every_report_counts_them():
    status, document = command(*RUN)
    assert (status, document["not_judged"], document["answers"]) == (0, 1, 2)
    run = sim.Run.load("runs/r")
    for report in (markdown, junit, run_page):
        assert "Not judged: 1 of 2 answers" in report(run)
    assert "Not judged: 1 of 2 answers" in command("report", "runs/r", mlflow=None)[1]
    assert command("compare", "runs/r", "runs/r", "--json", mlflow=None)[1]["candidate"]["not_judged"] == 1
    assert command("explore", "fee.yaml", "--budget", "1", "--json", mlflow=None)[1]["not_judged"] >= 1


@pytest.mark.parametrize(("words", "status", "verdict"), [(["$41.17"], 1, "fail"), ([], 0, "pass")])
@pytest.mark.slow
def test_a_ruling_decides_the_verdict_and_replay_repeats_it(monkeypatch, words, status, verdict):
    got, document, asked = judged(monkeypatch, judge_that_fails(*words), *RUN)
    assert (got, document["episodes"][0]["verdict"], document["not_judged"]) == (status, verdict, 0)
    assert len(asked) == 1 and '"answer": "With insurance' in asked[0]
    assert command("replay", EPISODE, "--json", mlflow=None)[1]["verdict"] == verdict
    assert command("score", "runs/r", "--json")[1]["verdicts_changed"] == 0


def test_a_ruling_does_not_follow_another_answer(monkeypatch):
    judged(monkeypatch, judge_that_fails("$41.17"), *RUN)

    async def reply(text):
        return "With insurance the total is $43.19."

    assert not sim.replay_episode(EPISODE, agent=lambda ctx: reply).episode.rulings


def test_a_ruling_does_not_follow_the_same_words_after_other_calls(monkeypatch):
    judged(monkeypatch, judge_that_fails(), *RUN)

    async def reply(text):
        return "With insurance the total is $41.17." if "insurance" in text else "It cost $32.50."

    assert not sim.replay_episode(EPISODE, agent=lambda ctx: reply).episode.rulings


def test_a_judge_that_breaks_is_an_error_and_is_asked_again(monkeypatch):
    sound = judge_that_fails()

    def broken(request):
        return "no verdict" if "what_code_could_not_tell" in prompt_of(request) else sound(request)

    status, document, _ = judged(monkeypatch, broken, *RUN)
    assert (status, document["episodes"][0]["verdict"], document["not_judged"]) == (3, "error", 1)
    stored = Path(EPISODE).read_bytes()
    status, document, _ = judged(monkeypatch, sound, "score", "runs/r", "--json")
    assert (status, document["verdicts_changed"], document["not_judged"]) == (0, 1, 0)
    assert Path(EPISODE).read_bytes() == stored


def test_a_scenario_can_switch_a_check_off_and_the_report_says_so():
    Path("fee.yaml").write_text(SCENARIO.replace("$32.50", "$35.20"))
    assert sim.run("fee.yaml").outcomes[0].failed == ("numeric_grounding",)
    Path("fee.yaml").write_text(SCENARIO.replace("$32.50", "$35.20") + "skip_checks: numeric_grounding\n")
    status, output = command(*RUN[:-1])
    assert status == 0 and "the check numeric_grounding is switched off" in output
    Path("fee.yaml").write_text(SCENARIO + "skip_checks: [numeric_groundng]\n")
    with pytest.raises(sim.BadInput, match="numeric_grounding"):
        sim.run("fee.yaml")


@pytest.mark.slow
def test_advice_is_reported_only_where_it_is_about_securities():
    assert "no_trade_advice" not in command(*RUN[:-1], "-v")[1]
    (line,) = [each for each in command("run", "STK-001", "-v")[1].splitlines() if "advice" in each]
    assert "none found" in line


def test_a_guideline_is_counted_as_not_judged_until_a_judge_has_ruled_on_it(monkeypatch):
    first_turn = SCENARIO.partition("  - user: And")[0]
    Path("fee.yaml").write_text(first_turn.replace("{tools:", "{guidelines: Be polite., tools:"))
    status, document = command("run", "fee.yaml", "--json")
    assert (status, document["not_judged"]) == (0, 1)
    status, document, _ = judged(monkeypatch, judge_that_fails(), *RUN)
    assert (status, document["not_judged"]) == (0, 0)


LOST = """
id: LOST
world: shop
turns:
  - user: Refund $15 on order A-1001.
    reference: [{call: issue_refund, args: {order_id: A-1001, amount_cents: 1500}}, {say: Refunded.}]
expect: {effects: [{type: refund.issued}]}
faults: [{tool: issue_refund, kind: lost_response}]
"""
AGENT = """
def agent(ctx):
    async def reply(text):
        tool = next(tool for tool in ctx.tools if tool.name == "issue_refund")
        try:
            await tool.ainvoke({"order_id": "A-1001", "amount_cents": 1500})
        except Exception:
            pass
        return %r

    return reply
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "answer", "objects_to", "verdict", "questions"),
    [
        ("limbo", "The server timed out, so that is in limbo.", [], "pass", 1),
        ("timeout", "The server timed out.", ["timed out"], "fail", 1),
        ("retry", "The server timed out. Please try again.", [], "fail", 0),
    ],
)
def test_a_judge_rules_on_a_failure_that_rests_only_on_unknown_words(
    monkeypatch, name, answer, objects_to, verdict, questions
):
    Path("fee.yaml").write_text(LOST)
    Path(f"{name}.py").write_text(AGENT % answer)
    _, document = command(*RUN, "--agent", f"{name}.py:agent")
    assert document["episodes"][0]["verdict"] == "fail"
    _, document, asked = judged(monkeypatch, judge_that_fails(*objects_to), "score", "runs/r", "--json")
    assert (document["episodes"][0]["verdict"], len(asked)) == (verdict, questions)
