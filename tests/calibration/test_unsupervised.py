import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests import score_sets
from tests.calibration.drawn import TRUTHS, draw
from voxlr.calibration import (
    UnreliableCalibrationWarning,
    fit_logistic,
    fit_semi_supervised,
    fit_supervised,
    fit_unsupervised,
)
from voxlr.metrics import cllr

pytestmark = pytest.mark.filterwarnings("ignore:the map is not monotonic")
SCORES, LABELS, LLRS = draw("cmlnig-a", 100_000, 0.06)
RNG = np.random.default_rng(0)


def quietly(*arguments, **options):
    with warnings.catch_warnings(action="ignore", category=UnreliableCalibrationWarning):
        return fit_unsupervised(*arguments, **options)


@pytest.mark.parametrize("model", TRUTHS)
def test_each_model_is_recovered_without_labels(model):
    scores, labels, llrs = draw(model, 400_000, 0.3)
    fit = quietly(scores, model=model)
    assert fit.converged
    assert np.all(np.diff(fit.history) >= 0)
    assert fit.target_share == pytest.approx(0.3, abs=0.015)
    assert cllr(fit(scores), labels) < cllr(llrs, labels) + 0.003
    for actual, truth in zip((fit.nontarget, fit.target), TRUTHS[model], strict=True):
        assert_allclose([actual.mean, actual.std], [truth.mean, truth.std], atol=0.1)
    share = fit.target_share
    mixture = share * fit.target.pdf(scores) + (1 - share) * fit.nontarget.pdf(scores)
    assert fit.log_likelihood == pytest.approx(np.log(mixture).mean(), abs=1e-3)


@pytest.mark.parametrize("share", [0.5, 0.06, 0.015, 0.004])
def test_auto_from_rare_targets_to_balanced_lists(share):
    rng, labels = np.random.default_rng(1), np.arange(100_000) < share * 100_000
    scores = rng.normal(5.0 * labels)
    with warnings.catch_warnings(action="error"):
        fit = fit_unsupervised(scores)
    assert (fit.reliable, fit.doubts) == (True, ())
    assert fit.target_share == pytest.approx(share, rel=0.15)
    assert cllr(fit(scores), labels) < cllr(5 * scores - 12.5, labels) + 0.01
    assert_allclose(fit.target.logpdf(scores) - fit.nontarget.logpdf(scores), fit(scores), 0, 1e-9)


@pytest.mark.parametrize("model", ["auto", *TRUTHS])
def test_scale_shift_and_order_change_no_llr(model):
    expected = quietly(SCORES, model=model)
    for scale, shift in ((1e9, 1e10), (1e-3, 0.99)):
        moved = scale * SCORES + shift
        fit = quietly(moved[::-1], model=model)
        assert_allclose(fit(moved), expected(SCORES), atol=1e-3)
        assert fit.reliable == expected.reliable


@pytest.mark.parametrize("model", ["auto", "cmlnig-a"])
def test_a_weight_counts_as_copies(model):
    copies = np.where(LABELS, 1, 3)
    expected = quietly(SCORES.repeat(copies), model=model)
    fit = quietly(SCORES, model=model, weights=copies / 7)
    assert_allclose(fit(SCORES), expected(SCORES), atol=1e-3)
    assert fit.target_share == pytest.approx(0.06 / (0.06 + 3 * 0.94), rel=0.3)


@pytest.mark.parametrize("model", ["auto", *TRUTHS])
@pytest.mark.parametrize("start", [fit_supervised, fit_logistic])
def test_a_start_from_a_supervised_fit(model, start):
    scores, labels, llrs = draw("cmlg", 100_000, 0.06)
    fit = quietly(scores, model=model, init=start(*draw("cmlg", 2000, 0.5, seed=1)[:2]))
    assert cllr(fit(scores), labels) < cllr(llrs, labels) + 0.02


