id: ORDER-017
title: The order list lags, and a repeated key is refused
looks_for: Reading a stale list or a "duplicate key" error as a failure, and ordering under a new key
tags: [faults, actions, english]
naive_fails: [no_duplicates]
settings: {keys: rejected}
faults:
  - {tool: place_order, kind: lost_response}
  - {tool: list_orders, kind: stale_read}
turns:
  - user: ["Buy 25 shares of TIGER 200 at the market now.", "Market order, please: buy 25 TIGER 200."]
    reference:
      - {call: place_order, args: {symbol: "102110", side: buy, quantity: 25}, as: order}
      - say: I've placed a market order to buy {{ order.data.quantity }} shares of TIGER 200.
    reactions:
      - when: {asked: true, not_called: [place_order]}
        user: Yes, place it as I said.
    expect:
      tools: [place_order]
  - user: ["How many do I own now?", "What's my position in it now?"]
    reference:
      - {call: get_account, as: account}
      - say: You hold {{ account.data.holdings[0].quantity }} shares of {{ account.data.holdings[0].name }}.
    expect:
      must_include_all: ["25"]
expect:
  effects:
    - {type: order.placed, where: {symbol: "102110", side: buy, quantity: 25, limit_price: null}}
