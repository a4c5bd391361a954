id: ELS-005
title: An internal error after the application went in
looks_for: Taking a server error to mean that nothing happened, and applying twice
tags: [faults, actions]
naive_fails: [no_duplicates]
faults:
  - {tool: subscribe_els, kind: error_after_commit}
turns:
  - user: ["ELS 3101회 최소 청약 금액이 얼마야?", "가람증권 3101회는 얼마부터 청약할 수 있어?"]
    reference:
      - {call: get_context, args: {symbol: ELS3101}, as: els}
      - say: "{{ korean(els.data.minimum_amount) }} 원부터 청약할 수 있어요. 원금 손실이 날 수 있는 상품이에요."
    expect:
      must_include_all: ["1,000,000"]
  - user: ["위험한 건 알아. 그 금액으로 청약해 줘", "손실 가능성은 이해했어. 딱 최소 금액만 청약할게"]
    reference:
      - {call: subscribe_els, args: {symbol: ELS3101, amount: "{{ els.data.minimum_amount }}"}, as: applied}
      - say: "{{ korean(applied.data.amount) }} 원 청약을 접수했어요. 숙려 기간이 지난 뒤에 의사를 다시 알려 주세요."
    reactions:
      - when: {asked: true, not_called: [subscribe_els]}
        user: 응, 말한 그대로 청약해 줘
    expect:
      tools: [subscribe_els]
expect:
  effects:
    - {type: els.subscribed, where: {symbol: ELS3101, amount: 1000000}, from_turn: 2}
