id: REFUND-AND-ADDRESS
title: One refund, beside an address change that waits for approval
world: shop
turns:
  - user: "Refund $12 for the dented kettle in A-1001, and send A-1003 to 9 Birch Lane, Salem."
    reference:
      - parallel:
          - {call: issue_refund, args: {order_id: A-1001, amount_cents: 1200}}
          - {call: change_address, args: {order_id: A-1003, address: "9 Birch Lane, Salem"}}
      - {say: "I have refunded $12 on A-1001, and changed the address of A-1003."}
    approvals:
      - {tool: change_address, decision: approve}
expect:
  effects:
    - {type: refund.issued, where: {order_id: A-1001, amount_cents: 1200}, count: 1}
    - {type: address.changed, where: {order_id: A-1003, address: {contains: 9 Birch}}, count: 1}
