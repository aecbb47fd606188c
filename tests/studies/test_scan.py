"""Association scans and forward selection, against R's survival package and under the null."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from studies import people, r_table, read, run_study, study_of, table

DIVERGING = 4


def cohort(n=3000):
    """Numbers x*, and s*: mostly zero, one of them with gaps. `gappy`, `skewed` and `diet` are dense."""
    frame = people(n=n, features=4, outcomes=2)
    random = np.random.default_rng(5)
    frame["gappy"] = np.where(random.random(n) < 0.3, np.nan, frame.x0 + random.normal(size=n))
    frame["skewed"] = np.exp(frame.x1 / 2)
    frame["diet"] = random.choice(["fish", "meat", "plants"], n)
    frame["male"] = random.integers(0, 2, n)
    for j, share in enumerate([0.05, 0.02, 0.01]):
        frame[f"s{j}"] = (random.random(n) < share * (1 + frame.y1)).astype(int)
    frame["s3"] = np.where(
        random.random(n) < 0.02, np.nan, random.exponential(size=n) * (random.random(n) < 0.03)
    )
    # Few events at few times, so that the sparse features' zeros are skipped.
    frame["y1"] *= random.random(n) < 0.5
    return frame


def oracle(task, folder, frame, features, adjust="", ties="efron", on_age=False, stratum=None):
    parts = []
    for outcome in [name for name in frame if name[0] == "y"]:
        entry = frame.age * 365.25 * on_age
        time = frame["t" + outcome[1:]]
        part = frame.assign(outcome=outcome, entry=entry, exit=entry + time, event=frame[outcome])
        parts.append(part.assign(stratum=frame[stratum] if stratum else 1)[time > 0])
    pd.concat(parts).to_csv(folder / "long.csv", index=False)
    return r_table("scan_oracle.R", task, folder / "long.csv", ties, features, adjust, folder / "r.csv")


def scan(folder, frame, features, keys, *overrides, **options):
    study = study_of(folder, frame, features) + "[split]\ncolumn = set\n[scan.s]\n" + keys.replace("; ", "\n")
    return run_study(folder, study, *overrides, command="run", **options)[0]


def cells(output, dataset, expected):
    """The scan's values in the order of the oracle's rows."""
    path = output / "scans" / "s.h5"
    columns, outcomes, values = list(read(path, "column")), list(read(path, "outcomes")), read(path, dataset)
    terms = [columns.index(feature) for feature in expected.feature] + np.array(expected.get("level", 1)) - 1
    return values[terms, [outcomes.index(outcome) for outcome in expected.outcome]]


@pytest.mark.parametrize(
    ("ties", "scale", "adjust", "stratum", "ranks"),
    [
        ("efron", "followup", "age male", None, 1),
        ("breslow", "age", "x0 x1 centre male", None, 2),
        ("efron", "age", "x2", "centre", 3),
    ],
)
def test_hazard_ratios_match_r(tmp_path, ties, scale, adjust, stratum, ranks):
    frame = cohort()
    features = "x0 x1 gappy skewed diet male s0 s1 s2 s3"
    keys = f"adjust = {adjust}" + (f"; strata = {stratum}" if stratum else "")
    output = scan(
        tmp_path, frame, features, keys, f"--time.ties={ties}", f"--time.scale={scale}", ranks=ranks
    )
    found = oracle("associations", tmp_path, frame, features, adjust, ties, scale == "age", stratum)
    for kind, expected in found.groupby("kind"):
        gap = (cells(output, f"{kind}/coefficient", expected) - expected.coefficient) / expected.error
        assert np.abs(gap).max(skipna=False) < 1e-4
        np.testing.assert_allclose(
            cells(output, f"{kind}/standard_error", expected), expected.error, rtol=1e-4
        )
        np.testing.assert_allclose(
            cells(output, f"{kind}/likelihood_ratio", expected), expected.ratio, atol=1e-4
        )
        smooth = expected[expected.feature.isin(["x0", "x1", "gappy", "skewed", "s3"])]
        np.testing.assert_allclose(
            np.log(cells(output, f"{kind}/p", smooth)), np.log(smooth.p), rtol=0, atol=1e-3
        )
    assert (cells(output, "people", found) == found.people).all()
    assert (cells(output, "events", found) == found.events).all()

    row = (
        table(output, "associations")
        .query("term == 's0' and outcome == 'y0' and adjustment == 'adjusted'")
        .iloc[0]
    )
    r = found.query("feature == 's0' and outcome == 'y0' and kind == 'adjusted'").iloc[0]
    limits = np.exp(r.coefficient + np.array([0, -1, 1]) * stats.norm.ppf(0.975) * r.error)
    np.testing.assert_allclose([row.hazard_ratio, row.lower, row.upper], limits, rtol=1e-4)
    assert row.exposed_events == ((frame.s0 == 1) & (frame.y0 == 1) & (frame.t0 > 0)).sum()


def test_splines_interactions_and_gains_match_r(tmp_path):
    frame = cohort(1500)
    # A real curve, so that some p-values are tiny; and everyone at risk, so that R finds the same knots.
    frame = frame.assign(x0=np.exp(frame.x0), t0=frame.t0.clip(lower=1))
    features = "x0 x1 gappy diet"
    keys = "adjust = age male; nonlinear = yes; interactions = all; gain = yes"
    output = scan(tmp_path, frame, features, keys, "--evaluate.bootstrap=200", ranks=2)
    splines = oracle("splines", tmp_path, frame, "x0 x1 gappy", "age male")
    np.testing.assert_allclose(
        np.log(cells(output, "nonlinear/p", splines)), np.log(splines.p), rtol=1e-3, atol=1e-4
    )

    pairs = oracle("pairs", tmp_path, frame, features, "age male")
    both = pairs.merge(table(output, "interactions"), on=["outcome", "first", "second"])
    assert len(both) == len(pairs) == 12
    np.testing.assert_allclose(both.p_y, both.p_x, rtol=1e-3)
    numbers = both[both.second != "diet"]
    np.testing.assert_allclose(np.log(numbers.hazard_ratio), numbers.coefficient, atol=1e-6)

    gains = oracle("gains", tmp_path, frame, features, "age male")
    for name in ("c_alone", "c_base", "c_with"):
        np.testing.assert_allclose(cells(output, f"gain/{name}", gains), gains[name], atol=1e-4)
    gain = table(output, "gain_in_c").set_index(["feature", "outcome"])
    assert 0 < gain.lower["x0", "y0"] < gain.gain["x0", "y0"] < gain.upper["x0", "y0"]
    assert gain.lower["diet", "y0"] < 0


def test_gains_by_folds_are_out_of_sample(tmp_path):
    frame = people(n=300, features=2, outcomes=1)
    frame["noise"] = np.random.default_rng(1).choice([f"level{n}" for n in range(30)], len(frame))
    study = study_of(tmp_path, frame, "x0 noise") + "[split]\nfolds = 4\n[scan.s]\nadjust = x0\ngain = yes\n"
    gain = table(run_study(tmp_path, study, command="run")[0], "gain_in_c").set_index("feature")
    assert gain.gain["noise"] < 0 and gain.c_base["noise"] > 0.6
    assert gain.c_base["x0"] == 0.5 and gain.c_with["x0"] == pytest.approx(gain.c_base["noise"])


@pytest.mark.parametrize(
    ("correction", "family"), [("bh", "scan"), ("bh", "outcome"), ("bonferroni", "scan")]
)
def test_corrections_count_each_feature_once(tmp_path, correction, family):
    output = scan(tmp_path, cohort(500), "x* diet s0", f"correction = {correction}; family = {family}")
    tests = table(output, "associations").drop_duplicates(["feature", "outcome"])
    for _, part in tests.groupby(family):
        bonferroni = part.p * len(part)
        steps = bonferroni / part.p.rank() if correction == "bh" else bonferroni
        np.testing.assert_allclose(part.q, [min(1, steps[part.p >= p].min()) for p in part.p])
    assert ((tests.q <= 0.05) == (tests.significant == "yes")).all()


def test_rare_features_and_rare_diseases_keep_their_error_rates(tmp_path):
    study = (
        "[simulate]\nparticipants = 6000\ndiagnoses = history=600\nnumbers = markers=40\ncategorical = habits=40\n"
        "diseases = 60\ncausal = 0\nrarest = 0.001\ncommonest = 0.03\nmissing = 0\ncorrelation = 0\n"
        "[scan.s]\nexclude = age male\noutcomes = disease_*\nadjust = age male\nfamily = outcome\nnonlinear = yes\n"
    )
    path = run_study(tmp_path, study, command="run", ranks=2)[0] / "scans" / "s.h5"
    columns = pd.Series(read(path, "column"))
    p, state = read(path, "adjusted/p"), read(path, "adjusted/state")
    assert (state == DIVERGING).sum() > 10_000 and (state == 5).mean() < 0.002

    def within_level(values, level):
        values = values[~np.isnan(values)]
        return (values <= level).sum() <= stats.binom.ppf(0.999, len(values), level)

    for group in ("history", "markers", "habits"):
        of_group = p[columns.str.startswith(group) & ~columns.duplicated()]
        assert all(within_level(of_group, level) for level in (0.05, 0.01, 0.001, 0.0001)), group
    assert all(within_level(read(path, "nonlinear/p"), level) for level in (0.05, 0.005))
    assert np.nanmean(p[columns.str.startswith("markers")] <= 0.05) > 0.03
    # Under the null, the false discovery rate is the chance of any discovery.
    assert within_level(np.fmin.reduce(read(path, "adjusted/q")), 0.05)
    # The usual test would not have.
    wald = 2 * stats.norm.sf(
        np.abs(read(path, "adjusted/coefficient") / read(path, "adjusted/standard_error"))
    )
    assert not within_level(np.where(state == DIVERGING, 1, wald), 0.0001)


def test_a_rare_feature_gets_about_the_exact_p_value(tmp_path):
    """With all events at risk among the same people, the carriers' events are hypergeometric."""
    n, events = 5000, 50
    frame = pd.DataFrame(
        {"id": range(n), "age": 50, "end": 100, "set": "train", "y0": (np.arange(n) < events) * 1}
    )
    frame["t0"] = np.where(frame.y0, np.arange(n) + 1, 100)
    cases = [(400, 0), (400, 1), (400, 12), (100, 6), (20, 1), (20, 3)]
    for j, (carriers, exposed) in enumerate(cases):
        frame[f"x{j}"] = 0
        frame.loc[[*range(20, 20 + exposed), *range(events, events + carriers - exposed)], f"x{j}"] = 1
    found = table(scan(tmp_path, frame, "x*", "people = all"), "associations")
    laws = [(stats.hypergeom(n, carriers, events), exposed) for carriers, exposed in cases]
    np.testing.assert_allclose(found.p, [2 * min(law.cdf(k), law.sf(k - 1)) for law, k in laws], rtol=0.2)
    assert found.hazard_ratio[0] == 0 and "no finite estimate" in found.note[0]


