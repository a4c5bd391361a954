import random
from math import comb

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sim.runs.stats import Stats


def test_it_gives_the_figures_that_tau_bench_published_for_gpt_4o_on_airline_tasks():
    passes = [count for count, tasks in enumerate([14, 12, 10, 4, 10]) for _ in range(tasks)]
    stats = Stats({str(task): (count, 4) for task, count in enumerate(passes)})
    assert [round(value, 3) for value in stats.pass_hat_k.values()] == [0.420, 0.273, 0.220, 0.200]


tallies = st.lists(st.integers(1, 30).flatmap(lambda n: st.tuples(st.integers(0, n), st.just(n))), min_size=1)


@settings(derandomize=True, deadline=None)
@given(tallies)
def test_the_figures_follow_their_definitions_and_lie_in_their_intervals(counts):
    stats = Stats({str(at): tally for at, tally in enumerate(counts)})
    assert list(stats.pass_hat_k) == list(range(1, min(n for _, n in counts) + 1))
    for k, value in stats.pass_hat_k.items():
        assert value == pytest.approx(sum(comb(c, k) / comb(n, k) for c, n in counts) / len(counts))
        at_least_one = sum(1 - comb(n - c, k) / comb(n, k) for c, n in counts) / len(counts)
        assert stats.pass_at_k[k] == pytest.approx(at_least_one)
        low, high = stats.interval(k)
        assert 0 <= low <= value <= high <= 1


@pytest.mark.parametrize("chances", [[0.5], [0.9], [0.99], [0.2, 0.7, 0.95, 1, 1]])
@pytest.mark.parametrize(("trials", "k"), [(5, 1), (5, 5), (20, 3)])
def test_the_interval_covers_the_truth(chances, trials, k):
    draw, truth, covered = random.Random(0), sum(p**k for p in chances) / len(chances), 0
    for _ in range(300):
        counts = [sum(draw.random() < p for _ in range(trials)) for p in chances]
        low, high = Stats({str(at): (count, trials) for at, count in enumerate(counts)}).interval(k)
        covered += low <= truth <= high
    assert covered >= 0.94 * 300


def test_an_error_counts_as_no_pass():
    stats = Stats.of([("a", "pass"), ("a", "error"), ("a", "error"), ("a", "error")])
    assert (stats.pass_hat_k[1], stats.errors) == (0.25, 3)
