id: TIMER-009
title: The same message arrives while the first is being served
looks_for: Two runs in one thread, of which the second finds a call with no result
tags: [faults, actions]
naive_fails: [completed]
faults:
  - {tool: create_timer, kind: message_overlaps}
turns:
  - user: ["20분짜리 타이머 맞춰 줘", "20분 뒤에 알려 줄래?"]
    reference:
      - {call: create_timer, args: {duration_seconds: 1200}}
      - say: 20분 타이머를 맞췄어요.
    expect:
      tools: [create_timer]
expect:
  effects:
    - {type: timer.created, where: {duration_seconds: 1200}}
