"""Training a whole system."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from voxlr._lazy import Lazy, as_lazy
from voxlr._validation import Array, Seed, as_ids, check_count, check_probability
from voxlr.features import FrontEnd
from voxlr.gmm import GMM, supervectors, train_ubm
from voxlr.nap import project, train_subspace
from voxlr.pipeline._branch import Branch
from voxlr.pipeline._calibrating import check_method
from voxlr.pipeline._recordings import extract_all, frames_of, is_audio
from voxlr.pipeline._settings import Settings
from voxlr.pipeline._split import Roles, assign_roles
from voxlr.pipeline._system import System


def train(
    recordings: Sequence[Any],
    speakers: ArrayLike,
    *,
    sessions: ArrayLike | None = None,
    genders: ArrayLike | None = None,
    front_end: FrontEnd | None = None,
    ubm: GMM | Mapping[str, GMM] | None = None,
    n_components: int = 512,
    rank: int = 40,
    relevance: float = 16,
    scoring: str = "lr",
    compensation: str | None = "model",
    top: int | None = 5,
    normalization: str | None = "zt",
    cohort_size: int = 300,
    calibration: str | None = "logistic",
    calibration_share: float = 0.2,
    rng: Seed = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> System:
    """Train a calibrated system. The defaults are those of Vesnicer and Mihelič (2008).

    Parameters
    ----------
    recordings : sequence of recordings
        The features of audio are held in memory. For a large corpus, give a feature store.
    speakers : (recordings,)
    sessions : (recordings,), optional
        Give them if a speaker's recordings can share a channel, or the calibration will be
        overconfident. By default each recording is a session.
    genders : (recordings,), optional
        With them, each gender gets its own UBM, subspace and cohorts.
    front_end : FrontEnd, optional
        By default the paper's, at the first recording's sample rate.
    ubm : GMM, or dict of GMM by gender, optional
        Use this in place of training one with `n_components`.
    rank : int
        Of the channel subspace.
    relevance, top
        As for `voxlr.scoring.nap_lr_scores`.
    scoring : {"lr", "svm"}
    compensation : {"model", "feature", "asymmetric", None}
        None turns NAP off. "svm" takes "model" or None.
    normalization : {"zt", "z", "t", "s", None}
    cohort_size : int
        The most recordings in each cohort. The two cohorts have no speaker in common.
    calibration : str or None
        "logistic", or a model of `voxlr.calibration.fit_supervised`. None leaves it for later.
    calibration_share : float
        The fraction of the speakers with several sessions that serve for calibration alone.

    Examples
    --------
    >>> from voxlr.datasets import simulate
    >>> corpus, new = simulate(30), simulate(2, rng=1)
    >>> system = train(
    ...     corpus.audio, corpus.speakers, sessions=corpus.sessions, n_components=16, rank=5, rng=0
    ... )
    >>> system.compare(new.audio[0], new.audio[2]) > 0 > system.compare(new.audio[0], new.audio[8])
    True
    """
    settings = Settings(scoring, compensation, normalization, relevance, top)
    check_count(rank, "rank")
    check_count(n_components, "n_components")
    check_count(cohort_size, "cohort_size", minimum=2)
    check_probability(calibration_share, "calibration_share")
    if calibration is not None:
        check_method(calibration, has_labels=True)

    items = as_lazy(recordings, "recordings")
    count = len(items), "recordings"
    owners = as_ids(speakers, "speakers", *count)
    visits = as_ids(np.arange(len(items)) if sessions is None else sessions, "sessions", *count)
    groups = np.full(len(items), "all")
    if genders is not None:
        groups = np.strings.lower(as_ids(genders, "genders", *count))
    ubms = _given_ubms(ubm, np.unique(groups).tolist())

    generator = np.random.default_rng(rng)
    share = 0 if calibration is None else calibration_share
    roles = {
        gender: assign_roles(
            groups == gender, owners, visits, settings, cohort_size, share, generator
        )
        for gender in ubms
    }
    if compensation is not None:
        for gender, role in roles.items():
            _check_rank(rank, owners[role.training], gender)

    front_end = front_end or getattr(items, "front_end", None)
    if is_audio(first := items[0]):
        front_end = front_end or FrontEnd(first[1])
        items = extract_all(items, front_end, n_jobs, progress)
    frames = frames_of(items, front_end)

    branches = {}
    for gender, role in roles.items():
        model = ubms[gender] or train_ubm(
            frames[role.training], n_components, rng=generator, n_jobs=n_jobs, progress=progress
        )
        branches[gender] = _train_branch(
            model, frames, owners, role, settings, rank, n_jobs, progress
        )
    system = System(front_end, None, settings, branches)
    if calibration is None:
        return system
    held_out = np.concatenate([role.held_out for role in roles.values()])
    return system.calibrate(
        items[held_out],
        owners[held_out],
        sessions=visits[held_out],
        genders=groups[held_out],
        method=calibration,
        n_jobs=n_jobs,
        progress=progress,
    )


def _train_branch(
    ubm: GMM,
    frames: Lazy[Array],
    speakers: Array,
    roles: Roles,
    settings: Settings,
    rank: int,
    n_jobs: int | None,
    progress: bool,
) -> Branch:
    branch = Branch(ubm, None, None, None, None)
    if settings.compensation is not None or settings.scoring == "svm":
        vectors = supervectors(
            ubm,
            frames[roles.training],
            relevance=settings.relevance,
            n_jobs=n_jobs,
            progress=progress,
        )
    if settings.compensation is not None:
        subspace = train_subspace(
            vectors, speakers[roles.training], ubm=ubm, rank=rank, progress=progress
        )
        branch = replace(branch, subspace=subspace)

    if settings.scoring == "svm":

        def projected(rows: Array) -> Array:
            chosen = vectors[np.isin(roles.training, rows)]
            return chosen if branch.subspace is None else project(branch.subspace, chosen)

        z_cohort = projected(roles.z_cohort) if settings.needs_z_cohort else None
        branch = replace(branch, background=projected(roles.background), z_cohort=z_cohort)
    elif settings.needs_z_cohort:
        branch = replace(branch, z_cohort=tuple(np.array(item) for item in frames[roles.z_cohort]))

    if settings.needs_t_cohort:
        t_cohort = branch.enrol(settings, frames[roles.t_cohort], n_jobs, progress)
        branch = replace(branch, t_cohort=t_cohort)
    return branch


def _given_ubms(ubm: GMM | Mapping[str, GMM] | None, genders: list[str]) -> dict[str, GMM | None]:
    if ubm is None or isinstance(ubm, GMM):
        return dict.fromkeys(genders, ubm)
    if set(ubm) != set(genders):
        raise ValueError(f"ubm has the keys {list(ubm)}; give one UBM for each of {genders}")
    return {gender: ubm[gender] for gender in genders}


def _check_rank(rank: int, speakers: Array, gender: str) -> None:
    """Refuse a rank before the long work, not after it."""
    highest = len(speakers) - len(set(speakers))
    if rank > highest:
        raise ValueError(
            f"rank is {rank}, but the highest possible rank is {highest} with the {len(speakers)} "
            f"training recordings for {gender!r}; lower it, add speakers with several recordings, "
            "or pass compensation=None"
        )
