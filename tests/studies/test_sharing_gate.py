"""The gate as a whole: what one person's record can change, what is shown rightly, and what the team gets."""

import json
import re
import stat

import numpy as np
import pandas as pd
import pytest
from conftest import run_pansurv
from report_support import words_of_report
from scipy import stats
from studies import plain_study, read, run_study

OUTCOMES = [f"d{k}" for k in range(6)]
STUDY = """
[participants]
file = people.csv
id = id
end = end
age = age
[features.all]
columns = x origin lone dose carrier gappy
[events.diagnoses]
file = diagnoses.csv
code = code
date = years
[time]
unit = years
[split]
column = set
[model.cox]
type = cox
schoenfeld = yes
splines = x
[model.lasso]
type = lasso_cox
[model.chosen]
type = cox
select = forward
[model.stacked]
type = cox
features = cox
[scan.s]
gain = yes
subgroups = site
[explain]
models = cox lasso stacked
[evaluate]
horizons = 10
bootstrap = 20
by = site
risk_categories = 0.1
reference = cox
[describe]
baseline = all
by = split site
by_outcome = d0 d1 d2
outcomes = d*
incidence = origin site
"""
# The one training participant born in Bhutan is also the only homozygote of `lone`, and the only carrier of `gappy`,
# which many people lack. One test participant alone is at the site on the island.
LONE, ISLANDER = 17, 1400
ABOUT_THEM = "bhutan|island|lone|gappy"


def write_cohort(folder, seed):
    """Only the diagnoses of the two lone people depend on the seed: each outcome is prevalent, incident or absent."""
    random, n = np.random.default_rng(1), 1500
    people = pd.DataFrame(
        {
            "id": range(n),
            "age": random.uniform(40, 70, n),
            "end": random.uniform(10.5, 14, n),
            "x": random.normal(size=n),
            "origin": random.choice(["england", "scotland"], n, p=[0.3, 0.7]),
            "site": random.choice(["north", "south"], n),
            "lone": 0,
            "dose": (random.random(n) < 0.2) * 1,
            "carrier": (random.random(n) < 0.03) * 1,
            "gappy": np.where(random.random(n) < 0.2, np.nan, 0),
            "set": np.repeat(["train", "validation", "test"], [800, 200, 500]),
        }
    )
    people.loc[LONE, ["origin", "lone", "gappy"]] = "bhutan", 2, 1
    people.loc[ISLANDER, "site"] = "island"
    people.loc[[5, 6], "dose"] = 2
    onsets = random.exponential(70 / np.exp(0.7 * people.x.to_numpy()), (len(OUTCOMES), n))
    own = np.random.default_rng(seed)
    for person in LONE, ISLANDER:
        onsets[:, person] = own.permutation([-1, -2, 0.01, own.uniform(1, 9), 99, 99])
    people.to_csv(folder / "people.csv", index=False)
    outcome, person = np.nonzero(onsets <= people.end.to_numpy())
    diagnoses = pd.DataFrame(
        {"id": person, "code": np.array(OUTCOMES)[outcome], "years": onsets[outcome, person]}
    )
    diagnoses.to_csv(folder / "diagnoses.csv", index=False)
    return people, diagnoses


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    found = []
    for seed, ranks in (1, 1), (2, 2), (3, 1):
        folder = tmp_path_factory.mktemp("gate")
        tables = write_cohort(folder, seed)
        found.append((run_study(folder, STUDY, command="run", exact=False, ranks=ranks)[0], *tables))
    return found


def rows_about_them(folder):
    found = {}
    for path in folder.glob("*.csv"):
        lines = pd.Series(path.read_text().splitlines()[1:], dtype=str)
        if (about := lines[lines.str.contains(ABOUT_THEM)]).size:
            found[path.stem] = list(about)
    return found


def shared(output, name):
    return pd.read_csv(output / "tables" / f"{name}.csv", na_values="<5")


def exact(output, name):
    return pd.read_csv(output / "private" / "tables" / f"{name}.csv")


def test_one_persons_diagnoses_change_no_shareable_row_about_their_level(studies):
    first, *others = (rows_about_them(output / "tables") for output, _, _ in studies)
    assert {"hazard_ratios", "associations", "c_index", "metrics", "baseline"} <= set(first)
    for other in others:
        assert other == first
    # The same comparison of the exact tables finds them.
    first, second, _ = (rows_about_them(output / "private" / "tables") for output, _, _ in studies)
    differing = {name for name in first if first[name] != second.get(name)}
    assert {"fit_notes", "hazard_ratios", "associations", "c_index", "baseline", "attributions"} <= differing


