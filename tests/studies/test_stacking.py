"""One model's scores, latent values and selected features as another's features."""

import h5py
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from studies import people, read, run_study, study_of, table

SPLIT = "[split]\ncolumn = set\n"


def study(folder, frame, rest):
    """x0 and x1 are the group `all`, and the other features `omics`."""
    return study_of(folder, frame, columns="x0 x1") + "[features.omics]\ncolumns = m*\n" + rest


def cohort(seed=1, n=900, features=6):
    frame = people(seed=seed, n=n, features=features, outcomes=2)
    return frame.rename(columns={f"x{j}": f"m{j}" for j in range(2, features)})


def outputs(output, model):
    """What the model without folds gives to later ones, for everyone."""
    (path,) = (output / "work").glob(f"{model}.outputs.*.h5")
    return read(path, "values/0/0").astype(float)


def datasets(path):
    with h5py.File(path) as file:
        names = []
        file.visit(names.append)
        return {name: file[name][()] for name in names if isinstance(file[name], h5py.Dataset)}


def test_a_memorising_model_earns_no_weight(tmp_path):
    """A forest on pure noise ranks its own training people almost perfectly, and nobody else."""
    frame = cohort()
    noise = np.random.default_rng(5).normal(size=(len(frame), 4))
    frame[["m2", "m3", "m4", "m5"]] = noise
    rest = (
        "[model.both]\ntype = cox\nfeatures = all forest\n"
        "[model.forest]\ntype = random_forest\nfeatures = omics\ntrees = 30\nmin_child_weight = 0.1\n"
    )
    output, _ = run_study(tmp_path, study(tmp_path, frame, SPLIT + rest))
    ratios = table(output, "hazard_ratios").query("model == 'both'")
    assert ratios.groupby("outcome").term.agg(list).to_dict() == {
        y: ["x0", "x1", f"forest.{y}"] for y in ("y0", "y1")
    }
    assert (ratios[ratios.term.str.startswith("forest")].p > 0.005).all()
    assert (ratios[ratios.term == "x0"].p < 1e-6).all()


@pytest.mark.parametrize("ranks", [1, 3])
def test_the_second_model_is_a_plain_fit_to_cross_fitted_scores(tmp_path, ranks):
    frame = cohort().query("t0 > 0 and t1 > 0").reset_index(drop=True)
    rest = (
        "[model.first]\ntype = logistic\nlabel = ever\nfeatures = omics\ncross_folds = 2\n"
        "[model.second]\ntype = cox\nfeatures = all first\n"
        "[model.joint]\ntype = cox\nfeatures = all first\nstacking = all\n"
    )
    output, _ = run_study(tmp_path, study(tmp_path, frame, SPLIT + rest), ranks=ranks)
    frame = frame.set_index("id").loc[read(output / "cohort.h5", "id")].reset_index()
    given = outputs(output, "first")
    x, train = frame.filter(like="m").drop(columns="family").to_numpy(), (frame.set == "train").to_numpy()

    def logit(fitted_to):
        fit = LogisticRegression(C=1e12, tol=1e-12, max_iter=1000).fit(x[fitted_to], frame.y0[fitted_to])
        return fit.decision_function(x)

    np.testing.assert_allclose(given[~train, 0], logit(train)[~train], atol=1e-4)
    # Within a fold the scores are exactly linear in the features, which tells the two folds apart.
    design, random = np.column_stack([x, np.ones(len(x))]), np.random.default_rng(0)
    for _ in range(2000):
        some = random.choice(np.flatnonzero(train), design.shape[1], replace=False)
        fold = train & (abs(design @ np.linalg.solve(design[some], given[some, 0]) - given[:, 0]) < 1e-4)
        if fold.sum() > train.sum() / 3:
            break
    standardised = lambda values: (values - values.mean()) / values.std()  # noqa: E731
    for half in (fold, train & ~fold):
        np.testing.assert_allclose(
            standardised(given[half, 0]), standardised(logit(train & ~half)[half]), atol=2e-3
        )
    assert given[fold, 0].mean() == pytest.approx(given[train & ~fold, 0].mean(), abs=1e-4)
    assert given[fold, 0].std() == pytest.approx(given[train & ~fold, 0].std(), abs=1e-4)

    by_hand = frame.assign(m_y0=given[:, 0], m_y1=given[:, 1])
    plain = "".join(f"[model.{y}]\ntype = cox\ncolumns = x* m_{y}\noutcomes = {y}\n" for y in ("y0", "y1"))
    plain += "[model.joint]\ntype = cox\ncolumns = x* m_*\n"
    expected, _ = run_study(tmp_path, study(tmp_path, by_hand, SPLIT + plain), output="plain")
    for name in ("coefficients", "standard_errors"):
        found = read(output / "models/second.h5", name)
        for k, y in enumerate(("y0", "y1")):
            np.testing.assert_allclose(
                found[[0, 1, 2 + k], k], read(expected / f"models/{y}.h5", name)[:, 0], 1e-5
            )
            assert np.isnan(found[3 - k, k])
        np.testing.assert_allclose(*(read(out / "models/joint.h5", name) for out in (output, expected)), 1e-4)
    np.testing.assert_allclose(
        read(output / "predictions/second.h5", "score")[:, 1],
        read(expected / "predictions/y1.h5", "score")[:, 0],
        atol=1e-5,
    )


