"""What a list's ids add to a fit without labels."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from voxlr.calibration import fit_unsupervised
from voxlr.metrics import cllr, min_cllr

pytestmark = pytest.mark.filterwarnings("ignore:do not trust this calibration")


def two_genders(models, tests, target_mean=16):
    """Scores of trials between speakers, whose genders alternate."""
    means = np.where(models == tests, target_mean, np.where(models % 2 == tests % 2, -2, -21))
    return np.random.default_rng(0).normal(means, 5.5)


MATRIX = two_genders(np.arange(30)[:, None], np.arange(300) % 30)


def test_a_matrix_is_the_list_of_its_trials_and_its_genders_are_no_classes():
    fit = fit_unsupervised(MATRIX)
    assert fit.reliable
    assert fit.target_share == pytest.approx(1 / 30, rel=0.2)
    ids = np.indices(MATRIX.shape).reshape(2, -1) * 10**12
    assert_allclose(fit_unsupervised(MATRIX.ravel(), trials=ids)(MATRIX), fit(MATRIX))


def test_without_ids_two_conditions_are_doubted():
    assert "more than two groups" in fit_unsupervised(MATRIX.ravel()).doubts[0]


def test_pairs_in_one_direction_rule_the_genders_out_too():
    pairs = np.triu_indices(240, 1)
    fit = fit_unsupervised(two_genders(pairs[0] % 40, pairs[1] % 40), trials=pairs)
    assert fit.reliable
    assert fit.target_share == pytest.approx(5 / 239, rel=0.2)


def test_two_conditions_with_no_targets_are_doubted():
    assert not fit_unsupervised(two_genders(np.arange(30)[:, None], 30 + np.arange(300))).reliable


def test_ids_vouch_for_a_balanced_list_whose_groups_lie_far_apart():
    rng, labels = np.random.default_rng(0), np.arange(16_000) % 2 == 0
    models, others = rng.integers(1000, size=(2, 16_000))
    scores = rng.normal(7.0 * labels)
    assert "may be conditions" in fit_unsupervised(scores).doubts[0]
    for n_groups, is_reliable in (50, True), (2, False):
        tests = others // n_groups * n_groups + (models + ~labels) % n_groups
        assert fit_unsupervised(scores, trials=(models, tests)).reliable == is_reliable


@pytest.mark.parametrize(("n_speakers", "is_reliable"), [(8, False), (30, True)])
def test_pairs_among_few_speakers_are_doubted(n_speakers, is_reliable):
    speakers, noise = np.arange(150) % n_speakers, np.random.default_rng(0).normal(size=(150, 150))
    # The diagonal holds each recording against itself.
    matrix = 7 * (speakers[:, None] == speakers) + noise + noise.T + 5 * np.eye(150)
    fit = fit_unsupervised(matrix)
    assert fit.reliable == is_reliable
    assert is_reliable or "only about 8 speakers" in fit.doubts[0]
    assert fit.target_share == pytest.approx((150 / n_speakers - 1) / 149, rel=0.1)


@pytest.mark.parametrize("n_recordings", [100, 1000])
def test_pairs_of_real_embeddings_calibrate_other_speakers(data, n_recordings):
    with np.load(data / "embeddings" / "librispeech_whole.npz") as file:
        vectors, speakers, is_held = (
            file["embeddings"],
            file["speaker"],
            file["subset"] == "dev-clean",
        )
    rows = np.random.default_rng(0).permutation(np.flatnonzero(~is_held))[:n_recordings]
    vectors = vectors.astype(float) - vectors[rows].mean(axis=0, dtype=float)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    pairs, held = np.triu_indices(len(rows), 1), np.triu_indices(is_held.sum(), 1)
    fit = fit_unsupervised((vectors[rows] @ vectors[rows].T)[pairs], trials=pairs)
    scores = (vectors[is_held] @ vectors[is_held].T)[held]
    labels = (speakers[is_held][:, None] == speakers[is_held])[held]
    assert fit.reliable
    assert cllr(fit(scores), labels) < min_cllr(scores, labels) + 0.08


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scores": MATRIX, "trials": ([0], [0])}, "leave out trials"),
        ({"scores": MATRIX, "weights": np.ones(30)}, "give the scores' shape"),
        ({"scores": MATRIX[0], "trials": ([0], [0])}, "one pair for each score"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        fit_unsupervised(**options)
