"""The example programs, copied out of the checkout and run as a user would."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile

from tests.tiny_network import write_network
from voxlr import datasets, io

EXAMPLES = Path(__file__).parents[1] / "examples"


def run(name, folder, *arguments):
    command = [sys.executable, shutil.copy(EXAMPLES / name, folder), *map(str, arguments)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def table(result, number):
    """The numbers in each row of the printed tables, by the row's name."""
    assert result.returncode == 0, result.stderr
    rows = (re.match(r"(\S.*?)  +([\d-].*)", line) for line in result.stdout.splitlines())
    return {row[1]: list(map(float, re.findall(number, row[2]))) for row in rows if row}


def test_verification_of_simulated_speech(tmp_path):
    result = run("verify_speakers.py", tmp_path, "--speakers", 48)
    eers = table(result, r"([\d.]+) /")
    assert "simulated speech" in result.stdout
    assert "3/3" in result.stderr
    assert eers["NAP-LR"][-1] < eers["LR"][-1] < 20
    assert eers["NAP-SVM"][-1] < eers["SVM"][-1] < 20
    assert eers["NAP-LR (the default)"][0] == eers["NAP-LR"][-1]
    assert (tmp_path / "voxlr-output/det.png").exists()


def test_the_first_papers_whole_tables(tmp_path):
    corpus = datasets.simulate(24, n_sessions=3, n_utterances=1, seconds=3)
    paths = [f"{name}.wav" for name in corpus.ids]
    for path, audio in zip(paths, corpus.audio, strict=True):
        soundfile.write(tmp_path / path, *audio)
    pd.DataFrame({"path": paths, "speaker": corpus.speakers}).to_csv(tmp_path / "all.csv")
    small = "--components", 8, "--rank", 5, "--jobs", 1
    eers = table(run("verify_speakers.py", tmp_path, "all.csv", "--full", *small), r"([\d.]+) /")
    rows = ["NAP-LR, feature", "NAP-LR, asymmetric", "fusion, LR + SVM", "NAP-LR + NAP-SVM"]
    assert all(eers[name][0] < eers["LR"][0] for name in rows)
    assert len({tuple(eers[name]) for name in ("NAP-LR", *rows[:2])}) == 3
    assert len(list(tmp_path.glob("voxlr-output/det_*.png"))) == 2


def test_verification_of_real_speech(data, tmp_path):
    folder = data / "librispeech-8k"
    manifest = pd.read_csv(folder / "manifest.tsv", sep="\t", dtype=str)
    women = manifest[(manifest.gender.str.lower() == "f") & manifest.path.str.match(".*other")]
    women = women.groupby("session").head(3)
    women.assign(path=[folder / path for path in women.path]).to_csv(tmp_path / "women.csv")
    small = "--components", 32, "--rank", 20, "--jobs", 1
    result = run("verify_speakers.py", tmp_path, "women.csv", *small)
    eers = table(result, r"([\d.]+) /")
    assert eers["NAP-LR"][-1] < eers["LR"][-1] < 20
    assert eers["NAP-SVM"][-1] < eers["SVM"][-1] < 20


def test_calibration_of_simulated_scores(tmp_path):
    result = run("calibrate_scores.py", tmp_path, "--shares", 1.5)
    cllrs = table(result, r"[\d.]+")
    assert "simulated scores" in result.stdout
    assert len(cllrs) == 4
    assert cllrs["unsupervised, 1.5 % targets"][-1] < cllrs["supervised, rho 0.5"][0] + 0.05
    assert len(list(tmp_path.glob("voxlr-output/bayes_error_*.png"))) == 3


@pytest.mark.parametrize("name", ["verify_speakers.py", "calibrate_scores.py"])
def test_a_wrong_path_gives_one_line(name, tmp_path):
    result = run(name, tmp_path, "nowhere")
    assert result.returncode == 1
    assert re.fullmatch(r"error: .*nowhere.*\n", result.stderr)


def test_pretraining_for_another_network(tmp_path):
    corpus, manifests = datasets.simulate(12, n_sessions=2, n_utterances=1, seconds=2), []
    table = pd.DataFrame({"speaker": corpus.speakers, "session": corpus.sessions})
    table = table.assign(
        gender=[*[""] * 2, *corpus.genders[2:]], path=table.index.map("{}.wav".format)
    )
    for name, rows in table.groupby(table.index // 12):
        (folder := tmp_path / f"corpus {name}").mkdir()
        for index, path in rows.path.items():
            soundfile.write(folder / path, *corpus.audio[index])
        manifests.append(folder / "manifest.tsv")
        rows.to_csv(manifests[-1], sep="\t")
    (tmp_path / "sounds").mkdir()
    soundfile.write(tmp_path / "sounds/tone.wav", np.sin(np.arange(16000)), 8000)
    network = write_network(tmp_path / "network.onnx")
    result = run("pretrain.py", tmp_path, network, "out.npz", "--sounds", "sounds", *manifests)
    assert result.returncode == 0, result.stderr
    system = io.load(tmp_path / "out.npz")
    assert (system.network.path, system.calibration.slope > 0) == ("network.onnx", True)


def test_a_folder_of_anything(tmp_path):
    (folder := tmp_path / "calls").mkdir()
    for index, (signal, rate) in enumerate(datasets.simulate(12, n_utterances=1, seconds=3).audio):
        channels = [np.pad(signal, index % 3 * rate)] * (1 + index % 2)
        name = f"{index // 4}-{index}.{'mp3' if index % 5 else 'wav'}"
        soundfile.write(folder / name, np.column_stack(channels), rate)
    soundfile.write(folder / "hiss.wav", np.random.default_rng(0).normal(0, 0.1, 16000), 8000)
    result = run("compare_folder.py", tmp_path, "calls", "--network", write_network(tmp_path / "n"))
    assert "49 files gave 48 voices" in result.stdout, result.stderr
    assert "hiss.wav: it holds no speech" in result.stdout
    best = io.read_trials(tmp_path / "voxlr-output/likeliest.csv")
    assert len(best.models) == 48
    assert not (best.models == best.tests).any()
