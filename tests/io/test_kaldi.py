import struct

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from tests.io.damage import check_reads_or_refuses, damaged
from voxlr import gmm
from voxlr.io import read_ark, read_kaldi, read_kaldi_dir, read_kaldi_gmm, read_scp

MATRIX = np.arange(6.0).reshape(3, 2)


def binary(token, array):
    sizes = b"".join(struct.pack("<bi", 4, size) for size in array.shape)
    return token + b" " + sizes + array.astype("<f4" if token[:1] == b"F" else "<f8").tobytes()


RANGE = struct.pack("<ffii", 0, 255, 3, 2)
OBJECTS = {
    "FM": (b"\0B" + binary(b"FM", MATRIX), MATRIX),
    "DM": (b"\0B" + binary(b"DM", MATRIX), MATRIX),
    "FV": (b"\0B" + binary(b"FV", MATRIX[1]), MATRIX[1]),
    "DV": (b"\0B" + binary(b"DV", MATRIX[1]), MATRIX[1]),
    "CM": (
        b"\0BCM "
        + RANGE
        + struct.pack("<8H", *[0, 64 * 257, 192 * 257, 65535] * 2)
        + b"\0\2\4\1\3\5",
        MATRIX,
    ),
    "CM2": (b"\0BCM2 " + RANGE + (257 * MATRIX).astype("<u2").tobytes(), MATRIX),
    "CM3": (b"\0BCM3 " + RANGE + bytes(range(6)), MATRIX),
    "text": (b" [\n  0 1\n  2 3\n  4 5 ]\n", MATRIX),
    "text-row": (b" [\r\n  2 3 ]\r\n", MATRIX[1:2]),
    "text-vector": (b" [ 2 3 ]\n", MATRIX[1]),
}
ARK = b"".join(key.encode() + b" " + content for key, (content, _) in OBJECTS.items())
DUBM = b"""<DiagGMM>\n<GCONSTS> [ 0 0 ]\n<WEIGHTS> [ 0.25 0.75 ]
<MEANS_INVVARS> [\n 2\n 12 ]\n<INV_VARS> [\n 2\n 4 ]\n</DiagGMM>\n"""
DIRECTORY = {
    "utt2spk": "u1 ann\nu2 ann\n",
    "spk2gender": "ann F\n",
    "wav.scp": "call  my audio.wav\n",
    "segments": "u2 call 0.5 -1\nu1 call 0.25 0.5\n",
}


def write_directory(folder, **changes):
    soundfile.write(folder / "my audio.wav", np.arange(8000, dtype=np.int16), 8000)
    for name, text in (DIRECTORY | changes).items():
        (folder / name).write_text(text)


def test_every_type_with_and_without_a_key(tmp_path):
    (tmp_path / "a.ark").write_bytes(ARK)
    arrays = read_ark(tmp_path / "a.ark")
    assert list(arrays) == list(OBJECTS)
    for key, (content, expected) in OBJECTS.items():
        (tmp_path / "one").write_bytes(content)
        for array in (arrays[key], read_kaldi(tmp_path / "one")):
            assert array.shape == expected.shape
            assert_allclose(array, expected, atol=1e-5)


def test_a_script_file_with_ranges(tmp_path):
    (tmp_path / "a b.ark").write_bytes(ARK)
    (tmp_path / "a.scp").write_text(
        "x a b.ark:3\ny a b.ark:3[1:2]\n\nz a b.ark:3[:,1:1]\nw a b.ark:3[2:9]"
    )
    arrays = read_scp(tmp_path / "a.scp")
    for key, expected in {"x": MATRIX, "y": MATRIX[1:], "z": MATRIX[:, 1:]}.items():
        assert_array_equal(arrays[key], expected)
    with pytest.raises(ValueError, match=r"range \[2:9\] does not fit"):
        arrays["w"]


def test_a_text_gmm(tmp_path):
    (tmp_path / "final.dubm").write_bytes(DUBM)
    model = read_kaldi_gmm(tmp_path / "final.dubm")
    assert_allclose(
        [model.weights, model.supervector, model.variances[:, 0]],
        [[0.25, 0.75], [1, 3], [0.5, 0.25]],
    )


def test_a_data_directory_with_segments(tmp_path):
    write_directory(tmp_path)
    found = read_kaldi_dir(tmp_path)
    assert (*found.ids, *found.genders, *found.sessions) == ("u1", "u2", "f", "f", "call", "call")
    assert_array_equal(32768 * found.audio[0][0], np.arange(2000, 4000))
    assert_array_equal(32768 * found.audio[1][0], np.arange(4000, 8000))


def test_commands_are_never_run(tmp_path):
    command = f"call touch {tmp_path / 'ran'} |\n"
    write_directory(tmp_path, **{"wav.scp": command})
    with pytest.raises(ValueError, match="never runs"):
        read_kaldi_dir(tmp_path).audio[0]
    with pytest.raises(ValueError, match="never runs"):
        read_scp(tmp_path / "wav.scp")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("read", "content", "message"),
    [
        (read_ark, b"", "is empty"),
        (read_ark, ARK[:30], "truncated"),
        (read_ark, ARK + ARK, "'FM' comes twice"),
        (read_ark, b"k \0BFM " + struct.pack("<bibi", 4, 2**31 - 1, 4, 2**31 - 1), "truncated"),
        (read_ark, OBJECTS["FM"][0], "read_kaldi reads"),
        (read_kaldi, ARK, "read_ark reads"),
        (read_kaldi_gmm, DUBM[:-11], "ends before </DiagGMM>"),
    ],
)
def test_refusals(tmp_path, read, content, message):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read(tmp_path / "file")


