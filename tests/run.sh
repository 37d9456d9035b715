#!/usr/bin/env bash
# Set up a virtual environment, by default .venv, and run the tests. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."

venv=${VOXLR_VENV:-.venv}
[ -x "$venv/bin/python" ] || python3 -m venv "$venv"
"$venv/bin/python" -m pip install --quiet -e '.[test]'
# One test process for each core, so each gets one BLAS thread.
OMP_NUM_THREADS=1 "$venv/bin/python" -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal "$@"
