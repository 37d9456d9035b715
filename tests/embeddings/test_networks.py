import pickle
import sys
import tracemalloc
from dataclasses import replace
from functools import partial

import numpy as np
import onnx
import pytest
from onnx.helper import make_node
from scipy.signal import resample_poly

from tests.features.test_fbank import kaldi, voice
from tests.tiny_network import METADATA, write_graph, write_network
from voxlr import datasets, io, metrics, scoring
from voxlr.embeddings import embed, from_function, load_network

SAMPLES = {"features": "waveform", "sample_rate": 8000, "scale": "float", "subtract_mean": False}


@pytest.fixture(scope="module")
def network(scratch):
    return load_network(write_network(scratch / "tiny.onnx"))


def peaks(path, metadata=None, shape=("B", "T", 80), axis=1):
    """A network whose embedding is each band's highest value, and so shows its front end."""
    node = make_node("ReduceMax", ["x"], ["y"], axes=[axis], keepdims=0)
    return write_graph(path, [node], {"x": shape}, {"y": None}, metadata=metadata)


def extremes(path, shape=("B", "T")):
    """A network from a waveform to its highest and lowest samples."""
    nodes = [
        make_node("ReduceMax", ["x"], ["high"], axes=[-1]),
        make_node("ReduceMin", ["x"], ["low"], axes=[-1]),
        make_node("Concat", ["high", "low"], ["y"], axis=-1),
    ]
    return write_graph(path, nodes, {"x": shape}, {"y": None})


def test_a_real_network_gives_the_reference_embeddings(data):
    reference = np.load(data / "embeddings/librispeech_whole.npz")
    rows = [0, 600, 1200, reference["seconds"].argmax()]
    paths = {path.stem: path for path in (data / "librispeech-8k").rglob("*.flac")}
    audio = [io.read_audio(paths[name]) for name in reference["utterance"][rows]]
    vectors = embed(load_network(data / "embeddings/campplus.onnx"), audio)
    assert scoring.cosine_scores(vectors, reference["embeddings"][rows]).diagonal().min() > 0.999


def test_the_runtime_averages_a_partial_window_as_pytorch_does_or_draws_a_warning(
    tmp_path, monkeypatch
):
    window = {"kernel_shape": [3000], "strides": [3000], "ceil_mode": 1, "count_include_pad": 1}
    nodes = [
        make_node("AveragePool", ["x"], ["means"], **window),
        make_node("ReduceMin", ["means"], ["low"], axes=[-1], keepdims=0),
        make_node("Concat", ["low", "low"], ["y"], axis=-1),
    ]
    path = write_graph(tmp_path / "pool.onnx", nodes, {"x": ["B", 1, "T"]}, {"y": None})
    assert load_network(path, **SAMPLES)(np.full(9100, 0.5), 8000).tolist() == [0.5, 0.5]

    monkeypatch.setattr("onnxruntime.__version__", "1.28.0")
    with pytest.warns(UserWarning, match="upgrade onnxruntime"):
        load_network(path.rename(tmp_path / "again.onnx"), **SAMPLES)


def test_the_tiny_network_tells_simulated_voices_apart(network):
    corpus = datasets.simulate(30, n_utterances=1)
    vectors, pairs = embed(network, corpus.audio), np.triu_indices(len(corpus), 1)
    assert (vectors.shape, vectors.dtype) == ((120, network.dimension), np.float32)
    scores = scoring.cosine_scores(vectors, vectors, trials=pairs)
    assert metrics.eer(scores, np.equal(*corpus.speakers[np.array(pairs)])) < 0.15


@pytest.mark.parametrize(
    ("metadata", "options", "window", "scale", "centred"),
    [
        (METADATA, {}, "povey", 2**-15, True),
        (None, {"preset": "3D-Speaker"}, "povey", 2**-15, True),
        (None, {"preset": "wespeaker"}, "hamming", 1, True),
        ({"framework": "wespeaker", "normalize_samples": "0"}, {}, "hamming", 1, True),
        ({**METADATA, "normalize_samples": "0"}, {}, "povey", 1, True),
        (METADATA, {"subtract_mean": False, "window": "hann"}, "hann", 2**-15, False),
        (None, {"preset": "wespeaker", "subtract_mean": False}, "hamming", 1, False),
    ],
)
def test_each_front_end_is_its_makers(tmp_path, metadata, options, window, scale, centred):
    # Faint and of half the band, so that floats meet Kaldi's floor and integers do not.
    signal = resample_poly(voice(8000), 2, 1) / 30
    frames = kaldi(signal * scale, 16000, window=window)
    network = load_network(peaks(tmp_path / "net.onnx", metadata), **options)
    expected = frames.max(axis=0) - centred * frames.mean(axis=0)
    np.testing.assert_allclose(embed(network, [(signal, 16000)])[0], expected, atol=5e-3)


