"""What ten times the diagnosis codes cost, when people have as many diagnoses as before."""

import os

import numpy as np
import pandas as pd
from bench import SCRATCH, pansurv

MODELS = {
    "cox": "cox\nridge = 1000",
    "lasso_cox": "lasso_cox",
    "mtl_cox": "mtl_cox",
    "boosted_trees": "boosted_trees",
    "deepsurv": "deepsurv",
    "network alone": "deepsurv\nlinear_path = no\nepochs = 10\npatience = 0",
    "fcnn": "fcnn\nepochs = 10\npatience = 0",
}


def history_study(people: int, codes: int, rates: np.ndarray) -> str:
    """Everyone has about 20 earlier diagnoses, of which the commonest codes raise the outcomes' yearly rates."""
    random = np.random.default_rng(1)
    shares = 1 / np.arange(10, codes + 10)
    who, code = np.repeat(np.arange(people), 20), random.choice(codes, 20 * people, p=shares / shares.sum())
    carried = np.zeros((people, 50))
    carried[who[code < 50], code[code < 50]] = 1
    # The effects are the same whatever the number of codes.
    random = np.random.default_rng(2)
    causes = carried @ random.normal(0, 0.3, (50, 4))
    cases = []
    for k, rate in enumerate(rates):
        years = random.standard_exponential(people) / (rate * np.exp(causes @ random.normal(0, 0.5, 4)))
        ill = np.flatnonzero(years < 9.99)
        cases.append(pd.DataFrame({"id": ill, "code": f"d{k}", "years": years[ill].round(2) + 0.01}))
    later = pd.concat(cases)
    names = pd.Categorical.from_codes(code, [f"h{c}" for c in range(codes)])
    earlier = pd.DataFrame({"id": who, "code": names, "years": -1})
    SCRATCH.mkdir(parents=True, exist_ok=True)
    earlier.to_csv(SCRATCH / f"earlier_{codes}.csv", index=False)
    later.to_csv(SCRATCH / f"later_{codes}.csv", index=False, float_format="%.2f")
    pd.DataFrame({"id": range(people), "end": 10}).to_csv(SCRATCH / "histories.csv", index=False)
    return (
        "[participants]\nfile = histories.csv\nend = end\n[time]\nunit = years\n"
        + "".join(
            f"[events.{n}]\nfile = {n}_{codes}.csv\ncode = code\ndate = years\n" for n in ("earlier", "later")
        )
        + "[features.history]\nevents = earlier\n"
    )


def fit_histories(people: int, codes: int, rates: np.ndarray, names: list[str]) -> None:
    """PANSURV_WORK may list other models, with commas. A cohort that an earlier run left is used again."""
    cohort = SCRATCH / f"histories_{codes}" / "cohort.h5"
    if not cohort.exists():
        pansurv("import", cohort.parent.name, history_study(people, codes, rates))
    for name in os.environ["PANSURV_WORK"].split(",") if "PANSURV_WORK" in os.environ else names:
        run = pansurv("fit", "sparse", f"cohort = {cohort}\n[model.m]\noutcomes = d*\ntype = {MODELS[name]}")
        terms = len(run.read("models/m.h5", "features"))
        print(f"{name}, {terms:,} terms: {run.seconds:.1f} s, {run.megabytes:,.0f} MB", flush=True)


def sparse_histories() -> None:
    for codes in (1000, 10_000):
        fit_histories(100_000, codes, np.full(100, 0.002), list(MODELS))


def full_histories() -> None:
    """From 0.01% to 6% of the people get each disease."""
    fit_histories(500_000, 11_639, np.geomspace(1e-5, 6e-3, 1560), ["cox", "deepsurv"])


BENCHMARKS = [sparse_histories]
FULL_SIZE = [full_histories]
