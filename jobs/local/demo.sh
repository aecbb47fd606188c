#!/usr/bin/env bash
# Installs what is missing, builds, runs the demo study on all cores, and writes its report.
#
#   jobs/local/demo.sh [--section.key=value ...]
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

"$root/jobs/local/setup.sh"
allow_local_mpirun
OMP_NUM_THREADS=1 mpirun -n "$cores" "$build/pansurv" run "$root/input/demo.ini" "$@" | tee "$build/demo.log"
"$root/postprocess/report" --title "A simulated biobank" -- "$(sed -n 's/^results: //p' "$build/demo.log")"
