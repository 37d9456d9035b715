"""Sounds that are added at a signal-to-noise ratio: coloured noise, recorded noise and hum."""

from __future__ import annotations

import os
from abc import abstractmethod
from dataclasses import dataclass
from math import ceil
from numbers import Real
from typing import Any

import numpy as np

from voxlr._audio import Recording, as_floats, as_recordings, is_recording, resample
from voxlr._core import Array, Lazy, check_positive
from voxlr.degrade._step import Step, power

EXPONENTS = {"white": 0.0, "pink": 1.0, "brown": 2.0}
# The spectrum is flat below this, or the power of brown noise would lie where nobody hears it.
_LOWEST_HERTZ = 50
_SWINGS_PER_SECOND = 4
_HARMONICS = 20
_POINTS_PER_PERIOD = 4096


@dataclass(frozen=True)
class Added(Step):
    """A sound whose power over the whole signal is `snr` dB below the signal's."""

    snr: float

    @abstractmethod
    def sound(self, length: int, rate: int, rng: np.random.Generator) -> Array:
        """The sound, at any level."""

    def degrade(self, signal: Array, rate: int, rng: np.random.Generator) -> Array:
        sound = self.sound(len(signal), rate, rng)
        ratio = power(signal) / (power(sound) or np.inf)
        return signal + (sound - sound.mean()) * (ratio**0.5 * 10 ** (-self.snr / 20))


@dataclass(frozen=True)
class Noise(Added):
    """Gaussian noise with power 1 / f**exponent, whose level has a deviation of `swing` dB."""

    exponent: float
    swing: float = 0.0

    def sound(self, length: int, rate: int, rng: np.random.Generator) -> Array:
        from scipy import fft

        size = fft.next_fast_len(max(length, 2), real=True)
        hertz = np.maximum(fft.rfftfreq(size, 1 / rate), _LOWEST_HERTZ).astype(np.float32)
        spectrum = rng.standard_normal(2 * len(hertz), np.float32).view(np.complex64)
        sound = fft.irfft(spectrum * hertz ** (-self.exponent / 2), size)[:length]
        if self.swing:
            levels = rng.normal(0, self.swing, length * _SWINGS_PER_SECOND // rate + 2)
            places = np.arange(len(levels)) * rate / _SWINGS_PER_SECOND
            sound *= np.interp(np.arange(length), places, 10 ** (levels / 20))
        return sound


@dataclass(frozen=True)
class RecordedNoise(Added):
    """A random stretch of a random one of `recordings`, which repeats if it is too short."""

    recordings: Lazy[Recording]

    def sound(self, length: int, rate: int, rng: np.random.Generator) -> Array:
        index = int(rng.integers(len(self.recordings)))
        name = self.recordings.names[index]
        signal, own_rate = self.recordings[index].pair()
        recorded = as_floats(signal, copy=False)
        changes = np.flatnonzero(recorded[1:] != recorded[:-1])
        if not len(changes):
            raise ValueError(f"noise recording {name} is silent; leave it out")
        # Clips of noise are often padded, and no gain brings silence to the SNR.
        places = rng.choice(changes) + np.arange(ceil(length * own_rate / rate))
        return resample(recorded.take(places, mode="wrap"), own_rate, rate)[:length]


@dataclass(frozen=True)
class Hum(Added):
    """Harmonics of `frequency` in random phases; the k-th has power 1 / k**exponent."""

    frequency: float
    exponent: float = 2.0

    def sound(self, length: int, rate: int, rng: np.random.Generator) -> Array:
        if self.frequency >= rate / 2:
            raise ValueError(
                f"a hum at {self.frequency:g} Hz needs a sample rate above twice that, not {rate}; "
                "lower its frequency"
            )
        harmonics = np.arange(1, min(_HARMONICS + 1, ceil(rate / 2 / self.frequency)))
        phases = np.exp(2j * np.pi * rng.random(len(harmonics)))
        spectrum = np.r_[0, phases * harmonics ** (-self.exponent / 2)]
        period = np.fft.irfft(spectrum, _POINTS_PER_PERIOD).astype(np.float32)
        places = np.rint(np.arange(length) * (self.frequency / rate * _POINTS_PER_PERIOD))
        return period[places.astype(np.int64) % _POINTS_PER_PERIOD]


def noise(snr: float, *, source: Any = "pink") -> Added:
    """Add noise of a colour, or from recordings.

    Parameters
    ----------
    snr : float
        The signal's power over the noise's, in dB. Both are taken over the whole signal, pauses
        included.
    source : {"white", "pink", "brown"} or recordings
        A colour, whose power falls by 0, 3 or 6 dB an octave from 50 Hz on. Or one or more
        recordings, as paths or pairs (signal, sample_rate), at any rate. Each call then takes a
        random stretch of a random one, and repeats it if it is too short.

    Returns
    -------
    step
        Called as ``step(signal, sample_rate, rng=0)``. Another `rng` gives other noise.

    See Also
    --------
    hum : The sound of the mains.
    apply : Other noise for each of many recordings.

    Examples
    --------
    >>> import numpy as np
    >>> from voxlr import degrade
    >>> tone = 0.1 * np.sin(np.arange(8000))
    >>> added = degrade.noise(20)(tone, 8000, rng=1) - tone
    >>> print(f"{tone.std() / added.std():.1f}")
    10.0
    """
    snr = _as_snr(snr)
    if isinstance(source, str) and source in EXPONENTS:
        return Noise(snr, EXPONENTS[source])
    if isinstance(source, str | os.PathLike) and not os.path.isfile(source):
        raise ValueError(
            f"source {source!r} is neither a file nor one of {', '.join(map(repr, EXPONENTS))}; "
            "give a folder as io.AudioFolder(path)"
        )
    recordings = as_recordings([source] if is_recording(source) else source, "source")
    as_floats(recordings[0].pair()[0])  # A wrong source is refused now.
    return RecordedNoise(snr, recordings)


def hum(snr: float, *, frequency: float = 50) -> Hum:
    """Add the hum of the mains: 20 harmonics, of which the k-th has an amplitude of 1 / k.

    Parameters
    ----------
    snr : float
        The signal's power over the hum's, in dB.
    frequency : float
        The first harmonic, in Hz. The mains have 50 or 60.

    Returns
    -------
    step
        Called as ``step(signal, sample_rate, rng=0)``, where `rng` sets the phases.

    See Also
    --------
    noise : Sound at every frequency.

    Examples
    --------
    >>> import numpy as np
    >>> from voxlr import degrade
    >>> tone = 0.1 * np.sin(np.arange(8000))
    >>> added = degrade.hum(15, frequency=60)(tone, 8000) - tone
    >>> int(np.abs(np.fft.rfft(added)).argmax())
    60
    """
    check_positive(frequency, "frequency")
    return Hum(_as_snr(snr), float(frequency))


def _as_snr(snr: float) -> float:
    if not isinstance(snr, Real) or not np.isfinite(snr):
        raise ValueError(f"snr must be a finite number of dB, such as 10, not {snr!r}")
    return float(snr)
