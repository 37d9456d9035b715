"""Enrolled speakers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PureWindowsPath
from typing import Any, Self

import numpy as np

from voxlr._core import Array
from voxlr.pipeline._scorers._by_gender import Enrolment
from voxlr.pipeline._voices import Voices


@dataclass(frozen=True, eq=False, repr=False)
class Models:
    """Enrolled speakers, from `System.enrol`.

    ``models + more`` joins two sets of one system. ``models[names]`` selects by a name or a list of
    them; a slice or a mask selects by position.

    Attributes
    ----------
    names : (models,) of str
        The speaker of each row of a score matrix. A path that stands in for one is saved without
        its folders or, if two would then be alike, as a number.
    genders : (models,) of str
        The UBM that each was enrolled with: a gender, or "all". It is empty for a speaker none of
        whose recordings has speech.
    system_id : str
        The `id` of the system that enrolled them. Another system refuses them.

    See Also
    --------
    System.enrol : Makes them.
    System.llrs, System.identify : Use them.
    """

    names: Array
    system_id: str
    # A system that has one of these takes them. Models of format version 1 have none.
    _digests: tuple[str, ...]
    _enrolment: Enrolment
    # What was enrolled, without its items. Its `recordings` are the models' rows.
    _voices: Voices
    # Whether no speakers were given, so that the names are the recordings' paths or positions.
    _is_unnamed: bool = False

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        return f"Models({len(self)} speakers, of the system with id {self.system_id})"

    def __contains__(self, name: object) -> bool:
        return str(name) in self.names

    def __iter__(self) -> Iterator[str]:
        return iter(self.names.tolist())

    def __add__(self, other: Self) -> Self:
        if not isinstance(other, Models):
            return NotImplemented
        digests = tuple(digest for digest in self._digests if digest in other._digests)
        if not digests and (
            self.system_id != other.system_id or (self._digests and other._digests)
        ):
            raise ValueError(f"cannot join {self} and {other}; enrol both with one system")
        names = np.r_[self.names, other.names]
        if self._is_numbered and other._is_numbered:
            names = np.arange(len(names)).astype(str)
        elif shared := sorted(set(self) & set(other)):
            raise ValueError(
                f"both sets of models have {shared[0]!r}; enrol that speaker's recordings at once, "
                "or leave one out by selecting the others, as in models[names]"
            )
        later = replace(other._voices, recordings=other._voices.recordings + len(self))
        return type(self)(
            names,
            self.system_id,
            digests,
            Enrolment.join([self._enrolment, other._enrolment]),
            Voices.join([self._voices, later]),
            self._is_unnamed and other._is_unnamed,
        )

    def __getitem__(self, names: Any) -> Self:
        if isinstance(names, slice) or np.asarray(names).dtype == bool:
            rows = np.arange(len(self))[names]
        else:
            wanted = [str(name) for name in np.atleast_1d(np.asarray(names, object))]
            places = {name: row for row, name in enumerate(self)}
            if missing := [name for name in wanted if name not in places]:
                raise KeyError(f"no model is named {missing[0]!r}; choose among models.names")
            if twice := [name for name, count in Counter(wanted).items() if count > 1]:
                raise ValueError(f"{twice[0]!r} is selected twice; name each model once")
            rows = np.array([places[name] for name in wanted], int)
        if len(rows) == 0:
            raise ValueError("the selection has no models; select at least one")
        moved = np.full(len(self), -1)
        moved[rows] = np.arange(len(rows))
        voices = replace(self._voices, recordings=moved[self._voices.recordings])
        kept: Any = {"_enrolment": self._enrolment.take(rows), "names": self.names[rows]}
        return replace(self, **kept, _voices=voices[voices.recordings >= 0])

    def __saved__(self) -> Self:
        """A file's name, its folders and its errors could all tell who a pseudonym is."""
        names, voices = self.names, self._voices
        if self._is_unnamed:
            short = np.array([PureWindowsPath(name).name for name in self])  # Of either separator.
            is_told_apart = len(set(short)) == len(set(self))
            names = short if is_told_apart else np.arange(len(self)).astype(str)
        failures = np.where(voices.is_usable, "", "when it was enrolled")
        voices = replace(voices, names=names[voices.recordings], failures=failures)
        return replace(self, names=names, _voices=voices)

    @property
    def genders(self) -> Array:
        """The UBM that each was enrolled with."""
        return self._enrolment.genders

    @property
    def _is_numbered(self) -> bool:
        return self._is_unnamed and self.names.tolist() == list(map(str, range(len(self))))

    @cached_property
    def _totals(self) -> Array:
        return self._voices.totals(len(self))
