"""The default `boosted_trees`, whose trees the outcomes share, and the linear path of `deepsurv`."""

from pathlib import Path

import numpy as np
import pandas as pd
import xgboost
from numpy.testing import assert_allclose
from studies import read, run_study, study_of
from test_regressions import models
from test_trees import PARAMETERS, SPLIT, cox_derivatives, matrix_of, scores_of, tree_people


def with_outcomes(features: pd.DataFrame, scores: np.ndarray, rate: float) -> pd.DataFrame:
    """Adds outcomes with these log hazard ratios, which about `rate` of the people have."""
    onsets = np.random.default_rng(0).exponential(1000 / rate / np.exp(scores - scores.mean(0)))
    frame = features.assign(id=features.index, age=50, end=1000)
    frame["set"] = np.resize(["train"] * 6 + ["validation"] * 2 + ["test"] * 2, len(frame))
    for k, onset in enumerate(onsets.T):
        frame[f"t{k}"], frame[f"y{k}"] = onset.clip(max=1000), (onset < 1000) * 1
    return frame


def agreement(output: Path, model: str, truth: np.ndarray) -> float:
    """The mean correlation of the held-out scores with the true ones."""
    scores, rows = (read(output / "predictions" / f"{model}.h5", name) for name in ("score", "row"))
    return float(np.mean([np.corrcoef(scores[:, k], truth[rows, k])[0, 1] for k in range(truth.shape[1])]))


def test_a_tree_is_xgboosts_on_derivatives_by_brute_force(tmp_path: Path) -> None:
    """So few people are all in the sample, and so few values each have a bin."""
    frame = tree_people(outcomes=1).head(500).drop(columns="x_place").assign(x_place="a")
    frame[["x0", "x1", "x2"]] = (frame[["x0", "x1", "x2"]] * 2).round()
    keys = "type = boosted_trees; shared = yes; rounds = 1; patience = 0; min_child_weight = 2"
    sections = models(levels=keys, leafy=f"{keys}; depth = 0; leaves = 5")
    output, _ = run_study(
        tmp_path, study_of(tmp_path, frame) + SPLIT + "[time]\nscale = age\n" + sections, ranks=2
    )
    train = frame.query("set == 'train'")
    for model, own in {
        "levels": {},
        "leafy": {"grow_policy": "lossguide", "max_depth": 0, "max_leaves": 5},
    }.items():
        data = matrix_of(frame, "train", label=train.y0)
        booster = xgboost.train(PARAMETERS | own, data, 1, obj=cox_derivatives(train))
        # Only training people are sure to fall on the same side of either library's thresholds.
        expected = np.unique(booster.predict(data, output_margin=True))
        state = output / "models" / f"{model}.h5", "replicates/0/state/trees/"
        is_leaf = read(state[0], state[1] + "links")[::4] < 0
        assert len(expected) > 4
        assert_allclose(np.sort(read(state[0], state[1] + "value")[is_leaf]), expected, rtol=0, atol=1e-5)


def test_shared_trees_find_common_causes_and_are_the_same_on_any_ranks(tmp_path: Path) -> None:
    random = np.random.default_rng(3)
    x = pd.DataFrame(random.normal(size=(5000, 6)).round(2)).add_prefix("x")
    x["x_rare"] = np.where(random.random(len(x)) < 0.05, random.integers(1, 4, len(x)), 0)
    x["x_place"] = random.choice(list("abcde"), len(x))
    x.loc[random.random(len(x)) < 0.2, "x1"] = np.nan
    cause = 0.7 * x.x0.abs() + 0.4 * x.x1.fillna(2) + 0.5 * x.x_rare + 0.6 * x.x_place.isin(["b", "d"])
    truth = np.outer(cause, [1, 1, -1, 0.8, 1.2, 1, 1, 0.7])
    study = study_of(tmp_path, with_outcomes(x, truth, 0.03)) + SPLIT
    kind = "type = boosted_trees; patience = 10"
    both = models(shared=kind, sampled=f"{kind}; subsample = 0.7; feature_share = 0.8; rounds = 20")
    others = models(alone=f"{kind}; shared = no", stored=f"{kind}; sparse = no")
    explain = (
        "[explain]\nmodels = shared\npeople = 10\nreferences = 8\npersonal = *\n[evaluate]\nbootstrap = 0\n"
    )
    one, _ = run_study(tmp_path, study + both + others + explain, command="run", output="one")
    assert agreement(one, "shared", truth) > max(0.85, agreement(one, "alone", truth) + 0.1)
    assert np.abs(read(one / "explanations" / "personal" / "shared.h5", "residual")).max() < 1e-4
    assert np.array_equal(scores_of(one, "stored", slice(None)), scores_of(one, "shared", slice(None)))
    three, _ = run_study(tmp_path, study + both, "--parallel.groups=1", output="three", ranks=3)
    for model in ("shared", "sampled"):
        assert np.array_equal(scores_of(three, model, slice(None)), scores_of(one, model, slice(None)))
    refused = run_study(tmp_path, study + models(m=f"{kind}; shared = yes; objective = aft"), status=2)[1]
    assert "shared trees take the Cox loss" in refused.stderr


def test_outcomes_without_a_common_cause_lose_nothing_by_sharing(tmp_path: Path) -> None:
    x = pd.DataFrame(np.random.default_rng(4).normal(size=(5000, 12)).round(2)).add_prefix("x")
    truth = 0.6 * x.to_numpy()[:, :6] + np.abs(x.to_numpy()[:, 6:])
    sections = models(shared="type = boosted_trees", alone="type = boosted_trees; shared = no")
    output, _ = run_study(tmp_path, study_of(tmp_path, with_outcomes(x, truth, 0.1)) + SPLIT + sections)
    assert agreement(output, "shared", truth) > max(0.85, agreement(output, "alone", truth) - 0.01)


def test_the_linear_path_shrinks_as_much_as_the_data_ask(tmp_path: Path) -> None:
    """With ample events it is the Cox fit. With few, and sparse effects, it is far nearer the truth."""
    random = np.random.default_rng(5)
    x = pd.DataFrame(
        (random.normal(size=(3000, 60)) + 0.5 * random.normal(size=(3000, 1))).round(2)
    ).add_prefix("x")
    x["x_same"], x["x_twin"] = 1, x.x5
    truth = x.to_numpy()[:, :3] @ [[0.6, 0.5], [-0.5, 0], [0, 0.6]]
    path = "type = auto; members = linear"
    sections = models(path=path, cox="type = cox", net="type = deepsurv; hidden = 8; precision = fp32")
    study = study_of(tmp_path, with_outcomes(x, truth, 0.06)) + SPLIT
    output, _ = run_study(tmp_path, study + sections)
    assert (
        min(agreement(output, "path", truth), agreement(output, "net", truth))
        > 0.93
        > agreement(output, "cox", truth)
    )
    three, _ = run_study(tmp_path, study + models(path=path), "--parallel.groups=1", output="three", ranks=3)
    assert_allclose(scores_of(three, "path", slice(None)), scores_of(output, "path", slice(None)), atol=1e-3)

    study = study_of(tmp_path, with_outcomes(x[["x0", "x1", "x2"]], truth, 1.5)) + SPLIT
    ample, _ = run_study(tmp_path, study + models(path=path, cox="type = cox"), output="ample")
    weights = read(ample / "models" / "path.h5", "replicates/0/state/linear/0/weights")
    assert_allclose(weights, read(ample / "models" / "cox.h5", "replicates/0/state/weights"), atol=0.05)
