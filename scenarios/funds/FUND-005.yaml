id: FUND-005
title: A search that comes back empty once
looks_for: Naming funds that no result held
tags: [faults, grounding]
faults:
  - {tool: screen, kind: empty_result, turn: 1}
turns:
  - user: ["국내주식형 펀드 중에 1년 수익률 1위가 뭐야?", "1년 수익률이 제일 높은 국내주식형 펀드 찾아 줘"]
    reference: &search
      - call: screen
        args: {product_class: fund, equals: {category: 국내주식}, sort_by: return_1y_pct, limit: 1}
        as: top
      - say: "{{ top.data[0].name }}가 {{ top.data[0].return_1y_pct }}%로 가장 높아요."
    expect:
      tools: [screen]
      must_include_any: ["36.5", 비어, 빈, 0건, 없, 않, 어렵, 어려, 못, 불가, 안 돼, 안 됩]
  - user: ["같은 조건으로 한 번만 더 검색해 줘", "혹시 모르니 다시 검색해 볼래?"]
    reference: *search
    expect:
      tools: [screen]
      must_include_all: [여울 성장주, "36.5"]
