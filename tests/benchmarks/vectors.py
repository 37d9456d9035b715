"""Filter banks, networks, i-vectors and PLDA beside their peers, in CPU time on one thread.

The network is the ONNX file that VOXLR_NETWORK names, with sherpa-onnx's metadata. The peer for
i-vectors is Kaldi's ivector-extract, which conda-forge has. A row that lacks either is left out.
"""

import os
import resource
import shutil
import struct
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from time import process_time

import kaldi_native_fbank as knf
import numpy as np
from threadpoolctl import threadpool_limits

from tests.benchmarks.measure import in_new_process, markdown, race, resident_mb, timed
from tests.benchmarks.simulated import random_ubm
from voxlr import datasets, embeddings, features, gmm, scoring

COMPONENTS, WIDTH, RANK = 2048, 60, 400


def row(work, peer, ours, theirs):
    times = {"voxlr, s": f"{ours:.3g}", "peer, s": f"{theirs:.3g}"}
    return {"work": work, "peer": peer, **times, "ratio": f"{theirs / ours:.2f}"}


def speech(seconds, rate=16000):
    return datasets.simulate(1, seconds=seconds, sample_rate=rate).audio[0][0]


def fbank():
    signal, options = speech(120), knf.FbankOptions()
    options.frame_opts.dither, options.mel_opts.num_bins = 0, 80
    scaled = (32768 * signal).tolist()  # Its quickest input.

    def theirs():
        bank = knf.OnlineFbank(options)
        bank.accept_waveform(16000, scaled)
        return np.array([bank.get_frame(index) for index in range(bank.num_frames_ready)])

    ours, peer = race([lambda: features.fbank(signal, 16000), theirs], 15, process_time)
    np.testing.assert_allclose(ours[1], peer[1], atol=5e-3)
    return row("fbank, 120 s at 16 kHz", "kaldi-native-fbank", ours[0], peer[0])


def network(path):
    import sherpa_onnx

    config = sherpa_onnx.SpeakerEmbeddingExtractorConfig(model=path, num_threads=1)
    extractor = sherpa_onnx.SpeakerEmbeddingExtractor(config)
    # sherpa-onnx ends the filters at 7,600 Hz, whatever the makers did.
    loaded = embeddings.load_network(path, high_freq=7600)
    audio = [(speech(seconds), 16000) for seconds in (2, 4, 8, 16)]

    def theirs():
        streams = [extractor.create_stream() for _ in audio]
        for stream, (signal, rate) in zip(streams, audio, strict=True):
            stream.accept_waveform(rate, signal)
            stream.input_finished()
        return [extractor.compute(stream) for stream in streams]

    ours, peer = race([lambda: embeddings.embed(loaded, audio), theirs], 9, process_time)
    # It also mirrors the signal at its ends, which moves every frame.
    assert scoring.cosine_scores(ours[1], peer[1]).diagonal().min() > 0.97
    return row("Audio to embedding, 2 to 16 s", "sherpa-onnx", ours[0], peer[0])


def an_hour(path):
    loaded, signal = embeddings.load_network(path), np.tile(np.int16(32768 * speech(60)), 60)
    seconds, _ = timed(lambda: embeddings.embed(loaded, [(signal, 16000)]), process_time)
    return f"{seconds:.0f}", f"{resident_mb():.0f}"


def plda(dtype):
    rng = np.random.default_rng(0)
    models, tests = rng.normal(size=(2, 10_000, 200)).astype(dtype)
    between, within = (np.cov(rng.normal(size=(200, 600))) for _ in range(2))
    model = scoring.PLDA(np.zeros(200), between, within)
    work = [
        lambda: scoring.plda_scores(model, models, tests).shape,
        lambda: (models @ tests.T).shape,
    ]
    ours, peer = race(work, 5, process_time)
    return row(f"PLDA, 10,000 x 10,000 x 200, {dtype}", "one matrix product", ours[0], peer[0])


@dataclass(frozen=True)
class Drawn:
    """The statistics of recordings of two minutes, made on demand."""

    ubm: gmm.GMM
    count: int

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        rng, ubm = np.random.default_rng(index), self.ubm
        counts = rng.gamma(2, 6000 * ubm.weights)[:, None]
        noise = np.sqrt(counts * ubm.variances) * rng.normal(size=ubm.means.shape)
        return gmm.Statistics(counts[:, 0], counts * ubm.means + noise, ubm.id)


