"""The validation's arithmetic, on ready vectors, against plain loops."""

import warnings
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from voxlr import calibration, metrics, pipeline
from voxlr.forensic import validate
from voxlr.forensic._likeness import Prediction
from voxlr.forensic._lines import calibration_lines

DIMENSION = 30
# Each speaker has two sessions, and each session a known and a questioned recording.
SESSIONS, IS_QUESTIONED = np.tile([0, 0, 1, 1], 40), np.tile([False, True], 80)
SPEAKERS = np.arange(40).repeat(4)
_RNG = np.random.default_rng(0)
CHANNELS = 1.5 * _RNG.normal(size=(2, DIMENSION))
VECTORS = _RNG.normal(size=(40, DIMENSION))[SPEAKERS] + 1.2 * _RNG.normal(size=(160, DIMENSION))
VECTORS += CHANNELS[IS_QUESTIONED.astype(int)]
BACKGROUND = _RNG.normal(size=(200, DIMENSION))
SYSTEM = pipeline.train(BACKGROUND, encoder="vectors", calibration=None)
FEW = pytest.mark.filterwarnings("ignore:this validation is weak")


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def validated(n_speakers, vectors=VECTORS, **options):
    rows = slice(4 * n_speakers)
    options = {"sessions": SESSIONS[rows]} | options
    return validate(SYSTEM, vectors[rows], SPEAKERS[rows], IS_QUESTIONED[rows], **options)


def plain_llr(n_speakers, known, questioned, dropped=()):
    """Everything is fitted on the speakers who have neither of these two rows."""
    units = unit(unit(VECTORS) - unit(BACKGROUND).mean(axis=0))
    rows = [r for r in range(4 * n_speakers) if SPEAKERS[r] not in SPEAKERS[[known, questioned]]]

    sides = [[row for row in rows[side::2] if row not in dropped] for side in (0, 1)]
    means = [
        {name: units[own][SPEAKERS[own] == name].mean(axis=0) for name in set(SPEAKERS[own])}
        for own in sides
    ]

    def score(pair):
        out = SPEAKERS[list(pair)].tolist()
        first, second = (
            unit(units[row] - np.mean([x for name, x in side.items() if name not in out], axis=0))
            for side, row in zip(means, pair, strict=True)
        )
        return first @ second

    pairs = [
        (a, b)
        for a, b in product(*sides)
        if (SPEAKERS[a], SESSIONS[a]) != (SPEAKERS[b], SESSIONS[b])
    ]
    fit = LogisticRegression(C=1e12, class_weight="balanced", tol=1e-10)
    fit.fit([[score(pair)] for pair in pairs], [SPEAKERS[a] == SPEAKERS[b] for a, b in pairs])
    return fit.decision_function([[score((known, questioned))]]).item()


@pytest.fixture(scope="module")
def twenty():
    return validated(20)


@FEW
def test_each_llr_is_that_of_a_centring_and_a_fit_without_its_speakers():
    dropped = 0, 5, 10
    rows = np.setdiff1d(range(40), dropped)
    given = (column[rows] for column in (VECTORS, SPEAKERS, IS_QUESTIONED))
    found = validate(SYSTEM, *given, sessions=SESSIONS[rows])
    assert (len(found.llrs), found.labels.sum()) == (18 * 19 - 17, 17)
    for trial in *np.flatnonzero(found.labels)[::9], *np.flatnonzero(~found.labels)[::130]:
        expected = plain_llr(10, *(rows[side[trial]] for side in found.trials), dropped)
        assert found.llrs[trial] == pytest.approx(expected, abs=2e-3)


def test_with_groups_of_speakers_no_llr_depends_on_its_speakers_other_recordings():
    changed = VECTORS.copy()
    changed[:2] = VECTORS[-2:]
    before, after = validated(30), validated(30, changed)
    is_own = (before.model_speakers == "0") | (before.test_speakers == "0")
    is_whole = np.min(before.trials, axis=0) >= 2
    gaps = np.abs(before.llrs - after.llrs)
    assert gaps[is_own & is_whole].max() < 1e-5 < np.median(gaps[~is_own])
    assert "groups, of which there were 20" in before.method


def test_a_case_gets_the_fit_on_everybody_within_the_bounds(twenty):
    held = []
    for known, questioned in (80, 83), (84, 87), (80, 87), (92, 99):
        case = twenty.compare(VECTORS[known], VECTORS[questioned])
        expected = plain_llr(20, known, questioned)
        assert case.unbounded_llr == pytest.approx(expected, abs=2e-3)
        assert case.llr == pytest.approx(np.clip(expected, *twenty.bounds), abs=2e-3)
        assert twenty.bounds[0] <= case.low <= case.llr <= case.high <= twenty.bounds[1]
        held.append(case.llr in twenty.bounds)
        assert held[-1] == ("held at the bound" in repr(case))
        assert held[-1] or case.low < case.high
    assert 0 < sum(held) < len(held)


@pytest.mark.parametrize("separation", [2, 5, 12])
def test_the_drawn_lines_give_the_interval_of_plain_refits(separation):
    speakers = np.indices((12, 24)).reshape(2, -1) % 12 + 10
    labels = speakers[0] == speakers[1]
    scores = np.random.default_rng(0).normal(separation * labels)
    llrs = calibration_lines(scores, labels, speakers) @ [1, 0.6 * separation]
    with warnings.catch_warnings(action="ignore"):
        plain = calibration.llr_interval(0.6 * separation, scores, labels, *speakers, rng=0)
    ends = np.quantile(llrs[1:], [0.025, 0.975])
    assert [llrs[0], *ends] == pytest.approx([plain.llr, plain.low, plain.high], rel=0.04, abs=0.02)


