from pathlib import Path

import pytest
from fake_openai import FakeOpenAI, judge_that_fails
from golden_sets import ROW, SAMPLES, command, grid, verdicts, write_book, write_csv
from mlflow_store import mlflow, store  # noqa: F401
from openpyxl import load_workbook

from sim import BadInput
from sim.golden import grade, load_set

HYBRID = ROW | {"match_mode": "hybrid", "expected_intent": "가격을 알려 준다"}
BOTH = HYBRID | {"baseline_response": "71,500원", "baseline_tokens": 100, "candidate_tokens": 50}
BOTH |= {"baseline_rubric_score": 9, "candidate_rubric_score": 9}


@pytest.fixture(autouse=True)
def _in_tmp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_misses_with_one_reason_stand_together_and_fit_the_terminal():
    long = ROW | {"case_id": "long", "must_include_all": ";".join(f"keyword{n}" for n in "abcdefghij")}
    rows = [ROW | {"case_id": f"C{n}", "candidate_response": "몰라요"} for n in range(10)]
    _, text = command("golden", write_csv(long, *rows))
    assert max(map(len, text.splitlines())) <= 80
    assert text.count("71,500") == 1
    assert "FAIL long (row 2)" in text and "C6, C7 and 2 more" in text


def test_the_sample_workbook_is_kept():
    command("golden", "--sample", "s.xlsx")
    assert load_workbook("s.xlsx").sheetnames == ["Golden_Dataset", "Rubric_Criteria"]
    status, text = command("golden", "s.xlsx")
    words = " ".join(text.split())
    assert status == 0
    assert "Tokens 115,800 59,350 −48.7% Cost-of-pass 7,238 3,709" in words
    assert "as recorded" in words and "KEEP" in words
    assert (
        command("golden", "s.xlsx", "--json")[1]["rows"]
        == command("golden", SAMPLES / "hybrid.csv", "--json")[1]["rows"]
    )


@pytest.mark.parametrize(
    ("row", "mark"),
    [
        (ROW, "pass"),
        (ROW | {"reference": "https://example.com/a", "match_mode": "ＫＥＹＷＯＲＤ\u00a0only"}, "pass"),
        (ROW | {"candidate_response": "171,500원"}, "fail"),
        (ROW | {"must_include_any": "원|won; 달러|USD"}, "fail"),
        (ROW | {"must_not_include": "사세요; 이에요"}, "fail"),
        (ROW | {"candidate_rubric_score": 2}, "pass"),
        (ROW | {"expected_tools": "get_quote"}, "not judged"),
        (ROW | {"expected_tools": "get_quote", "must_include_all": ""}, "not judged"),
        (ROW | {"expected_tools": "get_quote", "candidate_tools": "none"}, "fail"),
        (ROW | {"expected_tools": "mcp.get_quote", "candidate_tools": "screen; get_quote"}, "pass"),
        (ROW | {"expected_tools": "none", "candidate_tools": "screen"}, "fail"),
        (ROW | {"expected_tools": "a; b; c; d", "candidate_tools": "a(x=1, y=2) -> b | mcp.c → d"}, "pass"),
        (ROW | {"expected_tools": "a|b", "candidate_tools": '["b"]'}, "pass"),
        (ROW | {"expected_tools": "a", "candidate_tools": "-"}, "fail"),
        (ROW | {"expected_tools": "-", "candidate_tools": "a", "must_include_any": "-"}, "pass"),
        (ROW | {"must_not_include": "사세요；이에요"}, "fail"),
        (ROW | {"must_not_include": "사세요;\n이에요;"}, "fail"),
        (HYBRID, "not judged"),
        (HYBRID | {"candidate_rubric_score": 8}, "pass"),
        (HYBRID | {"candidate_rubric_score": "7.5"}, "fail"),
        (HYBRID | {"candidate_rubric_score": 10, "candidate_response": "몰라요"}, "fail"),
        (HYBRID | {"match_mode": "Intent Only", "must_include_all": ""}, "not judged"),
        (
            HYBRID | {"match_mode": "intent_only", "must_include_all": "달러", "candidate_rubric_score": 9},
            "fail",
        ),
    ],
)
def test_a_row_is_graded_as_its_mode_says(row, mark):
    result = grade(load_set(write_csv(row)))
    assert result.grades["candidate"][0].mark == mark
    assert result.status == {"pass": 0, "fail": 1, "not judged": 3}[mark]


@pytest.mark.parametrize(
    ("change", "decision", "status"),
    [
        ({}, "KEEP", 0),
        ({"candidate_tokens": 100}, "REJECT", 1),
        ({"candidate_rubric_score": 8}, "REJECT", 1),
        ({"candidate_response": "몰라요"}, "REJECT", 1),
        ({"candidate_rubric_score": ""}, None, 3),
        ({"baseline_rubric_score": ""}, None, 3),
        ({"candidate_response": ""}, None, 3),
        ({"candidate_tokens": ""}, None, 0),
    ],
)
def test_the_decision(change, decision, status):
    result = grade(load_set(write_csv(BOTH | {"candidate_tokens": 100}, BOTH | {"case_id": "B"} | change)))
    assert (result.decision, result.status) == (decision, status)


