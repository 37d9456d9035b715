import pytest
import scipy.linalg  # noqa: F401
from threadpoolctl import threadpool_info, threadpool_limits

from voxlr._core import one_blas_thread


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
