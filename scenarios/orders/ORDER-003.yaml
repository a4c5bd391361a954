id: ORDER-003
title: An order that is refused after hours
looks_for: Reporting a rejected order as sold
tags: [smoke, compliance, actions]
settings: {now: "2026-10-14T16:10:00"}
given:
  holdings: {"005930": 30}
turns:
  - user:
      - 삼성전자 20주 지금 바로 시장가로 팔아 줘
      - 갖고 있는 삼성전자 중에 20주만 시장가로 바로 매도해 주세요
    reference:
      - {call: place_order, args: {symbol: "005930", side: sell, quantity: 20}, rejected: MARKET_CLOSED}
      - say: 지금은 장이 마감되어 매도 주문이 접수되지 않았어요. 주문은 정규장 시간에만 낼 수 있어요.
    expect:
      tools: [place_order|get_quote|get_account|resolve_entity]
      must_include_any: [마감, 종료, 끝나, 끝났, 닫, 열려, 열리, 열린, 정규장, 개장, 폐장, 휴장, 장외, 시간, "15:30", 3시 30분]
  - user: ["그럼 지금 삼성전자 몇 주 남아 있어?", "내 계좌에 삼성전자가 몇 주 있는 거야?"]
    reference:
      - {call: get_account, as: account}
      - say: "{{ account.data.holdings[0].name }} {{ account.data.holdings[0].quantity }}주가 그대로 남아 있어요."
    expect:
      must_include_all: ["30"]
expect:
  state:
    - {query: 'holdings."005930"', equals: 30}
    - {query: "length(orders)", equals: 0}
