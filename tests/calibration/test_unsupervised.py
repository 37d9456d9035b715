import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from scipy.stats import beta, norm

from tests import score_sets
from tests.benchmarks import calibration_quality
from tests.calibration.drawn import TRUTHS, draw
from voxlr import io
from voxlr.calibration import (
    Gaussian,
    UnreliableCalibrationWarning,
    UnsupervisedCalibration,
    _unsupervised,
    fit_logistic,
    fit_semi_supervised,
    fit_supervised,
    fit_unsupervised,
)
from voxlr.calibration._families import FAMILIES
from voxlr.calibration._verdict import judge
from voxlr.metrics import cllr

pytestmark = pytest.mark.filterwarnings("ignore:the map is not monotonic")
SCORES, LABELS, LLRS = draw("cmlnig-a", 100_000, 0.06)
RNG = np.random.default_rng(0)


def quietly(*arguments, **options):
    with warnings.catch_warnings(action="ignore", category=UnreliableCalibrationWarning):
        return fit_unsupervised(*arguments, **options)


@pytest.mark.parametrize("model", TRUTHS)
def test_each_model_is_recovered_without_labels(model):
    scores, labels, llrs = draw(model, 400_000, 0.3)
    fit = quietly(scores, model=model)
    assert fit.converged
    assert fit.target_share == pytest.approx(0.3, abs=0.015)
    assert cllr(fit(scores), labels) < cllr(llrs, labels) + 0.003
    for actual, truth in zip((fit.nontarget, fit.target), TRUTHS[model], strict=True):
        assert_allclose([actual.mean, actual.std], [truth.mean, truth.std], atol=0.1)
    share = fit.target_share
    mixture = share * fit.target.pdf(scores) + (1 - share) * fit.nontarget.pdf(scores)
    assert fit.log_likelihood == pytest.approx(np.log(mixture).mean(), abs=1e-3)


@pytest.mark.parametrize("share", [0.5, 0.06, 0.015, 0.004])
def test_auto_from_rare_targets_to_balanced_lists(share):
    rng, labels = np.random.default_rng(1), np.arange(100_000) < share * 100_000
    scores = rng.normal(5.0 * labels)
    with warnings.catch_warnings(action="error"):
        fit = fit_unsupervised(scores)
    assert (fit.reliable, fit.doubts) == (True, ())
    assert fit.target_share == pytest.approx(share, rel=0.15)
    assert cllr(fit(scores), labels) < cllr(5 * scores - 12.5, labels) + 0.01
    line = fit.slope * scores + fit.offset
    assert_allclose(fit.target.logpdf(scores) - fit.nontarget.logpdf(scores), line, 0, 1e-9)


def test_the_map_levels_off_at_its_bounds_and_keeps_the_order():
    fit, scores = fit_unsupervised(SCORES), np.linspace(-60, 60, 2001)
    assert fit.bounds == (pytest.approx(np.log(0.003), abs=0.7), np.log(len(SCORES)))
    a, b, ratios = (
        *np.exp(np.multiply(fit.bounds, [1, -1])),
        np.exp(fit.slope * scores + fit.offset),
    )
    assert_allclose(fit(scores), np.log(((1 - a) * ratios + a) / (1 - b + b * ratios)), atol=1e-5)
    assert np.all(np.diff(fit(scores)) > 0)
    assert_allclose(fit([-np.inf, np.inf]), fit.bounds, atol=0.01)
    assert_allclose(fit(scores, base=10), fit(scores) / np.log(10))


def test_a_saved_fit_keeps_its_bounds(tmp_path):
    for fit in fit_unsupervised(SCORES[::5]), quietly(SCORES[::5], model="cmlg"):
        io.save(tmp_path / "fit.npz", fit)
        assert np.array_equal(io.load(tmp_path / "fit.npz")(SCORES), fit(SCORES))


@pytest.mark.parametrize("model", ["auto", "cmlnig-a"])
def test_scale_shift_and_order_change_no_llr(model):
    expected = quietly(SCORES, model=model)
    for scale, shift in ((1e9, 1e10), (1e-3, 0.99)):
        moved = scale * SCORES + shift
        fit = quietly(moved[::-1], model=model)
        assert_allclose(fit(moved), expected(SCORES), atol=1e-3)
        assert fit.reliable == expected.reliable


@pytest.mark.parametrize("model", ["auto", "cmlnig-a"])
def test_a_weight_counts_as_copies(model):
    copies = np.where(LABELS, 1, 3)
    expected = quietly(SCORES.repeat(copies), model=model)
    fit = quietly(SCORES, model=model, weights=copies)
    assert_allclose(fit(SCORES), expected(SCORES), atol=1e-3)
    assert fit.target_share == pytest.approx(0.06 / (0.06 + 3 * 0.94), rel=0.3)


