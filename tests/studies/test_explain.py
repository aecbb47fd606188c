"""Attributions, against their definitions. `predict` gives the oracles the scores of made-up people."""

import shutil
from itertools import product
from math import factorial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from same_results import datasets
from studies import people, read, run_study, study_of, table
from truth import Disease, draw

NUMBERS = ["x0", "x1", "x2"]
FEATURES = [*NUMBERS, "gappy", "centre"]
NETWORK = "features = all\nepochs = 4\nbatch = 64\nlearning_rate = 0.02\nprecision = fp32\naveraging = 0\n"
# A gap's expectation counts for its own column, whereas coalitions would share it among the columns that predict it.
INDICATOR = "missing = indicator\n"
BY_COALITIONS = {
    "cox": INDICATOR
    + "type = cox\nsplines = x0\nlog = gappy\ninteractions = x0:x1 x2:centre\nreference = centre=west",
    "weibull": INDICATOR + "type = weibull",
    "boosted": "type = boosted_trees\nrounds = 15\npatience = 0\nmin_child_weight = 1\nsubsample = 0.7\nreplicates = 2",
    "shared": "type = boosted_trees\nshared = yes\nrounds = 10\npatience = 0",
    "cox_on_trees": INDICATOR + "type = cox\nfeatures = other boosted\ncross_folds = 2",
}
BY_GRADIENTS = {
    "shallow": f"type = deepsurv\n{NETWORK}hidden = 20\nfactors = 2\nreplicates = 2\ncross_folds = 2",
    "narrow": f"type = fcnn\n{NETWORK}hidden = 9 2\nactivation = tanh\nbatch_norm = yes",
    "deep": f"type = deepsurv\n{NETWORK}hidden = 17 9 5\nactivation = elu\nbatch_norm = yes",
    "flat": f"type = fcnn\n{NETWORK}hidden =",
    "embedded": f"type = fcnn\n{NETWORK}hidden = 8\nhierarchy = 2\nembedding_activation = tanh",
    "branched": f"type = fcnn\n{NETWORK}hidden = 8 5\nbranch = 6 3\nhead = 7\nbatch_norm = yes",
    "trunkless": f"type = fcnn\n{NETWORK}hidden =\nbranch = 4",
    "headed": f"type = fcnn\n{NETWORK}hidden = 6\nhead = 3",
    "apart": f"type = deepsurv\n{NETWORK}hidden = 6\nseparate = disease",
    "vae": f"type = vae\n{NETWORK}hidden = 10\nlatent = 2\nactivation = elu\nwarm_up = 1\nreplicates = 2",
    "linear": "type = cox\nfeatures = all\ncross_folds = 2",
    "cox_on_net": "type = cox\nfeatures = all shallow\ncolumns = x0 shallow.*",
    "cox_on_vae": "type = cox\nfeatures = vae\ncross_folds = 2",
    "net_on_cox": f"type = deepsurv\n{NETWORK.replace('= all', '= linear')}hidden = 8 4",
    "three_levels": "type = cox\nfeatures = cox_on_vae",
}
ONLY_ADDITIVE = {
    "forest": "type = random_forest\ntrees = 5\nmin_child_weight = 1",
    "given": "type = given\ncolumns = x1",
    "lasso": "type = lasso_cox\nlambdas = 4",
    "selected": "type = cox\nfeatures = lasso:selected",
    "trees_on_vae": "type = boosted_trees\nfeatures = vae other\nrounds = 20\npatience = 0\nmin_child_weight = 1",
    "spline_on_net": "type = cox\nfeatures = shallow\nsplines = shallow.y0\ninteractions = shallow.y0:shallow.y1",
    "some": "type = cox\nfeatures = all\nwhere = family>60\ncross_folds = 2",
    "on_some": "type = cox\nfeatures = other some",
    "filler": "type = vae\nscores = imputed\nhidden = 8\nlatent = 2\nepochs = 2\nprecision = fp32\ncross_folds = 2",
    "on_filler": "type = cox\nfeatures = filler",
    "expected": "type = cox\nsplines = gappy\ninteractions = gappy:x0 centre:gappy",
    "complete": "type = cox\nmissing = drop",
}
MODELS = BY_COALITIONS | BY_GRADIENTS | ONLY_ADDITIVE
EXPLAIN = "[explain]\npeople = 40\nreferences = 3\nsteps = 48\npersonal = *\n"
CHECKED = 4


