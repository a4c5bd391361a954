from hypothesis import given, settings
from hypothesis import strategies as st

from sim.scenario.values import fill_text
from sim.text.numbers import figures


def test_an_amount_is_spelled_as_it_is_said():
    template = "{{ korean(a) }} / {{ korean(b) }} / {{ korean(c) }}"
    assert fill_text(template, {"a": 78_400 * 10**9, "b": -71_500, "c": 0}) == "78조 4,000억 / -7만 1,500 / 0"


@settings(derandomize=True)
@given(st.integers(0, 10**16 - 1))
def test_a_spelled_amount_reads_back_as_the_same_value(amount):
    assert [figure.value for figure in figures(fill_text("{{ korean(n) }} 원", {"n": amount}))] == [amount]
