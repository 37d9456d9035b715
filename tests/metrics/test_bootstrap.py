import numpy as np
import pytest

from voxlr.metrics import bootstrap, evaluate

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


def test_refusals():
    with pytest.raises(ValueError, match="one speaker"):
        bootstrap(LABELS, LABELS, ["ann"] * 4000)
    with pytest.raises(ValueError, match="differ on a target trial"):
        bootstrap(LABELS, LABELS, SPEAKERS, test_speakers=SPEAKERS + 1)