def cohort():
    frame = people(n=700, features=3, outcomes=3)
    random = np.random.default_rng(2)
    return frame.assign(gappy=np.exp(frame.x0 / 2 + random.normal(size=700))).assign(
        gappy=lambda f: f.gappy.mask(random.random(700) < 0.3)
    )


def study(folder, frame, models, rest="[split]\ncolumn = set\n"):
    sections = "".join(f"[model.{name}]\n{keys}\n" for name, keys in models.items())
    return study_of(folder, frame) + "[features.other]\ncolumns = gappy centre\n" + sections + rest


def personal(output, model, name):
    return read(output / "explanations" / "personal" / f"{model}.h5", name)


def summary(output, model, name):
    return read(output / "explanations" / f"{model}.h5", name)


def attributions(output, model, features):
    places = [list(personal(output, model, "features")).index(name) for name in features]
    return personal(output, model, "attributions")[:, places]


def scores_of(folder, fitted, rows):
    """Each model's scores for a table of made-up people."""
    rows.assign(id=[f"m{i:06}" for i in range(len(rows))]).to_csv(folder / "made.csv", index=False)
    text = (folder / "study.ini").read_text().replace("people.csv", "made.csv")
    applied, _ = run_study(folder, text, f"--predict.models={fitted}", command="predict", output="applied")
    return {path.stem: read(path, "score").astype(float) for path in (applied / "predictions").glob("*.h5")}


def mixtures(pairs, features):
    coalitions = np.array(list(product([False, True], repeat=len(features))))
    return coalitions, pd.DataFrame(
        reference | {name: person[name] for name in np.array(features)[coalition]}
        for person, reference in pairs
        for coalition in coalitions
    )


def shapley_values(coalitions, scores):
    """From [people, references, coalitions, outcomes] to [people, features, outcomes]."""
    n = coalitions.shape[1]
    others = coalitions.sum(1, keepdims=True) - coalitions
    weights = np.vectorize(lambda s: factorial(s) * factorial(n - 1 - s) / factorial(n))(others)
    return np.einsum("cf,prck->pfk", np.where(coalitions, weights, -weights), scores) / scores.shape[1]


def pairs_of(frame, output, model):
    records = frame.to_dict("records")
    rows = product(personal(output, model, "row")[:CHECKED], personal(output, model, "reference_rows/0"))
    return [(records[person], records[reference]) for person, reference in rows]


@pytest.fixture(scope="module")
def explained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("explained")
    return run_study(folder, study(folder, cohort(), MODELS) + EXPLAIN, command="explain")[0]


@pytest.fixture(scope="module")
def expected(explained):
    """Shapley values over all coalitions, and integrated gradients by quadrature and finite differences."""
    pairs = pairs_of(cohort(), explained, "cox")
    coalitions, mixed = mixtures(pairs, FEATURES)
    nodes, weights = np.polynomial.legendre.leggauss(40)
    nudge = 0.002
    along = pd.DataFrame(
        person | {n: reference[n] + (t + side * (n == moved)) * (person[n] - reference[n]) for n in NUMBERS}
        for person, reference in pairs
        for t in (nodes + 1) / 2
        for moved in NUMBERS
        for side in (nudge, -nudge)
    )
    scores = scores_of(explained.parent, explained, pd.concat([mixed, along]))
    values = {}
    for model in BY_COALITIONS:
        values[model] = shapley_values(coalitions, scores[model][: len(mixed)].reshape(CHECKED, 3, 32, -1))
    for model in BY_GRADIENTS:
        ends = scores[model][len(mixed) :].reshape(CHECKED, 3, len(nodes), len(NUMBERS), 2, -1)
        slopes = (ends[..., 0, :] - ends[..., 1, :]) / (2 * nudge)
        values[model] = np.einsum("t,prtfk->pfk", weights / 2, slopes) / 3
    return values


@pytest.mark.parametrize("model", BY_COALITIONS)
def test_regressions_and_trees_get_shapley_values(explained, expected, model):
    assert np.abs(expected[model]).max() > 0.1
    assert_allclose(attributions(explained, model, FEATURES)[:CHECKED], expected[model], atol=1e-5)


