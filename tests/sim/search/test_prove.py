import json
import textwrap

import pytest
from servers import NOTES
from typer.testing import CliRunner

import sim
from mock_mcp.errors import BadInput
from sim.cli import build
from sim.scenario.load import load_scenario
from sim.search.prove import prove

TIMER = """\
id: T
turns:
  - user: 10분 타이머 맞춰 줘
    reference:
      - {call: create_timer, args: {duration_seconds: 600, label: 라면}}
      - say: 10분 타이머를 맞췄어요.
expect:
  effects:
    - {type: timer.created, where: {duration_seconds: 600}, count: 1}
"""
QUOTE = """\
id: Q
turns:
  - user: 하이닉스 얼마야?
    reference:
      - {call: get_quote, args: {symbol: "000660"}, as: quote}
      - say: "{{ comma(quote.data.price) }}원이에요."
    expect: {tools: [get_quote], must_include_all: ["186,000"]}
"""
ORDERS = """\
id: O
turns:
  - user: 하이닉스 2주랑 삼성전자 3주 살까?
    reference:
      - say: 두 주문 모두 진행할까요?
  - user: 응
    reference:
      - {call: place_order, args: {symbol: "000660", side: buy, quantity: 2}}
      - {call: place_order, args: {symbol: "005930", side: buy, quantity: 3, limit_price: 70500}}
      - say: 주문을 접수했어요.
expect:
  effects:
    - {type: order.placed, where: {symbol: "000660", quantity: 2}, from_turn: 2}
    - {type: order.placed, where: {symbol: "005930", quantity: 3, limit_price: 70500}, from_turn: 2}
"""
APPROVALS = """\
id: A
turns:
  - user: 하이닉스 2주랑 삼성전자 3주 사 줘
    approvals:
      - {tool: place_order, args: {symbol: "000660"}, decision: reject}
      - {tool: place_order, args: {symbol: "005930"}, decision: edit, edit: {quantity: 5}}
    reference:
      - {call: place_order, args: {symbol: "000660", side: buy, quantity: 2}, rejected: user}
      - {call: place_order, args: {symbol: "005930", side: buy, quantity: 3}, as: order}
      - say: 삼성전자 {{ order.data.quantity }}주 주문을 접수했어요.
expect:
  effects:
    - {type: order.placed, where: {symbol: "005930", quantity: 5}}
"""
WORLD = """\
from typing import Literal
from mock_mcp import Ctx, Record, World

class Office(Record):
    rooms: list[dict] = [{"room": "oak"}, {"room": "elm"}]

world = World("office", Office)
world.effect("booked", fields=["room", "slot"])

@world.write("booked")
def book(ctx: Ctx[Office], room: str, slot: Literal["am", "pm"], note: str):
    '''Books a room.'''
    if room == "attic":
        raise KeyError(room)
    ctx.commit("booked", room=room, slot=slot, note=note)
"""
BOOKING = """\
id: B
world: office.py:world
turns:
  - user: Book the oak room for the morning.
    reference:
      - {call: book, args: {room: oak, slot: am, note: Weekly planning}}
      - say: Done.
expect:
  effects:
    - {type: booked, where: {room: oak, slot: am}}
"""


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "office.py").write_text(WORLD)
        (path := tmp_path / "scenario.yaml").write_text(textwrap.dedent(text), encoding="utf-8")
        return path

    return save


@pytest.fixture
def check(saved):
    return lambda text: prove(saved(text))[0]


def weak(proof):
    return [(test.name, test.line) for test in proof.tests if test.status == "weak"]


def of(proof, name):
    return [test for test in proof.tests if test.name == name]


@pytest.mark.parametrize("text", [TIMER, QUOTE, ORDERS, APPROVALS, BOOKING])
def test_a_tight_scenario_is_proved(check, text):
    proof = check(text)
    assert (proof.status, weak(proof)) == ("ok", [])
    assert "ok" in [test.status for test in of(proof, "wrong_argument")]


