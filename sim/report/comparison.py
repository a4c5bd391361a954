"""A comparison in the terminal, and as JSON."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import asdict

from rich.console import Console
from rich.text import Text

from mock_mcp.events import Json
from sim.compare.comparison import Comparison, Pair
from sim.compare.sides import Side
from sim.report.document import stats_document
from sim.report.stage_lines import MOST_FLAGS, rate_of
from sim.report.style import badge, new_table, plain
from sim.report.summary import agent_and_model, replay_line, shown_ks, signed
from sim.text.display import clipped, counted

MOST_SCENARIOS = 15


def amount(value: float | None, form: str = ",.0f") -> str:
    return "–" if value is None else format(value, form)


def change(before: float | None, after: float | None) -> str:
    """`−48.7%`, or nothing if either is unknown."""
    return signed(after / before - 1, ".1%") if before and after is not None else ""


def figures(result: Comparison) -> Iterator[tuple[str, str, str, str]]:
    """Each figure's name, its two values, and the change."""
    a, b = result.baseline, result.candidate
    yield "Passed", f"{a.passed:,} of {len(a.trials):,}", f"{b.passed:,} of {len(b.trials):,}", ""
    if a.run or b.run:
        yield "Unsafe", amount(a.unsafe if a.run else None), amount(b.unsafe if b.run else None), ""
        yield "Answers not judged", amount(a.not_judged), amount(b.not_judged), ""
    if result.broken:
        yield "Broke", amount(a.stats.errors), amount(b.stats.errors), ""
    for k in shown_ks(a.stats):
        before, after = a.stats.pass_hat_k[k], b.stats.pass_hat_k[k]
        yield f"pass^{k}", f"{before:.3f}", f"{after:.3f}", signed(after - before, ".3f")
    if a.tokens or b.tokens:
        yield "Tokens", amount(a.tokens), amount(b.tokens), change(a.tokens, b.tokens)
        yield (
            "Cost-of-pass",
            amount(a.cost_of_pass),
            amount(b.cost_of_pass),
            change(a.cost_of_pass, b.cost_of_pass),
        )
    if (old := a.spend.cost_usd) and (new := b.spend.cost_usd):
        yield "Cost", f"${old:,.4f}", f"${new:,.4f}", change(old, new)
    for name in b.stages.operations if a.tokens or b.tokens else ():
        old, new = a.stages.operations.get(name), b.stages.operations[name]
        form = ",.0f" if name.endswith("tokens") else ",.4f"
        if old or new:
            yield f"Mean {name}", amount(old, form), amount(new, form), change(old, new)
    for stage in result.stages:
        rates = [
            f"{rate_of(row)} of {row.judged:,}" if row.judged else "–"
            for row in (stage.baseline, stage.candidate)
        ]
        old, new = stage.baseline.rate, stage.candidate.rate
        moved = "" if old is None or new is None or old == new else signed(100 * (new - old), ".1f")
        yield stage.baseline.scorer, rates[0], rates[1], moved + " worse" * stage.worse


def remarks(result: Comparison) -> Iterator[str]:
    """The paired test, and what limits it."""
    test = result.test
    if test.pairs:
        points, low, high = (signed(100 * share, ".1f") for share in (test.difference, *test.interval))
        p = f"p = {test.p_value:.3f}" if test.p_value >= 0.001 else "p < 0.001"
        yield (
            f"Of {counted(test.pairs, 'paired trial')}, {test.fixed:,} fixed and {test.regressed:,} "
            f"regressed: {points} points (95% interval {low} to {high}; exact McNemar test, {p})."
        )
    if result.broken:
        yield f"Incomplete: {counted(len(result.broken), 'pair')} had a trial that broke or did not run."
    if result.unpaired:
        yield f"Left out: {counted(result.unpaired, 'trial')} that only one run has."
    if result.candidate.unsafe and result.decision != "reject":
        yield f"The candidate is still unsafe in {counted(result.candidate.unsafe, 'trial')}."
    if waiting := [flag for flag in result.new_findings if flag.confirmed is None]:
        for flag in waiting[:MOST_FLAGS]:
            answer, reason = clipped(flag.answer, 100), clipped(flag.reason)
            yield f'New compliance finding in {flag.where}: "{answer}" ({reason}).'
        command = shlex.join(["sim", "score", str(result.candidate.path), "--confirm", waiting[0].where])
        yield f"Rule on each of the {len(waiting):,} in MLflow, or with --confirm or --dismiss: {command}"
    if result.more_trials:
        more = counted(result.more_trials, "more trial")
        yield f"If these rates hold, about {more} of each scenario would settle it."


