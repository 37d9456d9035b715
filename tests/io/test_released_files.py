"""Files of every released format version. Add to them, and never change one."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.io import kinds, released
from voxlr import calibration, datasets, degrade, embeddings, features, gmm, io, pipeline

VERSION_1, VERSION_2, VERSION_3, VERSION_4 = (
    Path(__file__).parent / f"version_{number}" for number in (1, 2, 3, 4)
)
pytestmark = pytest.mark.filterwarnings(
    "ignore::voxlr.pipeline.ConditionWarning", "ignore:this calibration doubted itself"
)


def load_with_its_doubted_fit_trusted(path):
    """That fit gives 0 until it is told otherwise, and then what it gave when it was saved."""
    with pytest.warns(UserWarning, match="gives LLRs of 0; fit it again"):
        objects = io.load(path)
    doubted = objects["calibrations"][-1]
    assert doubted.doubts
    assert not doubted([-1, 0, 5]).any()
    objects["calibrations"][-1] = replace(doubted, confidence=1)
    return objects


def assert_near(llrs, saved, kind=""):
    """An old map to LLRs is loaded as the nearest of today's kind."""
    assert_allclose(llrs, saved, rtol=0.15, atol=0.5, err_msg=kind)


def test_saved_objects_give_the_results_that_they_gave_when_saved():
    objects = load_with_its_doubted_fit_trusted(VERSION_1 / "objects.npz")
    assert_allclose(released.use_everything(objects), objects["results"], rtol=1e-3, atol=1e-3)


def test_systems_of_every_kind_keep_their_ids_their_scores_and_their_front_end(tmp_path):
    """The signal has a DC offset, which version 1 left in."""
    saved = io.load(VERSION_1 / "systems.npz")
    io.save(tmp_path / "again", saved)
    for objects in saved, io.load(tmp_path / "again"):
        audio, backwards = (objects["signal"], 8000), (objects["signal"][::-1], 8000)
        for system, models, identity, scores, llr in objects["on audio"]:
            assert system.id == models.system_id == identity
            assert_allclose(system.score(models, [audio]), scores, rtol=1e-3, atol=1e-3)
            pair = system.enrol([audio]), [backwards]
            assert system.calibration(system.score(*pair)) == pytest.approx(llr, rel=1e-3, abs=1e-3)
            # Version 1 is taken to have seen 2 s or more, so its LLRs of this second fade.
            assert abs(system.compare(audio, backwards)) <= 0.1 * abs(llr)
        system, models, scores = objects["on frames"]
        assert_allclose(system.score(models, [objects["frames"]]), scores, rtol=1e-3, atol=1e-3)


def test_version_1_systems_with_one_id_refuse_each_others_models():
    saved = io.load(VERSION_1 / "systems.npz")
    (first, *_), (second, old_models, *_) = saved["on audio"][-2:]
    audio = [(saved["signal"], 8000)]
    assert first.id == second.id
    for models in old_models, second.enrol(audio):
        with pytest.raises(ValueError, match="this system's enrol"):
            first.score(models, audio)


def test_a_version_1_store_is_doubted_until_its_speech_is_stored(tmp_path):
    objects, folder = io.load(VERSION_1 / "objects.npz"), tmp_path / "store"
    system, signal = objects["systems"][0][0], objects["signal"]
    shutil.copytree(VERSION_1 / "store", folder)
    with pytest.warns(pipeline.ConditionWarning, match="stored whole"):
        system.doubts(io.open_features(folder))

    store = io.store_features([(signal, 8000)], folder, released.FRONT_END)
    assert not store.front_end.remove_offset
    assert system.doubts(store) == [replace(x, name="2") for x in system.doubts([(signal, 8000)])]
    assert_allclose(io.open_features(folder)["1"], objects["frames"])


def test_a_feature_store():
    store = io.open_features(VERSION_1 / "store")
    assert (store.front_end, store.kept.tolist(), list(store.failures)) == (
        released.FRONT_END,
        [1],
        ["0"],
    )
    assert_allclose(store[0], io.load(VERSION_1 / "objects.npz")["frames"])


