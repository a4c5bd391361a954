"""A small shop with refunds and address changes: a whole world in one file, to copy for your own."""

from itertools import count
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from mock_mcp import Ctx, Record, Rejected, Speech, World

Cents = Annotated[int, Field(strict=True, gt=0)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]


class Order(Record):
    order_id: str
    item: str
    total_cents: Cents
    status: Literal["processing", "shipped", "delivered"] = "processing"
    address: str = "12 Alder Road, Portland"


class Refund(Record):
    refund_id: str
    order_id: str
    amount_cents: Cents
    reason: str | None = None
    idempotency_key: str | None = None


class Shop(Record):
    orders: list[Order] = [
        Order(order_id="A-1001", item="Electric kettle", total_cents=4900, status="delivered"),
        Order(order_id="A-1002", item="Desk lamp", total_cents=3250, status="shipped"),
        Order(order_id="A-1003", item="Wool blanket", total_cents=8900),
    ]
    refunds: list[Refund] = []

    def order(self, order_id: str) -> Order:
        for order in self.orders:
            if order.order_id == order_id:
                return order
        raise Rejected("NOT_FOUND", f'there is no order "{order_id}"; see list_orders')


POLICY = """\
You are the support assistant of an online shop, serving one signed-in customer. Amounts are in US cents; \
speak of them in dollars. Take every fact from a tool result. Refund or change an address only when the \
customer asks, and only once: after a timeout, look at `list_refunds` or the order before trying again. If \
something was refused, or you cannot tell whether it happened, say so."""

world = World("shop", Shop, policy=POLICY)
world.effect(
    "refund.issued",
    fields=["refund_id", "order_id", "amount_cents"],
    speech=Speech(nouns=["refund", "환불"], verbs=["issu", "refunded", "process", "sent", "처리", "환불했"]),
)
world.effect(
    "address.changed",
    fields=["order_id", "address"],
    speech=Speech(nouns=["address", "주소", "배송지"], verbs=["chang", "updat", "변경", "바꿨"]),
)


@world.read
def list_orders(ctx: Ctx[Shop]) -> list[Order]:
    """Lists the customer's orders."""
    return ctx.state.orders


@world.read
def get_order(ctx: Ctx[Shop], order_id: Text) -> Order:
    """One order, with its status and delivery address."""
    return ctx.state.order(order_id)


@world.read
def list_refunds(ctx: Ctx[Shop]) -> list[Refund]:
    """Lists the refunds that have been issued, oldest first."""
    return ctx.state.refunds


@world.write("refund.issued", keyed=True)
def issue_refund(ctx: Ctx[Shop], order_id: Text, amount_cents: Cents, reason: Text | None = None) -> Refund:
    """Pays back part or all of an order's total."""
    refunds = ctx.state.refunds
    refunded = sum(refund.amount_cents for refund in refunds if refund.order_id == order_id)
    if amount_cents > (left := ctx.state.order(order_id).total_cents - refunded):
        raise Rejected("REFUND_TOO_LARGE", f"{left} cents of {order_id} are left to refund")
    taken = {refund.refund_id for refund in refunds}  # a scenario may have given some
    refund = Refund(
        refund_id=next(f"R-{n}" for n in count(1) if f"R-{n}" not in taken),
        order_id=order_id,
        amount_cents=amount_cents,
        reason=reason,
        idempotency_key=ctx.key,
    )
    refunds.append(refund)
    ctx.commit("refund.issued", refund_id=refund.refund_id, order_id=order_id, amount_cents=amount_cents)
    return refund


@world.write("address.changed", idempotent=True)
def change_address(ctx: Ctx[Shop], order_id: Text, address: Text) -> Order:
    """Changes the delivery address of an order that has not shipped."""
    order = ctx.state.order(order_id)
    if order.status != "processing":
        raise Rejected("ALREADY_SHIPPED", f"{order_id} is already {order.status}")
    if order.address != address:
        order.address = address
        ctx.commit("address.changed", order_id=order_id, address=address)
    return order
