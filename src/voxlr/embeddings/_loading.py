"""Opening an ONNX file, and checking that it is a speaker network that its front end fits."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from voxlr._core import check_choice
from voxlr._onnx import as_providers, digest_of, local_path, pinned, session_of
from voxlr.embeddings._network import INPUT_TYPES, LENGTH_TYPES, Network, forward
from voxlr.embeddings._presets import front_end_of


def load_network(
    path: str | os.PathLike[str],
    *,
    providers: str | Sequence[Any] | None = None,
    preset: str | None = None,
    sample_rate: int | None = None,
    features: str | None = None,
    scale: str | None = None,
    subtract_mean: bool | None = None,
    n_filters: int | None = None,
    window: str | None = None,
    low_freq: float | None = None,
    high_freq: float | None = None,
    frame_length: float | None = None,
    frame_step: float | None = None,
    n_fft: int | None = None,
    output: str | None = None,
) -> Network:
    """Load a speaker network from an ONNX file. It needs the extra ``voxlr[onnx]``.

    A network is right only with the front end that it was trained on. A file with sherpa-onnx's
    metadata needs nothing more. For another, give a preset or the options. An option overrides
    both the metadata and the preset, and an error lists any that is still unknown.

    Parameters
    ----------
    path : path, or "hf://owner/name/file.onnx"
        An address is downloaded from the model hub once; ``name@revision`` pins it.
        A model whose input has any duration: filter banks, (batch, T, n_filters) or
        (batch, n_filters, T), or a waveform, (batch, samples) or (batch, 1, samples). A second
        input, of integers, gets the length of the first.
    providers : sequence, optional
        onnxruntime's execution providers, such as ``["CUDAExecutionProvider"]``, each with its
        options if need be. By default the network runs on the processor.
    preset : {"3d-speaker", "wespeaker"}, optional
        The toolkit that trained it. Both take 80 filters at 16 kHz, less their means. 3D-Speaker
        has Povey's window on floats, and WeSpeaker Hamming's on the scale of int16.
    sample_rate : int, optional
        That of its training, in Hz.
    features : {"fbank", "nemo", "waveform"}, optional
        What it takes: `voxlr.features.fbank`; NeMo's mel spectrogram of floats, with each band
        standardised; or samples, if the front end is in the graph.
    scale : {"float", "int16"}, optional
        Whether the samples reach 1 or 32768.
    subtract_mean : bool, optional
        Whether each band, or the waveform, loses its mean over time.
    n_filters : int, optional
        The number of mel filters.
    window : str, optional
        The taper, as for `voxlr.features.fbank`.
    low_freq, high_freq : float, optional
        The ends of the filter bank in Hz: by default 20, or 0 for NeMo, and half the sample rate.
    frame_length, frame_step : float, optional
        In seconds. For "fbank" the defaults are Kaldi's, 0.025 and 0.01.
    n_fft : int, optional
        For "nemo", the FFT's points, from its configuration: TitaNet's recipe has 512 at any rate.
        By default, the least power of two that holds a frame.
    output : str, optional
        The name of the embedding, where the graph has several outputs.

    Returns
    -------
    network : Network
        It has been tried on a fixed signal, so a file that gives no embeddings is refused here.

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
    >>> address = "hf://Wespeaker/wespeaker-voxceleb-resnet34-LM/voxceleb_resnet34_LM.onnx"
    >>> network = load_network(address, preset="wespeaker")  # doctest: +SKIP
    """
    path, chosen = pinned(path), as_providers(providers)
    digest = digest_of(local_path(path))
    session = session_of(local_path(path), digest, chosen)
    options = {
        "sample_rate": sample_rate,
        "features": features,
        "scale": scale,
        "subtract_mean": subtract_mean,
        "n_filters": n_filters,
        "window": window,
        "low_freq": low_freq,
        "high_freq": high_freq,
        "frame_length": frame_length,
        "frame_step": frame_step,
        "n_fft": n_fft,
    }
    given = {name: value for name, value in options.items() if value is not None}
    _check_inputs(path, session)
    shapes = [port.shape for port in session.get_inputs()]
    metadata = session.get_modelmeta().custom_metadata_map
    front_end = front_end_of(path, metadata, shapes, preset, given)
    # NeMo's graphs give the logits of their training speakers too.
    output = output or ("embs" if front_end["features"] == "nemo" else None)
    network = Network(
        path, digest, 0, _output(path, session, output), **front_end, providers=chosen
    )
    _check_shape(network, session.get_inputs()[0].shape)
    return _tried(network)


def _check_inputs(path: str, session: Any) -> None:
    ports = session.get_inputs()
    kinds = zip(ports, (INPUT_TYPES, LENGTH_TYPES), strict=False)
    if len(ports) not in (1, 2) or any(port.type not in types for port, types in kinds):
        found = ", ".join(f"{port.name} ({port.type})" for port in ports) or "nothing"
        raise ValueError(
            f"{path} takes {found}, but voxlr feeds a network one input of floats, and at most "
            "its length in integers; export it with filter banks or a waveform as its only input"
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
    is_fbank = network.features != "waveform"
    if fixed - {network.n_filters} or len(shape) < (3 if is_fbank and not fixed else 1):
        gives = f"{network.n_filters} filters" if is_fbank else "a waveform"
        raise ValueError(
            f"{network.path} takes an input of shape {shape}, but the front end gives {gives} of "
            "any duration; set features and n_filters, or export it with a dynamic time axis"
        )


def _tried(network: Network) -> Network:
    """With its dimension and its signature. A speaker network takes two durations to one length."""
    times = np.arange(3 * network.sample_rate // 2) / network.sample_rate
    # A buzz that rises from 100 Hz, and swells three times a second.
    buzz = (((100 + 30 * times) * times % 1 - 0.5) * (0.11 + 0.1 * np.sin(19 * times))).astype("f4")
    short, long = forward(network, buzz[: network.sample_rate]), forward(network, buzz)
    if short.shape != long.shape or long.squeeze().ndim != 1:
        raise ValueError(
            f"{network.path} gives outputs of shape {short.shape} and {long.shape} for 1 and 1.5 s "
            "of audio, and not one vector for each; choose a speaker-embedding network"
        )
    if not np.isfinite(long).all():
        raise ValueError(f"{network.path} gives NaN or infinity; download or export it again")
    return replace(network, dimension=long.size, signature=tuple(long.ravel()[:32].tolist()))