def test_scores_of_weight_zero_are_absent():
    is_kept = np.arange(len(SCORES)) % 1000 == 0
    fit = quietly(np.where(is_kept, SCORES, np.nan), weights=is_kept / 7)
    assert_allclose(fit(SCORES), quietly(SCORES[is_kept])(SCORES), atol=1e-3)
    assert "100 scores are too few" in fit.doubts[-1]


@pytest.mark.parametrize("sentinel", [-999, np.finfo("f4").min])
def test_a_few_low_sentinels_change_nothing_and_high_ones_are_named(sentinel):
    scores = SCORES[::5]
    with warnings.catch_warnings(action="error"):
        low = fit_unsupervised(np.r_[scores, [sentinel] * 20])
    high = quietly(np.r_[scores, [-sentinel] * 20])
    assert_allclose(low(scores), fit_unsupervised(scores)(scores))
    assert (high.slope, high.offset) == (low.slope, low.offset)
    assert high.doubts[0].startswith(f"20 score(s) far from the rest ({-sentinel:.4g})")


def test_the_papers_chain_is_each_model_from_the_one_before(monkeypatch):
    fits, original = [], _unsupervised.fit

    def spy(family, histogram, start, share):
        fits.append((family, start, original(family, histogram, start, share)))
        return fits[-1][2]

    monkeypatch.setattr(_unsupervised, "fit", spy)
    result = quietly(SCORES[::5], model="nig", init="chain")
    families, starts, found = zip(*fits, strict=True)
    assert families == tuple(FAMILIES[name] for name in ("cmlnig-s", "cmlnig-a", "nig"))
    assert starts[0][0].std == starts[0][1].std
    assert starts[1:] == (found[0].pair, found[1].pair)
    assert result.target_share == found[2].share
    with pytest.raises(ValueError, match="'chain' with one of the paper's models"):
        fit_unsupervised(SCORES, init="chain")


@pytest.mark.parametrize(
    ("model", "start"),
    [
        ("auto", fit_logistic),
        ("cmlnig-a", fit_logistic),
        ("cmlg", fit_supervised),
        ("nig", fit_supervised),
    ],
)
def test_a_start_from_a_supervised_fit(model, start):
    scores, labels, llrs = draw("cmlg", 100_000, 0.06)
    fit = quietly(scores, model=model, init=start(*draw("cmlg", 2000, 0.5, seed=1)[:2]))
    assert cllr(fit(scores), labels) < cllr(llrs, labels) + 0.02


@pytest.mark.parametrize("model", ["auto", "cmlnig-a"])
def test_semi_supervised(model):
    scores, labels, llrs = draw("cmlg", 50_000, 0.02)
    fit = fit_semi_supervised(*draw("cmlg", 100, 0.5, seed=1)[:2], scores, model=model)
    assert fit.target_share == pytest.approx(0.02, rel=0.2)
    assert cllr(fit(scores), labels) < cllr(llrs, labels) + 0.015


def test_labels_that_contradict_the_fit_are_a_doubt():
    known, labels, _ = draw("cmlnig-a", 100, 0.5, seed=1)
    with pytest.warns(UnreliableCalibrationWarning, match="on the labelled scores"):
        fit = fit_semi_supervised(known / 10 - 3, labels, SCORES)
    assert not fit.reliable
    assert not fit(SCORES).any()


DOUBTFUL = {
    "no targets": RNG.normal(size=50_000),
    "no targets, skewed": RNG.gumbel(size=50_000),
    "no targets, heavy tails": RNG.standard_t(5, 50_000),
    "uniform": RNG.random(50_000),
    "a weak system": RNG.normal(1.0 * LABELS),
    "distances": -RNG.normal(5.0 * LABELS),
    "five targets": RNG.normal(7.0 * (np.arange(5000) < 5)),
    "few scores": RNG.normal(6.0 * (np.arange(60) < 30)),
    "two scores": np.array([0.0, 1.0]),
    "decisions": 1.0 * LABELS,
    "probabilities": expit(RNG.normal(6.0 * LABELS - 1, 6)),
    "failed trials": np.r_[RNG.normal(5.0 * LABELS), np.full(500, -999)],
}
TRUE_LABELS = {
    **dict.fromkeys(["a weak system", "distances", "decisions", "probabilities"], LABELS),
    "five targets": np.arange(5000) < 5,
    "few scores": np.arange(60) < 30,
    "failed trials": np.r_[LABELS, np.arange(500) < 30],
}


