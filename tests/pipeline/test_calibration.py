"""The map and the fade, on vectors and on an encoder whose channels are known."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import mahalanobis

from tests.pipeline.test_conditions import costs, doubted
from tests.pipeline.test_vectors import OTHER_SPEAKERS, OTHERS, SPEAKERS, VECTORS, drawn
from tests.tiny_network import write_network
from voxlr import calibration, datasets, degrade, embeddings, metrics, pipeline
from voxlr.pipeline._training import _calibrate, _fit
from voxlr.transforms import length_normalize as unit

CORPUS = datasets.simulate(30, n_sessions=3, n_utterances=1, seconds=3)
NEW = datasets.simulate(20, n_sessions=3, n_utterances=1, seconds=3, rng=1)
IS_TRIAL, IS_TARGET = ~np.eye(150, dtype=bool), OTHER_SPEAKERS[:, None] == OTHER_SPEAKERS
# Another population: every speaker is moved in one direction.
MOVE = np.resize([3, -3], 40)
pytestmark = pytest.mark.filterwarnings("ignore:the classes are separable")


@pytest.fixture(scope="module")
def system():
    return pipeline.train(VECTORS, SPEAKERS, encoder="vectors")


@pytest.fixture(scope="module")
def network(scratch):
    return embeddings.load_network(write_network(scratch / "network.onnx"))


@pytest.fixture(scope="module")
def on_audio(network):
    return pipeline.train(list(CORPUS.audio), CORPUS.speakers, encoder=network, detector=None)


def cllr(system, vectors):
    with warnings.catch_warnings(action="ignore"):
        llrs = system.llrs(system.enrol(vectors), vectors)
    return metrics.cllr(llrs[IS_TRIAL], IS_TARGET[IS_TRIAL])


def test_novelty_is_the_mahalanobis_distance_under_a_shrunk_covariance(system):
    covariance, centre = np.cov(unit(VECTORS).T), unit(VECTORS).mean(axis=0)
    inverse = np.linalg.inv(0.9 * covariance + 0.1 * np.trace(covariance) / 40 * np.eye(40))
    expected = [mahalanobis(row, centre, inverse) ** 2 for row in unit(OTHERS)]
    novelty = system._matching(system.enrol(OTHERS), {}).sides.measures["novelty"]
    assert np.ptp(novelty - np.log(expected)) < 1e-4
    assert abs(np.median(novelty)) < 0.25


def test_an_llr_can_be_computed_by_hand(on_audio):
    """As the manual has it. Each side of a trial has other values of every measure."""
    audio = [(x[: 8000 + 3000 * row], rate) for row, (x, rate) in enumerate(NEW.audio[:6])]
    audio[1::2] = degrade.apply(audio[1::2], degrade.band(0, 2200))
    models, evidence = on_audio.enrol(audio[:4], list("aabc")), on_audio._back_end.evidence
    heard = on_audio._read(audio).hear({})
    assert heard.measures["lost_band"][1::2].min() > 0.1 > heard.measures["lost_band"][0]

    def side(rows):
        centred = unit([unit(heard.items["vectors"][rows]).sum(axis=0)])[0] - evidence.centre
        seconds, place = heard.seconds[rows], centred @ evidence.channels
        lost = np.average(heard.measures["lost_band"][rows], weights=seconds)
        novelty = np.log(np.sum((centred @ evidence.whitening) ** 2))
        measures = [1 / (1 + seconds.sum()), 1 - 1 / len(rows), lost, np.tanh(max(novelty, 0))]
        return np.array(measures), place / np.sqrt(1 + place @ place)

    scores, llrs = on_audio.score(models, audio), on_audio.llrs(models, audio)
    for (model, test), score in np.ndenumerate(scores):
        (own, a), (other, b) = side([[0, 1], [2], [3]][model]), side([test])
        x = np.r_[1, own + other, a @ a + b @ b, a @ b]
        expected = np.exp(evidence.map.log_slope @ x) * (score - evidence.map.threshold @ x)
        assert llrs[model, test] == pytest.approx(expected, abs=1e-3)
    assert np.abs(evidence.map.threshold).min() > 1e-6
    assert "on 30 speakers" in str(on_audio)


@pytest.mark.parametrize("step", [degrade.band(0, 2000), degrade.clip(0.15), degrade.codec("gsm")])
def test_a_shared_channel_does_not_make_strangers_match(on_audio, step):
    cost, least, _ = costs(on_audio, list(degrade.apply(NEW.audio, step)), NEW)
    assert cost < min(least + 0.25, 1)


def test_a_plain_network_learns_its_channels_in_calibrate_and_keeps_its_models(on_audio, network):
    plain, audio = pipeline.from_network(network, detector=None), list(NEW.audio[:4])
    calibrated = plain.calibrate(list(CORPUS.audio), CORPUS.speakers)
    expected = on_audio.llrs(on_audio.enrol(audio), audio)
    assert_allclose(calibrated.llrs(plain.enrol(audio), audio), expected, atol=1e-3)


def test_without_labels_the_groups_of_a_reliable_fit_learn_the_channels(network, monkeypatch):
    """This network is too weak to find the speakers itself."""
    fit = calibration.fit_unsupervised

    def trusting(*arguments, **options):
        with warnings.catch_warnings(action="ignore"):
            return replace(fit(*arguments, **options), doubts=(), confidence=1.0)

    monkeypatch.setattr(_calibrate, "fit_unsupervised", trusting)
    monkeypatch.setattr(_calibrate, "linked", lambda *_: np.arange(30).repeat(3))
    system = pipeline.train(list(CORPUS.audio), encoder=network, detector=None)
    assert system._back_end.evidence.channels.size > 0
    assert costs(system, list(degrade.apply(NEW.audio, degrade.band(0, 2000))), NEW)[0] < 1


def test_no_fold_is_scored_or_measured_by_what_saw_its_speakers(monkeypatch):
    def checking(pool, labels, folds, fitted_on, *rest):
        centre = unit(VECTORS)[folds != 0].mean(axis=0)
        back_end = fitted_on(folds != 0)
        assert_allclose(
            [back_end.scorers[0].any.scorer.centre(), back_end.evidence.centre], [centre] * 2
        )
        assert len(set(zip(SPEAKERS, folds, strict=True))) == 80
        seen.append(np.bincount(folds))
        return held_out(pool, labels, folds, fitted_on, *rest)

    seen, held_out = [], _fit.held_out
    monkeypatch.setattr(_fit, "held_out", checking)
    pipeline.train(VECTORS, SPEAKERS, encoder="vectors", calibration_share=0.25)
    assert_array_equal(seen, [[100] * 4])


def test_the_same_system_comes_twice_and_nearly_so_from_another_seed(system):
    others = (pipeline.train(VECTORS, SPEAKERS, encoder="vectors", rng=rng) for rng in (None, 7))
    first, again, other = (item.llrs(item.enrol(OTHERS), OTHERS) for item in (system, *others))
    assert_array_equal(first, again)
    assert np.abs(first - other).mean() < 0.15 * np.abs(first).mean()


def test_lengths_mean_nothing(system):
    rng = np.random.default_rng(0)
    scaled = pipeline.train(VECTORS * rng.uniform(1, 30, (400, 1)), SPEAKERS, encoder="vectors")
    llrs = scaled.llrs(scaled.enrol(OTHERS / 100), 100 * OTHERS)
    assert_allclose(llrs, system.llrs(system.enrol(OTHERS), OTHERS), atol=1e-2)


def test_few_speakers_give_cautious_llrs_or_an_error():
    assert cllr(pipeline.train(VECTORS[:20], SPEAKERS[:20], encoder="vectors"), OTHERS) < 0.7
    with pytest.raises(ValueError, match="4 or more speakers"):
        pipeline.train(VECTORS[:15], SPEAKERS[:15], encoder="vectors")


def test_wrong_labels_are_named_and_do_little_harm(system):
    wrong, given = np.arange(3, 400, 20), SPEAKERS.copy()
    given[wrong] += 1
    harmed, doubts = doubted(lambda: pipeline.train(VECTORS, given, encoder="vectors"))
    named = {doubt.index for doubt in doubts if doubt.condition == "label"}
    assert len(named - set(wrong)) <= 1
    assert len(named & set(wrong)) > 15
    assert cllr(harmed, OTHERS) < cllr(system, OTHERS) + 0.03


def test_llrs_fade_smoothly_to_zero_and_one_warning_names_adapt(system):
    assert len(system.doubts(drawn(100, 5)[0])) <= 0.03 * 500
    models, tests = system.enrol(OTHERS[:1]), OTHERS[1] + np.linspace(0, 1, 200)[:, None] * MOVE
    llrs, doubts = doubted(lambda: system.llrs(models, tests)[0])
    assert {doubt.condition for doubt in doubts} == {"unfamiliar"}
    assert "system.adapt" in doubts[0].message
    assert (doubts[0].is_void, doubts[-1].is_void, llrs[-1]) == (False, True, 0)
    assert np.abs(np.diff(llrs)).max() < 0.15 * llrs[0]
    assert doubted(lambda: system.compare(tests[-1], OTHERS[0]))[0] == 0


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_one_speaker_without_labels_does_not_make_all_others_alike():
    rng = np.random.default_rng(0)
    own = rng.normal(size=40) + rng.normal(size=(30, 40)) * rng.uniform(0.2, 2, (30, 1))
    assert cllr(pipeline.train(own, encoder="vectors"), OTHERS - 2) < 1.05


def test_cautious_llrs_still_cluster(system):
    line = calibration.LogisticCalibration(system.calibration.slope / 5, -1.5, True)
    found = system.with_calibration(line).cluster(OTHERS)
    assert np.mean((found[:, None] == found)[IS_TARGET]) > 0.85
    assert np.mean((found[:, None] == found)[~IS_TARGET]) < 0.005


def test_given_sounds_are_told_from_voices(network):
    rng, times = np.random.default_rng(0), np.arange(24000) / 8000
    sirens = [
        (
            np.sign(np.sin(pitch * (times + 0.05 * np.sin(9 * times))))
            * (np.sin(5 * times) > 0)
            / 9,
            8000,
        )
        for pitch in rng.uniform(1500, 4000, 8)
    ]
    options = {"encoder": network, "calibration": None}
    deaf, system = (
        pipeline.train(CORPUS.audio[:30], sounds=x, **options) for x in (None, sirens[:5])
    )
    assert deaf.doubts(sirens[5:]) == system.doubts(NEW.audio[:9]) == []
    assert [doubt.condition for doubt in system.doubts(sirens[5:])] == ["no speech"] * 3
