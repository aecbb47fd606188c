"""Runs the benchmarks named on the command line; see run.sh."""

import sys

import accuracy
import against_peers
import associations
import attributions
import evaluation
import everything
import genetics
import gpu_training
import import_speed
import imputation
import network_costs
import omics_networks
import packages
import panel
import papers
import processors
import regressions
import report_speed
import scaling
import shared_trees
import sparse_histories
import time_varying
import trajectory

USUAL = (
    against_peers.BENCHMARKS
    + accuracy.BENCHMARKS
    + omics_networks.BENCHMARKS
    + attributions.BENCHMARKS
    + associations.BENCHMARKS
    + evaluation.BENCHMARKS
    + genetics.BENCHMARKS
    + import_speed.BENCHMARKS
    + papers.BENCHMARKS
    + regressions.BENCHMARKS
    + scaling.BENCHMARKS
    + time_varying.BENCHMARKS
    + shared_trees.BENCHMARKS
    + sparse_histories.BENCHMARKS
)
KNOWN = {
    benchmark.__name__: benchmark
    for benchmark in USUAL
    + associations.FULL_SIZE
    + evaluation.FULL_SIZE
    + everything.BENCHMARKS
    + gpu_training.BENCHMARKS
    + import_speed.FULL_SIZE
    + imputation.BENCHMARKS
    + network_costs.FULL_SIZE
    + omics_networks.FULL_SIZE
    + packages.BENCHMARKS
    + processors.BENCHMARKS
    + panel.BENCHMARKS
    + report_speed.FULL_SIZE
    + scaling.FULL_SIZE
    + time_varying.FULL_SIZE
    + shared_trees.FULL_SIZE
    + sparse_histories.FULL_SIZE
    + trajectory.BENCHMARKS
    + trajectory.FULL_SIZE
}

if __name__ == "__main__":
    if not set(sys.argv[1:]) <= set(KNOWN):
        sys.exit(f"benchmarks: {' '.join(KNOWN)}")
    for benchmark in [KNOWN[name] for name in sys.argv[1:]] or USUAL:
        benchmark()
