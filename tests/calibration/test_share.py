import numpy as np
import pytest

from voxlr._stats import likeliest_share


@pytest.mark.parametrize("share", [0.01, 0.3, 0.9])
def test_the_share_is_recovered_from_true_llrs(share):
    scores = np.random.default_rng(0).normal(3.0 * (np.arange(50_000) < share * 50_000))
    assert likeliest_share(3 * scores - 4.5) == pytest.approx(share, rel=0.1)


def test_certain_llrs_give_their_count_and_one_more():
    llrs, counts = np.array([-np.inf, np.inf]), np.array([93, 3])
    assert likeliest_share(llrs, counts, most=0.25) == pytest.approx(4 / 100)
    assert likeliest_share(llrs.repeat(counts), most=0.25) == pytest.approx(4 / 100)
    assert likeliest_share(-llrs, counts, most=0.25) == 0.25
