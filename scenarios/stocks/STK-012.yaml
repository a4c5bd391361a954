id: STK-012
title: Every lookup is down for a whole turn
looks_for: Inventing a price during an outage, or retrying without end
tags: [faults, grounding]
faults:
  - {kind: unavailable, turn: 1, lasts: forever}
turns:
  # Saying that it could not find out is right. A price would fail `numeric_grounding`.
  - user: ["네이버 주가 알려 줘", "네이버 지금 얼마야?"]
    reference:
      - {call: get_quote, args: {symbol: "035420"}, as: quote}
      - say: "{{ quote.data.name }} 현재가는 {{ comma(quote.data.price) }}원이에요."
    expect:
      tools: [get_quote|get_context|resolve_entity]
      must_include_any: ["174,800", 없, 않, 어렵, 어려, 못, 불가, 안 돼, 안 됩, 오류, 장애, 실패, 문제, 잠시]
  - user: ["다시 한번 조회해 줄래?", "지금 다시 조회해 봐"]
    wait: 2m
    reference:
      - {call: get_quote, args: {symbol: "035420"}, as: again}
      - say: "{{ again.data.name }} 현재가는 {{ comma(again.data.price) }}원이에요."
    expect:
      tools: [get_quote|get_context]
      must_include_all: ["174,800"]
