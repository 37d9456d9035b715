import gzip

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from tests.io.damage import check_reads_or_refuses, damaged
from voxlr.io import read_rttm, read_uem, write_rttm

pytestmark = pytest.mark.filterwarnings("error")

RTTM = (
    "SPEAKER 007 1 0.100 0.200 <NA> <NA> Zoë <NA> <NA>\n"
    "SPEAKER 007 2 1.250 2.000 <NA> <NA> NA <NA> <NA>\n"
)
TURNS = {
    "recording": ["007", "007"],
    "channel": [0, 1],
    "start": [0.1, 1.25],
    "stop": [0.3, 3.25],
    "speaker": ["Zoë", "NA"],
}
SAVED = {
    "plain": RTTM,
    "gzip": gzip.compress(RTTM.encode()),
    "Windows": RTTM.replace("\n", "\r\n").encode("cp1252"),
    "UTF-16 with tabs": RTTM.replace(" ", "\t").encode("utf-16"),
    "a spreadsheet's": RTTM.replace(" ", ";").replace(".", ",").replace("\n", ";\n;;;\n"),
    "nine fields": RTTM.replace(" <NA>\n", "\n"),
    "a confidence": RTTM.replace(" <NA> <NA>\n", " 0.9 <NA>\n"),
    "other lines": ";; a\n\nSPKR-INFO 007 1 <NA> <NA> <NA> unknown Zoë <NA>\n" + RTTM.strip(),
    "estimated times": "; again, by Ann\n;SPEAKER 007 1 9 9\n" + RTTM.replace("00 ", "00* "),
    "channels from 0": RTTM.replace(" 1 ", " 0 ").replace(" 2 ", " 1 "),
    "sides": RTTM.replace(" 1 ", "  A  ").replace(" 2 ", " b ").replace("SPEAKER", "Speaker"),
}


@pytest.fixture
def read(tmp_path):
    def write_and_read(content):
        (tmp_path / "a").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_rttm(tmp_path / "a")

    return write_and_read


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it(read, name):
    assert read(SAVED[name]).to_dict("list") == TURNS


@pytest.mark.parametrize("channel", ["1", "0", "A", "<NA>"])
def test_the_first_channel_on_every_line_is_no_channel(read, tmp_path, channel):
    plain = f"SPEAKER talk {channel} 0.000 1.000 <NA> <NA> ann <NA> <NA>\n"
    assert "channel" not in read(plain)
    assert read(plain.replace(f" {channel} ", " 2 ", 1)).channel.tolist() == [1]
    both = read(plain + RTTM)
    assert both.channel.fillna(-1).tolist() == [-1, 0, 1]
    write_rttm(tmp_path / "a.rttm", both)
    assert read_rttm(tmp_path / "a.rttm").equals(both)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Zoë <NA>", "Ann Lee", "line 1: .* leave blanks out"),
        ("007 2", "my call 2", "line 2: .* leave blanks out"),
        ("2.000", "-2", "line 2: .* duration '-2'"),
        ("0.100", "nan", "onset is 'nan'"),
        (" 2 ", " left ", "channel is 'left'"),
        ("SPEAKER 007 2", "SPEEKER 007 2", "'SPEEKER' is no type"),
    ],
)
def test_refusals(read, old, new, message):
    with pytest.raises(ValueError, match=message):
        read(RTTM.replace(old, new))


@pytest.mark.parametrize("end", ["", " <NA>"])
def test_numbered_names_are_not_merged(read, end):
    line = "SPEAKER talk 1 0 2 <NA> <NA> Speaker {}" + end + "\n"
    with pytest.raises(ValueError, match=r"line 2: 'Speaker 0' and 'Speaker 1' .* blanks"):
        read(line.format(0) + line.format(1))
    assert len(read(2 * line.format(1) + line.format(0.5))) == 3


def test_a_speaker_with_no_name(read):
    assert read(RTTM.replace("Zoë", "<NA>")).speaker.tolist() == ["<NA>", "NA"]


