"""Confidence intervals that respect the dependence between one speaker's trials."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from voxlr._core import Array, Seed, check_count, check_probability, progress_bar, special, warn
from voxlr._stats import Base, Labelled, Ranked, TrialSpeakers, as_llrs, percentiles
from voxlr.metrics._costs import DetectionCost
from voxlr.metrics._evaluation import TITLES, Evaluation, evaluate_roc, heading, show
from voxlr.metrics._roc import Roc


@dataclass(frozen=True, repr=False)
class ConfidenceIntervals:
    """Every metric with its percentile interval: ``low.eer`` to ``high.eer``, and so on.

    Attributes
    ----------
    estimate : Evaluation
        The metrics of the trials as given.
    low, high : Evaluation
        The ends of each metric's interval.
    confidence : float
        The intervals' coverage, as a fraction.
    n_speakers : int
        The number of speakers that were resampled.
    doubts : tuple of str
        Each reason why the intervals may be too narrow, with what to do.

    See Also
    --------
    bootstrap : Computes it.
    """

    estimate: Evaluation
    low: Evaluation
    high: Evaluation
    confidence: float
    n_speakers: int
    doubts: tuple[str, ...] = ()

    def __repr__(self) -> str:
        rows = [f"{title:<14}{self._row(name)}" for name, title in TITLES.items()]
        doubts = [f"  - {doubt}" for doubt in self.doubts]
        return "\n".join([heading(self.estimate), self._method(), *rows, *doubts])

    def _method(self) -> str:
        return f"{100 * self.confidence:g} % intervals, resampling {self.n_speakers} speakers"

    def _row(self, name: str) -> str:
        return f"{show(self.estimate, name):<9}[{show(self.low, name)}, {show(self.high, name)}]"


@dataclass(frozen=True, repr=False)
class Comparison(ConfidenceIntervals):
    """One system's metrics less another's, with paired intervals. Below 0, the first is better.

    Attributes
    ----------
    estimate : Evaluation
        Each metric's difference on the trials as given.
    low, high : Evaluation
        The ends of each difference's interval. If 0 lies outside, the systems differ.
    confidence : float
        The intervals' coverage, as a fraction.
    n_speakers : int
        The number of speakers that were resampled.
    doubts : tuple of str
        Each reason why the intervals may be too narrow, with what to do.
    p_values : dict of str to float
        For each metric by name, the two-sided p-value of "no difference".

    See Also
    --------
    compare_systems : Computes it.
    """

    p_values: dict[str, float] = field(default_factory=dict)

    def _method(self) -> str:
        return f"First less second, with {super()._method()}"

    def _row(self, name: str) -> str:
        return f"{super()._row(name):<30}p = {self.p_values[name]:.3f}"


def bootstrap(
    scores: ArrayLike,
    labels: ArrayLike,
    speakers: ArrayLike,
    *,
    test_speakers: ArrayLike | None = None,
    n_resamples: int = 1000,
    confidence: float = 0.95,
    p_target: float = 0.01,
    c_miss: float = 1,
    c_fa: float = 1,
    normalize: bool = True,
    weights: ArrayLike | None = None,
    base: Base = "e",
    rng: Seed = None,
    progress: bool = False,
) -> ConfidenceIntervals:
    """Confidence intervals for the metrics of `evaluate`, by resampling whole speakers.

    Trials of one speaker succeed and fail together, so resampling single trials would give
    intervals that are too narrow. Under 20 speakers, or classes that do not overlap, give such
    intervals too: the result then lists its `doubts`, and warns.

    Parameters
    ----------
    scores : (trials,) array_like
        Higher for a target. The actual DCF and Cllr read them as LLRs, in `base`.
    labels : (trials,) array_like of bool
        True for a target.
    speakers : (trials,) array_like
        The enrolled speaker of each trial. A trial counts as often as its speaker is drawn.
    test_speakers : (trials,) array_like, optional
        The speaker on the test side. If given, a trial between two speakers counts the product of
        their draws, which covers the dependence through that side too, and errs on the wide side.
    n_resamples : int
        How often the speakers are drawn. A draw that lacks one of the classes is repeated.
    confidence : float
        The intervals' coverage, as a fraction.
    p_target : float
        The prior probability of a target.
    c_miss, c_fa : float
        The costs of a miss and of a false alarm.
    normalize : bool
        Divide the DCF by the cost of the better fixed decision, so that 1 is useless.
    weights : (trials,) array_like, optional
        Each trial's weight within its class. A whole number counts as that many copies.
    base : {"e", 10}
        The base of the LLRs' logarithm.
    rng : int or numpy.random.Generator, optional
        The source of the draws.
    progress : bool
        Show a progress bar.

    Returns
    -------
    ConfidenceIntervals
        Each metric with its percentile interval. It prints as a table.

    See Also
    --------
    compare_systems : Intervals for the difference between two systems.
    voxlr.calibration.llr_interval : An interval for one LLR.

    References
    ----------
    Poh, N. and Bengio, S. (2007). Estimating the confidence interval of expected performance curve
    in biometric authentication using joint bootstrap. ICASSP.

    Examples
    --------
    >>> labels = np.arange(400) % 2 == 0
    >>> scores = np.random.default_rng(0).normal(3 * labels)
    >>> result = bootstrap(scores, labels, np.arange(400) // 20, n_resamples=100, rng=0)
    >>> result.low.eer < result.estimate.eer < result.high.eer
    True
    """
    check_probability(confidence, "confidence")
    cost = DetectionCost(p_target, c_miss, c_fa, normalize)
    trials = as_llrs(scores, labels, weights, base, "scores")
    estimate = evaluate_roc(Roc.checked(trials), cost)
    people = TrialSpeakers.of(trials, speakers, test_speakers, "speakers")
    (samples,) = _resample([trials], people, cost, n_resamples, rng, progress)
    low, high = (_with_figures(estimate, end) for end in percentiles(samples, confidence))
    doubts = _doubts(people, [samples], confidence)
    return ConfidenceIntervals(estimate, low, high, confidence, len(people.names), doubts)


def compare_systems(
    first: ArrayLike,
    second: ArrayLike,
    labels: ArrayLike,
    speakers: ArrayLike,
    *,
    test_speakers: ArrayLike | None = None,
    n_resamples: int = 1000,
    confidence: float = 0.95,
    p_target: float = 0.01,
    c_miss: float = 1,
    c_fa: float = 1,
    normalize: bool = True,
    weights: ArrayLike | None = None,
    base: Base = "e",
    rng: Seed = None,
    progress: bool = False,
) -> Comparison:
    """A paired test of two systems on the same trials, by resampling whole speakers.

    Both systems meet the same draws, so what makes a speaker hard for both cancels. It can tell
    apart systems whose own intervals overlap. The percentiles are expanded for the number of
    speakers (Hesterberg, 2015).

    Parameters
    ----------
    first, second : (trials,) array_like
        Each system's scores. The actual DCF and Cllr read them as LLRs, in `base`.
    labels : (trials,) array_like of bool
        True for a target.
    speakers : (trials,) array_like
        The enrolled speaker of each trial. A trial counts as often as its speaker is drawn.
    test_speakers : (trials,) array_like, optional
        The speaker on the test side. If given, a trial between two speakers counts the product of
        their draws, which covers the dependence through that side too, and errs on the wide side.
    n_resamples : int
        How often the speakers are drawn. A draw that lacks one of the classes is repeated.
    confidence : float
        The intervals' coverage, as a fraction.
    p_target : float
        The prior probability of a target.
    c_miss, c_fa : float
        The costs of a miss and of a false alarm.
    normalize : bool
        Divide the DCF by the cost of the better fixed decision, so that 1 is useless.
    weights : (trials,) array_like, optional
        Each trial's weight within its class. A whole number counts as that many copies.
    base : {"e", 10}
        The base of the LLRs' logarithm.
    rng : int or numpy.random.Generator, optional
        The source of the draws.
    progress : bool
        Show a progress bar.

    Returns
    -------
    Comparison
        Each metric of `first` less that of `second`, with its interval and p-value.

    See Also
    --------
    bootstrap : Intervals for one system.

    References
    ----------
    Bisani, M. and Ney, H. (2004). Bootstrap estimates for confidence intervals in ASR performance
    evaluation. ICASSP.

    Hesterberg, T. (2015). What teachers should know about the bootstrap. The American Statistician
    69.

    Examples
    --------
    >>> labels = np.arange(2000) % 2 == 0
    >>> noise = np.random.default_rng(0).normal(size=2000)
    >>> systems = 3 * labels + noise, 2 * labels + noise
    >>> compare_systems(*systems, labels, np.arange(2000) // 50, n_resamples=100).high.eer < 0
    True
    """
    check_probability(confidence, "confidence")
    cost = DetectionCost(p_target, c_miss, c_fa, normalize)
    systems = [
        as_llrs(scores, labels, weights, base, name)
        for name, scores in (("first", first), ("second", second))
    ]
    one, other = (evaluate_roc(Roc.checked(trials), cost) for trials in systems)
    people = TrialSpeakers.of(systems[0], speakers, test_speakers, "speakers")
    samples = _resample(systems, people, cost, n_resamples, rng, progress)
    differences = _difference(*samples)
    # Percentiles treat the speakers' spread as known and as measured. Student's t does neither.
    freedom = max(people.fewest - 1, 1)
    stretch = np.sqrt(1 + 1 / freedom)
    expanded = 2 * special.ndtr(stretch * special.stdtrit(freedom, 0.5 + confidence / 2)) - 1
    low, high = (_with_figures(one, end) for end in percentiles(differences, expanded))
    tails = np.minimum((differences <= 0).sum(axis=0), (differences >= 0).sum(axis=0))
    deviates = special.ndtri(np.minimum((tails + 1) / (n_resamples + 1), 0.5))
    p_values = 2 * special.stdtr(freedom, deviates / stretch)
    return Comparison(
        _with_figures(one, _difference(_figures(one), _figures(other))),
        low,
        high,
        confidence,
        len(people.names),
        _doubts(people, samples, confidence),
        dict(zip(TITLES, p_values.tolist(), strict=True)),
    )


def _resample(
    systems: Sequence[Labelled],
    people: TrialSpeakers,
    cost: DetectionCost,
    n_resamples: int,
    rng: Seed,
    progress: bool,
) -> Array:
    """The figures under each draw of the speakers, (systems, resamples, figures)."""
    check_count(n_resamples, "n_resamples", minimum=20)
    orders = [trials.scores.argsort() for trials in systems]
    classes = [(order[people.labels[order]], order[~people.labels[order]]) for order in orders]

    def ranked(trials: Labelled, rows: Array, copies: Array) -> Ranked:
        if trials.weights is None:
            return Ranked(trials.scores[rows].repeat(copies[rows]))
        rows = rows[copies[rows] > 0]
        return Ranked(trials.scores[rows], trials.weights[rows] * copies[rows])

    samples = np.empty((len(systems), n_resamples, len(TITLES)))
    with progress_bar(progress, "bootstrap", n_resamples, unit="resample") as bar:
        for index, copies in enumerate(islice(people.resamples(rng), n_resamples)):
            for figures, trials, sides in zip(samples, systems, classes, strict=True):
                roc = Roc(*(ranked(trials, rows, copies) for rows in sides))
                figures[index] = _figures(evaluate_roc(roc, cost))
            bar.update()
    return samples


def _doubts(people: TrialSpeakers, systems: Iterable[Array], confidence: float) -> tuple[str, ...]:
    """Why the intervals of these resampled figures may be too narrow. It warns of them too."""
    doubts = people.doubts()
    if any(percentiles(samples[:, 0], confidence)[1] == 0 for samples in systems):
        # The highest share of speakers with errors that could have left all of these without any.
        unseen = 1 - (1 - confidence) ** (1 / people.fewest)
        doubts.append(
            "the classes are separable, so resampling finds no errors and cannot bound them: up "
            f"to {100 * unseen:.2g} % of speakers could still have some; add speakers or harder "
            "trials"
        )
    if doubts:
        warn("do not trust these intervals: " + ". Also, ".join(doubts))
    return tuple(doubts)


def _difference(first: Array, second: Array) -> Array:
    """``first - second``, and 0 where both are infinite."""
    return np.subtract(first, second, out=np.zeros_like(first), where=first != second)


def _figures(result: Evaluation) -> Array:
    return np.array([getattr(result, name) for name in TITLES])


def _with_figures(result: Evaluation, figures: Array) -> Evaluation:
    return replace(result, **dict(zip(TITLES, figures.tolist(), strict=True)))
