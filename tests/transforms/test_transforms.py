import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.covariance import oas
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from tests import plain
from voxlr.scoring import PLDA
from voxlr.transforms import (
    Affine,
    fit_centring,
    fit_lda,
    fit_nuisance,
    fit_wccn,
    fit_whitening,
    length_normalize,
)

SOURCE = PLDA(np.arange(5), plain.random_covariance(5, 1), plain.random_covariance(5, 2))
VECTORS, SPEAKERS = plain.speaker_vectors(SOURCE, [1, 2, 3, 9] * 5)
COVARIANCES = np.array([plain.random_covariance(5, seed) for seed in range(3)])
FITS = {
    "centring": lambda vectors, speakers: fit_centring(vectors),
    "whitening": lambda vectors, speakers: fit_whitening(vectors),
    "wccn": fit_wccn,
    "lda": lambda vectors, speakers: fit_lda(vectors, speakers, dimension=3),
}


@pytest.mark.parametrize("fit", FITS.values(), ids=FITS)
def test_every_fit_centres_and_keeps_float32(fit):
    vectors = (VECTORS + 1e4).astype(np.float32)
    before = vectors.copy()
    mapped = fit(vectors, SPEAKERS)(vectors)
    assert mapped.dtype == np.float32
    assert_allclose(mapped.mean(axis=0), 0, atol=1e-6)
    assert_array_equal(vectors, before)


def test_whitening_and_wccn_give_the_identity():
    assert_allclose(np.cov(fit_whitening(VECTORS)(VECTORS).T), np.eye(5), atol=1e-12)
    mapped = fit_wccn(VECTORS, SPEAKERS)(VECTORS)
    assert_allclose(plain.within_speaker_covariance(mapped, SPEAKERS), np.eye(5), atol=1e-12)


def test_sums_over_several_blocks():
    vectors, speakers = np.tile(VECTORS, (3000, 1)), np.tile(SPEAKERS, 3000)
    scale = np.sqrt((len(vectors) - 20) / (3000 * (len(VECTORS) - 20)))
    expected = np.tile(fit_wccn(VECTORS, SPEAKERS)(VECTORS), (3000, 1))
    assert_allclose(fit_wccn(vectors, speakers)(vectors), scale * expected, atol=1e-9)


def test_lda_agrees_with_scikit_learn():
    ours = fit_lda(VECTORS, SPEAKERS, dimension=3)(VECTORS)
    theirs = LinearDiscriminantAnalysis(n_components=3).fit_transform(VECTORS, SPEAKERS)
    assert_allclose(ours / ours[0], theirs / theirs[0])
    assert_allclose(plain.within_speaker_covariance(ours, SPEAKERS), np.eye(3), atol=1e-12)


def test_a_given_shrinkage():
    covariance = np.cov(VECTORS.T)
    matrix = fit_whitening(VECTORS, shrinkage=0.25).matrix
    expected = 0.75 * covariance + 0.25 * np.trace(covariance) / 5 * np.eye(5)
    assert_allclose(np.linalg.inv(matrix @ matrix), expected)


@pytest.mark.parametrize("count", [10, 50])
def test_few_vectors_are_shrunk_as_scikit_learn_does(count):
    vectors = np.random.default_rng(0).normal(size=(count, 30)) * np.arange(1, 31)
    # These count - 1 rows have the covariance of the vectors, and its degrees of freedom.
    rows = np.linalg.svd(np.ones((1, count))).Vh[1:] @ vectors
    matrix = fit_whitening(vectors).matrix
    assert_allclose(np.linalg.inv(matrix @ matrix), oas(rows, assume_centered=True)[0], atol=1e-8)


@pytest.mark.parametrize("fit", FITS.values(), ids=FITS)
def test_a_constant_or_repeated_dimension_is_not_blown_up(fit):
    vectors = np.c_[VECTORS, VECTORS[:, 0], np.full(len(VECTORS), 14.62)]
    assert np.abs(fit(vectors, SPEAKERS)(vectors + 0.01)).max() < 10


def test_no_shrinkage_of_a_singular_covariance_is_overruled_aloud():
    with pytest.warns(UserWarning, match="is singular, so it is shrunk"):
        assert np.linalg.cond(fit_whitening(VECTORS[:4], shrinkage=0).matrix) < 10


@pytest.mark.parametrize("fit", FITS.values(), ids=FITS)
def test_covariances_follow_an_affine_map(fit):
    transform = fit(VECTORS, SPEAKERS)
    mapped, moved = transform(VECTORS[:1], covariances=np.cov(VECTORS.T)[None])
    assert_allclose(mapped, transform(VECTORS)[:1])
    assert_allclose(moved[0], np.cov(transform(VECTORS).T), atol=1e-12)


def test_length_normalisation_scales_covariances_as_it_scales_vectors():
    sizes = np.linalg.norm(VECTORS[:3], axis=1)
    units, scaled = length_normalize(VECTORS[:3], covariances=COVARIANCES)
    assert_allclose(units * sizes[:, None], VECTORS[:3])
    assert_allclose(scaled * sizes[:, None, None] ** 2, COVARIANCES)
    assert_allclose(length_normalize(np.float32([[3e30, 4e30], [3e-30, 4e-30]])), [[0.6, 0.8]] * 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Affine([0, 0], np.ones((3, 2))), "transposing"),
        (lambda: fit_centring(VECTORS)(VECTORS[:, :4]), "4 dimensions but Affine.* has 5"),
        (lambda: fit_centring(VECTORS)(VECTORS, covariances=COVARIANCES), r"need \(75, 5, 5\)"),
        (lambda: fit_whitening(np.full((1000, 3), 14.62)), "do not vary"),
        (lambda: fit_whitening(VECTORS, shrinkage="oas"), "shrinkage must be"),
        (lambda: fit_wccn(VECTORS, range(75)), "several recordings"),
        (lambda: fit_lda(VECTORS, SPEAKERS, dimension=6), "highest possible dimension is 5"),
        (lambda: fit_lda(VECTORS, SPEAKERS % 3, dimension=3), "highest possible dimension is 2"),
        (lambda: length_normalize([[1, 0], [0, 0]]), "row 1 of vectors has a length of 0"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_the_nuisance_is_the_span_of_the_shifts_and_the_rest_keeps_all_else():
    rng = np.random.default_rng(0)
    directions, vectors = np.linalg.qr(rng.normal(size=(10, 2)))[0], rng.normal(size=(30, 10)) + 3
    nuisance = fit_nuisance(vectors, rng.normal(size=(12, 2)) @ directions.T, rank=2)
    centred = vectors - vectors.mean(axis=0)
    inside, outside = nuisance.inside(vectors), nuisance.outside(vectors)
    assert_allclose(inside @ inside.T, centred @ directions @ (centred @ directions).T, atol=1e-9)
    assert_allclose(inside @ inside.T + outside @ outside.T, centred @ centred.T, atol=1e-9)
    with pytest.raises(ValueError, match="at most 2"):
        fit_nuisance(vectors, directions.T, rank=3)