def test_options_alone_and_bands_before_time(tmp_path):
    bank = {"n_filters": 30, "window": "hamming", "low_freq": 100, "high_freq": 3700}
    path = peaks(tmp_path / "net.onnx", shape=(1, 30, "T"), axis=2)
    network = load_network(path, sample_rate=8000, scale="int16", subtract_mean=False, **bank)
    expected = kaldi(voice(8000), 8000, **bank).max(axis=0)
    np.testing.assert_allclose(embed(network, [(voice(8000), 8000)])[0], expected, atol=5e-3)


def test_a_nemo_network_gets_its_own_mel_spectrogram_and_its_length(tmp_path):
    metadata = {"framework": "nemo", "sample_rate": "16000", "feat_dim": "6", "window_type": "hann"}
    metadata |= {"window_size_ms": "20", "window_stride_ms": "10"}
    metadata |= {"feature_normalize_type": "per_feature"}
    nodes = [
        make_node("ReduceMax", ["x"], ["logits"], axes=[2], keepdims=0),
        make_node("Cast", ["length"], ["count"], to=1),
        make_node("Mul", ["logits", "count"], ["embs"]),
    ]
    inputs, outputs = {"x": ("B", 6, "T"), "length": ("B",)}, {"logits": None, "embs": None}
    network = load_network(write_graph(tmp_path / "net.onnx", nodes, inputs, outputs, {}, metadata))
    time = np.arange(8000) / 16000
    sweep = 0.3 * np.sin(2 * np.pi * 7000 * time**2) + 0.01 * np.sin(2 * np.pi * 3000 * time)
    # From librosa.feature.melspectrogram, given the settings of NeMo's FilterbankFeatures.
    highest = np.array([2.71897, 2.49071, 2.10282, 1.83882, 1.38082, 1.02486])
    np.testing.assert_allclose(embed(network, [(sweep, 16000)])[0], 50 * highest, rtol=1e-4)


def test_nemos_fft_can_be_longer_than_a_frame_needs(tmp_path):
    nodes = [make_node("ReduceMax", ["x"], ["embs"], axes=[2], keepdims=0)]
    path = write_graph(tmp_path / "net.onnx", nodes, {"x": ("B", 80, "T")}, {"embs": None})
    bank = {"n_filters": 80, "window": "hann", "frame_length": 0.025, "frame_step": 0.01}
    load = partial(load_network, path, features="nemo", sample_rate=8000, **bank)
    io.save(tmp_path / "saved", load(n_fft=512))
    network, time = io.load(tmp_path / "saved"), np.arange(4000) / 8000
    sweep = 0.3 * np.sin(2 * np.pi * 3500 * time**2) + 0.01 * np.sin(2 * np.pi * 1500 * time)
    highest = [3.89841, 3.41102, 3.24627, 4.4963, 2.90348]  # From librosa, as above.
    np.testing.assert_allclose(network(sweep, 8000)[::16], highest, rtol=1e-4)
    assert load().id == load(n_fft=256).id != network.id
    for options in {"n_fft": 128}, {"n_fft": 512, **SAMPLES}:
        with pytest.raises(ValueError, match="n_fft is"):
            load(**options)


@pytest.mark.parametrize("shape", [("B", "T"), (1, 1, "T")])
def test_a_network_that_takes_samples(tmp_path, shape):
    path, audio = extremes(tmp_path / "net.onnx", shape), [(np.int16([0, 8192, 16384]), 8000)]
    assert embed(load_network(path, **SAMPLES), audio).tolist() == [[0.5, 0]]
    other = load_network(path, **SAMPLES | {"scale": "int16", "subtract_mean": True})
    assert embed(other, audio).tolist() == [[8192, -8192]]


def test_any_rate_and_any_type_of_sample(network):
    signal = voice()
    high = resample_poly(signal, 441, 160)
    audio = [(signal, 16000), (high, 44100), (np.int32(high * 2.0**31), 44100.0), (high, 48000)]
    similarity = scoring.cosine_scores(*[embed(network, audio)] * 2)[0]
    assert similarity[:3].min() > 0.999 > 0.9 > similarity[3]


