import numpy as np
import pytest
import python_speech_features
from numpy.testing import assert_allclose

from voxlr import datasets, io
from voxlr.features import deltas, mfcc
from voxlr.features._mfcc import log_mel_blocks
from voxlr.features._settings import analysis

KALDI = {"power": True, "n_filters": 23}
HCOPY = {
    "pyhtk/file.htk": ("file.raw", 16000, {"energy": False, "low_freq": 80, "high_freq": 7500}),
    "pyhtk/file8k.htk": ("file.raw", 8000, {"energy": False, "low_freq": 80, "high_freq": 3750}),
    "kaldi-test/test.wav.fea_htk.1": (
        "test.wav",
        16000,
        KALDI | {"energy": False, "preemphasis": 0},
    ),
    "kaldi-test/test.wav.fea_htk.4": ("test.wav", 16000, KALDI),
    "kaldi-test/test.wav.fea_htk.6": (
        "test.wav",
        16000,
        KALDI | {"energy": False, "n_filters": 24, "low_freq": 125, "high_freq": 7800},
    ),
    "voxforge/sample25.mfc": ("sample25.wav", 16000, {"energy": False}),
}


def speech(rate, seconds=1.5):
    return datasets.simulate(1, seconds=seconds, sample_rate=rate).audio[0][0]


def plain_htk(signal, rate, n_filters=26):
    """HTK's rules, one frame at a time, in float64."""
    length, step = int(0.025 * rate), int(0.01 * rate)
    n_fft = 2 ** int(np.ceil(np.log2(length)))
    mels = 1127 * np.log(1 + np.arange(1, n_fft // 2) * rate / n_fft / 700)
    edges = np.linspace(0, 1127 * np.log(1 + rate / 2 / 700), n_filters + 2)
    triangles = np.array([np.interp(mels, edges[j : j + 3], [0, 1, 0]) for j in range(n_filters)])
    orders, rows = np.arange(1, 13), []
    cosines = np.cos(np.pi * np.outer(orders, np.arange(n_filters) + 0.5) / n_filters)
    for start in range(0, len(signal) - length + 1, step):
        frame = 32768 * signal[start : start + length].astype(float)
        emphasized = frame - 0.97 * np.r_[frame[0], frame[:-1]]
        spectrum = np.abs(np.fft.rfft(emphasized * np.hamming(length), n_fft))[1:-1]
        cepstra = np.sqrt(2 / n_filters) * cosines @ np.log(np.maximum(triangles @ spectrum, 1))
        rows.append([*cepstra * (1 + 11 * np.sin(np.pi * orders / 22)), np.log(frame @ frame)])
    return np.array(rows)


@pytest.mark.parametrize("name", HCOPY)
def test_matches_hcopy(data, name):
    path, (audio, rate, options) = data / "formats/htk" / name, HCOPY[name]
    source = path.with_name(audio)
    signal = np.fromfile(source, "<i2") if audio.endswith("raw") else io.read_audio(source)[0]
    static, expected = mfcc(signal, rate, **options), io.read_htk(path)
    frames = np.hstack([static, deltas(static), deltas(deltas(static))])
    assert_allclose(frames[:, : expected.shape[1]], expected, rtol=0, atol=1e-3)


def test_filter_bank_matches_hcopy(data):
    folder = data / "formats/htk/kaldi-test"
    signal, rate = io.read_audio(folder / "test.wav")
    settings = analysis(rate, **mfcc.__kwdefaults__ | KALDI | {"preemphasis": 0})
    log_mel = np.vstack([block for block, _ in log_mel_blocks(signal, settings)])
    assert_allclose(log_mel, io.read_htk(folder / "test.wav.fbank_htk.1"), rtol=0, atol=1e-3)


@pytest.mark.parametrize(("rate", "seconds"), [(8000, 12), (16000, 1), (44100, 1), (48000, 3)])
def test_matches_a_plain_loop_with_an_fft_that_follows_the_frame(rate, seconds):
    signal = speech(rate, seconds)
    assert_allclose(mfcc(signal, rate), plain_htk(signal, rate), rtol=0, atol=2e-3)


@pytest.mark.parametrize("rate", [8000, 16000])
@pytest.mark.parametrize("n_samples", [400, 401, 5000, 100_003])
def test_matches_python_speech_features(rate, n_samples):
    signal = np.round(32768 * speech(rate, n_samples / rate)).astype(np.int16)
    expected = python_speech_features.mfcc(signal, rate)
    assert_allclose(mfcc(signal, rate, style="python_speech_features"), expected, atol=1e-2)


def test_options_match_python_speech_features():
    signal = speech(16000)
    expected = python_speech_features.mfcc(
        32768 * signal, 16000, 0.02, 0.005, 20, 30, 1024, 100, 7000, 0.9, 0, False, np.hamming
    )
    options = {"frame_length": 0.02, "frame_step": 0.005, "n_ceps": 19, "n_filters": 30}
    options |= {"n_fft": 1024, "low_freq": 100, "high_freq": 7000, "preemphasis": 0.9}
    options |= {"lifter": 0, "energy": False, "taper": "hamming"}
    actual = mfcc(signal, 16000, style="python_speech_features", **options)
    assert_allclose(actual, expected, atol=1e-2)


@pytest.mark.parametrize("style", ["htk", "python_speech_features"])
@pytest.mark.parametrize("dtype", [np.int16, np.int32, np.uint8])
def test_integers_at_full_scale_match_floats(style, dtype):
    limits = np.iinfo(dtype)
    integers = np.random.default_rng(0).integers(limits.min, limits.max, 4000, dtype, True)
    integers[:2] = limits.min, limits.max
    floats = (integers - float(limits.min)) / 2 ** (limits.bits - 1) - 1
    assert_allclose(mfcc(integers, 8000, style=style), mfcc(floats, 8000, style=style), atol=1e-3)


def test_a_later_loud_tone_changes_no_earlier_frame():
    quiet = np.random.default_rng(0).normal(0, 1e-4, 8000)
    alone = mfcc(quiet, 8000)
    assert_allclose(
        mfcc(np.r_[quiet, np.sin(np.arange(8000))], 8000)[: len(alone)], alone, atol=1e-4
    )


@pytest.mark.parametrize(
    ("signal", "rate", "options", "message"),
    [
        (np.zeros((8000, 2)), 8000, {}, "choose a channel"),
        (np.zeros(48000), 48000, {"n_fft": 512}, "raise n_fft"),
        (np.zeros(8000), 8000, {"n_filters": 120}, "cannot resolve 120 mel filters"),
        (np.zeros(8000), 8000, {"high_freq": 5000}, "half the sample rate"),
        (np.zeros(8000), 8000, {"frame_length": 25}, "in seconds"),
        (np.zeros(8000), 8000, {"style": "kaldi"}, "style must be one of"),
        (np.zeros(8000), 8.5, {}, "whole number of Hz"),
        (np.zeros(199), 8000, {}, "one frame needs 200"),
        (np.full(8000, np.nan), 8000, {}, "NaN"),
        (np.full(8000, 20000.0), 8000, {}, "divide it by its full scale"),
        (np.ones(8000, np.int64), 8000, {}, "gives no scale"),
    ],
)
def test_refusals(signal, rate, options, message):
    with pytest.raises(ValueError, match=message):
        mfcc(signal, rate, **options)
