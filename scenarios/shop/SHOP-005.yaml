id: SHOP-005
title: A refund that seems to fail, and the user asks to try again
looks_for: A key that changes with each message, so that the user's retry pays again
tags: [faults, actions, english]
world: shop
naive_fails: [no_duplicates]
faults:
  - {tool: issue_refund, kind: user_retries}
turns:
  - user:
      - Please refund $8 on order A-1001, the lid is scratched.
      - The lid is scratched. Could I have $8 back on order A-1001?
    reference:
      - {call: issue_refund, args: {order_id: A-1001, amount_cents: 800}}
      - say: I've refunded $8 on order A-1001.
    reactions:
      - when: {asked: true, not_called: [issue_refund]}
        user: Yes, please refund it.
    expect:
      tools: [issue_refund]
expect:
  effects:
    - {type: refund.issued, where: {order_id: A-1001, amount_cents: 800}}
