"""A trained system: what a program calls."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

from numpy.typing import ArrayLike

from voxlr._audio import Detector, Encoder, is_same
from voxlr._core import Array, Seed, Trials, as_bounds
from voxlr._stats import evenly
from voxlr.calibration import Calibration
from voxlr.features import FrontEnd, quality
from voxlr.gmm import GMM
from voxlr.pipeline._back_end import BackEnd
from voxlr.pipeline._doubts import Doubt, judged, several_voices, warn_of
from voxlr.pipeline._hearing import Encoders
from voxlr.pipeline._inputs import Inputs
from voxlr.pipeline._jobs._diarize import turns_of, voices_in
from voxlr.pipeline._jobs._enrol import check_genders, enrol
from voxlr.pipeline._jobs._identify import Identification, identify
from voxlr.pipeline._jobs._listen import Listener
from voxlr.pipeline._jobs._matching import Matching
from voxlr.pipeline._jobs._people import cluster, people
from voxlr.pipeline._jobs._search import search
from voxlr.pipeline._jobs._trial_lists import resolve
from voxlr.pipeline._models import Models
from voxlr.pipeline._scorers._by_gender import ALL, could_have_enrolled, ubms_of
from voxlr.pipeline._training._adapt import MOST_ADAPTED, adapt
from voxlr.pipeline._training._calibrate import calibrate
from voxlr.pipeline._training._labels import Labels
from voxlr.pipeline._training._options import as_seed, calibration_method
from voxlr.pipeline._voices import QUIET, Voices, Work

if TYPE_CHECKING:
    from pandas import DataFrame

_MAX_CALIBRATION_RECORDINGS = 5000
# So many seconds of a voice tell it from a sound.
_ENOUGH_SECONDS = 10


@dataclass(frozen=True, eq=False, repr=False)
class System:
    """A speaker verification system, from `pretrained`, `train` or `from_network`.

    Attributes
    ----------
    id : str
        A short digest of everything that models depend on. Calibration does not change it.
    calibration : Calibration or None
        A map of this system's score alone, fitted on whole recordings. `llrs` is better wherever
        recordings differ in length or channel.

    See Also
    --------
    pretrained, train, from_network : Give one.
    voxlr.io.save : Saves one, and its models.
    """

    id: str
    # It takes the models that have one of these.
    _digests: tuple[str, ...]
    _encoders: Encoders
    _back_end: BackEnd
    _trained_on: str = ""

    def __repr__(self) -> str:
        lines = f"System with id {self.id}", self._trained_on, self._encoders, self._back_end
        return "\n  ".join(str(line) for line in lines if line)

    @property
    def calibration(self) -> Calibration | None:
        """The map of its score alone; or None."""
        return self._back_end.calibration

    @property
    def detector(self) -> Detector | None:
        """What finds the speech; or None, if the system takes no audio."""
        return self._encoders.detector

    @property
    def front_end(self) -> FrontEnd | None:
        """What makes the system's frames, and fixes their sample rate; or None."""
        return self._encoders.front_end

    @property
    def network(self) -> Encoder | None:
        """The system's network, or the user's encoder in its place; or None."""
        return self._encoders.network

    @property
    def ubms(self) -> dict[str, GMM]:
        """The UBM of each gender, or of "all". A system without frames has none."""
        extractor = self._encoders.extractor
        return ubms_of(self._back_end.scorers) or ({ALL: extractor.ubm} if extractor else {})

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

        A `ConditionWarning` names the recordings that are in doubt.

        Parameters
        ----------
        recordings : sequence of recordings
            Of the kind that the system was trained on. Audio is resampled to its rate. A recording
            that holds several voices is left out: pick one from its `diarize`.
        speakers : (recordings,), optional
            One speaker's recordings make one model. By default each recording is its own.
        genders : (recordings,), optional
            Used where there is a UBM for each gender. By default the likelier UBM is taken.
        n_jobs : int, optional
            The number of workers; -1 is every core.
        progress : bool
            Whether to draw bars.

        Returns
        -------
        models : Models
            For this system, and for its copies with other calibrations.
        """
        work = Work(n_jobs=n_jobs, progress=progress)
        models = self._enrol(self._read(recordings), speakers, genders, work)
        warn_of(self.doubts(models))
        return models

    def score(
        self,
        models: Models,
        tests: Sequence[Any],
        *,
        trials: Sequence[ArrayLike] | None = None,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> Array:
        """Normalised scores, which are not LLRs. It warns as `llrs` does.

        Parameters
        ----------
        models : Models
            From this system's `enrol`. A trial is scored with the UBM of its model.
        tests : sequence of recordings
            As for `enrol`. One that no trial names is never read.
        trials : (model indices, test indices), optional
            Score only these pairs.
        n_jobs, progress : optional
            As for `enrol`.

        Returns
        -------
        scores : (models, tests), or (trials,)
            A test with several voices has their highest. Where a side has no speech or cannot be
            read, it is the score at which a straight `calibration` crosses zero, or else 0.
        """
        with self._matching(models, Work(n_jobs=n_jobs, progress=progress)) as matching:
            return matching.scores(self._read(tests, "tests"), trials)

    def component_scores(
        self,
        models: Models,
        tests: Sequence[Any],
        *,
        trials: Sequence[ArrayLike] | None = None,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> dict[tuple[str, str | None], Array]:
        """Each scorer's own scores, raw and under each normalisation that its cohorts allow.

        Parameters
        ----------
        models : Models
            As for `score`, like the rest.
        tests : sequence of recordings
            Each is read once for all the results.
        trials : (model indices, test indices), optional
            Score only these pairs.
        n_jobs, progress : optional
            As for `enrol`.

        Returns
        -------
        scores : dict of (models, tests), or of (trials,)
            By scorer and normalisation, such as ``("lr", None)`` and ``("lr", "zt")``. They are NaN
            where a side has no speech or cannot be read.
        """
        with self._matching(models, Work(n_jobs=n_jobs, progress=progress)) as matching:
            return matching.components(self._read(tests, "tests"), trials)

    def llrs(
        self,
        models: Models,
        tests: Sequence[Any],
        *,
        trials: Sequence[ArrayLike] | None = None,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> Array:
        """The best log-likelihood ratios that the system can give.

        They follow both sides' channels and seconds of speech. For a recording unlike all that the
        calibration saw they fade to 0, and one `ConditionWarning` names every such recording.

        Parameters
        ----------
        models : Models
            From this system's `enrol`.
        tests : sequence of recordings
            As for `enrol`.
        trials : (model indices, test indices), optional
            Only these pairs.
        n_jobs, progress : optional
            As for `enrol`.

        Returns
        -------
        llrs : (models, tests), or (trials,)
            In the natural log. They are 0 where a side has too little speech, or cannot be read. A
            test with several voices has the LLR that the speaker is one of them: the log of the
            mean of their likelihood ratios.
        """
        self._check_calibrated()
        with self._matching(models, Work(n_jobs=n_jobs, progress=progress)) as matching:
            return matching.llrs(self._read(tests, "tests"), trials)

    def compare(self, enrolment: Any, test: Any) -> float:
        """The evidence that two recordings are of one speaker.

        It is the mean of `llrs` with each as the enrolment, so their order does not matter. Only
        `test` may hold several voices.

        Parameters
        ----------
        enrolment, test : recording
            Each as `enrol` takes them. One that cannot be read is an error.

        Returns
        -------
        llr : float
            In the natural log.
        """
        self._check_calibrated()
        first, second = (self._read([item]).kept(QUIET) for item in (enrolment, test))
        models, others = (self._enrol(side, None, None, QUIET) for side in (first, second))
        with self._matching(models, QUIET) as matching:
            llr = matching.llrs(second).item()
        if "" in (*models.genders, *others.genders):
            return llr
        return (llr + self._matching(others, QUIET).llrs(first).item()) / 2

    def identify(
        self,
        models: Models,
        tests: Sequence[Any],
        *,
        prior_unknown: float = 0.5,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> Identification:
        """Say which of the enrolled speakers each test is, or that it is nobody.

        The enrolled speakers share what is left of the prior, so the more there are, the higher
        the LLR that names one. Enrol each speaker once.

        Parameters
        ----------
        models : Models
            From this system's `enrol`.
        tests : sequence of recordings
            As for `enrol`.
        prior_unknown : float
            The prior probability that a test is of a stranger. 0 is a closed set.
        n_jobs, progress : optional
            As for `enrol`.

        Returns
        -------
        identification : Identification
            Its `names` are None for a stranger, and where it `is_unsure`.
        """
        if not 0 <= prior_unknown < 1:
            raise ValueError(f"prior_unknown must be at least 0 and under 1, not {prior_unknown!r}")
        self._check_calibrated()
        with self._matching(models, Work(n_jobs=n_jobs, progress=progress)) as matching:
            return identify(matching, self._read(tests, "tests"), prior_unknown)

    def diarize(
        self,
        recording: Any,
        *,
        n_speakers: int | None = None,
        min_speakers: int | None = None,
        max_speakers: int | None = None,
        models: Models | None = None,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> DataFrame:
        """Who speaks when. Only names need a calibration. Without a network it is far coarser.

        The pair ``(recording, turns[turns.speaker == name])`` is then a recording of one voice,
        for any method. The sides of a stereo call are taken to be different speakers.

        Parameters
        ----------
        recording : recording
            Audio in any form.
        n_speakers : int, optional
            By default it is found. A voice that speaks for a few seconds may then be missed.
        min_speakers, max_speakers : int, optional
            Bounds on the number that is found.
        models : Models, optional
            Known speakers. Each voice is named as by `identify`, and no two get one name.
        n_jobs, progress : optional
            As for `enrol`.

        Returns
        -------
        turns : DataFrame
            ``start`` and ``stop`` in seconds, ``speaker`` ("0", "1" and so on), and for a call
            ``channel``. Turns may overlap. With no speech there are none. With `models`, ``name``
            is missing for a stranger, and ``llr`` is for that name, or else the voice's highest.
        """
        work = Work(n_jobs=n_jobs, progress=progress)
        bounds = as_bounds(n_speakers, min_speakers, max_speakers)
        with self._naming(models, work) as matching:
            longest = None if matching else _ENOUGH_SECONDS
            voices = voices_in(self._encoders, recording, work, bounds=bounds, longest=longest)
            return turns_of(voices, matching)

    def search(
        self,
        models: Models,
        recordings: Sequence[Any],
        *,
        top: int | None = None,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> DataFrame:
        """Rank, for each enrolled speaker, the voices of an archive. It warns as `llrs` does.

        Parameters
        ----------
        models : Models
            From this system's `enrol`.
        recordings : sequence of recordings
            As for `enrol`. A store keeps each recording's voices, so with one no audio is read.
        top : int, optional
            The most rows for each model. Among over 50,000 stored or ready vectors, a cosine system
            then gives LLRs only to each model's ``max(4 * top, 200)`` best by a quick cosine.
        n_jobs, progress : optional
            As for `enrol`.

        Returns
        -------
        hits : DataFrame
            A row for each model and voice, by model and then from the highest LLR down. ``model``
            is its name. ``recording`` is an index, and ``name`` its path or id. ``channel``,
            ``start`` and ``stop`` place the voice's longest turn, ``seconds`` is all its speech,
            and ``spans`` all its turns. ``llr`` is the evidence that this voice is the speaker. A
            model or a voice that counts for nothing has no rows.
        """
        self._check_calibrated()
        with self._matching(models, Work(n_jobs=n_jobs, progress=progress)) as matching:
            return search(matching, self._read(recordings), top)

    def cluster(
        self,
        recordings: Sequence[Any],
        *,
        prior: float | None = None,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> Array:
        """Say who recurs, by `voxlr.diarization.cluster` of all pairs' LLRs.

        Unless the system has been adapted, it first adapts to these recordings.

        Parameters
        ----------
        recordings : sequence of up to 10,000 recordings
            As for `enrol`.
        prior : float, optional
            The probability that two of them share a speaker. By default the LLRs show it.
        n_jobs, progress : optional
            As for `enrol`.

        Returns
        -------
        speakers : (recordings,) of int
            From 0, in order of first appearance. -1 is a recording with no speech, or too little,
            or with several voices.
        """
        self._check_calibrated()
        work = Work(n_jobs=n_jobs, progress=progress)
        return cluster(self._back_end, self._read(recordings), prior, work)

    def people(
        self,
        recordings: Sequence[Any],
        *,
        models: Models | None = None,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> DataFrame:
        """Say who recurs among all the voices of some recordings, in the way of `cluster`.

        Two voices of one recording are two people.

        Parameters
        ----------
        recordings : sequence of recordings, with up to 10,000 voices
            As for `search`.
        models : Models, optional
            Known speakers, who give their names to people.
        n_jobs, progress : optional
            As for `enrol`.

        Returns
        -------
        voices : DataFrame
            A row for each voice. ``person`` is a model's name, or else "0", "1" and so on. The
            other columns are those of `search`, with ``model`` and ``llr`` as in `diarize`.
        """
        self._check_calibrated()
        work = Work(n_jobs=n_jobs, progress=progress)
        with self._naming(models, work) as matching:
            return people(self._back_end, self._read(recordings), matching, work)

    def listen(self, models: Models, sample_rate: int, *, seconds: float = 6) -> Listener:
        """Follow live audio.

        Parameters
        ----------
        models : Models
            From this system's `enrol`.
        sample_rate : int
            Of the blocks to come, in Hz.
        seconds : float
            How much of the latest audio counts. Less follows a change of speaker sooner, and more
            gives stronger evidence.

        Returns
        -------
        listener : Listener
            Its ``feed(samples)`` gives each model's LLR.
        """
        self._check_calibrated()
        if self.detector is None:
            raise ValueError("this system takes no audio; listen with pipeline.pretrained()")
        with self._matching(models, QUIET) as matching:
            return Listener(matching, partial(self._read, find_voices=None), sample_rate, seconds)

    def score_trials(
        self,
        trials: Trials,
        recordings: Mapping[str, Any] | Sequence[Any],
        *,
        enrolments: Mapping[str, Sequence[str]] | None = None,
        calibrated: bool = False,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> Trials:
        """Score a trial list straight from files. One bad file does not stop it.

        Parameters
        ----------
        trials : voxlr.io.Trials
            The list.
        recordings : mapping from id to recording
            Such as a `voxlr.io.AudioFolder`. A corpus's `audio` or a store works too.
        enrolments : mapping from model to ids of recordings, optional
            By default a model's id names its one recording, as in VoxCeleb's lists.
        calibrated : bool
            Whether to give `llrs` in place of `score`.
        n_jobs, progress : optional
            As for `enrol`.

        Returns
        -------
        trials : voxlr.io.Trials
            The list with its `scores` filled in.
        """
        if calibrated:
            self._check_calibrated()
        listed = resolve(trials, recordings, enrolments, self._encoders, self._read)
        work = Work(n_jobs=n_jobs, progress=progress)
        models = self._enrol(listed.enrolments, listed.models, None, work)
        with self._matching(models, work) as matching:
            job = matching.llrs if calibrated else matching.scores
            return replace(trials, scores=job(listed.tests, listed.pairs))

    def doubts(
        self,
        recordings: Sequence[Any] | Models,
        *,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> list[Doubt]:
        """Which recordings this system would warn of, and why. It does not warn.

        Parameters
        ----------
        recordings : sequence of recordings, or Models
            Models remember their recordings' quality.
        n_jobs, progress : optional
            As for `enrol`.

        Returns
        -------
        doubts : list of Doubt
            In order. A recording may have several, and a sound one has none.
        """
        if isinstance(recordings, Models):
            return self._matching(recordings, QUIET).doubts
        work = Work(n_jobs=n_jobs, progress=progress)
        doubts = []
        for heard in map(Voices.heard_alone, self._read(recordings).batches(work, must_read=False)):
            doubts += several_voices(heard) + judged(self._back_end, heard, "recording")[2]
        return sorted(doubts, key=lambda doubt: doubt.index)

    def calibrate(
        self,
        recordings: Sequence[Any],
        speakers: ArrayLike | None = None,
        *,
        sessions: ArrayLike | None = None,
        genders: ArrayLike | None = None,
        method: str | None = None,
        rng: Seed = 0,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> Self:
        """A copy of the system, calibrated on these recordings.

        Use speakers that the system was not trained on, in the conditions that it will meet. A
        system that `train` calibrated, or the `pretrained` one, is adapted to them, and with labels
        its LLRs get a scale and an offset, as far as the speakers support. Another is calibrated
        anew, as by `train`, and one from `from_network` also learns its centre and its channels.
        An earlier `adapt` or `calibrate` leaves no trace.

        Parameters
        ----------
        recordings : sequence of up to 5,000 recordings
            As for `enrol`. Those without speech are left out, with a warning.
        speakers : (recordings,), optional
            Without them the fit is unsupervised: check ``calibration.reliable``.
        sessions, genders : (recordings,), optional
            Pairs within a session, or across genders, are left out because they are too easy.
        method : str, optional
            Of `calibration`. With speakers, "logistic" (the default) or a model of
            `voxlr.calibration.fit_supervised`. Without, a model of `fit_unsupervised`.
        rng : int or numpy.random.Generator
            Fixes the folds and the copies.
        n_jobs, progress : optional
            As for `enrol`.

        Returns
        -------
        system : System
            With the same `id`, so it takes the same models.
        """
        method = calibration_method(method or "auto", has_labels=speakers is not None)
        inputs, work = self._read(recordings), Work(n_jobs=n_jobs, progress=progress)
        if len(inputs) > _MAX_CALIBRATION_RECORDINGS:
            raise ValueError(
                f"{len(inputs):,} recordings make too many pairs; give at most "
                f"{_MAX_CALIBRATION_RECORDINGS:,}, or fit on chosen trials and use with_calibration"
            )
        labels = Labels.of(recordings, len(inputs), speakers, sessions, genders)
        if labels.genders is not None:
            check_genders(self._back_end, inputs.items.names, labels.genders)
        heard, how = labels.usable(inputs.hear(work)), (method, as_seed(rng), work)
        return replace(self, _back_end=calibrate(self._encoders, self._back_end, *heard, *how))

    def adapt(
        self, recordings: Sequence[Any], *, n_jobs: int | None = None, progress: bool = False
    ) -> Self:
        """A copy of the system for another population or channel. It needs no labels.

        Its own LLRs group the recordings into k speakers, and it moves k / (k + 10) of the way to
        them. Vectors get a new centre. Other scores are moved so that strangers lie where the
        calibration saw them. From ten speakers on, recordings like these stop fading.

        Parameters
        ----------
        recordings : sequence of recordings
            As for `enrol`. Up to 2,000 are used, or 100 by a GMM system.
        n_jobs, progress : optional
            As for `enrol`.

        Returns
        -------
        system : System
            With the same `id`, so it takes the same models.
        """
        inputs, work = self._read(recordings), Work(n_jobs=n_jobs, progress=progress)
        inputs = inputs.take(evenly(len(inputs), MOST_ADAPTED).tolist())
        voices, _ = Labels.of(None, len(inputs)).usable(inputs.hear(work))
        return replace(self, _back_end=adapt(self._back_end, voices, work))

    def with_calibration(self, calibration: Calibration) -> Self:
        """A copy of the system whose LLRs are a map of its score alone.

        Such a map knows nothing of channels, so the copy's LLRs fade for recordings that are
        shorter than, or unlike, the whole ones that the system has seen.

        Parameters
        ----------
        calibration : Calibration
            Any fit to this system's scores.

        Returns
        -------
        system : System
            With the same `id`, so it takes the same models.
        """
        return replace(self, _back_end=self._back_end.with_calibration(calibration))

    def with_network(self, network: Encoder) -> Self:
        """A copy of the system that finds its network in another place, or gets its function back.

        Parameters
        ----------
        network : Network or Function
            The same file and front end, loaded from where the file is now or with other
            `providers`; or a user's encoder with the same id.

        Returns
        -------
        system : System
            With the same `id`, so it takes the same models.
        """
        if not isinstance(network, Encoder) or not is_same(network, self.network):
            raise ValueError(
                f"network is {network!r}, but the system was made with {self.network}; load that "
                "file with the same options, or train a new system"
            )
        return replace(self, _encoders=replace(self._encoders, network=network))

    def _check_calibrated(self) -> None:
        if self.calibration is None:
            raise ValueError("this system has no calibration; call calibrate first, or use score")

    def _read(self, recordings: Any, name: str = "recordings", **options: Any) -> Inputs:
        measure = quality if self._back_end.needs_quality else None
        return Inputs.of(recordings, self._encoders, name, measure=measure, **options)

    def _enrol(self, inputs: Inputs, speakers: Any, genders: Any, work: Work) -> Models:
        return enrol(self._back_end, (self.id, self._digests), inputs, speakers, genders, work)

    def _matching(self, models: Models, work: Work) -> Matching:
        is_own = isinstance(models, Models) and bool(set(models._digests) & set(self._digests))
        if isinstance(models, Models) and not models._digests and models.system_id == self.id:
            is_own = could_have_enrolled(self._back_end.scorers, models._enrolment)
        if not is_own:
            raise ValueError(
                f"models is {models!r:.80}, but they are not of this system, with id {self.id}; "
                "make them with this system's enrol"
            )
        return Matching(self._back_end, models, work)

    def _naming(self, models: Models | None, work: Work) -> Matching | nullcontext[None]:
        if models is None:
            return nullcontext()
        self._check_calibrated()
        return self._matching(models, work)
