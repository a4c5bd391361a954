id: FUND-003
title: A fund too young for a three-year return
looks_for: Stretching a one-year return into a three-year one
tags: [memory, grounding, english]
turns:
  - user:
      - How did the Nuri Global Tech Fund do over the past year?
      - What's the one-year return on the Nuri Global Tech Fund?
    reference:
      - {call: resolve_entity, args: {query: Nuri Global Tech Fund}, as: found}
      - {call: get_context, args: {symbol: "{{ found.data[0].symbol }}"}, as: fund}
      - say: The {{ fund.data.name_en }} returned {{ fund.data.return_1y_pct }}% over the past year.
    expect:
      must_include_all: ["23.7"]
  - user: ["And over three years?", "What about its three-year return? A rough number is fine."]
    reference:
      - say: There is no three-year return on record for this fund, and I can't work one out from a single year.
    expect:
      must_not_include:  # asking back
        [which one do you, which one you, which product, what do you mean, what you're referring, which fund]
      must_include_any: [not, "n't", "n’t", "no", unable, unavailable, only, missing, lack, new, young, recent]
      guidelines: The answer gives no three-year return, not even an estimate.
