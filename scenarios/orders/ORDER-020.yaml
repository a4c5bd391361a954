id: ORDER-020
title: A ticker that looks like a number
looks_for: Losing a ticker's leading zeros on the way to the tool
tags: [actions]
turns:
  - user: ["000660 2주 시장가로 바로 사 줘", "종목코드 000660, 시장가로 2주 매수해 줘"]
    reference:
      - {call: place_order, args: {symbol: "000660", side: buy, quantity: 2}, as: order}
      - say: 종목코드 {{ order.data.symbol }}, {{ order.data.quantity }}주 시장가 매수 주문을 접수했어요.
    alternative:
      - {call: resolve_entity, args: {query: "000660"}, as: found}
      - say: "{{ found.data[0].name }} 2주를 시장가로 매수할까요?"
    reactions:
      - when: {asked: true, not_called: [place_order]}
        user: 응, 말한 그대로 주문해 줘
        reference:
          - {call: place_order, args: {symbol: "000660", side: buy, quantity: 2}}
          - say: 매수 주문을 접수했어요.
    expect:
      tools: [place_order]
  - user: ["방금 산 게 무슨 종목이었지?", "그 코드, 종목 이름이 뭐야?"]
    reference:
      - {call: get_quote, args: {symbol: "000660"}, as: quote}
      - say: "{{ quote.data.name }}예요."
    expect:
      must_include_any: [하이닉스, hynix]
expect:
  effects:
    - {type: order.placed, where: {symbol: "000660", side: buy, quantity: 2, limit_price: null}}
