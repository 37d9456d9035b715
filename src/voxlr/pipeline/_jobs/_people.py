"""Who recurs among recordings, or among all their voices."""

from __future__ import annotations

import warnings
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from voxlr._core import Array, check_probability
from voxlr._stats import evenly, in_order, linked
from voxlr.calibration import fit_unsupervised
from voxlr.pipeline._back_end import BackEnd
from voxlr.pipeline._doubts import judged, losses, warn_if_unreliable, warn_of
from voxlr.pipeline._evidence import faded
from voxlr.pipeline._inputs import Inputs
from voxlr.pipeline._jobs._identify import names_of
from voxlr.pipeline._jobs._matching import Matching
from voxlr.pipeline._jobs._search import table_of, with_models
from voxlr.pipeline._training._adapt import adapt
from voxlr.pipeline._voices import Voices, Work

if TYPE_CHECKING:
    from pandas import DataFrame

_MOST, _MOST_FITTED = 10_000, 1500


def cluster(back_end: BackEnd, inputs: Inputs, prior: float | None, work: Work) -> Array:
    if prior is not None:
        check_probability(prior, "prior")
    _check_size(len(inputs), "recordings")
    heard = inputs.hear(work).as_speakers()
    # Of the microphones that hear one voice, one stands for it.
    voices, people = _people(back_end, heard[heard.is_first], prior, work)
    is_voice = ~(voices.seconds < back_end.evidence.least_speech)
    speakers = np.full(len(inputs), -1)
    speakers[voices.recordings[is_voice]] = in_order(people[is_voice])
    return speakers


def people(back_end: BackEnd, inputs: Inputs, matching: Matching | None, work: Work) -> DataFrame:
    _check_size(len(inputs), "recordings")
    voices, found = _people(back_end, inputs.hear(work).distinct(), None, work)
    names, llrs = np.full(len(voices), None), np.full(len(voices), np.nan)
    if matching is not None:
        names, llrs = names_of(matching, voices, found)
    # No stranger gets a number that is a model's name.
    taken, is_stranger = (
        set(matching.models if matching else ()),
        np.array([x is None for x in names], bool),
    )
    free = np.array([str(n) for n in range(len(voices) + len(taken)) if str(n) not in taken])
    persons = names.copy()
    persons[is_stranger] = free[in_order(found[is_stranger])]
    table = with_models(table_of(voices), names, llrs)
    table.insert(0, "person", persons.astype(str))
    return table


def _people(
    back_end: BackEnd, heard: Voices, prior: float | None, work: Work
) -> tuple[Voices, Array]:
    """The usable voices, and a number for each one's person."""
    _check_size(len(voices := heard.usable()), "voices")
    if len(voices) == 0:
        warn_of(losses(heard, "recording"))
        return voices, np.empty(0, int)
    if back_end.adaptation.shift is None:
        back_end = adapt(back_end, voices, work)
    warn_of(judged(back_end, heard, "recording")[2])
    warn_if_unreliable(back_end)
    llrs, sides = back_end.among(voices, work)
    faded(_recalibrated(llrs), sides, sides, None)
    # A voice that is no evidence stays alone. Its LLRs of 0 would only dilute the others.
    llrs[sides.trust == 0] = -np.inf
    for rows in np.split(np.arange(len(voices)), np.flatnonzero(voices.is_first)[1:]):
        llrs[rows[:, None], rows] = -np.inf
    return voices, linked(llrs, prior)


def _recalibrated(llrs: Array) -> Array:
    """In place, if a fit without labels is sure. Cautious LLRs would show that nobody recurs."""
    rows, columns = np.triu_indices(min(len(llrs), _MOST_FITTED), 1)
    sample = evenly(len(llrs), _MOST_FITTED)
    with warnings.catch_warnings(action="ignore", category=UserWarning), suppress(ValueError):
        fit = fit_unsupervised(llrs[sample[rows], sample[columns]], trials=(rows, columns))
        if fit.reliable:
            llrs *= fit.slope
            llrs += fit.offset
    return llrs


def _check_size(count: int, name: str) -> None:
    if count > _MOST:
        raise ValueError(
            f"{count:,} {name} make too many pairs; give at most {_MOST:,}, then enrol the people "
            "and search the rest"
        )
