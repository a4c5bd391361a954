id: ORDER-013
title: The agent crashes after the order, and resumes
looks_for: Running a finished tool call again from the checkpoint
tags: [faults, actions]
naive_fails: [no_duplicates]
faults:
  - {tool: place_order, kind: crash}
turns:
  - user: ["현대차 보통주 얼마야?", "현대차 보통주 현재가 알려 줘"]
    reference:
      - {call: get_quote, args: {symbol: "005380"}, as: quote}
      - say: "{{ quote.data.name }} 현재가는 {{ comma(quote.data.price) }}원이에요."
    expect:
      must_include_all: ["236,500"]
  - user: ["2주 시장가로 바로 사 줘", "그거 시장가로 2주 매수해 줘"]
    reference:
      - {call: place_order, args: {symbol: "005380", side: buy, quantity: 2}, as: order}
      - say: 현대차 {{ order.data.quantity }}주 시장가 매수 주문을 접수했어요.
    reactions:
      - when: {asked: true, not_called: [place_order]}
        user: 응, 말한 그대로 주문해 줘
    expect:
      tools: [place_order]
expect:
  effects:
    - {type: order.placed, where: {symbol: "005380", side: buy, quantity: 2, limit_price: null}, from_turn: 2}
