"""One measure of how unlike a validation's condition a recording is."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from voxlr._core import Array, part, special
from voxlr.pipeline import Examined
from voxlr.transforms import Affine, fit_whitening

# A recording is refused if one of the condition's own would be so unusual this seldom.
LEAST_CHANCE = 0.002
# The usual spreads count as this many more speakers.
_PRIOR_SPEAKERS = 12
# Up to so many traits are named, of those that lie so many standard deviations out.
_MOST_NAMED, _NOTABLE = 3, 3
# Ordinary microphones and codecs end anywhere above this, in Hz.
_WHOLE_BAND = 6000


class Trait(NamedTuple):
    """Its usual spread within a condition, and the words for each way, or None if harmless."""

    spread: float
    lower: str | None
    higher: str


TRAITS = {
    "bandwidth": Trait(0.04, "its band is narrower", "its band is wider"),
    "band_range": Trait(0.12, "it is noisier", "it is less noisy"),
    "noise_tilt": Trait(3, "its background is duller", "its background is brighter"),
    "clipping": Trait(0.25, "it is less clipped", "it is more clipped"),
    "balance": Trait(4, "it has less treble", "it has more treble"),
    "hum": Trait(0.003, "it has less hum", "it has more hum"),
    "shortness": Trait(0.2, None, "it has only {seconds:.1f} s of speech, against {usual:.1f} s"),
    "leaning": Trait(0.1, None, "it sounds more like the other condition than they do"),
    "distance": Trait(0.12, None, "its voice or its channel is of another kind"),
}


def of_channel(measures: Array | Mapping[str, float]) -> dict[str, Array]:
    """The measures of `voxlr.features.Quality` that a channel moves, on even scales."""
    return {
        name: np.asarray(measures[name]) for name in ("noise_tilt", "balance", "hum", "bass")
    } | {
        "bandwidth": np.log(np.minimum(measures["bandwidth"], _WHOLE_BAND) + 1),
        "band_range": np.log(measures["band_range"] + 1),
        "clipping": np.log(measures["clipping"] + 0.003),
    }


@part("forensic-viewpoint")
@dataclass(frozen=True, eq=False)
class Viewpoint:
    """A condition's descriptors, the way to the other's, and its median seconds of speech."""

    whitening: Affine
    towards_other: Array
    seconds: float

    @classmethod
    def of(cls, found: Examined, is_own: Array, is_other: Array) -> Self:
        own = found.descriptors[is_own]
        gap = found.descriptors[is_other].mean(axis=0) - own.mean(axis=0)
        seconds = float(np.median(found.measures["speech_seconds"][is_own]))
        return cls(fit_whitening(own, shrinkage=0.1), gap / (gap @ gap + 1e-12), seconds)

    def traits(self, found: Examined, rows: Array) -> Array:
        """(rows, traits). NaN is unknown."""
        measures, descriptors = found.measures[rows], found.descriptors[rows]
        columns = of_channel(measures) | {
            "shortness": np.maximum(self.seconds / measures["speech_seconds"], 1),
            "leaning": (descriptors - self.whitening.mean) @ self.towards_other,
            "distance": np.log(np.mean(self.whitening(descriptors) ** 2, axis=1) + 1e-12),
        }
        return np.column_stack([columns[name] for name in TRAITS])


@part("forensic-prediction")
@dataclass(frozen=True, eq=False)
class Prediction:
    """Student's t for a new speaker's traits. The fewer the speakers were, the wider it is."""

    mean: Array
    shape: Array
    degrees: int

    @classmethod
    def of(cls, traits: Array, n_speakers: int, spreads: Array) -> Self:
        scatter = (n_speakers - 1) * np.cov(traits.T) + _PRIOR_SPEAKERS * np.diag(spreads**2)
        degrees = n_speakers - 1 + _PRIOR_SPEAKERS
        # One simulated noise is more uniform than any real condition that it stands for.
        scatter += np.diag(np.maximum(degrees * spreads**2 - scatter.diagonal(), 0))
        return cls(traits.mean(axis=0), scatter / degrees * (1 + 1 / n_speakers), degrees)

    def log_density(self, traits: Array) -> float:
        from scipy.stats import multivariate_t

        return float(multivariate_t.logpdf(traits, self.mean, self.shape, self.degrees))

    def tail(self, traits: Array) -> float:
        """The chance of a greater Mahalanobis distance."""
        gaps = traits - self.mean
        ratio = gaps @ np.linalg.solve(self.shape, gaps) / len(gaps)
        return float(special.fdtrc(len(gaps), self.degrees, ratio))


@part("forensic-likeness")
@dataclass(frozen=True, eq=False)
class Likeness:
    """What the traits that are `is_known` are like in one condition, and in the other."""

    viewpoint: Viewpoint
    is_known: Array
    own: Prediction
    other: Prediction

    @classmethod
    def of(cls, found: Examined, is_member: Array, speakers: Array, groups: Array) -> Self:
        """Each group of speakers is measured as the others see it, as a case will be."""
        traits = np.empty((len(groups), len(TRAITS)))
        for is_out in groups == np.unique(groups)[:, None]:
            others = Viewpoint.of(found, is_member & ~is_out, ~is_member & ~is_out)
            traits[is_out] = others.traits(found, is_out)
        is_known = np.isfinite(traits.sum(axis=0))
        spreads = np.array([trait.spread for trait in TRAITS.values()])[is_known]
        own, other = (
            Prediction.of(traits[rows][:, is_known], len(np.unique(speakers[rows])), spreads)
            for rows in (is_member, ~is_member)
        )
        return cls(Viewpoint.of(found, is_member, ~is_member), is_known, own, other)

    def chance(self, found: Examined, row: int) -> float:
        """How often a recording of this condition would be so unusual, as a p-value.

        It is the smaller of two: that of its distance from the condition, and its likelihood ratio
        against the other condition, which bounds such a chance by Markov's inequality.
        """
        traits = self._traits(found, row)
        log_ratio = self.own.log_density(traits) - self.other.log_density(traits)
        return min(self.own.tail(traits), float(np.exp(min(log_ratio, 0))))

    def differences(self, found: Examined, row: int) -> dict[str, str]:
        """The words for the traits in which a row stands out most."""
        scores = (self._traits(found, row) - self.own.mean) / np.sqrt(self.own.shape.diagonal())
        least, named = min(_NOTABLE, np.abs(scores).max()), {}
        lengths = {
            "seconds": found.measures["speech_seconds"][row],
            "usual": self.viewpoint.seconds,
        }
        for at in np.argsort(-np.abs(scores))[:_MOST_NAMED]:
            trait = TRAITS[name := self._names[at]]
            words = trait.higher if scores[at] > 0 else trait.lower
            if words and abs(scores[at]) >= least:
                named[name] = words.format(**lengths)
        return named

    @property
    def _names(self) -> list[str]:
        return [name for name, is_known in zip(TRAITS, self.is_known, strict=True) if is_known]

    def _traits(self, found: Examined, row: int) -> Array:
        """One that is unknown, or lies out in a harmless way, counts as usual."""
        traits = self.viewpoint.traits(found, np.array([row]))[0, self.is_known]
        is_harmless = (traits < self.own.mean) & [not TRAITS[name].lower for name in self._names]
        return np.where(is_harmless | np.isnan(traits), self.own.mean, traits)
