#!/usr/bin/env bash
# Installs what is missing, builds, and runs the unit tests on 1, 2 and 3 ranks and then the study tests.
#
#   tests/run.sh [pytest options]
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/../jobs/local/common.sh"

"$root/jobs/local/setup.sh" --tests
python=$(python_with "${test_modules[@]}") || die "No python3 here has all of: ${test_modules[*]}"
cd "$root"
reports=("$build/unit.xml" "$build/studies.xml")
rm -f "${reports[@]}"
status=0
allow_local_mpirun
ctest --test-dir "$build" --output-on-failure --no-tests=error --output-junit "${reports[0]}" || status=1
PANSURV=$build/pansurv "$python" -m pytest --junitxml="${reports[1]}" "$@" || status=1

"$python" - "${reports[@]}" <<'PYTHON'
import sys
from xml.etree import ElementTree

cases = [{part.tag for part in case} for file in sys.argv[1:] for case in ElementTree.parse(file).iter("testcase")]
failed = sum(bool(case & {"failure", "error"}) for case in cases)
skipped = sum("skipped" in case for case in cases)
print(f"{len(cases) - failed - skipped} passed, {failed} failed, {skipped} skipped")
PYTHON
exit $status
