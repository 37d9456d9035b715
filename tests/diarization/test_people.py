"""Names for voices, people across recordings, and live audio."""

import warnings
from itertools import pairwise

import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose, assert_array_equal

from tests.diarization.test_system import SILENCE, alone, calibrated, stereo_call
from tests.diarization.tones import ENCODER, RATE, AnySound, alternating
from voxlr import io, pipeline, speech


@pytest.fixture(scope="module")
def system():
    return calibrated(ENCODER)


@pytest.fixture(scope="module")
def models(system):
    return system.enrol([alone(1), alone(2), alone(7)], ["ann", "bob", "0"])


def test_turns_get_names_and_a_stranger_gets_none(system, models):
    turns = system.diarize(call := alternating(2, 5, 1)[0], models=models)
    assert turns.name.fillna("?").tolist() == ["bob", "?", "ann"] * 2
    best = system.search(models, [call]).groupby("start").llr.max()
    assert_allclose(np.sort(turns.llr.unique()), np.sort(best), atol=1e-4)
    assert list(system.diarize(SILENCE, models=models)) == list(turns)
    with pytest.raises(ValueError, match="no calibration"):
        pipeline.from_network(ENCODER, detector=AnySound()).diarize(call, models=models)


def test_two_voices_of_one_recording_never_share_a_name(system, models):
    turns = system.diarize(alone(1, 3, seconds=20), n_speakers=2, models=models)
    voices = turns.groupby("speaker").first().sort_values("llr")
    assert voices.name.fillna("?").tolist() == ["?", "ann"]
    assert voices.llr.min() > 3


def test_a_voice_that_is_never_alone_has_turns_but_spoils_no_llr(models, system):
    class Overlapping(AnySound):
        def segment(self, signal, rate):
            local = np.array([[0, 2, 0, -1], [2, 4, 0, 1], [4, 6, 0, -1]])
            return speech.Segmentation(self(signal, rate), local, True)

    other = pipeline.from_network(ENCODER, detector=Overlapping())
    other = other.with_calibration(system.calibration)
    assert other.diarize(alone(1, 1)).speaker.tolist() == ["0", "1"]
    with pytest.warns(pipeline.ConditionWarning, match="0.00 s of speech"):
        assert len(other.people([alone(1, 1)])) == 2
    with warnings.catch_warnings(action="error"):
        llrs = other.llrs(models[:2] + other.enrol([alone(1, 2)], ["cy"]), [alone(1, 1)])
    assert llrs[1, 0] < -3 < 3 < llrs[[0, 2], 0].min()


def test_bounds_on_the_number_of_speakers(system):
    for audio in alternating(1, 2, 3)[0], stereo_call()[0]:
        for bounds, count in ((2, 5), 3), ((4, None), 4), ((None, 2), 2):
            turns = system.diarize(audio, min_speakers=bounds[0], max_speakers=bounds[1])
            assert turns.speaker.nunique() == count
    with pytest.raises(ValueError, match="min_speakers is 3, over max_speakers"):
        system.diarize(SILENCE, min_speakers=3, max_speakers=2)


def test_people_recur_across_meetings(system, models):
    meetings = [alternating(*names, session=at)[0] for at, names in enumerate([(5, 1), (6, 5, 2)])]
    meetings += [SILENCE, alone(6, 2), alone(1, 3)]
    with pytest.warns(pipeline.ConditionWarning, match="recording 2 has no speech"):
        numbered, named = (system.people(meetings, models=x) for x in (None, models))
    assert numbered.recording.tolist() == [0, 0, 1, 1, 1, 3, 4]
    assert numbered.person.tolist() == list("0120321")
    # The number 0 is a model's name, so no stranger gets it.
    assert named.person.tolist() == ["1", "ann", "2", "1", "bob", "2", "ann"]
    assert named.model.notna().tolist() == (named.llr > 3).tolist()
    assert list(named) == list(numbered) == ["person", *system.search(models, meetings[:1])]
    assert_allclose([spans[0][0] for spans in numbered.spans[2:5]], [0, 4, 8], atol=0.3)
    with warnings.catch_warnings(action="ignore"):
        assert list(system.people([SILENCE], models=models)) == list(named)


def test_two_voices_of_one_recording_are_two_people(system):
    call = np.c_[np.r_[alone(1, 1)[0], 0 * alone(1)[0]], np.r_[0 * alone(1)[0], alone(1, 2)[0]]]
    found = system.people([(call, RATE), alone(1, 3), alone(4), alone(5)]).person
    assert found[0] != found[1]
    assert found[2] in (found[0], found[1])


def test_identify_is_unsure_where_a_test_or_a_model_is_no_evidence(system, models):
    tests = [alone(1, 1), alone(5), SILENCE, alone(1, 1, seconds=1.2)]
    with warnings.catch_warnings(action="ignore"):
        found = system.identify(models, tests)
        blind = system.identify(models + system.enrol([SILENCE], ["cy"]), tests, prior_unknown=0.1)
    assert found.names.tolist() == blind.names.tolist() == ["ann", None, None, None]
    assert_array_equal([found.is_unsure, blind.is_unsure], [[0, 0, 1, 1], [0, 1, 1, 1]])
    assert "'ann', None, unsure" in repr(found)


def test_a_listener_follows_the_latest_speech_in_blocks_of_any_size(system, models):
    signal = np.r_[np.zeros(RATE, "f4"), alone(1, 1)[0], alone(2, 1)[0], np.zeros(4 * RATE, "f4")]
    listener, history = system.listen(models, RATE, seconds=3), []
    for block in signal.reshape(-1, RATE // 2):
        history.append(listener.feed(block[:, None]))
        assert listener._held.size <= 3.5 * RATE
    assert not np.any([history[:2], history[-2:]])
    for step in 13, 25:
        window = signal[(step + 1) * RATE // 2 - 3 * RATE :][: 3 * RATE], RATE
        assert_allclose(history[step], system.llrs(models, [window])[:, 0], atol=1e-4)
    assert (history[13].argmax(), history[25].argmax()) == (0, 1)

    other, ends = (
        system.listen(models, RATE, seconds=3),
        [0, 0, 77, 3999, 4001, 57000, 57001, 105000],
    )
    for start, stop in pairwise(ends):
        llrs = other.feed(np.int16(np.round(signal[start:stop] * 2**15)))
        assert_allclose(llrs, history[stop // 4000 - 1] if stop >= 4000 else 0, atol=0.01)


@pytest.mark.parametrize("block", [np.zeros((80, 2)), b"\0\0", 0.5, np.full(80, np.nan)])
def test_a_wrong_block_is_refused_and_changes_nothing(system, models, block):
    listener = system.listen(models, RATE)
    before = listener.feed(alone(1, 1)[0])
    with pytest.raises(ValueError, match=r"one channel|NaN"):
        listener.feed(block)
    assert_array_equal(listener.feed([]), before)


def test_models_saved_without_names_keep_no_folders(system, tmp_path):
    for name in "Jane Doe/a.wav", "Jane Doe/b.wav", "Joe/a.wav":
        (tmp_path / name).parent.mkdir(exist_ok=True)
        soundfile.write(tmp_path / name, *alone(1))
    for pattern, names in ("Jane*/*", ["a.wav", "b.wav"]), ("*/a.wav", ["0", "1"]):
        io.save(tmp_path / "models", system.enrol(sorted(tmp_path.glob(pattern))))
        assert "Jane".encode("utf-32-le") not in (tmp_path / "models").read_bytes()
        assert list(io.load(tmp_path / "models")) == names
