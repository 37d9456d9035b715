from io import BytesIO
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

from voxlr import calibration, metrics, plots

LABELS = np.arange(20_000) < 5000
LLRS = np.random.default_rng(0).normal(np.where(LABELS, 8, -8), 4)


@pytest.fixture
def ax():
    yield plt.subplots()[1]
    plt.close("all")


def line(ax, label):
    return next(line for line in ax.get_lines() if line.get_label() == label).get_data()


@pytest.mark.parametrize(
    "plot", [plots.det, plots.bayes_error, plots.cross_entropy, plots.tippett, plots.pav]
)
def test_a_plot_takes_and_returns_axes_and_survives_extremes(plot, ax):
    assert plot([-np.inf, 0, 0, np.inf], [0, 0, 1, 1], ax=ax, label="a", linewidth=3) is ax
    ax.figure.canvas.draw()
    assert plot(LLRS, LABELS) is not ax


def test_det_has_normal_deviate_axes_and_marks_the_minimum_cost(ax):
    curve, circle = plots.det(LLRS, LABELS, c_miss=10, ax=ax).get_lines()
    assert_allclose(ax.xaxis.get_transform().transform([2.5, 50]), norm.ppf([0.025, 0.5]))
    p_fa, p_miss = np.divide(curve.get_data(), 100)
    assert np.interp(0, p_miss - p_fa, p_miss) == pytest.approx(norm.cdf(-2), abs=0.003)
    cost = circle.get_xydata()[0] @ [0.99, 0.1] / 100
    assert cost == pytest.approx(metrics.min_dcf(LLRS, LABELS, c_miss=10, normalize=False))


def test_cost_curves_pass_through_the_metrics(ax):
    plots.bayes_error(LLRS + 2, LABELS, ax=ax)
    for label, metric in (("actual", metrics.act_dcf), ("minimum", metrics.min_dcf)):
        assert np.interp(0, *line(ax, label)) == pytest.approx(
            metric(LLRS + 2, LABELS, p_target=0.5)
        )
    other = plots.cross_entropy(LLRS + 2, LABELS)
    for label, metric in (("actual", metrics.cllr), ("minimum", metrics.min_cllr)):
        assert np.interp(0, *line(other, label)) == pytest.approx(metric(LLRS + 2, LABELS))


def test_tippett_is_in_log10(ax):
    plots.tippett(LLRS, LABELS, ax=ax)
    for label, rows in (("targets", LABELS), ("non-targets", ~LABELS)):
        expected = np.mean(LLRS[rows] >= np.log(10))
        assert np.interp(1, *line(ax, label)) == pytest.approx(expected, abs=0.002)


def test_densities_are_weighted_by_the_share_only_without_labels(ax):
    fit = calibration.fit_unsupervised(LLRS)
    for axes, area in (
        (plots.densities(fit, LLRS, ax=ax), 0.25),
        (plots.densities(fit, LLRS, LABELS), 1),
    ):
        assert np.trapezoid(*line(axes, "targets, fitted")[::-1]) == pytest.approx(area, abs=0.01)
    with pytest.raises(ValueError, match="has no densities"):
        plots.densities(calibration.fit_logistic(LLRS, LABELS), LLRS)


def in_frame(ax, points):
    (low, high), points = ax.get_xlim(), np.asarray(points)
    return np.all((low < points) & (points < high))


def test_det_fits_its_axes_to_every_curve(ax):
    strong, weak = LLRS + 4 * LABELS, LLRS - 15 * LABELS
    plots.det(strong, LABELS, p_target=0.5, ax=ax)
    assert ax.get_xlim()[0] < 0.05
    plots.det(weak, LABELS, p_target=0.45, ax=ax)
    assert in_frame(ax, [100 * metrics.eer(scores, LABELS) for scores in (strong, weak)])
    assert all(in_frame(ax, circle.get_xydata()) for circle in ax.get_lines()[1::2])


@pytest.mark.parametrize(("gap", "limits"), [(0, (0.05, 0.5)), (30, None)])
def test_det_never_draws_the_circle_where_it_is_not(gap, limits, ax):
    scores = LLRS + gap * LABELS
    circle = plots.det(scores, LABELS, limits=limits, ax=ax).get_lines()[1]
    cost = circle.get_xydata()[0] @ [0.99, 0.01] / 100
    assert cost == pytest.approx(metrics.min_dcf(scores, LABELS, normalize=False))
    assert circle.get_clip_on()
    assert not in_frame(ax, circle.get_xydata())


def test_tippetts_curves_cross_at_the_eer(ax):
    targets, nontargets = plots.tippett(LLRS, LABELS, crossing=True, ax=ax).get_lines()[:2]
    rising, falling = targets.get_ydata(), nontargets.get_ydata()
    assert np.interp(0, rising - falling, rising) == pytest.approx(norm.cdf(-2), abs=0.003)


@pytest.mark.parametrize("plot", [plots.bayes_error, plots.cross_entropy, plots.tippett, plots.pav])
def test_log10_llrs_give_the_same_curves_and_each_axis_names_its_base(plot, ax):
    natural, decimal = plot(LLRS, LABELS, ax=ax), plot(LLRS / np.log(10), LABELS, base=10)
    assert "log10" in decimal.get_xlabel()
    unit = np.log(10) if "natural log" in natural.get_xlabel() else 1
    assert unit > 1 or "log10" in natural.get_xlabel()
    expected = natural.get_lines()[1].get_xydata() / [unit, 1]
    assert_allclose(decimal.get_lines()[1].get_xydata(), expected, atol=1e-9)


@pytest.mark.parametrize("confidence", [1, 3])
def test_the_pav_plot_shows_overconfidence_as_a_flatter_line(confidence, ax):
    x, y = line(plots.pav(confidence * LLRS, LABELS, label="system", ax=ax), "system")
    assert np.polyfit(x, y, 1)[0] == pytest.approx(1 / confidence, rel=0.15)


@pytest.mark.parametrize("label", ["cost_$1_$2", r"_$\alpha$ and \$5"])
@pytest.mark.parametrize("name", ["det", "bayes_error", "cross_entropy", "tippett", "pav"])
def test_a_label_is_drawn_as_typed(ax, name, label):
    getattr(plots, name)([-2, -1, 1, 2], [False, False, True, True], label=label, ax=ax)
    for _ in "voxlr's legend", "the user's own":
        with plt.rc_context({"svg.fonttype": "none"}):
            ax.figure.savefig(image := BytesIO(), format="svg")
        drawn = ElementTree.fromstring(image.getvalue()).findall(".//*[@id='legend_1']//{*}text")
        assert label in [text.text.lstrip("\u200b").partition(":")[0] for text in drawn]
        ax.legend()


def test_turns_go_by_their_names(ax):
    turns = pd.DataFrame({"start": [0, 4], "stop": [5, 9], "speaker": ["0", "1"]})
    plots.turns(turns.assign(name=["Ann", None]), ax=ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["Ann", "1"]
