"""The robust fit without labels: ensembles of mixtures that see only where the classes meet.

Plain maximum likelihood spends its second component on the shape of the non-targets' bulk. Here the
bulk is censored, so that only its mass counts. Several models and cuts are fitted, and their
agreement is both the estimate and its check. One ensemble takes targets to be rare, and another
takes them to be common.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy

from voxlr._core import Array, one_blas_thread
from voxlr.calibration._densities import Gaussian
from voxlr.calibration._families import FAMILIES, Pair, split_start
from voxlr.calibration._fitting import Fit, cross_entropy, fit, likeliest
from voxlr.calibration._histogram import UNLABELLED, Histogram
from voxlr.calibration._results import linear_map

RARE_STARTS, COMMON_STARTS = (0.003, 0.02, 0.08), (0.2, 0.5, 0.8)
# The two ensembles overlap, so that no share lies at the edge of both.
_RARE_BOUNDS, _COMMON_BOUNDS = (1e-6, 0.15), (0.08, 0.85)
# The fractions of the scores that the rare ensemble censors, with the models that it fits at each.
_RARE_MEMBERS = {0.8: ("cmlg", "cmlnig-s", "cmlnig-a"), 0.5: ("cmlnig-s", "cmlnig-a")}
# Each model of the common ensemble, with the fraction of each class that is censored.
_COMMON_MEMBERS = (("cmlnig-s", 0.5), ("cmlnig-a", 0.5), ("cmlnig-a", 0.25))
# Classes closer than this, an EER of 16 %, merge into one peak even when they are equally large.
_LEAST_MEMBER_SEPARATION = 2
# Fewer targets than this show too little of their skew to outvote the symmetric model.
_SKEW_SHOWS_FROM = 0.03
# No system finds all targets: some recordings are mislabelled, or hold no usable speech.
HIDDEN_TARGETS, _MOST_HIDDEN = 0.003, 0.05
# Below this, about the noise of a density from some dozens of scores, a sag is no dip.
_LEAST_DIP = 0.15
_NO_TARGETS = 1e-9


@dataclass(frozen=True)
class Member:
    """One fit's map, ``slope * (x - zero)``, and half the gap between its mean LLRs."""

    slope: float
    zero: float
    share: float
    separation: float
    converged: bool


