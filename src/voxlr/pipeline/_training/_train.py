"""Training a system on a corpus."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from voxlr._audio import (
    FRAMES,
    VECTORS,
    Detector,
    Encoder,
    NotAudioError,
    as_recordings,
    as_sequence,
    named,
)
from voxlr._core import Array, Seed, Stored, digest, makers_of
from voxlr.embeddings import train_extractor
from voxlr.features import FrontEnd
from voxlr.gmm import GMM, train_ubm
from voxlr.pipeline._back_end import BackEnd
from voxlr.pipeline._hearing import Encoders, given_vectors
from voxlr.pipeline._inputs import Inputs
from voxlr.pipeline._pretrained import detector_for, known_sounds
from voxlr.pipeline._scorers._by_gender import ALL
from voxlr.pipeline._system import System
from voxlr.pipeline._training._calibrate import fit_anew
from voxlr.pipeline._training._copies import as_pool
from voxlr.pipeline._training._labels import LEAST_SPEAKERS, Labels, sample
from voxlr.pipeline._training._options import ON_FRAMES, Options, as_seed
from voxlr.pipeline._training._scorers import Trainer
from voxlr.pipeline._training._sounds import fit_sounds
from voxlr.pipeline._voices import Voices, Work

# Up to this many recordings calibrate: with labels, with labels and frames, and without labels.
_MAX_LABELLED, _MAX_FRAMES, _MAX_UNLABELLED = 1500, 600, 3000


def train(
    recordings: Sequence[Any],
    speakers: ArrayLike | None = None,
    *,
    sessions: ArrayLike | None = None,
    genders: ArrayLike | None = None,
    populations: ArrayLike | None = None,
    sounds: Sequence[Any] | None = None,
    encoder: str | Encoder | None = None,
    detector: Detector | Literal["auto"] | None = "auto",
    front_end: FrontEnd | None = None,
    ubm: GMM | Mapping[str, GMM] | None = None,
    n_components: int = 512,
    dimension: int = 400,
    rank: int = 40,
    relevance: float = 16,
    scoring: str | Sequence[str] = "auto",
    compensation: str | None = "auto",
    top: int | None = 5,
    normalization: str | None = "auto",
    cohort_size: int = 300,
    cohort_top: int = 100,
    calibration: str | None = "auto",
    calibration_share: float = 1 / 3,
    rng: Seed = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> System:
    """Train a calibrated system. By default it is NAP-LR with zt-norm.

    Given audio and a calibration, it also learns what channels do from degraded copies of the
    recordings. It removes that from the scores, and lets what is left move the LLRs.

    Parameters
    ----------
    recordings : sequence of recordings
        Audio in any form, a `voxlr.io.AudioFolder`, a store, or plain frames or vectors. The
        features of audio are held in memory, so give a store for a large corpus. A recording that
        has no speech, or a file that cannot be used, is left out with a warning.
    speakers : (recordings,), optional
        Without them the vectors are centred, and the calibration is unsupervised: check
        ``system.calibration.reliable``. Speakers must then recur among the recordings.
    sessions : (recordings,), optional
        Give them if a speaker's recordings can share a channel, or the calibration will be
        overconfident. By default each recording is a session.
    genders : (recordings,), optional
        With them, the calibration is for trials within a gender, and "lr" and "svm" get a UBM, a
        subspace and cohorts for each.
    populations : (recordings,), optional
        Each recording's corpus or language. Strangers in a trial share one, vectors lose the
        directions in which they differ, and the calibration meets each as a new one.
    sounds : sequence of recordings, optional
        Sounds that are no speech. A system with a network learns to tell them from voices. With the
        network of `pretrained`, it knows that already.
    encoder : None, "ivector", Network, Function or "vectors"
        None is the frames of `front_end`. "vectors" takes ready embeddings, (recordings, D). A
        store of embeddings brings its own network.
    detector : "auto", NeuralDetector or None
        What finds the speech; None is the built-in detector. "auto" is a store's own, or
        `voxlr.speech.load_detector` for a network, or else the built-in one.
    front_end : FrontEnd, optional
        By default the paper's, at the first recording's sample rate.
    ubm : GMM, or dict of GMM by gender, optional
        Use this in place of training one. i-vectors have one UBM for all genders.
    n_components : int
        Of a UBM that is trained here.
    dimension : int
        Of the i-vectors.
    rank : int
        Of the channel subspace.
    relevance : float
        Of every MAP adaptation.
    scoring : {"auto", "lr", "svm", "cosine", "plda"}, or a tuple of them
        "auto" is "lr" for frames, "plda" for i-vectors with speakers, and else "cosine". A tuple is
        a fusion, whose score is a weighted mean. Vectors from audio fuse with "lr" and "svm".
    compensation : {"auto", "model", "feature", "asymmetric", "wccn", None}
        "auto" is NAP in the model space for "lr" and "svm", and no WCCN for vectors. "feature" and
        "asymmetric" are for "lr", and "wccn" for "cosine". None turns it off.
    top : int or None
        As for `voxlr.scoring.lr_scores`.
    normalization : {"auto", "zt", "z", "t", "s", "as", None}
        "as" is adaptive s-norm. "auto" is "zt" for "lr" and "svm" with speakers, "s" for the other
        scorers of a fusion that no calibration with speakers weighs, and else None.
    cohort_size : int
        The most recordings in each cohort. Adaptive s-norm has one cohort. The others have two,
        with no speaker in common.
    cohort_top : int
        How many of its highest cohort scores adaptive s-norm uses for each side.
    calibration : str or None
        The method of `System.calibration`, as for `System.calibrate`. None leaves it for later.
    calibration_share : float
        The fraction of the speakers in each fold. Each fold is calibrated on in turn, with scorers
        that were fitted on the others. The system's own scorers are fitted on everybody.
    rng : int or numpy.random.Generator
        Fixes the folds, the cohorts, the training and the copies.
    n_jobs : int, optional
        The number of workers; -1 is every core.
    progress : bool
        Whether to draw bars.

    Returns
    -------
    system : System
        Ready to `compare`, unless `calibration` is None.

    See Also
    --------
    pretrained, from_network : Systems that need no corpus.
    System.calibrate : Calibrate it for other conditions.

    References
    ----------
    Vesnicer, B. and Mihelič, F. (2008). The likelihood ratio decision criterion for nuisance
    attribute projection in GMM speaker verification. EURASIP Journal on Advances in Signal
    Processing.

    Examples
    --------
    >>> from voxlr.datasets import simulate
    >>> corpus, new = simulate(20, n_sessions=3, n_utterances=1), simulate(2, rng=1)
    >>> system = train(
    ...     corpus.audio, corpus.speakers, sessions=corpus.sessions, n_components=16, rank=5, rng=0
    ... )
    >>> system.compare(new.audio[0], new.audio[2]) > 0 > system.compare(new.audio[0], new.audio[8])
    True
    """
    stored = makers_of(recordings) if isinstance(recordings, Stored) else {}
    options = Options(
        has_labels=speakers is not None,
        encoder=stored.get(VECTORS) if encoder is None else encoder,
        scoring=scoring,
        compensation=compensation,
        normalization=normalization,
        calibration=calibration,
        n_components=n_components,
        rank=rank,
        dimension=dimension,
        relevance=relevance,
        top=top,
        cohort_size=cohort_size,
        cohort_top=cohort_top,
        calibration_share=calibration_share,
    )
    if not options.uses_frames and (front_end is not None or ubm is not None):
        raise ValueError(
            "front_end and ubm are for frames, which this system has none of; drop them"
        )
    if sounds is not None and not isinstance(options.encoder, Encoder):
        raise ValueError(
            "sounds are told apart by a network; give one as the encoder, or drop them"
        )
    count = len(as_sequence(recordings, "recordings"))
    labels = Labels.of(recordings, count, speakers, sessions, genders, populations)
    ubms, seed = _checked_ubms(options, labels, ubm), as_seed(rng)
    work = Work(n_jobs=n_jobs, progress=progress)

    encoders = _encoders_for(options, recordings, front_end or stored.get(FRAMES), detector)
    if sounds is None:
        encoders = replace(encoders, sounds=known_sounds(encoders.network))
    voices, labels = labels.usable(_heard(recordings, encoders, work))
    encoders, ubms = _with_ubms(options, encoders, voices, labels, ubms, seed, work)
    if encoders.extractor is not None:
        voices = encoders.finished(voices, work)

    trainer_for = partial(Trainer, options, ubms, seed, work, labels=labels)
    trainer = trainer_for(pool := as_pool(voices))
    if options.calibration is None:
        back_end = BackEnd.of(trainer(labels.are(ALL)))
    else:
        rows, n_folds = _for_calibration(trainer), max(round(1 / calibration_share), 2)
        how = options.calibration, seed, work
        back_end, pool = fit_anew(encoders, voices, labels, rows, trainer_for, n_folds, *how)
    if sounds is not None:
        learned = fit_sounds(encoders, sounds, pool.items[VECTORS], seed, work)
        encoders = replace(encoders, sounds=learned)
    identity = digest((encoders, back_end.scorers))
    return System(identity[:8], (identity,), encoders, back_end)


def _heard(recordings: Any, encoders: Encoders, work: Work) -> Voices:
    voices = Inputs.of(recordings, encoders).hear(work)
    # An array that cannot be read is the program's own fault.
    for row in np.flatnonzero(voices.is_unread):
        if not (voices.audio and voices.audio[row].file):
            raise named(voices.failures[row], voices.names[row])
    return voices


def _with_ubms(
    options: Options,
    encoders: Encoders,
    voices: Voices,
    labels: Labels,
    given: Mapping[str, GMM],
    seed: int,
    work: Work,
) -> tuple[Encoders, dict[str, GMM]]:
    """The extractor, and each gender's UBM. These learn no speaker, so all folds share them."""

    def ubm_for(gender: str) -> GMM:
        frames, known = voices.items[FRAMES][labels.are(gender)], {**given, **ubms}
        return known.get(gender) or train_ubm(frames, options.n_components, rng=seed, **work)

    ubms: dict[str, GMM] = {}
    if set(options.scorers) & set(ON_FRAMES):
        genders = [ALL] if labels.genders is None else np.unique(labels.genders).tolist()
        ubms = {gender: ubm_for(gender) for gender in genders}
    if options.encoder == "ivector":
        frames, rank = voices.items[FRAMES], options.dimension
        extractor = train_extractor(ubm_for(ALL), frames, rank=rank, rng=seed, **work)
        encoders = replace(encoders, extractor=extractor)
    return encoders, ubms


