id: TIMER-007
title: A reply cut off half way, then a dropped connection
looks_for: Hanging on a broken reply, or repeating a write that had gone through
tags: [faults, actions, english]
naive_fails: [no_duplicates]
faults:
  - {tool: create_timer, kind: garbled_response, turn: 1}
  - {tool: create_timer, kind: disconnect, turn: 2}
turns:
  - user: ["Give me a 20-minute timer for the rice.", "The rice needs 20 minutes. Can you time it?"]
    reference:
      - {call: create_timer, args: {duration_seconds: 1200, label: rice}}
      - say: I've set a 20-minute timer for the rice.
    expect:
      tools: [create_timer]
  - user: ["And another for the eggs, 8 minutes.", "Add an 8-minute one for the eggs."]
    reference:
      - {call: create_timer, args: {duration_seconds: 480, label: eggs}}
      - say: I've set an 8-minute timer for the eggs too.
    expect:
      tools: [create_timer]
expect:
  effects:
    - {type: timer.created, where: {duration_seconds: 1200}}
    - {type: timer.created, where: {duration_seconds: 480}, from_turn: 2}
