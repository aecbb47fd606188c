#!/usr/bin/env bash
# Makes the environment of environment.yml, with the newest libraries, and builds, tests and installs in it.
# Needs micromamba, and takes a full build. The environment is kept in build-conda, or in PANSURV_BUILD.
#
#   tests/install/conda.sh [pytest options]
set -euo pipefail
export PANSURV_BUILD=${PANSURV_BUILD:-$(dirname "${BASH_SOURCE[0]}")/../../build-conda}
source "$(dirname "${BASH_SOURCE[0]}")/../../jobs/local/common.sh"
PANSURV_BUILD=$build

command -v micromamba >/dev/null || die "micromamba is missing: put it on PATH."
environment=$build/environment
[[ -d $environment ]] && verb=install || verb=create
micromamba "$verb" -y -q -p "$environment" -f "$root/environment.yml"
inside() { micromamba run -p "$environment" "$@"; }

inside "$root/tests/run.sh" "$@"
inside cmake --install "$build" --prefix "$build/installed" >/dev/null
program=$build/installed/bin/pansurv
# Libraries of the system, if it has them too, must not have stood in for the environment's.
foreign=$(ldd "$program" | grep -E 'petsc|hdf5|dnnl|libmpi|boost|fmt' | grep -vF "$environment" || true)
[[ -z $foreign ]] || die "The program uses libraries from outside the environment:" "$foreign"
allow_local_mpirun
inside mpirun -n 2 "$program" run "$root/input/demo.ini" --simulate.participants=3000 --output="$build/results"
inside "$program-report" "$build/results"
"$program" --version
