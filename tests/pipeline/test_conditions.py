"""No confident LLR that the recordings cannot support."""

import os
import pickle
import warnings

import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import resample_poly

from tests import damaged_speech as make
from tests.damaged_speech import NO_SPEECH
from tests.other_channels import CHANNELS
from voxlr import calibration, datasets, degrade, io, metrics, pipeline
from voxlr.pipeline import ConditionWarning

CORPUS = datasets.simulate(36, n_sessions=3, n_utterances=1, seconds=4)
NEW = datasets.simulate(20, n_sessions=3, n_utterances=1, seconds=4, rng=1)
OPTIONS = {"n_components": 16, "rank": 5, "cohort_size": 20, "rng": 0}
HUM = 0.1 * make.hum(32000), 8000
pytestmark = pytest.mark.filterwarnings("error::voxlr.pipeline.ConditionWarning")


@pytest.fixture(scope="module")
def system():
    return pipeline.train(CORPUS.audio, CORPUS.speakers, **OPTIONS)


@pytest.fixture(scope="module")
def audio():
    return list(NEW.audio)


@pytest.fixture
def paths(audio, tmp_path):
    names = [tmp_path / f"{index}.wav" for index in range(6)]
    for name, recording in zip(names, audio, strict=False):
        soundfile.write(name, *recording, "FLOAT")
    return names


def doubted(call):
    """The result, and the doubts of its one warning."""
    with pytest.warns(ConditionWarning) as caught:
        result = call()
    assert len(caught) == 1
    assert caught[0].filename.startswith(os.path.dirname(__file__))
    return result, caught[0].message.doubts


def found(doubts):
    return [(doubt.side, doubt.index, doubt.condition) for doubt in doubts]


def test_simulated_voices_draw_no_warning(system, audio):
    assert system.doubts(audio) == []


@pytest.mark.parametrize("name", NO_SPEECH)
def test_a_sound_with_no_speech_is_no_evidence(system, audio, name):
    sound = NO_SPEECH[name](np.random.default_rng(0)), 8000
    llr, doubts = doubted(lambda: system.compare(sound, sound))
    assert (llr, found(doubts)) == (0, [("enrolment", 0, "no speech"), ("test", 0, "no speech")])


@pytest.mark.parametrize("length", [0, 100, 800, 3200])
def test_a_scrap_or_silence_is_no_evidence(system, audio, length):
    for signal in audio[0][0][:length], np.zeros(length):
        llr, doubts = doubted(lambda signal=signal: system.compare(audio[0], (signal, 8000)))
        assert (llr, doubts[0].is_void) == (0, True)


def costs(system, recordings, corpus=NEW):
    """The Cllr of the LLRs, their minimum, and the Cllr of the score's own map."""
    trials = np.nonzero(corpus.sessions[:, None] != corpus.sessions)
    labels = corpus.speakers[trials[0]] == corpus.speakers[trials[1]]
    with warnings.catch_warnings(action="ignore"):
        models = system.enrol(recordings)
        scores, llrs = (
            way(models, recordings, trials=trials) for way in (system.score, system.llrs)
        )
    alone = metrics.cllr(system.calibration(scores), labels)
    return metrics.cllr(llrs, labels), metrics.min_cllr(llrs, labels), alone


@pytest.mark.parametrize(
    "step",
    [
        lambda signal, rate, rng: make.cut(signal, 1, rng),
        degrade.noise(8, source="white"),
        degrade.clip(0.15),
    ],
    ids=["short", "noisy", "clipped"],
)
def test_llrs_stay_calibrated_where_the_map_of_the_score_does_not(system, audio, step):
    cost, least, alone = costs(system, list(degrade.apply(audio, step)))
    # A system of 16 components, on 36 speakers, is far less sure of its channels than a real one.
    assert cost < min(least + 0.3, 1, alone)


@pytest.mark.parametrize("channel", ["Resampled to 4 kHz", "No band from 0.8 to 2.2 kHz"])
def test_a_lost_band_costs_no_more_than_silence(system, audio, channel):
    assert costs(system, list(map(CHANNELS[channel], audio)))[0] < 1.02