def test_a_long_recording_is_the_mean_of_its_pieces_that_are_not_silent(tmp_path):
    signal = np.zeros(100 * 8000, np.float32)
    signal[[0, 1, -1]] = 0.5, -0.25, 0.25
    network = load_network(extremes(tmp_path / "net.onnx"), **SAMPLES)
    assert embed(network, [(signal, 8000)]).tolist() == [[0.375, -0.125]]


def test_memory_does_not_grow_with_a_recording(network):
    def peak(minutes):
        signal = np.resize(np.int16(voice(8000) * 32768), minutes * 60 * 8000)
        tracemalloc.start()
        embed(network, [(signal, 8000)])
        result = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return result

    assert peak(10) < 1.2 * peak(2)


def test_workers_give_the_same(network):
    audio = datasets.simulate(1, seconds=1).audio
    np.testing.assert_array_equal(embed(network, audio, n_jobs=2), embed(network, audio))


def test_the_id_covers_the_weights_and_the_front_end_but_not_the_path(network, tmp_path):
    assert pickle.loads(pickle.dumps(network)) == network
    assert load_network(write_network(tmp_path / "same.onnx"), sample_rate=16e3).id == network.id
    assert load_network(write_network(tmp_path / "other.onnx", seed=1)).id != network.id
    assert load_network(network.path, window="hamming").id != network.id


def test_a_file_that_moved_or_changed_is_refused(tmp_path):
    path, audio = write_network(tmp_path / "net.onnx"), [(voice(), 16000)]
    before = embed(network := load_network(path), audio)
    moved = path.rename(tmp_path / "moved.onnx")
    with pytest.raises(FileNotFoundError, match=r"net\.onnx, is gone"):
        embed(network, audio)
    np.testing.assert_array_equal(embed(replace(network, path=str(moved)), audio), before)
    write_network(path, seed=1)
    with pytest.raises(ValueError, match=r"net\.onnx has changed"):
        embed(network, audio)


@pytest.mark.parametrize("keep", [0, 10, 5000])
def test_a_damaged_file(tmp_path, keep):
    path = write_network(tmp_path / "net.onnx")
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(ValueError, match=r"net\.onnx is damaged"):
        load_network(path)


@pytest.mark.parametrize(
    ("graph", "options", "message"),
    [
        ({}, {}, "does not say which front end.*sample_rate, scale, subtract_mean"),
        ({"metadata": {**METADATA, "framework": "ours"}}, {}, "the options n_filters, window,"),
        ({"metadata": {**METADATA, "feature_normalize_type": "odd"}}, {}, "cannot follow"),
        ({"metadata": {**METADATA, "sample_rate": "fast"}}, {}, "sample_rate='fast'"),
        ({"metadata": METADATA}, {"preset": "wespeaker"}, "says it is from 3d-speaker"),
        ({}, {"preset": "kaldi"}, "preset must be one of"),
        ({"metadata": METADATA}, {"scale": 32768}, "scale must be one of"),
        ({"metadata": METADATA}, {"n_filters": 40}, "gives 40 filters"),
        ({"metadata": METADATA}, SAMPLES, "gives a waveform"),
        ({"metadata": METADATA, "shape": (1, 200, 80)}, {}, "dynamic time axis"),
        ({"metadata": METADATA, "shape": ("B", "T")}, {}, "set features"),
        ({"metadata": METADATA, "axis": 2}, {}, "not one vector for each"),
    ],
)
def test_a_front_end_is_never_guessed(tmp_path, graph, options, message):
    with pytest.raises(ValueError, match=message):
        load_network(peaks(tmp_path / "net.onnx", **graph), **options)


def test_several_inputs_or_outputs(tmp_path):
    path, shape = tmp_path / "net.onnx", ("B", "T", 80)
    nodes = [make_node(f"Reduce{name}", ["x"], [name], axes=[1]) for name in ("Max", "Min")]
    write_graph(path, nodes, {"x": shape}, {"Max": None, "Min": None}, metadata=METADATA)
    with pytest.raises(ValueError, match="name the embedding"):
        load_network(path)
    assert embed(load_network(path, output="Min"), [(voice(), 16000)]).max() < 0
    write_graph(path, nodes, {"x": shape, "mask": shape}, {"Max": None}, metadata=METADATA)
    with pytest.raises(ValueError, match="one input"):
        load_network(path)


