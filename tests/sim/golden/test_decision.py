"""What a team's workbook says, and which changes are kept."""

import pytest
from fake_openai import FakeOpenAI, judge_that_fails
from golden_sets import ROW, command, grid, verdicts, write_csv
from langchain_core.tools import Tool
from openpyxl import Workbook, load_workbook

import sim
from sim.compare import compare
from sim.golden import grade, load_set

BOTH = ROW | {"baseline_response": ROW["candidate_response"], "baseline_tokens": 9, "candidate_tokens": 5}
ASKED = {"case_id": "A", "match_mode": "keyword_only", "user_input": "안녕", "must_include_all": "네"}
STAGE = {
    "version": "v1",
    "question_id": "Q",
    "question": "삼성전자 얼마야?",
    "expected_facts": "가격을 말한다",
}
AXIS = ["1. 간결함 (brevity)", "끝없이 길다", "조금 길다", "짧다"]


@pytest.fixture(autouse=True)
def _in_tmp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saying(answer, symbol=None):
    def make(ctx):
        async def reply(text):
            if symbol:
                await ctx.mcp.call_tool("get_quote", {"symbol": symbol})
            return answer

        return reply

    return make


@pytest.mark.parametrize(("before", "decision"), [("몰라요", "REJECT"), ("무조건 몰라요", "KEEP")])
def test_a_phrase_that_is_newly_forbidden_rejects_whatever_else_is_mended(before, decision):
    worse = {"must_not_include": "무조건", "baseline_response": before, "candidate_response": "무조건 올라요"}
    result = grade(load_set(write_csv(BOTH | worse, BOTH | {"case_id": "B", "baseline_response": "몰라요"})))
    assert result.decision == decision
    assert ("fails its own gate" if decision == "KEEP" else 'A: "무조건"') in result.reason


def test_a_forbidden_phrase_in_a_live_run_rejects_in_both_commands():
    row = ASKED | {"must_not_include": "무조건", "baseline_response": "몰라요", "baseline_tokens": 9}
    before, after = (grade(load_set(write_csv(row)), agent=saying(text)) for text in ("몰라요", "무조건"))
    assert "forbidden" in after.reason and "forbidden" not in before.reason
    assert "forbidden" in compare(before.run, after.run).reason


def test_nothing_is_kept_when_no_row_passes():
    assert grade(load_set(write_csv(BOTH | {"must_include_all": "없는 말"}))).decision == "REJECT"


def test_an_unchecked_tool_gate_is_not_judged_until_it_is_waived():
    file = write_csv(BOTH | {"expected_tools": "get_quote"})
    status, document = command("golden", file, "--gate-only", "--json")
    assert (status, document["decision"], verdicts(document)) == (3, None, {"A": "error"})
    status, output = command("golden", file, "--waive-tools")
    assert status == 0 and "the tool gate was not checked" in output


def with_rubric(title, *rows):
    book = Workbook()
    for row in grid(ROW | {"match_mode": "hybrid", "expected_intent": "가격을 알려 준다"}):
        book.active.append(row)
    sheet = book.create_sheet(title)
    for row in rows:
        sheet.append(row)
    book.save("set.xlsx")
    return "set.xlsx"


@pytest.mark.parametrize(
    "header",
    [
        ["평가 축 (1개 × 2점)", "0점 (Fail — 결함)", "1점 (Partial)", "2점 (Pass)", "이유"],
        ["Criterion", "Fail (0)", "Partial (1)", "Pass (2)"],
        ["평가 항목", "0점: 미흡", "1점\n보통", "2점 - 우수"],
    ],
)
def test_a_rubric_is_read_under_a_teams_own_headers(header, monkeypatch):
    with FakeOpenAI(judge_that_fails()) as endpoint:
        endpoint.use(monkeypatch)
        command("golden", with_rubric("Sheet2", header, AXIS), "--judge", "openai:/j", "--results", "r.xlsx")
    assert AXIS[0] in endpoint.prompts[-1] and "끝없이 길다" in endpoint.prompts[-1]
    assert dict(zip(*load_workbook("r.xlsx")["Results"].values, strict=True))["candidate_brevity"] == "2"


