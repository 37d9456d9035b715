"""Subtitles as FFmpeg shows them, and labels as praatio and pyannote read them."""

import av
import pandas as pd
import pytest
from praatio import textgrid
from pyannote.database.util import load_rttm

from voxlr.diarization import assign
from voxlr.io import write_turns

pytestmark = pytest.mark.filterwarnings("error")

TURNS = pd.DataFrame(
    {
        "start": [3599.9996, 0.5, 1.5, 9],
        "stop": [3601, 2, 4, 9],
        "speaker": ["0", "0", "1", "1"],
        "name": ["Zoë Lee", "Zoë Lee", None, None],
    },
    index=[4, 4, 2, 1],
)
SAID = TURNS.assign(text=[" Bye.", 'Say "hi",\n\n\tplease.', None, "Oh"])
SHOWN = [
    (0.5, 2, 'Zoë Lee: Say "hi", please.'),
    (1.5, 4, "1"),
    (9, 9.001, "1: Oh"),
    (3600, 3601, "Zoë Lee: Bye."),
]


def shown(path, turns):
    """FFmpeg turns markup into ASS's braces, and leaves plain text as it is."""
    write_turns(path, turns)
    with av.open(str(path)) as file:
        return [
            (
                packet.pts / 1000,
                (packet.pts + packet.duration) / 1000,
                packet.decode()[0].ass.decode().split(",", 8)[8].replace("\N{WORD JOINER}", ""),
            )
            for packet in file.demux()
            if packet.size
        ]


def tiers(path, turns):
    write_turns(path, turns)
    grid = textgrid.openTextgrid(str(path), includeEmptyIntervals=True)
    for tier in grid.tiers:
        starts, stops, _ = zip(*tier.entries, strict=True)
        assert (*starts, grid.maxTimestamp) == (0, *stops)
    return {tier.name: [tuple(x) for x in tier.entries if x.label] for tier in grid.tiers}


@pytest.mark.parametrize("name", ["a.srt", "a.VTT"])
def test_subtitles(tmp_path, name):
    assert shown(tmp_path / name, SAID) == SHOWN
    assert [cue[2] for cue in shown(tmp_path / name, TURNS)] == ["Zoë Lee", "1", "Zoë Lee"]


@pytest.mark.parametrize("name", ["a.srt", "a.vtt"])
def test_names_and_text_stay_text(tmp_path, name):
    turns = [{"start": 0, "end": 1, "speaker": "<i>A&B", "text": "</i> 1 < 2 --> <b>&lt;"}]
    assert shown(tmp_path / name, turns) == [(0, 1, "<i>A&B: </i> 1 < 2 --> <b>&lt;")]


def test_webvtt_names_the_voice(tmp_path):
    write_turns(tmp_path / "a.vtt", SAID[:1].assign(name="A>B"))
    assert (tmp_path / "a.vtt").read_text() == (
        "WEBVTT\n\n01:00:00.000 --> 01:00:01.000\n<v A&gt;B>A&gt;B: Bye.\n\n"
    )


def test_audacity_labels(tmp_path):
    write_turns(tmp_path / "a.txt", SAID)
    rows = [line.split("\t") for line in (tmp_path / "a.txt").read_text("utf-8").splitlines()]
    assert [(float(start), float(stop), text) for start, stop, text in rows] == SHOWN


def test_a_text_grid_has_a_whole_tier_for_each_speaker(tmp_path):
    again = pd.concat([SAID, SAID[1:2].assign(start=1, stop=3, text="Now.")])
    assert tiers(tmp_path / "a.TextGrid", again) == {
        "Zoë Lee": [(0.5, 3, 'Say "hi", please. Now.'), (3600, 3601, "Bye.")],
        "1": [(1.5, 4, "1"), (9, 9.001, "Oh")],
    }


def test_rttm(tmp_path):
    write_turns(tmp_path / "talk.rttm", SAID)
    talk = load_rttm(tmp_path / "talk.rttm")["talk"]
    assert {name: round(seconds, 3) for name, seconds in talk.chart()} == {"Zoë_Lee": 2.5, "1": 2.5}


def test_a_stranger_does_not_pass_for_somebody_enrolled_under_a_number(tmp_path):
    assert list(tiers(tmp_path / "a.TextGrid", TURNS.replace("Zoë Lee", "1"))) == ["1", "speaker 1"]


@pytest.mark.parametrize("blank", ["", " "], ids=["whisperX", "Whisper"])
def test_words_are_phrases_in_subtitles_and_words_in_a_grid(tmp_path, blank):
    said = [("It", 0, 0.5), ("was", 0.5, 1), ("1984.",), ("20",), ("years", 5, 6), ("on", 8, 9)]
    words = [dict(zip(("word", "start", "end"), (blank + x, *at), strict=False)) for x, *at in said]
    words = assign({"start": [0, 4], "stop": [3, 9], "speaker": ["a", "b"]}, words)
    expected = [(0, 1, "a: It was 1984."), (5, 6, "b: 20 years"), (8, 9, "b: on")]
    assert shown(tmp_path / "a.srt", words) == expected
    assert tiers(tmp_path / "a.TextGrid", words) == {
        "a": [(0, 0.5, "It"), (0.5, 1, "was"), (1, 1.001, "1984.")],
        "b": [(5, 6, "20 years"), (8, 9, "on")],
    }
    write_turns(tmp_path / "a.rttm", words)
    assert load_rttm(tmp_path / "a.rttm")["a"].chart() == [("b", 2), ("a", 1)]


@pytest.mark.parametrize(("word", "blank"), [("word", " "), ("字", "")])
def test_long_speech_is_cut_into_subtitles_that_can_be_read(tmp_path, word, blank):
    words = [{"word": word, "start": x / 4, "end": (x + 1) / 4, "speaker": None} for x in range(99)]
    cues = shown(tmp_path / "a.vtt", words)
    assert blank.join(text for *_, text in cues) == blank.join(99 * [word])
    assert len(cues) <= 7
    assert all(stop - start <= 7 and len(text) <= 84 for start, stop, text in cues)


def test_no_turns(tmp_path):
    for name, content in {"a.srt": "", "a.vtt": "WEBVTT\n\n", "a.txt": "", "a.rttm": ""}.items():
        write_turns(tmp_path / name, assign(TURNS, []))
        assert (tmp_path / name).read_text() == content
    assert tiers(tmp_path / "a.TextGrid", TURNS[:0]) == {"speech": []}


@pytest.mark.parametrize(
    ("name", "turns", "message"),
    [
        ("a.doc", TURNS, "names no format"),
        ("a.srt", TURNS[["start", "stop"]], "no speaker column"),
        ("a.srt", TURNS.assign(recording=[*"abab"]), "several recordings"),
        ("a.vtt", TURNS.assign(stop=1), "turn 0 runs from 3600 to 1"),
        ("a.txt", TURNS.assign(start=None, stop=None), "runs from nan"),
    ],
)
def test_refusals(tmp_path, name, turns, message):
    with pytest.raises(ValueError, match=message):
        write_turns(tmp_path / name, turns)
    assert not [*tmp_path.iterdir()]
