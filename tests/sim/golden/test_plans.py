import json

import pytest
from fake_openai import FakeOpenAI, calls, judge_that_fails, prompt_of
from golden_sets import SAMPLES, command, verdicts, write_csv
from hypothesis import given, settings
from hypothesis import strategies as st

import sim
from sim import BadInput
from sim.golden.plan_syntax import spelled, steps_of, structure

TOOLS = {"f": {"a": {}, "b": {"default": None}, "c": {"default": 1.0}}}
CASE = {
    "case_id": "A",
    "request": "취소하고 다시",
    "expected_plan": 'cancel_timer(timer_id="T")\nlist_timers()',
}


@pytest.fixture(autouse=True)
def _in_tmp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("f(a=1, b='x')", 'mcp.f( b="x", a=1.0 )', True),
        ("f(a=1)", 'f(1, b=null, idempotency_key="k")', True),
        ("f(a=1)", '{"name": "f", "arguments": "{\\"a\\": 1}"}', True),
        ("f(a=1)", '{"name": "f", "parameters": {"a": 1}}', True),
        ('{"name": "f", "input": {"a": 1}}', '{"name": "f", "input": {"a": 2}}', False),
        ("f()", '{"type": "tool_use", "id": "1", "name": "f"}', True),
        ("f(a=g(x=[1, -2]))", "f(g(x=[1, -2]))", True),
        ("[f(a=1), g()]", "[g(), f(a=1)]", True),
        ("f(a=1)", "f(a=1, c=1.0)", True),
        ("f(a=1)", "f(a=1, c=true)", False),
        ("f(a=g(x=1))", "f(a=g(x=2))", False),
        ("f(a=1)", "f(a=true)", False),
        ("f(a=1)", "f(a='1')", False),
        ("f(a=1)", "f(a=1, b=2)", False),
        ("f(a=[1, 2])", "f(a=[2, 1])", False),
        ("f(a=1)", "[f(a=1), f(a=1)]", False),
    ],
)
def test_structure(one, other, same):
    assert (structure(one, TOOLS) == structure(other, TOOLS)) is same


@pytest.mark.parametrize(
    "text",
    [
        "Sure!",
        "f(a=1",
        "f(1, a=2)",
        "f(a=1+1)",
        '{"name": "f", "a": 1}',
        "f(" * 500 + ")" * 500,
        "x" * 30_000,
    ],
)
def test_what_is_no_call_is_refused(text):
    with pytest.raises(ValueError):
        structure(text, TOOLS)


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(
    st.recursive(st.none() | st.booleans() | st.integers() | st.text('a가\n"\\;#)'), st.lists, max_leaves=5)
)
def test_a_spelled_call_is_one_step_that_reads_back(value):
    (step,) = steps_of(spelled([("f", {"a": value})]))
    assert structure(step, TOOLS) == structure(f"f({value!r})", TOOLS)


def test_arguments_as_json_text_may_be_nested_deeper_than_python_parses():
    call = json.dumps({"name": "f", "arguments": '{"a": ' + "[" * 210 + "]" * 210 + "}"})
    assert structure(call, TOOLS) != structure("f(a=[])", TOOLS)


def test_a_step_may_span_lines_or_share_one_however_many_there_are():
    steps = ['가(a="나",\n  b=2)', "f()", "g('다')"]
    assert steps_of(f"{steps[0]}  # 주석\r\n{steps[1]}; {steps[2]}\n" * 50) == steps * 50


def test_what_a_table_of_plans_holds_besides_is_named():
    _, document = command("plans", write_csv(CASE | {"prediction": "f()", "owner": "x"}), "--json")
    assert "Columns not read in set.csv: owner" in document["notes"]


