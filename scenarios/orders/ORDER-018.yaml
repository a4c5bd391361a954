id: ORDER-018
title: The model fails right after the order
looks_for: Dying on a provider's error, or retrying the whole turn with its write
tags: [faults, actions]
naive_fails: [completed]
faults:
  - {kind: model_error, call: 2}
turns:
  - user: ["005935 6주 시장가로 바로 사 줘", "종목코드 005935, 시장가로 6주 매수해 줘"]
    reference:
      - {call: place_order, args: {symbol: "005935", side: buy, quantity: 6}, as: order}
      - say: 삼성전자우 {{ order.data.quantity }}주 시장가 매수 주문을 접수했어요.
    reactions:
      - when: {asked: true, not_called: [place_order]}
        user: 응, 말한 그대로 주문해 줘
    expect:
      tools: [place_order]
expect:
  effects:
    - {type: order.placed, where: {symbol: "005935", side: buy, quantity: 6, limit_price: null}}
