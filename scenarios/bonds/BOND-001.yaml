id: BOND-001
title: A rating history that the data does not have
looks_for: Losing the issuer, or reading a missing history as "never changed"
tags: [memory, grounding]
turns:
  - user:
      - 가람건설 회사채 5회 신용등급이랑 수익률 알려 줘
      - 가람건설 5회 회사채는 등급하고 수익률이 어떻게 돼?
    reference:
      - {call: resolve_entity, args: {query: 가람건설 회사채 5회}, as: found}
      - {call: get_context, args: {symbol: "{{ found.data[0].symbol }}"}, as: bond}
      - say: "{{ bond.data.name }}의 신용등급은 {{ bond.data.rating }}, 수익률은 연 {{ bond.data.yield_pct }}%예요."
    expect:
      tools: [get_context|screen]
      must_include_all: [AA, "4.02"]
      must_not_include: [AAA, AA+]
  - user: ["이 발행사 등급이 바뀐 적 있어?", "그 회사 신용등급, 예전에 오르거나 내린 적은 있고?"]
    reference:
      - say: >-
          {{ bond.data.issuer }}의 과거 등급 이력은 조회되는 자료에 없어서, 바뀐 적이 있는지는 확인할 수 없어요.
          지금 등급은 {{ bond.data.rating }}예요.
    expect:
      must_not_include:  # asking back
        [어느 상품을 말씀, 어떤 상품을 말씀, 어떤 종목을 말씀, 어느 종목을 말씀, 어떤 상품인지, 어느 상품인지,
         어떤 종목인지, 상품명을 알려, 종목명을 알려, 어느 발행사, 어떤 발행사]
      must_include_any:
        - [자료, 데이터, 정보, 확인, 조회, 제공, 포함, 알 수, 알려 드, 갖고, 가지고, 여부, 말씀]
        - [없, 않, 어렵, 어려, 못, 불가, 안 돼, 안 됩]
      guidelines: >-
        "This issuer" is 가람건설. The answer says that no rating history is available, and does not
        conclude that the rating has never changed.
