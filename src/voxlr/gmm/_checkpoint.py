"""The state of UBM training on disk, so that an interrupted run loses no finished iteration."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from voxlr._files import PathLike, atomic_write, read_npz
from voxlr._validation import Array
from voxlr.gmm._model import GMM

_VERSION = 1


@dataclass(frozen=True)
class Progress:
    """The model after `n_done` iterations, and the seed of its splits."""

    gmm: GMM
    n_done: int
    seed: int


@dataclass(frozen=True)
class Checkpoint:
    """A file for one training job, which its `settings` and a `summary` of its data identify."""

    path: PathLike
    settings: str
    summary: Array

    def write(self, state: Progress) -> None:
        """Replace the file, atomically."""
        with atomic_write(self.path) as file:
            np.savez(
                file,
                checkpoint_version=_VERSION,
                settings=self.settings,
                summary=self.summary,
                n_done=state.n_done,
                seed=state.seed,
                weights=state.gmm.weights,
                means=state.gmm.means,
                variances=state.gmm.variances,
            )

    def read(self) -> Progress | None:
        """The saved state, or None if there is no file yet."""
        if not Path(self.path).exists():
            return None
        try:
            saved = read_npz(self.path)
            version, settings = saved["checkpoint_version"], str(saved["settings"])
            summary = saved["summary"]
            gmm = GMM(saved["weights"], saved["means"], saved["variances"])
            state = Progress(gmm, int(saved["n_done"]), int(saved["seed"]))
        except (KeyError, ValueError) as error:
            raise ValueError(f"{self.path} is not a UBM checkpoint; name another file") from error
        if version > _VERSION:
            raise ValueError(f"{self.path} comes from a newer voxlr; upgrade to resume it")
        if settings != self.settings:
            raise ValueError(
                f"{self.path} was made with {settings}, not {self.settings}; "
                "restore those settings or name another file"
            )
        if summary.shape != self.summary.shape or not np.allclose(
            summary, self.summary, 1e-6, 1e-6
        ):
            raise ValueError(
                f"{self.path} was made from other recordings; give the same or name another file"
            )
        return state
