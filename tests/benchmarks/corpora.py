"""Test recordings from the corpora in the folder that VOXLR_CORPORA names, and from the books."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from examples import pretrain
from tests.benchmarks.conditions import TELEPHONE
from voxlr import degrade, io, speech

BOOKS, NEVER_TRAINED = "librispeech-8k", "voxforge"


def manifests():
    books = Path(os.environ["VOXLR_TEST_DATA"]) / BOOKS / "manifest.tsv"
    return [*sorted(Path(os.environ["VOXLR_CORPORA"]).glob("*/manifest.tsv")), books]


def training_table(network):
    tables = [pretrain.read(path) for path in manifests() if path.parent.name != NEVER_TRAINED]
    return pretrain.with_genders(pd.concat(tables, ignore_index=True), network)


def trial_sets(table, most=150):
    """For each corpus, recordings of its largest groups of one language and gender."""
    (path,) = (path for path in manifests() if path.parent.name == NEVER_TRAINED)
    table = pd.concat([table, pretrain.read(path)], ignore_index=True)
    sizes = table.groupby(["population", "gender"]).speaker.transform("nunique").clip(upper=20)
    table = table.loc[(-sizes).sort_values(kind="stable").index]
    return {
        name: own.head(most * (2 if own.sessions.max() > 1 else 1))
        for name, own in table.groupby("corpus")
    }


def first_seconds(recording, seconds):
    """From where the speech starts."""
    signal, rate = recording
    start = round(rate * np.r_[speech.detect(signal, rate).ravel(), 0][0])
    return signal[start : start + round(seconds * rate)], rate


def in_condition(table, name):
    audio = [io.read_audio(path) for path in table.path]
    audio = [first_seconds(x, int(name[0]) if name[0].isdigit() else 6) for x in audio]
    return list(degrade.apply(audio, TELEPHONE)) if name == "telephone" else audio
