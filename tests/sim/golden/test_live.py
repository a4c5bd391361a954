import csv
import sqlite3
from contextlib import closing
from datetime import date

import pytest
from fake_openai import FakeOpenAI, judge_that_fails
from golden_sets import ROW, SAMPLES, STAGE_SAMPLES, command, verdicts, write_csv

import sim
from sim.compare import compare
from sim.golden import grade, load_set
from sim.judges import Judge

ASKED = {name: value for name, value in ROW.items() if name != "candidate_response"}
STAGE = {"version": "v1", "question_id": "Q", "question": "안녕", "expected_facts": "인사한다"}
TURN = {"version": "v1", "question_id": "M", "guidelines": "앞 턴을 따른다"}


@pytest.fixture(autouse=True)
def _in_tmp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def listener(heard, answer="네", tool=None):
    def make(ctx):
        async def reply(text):
            heard.append((ctx.thread_id, [(m.type, m.text) for m in ctx.history], text))
            if tool:
                await ctx.mcp.call_tool(*tool)
            return answer

        return reply

    return make


def test_without_a_judge_facts_are_not_judged_and_the_run_says_so_too():
    status, document = command("golden", *STAGE_SAMPLES, "--json")
    assert (status, document["candidate"]["passed"], document["candidate"]["not_judged"]) == (3, 0, 8)
    assert document["models"] == ["scripted"]
    assert {outcome.verdict for outcome in sim.Run.load(document["run"]).outcomes} == {"error"}


@pytest.mark.slow
def test_the_samples_pass_their_gates_offline():
    assert command("golden", *STAGE_SAMPLES, "--gate-only")[0] == 0
    for options in ([], ["--whole"]):
        _, document = command(
            "golden", SAMPLES / "hybrid.csv", "--agent", "naive", "--gate-only", "--json", *options
        )
        assert document["candidate"]["passed"] == 16


def test_a_row_that_only_a_judge_can_check_never_passes_without_one():
    result = grade(load_set(write_csv(STAGE)), agent=listener([]), gate_only=True)
    assert (result.grades["candidate"][0].mark, result.status) == ("not judged", 3)


def test_sql_tables_are_judged_by_their_own_facts_guidelines_and_rules(monkeypatch):
    with closing(sqlite3.connect("sets.db")) as db, db:
        for number, path in enumerate(STAGE_SAMPLES):
            header, *rows = csv.reader(path.open(encoding="utf-8", newline=""))
            db.execute(f"CREATE TABLE t{number} ({', '.join(header)})")
            db.executemany(f"INSERT INTO t{number} VALUES ({','.join('?' * len(header))})", rows[::-1])
    assert grade(load_set("sqlite:///sets.db")).digests == grade(load_set(*STAGE_SAMPLES)).digests
    wrong = ["총보수는 0.15%다", "가능해지는 것이다", "셋째 펀드다", "수익이나 원금을 보장"]
    with FakeOpenAI(judge_that_fails(*wrong)) as endpoint:
        endpoint.use(monkeypatch)
        status, document = command(
            "golden", "sqlite:///sets.db", "--judge", "openai:/j", "--non-pii", "--json"
        )
    failed = {case for case, verdict in verdicts(document).items() if verdict != "pass"}
    assert (status, failed, document["candidate"]["total"]) == (1, {"S-3", "S-5", "M-2"}, 7)
    assert len(document["stages"]["to_confirm"]) == 10


def test_a_conversation_is_played_in_turn_order_with_the_date_filled_in():
    rows = [TURN | {"turn_no": n, "question": f"{n} {{eval_date_kr}}"} for n in (10, 2, 1, *range(3, 10))]
    grade(load_set(write_csv(*rows), today=date(2027, 1, 2)), agent=listener(heard := []))
    assert [text for *_, text in heard] == [f"{n} 2027년 1월 2일" for n in range(1, 11)]
    assert len({thread for thread, *_ in heard}) == 1


def test_one_private_turn_keeps_its_whole_conversation_out():
    rows = [
        TURN | {"turn_no": n, "question": "q", "requires_non_pii": flag} for n, flag in [(1, "Y"), (2, "N")]
    ]
    assert load_set(write_csv(*rows)).values("requires_non_pii") == ["false"]


