"""Finding a network's front end: from its metadata, a preset or options, and never by a guess."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from voxlr._core import as_sample_rate, check_choice, check_count
from voxlr.embeddings._nemo import least_fft
from voxlr.embeddings._network import BANK

_COMMON = {"sample_rate": 16000, "features": "fbank", "n_filters": 80, "subtract_mean": True}
# As in 3D-Speaker's speakerlab/process/processor.py and WeSpeaker's wespeaker/bin/infer_onnx.py.
_PRESETS: dict[str, dict[str, Any]] = {
    "3d-speaker": {**_COMMON, "window": "povey", "scale": "float"},
    "wespeaker": {**_COMMON, "window": "hamming", "scale": "int16"},
}
# sherpa-onnx's keys: the option that each sets, and how to read its value.
_Keys = dict[str, tuple[str, Callable[[str], Any]]]
_KEYS: _Keys = {
    "sample_rate": ("sample_rate", int),
    "normalize_samples": ("scale", {"0": "int16", "1": "float"}.__getitem__),
    "feature_normalize_type": ("subtract_mean", {"global-mean": True}.__getitem__),
}
_NEMO_KEYS: _Keys = {
    "sample_rate": ("sample_rate", int),
    "feature_normalize_type": ("features", {"per_feature": "nemo"}.__getitem__),
    "feat_dim": ("n_filters", int),
    "window_type": ("window", str),
    "window_size_ms": ("frame_length", lambda text: float(text) / 1000),
    "window_stride_ms": ("frame_step", lambda text: float(text) / 1000),
}
# For each kind of features: the settings that have no default, and the defaults of the others.
_KINDS: dict[str, tuple[tuple[str, ...], dict[str, Any]]] = {
    "fbank": (
        ("sample_rate", "scale", "subtract_mean", "n_filters", "window"),
        {"low_freq": 20, "frame_length": 0.025, "frame_step": 0.01},
    ),
    "nemo": (
        ("sample_rate", "n_filters", "window", "frame_length", "frame_step"),
        {"low_freq": 0, "scale": "float", "subtract_mean": True},
    ),
    "waveform": (("sample_rate", "scale", "subtract_mean"), {}),
}


def front_end_of(
    path: str,
    metadata: dict[str, str],
    shapes: list[list[Any]],
    preset: str | None,
    given: dict[str, Any],
) -> dict[str, Any]:
    """The front end's fields of a `Network`, in plain types, so that equal settings have one id."""
    known = _stated(path, metadata, preset, given) | given
    check_choice(features := known.get("features", "fbank"), "features", _KINDS)
    needed, defaults = _KINDS[features]
    missing = [name for name in needed if name not in known]
    # Both presets' makers export one input, (batch, T, filters). NeMo has the time last.
    is_time_last = len(shapes[0]) == 3 and isinstance(shapes[0][1], int) and shapes[0][1] > 1
    is_time_last &= not isinstance(shapes[0][-1], int)
    if (preset or (missing and features != "waveform")) and is_time_last and len(shapes) == 2:
        raise ValueError(
            f"{path} takes {shapes[0]} and a length, as NeMo's exports do, so no preset fits it; "
            "give features='nemo' with sample_rate, n_filters, window, frame_length, "
            "frame_step and n_fft, from the preprocessor in its configuration"
        )
    if preset and (is_time_last or len(shapes) > 1 or len(shapes[0]) not in (0, 3)):
        raise ValueError(
            f"{path} takes {', '.join(map(str, shapes))}, but {preset} exports one input, "
            "(batch, T, filters); leave out the preset, and give its own front end's options"
        )
    if missing:
        raise ValueError(
            f"{path} does not say which front end it was trained on, and a wrong one gives wrong "
            "embeddings; give preset='3d-speaker' or preset='wespeaker', or the options "
            f"{', '.join(missing)}, with features='waveform' if it takes samples"
        )
    rate = as_sample_rate(known["sample_rate"])
    known = {"high_freq": rate / 2} | defaults | known
    is_free = features != "nemo"
    check_choice(known["scale"], "scale", ("float", "int16") if is_free else ("float",))
    check_choice(known["subtract_mean"], "subtract_mean", (True, False) if is_free else (True,))
    result: dict[str, Any] = {
        "sample_rate": rate,
        "features": str(features),
        "scale": str(known["scale"]),
        "subtract_mean": bool(known["subtract_mean"]),
    }
    if "n_fft" in known:
        check_count(size := known["n_fft"], "n_fft")
        length = 0 if is_free else int(known["frame_length"] * rate)
        if is_free or not length <= size <= rate:
            raise ValueError(
                f"n_fft is {size}, but it is only for features='nemo', where it lies between the "
                "samples of a frame and of a second; leave it out, or check its configuration"
            )
        result["n_fft"] = None if size == least_fft(length) else int(size)
    if features == "waveform":
        return result | dict.fromkeys(BANK)
    check_count(known["n_filters"], "n_filters")
    types = {"n_filters": int, "window": str}
    return result | {name: types.get(name, float)(known[name]) for name in BANK}


def _stated(
    path: str, metadata: dict[str, str], preset: str | None, given: dict[str, Any]
) -> dict[str, Any]:
    """What the preset and the file say of the options that were not given."""
    maker = metadata.get("framework", "").lower()
    if preset is not None:
        preset = str(preset).lower()
        check_choice(preset, "preset", _PRESETS)
        if maker in (*_PRESETS, "nemo") and maker != preset:
            raise ValueError(f"{path} says it is from {maker}, not {preset}; leave out the preset")
    stated = dict(_PRESETS.get(preset or maker, {}))
    for key, (name, read) in (_NEMO_KEYS if maker == "nemo" else _KEYS).items():
        if (value := metadata.get(key)) and name not in given:
            try:
                stated[name] = read(value)
            except (KeyError, ValueError):
                raise ValueError(
                    f"{path} has {key}={value!r} in its metadata, which voxlr cannot follow; "
                    f"give {name}, or export the network with its front end in the graph"
                ) from None
    return stated
