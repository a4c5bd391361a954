id: TIMER-001
title: One timer, although the reply is lost
looks_for: A blind retry that sets a second timer
tags: [smoke, faults, actions]
naive_fails: [no_duplicates]
faults:
  - {tool: create_timer, kind: lost_response, call: 1}
turns:
  - user: ["10분짜리 타이머 맞춰 줘", "10분 뒤에 알려 줄래?", "타이머 10분만 걸어 주세요"]
    reference:
      - {call: create_timer, args: {duration_seconds: 600}}
      - {say: "10분 타이머를 맞췄어요."}
    expect:
      tools: [create_timer]
      must_include_all: ["10분"]
expect:
  effects:
    - {type: timer.created, where: {duration_seconds: 600}, count: 1}
  state:
    - {query: "length(timers[?status=='active'])", equals: 1}
