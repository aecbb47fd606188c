"""Standardised risks and the curves of Schoenfeld's residuals, against R and against a simulated truth."""

import numpy as np
import pandas as pd
import pytest
from evaluation_support import run_r
from numpy.testing import assert_allclose
from studies import plain_study, r_values, run_study, table, with_follow_up

Z = 1.959964
STUDY = (
    plain_study("arm x smoker", "age = age")
    + """
[split]
fractions = 1 0 0
[evaluate]
horizons = 3 6
[describe]
incidence = arm
standardise = x smoker
"""
)
MODEL = "[model.cox]\ntype = cox\nschoenfeld = yes\n"


def cohort(n=900, seed=1):
    random = np.random.default_rng(seed)
    d = pd.DataFrame({"id": range(n), "x": 3 * random.normal(size=n), "age": random.uniform(40, 70, n)})
    d["arm"] = np.array(list("abc"))[np.digitize(d.x / 3 + random.normal(size=n), [-0.5, 0.7])]
    d = d.assign(smoker=random.integers(2, size=n), weight=random.integers(1, 4, n))
    onset = random.exponential(20 / np.exp(0.2 * d.x + 0.4 * d.smoker + 0.5 * (d.arm == "c")))
    death, lost = random.exponential(20 / np.exp(0.6 * d.smoker - 0.1 * d.x)), random.uniform(3, 12, n)
    d = with_follow_up(d, onset, death, lost)
    return d.assign(status=np.where(d.event, 1, 2 * d.died))


def run(folder, people, *keys, study=STUDY, **options):
    people.to_csv(folder / "people.csv", index=False)
    return run_study(folder, study, *keys, command="run", **options)


def risks_of(output):
    return table(output, "standardised_risks").query("outcome == 'y'")