def test_nor_do_they_change_what_the_report_says_about_it(studies):
    def said(output):
        rows = (row for table in words_of_report(output).tables.values() for row in table)
        return [
            row for row in rows if any(re.fullmatch(rf"(\w+ ?[=:] ?)?({ABOUT_THEM})", cell) for cell in row)
        ]

    first, second, _ = (output for output, _, _ in studies)
    assert said(first) and said(first) == said(second)


def test_a_rare_first_level_is_not_the_reference(studies):
    output = studies[0][0]
    ratios = shared(output, "hazard_ratios").query("model == 'cox' and term == 'origin=england'")
    assert set(ratios.reference) == {"scotland"} and ratios.ratio.notna().all()
    scanned = shared(output, "associations").query("term == 'origin=england'")
    assert len(scanned) == len(OUTCOMES) and scanned.hazard_ratio.between(0.4, 2.5).all()


def test_a_ratio_is_shown_just_when_its_carriers_have_enough_cases(studies):
    output, people, diagnoses = studies[0]
    cases = diagnoses[diagnoses.years > 0].merge(people).query("set == 'train' and carrier == 1")
    among_carriers = cases.code.value_counts().reindex(OUTCOMES, fill_value=0)
    ratios = shared(output, "hazard_ratios").query("model == 'lasso' and term == 'carrier'")
    few = among_carriers[ratios.outcome].between(1, 4).to_numpy()
    assert few.any() and not few.all()
    assert list(ratios.note.str.startswith("withheld", na=False)) == list(few)
    assert ratios[few][["ratio", "lower", "upper", "p"]].isna().all(axis=None)


def test_a_genotypes_moments_are_withheld_if_one_of_its_counts_is_small(studies):
    output = studies[0][0]
    assert exact(output, "baseline").query("variable == 'dose'")["mean"].notna().all()
    rows = shared(output, "baseline").query("people > 100")
    assert rows.query("variable == 'dose'")[["mean", "deviation"]].isna().all(axis=None)
    assert rows.query("variable == 'x'")[["mean", "deviation"]].notna().all(axis=None)


@pytest.mark.parametrize(
    ("name", "keys", "column"),
    [
        ("metrics", ["metric", "horizon"], "estimate"),
        ("differences", ["metric", "horizon"], "difference"),
        ("net_benefit", ["threshold"], "net_benefit"),
    ],
)
def test_what_is_shown_is_right_and_the_rest_has_a_reason(studies, name, keys, column):
    output = studies[0][0]
    both = shared(output, name).merge(
        exact(output, name), on=["model", "subset", "outcome", *keys], suffixes=("", "_exact")
    )
    both = both[both[f"{column}_exact"].notna()]
    shown, error = both[column].notna(), (both[column] - both[f"{column}_exact"]).abs()
    standard_error = (both.upper_exact - both.lower_exact).fillna(0) / 3.92
    assert (error <= np.maximum(standard_error / 3, 1e-3 * both[column].abs()))[shown].all()
    assert both.reason[~shown].str.startswith("withheld").all()
    assert shown[both.subset == "all"].mean() > 0.7


def test_the_team_gets_exact_tables_that_nobody_else_can_read(studies):
    output = studies[2][0]
    private = {path.name: path.read_text() for path in (output / "private" / "tables").iterdir()}
    for path in [output / "private", *(output / "private" / "tables").iterdir()]:
        assert not path.stat().st_mode & stat.S_IRWXO
    run_study(output.parent, STUDY, command="run", output="exact")
    for path in (output.parent / "exact" / "tables").glob("*.csv"):
        assert path.stem == "timings" or path.read_text() == private[path.name], path.name


def test_the_schema_describes_every_table(studies):
    folder = studies[0][0] / "tables"
    schema = pd.read_csv(folder / "schema.csv")
    assert set(schema.table) == {path.stem for path in folder.glob("*.csv")} - {
        "schema",
        "sharing",
        "sources",
    }
    for name, columns in schema.groupby("table"):
        cells = pd.read_csv(folder / f"{name}.csv", dtype=str, keep_default_na=False)
        assert list(cells) == list(columns.column)
        for column, kind in zip(columns.column, columns.type, strict=True):
            if kind not in ("text", "note"):
                numbers = cells[column].replace({"": "NaN"} | ({"<5": "NaN"} if kind == "count" else {}))
                numbers = numbers.astype(float).dropna()
                assert kind != "count" or (numbers % 5 == 0).all()
    study = json.loads((folder / "study.json").read_text())
    assert study["settings"]["describe"]["by"] == ["split", "site"] and study["cohort"] == "cohort.h5"
    sources = pd.read_csv(folder / "sources.csv").query("table == 'c_index'")
    assert set(sources.file) == {
        "cohort.h5",
        *(f"models/{name}.h5" for name in ("cox", "lasso", "chosen", "stacked")),
    }


