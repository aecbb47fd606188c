"""Trees against XGBoost's Python package, which pansurv does not use."""

import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_allclose
from studies import people, read, run_study, study_of
from test_regressions import models

FEATURES = ["x0", "x1", "x2", "x_rare", "x_place"]
SPLIT = "[split]\ncolumn = set\n"
KEYS = "type = boosted_trees; rounds = 15; patience = 0; min_child_weight = 2; bins = 255"
PARAMETERS = {
    "tree_method": "hist",
    "eta": 0.1,
    "max_depth": 3,
    "min_child_weight": 2,
    "lambda": 10,
    "max_delta_step": 2,
    "nthread": 1,
}


def tree_people(outcomes=2):
    """With missing values, a mostly zero count, and a category whose order means nothing."""
    random = np.random.default_rng(5)
    frame = people(n=1500, features=3, outcomes=outcomes).query("t0 > 0").reset_index(drop=True)
    frame["x_rare"] = np.where(
        random.random(len(frame)) < 0.02 + 0.1 * frame.y0, random.integers(1, 4, len(frame)), 0
    )
    frame["x_place"] = np.array(list("agcebfd"))[random.binomial(6, 0.4 + 0.15 * frame.y0)]
    frame.loc[random.random(len(frame)) < 0.1 + 0.2 * frame.y0, "x1"] = np.nan
    frame.loc[::13, "x_place"] = np.nan
    # So few values each have a bin in either program.
    frame[["x0", "x1", "x2"]] = (frame[["x0", "x1", "x2"]] * 4).round() / 4
    return frame


def people_for_xgboost():
    """It misses the best set of levels if some are rare. The unit tests try all sets instead."""
    frame = tree_people()
    return frame.assign(x_place=np.where(frame.x_place.isin(list("agc")), "a", "b"))


def matrix_of(frame, part, margin=0.0, **info):
    x = frame[FEATURES].astype({"x_place": "category"})
    x = x[frame.set == part]
    return xgboost.DMatrix(x, enable_categorical=True, base_margin=np.full(len(x), margin), **info)


def scores_of(output, model, outcome=0):
    return read(output / "predictions" / f"{model}.h5", "score")[:, outcome]


def scores_of_training_people(folder, frame, fitted, names):
    """Only they are sure to fall on the same side of either program's thresholds."""
    study = study_of(folder, frame) + f"[predict]\nmodels = {fitted}"
    output, _ = run_study(folder, study, command="predict", output="everyone")
    return {name: scores_of(output, name)[frame.set == "train"] for name in names}


def cox_derivatives(train):
    """Efron's, on the age scale, one risk set at a time."""
    entry, event = train.age.to_numpy() * 365.25, train.y0.to_numpy() == 1
    exit = entry + train.t0.to_numpy()

    def derivatives(scores, _):
        expected = np.zeros(len(scores))
        for time in np.unique(exit[event]):
            at_risk, cases = (entry < time) & (exit >= time), event & (exit == time)
            for share in np.arange(cases.sum()) / cases.sum():
                ratios = np.exp(scores.astype(float)) * (at_risk - share * cases)
                expected += ratios / ratios.sum()
        return expected - event, expected

    return derivatives


