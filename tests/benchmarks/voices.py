"""Several voices: turns, a known voice in a call, clusters, and their speed beside sherpa-onnx.

The weights of `diarization` were fitted on dev-other, train-clean-100 and other open corpora.
"""

import tracemalloc
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np
import pandas as pd
from pyannote.core import Annotation, Segment
from pyannote.metrics.diarization import DiarizationErrorRate
from sklearn.metrics import adjusted_rand_score

from tests.benchmarks.conditions import TELEPHONE
from tests.benchmarks.measure import markdown, race
from tests.benchmarks.real_life import real
from tests.benchmarks.systems import (
    FOLDS,
    IVECTORS,
    campplus,
    librispeech,
    neural,
    remembering_embeddings,
    trained,
)
from tests.conversations import conversation
from voxlr import datasets, embeddings, io, metrics, pipeline
from voxlr._audio import resample


def chapters():
    """Of each unseen reader with two, one to enrol and one to talk; and the readers' genders."""
    corpus, known, talking, genders = librispeech(), {}, {}, {}
    for speaker in np.unique(corpus.speakers[np.isin(corpus.subsets, FOLDS)]).tolist():
        own = corpus.select(corpus.speakers == speaker)
        if len(sessions := np.unique(own.sessions)) > 1:
            first, second = (own.select(own.sessions == name).audio for name in sessions[:2])
            known[speaker], genders[speaker] = list(first), own.genders[0]
            talking[speaker] = np.concatenate([signal for signal, _ in second])
    return known, talking, genders


def calls(count=40, line=TELEPHONE):
    """Simulated calls of 30 s between two readers, in turns of 1.5 to 5 s, and their turns."""
    talking, rng = chapters()[1], np.random.default_rng(0)
    for _ in range(count):
        pair = {name: talking[name] for name in rng.choice(list(talking), 2, replace=False)}
        signal, turns = conversation(pair, 8000, rng)
        yield (line(signal, 8000, rng=0) if line else signal, 8000), turns


def confusion(pairs):
    """The shares of the speech that are confused, and wrong in any way."""
    metric = DiarizationErrorRate(collar=0.5)
    for tables in pairs:
        sides = Annotation(), Annotation()
        for side, table in zip(sides, tables, strict=True):
            for row in table.itertuples():
                side[Segment(row.start, row.stop), row.Index] = str(row.speaker)
        with warnings.catch_warnings(action="ignore"):
            metric(*sides)
    return f"{metric['confusion'] / metric['total']:.1%}, in a DER of {abs(metric):.1%}"


def sherpa(folder, n_speakers=-1):
    """sherpa-onnx's diarisation with its defaults, and with the same two networks."""
    import onnx
    import sherpa_onnx as peer

    model = onnx.load(neural().path)
    facts = {"sample_rate": 16000, "window_size": 160000, "receptive_field_size": 991}
    facts |= {"receptive_field_shift": 270, "num_speakers": 3}
    facts |= {"powerset_max_classes": 2, "num_classes": 7}
    onnx.helper.set_model_props(model, {key: str(value) for key, value in facts.items()})
    onnx.save(model, path := str(Path(folder) / "segmentation.onnx"))
    config = peer.OfflineSpeakerDiarizationConfig(
        peer.OfflineSpeakerSegmentationModelConfig(
            peer.OfflineSpeakerSegmentationPyannoteModelConfig(path), num_threads=1
        ),
        peer.SpeakerEmbeddingExtractorConfig(model=campplus().path, num_threads=1),
        peer.FastClusteringConfig(num_clusters=n_speakers),
    )
    engine = peer.OfflineSpeakerDiarization(config)

    def diarize(audio):
        found = engine.process(resample(*audio, 16000)).sort_by_start_time()
        rows = [(turn.start, turn.end, turn.speaker) for turn in found]
        return pd.DataFrame(rows, columns=["start", "stop", "speaker"])

    return diarize


def meetings():
    """Error and speed on the meetings, and speed on four calls."""
    system = pipeline.from_network(campplus(), detector=neural())
    truth = io.read_rttm(real("meetings/speakers.rttm"))
    audio = {name: io.read_audio(real(f"meetings/{name}.flac")) for name in truth.recording}
    talks, rows = [call for call, _ in calls(4)], []
    with TemporaryDirectory() as folder:
        for name, diarize in ("voxlr", system.diarize), ("sherpa-onnx", sherpa(folder)):
            start = process_time()
            found = pd.concat(diarize(item).assign(recording=key) for key, item in audio.items())
            middle = process_time()
            for call in talks:
                diarize(call)
            times = {"Meetings, s": middle - start, "Calls, s": process_time() - middle}
            rows.append(
                {"Who": name, "DER": f"{metrics.der(truth, found, collar=0.25):.1%}"}
                | {key: f"{seconds:.1f}" for key, seconds in times.items()}
            )
    print(markdown(rows))


