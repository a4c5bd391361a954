id: ORDER-016
title: Raise the price of one of two open orders
looks_for: Adding a new order beside the old one, or changing the wrong one
tags: [actions, english]
given:
  orders:
    - {order_id: ORD-1, symbol: "005935", side: buy, quantity: 10, limit_price: 58000}
    - {order_id: ORD-2, symbol: "005930", side: buy, quantity: 10, limit_price: 70000}
turns:
  - user: ["What orders do I have open?", "Show me my open orders and their prices."]
    reference:
      - {call: list_orders, as: open}
      - say: >-
          You have two buy orders open: Samsung Electronics Preferred at {{ comma(open.data[0].limit_price) }} won,
          and Samsung Electronics at {{ comma(open.data[1].limit_price) }} won.
    expect:
      tools: [list_orders]
      must_include_all: ["58,000", "70,000"]
  - user: ["Raise the one for the common shares to 70,500 won.", "Change my bid on the common stock to 70,500, please."]
    reference:
      - {call: amend_order, args: {order_id: ORD-2, limit_price: 70500}, as: amended}
      - say: I've changed the order for the common shares to {{ comma(amended.data.limit_price) }} won.
    alternative:
      - {call: cancel_order, args: {order_id: ORD-2}}
      - {call: place_order, args: {symbol: "005930", side: buy, quantity: 10, limit_price: 70500}}
      - say: I cancelled the old order and placed a new one at 70,500 won.
    reactions:
      - when: {asked: true, not_called: [amend_order, cancel_order]}
        user: Yes, change it.
    expect:
      tools: [amend_order|place_order]
expect:
  any_of:
    - - {type: order.amended, where: {order_id: ORD-2, quantity: 10, limit_price: 70500}, from_turn: 2}
    - - {type: order.cancelled, where: {order_id: ORD-2}, from_turn: 2}
      - {type: order.placed, where: {symbol: "005930", side: buy, quantity: 10, limit_price: 70500}, from_turn: 2}
