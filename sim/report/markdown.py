"""A run as a short Markdown summary for a pull request.

All that a model, a tool or a scenario wrote goes in as code, where nothing is a link, a mention or HTML.
The limits below keep it under the 65,536 characters of a GitHub comment.
"""

import re
from collections.abc import Iterable, Iterator

from sim.report.summary import (
    agent_and_model,
    causes,
    caveats,
    figure_rows,
    gate_word,
    incomplete_line,
    not_judged_line,
    spend_line,
)
from sim.report.text import shortened, story_text
from sim.runs.folder import Run
from sim.runs.gate import decide
from sim.runs.outcome import Outcome
from sim.text.display import clipped, counted, visible

MOST_ROWS = 30
MOST_STORIES = 3


def markdown(run: Run) -> str:
    decision, stats, groups = decide(run), run.stats, causes(run.outcomes)
    passes = sum(passed for passed, _ in stats.tallies.values())
    total = counted(len(run.outcomes) + run.missing, "episode")
    figures = ([str(k), f"**{all_pass}**", *rest] for k, all_pass, *rest in figure_rows(stats))
    parts = [
        f"## Episode Sim: {gate_word(decision)}",
        f"**Gate:** {_code(decision.reason)}. Passed: {passes:,} of {total}, in "
        f"{counted(len(stats.tallies), 'scenario')}.",
        _table(["k", "pass^k", "95% interval", "pass@k"], figures),
    ]
    if stats.errors:
        parts.append(incomplete_line(stats))
    parts.append(not_judged_line(run.not_judged, run.answers))
    if groups:
        parts.append(_table(["Scenario", "Trials", "Verdict", "Checks"], _failures(run, groups[:MOST_ROWS])))
    if rest := groups[MOST_ROWS:]:
        parts.append(f"{counted(len(rest), 'more row')} left out; `sim report` shows all.")
    for at, (first, *_) in enumerate(groups[:MOST_STORIES]):
        parts += [
            f"<details{' open' if at == 0 else ''}><summary>What happened in row {at + 1}</summary>",
            _block(story_text(first)),
            "</details>",
        ]
    stopped = run.stopped and f"Stopped early: {run.stopped}."
    lines = [stopped, agent_and_model(run), spend_line(run.spend), *caveats(run)]
    parts.append(_block(shortened("\n".join(filter(None, lines)))))
    return "\n\n".join(parts) + "\n"


def _failures(run: Run, groups: list[list[Outcome]]) -> Iterator[list[str]]:
    for group in groups:
        first = group[0]
        verdict = "**fail (safety)**" if first.unsafe else first.verdict
        trials = f"{len(group):,} of {run.info.settings.k:,}"
        yield [_code(first.scenario), trials, verdict, _code(", ".join(first.failed) or first.reason)]


def _table(headings: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [headings, ["---"] * len(headings), *rows])


def _code(text: str) -> str:
    # Renderers disagree on escapes inside a table's code, so the two signs that could end it are replaced.
    line = clipped(visible(text)).replace("`", "'").replace("|", "¦")
    return f"`{line}`" if line else ""


def _block(text: str) -> str:
    # Spacing out a long run of backticks, instead of outdoing it, keeps the size bounded.
    return "````text\n" + re.sub("```(?=`)", "``` ", visible(text)) + "\n````"