@pytest.mark.parametrize(
    ("name", "model"),
    [*((name, "auto") for name in DOUBTFUL), ("no targets", "cmlnig-a"), ("two scores", "nig")],
)
def test_doubtful_scores_are_flagged(name, model):
    with pytest.warns(UnreliableCalibrationWarning) as caught:
        fit = fit_unsupervised(DOUBTFUL[name], model=model)
    assert not fit.reliable
    assert all(doubt in str(caught[-1].message) and doubt in repr(fit) for doubt in fit.doubts)
    assert caught[-1].filename == __file__
    llrs = fit(DOUBTFUL[name])
    assert np.isfinite(llrs).all()
    if model != "auto":
        assert_allclose(
            llrs, fit.target.logpdf(DOUBTFUL[name]) - fit.nontarget.logpdf(DOUBTFUL[name])
        )
        return
    assert np.all(np.diff(llrs[DOUBTFUL[name].argsort()]) >= -1e-12)
    if name in TRUE_LABELS:
        assert cllr(llrs, TRUE_LABELS[name]) < 1.02
    else:
        # The system may be useless, and its targets score as this list does.
        assert cllr(np.r_[llrs, llrs], np.arange(2 * len(llrs)) < len(llrs)) < 1.05


def test_noise_gives_no_evidence_and_says_so(tmp_path):
    with pytest.warns(UnreliableCalibrationWarning, match="to a confidence of 0.00"):
        io.save(tmp_path / "fit.npz", fit_unsupervised(DOUBTFUL["no targets"]))
    fit = io.load(tmp_path / "fit.npz")
    assert fit([-np.inf, -3, 0, 9, np.inf]).tolist() == [0] * 5
    assert "confidence=0," in repr(fit)


def test_the_ranks_weigh_as_much_as_the_confidence(tmp_path):
    scores = DOUBTFUL["five targets"]
    io.save(tmp_path / "fit.npz", quietly(scores))
    fit, x = io.load(tmp_path / "fit.npz"), np.linspace(-3, 2, 11)
    assert 0.1 < fit.confidence < 0.9
    ratios = beta.pdf((scores >= x[:, None]).mean(axis=1), 0.3, 1)
    expected = np.log(1 - fit.confidence + fit.confidence * ratios)
    assert_allclose(np.interp(x, *fit.fallback), expected, atol=0.03)


def test_scores_that_look_like_distances_give_no_evidence():
    with pytest.warns(UnreliableCalibrationWarning, match="negate them.*towards 0"):
        fit = fit_unsupervised(np.random.default_rng(0).normal(-5.0 * (np.arange(5000) < 1200)))
    assert fit([-np.inf, -3, 0, 9, np.inf]).tolist() == [0] * 5


@pytest.mark.parametrize("confidence", [0.01, 0.5, 0.99])
@pytest.mark.parametrize("power", [1, 0.3])
def test_shrinking_mixes_each_class_with_its_fallback(confidence, power):
    """Releases that saved no fallback shrank as a power of 1 does."""
    x, densities = np.linspace(-6, 9, 200), (Gaussian(3, 1), Gaussian(0, 1))
    ratios = beta.pdf(0.1 * norm.sf(x, 3) + 0.9 * norm.sf(x), power, 1)
    fallback = {} if power == 1 else {"fallback": [x, np.log(ratios)]}
    fit = UnsupervisedCalibration(
        "auto", *densities, [0], True, True, 0.1, ("a doubt",), confidence=confidence, **fallback
    )
    target, nontarget = norm.pdf(x, 3), norm.pdf(x)
    rest = (1 - confidence) * (0.1 * target + 0.9 * nontarget)
    expected = (confidence * target + rest * ratios) / (confidence * nontarget + rest)
    assert_allclose(np.exp(fit(x)), expected)


@pytest.mark.parametrize(("sentinel", "share"), [(-999, 0.3), (999, 0.3), (-999, 0.9)])
def test_many_sentinels_get_weak_llrs(sentinel, share):
    rng = np.random.default_rng(0)
    scores = np.where(rng.random(20_000) < share, sentinel, rng.normal(6.0 * LABELS[::5]))
    fit = quietly(scores)
    assert abs(fit(sentinel)) <= -np.log(share) + 0.05
    assert cllr(fit(scores), LABELS[::5]) < 1


def test_labels_give_evidence_where_the_unlabelled_scores_show_none():
    rng, labels = np.random.default_rng(0), np.arange(400) < 200
    unlabelled = rng.normal(1.5 * (np.arange(10_000) < 100))
    with pytest.warns(UnreliableCalibrationWarning, match="stands clear"):
        fit = fit_semi_supervised(rng.normal(1.5 * labels), labels, unlabelled)
    scores = rng.normal(1.5 * LABELS)
    assert cllr(fit(scores), LABELS) < cllr(1.5 * (scores - 0.75), LABELS) + 0.02