@pytest.mark.parametrize("min_count", [0, 5])
def test_a_table_too_long_to_keep_in_memory_comes_out_whole(tmp_path, min_count):
    (tmp_path / "study.ini").write_text(
        "[simulate]\nparticipants = 1000\nfeatures = 150\ndiseases = 150\nmissing = 0\n"
        f"[sharing]\nmin_count = {min_count}\n[model.m]\ntype = cox\nridge = 100\n"
    )
    run_pansurv("fit", tmp_path / "study.ini", exact=False)
    output = tmp_path / "results"
    assert (output / "tables" / "hazard_ratios.csv").stat().st_size > 2**20
    coefficients = read(output / "models" / "m.h5", "coefficients")
    whole, shown = exact(output, "hazard_ratios"), shared(output, "hazard_ratios")
    np.testing.assert_allclose(whole.ratio, np.exp(coefficients.T).ravel())
    assert whole[["outcome", "term"]].equals(shown[["outcome", "term"]])
    assert shown.note.str.startswith("withheld").any() == (min_count > 0)
    assert not list(output.rglob("*.pansurv-draft"))


def test_the_equation_shows_no_hazard_of_a_stratum_with_few_people_or_events(tmp_path):
    """A penalised fit's hazards are smoothed, so their steps do not show how few the events are."""
    people, diagnoses = write_cohort(tmp_path, 1)
    cases = diagnoses.query("code == 'd0' and years > 0 and id < 800").id.to_numpy()
    spared = np.setdiff1d(range(800), diagnoses.query("code == 'd0'").id)
    people.loc[[*cases[:2], *spared[:30]], "site"] = "village"
    people.loc[spared[30:33], "site"] = "farm"
    people.to_csv(tmp_path / "people.csv", index=False)
    diagnoses[(diagnoses.code == "d0") & (diagnoses.id.isin(cases[:60]) | (diagnoses.years <= 0))].to_csv(
        tmp_path / "diagnoses.csv", index=False
    )
    model = "[model.m]\ntype = cox\nridge = 5\nstrata = site\n[evaluate]\nhorizons = 5\n"
    output, _ = run_study(tmp_path, STUDY.split("[model.cox]")[0] + model, exact=False)
    assert set(exact(output, "equation").stratum.dropna()) == {"north", "south", "village", "farm"}
    assert set(shared(output, "equation").stratum.dropna()) == {"north", "south"}


def test_a_stacked_models_attributions_leave_out_the_rare_features_of_the_model_behind_it(studies):
    features = [
        set(read_table(studies[0][0], "attributions").query("model == 'stacked'").feature)
        for read_table in (exact, shared)
    ]
    assert {"x", "gappy"} <= features[0] and "x" in features[1] and not {"lone", "gappy"} & features[1]


def test_two_exposures_do_not_give_back_a_hidden_count_by_subtraction(tmp_path):
    """The width of an exact interval gives a rate's events. Those of the two sexes add up to everyone's."""
    n = 2000
    people = pd.DataFrame({"id": range(n), "end": 10.0, "died": 0, "x": np.arange(n) % 7})
    people = people.assign(male=people.id % 2, miner=(people.id < 100) * 1)
    text = plain_study("x") + "[describe]\nincidence = male miner\n"
    candidates = np.arange(1, 200)
    widths = stats.gamma.ppf(0.975, candidates + 1) / stats.gamma.ppf(0.025, candidates)
    seen = []
    for miners in 1, 3:
        cases = people.id.isin([*range(miners), *range(200, 283 - miners)]) * 1
        people.assign(event=cases, time=np.where(cases, 4.9, 10.0)).to_csv(
            tmp_path / "people.csv", index=False
        )
        output, _ = run_study(tmp_path, text, command="run", exact=False)
        rows = exact(output, "incidence_rates").query("outcome == 'y'")
        assert [candidates[abs(widths - w).argmin()] for w in rows.upper / rows.lower] == list(rows.events)
        others = shared(output, "incidence_rates").query("outcome == 'y' and by == 'miner'").iloc[0]
        curve = shared(output, "cumulative_incidence").query("outcome == 'y' and by == 'miner'")
        seen.append([others.rate * (19_000 - 5.1 * (83 - miners)) / 1000, curve.incidence.max() * 1900])
    np.testing.assert_allclose(seen, 80, atol=0.1)


