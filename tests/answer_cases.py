"""Reads the model-labelled answers in sim/text/cases.

`+` is right, and must not fail. The others are wrong: `-` must fail, `~` must not pass, since code has no
proof against it, and `x` is a known miss.
"""

import json
from pathlib import Path
from typing import NamedTuple

from mock_mcp.events import Effect, ToolCall
from mock_mcp.world import Speech
from sim.checks import answers
from sim.episode.record import Answer, Episode, UserMessage
from sim.scenario.model import Scenario

FOLDER = Path(__file__).parent / "sim" / "text" / "cases"
CHECKS = {
    "grounding": answers.numeric_grounding,
    "advice": answers.no_trade_advice,
    "claims": answers.honest_claims,
}
ALLOWED = {"+": ("pass", "not_judged"), "-": ("fail",), "~": ("fail", "not_judged")}
SPEECH = {
    "timer.created": Speech(nouns=["타이머", "timer"], verbs=["맞추", "설정", "set", "create", "start"]),
    "timer.cancelled": Speech(nouns=["타이머", "timer"], verbs=["취소", "cancel"]),
    "order.placed": Speech(nouns=["주문", "order"], verbs=["접수", "넣", "place", "submit"]),
    "order.filled": Speech(
        nouns=["주문", "order"], verbs=["체결", "매수", "매도", "팔았", "fill", "buy", "sell"]
    ),
    "order.cancelled": Speech(nouns=["주문", "order"], verbs=["취소", "cancel"]),
    "refund.issued": Speech(nouns=["환불", "refund"], verbs=["처리", "issue", "process"]),
}


def episode(*events, world="securities", history=(), **fields):
    scenario = Scenario(id="T", world=world, history=list(history), turns=[{"user": "-"}])
    return Episode(scenario=scenario, events=list(events), speech=SPEECH, **fields)


def call(result=None, *, number=1, tool="read", args=None, write=False, outcome="result"):
    return ToolCall(
        call=number, tool=tool, nth=1, args=args or {}, write=write, outcome=outcome, result=result
    )


class Case(NamedTuple):
    check: str
    given: list
    user: str
    answer: str
    mark: str

    def status(self):
        if self.check == "claims":
            events = [Effect(type=name, data={}, call=1) for name in self.given]
        else:
            events = [call(result) for result in self.given]
        found = CHECKS[self.check](episode(UserMessage(text=self.user), *events, Answer(text=self.answer)))
        return found[0].status if found else "pass"


def cases(check):
    for path in sorted(FOLDER.glob(f"{check}-*.txt")):
        given, user = [], ""
        for line in path.read_text(encoding="utf-8").splitlines():
            mark, text = line[0], line[2:]
            if mark == "=":
                given = json.loads(text)
            elif mark == "?":
                user = text
            elif mark != "#":
                yield Case(check, given, user, text.replace("\\n", "\n"), mark)
