import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from voxlr import diarization
from voxlr._stats import in_order, linked


@pytest.mark.parametrize("seed", range(5))
def test_at_even_odds_it_is_scipys_average_linkage(seed, monkeypatch):
    monkeypatch.setattr("voxlr._stats._clusters._MOST_PAIRS", 400)
    rng = np.random.default_rng(seed)
    speakers = rng.integers(12, size=70)
    llrs = rng.normal(np.where(speakers[:, None] == speakers, 2, -2), 3)
    distances = 99 - squareform(llrs + llrs.T, checks=False) / 2
    given, expected = llrs.copy(), fcluster(linkage(distances, "average"), 99, "distance")
    assert_array_equal(diarization.cluster(llrs, prior=0.5), in_order(expected))
    assert_array_equal(llrs, given)


def test_a_pair_that_cannot_be_one_keeps_its_groups_apart():
    llrs = np.full((4, 4), 5.0)
    llrs[0, 1], llrs[0, 2], llrs[1, 3] = -np.inf, 9, 9
    assert_array_equal(linked(llrs, 0.5), [0, 1, 0, 1])