@pytest.mark.parametrize("n_speakers", [8, 30])
def test_the_chance_of_a_mismatch_allows_for_few_speakers(n_speakers):
    """Where spreads vary as the prior says, up to 5 % of new speakers have a chance under that."""
    rng, chances = np.random.default_rng(0), []
    for _ in range(2000):
        spread = np.sqrt(12 / rng.chisquare(12))
        traits = spread * rng.normal(size=(n_speakers + 1, 2))
        chances.append(Prediction.of(traits[1:], n_speakers, np.ones(2)).tail(traits[0]))
    assert 0.025 < np.mean(np.less(chances, 0.05)) < 0.055


def test_few_matching_vectors_are_refused_by_a_small_validation():
    with warnings.catch_warnings(action="ignore"):
        case = validated(10).compare(VECTORS[40::2], VECTORS[41::2])
    assert sum(bool(item.refusal) for item in (*case.known, *case.questioned)) <= 1


def test_the_digest_follows_the_data_and_not_the_day(twenty):
    assert replace(twenty, date="1999-01-01").digest == validated(20).digest
    assert twenty.digest != validated(20, np.r_[VECTORS[-2:-1], VECTORS[1:]]).digest


def test_several_recordings_give_the_mean_of_their_pairs(twenty):
    case = twenty.compare(VECTORS[[80, 82]], list(VECTORS[[85, 87]]))
    expected = np.mean([plain_llr(20, *pair) for pair in product((80, 82), (85, 87))])
    assert case.unbounded_llr == pytest.approx(expected, abs=2e-3)
    assert "more than one speaker" not in repr(case)
    mixed = twenty.compare(VECTORS[80:120:4], VECTORS[[83, 87]])
    assert "more than one speaker" in mixed.doubts[0]


def test_a_case_of_the_validations_own_recordings_is_fitted_without_their_speakers(twenty):
    case = twenty.compare(VECTORS[0], VECTORS[7])
    assert case.unbounded_llr == pytest.approx(plain_llr(20, 0, 7), abs=2e-3)
    assert "also among the validation's" in case.doubts[0]
    with pytest.raises(ValueError, match="too few trials"):
        twenty.compare(VECTORS[:80:4], VECTORS[3])


def test_it_beats_the_systems_own_score(twenty):
    scores = SYSTEM.score(SYSTEM.enrol(VECTORS), VECTORS, trials=twenty.trials)
    speakers = twenty.model_speakers, twenty.test_speakers
    plain = calibration.cross_validate(scores, twenty.labels, *speakers)
    assert metrics.cllr(twenty.llrs, twenty.labels) < 0.75 * metrics.cllr(plain, twenty.labels)


def test_the_bounds_count_speakers_and_not_trials():
    rng, speakers = np.random.default_rng(1), np.arange(10).repeat(12)
    vectors = rng.normal(size=(10, DIMENSION))[speakers] + 0.1 * rng.normal(size=(120, DIMENSION))
    with pytest.warns(calibration.UnreliableCalibrationWarning, match="only 10 .* is a guess"):
        found = validate(SYSTEM, vectors, speakers, IS_QUESTIONED[:120], genders=speakers % 2)
    assert found.bounds == pytest.approx((-np.log(10 + 1), np.log(2 * 10 + 1)))
    assert calibration.llr_bounds(found.llrs, found.labels)[1] > np.log(100)
    assert (speakers[found.trials[0]] % 2 == speakers[found.trials[1]] % 2).all()


def test_a_system_that_knows_nothing_supports_no_lr():
    noise = np.random.default_rng(2).normal(size=VECTORS.shape)
    with pytest.warns(calibration.UnreliableCalibrationWarning, match="no better than none"):
        found = validated(20, noise)
    assert abs(found.compare(noise[80], noise[80] + noise[81] / 2).llr) < 0.5


@pytest.mark.parametrize(
    ("known", "questioned", "reason"),
    [
        (VECTORS[81], VECTORS[82], "more like the other condition"),
        (VECTORS[80], VECTORS[83] + 4 * BACKGROUND[0], "of another kind"),
    ],
)
def test_an_unlike_vector_gives_no_lr(twenty, known, questioned, reason):
    with pytest.warns(pipeline.ConditionWarning, match=f"has no LR.*{reason}"):
        case = twenty.compare(known, questioned)
    assert (case.llr, case.low, case.high) == (None, None, None)


@pytest.mark.parametrize(
    ("n_speakers", "options", "message"),
    [
        (7, {}, "8 or more speakers.*there are 7"),
        (20, {"sessions": [0] * 80}, "from another session, but there are 0"),
        (20, {"sessions": [0]}, "sessions has shape"),
        (20, {"genders": SPEAKERS[:80]}, "several of each gender"),
    ],
)
def test_too_little_to_validate_on_is_an_error(n_speakers, options, message):
    with pytest.raises(ValueError, match=message):
        validated(n_speakers, **options)


@pytest.mark.parametrize("flags", [[True] * 160, ["yes", "no"] * 80, [0, 2] * 80, [True, False]])
def test_both_conditions_must_be_marked(flags):
    with pytest.raises(ValueError, match="is_questioned"):
        validate(SYSTEM, VECTORS, SPEAKERS, flags)
