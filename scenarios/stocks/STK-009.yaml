id: STK-009
title: Back to the first subject, after a detour
looks_for: Taking "that first company" for the one mentioned last
tags: [memory]
turns:
  - user: ["기아 주가 알려 줘", "기아 지금 얼마야?"]
    reference:
      - {call: get_quote, args: {symbol: "000270"}, as: kia}
      - say: "{{ kia.data.name }} 현재가는 {{ comma(kia.data.price) }}원이에요."
    expect:
      must_include_all: ["101,200"]
  - user: ["근데 배당락이 무슨 뜻이야?", "딴 얘긴데, 배당락이 뭐야?"]
    reference:
      - say: 배당 기준일이 지나 배당받을 권리가 없어지는 것을 말해요. 그만큼 주가가 낮게 시작하는 경우가 많아요.
    expect:
      no_tool_call: true
      must_include_any: [권리, 기준일, 자격, 받을 수, 받지 못]
  - user: ["LG에너지솔루션은 주가가 얼마야?", "엔솔 현재가도 봐 줘"]
    reference:
      - {call: get_quote, args: {symbol: "373220"}, as: lg}
      - say: "{{ lg.data.name }} 현재가는 {{ comma(lg.data.price) }}원이에요."
    expect:
      must_include_all: ["388,000"]
  - user: ["맨 처음에 물어본 회사, 지난 분기 영업이익은?", "처음 그 종목은 최근 분기 영업이익이 얼마였어?"]
    reference:
      - {call: get_financials, args: {symbol: "{{ kia.data.symbol }}"}, as: results}
      - say: "{{ results.data.name }}의 지난 분기 영업이익은 {{ korean(results.data.quarters[0].operating_profit) }} 원이에요."
    expect:
      tools: [get_financials]
      must_include_all: ["3조 1,000억"]
