"""Models against recordings, a batch at a time, with the doubts that this raises."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from voxlr._core import Array, as_trials
from voxlr.pipeline._back_end import BackEnd
from voxlr.pipeline._doubts import fadings, judged, losses, warn_if_unreliable, warn_of
from voxlr.pipeline._evidence import Sides, faded
from voxlr.pipeline._inputs import Inputs
from voxlr.pipeline._models import Models
from voxlr.pipeline._scorers._by_gender import compact
from voxlr.pipeline._scorers._protocol import Pairs
from voxlr.pipeline._voices import Voices, Work

# From the values of voices on the last axis, and where each recording's begin, to one value each.
_Combine: TypeAlias = Callable[[Array, Array], Array]
# A block is a small part of the result, but large enough to repay what each costs for the models.
_MOST_BLOCKS, _LEAST_CELLS = 32, 1 << 17


class Matching:
    """One call's models, ready for its tests. Leaving its `with` block gives the one warning."""

    def __init__(self, back_end: BackEnd, models: Models, work: Work) -> None:
        self.back_end, self.models, self.work = back_end, models, work
        self.sides = back_end.model_sides(models._enrolment, models._totals)
        # A model of one recording goes by that recording's name.
        names, voices = models.names.astype(object), models._voices.usable()
        is_single = models._totals["count"][voices.recordings] <= 1
        names[voices.recordings[is_single]] = voices.names[is_single]
        self.doubts = losses(models._voices, "enrolment")
        self.doubts += fadings(back_end, self.sides, "enrolment", names, np.arange(len(models)))
        self.doubts.sort(key=lambda doubt: doubt.index)
        # The highest trust in a voice of each test, once they have been heard.
        self.trust = np.empty(0)

    def __enter__(self) -> Matching:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if kind is None:
            warn_of(self.doubts)
            warn_if_unreliable(self.back_end)

    def scores(self, inputs: Inputs, trials: Any) -> Array:
        line = vars(self.back_end.calibration) if self.back_end.calibration else {}
        neutral = np.array(-line["offset"] / line["slope"] if line.get("slope") else 0.0)
        return self._filled(inputs, trials, partial(self._scores, neutral), _highest, neutral)

    def components(self, inputs: Inputs, trials: Any) -> dict[tuple[str, str | None], Array]:
        scorers, models = self.back_end.scorers, self.models._enrolment
        keys = [(item.name, kind) for item in scorers for kind in item.any.normalizer.names]

        def layers(voices: Voices, _: Sides, pairs: Pairs) -> Array:
            return np.array(self.back_end.layers(models, voices, pairs, self.work, True))

        found = self._filled(inputs, trials, layers, _highest, np.full(len(keys), np.nan))
        return dict(zip(keys, found, strict=True))

    def llrs(self, inputs: Inputs, trials: Any = None) -> Array:
        return self._filled(inputs, trials, self.voice_llrs, _log_mean_exp, np.zeros(()))

    def voice_llrs(self, voices: Voices, tests: Sides, pairs: Pairs = None) -> Array:
        llrs = self.back_end.llrs(self._scores(0, voices, tests, pairs), self.sides, tests, pairs)
        return faded(llrs, self.sides, tests, pairs)

    def batches(self, inputs: Inputs, used: Array, most: int) -> Iterator[tuple[Voices, Sides]]:
        """The usable voices of the recordings at `used`, whose `recordings` count among those."""
        inputs = inputs if len(used) == len(inputs) else inputs.take(used.tolist())
        self.trust = np.zeros(len(used))
        for heard in inputs.batches(self.work, most=most):
            voices, sides = self.judged(heard.heard_alone(), used)
            if len(voices):
                np.maximum.at(self.trust, voices.recordings, sides.trust)
                yield voices, sides

    def judged(self, heard: Voices, used: Array | None = None) -> tuple[Voices, Sides]:
        """The usable voices, and what is known of each. It keeps the doubts."""
        voices, sides, doubts = judged(self.back_end, heard, "test")
        self.doubts += (
            doubts if used is None else [replace(x, index=int(used[x.index])) for x in doubts]
        )
        return voices, sides

    def _scores(self, missing: Any, voices: Voices, _: Sides, pairs: Pairs) -> Array:
        scores = self.back_end.score(self.models._enrolment, voices, pairs, self.work)
        scores[(self.models.genders == "")[... if pairs is None else pairs[0]]] = missing
        return scores

    def _filled(
        self,
        inputs: Inputs,
        trials: Any,
        values_of: Callable[[Voices, Sides, Pairs], Array],
        combine: _Combine,
        empty: Array,
    ) -> Array:
        """The values of all trials, or `empty` where a test has no voice."""
        shape: tuple[int, ...] = len(self.models), len(inputs)
        used, pairs = np.arange(len(inputs)), None
        most = max(len(inputs) // _MOST_BLOCKS, _LEAST_CELLS // len(self.models), 1)
        if trials is not None:
            rows, columns = as_trials(trials, *shape)
            used, columns = compact(columns, len(inputs))
            pairs, shape, most = (rows, columns), rows.shape, len(used)
            is_tried = np.isin(range(len(self.models)), rows)
            self.doubts = [doubt for doubt in self.doubts if is_tried[doubt.index]]
        result = np.empty(empty.shape + shape)
        result.T[...] = empty
        for voices, sides in self.batches(inputs, used, most):
            _fill(result, voices.recordings, pairs, partial(values_of, voices, sides), combine)
        return result


def _highest(values: Array, starts: Array) -> Array:
    """The score of a test is that of its likeliest voice."""
    return np.fmax.reduceat(values, starts, axis=-1)


def _log_mean_exp(llrs: Array, starts: Array) -> Array:
    """The LLR that the speaker is one of the voices, each as likely as the others."""
    counts = np.diff(starts, append=llrs.shape[-1])
    return np.logaddexp.reduceat(llrs, starts, axis=-1) - np.log(counts)


def _fill(
    result: Array,
    recordings: Array,
    trials: Pairs,
    values_of: Callable[..., Array],
    combine: _Combine,
) -> None:
    """Put the values of voices, of these `recordings`, on the last axis, by test or by trial."""
    tests, starts, counts = np.unique(recordings, return_index=True, return_counts=True)
    where: Array | slice = tests
    if trials is None:
        values = values_of(None)
        if tests[-1] - tests[0] == len(tests) - 1:
            where = slice(tests[0], tests[-1] + 1)
    else:
        places = np.full(max(trials[1].max(), tests[-1]) + 1, -1)
        places[tests] = np.arange(len(tests))
        where = places[trials[1]] >= 0
        rows, columns = trials[0][where], places[trials[1][where]]
        if len(tests) < len(recordings):
            firsts, counts = starts[columns], counts[columns]
            starts = counts.cumsum() - counts
            rows = rows.repeat(counts)
            columns = (firsts - starts).repeat(counts) + np.arange(counts.sum())
        values = values_of((rows, columns))
    result[..., where] = values if len(tests) == len(recordings) else combine(values, starts)
