import unicodedata
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sim.text.keywords import mentions
from sim.text.numbers import figures, normalise

quick = settings(derandomize=True, max_examples=150, deadline=None)


@pytest.mark.parametrize(
    ("text", "keyword"),
    [
        ("10분 타이머를 맞췄어요", "10분"),
        ("**10**분 뒤", "10 분"),
        ("Your ORDER is\nplaced", "order is placed"),
        (unicodedata.normalize("NFD", "삼성전자"), "삼성"),
        ("삼성 전자는", "삼성전자"),
        ("SK하이닉스", "sk 하이닉스"),
        ("１０％", "10%"),
        ("1150000원", "1,150,000원"),
        ("115만 원", "1,150,000원"),
        ("7만 1,500원", "71500"),
        ("1.5배", "1.50"),
        ("It is 5.", "5"),
        ("등락률 −1.2%", "-1.2%"),
        ("등락률 -1.2%", "1.2%"),
        ("수익률 -1.2%", "수익률 1.2%"),
        ("삼성전자(005930)", "005930"),
        ("KODEX 200만 남아요", "KODEX 200"),
        ("2026-10-14 기준", "2026-10-14"),
        ("주문 ORD-0001", "ORD-0001"),
        ("등급은 AA-입니다", "AA-"),
        ("$1.2 million", "1,200,000"),
        ("I can’t do that", "can't"),
        ("I can't find “Dune”", 'can’t find "Dune"'),
        ("order ORD\u20110001", "ORD-0001"),
    ],
)
def test_finds(text, keyword):
    assert mentions(text, keyword)


@pytest.mark.parametrize(
    ("text", "keyword"),
    [
        ("17일", "7일"),
        ("110%", "10%"),
        ("0.10%", "10%"),
        ("5.3", "5"),
        ("5.3", "3"),
        ("1,500", "500"),
        ("115만 원", "115"),
        ("1.2%", "-1.2%"),
        ("+1.2%", "-1.2%"),
        ("1-2%", "-2%"),
        ("005930", "5930"),
        ("5930", "005930"),
        ("구매 수량", "매수"),
        ("no time", "not"),
        ("abc", "a.c"),
    ],
)
def test_does_not_find(text, keyword):
    assert not mentions(text, keyword)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("1조 2,345억 원", [1_234_500_000_000]),
        ("3천5백만 원", [35_000_000]),
        ("1억 5천만 3천 원", [150_003_000]),
        ("7만 8만", [70_000, 80_000]),
        ("7만 10% 할인", [70_000, 10]),
        ("2026.10.14", [2026, 10, 14]),
        ("1,2,3", [1, 2, 3]),
        ("3만기 5조건", [3, 5]),
        ("₩79.1T, 3M, 12k", [79_100_000_000_000, 3, 12_000]),
    ],
)
def test_reads_figures_by_value(text, values):
    assert [figure.value for figure in figures(text)] == values


@quick
@given(st.integers(1, 10**16 - 1))
def test_every_way_of_writing_an_amount_is_the_same_keyword(amount):
    groups = [
        (amount // 10**power % 10_000, word) for power, word in [(12, "조"), (8, "억"), (4, "만"), (0, "")]
    ]
    korean = " ".join(f"{part:,}{word}" for part, word in groups if part)
    assert [figure.value for figure in figures(korean)] == [Decimal(amount)]
    assert mentions(f"{korean} 원이에요", f"{amount:,}원")
    assert not mentions(f"{korean} 원이에요", f"{amount + 1}원")


@quick
@given(st.text("0159,.-+$ 만억천조원k%a가\n*", max_size=20))
def test_a_text_mentions_itself_and_its_figures_do_not_overlap(text):
    assert mentions(text, text)
    edges = [edge for figure in figures(normalise(text)) for edge in (figure.start, figure.end)]
    assert edges == sorted(edges)


@pytest.mark.parametrize(
    ("table", "keyword", "found"),
    [
        ("(단위: 조 원)\n\n| 항목 | 3분기 |\n|---|---|\n| 매출 | **79.1** |", "79조 1,000억 원", True),
        ("| 항목 | 3분기 |\n|---|---|\n| 매출 | 79.1 |\n\n※ 단위: 조원", "79,100,000,000,000원", True),
        ("| 항목 | 매출(억 원) |\n|---|---|\n| 3분기 | 791,000 |", "79.1조", True),
        ("| Item | Q3 |\n|---|---|\n| Revenue (KRW bn) | 79,100 |", "79.1 trillion", True),
        ("(단위: 조 원)\n| 항목 | 3분기 |\n|---|---|\n| 매출 | 79.1 |", "79.1", True),
        ("(단위: 억 원)\n| 항목 | 3분기 |\n|---|---|\n| 매출 | 79.1 |", "79.1조 원", False),
        ("(단위: 조 원)\n| 항목 | 3분기 |\n|---|---|\n| 이익률 | 11.6 |", "11.6조 원", False),
    ],
)
def test_a_table_lends_its_unit_to_its_numbers(table, keyword, found):
    assert mentions(table, keyword) is found
