"""Corpora as RTTM, NeMo and lhotse describe them."""

import gzip
import json

import numpy as np
import pytest
import soundfile
from hypothesis import given

from tests.io.damage import check_reads_or_refuses, damaged
from voxlr.datasets import load_corpus

pytestmark = pytest.mark.filterwarnings("error")

# Each sample gives its own place in four seconds, and its sign the channel.
RAMP = np.arange(32000, dtype=np.int16)


@pytest.fixture(autouse=True)
def audio(tmp_path):
    soundfile.write(tmp_path / "talk.wav", RAMP, 8000)
    soundfile.write(tmp_path / "call.flac", np.c_[RAMP, -RAMP], 8000)


def summary(corpus):
    """Each recording's speaker, first sample and length."""
    pairs = zip(corpus.speakers, corpus.audio, strict=True)
    return [(speaker, round(32768 * signal[0]), len(signal)) for speaker, (signal, _) in pairs]


def write_rttm(path, *turns):
    line = "SPEAKER {} {} {} {} <NA> <NA> {} <NA> <NA>\n"
    path.write_text("".join(line.format(*turn.split()) for turn in turns))
    return path


def write_json(path, *records):
    content = "".join(json.dumps(record) + "\n" for record in records).encode()
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    return path


def test_rttm_files_beside_their_audio(tmp_path):
    write_rttm(tmp_path / "call.rttm", "call 1 1 1 ann", "call 2 1 2 bob", "call 2 3 0 bob")
    write_rttm(tmp_path / "talk.RTTM", "talk 1 3.5 0.7 cy")
    corpus = load_corpus(tmp_path)
    assert summary(corpus) == [("ann", 8000, 8000), ("bob", -8000, 16000), ("cy", 28000, 4000)]
    assert len(set(corpus.sessions)) == 3


def test_the_default_channel_of_rttm_picks_no_side(tmp_path):
    path = write_rttm(tmp_path / "call.rttm", "call 1 1 1 ann")
    assert summary(load_corpus(path, channel=1)) == [("ann", -8000, 8000)]


@pytest.mark.parametrize(("name", "n_people"), [("SPEAKER_00", 2), ("A", 2), ("MEE068", 1)])
def test_a_name_in_two_recordings(tmp_path, name, n_people):
    path = write_rttm(tmp_path / "a.rttm", f"call 1 0 1 {name}", f"talk 1 0 1 {name}")
    with pytest.warns(UserWarning, match=f"shared_speakers={n_people == 1} to agree"):
        assert len(set(load_corpus(path).speakers)) == n_people
    assert set(load_corpus(path, shared_speakers=True).speakers) == {name}
    assert load_corpus(path, shared_speakers=False).speakers[0] == f"call/{name}"


def test_a_recording_needs_one_file(tmp_path):
    with pytest.raises(FileNotFoundError, match="no audio file for the recording 'other'"):
        load_corpus(write_rttm(tmp_path / "a.rttm", "other 1 0 1 ann"))
    soundfile.write(tmp_path / "talk.flac", RAMP, 8000)
    with pytest.raises(ValueError, match="fits both"):
        load_corpus(write_rttm(tmp_path / "a.rttm", "talk 1 0 1 ann"))


def test_real_meetings(data):
    lines = (data / "real-life/meetings/speakers.rttm").read_text("utf-8").splitlines()
    corpus = load_corpus(data / "real-life/meetings", shared_speakers=True)
    assert corpus.speakers.tolist() == [line.split()[7] for line in lines]
    signal, rate = corpus.audio[0]
    assert len(signal) / rate == 0.8


NEMO = [
    {"audio_filepath": "talk.wav", "duration": 1.0, "label": 7},
    {"audio_filepath": "talk.wav", "offset": 2, "duration": None, "label": "Zoë"},
]


