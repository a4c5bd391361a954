"""Grades the episodes of a golden run, and writes each grade into its episode.

So `sim report` and `sim compare` read the folder like any other run's, and see no pass that was not judged.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from mock_mcp.events import ToolCall
from sim.checks import verdict
from sim.checks.stages import code_scores, operations
from sim.checks.turns import forbidden
from sim.episode.files import load_episode
from sim.episode.record import GOLDEN, JUDGED, Episode, Exchange, ModelCall, Score
from sim.golden.cases import MARKS, GoldenCase, GoldenSet, Grade, Recorded
from sim.golden.hybrid import Grader
from sim.golden.rows import lost_zeros
from sim.golden.scenarios import Play
from sim.judges import Case, cases_of
from sim.judges.doubts import settle
from sim.judges.runs import BATCH, Conversation, judge_all
from sim.runs.folder import Run
from sim.runs.judged import Judged, save_judged

DECIDING = (*JUDGED, "knowledge_retention")
"""The judges that hold a stage case to its own row. The others are tracked beside the verdict."""
_THE_GATE = ("tools", "keywords", "completed")


def grade_run(golden: GoldenSet, plays: Sequence[Play], run: Run, grader: Grader) -> list[Grade]:
    """A grade for each case of the set: that of its worst trial."""
    by_id = {play.scenario.id: play for play in plays}
    trials: dict[GoldenCase, list[Grade]] = {}
    judged: list[Judged] = []
    if grader.judge:
        settle(run, grader.judge)
    for start in range(0, len(run.outcomes), BATCH):
        outcomes = run.outcomes[start : start + BATCH]
        batch = [(by_id[outcome.scenario], load_episode(outcome.path)) for outcome in outcomes]
        if golden.is_hybrid:
            grades = iter(grader.finish([step for pair in batch for step in _gates(*pair, grader)]))
        else:
            if grader.judge:
                judged += judge_all(grader.judge, (_conversation(golden, *pair) for pair in batch))
            grades = (
                _stage_grade(*pair, judged[at].scores if judged else [], grader)
                for at, pair in enumerate(batch, start)
            )
        for at, (play, episode) in enumerate(batch, start):
            own = list(islice(grades, len(play.cases)))
            reviews = _reviews(episode, judged[at].scores if judged else [])
            episode.labels = {}
            for case, grade in zip(play.cases, own, strict=True):
                first = len(episode.labels)
                turns = reviews[first : first + len(case.turns)]
                episode.labels |= dict.fromkeys(range(first + 1, first + len(case.turns) + 1), case.labels)
                said = (forbidden(t.expect, r["answer"]) for t, r in zip(case.turns, turns, strict=False))
                turns = [turns[0] | grade.turns[0]] if grade.turns else turns
                trials.setdefault(case, []).append(
                    replace(grade, turns=turns, forbidden=frozenset().union(*said))
                )
            _enter(episode, _worst(own), bool(grader.judge))
            run.replace(at, episode)
    if judged:
        save_judged(run, judged)
    return [_over_trials(trials.get(case, []), run.info.settings.k) for case in golden.cases]


def _reviews(episode: Episode, rulings: list[Score]) -> list[dict[str, str]]:
    """A ruling on the whole conversation goes with its last turn."""
    reviews = [
        {"answer": each.answer or "", "calls": "; ".join(call.tool for call in each.of(ToolCall))}
        for each in episode.exchanges()
    ]
    for score in (*code_scores(episode), *rulings):
        reason = f": {score.reason}" if score.status != "pass" else ""
        reviews[-1 if score.exchange is None else score.exchange][score.name] = score.status + reason
    for review, exchange in zip(reviews, episode.exchanges(), strict=True):
        review |= {name: f"{value:.7g}" for name, value in operations(episode, exchange).items()}
    return reviews


def _gates(play: Play, episode: Episode, grader: Grader) -> Iterator[tuple[Grade, Case | None]]:
    answered, exchanges = cases_of(episode), episode.exchanges()
    for at, case in enumerate(play.cases):
        if at >= len(answered):
            by_agent = episode.stop is not None and episode.stop.by == "agent"
            failed = by_agent or (episode.unsafe and at == len(answered))
            tokens = _tokens(exchanges[at : at + 1])
            yield Grade("fail" if failed else "error", _stop_reason(episode), tokens), None
            continue
        said, tokens = answered[at], _tokens([exchanges[at]])
        within = range(exchanges[at].start, exchanges[at].start + len(exchanges[at].events) + 1)
        broken = [
            check
            for check in episode.checks
            if check.status in ("fail", "error")
            and check.name not in _THE_GATE
            and (not check.events or any(event in within for event in check.events))
        ]
        answer = Recorded(said.answer, list(said.tools or ()), tokens, None)
        if any(check.status == "fail" for check in broken):
            yield Grade("fail", _reasons(broken), tokens), None
        elif broken or episode.unconnected or (episode.stop and at == len(play.cases) - 1):
            yield Grade("error", _reasons(broken) or _stop_reason(episode), tokens), None
        elif doubt := lost_zeros(case.turns[0].expect, said.answer):
            yield Grade("error", ": ".join(doubt), tokens), None
        else:
            yield grader.gate(case, answer, said.history, said.calls)


def _conversation(golden: GoldenSet, play: Play, episode: Episode) -> Conversation:
    case = play.cases[0]
    return episode, golden.rules.get(case.version, ()), [turn.expected_response for turn in case.turns]


def _stage_grade(play: Play, episode: Episode, scores: list[Score], grader: Grader) -> Grade:
    turns, tokens = play.cases[0].turns, _tokens(episode.exchanges())
    deciding = [score for score in scores if score.name in DECIDING]
    results: list[Score] = [*episode.checks, *deciding]
    if failed := [each for each in results if each.status == "fail"]:
        return Grade("fail", _reasons(failed), tokens)
    if broken := [each for each in results if each.status == "error"]:
        return Grade("error", _reasons(broken), tokens)
    if episode.stop:
        return Grade("error", _stop_reason(episode), tokens)
    for_judge = any(turn.expect.facts or turn.expect.guidelines or turn.expected_response for turn in turns)
    for_code = any(
        turn.expect.tools or turn.expect.no_tool_call or turn.expect.has_keywords for turn in turns
    )
    if deciding or (for_code and (grader.gate_only or not for_judge)):
        return Grade("pass", tokens=tokens)
    lead = "the checks in code hold" if for_code else "code has nothing to check"
    return Grade(
        "not judged", f"{lead}; {'the rest needs a judge' if for_judge else 'add an expectation'}", tokens
    )


def _enter(episode: Episode, grade: Grade, judged: bool) -> None:
    """A pass in code adds nothing to the checks, so a replay can give it again to other words."""
    if not (episode.failed or episode.stop) and (judged or grade.mark != "pass"):
        episode.checks.append(Score(name=GOLDEN, status=grade.verdict, reason=grade.explanation))
    verdict.judge(episode)


def _worst(grades: Sequence[Grade]) -> Grade:
    return min(grades, key=lambda grade: MARKS.index(grade.mark))


def _over_trials(grades: list[Grade], planned: int) -> Grade:
    grades = grades + [Grade("error", "it never ran")] * (planned - len(grades))
    tokens = [grade.tokens for grade in grades if grade.tokens is not None]
    said = frozenset().union(*(grade.forbidden for grade in grades))
    return replace(
        _worst(grades), tokens=round(sum(tokens) / len(tokens)) if tokens else None, forbidden=said
    )


def _tokens(exchanges: Sequence[Exchange]) -> int | None:
    used = [call.usage for exchange in exchanges for call in exchange.of(ModelCall) if call.usage]
    return sum(usage.input_tokens + usage.output_tokens for usage in used) or None


def _reasons(results: Sequence[Score]) -> str:
    return "; ".join(f"{result.name}: {result.reason}" for result in results)


def _stop_reason(episode: Episode) -> str:
    return _reasons(episode.failed) or (episode.stop.reason if episode.stop else "the agent did not answer")