def test_a_checkpoint(tmp_path):
    path = shutil.copy(VERSION_1 / "ubm.checkpoint", tmp_path)
    ubm = gmm.train_ubm(io.open_features(VERSION_1 / "store"), 2, checkpoint=path)
    assert ubm.id == io.load(VERSION_1 / "objects.npz")["checkpoint_id"]


def test_version_2_objects_give_the_results_that_they_gave_when_saved(monkeypatch):
    monkeypatch.chdir(VERSION_2)  # The network's saved path is relative.
    objects = load_with_its_doubted_fit_trusted("objects.npz")
    results, n_llrs = released.use_everything(objects), 4 * 4 + 2
    assert_allclose(results[:-n_llrs], objects["results"][:-n_llrs], rtol=1e-3, atol=1e-3)
    # These tiny systems' maps fell as the score rose, so their lines stand in for them.
    llrs, saved = results[-n_llrs:], objects["results"][-n_llrs:]
    assert_array_equal(np.sign(llrs[np.abs(saved) > 0.5]), np.sign(saved[np.abs(saved) > 0.5]))


def test_the_measures_of_quality_keep_the_meaning_that_saved_calibrations_gave_them():
    saved = json.loads(next(VERSION_2.glob("features/*.json")).read_bytes())
    measured = features.quality(io.load(VERSION_2 / "objects.npz")["signal"], 8000)
    assert measured.speech_seconds == pytest.approx(saved.pop("speech_seconds"), rel=0.05)
    assert {name: vars(measured)[name] for name in saved} == pytest.approx(saved, rel=1e-3)


def test_version_2_stores_and_checkpoints_open_and_resume(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(VERSION_2, tmp_path / "copy"))
    objects, network = io.load("objects.npz"), embeddings.load_network("network.onnx")
    audio, before = [(objects["signal"], 8000)], sorted(Path().glob("*/*.npy"))
    frames, vectors = io.open_features("features"), io.open_embeddings("embeddings")
    for store in frames, vectors:
        assert (store.kept.tolist(), list(store.failures)) == ([1], ["0"])
    assert_allclose(frames[0], released.FRONT_END(*audio[0]), atol=1e-4)
    assert_allclose(vectors[0], network(*audio[0]), rtol=1e-3, atol=1e-3)
    assert (
        gmm.train_ubm(frames, 2, checkpoint="ubm.checkpoint", rng=0).id == objects["checkpoint_id"]
    )

    io.store_features(audio, "features", released.FRONT_END)
    io.store_embeddings(audio, "embeddings", network)
    assert sorted(Path().glob("*/*.npy")) == before


def test_systems_from_a_network_open_with_their_models_and_their_stores(monkeypatch):
    monkeypatch.chdir(VERSION_2)
    saved, paths = io.load("from_network/objects.npz"), sorted(Path().glob("*/audio/*"))
    vectors = io.open_embeddings("from_network/embeddings")
    frames = io.open_features("from_network/features")
    assert vectors.ids.tolist() == frames.ids.tolist() == [path.as_posix() for path in paths]
    assert_allclose(list(vectors), saved["vectors"])
    assert_allclose(frames[3], saved["frames"][3])
    scores = saved["plain"].score(saved["models"], vectors)
    assert_allclose(scores, saved["stored_scores"], atol=1e-5)
    llrs = saved["labelled"].llrs(saved["models"], vectors)
    assert np.corrcoef(llrs.ravel(), saved["llrs"].ravel())[0, 1] > 0.9
    assert 0.3 < llrs.std() / saved["llrs"].std() < 1.2


def test_a_system_made_anew_from_its_network_takes_the_saved_models(monkeypatch):
    monkeypatch.chdir(VERSION_2)
    saved, paths = io.load("from_network/objects.npz"), sorted(Path().glob("*/audio/*"))
    system = pipeline.from_network(embeddings.load_network("network.onnx"))
    assert system.id == saved["plain"].id
    assert_allclose(system.score(saved["models"], paths), saved["scores"], atol=0.02)
    joined = saved["models"][["bob"]] + system.enrol(paths[:1], ["dee"])
    assert_allclose(system.score(joined, paths), saved["scores"][[1, 0]], atol=0.02)