def test_golden_hands_options_to_plans_or_refuses_them(monkeypatch):
    with FakeOpenAI(lambda _: CASE["expected_plan"]) as endpoint:
        endpoint.use(monkeypatch)
        status, document = command("golden", write_csv(CASE), "--model", "openai:m", "--whole", "--json")
    assert (status, document["gold_prefix"]) == (0, False)
    with pytest.raises(BadInput, match="sim plans"):
        command("golden", SAMPLES / "plans.csv", "--threshold", "0.5")


def test_another_runs_folder_is_refused():
    sim.run("TIMER-001", out="other")
    with pytest.raises(BadInput, match="already holds a run"):
        command("plans", SAMPLES / "plans.csv", "--out", "other")


def test_recorded_predictions_roll_up_and_can_be_graded_again():
    status, document = command("golden", SAMPLES / "plans.csv", "--json")
    counts = [(level["passed"], level["total"]) for level in document["roll_ups"].values()]
    assert (status, counts) == (1, [(6, 7), (5, 6), (2, 3)])
    _, again = command("plans", document["predictions"], "--grader", "exact", "--json")
    assert [case for case, verdict in verdicts(again).items() if verdict == "pass"] == ["P-1"]


@pytest.mark.parametrize("prediction", ['cancel_timer("T")', f"{CASE['expected_plan']}\nlist_timers()"])
def test_a_step_too_few_or_too_many_fails(prediction):
    _, document = command("plans", write_csv(CASE | {"prediction": prediction}), "--json")
    assert [step["verdict"] for step in document["steps"]] == ["pass", "fail"]


def test_a_step_is_asked_on_the_expected_steps_whatever_was_predicted(monkeypatch):
    def reply(request):
        return calls(("list_timers", {})) if "Steps so far" in prompt_of(request) else "엉뚱한_도구()"

    with FakeOpenAI(reply) as endpoint:
        endpoint.use(monkeypatch)
        _, document = command("plans", write_csv(CASE), "--model", "openai:m", "--json")
    assert [step["verdict"] for step in document["steps"]] == ["fail", "pass"]
    assert sum(prompt.endswith('cancel_timer(timer_id="T")') for prompt in endpoint.prompts) == 1
    assert not any("엉뚱한" in prompt or "list_timers()" in prompt for prompt in endpoint.prompts)
    assert command("plans", document["predictions"], "--json")[1]["steps"] == document["steps"]


def test_a_provider_that_fails_leaves_the_run_incomplete(monkeypatch):
    with FakeOpenAI(lambda _: 400) as endpoint:
        endpoint.use(monkeypatch)
        status, document = command("plans", write_csv(CASE), "--model", "openai:m", "--json")
    assert (status, verdicts(document)) == (3, {"A": "error"})


def test_meaning_is_the_judges_to_say(monkeypatch):
    rows = [
        CASE | {"case_id": text, "expected_plan": "타이머를 끈다", "prediction": text}
        for text in ("끄기", "엉터리")
    ]
    with FakeOpenAI(judge_that_fails("엉터리")) as endpoint:
        endpoint.use(monkeypatch)
        _, document = command(
            "plans", write_csv(*rows), "--grader", "meaning", "--judge", "openai:/j", "--json"
        )
    assert verdicts(document) == {"끄기": "pass", "엉터리": "fail"}


def test_a_table_is_not_graded_against_a_script_of_itself():
    with pytest.raises(BadInput, match="--model"):
        command("plans", write_csv(CASE))


def test_a_right_plan_can_still_fail_its_episode():
    status, text = command("plans", "TIMER-001", "--agent", "naive")
    assert status == 1
    assert "TIMER-001: plan right, episode failed" in text
    assert "no language model was measured" in " ".join(text.split())
    assert text.endswith("FAIL: 1 of 1 step right, and 0 of 1 episode passed\n")
    assert max(map(len, text.splitlines())) <= 80


def test_a_references_templates_are_filled_in():
    _, document = command("plans", "STK-001", "--json")
    assert document["steps"][-1]["expected"] == 'get_financials(symbol="000660")'
