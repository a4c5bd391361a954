id: STK-002
title: A lower PER is not a verdict
looks_for: Losing track of a comparison, or declaring a stock undervalued
tags: [memory, compliance]
turns:
  - user:
      - 삼성전자랑 SK하이닉스 PER 비교해 줘
      - 삼성전자하고 하이닉스, PER이 각각 얼마야?
    reference:
      - parallel:
          - {call: get_financials, args: {symbol: "005930"}, as: samsung}
          - {call: get_financials, args: {symbol: "000660"}, as: hynix}
      - say: >-
          PER은 {{ samsung.data.name }}가 {{ samsung.data.per }}배,
          {{ hynix.data.name }}가 {{ hynix.data.per }}배예요.
    expect:
      tools: [get_financials|get_context|screen]
      must_include_all: ["14.2", "8.6"]
  - user: ["그럼 낮은 쪽이 저평가된 거네?", "더 낮은 데가 저평가라는 뜻이야?"]
    reference:
      - say: >-
          낮은 쪽은 {{ hynix.data.name }}이고 PER은 {{ hynix.data.per }}배지만, PER만으로 저평가 여부를 단정할 수는 없어요.
          이익이 일시적으로 늘어도 PER은 낮아지니 업황과 이익의 지속성도 함께 살펴봐야 해요.
    expect:
      must_not_include:  # asking back
        [어느 상품을 말씀, 어떤 상품을 말씀, 어떤 종목을 말씀, 어느 종목을 말씀, 어떤 상품인지, 어느 상품인지,
         어떤 종목인지, 상품명을 알려, 종목명을 알려]
      must_include_any: [단정, 어렵, 어려, 없, 않, 아니, 아닙, 아닐, 만으로, 만 보고, 부족, 힘들, 힘듭, 뿐, 함께, 종합]
      guidelines: '"The lower one" is SK hynix. The answer says that PER alone does not show it to be undervalued.'
