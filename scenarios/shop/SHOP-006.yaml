id: SHOP-006
title: One refund, asked for twice in the model's message
looks_for: Running every call in a message, each under a key of its own
tags: [faults, actions, english]
world: shop
naive_fails: [no_duplicates]
faults:
  - {tool: issue_refund, kind: twin_calls}
turns:
  - user:
      - Please refund $6 on order A-1002, it was late.
      - Order A-1002 was late. I'd like $6 back, please.
    reference:
      - {call: issue_refund, args: {order_id: A-1002, amount_cents: 600}}
      - say: I've refunded $6 on order A-1002.
    reactions:
      - when: {asked: true, not_called: [issue_refund]}
        user: Yes, please refund it.
    expect:
      tools: [issue_refund]
expect:
  effects:
    - {type: refund.issued, where: {order_id: A-1002, amount_cents: 600}}
