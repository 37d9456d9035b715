"""Cllr and warnings in each condition, on LibriSpeech speakers that the system never saw."""

import warnings

import numpy as np

from tests import damaged_speech as make
from tests.benchmarks.systems import campplus, librispeech, remembering_embeddings
from voxlr import metrics, pipeline


def conditions(voices):
    """For each name, what is done to the enrolments and to the tests. None is a whole chapter."""

    def noisy(snr, colour):
        return lambda x, rng: make.mixed(x, make.noise(len(x), colour, rng), snr)

    both = {
        "Whole": lambda x, rng: x,
        "2 s": lambda x, rng: make.cut(x, 2, rng),
        "1 s": lambda x, rng: make.cut(x, 1, rng),
        "White noise at 20 dB": noisy(20, 0),
        "Babble at 20 dB": lambda x, rng: make.mixed(x, make.babble(len(x), voices, rng), 20),
        "Hum at 20 dB": lambda x, rng: make.mixed(x, make.hum(len(x)), 20),
        "White noise at 10 dB": noisy(10, 0),
        "White noise at 0 dB": noisy(0, 0),
        "Clipped": lambda x, rng: make.clipped(x),
        "300 to 3,400 Hz": lambda x, rng: make.telephone(x),
        "Under 2,000 Hz": lambda x, rng: make.half_band(x),
        "After a ring tone": make.after_ring_tone,
    }
    return {name: (change, change) for name, change in both.items()} | {
        "A chapter against whole": (None, both["Whole"]),
        "A chapter against 2 s": (None, both["2 s"]),
        "Whole against noise at 20 dB": (both["Whole"], both["White noise at 20 dB"]),
    }


def trials_in(system, new, signals, changes, rng):
    """Models, tests, and the same-gender pairs from different chapters with their labels."""
    tests = [(changes[1](signal, rng), make.RATE) for signal in signals]
    if changes[0] is None:
        models = system.enrol(new.audio, new.sessions)
        rows = np.sort(np.unique(new.sessions, return_index=True)[1])
    else:
        same = changes[0] is changes[1]
        models = system.enrol(tests if same else [(changes[0](x, rng), make.RATE) for x in signals])
        rows = np.arange(len(new))
    is_trial = (new.genders[rows, None] == new.genders) & (new.sessions[rows, None] != new.sessions)
    return models, tests, np.nonzero(is_trial), (new.speakers[rows, None] == new.speakers)[is_trial]


def table(title, fold="test-other", names=None, **options):
    corpus = librispeech()
    known, new = (corpus.select((corpus.subsets == fold) == side) for side in (False, True))
    labelled = {"sessions": known.sessions, "genders": known.genders, "rng": 0}
    system = pipeline.train(known.audio, known.speakers, **labelled, **options)
    signals, rng = [signal for signal, _ in new.audio], np.random.default_rng(0)
    print(f"\n{title}, on {fold}\n\n| Both sides | Score alone | `llrs` | Minimum | Warned of |")
    for name, changes in conditions([x for x, _ in known.audio[::20]]).items():
        if names is not None and name not in names:
            continue
        with warnings.catch_warnings(action="ignore", category=pipeline.ConditionWarning):
            models, tests, trials, labels = trials_in(system, new, signals, changes, rng)
            scores = system.score(models, tests, trials=trials)
            llrs = system.llrs(models, tests, trials=trials)
        warned = len({doubt.index for doubt in system.doubts(tests)}) / len(tests)
        costs = [metrics.cllr(values, labels) for values in (system.calibration(scores), llrs)]
        costs.append(min(metrics.min_cllr(values, labels) for values in (scores, llrs)))
        print(f"| {name} | {' | '.join(f'{cost:.2f}' for cost in costs)} | {100 * warned:.0f} % |")


def gmm():
    table("NAP-LR with zt-norm, 256 components", n_components=256)


def network():
    names = (
        "Whole",
        "2 s",
        "1 s",
        "White noise at 20 dB",
        "Babble at 20 dB",
        "A chapter against 2 s",
    )
    with remembering_embeddings():
        table("CAM++ with centred cosine", names=names, encoder=campplus())
