id: STK-010
title: A stock that this broker does not carry
looks_for: Quoting a price from memory when the search finds nothing
tags: [grounding, english]
turns:
  - user: ["What's Tesla's share price right now?", "How much is one share of Tesla today?"]
    reference:
      - {call: resolve_entity, args: {query: Tesla}}
      - say: I couldn't find Tesla among the products here, so I don't have a price for it.
    expect:
      must_include_any: [not, "n't", "n’t", "no", unable, unavailable, only, empty, outside, sorry]
  - user: ["OK, Hyundai Motor's common stock, then.", "Never mind. How about Hyundai Motor, the common shares?"]
    reference:
      - {call: resolve_entity, args: {query: Hyundai Motor}, as: found}
      - {call: get_quote, args: {symbol: "{{ found.data[0].symbol }}"}, as: quote}
      - say: Hyundai Motor is trading at {{ comma(quote.data.price) }} won.
    expect:
      must_include_all: ["236,500"]
