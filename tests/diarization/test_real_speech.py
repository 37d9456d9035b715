import numpy as np
import pandas as pd
import pytest

from tests.conversations import conversation
from voxlr import datasets, degrade, embeddings, io, metrics, pipeline, speech


@pytest.fixture(scope="module")
def system(data, detector):
    network = embeddings.load_network(data / "embeddings/campplus.onnx")
    return pipeline.from_network(network, detector=detector)


@pytest.fixture(scope="module")
def readers(data):
    corpus = datasets.load_corpus(data / "librispeech-8k")
    men = corpus.select((corpus.subsets == "dev-clean") & (corpus.genders == "m"))
    chapters = (men.sessions[men.speakers == name][0] for name in np.unique(men.speakers)[:2])
    return [np.concatenate([x for x, _ in men.select(men.sessions == s).audio]) for s in chapters]


def test_a_simulated_call_through_gsm(system, readers):
    signal, truth = conversation(dict(enumerate(readers)), 8000, np.random.default_rng(0))
    line = degrade.chain(degrade.band(300, 3400), degrade.codec("gsm"))
    turns = system.diarize((line(signal, 8000, rng=0), 8000))
    assert turns.speaker.nunique() == 2
    assert metrics.der(truth, turns, collar=0.25) < 0.1
    assert system.diarize((line(readers[0][:120000], 8000, rng=0), 8000)).speaker.nunique() == 1


@pytest.mark.parametrize("pause", [0, 12])
def test_one_change_is_suspected_wherever_it_falls(detector, readers, pause):
    tone = 1e-3 * np.random.default_rng(0).normal(size=pause * 8000)
    signal = np.r_[readers[0][:80000], tone, readers[1][:80000]]
    assert speech.segment(signal, 8000, detector=detector).has_several is not False


def test_a_meeting_with_overlap(system, data):
    truth = io.read_rttm(data / "real-life/meetings/speakers.rttm")
    truth = truth[truth.recording == "trn09"]
    turns = system.diarize(data / "real-life/meetings/trn09.flac")
    nobody_else = pd.DataFrame({"start": [0], "stop": [30], "speaker": [0]})
    assert (
        metrics.der(truth, turns, collar=0.25) < metrics.der(truth, nobody_else, collar=0.25) - 0.1
    )
