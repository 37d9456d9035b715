"""The README, the manual and the notebooks work as written."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import nbformat
import numpy as np
import pytest
import soundfile
from nbclient import NotebookClient

from tests.tiny_network import write_network
from voxlr import datasets

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [
    page
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    if b"```python" in page.read_bytes()
]


# With no real network at hand, a tiny one with a line takes the pretrained system's place.
STAND_IN = """
from voxlr import calibration, embeddings, pipeline
line = calibration.LogisticCalibration(30.0, -24.0, True)
plain = pipeline.from_network(embeddings.load_network("network.onnx"))
pipeline.pretrained = lambda: plain.with_calibration(line)
"""


def provide_for(code, folder, monkeypatch):
    """What a reader brings: a network, recordings and clips. It gives code to run first."""
    if '"network.onnx"' not in code and "pretrained()" not in code:
        return ""
    # This network is too weak to calibrate without labels, and the fit rightly says so.
    monkeypatch.setenv("PYTHONWARNINGS", "ignore:do not trust,ignore:this system's calibration")
    write_network(folder / "network.onnx")
    voices, first = datasets.simulate(3, n_utterances=1, seconds=6, rng=1).audio, STAND_IN
    voices = [[voices[4 * row + take][0] for take in (0, 1)] for row in range(3)]
    if "VOXLR_TEST_DATA" in os.environ and '"network.onnx"' not in code:
        data, first = Path(os.environ["VOXLR_TEST_DATA"]).resolve(), ""
        monkeypatch.setenv("VOXLR_NETWORK", str(data / "embeddings/campplus.onnx"))
        monkeypatch.setenv("VOXLR_DETECTOR", str(data / "embeddings/segmentation.onnx"))
        readers = (data.glob(f"librispeech-8k/*/{x}/*/*.flac") for x in (1462, 1272, 1673))
        voices = [[soundfile.read(x)[0][:48000] for x in sorted(own)[:2]] for own in readers]
    (ann, ann_2), (bob, bob_2), (cy, cy_2) = voices
    files = {"first": ann, "second": ann_2, "known/ann": ann, "known/bob": bob}
    files |= {"meetings/monday": np.r_[ann_2, cy, bob_2], "meetings/friday": np.r_[cy_2, bob_2]}
    if '"recordings"' in code:
        corpus = datasets.simulate(20, n_utterances=1, seconds=4)
        files |= {f"recordings/{index}": signal for index, (signal, _) in enumerate(corpus.audio)}
    for name, signal in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        soundfile.write(folder / f"{name}.wav", signal, 8000)
    words = [
        {"text": "Good morning.", "start": 0.5, "end": 3},
        {"text": "Hello.", "start": 8, "end": 9},
    ]
    (folder / "monday.json").write_text(json.dumps({"segments": words}))
    return first


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_a_page_runs_without_a_warning(page, tmp_path, monkeypatch):
    code = "\n".join(BLOCK.findall(page.read_text("utf-8"))).replace("second.m4a", "second.wav")
    (tmp_path / "page.py").write_text(provide_for(code, tmp_path, monkeypatch) + code, "utf-8")
    run = subprocess.run([sys.executable, "page.py"], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert "Warning" not in run.stderr


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_runs_and_draws(path, tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND")
    notebook = nbformat.read(path, as_version=4)
    code = "".join(cell.source for cell in notebook.cells if cell.cell_type == "code")
    notebook.cells.insert(0, nbformat.v4.new_code_cell(provide_for(code, tmp_path, monkeypatch)))
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert not any("Warning" in output.get("text", "") for output in outputs)


def test_the_manual_builds_without_a_warning(tmp_path):
    command = [sys.executable, "-m", "sphinx", "-W", "-q", ROOT / "docs", tmp_path]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert 'id="voxlr.pipeline.System.compare"' in (tmp_path / "api.html").read_text("utf-8")
