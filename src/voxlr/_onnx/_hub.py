"""Files on the model hub, named as ``hf://owner/name[@revision]/path/in/it``.

They share huggingface_hub's cache and its variables. That library does not fetch them, since only a
setting for the whole process stops it from reporting on its caller.
"""

from __future__ import annotations

import hashlib
import os
import re
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from tqdm import tqdm

from voxlr._core import atomic_write
from voxlr._onnx._sessions import MAX_BYTES, digest_of

_HUB = "https://huggingface.co"
# No part may lead out of the cache's folder.
_PART = r"(?!\.\.?(?:/|$))[^/\\:]+"
_ADDRESS = re.compile(rf"hf://([\w.-]+/[\w.-]+)(?:@({_PART}))?/((?:{_PART}/)*{_PART})")
_COMMIT = re.compile(r"[0-9a-f]{40}")
_FIX = "give its path in place of the address"


class _Address(NamedTuple):
    repository: str
    revision: str
    name: str

    @classmethod
    def of(cls, text: str) -> _Address:
        if not (match := _ADDRESS.fullmatch(text)):
            raise ValueError(f"{text} names no file; write it as hf://owner/name/file.onnx")
        return cls(match[1], match[2] or "main", match[3])

    def link(self, hub: str) -> str:
        return f"{hub}/{self.repository}/resolve/{quote(self.revision)}/{quote(self.name)}"

    @property
    def folder(self) -> Path:
        home = os.getenv("HF_HOME") or f"{os.getenv('XDG_CACHE_HOME') or '~/.cache'}/huggingface"
        cache = os.getenv("HF_HUB_CACHE") or os.getenv("HUGGINGFACE_HUB_CACHE") or f"{home}/hub"
        name = f"models--{self.repository.replace('/', '--')}"
        return Path(os.path.expandvars(cache), name).expanduser().absolute()

    def file(self, commit: str) -> Path:
        return self.folder / "snapshots" / commit / self.name

    @property
    def commit(self) -> str:
        """The revision, or the commit at which the cache last saw that branch or tag."""
        reference = self.folder / "refs" / self.revision
        return reference.read_text().strip() if reference.is_file() else self.revision


def is_on_hub(source: object) -> bool:
    """Whether a model's source is an address, and not a path."""
    return isinstance(source, str) and source.startswith("hf://")


def pinned(source: str | os.PathLike[str]) -> str:
    """A source that names one file for good: an absolute path, or an address with its commit."""
    if not is_on_hub(source):
        return os.path.abspath(os.path.expanduser(source))
    local_path(str(source))
    address = _Address.of(str(source))
    return f"hf://{address.repository}@{address.commit}/{address.name}"


def named_by(variable: str) -> str | None:
    """The source that an environment variable names, if it is set."""
    if not (named := os.environ.get(variable)):
        return None
    if not is_on_hub(source := pinned(named)) and not os.path.isfile(source):
        raise FileNotFoundError(f"{variable} names {named}, which is no file; correct it")
    return source


def local_path(source: str, fix: str = _FIX, *, digest: str | None = None) -> str:
    """The file on this machine. One that the hub's cache lacks is downloaded into it.

    A source ``$NAME`` is the one that this environment variable names.
    With a `digest`, the cache's file has that SHA-256: another is fetched again, and never kept.
    `fix` says what to do with a file that had to be fetched by hand.
    """
    if source.startswith("$"):
        if (named := named_by(source[1:])) is None:
            raise FileNotFoundError(f"a network was found through {source[1:]}; set that again")
        source = named
    if not is_on_hub(source):
        return source
    address = _Address.of(source)
    path = address.file(address.commit)
    if path.is_file() and (digest is None or digest == digest_of(str(path))):
        return str(path)
    from http.client import HTTPException

    try:
        return str(_download(address, digest))
    except (OSError, HTTPException) as error:
        raise FileNotFoundError(
            f"{source} is {'damaged' if path.is_file() else 'not'} in the cache, and cannot be "
            f"downloaded ({error}); fetch {address.link(_HUB)} on a machine that can, and {fix}"
        ) from error


def _download(address: _Address, digest: str | None) -> Path:
    if _is_set("HF_HUB_OFFLINE") or _is_set("TRANSFORMERS_OFFLINE"):
        raise OSError("HF_HUB_OFFLINE or TRANSFORMERS_OFFLINE is set")
    response, commit = _get(address.link((os.getenv("HF_ENDPOINT") or _HUB).rstrip("/")))
    # A session reads the whole file into memory too.
    content, quiet = bytearray(), _is_set("HF_HUB_DISABLE_PROGRESS_BARS")
    bar = tqdm(desc=address.name, total=response.length, unit="B", unit_scale=True, disable=quiet)
    with response, bar:
        # A proxy's page of its own, such as a hotel's, names no commit.
        if not _COMMIT.fullmatch(commit):
            raise OSError("the answer is not the hub's")
        while block := response.read(1 << 16):
            content += block
            bar.update(len(block))
            if len(content) >= MAX_BYTES:
                raise OSError("it is over 2 GB, which no ONNX file is")
    if response.length:
        raise OSError(f"it broke off with {response.length:,} bytes to go")
    if digest not in (None, hashlib.sha256(content).hexdigest()):
        raise OSError("it is not the file that was published")
    is_branch = not _COMMIT.fullmatch(address.revision)
    _write(path := address.file(commit if is_branch else address.revision), content)
    if is_branch:
        _write(address.folder / "refs" / address.revision, commit.encode())
    return path


def _write(path: Path, content: bytes | bytearray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as file:
        file.write(content)


def _get(link: str) -> tuple[Any, str]:
    """The open response, and its commit, which the hub names as it redirects to a large file."""
    import ssl
    from urllib import request

    try:
        import certifi
    except ImportError as error:
        raise ImportError("downloads need certifi: pip install 'voxlr[onnx]'") from error
    commits = []

    class Noting(request.BaseHandler):
        def http_response(self, _: object, response: Any) -> Any:
            commits.extend(response.headers.get_all("X-Repo-Commit", []))
            return response

        https_response = http_response

    # Python's own installer for macOS gives it no authorities.
    context = ssl.create_default_context()
    context.load_verify_locations(os.getenv("REQUESTS_CA_BUNDLE") or certifi.where())
    opener = request.build_opener(Noting, request.HTTPSHandler(context=context))
    opener.addheaders = [("User-Agent", "voxlr")]
    timeout = float(os.getenv("HF_HUB_DOWNLOAD_TIMEOUT") or 30)
    response = opener.open(link, timeout=timeout)
    if not commits:  # The hub's own client looks only here, so a mirror need say it nowhere else.
        opener.open(request.Request(link, method="HEAD"), timeout=timeout).close()
    return response, next(iter(commits), "")


def _is_set(variable: str) -> bool:
    return os.getenv(variable, "").upper() in ("1", "ON", "YES", "TRUE")
