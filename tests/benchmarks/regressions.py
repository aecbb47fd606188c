"""The regressions beside their fastest peers, and what mtl_cox gains for rare diseases.

A peer fits some of the outcomes on one core, and is credited with the same pace for all, perfectly spread.
"""

import os

import numpy as np
from bench import CORES, NARROW, compare, dense, for_r, pansurv, peer, require, simulated

OUTCOMES = 9
# That of the tests: its XGBoost is the one that pansurv links, and the R beside it has cmprsk.
SYSTEM_PYTHON = os.environ.get("PANSURV_SYSTEM_PYTHON", "/usr/bin/python3")


def fitted(cohort, keys, fractions="1 0 0"):
    study = f"cohort = {cohort}\n[time]\nties = breslow\n[split]\nfractions = {fractions}\n"
    return pansurv(
        "fit", "regression", f"{study}[model.m]\noutcomes = disease_*\n" + keys.replace("; ", "\n")
    )


def table_of(cohort, rows=slice(None)):
    features, age, exits, events = dense(cohort, rows)
    return for_r("regressions", features, age, exits[:, :OUTCOMES], events[:, :OUTCOMES], events[:, -1])


def report(work, run, ours, found, within=1e-5, scaled_by=OUTCOMES):
    """`found` is the peer's seconds and coefficients for the first outcome, and its memory."""
    (seconds, *theirs), memory = found
    gap = np.abs(ours - theirs).max()
    agreement = require(gap < within, f"coefficients within {gap:.0e}")
    compare(work, run.seconds, seconds * scaled_by / CORES, "s", 3, (run.megabytes, memory), agreement)


def first_coefficients(run):
    return run.read("models/m.h5", "coefficients")[:, 0]


def failure_times():
    cohort = simulated("narrow", 500_000, NARROW)
    table = table_of(cohort)
    for kind in ("weibull", "lognormal"):
        run = fitted(cohort, f"type = {kind}")
        report(
            f"{kind} against survreg",
            run,
            first_coefficients(run),
            peer("regressions.R", table, OUTCOMES, kind),
        )


def logistic():
    cohort = simulated("narrow", 500_000, NARROW)
    run = fitted(cohort, "type = logistic; label = ever")
    report(
        "logistic against scikit-learn",
        run,
        first_coefficients(run),
        peer("logistic.py", cohort, 3),
        scaled_by=OUTCOMES / 3,
    )


def fine_gray():
    """crr's time grows with people times events, so the cohort is small."""
    cohort = simulated("narrow-10k", 10_000, NARROW)
    run = fitted(cohort, "type = fine_gray")
    events = run.read("models/m.h5", "training/events")
    found = peer("regressions.R", table_of(cohort), OUTCOMES, "fine_gray", python=SYSTEM_PYTHON)
    report("fine_gray against crr", run, first_coefficients(run), found, scaled_by=events.sum() / events[0])


def lasso():
    """Whole paths. The two draw different nine tenths of the people, so they agree only so far."""
    cohort = simulated("narrow", 500_000, NARROW)
    for work, keys in (
        ("lasso_cox", "type = lasso_cox"),
        ("lasso_logistic", "type = logistic; penalty = lasso; label = ever"),
    ):
        run = fitted(cohort, f"{keys}; patience = 0", "0.9 0.1 0")
        rows = np.arange(run.read("models/m.h5", "training/participants"))
        ours = run.read("models/m.h5", "path/coefficients")[-1, :, 0] * dense(cohort, rows)[0].std(
            0, dtype=np.float64
        )
        report(
            f"{work} against glmnet",
            run,
            ours,
            peer("regressions.R", table_of(cohort, rows), OUTCOMES, work),
            0.03,
        )


def rare_diseases():
    """Held-out C by training events, where diseases share causes."""
    study = (
        "[simulate]\nparticipants = 60000\nfeatures = 200\ndiseases = 120\nnonlinear = 0\nmissing = 0\nrarest = 0.001\n"
        "commonest = 0.05\n[split]\nfractions = 0.45 0.05 0.5\n[evaluate]\nbootstrap = 0\n"
        "[model.together]\ntype = mtl_cox\npatience = 10\n[model.apart]\ntype = lasso_cox\n"
    )
    runs = {
        "validation people": pansurv("run", "rare", study),
        "inner folds": pansurv("run", "rare-folds", study.replace("0.45 0.05", "0.5 0")),
    }
    for judge, run in runs.items():
        events = run.read("models/apart.h5", "training/events")
        together, apart = (run.read("evaluation.h5", f"{name}/c_index") for name in ("together", "apart"))
        for low, high in ((0, 50), (50, 200), (200, np.inf)):
            band = (events >= low) & (events < high) & np.isfinite(together + apart)
            gains = (together - apart)[band]
            print(
                f"lambda by {judge}, {band.sum()} outcomes with {low} to {high} events: mean C {together[band].mean():.3f} "
                f"for mtl_cox, {apart[band].mean():.3f} for lasso_cox; gain {gains.mean():+.3f} "
                f"(standard error {gains.std(ddof=1) / np.sqrt(band.sum()):.3f})",
                flush=True,
            )


BENCHMARKS = [failure_times, logistic, fine_gray, lasso, rare_diseases]
