import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from voxlr import calibration, metrics

RNG = np.random.default_rng(0)
MODELS, TESTS = ((RNG.random((n, 2)), RNG.normal(0, 0.7, (n, 3))) for n in (300, 400))
TRUE = calibration.ChannelMap([1, -0.8, 0, -0.5, 0.4], [0.2, 0, 0.5, -0.3, 1.5])


def by_hand(weights, score, row, column):
    a, b = (n / np.sqrt(1 + n @ n) for n in (MODELS[1][row], TESTS[1][column]))
    x = np.r_[1, MODELS[0][row] + TESTS[0][column], a @ a + b @ b, a @ b]
    return np.exp(weights.log_slope @ x) * (score - weights.threshold @ x)


def test_a_matrix_and_a_list_follow_the_equation():
    scores, trials = RNG.normal(size=(300, 400)), (RNG.integers(300, size=50), np.arange(50))
    expected = [by_hand(TRUE, scores[pair], *pair) for pair in zip(*trials, strict=True)]
    assert_allclose(TRUE(scores, MODELS, TESTS)[trials], expected, atol=1e-5)
    assert_allclose(TRUE(scores[trials], MODELS, TESTS, trials=trials), expected, atol=1e-5)


def test_the_fit_finds_the_map_that_made_the_labels_whatever_the_scores_unit():
    trials = RNG.integers(300, size=60000), RNG.integers(400, size=60000)
    zeros, ones = (TRUE(np.full(60000, x), MODELS, TESTS, trials=trials) for x in (0.0, 1.0))
    llrs = RNG.normal(0, 3, 60000)
    scores, labels = (llrs - zeros) / (ones - zeros), RNG.random(60000) < expit(llrs)
    fit = calibration.fit_channel_map(scores, labels, MODELS, TESTS, trials, penalty=1e-6)
    assert_allclose([fit.log_slope, fit.threshold], [TRUE.log_slope, TRUE.threshold], atol=0.15)
    moved = calibration.fit_channel_map(9 * scores + 5, labels, MODELS, TESTS, trials, penalty=1e-6)
    found = moved(9 * scores + 5, MODELS, TESTS, trials=trials)
    assert_allclose(found, fit(scores, MODELS, TESTS, trials=trials), atol=1e-3)
    assert metrics.cllr(found, labels) == pytest.approx(metrics.cllr(llrs, labels), abs=1e-3)


def test_a_weight_is_so_many_copies_and_separable_classes_give_finite_llrs():
    trials, labels = (np.arange(200), np.arange(200)), np.arange(200) % 2 == 1
    scores, counts = RNG.normal(2 * labels), RNG.integers(1, 4, 200)
    weighted = calibration.fit_channel_map(scores, labels, MODELS, TESTS, trials, weights=counts)
    repeated = (x.repeat(counts) for x in (scores, labels))
    copied = calibration.fit_channel_map(*repeated, MODELS, TESTS, np.repeat(trials, counts, 1))
    assert_allclose(weighted.threshold, copied.threshold, atol=0.05)
    apart = calibration.fit_channel_map(2.0 * labels, labels, MODELS, TESTS, trials)
    assert_allclose(apart([2], MODELS, TESTS, trials=([0], [0])), np.log(101), atol=0.05)


@pytest.mark.parametrize(
    ("scores", "tests", "message"),
    [
        (np.zeros((400, 300)), TESTS, "one for each trial"),
        (np.zeros((300, 400)), (TESTS[0][:, :1], TESTS[1]), "those of the fit"),
        (np.zeros((300, 400)), (TESTS[0], TESTS[1][:5]), "a pair of arrays"),
        (np.zeros((300, 400)), (TESTS[0] * np.nan, TESTS[1]), "NaN"),
    ],
)
def test_refusals(scores, tests, message):
    with pytest.raises(ValueError, match=message):
        TRUE(scores, MODELS, tests)
