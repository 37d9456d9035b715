"""Networks, i-vectors, given vectors and fusions, against the plain functions."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests import damaged_speech as make
from tests.tiny_network import METADATA, write_network
from voxlr import (
    calibration,
    datasets,
    embeddings,
    features,
    gmm,
    io,
    metrics,
    normalization,
    pipeline,
    scoring,
    transforms,
)
from voxlr._audio import excerpt, resample
from voxlr._stats import row_blocks
from voxlr.pipeline._training._labels import draw_cohorts
from voxlr.pipeline._training._options import Options
from voxlr.transforms import length_normalize as unit

CORPUS = datasets.simulate(30, n_sessions=3, n_utterances=1, seconds=2)
NEW = datasets.simulate(6, n_sessions=3, n_utterances=1, seconds=2, rng=1)
SMALL = {"n_components": 8, "dimension": 12, "rank": 4, "cohort_size": 20, "rng": 0}
pytestmark = pytest.mark.filterwarnings("ignore:the classes are separable")


def drawn(n_speakers, seed):
    """Five vectors of each speaker, far from the origin."""
    rng, speakers = np.random.default_rng(seed), np.arange(n_speakers).repeat(5)
    noise = rng.normal(size=(len(speakers), 40)) * np.linspace(0.3, 1, 40)
    return 2 + rng.normal(size=(n_speakers, 40))[speakers] + noise, speakers


(VECTORS, SPEAKERS), (OTHERS, OTHER_SPEAKERS) = drawn(80, 0), drawn(30, 1)


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    return embeddings.load_network(write_network(tmp_path_factory.mktemp("network") / "a.onnx"))


@pytest.fixture(scope="module")
def audio():
    return list(NEW.audio)


@pytest.fixture(scope="module")
def known():
    return list(CORPUS.audio)


def mean_and_single(vectors):
    """The models of the speakers "z", "a", "z"."""
    return unit([vectors[0] + vectors[2], vectors[1]])


@pytest.mark.parametrize("norm", [None, "z", "t", "zt", "s", "as"])
@pytest.mark.parametrize(("scorer", "wccn"), [("cosine", None), ("cosine", "wccn"), ("plda", None)])
def test_given_vectors_are_scored_by_the_plain_functions(scorer, wccn, norm, monkeypatch):
    monkeypatch.setattr(
        "voxlr.pipeline._scorers._protocol._blocks", partial(row_blocks, block_cells=70)
    )
    options = {"encoder": "vectors", "scoring": scorer, "compensation": wccn, "calibration": None}
    options |= {"normalization": norm, "cohort_size": 30, "cohort_top": 9}
    system = pipeline.train(VECTORS, SPEAKERS, rng=0, **options)
    names = np.unique(SPEAKERS.astype(str), return_inverse=True)[1]
    roles = draw_cohorts(np.arange(400), names, scorer, Options(True, **options), 0)

    sides = VECTORS, OTHERS, mean_and_single(unit(OTHERS))
    known, new, models = (unit(unit(side) - unit(VECTORS).mean(axis=0)) for side in sides)
    if wccn:
        known, new, models = map(unit, map(transforms.fit_wccn(known, names), (known, new, models)))
    raw = scoring.cosine_scores
    if scorer == "plda":
        raw = partial(scoring.plda_scores, scoring.train_plda(known, names))
    tests, z, t = new[3:8], known[roles.z], known[roles.t]
    scores = raw(models, tests)
    expected = {
        None: lambda: scores,
        "z": lambda: normalization.z_norm(scores, raw(models, z)),
        "t": lambda: normalization.t_norm(scores, raw(t, tests)),
        "zt": lambda: normalization.zt_norm(scores, raw(models, z), raw(t, tests), raw(t, z)),
        "s": lambda: normalization.s_norm(scores, raw(models, z), raw(t, tests)),
        "as": lambda: normalization.s_norm(scores, raw(models, z), raw(z, tests), top=9),
    }[norm]()
    enrolled, trials = system.enrol(OTHERS[:3], ["z", "a", "z"]), ([1, 0, 1], [4, 4, 0])
    assert_allclose(system.score(enrolled, list(OTHERS[3:8])), expected, atol=1e-6)
    assert_allclose(system.score(enrolled, OTHERS[3:8], trials=trials), expected[trials], atol=1e-6)
    parts = system.component_scores(enrolled, OTHERS[3:8])
    assert_allclose([parts[scorer, None], parts[scorer, norm]], [scores, expected], atol=1e-6)


def test_without_labels_it_centres_and_calibrates_with_the_ids():
    system = pipeline.train(VECTORS, encoder="vectors")
    known, trials = (
        unit(unit(VECTORS) - unit(VECTORS).mean(axis=0)),
        np.nonzero(~np.eye(400, dtype=bool)),
    )
    expected = calibration.fit_unsupervised((known @ known.T)[trials], trials=trials)
    assert system.calibration.reliable
    assert system.calibration.slope == pytest.approx(expected.slope, rel=1e-3)
    llrs, is_trial = system.llrs(system.enrol(OTHERS), OTHERS), ~np.eye(150, dtype=bool)
    labels = OTHER_SPEAKERS[:, None] == OTHER_SPEAKERS
    assert metrics.cllr(llrs[is_trial], labels[is_trial]) < 0.1


def test_without_labels_and_with_no_speaker_twice_it_says_not_to_trust_it():
    with pytest.warns(calibration.UnreliableCalibrationWarning):
        assert not pipeline.train(VECTORS[::5], encoder="vectors").calibration.reliable


def test_bad_vectors_are_doubted_or_refused():
    system = pipeline.train(VECTORS, SPEAKERS, encoder="vectors")
    models, tests = system.enrol(OTHERS[:2]), OTHERS[2:6] * [[1], [0], [np.nan], [30]]
    with pytest.warns(pipeline.ConditionWarning) as caught:
        llrs = system.llrs(models, tests)
    assert [doubt.condition for doubt in caught[0].message.doubts] == ["unreadable"] * 2
    assert (llrs != 0).tolist() == [[True, False, False, True]] * 2
    with pytest.raises(ValueError, match="39 dimensions, but the system was trained on 40"):
        system.score(models, OTHERS[:, 1:])
    with pytest.raises(ValueError, match="is not a vector"):
        system.compare(*NEW.audio[:2])


def test_a_network_alone_gives_the_cosine_and_can_be_calibrated(network, audio, known):
    system, vectors = pipeline.from_network(network), unit(embeddings.embed(network, audio))
    models = system.enrol(audio[:3], ["z", "a", "z"])
    assert_allclose(system.score(models, audio), mean_and_single(vectors) @ vectors.T, atol=1e-5)
    with pytest.raises(ValueError, match="no calibration"):
        system.llrs(models, audio)
    llrs = system.calibrate(known[:30], CORPUS.speakers[:30]).llrs(models, audio[3:])
    assert np.median(llrs) < 0


def test_a_network_is_centred_and_a_store_stands_in_for_its_audio(network, audio, known, tmp_path):
    store = io.store_embeddings(known, tmp_path / "known", network)
    heard = [
        (excerpt(x := resample(*item, 16000), 16000, store.detector(x, 16000)), 16000)
        for item in known
    ]
    assert_allclose(np.array(store), embeddings.embed(network, heard))
    systems = [
        pipeline.train(side, CORPUS.speakers, encoder=network, rng=0) for side in (known, store)
    ]
    models, tests = systems[0].enrol(audio), io.store_embeddings(audio, tmp_path / "new", network)
    assert_allclose(systems[1].llrs(models, tests), systems[0].llrs(models, audio), atol=1e-4)

    # Without the audio there are no copies, so the system answers for less.
    narrow = pipeline.train(io.open_embeddings(tmp_path / "known"), CORPUS.speakers, rng=0)
    vectors = unit(unit(np.array(tests)) - unit(np.array(store)).mean(axis=0))
    assert_allclose(narrow.score(narrow.enrol(tests), tests), vectors @ vectors.T, atol=1e-5)
    short = [(audio[0][0][:6000], 8000)]
    assert (systems[1].doubts(short), narrow.doubts(short)[0].condition) == ([], "duration")


def test_a_saved_system_notices_a_changed_or_moved_network(network, audio, tmp_path):
    path = write_network(tmp_path / "b.onnx")
    system = pipeline.from_network(embeddings.load_network(path))
    io.save(tmp_path / "saved", [system, system.enrol(audio[:2])])
    expected, (system, models) = (
        system.score(system.enrol(audio[:2]), audio),
        io.load(tmp_path / "saved"),
    )

    other = embeddings.load_network(write_network(path, metadata=METADATA | {"comment": "new"}))
    with pytest.raises(ValueError, match="has changed"):
        system.score(models, audio)
    with pytest.raises(ValueError, match="was made with"):
        system.with_network(other)
    with pytest.raises(ValueError, match="this system's enrol"):
        pipeline.from_network(other).score(models, audio)
    with pytest.raises(ValueError, match="stored embeddings come from"):
        system.score(models, io.store_embeddings(audio[:1], tmp_path / "store", other))
    with pytest.raises(ValueError, match="use another folder"):
        io.store_embeddings(audio[:1], tmp_path / "store", network)
    path.unlink()
    with pytest.raises(FileNotFoundError, match="is gone"):
        system.score(models, audio)
    assert_allclose(system.with_network(network).score(models, audio), expected)


def test_ivectors_are_the_plain_functions(audio, known):
    frames = [features.extract(make.speech_of(item), 8000) for item in known]
    ubm = gmm.train_ubm(frames, 8, rng=0)
    options = {"encoder": "ivector", "ubm": ubm, "calibration": None, "normalization": None}
    system = pipeline.train(known, CORPUS.speakers, **options, **SMALL)
    extractor = system._encoders.extractor
    assert (extractor.ubm, extractor.matrix.shape[1]) == (ubm, 12)
    old = embeddings.ivectors(extractor, frames)
    new = embeddings.ivectors(
        extractor, [features.extract(make.speech_of(item), 8000) for item in audio]
    )
    sides = unit(old), unit(new), mean_and_single(unit(new))
    old, new, models = map(unit, map(transforms.fit_centring(unit(old)), sides))
    plda = scoring.train_plda(old, np.unique(CORPUS.speakers, return_inverse=True)[1])
    scores = system.score(system.enrol(audio[:3], ["z", "a", "z"]), audio)
    assert_allclose(scores, scoring.plda_scores(plda, models, new), atol=1e-3)


@pytest.mark.parametrize(
    ("encoder", "scorers"),
    [(None, ("lr", "svm")), ("network", ("cosine", "lr")), ("ivector", ("lr", "plda"))],
)
def test_a_fusion_is_a_weighted_mean_and_does_all_that_a_system_does(
    encoder, scorers, network, audio, known, tmp_path
):
    options = {"encoder": network if encoder == "network" else encoder, "scoring": scorers}
    system = pipeline.train(known[:60], CORPUS.speakers[:60], **options, **SMALL)
    io.save(tmp_path / "saved", [system, system.enrol(audio[::3], NEW.speakers[::3])])
    (loaded, models), tests = io.load(tmp_path / "saved"), audio[1::3]
    parts = loaded.component_scores(models, tests)
    layers = [parts[name, "zt" if name in ("lr", "svm") else None] for name in scorers]
    assert system._back_end.weights.sum() == pytest.approx(1)
    assert system._back_end.weights[0] != 0.5
    assert_allclose(system.score(models, tests), np.tensordot(system._back_end.weights, layers, 1))
    llrs = loaded.llrs(models, tests)
    assert_allclose(llrs, system.llrs(models, tests))
    assert metrics.cllr(llrs.ravel(), np.eye(6, dtype=bool).ravel()) < 1
    with pytest.warns(pipeline.ConditionWarning, match="no speech"):
        assert loaded.identify(models, [(0.1 * make.hum(16000), 8000)]).names.tolist() == [None]


def test_each_scorer_of_a_fusion_is_what_it_is_alone(audio, known):
    train = partial(pipeline.train, known, CORPUS.speakers, calibration=None, **SMALL)
    both = train(scoring=("lr", "svm"))
    parts = both.component_scores(both.enrol(audio[:4]), audio)
    for name, norm in ("svm", "zt"), ("lr", "zt"):
        alone = train(scoring=name, normalization=norm, ubm=both.ubms)
        assert_allclose(parts[name, norm], alone.score(alone.enrol(audio[:4]), audio), atol=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scoring": "cosine"}, "needs vectors"),
        ({"encoder": "vectors", "scoring": ("cosine", "lr")}, "needs frames"),
        ({"encoder": "ivector", "scoring": "lr"}, "would not use the encoder"),
        ({"encoder": "network.onnx"}, "load_network"),
        ({"scoring": ("lr", "lr")}, "several once each"),
        ({"encoder": "vectors", "compensation": "model"}, "compensation for 'cosine'"),
        ({"encoder": "vectors", "front_end": features.FrontEnd(8000)}, "are for frames"),
        ({"encoder": "vectors", "scoring": "plda", "speakers": None}, "needs speakers"),
        ({"calibration": "logistic", "speakers": None}, "without speakers"),
    ],
)
def test_bad_options_are_refused_before_anything_is_read(options, message):
    with pytest.raises(ValueError, match=message):
        pipeline.train([None] * 400, **{"speakers": SPEAKERS} | options)


@pytest.mark.filterwarnings("ignore::voxlr.pipeline.ConditionWarning")
@pytest.mark.parametrize(
    ("options", "eer", "excess"),
    [({}, 0.018, 0.06), ({"scoring": "plda"}, 0.02, 0.08), ({"speakers": None}, 0.018, 0.08)],
)
def test_real_embeddings(data, options, eer, excess):
    table, found = dict(np.load(data / "embeddings/librispeech_whole.npz")), []
    for fold in "dev-clean", "dev-other", "test-other":
        known, new = (
            {name: values[(table["subset"] == fold) == side] for name, values in table.items()}
            for side in (False, True)
        )
        labelled = {
            "speakers": known["speaker"],
            "sessions": known["session"],
            "genders": known["gender"],
        }
        given = options if "speakers" in options else labelled | options
        system = pipeline.train(known["embeddings"], encoder="vectors", rng=0, **given)
        models = system.enrol(new["embeddings"], new["session"])
        rows = np.sort(np.unique(new["session"], return_index=True)[1])
        same = {
            name: new[name][rows, None] == new[name] for name in ("gender", "session", "speaker")
        }
        trials = np.nonzero(same["gender"] & ~same["session"])
        values = [
            way(models, new["embeddings"], trials=trials) for way in (system.score, system.llrs)
        ]
        found.append([*values, same["speaker"][trials]])
    scores, llrs, labels = np.hstack(found)
    assert metrics.eer(scores, labels) <= eer
    assert metrics.cllr(llrs, labels) <= metrics.min_cllr(llrs, labels) + excess
