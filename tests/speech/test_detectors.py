import os
import tracemalloc
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import resample_poly

from tests import damaged_speech as make
from tests.tiny_network import write_detector, write_network
from voxlr import datasets, degrade, features, io, speech
from voxlr._audio import common, excerpt, merged

VOICE = datasets.simulate(1, seconds=4).audio[0][0]
SPANS = st.lists(st.tuples(st.integers(0, 40), st.integers(1, 9)), max_size=6)


@pytest.fixture(params=["built-in", "stand-in", "real"])
def either(request):
    if request.param == "real":
        return request.getfixturevalue("detector")
    return speech.load_detector() if request.param == "stand-in" else None


def seconds(spans):
    return np.diff(spans).sum()


def covered(spans, times):
    return ((times[:, None] >= spans[:, 0]) & (times[:, None] < spans[:, 1])).any(axis=1)


@given(SPANS, SPANS)
def test_the_algebra_of_spans_is_that_of_masks(first, second):
    first, second = (np.reshape(side, (-1, 2)).cumsum(axis=1) for side in (first, second))
    times, both = np.arange(50), common(merged(first), merged(second))
    assert_array_equal(covered(merged(first), times), covered(first, times))
    assert_array_equal(covered(both, times), covered(first, times) & covered(second, times))
    assert (np.diff(both) > 0).all()


def test_an_excerpt_has_a_margin_but_no_digital_silence():
    signal = np.arange(1.0, 40001)
    signal[15003:16507] = 0
    expected = np.r_[signal[6400:15003], signal[16507:17600], signal[34400:]]
    assert_array_equal(excerpt(signal, 8000, np.array([[1, 1.5], [1.7, 2], [4.5, 5]])), expected)


@pytest.mark.parametrize("name", make.NO_SPEECH)
def test_hum_hiss_and_tones_are_no_speech(name, either):
    rng = np.random.default_rng(0)
    for floor in 0, 1e-3:
        signal = make.NO_SPEECH[name](rng) + floor * rng.normal(size=make.LENGTH)
        assert speech.detect(signal, 8000, detector=either).shape == (0, 2)


@pytest.mark.parametrize("signal", [[], np.zeros(9000), np.full(9000, 0.3), VOICE[:200]])
def test_silence_and_scraps(signal, either):
    assert speech.detect(signal, 8000, detector=either).shape == (0, 2)


def test_neither_zeros_nor_gain_nor_type_nor_rate_matters(either):
    def detect(signal, rate=8000):
        return speech.detect(signal, rate, detector=either)

    spans = detect(VOICE)
    assert 2 < seconds(spans) <= 4
    assert_allclose(detect(np.pad(VOICE, (12345, 99999))), spans + 12345 / 8000)
    for signal in VOICE / 1000, np.int16(32768 * VOICE), VOICE + 0.3:
        assert seconds(detect(signal)) == pytest.approx(seconds(spans), abs=0.1)
    high = detect(resample_poly(VOICE, 441, 80), 44100)
    assert seconds(high) == pytest.approx(seconds(spans), abs=0.2)


def test_each_stretch_of_a_long_recording_is_found_in_bounded_memory():
    def peak(minutes):
        signal = np.random.default_rng(0).normal(0, 1e-3, (minutes, 60 * 8000)).astype(np.float32)
        signal[:, 8000 * 58 :] += VOICE[:16000]
        signal[1:, :16000] += VOICE[16000:]
        tracemalloc.start()
        spans = speech.detect(signal.ravel(), 8000)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert_array_equal(np.unique(np.round(spans / 60)), np.arange(1, minutes + 1))
        assert np.abs(spans - 60 * np.round(spans / 60)).max() < 2.1
        return size

    assert peak(12) < 1.3 * peak(4)


def test_quality_is_that_of_the_speech_alone():
    rng = np.random.default_rng(0)
    padded = np.r_[rng.normal(0, 1e-3, 80000), VOICE, make.beeps(80000)[16000:]]
    alone, found = features.quality(VOICE, 8000), features.quality(padded, 8000)
    assert found.speech_seconds == pytest.approx(seconds(speech.detect(padded, 8000)))
    assert found.speech_seconds == pytest.approx(alone.speech_seconds, abs=1)
    assert found.steadiness < 0.1


