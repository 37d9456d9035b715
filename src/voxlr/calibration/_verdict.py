"""Which reading of a list to take, and every reason to doubt it.

The limits are empirical. The manual's page on calibration gives the data behind them.
"""

from collections.abc import Iterator

import numpy as np

from voxlr._validation import Array
from voxlr.calibration._fitting import Fit, cross_entropy
from voxlr.calibration._robust import Reading
from voxlr.calibration._sample import UNLABELLED, Sample

_LEAST_SUPPORT = 0.7
# Half the gap between the classes' mean LLRs: 3 is an EER of about 11 %, and 30 of 0.005 %.
_WEAK, _FAINT, _CLEAR, _STRONG, _UNHEARD_OF = 3, 3.7, 6.3, 8, 30
_PEAK, _DEEP_VALLEY, _LEAST_EVIDENCE = -0.1, 0.4, 5.7
_FEWEST_SHARE, _SCARCE_SHARE, _MAJORITY_SHARE = 0.002, 0.01, 0.65
_LEAST_TARGETS, _LEAST_SCORES = 15, 200
_MAX_SLOPE_RATIO, _MAX_WIDTH_RATIO, _MAX_REGRET = 3.5, 3, 0.06
_MAX_LABELLED_CLLR = 0.7
_EMPTY_STRETCH, _NEARBY = 5, 1

_LABEL = "label some trials, and use fit_logistic or fit_semi_supervised"


def choose(rare: Reading, common: Reading) -> tuple[Reading, list[str]]:
    """The reading to take, and the doubt that the other one leaves."""
    labelled = rare.sample.weights[:UNLABELLED]
    if labelled.any():
        costs = [cross_entropy(labelled, reading.llrs) for reading in (rare, common)]
        if abs(costs[0] - costs[1]) > 0.3:
            return (rare if costs[0] < costs[1] else common), []

    # Splitting one skewed or peaked class fits well too, but shows no valley between the halves.
    # The shallower the valley, the more separation it takes to make up for it.
    evidence = common.separation + 10 * common.valley
    if common.support < _LEAST_SUPPORT or common.valley < _PEAK or evidence < _LEAST_EVIDENCE:
        return rare, []
    stands_out = rare.separation > (_CLEAR if rare.valley > _DEEP_VALLEY else _STRONG)
    is_rival = rare.support >= _LEAST_SUPPORT and stands_out
    if not is_rival or not _FEWEST_SHARE < rare.share < common.share / 2:
        return common, []
    return rare if rare.valley > _DEEP_VALLEY else common, [
        f"the scores fall into more than two groups, so either {common.share:.0%} or "
        f"{rare.share:.1%} could be targets; if the list mixes conditions, fit each on its own"
    ]


def doubts_about(reading: Reading, n_scores: int, n_targets: float) -> Iterator[str]:
    """The doubts about the robust fit. `n_targets` is the number that it expects."""
    needed = _CLEAR if reading.share < _SCARCE_SHARE else _FAINT
    if n_scores < _LEAST_SCORES:
        yield f"{n_scores} scores are too few to show two classes; give thousands, or {_LABEL}"
    if reading.support < _LEAST_SUPPORT or reading.separation < _WEAK:
        yield (
            "no group of high scores stands clear of the rest, so the list may hold no targets or "
            f"the system may be weak; if the scores are distances, negate them, or else {_LABEL}"
        )
    elif reading.valley < 0 and reading.separation < needed:
        yield f"the few highest scores could be the non-targets' own tail; {_LABEL}"
    elif n_targets < _LEAST_TARGETS:
        yield f"only about {n_targets:.0f} scores look like targets; add trials, or {_LABEL}"
    elif reading.slope_ratio > _MAX_SLOPE_RATIO:
        ratio = reading.slope_ratio
        yield f"equally plausible models differ by a factor of {ratio:.1f} in slope; {_LABEL}"
    elif reading.width_ratio > _MAX_WIDTH_RATIO:
        yield (
            f"the targets spread {reading.width_ratio:.0f} times as wide as the non-targets, so "
            f"many more may hide among those; {_LABEL}"
        )
    elif reading.separation > _UNHEARD_OF:
        yield (
            "the two groups lie so far apart that they may be conditions and not classes, and "
            f"the LLRs between them are a guess; {_LABEL}"
        )
    elif reading.share > _MAJORITY_SHARE:
        yield (
            f"{reading.share:.0%} of the scores are taken for targets, which is unusual; "
            "if the scores are distances, negate them"
        )
    yield from _doubts_about_outliers(reading.sample)
    yield from _doubts_from_labels(reading.sample, reading.llrs)


def doubts_about_plain(found: Fit, robust: Reading) -> Iterator[str]:
    """The further doubts about one of the paper's models, which the robust fit checks."""
    llrs, classes = found.llrs(robust.sample.points), robust.classes
    regret = cross_entropy(classes, llrs) - cross_entropy(classes, robust.llrs)
    gap, robust_gap = (np.diff(classes @ x / classes.sum(axis=1))[0] for x in (llrs, robust.llrs))
    if regret > _MAX_REGRET or gap > 2 * robust_gap:
        yield (
            f"this fit, with {found.share:.1%} as targets, gives other LLRs than the robust fit, "
            f"with {robust.share:.1%}; it may be modelling the non-targets' shape, so use "
            "model='auto'"
        )
    lowest, highest = found.llrs(robust.sample.points[[0, -1]] + [-_NEARBY, _NEARBY])
    if lowest > 0 or highest < 0:
        yield "the map turns back, so scores just past these get the wrong sign; use model='auto'"
    if not found.converged:
        yield "the fit did not converge; use model='auto'"


def _doubts_about_outliers(sample: Sample) -> Iterator[str]:
    lower = sample.points[sample.points <= 0]
    if len(lower) > 1 and np.diff(lower).max() > _EMPTY_STRETCH:
        edge = lower[np.diff(lower).argmax()]
        if sample.weights[:, sample.points <= edge].sum() > 5e-4:
            yield (
                f"scores near {sample.centre + sample.unit * edge:.3g} lie far below the rest and "
                "get extreme LLRs; if they mark failed trials, leave them out and give them 0"
            )


def _doubts_from_labels(sample: Sample, llrs: Array) -> Iterator[str]:
    labelled = sample.weights[:UNLABELLED]
    if labelled.any() and (cost := cross_entropy(labelled, llrs)) > _MAX_LABELLED_CLLR:
        yield (
            f"the LLRs have a Cllr of {cost:.2f} on the labelled scores; check that those come "
            "from the same system and conditions as the rest"
        )
