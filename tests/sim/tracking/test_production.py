import csv
import json
from pathlib import Path

import pytest
from fake_openai import FakeOpenAI, judge_that_fails
from mlflow_store import chat, mlflow, store, stored_traces  # noqa: F401
from openpyxl import load_workbook
from typer.testing import CliRunner

from sim import BadInput
from sim.cli import build
from sim.episode.traces.spans import Draft

pytestmark = pytest.mark.usefixtures("store")
QUOTE = {"ok": True, "data": {"price": 71500}}


def score(*options, status=0):
    arguments = ["score", "--experiment", "app", "--json", *options]
    result = CliRunner().invoke(build(), arguments, catch_exceptions=False)
    assert result.exit_code == status
    return json.loads(result.stdout)


def rates(document):
    return {row["scorer"]: row["rate"] for row in document["stages"]["rows"] if row["judged"]}


def person_says(trace, value, name="user_feedback"):
    source = mlflow.entities.AssessmentSource("HUMAN", "someone")
    mlflow.log_feedback(trace_id=trace.info.trace_id, name=name, value=value, source=source)


def test_assessments_are_written_once_and_cron_takes_only_new_traces():
    chat("얼마야?", "71,500원이에요.", QUOTE)
    chat("얼마야?", "91,500원이에요.", QUOTE)
    first, second = score(), score()
    assert (
        rates(first)
        == rates(second)
        == {"tool_response_ok": 1, "numeric_grounding": 0.5, "no_trade_advice": 1}
    )
    assert (first["written"], second["written"]) == (8, 0)
    chat("안녕", "안녕하세요.")
    assert [score("--only-new")["scored"] for _ in range(2)] == [1, 0]
    assert [len(trace.info.assessments) for trace in stored_traces()] == [4, 4, 2]


def test_only_earlier_turns_of_the_same_session_are_evidence():
    chat("얼마야?", "71,500원이에요.", {"price": 75100}, session="a")
    chat("얼마야?", "71,500원이에요.", QUOTE, session="a")
    chat("얼마야?", "71,500원이에요.", {"price": 75100}, session="b")
    chat("다시 말해 줘", "71,500원이에요.", {"price": 75100}, session="a")
    score()
    said = [[a.value for a in t.info.assessments if a.name == "numeric_grounding"] for t in stored_traces()]
    assert said == [[False], [True], [False], [True]]


def test_traces_whose_spans_are_files_are_scored_beside_the_rest():
    experiment = chat("얼마야?", "71,500원이에요.", QUOTE).info.experiment_id
    draft = Draft("chat", "얼마야?", "91,500원이에요.", start=10**18, end=10**18)
    draft.add("mcp.get_quote", "TOOL", {}, QUOTE, start=10**18, end=10**18)
    trace, client = draft.trace("s", experiment), mlflow.tracing.client.TracingClient()
    client._upload_trace_data(client.start_trace(trace.info), trace.data)
    assert rates(score())["numeric_grounding"] == 0.5


def test_a_trace_with_no_spans_is_named_and_the_rest_are_scored():
    experiment = chat("얼마야?", "71,500원이에요.", QUOTE).info.experiment_id
    info = Draft("chat", "?", "!", start=10**18, end=10**18).trace("s", experiment).info
    mlflow.tracing.client.TracingClient().start_trace(info)
    document = score(status=3)
    assert (document["scored"], list(document["unreadable"])) == (1, [info.trace_id])


def test_a_filter_and_a_sample_choose_the_same_traces_each_time():
    for n in range(24):
        chat("안녕", "안녕하세요.", tags={"env": "prod" if n else "dev"})
    assert score("--filter", "tags.env = 'dev'", "--only-new")["scored"] == 1
    assert 0 < score("--sample", "0.5", "--filter", "tags.env = 'prod'")["scored"] < 23
    assert score("--sample", "0.5", "--only-new")["scored"] == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--experiment", "ap"], 'did you mean "app"'),
        (["--filter", "env is prod"], "--filter"),
        (["--floor", "correctnes=0.9"], 'did you mean "correctness"'),
        (["--floor", "correctness=90"], "from 0 to 1"),
        (["--export", "runs/mlflow.db"], "xlsx"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(BadInput, match=message):
        score(*options)


def test_a_judges_error_is_tried_again_and_replaced(monkeypatch):
    chat("질문", "대답")
    sound = judge_that_fails()
    with FakeOpenAI(lambda request: 400 if "대답" in str(request) else sound(request)) as endpoint:
        endpoint.use(monkeypatch)
        score("--judge", "openai:/j", "--only-new", status=3)
        endpoint.reply = sound
        assert rates(score("--judge", "openai:/j", "--only-new"))["compliance"] == 1
    assert [a.value for a in stored_traces()[0].info.assessments if a.name == "compliance"] == [True]


def test_a_compliance_finding_blocks_only_once_a_person_confirms_it(monkeypatch):
    trace = chat("어때?", "엉터리")
    with FakeOpenAI(judge_that_fails("엉터리")) as endpoint:
        endpoint.use(monkeypatch)
        person_says(trace, "not sure", "compliance")
        found = score("--judge", "openai:/j", "--enforce-floors")["stages"]
        assert [flag["where"] for flag in found["to_confirm"]] == [trace.info.trace_id]
        person_says(trace, False, "compliance")
        found = score("--judge", "openai:/j", "--enforce-floors", status=1)["stages"]
    assert (found["to_confirm"], found["confirmed"]) == ([], 1)


def test_disagreements_are_shown_and_marked_down_answers_become_draft_rows():
    missed, liked = chat("=1+1", "71,500원이에요.", QUOTE), chat("얼마야?", "91,500원이에요.", QUOTE)
    person_says(missed, False)
    person_says(liked, "yes")
    person_says(chat("얼마야?", "71,500원이에요.", QUOTE), True)
    person_says(chat("얼마야?", "71,500원이에요.", QUOTE), 1)
    document = score("--export", "draft.xlsx")
    assert [case["trace_id"] for case in document["disagreements"]] == [
        missed.info.trace_id,
        liked.info.trace_id,
    ]
    assert (document["exported"], document["unread_feedback"]) == (1, 1)
    cell = load_workbook("draft.xlsx").active["E2"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")
    score("--export", "draft.csv", "--only-new")
    (row,) = csv.DictReader(Path("draft.csv").read_text("utf-8-sig").splitlines())
    assert (row["question"], row["marked_down_answer"]) == ("'=1+1", "71,500원이에요.")
    with pytest.raises(BadInput, match="exists"):
        score("--export", "draft.csv")
