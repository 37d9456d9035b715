"""Scores with their labels and weights, and the base of LLRs: what every measure and fit takes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from voxlr._core import Array, as_array, as_labels, as_numbers, warn

Base: TypeAlias = Literal["e"] | float
_ORDER = "voxlr takes the scores first and the labels second, the reverse of scikit-learn"


@dataclass(frozen=True)
class WeightedScores:
    """The trials that have weight. `kept` picks them from another array of one value per trial."""

    scores: Array
    weights: Array | None
    kept: Array | slice
    n_given: int


@dataclass(frozen=True)
class Labelled(WeightedScores):
    """Those trials, with their labels."""

    labels: Array

    def select(self, rows: Array) -> Self:
        """The trials where `rows` is True."""
        kept = np.zeros(self.n_given, bool)
        kept[self.kept] = rows
        weights = None if self.weights is None else self.weights[rows]
        return replace(
            self, scores=self.scores[rows], weights=weights, kept=kept, labels=self.labels[rows]
        )


def nats_per(base: Base) -> float:
    """The natural log of a base: the factor from LLRs in that base to natural ones."""
    if base not in ("e", np.e, 10):
        raise ValueError(f"base must be 'e' or 10, the base of the LLRs' logarithm, not {base!r}")
    return float(np.log(10)) if base == 10 else 1.0


def to_nats(llrs: Array, base: Base) -> Array:
    """LLRs in a base, as natural ones. Those that are so already are not copied."""
    return llrs if nats_per(base) == 1 else llrs * nats_per(base)


def from_nats(llrs: Array, base: Base) -> Array:
    """The inverse of `to_nats`."""
    return llrs if nats_per(base) == 1 else llrs / nats_per(base)


def as_scored(
    scores: ArrayLike,
    weights: ArrayLike | None,
    name: str = "scores",
    *,
    axes: tuple[str, ...] = ("trials",),
    allow_infinite: bool = False,
) -> WeightedScores:
    """Validate float64 scores and their weights, and drop the trials of weight 0."""
    values = as_numbers(scores, name).astype(float, copy=False)
    kept: Array | slice = slice(None)
    if weights is not None and values.ndim == len(axes):
        weights = as_array(weights, "weights", "trials").astype(float, copy=False)
        if len(weights) != len(values) or weights.min() < 0 or weights.max() == 0:
            raise ValueError(
                f"weights has {len(weights)} values from {weights.min():g} to {weights.max():g}; "
                f"give one for each of the {len(values)} scores, none negative and not all zero"
            )
        if not weights.all():
            kept = weights > 0
            values = np.where(kept, values.T, 0).T
    values = as_array(values, name, *axes, allow_infinite=allow_infinite)
    return WeightedScores(
        values[kept], None if weights is None else np.asarray(weights)[kept], kept, len(values)
    )


def as_labelled(
    scores: ArrayLike,
    labels: ArrayLike,
    weights: ArrayLike | None = None,
    name: str = "scores",
    *,
    axes: tuple[str, ...] = ("trials",),
    allow_infinite: bool = False,
) -> Labelled:
    """`as_scored` with labels. Scores that look like labels draw a warning."""
    trials = as_scored(scores, weights, name, axes=axes, allow_infinite=allow_infinite)
    values = trials.scores
    is_binary = values.ndim == 1 and all(
        ((part == 0) | (part == 1)).all() for part in (values[:16], values)
    )
    try:
        is_target = as_labels(labels, trials.n_given)
    except ValueError as error:
        if is_binary and np.asarray(labels).dtype.kind == "f":
            raise ValueError(f"{error}. The two may be swapped: {_ORDER}") from None
        raise
    if is_binary and np.ptp(values):
        warn(f"{name} holds only 0 and 1, like labels or decisions; {_ORDER}")
    return Labelled(**vars(trials), labels=as_labels(is_target[trials.kept], len(values)))


def as_llrs(
    llrs: ArrayLike, labels: ArrayLike, weights: ArrayLike | None, base: Base, name: str = "llrs"
) -> Labelled:
    """`as_labelled` for LLRs, which may be infinite. They come back in the natural log."""
    trials = as_labelled(llrs, labels, weights, name, allow_infinite=True)
    return replace(trials, scores=to_nats(trials.scores, base))


@dataclass(frozen=True)
class Ranked:
    """One class's scores in rising order, and their weights."""

    scores: Array
    weights: Array | None = None

    def __len__(self) -> int:
        return len(self.scores)

    @cached_property
    def total(self) -> float:
        return float(self.before(np.array(len(self))))

    def before(self, places: Array) -> Array:
        """The weight of the scores before each place in the order."""
        return places if self.weights is None else self._sums[places]

    def below(self, thresholds: ArrayLike, *, inclusive: bool = False) -> Array:
        """The fraction of the weight below each threshold."""
        places = self.scores.searchsorted(thresholds, "right" if inclusive else "left")
        return np.asarray(self.before(places) / self.total)

    def above(self, thresholds: ArrayLike, *, inclusive: bool = True) -> Array:
        """The fraction of the weight at or above each threshold."""
        places = self.scores.searchsorted(thresholds, "left" if inclusive else "right")
        return np.asarray((self.total - self.before(places)) / self.total)

    @cached_property
    def _sums(self) -> Array:
        return np.r_[0, np.cumsum(self.weights)]  # type: ignore[arg-type]


def rank(trials: Labelled) -> tuple[Ranked, Ranked]:
    """The targets and the non-targets, each sorted."""

    def ranked(members: Array) -> Ranked:
        scores = trials.scores.compress(members)
        if trials.weights is None:
            scores.sort()
            return Ranked(scores)
        order = scores.argsort()
        return Ranked(scores[order], trials.weights.compress(members)[order])

    return ranked(trials.labels), ranked(~trials.labels)


def count_copies(weights: Array | None, n_trials: int) -> float:
    """How many trials the weights stand for.

    Whole numbers are copies. Others count as the trials of equal weight that would give a mean as
    precise (Kish, 1965), whatever their scale.
    """
    if weights is None:
        return n_trials
    if np.array_equal(weights, np.rint(weights)):
        return float(weights.sum())
    relative = weights / weights.max()
    return float(relative.sum() ** 2 / (relative @ relative))
