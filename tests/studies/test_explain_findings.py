"""What explanations find: planted causes and clusters, co-occurrence, and the checks of a latent space."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score, r2_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from studies import people, read, run_study, study_of, table

PATHWAYS = 3
PLANTED = f"""
[simulate]
participants = 12000
features = 30
diseases = 12
causal = 12
pathways = {PATHWAYS}
nonlinear = 0.6
effect = 1
rarest = 0.08
commonest = 0.15
one_sex = 0
[model.net]
type = deepsurv
hidden = 64
[model.trees]
type = boosted_trees
outcomes = disease_01 disease_02 disease_03
rounds = 200
[model.cox]
type = cox
[explain]
people = 400
"""


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    return run_study(tmp_path_factory.mktemp("planted"), PLANTED, command="explain")[0]


def truth(output, name):
    return read(output / "cohort.h5", f"truth/{name}")


@pytest.mark.parametrize("model", ["net", "trees"])
def test_planted_causes_come_before_all_other_markers(planted, model):
    path = planted / "explanations" / f"{model}.h5"
    importance, direction = (
        pd.DataFrame(read(path, name), read(path, "features")) for name in ("importance", "direction")
    )
    causes, forms = truth(planted, "effects/features"), truth(planted, "effects/form")
    assert set(forms) == {"linear", "u_shaped", "interacting"}
    idle = importance.drop(index=[*set(causes.ravel()), "age", "male"])
    for k in range(min(12, importance.shape[1])):
        own = truth(planted, "effects/pathway") == k % PATHWAYS
        assert importance.loc[causes[own].ravel(), k].min() > idle[k].max()
        for name, form, size in zip(
            causes[own, 0], forms[own], truth(planted, "effects/size")[own], strict=True
        ):
            if form == "linear":
                assert direction.loc[name, k] * np.sign(size) > 0.9
            else:
                assert abs(direction.loc[name, k]) < 0.7


def test_a_u_shape_shows_in_the_curve_and_a_linear_model_misses_it(planted):
    shaped = (truth(planted, "effects/form") == "u_shaped") & (truth(planted, "effects/pathway") == 0)
    net, cox = (planted / "explanations" / f"{model}.h5" for model in ("net", "cox"))
    feature = list(read(net, "features")).index(truth(planted, "effects/features")[shaped][0, 0])
    curve = read(net, "beeswarm/curve_attribution")[0, list(read(net, "beeswarm/feature")[0]).index(feature)]
    assert min(curve[0], curve[-1]) > curve[8:12].max() + 0.5
    assert read(cox, "importance")[feature, 0] < read(net, "importance")[feature, 0] / 3


@pytest.mark.parametrize(("model", "source"), [("net", "output layer"), ("cox", "coefficients")])
def test_planted_disease_clusters_are_recovered(planted, model, source):
    path = planted / "explanations" / f"{model}.h5"
    vectors, similarity = read(path, "multimorbidity/vectors"), read(path, "multimorbidity/similarity")
    lengths = np.linalg.norm(vectors, axis=1)
    assert read(path, "multimorbidity/vectors_from") == source
    assert_allclose(similarity, vectors @ vectors.T / np.outer(lengths, lengths), atol=1e-5)
    clusters = AgglomerativeClustering(PATHWAYS, metric="precomputed", linkage="average")
    assert adjusted_rand_score(np.arange(12) % PATHWAYS, clusters.fit_predict(1 - similarity[:12, :12])) == 1
    pairs = table(planted, "multimorbidity").query("model == @model and similarity > 0.8")
    assert len(pairs) >= 12 and pairs.ratio.min() > 1.2


def test_co_occurrence_is_counted_and_expected_within_sex_and_age(tmp_path):
    frame = people(n=900).assign(sex=lambda f: f.family % 2)
    frame.loc[frame.x3 > 8, ["y2", "t2"]] = np.nan
    text = (
        study_of(tmp_path, frame).replace("age = age", "age = age\nsex = sex")
        + "[model.m]\ntype = boosted_trees\nrounds = 5\n"
    )
    output, _ = run_study(tmp_path, text, command="explain", ranks=2)
    path = output / "explanations" / "m.h5"
    has = pd.DataFrame({k: (frame[f"y{k}"] == 1) | (frame[f"t{k}"] == 0) for k in range(3)}).astype(int)
    assert np.array_equal(read(path, "multimorbidity/observed"), has.T @ has)
    strata = has.groupby([frame.sex, frame.age // 5, frame.y2.isna()])
    expected = (strata.sum().T @ strata.mean()).to_numpy()
    np.fill_diagonal(expected, np.nan)
    assert_allclose(read(path, "multimorbidity/expected"), expected, rtol=1e-5)
    assert read(path, "multimorbidity/vectors_from") == "attributions"


@pytest.fixture(scope="module")
def latent(tmp_path_factory):
    """One hidden cause is behind two groups and a covariate; the group `noise` has nothing to do with it."""
    folder = tmp_path_factory.mktemp("latent")
    random = np.random.default_rng(4)
    frame = people(n=1500)
    cause = random.normal(size=len(frame))
    for j in range(6):
        frame[f"x{j}"] = 10 * j + (j + 1) * (cause + 0.3 * random.normal(size=len(frame)))
    frame = frame.assign(
        g=np.digitize(cause, [0, 1]), kind=np.array(["a", "b", "c"])[np.digitize(cause, [-0.5, 0.5])]
    )
    frame = frame.assign(noise=random.normal(size=len(frame)), site=np.where(cause > 0.3, "hill", "dale"))
    for name in ("x2", "g", "kind", "noise"):
        frame[name] = frame[name].mask(random.random(len(frame)) < 0.3)
    text = (
        "[features.other]\ncolumns = g kind\n[features.noise]\ncolumns = noise\n[split]\ncolumn = set\n"
        "[model.v]\ntype = vae\nhidden = 32\nlatent = 4\nwarm_up = 2\nlearning_rate = 0.005\nbatch = 64\nepochs = 30\n"
        "[model.w]\nlike = v\nscores = imputed\n"
        "[explain]\ncovariates = site centre\nneighbours = 5 51\nhidden_share = 0.3\nreferences = 5\npersonal = latent_1\n"
    )
    output, _ = run_study(folder, study_of(folder, frame) + text, command="explain")
    return frame, output, text


def applied(folder, frame, text, fitted, model):
    keys = [f"--predict.models={fitted}"]
    output, _ = run_study(folder, study_of(folder, frame) + text, *keys, command="predict")
    path = output / "predictions" / f"{model}.h5"
    return pd.DataFrame(read(path, "score"), columns=read(path, "outcomes"))


def test_neighbours_predict_covariates_as_in_scikit_learn(latent, tmp_path):
    frame, output, text = latent
    codes = applied(tmp_path, frame, text, output, "v")
    train, test = frame.set == "train", frame.set == "test"
    rows = table(output, "latent_neighbours").query("model == 'v'").set_index(["covariate", "neighbours"])
    for k in (5, 51):
        for name in ("site", "centre"):
            fitted = KNeighborsClassifier(k).fit(codes[train], frame[name][train])
            assert rows.value[name, k] == pytest.approx(
                fitted.score(codes[test], frame[name][test]), abs=0.004
            )
        guesses = KNeighborsRegressor(k).fit(codes[train], frame.age[train]).predict(codes[test])
        errors = [((frame.age[test] - guess) ** 2).sum() for guess in (guesses, frame.age[train].mean())]
        assert rows.value["age", k] == pytest.approx(1 - errors[0] / errors[1], abs=0.004)
    assert rows.baseline["site", 5] == pytest.approx((frame.site[test] == "dale").mean(), abs=1e-4)
    assert rows.value["site", 5] > 0.85


def test_a_hidden_group_is_restored_as_if_it_had_been_missing(latent, tmp_path):
    frame, output, text = latent
    test = frame.set == "test"
    hidden = frame.assign(g=frame.g.mask(test), kind=frame.kind.mask(test))
    filled = applied(tmp_path, hidden, text, output, "w")
    path = output / "explanations" / "w.h5"
    terms = read(path, "imputation/term")
    correlation, explained = (
        pd.DataFrame(read(path, f"imputation/{name}"), terms) for name in ("correlation", "r_squared")
    )
    for term, values in {
        "g": frame.g,
        "kind=c": (frame.kind == "c").astype(float).mask(frame.kind.isna()),
    }.items():
        seen = test & values.notna()
        assert correlation.loc[term, 1] == pytest.approx(values[seen].corr(filled[term][seen]), abs=1e-4)
    assert explained.loc["g", 1] == pytest.approx(
        r2_score(frame.g[test].dropna(), filled.g[test & frame.g.notna()]), abs=0.02
    )
    assert correlation.loc["x2", 0] > 0.8 and abs(correlation.loc["noise", 0]) < 0.35
    assert read(path, "imputation/cells")[:2, 0].mean() == pytest.approx(0.3 * test.sum(), rel=0.2)
    means = table(output, "latent_imputation").query("model == 'w' and hidden == 'group'").set_index("group")
    assert means.correlation["other"] == pytest.approx(
        correlation.loc[["g", "kind=b", "kind=c"], 1].mean(), abs=1e-4
    )


def test_the_decoder_gets_integrated_gradients(latent, tmp_path):
    frame, output, text = latent
    path, personal = output / "explanations" / "v.h5", output / "explanations" / "personal" / "v.h5"
    names = [*(f"x{j}" for j in range(6)), "noise", "g=1", "g=2", "kind=b", "kind=c"]
    assert list(read(path, "decoder/outputs")) == names
    # The decoder's two layers come last, and the second is padded to 16 units.
    matrices, biases = (
        read(output / "models" / "v.h5", f"replicates/0/state/networks/0/weights/{name}")
        for name in ("matrices", "biases")
    )
    first, second = matrices[-640:-512].reshape(4, 32), matrices[-512:].reshape(32, 16)[:, : len(names)]
    codes = applied(tmp_path, frame, text, output, "v").to_numpy()
    references = codes[read(personal, "reference_rows/0")]
    steps = codes[read(personal, "row")][:, None] - references
    along = (np.arange(200) + 0.5) / 200
    slopes = np.mean(
        [np.where((references + t * steps) @ first + biases[-48:-16] > 0, 1, 0.01) for t in along], axis=0
    )
    values = np.einsum("prl,lh,prh,hd->pld", steps, first, slopes, second, optimize=True) / len(references)
    assert values.std() > 0.1
    assert_allclose(read(path, "decoder/importance"), np.abs(values).mean(0), atol=1e-3)
