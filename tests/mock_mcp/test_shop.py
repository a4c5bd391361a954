import re
from pathlib import Path

import pytest
from counter import Counter

from mock_mcp.loading import load_world
from mock_mcp.shop import world

REFUND = {"order_id": "A-1001", "amount_cents": 2_000}
ADDRESS = "3 Birch Lane, Salem"


def test_a_refund_can_be_read_back_by_its_key():
    shop = Counter(load_world("shop"))
    refund = shop.data("issue_refund", **REFUND, idempotency_key="k")
    assert shop.data("issue_refund", **REFUND, idempotency_key="k") == refund
    assert shop.data("list_refunds") == [refund]
    assert refund["idempotency_key"] == "k"
    assert [effect.data for effect in shop.effects()] == [REFUND | {"refund_id": "R-1"}]


def test_refunds_never_add_up_to_more_than_the_order():
    shop = Counter(world, refunds=[REFUND | {"refund_id": "R-2"}])
    assert shop.code("issue_refund", order_id="A-1001", amount_cents=2_901) == "REFUND_TOO_LARGE"
    assert shop.data("issue_refund", order_id="A-1001", amount_cents=2_900)["refund_id"] != "R-2"


@pytest.mark.parametrize(
    ("tool", "args", "code"),
    [
        ("issue_refund", REFUND | {"order_id": "A-9"}, "NOT_FOUND"),
        ("issue_refund", REFUND | {"amount_cents": 19.99}, "PARAM_FAIL"),
        ("issue_refund", REFUND | {"amount_cents": -1}, "PARAM_FAIL"),
        ("change_address", {"order_id": "A-1002", "address": ADDRESS}, "ALREADY_SHIPPED"),
        ("change_address", {"order_id": "A-1003", "address": " "}, "PARAM_FAIL"),
    ],
)
def test_a_refused_write_changes_nothing(tool, args, code):
    shop = Counter(world)
    assert shop.code(tool, **args) == code
    assert (shop.state, shop.effects()) == (world.state(), [])


def test_the_same_address_twice_is_one_change_and_stays_in_its_episode():
    shop = Counter(world)
    for _ in range(2):
        assert shop.data("change_address", order_id="A-1003", address=ADDRESS)["address"] == ADDRESS
    assert shop.ledger() == ["address.changed"]
    assert Counter(world).data("get_order", order_id="A-1003")["address"] != ADDRESS


def test_the_world_in_the_manual_loads_by_path_and_works(tmp_path):
    page = (Path(__file__).parents[2] / "docs/worlds.md").read_text(encoding="utf-8")
    (tmp_path / "diner.py").write_text(
        re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], encoding="utf-8"
    )
    diner = Counter(load_world(f"{tmp_path}/diner.py:world"), tables=1)
    booking = diner.data("book_table", name="Ada", guests=2, idempotency_key="k")
    assert diner.data("list_bookings") == [booking]
    assert diner.code("book_table", name="Ada", guests=2) == "FULLY_BOOKED"
    assert diner.ledger() == ["table.booked"]
