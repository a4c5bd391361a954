"""Two runs side by side: what was fixed, what regressed, and whether to keep the change."""

from sim.compare.comparison import Comparison, Pair, compare
from sim.compare.paired import Paired
from sim.compare.sides import Side, Trial

__all__ = ["Comparison", "Pair", "Paired", "Side", "Trial", "compare"]
