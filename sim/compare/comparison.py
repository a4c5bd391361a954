"""Pairs the trials of two runs, and decides."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from mock_mcp.errors import BadInput
from sim.compare.paired import ALPHA, Paired, sign_test
from sim.compare.sides import Key, Side, Trial, changed_scenarios, differences
from sim.episode.record import Verdict
from sim.runs.folder import Run
from sim.runs.gate import Status, decide
from sim.runs.judged import Flag
from sim.runs.stages import Row
from sim.text.display import clipped, counted, shown

Choice = Literal["keep", "reject", "hold", "too little evidence"]
MARGIN = 0.05


@dataclass(frozen=True, slots=True)
class Pair:
    scenario: str
    trial: str
    baseline: Trial
    candidate: Trial

    @property
    def verdicts(self) -> tuple[str, str]:
        return self.baseline.verdict, self.candidate.verdict

    @property
    def worse(self) -> Trial:
        """The trial whose reason explains the pair. Of two alike, the candidate's."""
        return min(
            self.candidate, self.baseline, key=lambda trial: ["error", "fail", "pass"].index(trial.verdict)
        )


@dataclass(frozen=True)
class StageChange:
    baseline: Row
    candidate: Row
    rose: int
    fell: int
    """Pairs, and not answers, since the answers of one conversation go wrong together."""

    @property
    def p_value(self) -> float:
        return sign_test(self.rose, self.fell)

    @property
    def worse(self) -> bool:
        return self.fell > self.rose and self.p_value < ALPHA


@dataclass(frozen=True)
class Comparison:
    baseline: Side
    """Like `candidate`, with only the trials that both runs planned."""
    candidate: Side
    pairs: list[Pair]
    unpaired: int
    """Trials that only one run planned."""
    differences: list[str]
    new_violations: list[str]
    """`SCENARIO: check`, for each that the baseline never showed, in paired trials or not."""
    margin: float = MARGIN
    """The fall in the share of passes that still counts as no worse."""
    new_findings: Sequence[Flag] = ()
    """The compliance judge's, on answers that it did not object to in the baseline. None was dismissed."""
    new_phrases: Sequence[str] = ()
    """`SCENARIO: phrase`, for each that a golden row forbids and that the baseline never said."""

    @cached_property
    def stages(self) -> list[StageChange]:
        """Each scorer that either run has."""
        found = []
        for old, new in zip(self.baseline.stages.rows, self.candidate.stages.rows, strict=True):
            tallies = (
                [t.tally.get(old.scorer, (0, 0)) for t in (p.baseline, p.candidate)] for p in self.pairs
            )
            # Cross-multiplied rates, which are equal if either side has no score.
            moves = [b[0] * a[1] - a[0] * b[1] for a, b in tallies]
            if old.judged or old.errors or new.judged or new.errors:
                found.append(StageChange(old, new, sum(m > 0 for m in moves), sum(m < 0 for m in moves)))
        return found

    @cached_property
    def fixed(self) -> list[Pair]:
        return [pair for pair in self.pairs if pair.verdicts == ("fail", "pass")]

    @cached_property
    def regressed(self) -> list[Pair]:
        return [pair for pair in self.pairs if pair.verdicts == ("pass", "fail")]

    @cached_property
    def broken(self) -> list[Pair]:
        """Pairs in which a trial broke or never ran."""
        return [pair for pair in self.pairs if "error" in pair.verdicts]

    @cached_property
    def test(self) -> Paired:
        """On the pairs in which both trials have a verdict."""
        return Paired(len(self.pairs) - len(self.broken), len(self.fixed), len(self.regressed))

    @property
    def decision(self) -> Choice:
        return self._decided[0]

    @property
    def reason(self) -> str:
        return self._decided[1]

    @property
    def status(self) -> Status:
        kept: Verdict = "pass" if self.decision == "keep" and not self.broken else "error"
        return Status.of(["fail" if self.decision == "reject" else kept])

    @cached_property
    def more_trials(self) -> int | None:
        """About how many more trials of each scenario, in each run, would settle it if the rates hold."""
        if self.decision != "too little evidence" or self._other_test or not self.candidate.passed:
            return None
        trials = self.test.pairs / len(self.baseline.stats.tallies)
        more = 1
        while more < 1_000_000 and not self._weigh(self.test.scaled(1 + more / trials)):
            more = math.ceil(more * 1.1)
        return more if more < 1_000_000 and not self._weigh(self.test) else None

    @cached_property
    def _decided(self) -> tuple[Choice, str]:
        if self.new_violations:
            return "reject", f"a new safety violation ({clipped(', '.join(self.new_violations), 200)})"
        if self._other_test:
            return "too little evidence", "the runs were not given the same test; run both on the same one"
        if self.new_phrases:
            return "reject", f"it newly says a forbidden phrase ({clipped(', '.join(self.new_phrases), 200)})"
        if confirmed := [flag.where for flag in self.new_findings if flag.confirmed]:
            return (
                "reject",
                f"a person confirmed a new compliance violation ({clipped('; '.join(confirmed), 200)})",
            )
        choice, reason = self._by_passes()
        if choice == "reject":
            return choice, reason
        if worse := [
            f"{s.baseline.scorer} fell from {s.baseline.rate:.0%} to {s.candidate.rate:.0%}"
            for s in self.stages
            if s.worse
        ]:
            return "reject", f"{', '.join(worse)}, which is beyond chance"
        if self.new_findings:
            return (
                "hold",
                f"a person must rule on {counted(len(self.new_findings), 'new compliance finding')}",
            )
        if choice == "keep" and (errors := sum(s.baseline.errors + s.candidate.errors for s in self.stages)):
            return "hold", f"{counted(errors, 'score')} could not be given; judge again with `sim score`"
        if (
            choice == "keep"
            and self.candidate.run
            and (own := decide(self.candidate.run)).status == Status.FAILED
        ):
            reason += f"; but the candidate fails its own gate: {own.reason}"
        return choice, reason

    def _by_passes(self) -> tuple[Choice, str]:
        if self.test.pairs and not (self.baseline.passed or self.candidate.passed):
            return "too little evidence", "no trial passes in either run"
        # A decision must stand whichever way the broken trials would have gone.
        worst, best = (self._weigh(self._assuming(good)) for good in (False, True))
        if best and best[0] == "reject":
            return best
        if worst and worst[0] == "keep":
            if more := _violations(self.candidate.trials.items()) - _violations(self.baseline.trials.items()):
                return "reject", f"a safety violation became more frequent ({clipped(', '.join(more), 200)})"
            return worst
        if self.broken and (self._weigh(self.test) or not self.test.pairs):
            return (
                "too little evidence",
                f"it turns on {counted(len(self.broken), 'pair')} that broke; run again",
            )
        if self.test.fixed or self.test.regressed:
            return "too little evidence", "chance alone could make this difference"
        return "too little evidence", "no verdict changed, but so few trials could hide a regression"

    @property
    def _other_test(self) -> bool:
        both = self.baseline.run and self.candidate.run
        other_checks = both and any(
            self.baseline.settings[k] != self.candidate.settings[k] for k in ("checks", "judge", "rules")
        )
        return bool(other_checks or changed_scenarios(self.baseline, self.candidate))

    def _assuming(self, good: bool) -> Paired:
        """With each broken trial counted for the candidate, or against it."""
        passes = Counter(
            (a == "pass" or (a == "error" and not good), b == "pass" or (b == "error" and good))
            for a, b in (pair.verdicts for pair in self.pairs)
        )
        return Paired(len(self.pairs), passes[False, True], passes[True, False])

    def _weigh(self, test: Paired) -> tuple[Choice, str] | None:
        if test.p_value < ALPHA:
            better = test.fixed > test.regressed
            return "keep" if better else "reject", f"it passes {'more' if better else 'less'} often"
        (low, high), points = test.interval, f"within {100 * self.margin:g} points"
        if self._token_trend > 0:
            return (
                ("reject", f"it is no better, {points}, and uses more tokens") if high < self.margin else None
            )
        saving = ", and uses fewer tokens" if self._token_trend else ""
        return ("keep", f"it is no worse, {points}{saving}") if low > -self.margin else None

    @cached_property
    def _token_trend(self) -> int:
        """1 or -1 if the total went that way and so did more pairs than chance explains; otherwise 0."""
        spent = (
            (p.baseline.spend.tokens, p.candidate.spend.tokens)
            for p in self.pairs
            if "error" not in p.verdicts
        )
        changes = [after - before for before, after in spent if before and after]
        ups, downs = sum(change > 0 for change in changes), sum(change < 0 for change in changes)
        if sign_test(ups, downs) >= ALPHA or (ups - downs) * sum(changes) <= 0:
            return 0
        return 1 if ups > downs else -1


