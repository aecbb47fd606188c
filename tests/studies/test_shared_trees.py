"""The default `boosted_trees`, whose trees the outcomes share, and the linear path of `deepsurv`."""

import signal
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import xgboost
from numpy.testing import assert_allclose
from studies import read, run_study, study_of
from test_faults import Run
from test_regressions import models
from test_trees import PARAMETERS, SPLIT, cox_derivatives, scores_of, scores_of_training_people, tree_people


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
    """With one feature, the noise in the choice among features changes nothing."""
    frame = tree_people(outcomes=1).drop(columns=["x0", "x2", "x_rare", "x_place"])
    keys = "type = boosted_trees; shared = yes; rounds = 1; patience = 0; min_child_weight = 2; bins = 255"
    study = study_of(tmp_path, frame) + SPLIT + "[time]\nscale = age\n" + models(m=keys)
    output, _ = run_study(tmp_path, study, ranks=2)
    train = frame.query("set == 'train'")
    data = xgboost.DMatrix(train[["x1"]], base_margin=np.zeros(len(train)))
    expected = xgboost.train(PARAMETERS, data, 1, obj=cox_derivatives(train)).predict(
        data, output_margin=True
    )
    assert len(set(expected)) > 4
    assert_allclose(
        scores_of_training_people(tmp_path, frame, output, ["m"])["m"], expected, rtol=0, atol=1e-5
    )


def test_a_fit_that_is_stopped_in_either_stage_goes_on_to_the_same_trees(tmp_path: Path) -> None:
    study = (
        "[simulate]\nparticipants = 6000\nfeatures = 80\ndiseases = 59\npathways = 3\nrarest = 0.02\n"
        "[model.m]\ntype = boosted_trees\nrounds = 40\n[evaluate]\nbootstrap = 0\n"
    )
    whole, _ = run_study(tmp_path, study)
    (tmp_path / "stopped.ini").write_text(study)
    output = tmp_path / "stopped"

    def outcomes_saved() -> int:
        for path in output.glob("work/m.*.h5"):
            with h5py.File(path, locking=False) as saved:
                return len(saved["own/nodes"]) if "factors/loadings" in saved else -1
        return -1

    for ranks, wanted in ((2, 0), (1, 1)):
        with Run(tmp_path / "stopped.ini", output, "--parallel.checkpoint_minutes=0", ranks=ranks) as run:
            run.wait_for(lambda wanted=wanted: outcomes_saved() >= wanted)
            run.send(signal.SIGTERM, run.ranks())
            run.finish(75)
    run_study(tmp_path, study, output="stopped", ranks=3)
    assert np.array_equal(
        scores_of(output, "m", slice(None)), scores_of(whole, "m", slice(None)), equal_nan=True
    )


def test_earlier_diagnoses_give_the_same_trees_by_their_nonzeros_as_in_full(tmp_path: Path) -> None:
    """There are enough codes for most trees to try only the promising ones. The first is too common to be sparse."""
    random = np.random.default_rng(6)
    carried = random.random((5000, 800)) < 0.4 / np.arange(1, 801) ** 0.8
    truth = carried[:, :12] @ random.uniform(0.4, 1.2, (12, 2))
    frame = with_outcomes(pd.DataFrame({"x0": random.normal(size=len(carried))}), truth, 0.2)
    who, code = np.nonzero(carried)
    pd.DataFrame({"id": who, "code": np.char.add("h", code.astype(str)), "day": -9}).to_csv(
        tmp_path / "earlier.csv"
    )
    study = study_of(tmp_path, frame) + SPLIT
    study += "[events.earlier]\nfile = earlier.csv\ncode = code\ndate = day\n[features.history]\nevents = earlier\n"
    kinds = {"boosted": "type = boosted_trees; rounds = 40", "forest": "type = random_forest; trees = 30"}
    kinds |= {f"whole_{name}": f"{keys}; sparse = no" for name, keys in kinds.items()}
    sections = models(**{name: f"{keys}; outcomes = y*" for name, keys in kinds.items()})
    output, _ = run_study(tmp_path, study + sections, "--parallel.groups=1", ranks=3)
    for name, least in {"boosted": 0.85, "forest": 0.6}.items():
        assert agreement(output, name, truth) > least
        assert np.array_equal(
            scores_of(output, name, slice(None)), scores_of(output, f"whole_{name}", slice(None))
        )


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
