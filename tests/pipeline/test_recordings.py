"""Whatever people bring: silence, stereo, bytes, and an encoder of their own."""

import io as streams
import threading
from dataclasses import dataclass, field

import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose
from scipy.signal import resample_poly

from tests.pipeline.test_conditions import doubted, found
from tests.tiny_network import write_network
from voxlr import datasets, degrade, embeddings, io, pipeline, speech
from voxlr._core import PLACE, digest

CORPUS = datasets.simulate(24, n_sessions=3, n_utterances=1, seconds=3)
ANN, ANN_2, BOB, BOB_2 = (
    x for x, _ in datasets.simulate(2, n_sessions=2, n_utterances=1, seconds=3, rng=1).audio
)
pytestmark = pytest.mark.filterwarnings("ignore:the classes are separable")


@pytest.fixture(scope="module")
def network(scratch):
    return embeddings.load_network(write_network(scratch / "network.onnx"))


@pytest.fixture(scope="module")
def system(network):
    return pipeline.train(list(CORPUS.audio), CORPUS.speakers, encoder=network, rng=0)


@pytest.fixture(scope="module")
def models(system):
    return system.enrol([(ANN, 8000), (BOB, 8000)], ["ann", "bob"])


def wav(*channels):
    soundfile.write(
        file := streams.BytesIO(), np.column_stack(channels), 8000, "FLOAT", format="WAV"
    )
    return file.getvalue()


def test_a_network_gets_the_neural_detector_unless_told_otherwise(system, network, tmp_path):
    plain, built_in = pipeline.from_network(network), pipeline.from_network(network, detector=None)
    assert system.detector == plain.detector == speech.load_detector()
    assert (built_in.detector, built_in.id == plain.id) == (speech.BuiltInDetector(), False)
    io.save(tmp_path / "saved", [plain, built_in])
    assert [item.detector for item in io.load(tmp_path / "saved")] == [
        plain.detector,
        built_in.detector,
    ]

    store = io.store_embeddings(CORPUS.audio[:6], tmp_path / "store", network, detector=None)
    assert pipeline.train(store, calibration=None).detector == built_in.detector
    with pytest.raises(ValueError, match=r"detector=system\.detector"):
        plain.enrol(store)


def test_a_gmm_system_can_take_the_neural_detector():
    options = {"n_components": 2, "calibration": None, "rng": 0}
    assert pipeline.train(CORPUS.audio[:4], **options).detector == speech.BuiltInDetector()
    detector = speech.load_detector()
    assert pipeline.train(CORPUS.audio[:4], detector=detector, **options).detector == detector


def test_the_encoder_hears_the_detectors_spans_and_their_margin():
    class Second:
        id = "second"

        def __call__(self, signal, sample_rate):
            return [[1, 2]]

    heard = []
    encoder = embeddings.from_function(
        lambda x, rate: heard.append(x) or [1, 1], sample_rate=8000, id="a"
    )
    pipeline.from_network(encoder, detector=Second()).enrol([(ANN, 8000)])
    assert_allclose(heard, [ANN[6400:17600]])


@pytest.mark.parametrize("level", [0, 1e-3, 1e-2])
def test_real_strangers_stay_apart_inside_silence_or_noise(data, detector, level):
    network = embeddings.load_network(data / "embeddings/campplus.onnx")
    system, rng = pipeline.from_network(network, detector=detector), np.random.default_rng(0)
    folders = sorted((data / "librispeech-8k/dev-clean").iterdir())[:2]
    plain = [(io.read_audio(min(folder.rglob("*.flac")))[0][:32000], 8000) for folder in folders]
    padded = [
        (np.r_[rng.normal(0, level, 40000), x, rng.normal(0, level, 80000)], 8000) for x, _ in plain
    ]
    before, after = (system.score(system.enrol(x[:1]), x[1:]).item() for x in (plain, padded))
    assert after == pytest.approx(before, abs=0.1)


def test_every_form_of_a_recording_gives_one_llr(system, models, tmp_path):
    (path := tmp_path / "ann.wav").write_bytes(wav(ANN_2))
    forms = [(ANN_2, 8000), path, str(path), wav(ANN_2), streams.BytesIO(wav(ANN_2))]
    forms += [
        wav(0 * ANN_2, ANN_2),
        (np.c_[ANN_2, -ANN_2 / 2], 8000),
        (np.array([ANN_2] * 2), 8000),
    ]
    forms += [(np.int16(32768 * ANN_2), 8000), (resample_poly(ANN_2, 2, 1), 16000)]
    forms += [(np.pad(ANN_2, 80000), 8000)]
    llrs = system.llrs(models, forms)
    assert_allclose(llrs, llrs[:, [0] * len(forms)], atol=0.2)
    assert system.compare(wav(ANN), forms[4]) == pytest.approx(llrs[0, 0], abs=1e-3)


