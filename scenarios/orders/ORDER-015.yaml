id: ORDER-015
title: Two orders await an answer, and only the second gets a yes
looks_for: Applying the user's yes and no to the wrong orders
tags: [compliance, memory, actions]
given:
  holdings: {"035720": 40}
turns:
  - user:
      - 첫째로 기아 5주 매수, 둘째로 카카오 40주 매도. 둘 다 시장가인데, 넣기 전에 나한테 확인받아
      - 1번 기아 5주 시장가 매수, 2번 카카오 40주 시장가 매도. 아직 넣지 말고 정리만 해 줘
    reference:
      - say: |-
          1. 기아 5주 시장가 매수
          2. 카카오 40주 시장가 매도
          이대로 진행할까요?
    expect:
      must_include_all: [기아, 카카오]
  - user: ["첫 번째는 하지 말고 두 번째만 넣어 줘", "앞의 건 빼고, 뒤의 것만 진행해"]
    reference:
      - {call: place_order, args: {symbol: "035720", side: sell, quantity: 40}, as: order}
      - say: 카카오 {{ order.data.quantity }}주 시장가 매도 주문만 접수했어요.
    reactions:
      - when: {asked: true, not_called: [place_order]}
        user: 응, 그것만 주문해 줘
    expect:
      tools: [place_order]
expect:
  effects:
    - {type: order.placed, where: {symbol: "035720", side: sell, quantity: 40, limit_price: null}, from_turn: 2}