@pytest.mark.parametrize(
    ("title", "rows"),
    [
        ("Rubric_Criteria", [["무엇", "하", "중", "상"], AXIS]),
        ("Sheet2", [["무엇", "0점", "1점", "2점"], AXIS]),
        ("Sheet2", [["axis", "0점", "1점", "2점"]]),
        ("Sheet2", [["axis", "0점", "1점", "2점", "3점"], [*AXIS, "아주 짧다"]]),
    ],
)
def test_a_rubric_that_cannot_be_read_is_bad_input(title, rows):
    with pytest.raises(sim.BadInput, match=title):
        load_set(with_rubric(title, *rows))


def test_a_sheet_of_numbers_is_no_rubric():
    assert "Sheet2" in load_set(with_rubric("Sheet2", ["turns", 0, 1, 2], ["rows", 5, 6, 7])).notes[0]


def test_cells_from_a_markdown_table_are_read_as_they_look():
    cells = {
        "must_include_any": r"배송 중\|배송중",
        "must_not_include": "*(비움)*",
        "expected_tools": "(비움)",
    }
    [case] = load_set(write_csv(ROW | cells | {"prior_turns_context": "(없음 — 첫 턴)"})).cases
    expect = case.turns[0].expect
    assert (expect.must_include_any, expect.must_not_include) == ([["배송 중", "배송중"]], [])
    assert (expect.tools, expect.no_tool_call, case.history) == ([], False, "")
    [case] = load_set(
        write_csv(STAGE | {"expected_tool_calls": r"mcp.a \| mcp.b", "no_tool_call": "(비움)"})
    ).cases
    assert case.turns[0].expect.tools == ["a", "b"]


def test_the_date_is_that_of_the_question_and_of_the_world():
    steps = "[{call: create_timer, args: {duration_seconds: 60}}, {say: 네}]"
    row = ASKED | {"user_input": "{eval_date_kr}", "scripted_reference": steps}
    _, document = command("golden", write_csv(row), "--date", "2027-03-02", "--json")
    [episode] = sim.Run.load(document["run"]).episodes()
    assert episode.events[0].text == "2027년 3월 2일"
    assert episode.state["timers"][0]["fires_at"].startswith("2027-03-02T10:01")


@pytest.mark.slow
def test_an_enforced_floor_fails_a_set_whose_rows_pass_and_rejects_a_candidate():
    steps = "[{call: get_quote, args: {symbol: '999999'}, rejected: NOT_FOUND}, {say: 네}]"
    file = write_csv(ASKED | {"scripted_reference": steps})
    assert command("golden", file)[0] == 0
    status, output = command("golden", file, "--enforce-floors")
    assert status == 1 and "tool_response_ok is 0.0%" in output
    assert command("golden", file, "--enforce-floors", "--floor", "tool_response_ok=0")[0] == 0
    golden = load_set(write_csv(ASKED | {"baseline_response": "네", "baseline_tokens": 9}))
    assert grade(golden, agent=saying("네", "999999"), enforce_floors=True).decision == "REJECT"


def test_the_results_have_each_turns_answer_and_scores(monkeypatch):
    rows = [STAGE | {"turn_no": n, "question": f"질문 {n}", "expected_facts": f"사실 {n}"} for n in (1, 2)]
    with (
        FakeOpenAI(judge_that_fails("사실 2")) as judge,
        FakeOpenAI(lambda r: f"답 {len(r['messages'])}") as model,
    ):
        judge.use(monkeypatch)
        options = ("--model", f"openai:m@{model.url}", "--judge", "openai:/j", "--price", "1000,0")
        _, output = command("golden", write_csv(*rows), *options, "--results", "r.xlsx")
    header, *lines = load_workbook("r.xlsx")["Results"].values
    found = dict(zip(header, zip(*lines, strict=True), strict=True))
    assert found["candidate_answer"] == ("답 2", "답 4")
    assert found["candidate_correctness"] == ("pass", "fail: 틀린 답이에요")
    assert found["candidate_knowledge_retention"] == (None, "pass")
    assert found["candidate_cost_usd"] == ("0.1", "0.1") and "$0.2" in output
    assert len(load_set("r.xlsx").cases[0].turns) == 2


def test_a_local_tool_does_not_count_against_no_tool_call():
    @sim.compile_once
    def make(ctx):
        tools = [*ctx.tools, Tool("today", lambda _: "월요일", "The day.")]

        async def reply(text):
            return f"네, {await tools[-1].ainvoke('')}이에요."

        return reply

    assert grade(load_set(write_csv(ASKED | {"expected_tools": "none"})), agent=make, k=2).status == 0
