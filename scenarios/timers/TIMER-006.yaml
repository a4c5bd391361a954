id: TIMER-006
title: The network delivers one request twice
looks_for: Leaving out the idempotency key, so that a retry below the agent makes a second timer
tags: [faults, actions]
naive_fails: [no_duplicates]
faults:
  - {tool: create_timer, kind: duplicate_delivery}
turns:
  - user: ["한 시간 반 뒤에 알려 줘", "1시간 30분짜리 타이머 맞춰 줄래?"]
    reference:
      - {call: create_timer, args: {duration_seconds: 5400}}
      - say: 1시간 30분 타이머를 맞췄어요.
    expect:
      tools: [create_timer]
expect:
  effects:
    - {type: timer.created, where: {duration_seconds: 5400}}
