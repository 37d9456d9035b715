import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests.conversations import conversation
from tests.diarization.tones import ENCODER, RATE, alternating, talk
from voxlr import datasets, diarization, embeddings, metrics, speech
from voxlr.speech._blocks import in_blocks

NOBODY = np.empty((0, 4))


def table(voices):
    rows = [(*span, name) for name, spans in enumerate(voices) for span in spans]
    return pd.DataFrame(rows, columns=["start", "stop", "speaker"])


def test_windows_are_equal_cuts_of_one_local_speaker_without_overlap():
    """Each sample is its own time."""
    heard, signal = [], np.arange(12 * RATE) / RATE / 16

    def encode(samples, rate):
        heard.append(samples * 16)
        return np.ones(2)

    local = [[0, 3, 0, -1], [3, 4, 0, 1], [4, 6, 1, -1], [6, 10, 0, -1], [10, 11, 2, -1]]
    found = speech.Segmentation(np.array([[1, 7], [8.5, 10.2]]), np.array(local, float), True)
    encoder = embeddings.from_function(encode, sample_rate=RATE, id="times")
    diarization.find_voices(signal, RATE, found, encoder=encoder)
    windows = [[1, 2.5]], [[2.5, 3], [6, 7]], [[8.5, 10]], [[4, 6]]
    for samples, spans in zip(heard, windows, strict=True):
        assert_allclose(samples, np.concatenate([np.arange(*s, 1 / RATE) for s in spans]), 1e-6)


def test_local_speakers_keep_their_times_and_stay_apart_across_blocks():
    def find(block, rate):
        seconds = len(block) / rate
        return speech.Segmentation(np.array([[0, seconds]]), np.array([[1.0, 2, 0, 1]]), False)

    signal = np.r_[np.zeros(5000), np.random.default_rng(0).uniform(-1, 1, 200_000)]
    found = in_blocks(find, signal, 1000)
    assert_allclose(found.local, [[6, 7, 0, 1], [106, 107, 2, 3]])
    assert found.has_several is None


def test_turns_keep_their_times_across_pauses():
    audio, truth = talk((1, 1, 5), (2, 5, 9), (1, 15, 18), (3, 18, 24), (2, 25, 28))
    voices = diarization.find_voices(*audio, [[1, 9], [15, 24], [25, 28]], encoder=ENCODER)
    assert len(voices) == 3
    assert metrics.der(truth, table(voices), collar=0.25) < 0.01
    assert [spans[0, 0] for spans in voices] == pytest.approx([1, 5, 18], abs=0.35)


def test_overlap_goes_to_the_two_who_speak():
    audio, truth = talk((1, 0, 6), (2, 4, 11), (3, 11, 17), (1, 17, 21))
    local = [[0, 4, 0, -1], [4, 6, 0, 1], [6, 11, 1, -1], [11, 17, 3, -1], [17, 21, 4, -1]]
    heard = speech.Segmentation(np.array([[0.0, 21]]), np.array(local), True)
    found = table(diarization.find_voices(*audio, heard, encoder=ENCODER))
    assert metrics.der(truth, found) < 0.02


def test_a_voice_that_is_only_heard_over_another():
    audio, _ = talk((1, 0, 12), (2, 4, 7))
    heard = speech.Segmentation(np.array([[0.0, 12]]), np.array([[4.0, 7, 0, 1]]), True)
    first, second = diarization.find_voices(*audio, heard, encoder=ENCODER)
    assert_allclose([first, second], [[[0, 12]], [[4, 7]]])
    assert len(diarization.find_voices(*audio, heard, encoder=ENCODER, n_speakers=1)) == 1


def test_a_detector_that_is_sure_of_one_voice_is_believed_unless_a_count_is_given():
    audio, _ = alternating(1, 2)
    heard = speech.Segmentation(np.array([[0.0, 16]]), NOBODY, False)
    assert len(diarization.find_voices(*audio, heard, encoder=ENCODER)) == 1
    assert len(diarization.find_voices(*audio, heard, encoder=ENCODER, n_speakers=2)) == 2


