"""Live audio against enrolled speakers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from voxlr._audio import as_floats
from voxlr._core import Array, as_sample_rate, check_positive
from voxlr.pipeline._inputs import Inputs
from voxlr.pipeline._jobs._matching import Matching
from voxlr.pipeline._voices import QUIET

_STEP_SECONDS, _MOST_SECONDS = 0.5, 120


@dataclass(eq=False, repr=False)
class Listener:
    """The enrolled speakers' LLRs for the latest audio, from `System.listen`.

    It holds that audio and nothing older, and takes its speech for one voice. The LLRs change at
    each half second of the stream, however that is cut into blocks. It never warns.

    See Also
    --------
    System.listen : Gives one.
    """

    _matching: Matching
    _read: Callable[[Any], Inputs]
    _rate: int
    _seconds: float
    _held: Array = field(default_factory=lambda: np.empty(0, np.float32))
    _n_waiting: int = 0

    def __post_init__(self) -> None:
        check_positive(self._seconds, "seconds")
        if not _STEP_SECONDS <= self._seconds <= _MOST_SECONDS:
            raise ValueError(f"seconds is {self._seconds}; give {_STEP_SECONDS} to {_MOST_SECONDS}")
        self._rate, self._llrs = as_sample_rate(self._rate), np.zeros(len(self._matching.models))
        self._size, self._step = (ceil(x * self._rate) for x in (self._seconds, _STEP_SECONDS))

    def feed(self, samples: ArrayLike) -> Array:
        """Hear the next block.

        Parameters
        ----------
        samples : (samples,) or (samples, 1)
            Any number, as floats in [-1, 1] or as integers.

        Returns
        -------
        llrs : (models,)
            They are 0 while the latest audio has too little speech.
        """
        block = np.asarray(samples)
        if block.ndim == 0 or block.shape[1:] not in ((), (1,)):
            raise ValueError(
                f"samples has the shape {block.shape}; give one channel as an array (samples,), "
                "such as block[:, 0], or np.frombuffer(content, np.int16) for bytes"
            )
        most = self._size + self._step
        if len(block):
            self._held = np.r_[self._held, as_floats(block.ravel()[-most:])][-most:]
        n_steps, self._n_waiting = divmod(self._n_waiting + len(block), self._step)
        if n_steps:
            window = self._held[: len(self._held) - self._n_waiting][-self._size :]
            voices = self._read([(window, self._rate)]).hear(QUIET).usable()
            self._llrs = np.zeros(len(self._llrs))
            if len(voices):
                sides = self._matching.back_end.test_sides(voices)
                self._llrs = self._matching.voice_llrs(voices, sides)[:, 0]
        return self._llrs.copy()
