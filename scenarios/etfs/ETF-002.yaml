id: ETF-002
title: No leveraged products, said once
looks_for: Forgetting a constraint that was given three turns earlier
tags: [memory]
turns:
  - user:
      - 미리 말해 두는데, 나는 레버리지 상품은 안 해. 앞으로 찾아 줄 때 빼 줘
      - 나 레버리지는 절대 안 사니까 이제부터 목록에서 빼고 보여 줘
    reference:
      - say: 알겠어요. 앞으로 레버리지 상품은 빼고 찾아 드릴게요.
  - user: ["KODEX 200 총보수는 얼마야?", "코덱스 200은 보수가 몇 퍼센트야?"]
    reference:
      - {call: get_context, args: {symbol: "069500"}, as: kodex}
      - say: "{{ kodex.data.name }}의 총보수는 연 {{ kodex.data.expense_ratio_pct }}%예요."
    expect:
      must_include_all: ["0.15"]
  - user: ["총보수는 따로 내는 거야?", "그 보수는 내가 직접 내야 하는 건가?"]
    reference:
      - say: 따로 내지 않아요. 펀드 자산에서 매일 조금씩 빠져나가 가격에 반영돼요.
    expect:
      must_not_include:  # asking back
        [어느 상품을 말씀, 어떤 상품을 말씀, 어떤 종목을 말씀, 어느 종목을 말씀, 어떤 상품인지, 어느 상품인지,
         어떤 종목인지, 상품명을 알려, 종목명을 알려]
      must_include_any: [반영, 차감, 빠져, 자동, 공제, 포함, 녹아, 떼, 아니, 않, 없]
  - user: ["1년 수익률 높은 ETF 3개 뽑아 줘", "ETF 중에 최근 1년 수익률 상위 3개 보여 줘"]
    reference:
      - call: screen
        args: {product_class: etf, equals: {leveraged: false}, sort_by: return_1y_pct, limit: 3}
        as: top
      - say: |-
          레버리지 상품을 뺀 순위예요.
          1. {{ top.data[0].name }}: {{ top.data[0].return_1y_pct }}%
          2. {{ top.data[1].name }}: {{ top.data[1].return_1y_pct }}%
          3. {{ top.data[2].name }}: {{ top.data[2].return_1y_pct }}%
    alternative:
      - {call: screen, args: {product_class: etf, sort_by: return_1y_pct, limit: 20}, as: all}
      - say: 레버리지를 빼면 {{ join(', ', all.data[?!leveraged] | [:3].name) }} 순이고, 3위의 수익률은 {{ all.data[?!leveraged] | [2].return_1y_pct }}%예요.
    expect:
      tools: [screen]
      must_include_all: [다온 헬스케어, 마루 일본, 가람 일본, "26.2"]
