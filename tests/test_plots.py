import matplotlib.pyplot as plt
import numpy as np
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


@pytest.mark.parametrize("plot", [plots.det, plots.bayes_error, plots.cross_entropy, plots.tippett])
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
