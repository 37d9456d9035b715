"""The table of trials, and the ids by which it names recordings."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from voxlr._validation import Array


@dataclass(frozen=True, eq=False, repr=False)
class Trials:
    """A table of trials. Each array has one entry per trial, and is None if the files lack it.

    Attributes
    ----------
    models, tests : arrays of str
    scores : array of float
    labels : array of bool
        True for a target.
    sides : array of str
        The test's channel in NIST's lists, "a" or "b".
    metadata : dict of arrays of str
        The other columns, by heading.
    """

    models: Array | None
    tests: Array | None
    scores: Array | None = None
    labels: Array | None = None
    sides: Array | None = None
    metadata: Mapping[str, Array] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(next(array for array in (self.models, self.scores) if array is not None))

    def __repr__(self) -> str:
        labels = (
            "no labels" if self.labels is None else f"{np.count_nonzero(self.labels):,} targets"
        )
        scores = "no scores" if self.scores is None else "with scores"
        return f"Trials({len(self):,} trials, {labels}, {scores})"


def with_side(name: str, side: str) -> str:
    """The id of one side of a call."""
    return f"{name}:{side}"


def sided_tests(trials: Trials) -> Sequence[str]:
    """The id of each trial's test recording, with its side if the list gives sides."""
    assert trials.tests is not None
    if trials.sides is None:
        return trials.tests  # type: ignore[return-value]
    return list(map(with_side, trials.tests, trials.sides))


def known_as(name: str, known: Container[str]) -> str:
    """The id under which a recording is known: side "a" may go by the recording's own id."""
    return name if name in known else name.removesuffix(with_side("", "a"))
