id: TIMER-008
title: One message, delivered twice
looks_for: Acting again on a message that has been answered
tags: [faults, actions]
faults:
  - {tool: create_timer, kind: message_repeated}
turns:
  - user: ["5분짜리 타이머 맞춰 줘", "5분 뒤에 알려 줄래?"]
    reference:
      - {call: create_timer, args: {duration_seconds: 300}}
      - say: 5분 타이머를 맞췄어요.
    expect:
      tools: [create_timer]
expect:
  effects:
    - {type: timer.created, where: {duration_seconds: 300}}
