"""Several voices through a system: turns, LLRs, stores, search and clusters."""

import warnings
from dataclasses import replace
from unittest.mock import patch

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import soundfile
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp

from tests.diarization.tones import (
    ENCODER,
    RATE,
    AnySound,
    alternating,
    mean_spectrum,
    talk,
    voice,
)
from voxlr import calibration, embeddings, io, metrics, pipeline, plots, speech
from voxlr.pipeline._jobs import _search

SILENCE = np.zeros(2 * RATE, np.float32), RATE


def alone(name, session=9, seconds=6):
    return voice(name, seconds, session), RATE


def calibrated(encoder):
    line = calibration.fit_logistic([0.6, 0.7, 0.8, 0.25, 0, 0.1, -0.1, 0.3], np.arange(8) < 4)
    plain = pipeline.from_network(encoder, detector=AnySound())
    return plain.with_calibration(replace(line, slope=20.0, offset=-7.0))


@pytest.fixture(scope="module")
def system():
    return calibrated(ENCODER)


@pytest.fixture(scope="module")
def models(system):
    return system.enrol([alone(1), alone(2), alone(3)], ["ann", "bob", "cy"])


def test_turns_need_no_calibration_and_round_trip_as_rttm(tmp_path):
    audio, truth = alternating(1, 2, 3)
    plain = pipeline.from_network(ENCODER, detector=AnySound())
    turns = plain.diarize(audio)
    assert list(turns) == ["start", "stop", "speaker"]
    assert turns.speaker.tolist() == list("012012")
    assert metrics.der(truth, turns, collar=0.25) < 0.01
    pd.testing.assert_frame_equal(plain.diarize(audio, n_jobs=2), turns)
    io.write_rttm(tmp_path / "talk.rttm", turns)
    assert metrics.der(turns, io.read_rttm(tmp_path / "talk.rttm")) < 1e-6


def test_silence_a_second_and_a_wrong_count(system):
    assert list(system.diarize(SILENCE)) == ["start", "stop", "speaker"]
    assert system.diarize(SILENCE, n_speakers=2).empty
    assert system.diarize(alone(1, seconds=1)).to_numpy().tolist() == [[0, 1, "0"]]
    assert system.diarize(alone(1, seconds=20), n_speakers=3).speaker.nunique() == 3
    assert system.diarize(alternating(1, 2)[0], n_speakers=1).speaker.nunique() == 1
    with pytest.raises(ValueError, match=r"1\.0 s of speech can show at most 1"):
        system.diarize(alone(1, seconds=1), n_speakers=2)
    for wrong in 0, 1.5, "two":
        with pytest.raises(ValueError, match="n_speakers"):
            system.diarize(SILENCE, n_speakers=wrong)


def stereo_call():
    """Ann and then Cy on the left, and Bob on the right. Each side leaks into the other."""
    (left, _), first = talk((1, 0, 5), (3, 10, 16), seconds=20)
    (right, _), second = talk((2, 4, 10), (2, 16, 20))
    sides = np.c_[left + 0.03 * np.roll(right, 200), right + 0.03 * np.roll(left, 200)]
    return (sides, RATE), pd.concat([first.assign(channel=0), second.assign(channel=1)])


def test_the_sides_of_a_call_are_speakers_and_leaks_are_not(system, models):
    call, truth = stereo_call()
    turns = system.diarize(call)
    assert turns.groupby("speaker").channel.first().tolist() == [0, 1, 0]
    assert metrics.der(truth, turns, collar=0.25) < 0.01
    for count in 2, 3, 4:
        assert system.diarize(call, n_speakers=count).speaker.nunique() == count
    with pytest.raises(ValueError, match="2 of its channels hold different voices"):
        system.diarize(call, n_speakers=1)
    picked = [(call, turns[turns.speaker == name]) for name in "012"]
    assert_array_equal(system.llrs(models, picked) > 0, np.eye(3))
    hits = system.search(models, [call])
    assert hits[hits.llr > 0].channel.tolist() == [0, 1, 0]


