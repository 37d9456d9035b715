"""Whether a recording is like those of one of a validation's conditions, and if not, why."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from voxlr._core import Array
from voxlr.pipeline import Examined
from voxlr.transforms import Affine, fit_whitening

# A validation answers for speech down to this share of its short recordings' (the 5th percentile).
_SHORTER, _LONGER = 0.7, 2


class _Measure(NamedTuple):
    """How many standard deviations are too many, their least size, and the words for each way."""

    limit: float
    least_spread: float
    lower: str | None
    higher: str | None

    def range_of(self, values: Array) -> tuple[float, float]:
        """It never reaches more than one standard deviation past the values that were seen."""
        spread = max(values.std(), self.least_spread, 1e-6)
        floor = self.limit * self.least_spread
        below, above = (
            np.clip(gap + spread, floor, self.limit * spread)
            for gap in (values.mean() - values.min(), values.max() - values.mean())
        )
        return values.mean() - below, values.mean() + above


_MEASURES = {
    "bandwidth": _Measure(4, 0.04, "its band is narrower", "its band is wider"),
    "band_range": _Measure(3, 0.07, "it is noisier", None),
    "clipping": _Measure(4, 0.3, "it is less clipped", "it is more clipped"),
    "balance": _Measure(4, 2, "it has less treble", "it has more treble"),
    "hum": _Measure(4, 0.002, None, "it has more hum"),
    "leaning": _Measure(3, 0, None, "it sounds more like the other condition than they do"),
    "distance": _Measure(2.5, 0.02, None, "its voice or its channel is of another kind"),
    "novelty": _Measure(3, 0.05, None, "it is further from all that the system was trained on"),
}


@dataclass(frozen=True, eq=False)
class Likeness:
    """The usual range of each measure in one condition, and its seconds of speech."""

    distance: Affine
    towards_other: Array
    usual: Mapping[str, tuple[float, float]]
    seconds: tuple[float, float]

    @classmethod
    def of(cls, found: Examined, is_member: Array, groups: Array) -> Self:
        """Each group of speakers is measured as the others see it, as a case will be."""

        def without(group: int) -> Likeness:
            own, other = (
                found.descriptors[mask & (groups != group)] for mask in (is_member, ~is_member)
            )
            return cls(
                fit_whitening(own, shrinkage=0.1), other.mean(axis=0) - own.mean(axis=0), {}, (0, 0)
            )

        parts = [
            without(group).measure(found, np.flatnonzero(is_member & (groups == group)))
            for group in np.unique(groups[is_member])
        ]
        columns = {name: np.concatenate([part[name] for part in parts]) for name in _MEASURES}
        usual = {
            name: _MEASURES[name].range_of(values)
            for name, values in columns.items()
            if np.isfinite(values).all()
        }
        short, long = np.quantile(found.rows.measures["speech_seconds"][is_member], [0.05, 0.95])
        whole = without(-1)
        return cls(whole.distance, whole.towards_other, usual, (float(short), float(long)))

    def measure(self, found: Examined, rows: Array) -> dict[str, Array]:
        """NaN is unknown."""
        quality, descriptors = found.rows.measures[rows], found.descriptors[rows]
        return {name: quality[name] for name in ("balance", "hum")} | {
            "band_range": np.log(quality["band_range"] + 1),
            "bandwidth": np.log(quality["bandwidth"] + 1),
            "clipping": np.log(quality["clipping"] + 0.003),
            "leaning": (descriptors - self.distance.mean) @ self.towards_other,
            "distance": np.log(np.mean(self.distance(descriptors) ** 2, axis=1) + 1e-12),
            "novelty": found.novelty[rows],
        }

    def differences(self, found: Examined, row: int) -> list[str]:
        """Each way in which a row lies outside the condition."""
        values, reasons = self.measure(found, np.array([row])), []
        if (seconds := found.rows.measures["speech_seconds"][row]) < _SHORTER * self.seconds[0]:
            reasons.append(f"it has only {self._against(seconds)}")
        for name, (low, high) in self.usual.items():
            value, measure = values[name][0], _MEASURES[name]
            if words := (value < low and measure.lower) or (value > high and measure.higher):
                reasons.append(words)
        return reasons

    def excess(self, found: Examined, row: int) -> str | None:
        """The words for a row with far more speech than the condition's, if it has."""
        seconds = found.rows.measures["speech_seconds"][row]
        return self._against(seconds) if seconds > _LONGER * self.seconds[1] else None

    def _against(self, seconds: float) -> str:
        return "{:.1f} s of speech, where most of those have {:.1f} to {:.1f} s".format(
            seconds, *self.seconds
        )
