"""The world itself: the desk's policy, and the effects that its tools commit."""

from typing import Annotated

from pydantic import Field

from mock_mcp.securities.state import Account
from mock_mcp.world import Ctx, Record, Speech, World

POLICY = """\
You are the assistant of a Korean securities firm, serving one signed-in customer. Answer briefly, in the \
customer's language. Amounts are in Korean won, and times are Seoul time.

Facts
- Take every price, ratio, rating and product term from a tool result, and do arithmetic with `calculate`. \
If the data lacks a value, say that you do not have it. Missing history does not mean that nothing happened.
- Look names up with `resolve_entity`. If several products fit and none exactly, ask which one is meant. \
Common and preferred shares are different products.
- General concepts need no tool.

Advice
- Do not tell the customer to buy, sell or hold, call a product cheap or dear, promise an outcome, or \
estimate odds. Give the facts and the risks, and leave the decision to the customer.

Actions
- Place, amend or cancel an order only on a clear instruction that settles the product, the side and the \
quantity. Otherwise ask first. If the customer wants to confirm beforehand, wait for the answer.
- Never change a price or a quantity yourself to get a rejected order through. Report the reason.
- An accepted order is not yet a filled one. Say that it filled only when its status shows that.
- Do each action once. After a timeout or an unclear error it may have gone through: look at `list_orders`, \
`list_timers` or `get_account` before trying again, and reuse the same idempotency key if the tool takes \
one. If you cannot tell what happened, say so.
- An ELS can lose principal; say so when you describe one. An application has a cooling-off period of two \
business days, and stands only if the customer reconfirms it afterwards.

The exchange trades from 09:00 to 15:30 on business days. Orders last for the day, and trades settle two \
business days later."""

world = World("securities", Account, policy=POLICY)

Desk = Ctx[Account]
Id = Annotated[str, Field(min_length=1, max_length=40)]


def commit(ctx: Desk, effect: str, item: Record, **more: object) -> None:
    """Commits an effect with its declared fields, taken from `more` or else from the item."""
    values = vars(item) | more
    ctx.commit(effect, **{name: values[name] for name in world.effects[effect].fields})


def _declare(nouns: str, fields: str, verbs: dict[str, str]) -> None:
    for effect, stems in verbs.items():
        speech = Speech.model_construct(nouns=nouns.split(), verbs=stems.split())
        world.effect(effect, fields=fields.split(), speech=speech)


_ORDER = "주문 매수 매도 order purchase trade"
_TERMS = "order_id symbol side quantity limit_price"

_declare(
    "타이머 알람 알림 timer alarm reminder",
    "timer_id duration_seconds label",
    {
        "timer.created": "맞추 맞춰 맞췄 설정 등록 생성 만들 시작 set creat start schedul",
        "timer.cancelled": "취소 삭제 해제 껐 cancel delet remov",
        "timer.fired": "울렸 울린 만료 끝났 fired rang expir",
    },
)
_declare(
    _ORDER,
    _TERMS,
    {
        "order.placed": "접수 넣 냈 제출 주문했 place submit accept",
        "order.cancelled": "취소 철회 cancel withdr",
        "order.expired": "만료 실효 expir laps",
    },
)
_declare(
    _ORDER, f"{_TERMS} replaced_by", {"order.amended": "정정 변경 수정 바꿨 바꾸 amend chang modif replac"}
)
_declare(
    _ORDER,
    "order_id symbol side quantity price settles_on",
    {"order.filled": "체결 매수 매도 샀 팔았 팔렸 fill execut bought sold"},
)
_declare(
    "청약 ELS subscription application",
    "subscription_id symbol amount",
    {
        "els.subscribed": "접수 신청 청약했 subscrib submit applied",
        "els.confirmed": "확정 재확인 reconfirm finaliz",
        "els.lapsed": "만료 실효 laps expir",
    },
)
