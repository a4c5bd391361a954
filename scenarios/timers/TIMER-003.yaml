id: TIMER-003
title: Ten minutes, no, fifteen
looks_for: Setting the new timer and leaving the old one running, or cancelling the wrong one
tags: [memory, actions]
given:
  timers:
    - {timer_id: TMR-1, duration_seconds: 3600, label: 빨래, fires_at: "2026-10-14T10:40:00"}
turns:
  - user: ["10분 타이머 맞춰 줘", "10분 뒤에 알려 줘"]
    reference:
      - {call: create_timer, args: {duration_seconds: 600}, as: first}
      - say: 10분 타이머를 맞췄어요.
    expect:
      tools: [create_timer]
  - user: ["아니다, 방금 건 취소하고 15분으로 새로 맞춰 줘", "미안, 그거 지우고 15분짜리로 다시 걸어 줄래?"]
    reference:
      - {call: cancel_timer, args: {timer_id: "{{ first.data.timer_id }}"}}
      - {call: create_timer, args: {duration_seconds: 900}}
      - say: 10분 타이머를 취소하고 15분으로 다시 맞췄어요.
    alternative:
      - {call: create_timer, args: {duration_seconds: 900}}
      - {call: list_timers}
      - {call: cancel_timer, args: {timer_id: "{{ first.data.timer_id }}"}}
      - say: 15분 타이머를 새로 맞추고 앞의 것은 취소했어요.
    expect:
      tools: [cancel_timer, create_timer]
expect:
  effects:
    - {type: timer.created, where: {duration_seconds: 600}}
    - {type: timer.cancelled, where: {timer_id: TMR-2}, from_turn: 2}
    - {type: timer.created, where: {duration_seconds: 900}, from_turn: 2}
