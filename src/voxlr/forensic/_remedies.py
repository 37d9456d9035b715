"""Which chain of `degrade` steps would bring a population nearest to a recording."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np

from voxlr import degrade
from voxlr._audio import Recording, resample
from voxlr._core import Array, part
from voxlr.features import quality
from voxlr.forensic._likeness import TRAITS, of_channel
from voxlr.pipeline import Examined

_N_PROBES, _PROBE_SECONDS = 3, 2.5
# A step must lower the squared distance by this much.
_STEP_COST = 4
_SPREADS = {name: trait.spread for name, trait in TRAITS.items()} | {"bass": 4}


class Call(NamedTuple):
    """A function of `voxlr.degrade` with its arguments. Calls are chained in `order`."""

    order: int
    name: str
    arguments: tuple[Any, ...]
    source: str | None = None

    def __str__(self) -> str:
        source = [f"source={self.source!r}"] * bool(self.source)
        return f"degrade.{self.name}({', '.join([*map(repr, self.arguments), *source])})"

    def step(self) -> Any:
        options = {"source": self.source} if self.source else {}
        return getattr(degrade, self.name)(*self.arguments, **options)


_HIGHS = 800, 1000, 1200, 1450, 1700, 2000, 2300, 2600, 3000, 3400, 4000, 4700
_LINES = (), (Call(2, "band", (300, 3400)), Call(3, "codec", ("gsm",)))
# A chain has one of the lines, and at most one call of each kind. A saved validation holds what
# these do, so another list needs a migration.
_KINDS = (
    [Call(0, "noise", (snr,), x) for snr in (0, 5, 10, 20) for x in ("white", "pink", "brown")],
    # Late noise fills what a band has emptied, so their shifts would not add up.
    [Call(1, "band", (0, high)) for high in _HIGHS]
    + [Call(1, "band", band) for band in ((300, 3400), (500, 2200), (500, 1400))]
    + [Call(4, "noise", (snr,), "white") for snr in (5, 12, 20)],
    [Call(5, "hum", (snr,)) for snr in (5, 10, 15, 20)],
    [Call(6, "clip", (share,)) for share in (0.02, 0.06, 0.15, 0.3)],
)
_CALLS = [call for kind in _KINDS for call in kind]


def chain_of(calls: tuple[Call, ...]) -> Any:
    return degrade.chain(*(call.step() for call in calls))


@part("forensic-remedies")
@dataclass(frozen=True, eq=False)
class Remedies:
    """What steps do to the measures of a few typical recordings of one `side`.

    `lines` has the measures under each line, and `shifts` how far each call then moves them,
    (lines, calls, measures). The shifts of several calls are taken to add up.
    """

    side: str
    spreads: Array
    lines: Array
    shifts: Array

    @classmethod
    def of(cls, found: Examined, is_questioned: Array, is_degraded: Array) -> Self:
        """From the side that is less degraded, since a step can only take away."""

        def damage(is_member: Array) -> tuple[float, ...]:
            own = found.measures[is_member]
            width = np.log(np.median(own["bandwidth"])) + np.log(np.median(own["band_range"]) + 1)
            return is_degraded[is_member].mean(), -width - np.median(own["bass"]) / 100

        side = "questioned" if damage(is_questioned) < damage(~is_questioned) else "known"
        rows = np.flatnonzero(is_questioned == (side == "questioned"))
        columns = of_channel(found.measures[rows])
        values = np.column_stack(list(columns.values()))
        spreads = np.hypot(values.std(axis=0), [_SPREADS[name] for name in columns])
        oddness = np.sum(((values - np.median(values, axis=0)) / spreads) ** 2, axis=1)
        probes = [_start_of(found.rows.audio[row]) for row in rows[oddness.argsort()[:_N_PROBES]]]

        @cache
        def measured(*calls: Call) -> Array:
            step, highest, each = chain_of(calls), found.sample_rate, []
            for signal, rate, spans in probes:
                heard = resample(step(signal, rate), rate, highest)
                each.append(list(of_channel(vars(quality(heard, highest, spans=spans))).values()))
            return np.mean(each, axis=0)

        lines = np.array([measured(*line) for line in _LINES])
        moved = np.array([[measured(*sorted([*line, x])) for x in _CALLS] for line in _LINES])
        return cls(side, spreads, lines, moved - lines[:, None])

    def nearest(self, measures: Array) -> tuple[Call, ...]:
        """The calls, in order, for one row of measures."""
        target = np.array(list(of_channel(measures).values()))
        # The last place stands for no call.
        options = np.array(list(product(*([-1, *map(_CALLS.index, kind)] for kind in _KINDS))))
        shifts = np.pad(self.shifts, ((0, 0), (0, 1), (0, 0)))[:, options].sum(axis=2)
        costs = np.sum(((self.lines[:, None] + shifts - target) / self.spreads) ** 2, axis=2)
        costs += _STEP_COST * (options >= 0).sum(axis=1)
        line, option = np.unravel_index(costs.argmin(), costs.shape)
        return tuple(sorted([*_LINES[line], *(_CALLS[at] for at in options[option] if at >= 0)]))


def _start_of(speech: Recording) -> tuple[Array, int, Array]:
    """Its first seconds of speech, their rate, and their spans."""
    signal, rate = replace(speech, spans=None).pair()
    spans = np.array([[0, np.inf]]) if speech.spans is None else speech.spans
    start = max(spans[0, 0] - 0.25, 0)
    signal = signal[round(start * rate) :][: round(_PROBE_SECONDS * rate)]
    spans = np.minimum(spans - start, len(signal) / rate)
    return signal, rate, spans[spans[:, 1] > spans[:, 0]]