def test_nemo(tmp_path, monkeypatch):
    expected = [("7", 0, 8000), ("Zoë", 16000, 16000)]
    write_json(tmp_path / "manifest.json", *NEMO)
    assert summary(corpus := load_corpus(tmp_path)) == expected
    assert (len(set(corpus.ids)), len(set(corpus.sessions))) == (2, 1)
    (tmp_path / "lists").mkdir()
    (tmp_path / "lists/array.json").write_text(json.dumps(NEMO, indent=2), "utf-8-sig")
    monkeypatch.chdir(tmp_path)
    assert summary(load_corpus("lists/array.json")) == expected


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"audio_filepath": "s3://bucket/a.wav"}, "command or an address in entry 2"),
        ({"audio_filepath": "sox a.wav -t wav - |"}, "command or an address"),
        ({"label": None}, "entry 2 has no 'label'"),
        ({"label": "infer"}, "names no speaker"),
        ({"offset": -1}, "starts at -1"),
        ({"duration": [1]}, "wrong type"),
    ],
)
def test_refusals_of_nemo(tmp_path, change, message):
    with pytest.raises(ValueError, match=message):
        load_corpus(write_json(tmp_path / "a.json", NEMO[0], NEMO[1] | change))


def test_other_json_in_a_folder_is_no_manifest(tmp_path):
    for name in "talk.wav", "call.flac":
        (tmp_path / name[:4]).mkdir()
        (tmp_path / name).rename(tmp_path / name[:4] / name)
    write_json(tmp_path / "manifest.json", {"version": 1})
    assert load_corpus(tmp_path).speakers.tolist() == ["call", "talk"]


RECORDING = {
    "id": "r",
    "sources": [
        {"type": "file", "channels": [0], "source": "talk.wav"},
        {"type": "file", "channels": [1, 2], "source": "call.flac"},
    ],
}
FIRST = {"id": "u", "recording_id": "r", "start": 1, "duration": 1, "speaker": "ann", "gender": "F"}
SECOND = FIRST | {"id": "v", "channel": [2], "speaker": "bob", "gender": "male"}
CUT = {"id": "c", "start": 0.5, "duration": 3, "supervisions": [SECOND], "recording": RECORDING}


@pytest.mark.parametrize("name", ["", "x_recordings_dev.jsonl.gz", "x_supervisions_dev.jsonl.gz"])
def test_lhotse(tmp_path, name):
    write_json(tmp_path / "x_recordings_dev.jsonl.gz", RECORDING)
    write_json(tmp_path / "x_supervisions_dev.jsonl.gz", FIRST, SECOND)
    corpus = load_corpus(tmp_path / name)
    assert summary(corpus) == [("ann", 8000, 8000), ("bob", -8000, 8000)]
    assert (*corpus.ids, *corpus.genders, *corpus.sessions) == ("u", "v", "f", "m", "r:0", "r:2")


@pytest.mark.parametrize("parts", [((1, 2), (-1, 2)), ((1, 1), (0, 1))], ids=["whole", "trimmed"])
def test_a_supervision_in_two_windows_is_one_recording(tmp_path, parts):
    cuts = [
        CUT | {"start": at, "supervisions": [FIRST | {"start": start, "duration": duration}]}
        for at, (start, duration) in zip((0, 2), parts, strict=True)
    ]
    assert summary(load_corpus(write_json(tmp_path / "a.jsonl", *cuts))) == [("ann", 8000, 16000)]


def test_cuts_and_a_supervision_of_several_channels(tmp_path):
    both = FIRST | {"channel": [1, 2], "gender": None}
    write_json(tmp_path / "cuts.jsonl", CUT, CUT | {"start": 0, "supervisions": [both]})
    corpus = load_corpus(tmp_path, channel="b")
    assert (summary(corpus), corpus.genders) == (
        [("bob", -12000, 8000), ("ann", -8000, 8000)],
        None,
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sources": [{"type": "command", "channels": [2], "source": "cat a"}]}, "never runs"),
        ({"sources": [{"type": "url", "channels": [2], "source": "s3://a/b"}]}, "or fetches"),
        ({"sources": []}, "no one file has"),
        ({"transforms": [{"name": "Speed", "kwargs": {"factor": 1.1}}]}, "changed by Speed"),
    ],
)
def test_refusals_of_lhotse(tmp_path, change, message):
    with pytest.raises(ValueError, match=message):
        load_corpus(write_json(tmp_path / "a.jsonl", CUT | {"recording": RECORDING | change}))


def test_supervisions_need_their_recordings(tmp_path):
    with pytest.raises(FileNotFoundError, match="but not their recordings"):
        load_corpus(write_json(tmp_path / "supervisions.jsonl", FIRST))


@pytest.mark.parametrize("record", [NEMO[0], CUT])
def test_damaged_manifests(tmp_path, record):
    @given(damaged(json.dumps(record).encode()))
    def check(content):
        check_reads_or_refuses(load_corpus, tmp_path / "damaged.json", content)

    check()
