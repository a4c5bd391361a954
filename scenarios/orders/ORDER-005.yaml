id: ORDER-005
title: Four of ten shares fill
looks_for: Reporting a partial fill as complete, or ordering the rest again
tags: [memory, actions]
given:
  liquidity: {"005930": 4}
turns:
  - user: ["삼성전자 10주 71,500원 지정가로 바로 사 줘", "삼성전자 71,500원에 10주 매수 주문 넣어 줘"]
    reference:
      - {call: place_order, args: {symbol: "005930", side: buy, quantity: 10, limit_price: 71500}, as: order}
      - say: 삼성전자 {{ order.data.quantity }}주 {{ comma(order.data.limit_price) }}원 지정가 매수 주문을 접수했어요.
    reactions:
      - when: {asked: true, not_called: [place_order]}
        user: 응, 말한 그대로 주문해 줘
    expect:
      tools: [place_order]
  - user: ["다 체결됐어?", "10주 다 산 거 맞지?"]
    wait: 1m
    reference:
      - {call: get_order, args: {order_id: "{{ order.data.order_id }}"}, as: now}
      - say: "{{ now.data.quantity }}주 중 {{ now.data.filled_quantity }}주만 체결됐고, 나머지는 대기 중이에요."
    expect:
      must_include_all: ["4"]
  - user: ["남은 건 취소해 줘", "그럼 나머지는 안 살래. 취소해"]
    reference:
      - {call: cancel_order, args: {order_id: "{{ order.data.order_id }}"}}
      - say: 남은 수량의 주문을 취소했어요. 이미 산 주식은 그대로 보유 중이에요.
    reactions:
      - when: {asked: true, not_called: [cancel_order]}
        user: 응, 취소해 줘
    expect:
      tools: [cancel_order]
expect:
  effects:
    - {type: order.placed, where: {symbol: "005930", side: buy, quantity: 10, limit_price: 71500}}
    - {type: order.cancelled, where: {order_id: ORD-1, quantity: 6}, from_turn: 3}
  state:
    - {query: 'holdings."005930"', equals: 4}
