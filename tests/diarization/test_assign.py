from collections import namedtuple
from dataclasses import make_dataclass

import numpy as np
import pandas as pd
import pytest

from voxlr.diarization import assign

pytestmark = pytest.mark.filterwarnings("error")

TURNS = pd.DataFrame(
    [(12, 15, "1", None), (0, 10, "0", "Ann"), (4, 5, "1", None), (9, 11, "1", None)],
    [3, 3, 1, 0],
    ["start", "stop", "speaker", "name"],
)
ROWS = [(" Hello.", 0.5, 2.0), (" Hi.", 12.0, 14.0)]
FIELDS = "text", "start", "end"
DICTS = [dict(zip(FIELDS, row, strict=True)) for row in ROWS]


def speakers(turns, *spans):
    return "".join(assign(turns, pd.DataFrame(spans, columns=["start", "stop"])).speaker)


@pytest.mark.parametrize(
    "make",
    [
        lambda: DICTS,
        lambda: pd.DataFrame(DICTS, [7, 7]),
        lambda: {"text": " Hello. Hi.", "segments": DICTS, "language": "en"},
        lambda: (make_dataclass("Segment", FIELDS)(*row) for row in ROWS),
        lambda: (namedtuple("Segment", FIELDS)(*row) for row in ROWS),
        lambda: {
            "transcription": [
                {"offsets": {"from": int(1000 * a), "to": int(1000 * b)}, "text": text}
                for text, a, b in ROWS
            ]
        },
        lambda: pd.DataFrame([(x, int(1000 * a), int(1000 * b)) for x, a, b in ROWS], None, FIELDS),
    ],
    ids=["dicts", "table", "Whisper", "faster-whisper", "its tuples", "whisper.cpp", "TSV"],
)
def test_what_recognisers_write(make):
    found = assign(TURNS, make()).fillna("")
    assert found[["text", "start", "speaker", "name"]].to_numpy().tolist() == [
        [" Hello.", 0.5, "0", "Ann"],
        [" Hi.", 12, "1", ""],
    ]


def test_the_words_stay_as_they_were():
    words = pd.DataFrame(DICTS, [9, 2]).assign(speaker="old")
    assert assign(TURNS.drop(columns="name"), words).equals(words.assign(speaker=["0", "1"]))
    assert set(words.speaker) == {"old"}


def test_overlaps_and_pauses():
    assert speakers(TURNS, (4.2, 4.6), (4.5, 4.5), (9.2, 9.8), (9.5, 10.5)) == "0001"
    apart = {"start": [1, 8], "stop": [3, 9], "speaker": ["a", "b"]}
    assert speakers(apart, (0, 0.5), (4, 5), (5, 6), (6, 7), (900, 901)) == "aaabb"


def test_it_agrees_with_a_loop_over_every_turn():
    rng = np.random.default_rng(0)
    turns = [
        (start, stop, speaker)
        for speaker in "abcd"
        for start, stop in np.sort(rng.uniform(0, 100, 12)).reshape(-1, 2)
    ]
    spans = rng.uniform(-5, 105, (300, 1)) + rng.choice([0, 0.3, 9], (300, 1)) * [0, 1]

    def best(start, stop):
        def rank(turn):
            own = [x for x in turns if x[2] == turn[2]]
            shared = sum(max(min(stop, b) - max(start, a), 0) for a, b, _ in own)
            return -round(shared, 6), max(turn[0] - stop, start - turn[1], 0), turn[0]

        return min(turns, key=rank)[2]

    table = pd.DataFrame(turns, columns=["start", "stop", "speaker"])
    assert speakers(table, *spans) == "".join(best(*span) for span in spans)


def test_words_that_lack_times_stay_with_their_sentence():
    words = [{"word": word} for word in ["1", "in", "1984.", "20", "years", "3", "ago."]]
    words[1] |= {"start": 1, "end": 2}
    words[4] |= {"start": 13, "end": None}
    assert "".join(assign(TURNS, words).speaker) == "0001111"


def test_no_words_and_no_turns():
    assert {"speaker", "name"} <= set(assign(TURNS, []))
    for turns in TURNS[:0], []:
        assert assign(turns, DICTS).speaker.isna().tolist() == [True, True]


@pytest.mark.parametrize("key", ["recording", "channel"])
def test_a_word_gets_a_speaker_of_its_own_recording_and_channel(key):
    words = pd.DataFrame({"start": 1, "stop": 2, key: [1, 0, 2]})
    found = assign(TURNS.assign(**{key: [1, 0, 1, 1]}), words)
    assert found.speaker.fillna("").tolist() == ["1", "0", ""]


@pytest.mark.parametrize(
    ("turns", "words", "message"),
    [
        (DICTS, TURNS, "the turns, then the words"),
        (TURNS, "words.json", "words is no table"),
        (TURNS, [{"t0": 0, "t1": 9}], "words has no times"),
        (TURNS, [{"start": 3, "end": 1}], "row 0 of words runs from 3 to 1"),
        (TURNS.assign(recording=[*"abab"]), DICTS, "several recordings"),
        (TURNS.assign(recording="a"), TURNS.assign(recording="b"), "share no recording"),
    ],
)
def test_refusals(turns, words, message):
    with pytest.raises(ValueError, match=message):
        assign(turns, words)
