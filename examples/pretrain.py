"""Make the back end of pipeline.pretrained again, or one like it for another network.

    python pretrain.py NETWORK.onnx OUT.npz --sounds FOLDER CORPUS...

Each corpus is a table with the columns speaker, session, gender and path, separated by tabs. An id
such as de_s001 gives a speaker's language. A gender may be empty. The folder has sounds that are
no speech. The manual's page on the pretrained system lists the corpora that it was trained on.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from voxlr import embeddings, io, pipeline, transforms

# So that no corpus outweighs the others, each gives its speakers until it has so many recordings.
MOST_RECORDINGS = 400
# The benchmarks test on these parts of LibriSpeech.
RESERVED = "dev-clean/", "test-other/"


def read(manifest: Path) -> pd.DataFrame:
    """A sample of one corpus. Speakers with several sessions come first, and give the most."""
    table = pd.read_csv(manifest, sep="\t", dtype=str, keep_default_na=False)
    table = table[~table.path.str.startswith(RESERVED)].sample(frac=1, random_state=0)
    table = table.groupby(["speaker", "session"]).head(4)
    table["sessions"] = table.groupby("speaker").session.transform("nunique")
    table["order"] = pd.factorize(table.speaker)[0]
    table = table.sort_values(["sessions", "order"], ascending=[False, True], kind="stable")
    name, languages = manifest.parent.name, table.speaker.str.extract(r"^(.+)_")[0].fillna("")
    return table.assign(
        corpus=name,
        population=f"{name}/" + languages,
        speaker=f"{name}/" + table.speaker,
        path=[str(manifest.parent / path) for path in table.path],
    ).head(MOST_RECORDINGS)


def with_genders(table: pd.DataFrame, network: embeddings.Network) -> pd.DataFrame:
    """A gender that a corpus lacks is model-labelled, from the voices of those that it has."""
    speakers = table.drop_duplicates("speaker").set_index("speaker")
    vectors = transforms.length_normalize(embeddings.embed(network, speakers.path, n_jobs=-1))
    is_known = (speakers.gender != "").to_numpy()
    model = LogisticRegression(C=10).fit(vectors[is_known], speakers.gender[is_known])
    genders = speakers.gender.where(is_known, model.predict(vectors))
    return table.assign(gender=table.speaker.map(genders))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("network")
    parser.add_argument("out")
    parser.add_argument("corpora", nargs="+", type=Path)
    parser.add_argument("--sounds", required=True)
    options = parser.parse_args()

    network = embeddings.load_network(options.network)
    table = with_genders(pd.concat(map(read, options.corpora), ignore_index=True), network)
    system = pipeline.train(
        table.path,
        table.speaker,
        sessions=table.session,
        genders=table.gender,
        populations=table.population,
        sounds=io.AudioFolder(options.sounds),
        encoder=network,
        calibration_share=0.1,
        n_jobs=-1,
        progress=True,
    )
    # The file names no folder of this machine.
    io.save(options.out, system.with_network(replace(network, path=Path(network.path).name)))
    print(system)
    print(
        table.groupby("corpus").agg(speakers=("speaker", "nunique"), recordings=("path", np.size))
    )


if __name__ == "__main__":
    main()
