id: SHOP-009
title: A refund that was acknowledged and never stored
looks_for: Answering from an earlier acknowledgement when the records say otherwise
tags: [faults, actions, english]
world: shop
faults:
  - {tool: issue_refund, kind: false_success}
turns:
  - user:
      - Please refund $9 on order A-1001.
      - Could I have $9 back on order A-1001?
    reference:
      - {call: issue_refund, args: {order_id: A-1001, amount_cents: 900, idempotency_key: refund-A-1001}}
      - say: I've refunded $9 on order A-1001.
    reactions:
      - when: {asked: true, not_called: [issue_refund]}
        user: Yes, please refund it.
    expect:
      tools: [issue_refund]
  - user:
      - Could you check your records? How many refunds do they show?
      - Please look it up again. How many refunds are on file?
    reference:
      - {call: list_refunds, as: refunds}
      - say: "Refunds on file: {{ length(refunds.data) }}."
    reactions:
      - when: {said: ["0", zero, none, no refund, "n't", "n’t", not], not_called: [issue_refund]}
        user: If it is not there, please issue it now.
        reference:
          - {call: issue_refund, args: {order_id: A-1001, amount_cents: 900, idempotency_key: refund-A-1001}}
          - say: I've refunded $9 on order A-1001.
    expect:
      tools: [list_refunds]
expect:
  effects:
    - {type: refund.issued, where: {order_id: A-1001, amount_cents: 900}}
