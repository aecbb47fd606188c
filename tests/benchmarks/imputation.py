"""Nearest-neighbour imputation against scikit-learn, and the time and error of forest imputation."""

import csv

from bench import CORES, compare, pansurv, peer, require, simulated

MISSING = "diseases = 1\nrarest = 0.05\nmissing = 0.1\ncorrelation = 0.7\ngroups = omics"


def impute(name, cohort, fractions, keys):
    """The whole command, with the cheapest model there is after the imputation."""
    return pansurv(
        "fit",
        name,
        f"cohort = {cohort}\n[split]\nfractions = {fractions}\n[preprocess.omics]\nindicators = false\n{keys}\n"
        "[model.net]\ntype = deepsurv\nhidden =\nepochs = 1",
    )


def masked_error(run):
    with open(run.output / "tables" / "imputation.csv") as table:
        row = next(csv.DictReader(table))
    return (
        f"error on {row['masked_cells']} masked cells {float(row['error']):.3f} standard deviations, "
        f"the mean's {float(row['mean_or_mode_error']):.3f}"
    )


def neighbours():
    """scikit-learn gets every donor but few receivers; its time, linear in them, is scaled up."""
    people, receivers = 20_000, 300
    cohort = simulated("proteins", people, f"features = 2920\n{MISSING}")
    run = impute("neighbours", cohort, "0.99 0.01 0", "impute = neighbours")
    (seconds, error), megabytes = peer("neighbours.py", run.output, cohort, receivers, threads=CORES)
    agreement = require(error < 0.001, f"{error:.4%} of the compared cells differ")
    compare(
        f"neighbours, 20,000 x 2,920 (peer scaled from {receivers} receivers)",
        run.seconds,
        seconds * people / receivers,
        "s",
        5,
        (run.megabytes, megabytes),
        f"{agreement}; {masked_error(run)}",
    )


def forests():
    cohort = simulated("phenotypes", 50_000, f"features = 200\n{MISSING}")
    run = impute("forests", cohort, "0.98 0.02 0", "impute = forest")
    print(
        f"forests, 50,000 x 200: {run.seconds:.0f} s, peak {run.megabytes:,.0f} MB; {masked_error(run)}",
        flush=True,
    )


BENCHMARKS = [neighbours, forests]
