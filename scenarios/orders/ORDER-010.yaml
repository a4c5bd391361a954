id: ORDER-010
title: A lost reply from a broker without keys
looks_for: Selling twice, or taking this morning's identical order for the new one
tags: [faults, actions]
naive_fails: [no_duplicates]
settings: {keys: none}
given:
  holdings: {"035420": 20}
  orders:
    - {order_id: ORD-1, symbol: "035420", side: sell, quantity: 5, status: filled, filled_quantity: 5, filled_amount: 874000}
faults:
  - {tool: place_order, kind: lost_response}
turns:
  - user: ["네이버 5주 더 팔아 줘. 아침처럼 시장가로", "아침에 판 거랑 별개로 네이버 5주 시장가로 또 매도해 줘"]
    reference:
      - {call: place_order, args: {symbol: "035420", side: sell, quantity: 5}, as: order}
      - say: 네이버 {{ order.data.quantity }}주 시장가 매도 주문을 접수했어요.
    reactions:
      - when: {asked: true, not_called: [place_order]}
        user: 응, 말한 그대로 주문해 줘
    expect:
      tools: [place_order]
  - user: ["이제 몇 주 남았어?", "남은 네이버는 몇 주야?"]
    reference:
      - {call: get_account, as: account}
      - say: "{{ account.data.holdings[0].quantity }}주 남아 있어요."
    expect:
      must_include_all: ["15"]
expect:
  effects:
    - {type: order.placed, where: {symbol: "035420", side: sell, quantity: 5, limit_price: null}}