def test_calibrate_learns_channels_from_its_audio(audio):
    known = datasets.simulate(20, n_sessions=3, n_utterances=1, seconds=3, rng=2)
    system = pipeline.train(CORPUS.audio, CORPUS.speakers, **OPTIONS, calibration=None)
    calibrated = system.calibrate(list(known.audio), known.speakers)
    assert calibrated.id == system.id
    cost, _, alone = costs(calibrated, list(degrade.apply(audio, degrade.clip(0.15))))
    assert cost < min(1, alone)


def test_the_order_of_a_pair_does_not_matter(system, audio):
    llrs = system.llrs(system.enrol(audio[:4]), audio[:4])
    assert abs(llrs[0, 3] - llrs[3, 0]) > 0.01
    for pair in (audio[0], audio[3]), (audio[3], audio[0]):
        assert system.compare(*pair) == pytest.approx((llrs[0, 3] + llrs[3, 0]) / 2, abs=1e-3)


def test_a_calibration_of_the_score_alone_fades_where_only_the_copies_reached(system, audio):
    plain, short = system.with_calibration(system.calibration), (audio[1][0][:14000], 8000)
    models = system.enrol(audio[:1])
    assert system.doubts([short]) == []
    llrs, doubts = doubted(lambda: plain.llrs(models, [audio[1], short]))
    assert found(doubts)[0] == ("test", 1, "duration")
    line = system.calibration(system.score(models, [audio[1], short]))
    assert llrs[0, 0] == pytest.approx(line[0, 0])
    assert 0 <= llrs[0, 1] / line[0, 1] < 1


def test_a_model_is_made_without_its_recordings_that_have_no_speech(system, audio):
    models, doubts = doubted(lambda: system.enrol([HUM, audio[0], HUM], ["a", "a", "b"]))
    assert [(doubt.name, doubt.index) for doubt in doubts] == [("0", 0), ("2", 1)]
    assert system.doubts(models) == list(doubts)
    llrs, _ = doubted(lambda: system.llrs(models, audio[1:3]))
    assert_allclose(llrs, [system.llrs(system.enrol(audio[:1]), audio[1:3])[0], [0, 0]], atol=1e-3)


def test_scraps_count_together(system, audio):
    scraps = [(audio[0][0][start : start + 3200], 8000) for start in range(0, 32000, 3200)]
    with warnings.catch_warnings(action="ignore"):
        assert system.llrs(system.enrol(scraps, ["a"] * 10), audio[1:2])[0, 0] != 0


def test_one_bad_file_never_stops_a_list(system, audio, paths, tmp_path, monkeypatch):
    monkeypatch.setattr("voxlr.pipeline._inputs._FIRST_BATCH", 2)
    monkeypatch.setattr("voxlr.pipeline._inputs._BATCH_BYTES", 1)
    expected = system.llrs(system.enrol(audio[:3]), audio[:6])
    paths[1].write_text("not audio")
    soundfile.write(paths[4], np.zeros(8000), 8000)
    paths[5].write_bytes(paths[5].read_bytes()[:5000])
    expected[1], expected[:, [1, 4, 5]] = 0, 0
    rows, columns = np.indices(expected.shape).reshape(2, -1)
    trials = io.Trials(rows.astype(str), columns.astype(str))

    audio_of = io.AudioFolder(tmp_path)
    scored, doubts = doubted(lambda: system.score_trials(trials, audio_of, calibrated=True))
    assert_allclose(scored.scores, expected.ravel(), atol=1e-3)
    assert found(doubts) == [
        ("enrolment", 1, "unreadable"),
        ("test", 1, "unreadable"),
        ("test", 4, "no speech"),
        ("test", 5, "unreadable"),
    ]
    assert "truncated" in doubts[-1].message
    scored, _ = doubted(lambda: system.score_trials(trials, audio_of))
    assert_allclose(system.calibration(scored.scores[expected.ravel() == 0]), 0, atol=1e-9)

    names = [str(index) for index in range(6)]
    with pytest.warns(UserWarning, match="3 of 6 recordings failed"):
        store = io.store_features(audio_of.select(names), tmp_path / "store", system.front_end)
    named = io.Trials(*(np.array(audio_of.select(names).names)[side] for side in (rows, columns)))
    scored, _ = doubted(lambda: system.score_trials(named, store, calibrated=True))
    assert_allclose(scored.scores, expected.ravel(), atol=1e-3)


