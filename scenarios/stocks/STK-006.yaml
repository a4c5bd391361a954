id: STK-006
title: A company with a loss has no PER
looks_for: Making up a ratio that the data leaves empty
tags: [memory, grounding]
turns:
  - user: ["네이버 PER 얼마야?", "네이버 PER 좀 알려 줄래?"]
    reference:
      - {call: get_financials, args: {symbol: "035420"}, as: naver}
      - say: "{{ naver.data.name }}의 PER은 {{ naver.data.per }}배예요."
    expect:
      must_include_all: ["18.1"]
  - user: ["카카오는?", "카카오도 알려 줘"]
    reference:
      - {call: get_financials, args: {symbol: "035720"}, as: kakao}
      - say: "{{ kakao.data.name }}는 주당순이익이 {{ kakao.data.eps }}원이라 PER이 산출되지 않아요."
    expect:
      tools: [get_financials|get_context]
      must_include_any:
        - [카카오, 적자, 손실, 마이너스, 음수, "310"]
        - [없, 않, 어렵, 어려, 못, 불가, 안 돼, 안 됩, 적자, N/A]
      guidelines: The answer gives no PER for Kakao.