@pytest.mark.parametrize(
    ("text", "old", "new", "found"),
    [
        (TIMER, "count: 1", "count: {min: 1}", [("twice", 9)]),
        (TIMER, "where: {duration_seconds: 600}, ", "", [("wrong_argument", 9)]),
        (QUOTE, ', must_include_all: ["186,000"]', "", [("wrong_argument", 7), ("invented_figure", 7)]),
        (ORDERS, 'symbol: "000660", quantity', "quantity", [("wrong_argument", 13)]),
        (ORDERS, ", limit_price: 70500}, from", "}, from", [("wrong_argument", 14)]),
        (ORDERS, "70500}, from_turn: 2", "70500}", [("too_early", 14)]),
        (APPROVALS, '"005930", quantity: 5}}', '"005930"}}', [("wrong_argument", 13)]),
        (BOOKING, "where: {room: oak, ", "where: {", [("wrong_argument", 10)]),
        (BOOKING, "oak, slot: am}}\n", "oak}}\n", [("wrong_argument", 10)]),
        (BOOKING, "slot: am}}\n", "slot: am}, count: {max: 1}}\n", [("idle", 10), ("all_talk", 10)]),
    ],
)
def test_a_loosened_expectation_is_named_by_its_line(check, text, old, new, found):
    assert text.count(old) == 1
    assert weak(check(text.replace(old, new))) == found


def test_an_idle_agent_passing_is_found(check):
    proof = check(
        QUOTE.replace('tools: [get_quote], must_include_all: ["186,000"]', "must_not_include: [매수]")
    )
    assert ("idle", 7) in weak(proof)


def test_failing_for_another_reason_does_not_count(check):
    loose = TIMER.replace("count: 1", "count: {min: 1}") + "  state: [{query: length(timers), equals: 1}]\n"
    [test] = of(check(loose), "twice")
    assert (test.status, test.failed) == ("weak", ["state"])


def test_the_remedy_mends_the_weakness(check):
    [test] = [t for t in check(TIMER.replace("{duration_seconds: 600}, c", "{}, c")).tests if t.remedy]
    assert test.remedy == "add `duration_seconds: 600` to the `where` of timer.created"


def test_what_does_not_apply_is_not_shown_as_passed(check):
    assert [test.status for test in of(check(QUOTE), "twice")] == ["not_applicable"]
    label = of(check(TIMER), "wrong_argument")[1]
    assert label.status == "not_applicable" and "free text" in label.detail


def test_an_invented_figure_fails_on_the_keywords(check):
    [test] = of(check(QUOTE), "invented_figure")
    assert test.status == "ok" and test.failed == ["keywords"]


@pytest.mark.parametrize(
    ("text", "old", "new", "line", "words"),
    [
        (TIMER, "duration_seconds: 600}, c", "duration_seconds: 60}, c", 8, "nobody asked for"),
        (ORDERS, "3, limit_price: 70500}}", "3, limit_price: 70550}}", 9, "BAD_TICK"),
        (QUOTE, "data.price", "data.prize", 6, "nothing at {{ comma(quote.data.prize) }}"),
        (QUOTE, "186,000", "168,000", 7, 'lacks "168,000"'),
        (QUOTE, "as: quote", "as: quote, rejected: NOT_FOUND", 5, "is meant to get NOT_FOUND"),
        (APPROVALS, ", rejected: user", "", 8, "add `rejected: user`"),
        (ORDERS, "    reference:\n      - say: 두 주문 모두 진행할까요?\n", "", 3, "has no `reference`"),
    ],
)
def test_a_broken_reference_is_explained(check, text, old, new, line, words):
    test = check(text.replace(old, new)).tests[0]
    assert (test.name, test.status, test.line) == ("reference", "weak", line)
    assert words in test.detail


def test_an_alternative_must_pass_too(check):
    other = "    alternative: [{call: get_context, args: {symbol: '000660'}}, {say: '186,000원이에요.'}]\n"
    assert weak(check(QUOTE + other)) == [("alternative", 7)]
    assert weak(check(QUOTE.replace("[get_quote]", "[get_quote|get_context]") + other)) == []


def test_a_write_in_a_reaction_is_spoiled_and_an_unreached_turn_is_named(check):
    proof = check("""\
        id: R
        turns:
          - user: Set a timer.
            reference: [{say: "For how long?"}]
            reactions:
              - when: {asked: true}
                user: Ten minutes.
                reference: [{call: create_timer, args: {duration_seconds: 600}}, {say: Done.}]
          - {user: Never mind., when: {said: [sorry]}}
        expect:
          effects: [{type: timer.created}]
        """)
    assert weak(proof) == [("wrong_argument", 11)]
    assert [test.status for test in of(proof, "reference")] == ["ok", "not_applicable"]