CHAIN = """
[preprocess.omics]
impute = mean
[model.net]
type = deepsurv
features = omics
epochs = 3
cross_folds = 3
[model.code]
type = vae
features = omics
latent = 2
hidden = 8
epochs = 3
replicates = 2
[model.lasso]
type = lasso_cox
lambdas = 6
[model.second]
type = cox
features = all net code
[model.third]
type = boosted_trees
features = second lasso:selected
rounds = 5
[evaluate]
horizons = 3
bootstrap = 0
"""


def test_held_out_people_change_nothing_in_a_chain_and_stored_models_repeat_it(tmp_path):
    frame = cohort().assign(died=lambda f: (f.end % 300 == 0).astype(int))
    text = lambda: study(tmp_path, frame, SPLIT + CHAIN).replace("age = age", "age = age\ndied = died")  # noqa: E731
    first, _ = run_study(tmp_path, text(), command="run", output="first", ranks=2)
    assert read(first / "predictions/second.h5", "replicates/1").shape[1] == 3
    means = [
        read(first / "models/second.h5", f"{at}preprocessing/terms/mean") for at in ("", "replicates/1/")
    ]
    assert not np.allclose(means[0][-2:], means[1][-2:])
    assert "fitted in" not in run_study(tmp_path, text(), command="run", output="first")[1].stdout

    frame.query("set == 'test'").to_csv(tmp_path / "new.csv", index=False)
    new = "[participants]\nfile = new.csv\nid = id\nage = age\n[predict]\nmodels = first\n"
    applied, _ = run_study(tmp_path, new, command="predict", output="applied", ranks=3)
    for model in ("second", "third"):
        np.testing.assert_array_equal(
            *(read(o / f"predictions/{model}.h5", "score") for o in (first, applied))
        )

    changed = [name for name in frame if name[0] in "xmyt" or name in ("end", "died")]
    other = cohort(seed=2).assign(died=1)
    frame.loc[frame.set == "test", changed] = other.loc[frame.set == "test", changed]
    second, _ = run_study(tmp_path, text(), output="second", ranks=2)
    for model in ("net", "code", "lasso", "second", "third", "risk/third"):
        before, after = (datasets(out / "models" / f"{model}.h5") for out in (first, second))
        for name in before:
            if "seconds" not in name and "fingerprint" not in name:
                np.testing.assert_array_equal(before[name], after[name], f"{model} {name}")

    (first / "models/net.h5").unlink()
    _, done = run_study(tmp_path, new, command="predict", output="lacking", status=2, ranks=2)
    assert done.stderr.count("takes the outputs of model net, which is not in the folder") == 1


def test_each_fold_has_its_own_selection(tmp_path):
    rest = (
        "[split]\nfolds = 3\n[model.lasso]\ntype = lasso_cox\nlambdas = 4\nlambda_ratio = 0.5\n"
        "[model.refit]\ntype = cox\nfeatures = lasso:selected\n"
        "[model.top]\ntype = cox\nfeatures = lasso\n"
    )
    output, _ = run_study(tmp_path, study(tmp_path, cohort(), rest), command="run")
    for group in ("", "folds/0/", "folds/1/", "folds/2/"):
        found = {
            name: pd.DataFrame(
                read(output / f"models/{name}.h5", group + "coefficients"),
                index=read(output / f"models/{name}.h5", group + "features"),
            )
            for name in ("lasso", "refit")
        }
        selected = found["lasso"] != 0
        assert 0 < selected.to_numpy().sum() < selected.size
        pd.testing.assert_frame_equal(found["refit"].notna(), selected[selected.any(axis=1)])
    np.testing.assert_allclose(
        *(read(output / "evaluation.h5", f"{m}/c_index") for m in ("top", "lasso")), 1e-4
    )


