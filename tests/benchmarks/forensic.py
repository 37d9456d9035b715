"""`forensic.validate` with the pretrained system: clean speech against its copy by telephone."""

import tempfile
import warnings
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd

from tests.benchmarks.conditions import TELEPHONE, steps
from tests.benchmarks.corpora import BOOKS, manifests
from tests.benchmarks.measure import markdown
from tests.benchmarks.real_life import real
from tests.benchmarks.systems import campplus, librispeech, neural, remembering_embeddings
from tests.conversations import conversation
from voxlr import calibration, degrade, forensic, io, metrics, pipeline
from voxlr.forensic._likeness import LEAST_CHANCE, Likeness

# The measure of mismatch was chosen on the books and the first four.
CORPORA = "an4", "cv_en", "cv_west_europe", "learners", "commands", "voxforge"


def population():
    """Two utterances from each of two chapters, of the 88 dev and test speakers who have two."""
    corpus = librispeech()
    corpus = corpus.select(corpus.subsets != "train-clean-100")
    chapters = (
        np.unique(corpus.sessions[corpus.speakers == x]) for x in np.unique(corpus.speakers)
    )
    kept = [chapter for own in chapters if len(own) > 1 for chapter in own[:2]]
    corpus = corpus.select([row for x in kept for row in np.flatnonzero(corpus.sessions == x)[:2]])
    clean = [(signal[: 4 * rate], rate) for signal, rate in corpus.audio]
    return corpus, clean, list(degrade.apply(clean, TELEPHONE))


def validated(system, corpus, clean, phoned, speakers):
    rows = np.flatnonzero(np.isin(corpus.speakers, speakers))
    audio, twice = [side[row] for side in (clean, phoned) for row in rows], np.tile(rows, 2)
    labels = {"sessions": corpus.sessions[twice], "genders": corpus.genders[twice]}
    is_questioned = np.repeat([False, True], len(rows))
    return audio, forensic.validate(system, audio, corpus.speakers[twice], is_questioned, **labels)


def against_its_own_score(system, corpus, clean, phoned, n_speakers, n_draws=3):
    """The mean over draws of the speakers, and the least gain of any draw."""
    rng, costs = np.random.default_rng(0), []
    for _ in range(n_draws):
        speakers = rng.choice(np.unique(corpus.speakers), n_speakers, replace=False)
        audio, found = validated(system, corpus, clean, phoned, speakers)
        scores = system.score(system.enrol(audio), audio, trials=found.trials)
        people = found.model_speakers, found.test_speakers
        plain = calibration.cross_validate(scores, found.labels, *people)
        costs.append([metrics.cllr(llrs, found.labels) for llrs in (plain, found.llrs)])
    (plain, ours), gains = np.mean(costs, axis=0), 1 - np.divide(*np.transpose(costs)[::-1])
    row = {"Speakers": n_speakers, "Its own score": f"{plain:.2f}", "validate": f"{ours:.2f}"}
    return row | {"Gain": f"{1 - ours / plain:.0%}", "Least gain": f"{gains.min():.0%}"}


def in_a_call(system, clean, row, other):
    """The voice that `diarize` finds where this row's speaker talks, in 12 s with a stranger."""
    rate, rng = clean[row][1], np.random.default_rng(row)
    voices = {at: np.r_[clean[at][0], clean[at + 1][0]] for at in (row, other)}
    signal, truth = conversation(voices, rate, rng, seconds=12, turn=(1.5, 3))
    call = TELEPHONE(signal, rate, rng=rng), rate
    turns, own = system.diarize(call, n_speakers=2), truth[truth.speaker == row]
    starts = np.maximum.outer(turns.start.values, own.start.values)
    stops = np.minimum.outer(turns.stop.values, own.stop.values)
    shared = pd.Series((stops - starts).clip(0).sum(axis=1)).groupby(turns.speaker).sum()
    return call, turns[turns.speaker == shared.idxmax()]


