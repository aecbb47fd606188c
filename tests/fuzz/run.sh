#!/bin/bash
# Fuzzes the import under the address and undefined-behaviour sanitizers: tests/fuzz/run.sh [SECONDS]
# Needs clang with its runtime and OpenMP (Debian: clang libclang-rt-dev libomp-dev).
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
build=${PANSURV_BUILD:-$root/build}/fuzz

cmake -S "$root" -B "$build" -DCMAKE_C_COMPILER=clang -DCMAKE_CXX_COMPILER=clang++ -DCMAKE_BUILD_TYPE=Fuzz \
  -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0 \
  -DCMAKE_CXX_FLAGS="-O1 -gline-tables-only -D_GLIBCXX_ASSERTIONS -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all"
cmake --build "$build" --target import_fuzz
mkdir -p "$build/corpus"
# Open MPI keeps memory until the process ends.
ASAN_OPTIONS=detect_leaks=0 "$build/import_fuzz" -max_total_time="${1:-300}" -max_len=4096 -timeout=30 -close_fd_mask=1 \
  -artifact_prefix="$build/" "$build/corpus" "$root/tests/fuzz/seeds"
