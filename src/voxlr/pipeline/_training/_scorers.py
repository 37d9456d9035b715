"""Training a system's scorers and their cohorts, on all speakers or on all but one fold."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from voxlr._audio import FRAMES, VECTORS
from voxlr._core import Array
from voxlr.gmm import GMM, supervectors
from voxlr.nap import ChannelSubspace, project, train_subspace
from voxlr.pipeline._scorers._by_gender import ALL, ByGender
from voxlr.pipeline._scorers._frames import LR, SVM
from voxlr.pipeline._scorers._normalization import Normalized, Normalizer
from voxlr.pipeline._scorers._protocol import Scorer
from voxlr.pipeline._scorers._vectors import Cosine, PLDAScorer
from voxlr.pipeline._training._copies import WHOLE, nuisance_of
from voxlr.pipeline._training._labels import Cohorts, Labels, draw_cohorts
from voxlr.pipeline._training._options import ON_FRAMES, Options
from voxlr.pipeline._voices import Voices, Work
from voxlr.scoring import train_plda
from voxlr.transforms import fit_centring, fit_nuisance, fit_wccn, length_normalize

_MOST_RANK = 16


@dataclass(frozen=True, eq=False)
class Trainer:
    """The `pool` has a row for each of the `labels`, and then their copies."""

    options: Options
    ubms: Mapping[str, GMM]
    seed: int
    work: Work
    pool: Voices
    labels: Labels
    # Whether a fit without labels could not tell that these are many speakers.
    is_doubted: bool = False

    def __call__(self, is_used: Array) -> tuple[ByGender, ...]:
        """The scorers, from the recordings in a mask and from their copies."""
        branches = {name: dict[str, Normalized]() for name in self.options.scorers}
        for gender in self.ubms:
            rows = np.flatnonzero(is_used & self.labels.are(gender))
            for name, scorer in self._on_frames(gender, rows).items():
                branches[name][gender] = self._normalized(name, scorer, rows)
        for name in set(branches) - set(ON_FRAMES):
            scorer = self._on_vectors(name, is_used)
            branches[name][ALL] = self._normalized(name, scorer, np.flatnonzero(is_used))
        return tuple(ByGender(*item) for item in branches.items())

    def cohorts(self, name: str, rows: Array) -> Cohorts:
        return draw_cohorts(rows, self.labels.speakers, name, self.options, self.seed)

    @cached_property
    def _supervectors(self) -> dict[str, tuple[Array, Array]]:
        """Each gender's rows of the pool and their supervectors, made once for all folds."""
        found, relevance = {}, self.options.relevance
        for gender, ubm in self.ubms.items():
            rows = np.flatnonzero(self.labels.are(gender)[self.pool.recordings])
            frames = self.pool.items[FRAMES][rows]
            found[gender] = rows, supervectors(ubm, frames, relevance=relevance, **self.work)
        return found

    def _adapted(self, gender: str, rows: Array) -> Array:
        members, vectors = self._supervectors[gender]
        return vectors[members.searchsorted(rows)]

    def _on_frames(self, gender: str, rows: Array) -> dict[str, Scorer]:
        """The LR and the SVM, which share a UBM and a channel subspace."""
        options, ubm, subspace, scorers = self.options, self.ubms[gender], None, dict[str, Scorer]()
        speakers, progress = self.labels.speakers[rows], self.work["progress"]
        # A fold may leave too few sessions for the whole rank.
        rank = min(options.rank, len(speakers) - len(set(speakers)))
        if rank and any(options.compensations.get(name) for name in ON_FRAMES):
            adapted = self._adapted(gender, rows)
            subspace = train_subspace(adapted, speakers, ubm=ubm, rank=rank, progress=progress)
            subspace = self._with_scenes(subspace, gender, rows)
        if "lr" in options.scorers:
            kind = options.compensations["lr"] if subspace else None
            scorers["lr"] = LR(ubm, subspace, kind, options.relevance, options.top)
        if "svm" in options.scorers:
            background = self._adapted(gender, self.cohorts("svm", rows).background)
            background = background if subspace is None else project(subspace, background)
            scorers["svm"] = SVM(ubm, subspace, options.relevance, background)
        return scorers

    def _with_scenes(self, subspace: ChannelSubspace, gender: str, rows: Array) -> ChannelSubspace:
        """The sessions' subspace, and after it the directions of the scenes that it lacks."""
        copies = np.flatnonzero(np.isin(self.pool.recordings, rows) & (self.pool.scenes != WHOLE))
        scenes = self.pool.scenes[copies]
        if (rank := min(_MOST_RANK, len(set(scenes)) // 2, len(subspace.basis) // 8)) < 1:
            return subspace
        shifts, voices = (
            (project(subspace, self._adapted(gender, own)) - subspace.origin) * subspace.scale
            for own in (copies, self.pool.recordings[copies])
        )
        # A short copy stays near the UBM, so its plain difference from its original is all speaker.
        shifts -= (
            voices * (np.vecdot(shifts, voices) / (np.vecdot(voices, voices) + 1e-30))[:, None]
        )
        means = [shifts[scenes == scene].mean(axis=0, dtype=float) for scene in np.unique(scenes)]
        more = (
            np.linalg.svd(means, full_matrices=False)
            .Vh[: min(rank, len(shifts.T) - subspace.rank - 1)]
            .T
        )
        variances = np.r_[subspace.variances, np.mean((shifts @ more) ** 2, axis=0)]
        return replace(subspace, basis=np.c_[subspace.basis, more], variances=variances)

    def _on_vectors(self, name: str, is_used: Array) -> Scorer:
        every = length_normalize(self.pool.items[VECTORS])
        units, speakers = every[: len(self.labels)][is_used], self.labels.speakers[is_used]
        nuisance = nuisance_of(self.pool, every, self.labels, is_used)
        if nuisance is None and self.is_doubted:
            # The centre may be one speaker's. All others would then lie the same way from it.
            nuisance = fit_nuisance(units, [units.mean(axis=0)], rank=1)
        cosine = Cosine(maps=(fit_centring(units) if nuisance is None else nuisance.outside,))
        if name == "plda":
            return PLDAScorer(maps=cosine.maps, plda=train_plda(cosine.mapped(units), speakers))
        if self.options.compensations[name] == "wccn":
            return Cosine(maps=(*cosine.maps, fit_wccn(cosine.mapped(units), speakers)))
        return cosine

    def _normalized(self, name: str, scorer: Scorer, rows: Array) -> Normalized:
        if (kind := self.options.normalizations[name]) is None:
            return Normalized(scorer)
        cohorts, items = self.cohorts(name, rows), self.pool.items[scorer.takes]
        normalizer = Normalizer(kind)
        if kind == "as":
            normalizer = Normalizer("s", min(self.options.cohort_top, len(cohorts.z)))
        if kind != "t":
            tests = scorer.prepare(items[cohorts.z], self.work)
            held = tests if isinstance(tests, np.ndarray) else tuple(map(np.array, tests))
            normalizer = replace(normalizer, z_cohort=held)
        if kind != "z":
            # Only zt-norm needs the t-cohort's own scores against the z-cohort.
            enroller = Normalized(scorer, normalizer if kind == "zt" else Normalizer())
            singles = list(np.arange(len(cohorts.t))[:, None])
            t_cohort = enroller.enrol(items[cohorts.t], singles, self.work)
            normalizer = replace(normalizer, t_cohort=t_cohort)
        return Normalized(scorer, normalizer)