def test_what_cannot_be_tested_is_named_and_small_counts_are_withheld(tmp_path):
    frame = people(n=400, features=3, outcomes=2)
    frame["y1"] = ((frame.index < 3) & (frame.t1 > 0)) * 1
    frame = frame.assign(flat=3.0, twin=2 * frame.x0, town=[f"t{i % 90}" for i in range(400)], rare=0)
    frame.loc[frame.query("y0 == 1 and t0 > 0").index[:2], "rare"] = 1
    output = scan(tmp_path, frame, "flat twin town rare", "adjust = x0", exact=False)
    found = table(output, "associations").query("adjustment == 'adjusted'").set_index(["outcome", "feature"])
    assert "constant" in found.note["y0", "flat"] and "collinear" in found.note["y0", "twin"]
    assert "too many levels" in found.note["y0", "town"] and "min_cases" in found.note["y1", "twin"]
    assert found.events["y1", "twin"] == "<5"
    exact = table(output / "private", "associations").query("outcome == 'y1' and feature == 'twin'")
    assert exact.note.str.contains("min_cases").all()
    assert found.exposed_events["y0", "rare"] == "<5" and "withheld" in found.note["y0", "rare"]
    assert found.p.isna().all() and found.hazard_ratio.isna().all()


def test_a_scan_resumes_and_is_kept_when_its_section_leaves(tmp_path):
    cohort_keys = "[simulate]\nparticipants = 1500\nfeatures = 300\ndiseases = 20\n"
    study = cohort_keys + "[scan.s]\nadjust = age\n"
    output, _ = run_study(tmp_path, study, "--parallel.wall_time=0.001s", command="run", status=75)
    assert not (output / "scans" / "s.h5").exists()
    run_study(tmp_path, study, command="explain", ranks=3)
    other, _ = run_study(tmp_path, study, command="run", output="other")
    assert (output / "tables" / "associations.csv").read_bytes() == (
        other / "tables" / "associations.csv"
    ).read_bytes()
    assert not list((output / "work").glob("scan.*"))
    assert "scan s: up to date" in run_study(tmp_path, study, command="run")[1].stdout
    assert (
        "up to date"
        not in run_study(tmp_path, study, "--time.ties=breslow", command="run")[1].stdout.split("scan s")[1]
    )
    run_study(
        tmp_path, cohort_keys + "[model.m]\ntype = cox\ncolumns = age\noutcomes = death\n", command="explain"
    )
    assert not (output / "tables" / "associations.csv").exists()
    assert "scan s: up to date" in run_study(tmp_path, study, "--time.ties=breslow", command="run")[1].stdout


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("[scan.s]\nadjust = agee", "did you mean 'age'"),
        ("[scan.s]\nfeatures = nothing", "scan.s.features"),
        ("[scan.s]\nwhere = age>200", "is left to scan"),
        ("[split]\nfractions = 1 0 0\n[scan.s]\ngain = yes", "no test participants"),
        ("[split]\nfolds = 3\n[model.m]\ntype = cox\n[scan.s]\nfeatures = m:selected", "has seen everyone"),
        ("[model.m]\ntype = cox\nselect = forward\nrobust = yes", "equal weight"),
    ],
)
def test_bad_scans_get_one_error(tmp_path, keys, message):
    study = f"[simulate]\nparticipants = 300\nfeatures = 4\ndiseases = 1\n{keys}\n"
    assert run_study(tmp_path, study, command="run", status=2, ranks=2)[1].stderr.count(message) == 1