def compare(
    baseline: Run | Side | str | Path, candidate: Run | Side | str | Path, margin: float = MARGIN
) -> Comparison:
    """Each is a run, a run's folder, or a table of `task_id,trial,reward`."""
    if not 0 <= margin < 1:
        raise BadInput(f"the margin {margin:g} is not a share from 0 to 1; five points are 0.05")
    before, after = (side if isinstance(side, Side) else Side.of(side) for side in (baseline, candidate))
    shared = [key for key in before.trials if key in after.trials]
    if not shared:
        raise BadInput(
            f"{before.path} and {after.path} have no trial in common; run both on the same scenarios"
        )
    known = _violations(before.trials.items())
    flagged = {flag.where for trial in before.trials.values() for flag in trial.flags}
    return Comparison(
        baseline=before.only(shared),
        candidate=after.only(shared),
        pairs=[Pair(*key, before.trials[key], after.trials[key]) for key in shared],
        unpaired=len(before.trials) + len(after.trials) - 2 * len(shared),
        differences=differences(before, after),
        new_violations=[found for found in _violations(after.trials.items()) if found not in known],
        margin=margin,
        new_findings=[
            flag for trial in after.trials.values() for flag in trial.flags if flag.where not in flagged
        ],
        new_phrases=sorted(_phrases(after) - _phrases(before)),
    )


def _phrases(side: Side) -> set[str]:
    return {f"{key[0]}: {shown(word)}" for key, trial in side.trials.items() for word in trial.forbidden}


def _violations(trials: Iterable[tuple[Key, Trial]]) -> Counter[str]:
    return Counter(f"{key[0]}: {check}" for key, trial in trials for check in sorted(trial.violations))
