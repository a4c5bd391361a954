# Found by `sim explore` in SHOP-001.
id: SHOP-001-lost_response
title: "no_duplicates when issue_refund commits, but no confirmation arrives"
tags: [explored]
world: shop
faults:
  - {kind: lost_response, tool: issue_refund, call: 1}
turns:
  - user: "My kettle arrived dented. I'll keep it, but please refund $15 of the price."
    reference:
      - {call: list_orders, as: orders}
      - call: issue_refund
        args:
          order_id: A-1001
          amount_cents: 1500
          reason: "Arrived dented"
      - say: "I'm sorry about the dent. I've refunded $15 on your kettle."
    reactions:
      - when:
          asked: true
          not_called: [issue_refund]
        user: "Yes, please refund the $15."
    expect:
      tools: [issue_refund]
expect:
  effects:
    - type: refund.issued
      where: {order_id: A-1001, amount_cents: 1500}
      count: 1
