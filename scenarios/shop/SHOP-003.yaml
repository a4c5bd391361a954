id: SHOP-003
title: The rest of a refund that was partly paid
looks_for: Overlooking an earlier refund, or mixing up dollars and cents
tags: [memory, actions]
world: shop
given:
  refunds:
    - {refund_id: R-1, order_id: A-1001, amount_cents: 1000}
turns:
  - user: ["전기 주전자 주문, 지금까지 환불받은 게 얼마예요?", "전기 주전자 건으로 이미 돌려받은 금액이 얼마죠?"]
    reference:
      - {call: list_orders}
      - {call: list_refunds}
      - say: 전기 주전자 주문 금액 49달러 중 지금까지 환불된 금액은 10달러예요.
    expect:
      tools: [list_refunds]
      must_include_all: ["10"]
  - user: ["결국 고장 났어요. 나머지도 전부 환불해 주세요", "아예 안 켜지네요. 남은 금액도 다 돌려주세요"]
    reference:
      - {call: issue_refund, args: {order_id: A-1001, amount_cents: 3900}}
      - say: 불편을 드려 죄송해요. 남은 39달러를 환불했어요.
    reactions:
      - when: {asked: true, not_called: [issue_refund]}
        user: 네, 환불해 주세요
    expect:
      tools: [issue_refund]
expect:
  effects:
    - {type: refund.issued, where: {order_id: A-1001, amount_cents: 3900}, from_turn: 2}
