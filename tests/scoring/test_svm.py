import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.svm import SVC

from tests import plain
from voxlr import gmm
from voxlr.scoring import svm_scores, train_svms

UBM = plain.random_gmm(8, 5)
VECTORS = gmm.supervectors(UBM, plain.recordings(UBM, 308))
MODELS, TESTS, BACKGROUND = np.split(VECTORS, [3, 8])


@pytest.mark.parametrize("C", [0.1, 1, 100])
@pytest.mark.parametrize("size", [20, 300])
def test_agrees_with_svc_on_the_kernel_of_the_paper(C, size):
    scale = plain.scale(UBM)
    assert (scale * VECTORS[0]) @ (scale * VECTORS[1]) == pytest.approx(
        plain.kernel(UBM, *VECTORS[:2])
    )
    expected = [
        SVC(C=C, kernel="linear", tol=1e-7)
        .fit(scale * np.r_[BACKGROUND[:size], [model]], np.arange(size + 1) == size)
        .decision_function(scale * TESTS)
        for model in MODELS
    ]
    svms = train_svms(UBM, MODELS, BACKGROUND[:size], C=C, n_jobs=2)
    assert_allclose(svm_scores(svms, TESTS), expected, atol=3e-3)


def test_a_trial_list_picks_from_the_matrix():
    svms, trials = train_svms(UBM, MODELS, BACKGROUND), ([2, 0, 2], [4, 4, 1])
    assert_allclose(svm_scores(svms, TESTS, trials=trials), svm_scores(svms, TESTS)[trials])
    with pytest.raises(ValueError, match="same UBM"):
        svm_scores(svms, TESTS[:, 1:])


def test_a_model_that_is_in_the_background_is_named():
    with pytest.warns(UserWarning, match="model 1 is also row 7"):
        train_svms(UBM, [MODELS[0], BACKGROUND[7]], BACKGROUND)
