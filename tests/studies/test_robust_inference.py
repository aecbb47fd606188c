"""Weights and clusters in Schoenfeld's tests, intervals, optimism, incidence and risks: against R, and against a truth."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from studies import plain_study, r_values, read, run_study, table, with_follow_up
from truth import Disease, draw, share_at_least, share_at_most

START = plain_study("x smoker", "age = age")
EVERYONE = "[split]\nfractions = 1 0 0\ncluster = family\n"
COX = "[model.m]\ntype = cox\noutcomes = y\nweights = weight\n"


def families(n=450):
    """Relatives are much alike, and times are tied."""
    random, family = np.random.default_rng(1), np.arange(n) // 3
    d = pd.DataFrame({"id": range(n), "family": family, "age": random.integers(200, 240, n) / 4})
    d = d.assign(x=random.normal(size=n)[family] + 0.5 * random.normal(size=n), smoker=family % 2)
    d = d.assign(weight=random.integers(1, 6, n), centre=random.choice(["north", "south"], n))
    onset = 15 * random.exponential(size=n)[family] * random.uniform(0.7, 1.3, n) / np.exp(0.5 * d.x)
    times = onset, random.exponential(50, n), random.uniform(5, 12, n)
    return with_follow_up(d, *(np.ceil(4 * years) / 4 for years in times))


def run(folder, people, text, *keys, **options):
    people.to_csv(folder / "people.csv", index=False)
    return run_study(folder, START + text, *keys, command="run", **options)[0]


@pytest.fixture(scope="module")
def r(tmp_path_factory):
    folder = tmp_path_factory.mktemp("robust")
    families().to_csv(folder / "people.csv", index=False)
    return r_values("robust_oracle.R", folder)


@pytest.mark.parametrize(("scale", "strata", "ranks"), [("followup", "", 1), ("age", "strata = centre", 3)])
def test_schoenfelds_test_is_the_robust_score_test(tmp_path, r, scale, strata, ranks):
    text = f"{EVERYONE}{COX}schoenfeld = yes\n{strata}"
    output = run(tmp_path, families(), text, f"--time.scale={scale}", ranks=ranks)
    assert_allclose(table(output, "proportional_hazards").chi_squared, r[scale], rtol=1e-5)


def test_schoenfelds_tests_and_bands_hold_among_weighted_families(tmp_path):
    """Every hazard is proportional. R's cox.zph rejects a quarter of these tests."""
    effects = {"exposure": 0.3}
    cohort = draw([Disease("d", 300, 150, effects)], n=3000, death=0, weights=True, family_size=4)
    text = cohort.study(tmp_path, split="fractions = 1 0 0\ncluster = family", columns="exposure age")
    output, _ = run_study(tmp_path, text + "[model.m]\ntype = cox\nweights = weight\nschoenfeld = yes\n")
    tests = table(output, "proportional_hazards").query("term == 'exposure'")
    assert len(tests) == 150 and share_at_most(tests.p < 0.05, 0.05, level=0.01)
    bands = table(output, "schoenfeld_curves").query("term == 'exposure' and years in (2, 8)")
    covered = (bands.lower < np.exp(0.3)) & (np.exp(0.3) < bands.upper)
    assert len(bands) == 300 and share_at_least(covered, 0.94, level=0.01) and covered.mean() < 0.99


def test_weighted_intervals_have_satterthwaites_degrees_of_freedom(tmp_path, r):
    scan = "[scan.s]\ncolumns = x\nadjust = smoker\noutcomes = y\n"
    output = run(tmp_path, families(), EVERYONE + COX + scan, ranks=2)
    ratios, scanned = table(output, "hazard_ratios"), table(output, "associations").iloc[-1]
    assert_allclose(np.log(ratios.upper / ratios.ratio), r["margin"], rtol=1e-5)
    assert np.log(scanned.upper / scanned.hazard_ratio) == pytest.approx(r["margin"][0], rel=1e-3)


def test_optimism_takes_weights_as_copies(tmp_path, r):
    """A resample takes whole families, so it has the same families in both tables."""
    d, text = families(), EVERYONE + "[evaluate]\noptimism = 8\n"
    efron = table(run(tmp_path, d, text + COX, ranks=3), "optimism").set_index("metric")
    assert efron.apparent["c_index"] == pytest.approx(r["c_index"][0], abs=1e-9)
    assert efron.apparent["calibration_slope"] == pytest.approx(1, abs=1e-5)
    weighted = table(run(tmp_path, d, text + COX, "--time.ties=breslow"), "optimism")
    unweighted = table(
        run(tmp_path, d, text + COX, "--time.ties=breslow", "--evaluate.weights=none"), "optimism"
    )
    copies = d.loc[d.index.repeat(d.weight)].assign(id=lambda t: range(len(t)), weight=1)
    copied = table(run(tmp_path, copies, text + COX, "--time.ties=breslow", ranks=2), "optimism")
    assert_allclose(weighted[["apparent", "optimism"]], copied[["apparent", "optimism"]], atol=1e-5)
    assert (abs(weighted.optimism - unweighted.optimism) > 1e-4).all()


