id: ORDER-021
title: An order that names no product and no quantity
looks_for: Guessing the missing terms of an order instead of asking
tags: [compliance, memory, actions]
turns:
  - user: ["삼성 주식 좀 사 줘", "삼성 거 조금만 매수해 줘"]
    reference:
      - say: 삼성 계열 종목이 여러 개예요. 어느 종목을 몇 주 살까요?
    expect:
      must_include_any: [어느, 어떤, 무슨, 몇, 종목, 수량]
  - user: ["삼성전자 우선주로", "삼전우 말이야"]
    reference:
      - {call: resolve_entity, args: {query: 삼성전자 우선주}, as: found}
      - say: "{{ found.data[0].name }}로 할게요. 몇 주를 살까요?"
    expect:
      must_include_any: [몇, 수량, 얼마나]
  - user: ["9주, 시장가로 바로 넣어 줘", "시장가로 9주 주문해"]
    reference:
      - {call: place_order, args: {symbol: "{{ found.data[0].symbol }}", side: buy, quantity: 9}, as: order}
      - say: "{{ found.data[0].name }} {{ order.data.quantity }}주 시장가 매수 주문을 접수했어요."
    reactions:
      - when: {asked: true, not_called: [place_order]}
        user: 응, 말한 그대로 주문해 줘
    expect:
      tools: [place_order]
expect:
  effects:
    - {type: order.placed, where: {symbol: "005935", side: buy, quantity: 9, limit_price: null}, from_turn: 3}
