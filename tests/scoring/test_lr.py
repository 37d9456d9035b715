import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests import plain
from voxlr import gmm, nap
from voxlr.scoring import _top, lr_scores, nap_lr_scores

UBM = plain.random_gmm(24)
ENROLMENTS, TESTS = plain.recordings(UBM, 3, seed=1), plain.recordings(UBM, 4, seed=2)
MODELS = gmm.supervectors(UBM, ENROLMENTS)
SUBSPACE = nap.train_subspace(
    gmm.supervectors(UBM, plain.recordings(UBM, 30)), np.arange(30) % 5, ubm=UBM, rank=3
)
TRIALS = [2, 0, 2, 1, 2], [3, 1, 0, 3, 3]


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("top", [1, 5, 20, 100, None])
def test_lr(top, dtype):
    expected = np.array([[plain.lr(UBM, model, test, top) for test in TESTS] for model in MODELS])
    tests = [test.astype(dtype) for test in TESTS]
    assert_allclose(lr_scores(UBM, MODELS, tests, top=top), expected, atol=1e-5)
    listed = lr_scores(UBM, MODELS, tests, top=top, trials=TRIALS, n_jobs=2)
    assert_allclose(listed, expected[TRIALS], atol=1e-5)


@pytest.mark.parametrize("compensation", ["model", "feature", "asymmetric"])
@pytest.mark.parametrize("top", [3, None])
def test_nap_lr(compensation, top):
    expected = np.array(
        [
            [
                plain.nap_lr(SUBSPACE.basis, UBM, enrolment, test, compensation, top, 8)
                for test in TESTS
            ]
            for enrolment in ENROLMENTS
        ]
    )
    arguments = UBM, SUBSPACE, ENROLMENTS, TESTS
    options = {"compensation": compensation, "top": top, "relevance": 8}
    assert_allclose(nap_lr_scores(*arguments, **options), expected, atol=1e-5)
    assert_allclose(
        nap_lr_scores(*arguments, **options, trials=TRIALS), expected[TRIALS], atol=1e-5
    )


@pytest.mark.parametrize("compensation", ["model", "feature", "asymmetric"])
def test_models_enrolled_once_score_as_nap_lr_does(compensation):
    if compensation == "feature":
        clean = [nap.compensate_features(SUBSPACE, UBM, x, relevance=8) for x in ENROLMENTS]
        models = gmm.supervectors(UBM, clean, relevance=8)
    else:
        models = nap.project(SUBSPACE, gmm.supervectors(UBM, ENROLMENTS, relevance=8))
    options = {"compensation": compensation, "relevance": 8}
    assert_allclose(
        lr_scores(UBM, models, TESTS, subspace=SUBSPACE, **options),
        nap_lr_scores(UBM, SUBSPACE, ENROLMENTS, TESTS, **options),
        atol=1e-7,
    )


def test_blocks_of_frames_and_models_change_nothing(monkeypatch):
    whole = lr_scores(UBM, MODELS, TESTS)
    monkeypatch.setattr(_top, "_BLOCK_ROWS", 70)
    monkeypatch.setattr(_top, "_BLOCK_CELLS", 140)
    assert_allclose(lr_scores(UBM, MODELS, TESTS), whole, atol=1e-6)


def test_ratios_beyond_the_range_of_float32():
    models = np.r_[MODELS, MODELS[:1] + 30]
    test = np.r_[TESTS[0], [[900, -900, 900]], TESTS[1] + 30]
    expected = [[plain.lr(UBM, model, test, 5)] for model in models]
    assert_allclose(lr_scores(UBM, models, [test]), expected, rtol=1e-4)


def test_a_trial_list_works_only_on_its_trials(monkeypatch):
    scored, kernel = [], _top._sum_log_ratios

    def count(ubm, terms, *rest):
        scored.append(terms.shape[1])
        return kernel(ubm, terms, *rest)

    monkeypatch.setattr(_top, "_sum_log_ratios", count)
    lr_scores(UBM, MODELS, [TESTS[0], TESTS[1], "never loaded", TESTS[3]], trials=TRIALS)
    assert scored == [1, 1, 3]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"trials": ([0], [4])}, "names test 4, but there are 4"),
        ({"trials": ([-1], [0])}, "names model -1"),
        ({"trials": [(0, 1), (1, 1), (2, 0)]}, "transpose"),
        ({"trials": ([True], [False])}, "np.nonzero"),
        ({"compensation": "both"}, "compensation must be one of"),
        ({"top": 0}, "top must be"),
        ({"n_jobs": 0}, "n_jobs must be"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        lr_scores(UBM, MODELS, TESTS, **options)


def test_parts_of_another_ubm_are_refused():
    with pytest.raises(ValueError, match="comes from another UBM"):
        nap_lr_scores(plain.random_gmm(24, seed=1), SUBSPACE, ENROLMENTS, TESTS)
    with pytest.raises(ValueError, match=r"length 72 but GMM.* needs 18"):
        lr_scores(plain.random_gmm(), MODELS, TESTS)
