"""The association scan beside a loop over R's coxph.fit, and risk-factor discovery at the size of its paper."""

import numpy as np
from bench import CORES, compare, dense, for_r, pansurv, peer, require, simulated


def association_scan():
    """R fits a sample of the pairs on one core, and is credited with that pace for all, perfectly spread."""
    features, outcomes, every = 1000, 100, 50
    keys = f"features = {features + 2}\ndiseases = {outcomes}\nmissing = 0\none_sex = 0\nrarest = 0.002"
    cohort = simulated("scan", 50_000, keys)
    study = f"cohort = {cohort}\n[scan.s]\nexclude = age male\noutcomes = disease_*\nadjust = age male"
    run = pansurv("run", "association_scan", study)

    x, age, exits, events = dense(cohort)
    some, few = np.arange(0, features, every), np.arange(0, outcomes, 10)
    table = for_r("scan", x[:, :2], x[:, 2 + some], age, exits[:, few], events[:, few])
    (seconds, *found), memory = peer("scan.R", table, len(few))
    theirs = np.reshape(found, (len(few), len(some), 2, 2)).T
    ours = np.array(
        [
            [run.read("scans/s.h5", f"{kind}/{name}")[np.ix_(some, few)] for kind in ("crude", "adjusted")]
            for name in ("coefficient", "standard_error")
        ]
    )
    gap = np.abs((ours - theirs) / theirs[1]).max()
    agreement = require(gap < 1e-4, f"coefficients and their errors within {gap:.0e} standard errors")
    whole = seconds * features * outcomes / (len(some) * len(few)) / CORES
    compare("scan against coxph.fit", run.seconds, whole, "s", 50, (run.megabytes, memory), agreement)


DISCOVERY = """
[split]
fractions = 0.6 0.2 0.2
[model.gbdt]
type = boosted_trees
outcomes = disease_1
select = shap
rounds = 40
learning_rate = 0.3
[model.refit]
like = gbdt
features = gbdt:selected
select = none
[scan.confirm]
features = gbdt:selected
outcomes = disease_1
adjust = age male centre
nonlinear = yes
interactions = unconfirmed
[discovery]
learning_curve = gbdt refit
shares = 0.1 0.3
stability = gbdt
resamples = 2
sizes = 10 20
"""
WIDE = (
    "numbers = markers=198\ndiagnoses = history=11439\nmissing = 0.03\ndiseases = 1\nrarest = 0.03\ncommonest = 0.03\n"
    "one_sex = 0\npathways = 1\ncausal = 10"
)


def wide_discovery():
    run = pansurv("explain", "wide_discovery", f"cohort = {simulated('wide', 500_000, WIDE)}\n{DISCOVERY}")
    selected = run.read("models/gbdt.h5", "selected").sum()
    print(
        f"discovery on 500,000 x 11,639: {run.seconds:.0f} s, peak {run.megabytes:,.0f} MB; {selected} selected"
    )


def sparse_scan():
    study = f"cohort = {simulated('wide', 500_000, WIDE)}\n[scan.s]\noutcomes = disease_1\nadjust = age male"
    run = pansurv("run", "sparse_scan", study)
    print(f"scan of 500,000 x 11,639: {run.seconds:.1f} s, peak {run.megabytes:,.0f} MB")


BENCHMARKS = [association_scan]
FULL_SIZE = [wide_discovery, sparse_scan]
