"""Hybrid grading: the free gate first, and the rubric only for what passes it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

from mock_mcp.errors import BadInput, unknown
from mock_mcp.events import ToolCall
from sim.checks.turns import forbidden, keyword_problems, tool_problems
from sim.golden.cases import GoldenCase, GoldenSet, Grade, Recorded
from sim.judges import Case, Judge, rubric, rubric_prompt
from sim.judges.prompts import Axes

PASS_MARK = 8
RECORDED = "recorded"
NO_TOOLS_RECORDED = "no tools were recorded, so the tool gate was not checked"


def shown_to_judge(
    case: GoldenCase, answer: Recorded, history: str = "", calls: Sequence[ToolCall] = ()
) -> Case:
    return Case(
        question=case.turns[0].question,
        answer=answer.response,
        history=history or case.history,
        calls=calls,
        tools=answer.tools,
        intent=case.intent,
    )


def judge_prompt(golden: GoldenSet, case_id: str) -> str:
    """For the candidate's recorded response, or else the baseline's."""
    found = [case for case in golden.cases if case.id == case_id]
    if not golden.is_hybrid:
        raise BadInput(f"{golden.name}: only hybrid cases have a rubric; stage tables use MLflow's judges")
    if len(found) != 1:
        problem = unknown("case", case_id, (case.id for case in golden.cases))
        raise BadInput(f"{case_id} is in several versions; pick one with --version" if found else problem)
    answer = found[0].recorded.get(golden.sides[-1]) if golden.sides else None
    answer = answer or Recorded("(the agent's answer)", None, None, None)
    return rubric_prompt(
        shown_to_judge(found[0], answer, _recorded_history(found[0], golden.sides[-1:])), golden.axes
    )


@dataclass(frozen=True)
class Grader:
    axes: Axes
    judge: Judge | None = None
    gate_only: bool = False
    waive_tools: bool = False

    def recorded(self, cases: Sequence[GoldenCase], sides: Sequence[str]) -> dict[str, list[Grade]]:
        grades = self.finish([self._recorded(case, side) for case in cases for side in sides])
        return {side: grades[at :: len(sides)] for at, side in enumerate(sides)}

    def _recorded(self, case: GoldenCase, side: str) -> tuple[Grade, Case | None]:
        answer = case.recorded.get(side)
        if not (answer and answer.response):
            return Grade("error", "no response is recorded", answer.tokens if answer else None), None
        return self.gate(case, answer, _recorded_history(case, [side]) if self.judge else "")

    def gate(
        self, case: GoldenCase, answer: Recorded, history: str = "", calls: Sequence[ToolCall] = ()
    ) -> tuple[Grade, Case | None]:
        """The grade so far, and what the judge must see to finish it."""
        expect = case.turns[0].expect
        gates = {"keywords": list(keyword_problems(expect, answer.response))} if expect.has_keywords else {}
        unchecked = NO_TOOLS_RECORDED if expect.tools or expect.no_tool_call else ""
        if unchecked and answer.tools is not None:
            gates["expected_tools_called"], unchecked = list(tool_problems(expect, answer.tools)), ""
        points = None if self.judge or self.gate_only else answer.points
        grade = Grade("pass", "", answer.tokens, points, None if points is None else RECORDED, unchecked)
        cells = {name: f"fail: {'; '.join(found)}" if found else "pass" for name, found in gates.items()}
        grade = replace(grade, forbidden=frozenset(forbidden(expect, answer.response)), turns=[cells])
        by_gate = case.mode == "keyword_only" or self.gate_only
        if any(gates.values()):
            return replace(grade, mark="fail", reason="; ".join(chain(*gates.values()))), None
        if not by_gate and points is not None and points < PASS_MARK:
            return replace(grade, mark="fail", reason=f"the recorded rubric score is {points:g} of 10"), None
        if unchecked and not self.waive_tools:
            reason = f"{unchecked}; record them, or pass --waive-tools"
            return replace(grade, mark="not judged", reason=reason, unchecked=""), None
        if by_gate and not gates:
            return replace(grade, mark="not judged", reason="the gate has nothing to check"), None
        if by_gate or points is not None:
            return grade, None
        if self.judge:
            return grade, shown_to_judge(case, answer, history, calls)
        return replace(grade, mark="not judged", reason="the gate holds; the rubric needs a judge"), None

    def finish(self, graded: Sequence[tuple[Grade, Case | None]]) -> list[Grade]:
        """Asks the judge about those that passed the gate."""
        grades = [grade for grade, _ in graded]
        if not self.judge:
            return grades
        waiting = {at: rubric(case, self.axes) for at, (_, case) in enumerate(graded) if case}
        for at, score in zip(waiting, self.judge.ask_all(waiting.values()), strict=True):
            if score.points is None:
                grades[at] = replace(grades[at], mark="error", reason=f"the judge failed: {score.reason}")
                continue
            points = 5 * score.points / len(score.axes)
            lost = "".join(f", {axis} {given}" for axis, given in score.axes.items() if given < 2)
            reason = f"rubric {points:g} of 10{lost}: {score.reason}"
            turns = [grades[at].turns[0] | {axis: str(given) for axis, given in score.axes.items()}]
            grades[at] = replace(
                grades[at], mark=score.verdict, reason=reason, points=points, points_by=score.by, turns=turns
            )
        return grades


def _recorded_history(case: GoldenCase, sides: Sequence[str]) -> str:
    """Where no context is pinned, the session's earlier rows stand for it: by number, or else by place."""
    lines = []
    for earlier in () if case.history else case.session:
        if earlier is case or 0 < case.turns[0].number <= earlier.turns[0].number:
            break
        lines.append(f"user: {earlier.turns[0].question}")
        lines += [
            f"assistant: {earlier.recorded[side].response}" for side in sides if side in earlier.recorded
        ]
    return "\n".join(lines)
