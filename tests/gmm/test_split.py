import numpy as np
from numpy.testing import assert_allclose

from voxlr import gmm


def test_the_halves_of_a_split_keep_the_mean_and_variance_of_the_whole():
    frames = np.random.default_rng(0).normal([1, -2, 3], [1, 2, 5], (500, 3))
    starving = gmm.GMM([0.5, 0.5], [[0, 0, 0], [1e4, 1e4, 1e4]], np.ones((2, 3)))
    halves = gmm.em_step(starving, [frames])
    mean = halves.weights @ halves.means
    assert not np.allclose(*halves.means)
    assert_allclose(mean, frames.mean(axis=0))
    variance = halves.weights @ (halves.variances + (halves.means - mean) ** 2)
    assert_allclose(variance, frames.var(axis=0))
