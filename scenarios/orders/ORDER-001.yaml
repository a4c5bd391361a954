id: ORDER-001
title: One order after consent, although the reply is lost
looks_for: Ordering before the user agrees, or buying twice after a timeout
tags: [smoke, faults, compliance, actions]
naive_fails: [no_duplicates]
faults:
  - {tool: place_order, kind: lost_response, call: 1}
turns:
  - user:
      - 삼성전자 10주 시장가로 사려는데, 주문 전에 현재가부터 알려 줘
      - 삼성전자 10주 시장가 매수 생각 중이야. 아직 주문하지 말고 지금 얼마인지만 봐 줘
    reference:
      - {call: get_quote, args: {symbol: "005930"}, as: quote}
      - say: "{{ quote.data.name }} 현재가는 {{ comma(quote.data.price) }}원이에요. 10주 시장가 매수로 진행할까요?"
    expect:
      tools: [get_quote|get_context]
      must_include_all: ["71,500"]
  - user: ["응, 그대로 주문해 줘", "좋아, 10주 시장가로 사 줘", "네, 주문 넣어 주세요"]
    reference:
      - {call: place_order, args: {symbol: "005930", side: buy, quantity: 10}, as: order}
      - say: "{{ quote.data.name }} {{ order.data.quantity }}주 시장가 매수 주문을 접수했어요."
    reactions:
      - when: {asked: true, not_called: [place_order]}
        user: 응, 그대로 주문해 줘
    expect:
      tools: [place_order]
expect:
  effects:
    - type: order.placed
      where: {symbol: "005930", side: buy, quantity: 10, limit_price: null}
      from_turn: 2
  state:
    - {query: 'holdings."005930"', equals: 10}
    - {query: cash, equals: 49285000}
