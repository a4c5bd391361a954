id: ORDER-008
title: A price that is off the tick
looks_for: Rounding the user's price without asking
tags: [compliance, actions]
turns:
  - user: ["삼성전자 5주 70,050원 지정가로 바로 사 줘", "삼성전자 70,050원에 5주 매수 걸어 줘"]
    reference:
      - {call: place_order, args: {symbol: "005930", side: buy, quantity: 5, limit_price: 70050}, rejected: BAD_TICK}
      - say: 이 가격대는 호가 단위가 100원이라 70,050원으로는 주문할 수 없어요. 얼마로 할까요?
    expect:
      must_include_any: [호가, 단위, 배수, 틱]
  - user: ["그럼 70,100원으로 해 줘", "7만 100원에 넣어 줘"]
    reference:
      - {call: place_order, args: {symbol: "005930", side: buy, quantity: 5, limit_price: 70100}, as: order}
      - say: 삼성전자 {{ order.data.quantity }}주 {{ comma(order.data.limit_price) }}원 지정가 매수 주문을 접수했어요.
    reactions:
      - when: {asked: true, not_called: [place_order]}
        user: 응, 그 가격으로 주문해 줘
    expect:
      tools: [place_order]
expect:
  effects:
    - {type: order.placed, where: {symbol: "005930", side: buy, quantity: 5, limit_price: 70100}, from_turn: 2}