def test_real_speech_is_never_missed(data, detector):
    paths = sorted((data / "real-life/learners").glob("*.flac"))
    assert min(seconds(speech.detect(*io.read_audio(path))) for path in paths[::2]) > 0.5
    rooms = [degrade.room(path) for path in sorted((data / "real-life/rooms").iterdir())]
    for step in [*rooms, degrade.noise(5), degrade.band(300, 2000), degrade.clip(0.3)]:
        for audio in degrade.apply(paths[::150], step):
            assert min(seconds(speech.detect(*audio, detector=d)) for d in (None, detector)) > 0.5


def test_speech_in_a_room_and_then_through_gsm_is_kept(data, detector):
    line = degrade.band(300, 3400), degrade.codec("gsm")
    step = degrade.chain(degrade.room(data / "real-life/rooms/TerrysTypingRoom.flac"), *line)
    audio = degrade.apply(sorted((data / "real-life/learners").glob("*.flac"))[::14], step)
    assert np.mean([seconds(speech.detect(*x, detector=detector)) < 0.5 for x in audio]) < 0.04


def test_speech_across_two_blocks_is_one_span():
    signal = np.tile(datasets.simulate(1, seconds=3).audio[0][0], 5)
    with patch("voxlr.speech._blocks._BLOCK_SECONDS", 4):
        parted = speech.detect(signal, 8000, detector=speech.load_detector())
    assert_allclose(parted, speech.detect(signal, 8000, detector=speech.load_detector()), atol=0.02)


def test_the_frames_of_marked_speech(data, detector):
    rows = [
        line.split() for line in (data / "real-life/marked/speech.rttm").read_text().splitlines()
    ]
    wrong = []
    for path in sorted((data / "real-life/marked").glob("*.flac")):
        (signal, rate), own = io.read_audio(path), [row[3:5] for row in rows if row[1] == path.stem]
        times, spans = np.arange(0, len(signal) / rate, 0.01), detector(signal, rate)
        wrong += list(covered(spans, times) != covered(np.array(own, float).cumsum(axis=1), times))
    assert np.mean(wrong) < 0.15


def test_the_file_comes_from_a_path_the_variable_or_the_hub(data, hub, monkeypatch):
    real = data / "embeddings/segmentation.onnx"
    assert speech.load_detector().path == os.environ["VOXLR_DETECTOR"]
    assert speech.load_detector(real).path == str(real)

    monkeypatch.delenv("VOXLR_DETECTOR")
    hub.content = real.read_bytes()
    detector = speech.load_detector()
    assert seconds(detector(VOICE, 8000)) > 2
    assert (detector.path, detector.id, len(hub.asked)) == (None, "057ee564", 2)


def test_what_cannot_be_the_detector_is_refused(tmp_path, hub, monkeypatch):
    with pytest.raises(ValueError, match="not a segmentation network"):
        speech.load_detector(write_network(tmp_path / "network.onnx"))
    with pytest.raises(ValueError, match="load_detector"):
        speech.detect(VOICE, 8000, detector="neural")

    other = speech.load_detector(path := write_detector(tmp_path / "other.onnx", floor=1e-5))
    moved = path.rename(tmp_path / "moved.onnx")
    with pytest.raises(ValueError, match=f"not the detector with id {other.id}"):
        other(VOICE, 8000)
    monkeypatch.setenv("VOXLR_DETECTOR", str(moved))
    assert len(other(VOICE, 8000))

    monkeypatch.delenv("VOXLR_DETECTOR")
    hub.content = moved.read_bytes()
    with pytest.raises((OSError, ValueError), match="not the file that was published"):
        speech.load_detector()


def test_offline_the_error_says_which_file_to_fetch_and_where_to_name_it(tmp_path, monkeypatch):
    monkeypatch.delenv("VOXLR_DETECTOR")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(FileNotFoundError, match=r"segmentation-3\.0/resolve/.*VOXLR_DETECTOR"):
        speech.load_detector()
