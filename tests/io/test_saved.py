import io
import json
import pickle
from dataclasses import is_dataclass, replace

import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_array_equal

from tests.io import released
from tests.io.damage import check_reads_or_refuses, damaged
from voxlr import calibration, forensic, pipeline
from voxlr._core import PARTS, _saving, state
from voxlr.gmm import GMM
from voxlr.io import load, save

UBM = GMM([1.0], [[2.0]], [[3.0]])


def npz(description=None, **arrays):
    if description is not None:
        arrays["voxlr"] = json.dumps(description)
    np.savez(buffer := io.BytesIO(), **arrays)
    return buffer.getvalue()


def assert_same(actual, expected, seen):
    assert type(actual) is type(expected) or isinstance(expected, np.generic)
    if is_dataclass(expected):
        seen.add(type(expected).__name__)
        assert_same(state(actual), state(expected), seen)
    elif isinstance(expected, dict):
        assert_same(list(actual.items()), list(expected.items()), seen)
    elif isinstance(expected, list | tuple):
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair, seen)
    elif isinstance(expected, np.ndarray) and expected.dtype.names:
        assert (actual.dtype, actual.tobytes()) == (expected.dtype, expected.tobytes())
    else:
        assert_array_equal(actual, expected, strict=True)


def a_validation():
    """Of vectors, with the remedies that audio would have given it."""
    rng, speakers = np.random.default_rng(0), np.arange(20).repeat(2)
    vectors = rng.normal(size=(20, 8))[speakers] + 0.7 * rng.normal(size=(40, 8))
    system = pipeline.train(rng.normal(size=(20, 8)), encoder="vectors", calibration=None)
    made = forensic.validate(system, vectors, speakers, [False, True] * 20)
    remedies = PARTS["forensic-remedies"]("known", *rng.random((3, 2)))
    return replace(made, _reference=replace(made._reference, remedies=remedies))


def test_every_trained_object_comes_back_whole(tmp_path):
    objects, seen = released.train_everything(tmp_path), set()
    objects["by quality"] = calibration.fit_quality([0, 2, 1, 3], [0, 0, 1, 1], [1, 1, 1, 1])
    objects["validation"] = a_validation()
    save(tmp_path / "all", objects)
    assert_same(load(tmp_path / "all"), objects, seen)
    assert seen == {*_saving._MODULES, *(x.__name__ for x in PARTS.values())}


def test_numpy_alone_opens_the_file(tmp_path):
    save(tmp_path / "ubm.npz", UBM)
    with np.load(tmp_path / "ubm.npz", allow_pickle=False) as file:
        description = json.loads(str(file["voxlr"]))
        assert (description["format_version"], description["object"]["class"]) == (4, "GMM")
        assert file[description["object"]["fields"]["means"]["array"]].tolist() == [[2.0]]


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def fail_halfway(file, **_):
        file.write(b"PK")
        raise OSError("no space left")

    save(tmp_path / "ubm.npz", UBM)
    with pytest.raises(ValueError, match=r"cannot save object\.1, of type function"):
        save(tmp_path / "ubm.npz", [UBM, fail_halfway])
    monkeypatch.setattr(np, "savez", fail_halfway)
    with pytest.raises(OSError, match="no space"):
        save(tmp_path / "ubm.npz", [UBM])
    assert load(tmp_path / "ubm.npz").id == UBM.id
    assert [path.name for path in tmp_path.iterdir()] == ["ubm.npz"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (npz({"format_version": 5}), "format version 5.*upgrade voxlr"),
        (pickle.dumps(UBM), "pickle"),
        (npz({"format_version": 1, "object": {"array": "a"}}, a=np.array([{}])), "pickle"),
        (npz({"format_version": 1, "object": {"class": "Popen", "fields": {}}}), "unknown object"),
        (npz({"format_version": 2, "object": {"part": "shell", "state": {}}}), "unknown object"),
        (npz(a=[1]), "no description"),
        (b"", "not a whole .npz"),
    ],
    ids=["newer", "pickle", "pickled array", "foreign class", "foreign part", "plain npz", "empty"],
)
def test_refusals(tmp_path, content, message):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        load(tmp_path / "file")


@given(damaged(npz({"format_version": 1, "object": {"array": "a"}}, a=np.arange(3))))
def test_damaged_files(scratch, content):
    check_reads_or_refuses(load, scratch / "damaged", content)
