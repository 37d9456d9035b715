import numpy as np
import pytest
from numpy.testing import assert_allclose

from voxlr import gmm, nap, scoring

RNG = np.random.default_rng(0)
UBM = gmm.GMM(np.full(8, 1 / 8), RNG.normal(50, 1, (8, 3)), RNG.uniform(0.5, 2, (8, 3)))
MODELS = UBM.supervector + RNG.normal(0, 0.3, (6, 24))
SUBSPACE = nap.train_subspace(MODELS, list("aabbcc"), ubm=UBM, rank=2)
# One is longer than a block, and one has a frame far from every model.
TESTS = [RNG.normal(50, 1.5, (length, 3)) for length in (1, 40, 5000)] + [[[50, 90, 50]]]


@pytest.mark.parametrize("top", [1, 3, 20])
@pytest.mark.parametrize("compensation", [None, "model", "feature", "asymmetric"])
def test_aligned_tests_give_the_lr_scores(compensation, top):
    options = {"top": top, "relevance": 5}
    if compensation:
        options |= {"subspace": SUBSPACE, "compensation": compensation}
    expected = scoring.lr_scores(UBM, MODELS, TESTS, **options)
    assert_allclose(scoring.align_tests(UBM, TESTS, **options)(MODELS), expected, atol=2e-5)
