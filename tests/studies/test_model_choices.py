"""Sets of columns, views of a vae, who trains a model, and what it is compared with."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from studies import people, read, run_study, study_of, table


def study(folder, frame=None):
    frame = people() if frame is None else frame
    text = study_of(folder, frame, "x0 x1") + "[features.b]\ncolumns = x2 x3\n[features.c]\ncolumns = x4 x5\n"
    return text + "[split]\ncolumn = set\n[evaluate]\nbootstrap = 20\n"


def terms(output, model):
    return list(read(output / "models" / f"{model}.h5", "features"))


def test_tiers_combinations_and_their_comparisons(tmp_path):
    (tmp_path / "fields.csv").write_text("FieldID,Priority\nx1,1\nx4,1\nx2,2\nx3,\nabsent,1\n")
    output, _ = run_study(
        tmp_path,
        study(tmp_path)
        + "[columns.essential]\nfields_from = fields.csv\nfields_where = Priority=1\n"
        + "[columns.detailed]\ncolumns = x0 *5\n[preprocess.c]\nscale = rank_normal\n"
        + "[model.t]\ntype = cox\nfeatures = essential detailed b\nsteps = cumulative\nversus = previous\n"
        + "[model.m]\ntype = cox\nfeatures = all b c essential\nsteps = combinations\nversus = first\n"
        + "[model.raw]\ntype = cox\nfeatures = c\nraw = yes\nversus = t\n",
        command="run",
    )
    assert sorted(terms(output, "t-essential")) == ["x1", "x4"]
    assert sorted(terms(output, "t-detailed")) == ["x0", "x1", "x4", "x5"]
    assert sorted(terms(output, "m-b-essential")) == ["x0", "x1", "x2", "x3", "x4"]
    differences = table(output, "differences")
    others = ["m-b", "m-c", "m-b-c", "m-essential", "m-b-essential", "m-c-essential", "m"]
    expected = {"t-detailed": "t-essential", "t": "t-detailed", "raw": "t"} | dict.fromkeys(others, "m-all")
    assert dict(zip(differences.model, differences.reference, strict=True)) == expected
    c = table(output, "c_index").set_index(["model", "outcome"]).c_index
    for row in differences.itertuples():
        assert_allclose(row.difference, c[row.model, row.outcome] - c[row.reference, row.outcome], atol=1e-5)
    plain, _ = run_study(
        tmp_path, study(tmp_path) + "[model.raw]\ntype = cox\nfeatures = c\n", output="plain"
    )
    assert_allclose(*(read(folder / "models" / "raw.h5", "coefficients") for folder in (output, plain)))


def test_a_model_like_another_is_compared_step_by_step_among_those_who_have_each_group(tmp_path):
    frame = people()
    frame.loc[::3, ["x4", "x5"]] = np.nan
    text = (
        study(tmp_path, frame)
        + "[model.m]\ntype = cox\nridge = 1\nfeatures = b c\nsteps = alone\nrequires = step\n"
    )
    output, _ = run_study(tmp_path, text + "[model.w]\nlike = m\ntype = weibull\nversus = m\n", command="run")
    differences = table(output, "differences")
    assert dict(zip(differences.model, differences.reference, strict=True)) == {
        "w-b": "m-b",
        "w-c": "m-c",
        "w": "m",
    }
    unscored = {
        name: read(output / "predictions" / f"{name}.h5", "not_scored") for name in ("w-b", "w-c", "w")
    }
    assert unscored == {"w-b": 0, "w-c": (frame[::3].set == "test").sum(), "w": 0}


def test_train_without_spares_those_who_have_a_group(tmp_path):
    frame = people()
    frame.loc[::3, ["x4", "x5"]] = np.nan
    text = study(tmp_path, frame) + "[model.m]\ntype = cox\nfeatures = all\ntrain_without = c\n"
    output, _ = run_study(tmp_path, text, ranks=2)
    assert read(output / "models" / "m.h5", "training/participants") == (frame[::3].set == "train").sum()
    assert np.isfinite(read(output / "predictions" / "m.h5", "score")).all()


@pytest.mark.parametrize("keys", ["hidden = 8", "hidden = 8\nbatch_norm = yes", "hidden ="])
def test_a_view_is_the_encoding_of_someone_who_lacks_the_other_groups(tmp_path, keys):
    frame = people()
    frame.loc[::4, ["x0", "x4"]] = np.nan
    twins = frame[frame.set == "test"].assign(
        id=lambda f: f.id + "twin", x0=np.nan, x1=np.nan, x4=np.nan, x5=np.nan
    )
    text = study(tmp_path, pd.concat([frame, twins]))
    text += f"[model.v]\ntype = vae\n{keys}\nlatent = 2\nepochs = 3\nviews = c b\n"
    text += "[model.whole]\ntype = cox\nfeatures = v\n[model.part]\ntype = cox\nfeatures = v:b\n"
    output, _ = run_study(tmp_path, text)
    scores = read(output / "predictions" / "v.h5", "score")
    assert_allclose(scores[: len(twins), 4:], scores[len(twins) :, :2], atol=1e-5)
    assert terms(output, "whole") == ["v.latent_1", "v.latent_2"]
    assert terms(output, "part") == ["v.b.latent_1", "v.b.latent_2"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("like = n", "no earlier model is called 'n'"),
        ("[model.v]\ntype = vae\n[search.v]\nlatent = 2 | 3", "cannot be searched"),
        ("versus = n", "no model called 'n'"),
        ("train_without = d", "no feature group is called 'd'"),
        ("features = s\n[columns.s]\ncolumns = z", "no feature is in [columns.s]"),
        ("features = v:b\n[model.v]\ntype = vae", "add that group to its `views`"),
    ],
)
def test_bad_names_are_refused_by_check(tmp_path, keys, message):
    _, done = run_study(
        tmp_path, study(tmp_path) + f"[model.m]\ntype = cox\n{keys}\n", command="check", status=2
    )
    assert message in done.stderr


def test_predict_applies_views_and_sets_without_the_groups_that_only_chose_the_training_people(tmp_path):
    frame = people()
    frame.loc[::2, ["x4", "x5"]] = np.nan
    text = study(tmp_path, frame) + "[columns.s]\ncolumns = x0\n"
    text += "[model.v]\ntype = vae\nfeatures = all b\nhidden = 8\nlatent = 2\nepochs = 2\nviews = b\n"
    output, _ = run_study(
        tmp_path, text + "[model.m]\ntype = cox\nfeatures = s v:b\ntrain_without = c\nversus = m\n"
    )
    frame[frame.set == "test"][["id", "x0", "x1", "x2", "x3"]].to_csv(tmp_path / "new.csv", index=False)
    text = "[participants]\nfile = new.csv\n[predict]\nmodels = results\n"
    new, _ = run_study(tmp_path, text, command="predict", output="new")
    assert_allclose(*(read(folder / "predictions" / "m.h5", "score") for folder in (new, output)), atol=1e-6)


def test_steps_take_exclusions_and_the_last_requires_its_group(tmp_path):
    frame = people()
    frame.loc[::3, ["x4", "x5"]] = np.nan
    keys = "features = all c\nsteps = cumulative\nexclude = x5\nrequires = step\n"
    output, _ = run_study(tmp_path, study(tmp_path, frame) + f"horizons = 3\n[model.m]\ntype = cox\n{keys}")
    assert [terms(output, name) for name in ("m-all", "m")] == [["x0", "x1"], ["x0", "x1", "x4"]]


def test_a_set_does_not_lose_its_columns_to_components_unseen(tmp_path):
    rest = (
        "[preprocess.c]\ncomponents = 1\n[columns.s]\ncolumns = x0 x4\n[model.m]\ntype = cox\nfeatures = s\n"
    )
    _, done = run_study(tmp_path, study(tmp_path) + rest, status=2, ranks=2)
    assert done.stderr.count("[preprocess.c] replaces or drops every column") == 1


def test_levels_with_signs_can_be_chosen_and_references_are_named(tmp_path):
    frame = people().assign(size=lambda f: f.centre.map({"north": "<=20", "south": "20-50", "west": ">50"}))
    text = study_of(tmp_path, frame, "x0 size") + "[split]\nfractions = 1 0 0\n"
    text += "[model.m]\ntype = cox\nreference = size=>50\n[model.small]\ntype = cox\nwhere = size=<=20\n"
    output, done = run_study(tmp_path, text, "--time.unit=years")
    assert read(output / "models/small.h5", "training/participants") == (frame.centre == "north").sum()
    ratios = table(output, "hazard_ratios").query("model == 'm' and outcome == 'y0'")
    assert dict(zip(ratios.term, ratios.reference, strict=True)) == {
        "x0": "",
        "size=20-50": ">50",
        "size=<=20": ">50",
    }
    assert "set time.unit" in done.stdout
