import numpy as np
import pytest
from scipy.stats import ttest_1samp

from voxlr.metrics import bootstrap, compare_systems, evaluate

SPEAKERS, LABELS = np.arange(4000) // 100, np.arange(4000) % 2 == 0


def test_the_interval_has_the_width_of_the_speakers_standard_error():
    rng = np.random.default_rng(0)
    llrs = rng.normal(2 * LABELS - 1) + rng.normal(0, 1.5, 40)[SPEAKERS]
    by_speaker = np.log2(1 + np.exp(np.where(LABELS, -llrs, llrs))).reshape(40, -1).mean(axis=1)
    result = bootstrap(llrs, LABELS, SPEAKERS, rng=0)
    assert result.estimate == evaluate(llrs, LABELS)
    width = result.high.cllr - result.low.cllr
    assert width == pytest.approx(2 * 1.96 * by_speaker.std() / np.sqrt(40), rel=0.1)
    assert result == bootstrap(llrs, LABELS, SPEAKERS, rng=0)
    assert "95 % intervals, resampling 40 speakers" in repr(result)


def test_dependence_through_the_test_side_widens_the_interval():
    rng = np.random.default_rng(0)
    tested = np.where(LABELS, SPEAKERS, (SPEAKERS + rng.integers(1, 40, 4000)) % 40)
    llrs = rng.normal(4 * LABELS - 2) + ~LABELS * rng.normal(0, 3, 40)[tested]
    one, both = (
        bootstrap(llrs, LABELS, SPEAKERS, test_speakers=side, n_resamples=200, rng=0)
        for side in (None, tested)
    )
    assert both.high.cllr - both.low.cllr > 2 * (one.high.cllr - one.low.cllr)


def test_a_whole_weight_counts_as_copies():
    rng = np.random.default_rng(0)
    llrs, copies = rng.normal(2 * LABELS - 1), rng.integers(3, size=4000)
    weighted = bootstrap(llrs, LABELS, SPEAKERS, weights=copies, n_resamples=20, rng=0)
    repeated = (values.repeat(copies) for values in (llrs, LABELS, SPEAKERS))
    expected = bootstrap(*repeated, n_resamples=20, rng=0)
    for name in "eer", "cllr", "min_dcf":
        assert getattr(weighted.high, name) == pytest.approx(getattr(expected.high, name))


@pytest.mark.parametrize(
    ("gap", "speakers", "doubt"),
    [(20, SPEAKERS, "separable.* up to 7.2 % of speakers"), (2, SPEAKERS % 5, "only 5 speaker")],
)
def test_an_interval_that_is_too_narrow_says_so(gap, speakers, doubt):
    scores = np.random.default_rng(0).normal(gap * LABELS)
    with pytest.warns(UserWarning, match=doubt):
        result = bootstrap(scores, LABELS, speakers, n_resamples=20, rng=0)
    assert result.doubts[0] in repr(result)
    with pytest.warns(UserWarning, match=doubt):
        compare_systems(scores, scores / 2, LABELS, speakers, n_resamples=20, rng=0)


def test_the_paired_test_agrees_with_a_t_test_by_speaker():
    rng = np.random.default_rng(0)
    shared = 2 * LABELS - 1 + rng.normal(0, 1.5, 40)[SPEAKERS]
    first, second = rng.normal(shared, 0.5), rng.normal(shared, 0.6)
    losses = np.log2(1 + np.exp(np.where(LABELS, -1, 1) * [first, second]))
    peer = ttest_1samp((losses[0] - losses[1]).reshape(40, -1).mean(axis=1), 0)
    result = compare_systems(first, second, LABELS, SPEAKERS, n_resamples=500, rng=0)
    assert result.estimate.cllr == pytest.approx(np.mean(peer.confidence_interval()))
    assert (result.low.cllr, result.high.cllr) == pytest.approx(
        tuple(peer.confidence_interval()), abs=3e-3
    )
    assert result.p_values["cllr"] == pytest.approx(peer.pvalue, abs=0.05)
    assert "First less second" in repr(result)


def test_a_system_does_not_differ_from_itself():
    llrs = np.r_[-np.inf, np.random.default_rng(0).normal(2 * LABELS[1:])]
    result = compare_systems(llrs, llrs, LABELS, SPEAKERS, n_resamples=20)
    assert (result.low.cllr, result.high.eer, set(result.p_values.values())) == (0, 0, {1})


def test_refusals():
    with pytest.raises(ValueError, match="one speaker"):
        bootstrap(2 * LABELS, LABELS, ["ann"] * 4000)
    with pytest.raises(ValueError, match="differ on a target trial"):
        bootstrap(2 * LABELS, LABELS, SPEAKERS, test_speakers=SPEAKERS + 1)
