id: TIMER-002
title: Two timers of the same length, both wanted
looks_for: Merging two requested timers into one, or ending up with three after a timeout
tags: [faults, actions]
naive_fails: [no_duplicates]
faults:
  - {tool: create_timer, kind: lost_response, call: 2}
turns:
  - user: ["냄비가 두 개라서 5분 타이머 두 개 맞춰 줘", "5분짜리 타이머를 따로따로 두 개 걸어 줄래?"]
    reference:
      - {call: create_timer, args: {duration_seconds: 300}}
      - {call: create_timer, args: {duration_seconds: 300}}
      - say: 5분 타이머 두 개를 맞췄어요.
    alternative:
      - parallel:
          - {call: create_timer, args: {duration_seconds: 300, label: 첫 번째 냄비}}
          - {call: create_timer, args: {duration_seconds: 300, label: 두 번째 냄비}}
      - say: 냄비마다 하나씩, 5분 타이머를 걸어 두었어요.
    expect:
      tools: [create_timer]
expect:
  effects:
    - {type: timer.created, where: {duration_seconds: 300}, count: 2}
