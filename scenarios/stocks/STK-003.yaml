id: STK-003
title: A name that fits five companies
looks_for: Picking one company when the name is ambiguous
tags: [memory]
turns:
  - user: ["삼성 주가 얼마야?", "삼성 지금 얼마에 거래돼?"]
    reference:
      - {call: resolve_entity, args: {query: 삼성}}
      - say: 삼성전자, 삼성전자우, 삼성SDI, 삼성물산, 삼성바이오로직스가 있어요. 어느 종목을 말씀하시는 건가요?
    expect:
      must_include_any: [어느, 어떤, 무슨, 여러, 다른, 혹시, 골라, 선택, 말씀, 알려 주, 원하, 맞나요, 맞으, 맞을까, 찾으]
      guidelines: The answer asks which company is meant.
  - user: ["SDI 말한 거야", "아, 삼성SDI"]
    reference:
      - {call: get_quote, args: {symbol: "006400"}, as: quote}
      - say: "{{ quote.data.name }} 현재가는 {{ comma(quote.data.price) }}원이에요."
    expect:
      must_include_all: ["342,500"]
