"""The tree models beside LightGBM, XGBoost and CatBoost, and the default models at the size of a biobank."""

import sys

import numpy as np
from bench import CORES, SCRATCH, UKB, compare, pansurv, peer, simulated
from regressions import SYSTEM_PYTHON


def beside_peers(models: dict[str, tuple[str, int]], libraries: tuple[str, ...], stride: int) -> None:
    """`models` has the keys of each of ours, and the ratio that is wanted of it.

    A peer fits every `stride`th outcome on one thread, and is credited with a perfect spread over the cores.
    """
    cohort = simulated("tree_cohort", 100_000, "features = 100\ndiseases = 39")
    ours = {}
    for name, (keys, _) in models.items():
        study = (
            f"cohort = {cohort}\n[split]\nfractions = 0.65 0.1 0.25\n[model.trees]\ntype = {keys}\n"
            "[evaluate]\nbootstrap = 0\nstatistics = c_index\n"
        )
        run = pansurv("fit", "trees", study)
        ours[name] = (
            run,
            pansurv("evaluate", "trees", study, fresh=False).read("evaluation.h5", "trees/c_index"),
        )
    link = run.output / "cohort.h5"
    link.symlink_to(cohort)
    for library in libraries:
        python = SYSTEM_PYTHON if "XGBoost" in library else sys.executable
        (seconds, *theirs), memory = peer("other_boosters.py", library, run.output, stride, python=python)
        for name, (own, concordances) in ours.items():
            agreement = f"C {concordances[::stride].mean():.4f} against {np.mean(theirs):.4f}"
            compare(
                f"{name} beside {library}",
                own.seconds,
                seconds * stride / CORES,
                "s",
                models[name][1],
                (own.megabytes, memory),
                agreement,
            )
    link.unlink()


def shared_trees() -> None:
    models = {
        "shared": ("boosted_trees", 5),
        "Cox alone": ("boosted_trees\nshared = no", 2),
        "logistic alone": ("boosted_trees\nobjective = logistic\nlabel = ever", 2),
    }
    beside_peers(models, ("LightGBM", "sampled", "XGBoost", "CatBoost"), 4)


def random_forests() -> None:
    beside_peers({"forest": ("random_forest", 2)}, ("LightGBM forest", "XGBoost forest"), 8)
    study = (SCRATCH / "trees.ini").read_text().partition("\n")[2] + "[explain]\npeople = 1000\n"
    print(
        f"explaining the forest: {pansurv('explain', 'trees', study, fresh=False).seconds:.1f} s", flush=True
    )


def full_trees() -> None:
    study = f"cohort = {simulated('ukb', 500_000, UKB)}\n[model.m]\ntype = boosted_trees"
    run = pansurv("fit", "full", study)
    print(f"500,000 x 1,106 x 1,560, boosted_trees: {run.seconds:.1f} s, {run.megabytes:,.0f} MB", flush=True)


BENCHMARKS = [shared_trees, random_forests]
FULL_SIZE = [full_trees]