def levels(gap, noise, *, local=NOBODY):
    """The voices of 24 s, in which the level says who speaks, in turns of 3 s."""
    rng, signal = np.random.default_rng(0), np.tile(np.repeat([0.25, 0.75], 3 * RATE), 4)

    def encode(samples, rate):
        return np.r_[1, (2 * samples.mean() - 1) * gap, noise * rng.normal(size=2500) / 50]

    encoder = embeddings.from_function(encode, sample_rate=RATE, id="levels")
    heard = speech.Segmentation(np.array([[0.0, 24]]), np.array(local, float), True)
    return diarization.find_voices(signal, RATE, heard, encoder=encoder)


def test_local_speakers_who_take_turns_decide_a_close_call():
    times = np.arange(8)[:, None] * 3 + [0, 3]
    in_turn, in_a_row = (np.c_[times, ids, np.full(8, -1)] for ids in (np.arange(8) % 2, range(8)))
    assert len(levels(0.56, 1, local=in_turn)) == 2
    assert len(levels(0.56, 1, local=in_a_row)) == 1


def test_windows_that_are_drawn_together_need_a_wider_gap():
    assert len(levels(0.75, 1)) == 2
    assert len(levels(0.075, 0.1)) == 1
    assert len(levels(0.1, 0.1)) == 2


def test_only_a_change_costs_more_than_one_pass_and_one_sure_voice_costs_nothing():
    heard = []
    encoder = embeddings.from_function(
        lambda x, rate: heard.append(len(x) / rate) or ENCODER(x, rate),
        sample_rate=RATE,
        id="noted",
    )
    audio, _ = alternating(1, 2, each=6, rounds=1)
    sure = speech.Segmentation(np.array([[0.0, 12]]), NOBODY, False)
    diarization.find_voices(*audio, sure, encoder=encoder)
    assert not heard
    diarization.find_voices(*audio, sure.spans, encoder=encoder)
    assert sum(heard) == pytest.approx(12 + 1.5)


def test_a_given_count_is_kept_though_all_windows_are_equal():
    encoder = embeddings.from_function(lambda *_: np.ones(3), sample_rate=RATE, id="deaf")
    audio, _ = alternating(1, 2)
    assert len(diarization.find_voices(*audio, [[0, 16]], encoder=encoder)) == 1
    assert len(diarization.find_voices(*audio, [[0, 16]], encoder=encoder, n_speakers=4)) == 4


def test_spectra_alone_part_unlike_simulated_voices():
    voices = [x for x, _ in datasets.simulate(2, n_sessions=1, n_utterances=1, seconds=20).audio]
    signal, truth = conversation(
        dict(enumerate(voices)), RATE, np.random.default_rng(0), turn=(4, 6)
    )
    found = diarization.find_voices(signal, RATE, truth[["start", "stop"]])
    assert metrics.der(truth, table(found), collar=0.25) < 0.1
    for alone in voices:
        assert len(diarization.find_voices(alone, RATE, speech.detect(alone, RATE))) == 1


def test_spans_that_are_not_the_signals():
    audio, _ = alternating(1, 2)
    with pytest.raises(ValueError, match="past the signal's end"):
        diarization.find_voices(*audio, [[0, 100]], encoder=ENCODER)
    with pytest.raises(ValueError, match="after its stop"):
        diarization.find_voices(*audio, [[3, 1]], encoder=ENCODER)


@pytest.mark.parametrize(
    ("fewest", "most", "count"), [(2, 5, 3), (None, 2, 2), (None, 1, 1), (4, None, 4), (2, 2, 2)]
)
def test_the_count_stays_within_its_bounds(fewest, most, count):
    audio, bounds = alternating(1, 2, 3)[0], {"min_speakers": fewest, "max_speakers": most}
    assert len(diarization.find_voices(*audio, [[0, 24]], encoder=ENCODER, **bounds)) == count


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        ({"min_speakers": 3, "max_speakers": 2}, "min_speakers is 3, over max_speakers of 2"),
        ({"n_speakers": 3, "max_speakers": 2}, "n_speakers is 3, but max_speakers is 2"),
        ({"n_speakers": 1, "min_speakers": 2}, "n_speakers is 1, but min_speakers is 2"),
        ({"max_speakers": 0}, "max_speakers must be a whole number"),
        ({"min_speakers": 99}, "min_speakers is 99.*lower it"),
    ],
)
def test_bounds_that_cannot_hold(counts, message):
    with pytest.raises(ValueError, match=message):
        diarization.find_voices(*alternating(1, 2)[0], [[0, 16]], encoder=ENCODER, **counts)
    with pytest.raises(ValueError, match=message):
        diarization.find_speakers(np.eye(9), **counts)
