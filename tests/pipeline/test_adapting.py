"""`adapt` and `calibrate` start from what a system knows, and move as far as the data supports."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.pipeline.test_calibration import IS_TARGET, MOVE, cllr
from tests.pipeline.test_conditions import doubted
from tests.pipeline.test_vectors import OTHERS, SPEAKERS, VECTORS, drawn
from voxlr import io, pipeline
from voxlr.transforms import length_normalize as unit

pytestmark = pytest.mark.filterwarnings("ignore::voxlr.calibration.UnreliableCalibrationWarning")


@pytest.fixture(scope="module")
def system():
    return pipeline.train(VECTORS, SPEAKERS, encoder="vectors")


def llrs(system, vectors=OTHERS):
    return system.llrs(system.enrol(vectors), vectors)


@pytest.mark.parametrize("options", [{}, {"scoring": "plda"}, {"speakers": None}])
def test_adapt_brings_the_evidence_back(options, tmp_path):
    system = pipeline.train(VECTORS, **{"speakers": SPEAKERS} | options, encoder="vectors")
    io.save(tmp_path / "saved", system.adapt(drawn(20, 2)[0] + MOVE))
    adapted, moved = io.load(tmp_path / "saved"), OTHERS + MOVE
    assert cllr(system, moved) == pytest.approx(1, abs=0.01)
    assert cllr(adapted, moved) < cllr(system, OTHERS) + 0.1
    assert len(adapted.doubts(moved)) <= 4
    models = doubted(lambda: system.enrol(moved[:2]))[0]
    assert_allclose(adapted.llrs(models, moved[2:4]), llrs(adapted, moved[:4])[:2, 2:], atol=1e-4)


def test_the_centre_moves_by_its_speakers_share_of_the_way(system):
    # One speaker has most of the recordings, and still counts as one.
    own = np.r_[OTHERS[:15], OTHERS[:5], OTHERS[:5]]
    centre, mean = unit(VECTORS).mean(axis=0), unit(OTHERS[:15]).mean(axis=0)
    expected = unit(unit(OTHERS) - centre - 3 / 13 * (mean - centre))
    assert_allclose(
        system.adapt(own).score(system.enrol(OTHERS), OTHERS), expected @ expected.T, atol=1e-6
    )


@pytest.mark.parametrize("count", [1, 2, 5, 30])
def test_few_speakers_do_no_harm_to_others_or_to_themselves(system, count):
    own, speakers = drawn(count, 3)
    is_same = (speakers[:, None] == speakers) & ~np.eye(len(own), dtype=bool)
    for moved in system.adapt(own), system.calibrate(own, speakers), system.calibrate(own):
        assert cllr(moved, OTHERS) < cllr(system, OTHERS) + 0.02
        assert np.median(llrs(moved, own)[is_same]) > 0.7 * np.median(llrs(system, own)[is_same])


def test_calibrate_corrects_llrs_that_are_far_off(system):
    def noisier(count, seed):
        vectors, speakers = drawn(count, seed)
        return vectors + np.random.default_rng(seed).normal(size=vectors.shape), speakers

    tests, calibrated = noisier(30, 1)[0], system.calibrate(*noisier(40, 2))
    assert cllr(calibrated, tests) < 0.6 * cllr(system, tests)
    assert (
        cllr(calibrated, tests)
        < cllr(pipeline.train(*noisier(80, 0), encoder="vectors"), tests) + 0.08
    )
    assert "on 40 speakers" in str(calibrated)


@pytest.mark.parametrize("options", [{}, {"normalization": "s"}, {"calibration": None}])
def test_an_earlier_adapt_or_calibrate_leaves_no_trace(options):
    system = pipeline.train(VECTORS, SPEAKERS, encoder="vectors", **options)
    own, other = drawn(20, 2), (drawn(20, 3)[0] + MOVE / 4, drawn(20, 3)[1])
    expected = llrs(system.calibrate(*own))
    for earlier in system.adapt(other[0]), system.calibrate(*other):
        assert_array_equal(llrs(earlier.calibrate(*own)), expected)
    twice, once = system.adapt(other[0]).adapt(own[0]), system.adapt(own[0])
    assert_array_equal(*(x.score(x.enrol(OTHERS), OTHERS) for x in (twice, once)))


def test_adapt_puts_strangers_back_where_cohorts_keep_the_centring():
    system = pipeline.train(VECTORS, SPEAKERS, encoder="vectors", normalization="s")
    adapted, moved = system.adapt(drawn(20, 2)[0] + MOVE), OTHERS + MOVE
    before, after = (x.score(x.enrol(y), y) for x, y in ((system, OTHERS), (adapted, moved)))
    assert np.median(after[~IS_TARGET]) == pytest.approx(np.median(before[~IS_TARGET]), abs=0.5)
