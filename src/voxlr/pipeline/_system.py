"""A trained system, and the speakers enrolled in it."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from voxlr._lazy import Lazy
from voxlr._parallel import map_chunks, progress_bar
from voxlr._trials import sided_tests
from voxlr._validation import Array, as_ids, as_trials, check_choice
from voxlr.calibration import Calibration
from voxlr.features import FrontEnd
from voxlr.gmm import GMM, log_likelihood
from voxlr.pipeline._branch import Branch, Enrolled
from voxlr.pipeline._calibrating import check_method, fit_calibration, trials_among
from voxlr.pipeline._recordings import frames_of, joined, look_up
from voxlr.pipeline._settings import Settings

TrialList = TypeVar("TrialList")
_MAX_CALIBRATION_RECORDINGS = 5000


@dataclass(frozen=True, eq=False, repr=False)
class Models:
    """Enrolled speakers, from `System.enrol`.

    Attributes
    ----------
    names : array of str
        The speaker of each row of a score matrix.
    genders : array of str
        The UBM that each was enrolled with: a gender, or "all".
    """

    names: Array
    genders: Array
    enrolled: Mapping[str, Enrolled]
    system_id: str

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        return f"Models({len(self)} speakers, of the system with id {self.system_id})"


@dataclass(frozen=True, eq=False, repr=False)
class System:
    """A speaker verification system, from `train`.

    Attributes
    ----------
    front_end : FrontEnd, or None
        It fixes the sample rate. None means that the system takes plain frames.
    calibration : Calibration, or None
        Call it on this system's scores to get LLRs.
    """

    front_end: FrontEnd | None
    calibration: Calibration | None
    settings: Settings
    branches: Mapping[str, Branch]

    def __repr__(self) -> str:
        options = ", ".join(f"{name}={value!r}" for name, value in vars(self.settings).items())
        ubms = [f"UBM for {gender}: {ubm}" for gender, ubm in self.ubms.items()]
        parts = [
            options,
            self.front_end or "no front end",
            *ubms,
            self.calibration or "no calibration",
        ]
        return "\n  ".join([f"System with id {self.id}", *map(str, parts)])

    @property
    def ubms(self) -> dict[str, GMM]:
        """The UBM of each gender, or of "all"."""
        return {gender: branch.ubm for gender, branch in self.branches.items()}

    @cached_property
    def id(self) -> str:
        """A short digest of what models depend on. Calibration does not change it."""
        settings = self.settings
        digest = hashlib.sha256(f"{settings.compensation} {settings.relevance:g}".encode())
        for branch in self.branches.values():
            cohort = () if branch.z_cohort is None else branch.z_cohort
            basis = None if branch.subspace is None else branch.subspace.basis
            for array in (branch.ubm.means, basis, branch.background, *cohort):
                digest.update(b"-" if array is None else array[:1].astype("<f8").tobytes())
        return digest.hexdigest()[:8]

    def enrol(
        self,
        recordings: Sequence[Any],
        speakers: ArrayLike | None = None,
        *,
        genders: ArrayLike | None = None,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> Models:
        """Make one model for each speaker, in order of first appearance.

        Parameters
        ----------
        recordings : sequence of recordings
        speakers : (recordings,), optional
            One speaker's recordings are joined. By default each recording is its own model.
        genders : (recordings,), optional
            Used where there is a UBM for each gender. By default the likelier UBM is taken.
        """
        frames = frames_of(recordings, self.front_end)
        groups = defaultdict(list)
        owners = range(len(frames)) if speakers is None else _labels(speakers, "speakers", frames)
        for index, owner in enumerate(owners):
            groups[owner].append(index)
        names = [str(name) for name in (frames.names if speakers is None else groups)]
        items = joined(frames, list(groups.values()), names)

        if len(self.branches) == 1 and (genders is None or "all" in self.branches):
            chosen = np.repeat(list(self.branches), len(items))
        elif genders is None:
            with progress_bar(progress, "genders", len(items)) as bar:
                chunks = map_chunks(partial(_likeliest, self.ubms), items, n_jobs, bar)
                chosen = np.concatenate(list(chunks))
        else:
            given = np.strings.lower(_labels(genders, "genders", frames))
            for name, group in zip(names, groups.values(), strict=True):
                check_choice("/".join(set(given[group])), f"the gender of {name}", self.branches)
            chosen = given[[group[0] for group in groups.values()]]

        enrolled = {
            gender: branch.enrol(self.settings, items[chosen == gender], n_jobs, progress)
            for gender, branch in self.branches.items()
            if gender in chosen
        }
        return Models(np.array(names), chosen, enrolled, self.id)

    def score(
        self,
        models: Models,
        tests: Sequence[Any],
        *,
        trials: Sequence[ArrayLike] | None = None,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> Array:
        """Normalised scores, (models, tests). `calibration` turns them into LLRs.

        With `trials`, a pair (model indices, test indices), the result is one score per trial. A
        trial is scored with the UBM of its model.
        """
        if not isinstance(models, Models) or models.system_id != self.id:
            raise ValueError(
                f"models is {models!r:.80}, but this system has id {self.id}; "
                "make them with this system's enrol"
            )
        frames = frames_of(tests, self.front_end)
        pairs = None if trials is None else as_trials(trials, len(models), len(frames))
        result = np.empty((len(models), len(frames)) if pairs is None else len(pairs[0]))
        for gender, enrolled in models.enrolled.items():
            score = partial(self.branches[gender].score, self.settings, enrolled)
            is_member = models.genders == gender
            if pairs is None:
                result[is_member] = score(frames, None, n_jobs, progress)
            elif (chosen := is_member[pairs[0]]).any():
                rows = is_member.cumsum()[pairs[0][chosen]] - 1
                used, columns = np.unique(pairs[1][chosen], return_inverse=True)
                result[chosen] = score(frames[used], (rows, columns), n_jobs, progress)
        return result

    def compare(self, enrolment: Any, test: Any) -> float:
        """The log-likelihood ratio, in the natural log, that two recordings are of one speaker."""
        if self.calibration is None:
            raise ValueError("this system has no calibration; call calibrate first, or use score")
        return float(self.calibration(self.score(self.enrol([enrolment]), [test]))[0, 0])

    def score_trials(
        self,
        trials: TrialList,
        recordings: Mapping[str, Any] | Sequence[Any],
        *,
        enrolments: Mapping[str, Sequence[str]] | None = None,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> TrialList:
        """Score a trial list straight from files, and return it with its `scores` filled in.

        Parameters
        ----------
        trials : voxlr.io.Trials
        recordings : mapping from id to recording
            Such as a `voxlr.io.AudioFolder`. A corpus's `audio` or a feature store works too.
        enrolments : mapping from model to ids of recordings, optional
            By default a model's id names its one recording, as in VoxCeleb's lists.
        """
        table: Any = trials
        if table.models is None:
            raise ValueError("the trials have no ids; read a list with a model and a test column")
        tests = sided_tests(table)
        (model_ids, rows), (test_ids, columns) = _index(table.models), _index(tests)

        owners: list[str] = []
        ids: list[str] = []
        for model in model_ids:
            listed = [model] if enrolments is None else enrolments.get(model, [])
            if len(listed) == 0:
                raise ValueError(f"enrolments has no recording for the model {model!r}; add one")
            ids += [listed] if isinstance(listed, str) else list(listed)
            owners += [model] * (len(ids) - len(owners))
        enrolment_items, test_items = look_up(recordings, ids), look_up(recordings, test_ids)
        models = self.enrol(enrolment_items, owners, n_jobs=n_jobs, progress=progress)
        scores = self.score(
            models, test_items, trials=(rows, columns), n_jobs=n_jobs, progress=progress
        )
        return replace(table, scores=scores)

    def calibrate(
        self,
        recordings: Sequence[Any],
        speakers: ArrayLike | None = None,
        *,
        sessions: ArrayLike | None = None,
        genders: ArrayLike | None = None,
        method: str | None = None,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> Self:
        """A copy of the system, calibrated on every pair of these recordings.

        Use speakers that the system was not trained on, in the conditions that it will meet.

        Parameters
        ----------
        recordings : sequence of up to 5,000 recordings
        speakers : (recordings,), optional
            Without them the fit is unsupervised: check ``calibration.reliable``.
        sessions, genders : (recordings,), optional
            Pairs within a session, or across genders, are left out because they are too easy.
        method : str, optional
            With speakers, "logistic" (the default) or a model of `fit_supervised`. Without, a model
            of `fit_unsupervised`.
        """
        method = method or ("auto" if speakers is None else "logistic")
        check_method(method, has_labels=speakers is not None)
        frames = frames_of(recordings, self.front_end)
        if len(frames) > _MAX_CALIBRATION_RECORDINGS:
            raise ValueError(
                f"{len(frames):,} recordings make too many pairs; give at most "
                f"{_MAX_CALIBRATION_RECORDINGS:,}, or fit on chosen trials and use with_calibration"
            )
        owners = None if speakers is None else _labels(speakers, "speakers", frames)
        visits = _labels(range(len(frames)) if sessions is None else sessions, "sessions", frames)
        models = self.enrol(recordings, genders=genders, n_jobs=n_jobs, progress=progress)
        groups = models.genders if genders is None else _labels(genders, "genders", frames)
        pairs = trials_among(owners, visits, np.strings.lower(groups))
        scores = self.score(models, recordings, trials=pairs, n_jobs=n_jobs, progress=progress)
        labels = None if owners is None else owners[pairs[0]] == owners[pairs[1]]
        return self.with_calibration(fit_calibration(scores, labels, method))

    def with_calibration(self, calibration: Calibration) -> Self:
        """A copy of the system with any calibration that was fitted on its scores."""
        if not isinstance(calibration, Calibration) or np.ndim(getattr(calibration, "slope", 0)):
            raise ValueError(f"calibration is {calibration!r}; give a fit to one system's scores")
        return replace(self, calibration=calibration)


def _labels(values: Any, name: str, recordings: Sequence[Any]) -> Array:
    return as_ids(values, name, len(recordings), "recordings")


def _likeliest(ubms: dict[str, GMM], recordings: Lazy[Array]) -> list[str]:
    totals = ([log_likelihood(ubm, frames).sum() for ubm in ubms.values()] for frames in recordings)
    return [list(ubms)[np.argmax(total)] for total in totals]


def _index(ids: Sequence[str]) -> tuple[list[str], Array]:
    """The distinct ids in order of first appearance, and each id's place among them."""
    places: dict[str, int] = {}
    indices = np.array([places.setdefault(str(name), len(places)) for name in ids])
    return list(places), indices
