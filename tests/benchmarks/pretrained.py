"""The pretrained system: its recipe with each corpus left out, and its speed."""

import os
import resource
import subprocess
import sys
import tempfile
import warnings
from dataclasses import replace
from pathlib import Path
from time import process_time
from unittest.mock import patch

import numpy as np
import soundfile
from sklearn.metrics import adjusted_rand_score

from tests.benchmarks import conditions, corpora, systems, voices
from tests.benchmarks.measure import in_new_process, markdown, race, resident_mb, timed
from tests.benchmarks.systems import campplus, librispeech, neural
from tests.conversations import conversation
from voxlr import io, metrics, pipeline
from voxlr._audio import resample
from voxlr.pipeline._training import _calibrate
from voxlr.pipeline._training._labels import deal_folds
from voxlr.pipeline._training._options import Options
from voxlr.pipeline._training._scorers import Trainer
from voxlr.pipeline._voices import QUIET

CONDITIONS = "6 s", "telephone", "1 s", "3 s"
PEER = """
import numpy as np, sherpa_onnx, soundfile
config = sherpa_onnx.SpeakerEmbeddingExtractorConfig(model=network, num_threads=1)
extractor = sherpa_onnx.SpeakerEmbeddingExtractor(config)
def embed(path):
    stream, (signal, rate) = extractor.create_stream(), soundfile.read(path, dtype="float32")
    stream.accept_waveform(rate, signal)
    stream.input_finished()
    return (vector := np.array(extractor.compute(stream))) / np.linalg.norm(vector)
compare = lambda first, second: embed(first) @ embed(second)
"""
OURS = "from voxlr import pipeline; compare = pipeline.pretrained(network=network).compare"


def shipped():
    return pipeline.pretrained(network=campplus(), detector=neural())


def heard_once(table):
    """What `train` hears of the corpora: the recordings and their copies, and their labels."""
    labels = {"sessions": table.session, "genders": table.gender, "populations": table.population}
    options = {"encoder": campplus(), "detector": neural(), "calibration_share": 0.1}
    with patch.object(_calibrate, "fit", wraps=_calibrate.fit) as fit:
        pipeline.train(table.path, table.speaker, **labels, **options)
    return fit.call_args.args[:2]


def fitted_on(pool, labels, is_used, seed=0):
    """The back end that `train` fits on some of those recordings."""
    pool, labels = pool[is_used[pool.recordings]], labels.take(is_used)
    pool = replace(pool, recordings=(is_used.cumsum() - 1)[pool.recordings])
    trainer = Trainer(Options(True, "vectors"), {}, seed, QUIET, pool, labels)
    folds, rows = deal_folds(labels, 10, np.random.default_rng(seed)), np.arange(len(labels))
    return _calibrate.fit(pool, labels, folds, rows, trainer, "logistic", seed, QUIET)


def costs(system, table, audio):
    """Strangers share a language and a gender. Where sessions are known, no pair is within one."""
    kinds, speakers = (table.population + table.gender).to_numpy(), table.speaker.to_numpy()
    units = speakers + table.session.to_numpy() if table.sessions.max() > 2 else table.index.values
    trials = np.nonzero((kinds[:, None] == kinds) & (units[:, None] != units))
    with warnings.catch_warnings(record=True, action="always") as caught:
        llrs = system.llrs(system.enrol(audio), audio, trials=trials)
    doubted = {x.index for item in caught for x in getattr(item.message, "doubts", ())}
    labels = speakers[trials[0]] == speakers[trials[1]]
    found = metrics.cllr(llrs, labels), metrics.min_cllr(llrs, labels)
    return *found, np.mean(llrs[~labels] > 2.3), len(doubted) / len(table)


def left_out():
    system, table, rows = shipped(), corpora.training_table(campplus()), []
    pool, labels = heard_once(table)
    with systems.remembering_embeddings():
        for name, own in corpora.trial_sets(table).items():
            # The two samples of LibriSpeech may share readers.
            is_used = ~table.corpus.str.startswith("libri" if "libri" in name else name).to_numpy()
            each = replace(system, _back_end=fitted_on(pool, labels, is_used[labels.positions]))
            rows.append([costs(each, own, corpora.in_condition(own, x)) for x in CONDITIONS])
            print(name, np.round(rows[-1], 3).tolist(), flush=True)
    print("Cllr, minimum, strangers over 2.3 and doubted, for each of", CONDITIONS)
    print(np.mean(rows, axis=0).round(3))