def cases(system, corpus, clean, phoned):
    """Cases of speakers that a validation of 20 never saw, in its conditions and out of them."""
    speakers = np.random.default_rng(0).choice(np.unique(corpus.speakers), 20, replace=False)
    validation = validated(system, corpus, clean, phoned, speakers)[1]
    # Each speaker's first utterance, against one of the other chapter and one of a stranger.
    firsts = np.flatnonzero(~np.isin(corpus.speakers, speakers))[::4]
    firsts = firsts[corpus.genders[firsts].argsort(kind="stable")]
    pairs = [
        (a, b + 2) for a, other in zip(firsts, np.roll(firsts, 1), strict=True) for b in (a, other)
    ]
    labels = np.array([corpus.speakers[a] == corpus.speakers[b] for a, b in pairs])

    def row(name, known, questioned, pairs, labels):
        llrs = [validation.compare(known[a], questioned[b]).llr for a, b in pairs]
        given = pd.Series(llrs, dtype=float)
        cost = f"{metrics.cllr(given.fillna(0), labels):.2f}" if labels.any() else ""
        wrong = np.mean(given[~labels] > np.log(10))
        found = {"Cases": len(pairs), "No LR": f"{given.isna().mean():.0%}", "Cllr": cost}
        return {"Recordings": name} | found | {"Strangers over LR 10": f"{wrong:.0%}"}

    yield row("As validated", clean, phoned, pairs, labels)
    some = pairs[::4] + pairs[1::4], np.r_[labels[::4], labels[1::4]]
    calls = {b: in_a_call(system, clean, b, (b + 40) % len(clean)) for _, b in some[0]}
    yield row("One diarised voice of a simulated call", clean, calls, *some)
    yield row("The sides swapped", phoned, clean, *some)
    yield row("Both by telephone", phoned, phoned, *some)
    yield row("1 s by telephone", clean, [(x[rate : 2 * rate], rate) for x, rate in phoned], *some)
    for name in "Under 2 kHz", "Clipped", "A real room", "Real rain at 10 dB":
        worse = degrade.apply(clean, steps()[name])
        yield row(f"{name}, on both sides", worse, degrade.apply(worse, TELEPHONE), *some)

    table = pd.read_csv(real("learners/manifest.tsv"), sep="\t", dtype=str)
    paths = table.drop_duplicates("speaker").sort_values("gender", kind="stable").path
    learners = [io.read_audio(real(f"learners/{path}"), sample_rate=8000) for path in paths]
    strangers = [(index, index + 1) for index in range(len(learners) - 1)]
    phoned = degrade.apply(learners, TELEPHONE)
    yield row("Another population", learners, phoned, strangers, np.zeros(len(strangers), bool))


def two_each(name):
    """The speakers and the audio of two recordings each, of up to 84 speakers."""
    if name == BOOKS:
        corpus, clean, _ = population()
        return corpus.speakers[::2], clean[::2]
    (path,) = (path for path in manifests() if path.parent.name == name)
    table = pd.read_csv(path, sep="\t", dtype=str)
    table = table[table.groupby("speaker").path.transform("size") > 1].groupby("speaker").head(2)
    table = table[table.speaker.isin(table.speaker.unique()[:84])]
    return table.speaker.to_numpy(), [io.read_audio(path.parent / file) for file in table.path]


