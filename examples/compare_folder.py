"""Find the recordings in a folder that are likeliest to be of one speaker. It needs no labels.

    python compare_folder.py FOLDER
    python compare_folder.py FOLDER --network another.onnx

The folder may hold any mix of formats, rates and channels, with silence and other sounds among the
speech. By default the pretrained system is adapted to them. Another network is calibrated on them,
which needs a few hundred recordings in which speakers recur. It needs voxlr[onnx,av].
"""

import argparse
import warnings
from pathlib import Path

import numpy as np

from voxlr import embeddings, io, pipeline

SHOWN, BLOCK = 10, 1000


def likeliest(system: pipeline.System, store: io.EmbeddingStore) -> io.Trials:
    """For each recording, the other file with the highest LLR."""
    others, llrs = [], []
    for start in range(0, len(store), BLOCK):
        part = store[start : start + BLOCK]
        block = system.llrs(system.enrol(part), store)
        block[part.kept[:, None] == store.kept] = -np.inf
        others += block.argmax(axis=1).tolist()
        llrs += block.max(axis=1).tolist()
    return io.Trials(store.ids, store.ids[others], np.array(llrs))


def run(options: argparse.Namespace) -> None:
    folder, known = (
        io.AudioFolder(options.folder),
        None if options.network else pipeline.pretrained(),
    )
    network = (
        known.network if known else embeddings.load_network(options.network, preset=options.preset)
    )
    work = {"n_jobs": options.jobs, "progress": True}
    with warnings.catch_warnings(record=True) as caught:
        store = io.store_embeddings(folder, options.output / "embeddings", network, **work)
        system = known.adapt(store) if known else pipeline.train(store, **work)
        best = likeliest(system, store)
    io.save(options.output / "system.npz", system)
    io.write_scores(options.output / "likeliest.csv", best)

    print(f"{len(folder):,} files gave {len(store):,} voices. {system}")
    for message in dict.fromkeys(str(item.message) for item in caught):
        print(f"Warning: {message}")
    print("\nThe likeliest pairs, and their log-likelihood ratios")
    order = np.argsort(-best.scores)
    pairs = {tuple(sorted((best.models[row], best.tests[row]))): best.scores[row] for row in order}
    for (first, second), llr in list(pairs.items())[:SHOWN]:
        print(f"{llr:+6.1f}  {first}  {second}")
    print(f"Saved the system, and each recording's likeliest match, in {options.output}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder")
    parser.add_argument("--network", help="an ONNX file, or its address on the hub")
    parser.add_argument("--preset", help="its maker, if the file does not say: see load_network")
    parser.add_argument("--output", type=Path, default=Path("voxlr-output"))
    parser.add_argument("--jobs", type=int, default=-1, help="by default, every core")
    try:
        run(parser.parse_args())
    except (ImportError, OSError, ValueError) as error:
        parser.exit(1, f"error: {error}\n")


if __name__ == "__main__":
    main()
