"""pansurv beside its fastest peers. A peer that uses one core is credited with a perfect spread over all."""

import numpy as np
from bench import CORES, NARROW, SCRATCH, UKB, compare, dense, for_r, pansurv, peer, require, simulated

PLAIN_ADAM = "step_sizes = weight\nshrinkage = 0\nweight_decay = 0\naveraging = 0"
PUBLISHED = {
    "deepsurv": "hidden = 300 300 300 300 300 300\nbatch_norm = yes\nactivation = selu\nbatch = 1024\n"
    + PLAIN_ADAM,
    "fcnn": "hidden = 200 200 200 200\nactivation = relu\nbatch = 1024\nlabel = ever\n" + PLAIN_ADAM,
}


def network_speed(kind, wanted):
    cohort = simulated("ukb-60k", 60_000, UKB)
    study = f"cohort = {cohort}\n[time]\nscale = age\n[split]\nfractions = 0.95 0.05 0\n"
    run = pansurv(
        "fit", kind, f"{study}[model.m]\ntype = {kind}\nepochs = 3\npatience = 0\n{PUBLISHED[kind]}"
    )
    rate = run.read("models/m.h5", "training/participants") / run.read("models/m.h5", "history/seconds").min()
    (theirs,), memory = peer("networks.py", "speed", cohort, kind, threads=CORES)
    losses = run.read("models/m.h5", "history/validation_loss")
    compare(
        kind,
        rate,
        theirs,
        "rows/s",
        wanted,
        (run.megabytes, memory),
        require(np.isfinite(losses).all(), "finite losses"),
    )


def deepsurv():
    network_speed("deepsurv", 3)


def fcnn():
    network_speed("fcnn", 1.5)


def fcnn_accuracy():
    """The peer trains on more people, and picks its best epoch on the very people that both are judged by."""
    cohort = simulated("ukb-60k", 60_000, UKB)
    run = pansurv("fit", "fcnn-defaults", f"cohort = {cohort}\n[model.m]\ntype = fcnn")
    np.save(SCRATCH / "rows.npy", run.read("predictions/m.h5", "row"))
    np.save(SCRATCH / "scores.npy", run.read("predictions/m.h5", "score"))
    (seconds, theirs, ours), memory = peer(
        "networks.py", "published_fcnn", cohort, SCRATCH / "rows.npy", SCRATCH / "scores.npy", threads=CORES
    )
    agreement = require(ours >= theirs, f"mean AUC {ours:.4f} against {theirs:.4f}")
    compare("fcnn with defaults", run.seconds, seconds, "s", 5, (run.megabytes, memory), agreement)


def cox():
    cohort = simulated("narrow", 500_000, NARROW)
    features, age, exits, events = dense(cohort)
    table = for_r("narrow", features, age, exits[:, :9], events[:, :9])
    # On the age scale R takes minutes for all nine, so it gets three and is scaled up.
    for scale, fitted, wanted in (("followup", 9, 10), ("age", 3, 40)):
        study = f"cohort = {cohort}\n[time]\nscale = {scale}\n[split]\nfractions = 1 0 0\n"
        run = pansurv("fit", "cox", f"{study}[model.m]\ntype = cox\noutcomes = disease_*")
        (seconds, *theirs), memory = peer("cox.R", table, 9, scale, fitted)
        gap = np.abs(run.read("models/m.h5", "coefficients").T[:fitted].ravel() - theirs).max()
        agreement = require(gap < 1e-6, f"coefficients within {gap:.0e}")
        compare(
            f"cox, {scale} scale",
            run.seconds,
            seconds * 9 / fitted / CORES,
            "s",
            wanted,
            (run.megabytes, memory),
            agreement,
        )


def mtl_cox():
    cohort = simulated("narrow", 500_000, NARROW)
    study = f"cohort = {cohort}\n[time]\nties = breslow\n[split]\nfractions = 0.9 0.09 0.01\n[model.m]\ntype = mtl_cox\n"
    run = pansurv("fit", "mtl", f"{study}outcomes = disease_*\nlambda_ratio = 0.01")
    np.save(SCRATCH / "rows.npy", np.arange(run.read("models/m.h5", "training/participants")))
    (seconds, last_lambda, *theirs), memory = peer("coxnet.py", cohort, SCRATCH / "rows.npy", 9)
    features, age, exits, events = (values[: len(np.load(SCRATCH / "rows.npy"))] for values in dense(cohort))
    (glmnet,), _ = peer("glmnet.R", for_r("narrow", features, age, exits[:, :9], events[:, :9]), 9, 2)

    # With one outcome it is the lasso. The two draw different nine tenths of the people, so they agree only so far.
    single = pansurv(
        "fit", "lasso", f"{study}outcomes = disease_1\ntask_weights = participants\nlambda_ratio = 0.01"
    )
    nearest = np.abs(np.log(single.read("models/m.h5", "path/lambda") / last_lambda)).argmin()
    ours = single.read("models/m.h5", "path/coefficients")[nearest, :, 0] * features.std(0, dtype=np.float64)
    gap = np.abs(ours - theirs).max()
    agreement = (
        require(gap < 0.03, f"one lasso path within {gap:.3f}") + f"; glmnet {glmnet * 4.5 / CORES:.1f} s"
    )
    compare(
        "mtl_cox", run.seconds, min(seconds, glmnet * 4.5) / CORES, "s", 5, (run.megabytes, memory), agreement
    )


BENCHMARKS = [deepsurv, fcnn, fcnn_accuracy, cox, mtl_cox]