@pytest.mark.parametrize(
    ("audio", "message"),
    [
        ((np.ones(800), 8000), "put it in a list"),
        ([np.ones(800)], "recording 0 is not audio"),
        ([(np.ones(800), 8000), (np.ones(80), 8000)], "recording 1: .*one frame needs"),
        ([(np.ones(0), 8000)], "recording 0: signal is empty"),
        ([(np.eye(800, 2), 8000)], "choose a channel"),
        ([(np.full(800, np.nan), 8000)], "NaN"),
        ([(np.ones(800), 0)], "sample_rate"),
    ],
)
def test_bad_audio(network, audio, message):
    with pytest.raises(ValueError, match=message):
        embed(network, audio)


def test_an_embedding_is_never_infinite(tmp_path):
    nodes = [make_node("ReduceMax", ["x"], ["top"], axes=[1]), make_node("Log", ["top"], ["y"])]
    path = write_graph(tmp_path / "net.onnx", nodes, {"x": ("B", "T", 80)}, {"y": None})
    with pytest.raises(ValueError, match=r"recording 0: .* gives NaN or infinity"):
        embed(load_network(path, preset="wespeaker"), [(np.zeros(800), 16000)])


def test_the_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(ImportError, match=r"voxlr\[onnx\]"):
        load_network(peaks(tmp_path / "net.onnx"))


def test_weights_in_a_second_file_are_refused_wherever_the_program_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = onnx.load(write_network("whole.onnx"))
    onnx.save(model, "split.onnx", save_as_external_data=True, location="weights")
    with pytest.raises(ValueError, match="not a whole ONNX model in one file"):
        load_network("split.onnx")
    onnx.save(onnx.load("split.onnx"), "again.onnx")
    assert load_network("again.onnx").dimension == 24


@pytest.mark.parametrize("options", [{}, {"preset": "wespeaker"}, {"preset": "3d-speaker"}])
def test_nemos_own_export_is_named_and_takes_no_preset(tmp_path, options):
    nodes = [make_node("ReduceMax", ["x"], ["embs"], axes=[2], keepdims=0)]
    inputs = {"x": ("B", 80, "T"), "length": ("B",)}
    path = write_graph(tmp_path / "net.onnx", nodes, inputs, {"embs": None})
    with pytest.raises(ValueError, match="as NeMo's exports do"):
        load_network(path, **options)
    bank = {"n_filters": 80, "window": "hann", "frame_length": 0.025, "frame_step": 0.01}
    assert load_network(path, features="nemo", sample_rate=16000, **bank).dimension == 80


def test_a_preset_is_refused_for_another_layout(tmp_path):
    with pytest.raises(ValueError, match="leave out the preset"):
        load_network(peaks(tmp_path / "net.onnx", shape=("B", 80, "T"), axis=2), preset="wespeaker")


def test_providers_reach_onnxruntime_and_are_in_no_id_or_file(network, tmp_path, monkeypatch):
    import onnxruntime

    seen, real = [], onnxruntime.InferenceSession

    def noted(content, options, providers):
        seen.append(providers)
        return real(content, options, providers=["CPUExecutionProvider"])

    with pytest.raises(ValueError, match="onnxruntime-gpu"):
        load_network(network.path, providers="NoSuchExecutionProvider")
    monkeypatch.setattr(onnxruntime, "InferenceSession", noted)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    providers = [("CUDAExecutionProvider", {"device_id": 1})]
    elsewhere = load_network(network.path, providers=providers)
    assert (seen, elsewhere.id) == ([providers], network.id)
    io.save(tmp_path / "saved", elsewhere)
    assert io.load(tmp_path / "saved") == network


def test_a_function_gets_floats_at_its_rate_and_cannot_spoil_them():
    def spoil(signal, rate):
        found = [len(signal), rate, signal[50]]
        signal[:] = 0
        return [found]

    signal, encoder = np.full(800, 0.5, np.float32), from_function(spoil, sample_rate=8000, id="a")
    audio = [(signal, 8000), (np.full(800, 16384, np.int16), 16000)]
    np.testing.assert_allclose(embed(encoder, audio), [[800, 8000, 0.5], [400, 8000, 0.5]], 1e-3)
    assert signal.all()


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x, rate: np.ones((2, 3)), "one vector"),
        (lambda x, rate: [np.nan, 1], "NaN"),
        (lambda x, rate: x, "one length"),
    ],
)
def test_a_function_that_gives_no_embedding(function, message):
    audio = [(np.ones(5), 8000), (np.ones(6), 8000)]
    with pytest.raises(ValueError, match=message):
        embed(from_function(function, sample_rate=8000, id="a"), audio)