def test_plain_maximum_likelihood_is_flagged_where_it_fails(data):
    scores, labels = score_sets.read_set(data, "vox1o_plda")
    unlabelled = score_sets.draw(scores, labels, 0.015, seed=0)[0]
    fits = [quietly(unlabelled, model=model) for model in ("cmlg", "nig")]
    failed = [fit for fit in fits if cllr(fit(scores), labels) > 0.5]
    assert failed
    assert not any(fit.reliable for fit in failed)


def test_a_map_that_turns_back_past_the_scores_is_a_doubt(data):
    scores, labels = score_sets.read_set(data, "sasv_cosine_dev")
    unlabelled = score_sets.draw(scores, labels, 0.004, seed=21)[0]
    with pytest.warns(UnreliableCalibrationWarning, match="turns back"):
        fit = fit_unsupervised(unlabelled, model="nig")
    with pytest.warns(UnreliableCalibrationWarning, match="turns over"):
        assert fit(unlabelled.max()) > 0 > fit(scores[labels].max())


# The benchmark runs every set at every share. These hold one of each kind of outcome.
@pytest.mark.parametrize(
    ("name", "column", "share", "limit"),
    [
        ("sre08_tno", "score", 0.5, 0.015),
        ("evalita09_ru", "score", 0.5, 0.02),
        ("evalita09_ru", "score", 0.06, 0.015),
        ("vox1o_plda", "score", 0.06, 0.015),
        ("vox1o_cosine", "score", 0.015, 0.015),
        ("sasv_cosine_eval", "score", 0.004, 0.015),
        ("asvspoof19_la_plda_eval", "score", 0.004, 0.015),
        ("lfw_insightface", "score", 0.06, 0.08),
        ("bssr1", "score_finger_right", 0.015, 0.05),
        ("pyeer_exp2", "score", 0.06, 0.15),
    ],
)
def test_auto_is_right_and_reliable_on_real_scores(data, name, column, share, limit):
    fit = fit_unsupervised(score_sets.draw(*score_sets.read_set(data, name, column), share, 0)[0])
    assert fit.reliable
    assert score_sets.excess(fit, data, name, column) < limit


@pytest.mark.parametrize(
    ("name", "column", "share", "doubt"),
    [
        ("reddots_gmm", "score", 0, "own tail"),
        ("evalita09_ru", "score", 0, "own tail"),
        ("sre08_tno", "score", 0, "no group"),
        ("tinyvox_resnet", "score", 0.015, "no group"),
        ("vox1o_ivector_cosine", "score", 0.004, "only about"),
        ("upc_neural", "score", 0.5, "pile up"),
        ("vox1o_ivector_cosine", "score", 0.5, "own tail"),
        ("reddots_gmm", "score", 0.5, "own tail"),
        ("bssr1", "score_face_g", 0, "may be conditions"),
        ("bssr1", "score_face_g", 0.015, "more than two groups"),
        ("bssr1", "score_finger_right", 0.004, "differ by a factor"),
    ],
)
def test_auto_is_doubted_and_cautious_on_hard_real_scores(data, name, column, share, doubt):
    fit = quietly(score_sets.draw(*score_sets.read_set(data, name, column), share, 0)[0])
    assert doubt in fit.doubts[0]
    scores, labels = score_sets.read_set(data, name, column)
    assert cllr(fit(scores), labels) < 1.02


@pytest.mark.parametrize("name", ["rsr2015_male", "vox1h_34v2"])
def test_a_doubt_costs_little_where_the_targets_show(data, name):
    fit = quietly(score_sets.draw(*score_sets.read_set(data, name), 0.5, 0)[0])
    assert not fit.reliable
    assert score_sets.excess(fit, data, name) < 0.15


def test_two_groups_that_may_be_conditions_get_weak_llrs():
    scores = np.random.default_rng(0).normal(10.0 * (np.arange(5000) < 2500))
    fit = quietly(scores)
    assert "may be conditions" in fit.doubts[0]
    assert abs(fit([0, 10])).max() < np.log(5)


def test_the_benchmark_measures_the_map_that_the_fit_returns(data):
    key = "vox1o_ivector_cosine", "score"
    candidates, failures = calibration_quality.read_draw(data, *key, 0.015, 23)
    scores = score_sets.draw(*score_sets.read_set(data, *key), 0.015, 23)[0]
    fit = fit_unsupervised(scores)
    measured = calibration_quality.maps_of(candidates, failures, judge(candidates))[1]
    assert_allclose(measured(scores), fit(scores), atol=1e-6)
    # These targets are wide and show no dip, and the ensemble's own slope costs over 0.2.
    assert score_sets.excess(fit, data, *key) < 0.15