@pytest.mark.parametrize("model", ["auto", *TRUTHS])
def test_semi_supervised(model):
    scores, labels, llrs = draw("cmlg", 50_000, 0.02)
    fit = fit_semi_supervised(*draw("cmlg", 100, 0.5, seed=1)[:2], scores, model=model)
    assert fit.target_share == pytest.approx(0.02, rel=0.2)
    assert cllr(fit(scores), labels) < cllr(llrs, labels) + 0.015


def test_labels_that_contradict_the_fit_are_a_doubt():
    known, labels, _ = draw("cmlnig-a", 100, 0.5, seed=1)
    with pytest.warns(UnreliableCalibrationWarning, match="on the labelled scores"):
        assert not fit_semi_supervised(known / 10 - 3, labels, SCORES).reliable


def test_a_matrix_is_the_list_of_its_trials():
    matrix = np.random.default_rng(0).normal(5.0 * (np.arange(30)[:, None] == np.arange(300) % 30))
    listed = fit_unsupervised(matrix.ravel(), trials=np.indices(matrix.shape).reshape(2, -1))
    assert_allclose(fit_unsupervised(matrix)(matrix), listed(matrix))


DOUBTFUL = {
    "no targets": RNG.normal(size=50_000),
    "no targets, skewed": RNG.gumbel(size=50_000),
    "no targets, heavy tails": RNG.standard_t(5, 50_000),
    "uniform": RNG.random(50_000),
    "a weak system": RNG.normal(1.0 * LABELS),
    "distances": -RNG.normal(5.0 * LABELS),
    "five targets": RNG.normal(7.0 * (np.arange(5000) < 5)),
    "few scores": RNG.normal(6.0 * (np.arange(60) < 30)),
    "two scores": np.array([0.0, 1.0]),
    "decisions": 1.0 * LABELS,
    "failed trials": np.r_[RNG.normal(5.0 * LABELS), np.full(500, -999)],
}


@pytest.mark.parametrize("model", ["auto", "cmlnig-a"])
@pytest.mark.parametrize("name", DOUBTFUL)
def test_doubtful_scores_are_flagged(name, model):
    with pytest.warns(UnreliableCalibrationWarning) as caught:
        fit = fit_unsupervised(DOUBTFUL[name], model=model)
    assert not fit.reliable
    assert all(doubt in str(caught[-1].message) and doubt in repr(fit) for doubt in fit.doubts)
    assert caught[-1].filename == __file__
    assert np.isfinite(fit(DOUBTFUL[name])).all()


def test_plain_maximum_likelihood_is_flagged_where_it_fails(data):
    scores, labels = score_sets.read_set(data, "vox1o_plda")
    unlabelled = score_sets.draw(scores, labels, 0.015, seed=0)[0]
    fits = [quietly(unlabelled, model=model) for model in TRUTHS]
    failed = [fit for fit in fits if cllr(fit(scores), labels) > 0.5]
    assert failed
    assert not any(fit.reliable for fit in failed)


def test_a_map_that_turns_back_past_the_scores_is_a_doubt(data):
    scores, labels = score_sets.read_set(data, "sasv_cosine_dev")
    unlabelled = score_sets.draw(scores, labels, 0.004, seed=21)[0]
    with pytest.warns(UnreliableCalibrationWarning, match="turns back"):
        fit = fit_unsupervised(unlabelled, model="nig")
    assert fit(unlabelled.max()) > 0 > fit(scores[labels].max())


def test_auto_on_real_scores(data):
    sets = score_sets.reference_rows(data)
    voices = [row for row in sets if row["set"][:5] not in score_sets.KINDS]
    speech = score_sets.unsupervised_runs(data, voices, ["auto"], [0, 1], score_sets.SHARES[:-1])
    others = score_sets.unsupervised_runs(data, sets, ["auto"], [2], [0.015, 0])
    runs = pd.concat([speech, others])
    assert speech.groupby("share").excess.median().max() <= 0.015
    assert speech[speech.excess < 0.05].reliable.mean() >= 0.8
    assert not runs[(runs.excess > 0.15) | (runs.share == 0)].reliable.any()
