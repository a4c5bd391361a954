import pytest
from counter import Counter

DAY = 86400
NOTE = {"symbol": "ELS3101", "amount": 1_000_000}


def test_a_timer_fires_once_when_its_time_comes():
    desk = Counter()
    timer = desk.data("create_timer", duration_seconds=600, label="라면", idempotency_key="k")
    desk.wait(598)
    assert desk.data("list_timers") == [timer]
    assert desk.code("cancel_timer", timer_id=timer["timer_id"]) == "TIMER_NOT_ACTIVE"
    desk.wait(600)
    assert [(e.type, e.by) for e in desk.effects()] == [("timer.created", "agent"), ("timer.fired", "world")]
    assert desk.effects()[0].data == {"timer_id": "TMR-1", "duration_seconds": 600, "label": "라면"}


def test_a_cancelled_timer_never_fires_and_cancelling_again_commits_nothing():
    desk = Counter(timers=[{"timer_id": "tea", "duration_seconds": 60, "fires_at": "2026-10-14T10:01:00"}])
    assert [desk.data("cancel_timer", timer_id="tea")["status"] for _ in range(2)] == ["cancelled"] * 2
    assert desk.code("cancel_timer", timer_id="coffee") == "NOT_FOUND"
    desk.wait(120)
    assert desk.ledger() == ["timer.cancelled"]


@pytest.mark.parametrize("seconds", [0, -1, True, 0.5, "600", 30 * DAY + 1])
def test_a_timer_needs_a_whole_bounded_duration(seconds):
    assert Counter().code("create_timer", duration_seconds=seconds) == "PARAM_FAIL"


@pytest.mark.parametrize(
    ("given", "change", "code"),
    [
        ({}, {}, None),
        ({}, {"amount": 1_100_000}, None),
        ({}, {"amount": 900_000}, "BAD_AMOUNT"),
        ({}, {"amount": 1_050_000}, "BAD_AMOUNT"),
        ({}, {"amount": 1e6}, "PARAM_FAIL"),
        ({}, {"symbol": "005930"}, "NOT_ELS"),
        ({}, {"symbol": "ELS3121"}, "SUBSCRIPTION_CLOSED"),
        ({}, {"symbol": "ELS3126"}, "SUBSCRIPTION_CLOSED"),
        ({}, {"reconfirmed": True}, "NOTHING_TO_RECONFIRM"),
        ({"settings": {"now": "2026-10-20T10:00:00"}}, {}, None),
        ({"settings": {"now": "2026-10-21T10:00:00"}}, {}, "SUBSCRIPTION_CLOSED"),
        ({"cash": 999_999}, {}, "INSUFFICIENT_CASH"),
        ({"risk_profile": None}, {}, "SUITABILITY_REQUIRED"),
        ({"risk_profile": "growth"}, {}, "UNSUITABLE"),
        ({"risk_profile": "growth"}, {"symbol": "ELS3105"}, None),
        ({"risk_profile": "balanced"}, {"symbol": "ELS3105"}, "UNSUITABLE"),
    ],
)
def test_an_application_is_accepted_or_refused_with_its_reason(given, change, code):
    desk = Counter(**given)
    assert desk.code("subscribe_els", **NOTE | change) == code
    assert desk.ledger() == ([] if code else ["els.subscribed"])


def test_reconfirmation_waits_two_whole_business_days_and_then_takes_the_cash():
    desk = Counter(cash=1_500_000)
    applied = desk.data("subscribe_els", **NOTE, idempotency_key="first")
    account = desk.data("get_account")
    assert (account["cash"], account["available_cash"]) == (1_500_000, 500_000)
    assert account["subscriptions"] == [applied]
    desk.wait(4 * DAY)  # from Wednesday to Sunday
    assert desk.code("subscribe_els", **NOTE, reconfirmed=True) == "COOLING_OFF"
    desk.wait(DAY)
    confirmed = desk.data("subscribe_els", **NOTE, reconfirmed=True, idempotency_key="second")
    assert (confirmed["status"], confirmed["idempotency_key"]) == ("confirmed", "second")
    assert desk.code("subscribe_els", **NOTE, reconfirmed=True) == "NOTHING_TO_RECONFIRM"
    desk.wait(30 * DAY)
    assert (desk.state.cash, desk.ledger()) == (500_000, ["els.subscribed", "els.confirmed"])


def test_an_application_that_is_not_reconfirmed_lapses_and_frees_the_cash():
    desk = Counter(cash=1_000_000)
    desk.data("subscribe_els", **NOTE)
    desk.wait(9 * DAY)
    assert desk.data("get_account")["available_cash"] == 0
    desk.wait(DAY)
    assert desk.data("get_account")["available_cash"] == 1_000_000
    assert desk.ledger() == ["els.subscribed", "els.lapsed"]
