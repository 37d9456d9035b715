"""Generative calibration from labelled scores."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from voxlr._core import check_choice, check_probability, special, warn
from voxlr._stats import as_labelled
from voxlr.calibration._families import FAMILIES, Pinned, chain_to, gaussian_pair, is_at_edge
from voxlr.calibration._fitting import Fit, cross_entropy, fit, likeliest
from voxlr.calibration._histogram import UNLABELLED, Histogram, count
from voxlr.calibration._logistic import warn_separable
from voxlr.calibration._newton import ClassScores, solve
from voxlr.calibration._results import GenerativeCalibration, UnreliableCalibrationWarning
from voxlr.calibration._sentinels import without_sentinels

_GRID_STEP = 1 / 512
# Bits of Cllr over logistic regression's. A curved map is there to beat it; a line may trail it.
_MAX_CURVED_EXCESS, _MAX_LINEAR_EXCESS = 0.05, 0.15


def fit_supervised(
    scores: ArrayLike,
    labels: ArrayLike,
    *,
    model: str = "cmlnig-a",
    prior: float = 0.5,
    weights: ArrayLike | None = None,
) -> GenerativeCalibration:
    """Fit a density to each class, by maximising the weighted log-likelihood of eq. 19.

    Sentinels of failed trials, such as -999, are left out. Those on the wrong side draw a warning.

    Parameters
    ----------
    scores : (trials,) array_like
        Higher for a target.
    labels : (trials,) array_like of bool
        True for a target.
    model : {"cmlg", "cmlnig-s", "cmlnig-a", "nig"}
        Two Gaussians, two mirrored NIGs or two NIGs of different skew, tied so that the map is
        linear; or two free NIGs, whose map is not, and may even fall.
    prior : float
        The targets' share of the weight, rho.
    weights : (trials,) array_like, optional
        Each trial's weight within its class. A whole number counts as that many copies.

    Returns
    -------
    GenerativeCalibration
        Call it on scores to get LLRs. Its `model` names what it is: see the notes.

    See Also
    --------
    fit_logistic : Assumes nothing of the scores' shape.
    fit_unsupervised : The same models without labels.

    Notes
    -----
    On some scores the likelihood of "cmlnig-a" rises without a maximum towards ``|beta| = alpha``.
    The result is then the fit near that edge or the "cmlnig-s" fit, whichever has the lower
    cross-entropy on these scores.

    If "nig" is over 0.05 bits worse than logistic regression on these scores, it warns, and the
    result is "logistic": that regression's line, with the tied NIGs that best fit under it. A
    linear model that is over 0.15 bits worse only warns.

    References
    ----------
    Cumani, S. (2019). Normal variance-mean mixtures for unsupervised score calibration.
    Interspeech.

    Examples
    --------
    >>> labels = np.arange(20000) % 2 == 0
    >>> scores = np.random.default_rng(0).normal(3 * labels)
    >>> round(fit_supervised(scores, labels).slope, 1)
    3.0
    """
    check_choice(model, "model", FAMILIES)
    check_probability(prior, "prior")
    trials = without_sentinels(as_labelled(scores, labels, weights))
    values, is_target = trials.scores, trials.labels
    histogram = count(values, is_target, trials.weights, _GRID_STEP)
    classes = histogram.weights[:UNLABELLED]
    classes = classes / classes.sum(axis=1, keepdims=True) * [[1 - prior], [prior]]
    histogram = replace(histogram, weights=np.pad(classes, ((0, 1), (0, 0))))
    check_direction(histogram)
    name, found = _fit_chain(model, histogram)
    if values.max(where=~is_target, initial=-np.inf) <= values.min(where=is_target, initial=np.inf):
        warn_separable()
    else:
        name, found = _check_against_logistic(name, found, histogram)

    result = GenerativeCalibration(**result_fields(name, found, histogram))
    if not result.converged:
        warn(f"the {model!r} fit did not converge; use fit_logistic", UnreliableCalibrationWarning)
    return result


def _fit_chain(model: str, histogram: Histogram) -> tuple[str, Fit]:
    """Fit each model up to `model`, from the Gaussians and from the simpler ones. Name the fit."""
    classes = histogram.weights[:UNLABELLED]
    gaussians = gaussian_pair(histogram.points, classes)
    fits: dict[str, Fit] = {}
    for name in chain_to(model):
        starts = [gaussians, *[simpler.pair for simpler in fits.values()][1:]]
        fits[name] = likeliest(fit(FAMILIES[name], histogram, start) for start in starts)
    if model == "cmlnig-a" and is_at_edge(fits[model].pair):
        # The likelihood has no maximum inside the model, so it cannot choose. The LLRs' cost does.
        costs = {
            name: cross_entropy(classes, fits[name].llrs(histogram.points), classes[1].sum())
            for name in (model, "cmlnig-s")
        }
        model = min(costs, key=costs.__getitem__)
    return model, fits[model]


def _check_against_logistic(model: str, found: Fit, histogram: Histogram) -> tuple[str, Fit]:
    """Warn of a fit that is far worse than logistic regression, and replace a curved one."""
    x, classes = histogram.points, histogram.weights[:UNLABELLED]
    prior = classes[1].sum()
    offset, slope = solve([ClassScores(x[None, w > 0], w[w > 0]) for w in classes], prior).line
    offset -= special.logit(prior)
    costs = [cross_entropy(classes, llrs) for llrs in (found.llrs(x), slope * x + offset)]
    if costs[0] - costs[1] <= (_MAX_CURVED_EXCESS if model == "nig" else _MAX_LINEAR_EXCESS):
        return model, found
    fault = (
        f"{model!r} does not suit these scores: its Cllr on them is {costs[0]:.2f}, and logistic "
        f"regression's {costs[1]:.2f}"
    )
    if model != "nig" or slope <= 0:
        warn(f"{fault}; use fit_logistic", UnreliableCalibrationWarning)
        return model, found
    warn(f"{fault}, so the result has that regression's map and model='logistic'")
    return "logistic", fit(Pinned(slope, -offset / slope), histogram, gaussian_pair(x, classes))


def check_direction(histogram: Histogram) -> None:
    """Refuse labelled scores whose targets lie lower, for the models need a positive slope."""
    classes = histogram.weights[:UNLABELLED]
    nontargets, targets = classes @ histogram.points / classes.sum(axis=1)
    if targets <= nontargets:
        raise ValueError(
            "on average, targets score no higher than non-targets; if the scores are distances, "
            "negate them, and otherwise check the labels and remove extreme scores"
        )


def result_fields(model: str, found: Fit, histogram: Histogram) -> dict[str, Any]:
    """The fields of a `GenerativeCalibration`, in the scores' units. Warn if its map falls."""
    nontarget, target = (
        density.rescaled(histogram.unit, histogram.centre) for density in found.pair
    )
    low, high = np.arcsinh(histogram.points[[0, -1]])
    grid = np.sinh(np.linspace(low, high, 2000))
    monotonic = model != "nig" or bool(np.all(np.diff(found.llrs(grid)) > -1e-9))
    if not monotonic:
        warn(
            "the map is not monotonic: over part of these scores, a higher score gets a lower LLR; "
            "use a linear model, such as 'cmlnig-a', if the order must be kept"
        )
    return {
        "model": model,
        "target": target,
        "nontarget": nontarget,
        "history": found.history - np.log(histogram.unit),
        "converged": found.converged,
        "monotonic": monotonic,
        "span": tuple((histogram.centre + histogram.unit * histogram.points[[0, -1]]).tolist()),
    }