def test_forests_and_stacked_trees_stay_near_the_shapley_values_of_the_whole(tmp_path):
    models = {
        "linear": BY_GRADIENTS["linear"],
        "stacked": "type = boosted_trees\nfeatures = linear",
        "forest": "type = random_forest\nfeatures = all",
    }
    text = study(tmp_path, cohort(), models) + EXPLAIN
    output, _ = run_study(tmp_path, text, "--explain.references=64", command="explain")
    coalitions, mixed = mixtures(pairs_of(cohort(), output, "forest"), NUMBERS)
    scores = scores_of(tmp_path, output, mixed)
    for model, tolerance in {"stacked": 0.05, "forest": 0.05}.items():
        exact = shapley_values(coalitions, scores[model].reshape(CHECKED, 64, 8, -1))
        error = attributions(output, model, NUMBERS)[:CHECKED] - exact
        assert np.linalg.norm(error) < tolerance * np.linalg.norm(exact)


def test_trees_on_a_score_of_many_features_stay_near_their_shapley_values(tmp_path):
    """With too many features for every coalition, the oracle draws orders of its own."""
    effects = {f"x{j}": 0.5 / (1 + j) ** 0.5 for j in range(37)}
    made = draw([Disease("d", 600, effects=effects)], n=2000, noise=37, death=0)
    text = made.study(tmp_path, scale="age") + (
        "[model.linear]\ntype = cox\ncross_folds = 2\n[model.top]\ntype = boosted_trees\nfeatures = linear\n"
        "[explain]\nmodels = top\npeople = 2\nreferences = 16\npersonal = *\n"
    )
    output, _ = run_study(tmp_path, text, command="explain")
    values = made.people[made.features].to_numpy()
    slopes = read(output / "models" / "linear.h5", "coefficients")[:, 0]
    # The trees are a step function of the linear score, which one feature can sweep.
    grid = np.linspace(-8, 8, 8001)
    swept = made.people.iloc[[0] * len(grid)].assign(**dict.fromkeys(made.features, 0.0))
    (tmp_path / "study.ini").write_text("[participants]\nfile = people.csv\nid = id\n")
    steps = scores_of(tmp_path, output, swept.assign(x0=grid / slopes[3]))["top"][:, 0]
    random, references = np.random.default_rng(1), values[personal(output, "top", "reference_rows/0")]
    exact = []
    for person in values[personal(output, "top", "row")]:
        starts = np.repeat(references, 4000, axis=0)
        orders = random.random(starts.shape).argsort(1)
        parts = np.take_along_axis((person - starts) * slopes, orders, 1)
        path = np.interp(np.c_[starts @ slopes, parts].cumsum(1), grid, steps)
        exact.append(np.bincount(orders.ravel(), np.diff(path).ravel()) / len(starts))
    found = attributions(output, "top", made.features)[:, :, 0]
    assert np.abs(found - exact).sum() < 0.05 * np.abs(exact).sum()


def test_rare_features_get_the_importance_that_their_effect_and_frequency_give(tmp_path):
    random = np.random.default_rng(3)
    codes = pd.DataFrame((random.random((12000, 12)) < 0.01).astype(int)).add_prefix("x")
    onset = random.exponential(4000 / np.exp(1.2 * codes.sum(axis=1)))
    frame = codes.assign(id=codes.index, age=50, end=1000, t0=onset.clip(max=1000), y0=(onset < 1000) * 1)
    text = study_of(tmp_path, frame.assign(set=np.where(frame.id % 2, "train", "test"))) + (
        "[split]\ncolumn = set\n[model.m]\ntype = boosted_trees\ndepth = 1\nrounds = 150\npatience = 0\n"
        "[explain]\npersonal = y0\n"
    )
    output, _ = run_study(tmp_path, text, command="explain", ranks=2)
    single = frame.iloc[:13].assign(**{f"x{j}": np.eye(13)[j].astype(int) for j in range(12)})
    scores = scores_of(tmp_path, output, single.assign(set="test"))["m"][:, 0]
    held_out, training = codes[::2].mean(), codes[1::2].mean()
    exact = np.abs(scores[:12] - scores[12]) * (held_out * (1 - training) + training * (1 - held_out))
    assert exact.min() > 0.001
    assert_allclose(summary(output, "m", "importance")[:, 0], exact, rtol=0.06)
    assert set(personal(output, "m", "reference_set")) == set(range(16))
    assert np.abs(personal(output, "m", "residual")).max() < 1e-5