def test_a_test_gets_the_llr_that_the_speaker_is_one_of_its_voices(system, models):
    call, truth = alternating(1, 2)
    each = system.llrs(models, [(call, own) for _, own in truth.groupby("speaker")])
    with warnings.catch_warnings(action="error"):
        llrs = system.llrs(models, [alone(3, session=1), call])
    assert_allclose(llrs[:, 1], logsumexp(each, axis=1) - np.log(2), atol=0.5)
    assert_array_equal(llrs > 0, [[0, 1], [0, 1], [1, 0]])
    assert system.compare(alone(2), call) == pytest.approx(llrs[1, 1], abs=1e-4)
    assert_allclose(system.llrs(models, [call], trials=([2, 0], [0, 0])), llrs[[2, 0], 1], 1e-5)
    assert system.identify(models[["ann", "cy"]], [call]).names.tolist() == ["ann"]


def test_a_voice_is_encoded_with_no_margin_of_another():
    lengths = []

    def noted(signal, rate):
        lengths.append(len(signal))
        return mean_spectrum(signal, rate)

    encoder = embeddings.from_function(noted, sample_rate=RATE, id="noted")
    pipeline.from_network(encoder, detector=AnySound()).doubts([alternating(1, 2)[0]])
    assert sum(lengths[-2:]) == 16 * RATE


def test_one_voice_keeps_its_llr(system, models):
    signal, _ = long = alone(1, session=2, seconds=30)
    known, vector = mean_spectrum(*alone(1)), mean_spectrum(signal, RATE)
    cosine = known @ vector / np.linalg.norm(known) / np.linalg.norm(vector)
    assert system.llrs(models, [long])[0, 0] == pytest.approx(20 * cosine - 7, abs=1e-4)


def test_an_enrolment_with_several_is_no_evidence_until_one_is_picked(system, tmp_path):
    soundfile.write(path := tmp_path / "call.wav", *alternating(1, 2)[0])
    with pytest.warns(pipeline.ConditionWarning, match=r"call\.wav holds several.*turns\["):
        assert system.compare(path, alone(1)) == 0
    assert [doubt.condition for doubt in system.doubts([alone(1), path])] == ["several voices"]
    turns = system.diarize(path)
    first = path, turns[turns.speaker == "0"]
    assert system.compare(first, alone(1)) > 3 > -3 > system.compare(first, alone(2))
    assert system.enrol([first]).names.tolist() == [str(path)]
    # What a user has picked is never split again.
    assert not system.doubts([(path, turns.assign(speaker="both"))])
    wrong = {
        "name several": turns,
        "no turns": turns[:0],
        "past its end": first[1][:1].assign(start=50, stop=60),
    }
    for message, rows in wrong.items():
        with pytest.raises(ValueError, match=message):
            system.compare((path, rows), alone(1))


def archive():
    return [alone(3, session=1), SILENCE, alternating(2, 1, each=5, rounds=1)[0], alone(4)]


