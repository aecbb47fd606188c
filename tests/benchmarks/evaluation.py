"""Each statistic with its bootstrap beside its fastest peer, and the evaluation of a whole biobank."""

import h5py
import numpy as np
from bench import CORES, compare, dense, for_r, pansurv, peer, require, simulated

RESAMPLES = 1000
HORIZON = 10
FEW_FEATURES = "features = 12\ncausal = 8\nmissing = 0"
MODEL = "[model.m]\ntype = cox\nridge = 1\nstandard_errors = no"
# The peers are timed on these diseases, from rare to common, and on a few resamples each.
SAMPLED = [10, 50, 90]
# For Uno's C, R weights an event that ties with a censoring in another way than pansurv, which follows
# scikit-survival. At a horizon, pansurv estimates censoring within bands of risk, since death censors the old
# here, and the peers have one curve for all. Other statistics agree to 1e-6.
AGREEMENT = {"uno_r": 1e-3, "brier": 0.05, "auc_at_horizon": 0.05, "observed": 0.05}


def evaluated(name, cohort, scale, keys, split="fractions = 0.5 0 0.5"):
    """Times `evaluate` alone, with its start-up, reading and writing."""
    study = f"cohort = {cohort}\n[time]\nscale = {scale}\n[split]\n{split}\n{MODEL}\n[evaluate]\n{keys}"
    for earlier in (pansurv("fit", name, study, fresh=False).output / "work").glob("evaluation.*"):
        earlier.unlink()
    return pansurv("evaluate", name, study, fresh=False)


def export(run, cohort, scale):
    """For each sampled disease, a file of those at risk: entry, exit, event, score, age, sex and risk."""
    rows = run.read("predictions/m.h5", "row")
    _, age, exits, events = dense(cohort, rows)
    with h5py.File(cohort) as stored, h5py.File(run.output / "predictions" / "m.h5") as predicted:
        years, male = (stored[f"participants/{name}"][()][rows] for name in ("age", "male"))
        entry = age * (scale == "age")
        for k in SAMPLED:
            score = predicted["score"][:, k]
            risk = predicted["risk"][:, k, 0] if "risk" in predicted else score
            columns = (entry, entry + exits[:, k], events[:, k], score, years, male, risk)
            yield for_r(f"evaluation{k}", *(column[exits[:, k] > 0] for column in columns))


def against(statistic, scale, peers, wanted=20, keys="", resamples=RESAMPLES):
    """`peers` lists a script, its method, and the dataset that it must agree with."""
    cohort = simulated("evaluation_cohort", 100000, f"diseases = 99\n{FEW_FEATURES}")
    run = evaluated("evaluation", cohort, scale, f"statistics = {statistic}\nbootstrap = {resamples}\n{keys}")
    files = list(export(run, cohort, scale))
    for script, method, dataset in peers:
        (seconds, *values), megabytes = peer(script, method, HORIZON * 365.25, *files)
        ours = run.read("evaluation.h5", f"m/{dataset}").reshape(100, -1)[SAMPLED, -1]
        gap = np.max(np.abs(ours / values - 1))
        agreement = require(gap < AGREEMENT.get(method, 1e-6), f"{dataset} within {gap:.0e}")
        theirs = seconds * 100 * (resamples + 1) / CORES
        compare(
            f"{statistic}, {scale}, {method}",
            run.seconds,
            theirs,
            "s",
            wanted,
            (run.megabytes, megabytes),
            agreement,
        )


def bootstrap_c():
    for scale in ("followup", "age"):
        against("c_index", scale, [("metrics.R", "harrell", "c_index")], wanted=500)


def metrics():
    against("uno", "followup", [("metrics.R", "uno_r", "uno_c"), ("metrics.py", "uno", "uno_c")])
    against("within_age_sex", "followup", [("metrics.R", "within", "c_within_age_sex")])
    against("auc", "followup", [("metrics.py", "auc", "auc")])


def horizons():
    """One run gives every statistic at a horizon, and is set against each peer's single one."""
    at_horizon = [
        ("metrics.py", "brier", "brier"),
        ("metrics.py", "auc_at_horizon", "auc_at_horizon"),
        ("metrics.R", "observed", "observed_risk"),
    ]
    against("horizons", "followup", at_horizon, keys=f"horizons = {HORIZON}\ndeath = censors")


def tertiles():
    against("tertiles", "followup", [("metrics.R", "tertiles", "tertiles/hazard_ratio")], resamples=0)


def whole_evaluation():
    cohort = simulated("evaluation_biobank", 100000, f"diseases = 1559\n{FEW_FEATURES}")
    for what, keys in (("C", ""), ("every statistic at two horizons", "horizons = 5 10")):
        run = evaluated("whole_evaluation", cohort, "age", f"bootstrap = {RESAMPLES}\n{keys}")
        print(
            f"50,000 x 1,560 x {RESAMPLES:,}, {what}: {run.seconds:.0f} s, {run.megabytes:,.0f} MB",
            flush=True,
        )


def evaluation_people():
    runs = [
        evaluated(
            "evaluation_people",
            simulated(f"evaluation_{n}", 2 * n, f"diseases = 39\n{FEW_FEATURES}"),
            "age",
            f"bootstrap = {RESAMPLES}",
        )
        for n in (50_000, 500_000)
    ]
    print(
        f"C with {RESAMPLES:,} resamples, 500,000 against 50,000 people: {runs[1].seconds:.1f} s, "
        f"{runs[1].seconds / runs[0].seconds:.1f}x the time (wanted at most 12x)"
    )


BENCHMARKS = [bootstrap_c, metrics, horizons, tertiles, evaluation_people]
FULL_SIZE = [whole_evaluation]