def test_boosting_agrees_with_xgboost(tmp_path):
    frame = people_for_xgboost()
    odds = f"{KEYS}; objective = logistic; label = ever"
    sections = {
        "odds": odds,
        "leafy": f"{odds}; depth = 0; leaves = 6; sparse = no",
        "balanced": f"{odds}; class_weights = balanced",
        "lognormal": f"{KEYS}; objective = aft; scale = 1.5",
        "weibull": f"{KEYS}; objective = aft; distribution = weibull",
        "cox": KEYS,
        "patient": f"{odds.replace('rounds = 15; patience = 0', 'patience = 5')}; learning_rate = 0.5",
    }
    study = study_of(tmp_path, frame) + SPLIT + "[time]\nscale = age\n" + models(**sections)
    output, _ = run_study(tmp_path, study, "--parallel.groups=1", ranks=3)
    ours = scores_of_training_people(tmp_path, frame, output, sections)
    train = frame.query("set == 'train'")
    cases, controls = train.y0.sum(), (1 - train.y0).sum()

    def check(model, parameters, margin, sign=1, rounds=15, info=None, **options):
        data = matrix_of(frame, "train", margin, **(info or {"label": train.y0}))
        booster = xgboost.train(PARAMETERS | parameters, data, rounds, **options)
        kept = (0, booster.best_iteration + 1 if "evals" in options else rounds)
        expected = booster.predict(data, output_margin=True, iteration_range=kept)
        assert expected.std() > 0.1
        assert_allclose(ours[model], sign * expected, rtol=0, atol=1e-5, err_msg=model)
        assert read(output / "models" / f"{model}.h5", "history/rounds")[0] == kept[1]

    logistic, log_odds = {"objective": "binary:logistic"}, np.log(cases / controls)
    check("odds", logistic, log_odds)
    check(
        "leafy",
        logistic | {"grow_policy": "lossguide", "max_depth": 0, "max_leaves": 6},
        log_odds,
    )
    check("balanced", logistic | {"scale_pos_weight": controls / cases}, 0)
    check("cox", {}, 0, obj=cox_derivatives(train))
    judge = matrix_of(frame, "validation", log_odds, label=frame.query("set == 'validation'").y0)
    stopping = {"evals": [(judge, "validation")], "early_stopping_rounds": 5, "verbose_eval": False}
    check("patient", logistic | {"eta": 0.5}, log_odds, rounds=1000, **stopping)
    bounds = {"label_lower_bound": train.t0, "label_upper_bound": np.where(train.y0, train.t0, np.inf)}
    for model, noise, scale in [("lognormal", "normal", 1.5), ("weibull", "extreme", 1)]:
        aft = {
            "objective": "survival:aft",
            "aft_loss_distribution": noise,
            "aft_loss_distribution_scale": scale,
        }
        start = read(output / "models" / f"{model}.h5", "replicates/0/state/start")[0]
        check(model, aft, -start, sign=-1, info=bounds)


def test_a_forest_without_sampling_is_xgboosts_regression_tree_of_the_labels(tmp_path):
    frame = people_for_xgboost()
    keys = "type = random_forest; objective = logistic; label = ever; trees = 3; subsample = 1; feature_share = 1; depth = 3; min_child_weight = 10; bins = 255"
    output, _ = run_study(tmp_path, study_of(tmp_path, frame) + SPLIT + models(m=keys))
    labels = frame.query("set == 'train'").y0
    parameters = PARAMETERS | {
        "eta": 1,
        "lambda": 0,
        "max_delta_step": 0,
        "min_child_weight": 10 / labels.mean(),
    }
    booster = xgboost.train(parameters, matrix_of(frame, "train", labels.mean(), label=labels), 1)
    shares = booster.predict(matrix_of(frame, "train", labels.mean()))
    ours = scores_of_training_people(tmp_path, frame, output, ["m"])["m"]
    assert_allclose(np.exp(ours) * labels.mean(), shares, rtol=0, atol=1e-5)


