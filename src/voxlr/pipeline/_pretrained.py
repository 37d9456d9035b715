"""The systems that need no corpus: the pretrained one, and the plain cosine of any network."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from importlib import resources
from typing import Any, Literal

import numpy as np

from voxlr._audio import Detector, Encoder, check_detector, check_encoder
from voxlr._core import digest, read_saved
from voxlr._onnx import as_providers, local_path, named_by
from voxlr.embeddings import Network, load_network
from voxlr.pipeline._back_end import BackEnd
from voxlr.pipeline._hearing import Encoders
from voxlr.pipeline._scorers._by_gender import ALL
from voxlr.pipeline._system import System
from voxlr.speech import BuiltInDetector, NeuralDetector, load_detector
from voxlr.transforms import Affine

_ADDRESS = (
    "hf://csukuangfj/speaker-embedding-models@0743f301363dec56491a490f6d6cbc9d67f9a3bf"
    "/3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx"
)
_DIGEST = "aa3cfc16963a10586a9393f5035d6d6b57e98d358b347f80c2a30bf4f00ceba2"
_VARIABLE = "VOXLR_NETWORK"
# Part of the format: the models of every export of the network have it, in every release.
_ANY_EXPORT = "3D-Speaker CAM++, zh_en_16k-common_advanced"
# As a share of the signature's length. Half precision and other processors move it far less.
_TOLERANCE = 0.02
_TRAINED_ON = (
    "pretrained on 1,021 speakers of 50 languages, from Common Voice, LibriSpeech, Speech "
    "Commands, speechocean762 and AN4: read speech, with simulated rooms, noises and telephones"
)


def pretrained(
    *,
    network: Network | str | os.PathLike[str] | None = None,
    detector: Detector | Literal["auto"] | None = "auto",
    providers: str | Sequence[Any] | None = None,
) -> System:
    """A calibrated system for speech in any language. It needs the extra ``voxlr[onnx]``.

    Its back end is part of voxlr. Its two networks, of 28 and 6 MB, are downloaded once.

    Parameters
    ----------
    network : Network, path or address, optional
        Any export of 3D-Speaker's ``speech_campplus_sv_zh_en_16k-common_advanced``. By default,
        the one that the environment variable ``VOXLR_NETWORK`` names, or else the model hub's.
    detector : "auto", NeuralDetector or None
        What finds the speech. "auto" is `voxlr.speech.load_detector`, and None is the built-in one.
    providers : sequence, optional
        Where onnxruntime runs the network, as for `voxlr.embeddings.load_network`.

    Returns
    -------
    system : System
        Its models depend on the network alone, so later releases take them.

    See Also
    --------
    System.adapt, System.calibrate : Move it towards your own recordings.
    train : A system for another network, or with none.

    Examples
    --------
    >>> pretrained().compare("first.wav", "second.m4a")  # doctest: +SKIP
    """
    source: Any = named_by(_VARIABLE) if network is None else network
    if source is None:
        source, fix = _ADDRESS, f"name it in the environment variable {_VARIABLE}, or as network="
        local_path(source, fix, digest=_DIGEST)
    if isinstance(source, str | os.PathLike):
        try:
            source = load_network(source, providers=providers, preset="3d-speaker")
        except ValueError as error:
            raise ValueError(
                f"the network must be an export of {_ANY_EXPORT}, but {error}"
            ) from None
    elif isinstance(source, Network) and providers is not None:
        source = replace(source, providers=as_providers(providers))
    if not _is_known(source):
        raise ValueError(
            f"{source!r:.200} is not the network that the back end was trained for; give an "
            f"export of {_ANY_EXPORT}, or use pipeline.train(recordings, encoder=network)"
        )
    plain = from_network(source, detector=detector)
    return System(
        plain.id, (*plain._digests, _ANY_EXPORT), plain._encoders, _shipped()._back_end, _TRAINED_ON
    )


def from_network(
    network: Encoder, *, detector: Detector | Literal["auto"] | None = "auto"
) -> System:
    """A system that scores a network's embeddings by their plain cosine. It needs no corpus.

    It scores at once, and `System.calibrate` adds LLRs.

    Parameters
    ----------
    network : Network or Function
        From `voxlr.embeddings.load_network` or `~voxlr.embeddings.from_function`.
    detector : "auto", NeuralDetector or None
        What finds the speech. "auto" is `voxlr.speech.load_detector`, and None is the built-in one.

    Returns
    -------
    system : System
        With no calibration.

    See Also
    --------
    pretrained : Gives LLRs at once.
    train : Centres and calibrates in one call.
    """
    check_encoder(network, "network")
    found = detector_for(detector, has_network=True)
    encoders = Encoders(False, found, network=network, sounds=known_sounds(network))
    identity = _plain_digest(encoders)
    return System(identity[:8], (identity,), encoders, BackEnd())


def detector_for(detector: Any, *, has_network: bool) -> Detector:
    if detector == "auto":
        detector = load_detector() if has_network else None
    check_detector(detector)
    return detector or BuiltInDetector()


def known_sounds(network: Encoder | None) -> Affine | None:
    """What tells sounds from voices, if this is the pretrained system's network."""
    return _shipped()._encoders.sounds if _is_known(network) else None


@cache
def _shipped() -> System:
    with resources.as_file(resources.files(__package__) / "pretrained.npz") as path:
        return read_saved(path)


def _is_known(network: object) -> bool:
    if not isinstance(network, Network) or not isinstance(known := _shipped().network, Network):
        return False
    if network.id == known.id or len(network.signature) != len(known.signature):
        return network.id == known.id
    gap = np.subtract(network.signature, known.signature)
    return bool(np.linalg.norm(gap) < _TOLERANCE * np.linalg.norm(known.signature))


def _plain_digest(encoders: Encoders) -> str:
    """Part of the format: people save their models, and make this system anew in each release."""
    normalizer = "normalizer", dict.fromkeys(("kind", "top", "z_cohort", "t_cohort"))
    branch = "branch", {"scorer": ("cosine", {"steps": ()}), "normalizer": normalizer}
    scorer = "by-gender", {"name": "cosine", "branches": {ALL: branch}}
    parts = {"encoders": [("network", {"network": encoders.network})], "scorers": [scorer]}
    if encoders.detector is not None and not isinstance(encoders.detector, NeuralDetector):
        parts["detector"] = [encoders.detector.id]
    return digest(("engine", parts))
