"""The real score sets under VOXLR_TEST_DATA, read without voxlr."""

from functools import cache

import pandas as pd


def reference_rows(data):
    """One row for each set and column, with its published metrics."""
    return list(pd.read_csv(data / "scores" / "reference.tsv", sep="\t").to_dict("records"))


@cache
def read_set(data, name, column="score"):
    """Scores and boolean labels of one set, without its spoofing trials."""
    table = pd.read_csv(
        data / "scores" / f"{name}.tsv.gz",
        sep="\t",
        usecols=[column, "label"],
        float_precision="round_trip",
    )
    table = table[table.label != "spoof"]
    return table[column].to_numpy(float), (table.label == "target").to_numpy()
