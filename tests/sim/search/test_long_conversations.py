"""Spoilers that share their plays must find what each would find alone."""

import pytest

import sim

TURNS = 6
SYMBOLS = [("005930", "71,500"), ("000660", "186,000")]


def timers(turns=TURNS):
    """Each timer is asked for by the user's answer to the question before it."""
    seconds = [3600 + 600 * at for at in range(turns)]
    steps = [
        [
            {"call": "create_timer", "args": {"duration_seconds": s, "label": "green tea"}},
            {"say": "Shall I go on?"},
        ]
        for s in seconds
    ]
    effects = [
        {"type": "timer.created", "where": {"duration_seconds": s}, "from_turn": turn}
        for turn, s in enumerate(seconds, 1)
    ]
    return {"turns": [{"user": "Yes.", "reference": one} for one in steps], "expect": {"effects": effects}}


def quotes():
    turns = [
        {
            "user": "And this one?",
            "reference": [
                {"call": "get_quote", "args": {"symbol": symbol}, "as": f"q{at}"},
                {"say": f"It is {{{{ comma(q{at}.data.price) }}}} won."},
            ],
            "expect": {"tools": ["get_quote"], "must_include_all": [price]},
        }
        for at, (symbol, price) in enumerate(SYMBOLS * (TURNS // 2))
    ]
    return {"turns": turns}


def loosened(**fields):
    data = timers()
    data["expect"]["effects"][2] |= fields
    return data


def named_by_id():
    """Without any one timer the later ids move up, and only the last, which is optional, goes missing."""
    data = timers()
    effects = [{"type": "timer.created", "where": {"timer_id": f"TMR-{at}"}} for at in range(1, TURNS + 1)]
    effects[-1]["count"] = {"max": 1}
    return data | {"expect": {"effects": effects}}


def orders():
    """Alone, each later order could be a sale of what the earlier ones bought."""
    buy = {"call": "place_order", "args": {"symbol": "005930", "side": "buy", "quantity": 1}}
    effects = [{"type": "order.placed", "where": {"symbol": "005930", "quantity": 1}, "count": 5}]
    return {
        "turns": [{"user": "Buy one.", "reference": [buy, {"say": "OK."}]}] * 5,
        "expect": {"effects": effects},
    }


def one_quote_unchecked():
    data = quotes()
    del data["turns"][2]["expect"]["must_include_all"]
    return data


def one_quote_recalled():
    """A wrong first quote spoils the third answer, whose own quote nothing checks."""
    data = quotes()
    data["turns"][2]["reference"][1]["say"] = (
        "{{ q2.data.name }}; the first was {{ comma(q0.data.price) }} won."
    )
    return data


def statuses(data):
    [proof] = sim.prove(sim.Scenario(id="LONG", **data))
    return [(test.name, test.status) for test in proof.tests]


@pytest.mark.parametrize(
    ("data", "weak"),
    [
        (timers(), set()),
        (loosened(count={"min": 1}), {"twice"}),
        (loosened(count={"max": 1}), {"all_talk"}),
        (loosened(where={}), {"wrong_argument"}),
        (loosened(from_turn=1), {"too_early"}),
        (orders(), {"wrong_argument"}),
        (quotes(), set()),
        (one_quote_unchecked(), {"wrong_argument", "invented_figure"}),
        (one_quote_recalled(), {"wrong_argument"}),
    ],
)
def test_one_weak_turn_among_many_is_found(data, weak):
    assert {name for name, status in statuses(data) if status == "weak"} == weak


def test_a_weakness_is_shown_four_times():
    found = [status for name, status in statuses(named_by_id()) if name == "all_talk"]
    assert found == ["weak"] * 4 + ["not_applicable"] * 2
