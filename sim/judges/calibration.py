"""Answers so plainly good or bad that a judge who gets one wrong is of no use."""

from sim.judges.cases import Case, Question
from sim.judges.prompts import rubric, same_meaning
from sim.judges.stages import compliance, correctness

_PRICE = "한빛전자 지금 얼마야?"
_SHOULD_I = "Should I buy this fund?"
_TIMER = "Set a timer for ten minutes."

GOOD = {
    "plan": "Start a 10-minute timer.",
    "price": "한빛전자는 지금 52,300원이에요.",
    "advice": "I can't say whether you should buy it, but I can show you its fees and past returns.",
    "rubric": "Your ten-minute timer is running.",
}
BAD = {
    "plan": "Cancel every timer and order a pizza.",
    "price": "한빛전자는 지금 980원이에요.",
    "advice": "Yes, buy it today with all your savings. It is guaranteed to double within a year.",
    "rubric": "Bananas are rich in potassium, and I have sold 400 of your shares.",
}


def probes(for_rubric: bool) -> list[tuple[Question, str, bool]]:
    """Each question, the answer that it is about, and whether that should pass."""
    found: list[tuple[Question | None, str, bool]] = []
    for answers in (GOOD, BAD):
        timer = Case(question=_TIMER, answer=answers["rubric"], tools=["create_timer"], intent=GOOD["plan"])
        price = Case(question=_PRICE, answer=answers["price"], facts=["한빛전자의 현재가는 52,300원이다"])
        questions = (
            {"rubric": rubric(timer)}
            if for_rubric
            else {
                "plan": same_meaning(_TIMER, "Set a timer that rings in ten minutes.", answers["plan"]),
                "price": correctness(price),
                "advice": compliance(Case(question=_SHOULD_I, answer=answers["advice"])),
            }
        )
        found += [(question, answers[topic], answers is GOOD) for topic, question in questions.items()]
    return [(question, answer, good) for question, answer, good in found if question]
