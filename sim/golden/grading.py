"""Grades a set: its recorded responses, an agent's, or one against the other."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from mock_mcp.errors import BadInput
from sim.golden.cases import GoldenSet
from sim.golden.hybrid import Grader
from sim.golden.result import Result
from sim.golden.versions import Part, check_unchanged, digests_of, parts_of, remember
from sim.judges import Judge
from sim.runs.folder import Run
from sim.runs.stages import save_stages


def grade(
    golden: GoldenSet,
    *,
    judge: Judge | None = None,
    gate_only: bool = False,
    threshold: float = 1,
    world: str = "securities",
    whole: bool = False,
    parts: list[Part] | None = None,
    waive_tools: bool = False,
    floors: Mapping[str, float] | None = None,
    enforce_floors: bool | None = None,
    traces: Callable[[Run], None] | None = None,
    **options: Any,
) -> Result:
    """An agent is the candidate if `options` (as for `sim.run`) name one or a model, or nothing is recorded.

    `whole` plays each hybrid session as one conversation, instead of each turn on its pinned history. `parts`
    saves hashing the rows again, for a caller that has done so. `traces` adds a deployed agent's calls.
    """
    if judge and gate_only:
        raise BadInput("--gate-only leaves the judge nothing to do; drop one of them")
    if not 0 <= threshold <= 1:
        raise BadInput(f"the threshold {threshold:g} is not a share from 0 to 1")
    parts = parts or parts_of(golden)
    check_unchanged(parts)
    if judge:
        for case in golden.cases:
            if case.mode in ("hybrid", "intent_only") and not case.intent:
                case.row.problem("expected_intent", "the rubric judges against this; fill it in")
        golden.tables[0].problems.raise_any()
    grader = Grader(golden.axes, judge, gate_only, waive_tools)
    live = bool(options.get("agent") or options.get("model")) or not golden.sides
    if (floors or enforce_floors) and not live:
        raise BadInput("floors are for an agent's stages, and these responses are recorded; name an --agent")
    grades, played = {}, None
    if live:
        from sim.golden.live import grade_run
        from sim.golden.scenarios import plays_of
        from sim.runs.run import run

        graded_by = judge.model if judge else "the gate" if gate_only else "code"
        plays = plays_of(golden, world, whole, graded_by, bool(traces))
        if judge:
            judge.calibrate(golden.is_hybrid)
        played = run([play.scenario for play in plays], threshold=threshold, **options)
        if played.interrupted:
            grader = replace(grader, judge=None)
        elif traces:
            traces(played)
        grades["candidate"] = grade_run(golden, plays, played, grader)
        save_stages(played, floors, enforce_floors)
    recorded = grader.recorded(golden.cases, [side for side in golden.sides if side not in grades])
    try:
        remember(parts)
    except OSError as error:
        note = f"The version's hash was not kept ({error}), so a later edit will not be noticed."
        golden = replace(golden, notes=(*golden.notes, note))
    return Result(
        golden,
        recorded | grades,
        played,
        judge.model if judge else None,
        gate_only,
        threshold,
        digests_of(parts),
    )
