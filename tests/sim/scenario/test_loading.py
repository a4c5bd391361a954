import unicodedata

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

import sim
from mock_mcp.backend import ToolSpec
from sim.scenario.load import find_scenarios
from sim.scenario.validate import tool_problems
from sim.scenario.yaml_reader import read_yaml

GOOD = """\
id: MINE-1
faults:
  - {tool: place_order, kind: lost_response, call: 1}
turns:
  - user: 하이닉스 10주 사 줘
    wait: 1h30m
    reference:
      - {call: place_order, args: {symbol: 000660, side: buy, quantity: 10}, as: order}
      - say: "{{ order.data.quantity }}주 주문했어요."
    expect:
      tools: [place_order]
      must_include_any: [no, 10:30]
expect:
  effects:
    - {type: order.placed, where: {symbol: 000660}, count: 1}
  state:
    - {query: length(orders), equals: 1}
"""


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "s.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return sim.load_scenario(path)

    return load


def test_plain_values_stay_what_was_typed(load):
    scenario = load(GOOD)
    assert scenario.expect.effects[0].where == {"symbol": "000660"}
    assert scenario.turns[0].expect.must_include_any == [["no", "10:30"]]
    assert scenario.turns[0].wait == 5400


@pytest.mark.parametrize(
    "saved",
    [
        GOOD.encode("utf-8-sig"),
        GOOD.encode("utf-16"),
        GOOD.replace("\n", "\r\n"),
        unicodedata.normalize("NFD", GOOD),
        f"---\n{GOOD}---\n",
    ],
    ids=["bom", "utf-16", "crlf", "decomposed", "markers"],
)
def test_a_file_as_people_save_it_reads_the_same(load, saved):
    assert load(saved) == load(GOOD)


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("lost_response", "lost_reponse", 3, 'unknown fault "lost_reponse"; did you mean "lost_response"?'),
        ("tool: place_order", "tool: place_ordr", 3, 'did you mean "place_order"?'),
        ("tool: place_order, kind: lost_response", "tool: get_quote, kind: crash", 3, "tools that write"),
        ("call: 1}", "call: 1, rate: 0.5}", 3, "remove one of them"),
        ("call: 1}", "call: 0}", 3, "greater than 0"),
        ("call: 1}", "seconds: 3}", 3, "does nothing on a lost_response"),
        ("    wait:", "    wiat:", 6, 'unknown key "wiat"; did you mean "wait"?'),
        ("1h30m", "soon", 6, "not a duration"),
        ("  - user:", "  - usr:", 5, 'did you mean "user"?'),
        ("quantity: 10}", "quantty: 10}", 8, 'did you mean "quantity"?'),
        ("{{ order.", "{{ ordr.", 9, 'unknown result "ordr"; did you mean "order"?'),
        ('"{{ order.data.quantity }}주 주문했어요."', "{{ order }}", 9, "quote a template"),
        ("tools: [place_order]", "tools: [order]", 11, 'unknown tool "order"'),
        ("order.placed", "order.place", 15, 'did you mean "order.placed"?'),
        ("where: {symbol:", "where: {symbl:", 15, 'did you mean "symbol"?'),
        ("count: 1", "count: 1, from_turn: 2", 15, "there is no turn 2"),
        ("length(orders)", "length(order)", 17, 'did you mean "orders"?'),
        ("length(orders)", "lenght(orders)", 17, 'did you mean "length"?'),
        ("length(orders)", "length(orders", 17, "not JMESPath"),
        ("equals: 1}", "equals: 1,500}", 17, "a comma split a value"),
        ("[no, 10:30]", "[no, 71,500원]", 12, 'write "71,500원" in quotes'),
        ("[no, 10:30]", "[“no”, 10:30]", 12, "curly quotes"),
        ("id: MINE-1", "id:\xa0MINE-1", 2, "no-break spaces"),
        ("faults:", "id: AGAIN\nfaults:", 2, '"id" is already given on line 1'),
        ("faults:", "given: {csh: 5}\nfaults:", 2, 'did you mean "cash"?'),
        ("faults:", "world: securites\nfaults:", 2, 'did you mean "securities"?'),
        ("    wait", "\twait", 6, "indent with spaces"),
        ("MINE-1", "../up", 1, "may hold only"),
    ],
)
def test_a_mistake_is_named_with_its_line_and_remedy(load, old, new, line, message):
    with pytest.raises(sim.BadInput) as error:
        load(GOOD.replace(old, new, 1))
    assert f"s.yaml:{line}: " in str(error.value)
    assert message in str(error.value)


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id: A\nturns: [{user: hi}]", "nothing is checked"),
        ("", "the file is empty"),
        ("- a list", "should be a mapping"),
        ("[" * 100 + "]" * 100, "nested more than"),
        ("[" * 100_000, "nest"),
        (BOMB, "more than 200,000 values"),
        ("#" * 3_000_000, "larger than"),
        (GOOD + "---\n" + GOOD, "a second document"),
        (GOOD.encode("cp949"), "save the file as plain UTF-8"),
        ("id: !!python/object/apply:os.getcwd []", "is not read"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_file_that_is_no_scenario_is_refused(load, content, message):
    with pytest.raises(sim.BadInput, match=message):
        load(content)


def test_a_projects_own_scenario_comes_before_the_bundled_one(tmp_path, monkeypatch):
    (tmp_path / "scenarios").mkdir()
    (tmp_path / "scenarios" / "mine.yaml").write_text(GOOD.replace("MINE-1", "TIMER-001"))
    monkeypatch.chdir(tmp_path)
    assert [s.turns[0].user for s in find_scenarios(["timer-001", "scenarios"])] == [["하이닉스 10주 사 줘"]]


def test_two_files_may_not_share_an_id(tmp_path):
    (tmp_path / "a.yaml").write_text(GOOD)
    (tmp_path / "b.yml").write_text(GOOD.replace("1h30m", "1h"))
    with pytest.raises(sim.BadInput, match="is also that of"):
        find_scenarios([tmp_path])


words = st.text("ab가 :#-0159.", max_size=6)
values = st.recursive(
    st.none() | st.booleans() | st.integers(-(10**12), 10**12) | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(values)
def test_any_data_with_quoted_text_reads_back(tmp_path_factory, data):
    class Quoting(yaml.SafeDumper):
        pass

    Quoting.add_representer(str, lambda d, text: d.represent_scalar("tag:yaml.org,2002:str", text, style='"'))
    path = tmp_path_factory.getbasetemp() / "data.yaml"
    path.write_text(yaml.dump(data, Dumper=Quoting, allow_unicode=True))
    assert read_yaml(path).data == data


@pytest.mark.parametrize(
    "expect",
    [
        "{any_of: [[A], [B]]}",
        "{any_of: [A, B]}",
        "{any_of: [{effects: [A]}, {effects: [B]}]}",
        "{effects: [{any_of: [[A], [B]]}]}",
        "{effects: {any_of: [A, B]}}",
    ],
)
def test_alternatives_are_the_same_however_they_are_written(load, expect):
    expect = expect.replace("A", "{type: order.placed}").replace("B", "{type: timer.created}")
    loaded = load(f"id: X\nturns: [{{user: hi}}]\nexpect: {expect}").expect
    types = [[effect.type for effect in option] for option in loaded.any_of]
    assert (loaded.effects, types) == ([], [["order.placed"], ["timer.created"]])


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("length(orders, cash)", "takes 1 argument, not 2"),
        ("(" * 3000 + "orders" + ")" * 3000, "nested more than"),
        ("orders" + " | @" * 3000, "nested more than"),
    ],
    ids=["arguments", "brackets", "pipes"],
)
def test_a_query_that_can_have_no_value_is_not_left_for_the_agent_to_fail(load, query, message):
    with pytest.raises(sim.BadInput, match=message):
        load(GOOD.replace("length(orders)", f'"{query}"'))


@pytest.mark.parametrize(
    ("schema", "problems"),
    [
        ({}, 0),
        ({"properties": {}, "additionalProperties": True}, 0),
        ({"properties": {"txt": {}}}, 2),
        ({"additionalProperties": False}, 2),
    ],
)
def test_any_argument_may_go_to_a_tool_whose_schema_leaves_them_open(schema, problems):
    call = {"args": {"text": "milk"}}
    turn = {"user": "Add milk.", "reference": [{"call": "add", **call}, {"say": "Added."}]}
    scenario = sim.Scenario(id="T", turns=[turn], faults=[{"tool": "add", "kind": "slow", **call}])
    assert len(list(tool_problems(scenario, {"add": ToolSpec({"inputSchema": schema}, True)}))) == problems
