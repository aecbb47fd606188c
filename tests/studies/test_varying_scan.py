"""Scans of time-varying features, and ratios by period, against R and against simulated lives."""

import h5py
import numpy as np
import pandas as pd
import pytest
from dated_lives import lives, save, tables
from scipy import stats
from studies import r_table, read, run_study, table

STUDY = (
    tables(history="columns = A")
    + """
[features.recent]
events = dx
columns = A
look_back = 3
[scan.map]
features = history recent
outcomes = B death
time_varying = history recent
lag = 0.5
adjust = age
strata = centre
periods = 3
[scan.weighted]
features = history labs
outcomes = B death
time_varying = history labs
adjust = age history_A
weights = w
[model.m]
type = cox
features = basic history labs
outcomes = B death
time_varying = history labs
strata = centre
periods = 3
"""
)


@pytest.fixture(scope="module")
def from_r(tmp_path_factory):
    folder = tmp_path_factory.mktemp("varying")
    people, labs, dx = lives(1500)
    random = np.random.default_rng(2)
    people = people.assign(centre=random.integers(0, 2, len(people)), w=random.uniform(0.5, 2, len(people)))
    save(folder, people, labs, dx)
    return folder, r_table("varying_scan_oracle.R", folder, folder / "expected.csv")


@pytest.mark.parametrize("ranks", [1, 3])
def test_scans_and_periods_equal_those_of_coxph(from_r, ranks):
    folder, expected = from_r
    output, _ = run_study(folder, STUDY, command="run", output=f"on_{ranks}", ranks=ranks)
    for row in expected.query("scan != 'model'").itertuples():
        path = output / f"scans/{row.scan}.h5"
        cell = (
            list(read(path, "features")).index(row.feature),
            list(read(path, "outcomes")).index(row.outcome),
        )
        counts = f"{row.group}/" if "variants" in row.group else ""
        # The map's fits are exact. The others stop as all scans do.
        within = 1e-6 if row.scan == "map" else 1e-4
        for name in ("coefficient", "standard_error"):
            found = read(path, f"{row.group}/{name}")[cell]
            assert found == pytest.approx(getattr(row, name), abs=within * row.standard_error), row
        assert [read(path, counts + name)[cell] for name in ("people", "events")] == [row.people, row.events]
        if row.group == "crude":
            assert read(path, "crude/likelihood_ratio")[cell] == pytest.approx(row.gain, abs=1e-6)

    wanted = expected.query("scan == 'model'").set_index(["outcome", "group"]).sort_index()
    periods = (
        table(output, "period_ratios").query("term == 'x'").set_index(["outcome", "period"]).sort_index()
    )
    np.testing.assert_allclose(np.log(periods.ratio), wanted.coefficient, atol=1e-6)
    assert (list(periods.people), list(periods.events)) == (list(wanted.people), list(wanted.events))
    early, late = (wanted.loc["B", period] for period in ("0-3", "3+"))
    z = (early.coefficient - late.coefficient) / np.hypot(early.standard_error, late.standard_error)
    np.testing.assert_allclose(periods.interaction_p["B"], 2 * stats.norm.sf(abs(z)), rtol=1e-5)
    sensitivity = table(output, "sensitivity").query("analysis == 'period'")
    assert set(sensitivity.level) == {"0-3", "3+"} and sensitivity.interaction_p.between(0, 1).all()


SIMULATED = """
[simulate]
participants = 12000
features = 2
diseases = 45
rarest = 0.003
commonest = 0.2
lives = yes
burden = 0
measurements = 0
[time]
scale = age
[scan.map]
features = history
outcomes = disease_*
time_varying = history
adjust = age male
"""


def test_the_map_finds_planted_pairs_holds_its_size_and_is_near_the_exact_fits(tmp_path):
    exact = (
        "[scan.exact]\nfeatures = history\noutcomes = disease_1*\ntime_varying = history\nadjust = age male\n"
    )
    output, _ = run_study(tmp_path, SIMULATED + exact, command="run", exact=False)
    path = output / "scans/map.h5"
    coefficients, errors, p = (
        read(path, f"adjusted/{name}") for name in ("coefficient", "standard_error", "p")
    )
    some = [list(read(path, "outcomes")).index(name) for name in read(output / "scans/exact.h5", "outcomes")]
    wanted = {
        name: read(output / "scans/exact.h5", f"adjusted/{name}")
        for name in ("coefficient", "standard_error", "p")
    }
    finite = np.isfinite(wanted["coefficient"])
    assert np.array_equal(np.isfinite(coefficients[:, some]), finite) and 0.5 < finite.mean() < 1
    for ours, name in ((coefficients, "coefficient"), (errors, "standard_error")):
        gaps = (ours[:, some][finite] - wanted[name][finite]) / wanted["standard_error"][finite]
        assert 0 < abs(gaps).max() < 0.005
    np.testing.assert_allclose(np.log(p[:, some]), np.log(wanted["p"]), rtol=0.01, atol=0.01)

    with h5py.File(output / "cohort.h5") as cohort:
        planted = np.zeros(p.shape, dtype=bool)
        planted[cohort["truth/lives/sequelae/cause"][()], cohort["truth/lives/sequelae/outcome"][()]] = True
    ample = read(path, "exposed_events") >= 30
    assert (planted & ample).sum() >= 5 and (coefficients[planted & ample] > 0).mean() > 0.9
    # Pairs that a chain of two sequelae or a common cause links are not null.
    links = (planted | planted.T | np.eye(len(planted), dtype=bool)).astype(int)
    null = p[(links @ links == 0) & np.isfinite(p)]
    assert len(null) > 700 and 0.02 < (null < 0.05).mean() < 0.07
    # A disease cannot follow itself, and a pair with a few exposed cases is withheld.
    assert np.isnan(np.diag(p)).all()
    shared = table(output, "associations").query("scan == 'map' and adjustment == 'adjusted'")
    few = (
        pd.read_csv(output / "private/tables/associations.csv").loc[shared.index].exposed_events.between(1, 4)
    )
    assert few.any() and pd.to_numeric(shared.hazard_ratio[few], errors="coerce").isna().all()


def test_a_lag_removes_an_association_that_is_only_reverse_causation(tmp_path):
    """A is diagnosed in the half year before a third of the onsets of B, and otherwise by chance."""
    random, n = np.random.default_rng(1), 8000
    onset = np.ceil(random.exponential(20_000, n))
    a_day = np.where(random.random(n) < 1 / 3, onset - random.integers(1, 180, n), np.inf)
    a_day = np.minimum(a_day, np.ceil(random.exponential(9000, n)) - 2000)
    dx = pd.concat(
        pd.DataFrame({"id": range(n), "code": c, "day": d}) for c, d in (("A", a_day), ("B", onset))
    )
    people = pd.DataFrame({"id": range(n), "end": 3650, "died": 0, "age": 50})
    save(tmp_path, people, pd.DataFrame({"id": range(n), "test": "x", "value": 1, "day": 0}), dx)
    scans = (
        f"[scan.lag{lag}]\nfeatures = history\noutcomes = B\ntime_varying = history\nlag = {lag}\n"
        for lag in (0, 1)
    )
    output, _ = run_study(tmp_path, STUDY.split("[scan")[0] + "".join(scans), command="run")
    ratios = table(output, "associations").set_index("scan")
    assert ratios.lower["lag0"] > 1.8 and ratios.lower["lag1"] < 1 < ratios.upper["lag1"]
