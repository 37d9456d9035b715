"""Files to arrays and objects, and back.

Readers trust no header: a damaged file gives a `ValueError` that names it. Nothing in a file is
ever run or unpickled. Writers replace a file only once the new one is whole.
"""

from __future__ import annotations

from voxlr._audio import read_audio
from voxlr._core import Trials
from voxlr.io._audio_sets import AudioFolder, audio_files
from voxlr.io._htk import read_htk, write_htk
from voxlr.io._kaldi._objects import read_ark, read_kaldi, read_kaldi_gmm, read_kaldi_plda
from voxlr.io._kaldi._scripts import KaldiData, read_kaldi_dir, read_scp
from voxlr.io._kaldi._writing import write_ark
from voxlr.io._lists._reading import read_trials
from voxlr.io._lists._writing import write_scores
from voxlr.io._saved._objects import load, save
from voxlr.io._stores._stores import (
    EmbeddingStore,
    FeatureStore,
    open_embeddings,
    open_features,
    store_embeddings,
    store_features,
)
from voxlr.io._turns._rttm import read_rttm, write_rttm
from voxlr.io._turns._uem import read_uem
from voxlr.io._turns._writing import write_turns

__all__ = [
    "AudioFolder",
    "EmbeddingStore",
    "FeatureStore",
    "KaldiData",
    "Trials",
    "audio_files",
    "load",
    "open_embeddings",
    "open_features",
    "read_ark",
    "read_audio",
    "read_htk",
    "read_kaldi",
    "read_kaldi_dir",
    "read_kaldi_gmm",
    "read_kaldi_plda",
    "read_rttm",
    "read_scp",
    "read_trials",
    "read_uem",
    "save",
    "store_embeddings",
    "store_features",
    "write_ark",
    "write_htk",
    "write_rttm",
    "write_scores",
    "write_turns",
]