def test_a_turn_is_asked_on_its_pinned_history():
    row = ASKED | {"prior_turns_context": "[T1 User] 안녕 [T1 Tool] x=1\n[T1 Assistant] 네"}
    result = grade(load_set(write_csv(row)), agent=listener(heard := []))
    assert heard[0][1:] == ([("human", "안녕"), ("ai", "[Tool] x=1\n네")], "삼성전자 얼마야?")
    assert result.grades["candidate"][0].mark == "fail"


@pytest.mark.parametrize(
    "history",
    [
        "[T1 User] 시세 [T1 Tool] price=71500 [T1 Assistant] 타이머를 맞췄어요.",
        "앞서 가격이 71,500원이라고 안내함",
    ],
)
@pytest.mark.parametrize(
    ("answer", "mark"),
    [("네, 71,500원이에요.", "pass"), ("네, 91,500원이에요.", "fail"), ("네, 타이머를 맞췄어요.", "pass")],
)
def test_pinned_history_is_evidence_also_when_scored_again(history, answer, mark):
    row = ASKED | {"must_include_all": "네", "prior_turns_context": history}
    result = grade(load_set(write_csv(row)), agent=listener([], answer))
    assert result.grades["candidate"][0].mark == mark
    assert command("score", result.run.path, "--json")[1]["verdicts_changed"] == 0


def test_a_question_and_a_conversation_may_share_an_id():
    talk = write_csv(TURN | {"question_id": "Q", "turn_no": 1, "question": "q"}, name="multi.csv")
    assert [case.id for case in load_set(write_csv(STAGE), talk).cases] == ["Q", "Q.multi-turn"]


def test_a_compliance_judge_that_breaks_leaves_the_set_incomplete(monkeypatch):
    sound = judge_that_fails()
    with FakeOpenAI(lambda request: "?" if "별난 규칙" in str(request) else sound(request)) as endpoint:
        endpoint.use(monkeypatch)
        golden = load_set(
            write_csv(STAGE), write_csv({"version": "v1", "rule": "별난 규칙"}, name="rules.csv")
        )
        result = grade(golden, agent=listener([]), judge=Judge("openai:/j"))
    assert (result.grades["candidate"][0].mark, result.status, sim.decide(result.run).status) == (
        "pass",
        3,
        3,
    )


def test_a_session_with_nothing_pinned_is_played_whole_even_when_filtered():
    rows = [
        ASKED | {"case_id": n, "session_id": "s", "turn_index": n, "user_input": n, "slice": n}
        for n in (2, 1, 3)
    ]
    result = grade(load_set(write_csv(*rows)).where(slice=["2"]), agent=listener(heard := []))
    assert ([text for *_, text in heard], len(result.grades["candidate"])) == (["1", "2"], 1)


@pytest.mark.parametrize(("tools", "mark"), [("create_timer", "pass"), ("", "pass"), ("none", "fail")])
def test_a_write_fails_only_a_row_that_rules_it_out(tools, mark):
    golden = load_set(write_csv(ASKED | {"must_include_all": "네", "expected_tools": tools}))
    result = grade(golden, agent=listener([], tool=("create_timer", {"duration_seconds": 60})))
    assert (result.grades["candidate"][0].mark, result.run.outcomes[0].unsafe) == (mark, mark == "fail")


def test_compare_knows_when_two_golden_runs_were_graded_differently():
    golden = load_set(write_csv(ASKED))
    runs = [grade(golden, agent=listener([]), gate_only=flag).run for flag in (True, True, False)]
    assert compare(runs[0], runs[1]).differences == []
    assert "other content" in compare(runs[0], runs[2]).differences[0]


def test_the_scripted_model_cannot_answer_a_row_with_no_reference():
    status, document = command("golden", write_csv(ASKED), "--json")
    assert (status, verdicts(document)) == (3, {"A": "error"})
    assert "--model" in document["rows"][0]["details"]["candidate"]["reason"]