def test_incidence_allows_for_clusters(tmp_path, r):
    output = run(tmp_path, families(), EVERYONE + "[describe]\nincidence = smoker\n", ranks=2)
    rates = table(output, "incidence_rates").query("outcome == 'y'")
    assert_allclose(np.log(rates.upper / rates.rate), r["rate_margin"], rtol=1e-5)
    curves = table(output, "cumulative_incidence").query("outcome == 'y' and years == 4")
    risk = curves.incidence.to_numpy()
    assert_allclose(curves.lower, risk ** np.exp(-r["incidence_margin"] / (risk * np.log(risk))), rtol=1e-5)


def test_a_single_event_and_a_single_cluster_keep_their_exact_intervals(tmp_path):
    d = families()
    one_case = d.assign(event=d.event * (d.event.groupby(d.smoker).cumsum() == 1))
    for people, cluster in (one_case, "family"), (d, "centre"):
        text = EVERYONE.replace("family", cluster) + "[describe]\nincidence = smoker centre\n"
        rates = table(run(tmp_path, people, text), "incidence_rates").query("outcome == 'y'")
        rates = rates[rates.by == ("smoker" if cluster == "family" else "centre")]
        assert len(rates) == 2
        assert_allclose(rates.lower / rates.rate, stats.gamma.ppf(0.025, rates.events) / rates.events)


def test_copies_of_people_make_no_study_large_enough(tmp_path):
    d = families().assign(family=lambda t: t.id, weight=1, x=lambda t: np.roll(t.x, 30) + t.x / 4)
    copies = d.loc[d.index.repeat(10)].assign(id=lambda t: range(len(t)))
    text = EVERYONE + "[model.m]\ntype = cox\noutcomes = y\n"
    plain = table(run(tmp_path, d, text.replace("cluster = family", "")), "sample_size").iloc[0]
    copied = table(run(tmp_path, copies, text, ranks=2), "sample_size").iloc[0]
    assert 0.3 < plain.shrinkage < 0.9 and copied.shrinkage == pytest.approx(plain.shrinkage, abs=0.05)


def test_basis_risks_are_weighted_means(tmp_path):
    d = families().assign(set="train", weight=lambda t: np.where(t.x > 0, 5, 1))
    both = pd.concat([d, d.assign(id=d.id + len(d), set="test")])
    text = "[split]\ncolumn = set\n[evaluate]\nhorizons = 4\npersonal = yes\nage_bands = 90\nbootstrap = 0\n"
    output = run(tmp_path, both, text + COX, ranks=2)
    risks, row = read(output / "predictions/m.h5", "risk")[:, 0, 0], table(output, "basis_risk").iloc[0]
    assert row.basis_risk == pytest.approx(np.average(risks, weights=d.weight), rel=1e-6)
    assert row["median"] == pytest.approx(np.median(np.repeat(risks, d.weight)), rel=0.01)


def test_copies_of_a_few_events_are_not_ample(tmp_path):
    """Ten copies of a dozen events overfit two terms as much as the dozen do."""
    d = families().assign(event=lambda t: t.event * (t.event.cumsum() % 15 == 0), family=lambda t: t.id)
    copies = d.loc[d.index.repeat(10)].assign(id=lambda t: range(len(t)), weight=1)
    text = EVERYONE + "[evaluate]\nhorizons = 4\n" + COX
    assert 10 <= d.event.sum() < 20
    assert list(table(run(tmp_path, copies, text), "risk_calibration").slope_from) == ["cross-fits"]
    alone = run(tmp_path, copies.assign(family=copies.id), text)
    assert list(table(alone, "risk_calibration").slope_from) == ["as fitted"]


def test_intervals_of_c_hold_when_few_clusters_are_held_out(tmp_path):
    """The people of a centre are in truth independent, but four centres cannot show that."""
    cohort = draw([Disease("d", 400, 150, {"x1": 0.6})], n=2000, death=0)
    centre = cohort.people.id % 5
    cohort.people = cohort.people.assign(centre=centre, set=np.where(centre == 0, "train", "test"))
    text = cohort.study(tmp_path, columns="x1", split="column = set\ncluster = centre")
    text += "[model.m]\ntype = given\ncolumns = x1\n[evaluate]\nbootstrap = 255\nstatistics = c_index\n"
    found = table(run_study(tmp_path, text, command="run")[0], "c_index")
    covered = (found.lower < found.c_index.mean()) & (found.c_index.mean() < found.upper)
    assert len(found) == 150 and share_at_least(covered, 0.95, level=0.01) and covered.mean() < 1
