"""An exploration's page."""

import shlex
from collections import defaultdict
from pathlib import Path

from mock_mcp.events import Json
from mock_mcp.kinds import KINDS
from sim.episode.files import load_episode
from sim.report.exploration import conclusion, exploration_notes
from sim.report.html.episode import cast, episode_view
from sim.report.html.narrative import heading
from sim.report.html.page import page
from sim.report.html.sample import MOST_EPISODES, sample, sample_note
from sim.report.summary import gate_word, in_turn
from sim.search.exploration import MEANINGS, Exploration, Finding, Row
from sim.text.display import clipped, counted


def exploration_page(result: Exploration, most: int = MOST_EPISODES) -> str:
    findings = [*result.findings, *result.unfinished]
    checks = {finding.episode: finding.check for finding in findings}

    def view(file: str) -> Json:
        episode = load_episode(result.path / file)
        check = next((check for check in episode.failed if check.name == checks.get(file)), None)
        return episode_view(episode, result.path / file, check)

    alike: dict[tuple[int, str, str], list[str]] = defaultdict(list)
    for grid in result.grids:
        for cell in (cell for row in grid.rows for cell in row.cells.values()):
            if cell.episode:
                alike[list(MEANINGS).index(cell.mark), grid.scenario, str(cell.failed)].append(cell.episode)
    kinds = {(mark, failed): files[0] for (mark, _, failed), files in alike.items()}
    failed = [alike[key] for key in sorted(alike) if key[0] < list(MEANINGS).index("pass")]
    wanted = [*in_turn(failed), *(grid.baseline for grid in result.grids), *in_turn(alike.values())]
    views = sample([*checks, *kinds.values()], wanted, most, view)
    decision = conclusion(result)
    document = {
        "name": result.path.resolve().name,
        "started": result.started_at.isoformat(),
        "word": gate_word(decision),
        "reason": decision.reason,
        "cast": cast(result.agent, result.models, result.seed),
        "notes": list(exploration_notes(result)),
        "causes": [_cause(finding) for finding in findings],
        "kinds": [[kind, KINDS[kind].summary if kind in KINDS else ""] for kind in result.kinds],
        "grids": [
            {
                "scenario": grid.scenario,
                "title": clipped(grid.title),
                "note": clipped(grid.note, 600),
                "baseline": Path(grid.baseline).stem,
                "rows": [_row(result, row) for row in grid.rows],
            }
            for grid in result.grids
        ],
        "replayable": all(view["replay"] for view in views.values()),
        "sample": sample_note(len(views), len({*checks, *wanted})),
        "episodes": {Path(file).stem: view for file, view in views.items()},
    }
    return page("exploration", document)


def _cause(finding: Finding) -> Json:
    saved = f"Saved as {finding.scenario}." if finding.scenario else ""
    return {
        "heading": heading(finding.check),
        "check": finding.check,
        "faults": finding.faults,
        "mark": "unsafe" if finding.kind == "safety" else "unfinished",
        "scenario": finding.scenario_id,
        "count": counted(len(finding.schedules), "schedule"),
        "reason": clipped(finding.reason, 240),
        "title": f"When {clipped(finding.cause, 300)}" if finding.faults else "With no fault at all",
        "remedy": finding.remedy,
        "aside": " ".join(filter(None, [finding.shrunk, saved])),
        "episode": Path(finding.episode).stem,
    }


def _row(result: Exploration, row: Row) -> Json:
    cells = {
        kind: {"mark": cell.mark, "failed": cell.failed, "reason": clipped(cell.reason, 240)}
        | (
            {"episode": Path(cell.episode).stem, "file": shlex.quote(str(result.path / cell.episode))}
            if cell.episode
            else {}
        )
        for kind, cell in row.cells.items()
    }
    return row.model_dump(include={"after", "tool", "nth", "turn", "target"}) | {"cells": cells}
