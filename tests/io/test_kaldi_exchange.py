"""Archives for Kaldi, and its PLDA."""

import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal

from tests.io.damage import check_reads_or_refuses, damaged
from voxlr.io import read_ark, read_kaldi, read_kaldi_plda, read_scp, write_ark
from voxlr.scoring import plda_scores

PLDA = b"<Plda>  [ 1 2 ]\n [\n  0.5 0 \n  -1 1 ]\n [ 3 0 ]\n</Plda> "


@pytest.mark.parametrize("text", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_arrays_come_back_exactly(tmp_path, text, dtype):
    matrix = np.random.default_rng(0).normal(size=(3, 4)).astype(dtype)
    arrays = {"Zoë": matrix.T, "row": matrix[:1], "column": matrix[:, :1], "vector": matrix[0]}
    write_ark(tmp_path / "a b.ark", iter(arrays.items()), text=text, scp=tmp_path / "a.scp")
    for found in read_ark(tmp_path / "a b.ark"), read_scp(tmp_path / "a.scp"):
        assert list(found) == list(arrays)
        for key, array in arrays.items():
            assert_array_equal(found[key].astype(dtype) if text else found[key], array, strict=True)


@pytest.mark.parametrize("name", ["feat1_b.ark", "vec1_b.ark"])
def test_the_bytes_are_those_of_a_real_archive(data, tmp_path, name):
    write_ark(tmp_path / name, read_ark(data / "formats/kaldi/ark" / name))
    assert (tmp_path / name).read_bytes() == (data / "formats/kaldi/ark" / name).read_bytes()


def test_the_text_form(tmp_path):
    write_ark(tmp_path / "a", {"m": [[1, 2], [3, 4.5]], "v": [0.25]}, text=True)
    assert (tmp_path / "a").read_bytes() == b"m  [\n  1.0 2.0 \n  3.0 4.5 ]\nv  [ 0.25 ]\n"


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"a": [1], "a b": [1]}, "holds a blank"),
        ([("a", [1]), ("a", [2])], "comes twice"),
        ({"a": np.ones((2, 2, 2))}, "a matrix or a vector"),
        ({"a": [np.nan]}, "NaN"),
        (np.eye(2), "text keys"),
        ({}, "empty"),
    ],
)
def test_a_refusal_keeps_the_old_archive(tmp_path, arrays, message):
    (tmp_path / "a").write_text("old")
    with pytest.raises(ValueError, match=message):
        write_ark(tmp_path / "a", arrays)
    assert (tmp_path / "a").read_text() == "old"


def test_a_text_plda(tmp_path):
    (tmp_path / "plda").write_bytes(PLDA)
    plda = read_kaldi_plda(tmp_path / "plda")
    assert_allclose(plda.mean, [1, 2])
    assert_allclose([plda.within, plda.between], [[[4, 4], [4, 5]], [[12, 12], [12, 12]]])
    (tmp_path / "mean.vec").write_text(" [ 1 2 ]\n")
    with pytest.raises(ValueError, match="not a <Plda>"):
        read_kaldi_plda(tmp_path / "mean.vec")


@given(damaged(PLDA))
def test_damaged_pldas(scratch, content):
    check_reads_or_refuses(read_kaldi_plda, scratch / "damaged", content)


@pytest.mark.parametrize("text", [False, True])
def test_kaldis_own_scores(data, tmp_path, text):
    path = data / "embeddings/kaldi/plda"
    if text:
        # Kaldi's text has seven digits.
        mean, transform, psi = (
            "\n".join(" ".join(f"{value:.7g}" for value in row) for row in np.atleast_2d(array))
            for array in read_kaldi(path)
        )
        path = tmp_path / "plda"
        path.write_text(f"<Plda>  [ {mean} ]\n [\n{transform} ]\n [ {psi} ]\n</Plda> ")
    reference = np.load(data / "embeddings/kaldi/reference.npz")
    vectors = reference["vectors"]
    scores = plda_scores(read_kaldi_plda(path), vectors, vectors, normalize_length=True)
    assert_allclose(scores, reference["scores"], rtol=0, atol=1e-3)