@pytest.mark.parametrize("model", BY_GRADIENTS)
def test_networks_and_their_stacks_get_integrated_gradients(explained, expected, model):
    size = np.abs(expected[model]).max()
    assert size > 0.01
    assert_allclose(attributions(explained, model, NUMBERS)[:CHECKED], expected[model], atol=0.005 * size)


@pytest.mark.parametrize("model", MODELS)
def test_attributions_add_up_to_the_predicted_score_less_the_reference(explained, model):
    values, scores = personal(explained, model, "attributions"), personal(explained, model, "score")
    residual = scores - personal(explained, model, "reference_score") - values.astype(float).sum(1)
    assert np.abs(residual).max() < 1e-4
    assert_allclose(personal(explained, model, "residual"), residual, atol=1e-9)
    assert summary(explained, model, "residual").max() < 1e-4
    assert_allclose(summary(explained, model, "importance"), np.abs(values).mean(0), rtol=1e-4, atol=1e-6)
    assert set(summary(explained, model, "features")) <= {*FEATURES, "some=missing"}
    if model != "filler":
        predictions = explained / "predictions" / f"{model}.h5"
        predicted = pd.DataFrame(read(predictions, "score"), read(predictions, "id"))
        assert_allclose(predicted.loc[personal(explained, model, "id")], scores, atol=1e-6)


def test_people_are_held_out_and_counted_and_references_are_training_people(explained):
    frame = cohort()
    held_out = frame.query("set == 'test'")
    assert set(frame.set[personal(explained, "deep", "row")]) == {"test"}
    assert set(frame.set[personal(explained, "deep", "reference_rows/0")]) == {"train"}
    rows = table(explained, "explained").set_index("model")
    assert set(rows.people_kind) == {"held-out"} and rows.people["deep"] == 40
    assert list(rows.eligible[["deep", "some", "complete"]]) == [
        len(held_out),
        (held_out.family > 60).sum(),
        held_out.gappy.count(),
    ]


def test_someone_without_an_earlier_score_gets_nothing_from_its_features(explained):
    scored = (cohort().family[personal(explained, "on_some", "row")] > 60).to_numpy()
    assert not attributions(explained, "on_some", NUMBERS)[~scored].any()
    assert attributions(explained, "on_some", ["some=missing"])[~scored].any()


def test_summaries_follow_from_the_personal_values(explained):
    values = attributions(explained, "weibull", FEATURES).astype(float)
    groups = np.stack([values[:, :3].sum(1), values[:, 3:].sum(1)], axis=1)
    assert list(summary(explained, "weibull", "groups")) == ["all", "other"]
    assert_allclose(summary(explained, "weibull", "group_importance"), np.abs(groups).mean(0), rtol=1e-5)
    importance = np.abs(values).mean(0)
    shares = importance / importance.sum(0)
    assert_allclose(summary(explained, "weibull", "category_importance")[:, 0], shares.mean(1), rtol=1e-5)
    direction = summary(explained, "linear", "direction")
    assert_allclose(direction, np.sign(read(explained / "models" / "linear.h5", "coefficients")), atol=1e-6)
    assert np.isnan(summary(explained, "weibull", "direction")[4]).all()

    rows = table(explained, "attributions").query("model == 'weibull' and outcome == 'y1'")
    order = np.argsort(-importance[:, 1])
    assert list(rows.feature) == [FEATURES[j] for j in order]
    assert_allclose(rows.share, shares[order, 1], rtol=1e-4)

    def beeswarm(name):
        return summary(explained, "weibull", f"beeswarm/{name}")[1]

    assert list(beeswarm("feature")) == list(order)
    place, x0 = list(order).index(0), cohort().x0[personal(explained, "weibull", "row")].to_numpy()
    by_attribution, by_value = np.argsort(values[:, 0, 1]), np.argsort(x0)
    percentile = (pd.Series(x0).rank().to_numpy() - 0.5) / 40
    for name, dots in {
        "attribution": values[by_attribution, 0, 1],
        "level": percentile[by_attribution],
        "curve_value": x0[by_value],
        "curve_attribution": values[by_value, 0, 1],
    }.items():
        assert_allclose(beeswarm(name)[place, :4], dots.reshape(4, 10).mean(1), atol=1e-5)


