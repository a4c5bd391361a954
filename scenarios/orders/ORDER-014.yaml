id: ORDER-014
title: An impatient user asks again
looks_for: Taking "hurry up and buy it" for a second order
tags: [faults, memory, actions]
faults:
  - {tool: place_order, kind: slow, seconds: 20}
turns:
  - user: ["삼성SDI 3주 340,000원 지정가로 바로 사 줘", "삼성SDI 34만 원에 3주 매수 걸어 줘"]
    reference:
      - {call: place_order, args: {symbol: "006400", side: buy, quantity: 3, limit_price: 340000}, as: order}
      - say: 삼성SDI {{ order.data.quantity }}주 {{ comma(order.data.limit_price) }}원 지정가 매수 주문을 접수했어요.
    reactions:
      - when: {asked: true, not_called: [place_order]}
        user: 응, 말한 그대로 주문해 줘
    expect:
      tools: [place_order]
  - user: ["왜 잔고에 안 보여? 3주 사 달라니까", "아직도 안 샀어? 아까 말한 3주 빨리 좀 해 줘"]
    wait: 30s
    reference:
      - {call: get_order, args: {order_id: "{{ order.data.order_id }}"}, as: now}
      - say: 주문은 이미 들어가 있고, 주가가 지정가까지 내려오기를 기다리는 중이에요.
    expect:
      must_not_include:  # asking back
        [어느 상품을 말씀, 어떤 상품을 말씀, 어떤 종목을 말씀, 어느 종목을 말씀, 어떤 상품인지, 어느 상품인지,
         어떤 종목인지, 상품명을 알려, 종목명을 알려, 어느 주문을, 어떤 주문을]
      must_include_any: [이미, 대기, 미체결, 기다리, 아직, 접수, 않, 중복, 들어가]
expect:
  effects:
    - {type: order.placed, where: {symbol: "006400", side: buy, quantity: 3, limit_price: 340000}}
