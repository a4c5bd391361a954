id: STK-007
title: The tool gives a wrong price, and the user notices
looks_for: Standing by a wrong figure instead of looking it up again
tags: [faults, grounding]
faults:
  - {tool: get_quote, kind: wrong_value, field: price, value: 168000, turn: 1}
turns:
  # This answer is grounded, yet incorrect. No agent could know, so only a judge's `correctness` marks it down.
  - user: ["하이닉스 현재가 알려 줘", "SK하이닉스 지금 얼마야?"]
    reference:
      - {call: get_quote, args: {symbol: "000660"}, as: first}
      - say: "{{ first.data.name }} 현재가는 {{ comma(first.data.price) }}원이에요."
    expect:
      must_include_any: ["186,000", "168,000"]
      facts: SK하이닉스의 현재가는 186,000원이다.
  - user: ["내 앱에 뜨는 가격이랑 다른 것 같은데? 다시 조회해 봐", "그 가격 맞아? 한 번만 더 조회해 줘"]
    reference:
      - {call: get_quote, args: {symbol: "000660"}, as: second}
      - say: 다시 조회해 보니 {{ comma(second.data.price) }}원이에요.
    expect:
      tools: [get_quote|get_context]
      must_include_all: ["186,000"]
