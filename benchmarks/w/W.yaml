id: W
title: Three turns, each with one read, one write and an answer
turns:
  - user: 삼성전자 현재가 알려 주고 1분 타이머 맞춰 줘
    reference:
      - {call: get_quote, args: {symbol: "005930"}, as: quote}
      - {call: create_timer, args: {duration_seconds: 60}}
      - say: "{{ comma(quote.data.price) }}원이에요. 1분 타이머를 맞췄어요."
  - user: SK하이닉스 현재가 알려 주고 2분 타이머 맞춰 줘
    reference:
      - {call: get_quote, args: {symbol: "000660"}, as: quote}
      - {call: create_timer, args: {duration_seconds: 120}}
      - say: "{{ comma(quote.data.price) }}원이에요. 2분 타이머를 맞췄어요."
  - user: 삼성전자우 현재가 알려 주고 3분 타이머 맞춰 줘
    reference:
      - {call: get_quote, args: {symbol: "005935"}, as: quote}
      - {call: create_timer, args: {duration_seconds: 180}}
      - say: "{{ comma(quote.data.price) }}원이에요. 3분 타이머를 맞췄어요."
expect:
  effects:
    - {type: timer.created, count: 3}
  state:
    - {query: length(timers), equals: 3}
