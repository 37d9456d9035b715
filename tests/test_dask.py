"""The same calls on a real cluster of worker processes, on loopback."""

import os
import signal
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from distributed import Client, LocalCluster, get_worker
from joblib import parallel_config
from numpy.testing import assert_allclose

from tests.diarization.test_system import calibrated
from tests.diarization.tones import ENCODER, alternating
from tests.io import released
from voxlr import datasets, embeddings, features, gmm, io, nap, pipeline, scoring

CORPUS = datasets.simulate(6, n_sessions=2, seconds=2)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    folder = str(tmp_path_factory.mktemp("workers"))
    with (
        # joblib runs the work in the client once a cluster is down to one thread.
        LocalCluster(n_workers=3, local_directory=folder, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


@dataclass
class Witness:
    """A store that notes each process that reads it. At `fatal_read` reads, that worker dies."""

    store: io.FeatureStore
    log: Path
    fatal_read: float = np.inf

    def __len__(self):
        return len(self.store)

    def __getitem__(self, index):
        with self.log.open("a") as file:
            print(os.getpid(), file=file)
        if len(self.readers()) >= self.fatal_read:
            try:
                self.log.with_name("killed").touch(exist_ok=False)
            except FileExistsError:
                pass
            else:
                get_worker()  # Raises in any other process.
                os.kill(os.getpid(), signal.SIGKILL)
        return self.store[index]

    def readers(self):
        return [int(pid) for pid in self.log.read_text().split()]


def run_everything(folder, n_jobs):
    store = io.store_features(CORPUS.audio, folder, features.FrontEnd(8000), n_jobs=n_jobs)
    ubm = gmm.train_ubm(store, 4, n_iter=2, rng=0, n_jobs=n_jobs)
    vectors = gmm.supervectors(ubm, store, n_jobs=n_jobs)
    subspace = nap.train_subspace(vectors, CORPUS.speakers, ubm=ubm, rank=2)
    return [
        vectors,
        scoring.lr_scores(ubm, vectors, store, trials=([5, 1, 2], [0, 9, 0]), n_jobs=n_jobs),
        scoring.nap_lr_scores(ubm, subspace, store[:5], store, n_jobs=n_jobs),
        scoring.train_svms(ubm, vectors[:4], vectors[4:], n_jobs=n_jobs).weights,
    ]


@pytest.mark.parametrize("backend", ["dask", "loky"])
def test_workers_give_the_result_of_one_process(client, tmp_path, backend):
    with parallel_config(backend=backend):
        results = run_everything(tmp_path / "many", 2)
    for actual, expected in zip(results, run_everything(tmp_path / "one", 1), strict=True):
        assert_allclose(actual, expected, atol=1e-5)


def test_workers_store_embeddings_and_score_audio(client, tmp_path):
    network = released.network_in(tmp_path)
    system = pipeline.from_network(network)
    with parallel_config(backend="dask"):
        store = io.store_embeddings(CORPUS.audio, tmp_path / "store", network, n_jobs=2)
        scores = system.score(system.enrol(store[:3]), CORPUS.audio, n_jobs=2)
    vectors = embeddings.embed(network, CORPUS.audio)
    assert_allclose(np.array(store), vectors, rtol=1e-5, atol=1e-5)
    assert_allclose(scores, scoring.cosine_scores(vectors[:3], vectors), atol=1e-5)


def test_workers_part_voices_and_find_people(client):
    system, audio = calibrated(ENCODER), [alternating(1, 2)[0], alternating(3, 1, session=1)[0]]
    with parallel_config(backend="dask"):
        turns, people = system.diarize(audio[0], n_jobs=2), system.people(audio, n_jobs=2)
    assert turns.equals(system.diarize(audio[0]))
    assert people.person.tolist() == list("0120")


def test_workers_read_their_own_recordings_and_one_may_die(client, tmp_path):
    store = io.store_features(CORPUS.audio, tmp_path / "store", features.FrontEnd(8000))
    witness = Witness(store, tmp_path / "log", fatal_read=2.5 * len(store))
    with parallel_config(backend="dask"):
        ubm = gmm.train_ubm(witness, 4, n_iter=4, rng=0, n_jobs=-1)
    assert (tmp_path / "killed").exists()
    assert_allclose(ubm.means, gmm.train_ubm(store, 4, n_iter=4, rng=0).means, atol=1e-6)
    # The client reads one recording, once, to place the first Gaussian.
    assert witness.readers().count(os.getpid()) == 1