def test_a_separate_set_needs_no_cross_fitting_and_groups_limit_people(tmp_path):
    frame = cohort()
    unmeasured = frame.index % 3 == 0
    frame.loc[unmeasured, ["m2", "m3", "m4", "m5"]] = np.nan
    rest = (
        "[model.first]\ntype = cox\nfeatures = omics\nrequires = omics\ntrain_where = centre=north\n"
        "[model.second]\ntype = cox\nfeatures = all first\nrequires = first\nwhere = centre!=north\n"
    )
    output, done = run_study(tmp_path, study(tmp_path, frame, SPLIT + rest))
    assert "cross-fitting" not in done.stdout
    training = table(output, "models").set_index("model").training
    measured = frame[~unmeasured]
    assert training["first"] == len(measured.query("set == 'train' and centre == 'north'"))
    assert training["second"] == len(measured.query("set == 'train' and centre != 'north'"))
    for model, covered in (("first", measured), ("second", measured.query("centre != 'north'"))):
        ids, scores = (read(output / f"predictions/{model}.h5", name) for name in ("id", "score"))
        assert set(ids[np.isfinite(scores[:, 0])]) == set(covered.query("set == 'test'").id)


def test_in_sample_scores_do_not_pass_through_a_model_of_other_people(tmp_path):
    frame = cohort(n=1500)
    frame[["m2", "m3", "m4", "m5"]] = np.random.default_rng(5).normal(size=(len(frame), 4))
    rest = (
        "[model.forest]\ntype = random_forest\nfeatures = omics\ntrees = 30\nmin_child_weight = 0.1\n"
        "train_where = centre!=north\n"
        "[model.middle]\ntype = cox\nfeatures = forest\ntrain_where = centre=north\n"
        "[model.last]\ntype = cox\nfeatures = all middle\ntrain_where = centre!=north\n"
    )
    output, _ = run_study(tmp_path, study(tmp_path, frame, SPLIT + rest))
    assert (table(output, "hazard_ratios").query("term.str.startswith('middle')").p > 0.001).all()


def test_other_cross_folds_refit_and_a_borrowed_selection_is_refused(tmp_path):
    rest = "[model.a]\ntype = cox\nfeatures = omics\n[model.b]\ntype = cox\nfeatures = all a\n"
    text = study(tmp_path, cohort(), SPLIT + rest)
    run_study(tmp_path, text, "--model.a.cross_folds=2")
    again, fresh = (run_study(tmp_path, text, output=name)[0] for name in ("results", "fresh"))
    np.testing.assert_array_equal(*(read(out / "models/b.h5", "coefficients") for out in (again, fresh)))
    _, done = run_study(
        tmp_path, text + "[model.s]\ntype = lasso_cox\n", "--model.a.features=s:selected", status=2
    )
    assert "selected with the outcomes of people who train [model.b]" in done.stderr


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ("cumulative", {"m-a": "a", "m-b": "ab"}),
        ("each", {"m-a": "a", "m-b": "ab", "m-c": "ac"}),
        ("alone", {"m-a": "a", "m-b": "b", "m-c": "c"}),
        ("without", {"m-a": "bc", "m-b": "ac", "m-c": "ab"}),
    ],
)
def test_steps_make_a_model_for_each_group(tmp_path, steps, expected):
    frame = people().rename(columns={"x1": "a", "x2": "b", "x3": "c"})
    groups = "".join(f"[features.{name}]\ncolumns = {name}\n" for name in "abc")
    model = f"[model.m]\ntype = cox\nfeatures = a b c\nsteps = {steps}\n[evaluate]\nreference = m-a\n"
    output, _ = run_study(tmp_path, study_of(tmp_path, frame) + groups + model)
    found = {path.stem: "".join(read(path, "features")) for path in (output / "models").glob("*.h5")}
    assert found == expected | {"m": "abc"}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("features = frist", "did you mean 'first'"),
        ("features = third", "second takes third takes second"),
        ("features = first:selected", "model first selects no features"),
        ("requires = omcs", "did you mean 'omics'"),
        ("exclude = x7", "no feature of this model is called 'x7'"),
        ("exclude = *", "no feature is left"),
        ("steps = each", "list two or more groups"),
    ],
)
def test_mistakes_are_named_before_anything_is_fitted(tmp_path, keys, message):
    rest = f"[model.first]\ntype = fcnn\n[model.second]\ntype = cox\n{keys}\n[model.third]\ntype = cox\nfeatures = second\n"
    for command in ("check", "fit"):
        output, done = run_study(tmp_path, study(tmp_path, cohort(), rest), command=command, status=2)
        assert done.stderr.count(message) == 1
    assert not list(output.glob("models/*"))
