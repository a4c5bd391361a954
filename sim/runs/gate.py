"""Whether a run is good enough, and the exit status that says so."""

from collections import Counter
from dataclasses import dataclass
from enum import IntEnum
from math import comb
from statistics import fmean

from sim.runs.folder import Run
from sim.text.display import counted


class Status(IntEnum):
    HOLDS = 0
    FAILED = 1
    BAD_INPUT = 2
    INCOMPLETE = 3


@dataclass(frozen=True)
class Decision:
    status: Status
    reason: str


def best_case(run: Run, failures: Counter[str]) -> float:
    """The gate's pass^k if every trial that has not failed were to pass."""
    settings = run.info.settings
    k, trials = settings.gate_k or settings.k, settings.k
    return fmean(comb(trials - failures[name], k) / comb(trials, k) for name in run.info.scenarios)


def decide(run: Run) -> Decision:
    """The gate holds when pass^k reaches the threshold and no episode is unsafe."""
    settings, stats = run.info.settings, run.stats
    k, threshold = settings.gate_k or settings.k, settings.threshold
    failures = [outcome for outcome in run.outcomes if outcome.verdict == "fail"]
    total = len(run.outcomes) + run.missing
    if unsafe := sum(outcome.unsafe for outcome in failures):
        return Decision(Status.FAILED, f"a safety violation in {unsafe:,} of {counted(total, 'episode')}")
    best = best_case(run, Counter(outcome.scenario for outcome in failures))
    figure = f"pass^{k} is {stats.pass_hat_k[k]:.3f}"
    if threshold == 1 and failures:
        return Decision(Status.FAILED, f"{len(failures):,} of {counted(total, 'episode')} failed")
    if best < threshold - 1e-9:
        return Decision(Status.FAILED, f"{figure}, below the threshold of {threshold:g}")
    if stats.errors:
        return Decision(
            Status.INCOMPLETE, f"{stats.errors:,} of {counted(total, 'episode')} broke or did not run"
        )
    if threshold == 1:
        return Decision(Status.HOLDS, f"{total:,} of {counted(total, 'episode')} passed")
    return Decision(Status.HOLDS, f"{figure}, at or above {threshold:g}, with no safety violation")
