"""Confidence intervals that respect the dependence between one speaker's trials."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from voxlr._parallel import progress_bar
from voxlr._validation import Array, Seed, as_ids, check_count, check_probability
from voxlr.metrics._costs import DetectionCost
from voxlr.metrics._figures import TITLES, Evaluation, evaluate_roc, heading, show
from voxlr.metrics._roc import Roc


@dataclass(frozen=True, repr=False)
class ConfidenceIntervals:
    """Every metric with its percentile interval: ``low.eer`` to ``high.eer``, and so on."""

    estimate: Evaluation
    low: Evaluation
    high: Evaluation
    confidence: float
    n_speakers: int

    def __repr__(self) -> str:
        method = f"{100 * self.confidence:g} % intervals, resampling {self.n_speakers} speakers"
        rows = [
            f"{title:<14}{show(self.estimate, name):<9}"
            f"[{show(self.low, name)}, {show(self.high, name)}]"
            for name, title in TITLES.items()
        ]
        return "\n".join([heading(self.estimate), method, *rows])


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
    rng: Seed = None,
    progress: bool = False,
) -> ConfidenceIntervals:
    """Confidence intervals for the metrics of `evaluate`, by resampling whole speakers.

    Trials of one speaker succeed and fail together, so resampling single trials would give
    intervals that are too narrow.

    Parameters
    ----------
    scores, labels : (trials,)
    speakers : (trials,)
        The enrolled speaker of each trial. A trial counts as often as its speaker is drawn.
    test_speakers : (trials,), optional
        The speaker on the test side. If given, a trial between two speakers counts the product of
        their draws, which also covers the dependence through that side.
    n_resamples, confidence
        Resamples that lack one of the classes are drawn again.
    p_target, c_miss, c_fa, normalize
        As for `min_dcf`.

    Examples
    --------
    >>> labels = np.arange(400) % 2 == 0
    >>> scores = np.random.default_rng(0).normal(3 * labels)
    >>> result = bootstrap(scores, labels, np.arange(400) // 20, n_resamples=100, rng=0)
    >>> result.low.eer < result.estimate.eer < result.high.eer
    True
    """
    check_count(n_resamples, "n_resamples", minimum=20)
    check_probability(confidence, "confidence")
    cost = DetectionCost(p_target, c_miss, c_fa, normalize)
    roc = Roc.of(scores, labels)
    values, is_target = np.asarray(scores, dtype=float), np.asarray(labels, dtype=bool)

    enrolled = as_ids(speakers, "speakers", len(values), "scores")
    tested = enrolled
    if test_speakers is not None:
        tested = as_ids(test_speakers, "test_speakers", len(values), "scores")
    names, codes = np.unique([enrolled, tested], return_inverse=True)
    codes = codes.reshape(2, -1)
    if np.any(codes[0, is_target] != codes[1, is_target]):
        raise ValueError(
            "speakers and test_speakers differ on a target trial; name a speaker alike in both"
        )
    if len(np.unique(codes[0])) < 2:
        raise ValueError("speakers names one speaker; resampling needs trials of several")
    order = np.argsort(values)
    target_pairs = codes[:, order[is_target[order]]]
    nontarget_pairs = codes[:, order[~is_target[order]]]

    generator = np.random.default_rng(rng)
    samples: list[list[float]] = []
    with progress_bar(progress, "bootstrap", n_resamples, unit="resample") as bar:
        while len(samples) < n_resamples:
            draws = generator.multinomial(len(names), np.full(len(names), 1 / len(names)))
            targets = roc.targets.repeat(_copies(target_pairs, draws))
            nontargets = roc.nontargets.repeat(_copies(nontarget_pairs, draws))
            if len(targets) and len(nontargets):
                result = evaluate_roc(Roc(targets, nontargets), cost)
                samples.append([getattr(result, name) for name in TITLES])
                bar.update()

    estimate = evaluate_roc(roc, cost)
    # Order statistics, because interpolation is undefined where Cllr is infinite.
    ends = np.quantile(samples, [0.5 - confidence / 2, 0.5 + confidence / 2], 0, method="nearest")
    low, high = (replace(estimate, **dict(zip(TITLES, end, strict=True))) for end in ends.tolist())
    return ConfidenceIntervals(estimate, low, high, confidence, len(names))


def _copies(pairs: Array, draws: Array) -> Array:
    enrolled, tested = pairs
    return draws[enrolled] * np.where(enrolled == tested, 1, draws[tested])
