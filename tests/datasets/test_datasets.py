import numpy as np
import pytest
import soundfile
from hypothesis import given
from numpy.testing import assert_array_equal

from tests.io.damage import check_reads_or_refuses, damaged
from voxlr.datasets import load_corpus, simulate

FILES = ["007/a/1.wav", "007/b/2.wav", "Zoë/a/3.wav"]
MANIFEST = (
    "path,speaker,session,gender\n007/a/1.wav,007,a,m\n007/b/2.wav,007,b,m\nZoë/a/3.wav,Zoë,a,f\n"
)


def write_audio(root, names=FILES):
    for index, name in enumerate(names, start=1):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(root / name, np.zeros(100 * index), 16000)


def summary(corpus):
    lengths = [len(signal) for signal, _ in corpus.audio]
    return lengths, corpus.speakers.tolist(), corpus.sessions.tolist()


@pytest.mark.parametrize(
    "content",
    [
        MANIFEST.encode(),
        MANIFEST.replace(",", "\t").encode("utf-16"),
        MANIFEST.replace(",", ";").replace("\n", "\r\n").encode("cp1252"),
        ("My corpus\n\n" + MANIFEST.replace("\n", "\n,,,\n")).encode("utf-8-sig"),
        MANIFEST.replace("path,speaker", "File Path,Speaker ID").replace(",f", ",Female").encode(),
        MANIFEST.replace("/", "\\").encode(),
    ],
)
def test_a_manifest_as_people_save_it(tmp_path, content):
    write_audio(tmp_path)
    (tmp_path / "manifest.csv").write_bytes(content)
    corpus = load_corpus(tmp_path)
    assert summary(corpus) == ([100, 200, 300], ["007", "007", "Zoë"], ["a", "b", "a"])
    assert corpus.genders.tolist() == ["m", "m", "f"]


@pytest.mark.parametrize("spelling", ["ZOË", "Zoe\N{COMBINING DIAERESIS}", "Zoë."])
def test_one_speaker_in_two_spellings(tmp_path, spelling):
    write_audio(tmp_path)
    (tmp_path / "manifest.csv").write_text(MANIFEST.replace(",007,b", f",{spelling},b"), "utf-8")
    with pytest.warns(UserWarning, match="count as two"):
        load_corpus(tmp_path)


def test_speaker_and_session_folders(tmp_path):
    write_audio(tmp_path)
    corpus = load_corpus(tmp_path, sample_rate=8000)
    assert summary(corpus) == ([50, 100, 150], ["007", "007", "Zoë"], ["a", "b", "a"])
    assert summary(corpus.select(corpus.sessions == "a")) == ([50, 150], ["007", "Zoë"], ["a", "a"])


def test_a_librispeech_folder(tmp_path):
    write_audio(tmp_path, ["dev-clean/84/12/84-12-0.flac", "test-clean/9/3/9-3-0.flac"])
    (tmp_path / "SPEAKERS.TXT").write_text(
        ";ID |SEX| SUBSET\n9 | M | test-clean\n84 | F | dev-clean\n"
    )
    corpus = load_corpus(tmp_path)
    assert (*corpus.ids, *corpus.genders) == ("84-12-0", "9-3-0", "f", "m")
    assert corpus.subsets.tolist() == ["dev-clean", "test-clean"]
    assert load_corpus(tmp_path / "test-clean").genders.tolist() == ["m"]


def test_a_kaldi_directory(tmp_path):
    write_audio(tmp_path)
    (tmp_path / "wav.scp").write_text("u 007/b/2.wav\n")
    (tmp_path / "utt2spk").write_text("u ann\n")
    assert summary(load_corpus(tmp_path)) == ([200], ["ann"], ["u"])


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        (MANIFEST.replace("speaker", "who"), "no header that names a path and a speaker"),
        (MANIFEST.replace("2.wav", "9.wav"), r"1 missing file.*9\.wav"),
        (MANIFEST.replace(",007,b", ",,b"), "no speaker in data row 2"),
        (MANIFEST.replace("b,m", "b,f"), "gives speaker '007' the gender 'f'"),
        (MANIFEST.replace("b/2", "a/1"), "2 times"),
    ],
)
def test_refusals(tmp_path, manifest, message):
    write_audio(tmp_path)
    (tmp_path / "manifest.csv").write_text(manifest, "utf-8")
    with pytest.raises((OSError, ValueError), match=message):
        load_corpus(tmp_path)


@given(damaged(MANIFEST.encode()))
def test_damaged_manifests(scratch, content):
    write_audio(scratch)
    check_reads_or_refuses(load_corpus, scratch / "damaged", content)


def test_the_real_corpus(data):
    corpus = load_corpus(data / "librispeech-8k")
    assert (len(corpus), len(set(corpus.speakers)), corpus.audio[0][1]) == (1799, 357, 8000)


def test_the_seed_fixes_each_simulated_recording():
    corpus = simulate(2, seconds=1, rng=5)
    assert_array_equal(corpus.audio[9][0], list(simulate(3, seconds=1, rng=5).audio)[9][0])
    assert not np.allclose(corpus.audio[9][0], simulate(2, seconds=1, rng=6).audio[9][0])
