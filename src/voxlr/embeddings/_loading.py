"""Finding a network's front end: from its metadata, a preset or options, and never by a guess."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from voxlr._validation import as_sample_rate, check_choice, check_count
from voxlr.embeddings._network import INPUT_TYPES, Network, forward
from voxlr.embeddings._runtime import digest_of, session_of

_COMMON = {"sample_rate": 16000, "features": "fbank", "n_filters": 80, "subtract_mean": True}
# As in 3D-Speaker's speakerlab/process/processor.py and WeSpeaker's wespeaker/bin/infer_onnx.py.
_PRESETS: dict[str, dict[str, Any]] = {
    "3d-speaker": {**_COMMON, "window": "povey", "scale": "float"},
    "wespeaker": {**_COMMON, "window": "hamming", "scale": "int16"},
}
# sherpa-onnx's keys: the option that each sets, and what its values mean.
_KEYS: dict[str, tuple[str, dict[str, Any]]] = {
    "normalize_samples": ("scale", {"0": "int16", "1": "float"}),
    "feature_normalize_type": ("subtract_mean", {"global-mean": True}),
}
_NEEDED = {
    "fbank": ("sample_rate", "scale", "subtract_mean", "n_filters", "window"),
    "waveform": ("sample_rate", "scale", "subtract_mean"),
}


def load_network(
    path: str | os.PathLike[str],
    *,
    preset: str | None = None,
    sample_rate: int | None = None,
    features: str | None = None,
    scale: str | None = None,
    subtract_mean: bool | None = None,
    n_filters: int | None = None,
    window: str | None = None,
    low_freq: float | None = None,
    high_freq: float | None = None,
    output: str | None = None,
) -> Network:
    """Load a speaker network from an ONNX file. It needs the extra ``voxlr[onnx]``.

    A network is right only with the front end that it was trained on. A file with sherpa-onnx's
    metadata needs nothing more. For another, give a preset or the options. An option overrides
    both the metadata and the preset, and an error lists any that is still unknown.

    Parameters
    ----------
    path : path-like
        A model with one input, of any duration: filter banks, (batch, T, n_filters) or
        (batch, n_filters, T), or a waveform, (batch, samples) or (batch, 1, samples).
    preset : {"3d-speaker", "wespeaker"}, optional
        The toolkit that trained it. Both take 80 filters at 16 kHz, less their means. 3D-Speaker
        has Povey's window on floats, and WeSpeaker Hamming's on the scale of int16.
    sample_rate : int, optional
        That of its training, in Hz.
    features : {"fbank", "waveform"}, optional
        What it takes: `voxlr.features.fbank`, or samples, if the front end is in the graph.
    scale : {"float", "int16"}, optional
        Whether the samples reach 1 or 32768.
    subtract_mean : bool, optional
        Whether each band, or the waveform, loses its mean over time.
    n_filters : int, optional
        The number of mel filters.
    window : str, optional
        The taper, as for `voxlr.features.fbank`.
    low_freq, high_freq : float, optional
        The ends of the filter bank in Hz, if not Kaldi's: 20, and half the sample rate.
    output : str, optional
        The name of the embedding, where the graph has several outputs.

    Returns
    -------
    network : Network
        It has been tried on noise, so a file that gives no embeddings is refused here.

    See Also
    --------
    embed : Run it.

    References
    ----------
    Wang, H., Liang, C., Wang, S., et al. (2023). WeSpeaker: a research and production oriented
    speaker embedding learning toolkit. ICASSP.

    Chen, Y., Zheng, S., Wang, H., et al. (2025). 3D-Speaker-Toolkit: an open-source toolkit for
    multimodal speaker verification and diarization. ICASSP.

    Examples
    --------
    >>> network = load_network("voxceleb_resnet34_LM.onnx", preset="wespeaker")  # doctest: +SKIP
    """
    path = os.path.abspath(os.path.expanduser(path))
    digest = digest_of(path)
    session = session_of(path, digest)
    options = {
        "sample_rate": sample_rate,
        "features": features,
        "scale": scale,
        "subtract_mean": subtract_mean,
        "n_filters": n_filters,
        "window": window,
        "low_freq": low_freq,
        "high_freq": high_freq,
    }
    given = {name: value for name, value in options.items() if value is not None}
    _check_one_input(path, session)
    stated = _stated(path, session.get_modelmeta().custom_metadata_map, preset, given)
    front_end = _completed(path, stated | given)
    network = Network(path, digest, 0, _output(path, session, output), **front_end)
    _check_shape(network, session.get_inputs()[0].shape)
    return replace(network, dimension=_dimension(network))


def _stated(
    path: str, metadata: dict[str, str], preset: str | None, given: dict[str, Any]
) -> dict[str, Any]:
    """What the preset and the file say of the options that were not given."""
    maker = metadata.get("framework", "").lower()
    if preset is not None:
        preset = str(preset).lower()
        check_choice(preset, "preset", _PRESETS)
        if maker in _PRESETS and maker != preset:
            raise ValueError(f"{path} says it is from {maker}, not {preset}; leave out the preset")
    stated = dict(_PRESETS.get(preset or maker, {}))
    rate = metadata.get("sample_rate", "")
    keys = {**_KEYS, "sample_rate": ("sample_rate", {rate: int(rate)} if rate.isdecimal() else {})}
    for key, (name, meanings) in keys.items():
        if (value := metadata.get(key)) and name not in given:
            if value not in meanings:
                raise ValueError(
                    f"{path} has {key}={value!r} in its metadata, which voxlr cannot follow; "
                    f"give {name}, or export the network with its front end in the graph"
                )
            stated[name] = meanings[value]
    return stated


def _completed(path: str, known: dict[str, Any]) -> dict[str, Any]:
    """The whole front end, in plain types, so that equal settings have one id."""
    features = known.get("features", "fbank")
    check_choice(features, "features", _NEEDED)
    if missing := [name for name in _NEEDED[features] if name not in known]:
        raise ValueError(
            f"{path} does not say which front end it was trained on, and a wrong one gives wrong "
            "embeddings; give preset='3d-speaker' or preset='wespeaker', or the options "
            f"{', '.join(missing)}, with features='waveform' if it takes samples"
        )
    check_choice(known["scale"], "scale", ("float", "int16"))
    check_choice(known["subtract_mean"], "subtract_mean", (True, False))
    rate = as_sample_rate(known["sample_rate"])
    result = {
        "sample_rate": rate,
        "features": str(features),
        "scale": str(known["scale"]),
        "subtract_mean": bool(known["subtract_mean"]),
    }
    if features == "waveform":
        return result
    check_count(known["n_filters"], "n_filters")
    return result | {
        "n_filters": int(known["n_filters"]),
        "window": str(known["window"]),
        "low_freq": float(known.get("low_freq", 20)),
        "high_freq": float(known.get("high_freq", rate / 2)),
    }


def _check_one_input(path: str, session: Any) -> None:
    ports = session.get_inputs()
    if len(ports) != 1 or ports[0].type not in INPUT_TYPES:
        found = ", ".join(f"{port.name} ({port.type})" for port in ports) or "nothing"
        raise ValueError(
            f"{path} takes {found}, but voxlr feeds a network one input of floats; if it is a "
            "speaker network, export it with filter banks or the waveform as its only input"
        )


def _output(path: str, session: Any, output: str | None) -> str:
    names = [port.name for port in session.get_outputs()]
    if output is None and len(names) > 1:
        raise ValueError(f"{path} has the outputs {names}; name the embedding with output=")
    check_choice(output := output or names[0], "output", names)
    return str(output)


def _check_shape(network: Network, shape: list[Any]) -> None:
    """Refuse an input that this front end cannot fill. An axis of any size has a name, or None."""
    fixed = {size for size in shape if isinstance(size, int) and size != 1}
    is_fbank = network.features == "fbank"
    if fixed - {network.n_filters} or len(shape) < (3 if is_fbank and not fixed else 1):
        gives = f"{network.n_filters} filters" if is_fbank else "a waveform"
        raise ValueError(
            f"{network.path} takes an input of shape {shape}, but the front end gives {gives} of "
            "any duration; set features and n_filters, or export it with a dynamic time axis"
        )


def _dimension(network: Network) -> int:
    """Try two durations, which a speaker network takes to vectors of one length."""
    noise = np.random.default_rng(0).uniform(-0.1, 0.1, 3 * network.sample_rate // 2).astype("f4")
    short, long = forward(network, noise[: network.sample_rate]), forward(network, noise)
    if short.shape != long.shape or long.squeeze().ndim != 1:
        raise ValueError(
            f"{network.path} gives outputs of shape {short.shape} and {long.shape} for 1 and 1.5 s "
            "of audio, and not one vector for each; choose a speaker-embedding network"
        )
    if not np.isfinite(long).all():
        raise ValueError(f"{network.path} gives NaN or infinity; download or export it again")
    return long.size
