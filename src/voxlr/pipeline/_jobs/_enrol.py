"""From recordings to models, a batch at a time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from voxlr._core import Array, as_ids, check_choice
from voxlr.pipeline._back_end import BackEnd
from voxlr.pipeline._inputs import Inputs
from voxlr.pipeline._models import Models
from voxlr.pipeline._scorers._by_gender import ALL, Enrolment, ubms_of
from voxlr.pipeline._voices import Voices, Work


def enrol(
    back_end: BackEnd,
    maker: tuple[str, tuple[str, ...]],
    inputs: Inputs,
    speakers: Any,
    genders: Any,
    work: Work,
) -> Models:
    """One model for each speaker, or for each recording. `maker` is a system's id and digests."""
    count, rows_of = (len(inputs), "recordings"), defaultdict(list)
    labels = range(len(inputs)) if speakers is None else as_ids(speakers, "speakers", *count)
    for row, label in enumerate(labels):
        rows_of[label].append(row)
    names = np.array([str(name) for name in (inputs.items.names if speakers is None else rows_of)])
    if genders is not None:
        stated = np.strings.lower(as_ids(genders, "genders", *count))
        genders = np.array(["/".join(sorted(set(stated[rows]))) for rows in rows_of.values()])
        check_genders(back_end, names.tolist(), genders)

    sizes = [len(rows) for rows in rows_of.values()]
    model_of, enrolments, heard = np.arange(len(names)).repeat(sizes), [], []
    ordered = inputs.take([row for rows in rows_of.values() for row in rows])
    for voices in map(Voices.as_speakers, ordered.batches(work, ends=np.cumsum(sizes))):
        models = model_of[voices.recordings]
        heard.append(Voices(voices.names, models, voices.measures, voices.failures))
        own, used = np.arange(models[0], models[-1] + 1), models[voices.is_usable]
        groups = np.split(np.arange(len(used)), used.searchsorted(own[1:]))
        given = None if genders is None else genders[own]
        enrolments.append(back_end.enrol(voices.usable(), groups, given, work))
    return Models(names, *maker, Enrolment.join(enrolments), Voices.join(heard), speakers is None)


def check_genders(back_end: BackEnd, names: Sequence[object], genders: Array) -> None:
    if ALL not in (known := ubms_of(back_end.scorers) or [ALL]):
        for name, gender in zip(names, genders, strict=True):
            check_choice(str(gender), f"the gender of {name}", known)
