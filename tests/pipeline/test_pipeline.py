import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose

from tests import damaged_speech as make
from voxlr import calibration, datasets, features, gmm, io, metrics, nap, pipeline, scoring

CORPUS = datasets.simulate(40, n_sessions=3, n_utterances=1, seconds=3)
NEW = datasets.simulate(16, n_sessions=3, n_utterances=1, seconds=3, rng=1)
OPTIONS = {"n_components": 16, "rank": 5, "rng": 0}
pytestmark = pytest.mark.filterwarnings("ignore:the classes are separable|the map is not monotonic")


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """Without its audio, so that no time goes into scenes."""
    io.store_features(
        CORPUS.audio, folder := tmp_path_factory.mktemp("store"), features.FrontEnd(8000)
    )
    return io.open_features(folder)


@pytest.fixture(scope="module")
def audio():
    return list(NEW.audio)


@pytest.fixture(scope="module")
def system(store):
    return pipeline.train(store, CORPUS.speakers, genders=CORPUS.genders, **OPTIONS)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"genders": CORPUS.genders, "calibration": "cmlg"},
        {"compensation": "feature", "normalization": "s"},
        {"compensation": "asymmetric", "normalization": "t"},
        {"compensation": None, "normalization": None, "top": None},
        {"scoring": "svm"},
        {"scoring": "svm", "compensation": None, "normalization": "z"},
    ],
    ids=lambda options: " ".join(options),
)
def test_each_configuration_verifies_new_speakers(store, audio, options):
    system = pipeline.train(store, CORPUS.speakers, **OPTIONS, **options)
    models, tests = system.enrol(audio[::3], NEW.speakers[::3]), audio[1::3]
    scores, labels = system.score(models, tests), models.names[:, None] == NEW.speakers[1::3]
    assert metrics.cllr(system.calibration(scores).ravel(), labels.ravel()) < 0.8
    trials = [3, 0, 3, 8], [5, 5, 2, 8]
    assert_allclose(system.score(models, tests, trials=trials, n_jobs=2), scores[trials], atol=1e-3)
    assert system.compare(audio[9], tests[5]) == pytest.approx(system.compare(tests[5], audio[9]))


def test_the_pipeline_is_the_functions_in_a_row(store, audio):
    system = pipeline.train(store, CORPUS.speakers, normalization=None, calibration=None, **OPTIONS)
    ubm, frames = (
        system.ubms["all"],
        [features.extract(make.speech_of(item), 8000) for item in audio[:5]],
    )
    subspace = nap.train_subspace(gmm.supervectors(ubm, store), CORPUS.speakers, ubm=ubm, rank=5)
    expected = scoring.nap_lr_scores(
        ubm, subspace, [np.vstack(frames[:3:2]), frames[1]], frames[3:]
    )
    models = system.enrol(audio[:3], ["z", "a", "z"])
    assert models.names.tolist() == ["z", "a"]
    assert_allclose(system.score(models, audio[3:5]), expected, atol=1e-6)
    with pytest.raises(ValueError, match="no calibration"):
        system.compare(*audio[:2])


def test_audio_and_its_store_train_the_same_system_and_so_do_a_store_and_its_frames(
    system, store, tmp_path
):
    other = pipeline.train(
        list(store), CORPUS.speakers, genders=CORPUS.genders, n_jobs=2, **OPTIONS
    )
    assert other.calibration.slope == pytest.approx(system.calibration.slope, rel=1e-3)
    assert other.front_end is None
    known = list(CORPUS.audio[:24])
    sides = known, io.store_features(known, tmp_path, features.FrontEnd(8000))
    first, second = (pipeline.train(x, CORPUS.speakers[:24], n_components=4, rank=2) for x in sides)
    assert (first.id, first._back_end.evidence.channels.size > 0) == (second.id, True)


@pytest.mark.parametrize(
    "change",
    [
        {"top": 1},
        {"relevance": 9},
        {"normalization": "z"},
        {"compensation": "asymmetric"},
        {"rank": 4},
    ],
)
def test_the_id_covers_all_that_models_depend_on(store, system, change):
    options = OPTIONS | {"ubm": system.ubms["f"], "calibration": None, "cohort_size": 5}
    first, again, other = (
        pipeline.train(store, CORPUS.speakers, **options | more) for more in ({}, {}, change)
    )
    assert first.id == again.id != other.id


def test_the_likelier_ubm_is_taken_unless_the_gender_is_given(system, audio):
    assert np.mean(system.enrol(audio).genders == NEW.genders) > 0.8
    assert system.enrol(audio[:1], genders=["M"]).genders.tolist() == ["m"]