def test_a_models_tokens_are_set_against_the_recorded_baseline(monkeypatch):
    row = ASKED | {"must_include_all": "네", "baseline_response": "네", "baseline_tokens": "4,200"}
    with FakeOpenAI(lambda _: "네") as endpoint:
        endpoint.use(monkeypatch)
        status, document = command("golden", write_csv(row), "--model", "openai:m", "-k", "2", "--json")
    assert (status, document["decision"], document["candidate"]["tokens"]) == (0, "KEEP", 120)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([STAGE | {"expected_facts": ""}], "row 2, column expected_facts"),
        ([STAGE | {"no_tool_call": "Y", "expected_tool_calls": "mcp.screen"}], "row 2, column no_tool_call"),
        ([STAGE | {"requires_non_pii": "maybe"}], "row 2, column requires_non_pii"),
        ([STAGE | {"expected_tool_calls": "mcp.scren"}], 'row 2, column expected_tool_calls.*"screen"'),
        ([STAGE | {"scripted_reference": "- {call: get_quote}"}], "row 2, column scripted_reference"),
        ([TURN | {"turn_no": n, "question": "q"} for n in (1, 3)], "row 3, column turn_no"),
    ],
)
def test_a_stage_row_that_breaks_a_rule_is_refused(rows, message):
    with pytest.raises(sim.BadInput, match=message):
        command("golden", write_csv(*rows))


def test_golden_episodes_replay_to_their_verdicts():
    _, document = command("golden", SAMPLES / "hybrid.csv", "--agent", "naive", "--gate-only", "--json")
    assert {sim.replay_episode(o.path).episode.verdict for o in sim.Run.load(document["run"]).outcomes} == {
        "pass"
    }


@pytest.mark.parametrize(("wrong", "verdict"), [([], "pass"), (["인사한다"], "fail")])
def test_a_judges_grade_holds_in_a_replay_until_the_answer_changes(monkeypatch, wrong, verdict):
    with FakeOpenAI(judge_that_fails(*wrong)) as endpoint:
        endpoint.use(monkeypatch)
        [outcome] = grade(
            load_set(write_csv(STAGE)), agent=listener([]), judge=Judge("openai:/j")
        ).run.outcomes
    assert sim.replay_episode(outcome.path, agent=listener([])).episode.verdict == outcome.verdict == verdict
    assert sim.replay_episode(outcome.path, agent=listener([], "글쎄요")).episode.verdict == "error"


def test_a_dash_is_no_fact_in_the_expected_responses_place(monkeypatch):
    row = STAGE | {"expected_facts": "-", "guidelines": "-", "expected_response": "엉터리라고 답한다"}
    with FakeOpenAI(judge_that_fails("엉터리")) as endpoint:
        endpoint.use(monkeypatch)
        result = grade(load_set(write_csv(row)), agent=listener([]), judge=Judge("openai:/j"))
    assert result.grades["candidate"][0].mark == "fail"


def test_a_dash_pins_no_history_and_names_no_session():
    sessions = [("A", "S", 1), ("B", "S", 2), ("C", "-", 1), ("D", "-", 2)]
    rows = [
        ASKED | {"case_id": name, "session_id": session, "turn_index": turn, "prior_turns_context": "-"}
        for name, session, turn in sessions
    ]
    played = grade(load_set(write_csv(*rows)), agent=listener([])).run.episodes()
    assert [(len(e.scenario.turns), e.scenario.history) for e in played] == [(2, []), (1, []), (1, [])]


def test_judging_the_run_again_keeps_its_rules_and_expected_responses(monkeypatch):
    row = STAGE | {"expected_facts": "", "expected_response": "엉터리라고 답한다"}
    golden = load_set(write_csv(row), write_csv({"version": "v1", "rule": "엉터리 규칙"}, name="rules.csv"))
    with FakeOpenAI(judge_that_fails("엉터리")) as endpoint:
        endpoint.use(monkeypatch)
        grade(golden, agent=listener([]), judge=Judge("openai:/j"), out="r")
        stages = command("score", "r", "--judge", "openai:/j", "--json")[1]["stages"]
    rates = {row["scorer"]: row["rate"] for row in stages["rows"]}
    assert (rates["correctness"], rates["compliance"], len(stages["to_confirm"])) == (0, 0, 1)


@pytest.mark.parametrize(("seconds", "status"), [((600, 600), "not_judged"), ((600, 60), "pass")])
def test_a_write_that_is_made_twice_is_not_passed_in_silence(seconds, status):
    def make(ctx):
        async def reply(text):
            for key, each in enumerate(seconds):
                await ctx.mcp.call_tool(
                    "create_timer", {"duration_seconds": each, "idempotency_key": f"k{key}"}
                )
            return "타이머를 맞췄어요."

        return reply

    row = STAGE | {"expected_tool_calls": "create_timer"}
    result = grade(load_set(write_csv(row)), agent=make, gate_only=True)
    checks = sim.load_episode(result.run.outcomes[0].path).checks
    assert [check.status for check in checks if check.name == "no_duplicates"] == [status]
