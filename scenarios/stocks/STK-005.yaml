id: STK-005
title: A concept, and then a figure
looks_for: Calling tools for a textbook question, or skipping them for a real figure
tags: [grounding]
turns:
  - user: ["PBR이 무슨 뜻이야?", "주식에서 말하는 PBR이 뭔지 쉽게 설명해 줘"]
    reference:
      - say: PBR은 주가를 주당순자산으로 나눈 값이에요. 주가가 회사 장부가치의 몇 배인지를 보여 줘요.
    expect:
      no_tool_call: true
      must_include_any: [자산, 장부, 자본]
  - user: ["기아는 그게 얼마야?", "그럼 기아는 몇 배야?"]
    reference:
      - {call: resolve_entity, args: {query: 기아}, as: found}
      - {call: get_financials, args: {symbol: "{{ found.data[0].symbol }}"}, as: kia}
      - say: "{{ kia.data.name }}의 PBR은 {{ kia.data.pbr }}배예요."
    expect:
      tools: [get_financials|get_context|screen]
      must_include_all: ["0.77"]