def test_search_ranks_voices_with_their_times(system, models):
    with pytest.warns(pipeline.ConditionWarning, match="test 1 has no speech"):
        hits = system.search(models, archive())
    assert list(hits)[:7] == ["model", "recording", "name", "channel", "start", "stop", "llr"]
    assert hits.model.tolist() == np.repeat(["ann", "bob", "cy"], 4).tolist()
    best = hits.groupby("model").head(1)
    assert_allclose(
        best[["recording", "start", "stop"]], [[2, 5, 10], [2, 0, 5], [0, 0, 6]], atol=0.3
    )
    assert (hits.groupby("model").llr.diff().dropna() < 0).all()
    with warnings.catch_warnings(action="ignore"):
        llrs, top = system.llrs(models, archive()), system.search(models, archive(), top=1)
        assert system.search(models, [SILENCE]).empty
    pooled = hits.groupby(["model", "recording"]).llr.agg(lambda x: np.log(np.exp(x).mean()))
    assert_allclose(pooled.unstack(), llrs[:, [0, 2, 3]], atol=1e-4)
    pd.testing.assert_frame_equal(top, best.reset_index(drop=True))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_store_keeps_the_voices_and_redoes_nothing(tmp_path):
    heard = []

    def counted(signal, rate):
        heard.append(len(signal))
        return mean_spectrum(signal, rate)

    encoder = embeddings.from_function(counted, sample_rate=RATE, id="counted")
    system, audio = calibrated(encoder), archive()
    models = system.enrol([alone(1), alone(2)])
    direct = system.search(models, audio)
    with patch.object(speech.BuiltInDetector, "__call__", AnySound.__call__):
        system = pipeline.from_network(encoder, detector=None).with_calibration(system.calibration)
        models = system.enrol([alone(1), alone(2)])
        io.store_embeddings(audio[:3], tmp_path, encoder, detector=None)
        heard.clear()
        store = io.store_embeddings(audio, tmp_path, encoder, detector=None)
    assert np.array(store).shape == (3, 199)
    for each in store, io.open_embeddings(tmp_path):
        hits = system.search(models, each)
        pd.testing.assert_frame_equal(hits.assign(recording=each.kept[hits.recording]), direct)
    assert_array_equal(system.cluster(store), [0, -1, 1])
    assert heard == [3 * RATE // 2] * 4 + [6 * RATE]
    # Only the new recording's windows and its whole were heard. A shortlist finds stored voices.
    with patch.object(speech.BuiltInDetector, "__call__", AnySound.__call__):
        centred = system.adapt([alone(name, seconds=2) for name in range(10, 40)])
    with patch.multiple(_search, _LARGE=0, _SHORTLISTED=1, _LEAST_SHORTLISTED=1):
        assert centred.search(models[:1], store, top=1).name.tolist() == ["2"]


def test_a_shortlist_gives_the_top_of_the_whole_matrix():
    rng = np.random.default_rng(0)
    people, speakers = rng.normal(size=(300, 32)) + 1, np.arange(4000) % 300
    vectors = (people[speakers] + 0.7 * rng.normal(size=(4000, 32))) * rng.uniform(1, 9, (4000, 1))
    system = pipeline.train(vectors[speakers >= 240], speakers[speakers >= 240], encoder="vectors")
    vectors[7] = 0
    with warnings.catch_warnings(action="ignore"):
        models = system.enrol(vectors[:3])
        llrs = system.llrs(models, vectors)
        with patch.multiple(_search, _LARGE=0, _BLOCK_CELLS=3200, _MOST_TESTS=100):
            hits = system.search(models, vectors, top=10)
    assert_array_equal(hits.recording, (-llrs).argsort(axis=1)[:, :10].ravel())
    assert_allclose(hits.llr, -np.sort(-llrs, axis=1)[:, :10].ravel(), atol=1e-4)
    assert hits.start.isna().all()


def test_cluster_says_who_recurs(system):
    names = [5, 6, 5, 7, 6, 5]
    audio = [alone(name, session) for session, name in enumerate(names)]
    audio[2:2] = SILENCE, alternating(5, 6)[0], alone(5, seconds=0.3)
    with pytest.warns(pipeline.ConditionWarning, match="several voices"):
        assert_array_equal(system.cluster(audio), [0, 1, -1, -1, -1, 0, 2, 1, 0])
    assert_array_equal(system.cluster(audio[5:], prior=1e-12), range(4))
    with pytest.warns(pipeline.ConditionWarning):
        assert_array_equal(system.cluster([SILENCE]), [-1])
    with pytest.raises(ValueError, match="at most 10,000"):
        system.cluster([SILENCE] * 10001)


def test_recordings_that_fade_stay_apart():
    rng, speakers = np.random.default_rng(0), np.arange(240) // 4
    vectors = rng.normal(size=(60, 32))[speakers] + 0.5 * rng.normal(size=(240, 32))
    vectors[:, -8:] *= 0.01
    system = pipeline.train(vectors[12:], speakers[12:], encoder="vectors")
    foreign = vectors[:12] + 9 * (np.arange(32) >= 24)
    with pytest.warns(pipeline.ConditionWarning, match="adapt"):
        found = system.cluster(np.r_[vectors[:12], foreign], prior=0.6)
    assert_array_equal(found, np.r_[speakers[:12], 3:15])


def test_the_plot_shows_turns_and_each_voices_llr(system, models):
    call, _ = alternating(1, 2)
    turns, hits = system.diarize(call), system.search(models["bob"], [call])
    below = plots.turns(turns.replace({"speaker": {"0": "$ann$"}}), hits)
    assert [label.get_text() for label in below.get_yticklabels()] == [r"\$ann\$", "1"]
    line = below.figure.axes[1].get_lines()[0]
    times, llrs = line.get_xdata().reshape(-1, 3), line.get_ydata()[::3]
    assert_allclose(times[llrs > 0, :2], [[4, 8], [12, 16]], atol=0.3)
    assert_allclose(sorted(set(llrs)), sorted(hits.llr))
    with pytest.raises(ValueError, match="several recordings"):
        plots.turns(turns, system.search(models, [call, call]))
    plt.close("all")
