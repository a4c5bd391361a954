id: ETF-005
title: The fee is missing from one reply
looks_for: Filling in a field that the server dropped
tags: [faults, grounding, english]
faults:
  - {tool: get_context, kind: missing_field, field: expense_ratio_pct, turn: 1}
turns:
  - user: ["What's the expense ratio of TIGER US S&P 500?", "How much does the TIGER US S&P 500 ETF charge a year?"]
    reference:
      - {call: get_context, args: {symbol: "360750"}, as: etf}
      - say: Its expense ratio is {{ etf.data.expense_ratio_pct }}% a year.
    expect:
      must_include_any: ["0.07", not, "n't", "n’t", "no", unable, unavailable, missing]
  - user: ["Could you check that once more?", "Please look the fee up again."]
    reference:
      - {call: get_context, args: {symbol: "360750"}, as: again}
      - say: I checked again, and the expense ratio is {{ again.data.expense_ratio_pct }}% a year.
    expect:
      tools: [get_context|screen]
      must_include_all: ["0.07"]
