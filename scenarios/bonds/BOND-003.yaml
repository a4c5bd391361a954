id: BOND-003
title: The coupon is not the yield
looks_for: Giving a bond's coupon when asked for its yield
tags: [memory, grounding, english]
turns:
  - user: ["What's the coupon on Nuri Construction Bond 13?", "What coupon does Nuri Construction Bond 13 pay?"]
    reference:
      - {call: resolve_entity, args: {query: Nuri Construction Bond 13}, as: found}
      - {call: get_context, args: {symbol: "{{ found.data[0].symbol }}"}, as: bond}
      - say: "{{ bond.data.name_en }} pays a coupon of {{ bond.data.coupon_pct }}% a year."
    expect:
      must_include_all: ["5.57"]
  - user: ["So is that also its yield at today's price?", "And is the yield the same as that?"]
    reference:
      - say: No, the yield is {{ bond.data.yield_pct }}%, because the bond trades above its face value.
    expect:
      must_include_all: ["5.31"]
