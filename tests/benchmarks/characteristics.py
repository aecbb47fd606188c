"""Bias, coverage, size and calibration of every model type and of scans, under every combination of conditions.

    python3 tests/benchmarks/characteristics.py [COPIES [KIND...]]

Each cell of the grid has COPIES rare and COPIES common diseases; types without intervals get an eighth of that. Each
type is judged over the whole grid, and over the cells that have each condition and each time scale. It needs no peers,
and ends with status 1 if a finding misses its target.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import pandas as pd

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "studies"))
from operating import CONDITIONS, GRID, KINDS, LEARNERS, Scenario, replicates, verdicts


def run_grid(copies, kinds):
    values = []
    for seed, scenario in enumerate(GRID, 1):
        print(scenario.name, file=sys.stderr, flush=True)
        for is_learner, count in ((False, copies), (True, max(2, copies // 8))):
            if some := [kind for kind in kinds if (kind in LEARNERS) == is_learner]:
                with tempfile.TemporaryDirectory() as folder:
                    values.append(replicates(Path(folder), replace(scenario, copies=count), some, seed))
    return pd.concat(values)


def weighted_coverage(copies):
    """Copies of a disease share their people's weights, so the grid's 16 weighted cohorts judge coverage only roughly."""
    values = []
    for seed in range(100, 180):
        scenario = Scenario(conditions=("weights", "missing")[: 1 + seed % 2], events=(300,), copies=copies)
        with tempfile.TemporaryDirectory() as folder:
            values.append(replicates(Path(folder), scenario, ["cox"], seed))
    covered = pd.concat(values).query("measure == 'coverage'").value
    print(
        f"Over 80 more cohorts with weights, {covered.mean():.1%} of cox's {len(covered)} intervals cover\n"
    )


def characteristics(values):
    parts = [values.assign(part="all")] + [
        values[values.scenario.str.contains(name)].assign(part=name)
        for name in ("followup", "age", *CONDITIONS)
    ]
    findings = verdicts(pd.concat(parts), ["part", "kind", "events"])
    overall = findings[findings.part == "all"].pivot_table("value", ["kind", "events"], "measure", sort=False)
    print(overall.round(3).to_string(na_rep=""))
    print("\nThe lowest and the highest, of any type under any one condition")
    print(findings.groupby("measure", sort=False).value.agg(["min", "max"]).round(3).to_string())
    missed = findings[~findings.holds]
    print(f"\n{len(missed)} of {len(findings)} findings missed their target")
    if len(missed):
        sys.exit(missed.to_string(index=False))


if __name__ == "__main__":
    chosen_copies, chosen_kinds = int(sys.argv[1]) if len(sys.argv) > 1 else 40, sys.argv[2:] or KINDS
    if "cox" in chosen_kinds:
        weighted_coverage(chosen_copies)
    characteristics(run_grid(chosen_copies, chosen_kinds))
