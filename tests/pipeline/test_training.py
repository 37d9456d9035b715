"""The steps of training, one at a time: copies, scorers, folds and trials."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.pipeline.test_vectors import VECTORS
from voxlr import calibration, datasets, degrade, embeddings, features, gmm, nap, pipeline, speech
from voxlr._core import as_lazy
from voxlr.pipeline._back_end import BackEnd
from voxlr.pipeline._hearing import Encoders
from voxlr.pipeline._inputs import Inputs
from voxlr.pipeline._training import _copies, _fit
from voxlr.pipeline._training._copies import CUT, WHOLE, as_pool, nuisance_of, with_copies
from voxlr.pipeline._training._folds import HeldOut, held_out
from voxlr.pipeline._training._labels import Labels, deal_folds
from voxlr.pipeline._training._options import Options
from voxlr.pipeline._training._scorers import Trainer
from voxlr.pipeline._voices import QUIET

CORPUS = datasets.simulate(12, n_sessions=3, n_utterances=1, seconds=2)
LABELS = Labels.of(None, len(CORPUS), CORPUS.speakers, CORPUS.sessions)
ENCODERS = Encoders(True, speech.BuiltInDetector(), features.FrontEnd(8000))
FOLDS = LABELS.speakers % 2
pytestmark = pytest.mark.filterwarnings("ignore:the classes are separable")


def pool_of(audio, encoders):
    whole, rows = as_pool(Inputs.of(audio, encoders).hear(QUIET)), np.arange(len(audio))
    return with_copies(encoders, whole, LABELS.take(rows), rows, FOLDS[rows], 0, QUIET)


def of_vectors(vectors):
    return as_pool(Inputs.of(vectors, Encoders(False, dimension=vectors.shape[1])).hear(QUIET))


@pytest.fixture(scope="module")
def pool():
    return pool_of(list(CORPUS.audio), ENCODERS)


@pytest.fixture(scope="module")
def ubms(pool):
    return {"all": gmm.train_ubm(pool.items["frames"][: len(CORPUS)], 4, rng=0)}


def test_copies_are_cut_to_many_lengths_and_a_scene_stays_in_its_fold(pool):
    shares = (pool.seconds / pool.seconds[pool.recordings])[pool.scenes == CUT]
    assert shares.min() < 0.7 < 0.85 < shares.max()
    folds = [set(FOLDS[pool.recordings[pool.scenes == x]]) for x in range(pool.scenes.max() + 1)]
    assert {len(own) for own in folds} == {1}
    assert set.union(*folds) == {0, 1}


def test_a_copy_of_a_degraded_recording_is_degraded_too():
    heard = []
    encoder = embeddings.from_function(
        lambda signal, rate: heard.append(signal.std()) or [1, 1], sample_rate=8000, id="level"
    )
    faint = degrade.apply(CORPUS.audio[:6], lambda signal, rate, rng: signal / 50)
    pool_of(faint, Encoders(False, speech.BuiltInDetector(), network=encoder))
    assert len(heard) > 20
    assert max(heard) < 5 * max(heard[:6])


def test_every_training_meets_a_telephone_and_a_very_narrow_band():
    rng, noise = np.random.default_rng(0), np.random.default_rng(1).normal(0, 0.1, 8000)
    scenes = [_copies._scene(number, rng, False) for number in range(7)]
    assert type(scenes[0].steps[-1]) is type(degrade.codec("gsm"))
    assert len(scenes[5](noise, 8000, rng=0)) == 8000
    power = np.abs(np.fft.rfft(scenes[3](noise, 8000, rng=0))) ** 2
    assert power[1800:].sum() < 0.01 * power.sum()


@pytest.mark.parametrize(("number", "least", "most"), [(5, 1150, 1350), (12, 650, 850)])
def test_a_networks_training_meets_higher_and_lower_voices(number, least, most):
    tone = np.sin(2 * np.pi * 1000 * np.arange(8000) / 8000)
    played = _copies._scene(number, np.random.default_rng(0), True)(tone, 8000, rng=0)
    pitch = np.abs(np.fft.rfft(played)).argmax() * 8000 / len(played)
    assert least <= round(pitch) <= most


@pytest.mark.parametrize("scorer", ["lr", "svm", "cosine"])
def test_a_folds_scorers_learn_nothing_from_its_recordings(pool, ubms, scorer):
    def with_items(frames):
        vectors = np.array([np.mean(x**3, axis=0) for x in frames])
        return replace(pool, items={"frames": as_lazy(frames, "frames"), "vectors": vectors})

    def scores(change):
        """By scorers fitted without the odd speakers, whose recordings and copies are changed."""
        pairs = zip(pool.items["frames"], FOLDS[pool.recordings], strict=True)
        changed = with_items([change(x) if fold else x for x, fold in pairs])
        own = {} if scorer == "cosine" else ubms
        back_end = BackEnd.of(Trainer(options, own, 0, QUIET, changed, LABELS)(FOLDS == 0))
        return back_end.score(back_end.enrol_each(tests, None, QUIET), tests, None, QUIET)

    options = Options(True, "vectors" if scorer == "cosine" else None, scorer, "auto", "z", rank=3)
    tests = with_items([x[::2] for x in pool.items["frames"]])[np.arange(4)]
    assert_allclose(scores(np.negative), scores(np.positive), atol=1e-4)


def test_the_gmm_subspace_gains_the_scenes_directions_but_no_speakers(pool, ubms):
    rng, axes, count = np.random.default_rng(0), np.eye(15), len(CORPUS)
    subspace = nap.ChannelSubspace(axes[:, :1], [1], np.zeros(15), np.ones(15), None)
    # A short copy shows half of the voice, and the scene's channel.
    vectors = np.c_[np.zeros((count, 2)), rng.normal(size=(count, 13))][pool.recordings]
    vectors[count:] = (
        vectors[count:] / 2 + rng.normal(0, 0.2, (99, 2))[pool.scenes[count:]] @ axes[:2]
    )
    trainer = Trainer(Options(True), ubms, 0, QUIET, pool, LABELS)
    vars(trainer)["_supervectors"] = {"all": (np.arange(len(pool)), vectors)}
    widened = trainer._with_scenes(subspace, "all", np.arange(count))
    assert_allclose(np.abs(widened.basis), axes[:, :2], atol=1e-6)
    options = Options(True, rank=3, normalization=None)
    (scorer,) = Trainer(options, ubms, 0, QUIET, pool, LABELS)(LABELS.are("all"))
    assert scorer.any.scorer.subspace.rank > 3


def test_the_nuisance_has_the_scenes_and_the_populations_of_the_used_recordings():
    rng, axes, populations = np.random.default_rng(0), np.eye(20), np.arange(600) // 200
    whole = rng.normal(0, 0.1, (600, 20)) + 4 * np.array([axes[0], -axes[0], axes[1]])[populations]
    scenes = np.r_[[WHOLE] * 600, np.arange(600) // 100]
    copies = whole + 3 * axes[[2, 2, 2, 2, 3, 3]][scenes[600:]]
    pool = replace(
        of_vectors(np.r_[whole, copies]), recordings=np.arange(1200) % 600, scenes=scenes
    )
    labels = Labels.of(None, 600, np.arange(600), populations=populations)
    inside = nuisance_of(pool, pool.items["vectors"], labels, populations < 2).inside.matrix
    assert_allclose(inside @ inside.T, np.diag(np.isin(range(20), [0, 2])), atol=0.01)


def trials_of(pool, labels, folds, back_end):
    seen = []

    def fitted_on(is_used):
        seen.append(is_used)
        return back_end

    return *held_out(pool, labels, folds, fitted_on, np.random.default_rng(0), QUIET), seen


def test_trials_stay_in_a_fold_and_a_gender_and_leave_their_sessions(pool):
    rng, genders = np.random.default_rng(0), np.array(["f", "m"])[LABELS.speakers // 2 % 2]
    # Each session is one direction, so a model shows which sessions it was made of.
    own = replace(pool, items={"vectors": np.eye(36)[LABELS.sessions[pool.recordings]]})
    trials, sides, seen = trials_of(own, replace(LABELS, genders=genders), FOLDS, BackEnd())
    first, second = trials.recordings.T
    assert_array_equal(seen, [FOLDS != 0, FOLDS != 1])
    assert not trials.scores.any()
    assert sides.measures["count"][trials.pairs[:, 0]].max() > 1
    assert_array_equal(sides.measures["count"][trials.pairs[:, 1]], 1)
    assert_array_equal(trials.labels, CORPUS.speakers[first] == CORPUS.speakers[second])
    assert_array_equal(FOLDS[first], FOLDS[second])
    assert_array_equal(genders[first], genders[second])
    for is_kind in True, sides.measures["count"][trials.pairs[:, 0]] > 1:
        assert np.ptp(np.bincount(trials.labels, trials.weights * is_kind)) < 1e-9

    own = replace(pool, items={"vectors": rng.normal(size=(len(pool), 5))})
    trials, sides, _ = trials_of(own, LABELS, FOLDS, BackEnd())
    whole, units = trials.where(trials.is_whole), BackEnd().describe(own)
    assert_allclose(whole.scores[:, 0], np.vecdot(*units[whole.recordings.T]), atol=1e-6)
    assert_array_equal(
        sides.measures["speech_seconds"][whole.pairs], pool.seconds[whole.recordings]
    )


def test_strangers_share_a_population_and_only_one_without_sessions_pairs_within_them():
    speakers, populations = np.arange(120) // 4, np.arange(120) // 40
    sessions = np.where(populations == 0, np.arange(120) // 2, speakers)
    labels = Labels.of(None, 120, speakers, sessions, None, populations)
    folds = deal_folds(labels, 3, np.random.default_rng(0))
    assert len(set(zip(folds, populations, strict=True))) == len(set(folds)) == 3
    first, second = trials_of(of_vectors(VECTORS[:120]), labels, folds, BackEnd())[0].recordings.T
    assert_array_equal(populations[first], populations[second])
    assert set(populations[first[sessions[first] == sessions[second]]]) == {1, 2}
    assert not (first == second).any()


def test_without_labels_no_trial_is_within_a_session():
    sessions = np.arange(200) // 5 * 3 + np.resize([0, 0, 1, 1, 2], 200)
    system = pipeline.train(VECTORS[:200], sessions=sessions, encoder="vectors", calibration="cmlg")
    trials = np.nonzero(sessions[:, None] != sessions)
    scores = system.score(system.enrol(VECTORS[:200]), VECTORS[:200], trials=trials)
    expected = calibration.fit_unsupervised(scores, model="cmlg", trials=trials)
    assert system.calibration.target_share == pytest.approx(expected.target_share, rel=1e-2)


@pytest.mark.parametrize("scorers", [("cosine", "lr"), ("lr", "cosine")])
def test_a_fusion_gives_no_weight_to_a_part_that_knows_nothing(scorers, monkeypatch):
    monkeypatch.setattr("voxlr.pipeline._training._calibrate.with_copies", lambda _, x, *__: x)
    rng, audio = np.random.default_rng(0), list(CORPUS.audio)
    noise = embeddings.from_function(lambda *_: rng.normal(size=8), sample_rate=8000, id="noise")
    options = {"encoder": noise, "detector": None, "n_components": 8, "rank": 3}
    system = pipeline.train(audio, CORPUS.speakers, scoring=scorers, **options)
    models = system.enrol(audio[:6])
    expected = system.component_scores(models, audio[6:12])["lr", "zt"]
    assert_allclose(system.score(models, audio[6:12]), expected)


@pytest.mark.parametrize(("second", "weights"), [(1, [2 / 3, 1 / 3]), (0, [1, 0]), (-1, [1, 0])])
def test_a_fusion_weighs_each_part_by_its_evidence_or_is_its_better_part(second, weights):
    rng, labels, ones = np.random.default_rng(0), np.arange(20000) % 2 == 0, np.ones(20000)
    trials = HeldOut(rng.normal(labels[:, None] * [2, second]), labels, ones, ones, ones, ones > 0)
    assert_allclose(_fit._fusion_weights(trials), weights, atol=0.02 * (second > 0))
