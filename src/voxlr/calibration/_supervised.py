"""Generative calibration from labelled scores."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from voxlr._validation import as_labels, as_scores, check_choice, check_probability
from voxlr._warnings import warn
from voxlr.calibration._families import FAMILIES, chain_to, gaussian_pair, is_at_edge
from voxlr.calibration._fitting import Fit, cross_entropy, fit, likeliest
from voxlr.calibration._logistic import warn_separable
from voxlr.calibration._results import GenerativeCalibration, UnreliableCalibrationWarning
from voxlr.calibration._sample import UNLABELLED, Sample, as_weights, count

_GRID_STEP = 1 / 512


def fit_supervised(
    scores: ArrayLike,
    labels: ArrayLike,
    *,
    model: str = "cmlnig-a",
    prior: float = 0.5,
    weights: ArrayLike | None = None,
) -> GenerativeCalibration:
    """Fit a density to each class, by maximising the weighted log-likelihood of eq. 19.

    Parameters
    ----------
    scores, labels : (trials,)
    model : {"cmlg", "cmlnig-s", "cmlnig-a", "nig"}
        Two Gaussians, two mirrored NIGs or two NIGs of different skew, tied so that the map is
        linear; or two free NIGs, whose map is not, and may even fall.
    prior : float
        The targets' share of the weight, rho.
    weights : (trials,), optional
        Each score's weight within its class.

    Notes
    -----
    On some scores the likelihood of "cmlnig-a" rises without a maximum towards ``|beta| = alpha``.
    The result is then the fit near that edge or the symmetric fit, whichever has the lower
    cross-entropy on these scores.

    Examples
    --------
    >>> labels = np.arange(20000) % 2 == 0
    >>> scores = np.random.default_rng(0).normal(3 * labels)
    >>> round(fit_supervised(scores, labels).slope, 1)
    3.0
    """
    check_choice(model, "model", FAMILIES)
    check_probability(prior, "prior")
    values = as_scores(scores)
    is_target = as_labels(labels, len(values))
    score_weights = as_weights(weights, len(values))
    if score_weights is not None and not score_weights.all():
        used = score_weights > 0
        values, score_weights = values[used], score_weights[used]
        is_target = as_labels(is_target[used], len(values))

    sample = count(values, is_target, score_weights, _GRID_STEP)
    classes = sample.weights[:UNLABELLED]
    classes = classes / classes.sum(axis=1, keepdims=True) * [[1 - prior], [prior]]
    sample = replace(sample, weights=np.pad(classes, ((0, 1), (0, 0))))
    check_direction(sample)
    if values.max(where=~is_target, initial=-np.inf) <= values.min(where=is_target, initial=np.inf):
        warn_separable()

    result = GenerativeCalibration(**result_fields(model, _fit_chain(model, sample), sample))
    if not result.converged:
        warn(f"the {model!r} fit did not converge; use fit_logistic", UnreliableCalibrationWarning)
    return result


def _fit_chain(model: str, sample: Sample) -> Fit:
    """Fit each model up to `model`, from the Gaussians and from the simpler model before it."""
    classes = sample.weights[:UNLABELLED]
    gaussians = gaussian_pair(sample.points, classes)
    fits: dict[str, Fit] = {}
    for name in chain_to(model):
        starts = [gaussians, *[simpler.pair for simpler in fits.values()][1:]]
        fits[name] = likeliest(fit(FAMILIES[name], sample, start) for start in starts)
    if model == "cmlnig-a" and is_at_edge(fits[model].pair):
        # The likelihood has no maximum inside the model, so it cannot choose. The LLRs' cost does.
        return min(
            (fits[model], fits["cmlnig-s"]),
            key=lambda found: cross_entropy(classes, found.llrs(sample.points), classes[1].sum()),
        )
    return fits[model]


def check_direction(sample: Sample) -> None:
    """Refuse labelled scores whose targets lie lower, for the models need a positive slope."""
    classes = sample.weights[:UNLABELLED]
    nontargets, targets = classes @ sample.points / classes.sum(axis=1)
    if targets <= nontargets:
        raise ValueError(
            "on average, targets score no higher than non-targets; if the scores are distances, "
            "negate them, and otherwise check the labels and remove extreme scores"
        )


def result_fields(model: str, found: Fit, sample: Sample) -> dict[str, Any]:
    """The fields of a `GenerativeCalibration`, in the scores' units. Warn if its map falls."""
    nontarget, target = (density.rescaled(sample.unit, sample.centre) for density in found.pair)
    low, high = np.arcsinh(sample.points[[0, -1]])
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
        "history": found.history - np.log(sample.unit),
        "converged": found.converged,
        "monotonic": monotonic,
    }