def on_books():
    """Readers who are not in its training: the conditions, 30 s, and five recordings enrolled."""
    with systems.remembering_embeddings():
        conditions.report(system := shipped())
        print(markdown([systems.row("Pretrained", system)]))
    new = (corpus := librispeech()).select(corpus.subsets == "dev-clean")
    chapters = [np.flatnonzero(new.sessions == name) for name in np.unique(new.sessions)]
    firsts = new.select([rows[0] for rows in chapters])
    long = [(np.hstack([new.audio[x][0] for x in rows])[:240000], 8000) for rows in chapters]
    print(markdown([conditions.row("30 s", system, firsts, long)]))


def speed():
    """Two files of 5 s at 16 kHz."""
    os.environ["VOXLR_DETECTOR"], network = neural().path, campplus().path
    with tempfile.TemporaryDirectory() as folder:
        audio = [x for x, rate in librispeech().audio[:60] if len(x) > 5 * rate][::4][:8]
        paths = [str(Path(folder, f"{number}.wav")) for number in range(len(audio))]
        for path, signal in zip(paths, audio, strict=True):
            soundfile.write(path, resample(signal[:40000], 8000, 16000), 16000)

        def warm(program):
            exec(program, known := {"network": network})
            return lambda: list(map(known["compare"], paths[::2], paths[1::2]))

        def cold(program):
            lines = f"network = {network!r}\n{program}\ncompare(*{paths[:2]!r})"
            return lambda: subprocess.run([sys.executable, "-c", lines], check=True)

        def of_children():
            return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

        for name, way, clock, count in (
            ("Warm", warm, process_time, 4),
            ("New", cold, of_children, 1),
        ):
            (ours, _), (peer, _) = race([way(OURS), way(PEER)], 5, clock)
            print(f"{name}: voxlr {ours / count:.3f} s, sherpa-onnx {peer / count:.3f} s")


def meetings(count=20):
    """Simulated meetings of 2 to 6 speakers of the corpus that never trains, and a known voice."""
    table = corpora.pretrain.read(next(x for x in corpora.manifests() if "voxforge" in str(x)))
    own = {name: list(rows.path) for name, rows in table.groupby("speaker") if len(rows) > 7}
    rng, system, audio, truths = np.random.default_rng(0), shipped(), [], []
    for number in range(count):
        names = rng.choice(list(own), 2 + number % 5, replace=False)
        talk = {x: np.hstack([io.read_audio(y)[0] for y in rng.permutation(own[x])]) for x in names}
        signal, turns = conversation(talk, 16000, rng, seconds=10 * len(names))
        audio.append((signal, 16000))
        truths.append(turns)
    found = system.people(audio)

    def speaker(row):
        turns = truths[row.recording]
        shared = sum((turns.stop.clip(a, b) - turns.start.clip(a, b)) for a, b in row.spans)
        return shared.groupby(turns.speaker).sum().idxmax()

    is_right = found.recording.value_counts().sort_index() == 2 + np.arange(count) % 5
    index = adjusted_rand_score(list(map(speaker, found.itertuples())), found.person)
    print(
        f"{len(own)} speakers; count right in {is_right.sum()} of {count}; Rand index {index:.2f}"
    )
    print("A known voice in calls:", voices.known_voice(system, list(voices.calls())))


def listening():
    system, new = shipped(), (corpus := librispeech()).select(corpus.subsets == "dev-clean")
    audio = list(new.audio[::40])
    models, signal = system.enrol(audio), np.hstack([x for x, _ in new.audio[1::40][:6]])
    listener, blocks = system.listen(models, 8000), range(0, len(signal) - 4000, 4000)
    seconds, llrs = timed(
        lambda: [listener.feed(signal[x : x + 4000]) for x in blocks], process_time
    )
    windows = [(signal[max(x - 44000, 0) : x + 4000], 8000) for x in blocks[11::4]]
    with warnings.catch_warnings(action="ignore"):
        gaps = np.abs(system.llrs(models, windows).T - llrs[11::4])
    print(
        f"{len(blocks) / 2 / seconds:.1f} times real time; median gap to llrs {np.median(gaps):.2f}"
    )


def _many(job):
    rng, speakers = np.random.default_rng(0), np.arange(11000) // 10
    vectors = np.float32(rng.normal(size=(1100, 192))[speakers] + rng.normal(size=(11000, 192)))
    with warnings.catch_warnings(action="ignore"):
        system = pipeline.train(vectors[:1000], speakers[:1000], encoder="vectors")
        seconds, found = timed(lambda: getattr(system, job)(vectors[1000:]), process_time)
    count = len(set(getattr(found, "person", found)))
    return f"{job}: {count} of 1,000 people, in {seconds:.1f} s and {resident_mb():.0f} MB"


def ten_thousand():
    for job in "cluster", "people":
        print(in_new_process(_many, job))
