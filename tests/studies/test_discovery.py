"""The GBDT-SHAP pipeline, on cohorts whose risk factors are known."""

import numpy as np
import pandas as pd
import pytest
from studies import people, read, run_study, study_of, table

COHORT = "[simulate]\nparticipants = 60000\nnumbers = markers=20\ndiagnoses = history=100\ncorrelation = 0\npathways = 1\n"
PIPELINE = """
[split]
fractions = 0.6 0.2 0.2
[model.gbdt]
type = boosted_trees
outcomes = disease_*
select = shap
rounds = 120
depth = 5
importance_people = 10000
[model.refit]
type = boosted_trees
outcomes = disease_*
features = gbdt:selected
[scan.confirm]
features = gbdt:selected
outcomes = disease_*
adjust = age male
nonlinear = yes
interactions = unconfirmed
[evaluate]
bootstrap = 0
"""


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    study = (
        COHORT
        + "diseases = 1\nrarest = 0.35\ncommonest = 0.35\none_sex = 0\ncausal = 6\nnonlinear = 0.7\neffect = 1.3\n"
        + PIPELINE
        + "[discovery]\nlearning_curve = gbdt refit\nshares = 0.05 0.3 1\nstability = gbdt\nresamples = 3\nsizes = 5 30\n"
    )
    folder = tmp_path_factory.mktemp("planted")
    output, _ = run_study(folder, study, command="run", ranks=2)
    effects = pd.DataFrame(read(output / "cohort.h5", "truth/effects/features"), columns=["first", "second"])
    return folder, study, output, effects.assign(form=read(output / "cohort.h5", "truth/effects/form"))


def test_planted_risk_factors_come_first(planted):
    _, _, output, effects = planted
    assert set(effects.form) == {"linear", "u_shaped", "interacting"}
    causes = (set(effects["first"]) | set(effects.second)) - {""}
    found = table(output, "selected_features")
    assert found.importance.sum() == pytest.approx(100)
    assert ((found.importance >= 0.05) == (found.selected == "yes")).all()
    assert set(found.query("feature not in ('age', 'male')").feature[: len(causes)]) == causes
    assert set(read(output / "models" / "refit.h5", "features")) == set(
        found.query("selected == 'yes'").feature
    )
    full, refit = (read(output / "evaluation.h5", f"{model}/c_index")[0] for model in ("gbdt", "refit"))
    assert refit > full - 0.005


def test_held_out_people_confirm_each_shape(planted):
    _, _, output, effects = planted
    assert read(output / "scans" / "confirm.h5", "participants") == "test"
    tests = table(output, "associations").query("adjustment == 'adjusted'").set_index("feature")
    assert tests.people.max() < 0.21 * 60000
    forms = dict(list(effects.groupby("form")))
    assert (tests.significant[forms["linear"]["first"]] == "yes").all()
    assert (tests.nonlinear_q[forms["u_shaped"]["first"]] < 0.001).all()
    pairs = table(output, "interactions").nsmallest(len(forms["interacting"]), "p")
    assert set(map(frozenset, pairs[["first", "second"]].values)) == set(
        map(frozenset, forms["interacting"][["first", "second"]].values)
    )
    assert (pairs.significant == "yes").all()


def test_learning_curves_rise(planted):
    for _, curve in table(planted[2], "learning_curve").groupby("model"):
        assert curve.c_index.is_monotonic_increasing and curve.c_index.iloc[-1] > curve.c_index.iloc[0] + 0.02
        np.testing.assert_allclose(curve.participants, 36000 * curve.share, rtol=0.12)


def test_stability_is_adjusted_for_chance(planted):
    output = planted[2]
    found = table(output, "stability")
    assert set(found.method) == {
        "selected",
        "shap",
        "weight",
        "gain",
        "cover",
        "total_gain",
        "total_cover",
        "lasso",
    }
    shap = found.query("method == 'shap'").set_index("size").stability
    assert shap[5] > 0.7
    assert found.query("method == 'lasso' and size == 5").stability.item() > 0.5
    # The index is also 1 less the mean disagreement of two resamples over that of two random lists.
    marks = read(output / "discovery" / "gbdt.h5", "stability/selected")[:, :, 0]
    disagreement = np.mean([(marks[a] != marks[b]).mean() for a in range(3) for b in range(a)])
    expected = 1 - disagreement / (2 * marks.mean() * (1 - marks.mean()))
    assert found.query("method == 'selected'").stability.item() == pytest.approx(expected)
    assert table(output, "selection_frequency").set_index("feature").frequency["age"] == 1


def test_discovery_is_kept_and_leaves_with_its_section(planted):
    folder, study, output, _ = planted
    assert "discovery gbdt: up to date" in run_study(folder, study, command="explain")[1].stdout
    assert not list((output / "work").glob("discovery-*"))
    run_study(folder, study.split("[discovery]")[0], command="explain")
    assert (
        not (output / "tables" / "stability.csv").exists()
        and (output / "tables" / "selected_features.csv").exists()
    )


