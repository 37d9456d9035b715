import numpy as np
import pandas as pd
import pytest

from voxlr import metrics

RNG = np.random.default_rng(0)
FACTORS = pd.DataFrame(
    {"gender": RNG.choice(["f", "m"], 3000, p=[0.8, 0.2]), "calls": RNG.choice([1, 3], 3000)},
    index=RNG.permutation(3000),
)
LABELS = RNG.random(3000) < np.where(FACTORS.calls == 1, 0.1, 0.4)
LLRS = RNG.normal(np.where(LABELS, 6, -4) + 3 * (FACTORS.gender == "m"), 3).round(1)
PARTS = list(FACTORS.groupby(["gender", "calls"]).indices.items())


def nist_cost(threshold, p_target):
    """The mean over the partitions of ``P_miss + beta P_fa``."""
    costs = []
    for _, rows in PARTS:
        accepted, labels = LLRS[rows] >= threshold, LABELS[rows]
        beta = (1 - p_target) / p_target
        costs.append(np.mean(~accepted[labels]) + beta * np.mean(accepted[~labels]))
    return np.mean(costs)


@pytest.mark.parametrize(
    "partitions",
    [FACTORS, dict(FACTORS), FACTORS.to_numpy(), FACTORS.gender + FACTORS.calls.astype(str)],
    ids=["table", "dict", "array", "column"],
)
def test_the_primary_cost_averages_the_partitions_at_one_threshold(partitions):
    result = metrics.primary_cost(LLRS, LABELS, partitions=partitions)
    actual = [nist_cost(np.log(99), 0.01), nist_cost(np.log(199), 0.005)]
    least = [min(nist_cost(t, p) for t in np.unique(LLRS)) for p in (0.01, 0.005)]
    assert (result.actual, result.minimum) == pytest.approx((np.mean(actual), np.mean(least)))


def test_without_partitions_the_trials_are_pooled():
    result = metrics.primary_cost(LLRS, LABELS, p_targets=[0.05])
    pooled = metrics.evaluate(LLRS, LABELS, p_target=0.05)
    assert (result.actual, result.minimum) == (pooled.act_dcf, pooled.min_dcf)


def test_each_row_is_its_conditions_evaluation():
    weights = RNG.integers(3, size=3000)
    table = metrics.evaluate_by(LLRS, LABELS, FACTORS, p_target=0.1, weights=weights)
    assert (table.index.names, len(table)) == (["gender", "calls"], 4)
    for key, rows in PARTS:
        expected = metrics.evaluate(LLRS[rows], LABELS[rows], p_target=0.1, weights=weights[rows])
        assert table.loc[key].to_dict() == {name: getattr(expected, name) for name in table}


def test_a_condition_with_one_class():
    conditions = np.where(~LABELS & (LLRS < -6), "cross", "same")
    row = metrics.evaluate_by(LLRS, LABELS, conditions).loc["cross"]
    assert (row.n_targets, row.n_nontargets) == (0, np.sum(conditions == "cross"))
    assert np.isnan(row.eer)
    with pytest.warns(UserWarning, match="such as cross, hold one class only"):
        metrics.primary_cost(LLRS, LABELS, partitions=conditions)


def test_bins_keep_their_order():
    bins = pd.cut(RNG.uniform(1, 30, 3000), [0, 5, 10, 30, 60])
    assert list(metrics.evaluate_by(LLRS, LABELS, bins).index) == list(bins.categories[:3])


def test_refusals():
    with pytest.raises(ValueError, match="no value at index 2"):
        metrics.evaluate_by(LLRS, LABELS, ["a", "b", None] * 1000)
    with pytest.raises(ValueError, match="one value for each of the 3000 scores"):
        metrics.primary_cost(LLRS, LABELS, partitions=["a", "b"])
