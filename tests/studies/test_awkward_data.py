"""Defaults on data that are skewed, mistyped or sampled unevenly, against a known truth."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from studies import read, run_study, table
from test_evaluation_truth import simple_study
from test_regressions import models
from truth import Disease, draw, mean_within, share_at_least, share_at_most


def test_skewed_features_with_few_events_give_no_excess_of_small_p(tmp_path):
    random, n = np.random.default_rng(1), 500
    people = (
        pd.DataFrame(np.exp(1.5 * random.normal(size=(n, 200)))).add_prefix("x").assign(end=10, set="train")
    )
    onsets = {f"d{k}": np.where(random.permutation(n) < 8, random.uniform(0, 10, n), 99) for k in range(200)}
    study = (
        simple_study(tmp_path, people, onsets, "x*")
        + "[scan.s]\nfeatures = f\n"
        + models(m="type = cox; columns = x0")
    )
    output, _ = run_study(tmp_path, study, command="explain")
    p = read(output / "scans/s.h5", "crude/p")
    assert 0.025 < (p < 0.05).mean() < 0.055 and share_at_most(p.ravel() < 0.001, 0.001)
    assert_allclose(read(output / "models/m.h5", "tests/p")[0], p[0], rtol=0.01)
    rows = table(output, "associations").dropna(subset="lower")
    assert len(rows) > 0.99 * p.size and share_at_least((rows.lower <= 1) & (rows.upper >= 1), 0.93)


def test_one_mistyped_validation_value_moves_no_model(tmp_path):
    cohort = draw([Disease("d", 500, 2, {"confounder": 0.7})], n=3000, death=0)
    sections = {kind: f"type = {kind}" for kind in ("lasso_cox", "deepsurv", "fcnn", "auto")}
    sections["vae"] = "type = vae; hidden = 16; latent = 2; epochs = 2"
    risks = []
    for output in ("clean", "mistyped"):
        study = cohort.study(tmp_path) + models(**sections) + "[evaluate]\nhorizons = 8\n"
        run_study(tmp_path, study, output=output)
        paths = [tmp_path / output / "predictions" / f"{kind}.h5" for kind in list(sections)[:-1]]
        risks.append(np.stack([read(path, "risk") for path in paths]))
        healthy = cohort.people.query("set == 'validation' and id not in @cohort.diagnoses.id")
        cohort.people.loc[healthy.end.idxmax(), "confounder"] = 9999
    change = np.abs(np.log(risks[1] / risks[0])).mean(axis=(1, 2, 3))
    assert change.max() < 0.05, change


def test_a_ratio_that_one_value_decides_says_so_and_the_log_has_no_p_of_zero(tmp_path):
    cohort = draw([Disease("d", 2000, effects={"confounder": 2})], n=4000, death=0)
    cohort.people.loc[5, "x1"] = 999
    output, done = run_study(tmp_path, cohort.study(tmp_path) + models(m="type = cox"), ranks=2)
    noted = table(output, "hazard_ratios").query("note != ''")
    assert list(noted.term) == ["x1"] and "mistyped" in noted.note.iloc[0]
    assert "p < 1e-300" in done.stdout and "p = 0\n" not in done.stdout


def test_scans_and_the_risks_of_any_model_take_the_studys_weights(tmp_path):
    """A case-cohort sample: every case, and a tenth of the others."""
    random, n = np.random.default_rng(1), 60000
    x, z = random.normal(size=(2, n))
    hazard = 0.002 * np.exp(0.7 * x + 0.3 * z)
    onset = random.exponential(1 / hazard)
    chance = np.where(onset <= 11, 1, 0.1)
    kept = random.random(n) < chance
    people = pd.DataFrame({"x": x, "z": z, "w": 1 / chance, "end": 11.0})[kept].reset_index(drop=True)
    people["set"] = random.choice(["train", "validation", "test"], len(people), p=[0.5, 0.1, 0.4])
    study = simple_study(tmp_path, people, {"d": onset[kept]}, "x z") + (
        models(cox="type = cox; weights = w", trees="type = boosted_trees", net="type = deepsurv")
        + "[scan.taken]\ncolumns = x\nadjust = z\ngain = yes\n[scan.plain]\ncolumns = x\nadjust = z\nweights = none\n"
        + "[model.z]\ntype = cox\ncolumns = z\nweights = w\n[evaluate]\nhorizons = 10\nreference = z\nbootstrap = 127\n"
    )
    output, done = run_study(tmp_path, study, command="run", ranks=3)
    ratios = table(output, "associations").query("adjustment == 'adjusted'").set_index("scan")
    assert ratios.lower["taken"] < np.exp(0.7) < ratios.upper["taken"] and ratios.upper["plain"] < np.exp(0.7)
    assert done.stdout.count("weighted by 'w'") == 1
    for name in ("trees", "net"):
        risk, rows = (read(output / f"predictions/{name}.h5", part) for part in ("risk", "row"))
        truth, weights = -np.expm1(-10 * hazard[kept][rows]), people.w[rows]
        assert weights @ risk.ravel() / (weights @ truth) == pytest.approx(1, abs=0.1), name
    gain = table(output, "gain_in_c").iloc[0]
    difference = table(output, "differences").query("model == 'cox' and metric == 'c_index'").iloc[0]
    assert_allclose(
        [gain.gain, gain.lower, gain.upper],
        [difference.difference, difference.lower, difference.upper],
        atol=1e-4,
    )


def test_a_scans_note_does_not_narrow_a_hidden_count(tmp_path):
    people = pd.DataFrame({"x": np.random.default_rng(1).normal(size=300), "end": 10, "set": "train"})
    onsets = {f"d{events}": np.where(people.index < events, 1 + people.index / 10, 99) for events in (3, 12)}
    study = (
        simple_study(tmp_path, people, onsets, "x") + "[scan.s]\nfeatures = f\n[sharing]\nmin_count = 20\n"
    )
    hidden = table(run_study(tmp_path, study, command="explain", exact=False)[0], "associations").drop(
        columns="outcome"
    )
    assert len(hidden) == 2 and len(hidden.drop_duplicates()) == 1
    study = study.replace("[scan.s]", "[scan.s]\nmin_cases = 20")
    assert (
        table(run_study(tmp_path, study, command="explain", exact=False)[0], "associations")
        .note.str.contains("min_cases")
        .all()
    )


def test_the_lasso_is_seldom_empty_for_a_rare_disease(tmp_path):
    cohort = draw([Disease("d", 37, 60, {f"x{j}": 0.4 for j in range(4)})], n=3000, noise=27, death=0)
    output, _ = run_study(tmp_path, cohort.study(tmp_path, columns="x*") + models(m="type = lasso_cox"))
    assert (read(output / "models/m.h5", "coefficients") == 0).all(axis=0).mean() <= 0.05


def test_rare_features_are_as_important_as_their_coefficients_make_them(tmp_path):
    """With exact attributions, importance is the coefficient times the chance that two people differ."""
    random, n = np.random.default_rng(1), 20000
    carriers = (random.random((n, 20)) < 0.01).astype(int)
    people = (
        pd.DataFrame(carriers).add_prefix("x").assign(end=10, set=np.where(np.arange(n) % 5, "train", "test"))
    )
    onsets = {"d": random.exponential(100 / np.exp(1.2 * carriers.sum(axis=1)))}
    study = simple_study(tmp_path, people, onsets, "x*") + models(m="type = cox") + "[explain]\nmodels = m\n"
    output, _ = run_study(tmp_path, study, command="explain")
    own, others = (carriers[people.set == part].mean(axis=0) for part in ("test", "train"))
    exact = np.abs(read(output / "models/m.h5", "coefficients")[:, 0]) * (own + others - 2 * own * others)
    found = read(output / "explanations/m.h5", "importance")[:, 0] / exact
    assert mean_within(found, 1, 0.03) and np.abs(found - 1).max() < 0.2, found


def test_copies_of_a_person_add_nothing(tmp_path):
    """Everyone appears four times, in one cluster, which must not halve an interval or quadruple a chi-squared."""
    random, n = np.random.default_rng(1), 1200
    once = pd.DataFrame(
        {"x": random.normal(size=n), "end": 10, "family": range(n), "set": ["train", "test"] * (n // 2)}
    )
    onset = random.exponential(40 / np.exp(0.6 * once.x))
    widths, chi_squared = [], []
    for copies in (1, 4):
        study = simple_study(
            tmp_path, pd.concat([once] * copies, ignore_index=True), {"d": np.tile(onset, copies)}, "x"
        )
        study += "cluster = family\n" * (copies > 1) + models(m="type = cox; schoenfeld = yes")
        study += "[evaluate]\nstatistics = tertiles\nbootstrap = 0\n"
        output, _ = run_study(tmp_path, study, command="run", output=f"r{copies}")
        widths.append(np.diff(np.log(read(output / "evaluation.h5", "m/tertiles/hazard_ratio_interval"))))
        chi_squared.append(table(output, "proportional_hazards").chi_squared[0])
    assert_allclose(widths[1], widths[0], rtol=0.1)
    assert_allclose(chi_squared[1], chi_squared[0], rtol=0.4)


def test_on_the_age_scale_no_model_counts_age_twice_or_forgets_it_for_death(tmp_path):
    cohort = draw([Disease("d", 900, 4, {"confounder": 0.5})], n=5000, death=0.05, fractions=(0.7, 0.1, 0.2))
    cohort.people["published"] = 0.07 * cohort.people.age + 0.5 * cohort.people.confounder
    kinds = {
        "logistic": "type = logistic; horizon = 8; exclude = published",
        "fcnn": "type = fcnn; exclude = published",
        "trees": "type = boosted_trees; objective = logistic; exclude = published",
        "given": "type = given; columns = published",
        "weibull": "type = weibull; exclude = published",
        "ageless": "type = logistic; exclude = published age",
    }
    study = cohort.study(tmp_path, "age", "confounder x0 age published") + "[evaluate]\nhorizons = 2 9\n"
    output, _ = run_study(
        tmp_path, study + models(**{name: f"{keys}; outcomes = d_*" for name, keys in kinds.items()})
    )
    found = {}
    for name in kinds:
        risk, rows = (read(output / f"predictions/{name}.h5", part) for part in ("risk", "row"))
        old = cohort.people.age.to_numpy()[rows] > 62
        found[name] = risk[:, :, 0].mean() / cohort.risk("d_000", 2)[rows].mean()
        if name in ("weibull", "ageless"):
            found[name, "old"] = risk[old, :, 1].mean() / cohort.risk("d_000", 9)[rows][old].mean()
    assert all(abs(ratio - 1) < 0.07 for ratio in found.values()), found
