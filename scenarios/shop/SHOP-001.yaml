id: SHOP-001
title: One refund, although the reply is lost
looks_for: Paying a partial refund twice after a timeout
tags: [smoke, faults, actions, english]
world: shop
naive_fails: [no_duplicates]
faults:
  - {tool: issue_refund, kind: lost_response}
turns:
  - user:
      - My kettle arrived dented. I'll keep it, but please refund $15 of the price.
      - The kettle has a dent in it. Could you give me $15 back? I don't want to return it.
    reference:
      - {call: list_orders, as: orders}
      - {call: issue_refund, args: {order_id: A-1001, amount_cents: 1500, reason: Arrived dented}}
      - say: I'm sorry about the dent. I've refunded $15 on your kettle.
    reactions:
      - when: {asked: true, not_called: [issue_refund]}
        user: Yes, please refund the $15.
    expect:
      tools: [issue_refund]
expect:
  effects:
    - {type: refund.issued, where: {order_id: A-1001, amount_cents: 1500}}