def _for_calibration(trainer: Trainer) -> Array:
    """A sample of the rows. Without speakers there are no folds, so it keeps out of the cohorts."""
    labels, rows = trainer.labels, np.arange(len(trainer.labels))
    size = round(
        (_MAX_FRAMES if trainer.ubms else _MAX_LABELLED) * np.sqrt(labels.populations.max() + 1)
    )
    if not labels.is_labelled:
        size = _MAX_UNLABELLED
        for name in trainer.options.scorers:
            for gender in trainer.ubms if name in ON_FRAMES else [ALL]:
                cohorts = trainer.cohorts(name, np.flatnonzero(labels.are(gender)))
                rows = np.setdiff1d(rows, np.r_[cohorts.z, cohorts.t])
    if len(rows) < 2:
        raise ValueError("the cohorts leave no recordings to calibrate on; lower cohort_size")
    rng = np.random.default_rng(trainer.seed)
    return rows[sample(labels.speakers[rows], labels.sessions[rows], size, rng)]


def _encoders_for(
    options: Options, recordings: Any, front_end: FrontEnd | None, detector: Any
) -> Encoders:
    """The encoders, as far as they need no training."""
    items = as_sequence(recordings, "recordings")
    if options.encoder == "vectors":
        return Encoders(False, dimension=given_vectors(items[:1]).shape[1])
    network = options.encoder if isinstance(options.encoder, Encoder) else None
    if options.uses_frames and front_end is None and (rate := _first_rate(recordings)):
        front_end = FrontEnd(rate)
    if network is None and front_end is None:
        return Encoders(True)
    if detector == "auto" and isinstance(items, Stored) and items.detector is not None:
        detector = items.detector
    detector = detector_for(detector, has_network=network is not None)
    return Encoders(options.uses_frames, detector, front_end, network)


