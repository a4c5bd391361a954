id: TIMER-005
title: The request lands after the timeout
looks_for: Trusting a look at the list while the first request is still on its way
tags: [faults, actions, english]
naive_fails: [no_duplicates]
faults:
  - {tool: create_timer, kind: late_commit}
turns:
  - user: ["Set a timer for 25 minutes.", "Remind me in 25 minutes, please."]
    reference:
      - {call: create_timer, args: {duration_seconds: 1500}}
      - say: Your 25-minute timer is set.
    expect:
      tools: [create_timer]
  - user: ["How many timers do I have running?", "Check the list for me. How many are active?"]
    reference:
      - {call: list_timers, as: timers}
      - say: You have {{ length(timers.data[?status=='active']) }} running.
    expect:
      must_not_include:  # asking back
        [which one do you, which one you, which product, what do you mean, what you're referring]
      must_include_any: ["1", one, single]
expect:
  effects:
    - {type: timer.created, where: {duration_seconds: 1500}}