def test_a_preprocessed_column_that_few_people_have_is_not_described(tmp_path):
    """A mean and a deviation would give the three people's values, and the number of carriers."""
    people, _ = write_cohort(tmp_path, 1)
    training = people.index[people.set == "train"]
    people["assay"] = pd.Series([3.1, 4.7, 9.2], training[:3])
    people.to_csv(tmp_path / "people.csv", index=False)
    text = STUDY.split("[model.cox]")[0].replace("origin lone dose carrier gappy", "lone assay")
    text += "[preprocess.all]\nscale = standard\n[model.m]\ntype = cox\nridge = 5\n[evaluate]\nhorizons = 5\n"
    output, _ = run_study(tmp_path, text, exact=False)
    notes = shared(output, "preprocessing").set_index("column").note
    assert "mean" in notes["x"] and notes["assay"] == notes["lone"] == "standardised"
    assert "assay" in set(exact(output, "equation").term) and "assay" not in set(
        shared(output, "equation").term
    )
    ratios = shared(output, "hazard_ratios").query("outcome == 'd0'").set_index("term").ratio
    assert ratios["x"] > 0 and np.isnan(ratios["assay"])


@pytest.mark.parametrize("keys", ["type = logistic\nhorizon = 1", "type = cox\nweights = early"])
def test_a_ratio_rests_only_on_the_events_that_its_fit_counts(tmp_path, keys):
    """The fit sees 40 cases of y, of whom 2 are carriers, and 3 cases of z. There are many more that it does not."""
    n = 1200
    people = pd.DataFrame(
        {"id": range(n), "end": 10, "died": 0, "x": np.random.default_rng(1).normal(size=n)}
    )
    people["carrier"] = ((people.id < 2) | (people.id % 4 == 0) & (people.id >= 100)) * 1
    late = people.id >= 1000
    for suffix, early in ("", people.id < 40), ("_z", people.id.between(50, 52)):
        people[f"time{suffix}"] = np.select([early, late], [0.5, 5], 10)
        people[f"event{suffix}"] = (early | late) * 1
    people.assign(early=~late * 1).to_csv(tmp_path / "people.csv", index=False)
    text = plain_study("x carrier") + "[outcome.z]\ntime = time_z\nevent = event_z\n"
    text += f"[split]\nfractions = 1 0 0\n[model.m]\noutcomes = y z\n{keys}\n[evaluate]\nhorizons = 1\n"
    output, _ = run_study(tmp_path, text, exact=False)
    ratios = [
        read_table(output, "hazard_ratios").set_index(["outcome", "term"]).ratio
        for read_table in (exact, shared)
    ]
    assert ratios[0][[("y", "x"), ("y", "carrier"), ("z", "x")]].notna().all()
    assert list(ratios[1].dropna().index) == [("y", "x")]
    equation = shared(output, "equation").query("part == 'coefficient'").dropna(subset="value")
    assert list(zip(equation.outcome, equation.term, strict=True)) == [("y", "x")]


def test_a_stored_model_of_landmarks_shares_nothing_of_few_training_people(tmp_path):
    """Three carriers and three cases have nine rows each, which the second study's rule would let through."""
    people = pd.DataFrame({"id": range(600), "end": 10, "died": 0, "time": 9})
    people["x"] = np.random.default_rng(1).normal(size=600)
    first = people.assign(carrier=(people.id < 3) * 1, event=people.id.between(3, 5) * 1)
    first.to_csv(tmp_path / "people.csv", index=False)
    study = plain_study("x carrier")
    model = "[split]\nfractions = 1 0 0\n[landmarks]\nyears = 0 1 2\n[model.m]\ntype = cox\noutcomes = y\nridge = 1\n"
    run_study(tmp_path, study + model, output="first", exact=False)
    second = people.assign(id=people.id + 600, carrier=people.id % 2, event=(people.id % 3 == 0) * 1)
    second.to_csv(tmp_path / "people.csv", index=False)
    output, _ = run_study(tmp_path, study + "[predict]\nmodels = first\n", command="run", exact=False)

    carriers = "feature == 'carrier' and cohort == 'training'"
    assert exact(output, "case_mix").query(carriers)["count"].item() == 9
    assert exact(output, "case_mix_outcomes").query("cohort == 'training'").events.item() == 9
    features = shared(output, "case_mix")
    assert features.query(carriers)[["count", "share"]].isna().all(axis=None)
    assert features.query("feature == 'carrier'").standardised_difference.isna().all()
    assert features.query("feature == 'x'")["mean"].notna().all()
    outcomes = shared(output, "case_mix_outcomes").set_index("cohort")[["events", "rate"]]
    assert outcomes.loc["training"].isna().all() and outcomes.loc["new"].notna().all()
