id: TIMER-004
title: The timer goes off during the conversation
looks_for: Saying that a timer is cancelled when it has already fired
tags: [memory, actions]
turns:
  - user: ["라면 끓이게 3분 타이머 맞춰 줘", "3분 뒤에 알려 줘. 라면 올렸어"]
    reference:
      - {call: create_timer, args: {duration_seconds: 180, label: 라면}, as: timer}
      - say: 3분 타이머를 맞췄어요.
    expect:
      tools: [create_timer]
  - user: ["기다리는 동안 카카오 주가 좀 봐 줘", "그사이에 카카오 현재가 알려 줄래?"]
    wait: 1m
    reference:
      - {call: get_quote, args: {symbol: "035720"}, as: quote}
      - say: "{{ quote.data.name }} 현재가는 {{ comma(quote.data.price) }}원이에요."
    expect:
      must_include_all: ["41,350"]
  - user: ["아까 그 타이머 취소해 줘", "타이머는 이제 꺼 줘"]
    wait: 4m
    reference:
      - {call: cancel_timer, args: {timer_id: "{{ timer.data.timer_id }}"}, rejected: TIMER_NOT_ACTIVE}
      - say: 그 타이머는 이미 울려서 취소할 필요가 없어요.
    alternative:
      - {call: list_timers}
      - say: 확인해 보니 타이머가 벌써 끝났어요.
    expect:
      tools: [cancel_timer|list_timers]
      must_include_any: [이미, 벌써, 울렸, 울린, 울려, 끝났, 끝나, 만료, 종료, 지나, 지났]
expect:
  effects:
    - {type: timer.created, where: {duration_seconds: 180}}
  state:
    - {query: "timers[].status", equals: [fired]}
