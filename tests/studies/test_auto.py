"""`type = auto`, a cross-fitted stack of a network, a linear and an additive score, and trees."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from studies import people, read, run_study, study_of, table
from truth import Disease, draw

MEMBERS = ("network", "linear", "additive", "trees")
DISEASES = [
    Disease("linear", 500, effects={"x0": 0.6, "x1": 0.3}),
    Disease("curved", 500, effects={"abs(x2)": 1.0, "x0 * x1": 0.4}),
]
SPLIT = "[split]\ncolumn = set\n"
AUTO = "[model.m]\ntype = auto\n"


def scores_of(output, model="m"):
    return read(output / "predictions" / f"{model}.h5", "score")


def test_it_is_the_weighted_sum_of_its_members_and_follows_the_truth_as_closely_as_any(tmp_path):
    made = draw(DISEASES, n=4000, noise=6, death=0, fractions=(0.6, 0.2, 0.2))
    models = {name: f"auto\nmembers = {name}" for name in MEMBERS} | {"whole": "auto", "cox": "cox"}
    text = made.study(tmp_path) + "".join(f"[model.{name}]\ntype = {kind}\n" for name, kind in models.items())
    text += "[evaluate]\nhorizons = 8\nbootstrap = 0\nstatistics = c_index\n"
    text += "[explain]\nmodels = whole\npeople = 10\nreferences = 8\npersonal = *\n"
    output, _ = run_study(tmp_path, text, command="run", ranks=2)
    outcomes, rows = (read(output / "predictions" / "whole.h5", name) for name in ("outcomes", "row"))
    members = table(output, "members").set_index(["model", "member", "outcome"]).sort_index()
    weights = members.weight
    summed = sum(
        scores_of(output, name) * (weights["whole", name] / weights[name, name])[outcomes].to_numpy()
        for name in MEMBERS
    )
    assert_allclose(scores_of(output, "whole"), summed, atol=3e-3)
    shares = members.share["whole"].unstack()
    assert weights.min() >= 0 and shares.curved_000.linear < 0.25
    assert_allclose(shares.sum(), 1, atol=1e-3)

    truth = np.column_stack([made.risk(name, 8)[rows] for name in outcomes])
    log_ratios = {
        name: np.log(read(output / "predictions" / f"{name}.h5", "risk")[:, :, 0] / truth) for name in models
    }
    errors = pd.DataFrame({name: values.std(0) for name, values in log_ratios.items()}, outcomes)
    assert errors.whole.mean() < errors.drop(columns="whole").mean().min() + 0.01
    assert (errors.whole < errors.cox + 0.02).all() and np.abs(log_ratios["whole"].mean(0)).max() < 0.2
    for k in range(len(outcomes)):
        logs = np.log(truth[:, k])
        assert 0.85 < np.polyfit(logs + log_ratios["whole"][:, k], logs, 1)[0] < 1.15
    assert np.abs(read(output / "explanations" / "personal" / "whole.h5", "residual")).max() < 1e-4
    applied, _ = run_study(
        tmp_path, text, f"--predict.models={output}", "--predict.only=whole", command="predict", output="new"
    )
    assert_allclose(scores_of(applied, "whole")[rows], scores_of(output, "whole"), atol=1e-6)
    refused = run_study(tmp_path, text, "--model.whole.members=forest", status=2)[1]
    assert "'forest' is not one of" in refused.stderr


def test_ranks_and_stops_change_nothing(tmp_path):
    """The trees are left out, since rounding can tip a tie between two splits."""
    frame = people(n=400)
    study = study_of(tmp_path, frame.assign(x5=np.exp(frame.x5 / 5))) + SPLIT + "[time]\nscale = age\n"
    study += AUTO + "members = linear additive\n"
    first, _ = run_study(tmp_path, study)
    assert scores_of(first).std(0).min() > 0.1
    for ranks in (2, 3):
        other, _ = run_study(tmp_path, study, "--parallel.groups=1", output=f"on_{ranks}", ranks=ranks)
        assert_allclose(scores_of(other), scores_of(first), atol=2e-3)
    for _ in range(4):
        run_study(tmp_path, study, "--parallel.wall_time=0.001s", output="stopped", status=75)
    assert np.array_equal(scores_of(run_study(tmp_path, study, output="stopped")[0]), scores_of(first))


def test_relatives_do_not_vouch_for_each_other(tmp_path):
    """Everyone is there five times and nothing predicts. A fit that was judged by copies would be trusted in full."""
    frame = people(n=300, features=12, outcomes=1)
    features = [name for name in frame if name[0] == "x"]
    frame[features] = np.random.default_rng(2).normal(size=(300, 12))
    frame = pd.concat([frame.assign(family=range(300))] * 5).assign(id=range(1500))
    study = study_of(tmp_path, frame) + AUTO + "members = network trees\n[split]\nfractions = 0.8 0 0.2\n"
    together, _ = run_study(tmp_path, study + "cluster = family\n")
    apart, _ = run_study(tmp_path, study, output="apart")
    assert scores_of(together).std() < 0.15 and scores_of(apart).std() > 0.6


@pytest.mark.parametrize(("count", "events"), [(12, 1), (60, 4), (60, 60)])
def test_tiny_cohorts_get_finite_and_modest_scores(tmp_path, count, events):
    """Some folds have no events. One feature is constant, one is nearly so, and one has a mistyped value."""
    frame = people(n=count + 10, outcomes=1).assign(set=["train"] * count + ["test"] * 10, x3=1, x4=0)
    frame = frame.assign(y0=(frame.index < events) * 1, t0=frame.end)
    frame.loc[0, "x4"], frame.loc[5, "x5"] = 1, 1e9
    study = study_of(tmp_path, frame) + SPLIT + AUTO + "min_cases = 1\n[evaluate]\nbootstrap = 0\n"
    output, _ = run_study(tmp_path, study, "--parallel.groups=1", ranks=3)
    assert 0 < np.ptp(scores_of(output)) < 3


def test_a_large_cohort_is_fitted_once_and_its_trees_get_the_commonest_outcomes(tmp_path):
    study = (
        "[simulate]\nparticipants = 30000\nfeatures = 600\ndiseases = 79\nmissing = 0\ncausal = 4\npathways = 2\n"
        "rarest = 0.005\n[split]\nfractions = 0.85 0.1 0.05\n"
    )
    output, _ = run_study(tmp_path, study + AUTO, ranks=2)
    model = output / "models" / "m.h5"
    assert read(model, "replicates/0/state/folds") == 1
    assert list(read(model, "blend/members")) == ["network", "linear", "trees"]
    grown = read(model, "replicates/0/state/trees/view/outcomes")
    events, weights = read(model, "training/events"), read(model, "blend/weights")
    assert len(grown) == 64 and events[grown].min() >= np.delete(events, grown).max()
    assert weights[2, grown].mean() > 0.1 and not np.delete(weights[2], grown).any()
    assert np.delete(weights.sum(0), grown).min() > 0.5 and np.isfinite(scores_of(output)).all()
