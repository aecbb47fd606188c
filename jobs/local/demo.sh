#!/usr/bin/env bash
# Installs what is missing, builds, and runs the demo study on all cores.
#
#   jobs/local/demo.sh [--section.key=value ...]
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

"$root/jobs/local/setup.sh"
allow_local_mpirun
OMP_NUM_THREADS=1 mpirun -n "$cores" "$build/pansurv" run "$root/input/demo.ini" "$@"
