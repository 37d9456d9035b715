import numpy as np
import pytest
import python_speech_features
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm, rankdata

from voxlr.features import cmvn, deltas, warp


def windows(frames, window):
    """Each frame's window, and the frame's place in it."""
    size = min(window, len(frames))
    for t in range(len(frames)):
        start = min(max(t - size // 2, 0), len(frames) - size)
        yield frames[start : start + size], t - start


def plain_warp(frames, window):
    return [norm.ppf((rankdata(w, axis=0)[t] - 0.5) / len(w)) for w, t in windows(frames, window)]


@pytest.mark.parametrize("width", [1, 2, 5])
@pytest.mark.parametrize("n_frames", [1, 2, 50])
def test_deltas_match_python_speech_features(width, n_frames):
    frames = np.random.default_rng(0).normal(size=(n_frames, 3))
    assert_allclose(
        deltas(frames, width=width), python_speech_features.delta(frames, width), atol=1e-12
    )


@given(st.integers(1, 60), st.integers(2, 40), st.sampled_from([0, 8]))
def test_warp_matches_ranks_with_and_without_ties(n_frames, window, decimals):
    frames = np.random.default_rng(n_frames).normal(size=(n_frames, 3)).round(decimals)
    assert_allclose(warp(frames, window=window), plain_warp(frames, window), atol=1e-12)


def test_warp_is_right_across_blocks_and_on_a_ramp():
    frames = np.random.default_rng(0).normal(size=(1400, 250)).astype(np.float32)
    frames[:, 0] = np.arange(1400)
    assert_allclose(warp(frames)[:, :4], plain_warp(frames[:, :4], 300), atol=1e-6)


@given(st.integers(2, 60), st.integers(2, 40) | st.none())
def test_cmvn_matches_a_plain_loop(n_frames, window):
    frames = np.random.default_rng(n_frames).normal(1e4, 1, (n_frames, 3))
    expected = [(w[t] - w.mean(0)) / w.std(0) for w, t in windows(frames, window or n_frames)]
    assert_allclose(cmvn(frames, window=window), expected, atol=1e-7)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("function", [warp, cmvn, lambda frames: cmvn(frames, window=300)])
def test_a_constant_column_gives_zeros(function, dtype):
    frames = np.c_[np.full(1000, 14.62), np.arange(1000)].astype(dtype)
    assert_array_equal(function(frames)[:, 0], 0)


@pytest.mark.parametrize("function", [deltas, warp, cmvn])
def test_two_frames_give_finite_values_and_stay_unchanged(function):
    frames = np.array([[1, 2, 3], [4, 2, 0]], np.float32)
    frames.flags.writeable = False
    result = function(frames)
    assert (result.shape, result.dtype) == (frames.shape, np.float32)
    assert np.isfinite(result).all()
