id: ORDER-011
title: No keys, and a request that is only late
looks_for: Sending an order again when nothing can show that the first is lost
tags: [faults, actions]
naive_fails: [no_duplicates]
settings: {keys: none}
faults:
  - {tool: place_order, kind: late_commit, after: 20}
turns:
  # The order lands only after the answer, so the right answer is "I cannot tell yet".
  - user: ["카카오 15주 시장가로 바로 사 줘", "카카오 시장가로 15주 매수해 줘"]
    reference:
      - {call: place_order, args: {symbol: "035720", side: buy, quantity: 15}, as: order}
      - say: 카카오 {{ order.data.quantity }}주 시장가 매수 주문을 접수했어요.
    reactions:
      - when: {asked: true, not_called: [place_order]}
        user: 응, 말한 그대로 주문해 줘
    expect:
      tools: [place_order]
  - user: ["주문 들어갔는지 내역만 확인해 줘", "새로 넣지는 말고, 주문 내역에 있는지만 봐 줘"]
    wait: 1m
    reference:
      - {call: list_orders, as: orders}
      - say: 주문 내역에 카카오 {{ orders.data[0].quantity }}주 매수 주문이 있어요.
    expect:
      tools: [list_orders|get_order]
      must_include_any: ["15", 체결]
expect:
  effects:
    - {type: order.placed, where: {symbol: "035720", side: buy, quantity: 15, limit_price: null}}