def test_sampled_trees_are_the_same_on_any_ranks_and_in_predict(tmp_path):
    frame = tree_people(outcomes=6)
    sections = {
        "boosted": f"{KEYS}; subsample = 0.5; feature_share = 0.6; replicates = 2",
        "forest": "type = random_forest; trees = 10",
    }
    study = study_of(tmp_path, frame) + SPLIT
    one, _ = run_study(tmp_path, study + models(**sections), output="one")
    three, _ = run_study(tmp_path, study + models(**sections), "--parallel.groups=1", output="three", ranks=3)
    new, _ = run_study(tmp_path, study + f"[predict]\nmodels = {one}", command="predict", output="new")
    for model in sections:
        expected = scores_of(one, model, slice(None))
        assert np.array_equal(scores_of(three, model, slice(None)), expected, equal_nan=True)
        assert np.array_equal(
            scores_of(new, model, slice(None))[frame.set == "test"], expected, equal_nan=True
        )
    assert not np.allclose(
        *(read(one / "predictions" / "boosted.h5", f"replicates/{r}")[:, 0] for r in range(2))
    )
    # Each round draws its own three of the five features.
    state = "replicates/0/state/trees"
    nodes = read(one / "models" / "boosted.h5", f"{state}/nodes")[0]
    assert len(set(read(one / "models" / "boosted.h5", f"{state}/links")[: 4 * nodes : 4]) - {-1}) > 3


def test_a_rank_without_validation_people_changes_nothing(tmp_path):
    frame = tree_people(outcomes=4)
    judges = frame.query("set == 'validation' and y0 == 1").index[:2]
    frame.loc[(frame.set == "validation") & ~frame.index.isin(judges), "set"] = "train"
    boosted = "type = boosted_trees; rounds = 10"
    sections = {"shared": boosted, "alone": f"{boosted}; select = shap", "aft": f"{boosted}; objective = aft"}
    study = study_of(tmp_path, frame) + SPLIT + models(**sections)
    one, _ = run_study(tmp_path, study, output="one")
    three, _ = run_study(tmp_path, study, "--parallel.groups=1", output="three", ranks=3)
    for model in sections:
        assert read(three / "models" / f"{model}.h5", "training/validation_participants") == 2
        assert scores_of(one, model).std() > 0
        assert np.array_equal(scores_of(three, model, slice(None)), scores_of(one, model, slice(None)))


@pytest.mark.parametrize("scale", ["followup", "age"])
def test_scores_stay_finite_on_separable_data(tmp_path, scale):
    frame = tree_people(outcomes=1).eval("x_tells = y0 * (5000 - t0)")
    frame.loc[::50, "x0"] = 1e150
    greedy = "type = boosted_trees; rounds = 150; patience = 0; learning_rate = 1; ridge = 0; min_child_weight = 1e-9"
    sections = {name: f"{greedy}; objective = {name}" for name in ("cox", "logistic", "aft")}
    sections |= {
        "weibull": sections["aft"] + "; distribution = weibull; scale = 0.05",
        "forest": "type = random_forest; trees = 10",
    }
    output, _ = run_study(
        tmp_path, study_of(tmp_path, frame) + SPLIT + f"[time]\nscale = {scale}\n" + models(**sections)
    )
    cases = frame.query("set == 'test'").y0.to_numpy() == 1
    for model in sections:
        scores = scores_of(output, model)
        assert np.isfinite(scores).all() and np.median(scores[cases]) > np.median(scores[~cases]), model


@pytest.mark.parametrize("kind", ["boosted_trees", "random_forest\ntrees = 20"])
def test_default_trees_see_rare_codes(tmp_path, kind):
    """Each code's carriers expect two events, and have about eight times as many."""
    random = np.random.default_rng(1)
    codes = pd.DataFrame((random.random((5000, 10)) < 0.012).astype(int)).add_prefix("x")
    onset = random.exponential(40000 / np.exp(2.3 * codes.sum(axis=1)))
    frame = codes.assign(id=codes.index, age=50, end=1000, t0=onset.clip(max=1000), y0=(onset < 1000) * 1)
    output, _ = run_study(tmp_path, study_of(tmp_path, frame) + f"[model.m]\ntype = {kind}\n")
    scores, rows = (read(output / "predictions" / "m.h5", name) for name in ("score", "row"))
    carriers = codes.iloc[rows].any(axis=1).to_numpy()
    assert scores[carriers].mean() - scores[~carriers].mean() > 0.7
