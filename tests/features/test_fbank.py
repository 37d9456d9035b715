import kaldi_native_fbank as knf
import numpy as np
import pytest

from voxlr import datasets, features, io


def kaldi(signal, sample_rate, n_filters=80, window="povey", **options):
    settings = knf.FbankOptions()
    frame, mel = settings.frame_opts, settings.mel_opts
    frame.dither, frame.samp_freq = 0, sample_rate
    frame.window_type = window.replace("hann", "hanning")
    frame.frame_length_ms = 1000 * options.get("frame_length", 0.025)
    frame.frame_shift_ms = 1000 * options.get("frame_step", 0.01)
    mel.num_bins = n_filters
    mel.low_freq, mel.high_freq = options.get("low_freq", 20), options.get("high_freq", 0)
    bank = knf.OnlineFbank(settings)
    bank.accept_waveform(sample_rate, signal * 32768)
    bank.input_finished()
    return np.array([bank.get_frame(index) for index in range(bank.num_frames_ready)])


def voice(sample_rate=16000):
    return datasets.simulate(1, seconds=3, sample_rate=sample_rate).audio[0][0]


@pytest.mark.parametrize(
    ("sample_rate", "options"),
    [
        *[(rate, {}) for rate in (8000, 16000, 22050, 44100, 48000)],
        *[(16000, {"window": name}) for name in ("hamming", "hann", "blackman", "rectangular")],
        (8000, {"n_filters": 23, "low_freq": 100, "high_freq": 3700}),
        (16000, {"n_filters": 40, "frame_length": 0.032, "frame_step": 0.04}),
    ],
)
def test_it_is_kaldis(sample_rate, options):
    signal = voice(sample_rate) + np.float32(0.01)
    frames = features.fbank(signal, sample_rate, **options)
    assert frames.dtype == np.float32
    np.testing.assert_allclose(frames, kaldi(signal, sample_rate, **options), atol=5e-3)


def test_it_is_kaldis_on_real_speech(data):
    paths = sorted((data / "librispeech-8k").rglob("*.flac"))[::200]
    for path in [*paths, data / "formats/htk/kaldi-test/test.wav"]:
        signal, rate = io.read_audio(path)
        np.testing.assert_allclose(features.fbank(signal, rate), kaldi(signal, rate), atol=5e-3)


def test_integers_give_what_floats_give():
    samples = np.int16(voice() * 32768)
    np.testing.assert_allclose(
        features.fbank(samples, 16000), features.fbank(samples / 32768, 16000), atol=1e-4
    )


@pytest.mark.parametrize("level", [0.0, 0.25])
def test_a_constant_signal_gives_the_floor(level):
    np.testing.assert_allclose(features.fbank(np.full(800, level), 16000), np.log(2.0**-23))


@pytest.mark.parametrize(
    ("size", "options", "message"),
    [
        (399, {}, "one frame needs 400"),
        (800, {"window": "kaiser"}, "window must be one of"),
        (800, {"n_filters": 300}, "cannot resolve 300"),
        (800, {"high_freq": 9000}, "half the sample rate"),
        (800, {"frame_length": 25}, "in seconds"),
    ],
)
def test_bad_input(size, options, message):
    with pytest.raises(ValueError, match=message):
        features.fbank(np.zeros(size), 16000, **options)
