#!/usr/bin/env bash
# Installs what is missing and builds build/pansurv. PANSURV_BUILD names another build folder.
#
#   jobs/local/setup.sh [--tests] [CMake options, such as -DPANSURV_CPU=native]
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

packages=(g++ make cmake pkg-config libopenmpi-dev openmpi-bin libpetsc-real-dev libhdf5-openmpi-dev
  libeigen3-dev libdnnl-dev libboost-program-options-dev libfmt-dev libfast-float-dev
  libxxhash-dev libisal-dev zlib1g-dev libdeflate-dev libzstd-dev libsqlite3-dev libmuparser-dev libutf8proc-dev)
tests=OFF other_cpus=ON
if [[ ${1:-} == --tests ]]; then
  shift
  # The tests run only on this machine, and each further kind of processor costs a whole build.
  tests=ON other_cpus=OFF
  packages+=(libgtest-dev libgmock-dev librapidcheck-dev)
  python_with "${test_modules[@]}" >/dev/null || install_packages "${test_modules[@]/#/python3-}"
  python_with "${test_modules[@]}" pip setuptools wheel >/dev/null || install_packages git python3-{pip,setuptools,wheel}
  Rscript -e 'library(survival); library(cmprsk); library(glmnet); library(sandwich); library(hdf5r)' >/dev/null 2>&1 ||
    install_packages r-cran-survival r-cran-cmprsk r-cran-glmnet r-cran-sandwich r-cran-hdf5r
fi

# CMake is the judge of what is there, so that libraries from modules or conda count as well as Debian's.
configure() { cmake -S "$root" -B "$build" -DPANSURV_TESTS=$tests -DPANSURV_OTHER_CPUS=$other_cpus "$@" >"$build/configure.log" 2>&1; }
report() { grep -v '^-- ' "$build/configure.log" >&2; }
mkdir -p "$build"
if ! configure "$@"; then
  [[ -n $(missing_packages "${packages[@]}") ]] || { report; exit 1; }
  (install_packages "${packages[@]}") || { printf '\nCMake stopped at:\n' >&2; report; exit 1; }
  # The failed attempt may have remembered the wrong library, such as a serial HDF5.
  rm -f "$build/CMakeCache.txt"
  configure "$@" || { report; exit 1; }
fi
# The program needs no Python, so a cluster without it can still build.
python_with "${report_modules[@]}" >/dev/null || (install_packages "${report_modules[@]/#/python3-}") ||
  echo "Going on without them: only postprocess/report needs them." >&2
cmake --build "$build" --parallel "$(compiler_jobs)"
echo "Built $build/pansurv"