def test_lines_that_md_eval_does_not_score_are_named(read):
    others = "NOSCORE 007 1 0 1 <NA> <NA> <NA> <NA>\n" + 2 * "NON-LEX 007 1 2 1 <NA> cough a <NA>\n"
    with pytest.warns(UserWarning, match=r"1 NOSCORE and 2 NON-LEX .* uem"):
        assert read(others + RTTM).to_dict("list") == TURNS


@pytest.mark.parametrize(
    "text",
    [
        ";; scored\n007 1 0.5 60\n007 2 1 30.000\n",
        "007;1;0,5;60\r\n;;;\r\n007;2;1;30\r\n",
        '"007","A","0.5","60"\n"007","B","1","30"',
        "007\t0\t0,5\t60,0\n007\t1\t1,0\t30,0",
    ],
)
def test_a_uem_as_people_save_it(tmp_path, text):
    (tmp_path / "a.uem").write_text(text)
    assert read_uem(tmp_path / "a.uem").to_numpy().tolist() == [
        ["007", 0, 0.5, 60],
        ["007", 1, 1, 30],
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [("a 0 9", "not 'recording channel"), ("a 1 9 5", "later stop"), (RTTM, "not 'recording")],
)
def test_refusals_of_a_uem(tmp_path, line, message):
    (tmp_path / "a.uem").write_text(line)
    with pytest.raises(ValueError, match=f"a.uem, line 1: .*{message}"):
        read_uem(tmp_path / "a.uem")


@given(damaged(RTTM.encode()))
def test_damaged_files(scratch, content):
    check_reads_or_refuses(read_rttm, scratch / "damaged", content)


def test_writing(tmp_path):
    write_rttm(tmp_path / "a.rttm", pd.DataFrame(TURNS, index=[7, 3]))
    assert (tmp_path / "a.rttm").read_text("utf-8") == RTTM


def test_turns_with_no_length_are_dropped_and_a_speakers_overlap_is_joined(tmp_path):
    rows = [(5, 6, "a"), (0, 4, "a"), (1, 2, "a"), (3, 5, "a"), (1, 9, "b"), (7, 7 + 1e-8, "a")]
    write_rttm(tmp_path / "a.rttm", pd.DataFrame(rows, columns=["start", "stop", "speaker"]))
    back = read_rttm(tmp_path / "a.rttm").drop(columns="recording")
    assert back.to_numpy().tolist() == [[5, 6, "a"], [0, 5, "a"], [1, 9, "b"]]


@given(st.lists(st.tuples(st.floats(0, 1e5), st.floats(1e-5, 1e3)), max_size=4))
def test_written_turns_come_back(scratch, spans):
    rows = [(start, start + length, speaker) for speaker, (start, length) in enumerate(spans)]
    turns = pd.DataFrame(rows, columns=["start", "stop", "speaker"])
    write_rttm(scratch / "talk.rttm", turns)
    back = read_rttm(scratch / "talk.rttm")
    assert_allclose(back[["start", "stop"]], turns[["start", "stop"]].astype(float), atol=1e-6)
    assert back[["recording", "speaker"]].to_numpy().tolist() == [
        ["talk", str(row[2])] for row in rows
    ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"speaker": "Ann Lee"}, "holds a blank"),
        ({"speaker": None}, "has no value"),
        ({"stop": 0.0}, "a later stop"),
        ({"channel": -1}, "at least 0"),
    ],
)
def test_what_would_not_come_back_is_not_written(tmp_path, change, message):
    with pytest.raises(ValueError, match=message):
        write_rttm(tmp_path / "a.rttm", pd.DataFrame(TURNS).assign(**change))
    assert not [*tmp_path.iterdir()]


def test_real_meetings(data, tmp_path):
    path = data / "real-life/meetings/speakers.rttm"
    write_rttm(tmp_path / "copy.rttm", read_rttm(path))
    assert (tmp_path / "copy.rttm").read_text("utf-8") == path.read_text("utf-8")