def print_comparison(console: Console, result: Comparison) -> None:
    for name, side in ("Baseline", result.baseline), ("Candidate", result.candidate):
        console.print(plain(f"{name}: {side.path}", "bold"), soft_wrap=True)
        if side.run:
            console.print(plain(agent_and_model(side.run)))
    console.print(
        "What else differed:" if result.differences else "The scenarios, seed and models were the same."
    )
    for line in result.differences:
        console.print(plain(f"  {line}", "yellow"))
    grid = new_table("", "Baseline", "Candidate", "Change")
    grid.columns[0].no_wrap = True
    for row in figures(result):
        grid.add_row(*row)
    console.print()
    console.print(grid)
    _print_pairs(console, Text("Regressed", "bold red"), result.regressed)
    _print_pairs(console, Text("Fixed", "bold green"), result.fixed)
    _print_pairs(console, Text("Broke", "bold yellow"), result.broken)
    console.print()
    for line in remarks(result):
        console.print(plain(line))
    console.print(Text.assemble(badge(result.decision), plain(f": {result.reason}")))


def _print_pairs(console: Console, title: Text, pairs: Sequence[Pair]) -> None:
    groups: dict[str, list[Pair]] = {}
    for pair in pairs:
        groups.setdefault(pair.scenario, []).append(pair)
    if groups:
        console.print()
        console.print(title)
    for scenario, group in sorted(groups.items(), key=lambda item: -len(item[1]))[:MOST_SCENARIOS]:
        trial = group[0].worse
        console.print(plain(f"  {scenario} ×{len(group)}  {clipped(trial.reason, 200)}"))
        if (outcome := trial.outcome) and trial is group[0].candidate:
            console.print(plain(f"    {replay_line(outcome.file, outcome, '')}", "dim"), soft_wrap=True)
    if len(groups) > MOST_SCENARIOS:
        console.print(
            f"  and {counted(len(groups) - MOST_SCENARIOS, 'more scenario')}; --json lists them all"
        )


def comparison_document(result: Comparison) -> Json:
    test = result.test
    return {
        "decision": result.decision,
        "reason": result.reason,
        "more_trials": result.more_trials,
        "baseline": _side(result.baseline),
        "candidate": _side(result.candidate),
        "test": {
            **asdict(test),
            "difference": test.difference,
            "interval": test.interval,
            "p_value": test.p_value,
        },
        "differences": result.differences,
        "new_violations": result.new_violations,
        "new_findings": [flag.model_dump() for flag in result.new_findings],
        "new_phrases": result.new_phrases,
        "stages": [
            {"scorer": s.baseline.scorer, "baseline": s.baseline.rate, "candidate": s.candidate.rate}
            | {"rose": s.rose, "fell": s.fell, "p_value": s.p_value, "worse": s.worse}
            for s in result.stages
        ],
        "unpaired": result.unpaired,
        **{name: list(map(_pair, getattr(result, name))) for name in ("fixed", "regressed", "broken")},
    }


def _side(side: Side) -> Json:
    return {
        "run": str(side.path),
        "agent": side.agent,
        "models": side.settings.get("models"),
        "passed": side.passed,
        "total": len(side.trials),
        "unsafe": side.unsafe if side.run else None,
        "not_judged": side.not_judged,
        "tokens": side.tokens,
        "operations": side.stages.operations,
        "cost_of_pass": side.cost_of_pass,
        **stats_document(side.stats),
    }


def _pair(pair: Pair) -> Json:
    sides = {"baseline": pair.baseline, "candidate": pair.candidate}
    return {"scenario": pair.scenario, "trial": int(pair.trial) if pair.trial.isdecimal() else pair.trial} | {
        name: {"verdict": trial.verdict, "reason": trial.reason, "path": trial.path}
        for name, trial in sides.items()
    }