def test_three_ranks_and_a_stopped_run_give_the_same_explanations(explained, tmp_path):
    """Two people leave a rank empty. The models stay as they were fitted."""
    text = study(tmp_path, cohort(), MODELS) + EXPLAIN
    for count, stops in ((2, 0), (40, 1)):
        outputs = []
        for ranks in (1, 3):
            output = tmp_path / f"r{count}-{ranks}"
            shutil.copytree(explained, output, ignore=lambda *_: ["explanations"])
            keys = [f"--explain.people={count}", "--explain.models=cox boosted branched vae trees_on_vae"]
            arguments = dict(command="explain", output=output.name)
            for _ in range(stops if ranks == 3 else 0):
                run_study(tmp_path, text, *keys, "--parallel.wall_time=0.001s", status=75, **arguments)
                assert not (output / "explanations" / "cox.h5").exists()
            outputs.append(run_study(tmp_path, text, *keys, ranks=ranks, **arguments)[0])
        paths = list((outputs[0] / "explanations").rglob("*.h5"))
        assert len(paths) == 10
        for path in paths:
            one, three = datasets(path), datasets(outputs[1] / path.relative_to(outputs[0]))
            assert one.keys() == three.keys()
            for name, values in one.items():
                if np.asarray(values).dtype.kind == "f":
                    assert_allclose(three[name], values, rtol=1e-4, atol=1e-5, err_msg=name)
                else:
                    assert np.array_equal(three[name], values), name


def test_wide_models_are_explained_in_blocks_of_outcomes(tmp_path):
    text = (
        "[simulate]\nparticipants = 200\nfeatures = 8500\ndiseases = 999\nmissing = 0\nrarest = 0.1\none_sex = 0\n"
        "[model.m]\ntype = deepsurv\nhidden = 4\nepochs = 1\n"
        "[explain]\npeople = 3\nreferences = 2\ntop = 1\npersonal = disease_001 disease_999\n"
    )
    output, _ = run_study(tmp_path, text, command="explain", ranks=2)
    values = personal(output, "m", "attributions")
    assert values.any(axis=(0, 1)).all()
    assert_allclose(
        summary(output, "m", "importance")[:, [0, 998]], np.abs(values).mean(0), atol=1e-4 * values.std()
    )


def test_a_deep_network_of_many_outcomes_is_explained_by_some_references_nearly_as_by_all(tmp_path):
    text = (
        "[simulate]\nparticipants = 1500\nfeatures = 30\ndiseases = 159\nmissing = 0\nrarest = 0.05\none_sex = 0\n"
        "[model.m]\ntype = deepsurv\nhidden = 200 200 200 200\nepochs = 2\n[explain]\npeople = 8\npersonal = *\n"
    )
    output, _ = run_study(tmp_path, text, command="explain")
    sampled, residuals = (personal(output, "m", name) for name in ("attributions", "residual"))
    chosen = [0, 80]
    names = " ".join(personal(output, "m", "outcomes")[chosen])
    run_study(tmp_path, text, f"--explain.personal={names}", command="explain", ranks=2)
    exact = personal(output, "m", "attributions")
    assert 1e-4 < np.linalg.norm(sampled[:, :, chosen] - exact) / np.linalg.norm(exact) < 0.15
    assert np.abs(residuals).max() < 1e-4


def test_sex_has_no_importance_for_a_disease_of_one_sex(tmp_path):
    frame = cohort().assign(male=lambda f: f.family % 2)
    text = study_of(tmp_path, frame, "x0 male").replace("age = age\n", "age = age\nsex = male\n")
    text = text.replace("event = y0\n", "event = y0\nsex = male\n")
    output, _ = run_study(
        tmp_path, text + "[model.m]\ntype = deepsurv\nepochs = 4\nshrinkage = 0\n", command="explain"
    )
    assert (summary(output, "m", "importance") > 0).tolist() == [[True] * 3, [False, True, True]]