@pytest.mark.parametrize("kind", OBJECTS)
@given(draws=st.data())
def test_damaged_archives(scratch, kind, draws):
    check_reads_or_refuses(
        read_ark, scratch / "damaged", draws.draw(damaged(b"k " + OBJECTS[kind][0]))
    )


@given(damaged(DUBM))
def test_damaged_models(scratch, content):
    check_reads_or_refuses(read_kaldi_gmm, scratch / "damaged", content)


@given(damaged(b"x a.ark:3[0:1,0:1]\n"))
def test_damaged_script_files(scratch, content):
    (scratch / "a.ark").write_bytes(ARK)
    check_reads_or_refuses(lambda path: dict(read_scp(path)), scratch / "damaged", content)


@pytest.mark.parametrize("name", DIRECTORY)
@given(draws=st.data())
def test_damaged_directories(scratch, name, draws):
    write_directory(scratch)
    content = draws.draw(damaged(DIRECTORY[name].encode()))
    check_reads_or_refuses(
        lambda path: list(read_kaldi_dir(scratch).audio), scratch / name, content
    )


@pytest.mark.parametrize(
    ("name", "first", "gap"),
    [
        ("b", [-73.26001, -41.714653, 113.2593], 0),
        ("c1", [-73.21267, -41.712708, 113.11727], 1.4764),
        ("c3", [-73.263794, -41.712708, 113.25696], 0.0060),
        ("c5", [-73.76129, -42.508667, 113.754395], 1.5294),
    ],
)
def test_sample_matrices(data, name, first, gap):
    folder = data / "formats/kaldi/ark"
    arrays, exact = read_ark(folder / f"feat1_{name}.ark"), read_scp(folder / "feat1_b.scp")
    assert [array.shape for array in arrays.values()] == [(101, 80), (109, 80), (111, 80)]
    assert_allclose(arrays["lre17_cofjqsmk"][0, :3], first, atol=1e-4)
    assert max(np.abs(arrays[key] - exact[key]).max() for key in exact) == pytest.approx(
        gap, abs=2e-4
    )


def test_sample_ranges_and_vectors(data):
    folder = data / "formats/kaldi/ark"
    ranges = np.array(list(read_scp(folder / "feat_range_b.scp").values()))
    assert ranges.shape == (3, 51, 80)
    assert_allclose(ranges[:, 0, 0], [-73.26001, -45.4722, -0.41221014], 1e-6)
    for name in ("vec1_b", "vec1_t"):
        for vectors in (read_ark(folder / f"{name}.ark"), read_scp(folder / f"{name}.scp")):
            assert [vector.shape for vector in vectors.values()] == [(600,)] * 3
            first = vectors["lre17_aaadilvf.flac"]
            assert_allclose([*first[:2], first.sum()], [-2.082804, -1.047133, 12.24743], atol=1e-4)


def test_sample_directory(data):
    found = read_kaldi_dir(data / "formats/kaldi/datadir")
    assert found.genders.tolist() == ["f", "m", "f"]
    assert [frames.shape for frames in found.features] == [(1987, 13), (693, 13), (969, 13)]
    assert_allclose(found.features[0][0, :3], [55.76518, 45.87797, 67.60761], 1e-6)
    with pytest.raises(ValueError, match="never runs"):
        found.audio[0]


def test_sample_text_archives(data):
    cepstra, vad = (
        read_ark(data / f"formats/kaldi/mfcc/{name}.ark.txt")["seg1"] for name in ("mfcc", "vad")
    )
    assert (cepstra.shape, cepstra[0, 1]) == ((298, 23), -30.03781)
    assert (vad.shape, vad.sum(), vad.argmax()) == ((298,), 190, 53)


def test_sample_models(data):
    folder = data / "formats/kaldi/models"
    ubm = read_kaldi_gmm(folder / "final.dubm")
    assert ubm.means.shape == (512, 40)
    first = ubm.weights[0], ubm.means[0, 1], ubm.variances[0, 0]
    assert_allclose(first, [0.002516, -0.197424, 0.726094], atol=1e-6)
    assert gmm.log_likelihood(ubm, np.zeros((1, 40)))[0] == pytest.approx(-14.11141, abs=1e-4)
    assert_allclose(read_kaldi(folder / "global_cmvn.stats")[0, [0, 40]], [1.682383e11, 1.679838e9])
    mean, transform, psi = read_kaldi(folder / "plda")
    assert (mean.shape, transform.shape, psi.dtype) == ((128,), (128, 128), np.float64)
    assert_allclose([mean[0], transform[0, 1], psi[0]], [-0.005615, -8.340731, 5.600419], atol=1e-6)