def known_voice(system, made):
    """Every unseen reader of a gender that is in the call, enrolled on a clean chapter."""
    known, _, genders = chapters()
    names = [name for name, audio in known.items() for _ in audio]
    with warnings.catch_warnings(action="ignore"):
        models = system.enrol([item for audio in known.values() for item in audio], names)
        llrs = system.llrs(models, [call for call, _ in made])
    present = [set(turns.speaker) for _, turns in made]
    labels = np.array([[name in own for own in present] for name in known])
    is_trial = np.array([[genders[n] in map(genders.get, own) for own in present] for n in known])
    trials = llrs[is_trial], labels[is_trial]
    return f"{metrics.cllr(*trials):.2f}, with a minimum of {metrics.min_cllr(*trials):.2f}"


def split(system, audio):
    count = sum(doubt.condition == "several voices" for doubt in system.doubts(audio))
    return f"{count} of {len(audio)}"


def report(system):
    made, corpus = list(calls()), librispeech()
    whole = [(signal, 8000) for signal in chapters()[1].values()]
    yield "A known voice against calls through GSM: Cllr", known_voice(system, made)
    yield "The same with no line", known_voice(system, list(calls(20, None)))
    yield "Utterances split", split(system, corpus.select(np.isin(corpus.subsets, FOLDS)).audio)
    yield "Chapters of about 40 s split", split(system, whole)
    yield "The same through GSM", split(system, [(TELEPHONE(*x, rng=0), 8000) for x in whole])
    if system.network is None:
        return
    for name, count in ("given", 2), ("found", None):
        pairs = ((turns, system.diarize(call, n_speakers=count)) for call, turns in made)
        yield f"Confusion in the calls, with the count {name}", confusion(pairs)
    learners = datasets.load_corpus(real("learners/manifest.tsv"))
    with warnings.catch_warnings(action="ignore"):
        own = pipeline.train(learners.audio, encoder=system.network, detector=system.detector)
        for name, each in ("adapted to", system.adapt(learners.audio)), ("trained on", own):
            index = adjusted_rand_score(learners.speakers, each.cluster(learners.audio))
            yield f"Learners, by a system {name} them with no labels: Rand index", f"{index:.2f}"


def show(rows):
    print(markdown([{"Measure": name, "Figure": figure} for name, figure in rows]))


def network():
    with remembering_embeddings():
        show(report(trained(encoder=campplus(), detector=neural())))


def without_a_network():
    show(report(trained(n_components=256)))
    show(report(trained(**IVECTORS)))


def comparing(system=None):
    """`compare` of pairs with one voice each, against `embed` of them."""
    corpus = librispeech()
    if system is None:
        few = corpus.select(corpus.subsets == "dev-other").select(slice(None, None, 4))
        system = pipeline.train(few.audio, few.speakers, encoder=campplus(), detector=neural())
    utterances = list(corpus.select(np.isin(corpus.subsets, FOLDS)).audio[::31][:30])
    whole = [(signal[:240000], 8000) for signal in chapters()[1].values()][:10]
    for name, audio in ("Utterances", utterances), ("30 s", whole):
        ways = [
            lambda audio=audio: list(map(system.compare, audio[::2], audio[1::2])),
            lambda audio=audio: embeddings.embed(system.network, audio),
        ]
        with warnings.catch_warnings(action="ignore"):
            (ours, _), (plain, _) = race(ways, 1, process_time)
        print(f"{name}: compare {ours:.2f} s, embed {plain:.2f} s, a ratio of {ours / plain:.2f}")


def hours():
    """Calls over and over. A network's time is linear, so a cheap encoder stands in for it."""

    def spectrum(signal, rate):
        frames = signal[: len(signal) // 256 * 256].reshape(-1, 256)
        return np.log(np.abs(np.fft.rfft(frames)) + 1e-6).mean(axis=0)

    encoder = embeddings.from_function(spectrum, sample_rate=8000, id="spectrum")
    system = pipeline.from_network(encoder, detector=neural())
    signal = np.concatenate([call[0] for call, _ in calls(4)])
    for count in 1, 10:
        audio = np.resize(signal, count * 3600 * 8000), 8000
        tracemalloc.start()
        start, turns = process_time(), system.diarize(audio)
        seconds, peak = process_time() - start, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"{count} h: {seconds:.0f} s, {peak / 1e6:.0f} MB of arrays, {len(turns)} turns")


def archive():
    """100 models against a million ready vectors, top 100, beside their matrix product."""
    rng = np.random.default_rng(0)
    people, speakers = rng.standard_normal((400, 192), np.float32), np.arange(1200) // 4

    def voices(rows):
        return people[rows] + rng.standard_normal((len(rows), 192), np.float32)

    system = pipeline.train(voices(speakers), speakers, encoder="vectors")
    known, vectors = voices(np.arange(300, 400)), rng.standard_normal((10**6, 192), np.float32)
    vectors *= np.sqrt(2)
    vectors[::10000] = voices(np.arange(300, 400))
    with warnings.catch_warnings(action="ignore"):
        models = system.enrol(known)
        ways = [lambda: system.search(models, vectors, top=100), lambda: known @ vectors.T]
        (ours, hits), (plain, _) = race(ways, 3, process_time)
        tracemalloc.start()
        ways[0]()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    first = np.sum(hits.groupby("model", sort=False).recording.first() == np.arange(100) * 10000)
    print(f"search {ours:.2f} s, the product {plain:.2f} s, a ratio of {ours / plain:.1f}")
    print(f"{peak / 1e6:.0f} MB; {first} of 100 planted voices rank first")