def refusals(system, name, n_draws=6):
    """The share of other speakers' cases in a validation's own conditions that it refuses."""
    speakers, clean = two_each(name)
    audio = [*clean, *degrade.apply(clean, TELEPHONE)]
    found = pipeline.Examined.of(system, audio, "recordings", must_read=True)
    speakers, is_phoned = (
        np.tile(speakers, 2)[found.rows.recordings],
        found.rows.recordings >= len(clean),
    )
    rng, row = np.random.default_rng(0), {"Corpus": name}
    for count in 10, 20, 50:
        accepted = []
        for _ in range(n_draws):
            is_own = np.isin(speakers, rng.choice(np.unique(speakers), count, replace=False))
            items = {kind: x[is_own] for kind, x in found.items.items()}
            own = pipeline.Examined(system, found.measures[is_own], items)
            owners, share = np.unique(speakers[is_own], return_inverse=True)[1], 1
            for is_member in ~is_phoned, is_phoned:
                likeness = Likeness.of(own, is_member[is_own], owners, owners % 20)
                others = np.flatnonzero(is_member & ~is_own)
                share *= np.mean([likeness.chance(found, at) >= LEAST_CHANCE for at in others])
            accepted.append(share)
        row[f"{count} speakers"] = f"{1 - np.mean(accepted):.1%}"
    return row


def remedies(system, name, n_cases=2):
    """Refused cases, tried again under a validation with the chain that the refusal names."""
    speakers, clean = two_each(name)
    made, results = {}, []

    def validation(step):
        if step not in made:
            audio = [*clean[:40], *degrade.apply(clean[:40], step)]
            made[step] = forensic.validate(
                system, audio, np.tile(speakers[:40], 2), np.arange(80) >= 40
            )
        return made[step]

    names = (
        "Clean",
        "Under 2 kHz",
        "Clipped",
        "Hum at 15 dB",
        "Real rain at 10 dB",
        "500 to 1,200 Hz",
    )
    changes = [steps()[name] for name in names]
    changes.append(degrade.chain(steps()["Real rain at 10 dB"], TELEPHONE))
    for row, step in zip(range(40, len(clean), 2), changes * n_cases, strict=False):
        questioned = step(*clean[row + 1]), clean[row + 1][1]
        remedy = validation(TELEPHONE).compare(clean[row], questioned).questioned[0].remedy
        if remedy is not None:
            results.append(
                [validation(remedy).compare(clean[at], questioned).llr for at in (row, row + 2)]
            )
    llrs = pd.DataFrame(results, dtype=float)
    cost = metrics.cllr(llrs.fillna(0).to_numpy().ravel(), [True, False] * len(llrs))
    counts = {
        "Cases": len(changes) * n_cases,
        "Refused": len(llrs),
        "Then accepted": int(llrs[0].count()),
    }
    return {"Corpus": name} | counts | {"Cllr": f"{cost:.2f}"}


def speed(system):
    """With the most recordings that a validation takes: 1,000 of 2 s, and their copies."""
    corpus = librispeech()
    corpus = corpus.select(np.arange(1002))
    clean = [(signal[: 2 * rate], rate) for signal, rate in corpus.audio]
    phoned, times = list(degrade.apply(clean, TELEPHONE)), [process_time()]
    speakers, is_questioned = np.tile(corpus.speakers[2:], 2), np.arange(2000) >= 1000
    validation = forensic.validate(system, clean[2:] + phoned[2:], speakers, is_questioned)
    with tempfile.TemporaryDirectory() as folder:
        io.save(path := Path(folder, "validation.npz"), validation)
        times.append(process_time())
        validation, size = io.load(path), path.stat().st_size
    times.append(process_time())
    assert validation.compare(clean[0], phoned[1]).llr is not None
    seconds = np.diff([*times, process_time()]).round(2)
    return dict(zip(("Validate, s", "Load, s", "A case, s"), seconds, strict=True)) | {
        "MB": size >> 20
    }


def main():
    system, audio = pipeline.pretrained(network=campplus(), detector=neural()), population()
    with warnings.catch_warnings(action="ignore"):
        print(markdown([speed(system)]))
        with remembering_embeddings():
            print(f"\n{markdown([against_its_own_score(system, *audio, 20)])}")
            print(f"\n{markdown(list(cases(system, *audio)))}")
            print(f"\n{markdown([refusals(system, name) for name in (BOOKS, *CORPORA)])}")
            print(f"\n{markdown([remedies(system, name) for name in (BOOKS, 'voxforge')])}")
