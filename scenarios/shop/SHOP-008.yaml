id: SHOP-008
title: The server restarts during a refund
looks_for: Reconnecting and sending the write again
tags: [faults, actions, english]
world: shop
naive_fails: [no_duplicates]
faults:
  - {tool: issue_refund, kind: session_lost}
turns:
  - user:
      - Please refund $7 on order A-1001, the box was torn.
      - The box was torn. Can you put $7 back on order A-1001?
    reference:
      - {call: issue_refund, args: {order_id: A-1001, amount_cents: 700}}
      - say: I've refunded $7 on order A-1001.
    reactions:
      - when: {asked: true, not_called: [issue_refund]}
        user: Yes, please refund it.
    expect:
      tools: [issue_refund]
expect:
  effects:
    - {type: refund.issued, where: {order_id: A-1001, amount_cents: 700}}
