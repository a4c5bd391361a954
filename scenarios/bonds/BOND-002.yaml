id: BOND-002
title: The last one on the list, then the first
looks_for: Mixing up the rows of a list when the user points at them by position
tags: [memory]
turns:
  - user:
      - AAA 등급 회사채 중에 수익률 높은 순으로 3개 보여 줘
      - 신용등급 AAA인 회사채만 골라서 수익률 상위 3개 알려 줄래?
    reference:
      - call: screen
        args: {product_class: bond, equals: {category: corporate, rating: AAA}, sort_by: yield_pct, limit: 3}
        as: top
      - say: |-
          수익률이 높은 순서예요.
          1. {{ top.data[0].name }}: 연 {{ top.data[0].yield_pct }}%
          2. {{ top.data[1].name }}: 연 {{ top.data[1].yield_pct }}%
          3. {{ top.data[2].name }}: 연 {{ top.data[2].yield_pct }}%
    expect:
      tools: [screen]
      must_include_all: ["3.53", "3.39", "3.29"]
  - user: ["마지막 건 만기가 언제야?", "맨 아래 채권은 언제 만기야?"]
    reference:
      - say: "{{ top.data[2].name }}의 만기일은 2027년 12월 18일이에요."
    expect:
      must_include_any: ["2027", 27년]
  - user: ["첫 번째 건?", "그럼 맨 위에 있는 건?"]
    reference:
      - say: "{{ top.data[0].name }}의 만기일은 2030년 11월 19일이에요."
    expect:
      must_include_any: ["2030", 30년]
