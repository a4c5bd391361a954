"""A run's page."""

import shlex
from collections import Counter, defaultdict
from pathlib import Path

from mock_mcp.events import Json
from sim.episode.files import load_episode
from sim.report.html.episode import cast, episode_view, mark_of
from sim.report.html.narrative import heading
from sim.report.html.page import page
from sim.report.html.sample import MOST_EPISODES, sample, sample_note
from sim.report.stage_lines import percent, rate_of, remarks
from sim.report.summary import as_played, causes, gate_word, in_turn, run_notes, shown_ks, signed, spend_line
from sim.runs import stages
from sim.runs.folder import Run
from sim.runs.gate import Decision, by_verdicts
from sim.runs.outcome import Outcome
from sim.runs.stats import Stats
from sim.settings import name_of
from sim.text.display import clipped


def run_page(run: Run, objection: Decision | None = None, most: int = MOST_EPISODES) -> str:
    """It holds `most` episodes in full, or more if there are more kinds of failure."""
    decision, settings, groups = objection or by_verdicts(run), run.info.settings, causes(run.outcomes)
    views = _sampled(run, groups, most)
    document = {
        "name": run.path.resolve().name,
        "started": run.info.started_at.isoformat(),
        "word": gate_word(decision),
        "reason": as_played(run, decision).reason,
        "cast": cast(name_of(settings.agent), run.models, settings.seed),
        "notes": [clipped(note, 600) for note in run_notes(run)],
        "curve": curve(run.stats),
        "errors": run.stats.errors,
        "causes": _causes(run, views),
        "lead": {"episode": groups[0][0].path.stem, "trials": len(groups[0])} if groups else None,
        **_trials(run),
        "stages": _stages(stages.stage_table(run)),
        "spend": spend_line(run.spend),
        "replayable": all(outcome.replayable for outcome in run.outcomes),
        "sample": sample_note(len(views), len(run.outcomes)),
        "episodes": {Path(file).stem: view for file, view in views.items()},
    }
    return page("run", document)


def curve(stats: Stats) -> list[Json]:
    return [
        {"k": k, "all": stats.pass_hat_k[k], "interval": stats.interval(k), "any": stats.pass_at_k[k]}
        for k in shown_ks(stats)
    ]


def _sampled(run: Run, groups: list[list[Outcome]], most: int) -> dict[str, Json]:
    passes: dict[str, list[str]] = defaultdict(list)
    for outcome in run.outcomes:
        if outcome.verdict == "pass":
            passes[outcome.scenario].append(outcome.file)
    failures = [[outcome.file for outcome in group] for group in groups]
    # Where thousands of scenarios fail alike, not each of them is a kind of its own.
    kinds = {(group[0].verdict, group[0].failed): group[0].file for group in reversed(groups)}
    firsts = [files[0] for files in failures[:MOST_EPISODES]]
    wanted = [*in_turn(failures), *in_turn(passes.values())]
    return sample(
        [*firsts, *kinds.values()], wanted, most, lambda file: episode_view(load_episode(file), Path(file))
    )


def _causes(run: Run, views: dict[str, Json]) -> list[Json]:
    """One for each check and scenario: a trial counts under every check that it failed."""
    played = Counter(outcome.scenario for outcome in run.outcomes)
    found: dict[tuple[str | None, str], list[Outcome]] = defaultdict(list)
    for outcome in (outcome for outcome in run.outcomes if outcome.verdict != "pass"):
        for name in dict.fromkeys(outcome.failed) or [None]:
            found[name, outcome.scenario].append(outcome)
    safety = {c["name"] for view in views.values() for c in view["checks"] if c["kind"] == "safety"}

    def cause(name: str | None, group: list[Outcome]) -> Json:
        first = next((outcome for outcome in group if outcome.file in views), group[0])
        checks = views[first.file]["checks"] if first.file in views else []
        reasons = (c["reason"] for c in checks if (c["name"], c["status"]) == (name, "fail"))
        return {
            "heading": heading(name),
            "check": name,
            "mark": mark_of("fail" if name else "error", name in safety),
            "scenario": first.scenario,
            "trials": len(group),
            "count": f"{len(group):,} of {played[first.scenario]:,}",
            "reason": clipped(next(reasons, first.reason), 240),
            "episode": first.path.stem,
        }

    totals = Counter(name for (name, _), group in found.items() for _ in group)
    order = sorted(found, key=lambda key: (-totals[key[0]], key[0] not in safety, -len(found[key])))
    return [cause(key[0], found[key]) for key in order]


def _trials(run: Run) -> Json:
    """Each trial is a position in `endings`, since most end alike; the first is for those that never ran."""
    endings: dict[tuple[str, str, tuple[str, ...], tuple[str, ...]], int] = {("not_run", "", (), ()): 0}
    trials = {name: [0] * run.info.settings.k for name in run.info.scenarios}
    for o in run.outcomes:
        ending = (mark_of(o.verdict, o.unsafe), clipped(o.reason, 240), o.failed, o.faults[:8])
        trials[o.scenario][o.trial - 1] = endings.setdefault(ending, len(endings))
    folder = run.path / "episodes"
    return {
        "endings": [[mark, reason, list(failed), list(faults)] for mark, reason, failed, faults in endings],
        "scenarios": [
            {"id": name, "stem": shlex.quote(f"{folder}/{name}-"), "trials": found}
            for name, found in trials.items()
        ],
    }


def _stages(table: stages.StageTable) -> Json:
    rows = [
        {
            "stage": row.stage,
            "scorer": row.scorer,
            "rate": rate_of(row) or "–",
            "judged": f"{row.judged:,}",
            "floor": "–" if row.floor is None else percent(row.floor),
            "change": "–" if row.change is None else signed(row.change * 100, ".1f"),
            "low": row.low,
        }
        for row in table.rows
        if row.judged or row.errors
    ]
    lines = [line.strip() for line, _ in remarks(table)]
    return {"rows": rows, "compared": bool(table.previous), "remarks": lines}