@pytest.mark.filterwarnings("ignore:do not trust")
@pytest.mark.parametrize("method", ["auto", "cmlg", "cmlnig-s", "cmlnig-a", "nig"])
def test_calibration_by_any_method(system, store, method):
    audio, speakers = store[:48], CORPUS.speakers[:48]
    unsupervised = system.calibrate(audio, method=method).calibration
    assert (type(unsupervised), unsupervised.model) == (calibration.UnsupervisedCalibration, method)
    if method != "auto":
        assert system.calibrate(audio, speakers, method=method).calibration.model == method


def test_a_trial_list_straight_from_files(system, audio, tmp_path):
    for index in range(4):
        soundfile.write(tmp_path / f"{index}.wav", *audio[index], "FLOAT")
    (tmp_path / "list").write_text("1 0.wav 1.wav\n0 3.wav 1.wav\n1 0.wav 2.wav\n")
    trials, folder = io.read_trials(tmp_path / "list"), io.AudioFolder(tmp_path)
    expected = system.score(system.enrol([audio[0], audio[3]]), audio[1:3])[[0, 1, 0], [0, 0, 1]]
    assert_allclose(system.score_trials(trials, folder).scores, expected, atol=1e-4)

    joined = system.score_trials(trials, folder, enrolments={"0.wav": ["0", "2"], "3.wav": ["3"]})
    expected = system.score(system.enrol(audio[:3:2], ["a", "a"]), audio[1:2])
    assert joined.scores[0] == pytest.approx(expected[0, 0], abs=1e-4)
    (tmp_path / "2.wav").unlink()
    with pytest.raises(ValueError, match=r"no recording, such as '2\.wav'"):
        system.score_trials(trials, io.AudioFolder(tmp_path))


def test_mismatches_cannot_pass(system, store, audio, tmp_path):
    with pytest.raises(ValueError, match="is not audio"):
        system.compare(audio[0], store[0])
    with pytest.raises(ValueError, match="stored features come from"):
        system.enrol(io.store_features(audio[:1], tmp_path, features.FrontEnd(8000, vad=None)))
    other = pipeline.train(store, CORPUS.speakers, ubm=system.ubms["f"], rank=5, rng=0)
    with pytest.raises(ValueError, match="this system's enrol"):
        system.score(other.enrol(audio[:1]), audio)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rank": 500}, "highest possible rank is 80"),
        ({"sessions": ["one"] * 120}, "pass calibration=None"),
        ({"genders": ["f"]}, "there are 120 recordings"),
        ({"scoring": "svm", "compensation": "feature"}, "compensation for 'svm'"),
    ],
)
def test_bad_options_are_refused_before_any_audio_is_read(options, message):
    with pytest.raises(ValueError, match=message):
        pipeline.train([None] * 120, CORPUS.speakers, **options)


@pytest.mark.filterwarnings("ignore::voxlr.pipeline.ConditionWarning")
def test_real_speech_gets_calibrated_llrs(data):
    corpus = datasets.load_corpus(data / "librispeech-8k")
    known, new = (corpus.select(corpus.subsets == name) for name in ("test-other", "dev-other"))
    known = known.select(np.arange(0, len(known), 2))
    options = {"n_components": 64, "cohort_size": 40, "rng": 0}
    system = pipeline.train(
        known.audio, known.speakers, sessions=known.sessions, genders=known.genders, **options
    )
    new = new.select(np.arange(0, len(new), 3))
    audio = list(new.audio)
    trials = np.nonzero(
        (new.genders[:, None] == new.genders) & (new.sessions[:, None] != new.sessions)
    )
    scores = system.score(system.enrol(audio), audio, trials=trials)
    labels = new.speakers[trials[0]] == new.speakers[trials[1]]
    result = metrics.evaluate(system.calibration(scores), labels)
    assert result.eer < 0.17
    assert result.cllr < result.min_cllr + 0.1
    assert len({doubt.index for doubt in system.doubts(audio)}) <= 0.03 * len(audio)

    rng = np.random.default_rng(0)
    for change in (
        lambda x: make.cut(x, 2, rng),
        lambda x: make.mixed(x, make.noise(len(x), 0, rng), 20),
        make.clipped,
    ):
        changed = [(change(signal), rate) for signal, rate in audio]
        result = metrics.evaluate(
            system.llrs(system.enrol(changed), changed, trials=trials), labels
        )
        assert result.cllr < min(result.min_cllr + 0.15, 1)


def test_training_extracts_each_recording_once(audio, monkeypatch):
    signals, extract = [], features.FrontEnd.__call__

    def noted(front_end, signal, rate):
        signals.append(signal)
        return extract(front_end, signal, rate)

    monkeypatch.setattr(features.FrontEnd, "__call__", noted)
    assert pipeline.train(audio, NEW.speakers, **OPTIONS).calibration is not None
    # The rest are about four copies of each.
    assert all(map(np.array_equal, signals[:48], map(make.speech_of, audio)))
    assert 48 * 4 < len(signals) < 48 * 5.5
