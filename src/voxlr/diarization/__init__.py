"""Who speaks when in a recording, and who recurs among recordings.

`spans` is (N, 2), starts and stops in seconds. LLRs are in the natural log. Speakers and clusters
are numbered from 0, in order of first appearance. `voxlr.pipeline.System` has the same jobs for
recordings in any form.
"""

from __future__ import annotations

from voxlr.diarization._clusters import cluster
from voxlr.diarization._speakers import find_speakers
from voxlr.diarization._voices import find_voices
from voxlr.diarization._words import assign

__all__ = ["assign", "cluster", "find_speakers", "find_voices"]
