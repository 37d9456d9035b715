"""Run all benchmarks of speed and memory, or some: python -m tests.benchmarks [NAME...]"""

import os
import sys

from tests.benchmarks import (
    busy,
    conditions,
    evaluation,
    forensic,
    lists,
    pipelines,
    pretrained,
    real_life,
    scale,
    speed,
    systems,
    vectors,
    voices,
)

BENCHMARKS = {
    "peers": speed.main,
    "cores": scale.two_cores,
    "busy": busy.main,
    "disk": scale.em_from_disk,
    "sparse": scale.sparse_trials,
    "paper": scale.paper_size,
    "vectors": vectors.peers,
    "vector-memory": vectors.memory,
    "pipeline": pipelines.training_and_comparing,
    "s-norm": pipelines.adaptive_s_norm,
    "gmm-accuracy": systems.gmms,
    "ivector-accuracy": systems.ivectors,
    "network-accuracy": systems.networks,
    "conditions": conditions.gmm,
    "network-conditions": conditions.network,
    "ivector-conditions": conditions.ivectors,
    "pretrained-corpora": pretrained.left_out,
    "pretrained-books": pretrained.on_books,
    "pretrained-speed": pretrained.speed,
    "pretrained-meetings": pretrained.meetings,
    "listen": pretrained.listening,
    "people": pretrained.ten_thousand,
    "real-life": real_life.accuracy,
    "detection": real_life.speed,
    "voices": voices.network,
    "gmm-voices": voices.without_a_network,
    "meetings": voices.meetings,
    "compare": voices.comparing,
    "hours": voices.hours,
    "archive": voices.archive,
    "matrix": pipelines.large_matrix,
    "calibration": lists.calibration_fits,
    "cross-validation": evaluation.cross_validation,
    "forensic": forensic.main,
    "paired-test": evaluation.paired_test,
    "lists": lists.trial_lists,
}

if __name__ == "__main__":
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # The peers run onnxruntime too.
    if not set(sys.argv[1:]) <= set(BENCHMARKS):
        sys.exit(f"choose among: {' '.join(BENCHMARKS)}")
    for name in sys.argv[1:] or BENCHMARKS:
        BENCHMARKS[name]()
        print(flush=True)