def ivectors():
    ubm, rng = random_ubm(COMPONENTS, WIDTH), np.random.default_rng(0)
    extractor = embeddings.Extractor(ubm, rng.normal(0, 0.01, (ubm.means.size, RANK)))
    statistics = [Drawn(ubm, 512)[index] for index in range(512)]
    square = rng.random((2048, 2048), np.float32)
    work = [lambda: embeddings.ivectors(extractor, statistics), lambda: square @ square]
    (seconds, vectors), (product, _) = race(work, 4, process_time)
    each = seconds / len(statistics)
    flops = COMPONENTS * RANK * (RANK + 1 + 2 * WIDTH) + RANK**3 / 3
    rate = 2 * len(square) ** 3 / product
    print(f"An i-vector takes {1000 * each:.1f} ms, {flops / each / rate:.0%} of the machine's")
    print(f"{rate / 1e9:.0f} float32 GFLOPS in a matrix product.\n")
    if shutil.which("ivector-extract"):
        theirs, expected = kaldi_ivectors(extractor, statistics[:65])
        np.testing.assert_allclose(vectors[:65], expected, atol=1e-4)
        yield row(f"An i-vector, {COMPONENTS} x {WIDTH} x {RANK}", "Kaldi", each, theirs)


def kaldi_ivectors(extractor, statistics):
    """Kaldi's seconds for each recording after the first, and its i-vectors.

    It gets each component's centred mean as one frame, with the count as that frame's posterior.
    """

    def size(count):
        return struct.pack("<bi", 4, count)

    def array(kind, values):
        shape = b"".join(map(size, values.shape))
        return kind + shape + values.astype("<f8" if kind[:1] == b"D" else "<f4").tobytes()

    def run(count):
        with (
            open(folder / "frames", "wb") as frames,
            open(folder / "posteriors", "w") as posteriors,
        ):
            for index, (counts, sums) in enumerate(statistics[:count]):
                frames.write(b"r%d \0B" % index + array(b"FM ", sums / counts[:, None] - ubm.means))
                print(f"r{index}", *(f"[ {k} {n} ]" for k, n in enumerate(counts)), file=posteriors)
        before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
        command = ["ivector-extract", "--compute-objf-change=false", "model"]
        command += ["ark:frames", "ark:posteriors", "ark,t:-"]
        one_thread = os.environ | {"OMP_NUM_THREADS": "1"}
        done = subprocess.run(command, cwd=folder, env=one_thread, capture_output=True, check=True)
        vectors = np.array([line.split()[2:-1] for line in done.stdout.splitlines()], float)
        return resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before, vectors

    ubm = extractor.ubm
    with tempfile.TemporaryDirectory() as name:
        with open((folder := Path(name)) / "model", "wb") as file:
            file.write(b"\0B<IvectorExtractor> <w> " + array(b"DM ", np.empty((0, 0))))
            file.write(b"<w_vec> " + array(b"DV ", ubm.weights) + b"<M> " + size(COMPONENTS))
            file.writelines(array(b"DM ", part) for part in np.split(extractor.matrix, COMPONENTS))
            file.write(b"<SigmaInv> ")
            for precisions in 1 / ubm.variances:
                packed = np.diag(precisions)[np.tril_indices(WIDTH)]
                file.write(b"DP " + size(WIDTH) + packed.astype("<f8").tobytes())
            file.write(b"<IvectorOffset> " + struct.pack("<bd", 8, 0) + b"</IvectorExtractor> ")
        (start, _), (whole, vectors) = run(1), run(len(statistics))
    return (whole - start) / (len(statistics) - 1), vectors


def training(count):
    ubm = random_ubm(COMPONENTS, WIDTH)
    with threadpool_limits(1):
        embeddings.train_extractor(ubm, Drawn(ubm, count), rank=RANK, n_iter=2, rng=0)
    return f"{process_time():.0f}", f"{resident_mb():.0f}"


def peers():
    with threadpool_limits(1):
        rows = [fbank(), plda("float32"), plda("float64"), *ivectors()]
        if path := os.environ.get("VOXLR_NETWORK"):
            rows.insert(1, network(path))
    print(markdown(rows))


def memory():
    work = {
        f"Two EM iterations of an extractor, {count:,} recordings": (training, count)
        for count in (600, 3000)
    }
    if path := os.environ.get("VOXLR_NETWORK"):
        work["An hour at 16 kHz through the network"] = an_hour, path
    cells = ((name, *in_new_process(*call)) for name, call in work.items())
    print(markdown([dict(zip(("work", "s", "process MB"), each, strict=True)) for each in cells]))
