import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.mixture import GaussianMixture

from tests import plain
from voxlr import gmm

UBM = plain.random_gmm()
FRAMES = plain.sample(UBM, 5000)
PRECISIONS = pytest.mark.parametrize(("dtype", "atol"), [(np.float64, 1e-10), (np.float32, 1e-4)])


@PRECISIONS
def test_likelihoods_and_responsibilities(dtype, atol):
    frames = FRAMES.astype(dtype)
    assert_allclose(gmm.log_likelihood(UBM, frames), plain.log_likelihood(UBM, frames), 0, atol)
    assert_allclose(gmm.responsibilities(UBM, frames), plain.responsibilities(UBM, frames), 0, atol)


@PRECISIONS
@pytest.mark.parametrize("ubm", [UBM, plain.random_gmm(200, 40)], ids=["dense", "sparse"])
def test_statistics_and_map_adaptation(ubm, dtype, atol):
    frames = plain.sample(ubm, 3000).astype(dtype)
    for actual, expected in zip(
        gmm.statistics(ubm, frames), plain.statistics(ubm, frames), strict=True
    ):
        assert_allclose(actual, expected, atol, 10 * atol)
    adapted = gmm.map_adapt(ubm, frames, relevance=7)
    assert_allclose(adapted.supervector, plain.supervector(ubm, frames, 7), 0, atol)
    assert_array_equal(adapted.variances, ubm.variances)
    assert_array_equal(adapted.weights, ubm.weights)


def test_statistics_add():
    total = sum(gmm.statistics(UBM, part) for part in np.split(FRAMES, [10, 700]))
    assert_allclose(gmm.map_adapt(UBM, total).means, gmm.map_adapt(UBM, FRAMES).means)
    other = plain.random_gmm(seed=1)
    with pytest.raises(ValueError, match="with one UBM"):
        total + gmm.statistics(other, FRAMES)
    with pytest.raises(ValueError, match="do not belong"):
        gmm.map_adapt(other, total)


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_supervectors(n_jobs):
    recordings = plain.recordings(UBM, 70)
    expected = [plain.supervector(UBM, frames) for frames in recordings]
    assert_allclose(gmm.supervectors(UBM, recordings, n_jobs=n_jobs), expected)


def test_float32_far_from_zero_and_a_wild_outlier():
    far = plain.with_means(UBM, UBM.supervector + 1e5)
    frames = (FRAMES + 1e5).astype(np.float32)
    assert_allclose(gmm.log_likelihood(far, frames), plain.log_likelihood(far, frames), 0, 1e-4)
    frames[7] = 1e30
    assert_allclose(gmm.log_likelihood(far, frames), plain.log_likelihood(far, frames), 1e-5)


@pytest.mark.parametrize("kind", ["diag", "spherical"])
def test_scikit_learn_both_ways(kind):
    mixture = GaussianMixture(3, covariance_type=kind, random_state=0).fit(FRAMES)
    model = gmm.GMM.from_sklearn(mixture)
    assert_allclose(gmm.log_likelihood(model, FRAMES), mixture.score_samples(FRAMES))
    assert_allclose(model.to_sklearn().predict_proba(FRAMES), mixture.predict_proba(FRAMES))


def test_full_covariances_and_unfitted_mixtures_are_refused():
    with pytest.raises(ValueError, match="covariance_type='diag'"):
        gmm.GMM.from_sklearn(GaussianMixture(2).fit(FRAMES))
    with pytest.raises(ValueError, match="not fitted"):
        gmm.GMM.from_sklearn(GaussianMixture(2))


def test_a_model_is_frozen_and_owns_its_arrays():
    means = np.zeros((1, 2))
    model = gmm.GMM([1], means, [[1, 1]])
    means += 1
    assert_array_equal(model.means, 0)
    with pytest.raises(ValueError, match="read-only"):
        model.means[0] = 1


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        (([0.5, 0.6], [[0], [1]], [[1], [1]]), "sum to 1"),
        (([0.5, 0.5], [[0], [1]], [[1], [0]]), "variances must be positive"),
        (([1], [[0], [1]], [[1], [1]]), "disagree"),
        (([1], [[np.nan]], [[1]]), "NaN"),
    ],
)
def test_bad_models(arrays, message):
    with pytest.raises(ValueError, match=message):
        gmm.GMM(*arrays)


@pytest.mark.parametrize("function", [gmm.supervectors, gmm.em_step])
@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (np.zeros((0, 3)), "recording 1717 is empty"),
        (np.zeros((5, 39)), "recording 1717 has 39 columns but the UBM has 3"),
        (np.full((5, 3), np.nan), "recording 1717 has 15 NaN"),
    ],
)
def test_one_bad_recording_among_thousands_is_named(function, bad, message):
    recordings = [FRAMES[:5]] * 2000
    recordings[1717] = bad
    with pytest.raises(ValueError, match=message):
        function(UBM, recordings, n_jobs=2)


def test_one_matrix_or_a_generator_is_not_taken_for_recordings():
    with pytest.raises(ValueError, match="give a list of recordings"):
        gmm.supervectors(UBM, FRAMES)
    with pytest.raises(ValueError, match="put the recordings in a list"):
        gmm.supervectors(UBM, iter([FRAMES]))
