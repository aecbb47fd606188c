"""Weights, censoring by centre, smooth calibration, reclassification, subgroups and incidence, against R."""

import numpy as np
import pandas as pd
import pytest
from evaluation_support import table
from numpy.testing import assert_allclose
from scipy import special, stats
from studies import plain_study, r_values, read, run_study, with_follow_up

STUDY = (
    plain_study("x z exposed", "id = id")
    + """
[split]
column = set
[model.full]
type = cox
outcomes = y
[model.small]
type = cox
outcomes = y
columns = x
[evaluate]
horizons = 6
bootstrap = 63
reference = small
risk_categories = 0.1 0.2
by = centre
[describe]
baseline = z exposed
by = centre
incidence = tested_exposure
scores = full
bands = 4
"""
)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """The people, the output with plain, weighted and stratified evaluation, and R's numbers."""
    folder, random, n = tmp_path_factory.mktemp("validation"), np.random.default_rng(1), 2400
    d = pd.DataFrame({"id": range(n), "x": random.normal(size=n), "z": random.normal(size=n)})
    d = d.assign(exposed=random.integers(2, size=n), centre=random.choice(list("abcd"), n))
    d = d.assign(weight=random.integers(1, 6, n), tested=(d.id >= 800) * 1)
    d["set"], d["tested_exposure"] = np.where(d.tested, "test", "train"), d.exposed.where(d.tested == 1)
    onset = random.exponential(40 / np.exp(0.7 * d.x + 0.5 * d.z * (d.centre != "a") + 0.3 * d.x**2))
    death, lost = random.exponential(60, n), random.uniform(3, np.where(d.centre == "a", 8, 14))
    d = with_follow_up(d, onset, death, lost)
    d.loc[d.id % 9 == 0, "z"] = np.nan
    d.to_csv(folder / "people.csv", index=False)
    outputs = {
        name: run_study(folder, STUDY, *keys, command="run", output=name, ranks=ranks)[0]
        for name, keys, ranks in [
            ("plain", [], 1),
            ("weighted", ["--evaluate.weights=weight"], 3),
            ("by_centre", ["--evaluate.censoring_by=centre"], 1),
        ]
    }
    risk, other = (
        read(outputs["plain"] / "predictions" / f"{m}.h5", "risk")[:, 0, 0] for m in ("full", "small")
    )
    judged = d[d.tested == 1].assign(
        risk=risk, other=other, status=lambda t: np.where(t.event, 1, 2 * t.died)
    )
    judged["score"] = read(outputs["plain"] / "predictions" / "full.h5", "score")[:, 0]
    judged.to_csv(folder / "judged.csv", index=False, float_format="%.17g")
    return d, outputs, r_values("validation_oracle.R", folder, "riskRegression")


def of_full(output, name):
    return table(output, name).query("model == 'full' and subset == 'all'")


def test_censoring_by_centre_agrees_with_riskregression(study):
    _, outputs, r = study
    # Score takes each centre's censoring curve from Nelson and Aalen's hazard, and not from the product limit.
    found = of_full(outputs["by_centre"], "metrics").set_index("metric").estimate
    assert_allclose(
        found[["brier", "auc_at_horizon"]], [*r["brier_by_centre"], *r["auc_by_centre"]], rtol=6e-4
    )


def test_whole_weights_count_as_copies(study, tmp_path):
    d, outputs, r = study
    copies = d.loc[d.index.repeat(np.where(d.tested, d.weight, 1))]
    copies.assign(id=range(len(copies))).to_csv(tmp_path / "people.csv", index=False)
    repeated, _ = run_study(tmp_path, STUDY, command="run")
    # The cut-offs come from the training people, who are weighted here and not there.
    same = "metric not in ('sensitivity', 'specificity', 'youden')"
    ours, expected = (of_full(output, "metrics").query(same) for output in (outputs["weighted"], repeated))
    assert_allclose(ours.estimate, expected.estimate, rtol=1e-6)
    assert_allclose(ours.query("metric == 'c_index'").estimate, r["weighted_c"], rtol=1e-7)
    for name, column in ("net_benefit", "net_benefit"), ("reclassification", "estimate"):
        assert_allclose(
            of_full(outputs["weighted"], name)[column], of_full(repeated, name)[column], atol=1e-7
        )
    ours, expected = (table(output, "event_rates").share for output in (outputs["weighted"], repeated))
    assert_allclose(ours, expected, atol=2e-3)
    assert set(of_full(outputs["weighted"], "score_hazard_ratios").reason) == {
        "not given with sampling weights"
    }


