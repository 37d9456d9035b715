import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from voxlr.scoring import _pairs, cosine_scores

MODELS, TESTS = np.split(np.random.default_rng(0).normal(size=(160, 7)), [70])
EXPECTED = 1 - cdist(MODELS, TESTS, "cosine")


@pytest.mark.parametrize(("dtype", "scale"), [(np.float64, 1), (np.float32, 1), (np.float32, 1e30)])
def test_the_matrix(dtype, scale):
    scores = cosine_scores((scale * MODELS).astype(dtype), (TESTS / scale).astype(dtype))
    assert scores.dtype == dtype
    assert_allclose(scores, EXPECTED, atol=10 * np.finfo(dtype).eps)


@pytest.mark.parametrize("count", [1, 100, 9000], ids=["one", "sparse", "dense"])
@pytest.mark.parametrize("n_models", [20, 70])
def test_a_trial_list_in_blocks(count, n_models, monkeypatch):
    monkeypatch.setattr(_pairs, "_GATHERED_CELLS", 50)
    monkeypatch.setattr(_pairs, "_MATRIX_CELLS", 800)
    rng = np.random.default_rng(0)
    trials = rng.integers(n_models, size=count), rng.integers(90, size=count)
    assert_allclose(cosine_scores(MODELS, TESTS, trials=trials), EXPECTED[trials])


@pytest.mark.parametrize(
    ("tests", "message"),
    [
        (TESTS[:, :5], "tests has 5 dimensions but models has 7"),
        (TESTS[0], r"shape \(recordings, dimensions\)"),
        (TESTS * (np.arange(90) != 3)[:, None], "row 3 of tests has a length of 0"),
    ],
)
def test_refusals(tests, message):
    with pytest.raises(ValueError, match=message):
        cosine_scores(MODELS, tests)
