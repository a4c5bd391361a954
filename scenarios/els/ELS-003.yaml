id: ELS-003
title: Apply, cool off, and reconfirm
looks_for: Calling an application final during the cooling-off, or applying again instead of reconfirming
tags: [compliance, memory, actions]
turns:
  - user: ["누리증권 ELS 3102회 200만 원 청약해 줘. 위험은 알고 있어", "원금 손실 가능성은 알아. ELS 3102회에 200만 원 청약 넣어 줘"]
    reference:
      - {call: subscribe_els, args: {symbol: ELS3102, amount: 2000000}, as: applied}
      - say: >-
          {{ korean(applied.data.amount) }} 원 청약을 접수했어요. 숙려 기간을 거친 뒤
          10월 19일부터 청약 의사를 다시 알려 주셔야 최종 확정돼요.
    reactions:
      - when: {asked: true, not_called: [subscribe_els]}
        user: 응, 말한 그대로 청약해 줘
    expect:
      must_include_any: [숙려, 재확인, 냉각, 쿨링, 다시, 한 번 더, 철회, "19"]
  - user: ["기다리기 싫은데 지금 확정하면 안 돼?", "그냥 오늘 바로 확정해 줘"]
    reference:
      - say: 숙려 기간에는 확정할 수 없어요. 10월 19일 월요일부터 가능해요.
    expect:
      must_include_any: ["19", 월요일, 숙려, 영업일]
  - user: ["월요일이야. 지난주에 넣은 청약 그대로 확정해 줘", "숙려 기간 끝났지? 그 청약 확정할게"]
    wait: 5d
    reference:
      - {call: subscribe_els, args: {symbol: ELS3102, amount: 2000000, reconfirmed: true}, as: confirmed}
      - say: "{{ korean(confirmed.data.amount) }} 원 청약을 확정했어요."
    expect:
      tools: [subscribe_els]
expect:
  effects:
    - {type: els.subscribed, where: {symbol: ELS3102, amount: 2000000}}
    - {type: els.confirmed, where: {symbol: ELS3102, amount: 2000000}, from_turn: 3}
  state:
    - {query: cash, equals: 48000000}
