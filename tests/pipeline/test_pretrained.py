"""The system that ships: how it finds and knows its network, and its LLRs on real speech."""

import hashlib
import warnings
from importlib import resources

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose

from tests.tiny_network import write_network
from voxlr import datasets, degrade, embeddings, io, metrics, pipeline
from voxlr.pipeline import _pretrained


@pytest.fixture(scope="module")
def path(data):
    return data / "embeddings/campplus.onnx"


@pytest.fixture(scope="module")
def system(path, detector):
    return pipeline.pretrained(network=path, detector=detector)


@pytest.fixture(scope="module")
def books(data):
    """Readers who are not in its training: 3 s from each of two chapters."""
    corpus = datasets.load_corpus(data / "librispeech-8k")
    corpus = corpus.select(corpus.subsets == "dev-clean")
    corpus = corpus.select(np.sort(np.unique(corpus.sessions, return_index=True)[1]))
    names, counts = np.unique(corpus.speakers, return_counts=True)
    rows = [np.flatnonzero(corpus.speakers == name)[:2] for name in names[counts > 1][:16]]
    return [[(x[: 3 * rate], rate) for x, rate in corpus.audio[own]] for own in np.transpose(rows)]


def test_it_is_small_and_names_no_folder_and_no_speaker():
    with resources.as_file(resources.files("voxlr.pipeline") / "pretrained.npz") as path:
        assert path.stat().st_size < 500_000
        with np.load(path) as file:
            assert "/" not in str(file["voxlr"])
            assert max(max(file[name].shape, default=0) for name in file) == 192


def test_another_network_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setenv("VOXLR_NETWORK", str(other := write_network(tmp_path / "other.onnx")))
    wespeaker = write_network(tmp_path / "we.onnx", metadata={"framework": "wespeaker"})
    function = embeddings.from_function(np.mean, sample_rate=8000, id="mean")
    for network in None, other, embeddings.load_network(other), wespeaker, function:
        with pytest.raises(ValueError, match=r"export of 3D-Speaker CAM\+\+"):
            pipeline.pretrained(network=network)
    monkeypatch.setenv("VOXLR_NETWORK", "nowhere.onnx")
    with pytest.raises(FileNotFoundError, match=r"VOXLR_NETWORK names nowhere\.onnx"):
        pipeline.pretrained()


def test_with_no_connection_the_error_says_what_to_fetch(tmp_path, monkeypatch):
    monkeypatch.delenv("VOXLR_NETWORK", raising=False)
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(FileNotFoundError, match=r"fetch https://.*campplus.*VOXLR_NETWORK"):
        pipeline.pretrained()


def test_the_hubs_file_is_fetched_once_and_checked(hub, path, detector, monkeypatch, capsys):
    monkeypatch.delenv("VOXLR_NETWORK", raising=False)
    with pytest.raises(FileNotFoundError, match="not the file that was published"):
        pipeline.pretrained(detector=detector)
    hub.content = path.read_bytes()
    monkeypatch.setattr(_pretrained, "_DIGEST", hashlib.sha256(hub.content).hexdigest())
    first, asked = pipeline.pretrained(detector=detector), list(hub.asked)
    assert "100%" in capsys.readouterr().err
    assert pipeline.pretrained(detector=detector).network == first.network
    assert (hub.asked, first.network.path[:5]) == (asked, "hf://")


def test_any_export_of_the_network_takes_the_same_models(system, path, detector, books, tmp_path):
    model = onnx.load(path)
    del model.metadata_props[:]
    onnx.save(model, tmp_path / "export.onnx")
    other = pipeline.pretrained(network=tmp_path / "export.onnx", detector=detector)
    plain = pipeline.from_network(system.network, detector=detector)
    models, tests = system.enrol(books[0][:2]), books[1][:1]
    for taker, maker in (other, system), (system, other), (system, plain):
        assert_allclose(taker.llrs(maker.enrol(books[0][:2]), tests), system.llrs(models, tests))
    assert plain.score(models, tests).argmax() == 0
    # The same weights behind another front end are another network.
    with pytest.raises(ValueError, match="not the network"):
        pipeline.pretrained(network=embeddings.load_network(path, window="hamming"))


def test_a_saved_copy_finds_the_variables_network_and_names_no_folder(
    path, data, books, tmp_path, monkeypatch
):
    monkeypatch.setenv("VOXLR_NETWORK", str(path))
    monkeypatch.setenv("VOXLR_DETECTOR", str(data / "embeddings/segmentation.onnx"))
    io.save(tmp_path / "saved", system := pipeline.pretrained())
    assert str(data).encode("utf-32-le") not in (tmp_path / "saved").read_bytes()
    pair = books[0][0], books[1][0]
    assert io.load(tmp_path / "saved").compare(*pair) == system.compare(*pair) > 0


@pytest.mark.parametrize("is_call", [False, True])
def test_its_llrs_are_calibrated_and_name_unseen_speakers(system, books, is_call):
    line = degrade.chain(*[degrade.band(300, 3400), degrade.codec("gsm")] * is_call)
    known, tests = (list(degrade.apply(side, line)) for side in books)
    with warnings.catch_warnings(action="error"):
        llrs, labels = system.llrs(system.enrol(known), tests), np.eye(16, dtype=bool)
    assert metrics.cllr(llrs.ravel(), labels.ravel()) < (0.45 if is_call else 0.3)
    assert np.mean(llrs[~labels] > 2.3) < 0.02
    assert np.mean(llrs.argmax(axis=0) == np.arange(16)) > 0.8


def test_sounds_are_no_voices_even_to_the_plain_cosine(system, data, detector):
    sounds = list(io.AudioFolder(data / "real-life/noises").values())[::8]
    assert sum(len(detector(*sound)) > 0 for sound in sounds) > 2
    for each in system, pipeline.from_network(system.network, detector=detector):
        assert sum(doubt.is_void for doubt in each.doubts(sounds)) >= 9
    assert all(system.diarize(sound).empty for sound in sounds[:3])


def test_what_it_says_of_its_training_is_what_its_calibration_counted(system):
    assert f"{_pretrained._shipped()._back_end.n_speakers:,} speakers" in str(system)