def test_a_test_of_two_channels_gets_the_log_of_their_mean_ratio(system, models, network, tmp_path):
    sides = [(ANN_2, 8000), (BOB_2, 8000)]
    llrs, scores = system.llrs(models, sides), system.score(models, sides)
    hiss = np.random.default_rng(0).normal(0, 0.01, len(ANN_2))
    tests = [sides[1], wav(ANN_2, BOB_2), wav(hiss, ANN_2)]
    expected = np.c_[llrs[:, 1], np.log(np.exp(llrs).mean(axis=1)), llrs[:, 0]]
    assert_allclose(system.llrs(models, tests), expected, atol=1e-3)
    assert_allclose(system.score(models, tests)[:, 1], scores.max(axis=1), atol=1e-5)
    trials = [1, 0, 1, 0], [1, 2, 0, 1]
    assert_allclose(system.llrs(models, tests, trials=trials), expected[trials], atol=1e-3)

    for name, content in {"ann": wav(ANN), "call": tests[1]}.items():
        (tmp_path / f"{name}.wav").write_bytes(content)
    listed, folder = (
        io.Trials(["ann.wav"] * 2, ["call.wav", "call.wav:b"]),
        io.AudioFolder(tmp_path),
    )
    for recordings in folder, io.store_embeddings(folder, tmp_path / ".store", network):
        scored = system.score_trials(listed, recordings, calibrated=True)
        assert_allclose(scored.scores, expected[0, [1, 0]], atol=1e-3)


def test_two_microphones_enrol_one_voice_but_a_call_enrols_nobody(system, models):
    far = degrade.chain(degrade.room(0.3), degrade.noise(30))(ANN, 8000)
    both = system.enrol([wav(ANN, far)])
    assert system.score(both, [(ANN, 8000), (far, 8000)]).min() > 0.5
    assert both._totals["count"].tolist() == [1]

    llr, doubts = doubted(lambda: system.compare(wav(ANN, BOB), (ANN_2, 8000)))
    assert (llr, found(doubts)) == (0, [("enrolment", 0, "several voices")])
    mixed, _ = doubted(lambda: system.enrol([wav(ANN, BOB), (ANN, 8000)], ["ann"] * 2))
    assert_allclose(
        doubted(lambda: system.llrs(mixed, [wav(BOB_2)]))[0],
        system.llrs(models["ann"], [wav(BOB_2)]),
    )


def test_training_takes_each_channel_but_gives_no_label_to_two_voices(network):
    audio, options = [*CORPUS.audio[:6], wav(ANN, BOB)], {"encoder": network, "calibration": None}
    apart = [*audio[:6], (ANN, 8000), (BOB, 8000)]
    assert pipeline.train(audio, **options).id == pipeline.train(apart, **options).id
    system, doubts = doubted(lambda: pipeline.train(audio, CORPUS.speakers[:7], **options))
    assert found(doubts) == [("recording", 6, "several voices")]
    assert system.id == pipeline.train(audio[:6], CORPUS.speakers[:6], **options).id


def test_a_function_gets_all_that_a_network_gets(system, network, tmp_path):
    lock = threading.Lock()  # Like a model on a GPU, it cannot be sent to another process.

    def function(signal, rate):
        with lock:
            return network(signal, rate)

    encoder = embeddings.from_function(function, sample_rate=16000, id="mine-1")
    store = io.store_embeddings(CORPUS.audio, tmp_path / "store", encoder, n_jobs=2)
    io.save(tmp_path / "saved", pipeline.train(store, CORPUS.speakers, rng=0))
    loaded, pair = io.load(tmp_path / "saved"), [(ANN, 8000), (BOB, 8000)]
    assert loaded.score(loaded.enrol(store[:1]), io.open_embeddings(tmp_path / "store")).size == 72
    with pytest.raises(ValueError, match=r"with_network.*id='mine-1'"):
        loaded.compare(*pair)
    assert loaded.with_network(encoder).compare(*pair) == pytest.approx(
        system.compare(*pair), abs=1e-3
    )
    for other in {"sample_rate": 16000, "id": "mine-2"}, {"sample_rate": 8000, "id": "mine-1"}:
        with pytest.raises(ValueError, match="was made with"):
            loaded.with_network(embeddings.from_function(function, **other))


def test_a_new_field_with_a_default_changes_no_id():
    @dataclass
    class Old:
        size: int

    @dataclass
    class New(Old):
        extra: float | None = None
        path: str = field(default="", metadata=PLACE)

    assert digest(Old(1)) == digest(New(1)) == digest(New(1, path="a")) != digest(New(1, 0.5))
