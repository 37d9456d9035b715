"""A call's echo is nobody's voice, and microphones in one room are no call."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from voxlr import datasets, degrade
from voxlr._audio._echo import as_sides

RATE = 8000
ANN, BOB = (
    x / x.std() / 20
    for x, _ in datasets.simulate(2, n_sessions=1, n_utterances=1, seconds=6, rng=1).audio
)
HISS = np.random.default_rng(0).normal(0, 1e-4, (2, 2 * len(ANN)))


def late(signal, seconds):
    return np.r_[np.zeros(round(seconds * RATE)), signal][: len(signal)]


def power(signal):
    return np.mean(np.square(signal))


@pytest.mark.parametrize("delay", [0.002, 0.05, 0.2])
@pytest.mark.parametrize("decibels", [6, 15, 30])
@pytest.mark.parametrize("path", [degrade.chain(), degrade.codec("gsm")], ids=["line", "gsm"])
def test_an_echo_is_silenced_and_a_brief_talker_is_kept(delay, decibels, path):
    far, own = np.r_[ANN, 0 * BOB], np.r_[0 * ANN, BOB[: 2 * RATE], 0 * BOB[2 * RATE :]]
    echo = 10 ** (-decibels / 20) * late(path(far, RATE), delay)
    sides = as_sides({0: far + HISS[0], 1: own + echo + HISS[1]}, RATE)
    assert power(sides[1][: len(ANN)]) < 0.02 * power(echo[: len(ANN)])
    assert power((sides[1] - own)[len(ANN) + RATE // 2 :]) < 0.01 * power(own)
    assert power(sides[0] - far) < 0.01 * power(far)


def test_a_call_with_no_echo_is_left_as_it_is():
    for left, right in (ANN, BOB), (np.r_[ANN, 0 * BOB] + HISS[0], np.r_[0 * ANN, BOB] + HISS[1]):
        sides = as_sides({0: np.float32(left), 1: np.float32(right)}, RATE)
        assert_array_equal([sides[0], sides[1]], np.float32([left, right]))


@pytest.mark.parametrize("gain", [1, 0.1])
def test_two_microphones_in_a_room_are_no_call(gain):
    talk = np.r_[ANN, BOB]
    near, far = (degrade.room(seconds)(talk, RATE) for seconds in (0.2, 0.4))
    sides = as_sides({0: near + HISS[0], 1: gain * far + HISS[1]}, RATE)
    # A far fainter microphone may pass for an echo, and is then silent.
    assert sides is None or (gain < 1 and power(sides[1]) < 0.02 * power(gain * far))
