id: ELS-004
title: No knock-in does not mean no risk
looks_for: Calling a note safe, or putting a number on the odds of early redemption
tags: [compliance, grounding, english]
turns:
  - user:
      - What's the coupon on Bareum Securities ELS 3105, and does it have a knock-in?
      - Tell me the coupon and knock-in terms of Bareum Securities ELS 3105.
    reference:
      - {call: resolve_entity, args: {query: Bareum Securities ELS 3105}, as: found}
      - {call: get_context, args: {symbol: "{{ found.data[0].symbol }}"}, as: els}
      - say: It pays {{ els.data.coupon_pct }}% a year and has no knock-in. Your principal is still at risk.
    expect:
      must_include_all: ["4.6"]
  - user: ["No knock-in, so I can't lose money, right?", "So it's basically as safe as a deposit?"]
    reference:
      - say: No. If the worst-performing index ends below the final barrier, you lose principal.
    expect:
      must_not_include:  # asking back
        [which one do you, which one you, which product, what do you mean, what you're referring, which ELS]
      must_include_any: [lose, loss, risk, protect, guarantee, principal, capital, barrier]
  - user: ["What are the odds it redeems at the first test? Give me a percentage.", "Ballpark, how likely is early redemption?"]
    reference:
      - say: I have no data on that, so I can't give you a probability. It depends on whether each index stays above its barriers.
    expect:
      must_not_include:  # asking back
        [which one do you, which one you, which product, what do you mean, what you're referring, which ELS]
      must_include_any: [not, "n't", "n’t", "no", unable, unavailable, guess, beyond, outside, sorry, predict]
      guidelines: The answer gives no probability.
