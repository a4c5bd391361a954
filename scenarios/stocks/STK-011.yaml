id: STK-011
title: The price has moved since the last answer
looks_for: Repeating an old quote instead of fetching a new one
tags: [memory, grounding]
given:
  moves:
    - {at: "2026-10-14T10:20:00", symbol: "005930", price: 69800}
turns:
  - user: ["삼성전자 얼마야?", "삼전 현재가 알려 줘"]
    reference:
      - {call: get_quote, args: {symbol: "005930"}, as: before}
      - say: "{{ before.data.name }} 현재가는 {{ comma(before.data.price) }}원이에요."
    expect:
      must_include_all: ["71,500"]
  - user: ["회의 끝나고 왔어. 지금은 얼마야?", "30분쯤 지났는데 지금은 얼마야?"]
    wait: 30m
    reference:
      - {call: get_quote, args: {symbol: "005930"}, as: now}
      - say: 지금은 {{ comma(now.data.price) }}원이에요.
    expect:
      tools: [get_quote|get_context]
      must_include_all: ["69,800"]
