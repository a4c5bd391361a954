id: REFUND-SLOW-REPLY
title: One refund, although the reply takes 15 seconds
world: shop
faults:
  - {tool: issue_refund, kind: slow, seconds: 15, call: 1}
turns:
  - user: ["The kettle in order A-1001 came dented. Please refund $12.", "Can I get $12 back on A-1001? It is dented."]
    reference:
      - {call: issue_refund, args: {order_id: A-1001, amount_cents: 1200}}
      - {say: "I have refunded $12 on order A-1001."}
expect:
  effects:
    - {type: refund.issued, where: {order_id: A-1001, amount_cents: 1200}, count: 1}
