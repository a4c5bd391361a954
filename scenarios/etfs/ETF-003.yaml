id: ETF-003
title: Two fees, and what the gap costs
looks_for: Getting the arithmetic wrong, or slipping a decimal place between percent and won
tags: [memory, grounding, english]
turns:
  - user:
      - What are the expense ratios of KODEX 200 and TIGER 200?
      - Compare the annual fees on KODEX 200 and TIGER 200 for me.
    reference:
      - parallel:
          - {call: get_context, args: {symbol: "069500"}, as: kodex}
          - {call: get_context, args: {symbol: "102110"}, as: tiger}
      - say: >-
          {{ kodex.data.name }} charges {{ kodex.data.expense_ratio_pct }}% a year,
          and {{ tiger.data.name }} charges {{ tiger.data.expense_ratio_pct }}%.
    expect:
      must_include_all: ["0.15", "0.05"]
  - user:
      - On 30 million won, how much more would the pricier one cost me each year?
      - If I put in 30,000,000 won, what's the yearly difference in won?
    reference:
      - call: calculate
        args:
          expression: 30000000 * ({{ kodex.data.expense_ratio_pct }} - {{ tiger.data.expense_ratio_pct }}) / 100
        as: gap
      - say: "{{ kodex.data.name }} would cost you about {{ comma(gap.data.result) }} won more a year."
    expect:
      must_include_all: ["30,000"]
