import os
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
os.environ.setdefault("MPLBACKEND", "Agg")
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_OFFLINE"] = "1"


@pytest.fixture(scope="session")
def data():
    """The folder of real speech, scores and sample files."""
    if "VOXLR_TEST_DATA" not in os.environ:
        pytest.skip("VOXLR_TEST_DATA is not set")
    folder = Path(os.environ["VOXLR_TEST_DATA"]).resolve()
    if not folder.is_dir():
        pytest.fail(f"VOXLR_TEST_DATA names {folder}, which does not exist")
    return folder


@pytest.fixture(scope="session", autouse=True)
def stand_in_detector(tmp_path_factory):
    """No test downloads the neural detector. Those that need the real one ask for `detector`."""
    if find_spec("onnx") is None:  # The newest Python may have no wheel of it yet.
        return
    from tests.tiny_network import write_detector

    path = write_detector(tmp_path_factory.mktemp("detector") / "detector.onnx")
    os.environ["VOXLR_DETECTOR"] = str(path)


@pytest.fixture(scope="session")
def detector(data):
    from voxlr import speech

    return speech.load_detector(data / "embeddings/segmentation.onnx")


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A model hub on this machine, and an empty cache."""
    from tests.mock_hub import Hub

    with Hub() as server:
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        for name in "HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE", "HF_HUB_DISABLE_PROGRESS_BARS":
            monkeypatch.delenv(name, raising=False)
        yield server


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    """A folder that property-based tests share between their examples."""
    return tmp_path_factory.mktemp("scratch")