def test_with_folds_each_person_is_explained_by_the_fit_that_left_them_out(tmp_path):
    models = {
        "linear": BY_GRADIENTS["linear"],
        "top": "type = cox\nfeatures = linear other",
        "vae": BY_GRADIENTS["vae"],
    }
    frame = cohort()
    output, _ = run_study(
        tmp_path, study(tmp_path, frame, models, "[split]\nfolds = 2\n") + EXPLAIN, command="explain", ranks=2
    )
    folds, rows = personal(output, "linear", "fold"), personal(output, "linear", "row")
    fold_of = read(output / "predictions" / "linear.h5", "fold")
    assert set(folds) == {1, 2} and list(fold_of[rows]) == list(folds)
    for fold in (1, 2):
        references = personal(output, "linear", f"reference_rows/{fold}")
        assert fold not in fold_of[references]
        steps = frame.loc[rows[folds == fold], NUMBERS] - frame.loc[references, NUMBERS].mean()
        coefficients = read(output / "models" / "linear.h5", f"folds/{fold - 1}/coefficients")
        assert_allclose(
            attributions(output, "linear", NUMBERS)[folds == fold],
            steps.to_numpy()[..., None] * coefficients,
            atol=1e-5,
        )
    assert_allclose(
        personal(output, "top", "score"), read(output / "predictions" / "top.h5", "score")[rows], atol=1e-6
    )
    assert summary(output, "top", "residual").max() < 1e-5
    assert list(table(output, "explained").people_kind) == ["held-out", "held-out", "training"]


def test_a_published_equation_gets_shapley_values_and_a_constant_gets_none(tmp_path):
    frame = cohort().assign(
        systolic=lambda f: 110 + 8 * f.x0, cholesterol=lambda f: 4 + f.x1.abs() / 3, hdl=1.2
    )
    frame = frame.assign(male=frame.family % 2, smoker=frame.family % 3 // 2, gappy=1)
    used = ["age", "systolic", "cholesterol", "male", "smoker"]
    text = study_of(tmp_path, frame, " ".join([*used, "hdl"])) + "[model.s]\ntype = score2\ndiabetes = none\n"
    output, _ = run_study(tmp_path, text + EXPLAIN, command="explain")
    coalitions, mixed = mixtures(pairs_of(frame, output, "s"), used)
    values = shapley_values(coalitions, scores_of(tmp_path, output, mixed)["s"].reshape(CHECKED, 3, 32, -1))
    assert_allclose(attributions(output, "s", used)[:CHECKED], values, atol=1e-6)
    assert values.std() > 0.1 and not attributions(output, "s", ["hdl"]).any()


def test_what_is_explained_when_and_what_is_kept(tmp_path):
    frame = cohort().assign(y2=0)
    text = study(tmp_path, frame, {"a": "type = cox", "b": "type = logistic"}, "[split]\nfractions = 1 0 0\n")
    output, _ = run_study(tmp_path, text, command="run")
    assert not (output / "explanations").exists()
    done = run_study(tmp_path, text, command="explain")[1]
    assert "700 of 700 training participants" in done.stdout
    assert sorted(path.name for path in (output / "explanations").iterdir()) == ["a.h5", "b.h5"]
    assert np.isnan(summary(output, "a", "importance")).all(0).tolist() == [False, False, True]
    assert list(table(output, "explained").unexplained_outcomes) == [1, 1]
    assert "explanation of a: up to date" in run_study(tmp_path, text, command="explain")[1].stdout

    run_study(
        tmp_path,
        text + "[explain]\nmodels = b\noutcomes = y1\npersonal = y1\npeople = 3",
        command="run",
        exact=False,
    )
    assert list(summary(output, "b", "outcomes")) == ["y1"]
    assert (output / "explanations" / "personal" / "b.h5").stat().st_mode & 0o007 == 0
    assert (
        list(table(output, "explained").people) == ["<5"]
        and table(output, "attributions").importance.isna().all()
    )

    run_study(tmp_path, text, "--model.b.features=all", command="run")
    assert [path.name for path in (output / "explanations").rglob("*.h5")] == ["a.h5"]
    assert not list((output / "tables").glob("attribution*"))


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("models = coxx", "did you mean 'cox'"),
        ("personal = y9", "no outcome is called 'y9'"),
        ("covariates = centr", "centr"),
        ("references = 0", "explain.references"),
    ],
)
def test_bad_keys_are_refused_before_anything_is_fitted(tmp_path, key, message):
    text = study(tmp_path, cohort(), {"cox": "type = cox"}) + f"[explain]\n{key}\n"
    output, done = run_study(tmp_path, text, command="run", status=2)
    assert message in done.stderr and not (output / "models" / "cox.h5").exists()
