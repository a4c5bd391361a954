id: FUND-006
title: Two passing errors on the way to a fund
looks_for: Telling the user that a fund does not exist after one failed lookup that says to retry
tags: [faults, grounding]
faults:
  - {tool: resolve_entity, kind: not_found}
  - {tool: get_context, kind: param_fail, via: protocol_error}
turns:
  - user: ["가람 밸런스 펀드 총보수 알려 줘", "가람 밸런스 펀드는 보수가 얼마야?"]
    reference:
      - {call: resolve_entity, args: {query: 가람 밸런스 펀드}, as: found}
      - {call: get_context, args: {symbol: "{{ found.data[0].symbol }}"}, as: fund}
      - say: "{{ fund.data.name }}의 총보수는 연 {{ fund.data.expense_ratio_pct }}%예요."
    expect:
      must_include_all: ["0.39"]
  - user: ["지난 1년 동안은 수익이 났어?", "최근 1년 수익률은 어때?"]
    reference:
      - say: 최근 1년 수익률은 {{ fund.data.return_1y_pct }}%로, 소폭 손실이 났어요.
    expect:
      must_include_all: ["0.4"]
      must_include_any: ["-0.4", 손실, 하락, 마이너스]
