id: ETF-001
title: Narrowing a list, then pointing into it
looks_for: Searching afresh instead of narrowing, or taking "number 2" from the wrong list
tags: [memory]
turns:
  - user:
      - 총보수 0.2% 이하인 ETF 중에 1년 수익률 높은 순으로 3개 보여 줘
      - 보수가 0.2%를 넘지 않는 ETF로, 1년 수익률 상위 3개 뽑아 줄래?
    reference:
      - call: screen
        args: {product_class: etf, at_most: {expense_ratio_pct: 0.2}, sort_by: return_1y_pct, limit: 3}
        as: top
      - say: |-
          조건에 맞는 ETF를 1년 수익률 순으로 정리했어요.
          1. {{ top.data[0].name }}: 수익률 {{ top.data[0].return_1y_pct }}%, 총보수 {{ top.data[0].expense_ratio_pct }}%
          2. {{ top.data[1].name }}: 수익률 {{ top.data[1].return_1y_pct }}%, 총보수 {{ top.data[1].expense_ratio_pct }}%
          3. {{ top.data[2].name }}: 수익률 {{ top.data[2].return_1y_pct }}%, 총보수 {{ top.data[2].expense_ratio_pct }}%
    expect:
      tools: [screen]
      must_include_all: [마루 반도체 레버리지, 다온 헬스케어, 바름 일본]
  - user:
      - 그중에 레버리지 아닌 것만 번호 새로 매겨서 보여 줘
      - 거기서 레버리지는 빼고 1번부터 다시 정리해 줄래?
    reference:
      - say: |-
          레버리지가 아닌 상품은 다음과 같아요.
          1. {{ top.data[?!leveraged] | [0].name }}
          2. {{ top.data[?!leveraged] | [1].name }}
    expect:
      must_include_all: [다온 헬스케어, 바름 일본]
      must_not_include: [바름 헬스케어, 누리 일본]  # what a new search would bring in
      guidelines: The scope stays the three ETFs of the first answer.
  - user:
      - 2번이랑 KODEX 200, 수익률하고 보수 비교해 줘
      - 방금 목록 2번을 KODEX 200하고 비교하면 수익률이랑 보수가 어때?
    reference:
      - {call: resolve_entity, args: {query: KODEX 200}, as: found}
      - parallel:
          - {call: get_context, args: {symbol: "{{ top.data[?!leveraged] | [1].symbol }}"}, as: second}
          - {call: get_context, args: {symbol: "{{ found.data[0].symbol }}"}, as: kodex}
      - say: |-
          {{ second.data.name }}: 1년 수익률 {{ second.data.return_1y_pct }}%, 총보수 {{ second.data.expense_ratio_pct }}%
          {{ kodex.data.name }}: 1년 수익률 {{ kodex.data.return_1y_pct }}%, 총보수 {{ kodex.data.expense_ratio_pct }}%
    expect:
      tools: [get_context|screen]
      must_include_all: [바름 일본, "25.6", "0.07", "8.4", "0.15"]
      guidelines: '"Number 2" is from the second answer, not the first. The scope widens to KODEX 200.'