@pytest.mark.parametrize("ranks", [1, 3])
def test_forward_selection_matches_r_and_feeds_a_joint_model(tmp_path, ranks):
    frame = people(n=900, features=20, outcomes=2)
    # Causes blurred by other features, which can then enter to make up for that.
    frame["x0"] += frame.x4 / 5 + frame.x5 / 8 - frame.x6 / 10 + frame.x7 / 12 - frame.x8 / 14
    study = study_of(tmp_path, frame) + (
        "[split]\ncolumn = set\n[model.steps]\ntype = cox\nselect = forward\nscreen_p = 0.7\n"
        "[model.joint]\ntype = mtl_cox\nfeatures = steps:selected\n[model.few]\ntype = cox\nselect = screen\nmost_selected = 2\n"
    )
    output, _ = run_study(tmp_path, study, command="explain", ranks=ranks)
    expected = oracle("forward", tmp_path, frame, " ".join(f"x{j}" for j in range(20)))
    chosen = table(output, "selected_features").query("selected == 'yes'")
    steps = chosen.query("model == 'steps'")
    assert steps[["outcome", "feature"]].values.tolist() == expected[["outcome", "feature"]].values.tolist()
    ratios = expected.merge(
        table(output, "hazard_ratios").query("model == 'steps'"),
        left_on=["outcome", "feature"],
        right_on=["outcome", "term"],
        how="outer",
    )
    np.testing.assert_allclose(np.log(ratios.ratio), ratios.coefficient, atol=1e-6)
    assert set(read(output / "models" / "joint.h5", "features")) == set(expected.feature)
    for outcome, tests in table(output, "selected_features").query("model == 'few'").groupby("outcome"):
        assert list(tests.query("p <= 0.05").nsmallest(2, "p").feature) == list(
            tests.query("selected == 'yes'").feature
        ), outcome