def test_under_the_null_selected_features_are_not_confirmed(tmp_path):
    study = (
        COHORT.replace("60000", "5000").replace("markers=20", "markers=80")
        + "diseases = 40\nrarest = 0.02\ncommonest = 0.2\ncausal = 0\n"
        + PIPELINE
    )
    study = study.replace(
        "rounds = 120", "rounds = 4\npatience = 0\nexclude = age male\nthreshold = 2"
    ).replace("unconfirmed", "none\nfamily = outcome")
    output, _ = run_study(tmp_path, study, "--model.refit.rounds=1", command="explain", ranks=2)
    tests = table(output, "associations").query("adjustment == 'adjusted'").dropna(subset="p")
    assert len(tests) > 500 and (tests.p < 0.05).mean() < 0.07
    assert tests.query("significant == 'yes'").outcome.nunique() <= 5
    # On the people who chose them, the same features look real.
    run_study(tmp_path, study, "--model.refit.rounds=1", "--scan.confirm.people=train", command="explain")
    assert (table(output, "associations").p < 0.05).mean() > 0.08


def test_of_correlated_features_the_most_complete_stays(tmp_path):
    frame = people(n=3000, features=3, outcomes=1)
    random = np.random.default_rng(2)
    # The one with gaps is the cause itself; its twin is a noisy, falling and curved function of it.
    frame["x3"] = np.exp(-frame.x0 + 0.35 * random.normal(size=len(frame)))
    frame.loc[random.random(len(frame)) < 0.05, "x0"] = np.nan
    rho = abs(frame.query("set == 'train'")[["x0", "x3"]].corr("spearman").iloc[0, 1])
    study = (
        study_of(tmp_path, frame) + "[split]\ncolumn = set\n[model.m]\ntype = boosted_trees\nselect = shap\n"
    )
    for bound, pruned_for in ((rho - 1e-4, "x3"), (rho + 1e-4, "")):
        output, _ = run_study(tmp_path, study, f"--model.m.correlation={bound}", command="explain", ranks=3)
        found = table(output, "selected_features").set_index("feature")
        assert found["rank"]["x0"] == 1 and found.pruned_for["x0"] == pruned_for
        assert found.selected["x0"] == ("no" if pruned_for else "yes") and found.selected["x3"] == "yes"
    # Each of the model's splits counts once in `weight`, and none of the rounds after the best.
    splits = read(output / "models" / "m.h5", "replicates/0/state/trees/links")[::4]
    assert list(read(output / "models" / "m.h5", "selection/weight")[:, 0]) == list(
        np.bincount(splits[splits >= 0])
    )


def test_importance_is_the_mean_absolute_shapley_value(tmp_path):
    """Stumps add up to a function of each feature, whose Shapley value is its distance from its mean."""
    frame = people(n=20000, features=3, outcomes=1).assign(set="train")
    keys = "[model.m]\ntype = boosted_trees\nselect = shap\ndepth = 1\nrounds = 40\npatience = 0\n"
    model = (
        run_study(tmp_path, study_of(tmp_path, frame) + "[split]\ncolumn = set\n" + keys)[0]
        / "models"
        / "m.h5"
    )
    values = read(model, "replicates/0/state/trees/value").reshape(-1, 3)
    parts = np.zeros((3, len(frame)))
    for feature, (cut, below, above) in zip(
        read(model, "replicates/0/state/trees/links")[::12], values, strict=True
    ):
        parts[feature] += np.where(frame[f"x{feature}"] < cut, below, above)
    sizes = np.abs(parts - parts.mean(axis=1, keepdims=True)).mean(axis=1)
    np.testing.assert_allclose(read(model, "selection/importance")[:, 0], 100 * sizes / sizes.sum(), atol=0.5)


def test_a_screened_lasso_finds_the_whole_one(tmp_path):
    frame = people(n=1500, features=3, outcomes=2)
    frame = frame.join(pd.DataFrame(np.random.default_rng(3).normal(size=(1500, 60))).add_prefix("xn"))
    lasso = "type = lasso_cox\nlambdas = 5\nlambda_ratio = 0.2\n"
    study = (
        study_of(tmp_path, frame)
        + f"[split]\ncolumn = set\n[model.whole]\n{lasso}[model.screened]\n{lasso}screen = 25\n"
    )
    output, _ = run_study(tmp_path, study, ranks=2)
    whole, screened = (
        read(output / "models" / f"{name}.h5", "coefficients") for name in ("whole", "screened")
    )
    assert (np.isfinite(screened).sum(axis=0) == 25).all() and whole.any()
    np.testing.assert_allclose(np.nan_to_num(screened), whole, atol=2e-3)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("stability = m", "selects no features"),
        ("learning_curve = n", "no model is called 'n'"),
        ("resamples = 3", "name a model"),
    ],
)
def test_bad_discovery_is_refused_by_check(tmp_path, keys, message):
    study = f"[simulate]\nparticipants = 300\n[model.m]\ntype = boosted_trees\n[discovery]\n{keys}\n"
    assert message in run_study(tmp_path, study, command="check", status=2)[1].stderr
