"""The pipeline gives what the plain functions give, for each scorer, compensation and cohort."""

from functools import cache, partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

from voxlr import calibration, datasets, features, gmm, nap, normalization, pipeline, scoring
from voxlr.pipeline._training._labels import draw_cohorts
from voxlr.pipeline._training._options import Options

CORPUS = datasets.simulate(24, n_sessions=2, n_utterances=1, seconds=1.5)
NEW = datasets.simulate(6, n_sessions=2, n_utterances=2, seconds=1.5, rng=1)
RELEVANCE, TOP, RANK, COHORT_SIZE = 9, 3, 4, 7
OPTIONS = {"relevance": RELEVANCE, "top": TOP, "rank": RANK, "cohort_size": COHORT_SIZE, "rng": 0}
KINDS = [("lr", kind) for kind in ("model", "feature", "asymmetric", None)]
KINDS += [("svm", "model"), ("svm", None)]
# Three models, the first of two recordings, against five tests.
OWNERS, GROUPS, TESTS = ["z", "a", "z", "m"], [[0, 2], [1], [3]], slice(4, 9)
pytestmark = pytest.mark.filterwarnings("ignore:the classes are separable|.*too little")


@cache
def frames_of(corpus):
    return [features.extract(*audio) for audio in corpus.audio]


@cache
def shared_ubm():
    return gmm.train_ubm(frames_of(CORPUS), 8, rng=0)


def roles_for(scorer, norm):
    """The cohorts that `train` draws with the same seed."""
    options = Options(True, scoring=scorer, normalization=norm, cohort_size=COHORT_SIZE)
    speakers = np.unique(CORPUS.speakers, return_inverse=True)[1]
    return draw_cohorts(np.arange(len(CORPUS)), speakers, scorer, options, 0)


@pytest.mark.parametrize("scorer", ["lr", "svm"])
def test_the_cohorts_and_the_background_have_no_speaker_in_common(scorer):
    speakers = [set(CORPUS.speakers[rows]) for rows in roles_for(scorer, "zt")]
    assert sum(map(len, speakers)) == len(set.union(*speakers)) == 24


def plain_scores(scorer, compensation, norm, enrolments, tests):
    ubm, frames, roles = shared_ubm(), frames_of(CORPUS), roles_for(scorer, norm)
    adapt = partial(gmm.supervectors, ubm, relevance=RELEVANCE)
    subspace = nap.train_subspace(adapt(frames), CORPUS.speakers, ubm=ubm, rank=RANK)
    z_cohort, t_cohort, background = (
        [frames[row] for row in rows] for rows in (roles.z, roles.t, roles.background)
    )

    def raw(models, probes):
        if scorer == "svm":
            clean = partial(nap.project, subspace) if compensation else np.asarray
            svms = scoring.train_svms(ubm, clean(adapt(models)), clean(adapt(background)))
            return scoring.svm_scores(svms, clean(adapt(probes)))
        if compensation is None:
            return scoring.lr_scores(ubm, adapt(models), probes, top=TOP)
        options = {"compensation": compensation, "relevance": RELEVANCE, "top": TOP}
        return scoring.nap_lr_scores(ubm, subspace, models, probes, **options)

    scores = raw(enrolments, tests)
    if norm == "z":
        return normalization.z_norm(scores, raw(enrolments, z_cohort))
    if norm == "t":
        return normalization.t_norm(scores, raw(t_cohort, tests))
    if norm is None:
        return scores
    both = scores, raw(enrolments, z_cohort), raw(t_cohort, tests)
    if norm == "s":
        return normalization.s_norm(*both)
    return normalization.zt_norm(*both, raw(t_cohort, z_cohort))


def trained(**options):
    options = {"ubm": shared_ubm(), "calibration": None} | OPTIONS | options
    return pipeline.train(frames_of(CORPUS), CORPUS.speakers, **options)


@pytest.mark.parametrize("norm", [None, "z", "t", "zt", "s"])
@pytest.mark.parametrize(("scorer", "compensation"), KINDS)
def test_scores(scorer, compensation, norm):
    system = trained(scoring=scorer, compensation=compensation, normalization=norm)
    frames = frames_of(NEW)
    enrolments = [np.vstack([frames[row] for row in group]) for group in GROUPS]
    expected = plain_scores(scorer, compensation, norm, enrolments, frames[TESTS])

    models, trials = system.enrol(frames[:4], OWNERS), ([2, 0, 2, 1], [4, 4, 0, 2])
    assert models.names.tolist() == ["z", "a", "m"]
    assert_allclose(system.score(models, frames[TESTS]), expected, atol=2e-4)
    assert_allclose(system.score(models, frames[TESTS], trials=trials), expected[trials], atol=2e-4)


def test_each_gender_is_a_system_of_its_own():
    ubms = {"f": shared_ubm(), "m": gmm.train_ubm(frames_of(CORPUS), 4, rng=0)}
    system = trained(genders=CORPUS.genders, ubm=ubms, normalization=None)
    frames, background = frames_of(NEW), frames_of(CORPUS)
    scores = system.score(system.enrol(frames[:16:4], genders=NEW.genders[:16:4]), frames[16:])
    for row, gender in enumerate(NEW.genders[:16:4]):
        ubm, own = ubms[gender], np.flatnonzero(CORPUS.genders == gender)
        vectors = gmm.supervectors(ubm, [background[i] for i in own], relevance=RELEVANCE)
        subspace = nap.train_subspace(vectors, CORPUS.speakers[own], ubm=ubm, rank=RANK)
        expected = scoring.nap_lr_scores(
            ubm, subspace, [frames[4 * row]], frames[16:], relevance=RELEVANCE, top=TOP
        )
        assert_allclose(scores[row], expected[0], atol=1e-5)


def expected_fit(system, frames, speakers, sessions, genders):
    scores = system.score(system.enrol(frames), frames)
    is_trial = (sessions[:, None] != sessions) & (genders[:, None] == genders)
    return calibration.fit_logistic(scores[is_trial], (speakers[:, None] == speakers)[is_trial])


def assert_same_map(actual, expected):
    assert_allclose([actual.slope, actual.offset], [expected.slope, expected.offset], rtol=1e-3)


def test_calibration_leaves_out_pairs_within_a_session_and_across_genders():
    system, frames = trained(), frames_of(NEW)
    fitted = system.calibrate(frames, NEW.speakers, sessions=NEW.sessions, genders=NEW.genders)
    expected = expected_fit(system, frames, NEW.speakers, NEW.sessions, NEW.genders)
    assert_same_map(fitted.calibration, expected)
