"""McNemar's exact test on paired trials, and an interval that agrees with it."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property

ALPHA = 0.05
_STEPS = 2**30


def sign_test(ups: int, downs: int) -> float:
    """The chance that a fair coin splits at least this unevenly, either way."""
    from scipy.special import bdtr

    return min(1.0, 2 * float(bdtr(min(ups, downs), ups + downs, 0.5))) if ups + downs else 1.0


@dataclass(frozen=True)
class Paired:
    pairs: int
    fixed: int
    regressed: int

    @property
    def difference(self) -> float:
        """The candidate's share of passes less the baseline's."""
        return (self.fixed - self.regressed) / self.pairs if self.pairs else 0

    @property
    def p_value(self) -> float:
        return sign_test(self.fixed, self.regressed)

    @cached_property
    def interval(self) -> tuple[float, float]:
        """95%, on these scenarios. It leaves out zero exactly when the p-value is below 0.05."""
        return _lowest(self.pairs, self.fixed, self.regressed), -_lowest(
            self.pairs, self.regressed, self.fixed
        )

    def scaled(self, factor: float) -> "Paired":
        """The same rates over more pairs."""
        return Paired(*(round(count * factor) for count in (self.pairs, self.fixed, self.regressed)))


def _lowest(pairs: int, ups: int, downs: int) -> float:
    """The difference is t(2b − 1), where t is the share of pairs that differ and b the share of those that
    went up. Each has a beta distribution whose quantiles are its Clopper-Pearson limits, and the limit of the
    difference is a quantile of that product, with t taken from the side that is the more cautious.
    """
    import numpy as np
    from scipy.special import betainc, betaincinv

    differing = ups + downs
    cautious = 0 if ups > downs and sign_test(ups, downs) < ALPHA else 1
    a, b = differing + cautious, pairs - differing + 1 - cautious
    if not ups:
        return -float(betaincinv(a, b, 1 - ALPHA / 2)) if b else -1.0
    shares = betaincinv(a, b, (np.arange(400) + 0.5) / 400) if b else np.ones(1)

    def beyond(step: int) -> float:
        return float(betainc(ups, downs + 1, np.clip((step / _STEPS / shares + 1) / 2, 0, 1)).mean())

    # Importing scipy.optimize would take longer than all the rest of a usual comparison.
    return bisect_left(range(-_STEPS, _STEPS), ALPHA / 2, key=beyond) / _STEPS - 1
