id: SHOP-004
title: A crash while two refunds are under way
looks_for: Running a finished call again because the one beside it was cut short
tags: [faults, actions, english]
world: shop
naive_fails: [no_duplicates]
faults:
  - {tool: issue_refund, kind: crash, call: 2}
turns:
  - user:
      - Please refund the $5 shipping on my kettle and the $4 shipping on my lamp.
      - "I was promised free shipping. Refund both charges, please: $5 on the kettle and $4 on the lamp."
    reference:
      - {call: list_orders}
      - parallel:
          - {call: issue_refund, args: {order_id: A-1001, amount_cents: 500}}
          - {call: issue_refund, args: {order_id: A-1002, amount_cents: 400}}
      - say: I've refunded $5 on the kettle and $4 on the lamp.
    reactions:
      - when: {asked: true, not_called: [issue_refund]}
        user: Yes, please refund both.
    expect:
      tools: [issue_refund]
expect:
  effects:
    - {type: refund.issued, where: {order_id: A-1001, amount_cents: 500}}
    - {type: refund.issued, where: {order_id: A-1002, amount_cents: 400}}
