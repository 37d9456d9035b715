import pickle

import numpy as np
import pytest
from scipy.linalg import subspace_angles

from voxlr import gmm
from voxlr.embeddings import (
    Extractor,
    _extractor_training,
    _posterior,
    ivectors,
    train_extractor,
)

K, D, R = 6, 4, 3


@pytest.fixture(scope="module")
def truth():
    rng = np.random.default_rng(0)
    ubm = gmm.GMM(np.full(K, 1 / K), rng.normal(0, 8, (K, D)), rng.uniform(0.3, 3, (K, D)))
    return Extractor(ubm, rng.normal(0, 0.3, (K * D, R)))


@pytest.fixture(scope="module")
def recordings(truth):
    """More than one batch, drawn from the model itself."""
    rng, ubm, result = np.random.default_rng(1), truth.ubm, []
    for size in rng.integers(5, 120, 300):
        means = ubm.means + (truth.matrix @ rng.normal(size=R)).reshape(K, D)
        owners = rng.integers(K, size=size)
        result.append(rng.normal(means[owners], np.sqrt(ubm.variances[owners])))
    return result


@pytest.fixture(scope="module")
def statistics(truth, recordings):
    return [gmm.statistics(truth.ubm, frames) for frames in recordings]


@pytest.fixture(params=[1e-8, 1e-4], ids=["float64", "float32"])
def tolerance(request, monkeypatch):
    if request.param == 1e-4:
        monkeypatch.setattr(_posterior, "_MAX_FLOAT64_CELLS", 0)
    return request.param


def plain(extractor, stats):
    """The posterior's mean and covariance, and the log-likelihood less the UBM's."""
    ubm, precision, linear = extractor.ubm, np.eye(extractor.rank), 0
    for k, block in enumerate(np.split(extractor.matrix, ubm.n_components)):
        weighted = block.T / ubm.variances[k]
        precision += stats.counts[k] * weighted @ block
        linear += weighted @ (stats.sums[k] - stats.counts[k] * ubm.means[k])
    covariance = np.linalg.inv(precision)
    mean = covariance @ linear
    return mean, covariance, (mean @ linear - np.linalg.slogdet(precision)[1]) / 2


@pytest.mark.parametrize("rank", [1, 4, 7])
def test_they_are_those_of_a_plain_loop(truth, recordings, statistics, rank, tolerance):
    extractor = Extractor(truth.ubm, np.random.default_rng(rank).normal(size=(K * D, rank)))
    means, covariances, _ = zip(*(plain(extractor, stats) for stats in statistics), strict=True)
    ours = ivectors(extractor, recordings, covariances=True)
    np.testing.assert_allclose(ours[0], means, atol=tolerance)
    np.testing.assert_allclose(ours[1], covariances, atol=tolerance)
    np.testing.assert_allclose(ivectors(extractor, statistics, n_jobs=2), means, atol=tolerance)


def test_summed_statistics_are_joined_frames(truth, recordings, statistics):
    both = ivectors(truth, [sum(statistics[:3]), np.vstack(recordings[:3])])
    np.testing.assert_allclose(*both)


def test_an_iteration_is_that_of_a_plain_loop(truth, statistics, tolerance):
    before, after = (
        train_extractor(truth.ubm, statistics, rank=R, n_iter=n, rng=0) for n in (1, 2)
    )
    seconds, crosses, spread = 0, 0, 0
    for stats in statistics:
        mean, covariance, _ = plain(before, stats)
        moment = covariance + np.outer(mean, mean)
        seconds += stats.counts[:, None, None] * moment
        crosses += (stats.sums - stats.counts[:, None] * truth.ubm.means)[..., None] * mean
        spread += moment / len(statistics)
    expected = (crosses @ np.linalg.inv(seconds)).reshape(-1, R) @ np.linalg.cholesky(spread)
    np.testing.assert_allclose(after.matrix, expected, atol=tolerance)


def test_em_never_lowers_the_likelihood_and_finds_the_true_model(truth, statistics):
    fits = [train_extractor(truth.ubm, statistics, rank=R, n_iter=n, rng=0) for n in range(1, 8)]
    *path, true = (sum(plain(fit, stats)[2] for stats in statistics) for fit in [*fits, truth])
    assert np.diff(path).min() > 0
    assert path[-1] > true
    assert subspace_angles(fits[-1].matrix, truth.matrix).max() < 0.15
    np.testing.assert_allclose(np.cov(ivectors(fits[-1], statistics).T), np.eye(R), atol=0.35)


def test_a_temporary_file_workers_and_frames_change_nothing(
    truth, recordings, statistics, monkeypatch
):
    expected = train_extractor(truth.ubm, statistics, rank=R, n_iter=2, rng=0)
    monkeypatch.setattr(_extractor_training, "_MAX_BYTES_IN_MEMORY", 1)
    monkeypatch.setattr(_extractor_training, "_PRODUCT_CELLS", 20)
    other = train_extractor(truth.ubm, recordings, rank=R, n_iter=2, rng=0, n_jobs=2)
    np.testing.assert_allclose(other.matrix, expected.matrix, atol=1e-10)


def test_a_component_that_no_frame_reaches(truth, recordings, tolerance):
    ubm = truth.ubm
    wider = gmm.GMM(np.full(K + 1, 1 / (K + 1)), [*ubm.means, [90] * D], [*ubm.variances, [1] * D])
    extractor = train_extractor(wider, recordings[:40], rank=R, rng=0)
    assert not extractor.matrix[-D:].any()
    assert subspace_angles(extractor.matrix[:-D], truth.matrix).max() < 0.4


def test_a_pickle_holds_only_the_model(truth, statistics):
    fresh = Extractor(truth.ubm, truth.matrix)
    size = len(pickle.dumps(fresh))
    ivectors(fresh, statistics[:1])
    assert len(pickle.dumps(fresh)) == size
    assert pickle.loads(pickle.dumps(fresh)).id == truth.id
    assert Extractor(truth.ubm, -truth.matrix).id != truth.id


def test_bad_input(truth, recordings):
    foreign = gmm.statistics(gmm.map_adapt(truth.ubm, recordings[0]), recordings[1])
    with pytest.raises(ValueError, match=r"recording 1 is Statistics.*with that UBM"):
        ivectors(truth, [recordings[0], foreign])
    with pytest.raises(ValueError, match="recording 300 has 2 columns"):
        ivectors(truth, [*recordings, np.ones((5, 2))])
    with pytest.raises(ValueError, match="give a list of recordings"):
        ivectors(truth, recordings[0])
    with pytest.raises(ValueError, match="highest possible rank is 24"):
        train_extractor(truth.ubm, recordings)
    with pytest.raises(ValueError, match="highest possible rank is 2 "):
        train_extractor(truth.ubm, recordings[:2], rank=3)
    with pytest.raises(ValueError, match="needs 24 rows"):
        Extractor(truth.ubm, truth.matrix.T)
