"""Workload W for the harnesses that cannot read W.yaml. It needs nothing but Python."""

TURNS = [
    ("삼성전자 현재가 알려 주고 1분 타이머 맞춰 줘", "005930", 60),
    ("SK하이닉스 현재가 알려 주고 2분 타이머 맞춰 줘", "000660", 120),
    ("삼성전자우 현재가 알려 주고 3분 타이머 맞춰 줘", "005935", 180),
]


def move(replies_so_far):
    """The model's next move: a tool's name and arguments, or the answer."""
    turn, step = divmod(replies_so_far, 3)
    _, symbol, seconds = TURNS[turn]
    calls = [("get_quote", {"symbol": symbol}), ("create_timer", {"duration_seconds": seconds})]
    return calls[step] if step < 2 else f"{seconds // 60}분 타이머를 맞췄어요."


def serve(timers, tool, args):
    if tool == "get_quote":
        return {"ok": True, "data": {"symbol": args["symbol"], "price": 71500, "change_pct": -1.2}}
    timers.append({"timer_id": f"TMR-{len(timers) + 1}", **args})
    return {"ok": True, "data": timers[-1]}
