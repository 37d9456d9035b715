"""One UBM with all that depends on it. A system has one branch, or one for each gender."""

from dataclasses import dataclass

import numpy as np

from voxlr._lazy import Lazy, as_lazy
from voxlr._validation import Array
from voxlr.gmm import GMM
from voxlr.nap import ChannelSubspace
from voxlr.normalization import s_norm, t_norm, z_norm, zt_norm
from voxlr.pipeline._settings import Settings
from voxlr.scoring import SVMs, svm_scores, train_svms
from voxlr.scoring._lr import Scorer


@dataclass(frozen=True, eq=False, repr=False)
class Enrolled:
    """Speaker models, as supervectors or SVMs, and their scores against the z-cohort."""

    models: Array | SVMs
    vs_cohort: Array | None


@dataclass(frozen=True, eq=False, repr=False)
class Branch:
    """The trained parts. For LR the z-cohort is frames, and for SVMs it is supervectors."""

    ubm: GMM
    subspace: ChannelSubspace | None
    background: Array | None
    z_cohort: tuple[Array, ...] | Array | None
    t_cohort: Enrolled | None

    def scorer(self, settings: Settings) -> Scorer:
        return Scorer(
            self.ubm, self.subspace, settings.compensation, settings.relevance, settings.top
        )

    def enrol(
        self, settings: Settings, frames: Lazy[Array], n_jobs: int | None, progress: bool
    ) -> Enrolled:
        scorer, cohort = self.scorer(settings), self.z_cohort
        models = scorer.enrol(frames, n_jobs, progress)
        if self.background is not None:
            svms = train_svms(self.ubm, models, self.background, n_jobs=n_jobs, progress=progress)
            return Enrolled(svms, None if cohort is None else svm_scores(svms, cohort))
        if cohort is None:
            return Enrolled(models, None)
        tests = as_lazy(list(cohort), "cohort")
        return Enrolled(models, scorer.score(models, tests, None, n_jobs, progress))

    def score(
        self,
        settings: Settings,
        enrolled: Enrolled,
        tests: Lazy[Array],
        trials: tuple[Array, Array] | None,
        n_jobs: int | None,
        progress: bool,
    ) -> Array:
        """Normalised scores. Every test must be in some trial."""
        scores, t_scores = self._raw(settings, enrolled.models, tests, trials, n_jobs, progress)
        z_scores = enrolled.vs_cohort
        if self.t_cohort is None:
            return scores if z_scores is None else z_norm(scores, z_scores, trials=trials)
        if z_scores is None or self.t_cohort.vs_cohort is None:
            return t_norm(scores, t_scores, trials=trials)
        if settings.normalization == "s":
            return s_norm(scores, z_scores, t_scores, trials=trials)
        return zt_norm(scores, z_scores, t_scores, self.t_cohort.vs_cohort, trials=trials)

    def _raw(
        self,
        settings: Settings,
        models: Array | SVMs,
        tests: Lazy[Array],
        trials: tuple[Array, Array] | None,
        n_jobs: int | None,
        progress: bool,
    ) -> tuple[Array, Array]:
        """The scores of the models and of the t-cohort, from one reading of each test."""
        scorer = self.scorer(settings)
        cohort = None if self.t_cohort is None else self.t_cohort.models
        if isinstance(models, SVMs):
            vectors = scorer.enrol(tests, n_jobs, progress)
            t_scores = svm_scores(cohort, vectors) if isinstance(cohort, SVMs) else np.empty(0)
            return svm_scores(models, vectors, trials=trials), t_scores

        both = np.vstack([models, cohort]) if isinstance(cohort, np.ndarray) else models
        if trials is None:
            scores = scorer.score(both, tests, None, n_jobs, progress)
            return scores[: len(models)], scores[len(models) :]
        cohort_trials = np.mgrid[len(models) : len(both), : len(tests)].reshape(2, -1)
        scores = scorer.score(
            both, tests, list(np.hstack([trials, cohort_trials])), n_jobs, progress
        )
        return scores[: len(trials[0])], scores[len(trials[0]) :].reshape(-1, len(tests))
