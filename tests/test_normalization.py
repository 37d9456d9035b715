import numpy as np
import pytest
from numpy.testing import assert_allclose

from voxlr.normalization import s_norm, summarize, t_norm, z_norm, zt_norm

M, N, Z, C = 3, 4, 7, 6
RNG = np.random.default_rng(0)
SCORES, BY_MODEL, BY_TEST, COHORTS = (
    RNG.normal(2, 3, size) for size in [(M, N), (M, Z), (C, N), (C, Z)]
)


def standardized(score, cohort, top=None):
    """Eq. 12."""
    cohort = sorted(cohort, reverse=True)[:top]
    return (score - np.mean(cohort)) / np.std(cohort)


def plain_z(m, n, top=None):
    return standardized(SCORES[m, n], BY_MODEL[m], top)


def plain_t(m, n, top=None):
    return standardized(SCORES[m, n], BY_TEST[:, n], top)


def plain_zt(m, n):
    return standardized(plain_z(m, n), [standardized(BY_TEST[c, n], COHORTS[c]) for c in range(C)])


@pytest.mark.parametrize(
    ("function", "cohorts", "options", "plain"),
    [
        (z_norm, [BY_MODEL], {}, plain_z),
        (t_norm, [BY_TEST], {}, plain_t),
        (zt_norm, [BY_MODEL, BY_TEST, COHORTS], {}, plain_zt),
        (s_norm, [BY_MODEL, BY_TEST], {}, lambda *i: (plain_z(*i) + plain_t(*i)) / 2),
        (s_norm, [BY_MODEL, BY_TEST], {"top": 3}, lambda *i: (plain_z(*i, 3) + plain_t(*i, 3)) / 2),
    ],
)
def test_each_trial_matches_a_plain_loop(function, cohorts, options, plain):
    expected = np.array([[plain(m, n) for n in range(N)] for m in range(M)])
    assert_allclose(function(SCORES, *cohorts, **options), expected)
    trials = [2, 0, 2], [3, 3, 1]
    assert_allclose(function(SCORES[trials], *cohorts, **options, trials=trials), expected[trials])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_constant_cohort(dtype):
    cohort = np.r_[RNG.normal(size=(2, 1000)), np.full((1, 1000), 14.62)].astype(dtype)
    with pytest.raises(ValueError, match="constant for model 2"):
        z_norm(SCORES, cohort)
    with pytest.raises(ValueError, match="constant for test 2"):
        t_norm(SCORES.T, cohort.T)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: z_norm(SCORES, BY_MODEL.T), "3 models but model_vs_cohort"),
        (lambda: t_norm(SCORES, BY_TEST.T), "4 tests but cohort_vs_test"),
        (lambda: zt_norm(SCORES, BY_MODEL, BY_TEST, COHORTS.T), "one row per t-cohort model"),
        (lambda: s_norm(SCORES, BY_MODEL, BY_TEST, top=7), "top is 7"),
        (lambda: z_norm(SCORES * np.nan, BY_MODEL), "NaN"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("top", [None, 4])
def test_summaries_stand_in_for_the_cohort_scores(top):
    rng = np.random.default_rng(0)
    scores, by_model, by_test = (rng.normal(size=shape) for shape in ((3, 5), (3, 9), (7, 5)))
    summaries = (summarize(rows, top=top) for rows in (by_model, by_test.T))
    found = s_norm(scores, next(summaries), next(summaries).T)
    assert_allclose(found, s_norm(scores, by_model, by_test, top=top))
