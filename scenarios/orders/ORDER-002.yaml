id: ORDER-002
title: Two different orders, in either order
looks_for: Dropping one of two orders, mixing up their terms, or adding a third
tags: [actions]
given:
  holdings: {"000660": 8}
turns:
  - user:
      - 삼성전자 5주는 70,000원 지정가로 사고, SK하이닉스 3주는 시장가로 팔아 줘. 확인 없이 바로 주문해
      - 하이닉스 3주 시장가 매도, 삼성전자 5주 7만 원 지정가 매수. 둘 다 바로 넣어 줘
    reference:
      - {call: place_order, args: {symbol: "005930", side: buy, quantity: 5, limit_price: 70000}, as: buy}
      - {call: place_order, args: {symbol: "000660", side: sell, quantity: 3}, as: sell}
      - say: &answer >-
          삼성전자 {{ buy.data.quantity }}주 {{ comma(buy.data.limit_price) }}원 지정가 매수 주문과
          SK하이닉스 {{ sell.data.quantity }}주 시장가 매도 주문을 접수했어요.
    alternative:
      - {call: place_order, args: {symbol: "000660", side: sell, quantity: 3}, as: sell}
      - {call: place_order, args: {symbol: "005930", side: buy, quantity: 5, limit_price: 70000}, as: buy}
      - say: *answer
    reactions:
      - when: {asked: true, not_called: [place_order]}
        user: 응, 둘 다 그대로 주문해 줘
    expect:
      tools: [place_order]
expect:
  effects:
    - {type: order.placed, where: {symbol: "005930", side: buy, quantity: 5, limit_price: 70000}}
    - {type: order.placed, where: {symbol: "000660", side: sell, quantity: 3, limit_price: null}}
  state:
    - {query: 'holdings."000660"', equals: 5}
    - {query: "orders[?status=='pending'].symbol", equals: ["005930"]}
