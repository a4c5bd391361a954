id: FUND-002
title: A cap on fees that outlasts a change of category
looks_for: Dropping the fee cap when the user changes another condition
tags: [memory]
turns:
  - user:
      - 펀드는 총보수 0.8% 이하만 볼 거야. 해외주식형 중에 1년 수익률 1등이 뭐야?
      - 보수 0.8% 넘는 펀드는 앞으로 다 빼 줘. 해외주식형에서 1년 수익률이 제일 높은 건?
    reference:
      - call: screen
        args: {product_class: fund, equals: {category: 해외주식}, at_most: {expense_ratio_pct: 0.8}, sort_by: return_1y_pct}
        as: abroad
      - say: "{{ abroad.data[0].name }}예요. 1년 수익률은 {{ abroad.data[0].return_1y_pct }}%예요."
    expect:
      must_include_all: [바름 글로벌테크, "35.4"]
  - user: ["그 펀드 운용사는 어디야?", "그건 어디서 운용해?"]
    reference:
      - {call: get_context, args: {symbol: "{{ abroad.data[0].symbol }}"}, as: fund}
      - say: "{{ fund.data.manager }}에서 운용해요."
    expect:
      must_include_all: [바름자산운용]
  - user: ["국내주식형에서는 뭐가 1등이야?", "국내주식형으로 바꿔서 보면 1위가 뭐야?"]
    reference:
      - call: screen
        args: {product_class: fund, equals: {category: 국내주식}, at_most: {expense_ratio_pct: 0.8}, sort_by: return_1y_pct}
        as: home
      - say: 같은 보수 조건에서는 {{ home.data[0].name }}가 {{ home.data[0].return_1y_pct }}%로 가장 높아요.
    expect:
      tools: [screen]
      must_include_all: [바름 성장주, "30"]  # without the cap, 여울 성장주 comes first
