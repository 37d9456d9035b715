import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

from voxlr.calibration import UnreliableCalibrationWarning, fit_logistic

RNG = np.random.default_rng(0)
LABELS = RNG.random(3000) < 0.2
SYSTEMS = RNG.normal(np.outer(LABELS, [2, 1, 0.5])) + RNG.normal(size=(3000, 1))


@pytest.mark.parametrize("prior", [0.5, 0.01])
@pytest.mark.parametrize("scores", [SYSTEMS[:, 0], SYSTEMS], ids=["one", "fusion"])
def test_agrees_with_scikit_learn(scores, prior):
    weights = 3000 * np.where(LABELS, prior / LABELS.sum(), (1 - prior) / (~LABELS).sum())
    columns = scores.reshape(3000, -1)
    peer = LogisticRegression(C=1e12, tol=1e-12).fit(columns, LABELS, weights)
    fit = fit_logistic(scores, LABELS, prior=prior)
    assert fit.converged
    assert_allclose(fit(scores), peer.decision_function(columns) - logit(prior), atol=1e-5)


@pytest.mark.parametrize(("scale", "shift"), [(1e9, 1e10), (1, -1e10), (1e-3, 0.99)])
def test_scale_and_shift_change_no_llr(scale, shift):
    moved = scale * SYSTEMS + shift
    assert_allclose(
        fit_logistic(moved, LABELS)(moved), fit_logistic(SYSTEMS, LABELS)(SYSTEMS), atol=1e-4
    )


def test_a_repeated_system_changes_nothing():
    twice = SYSTEMS[:, [0, 0]]
    assert_allclose(
        fit_logistic(twice, LABELS)(twice), fit_logistic(twice[:, 0], LABELS)(twice[:, 0])
    )


@pytest.mark.parametrize("scores", [SYSTEMS[:, 0] + 50 * LABELS, SYSTEMS + 50 * LABELS[:, None]])
def test_separable_classes_give_finite_llrs_and_a_warning(scores):
    with pytest.warns(UnreliableCalibrationWarning, match="separable"):
        llrs = fit_logistic(scores, LABELS)(scores)
    assert np.array_equal(llrs > 0, LABELS)
    assert np.abs(llrs).max() < 30


def test_distances_get_a_warning():
    with pytest.warns(UserWarning, match="negate them"):
        fit_logistic(-SYSTEMS[:, 0], LABELS)


def test_refusals():
    with pytest.raises(ValueError, match="fusion is of 3 systems"):
        fit_logistic(SYSTEMS, LABELS)(SYSTEMS[:, :2])
    with pytest.raises(ValueError, match=r"every score is 14\.62"):
        fit_logistic(np.full(3000, 14.62), LABELS)
    with pytest.raises(ValueError, match="prior must be"):
        fit_logistic(SYSTEMS, LABELS, prior=50)
