"""pass^k and pass@k, with an interval."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from sim.episode.record import Verdict


@dataclass(frozen=True)
class Stats:
    tallies: dict[str, tuple[int, int]]
    """For each scenario: its passes, and its trials."""
    errors: int = 0
    """Trials that broke or never ran. Each counts as no pass, so the figures are then only a lower bound."""

    @classmethod
    def of(cls, verdicts: Iterable[tuple[str, Verdict]]) -> "Stats":
        tallies: dict[str, tuple[int, int]] = {}
        errors = 0
        for scenario, verdict in verdicts:
            passes, trials = tallies.get(scenario, (0, 0))
            tallies[scenario] = (passes + (verdict == "pass"), trials + 1)
            errors += verdict == "error"
        return cls(tallies, errors)

    @property
    def max_k(self) -> int:
        """Above this, some scenario has too few trials, and the figures are undefined."""
        return min((trials for _, trials in self.tallies.values()), default=0)

    @cached_property
    def pass_hat_k(self) -> dict[int, float]:
        """The chance that k trials of a scenario all pass: C(c,k) / C(n,k), averaged over scenarios."""
        return self._all_of_k(self.tallies.values())

    @cached_property
    def pass_at_k(self) -> dict[int, float]:
        """The chance that at least one of k trials passes."""
        misses = ((trials - passes, trials) for passes, trials in self.tallies.values())
        return {k: 1 - chance for k, chance in self._all_of_k(misses).items()}

    def interval(self, k: int) -> tuple[float, float]:
        """A 95% interval for pass^k on these scenarios: how far more trials of them could move it.

        n trials hold ⌊n/k⌋ independent groups of k, and the estimate varies no more than the share of such
        groups that pass (Hoeffding, 1963). So this is the Clopper-Pearson interval for that many groups.
        """
        from scipy.special import betaincinv

        groups = len(self.tallies) ** 2 / sum(1 / (trials // k) for _, trials in self.tallies.values())
        passed = self.pass_hat_k[k] * groups
        low = betaincinv(passed, groups - passed + 1, 0.025) if passed > 0 else 0
        high = betaincinv(passed + 1, groups - passed, 0.975) if passed < groups else 1
        return float(low), float(high)

    def _all_of_k(self, tallies: Iterable[tuple[int, int]]) -> dict[int, float]:
        sums = [0.0] * self.max_k
        for (hits, trials), scenarios in sorted(Counter(tallies).items()):
            chance = 1.0
            for drawn in range(min(hits, len(sums))):
                chance *= (hits - drawn) / (trials - drawn)
                sums[drawn] += chance * scenarios
        return {k: total / len(self.tallies) for k, total in enumerate(sums, 1)}