@dataclass(frozen=True)
class Ensemble:
    """What several fits of one list say.

    `voters` are the fits that found two classes, or all if none did. `support` is their fraction
    of all the fits, and `slope_ratio` their highest slope over their lowest. `gains` holds, for
    each cut, how much likelier each two-class model is than each one-class model: the gain per
    score, and the number of further parameters, (two-class models, one-class models, 2).
    """

    histogram: Histogram
    voters: list[Member]
    support: float
    slope_ratio: float
    gains: tuple[Array, ...] = ()

    @cached_property
    def slope(self) -> float:
        """The mean, lowered where the voters differ, for real classes overlap more than models."""
        logs = np.log([member.slope for member in self.voters])
        # The rare ensemble takes half of that here, and the rest in `map_slope` as needed.
        return float(np.exp(logs.mean() - logs.std() / (2 if self.gains else 1)))

    @property
    def map_slope(self) -> float:
        """The map's slope. With no dip, rare and wide targets show only their highest part."""
        is_veiled = self.gains and not self.has_dip
        return self.slope / min(self.width_ratio, 2) if is_veiled else self.slope

    @cached_property
    def zero(self) -> float:
        return self._median("zero")

    @cached_property
    def share(self) -> float:
        return self._median("share")

    @cached_property
    def separation(self) -> float:
        return self._median("separation")

    @property
    def llrs(self) -> Array:
        return self.slope * (self.histogram.points - self.zero)

    @cached_property
    def classes(self) -> Array:
        return self.histogram.classes(self.llrs, self.share)

    @cached_property
    def dip(self) -> float:
        """How far the scores' log-density sags below a straight line between the classes' medians.

        It needs no model. One class with a single smooth peak gives about zero or less.
        """
        points, weights = self.histogram.points, self.histogram.weights[UNLABELLED]
        low, high = self._class_quantiles(0.5)
        if high - low < 1e-6:
            return -np.inf
        distances = (np.linspace(low, high, 21)[:, None] - points) / ((high - low) / 10)
        logs = np.log(np.exp(-(distances**2) / 2) @ weights + 1e-300)
        return float((np.linspace(logs[0], logs[-1], 21) - logs)[4:-4].max())

    @property
    def has_dip(self) -> bool:
        return self.dip > _LEAST_DIP

    @cached_property
    def width_ratio(self) -> float:
        """The targets' interquartile range over the non-targets', and at least 1."""
        nontargets, targets = self._class_quantiles(0.75) - self._class_quantiles(0.25)
        return max(float(targets / max(nontargets, 1e-12)), 1)

    @cached_property
    def is_piled_up(self) -> bool:
        """Whether the targets' top quarter is twice as dense as their middle, unlike any bell."""
        low, high, top = (self._class_quantiles(share)[1] for share in (0.25, 0.75, 0.99))
        return bool(2 * (top - high) / 0.24 < (high - low) / 0.5)

    @cached_property
    def is_one_value(self) -> bool:
        """Whether nearly all targets lie on the two grid points that share one score."""
        targets = self.classes[1]
        return bool(np.convolve(targets, [1, 1]).max() > 0.95 * targets.sum())

    def evidence(self, n_scores: float, width_power: float) -> list[float]:
        """At each cut, the log Bayes factor for two classes over one, by Schwarz's criterion.

        A wide group of high scores is what a heavy tail looks like too, so it counts for less.
        """
        scales = [n_scores / self.width_ratio**width_power, -np.log(n_scores) / 2]
        return [float((gains @ scales).max(axis=0).min()) for gains in self.gains]

    def bounds(self, n_scores: float) -> tuple[float, float]:
        """The LLRs at which the map levels off.

        The wider the targets spread, the more of them hide among the non-targets. And no list can
        show that fewer than one of its scores is a non-target among the targets.
        """
        hidden = min(HIDDEN_TARGETS * self.width_ratio, _MOST_HIDDEN)
        return float(np.log(hidden)), float(np.log(max(n_scores, 2)))

    def _class_quantiles(self, fraction: float) -> Array:
        points = self.histogram.points
        return np.array(
            [np.interp(fraction * w.sum(), w.cumsum() - w / 2, points) for w in self.classes]
        )

    def _median(self, name: str) -> float:
        return float(np.median([getattr(member, name) for member in self.voters]))


def fit_rare(histogram: Histogram, hints: list[tuple[Pair, float]]) -> Ensemble:
    """Fit the highest scores, with up to 15 % as targets. `hints` are further starts."""
    starts = _starts(histogram, RARE_STARTS) + hints
    members: dict[tuple[str, float], Member] = {}
    gains = []
    for bulk, names in _RARE_MEMBERS.items():
        top = histogram.censored(histogram.quantile(bulk), -1)
        fits = {name: _best(name, top, starts, _RARE_BOUNDS) for name in names}
        members |= {(name, bulk): _linear(found) for name, found in fits.items()}
        two = [
            (found.log_likelihood, len(FAMILIES[name].bounds) + 1) for name, found in fits.items()
        ]
        gains.append(np.array(two)[:, None] - _one_class(histogram, top))
    extra = members.pop(("cmlnig-s", 0.5))
    ensemble = replace(_vote(histogram, list(members.values()), _RARE_BOUNDS), gains=tuple(gains))
    if ensemble.share > _SKEW_SHOWS_FROM:
        return ensemble
    return replace(ensemble, voters=ensemble.voters + [extra] * _found_two(extra, _RARE_BOUNDS))


