import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from voxlr import datasets
from voxlr.features import FrontEnd, cmvn, deltas, energy_vad, extract, mfcc, warp

SIGNAL = datasets.simulate(1, seconds=8).audio[0][0]


def energies(*groups):
    """Shuffled log-energies from (mean, deviation, count) groups, and each frame's group."""
    rng = np.random.default_rng(0)
    values = np.concatenate([rng.normal(*group) for group in groups])
    order = rng.permutation(len(values))
    return values[order], np.repeat(range(len(groups)), [group[2] for group in groups])[order]


@pytest.mark.parametrize(("rule", "first"), [("auto", 1), ("drop_lowest", 1), ("keep_highest", 2)])
def test_vad_on_read_speech(rule, first):
    values, group = energies((8, 0.5, 500), (15, 1, 700), (21, 1, 800))
    assert np.mean(energy_vad(values, rule=rule) == (group >= first)) > 0.99


def test_vad_on_one_side_of_a_call_drops_both_kinds_of_silence():
    values, group = energies((8, 0.3, 700), (10, 0.6, 700), (20, 1.5, 700))
    assert np.mean(energy_vad(values) == (group == 2)) > 0.99


@pytest.mark.parametrize("floor", [0, -36, -np.inf])
def test_digital_silence_does_not_let_the_pauses_through(floor):
    values, group = energies((8, 0.5, 500), (15, 1, 700), (21, 1, 800))
    is_speech = energy_vad(np.r_[np.full(3000, floor), values])
    assert np.mean(is_speech == np.r_[np.zeros(3000, bool), group > 0]) > 0.99


def test_stretches_of_zeros_leave_the_speech_frames():
    padded = np.r_[np.zeros(16000), SIGNAL[:32000], np.zeros(24000), SIGNAL[32000:], np.zeros(8000)]
    assert len(extract(padded, 8000)) == pytest.approx(len(extract(SIGNAL, 8000)), rel=0.03)


def test_extract_takes_deltas_then_drops_then_normalises():
    static = mfcc(SIGNAL, 8000)
    speech = np.hstack([static, deltas(static)])[energy_vad(static[:, -1])]
    assert 0.5 < len(speech) / len(static) < 0.95
    assert_array_equal(extract(SIGNAL, 8000), warp(speech))
    assert_allclose(extract(SIGNAL, 8000, normalization="cmvn", window=99), cmvn(speech, window=99))
    assert_array_equal(extract(SIGNAL, 8000, normalization=None, vad=None)[:, :13], static)


def test_the_vad_uses_the_energy_wherever_the_style_puts_it():
    for options in ({"energy": False}, {"style": "python_speech_features"}):
        n_frames = len(extract(SIGNAL, 8000, **options))
        assert n_frames == pytest.approx(len(extract(SIGNAL, 8000)), rel=0.1)


@pytest.mark.parametrize(
    ("signal", "message"),
    [
        (SIGNAL[:100], "one frame needs"),
        (np.zeros(8000), "no speech"),
        (np.full(8000, 0.3), "no speech"),
        (np.r_[SIGNAL, np.nan], "NaN"),
        ([], "one frame needs"),
    ],
)
def test_extract_never_gives_nan(signal, message):
    with pytest.raises(ValueError, match=message):
        extract(signal, 8000)


def test_a_front_end_refuses_another_rate_and_unknown_options():
    with pytest.raises(ValueError, match="16000 Hz but the front end is at 8000"):
        FrontEnd(8000)(SIGNAL, 16000)
    with pytest.raises(ValueError, match="not 'n_mels'"):
        extract(SIGNAL, 8000, n_mels=20)


def test_front_ends_compare_by_their_effect():
    assert FrontEnd(8000) == FrontEnd(8e3, mfcc={"high_freq": 4000, "n_fft": 256})
    assert FrontEnd(8000) != FrontEnd(8000, mfcc={"high_freq": 3400})