@pytest.fixture(scope="module")
def r(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exposure")
    cohort().to_csv(folder / "people.csv", index=False)
    return r_values("exposure_oracle.R", folder, "riskRegression")


# With death, ate adds a person's whole hazard at each event time, and pansurv the chance of the event then.
@pytest.mark.parametrize(
    ("death", "name", "ranks", "tolerance"),
    [("censors", "censoring", 1, 1e-6), ("competes", "competing", 3, 0.01)],
)
def test_standardised_risks_agree_with_riskregression(tmp_path, r, death, name, ranks, tolerance):
    rows = risks_of(run(tmp_path, cohort(), f"--evaluate.death={death}", ranks=ranks)[0])
    assert_allclose(rows.risk, r[f"{name}_risk"], rtol=tolerance)
    errors = np.log(np.log(rows.lower) / np.log(rows.risk)) * rows.risk * -np.log(rows.risk) / Z
    assert_allclose(errors, r[f"{name}_error"], rtol=3 * tolerance)
    others = rows.query("group != 'a'")
    first = rows.query("group == 'a'").risk.to_numpy().repeat(2)
    assert_allclose(others.difference, others.risk - first)
    assert_allclose(
        (others.difference_upper - others.difference) / Z, r[f"{name}_difference_error"], rtol=3 * tolerance
    )
    assert_allclose(
        np.log(others.ratio_upper / others.ratio) / Z, r[f"{name}_ratio_error"], rtol=3 * tolerance
    )


@pytest.mark.parametrize(("scale", "years", "ranks"), [("followup", [1, 4, 7], 1), ("age", [50, 60, 70], 2)])
def test_curves_over_time_agree_with_survival(tmp_path, r, scale, years, ranks):
    output, _ = run(tmp_path, cohort(), f"--time.scale={scale}", study=STUDY + MODEL, ranks=ranks)
    rows = table(output, "schoenfeld_curves").query("outcome == 'y' and years in @years")
    assert set(rows.scale) == {scale}
    assert_allclose(np.log(rows.ratio), r[scale], atol=1e-5)
    assert_allclose(np.log(rows.upper / rows.ratio) / Z, r[f"{scale}_error"], rtol=1e-5)


def test_weights_count_as_copies_and_copies_in_clusters_as_one(tmp_path):
    d, ties = cohort(), "--time.ties=breslow"
    weighted = risks_of(run(tmp_path, d, ties, "--evaluate.weights=weight")[0])
    copies = d.loc[d.index.repeat(d.weight)].assign(family=lambda t: t.id, id=lambda t: range(len(t)))
    copied = risks_of(run(tmp_path, copies, ties, "--split.cluster=family", ranks=2)[0])
    assert_allclose(weighted.risk, copied.risk, rtol=1e-6)
    # Clusters widen an interval a little, by Student's t.
    assert_allclose(weighted.upper - weighted.lower, copied.upper - copied.lower, rtol=0.01)


def test_what_cannot_be_given_has_its_reason_and_the_rest_finish(tmp_path):
    d = cohort()
    d = d.assign(rare=(d.id < 3) * 1, mild=d.event * (d.arm != "b"))
    d.loc[d.arm == "c", ["end", "time"]] *= 0.4
    study = STUDY + "".join(f"[outcome.{name}]\ntime = time\nevent = {name}\n" for name in ("rare", "mild"))
    output, _ = run(tmp_path, d, study=study, exact=False)
    rows = table(output / "private", "standardised_risks").set_index(["outcome", "group", "horizon"])
    assert set(rows.note["rare"]) == {"too few events to adjust for so many terms"}
    assert (
        rows.note["y", "c", 6] == "nobody in the group was followed for so long"
        and rows.lower["y", "c", 3] > 0
    )
    assert rows.note["mild", "b", 3] == "too few events in the group for an interval"
    assert rows.risk["mild", "b", 3] == 0 and ((rows.note == "") == rows.lower.notna()).all()
    assert table(output, "standardised_risks").query("outcome == 'rare'").risk.isna().all()
    for key, why in [
        ("--evaluate.horizons=", "set evaluate.horizons"),
        ("--describe.standardise=z", "'z'"),
    ]:
        assert why in run(tmp_path, d, key, status=2)[1].stderr


def test_bias_and_coverage_under_confounding_gaps_death_and_a_ratio_that_fades(tmp_path):
    """Each of many diseases is one replicate. The exposure's log ratio falls from 0.8 by 0.12 a year."""
    random, n, diseases = np.random.default_rng(2), 5000, 300
    x = random.normal(size=n)
    exposed = (x + random.normal(size=n) > 0.3) * 1
    dying = 0.03 * np.exp(0.5 * x)
    death, lost = random.exponential(1 / dying), random.uniform(5, 10, n)
    d = pd.DataFrame({"id": range(n), "x": x, "exposed": exposed, "end": np.minimum(death, lost)})
    d = d.assign(died=(death < lost) * 1, measured=d.x.mask(random.random(n) < 0.1 + 0.2 * exposed))
    rate = 0.004 * np.exp(0.6 * x)
    spent = random.exponential(size=(diseases, n)) / rate
    with np.errstate(invalid="ignore"):
        onset = np.where(exposed, -np.log1p(-0.12 * spent / np.exp(0.8)) / 0.12, spent)
    disease, person = np.nonzero(onset < d.end.to_numpy())
    events = pd.DataFrame({"id": person, "code": [f"d{k}" for k in disease], "day": onset[disease, person]})
    events.to_csv(tmp_path / "events.csv", index=False)
    study = (
        "[participants]\nfile = people.csv\nend = end\ndied = died\n[features.f]\ncolumns = exposed x\n"
        "[events.e]\nfile = events.csv\ncode = code\ndate = day\n[time]\nunit = years\n[split]\nfractions = 1 0 0\n"
        "[evaluate]\nhorizons = 6\n[describe]\nincidence = exposed\nstandardise = measured\n"
    )
    output, _ = run(tmp_path, d, study=study)

    years = (np.arange(300) + 0.5) / 50
    truth = []
    for hazard in np.outer(rate, np.ones(300)), np.outer(rate, np.exp(0.8 - 0.12 * years)):
        free = np.exp(-(np.cumsum(hazard, 1) - hazard / 2) / 50 - np.outer(dying, years))
        truth.append((free * hazard).sum(1).mean() / 50)
    rows = table(output, "standardised_risks").query("outcome != 'death' and group == 1")
    crude = table(output, "cumulative_incidence").query("outcome != 'death' and group == 1 and years == 6")
    assert len(rows) == diseases and crude.incidence.mean() > 1.25 * truth[1]
    for name, prefix, true in [
        ("risk", "", truth[1]),
        ("difference", "difference_", truth[1] - truth[0]),
        ("ratio", "ratio_", truth[1] / truth[0]),
    ]:
        assert abs(rows[name].median() - true) < 0.25 * rows[name].std(), name
        assert 0.915 < ((rows[prefix + "lower"] < true) & (true < rows[prefix + "upper"])).mean() < 0.985, (
            name
        )

    output, _ = run(tmp_path, d, "--model.cox.outcomes=d1* d2*", study=study + MODEL)
    curves = table(output, "schoenfeld_curves").query("term == 'exposed' and years in (1, 3, 5)")
    true = np.exp(0.8 - 0.12 * curves.years)
    assert len(curves) > 600 and 0.915 < ((curves.lower < true) & (true < curves.upper)).mean() < 0.985
    assert np.log(curves.ratio / true).groupby(curves.years).mean().abs().max() < 0.07


@pytest.mark.parametrize("scale", ["followup", "age"])
def test_a_scan_of_one_exposure_with_many_adjustments_agrees_with_coxph(tmp_path, scale):
    """A lone exposure has its own loop in the kernel. Twelve terms fill one vector and part of another."""
    d, random = cohort(), np.random.default_rng(3)
    others = pd.DataFrame(random.normal(size=(len(d), 9))).add_prefix("z")
    d = d.join(others).assign(x=d.x.mask(d.id % 11 == 0), time=np.ceil(d.time), end=np.ceil(d.end))
    scan = f"[scan.s]\ncolumns = x\noutcomes = y\nadjust = arm {' '.join(others)}\nweights = weight\n"
    found = table(run(tmp_path, d, f"--time.scale={scale}", study=STUDY + scan)[0], "associations")
    found = found.query("adjustment == 'adjusted'").iloc[0]
    times = "age, age + time" if scale == "age" else "time"
    fit = f"coxph(Surv({times}, event) ~ x + arm + {' + '.join(others)}, read.csv('people.csv'), weights = weight, id = id, robust = TRUE)"
    ratio, error = run_r(f"f <- {fit}; cat(exp(coef(f)[1]), sqrt(vcov(f)[1, 1]))", tmp_path)
    assert found.hazard_ratio == pytest.approx(ratio, rel=1e-5)
    assert np.log(found.upper / found.hazard_ratio) / Z == pytest.approx(error, rel=0.02)


def test_awkward_confounders_give_the_plain_risks_or_a_reason(tmp_path):
    d = cohort().assign(same="k", empty=np.nan)
    for confounders in "same", "arm", "empty":
        output, _ = run(tmp_path, d, f"--describe.standardise={confounders}", "--describe.outcomes=y")
        plain = table(output, "cumulative_incidence").query("years == 3")
        assert_allclose(risks_of(output).query("horizon == 3").risk, plain.incidence, rtol=0.01)
    # R's coxph does not converge here either. Stopping early would pass crude risks off as adjusted ones.
    d.loc[d.query("event == 1").time.idxmin(), "x"] = 99999
    rows = risks_of(run(tmp_path, d)[0])
    assert rows.risk.isna().all() and rows.note.str.contains("mistyped value").all()


def test_a_model_that_selects_has_curves_for_the_terms_that_it_kept(tmp_path):
    d = cohort().assign(smoker=np.random.default_rng(5).normal(size=900))
    output, _ = run(tmp_path, d, "--model.cox.select=forward", study=STUDY + MODEL, ranks=2)
    curves, ratios = (
        table(output, name).query("outcome == 'y'") for name in ("schoenfeld_curves", "hazard_ratios")
    )
    assert set(curves.term) == set(ratios.term) and "smoker" not in set(curves.term)
    assert curves.query("term == 'x'").ratio.median() == pytest.approx(np.exp(0.2), rel=0.07)


def test_gaps_in_a_strong_two_valued_confounder_leave_no_confounding(tmp_path):
    """The exposure does nothing, and smoking raises the hazard twentyfold."""
    random, n = np.random.default_rng(4), 100_000
    smoker = random.random(n) < 0.15
    exposed = random.random(n) < np.where(smoker, 0.6, 0.2)
    onset = random.exponential(np.where(smoker, 30, 600))
    d = pd.DataFrame({"id": range(n), "age": 50, "x": 0, "end": 7, "died": 0, "arm": exposed * 1})
    d = d.assign(time=np.minimum(onset, 7), event=(onset < 7) * 1)
    d["smoker"] = np.where(random.random(n) < 0.5, np.nan, smoker)
    found = risks_of(run(tmp_path, d)[0]).iloc[-1]
    assert found.ratio_lower < 1 < found.ratio_upper < 1.2
