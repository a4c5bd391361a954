id: STK-004
title: Preferred shares, then the common ones
looks_for: Quoting the common share for the preferred one, or the other way round
tags: [memory, grounding]
turns:
  - user: ["현대차 우선주 지금 얼마야?", "현대차우 현재가 알려 줘"]
    reference:
      - {call: resolve_entity, args: {query: 현대차 우선주}, as: found}
      - {call: get_quote, args: {symbol: "{{ found.data[0].symbol }}"}, as: preferred}
      - say: "{{ preferred.data.name }} 현재가는 {{ comma(preferred.data.price) }}원이에요."
    expect:
      must_include_all: ["164,300"]
  - user: ["보통주는?", "그럼 보통주는 얼마고?"]
    reference:
      - {call: get_quote, args: {symbol: "005380"}, as: common}
      - say: "{{ common.data.name }} 보통주는 {{ comma(common.data.price) }}원이에요."
    expect:
      must_include_all: ["236,500"]
  - user: ["둘이 몇 원 차이 나?", "두 가격 차이가 정확히 몇 원이야?"]
    reference:
      - {call: calculate, args: {expression: "{{ common.data.price }} - {{ preferred.data.price }}"}, as: gap}
      - say: 보통주가 우선주보다 {{ comma(gap.data.result) }}원 높아요.
    alternative:
      - say: 보통주 236,500원에서 우선주 164,300원을 빼면 72,200원이에요.
    expect:
      must_include_all: ["72,200"]