def test_smooth_calibration_and_reclassification(study):
    _, outputs, r = study
    curve = of_full(outputs["plain"], "calibration_curve")
    assert_allclose(curve.observed, r["smooth"], rtol=2e-3)
    assert_allclose(curve.upper, r["smooth_upper"], rtol=2e-3)
    indices = of_full(outputs["plain"], "calibration_indices")
    assert_allclose(indices[["ici", "e50", "e90"]].iloc[0], r["indices"], rtol=0.02)
    moved = (
        of_full(outputs["plain"], "reclassification")
        .set_index("measure")
        .loc[["nri", "continuous_nri", "idi"]]
    )
    assert_allclose(moved.estimate, r["reclassification"], rtol=1e-6)
    assert (moved.lower < moved.estimate).all() and moved.lower["idi"] > 0


def test_subgroups_are_compared_and_pooled(study):
    d, outputs, _ = study
    c = table(outputs["plain"], "c_index").query(
        "model == 'full' and subset.str.startswith('centre')", engine="python"
    )
    c, commonest = c.set_index("subset"), "centre=" + d[d.tested == 1].centre.mode()[0]
    of_c = "model == 'full' and metric == 'c_index'"
    gaps = table(outputs["plain"], "subgroup_differences").query(of_c).set_index("subset")
    assert set(gaps.reference) == {commonest}
    assert_allclose(gaps.difference, c.c_index[gaps.index] - c.c_index[commonest])
    widths = c.upper - c.lower
    assert_allclose(gaps.upper - gaps.lower, np.hypot(widths[gaps.index], widths[commonest]), rtol=0.02)
    y, v = special.logit(c.c_index), ((special.logit(c.upper) - special.logit(c.lower)) / 3.919928) ** 2
    q = ((y - np.average(y, weights=1 / v)) ** 2 / v).sum()
    between = max(0, (q - 3) / ((1 / v).sum() - (v**-2).sum() / (1 / v).sum()))
    pooled = table(outputs["plain"], "pooled_performance").query(of_c).iloc[0]
    assert_allclose(
        pooled[["estimate", "tau", "heterogeneity_p"]].astype(float),
        [special.expit(np.average(y, weights=1 / (v + between))), between**0.5, stats.chi2.sf(q, 3)],
        rtol=1e-5,
    )
    assert pooled.prediction_lower < pooled.lower < pooled.estimate < pooled.upper < pooled.prediction_upper


def test_incidence_by_exposure(study):
    _, outputs, r = study
    rates = table(outputs["plain"], "incidence_rates").query("outcome == 'y'")
    assert_allclose(rates[["rate", "lower", "upper"]].to_numpy().ravel(), r["rate"], rtol=1e-6)
    plain, weighted = (
        table(outputs[name], "cumulative_incidence").query("outcome == 'y' and years == 6")
        for name in ("plain", "weighted")
    )
    assert_allclose(plain.incidence, r["incidence"], rtol=1e-6)
    risk = r["weighted_incidence"]
    assert_allclose(weighted.incidence, risk, rtol=1e-6)
    assert_allclose(
        weighted.lower, risk ** np.exp(-1.959964 * r["weighted_error"] / (risk * np.log(risk))), rtol=1e-4
    )


def test_the_baseline_table_counts_gaps_and_standardises_differences(study):
    d, outputs, _ = study
    rows = table(outputs["plain"], "baseline").query("group == 'c'")
    first, own = d[d.centre == "a"], d[d.centre == "c"]
    z, exposed = rows.query("variable == 'z'").iloc[0], rows.query("variable == 'exposed'").iloc[1]
    assert (z.missing, exposed.missing) == (own.z.isna().sum(), 0)
    assert z.standardised_difference == pytest.approx(
        (own.z.mean() - first.z.mean()) / np.sqrt((own.z.var() + first.z.var()) / 2), rel=1e-5
    )
    spread = (own.exposed.var(ddof=0) + first.exposed.var(ddof=0)) / 2
    assert exposed.standardised_difference == pytest.approx(
        (own.exposed.mean() - first.exposed.mean()) / spread**0.5
    )
