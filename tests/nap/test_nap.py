import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests import plain
from voxlr import gmm, nap
from voxlr.nap import _training

UBM = plain.random_gmm()
RECORDINGS = plain.recordings(UBM, 60)
VECTORS, SPEAKERS = gmm.supervectors(UBM, RECORDINGS), np.arange(60) % 7
SUBSPACE = nap.train_subspace(VECTORS, SPEAKERS, ubm=UBM, rank=3)


def projector(basis):
    return basis @ basis.T


@pytest.mark.parametrize("solver", ["gram", "ppca"])
@pytest.mark.parametrize("count", [15, 60], ids=["wide", "tall"])
@pytest.mark.parametrize("ubm", [None, UBM], ids=["plain", "kernel"])
def test_the_subspace_holds_the_leading_within_speaker_directions(solver, count, ubm):
    vectors, speakers = VECTORS[:count], SPEAKERS[:count]
    scaled = vectors * plain.scale(ubm) if ubm else vectors
    values, directions = np.linalg.eigh(plain.within_speaker_covariance(scaled, speakers))
    subspace = nap.train_subspace(vectors, speakers, ubm=ubm, rank=2, solver=solver)
    assert_allclose(projector(subspace.basis), projector(directions[:, -2:]), atol=1e-4)
    assert_allclose(subspace.variances, values[::-1][:2], rtol=1e-6)
    assert_allclose(subspace.origin, ubm.supervector if ubm else vectors.mean(axis=0))


def test_ppca_takes_over_from_a_large_gram_matrix_and_reads_a_memory_map(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    speakers = rng.integers(300, size=3000)
    vectors = rng.normal(size=(300, 1500))[speakers] + rng.normal(size=(3000, 1500))
    vectors += rng.normal(0, 0.2, (3000, 8)) @ rng.normal(size=(8, 1500))
    np.save(tmp_path / "vectors.npy", vectors)
    exact = nap.train_subspace(vectors, speakers, rank=8)
    monkeypatch.setattr(_training, "_MAX_GRAM_SIZE", 100)
    monkeypatch.delattr(_training, "_by_gram")
    iterated = nap.train_subspace(np.load(tmp_path / "vectors.npy", "r"), speakers, rank=8)
    assert_allclose(projector(iterated.basis), projector(exact.basis), atol=1e-5)


def test_a_speaker_with_one_recording_adds_nothing():
    vectors, speakers = np.r_[VECTORS, 50 + VECTORS[:1]], [*SPEAKERS, 99]
    assert_allclose(nap.train_subspace(vectors, speakers, ubm=UBM, rank=3).basis, SUBSPACE.basis)


def test_channel_projection_and_model_compensation():
    channels = np.array([plain.channel(SUBSPACE.basis, UBM, vector) for vector in VECTORS])
    assert_allclose(nap.channel(SUBSPACE, VECTORS), channels)
    assert_allclose(nap.channel(SUBSPACE, VECTORS[3].tolist()), channels[3])
    assert_allclose(nap.project(SUBSPACE, VECTORS), VECTORS - channels)
    moved = nap.compensate_model(SUBSPACE, VECTORS, VECTORS[5])
    assert_allclose(moved, VECTORS - channels + channels[5])
    assert_allclose(nap.channel(SUBSPACE, moved[0]), channels[5])


@pytest.mark.parametrize(("dtype", "atol"), [(np.float64, 1e-10), (np.float32, 1e-5)])
def test_feature_compensation(dtype, atol):
    actual = nap.compensate_features(SUBSPACE, UBM, RECORDINGS[0].astype(dtype), relevance=4)
    assert_allclose(
        actual, plain.compensate_features(SUBSPACE.basis, UBM, RECORDINGS[0], 4), 0, atol
    )


@pytest.mark.parametrize(
    ("vectors", "speakers", "message"),
    [
        (VECTORS[:10], range(10), "highest possible rank is 0"),
        (VECTORS[:10], SPEAKERS[:10], "highest possible rank is 3"),
        (VECTORS[[0, 1] * 10], [0] * 20, "highest possible rank is 1"),
        (VECTORS, SPEAKERS[:5], "there are 60 supervectors"),
    ],
)
def test_a_rank_too_high(vectors, speakers, message):
    with pytest.raises(ValueError, match=message):
        nap.train_subspace(vectors, speakers, rank=4)


def test_a_subspace_from_another_ubm_of_the_same_size():
    other = plain.random_gmm(seed=1)
    with pytest.raises(ValueError, match=f"{UBM.id}.*{other.id}"):
        nap.compensate_features(SUBSPACE, other, RECORDINGS[0])
    with pytest.raises(ValueError, match=r"length 17 .* 18 dimensions"):
        nap.project(SUBSPACE, VECTORS[:, 1:])
