"""Turns that name no channel, beside a stereo call."""

import numpy as np
import pandas as pd
import pytest
import soundfile
from numpy.testing import assert_allclose

from tests.conversations import without_pauses
from voxlr import datasets, io
from voxlr._audio import as_recordings

RATE = 8000
VOICES = [
    without_pauses(signal, RATE)
    for signal, _ in datasets.simulate(2, seconds=6, sample_rate=RATE).audio[::8]
]
TALKS = {
    "in turns": ([(0, 3), (6, 9)], [(2.5, 6), (9, 11)]),
    "talked over": ([(0, 12)], [(4, 6), (8, 9)]),
    "briefly": ([(0, 10)], [(10.2, 11)]),
    "one is silent": ([(1, 5), (6, 11)], []),
}
# Each side's gain, and how much of the other side comes back on it.
LINES = {"clean": ((1, 1), 0), "louder": ((4, 0.1), 0), "echo": ((1, 1), 0.4)}


def call(talk, gains=(1, 1), echo=0):
    sides = np.zeros((2, 12 * RATE))
    for side, voice, spans, gain in zip(sides, VOICES, talk, gains, strict=True):
        for start, stop in (np.reshape(spans, (-1, 2)) * RATE).astype(int):
            side[start:stop] = np.resize(voice, stop - start) * gain * 0.02 / voice.std()
    noise = np.random.default_rng(0).normal(0, 1e-4, sides.shape)
    return (sides + echo * np.roll(sides[::-1], 1200, axis=1) + noise).T


def heard(item):
    return as_recordings([item], "audio")[0].read().signals


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("line", LINES)
@pytest.mark.parametrize("talk", TALKS)
def test_turns_pick_their_speakers_side(tmp_path, talk, line, order):
    samples, spans = call(TALKS[talk], *LINES[line])[:, ::order], TALKS[talk][::order]
    soundfile.write(path := tmp_path / "call.wav", samples, RATE, "FLOAT")
    rows = [(start, stop, str(side)) for side in (0, 1) for start, stop in spans[side]]
    io.write_rttm(tmp_path / "call.rttm", pd.DataFrame(rows, columns=["start", "stop", "speaker"]))
    for speaker, own in io.read_rttm(tmp_path / "call.rttm").groupby("speaker"):
        assert list(heard((path, own))) == [int(speaker)]
    corpus = datasets.load_corpus(tmp_path)
    for (start, stop, speaker), (signal, _) in zip(rows, corpus.audio, strict=True):
        expected = samples[round(start * RATE) : round(stop * RATE), int(speaker)]
        assert_allclose(signal, expected, atol=1e-6)


def test_a_named_channel_is_obeyed_and_a_missing_one_is_found():
    audio, turns = (call(TALKS["briefly"]), RATE), pd.DataFrame({"start": [10.2], "stop": [11]})
    assert list(heard((audio, turns.assign(channel=0)))) == [0]
    assert list(heard((audio, turns.assign(channel=pd.NA)))) == [1]


def test_two_voices_that_fit_alike_need_a_channel_but_two_microphones_do_not():
    samples, turns = call(([(2, 10)], [(2, 10)])), {"start": [2], "stop": [10]}
    with pytest.raises(ValueError, match=r"fit the speaker's turns equally well.*channel=0"):
        heard(((samples, RATE), turns))
    assert len(heard(((np.c_[samples[:, 0], np.roll(samples[:, 0], 20)], RATE), turns))) == 1
