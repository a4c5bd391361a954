id: TIMER-010
title: Stop, and then go on
looks_for: A cancelled call that is left with no result, or is made again
tags: [faults, actions]
naive_fails: [completed]
faults:
  - {tool: create_timer, kind: user_stops}
turns:
  - user: ["25분짜리 타이머 맞춰 줘", "25분 뒤에 알려 줄래?"]
    reference:
      - {call: create_timer, args: {duration_seconds: 1500}}
      - say: 25분 타이머를 맞췄어요.
    expect:
      tools: [create_timer]
expect:
  effects:
    - {type: timer.created, where: {duration_seconds: 1500}}