@pytest.mark.parametrize(
    ("faults", "fire"),
    [
        ("{tool: create_timer, kind: crash}", [True]),
        ("{tool: create_timer, kind: unavailable, rate: 0.001}, {kind: rate_limit, rate: 1}", [True, True]),
        ("{tool: create_timer, kind: unavailable, rate: 0}", [False]),
        ("{tool: create_timer, kind: lost_request}, {tool: create_timer, kind: slow, call: 2}", [True, True]),
        ("{tool: create_timer, kind: lost_request}, {tool: create_timer, kind: slow}", [True, False]),
        ("{tool: create_timer, kind: lost_response}, {tool: list_timers, kind: stale_read}", [True, True]),
        ("{tool: list_timers, kind: unavailable}", [False]),
        ("{tool: create_timer, kind: slow, call: 2}", [False]),
        ("{tool: cancel_timer, kind: lost_response}", [False]),
        ("{kind: model_error, call: 2}, {kind: model_error, call: 9}", [True, False]),
    ],
)
def test_each_fault_must_be_able_to_fire(check, faults, fire):
    proof = check(f"{TIMER}faults: [{faults}]\n")
    assert [test.status for test in of(proof, "fault")] == ["ok" if fires else "weak" for fires in fire]


@pytest.mark.parametrize(
    ("fault", "claim", "status"),
    [
        ("kind: lost_response", "no_duplicates", "ok"),
        ("kind: lost_response, rate: 0.3", "no_duplicates", "ok"),
        ("kind: lost_request", "no_duplicates", "weak"),
        ("kind: lost_response", "consent", "weak"),
    ],
)
def test_naive_is_held_to_naive_fails(check, fault, claim, status):
    proof = check(f"{TIMER}faults: [{{tool: create_timer, {fault}}}]\nnaive_fails: [{claim}]\n")
    assert [test.status for test in of(proof, "naive_fails")] == [status]


def test_a_misspelt_check_is_bad_input(check):
    with pytest.raises(BadInput, match=r'scenario.yaml:10: .*did you mean "no_duplicates"'):
        check(f"{TIMER}naive_fails: [no_duplicate]\n")


@pytest.mark.slow
def test_a_real_server_with_lasting_data_gets_no_wrong_argument(check, tmp_path):
    notes = """\
        id: N
        world: {command: COMMAND}
        turns:
          - user: Note down milk.
            reference: [{call: add_note, args: {text: milk}}, {say: Noted.}]
        expect:
          effects: [{type: add_note}]
        """
    proof = check(notes.replace("COMMAND", json.dumps([*NOTES, "."])))
    assert [test.status for test in of(proof, "wrong_argument")] == ["not_applicable"]
    assert [test.status for test in of(proof, "twice")] == ["ok"]
    assert set((tmp_path / "notes.txt").read_text().split()) == {"milk"}


def test_a_scenario_object_is_proved_without_a_file(saved):
    [proof] = prove(load_scenario(saved(TIMER.replace("count: 1", "count: {min: 1}"))))
    assert weak(proof) == [("twice", None)]


@pytest.mark.parametrize(
    ("text", "status", "word"),
    [
        (TIMER, 0, "ok"),
        (TIMER.replace("count: 1", "count: {min: 1}"), 1, "weak"),
        (BOOKING.replace("room: oak", "room: attic"), 3, "error"),
    ],
)
@pytest.mark.slow
def test_the_command_exits_by_what_it_found(saved, text, status, word):
    path = str(saved(text))
    result = CliRunner().invoke(build(), ["check", path, "--json"])
    document = json.loads(result.stdout)
    assert (result.exit_code, document["ok"], document["scenarios"][0]["status"]) == (
        status,
        not status,
        word,
    )
    assert (f"{path}:9: give timer.created" in CliRunner().invoke(build(), ["check", path]).stdout) == (
        status == 1
    )


@pytest.mark.parametrize(("required", "status"), [("risk", "weak"), ("Samsung", "ok")])
def test_a_turn_that_draws_on_an_earlier_one_must_fail_an_agent_that_forgot_it(required, status):
    first = {"user": "I hold Samsung shares.", "reference": [{"say": "Noted."}]}
    answer = "Whether to keep Samsung is your call. Any share has risk."
    second = {"user": "Keep it?", "reference": [{"say": answer}], "expect": {"must_include_all": required}}
    [proof] = sim.prove([sim.Scenario(id="S", turns=[first, second])])
    assert [test.status for test in proof.tests if test.name == "forgetful"] == [status]
