import json
import subprocess
import sys
import unicodedata

import pytest
from counter import Counter
from hypothesis import given, settings
from hypothesis import strategies as st

from mock_mcp.securities.catalog import catalog


@pytest.mark.parametrize(
    ("query", "symbol"),
    [
        ("삼성전자", "005930"),
        (" 삼성 전자 ", "005930"),
        (unicodedata.normalize("NFD", "삼성전자"), "005930"),
        ("SAMSUNG electronics", "005930"),
        ("삼전", "005930"),
        ("005930", "005930"),
        ("삼성전자 우선주", "005935"),
        ("삼성전자(우)", "005935"),
        ("ｓｋ하이닉스", "000660"),
        ("kodex200", "069500"),
        ("ELS 3101회", "ELS3101"),
    ],
)
def test_a_name_resolves_however_it_is_written(query, symbol):
    first = Counter().data("resolve_entity", query=query)[0]
    assert (first["symbol"], first["match"]) == (symbol, "exact")


def test_an_ambiguous_name_has_no_exact_match():
    found = Counter().data("resolve_entity", query="삼성")
    assert {item["match"] for item in found} == {"partial"}
    assert [(item["name"], item["share_class"]) for item in found[:3]] == [
        ("삼성전자", "common"),
        ("삼성전자우", "preferred"),
        ("삼성SDI", "common"),
    ]


@pytest.mark.parametrize("query", ["없는회사", "?!", " ", "|"])
def test_an_unknown_name_finds_nothing(query):
    assert Counter().call("resolve_entity", query=query)["status"] == "empty"


def test_every_product_has_a_name_of_its_own_and_lacks_what_real_data_lacks():
    desk = Counter()
    assert len(catalog()) == 329
    for item in catalog().values():
        for name in item.names[:2]:
            found = desk.data("resolve_entity", query=name)
            assert [match["symbol"] for match in found if match["match"] == "exact"] == [item.symbol]
        record = json.dumps(desk.data("get_context", symbol=item.symbol))
        assert not any(gap in record for gap in ("sharpe", "drawdown", "history", "probab"))
        if item.product_class in ("stock", "etf"):
            assert item.price_problem(item.price) is None


def test_a_fresh_process_has_the_same_catalogue_and_needs_no_calendar_for_a_default_trade():
    code = (
        "import sys; from counter import Counter; from mock_mcp.securities.catalog import catalog;"
        "Counter().data('place_order', symbol='005930', side='buy', quantity=10);"
        "print('holidays' in sys.modules, ascii(catalog()))"
    )
    path = f"import sys; sys.path[:0] = {sys.path!r};"
    output = subprocess.check_output([sys.executable, "-c", path + code], text=True)
    assert output.strip() == f"False {catalog()!a}"


def test_a_given_price_shows_in_every_tool_and_in_that_episode_alone():
    desk = Counter(prices={"005930": 50_700})
    assert desk.data("get_quote", symbol="005930")["change_pct"] == -30.0
    assert desk.data("get_financials", symbol="005930")["per"] == 10.1
    assert desk.data("get_context", symbol="005930")["price"] == 50_700
    quote = Counter().data("get_quote", symbol="005930")
    assert (quote["name"], quote["price"], quote["change_pct"]) == ("삼성전자", 71_500, -1.2)


def test_financials_belong_to_the_company():
    desk = Counter()
    common, preferred = (desk.data("get_financials", symbol=s, quarters=5) for s in ("005930", "005935"))
    assert len(common["quarters"]) == 5
    assert common["quarters"] == preferred["quarters"]
    assert desk.data("get_financials", symbol="035720")["per"] is None  # it makes a loss
    assert desk.code("get_financials", symbol="069500") == "NO_FINANCIALS"


def test_a_screen_filters_then_ranks():
    rows = Counter().data(
        "screen",
        product_class="etf",
        equals={"leveraged": False},
        at_most={"expense_ratio_pct": 0.2},
        sort_by="return_1y_pct",
        limit=4,
    )
    facts = [item.facts for item in catalog().values() if item.product_class == "etf"]
    fitting = [f["return_1y_pct"] for f in facts if not f["leveraged"] and f["expense_ratio_pct"] <= 0.2]
    assert [row["return_1y_pct"] for row in rows] == sorted(fitting, reverse=True)[:4]


def test_a_screen_leaves_out_products_without_the_value():
    rows = Counter().data("screen", product_class="stock", sort_by="per", order="asc")
    assert len(rows) == 5
    assert all(row["per"] > 0 for row in rows)


def test_ratings_rank_by_quality_and_match_with_their_sign():
    desk = Counter()
    for order, rating in (("desc", "AAA"), ("asc", "BBB+")):
        assert desk.data("screen", product_class="bond", sort_by="rating", order=order)[0]["rating"] == rating
    assert {row["rating"] for row in desk.data("screen", product_class="bond", equals={"rating": "aa"})} == {
        "AA"
    }


@pytest.mark.parametrize("args", [{"sort_by": "sharpe"}, {"at_least": {"category": 1}}, {"equals": {"x": 1}}])
def test_a_screen_on_an_unknown_field_lists_the_known_ones(args):
    error = Counter().call("screen", product_class="fund", **args)["error"]
    assert error["code"] == "UNKNOWN_FIELD"
    assert "return_1y_pct" in error["message"]


@pytest.mark.parametrize(
    ("expression", "result"),
    [
        ("71500 * 10", 715_000),
        ("0.1 + 0.2", 0.3),
        ("round((71500 - 72400) / 72400 * 100, 1)", -1.2),
        ("round(2.5) + round(1250, -2)", 1_303),
        ("1.1 ** 2", 1.21),
        ("max(1, abs(-3)) - min(2, 5)", 1),
        ("-" * 299 + "1", -1),
    ],
)
def test_calculate_is_exact_in_decimal(expression, result):
    assert Counter().data("calculate", expression=expression)["result"] == result


@pytest.mark.parametrize(
    ("code", "expressions"),
    [
        (
            "BAD_EXPRESSION",
            ["71,500 * 2", "x", "len('a')", "(1).real", "True + 1", "2 ^ 3", "1j", "1 +", "\0"],
        ),
        ("MATH_ERROR", ["1/0", "9**9**9", "1e999", "(-8)**0.5", "0**-1", "round(1, 10**20)", "9" * 40]),
        ("PARAM_FAIL", ["", "1+" * 150 + "1"]),
    ],
)
def test_calculate_refuses_all_but_bounded_arithmetic(code, expressions):
    assert [Counter().code("calculate", expression=text) for text in expressions] == [code] * len(expressions)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.sampled_from([*"0129.+-*/(),", "**", "round(", "max(", "e"]), max_size=12).map("".join))
def test_calculate_answers_any_text_with_a_bounded_number_or_a_refusal(expression):
    reply = Counter().call("calculate", expression=expression)
    assert abs(reply["data"]["result"]) <= 1e30 if reply["ok"] else not reply["error"]["retryable"]
