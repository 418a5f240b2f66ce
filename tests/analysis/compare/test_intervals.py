import math

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.proportion import confint_proportions_2indep

from loupe_core.analysis.compare import intervals
from loupe_core.analysis.compare.days import Errors, reach_across_days
from loupe_core.analysis.compare.intervals import Interval, Sample
from loupe_core.analysis.compare.power import more_runs
from loupe_core.analysis.compare.verdicts import overall, verdict_of


def sample(values, calls=None):
    values = np.asarray(values, float)
    return Sample(values, np.full(len(values), 1 / len(values)), calls and np.asarray(calls, float))


def failures(count, of):
    return sample([1] * count + [0] * (of - count))


@pytest.mark.parametrize("n", [5, 30, 116, 117, 1000, 20_000])
@pytest.mark.parametrize("q", [0.5, 0.95])
@pytest.mark.parametrize("alpha", [0.05, 0.005])
def test_a_quantile_has_scipys_interval_and_numpys_estimate(n, q, alpha):
    values = np.random.default_rng(n).lognormal(5, 1, n)
    low, high = stats.quantile_test(values, p=q).confidence_interval(1 - alpha)
    expected = (np.quantile(values, q), np.nan_to_num(low, nan=0), np.nan_to_num(high, nan=math.inf))
    assert intervals.quantile_interval(sample(values), alpha, q=q) == pytest.approx(expected)
    assert (math.isfinite(expected[2]) and expected[1] > 0) == (n >= intervals.runs_to_bound(alpha, q=q))


def test_a_ratio_of_medians_combines_the_two_intervals_on_a_log_scale():
    # Of 1 to 9, the 95% interval of the median is 2 to 8.
    change = intervals.quantile_ratio(sample(range(1, 10)), sample(range(3, 30, 3)), 0.05, q=0.5)
    reach = math.exp(math.hypot(math.log(5 / 2), math.log(8 / 5)))
    assert (*change[:2], *change.interval) == pytest.approx((5, 15, 2, 3 / reach - 1, 3 * reach - 1))


@pytest.mark.parametrize("counts", [(3, 50, 12, 60), (0, 30, 0, 1000), (0, 10, 10, 10), (400, 1000, 380, 900)])
def test_a_difference_of_rates_has_statsmodels_interval(counts):
    expected = confint_proportions_2indep(*counts[2:], *counts[:2], method="newcomb", alpha=0.005)
    change = intervals.rate_difference(failures(*counts[:2]), failures(*counts[2:]), 0.005)
    assert change.interval[1:] == pytest.approx(expected)


def test_calls_that_always_fail_together_count_as_one():
    before, after = (sample([10] * count + [0] * (200 - count), [10] * 200) for count in (10, 30))
    expected = confint_proportions_2indep(30, 200, 10, 200, method="newcomb")
    assert intervals.rate_difference(before, after, 0.05).interval[1:] == pytest.approx(expected, abs=0.001)


def test_a_ratio_of_means_is_scipys_t_interval_by_the_delta_method():
    before = np.random.default_rng(1).lognormal(0, 1, 200)
    error = math.sqrt(2) * stats.sem(before) / before.mean()
    expected = np.expm1(stats.t.interval(0.99, 199, loc=math.log(1.5), scale=error))
    assert intervals.mean_ratio(sample(before), sample(1.5 * before), 0.01).interval[1:] == pytest.approx(expected)


def test_a_weight_is_as_good_as_repeating_the_run():
    weighted = Sample(np.array([1.0, 4.0]), np.array([0.75, 0.25]))
    assert (weighted.mean, weighted.size) == pytest.approx((1.75, 1.6))
    assert [weighted.at_rank(rank, 4) for rank in (1, 2, 3, 4)] == [1, 1, 1, 4]


@pytest.mark.parametrize(
    ("runs", "after", "verdict"),
    [(1, 4, "inconclusive"), (3, 4, "inconclusive"), (3, 3, "inconclusive"), (40, 4, "worse"), (100, 3, "no_change")],
)
def test_runs_that_all_agree_prove_something_only_when_they_are_many(runs, after, verdict):
    change = intervals.mean_ratio(sample([3] * runs), sample([after] * runs), 0.005)
    assert verdict_of(change.interval, margin=0.1) == verdict


@pytest.mark.parametrize(
    ("interval", "verdict"),
    [
        ((0.35, 0.02, math.inf), "worse"),
        ((-0.2, -0.3, -0.05), "better"),
        ((0.05, 0.02, 0.08), "no_change"),
        ((0.08, 0.02, 0.14), "inconclusive"),
        ((0.5, -0.01, 1.0), "inconclusive"),
    ],
)
def test_a_verdict_needs_a_change_that_is_both_certain_and_material(interval, verdict):
    assert verdict_of(Interval(*interval), margin=0.1) == verdict


def test_the_overall_verdict():
    assert overall(["better", "worse", "inconclusive"]) == "worse"
    assert overall(["better", "inconclusive"]) == "better"
    assert overall(["no_change", "no_change"]) == "no_change"
    assert overall(["no_change", "inconclusive"]) == overall([]) == "inconclusive"


def test_halving_an_interval_takes_four_times_the_runs_and_fewer_when_one_side_is_large():
    assert more_runs(4, 100, 100) == 300
    assert more_runs(4, 1_000_000, 30) == 90


def test_days_that_resemble_the_day_before_count_as_fewer():
    def reach(signs):
        errors = Errors(np.arange(8), np.full(8, 1 / 8), np.array(signs) / 100, run_variance=0)
        return reach_across_days(errors, errors, 0.05).above

    correlation = 1 / 8  # Of the seven neighbours, four agree and three differ.
    expected = ((1 + correlation) / (1 - correlation)) ** 0.5
    assert reach([1, 1, -1, -1] * 2) / reach([1, -1] * 4) == pytest.approx(expected)