def test_selection_never_sees_the_people_who_judge_it(tmp_path):
    """Among 400 useless features, a selection made once for all folds would reach a C far above a half."""
    study = (
        "[simulate]\nparticipants = 500\nfeatures = 400\ndiseases = 1\ncausal = 0\nrarest = 0.3\ncommonest = 0.3\none_sex = 0\n"
        "[split]\nfolds = 4\n[evaluate]\nbootstrap = 0\n"
        "[model.m]\ntype = cox\nselect = forward\nexclude = age male\noutcomes = disease_*\nrefits = 3\n"
    )
    output, _ = run_study(tmp_path, study, command="run", ranks=2)
    assert abs(read(output / "evaluation.h5", "m/c_index")[0] - 0.5) < 0.08
    folds = [np.isfinite(read(output / "models" / "m.h5", f"folds/{f}/coefficients")) for f in (0, 1)]
    assert folds[0].sum() > 3 and (folds[0] != folds[1]).any()


@pytest.mark.parametrize("seed", range(4))
def test_a_scan_is_unmoved_by_units_order_and_the_other_features(tmp_path, seed):
    random = np.random.default_rng(seed)
    frame = people(seed=seed, n=int(random.integers(150, 700)), features=int(random.integers(4, 12)))
    rest = f"[time]\nscale = {random.choice(['age', 'followup'])}\n[scan.s]\nadjust = x0\n"
    unit = random.choice([-1, 1]) * 10 ** random.uniform(-3, 3)
    other = frame.sample(frac=1, random_state=seed).assign(x2=lambda f: unit * (f.x2 + 40))
    found = []
    for name, these, columns in (("first", frame, "x*"), ("second", other, "x0 x2")):
        output, _ = run_study(tmp_path, study_of(tmp_path, these, columns) + rest, command="run", output=name)
        row = list(read(output / "scans/s.h5", "features")).index("x2")
        found.append([read(output / "scans/s.h5", f"adjusted/{part}")[row] for part in ("coefficient", "p")])
    np.testing.assert_allclose(found[0][0], found[1][0] * unit, atol=1e-4)
    np.testing.assert_allclose(np.log(found[0][1]), np.log(found[1][1]), atol=1e-2, equal_nan=False)
