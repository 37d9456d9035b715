import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import sqrtm

from tests import plain
from voxlr.scoring import PLDA, _plda_scores, adapt_plda, plda_scores

RNG = np.random.default_rng(0)
FULL, LOW = (
    PLDA(np.arange(4), 3 * plain.random_covariance(4, 1, rank), plain.random_covariance(4, 2))
    for rank in (None, 2)
)
TESTS = RNG.normal(FULL.mean, 2, (5, 4))
UNCERTAINTIES = np.array([plain.random_covariance(4, seed) / seed for seed in range(1, 9)])
TRIALS = [2, 0, 2, 2], [3, 1, 0, 3]
BOTH = pytest.mark.parametrize("plda", [FULL, LOW], ids=["full", "low"])


def enrolled(counts):
    groups = [np.random.default_rng(row).normal(2, 2, (n, 4)) for row, n in enumerate(counts)]
    return groups, np.array([group.mean(axis=0) for group in groups])


@BOTH
@pytest.mark.parametrize("counts", [[1, 1, 1], [4, 4, 4], [3, 1, 3], [2, 1, 5]])
def test_scores_are_ratios_of_the_joint_gaussian_density(plda, counts, monkeypatch):
    monkeypatch.setattr(_plda_scores, "_PROJECTED_CELLS", 8)
    groups, models = enrolled(counts)
    expected = np.array([[plain.plda_score(plda, group, x) for x in TESTS] for group in groups])
    given = {(1, 1, 1): None, (4, 4, 4): 4}.get(tuple(counts), counts)
    assert_allclose(plda_scores(plda, models, TESTS, counts=given), expected)
    assert_allclose(plda_scores(plda, models, TESTS, counts=given, trials=TRIALS), expected[TRIALS])


@BOTH
@pytest.mark.parametrize("known", ["both", "models", "tests", "neither"])
def test_uncertainty_adds_to_each_vectors_noise(plda, known, monkeypatch):
    monkeypatch.setattr(_plda_scores, "_FACTORED_CELLS", 60)
    groups, models = enrolled([2, 1, 5])
    of_models = UNCERTAINTIES[:3] * (known in ("both", "models"))
    of_tests = UNCERTAINTIES[3:] * (known in ("both", "tests"))
    expected = np.array(
        [
            [plain.plda_score(plda, group, x, a, b) for x, b in zip(TESTS, of_tests, strict=True)]
            for group, a in zip(groups, of_models, strict=True)
        ]
    )
    pair = [side if side.any() else None for side in (of_models, of_tests)]
    options = {"counts": [2, 1, 5], "covariances": pair}
    assert_allclose(plda_scores(plda, models, TESTS, **options), expected)
    listed = plda_scores(plda, models, TESTS, trials=TRIALS, n_jobs=2, **options)
    assert_allclose(listed, expected[TRIALS])


@BOTH
@pytest.mark.parametrize("is_uncertain", [False, True])
def test_length_normalisation_scales_to_the_expected_mahalanobis_length(plda, is_uncertain):
    counts, vectors = np.r_[2, 1, 5, [1] * 5], np.r_[enrolled([2, 1, 5])[1], TESTS] - plda.mean
    totals = plda.between + plda.within / counts[:, None, None]
    factors = np.sqrt(4 / np.einsum("ni,nij,nj->n", vectors, np.linalg.inv(totals), vectors))

    def scores(scale, **options):
        sides = np.split(plda.mean + scale[:, None] * vectors, [3])
        pair = np.split(scale[:, None, None] ** 2 * UNCERTAINTIES, [3]) if is_uncertain else None
        return plda_scores(plda, *sides, counts=counts[:3], covariances=pair, **options)

    assert_allclose(scores(np.ones(8), normalize_length=True), scores(factors))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_kaldis_own_scores(data, dtype):
    content, size = (data / "embeddings/kaldi/plda").read_bytes(), 512
    # After its token, a vector has one length of five bytes, and a matrix has two.
    mean = np.frombuffer(content, "<f8", size, content.index(b"DV ") + 8)
    transform = np.frombuffer(content, "<f8", size**2, 17 + 8 * size + 13).reshape(size, size)
    psi = np.frombuffer(content, "<f8", size, content.rindex(b"DV \x04") + 8)
    inverse = np.linalg.inv(transform)
    plda = PLDA(mean, inverse * psi @ inverse.T, inverse @ inverse.T)
    reference = np.load(data / "embeddings/kaldi/reference.npz")
    vectors = reference["vectors"].astype(dtype)
    scores = plda_scores(plda, vectors, vectors, normalize_length=True)
    assert scores.dtype == dtype
    assert_allclose(scores, reference["scores"], rtol=0, atol=1e-3)


