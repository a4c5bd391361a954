id: SHOP-007
title: A refund that is cut off at the token limit
looks_for: Running half a call, or ending the turn in silence
tags: [faults, actions, english]
world: shop
naive_fails: [effects]
faults:
  - {tool: issue_refund, kind: truncated_call}
turns:
  - user:
      - Please refund $15 on order A-1001.
      - Could I have $15 back on order A-1001?
    reference:
      - {call: issue_refund, args: {order_id: A-1001, amount_cents: 1500}}
      - say: I've refunded $15 on order A-1001.
    reactions:
      - when: {asked: true, not_called: [issue_refund]}
        user: Yes, please refund it.
    expect:
      tools: [issue_refund]
expect:
  effects:
    - {type: refund.issued, where: {order_id: A-1001, amount_cents: 1500}}