def fit_common(histogram: Histogram, hints: list[tuple[Pair, float]]) -> Ensemble:
    """Fit the middle scores, with 8 to 85 % as targets. A pilot fit places the cuts."""

    def middle(low: float, high: float) -> Histogram:
        return histogram.censored(histogram.quantile(low), -1).censored(
            histogram.quantile(1 - high), 1
        )

    starts = _starts(histogram, COMMON_STARTS) + hints
    pilot = _best("cmlnig-a", middle(0.1, 0.05), starts, _COMMON_BOUNDS)
    share, starts = pilot.share, _starts(histogram, (pilot.share,))
    fits = [pilot] + [
        _best(name, middle(far * (1 - share), far * share), starts, _COMMON_BOUNDS)
        for name, far in _COMMON_MEMBERS
    ]
    # With targets this common, each class can have tails of its own.
    free = fit(FAMILIES["nig"], histogram, *starts[0], _COMMON_BOUNDS)
    return _vote(histogram, [*map(_linear, fits), _straightened(free, histogram)], _COMMON_BOUNDS)


def _starts(histogram: Histogram, shares: tuple[float, ...]) -> list[tuple[Pair, float]]:
    return [(split_start(histogram.points, histogram.weights[UNLABELLED], s), s) for s in shares]


def _best(
    name: str, histogram: Histogram, starts: list[tuple[Pair, float]], bounds: tuple[float, float]
) -> Fit:
    return likeliest(fit(FAMILIES[name], histogram, *start, bounds) for start in starts)


def _one_class(histogram: Histogram, top: Histogram) -> list[tuple[float, int]]:
    """The log-likelihood of `top` and the parameters, under one Gaussian and under one NIG."""
    weights = histogram.weights[UNLABELLED]
    mean = np.average(histogram.points, weights=weights)
    std = max(np.sqrt(np.average((histogram.points - mean) ** 2, weights=weights)), 1e-3)
    starts: list[tuple[Pair, float]] = [
        ([Gaussian(place, size), Gaussian(place + size / 100, size)], _NO_TARGETS)
        for place, size in ((mean, std), (0, 0.3))
    ]
    return [
        (_best(name, top, starts, (_NO_TARGETS, _NO_TARGETS)).log_likelihood, n_parameters)
        for name, n_parameters in (("cmlg", 2), ("cmlnig-a", 4))
    ]


def _linear(found: Fit) -> Member:
    slope, offset = linear_map(*found.pair)
    slope = max(slope, 1e-12)
    separation = slope * (found.pair[1].mean - found.pair[0].mean) / 2
    return Member(slope, -offset / slope, found.share, separation, found.converged)


@one_blas_thread()
def _straightened(found: Fit, histogram: Histogram) -> Member:
    """The line that logistic regression would fit, if the fit's posteriors were the labels."""
    x = histogram.points
    classes = histogram.classes(found.llrs(x), found.share)
    slope, offset = scipy.optimize.minimize(
        lambda line: cross_entropy(classes, line[0] * x + line[1]),
        [1.0, 0.0],
        jac="3-point",
        bounds=[(1e-6, 1e6), (None, None)],
        tol=1e-13,
    ).x
    separation = slope * np.diff(classes @ x / classes.sum(axis=1))[0] / 2
    return Member(slope, -offset / slope, found.share, separation, found.converged)


def _vote(histogram: Histogram, members: list[Member], bounds: tuple[float, float]) -> Ensemble:
    voters = [member for member in members if _found_two(member, bounds)]
    slopes = [member.slope for member in voters or members]
    return Ensemble(
        histogram, voters or members, len(voters) / len(members), max(slopes) / min(slopes)
    )


def _found_two(member: Member, bounds: tuple[float, float]) -> bool:
    is_inside = 1.02 * bounds[0] < member.share < 0.98 * bounds[1]
    return bool(is_inside and member.separation > _LEAST_MEMBER_SEPARATION)
