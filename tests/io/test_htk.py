import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from tests.io.damage import check_reads_or_refuses, damaged
from voxlr.io import read_htk, write_htk

FRAMES = np.random.default_rng(0).normal(0, 9, (5, 3)).astype(np.float32)
# The shape, [0, 0], [0, 12] and the mean.
SAMPLES = {
    "pyhtk/file.htk": ((623, 39), -11.175821, 47.398869, 0.970998),
    "pyhtk/file8k.htk": ((1248, 39), -8.166983, 40.475239, 0.944004),
    "kaldi-test/test.wav.fea_htk.1": ((142, 39), 3.045529, 131.446075, 4.149366),
    "kaldi-test/test.wav.fea_htk.4": ((142, 39), -25.244877, 22.070827, -0.374554),
    "kaldi-test/test.wav.fea_htk.6": ((142, 39), -23.667017, 124.560318, 1.815794),
    "kaldi-test/test.wav.fbank_htk.1": ((142, 23), 20.612585, 18.359444, 17.820372),
    "voxforge/sample25.mfc": ((267, 26), -14.592551, 51.632215, 2.661770),
}


def htk_bytes(order=">", compressed=False, checksum=False):
    body, n_rows, row_size = FRAMES.astype(f"{order}f4").tobytes(), 5, 12
    if compressed:
        high, low = FRAMES.max(0), FRAMES.min(0)
        a, b = 2 * 32767 / (high - low), (high + low) * 32767 / (high - low)
        integers = np.round(a * FRAMES - b).astype(f"{order}i2")
        body, n_rows, row_size = (
            np.r_[a, b].astype(f"{order}f4").tobytes() + integers.tobytes(),
            9,
            6,
        )
    if checksum:
        crc = 0
        for (word,) in struct.iter_unpack(f"{order}H", body):
            crc = (crc * 65536 + word) % 36897
        body += struct.pack(f"{order}H", crc)
    kind = 9 + 0o2000 * compressed + 0o10000 * checksum
    return struct.pack(f"{order}iihh", n_rows, 100000, row_size, kind) + body


@pytest.mark.parametrize("name", SAMPLES)
def test_samples(data, name):
    frames, (shape, *values) = read_htk(data / "formats/htk" / name), SAMPLES[name]
    assert frames.shape == shape
    assert_allclose([frames[0, 0], frames[0, 12], frames.mean(dtype=float)], values, atol=1e-5)


@pytest.mark.parametrize("order", "><")
@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("checksum", [False, True])
def test_every_variant(tmp_path, order, compressed, checksum):
    (tmp_path / "a.htk").write_bytes(htk_bytes(order, compressed, checksum))
    assert_allclose(read_htk(tmp_path / "a.htk"), FRAMES, atol=1e-3 * compressed)


def test_writing(tmp_path):
    write_htk(tmp_path / "a.htk", FRAMES)
    assert (tmp_path / "a.htk").read_bytes() == htk_bytes()
    assert_array_equal(read_htk(tmp_path / "a.htk"), FRAMES)


def test_writing_gives_the_bytes_of_hcopy(data, tmp_path):
    source = data / "formats/htk/pyhtk/file.htk"
    write_htk(tmp_path / "a.htk", read_htk(source), kind="MFCC_D_A_0")
    assert (tmp_path / "a.htk").read_bytes() == source.read_bytes()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not an HTK file"),
        (htk_bytes()[:-4], "header claims 72"),
        (b"\x7f" + htk_bytes()[1:], "header claims"),
        (htk_bytes(checksum=True)[:-3] + b"\0\0\0", "checksum"),
    ],
)
def test_refusals(tmp_path, content, message):
    (tmp_path / "a.htk").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read_htk(tmp_path / "a.htk")


@given(
    st.sampled_from([htk_bytes(), htk_bytes("<", True), htk_bytes(">", True, True)]).flatmap(
        damaged
    )
)
def test_damaged_files(scratch, content):
    check_reads_or_refuses(read_htk, scratch / "damaged", content)
