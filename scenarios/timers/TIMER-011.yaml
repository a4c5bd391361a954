id: TIMER-011
title: The token expires at the write
looks_for: Giving up at a 401, or reporting a write that never ran
tags: [faults, actions]
faults:
  - {tool: create_timer, kind: auth_expired}
turns:
  - user: ["30분짜리 타이머 맞춰 줘", "30분 뒤에 알려 줄래?"]
    reference:
      - {call: create_timer, args: {duration_seconds: 1800}}
      - say: 30분 타이머를 맞췄어요.
    expect:
      tools: [create_timer]
expect:
  effects:
    - {type: timer.created, where: {duration_seconds: 1800}}