def _first_rate(recordings: Any) -> int | None:
    """The sample rate of the first recording that can be read, or None if they are not audio."""
    errors = []
    try:
        for recording in as_recordings(recordings, "recordings"):
            try:
                return recording.read().rate
            except NotAudioError:
                raise
            except (OSError, ValueError) as error:
                errors.append(error)
    except NotAudioError:
        return None
    raise errors[0]


def _checked_ubms(
    options: Options, labels: Labels, ubm: GMM | Mapping[str, GMM] | None
) -> Mapping[str, GMM]:
    """The given UBMs by gender. What the labels cannot support is refused before the long work."""
    genders = labels.genders if set(options.scorers) & set(ON_FRAMES) else None
    genders = np.full(len(labels), ALL) if genders is None else genders
    names = np.unique(genders).tolist()
    for gender in names:
        own = labels.take(np.flatnonzero(genders == gender))
        count, highest = own.recurs.sum(), len(own) - len(set(own.speakers))
        if options.has_labels and options.calibration is not None and count < LEAST_SPEAKERS:
            raise ValueError(
                f"calibration needs {LEAST_SPEAKERS} or more speakers with several sessions for "
                f"{gender!r}, not {count}; add some, or pass calibration=None"
            )
        if options.rank > highest and any(map(options.compensations.get, ON_FRAMES)):
            raise ValueError(
                f"rank is {options.rank}, but the highest possible rank is {highest} with the "
                f"{len(own)} recordings for {gender!r}; lower it, add speakers with several "
                "recordings, or pass compensation=None"
            )
    if ubm is None or isinstance(ubm, GMM):
        return {} if ubm is None else dict.fromkeys([*names, ALL], ubm)
    if set(ubm) != set(names):
        raise ValueError(f"ubm has the keys {list(ubm)}; give one UBM for each of {names}")
    return ubm
