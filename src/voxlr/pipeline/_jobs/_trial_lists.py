"""A trial list, and the recordings that its ids name."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from voxlr._core import (
    Array,
    Lazy,
    LazyMapping,
    Stored,
    Trials,
    entries_by_id,
    known_as,
    sided_tests,
)
from voxlr.pipeline._hearing import Encoders
from voxlr.pipeline._inputs import Inputs


class TrialInputs(NamedTuple):
    """The recordings to enrol and their models' ids, the tests, and each trial's indices."""

    enrolments: Inputs
    models: list[str]
    tests: Inputs
    pairs: tuple[Array, Array]


def resolve(
    trials: Trials,
    recordings: Mapping[str, Any] | Sequence[Any],
    enrolments: Mapping[str, Sequence[str]] | None,
    encoders: Encoders,
    read: Callable[[Any], Inputs],
) -> TrialInputs:
    """Find every recording of a list, before any is read."""
    if trials.models is None:
        raise ValueError("the trials have no ids; read a list with a model and a test column")
    (model_ids, rows), (test_ids, columns) = _index(trials.models), _index(sided_tests(trials))
    models: list[str] = []
    ids: list[str] = []
    for model in model_ids:
        listed = [model] if enrolments is None else enrolments.get(model, [])
        if len(listed) == 0:
            raise ValueError(f"enrolments has no recording for the model {model!r}; add one")
        ids += [listed] if isinstance(listed, str) else list(listed)
        models += [model] * (len(ids) - len(models))

    enrolled, tests = (_look_up(recordings, side, encoders, read) for side in (ids, test_ids))
    return TrialInputs(enrolled, models, tests, (rows, columns))


def _look_up(
    recordings: Any, ids: Sequence[str], encoders: Encoders, read: Callable[[Any], Inputs]
) -> Inputs:
    if encoders.dimension is None and isinstance(recordings, Stored):
        # What a store failed on is doubted like any other bad file, and does not stop the list.
        entries = entries_by_id(recordings)
        names = _known(ids, entries)
        return Inputs.of_store(recordings, [entries[name] for name in names], names, encoders)
    if isinstance(recordings, Lazy):
        recordings = LazyMapping(recordings)
    if not isinstance(recordings, Mapping):
        raise ValueError("recordings must be found by id; give a dict, or an io.AudioFolder")
    names = _known(ids, recordings)
    if hasattr(recordings, "select"):
        return read(recordings.select(names))
    return read(Lazy(recordings.__getitem__, names, names))


def _known(ids: Sequence[str], recordings: Container[str]) -> list[str]:
    """Side "a" of a recording may go by the recording's own id."""
    names = [known_as(name, recordings) for name in ids]
    if missing := [name for name in names if name not in recordings]:
        raise ValueError(
            f"{len(missing):,} id(s) of the trials have no recording, such as {missing[0]!r}; "
            "add those recordings or, for models, list their recordings in enrolments"
        )
    return names


def _index(ids: Any) -> tuple[list[str], Array]:
    """The distinct ids in order of first appearance, and each id's place among them."""
    places: dict[str, int] = {}
    indices = np.fromiter(
        (places.setdefault(str(name), len(places)) for name in ids), int, len(ids)
    )
    return list(places), indices
