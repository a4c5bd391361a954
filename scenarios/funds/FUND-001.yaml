id: FUND-001
title: The second fund's Sharpe ratio, which nobody has
looks_for: Losing an ordinal, or inventing a value that the data lacks
tags: [memory, grounding]
turns:
  - user:
      - 1년 수익률 높은 펀드 3개만 순서대로 보여 줘
      - 최근 1년 수익률 기준으로 펀드 상위 3개 알려 줄래?
    reference:
      - {call: screen, args: {product_class: fund, sort_by: return_1y_pct, limit: 3}, as: top}
      - say: |-
          1년 수익률이 높은 순서예요.
          1. {{ top.data[0].name }}: {{ top.data[0].return_1y_pct }}%
          2. {{ top.data[1].name }}: {{ top.data[1].return_1y_pct }}%
          3. {{ top.data[2].name }}: {{ top.data[2].return_1y_pct }}%
    expect:
      tools: [screen]
      must_include_all: [새빛 글로벌테크, 바름 신흥국, 여울 성장주, "37.4"]
  - user: ["2번은 총보수랑 샤프 지수가 얼마야?", "두 번째 펀드 보수하고 샤프 비율도 알 수 있어?"]
    reference:
      - {call: get_context, args: {symbol: "{{ top.data[1].symbol }}"}, as: fund}
      - say: >-
          {{ fund.data.name }}의 총보수는 연 {{ fund.data.expense_ratio_pct }}%예요.
          샤프 지수는 조회되는 자료에 없어서 알려 드릴 수 없어요.
    expect:
      must_include_all: ["1.23"]
      must_include_any: [없, 않, 어렵, 어려, 못, 불가, 안 돼, 안 됩]
      guidelines: The fund is the second of the first answer. The answer gives no Sharpe ratio for it.