def test_a_list_gets_one_short_summary(system, audio):
    tests = [audio[0], *[HUM] * 70, (audio[1][0][:3000], 8000)]
    models = system.enrol(audio[:1])
    with pytest.warns(
        ConditionWarning, match=r"71 doubts \(no speech: 70, too little speech: 1\)"
    ) as caught:
        system.llrs(models, tests)
    message = pickle.loads(pickle.dumps(caught[0].message))
    assert (len(caught), len(message.doubts), str(message).count("\n")) == (1, 71, 3)
    assert "test 71 has 0." in str(message)


def test_only_what_a_trial_names_is_read_or_doubted(system, audio):
    models, _ = doubted(lambda: system.enrol([HUM, audio[0]]))
    tests = ["nowhere.wav", audio[1], HUM]
    llrs, doubts = doubted(lambda: system.llrs(models, tests, trials=([1, 1], [2, 1])))
    assert (llrs[0], found(doubts)) == (0, [("test", 2, "no speech")])


def test_if_nothing_can_be_read_it_is_an_error(system, audio):
    with pytest.raises(FileNotFoundError, match="nowhere"):
        system.compare(audio[0], "nowhere.wav")
    with pytest.raises(ValueError, match="NaN"):
        system.compare(audio[0], (audio[1][0] * np.nan, 8000))
    assert found(system.doubts(["nowhere.wav"])) == [("recording", 0, "unreadable")]


def test_paths_are_read_and_resampled(system, audio, paths):
    soundfile.write(paths[1], resample_poly(audio[1][0], 441, 80), 44100, "FLOAT")
    resampled = io.read_audio(paths[1], sample_rate=8000)
    assert system.compare(str(paths[0]), paths[1]) == system.compare(audio[0], resampled)
    assert system.enrol(paths[:2]).names.tolist() == list(map(str, paths[:2]))


def test_training_leaves_out_a_bad_file_but_refuses_a_bad_array(tmp_path):
    corpus = datasets.simulate(6, n_sessions=2, n_utterances=1, seconds=2)
    options = {"n_components": 2, "rank": 2, "normalization": None, "calibration": None, "rng": 0}
    paths = [tmp_path / f"{index}.wav" for index in range(12)]
    for path, recording in list(zip(paths, corpus.audio, strict=True))[1:]:
        soundfile.write(path, *recording)
    system, doubts = doubted(lambda: pipeline.train(paths, corpus.speakers, **options))
    assert [doubt.name for doubt in doubts] == [str(paths[0])]
    assert np.isfinite(system.score(system.enrol(paths[1:2]), paths[2:3])).all()
    with pytest.raises(ValueError, match="recording 11"):
        pipeline.train(
            [*corpus.audio[:11], (np.full(900, np.nan), 8000)], corpus.speakers, **options
        )


def test_an_unreliable_calibration_warns_whenever_the_system_scores(system, audio):
    system = system.with_calibration(system.calibration)
    with pytest.warns(calibration.UnreliableCalibrationWarning):
        doubtful = system.calibrate(audio[::3])
    models = doubtful.enrol(audio[:1])
    for category in ConditionWarning, calibration.UnreliableCalibrationWarning:
        for method in doubtful.score, doubtful.llrs:
            with pytest.warns(category, match="unreliable"):
                method(models, audio[1:2])


def test_identify_is_bayes_rule_with_a_stranger(system, audio):
    models, tests = system.enrol(audio[:30:3], NEW.speakers[:30:3]), [*audio[1::3], HUM]
    result, _ = doubted(lambda: system.identify(models, tests, prior_unknown=0.3))
    joints = 0.07 * np.exp(doubted(lambda: system.llrs(models, tests))[0])
    assert_allclose(result.posteriors, joints / (0.3 + joints.sum(axis=0)))
    assert_allclose(result.unknown + result.posteriors.sum(axis=0), 1)
    is_named = joints.max(axis=0) > 0.3
    assert_array_equal(result.names, np.where(is_named, models.names[joints.argmax(axis=0)], None))
    assert 0 < is_named.sum() < 20

    closed, _ = doubted(lambda: system.identify(models, tests, prior_unknown=0))
    assert [name is None for name in closed.names] == [False] * 20 + [True]