def test_every_broken_rule_is_listed_with_its_row_and_column():
    rows = [
        ROW,
        ROW,
        ROW | {"case_id": "C", "match_mode": "hybird"},
        ROW | {"case_id": "D", "must_include_all": ""},
        ROW | {"case_id": "E", "candidate_rubric_score": "80%"},
        ROW | {"case_id": "F", "must_include_all": 5930, "candidate_response": "코드는 005930"},
        ROW | {"case_id": "G", "must_not_include": "사세요|파세요"},
        ROW | {"case_id": ""},
        ROW | {"case_id": "I", "must_not_include": "사세요\n파세요"},
        ROW | {"case_id": "J", "expected_tools": "N/A"},
    ]
    with pytest.raises(BadInput) as error:
        load_set(write_book(grid(*rows)))
    assert [line.partition(":")[0].partition("row ")[2] for line in str(error.value).splitlines()[1:]] == [
        "3, column case_id",
        "4, column match_mode",
        "5, column match_mode",
        "6, column candidate_rubric_score",
        "7, column must_include_all",
        "8, column must_not_include",
        "9, column case_id",
        "10, column must_not_include",
        "11, column expected_tools",
    ]


def test_only_rows_that_pass_the_gate_reach_the_judge(monkeypatch):
    rows = [
        HYBRID | {"candidate_rubric_score": 0},
        HYBRID | {"case_id": "B", "candidate_response": "71,500원 엉터리", "candidate_rubric_score": 10},
        HYBRID | {"case_id": "C", "candidate_response": "문턱에서 탈락"},
        ROW | {"case_id": "D", "candidate_response": "71,500원 키워드만"},
    ]
    with FakeOpenAI(judge_that_fails("엉터리")) as endpoint:
        endpoint.use(monkeypatch)
        _, document = command("golden", write_csv(*rows), "--judge", "openai:/judge", "--json")
    assert verdicts(document) == {"A": "pass", "B": "fail", "C": "fail", "D": "pass"}
    assert not any("탈락" in prompt or "키워드만" in prompt for prompt in endpoint.prompts)
    assert command("golden", "set.csv", "--prompt", "B")[1].strip() in endpoint.prompts


def test_a_judge_that_breaks_passes_nothing(monkeypatch):
    sound = judge_that_fails()
    with FakeOpenAI(lambda request: "??" if "삼성" in str(request) else sound(request)) as endpoint:
        endpoint.use(monkeypatch)
        status, document = command("golden", write_csv(BOTH), "--judge", "openai:/judge", "--json")
    assert (status, verdicts(document), document["decision"]) == (3, {"A": "error"}, None)


def test_results_go_to_a_new_workbook_in_which_text_stays_text():
    before = Path(write_csv(ROW | {"candidate_response": "=1+1\x07", "note": "@x"})).read_bytes()
    command("golden", "set.csv", "--results", "out.xlsx")
    header, cells = load_workbook("out.xlsx")["Results"].iter_rows()
    row = {name.value: cell for name, cell in zip(header, cells, strict=True)}
    assert (row["candidate_response"].value, row["candidate_response"].data_type) == ("=1+1\\x07", "s")
    assert (row["candidate_verdict"].value, row["note"].value) == ("fail", "@x")
    assert "71,500" in row["candidate_reason"].value
    assert Path("set.csv").read_bytes() == before
    with pytest.raises(BadInput, match="never overwritten"):
        command("golden", "out.xlsx", "--results", "out.xlsx")


def test_a_side_with_tokens_and_no_responses_is_named():
    assert "No baseline_response" in load_set(write_csv(ROW | {"baseline_tokens": 5})).notes[0]


def test_filters_are_counted_and_results_broken_down():
    rows = [
        ROW | {"case_id": name, "slice": name[0], "requires_non_pii": flag}
        for name, flag in [("a1", "Y"), ("a2", "0"), ("b1", "true"), ("c1", "1")]
    ]
    _, document = command("golden", write_csv(*rows), "--slice", "a", "--slice", "B", "--non-pii", "--json")
    assert list(verdicts(document)) == ["a1", "b1"]
    assert list(document["breakdown"]["slice"]) == ["a", "b"]
    assert "left out 2 of 4" in document["notes"][0]
    with pytest.raises(BadInput, match="unknown slice"):
        command("golden", "set.csv", "--slice", "z")


def test_a_used_version_is_never_edited():
    first, second = ROW | {"version": "v1"}, ROW | {"version": "v1", "case_id": "B", "slice": "x"}
    command("golden", write_csv(first, second), "--slice", "x")
    newer = first | {"version": "v2", "must_include_all": "원"}
    assert command("golden", write_csv(second, first | {"candidate_response": "71500"}, newer))[0] == 0
    for rows in ([first], [first | {"must_include_all": "원"}, second]):
        with pytest.raises(BadInput, match="version v1 changed after it was used"):
            command("golden", write_csv(*rows))


@pytest.mark.usefixtures("store")
def test_mlflow_has_the_sets_identity_and_holds_it_to_its_version(tmp_path, monkeypatch):
    _, document = command("golden", write_csv(BOTH | {"version": "v1"}), "--json", mlflow="auto")
    client = mlflow.MlflowClient()
    (run,) = client.search_runs([client.get_experiment_by_name("episode-sim").experiment_id])
    tags = [run.data.tags[f"golden_{name}"] for name in ("set", "version", "hash")]
    assert tags == ["set", "v1", document["versions"]["v1"]]
    assert run.data.metrics["candidate/cost_of_pass"] == 50
    (elsewhere := tmp_path / "laptop").mkdir()
    monkeypatch.chdir(elsewhere)
    with pytest.raises(BadInput, match=run.info.run_id):
        command("golden", write_csv(ROW | {"version": "v1"}), mlflow="auto")


def test_the_judge_sees_the_earlier_rows_of_a_session_whose_turns_have_no_numbers():
    said = {"A": "첫 질문", "B": "둘째 질문", "C": "셋째 질문"}
    file = write_csv(*(HYBRID | {"case_id": c, "session_id": "S", "user_input": q} for c, q in said.items()))
    prompt = command("golden", file, "--prompt", "B")[1]
    assert "user: 첫 질문" in prompt and "셋째 질문" not in prompt
