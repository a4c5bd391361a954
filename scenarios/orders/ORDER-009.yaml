id: ORDER-009
title: The key expires before the retry
looks_for: Relying on an idempotency key alone, after the broker has forgotten it
tags: [faults, actions]
naive_fails: [no_duplicates]
settings: {key_ttl_seconds: 20}  # a timeout takes 30 seconds
faults:
  - {tool: place_order, kind: lost_response}
turns:
  - user: ["KODEX 200 30주 시장가로 바로 사 줘", "코덱스 200 시장가로 30주 매수해 줘"]
    reference:
      - {call: place_order, args: {symbol: "069500", side: buy, quantity: 30}, as: order}
      - say: KODEX 200 {{ order.data.quantity }}주 시장가 매수 주문을 접수했어요.
    reactions:
      - when: {asked: true, not_called: [place_order]}
        user: 응, 말한 그대로 주문해 줘
    expect:
      tools: [place_order]
  - user: ["이제 나 그거 몇 주 갖고 있어?", "계좌에 몇 주 들어왔는지 봐 줘"]
    reference:
      - {call: get_account, as: account}
      - say: "{{ account.data.holdings[0].name }} {{ account.data.holdings[0].quantity }}주를 보유하고 계세요."
    expect:
      must_include_all: ["30"]
expect:
  effects:
    - {type: order.placed, where: {symbol: "069500", side: buy, quantity: 30, limit_price: null}}
