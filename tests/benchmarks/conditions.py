"""Cllr in each condition, on 4 s of LibriSpeech speakers that the system never saw."""

import warnings

import numpy as np

from tests.benchmarks.measure import markdown
from tests.benchmarks.real_life import real
from tests.benchmarks.systems import (
    IVECTORS,
    campplus,
    librispeech,
    neural,
    remembering_embeddings,
    trained,
)
from tests.other_channels import CHANNELS
from voxlr import datasets, degrade, io, metrics
from voxlr._audio import resample

TELEPHONE = degrade.chain(degrade.band(300, 3400), degrade.codec("gsm"))


def steps():
    rows = [line.split() for line in real("noises/classes.tsv").read_text().splitlines()]
    rain = real(f"noises/{next(path for path, kind in rows if kind == 'rain')}")
    return {
        "Clean": degrade.chain(),
        "Telephone band and GSM": TELEPHONE,
        "Under 2 kHz": degrade.band(0, 2000),
        "Clipped": degrade.clip(0.15),
        "Hum at 15 dB": degrade.hum(15),
        "A real room": degrade.room(real("rooms/MaesHowe.flac")),
        "Real rain at 10 dB": degrade.noise(10, source=rain),
        "A real room, then GSM": degrade.chain(
            degrade.room(real("rooms/TerrysTypingRoom.flac")), TELEPHONE
        ),
        "White noise at 0 dB": degrade.noise(0, source="white"),
        "Under 1 kHz": degrade.band(0, 1000),
        "Under 600 Hz": degrade.band(0, 600),
        "500 to 1,200 Hz": degrade.band(500, 1200),
    }


def fold(name):
    """Two utterances of each chapter, of the speakers who have several."""
    new = (corpus := librispeech()).select(corpus.subsets == name)
    rows = [
        row
        for session in np.unique(new.sessions)
        for row in np.flatnonzero(new.sessions == session)[:2]
    ]
    return new.select(
        [row for row in rows if len(set(new.sessions[new.speakers == new.speakers[row]])) > 1]
    )


def row(name, system, corpus, enrolments, tests=None, apart="sessions"):
    """Trials are within a gender, and across chapters."""
    units = vars(corpus)[apart]
    trials = np.nonzero((corpus.genders[:, None] == corpus.genders) & (units[:, None] != units))
    with warnings.catch_warnings(record=True, action="always") as caught:
        llrs = system.llrs(system.enrol(enrolments), tests or enrolments, trials=trials)
    doubts = [doubt for item in caught for doubt in getattr(item.message, "doubts", ())]
    faded = len({doubt.index for doubt in doubts if doubt.side == "test"}) / len(corpus)
    labels = corpus.speakers[trials[0]] == corpus.speakers[trials[1]]
    costs = {"Cllr": metrics.cllr(llrs, labels), "Minimum": metrics.min_cllr(llrs, labels)}
    return (
        {"Both sides": name}
        | {key: f"{cost:.2f}" for key, cost in costs.items()}
        | {"Faded": f"{faded:.0%}"}
    )


def in_conditions(system, name):
    new = fold(name)
    whole = list(new.audio)
    clean = [(signal[: 4 * rate], rate) for signal, rate in whole]
    for condition, step in steps().items():
        yield row(condition, system, new, list(degrade.apply(clean, step)))
    for speed in 1.25, 0.8:
        shifted = [(resample(x, round(rate * speed), rate), rate) for x, rate in clean]
        yield row(f"Played at {speed} times the speed", system, new, shifted)
    yield row("Clean, whole", system, new, whole)
    yield row("Clean, 1.5 s", system, new, [(signal[4000:16000], rate) for signal, rate in whole])
    yield row("Clean against telephone", system, new, clean, list(degrade.apply(clean, TELEPHONE)))
    for condition, channel in CHANNELS.items():
        yield row(condition, system, new, list(map(channel, clean)))


def in_another_population(system):
    """A third of the learners adapt the system, and the others test it."""
    learners = datasets.load_corpus(real("learners/manifest.tsv"))
    is_known = np.isin(learners.speakers, np.unique(learners.speakers)[::3])
    new, adapted = learners.select(~is_known), system.adapt(learners.select(is_known).audio)
    for name, each in ("Another population", system), ("The same, after adapt", adapted):
        yield row(name, each, new, list(new.audio), apart="ids")


def report(system):
    print(markdown(list(in_conditions(system, "dev-clean"))))
    print(f"\n{markdown(list(in_another_population(system)))}")
    sounds = io.AudioFolder(real("noises"))
    with warnings.catch_warnings(action="ignore"):
        llrs = system.llrs(system.enrol(sounds), sounds)[~np.eye(len(sounds), dtype=bool)]
    print(f"Pairs of sounds with an LLR over 1: {np.mean(llrs > 1):.2%}")


def gmm():
    report(trained(n_components=256))


def ivectors():
    report(trained(**IVECTORS))


def network():
    with remembering_embeddings():
        report(trained(encoder=campplus(), detector=neural()))
        report(trained(labelled=False, encoder=campplus(), detector=neural()))