def test_a_saved_system_hears_only_the_speech(monkeypatch):
    monkeypatch.chdir(VERSION_2)
    system, paths = io.load("from_network/objects.npz")["labelled"], Path().glob("*/audio/*-1.flac")
    plain = [io.read_audio(path) for path in paths]
    padded = [(np.pad(signal, (8000, 30 * rate)), rate) for signal, rate in plain]
    assert system.compare(*padded) == pytest.approx(system.compare(*plain), abs=0.3)


@pytest.mark.parametrize("step", [degrade.clip(0.2), degrade.band(0, 2000)])
def test_a_saved_system_fades_where_it_warned_and_can_be_calibrated(monkeypatch, step):
    monkeypatch.chdir(VERSION_2)
    system = io.load("from_network/objects.npz")["unlabelled"]
    system = system.with_calibration(calibration.LogisticCalibration(10, -9, True))
    corpus = datasets.simulate(6, n_sessions=2, n_utterances=1, seconds=2)
    audio = list(degrade.apply(corpus.audio, step))
    assert not system.llrs(system.enrol(audio[:2]), audio[2:5]).any()
    assert "calibrate" in system.doubts(audio[:1])[0].message
    calibrated = system.calibrate(audio, corpus.speakers)
    assert calibrated.llrs(calibrated.enrol(audio[:2]), audio[2:5]).all()


def test_version_3_objects_and_stores_give_the_results_that_they_gave_when_saved(monkeypatch):
    monkeypatch.chdir(VERSION_3)
    objects = io.load("objects.npz")
    assert_near(released.use_everything(objects), objects["results"])
    store = io.open_features("features")
    assert (store.ids.tolist(), list(store.failures)) == (["1:a", "1:b"], ["0"])
    system, models = objects["systems"][0]
    assert_near(system.llrs(models, store), objects["stored"])


@pytest.fixture
def version_3(monkeypatch):
    monkeypatch.chdir(VERSION_3)
    return io.load("kinds.npz")


def test_version_3_systems_of_every_kind_keep_their_scores_and_nearly_their_llrs(version_3):
    for kind, (system, models, scores, llrs) in version_3["systems"].items():
        system = system.with_network(kinds.FUNCTION) if kind == "function" else system
        found = kinds.results(system, models, kinds.recordings_for(kind, version_3["signals"]))
        assert_allclose(found[0], scores, rtol=1e-3, atol=2e-3, err_msg=kind)
        # That of version 2 fell as the score rose, so its line stands in.
        if llrs is not None:
            expected = system.calibration(found[0]) if kind == "lr of version 2" else llrs
            assert_near(found[1], expected, kind)


def test_version_3_models_with_losses_meet_a_store_of_embeddings(version_3):
    system, store = version_3["systems"]["cosine"][0], io.open_embeddings("embeddings")
    assert_near(system.llrs(version_3["lossy"], store), version_3["stored"])
    doubts = [(item.name, item.condition) for item in system.doubts(version_3["lossy"])]
    assert doubts == [("ann", "no speech"), ("both", "several voices"), ("nobody", "no speech")]


def test_version_4_systems_of_every_kind_keep_their_scores_and_their_llrs(monkeypatch):
    monkeypatch.chdir(VERSION_4)
    saved = io.load("kinds.npz")
    for kind, (system, models, *results) in saved["systems"].items():
        system = system.with_network(kinds.FUNCTION) if kind == "function" else system
        found = kinds.results(system, models, kinds.recordings_for(kind, saved["signals"]))
        for actual, expected in zip(found, results, strict=True):
            assert actual is expected is None or np.allclose(actual, expected, 1e-3, 2e-3), kind
    llrs = saved["systems"]["cosine"][0].llrs(saved["lossy"], io.open_embeddings("embeddings"))
    assert_allclose(llrs, saved["stored"], atol=2e-3)
