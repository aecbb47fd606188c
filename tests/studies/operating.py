"""Operating characteristics of the defaults: bias, coverage, size and calibration against known truths.

`replicates` runs models and a scan on one scenario, and returns a value for each measure and copy of a disease.
`verdicts` judges any grouping of those. The tests run a few cells of the grid, and
`tests/benchmarks/characteristics.py` all of it.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from studies import read, run_study, table
from truth import Disease, draw, mean_within, share_at_least, share_at_most

SHORT_HORIZON, HORIZON = 2, 8
EFFECTS = {"confounder": 0.6, "x1": 0.3}
# For each type with intervals, whether its ratios are those of the true hazards. Any type's null is the true one.
WITH_INTERVALS = {
    "cox": True,
    "scan": True,
    "weibull": False,
    "lognormal": False,
    "fine_gray": False,
    "logistic": False,
}
# These have a key for weights. The others, and scans, take the study's.
WEIGHTED_FITS = ["cox", "weibull", "lognormal", "fine_gray", "logistic", "lasso_cox", "mtl_cox"]
LEARNERS = [
    "lasso_cox",
    "mtl_cox",
    "boosted_trees",
    "random_forest",
    "deepsurv",
    "fcnn",
    "auto",
    "trajectory",
    "given",
]
KINDS = [*WITH_INTERVALS, *LEARNERS]

# The options of `truth.draw` for each condition. Unless one says otherwise, nobody dies.
CONDITIONS = {
    "death": {"death": 0.03},
    "missing": {"missing": 0.3, "missing_by_exposure": True},
    "weights": {"weights": True},
    "clusters": {"family_size": 4},
    "many terms": {"noise": 30, "death": 0.006},
}
TARGETS = {
    "given": lambda given: given.mean() >= 0.9,
    "size": lambda rejected: share_at_most(rejected, 0.07),
    "null bias": lambda logs: mean_within(logs, 0, 0.02),
    "coverage": lambda covered: share_at_least(covered, 0.93),
    # Where a rare disease is taken as fitted, its steps can leave a few people a risk of 0, as R's do.
    "without a risk": lambda lacking: lacking.mean() < 0.02,
    "mean risk": lambda ratios: mean_within(ratios, 1, 0.05),
    "short risk": lambda ratios: mean_within(ratios, 1, 0.05),
    "top 5%": lambda ratios: mean_within(ratios, 1, 0.2),
    "top 1%": lambda ratios: mean_within(ratios, 1, 0.2),
}


@dataclass(frozen=True)
class Scenario:
    """Each size of disease has `copies` independent replicates."""

    scale: str = "followup"
    conditions: tuple = ()
    events: tuple = (40, 300)
    copies: int = 100
    people: int = 4000

    @property
    def name(self):
        return ", ".join((self.scale, *self.conditions))


CROSSED = ["death", "missing", "weights", "clusters"]
GRID = [
    Scenario(scale, tuple(name for name, has in zip(CROSSED, flags, strict=True) if has))
    for scale, *flags in product(("followup", "age"), *[(False, True)] * len(CROSSED))
] + [Scenario(scale, ("many terms",)) for scale in ("followup", "age")]


def section_of(kind, scenario):
    if kind == "scan":
        age = " age" if scenario.scale == "followup" else ""
        return f"[scan.scan]\ncolumns = exposure x1\nadjust = confounder{age}\noutcomes = e*\n"
    text = f"[model.{kind}]\ntype = {kind}\n" + "columns = x1\n" * (kind == "given")
    text += "features = all" + " history" * (kind == "trajectory") + "\n"
    if "weights" in scenario.conditions and kind in WEIGHTED_FITS:
        text += "weights = weight\n"
    # On the age scale, age is a feature only of the types that count time from baseline.
    if scenario.scale == "age" and kind in ("cox", "lasso_cox", "mtl_cox", "deepsurv", "auto"):
        text += "exclude = age\n"
    return text


def intervals_of(output, kind):
    if kind == "scan":
        rows = table(output, "associations").query("adjustment == 'adjusted'")
        return rows.rename(columns={"hazard_ratio": "ratio"})
    return table(output, "hazard_ratios").query("model == @kind")


def ratio_values(rows, is_hazard_ratio, events_per_term):
    """A withheld interval claims nothing. But with five events for each term, nine in ten must be given."""
    null, effect = (rows[rows.term == term] for term in ("exposure", "x1"))
    if events_per_term >= 5:
        yield "given", null.p.notna()
    yield "size", null.p.dropna() < 0.05
    yield "null bias", np.log(null.dropna(subset="p").ratio.dropna())
    if is_hazard_ratio:
        given = effect.dropna(subset="lower")
        yield "coverage", (np.log(given.lower) <= EFFECTS["x1"]) & (EFFECTS["x1"] <= np.log(given.upper))


def risk_values(cohort, path, outcomes):
    """Predicted against true risk: of everyone, and of those with the highest predictions."""
    names, rows = list(read(path, "outcomes")), read(path, "row")
    short, risks = read(path, "risk")[:, [names.index(name) for name in outcomes]].T
    truth, weights = cohort.risk(outcomes[0], HORIZON)[rows], cohort.people.weight.to_numpy()[rows]
    yield (
        "short risk",
        np.nansum(short * weights, 1)
        / (np.isfinite(short) @ (weights * cohort.risk(outcomes[0], SHORT_HORIZON)[rows])),
    )
    yield "without a risk", np.mean(~(risks > 0), axis=1)
    orders = [np.argsort(-risk, kind="stable")[: np.isfinite(risk).sum()] for risk in risks]
    for name, parts in (("mean risk", 1), ("top 5%", 20), ("top 1%", 100)):
        tops = [order[: len(order) // parts] for order in orders]
        predicted, true = np.transpose(
            [
                np.average([risk[top], truth[top]], 1, weights[top])
                for risk, top in zip(risks, tops, strict=True)
            ]
        )
        yield name, predicted, true


def replicates(folder, scenario, kinds, seed=1):
    options = {"death": 0} | {k: v for name in scenario.conditions for k, v in CONDITIONS[name].items()}
    diseases = [Disease(f"e{events}", events, scenario.copies, EFFECTS) for events in scenario.events]
    cohort = draw(diseases, n=scenario.people, seed=seed, **options)
    split = "column = set" + "\ncluster = family" * ("clusters" in scenario.conditions)
    history = ""
    if "trajectory" in kinds:
        # It needs dated records. These predict nothing.
        before = pd.DataFrame({"id": cohort.people.id[::5], "code": "before", "years": -1.0})
        cohort.diagnoses = pd.concat([cohort.diagnoses, before])
        history = "[features.history]\nevents = diagnoses\n"
    text = cohort.study(folder, scenario.scale, " ".join([*cohort.features, "age"]), split)
    text += history + "".join(section_of(kind, scenario) for kind in kinds)
    text += f"[evaluate]\nhorizons = {SHORT_HORIZON} {HORIZON}\n" + "weights = weight\n" * (
        "weights" in scenario.conditions
    )
    for command in ["fit"] * (kinds != ["scan"]) + ["explain"] * ("scan" in kinds):
        output, _ = run_study(folder, text, command=command)
    found = []
    for kind, disease in product(kinds, diseases):
        outcomes, values = cohort.outcomes(disease.name), []
        if kind in WITH_INTERVALS:
            rows = intervals_of(output, kind)
            per_term = disease.events / (len(cohort.features) + 1)
            values += ratio_values(rows[rows.outcome.isin(outcomes)], WITH_INTERVALS[kind], per_term)
        if kind != "scan":
            values += risk_values(cohort, output / "predictions" / f"{kind}.h5", outcomes)
        found += [
            (scenario.name, seed, kind, disease.events, name, float(value), float(true))
            for name, some, *truths in values
            for value, true in zip(some, truths[0] if truths else np.full(len(some), np.nan), strict=True)
        ]
    return pd.DataFrame(found, columns=["scenario", "seed", "kind", "events", "measure", "value", "true"])


def as_ratios(own):
    """Turns predicted risks into values whose mean is the sum of the predictions over the sum of the truths.

    A mean of each cohort's ratio would be too high: a top 1% is only four people, whose true risks vary widely.
    """
    return own if own.true.isna().all() else own.assign(value=1 + (own.value - own.true) / own.true.mean())


def holds(measure, own):
    """Copies of a disease share their people, and so the error of who was sampled. Where there are enough
    cohorts, the simulation error of a mean therefore comes from the differences between them."""
    by_cohort = own.groupby(["scenario", "seed"]).value.mean()
    is_share = measure in ("given", "size", "coverage")
    return bool(TARGETS[measure](own.value if is_share or len(by_cohort) < 5 else by_cohort))


def verdicts(values, by):
    """A row for each measure and group of replicates: their mean, and whether it meets its target."""
    return pd.DataFrame(
        [
            (*keys, len(own), as_ratios(own).value.mean(), holds(keys[-1], as_ratios(own)))
            for keys, own in values.groupby([*by, "measure"], sort=False)
        ],
        columns=[*by, "measure", "replicates", "value", "holds"],
    )