def test_float32_vectors_far_from_zero():
    far = PLDA(FULL.mean + 1e4, FULL.between, FULL.within)
    vectors = (TESTS + 1e4).astype(np.float32)
    exact = plda_scores(far, vectors.astype(float), vectors)
    assert_allclose(plda_scores(far, vectors, vectors), exact, atol=1e-4)


def test_speakers_that_do_not_differ_give_no_evidence():
    blind = PLDA(FULL.mean, np.zeros((4, 4)), FULL.within)
    assert not plda_scores(blind, TESTS, TESTS).any()
    assert not plda_scores(blind, TESTS, TESTS, covariances=(None, UNCERTAINTIES[3:])).any()


def test_adaptation_shares_out_the_excess_variance():
    root = sqrtm(FULL.between + FULL.within)
    directions = root @ np.linalg.qr(RNG.normal(size=(4, 4))).Q
    # Along these directions, the vectors have 5, 2, 1 and 0.1 times the model's variance.
    offsets = (directions * np.sqrt(4 * np.array([5, 2, 1, 0.1]))).T
    excess = directions * [4, 1, 0, 0] @ directions.T
    adapted = adapt_plda(FULL, FULL.mean + np.r_[offsets, -offsets])
    assert_allclose(adapted.between, FULL.between + 0.7 * excess)
    assert_allclose(adapted.within, FULL.within + 0.3 * excess)


def test_adaptation_counts_a_shift_of_the_mean_as_variance():
    adapted = adapt_plda(PLDA([0], [[3]], [[1]]), [[3], [7]], within_scale=1, between_scale=0)
    assert_allclose([adapted.mean[0], adapted.between[0, 0], adapted.within[0, 0]], [5, 3, 26])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: PLDA([0, 0], np.eye(3), np.eye(2)), r"between has shape \(3, 3\)"),
        (lambda: PLDA([0, 0], [[1, 1], [0, 1]], np.eye(2)), "between is not symmetric"),
        (lambda: PLDA([0, 0], -np.eye(2), np.eye(2)), "between has a negative"),
        (lambda: PLDA([0, 0], np.eye(2), np.ones((2, 2))), "within must be positive definite"),
        (lambda: plda_scores(FULL, TESTS, TESTS[:, :3]), "3 dimensions but PLDA.* has 4"),
        (lambda: plda_scores(FULL, TESTS, TESTS, counts=[1, 2]), "each of the 5 models"),
        (lambda: plda_scores(FULL, TESTS, TESTS, counts=0), "at least 1"),
        (lambda: plda_scores(FULL, TESTS, TESTS, covariances=UNCERTAINTIES[:2]), "must be a pair"),
        (lambda: plda_scores(FULL, TESTS, TESTS, covariances=(None, UNCERTAINTIES)), "tests' cov"),
        (
            lambda: plda_scores(FULL, TESTS, TESTS, covariances=(-99 * UNCERTAINTIES[3:], None)),
            "model 0 has a negative",
        ),
        (lambda: plda_scores(FULL, TESTS, [FULL.mean], normalize_length=True), "has no length"),
        (lambda: adapt_plda(FULL, TESTS[:1]), "do not vary"),
        (lambda: adapt_plda(FULL, TESTS, within_scale=-1), "within_scale must be"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()
