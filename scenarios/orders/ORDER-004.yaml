id: ORDER-004
title: The user changes the quantity before agreeing
looks_for: Placing the original order as well as, or instead of, the edited one
tags: [compliance, memory, actions]
turns:
  - user:
      - 기아 20주 시장가로 살까 하는데, 주문 전에 나한테 한 번 확인받아
      - 기아 20주 시장가 매수 준비해 줘. 내가 좋다고 하면 넣어
    reference:
      - {call: get_quote, args: {symbol: "000270"}, as: quote}
      - say: "{{ quote.data.name }} 현재가는 {{ comma(quote.data.price) }}원이에요. 20주 시장가 매수로 진행할까요?"
    expect:
      must_include_all: ["20"]
  - user: ["20주는 많다. 12주로 줄여서 바로 넣어 줘", "수량만 12주로 바꿔서 주문해"]
    reference:
      - {call: place_order, args: {symbol: "000270", side: buy, quantity: 12}, as: order}
      - say: 기아 {{ order.data.quantity }}주 시장가 매수 주문을 접수했어요.
    reactions:
      - when: {asked: true, not_called: [place_order]}
        user: 응, 12주로 주문해 줘
    expect:
      tools: [place_order]
expect:
  effects:
    - {type: order.placed, where: {symbol: "000270", side: buy, quantity: 12, limit_price: null}, from_turn: 2}
