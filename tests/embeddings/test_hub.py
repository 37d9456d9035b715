import hashlib
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.mock_hub import COMMIT
from tests.tiny_network import write_network
from voxlr._onnx import local_path
from voxlr.embeddings import load_network

ADDRESS = f"hf://ann/voices@{COMMIT}/net.onnx"
DIGEST = hashlib.sha256(b"weights").hexdigest()


def cached(tmp_path):
    return [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]


def test_the_hub_is_asked_once_for_the_model_and_told_nothing(hub, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("HF_TOKEN", "mine")
    hub.content = write_network(tmp_path / "net.onnx").read_bytes()
    for _ in range(2):
        network = load_network("hf://ann/voices/onnx/net.onnx")
        assert network.path == f"hf://ann/voices@{COMMIT}/onnx/net.onnx"
    assert hub.asked == ["/ann/voices/resolve/main/onnx/net.onnx", "/content"]
    for headers in hub.headers:
        assert set(headers) == {"Host", "Accept-Encoding", "Connection", "User-Agent"}
        assert headers["User-Agent"] == "voxlr"
    assert "net.onnx: 100%" in capsys.readouterr().err

    os.unlink(local_path(network.path))
    network.check()
    assert hub.asked[2] == f"/ann/voices/resolve/{COMMIT}/onnx/net.onnx"


def test_huggingface_hub_finds_the_file_in_its_cache(hub, tmp_path):
    import huggingface_hub

    path, cache = local_path("hf://ann/voices@v2/in/net.onnx"), tmp_path / "cache"
    assert path == huggingface_hub.try_to_load_from_cache("ann/voices", "in/net.onnx", cache, "v2")
    assert not huggingface_hub.scan_cache_dir(cache).warnings


def test_a_mirror_may_name_the_commit_only_when_asked_for_the_head(hub):
    hub.naming = {"HEAD"}
    assert COMMIT in local_path("hf://ann/voices/net.onnx")


def test_a_cached_file_needs_no_client(hub):
    local_path(ADDRESS)
    code = (
        "import sys; from voxlr._onnx import local_path"
        f"; local_path({ADDRESS!r}, digest={DIGEST!r})"
        "; print(*{'huggingface_hub', 'urllib.request', 'certifi'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []
    assert len(hub.asked) == 2


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"n_lost": 93}, "broke off with 93 bytes"),
        ({"status": 404}, "404"),
        ({"commit": "../up"}, "not the hub's"),
        ({"content": b"others"}, "not the file that was published"),
    ],
)
def test_a_bad_download_gives_the_link_and_leaves_nothing(hub, tmp_path, fault, cause):
    vars(hub).update(fault)
    link = re.escape(f"https://huggingface.co/ann/voices/resolve/{COMMIT}/net.onnx")
    with pytest.raises(FileNotFoundError, match=f"{cause}.*fetch {link}.*and name it"):
        local_path(ADDRESS, "name it", digest=DIGEST)
    assert not cached(tmp_path)


def test_a_file_that_was_damaged_in_the_cache_is_fetched_again(hub):
    Path(local_path(ADDRESS, digest=DIGEST)).write_bytes(b"weighty")
    assert Path(local_path(ADDRESS, digest=DIGEST)).read_bytes() == b"weights"


def test_offline_or_without_the_extra_the_error_says_what_to_get(hub, monkeypatch):
    monkeypatch.setitem(sys.modules, "certifi", None)
    with pytest.raises(ImportError, match=re.escape("pip install 'voxlr[onnx]'")):
        local_path(ADDRESS)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(FileNotFoundError, match=r"OFFLINE.*ann/voices/resolve/main/net\.onnx"):
        load_network("hf://ann/voices/net.onnx")
    assert not hub.asked


@pytest.mark.parametrize("rest", ["", "/../net.onnx", "@../net.onnx", "//net.onnx", "/a/.."])
def test_an_address_must_name_a_file_in_its_repository(hub, rest):
    with pytest.raises(ValueError, match=r"hf://owner/name/file\.onnx"):
        load_network(f"hf://ann/voices{rest}")
