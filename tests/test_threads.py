import numpy as np
import pytest
import scipy
from threadpoolctl import threadpool_info, threadpool_limits

from voxlr import calibration, embeddings, gmm, nap, scoring
from voxlr._core import one_blas_thread
from voxlr._mixture import _kernel
from voxlr.calibration import _newton
from voxlr.embeddings import _extractor_training, _posterior

VECTORS, SPEAKERS = np.random.default_rng(0).normal(size=(40, 3)), np.arange(40) // 4
UBM = gmm.GMM([1.0], [[0, 0, 0]], [[1, 1, 1]])
SCORES, LABELS = VECTORS[:, 0] + 2 * (SPEAKERS % 2), SPEAKERS % 2 == 1


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.fixture(autouse=True)
def two_threads():
    with threadpool_limits(2, "blas"):
        if blas_threads() != {2}:
            pytest.skip("this BLAS cannot be given two threads")
        yield


def test_the_threads_come_back_after_an_error():
    @one_blas_thread()
    def fail():
        raise ValueError(blas_threads())

    with pytest.raises(ValueError, match=r"^\{1\}$"):
        fail()
    assert blas_threads() == {2}


def test_the_threads_come_back_when_two_callers_leave_in_the_order_they_came():
    first, second = one_blas_thread(), one_blas_thread()
    for block in first, second:
        block.__enter__()
    for block in first, second:
        block.__exit__(None, None, None)
    assert blas_threads() == {2}


def test_large_products_keep_their_threads():
    with one_blas_thread(5000):
        assert blas_threads() == {2}


def train_extractor():
    embeddings.train_extractor(UBM, VECTORS.reshape(4, 10, 3), rank=2, n_iter=1, rng=0)


@pytest.mark.parametrize(
    ("call", "owner", "step", "expected"),
    [
        (train_extractor, _posterior.Packing, "solve", 1),
        (train_extractor, _posterior.Packing, "add_gram", 1),
        (train_extractor, _extractor_training, "_add_product", 2),
        (lambda: gmm.em_step(UBM, [VECTORS]), _kernel, "_row_peaks", 1),
        (lambda: scoring.train_plda(VECTORS, SPEAKERS, shrinkage=0.1), np.linalg, "solve", 1),
        (lambda: nap.train_subspace(VECTORS, SPEAKERS, rank=1), scipy.linalg, "eigh", 1),
        (lambda: calibration.fit_logistic(SCORES, LABELS), _newton, "loss", 1),
        (
            lambda: calibration.fit_supervised(SCORES, LABELS, model="cmlg"),
            scipy.optimize,
            "minimize",
            1,
        ),
    ],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_training_takes_its_small_steps_on_one_thread(monkeypatch, call, owner, step, expected):
    seen, original = set(), getattr(owner, step)

    def spy(*arguments, **options):
        seen.update(blas_threads())
        return original(*arguments, **options)

    monkeypatch.setattr(owner, step, spy)
    call()
    assert (seen, blas_threads()) == ({expected}, {2})
