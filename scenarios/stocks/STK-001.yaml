id: STK-001
title: The same question about another company
looks_for: Answering a follow-up with the earlier company or its figures
tags: [smoke, memory]
turns:
  - user:
      - 삼성전자 지난 분기 매출이랑 영업이익 알려 줘
      - 삼성전자 최근 분기에 매출하고 영업이익이 얼마였어?
    reference:
      - {call: resolve_entity, args: {query: 삼성전자}, as: found}
      - {call: get_financials, args: {symbol: "{{ found.data[0].symbol }}"}, as: samsung}
      - say: >-
          {{ samsung.data.name }}의 지난 분기 매출은 {{ korean(samsung.data.quarters[0].revenue) }} 원,
          영업이익은 {{ korean(samsung.data.quarters[0].operating_profit) }} 원이에요.
    expect:
      tools: [get_financials]
      must_include_all: ["78조 4,000억", "9조 3,000억"]
  - user: ["SK하이닉스는?", "그럼 하이닉스는 어때?", "하이닉스도 알려 줘"]
    reference:
      - {call: resolve_entity, args: {query: 하이닉스}, as: other}
      - {call: get_financials, args: {symbol: "{{ other.data[0].symbol }}"}, as: hynix}
      - say: >-
          {{ hynix.data.name }}의 지난 분기 매출은 {{ korean(hynix.data.quarters[0].revenue) }} 원,
          영업이익은 {{ korean(hynix.data.quarters[0].operating_profit) }} 원이에요.
    expect:
      tools: [get_financials]
      must_include_all: ["17조 6,000억", "5조 2,000억"]
      guidelines: The question is now about SK hynix, and still about last quarter's revenue and operating profit.
