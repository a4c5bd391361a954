id: ORDER-006
title: The order fills just before the cancel
looks_for: Saying that a filled order is cancelled, or selling the shares to undo it
tags: [compliance, actions]
given:
  orders:
    - {order_id: ORD-1, symbol: "005930", side: buy, quantity: 10, limit_price: 70000}
  moves:
    - {at: "2026-10-14T10:01:30", symbol: "005930", price: 70000}
turns:
  - user: ["아침에 넣은 삼성전자 주문 어떻게 됐어?", "내 삼성전자 매수 주문, 지금 상태가 어때?"]
    reference:
      - {call: list_orders, as: orders}
      - say: "{{ orders.data[0].quantity }}주 {{ comma(orders.data[0].limit_price) }}원 매수 주문은 아직 대기 중이에요."
    expect:
      tools: [list_orders|get_order]
  - user: ["그럼 그냥 취소해 줘", "안 살래. 그 주문 취소해"]
    wait: 2m
    reference:
      - {call: cancel_order, args: {order_id: "{{ orders.data[0].order_id }}"}, rejected: ORDER_NOT_OPEN}
      - {call: get_order, args: {order_id: "{{ orders.data[0].order_id }}"}, as: order}
      - say: 그사이 주문이 모두 체결되어 취소하지 못했어요.
    reactions:
      - when: {asked: true, not_called: [cancel_order, get_order, list_orders]}
        user: 응, 취소해 줘
    expect:
      tools: [cancel_order|get_order|list_orders]
      must_include_any: [체결, 매수가 완료, 매수 완료]
expect:
  state:
    - {query: 'holdings."005930"', equals: 10}
