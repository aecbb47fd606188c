"""`vae` through the command line."""

import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from studies import people, read, run_study, study_of, table

VAE = "[split]\ncolumn = set\n[model.v]\ntype = vae\nhidden = 32\nlatent = 3\nwarm_up = 2\nlearning_rate = 0.005\n"


@pytest.fixture(scope="module")
def frames():
    """One hidden cause behind numbers, a genotype and a category: in full, and with gaps."""
    random = np.random.default_rng(4)
    full = people(n=1500)
    cause = random.normal(size=len(full))
    for j in range(6):
        full[f"x{j}"] = 10 * j + (j + 1) * (cause + 0.3 * random.normal(size=len(full)))
    full["g"] = np.digitize(cause, [0, 1]).astype(float)
    full["kind"] = np.array(["a", "b", "c"])[np.digitize(cause, [-0.5, 0.5])]
    gappy = full.copy()
    for name in ("x2", "g", "kind"):
        gappy[name] = full[name].mask(random.random(len(full)) < 0.3)
    return full, gappy


def study_with(folder, frame, keys):
    return study_of(folder, frame) + f"[features.other]\ncolumns = g kind\n{VAE}{keys}\n"


def test_latents_are_stored_alike_on_any_rank_count_and_never_evaluated(tmp_path, frames):
    keys = "epochs = 3\nprecision = fp32\nactivation = elu\nreplicates = 2\ngroup_weights = other=2\n[parallel]\ngroups = 1\n"
    study = (
        study_with(tmp_path, frames[1], keys)
        + "[model.c]\ntype = cox\n[evaluate]\nbootstrap = 0\nhorizons = 3"
    )
    one, three = (run_study(tmp_path, study, command="run", output=f"r{n}", ranks=n)[0] for n in (1, 3))
    latents = read(one / "predictions" / "v.h5", "score")
    assert list(read(one / "predictions" / "v.h5", "outcomes")) == ["latent_1", "latent_2", "latent_3"]
    assert latents.std(0).min() > 0.05
    assert np.array_equal(latents, read(one / "predictions" / "v.h5", "replicates/0"))
    assert_allclose(read(three / "predictions" / "v.h5", "score"), latents, atol=1e-3)
    with h5py.File(one / "evaluation.h5") as evaluation:
        assert "c" in evaluation and "v" not in evaluation
    applied, _ = run_study(tmp_path, study, f"--predict.models={one}", command="predict", output="applied")
    rows = read(one / "predictions" / "v.h5", "row")
    assert np.array_equal(read(applied / "predictions" / "v.h5", "score")[rows], latents)


def test_imputation_keeps_what_was_seen_and_recovers_the_rest(tmp_path, frames):
    output, _ = run_study(tmp_path, study_with(tmp_path, frames[1], "epochs = 25\nscores = imputed"))
    file = output / "predictions" / "v.h5"
    found = pd.DataFrame(read(file, "score"), read(file, "id"), read(file, "outcomes"))
    full, gappy = (frame.set_index("id").loc[found.index] for frame in frames)
    for name, truth in {"x2": full.x2, "g": full.g, "kind=c": (full.kind == "c") * 1.0}.items():
        gap = gappy[name.split("=")[0]].isna()
        assert_allclose(found[name][~gap], truth[~gap], atol=1e-4)
        assert ((found[name] - truth)[gap] ** 2).mean() < 0.35 * truth.var()
    model = output / "models" / "v.h5"
    assert list(read(model, "reconstruction/group")) == ["all", "other"]
    assert read(model, "reconstruction/r_squared")[0] > 0.85
    assert read(model, "reconstruction/accuracy")[1] > 0.85


def test_a_search_judges_by_reconstruction(tmp_path, frames):
    study = study_with(tmp_path, frames[1], "epochs = 6") + "[search.v]\ntrials = 2\nkl_weight = 0.001 | 100"
    trials = table(run_study(tmp_path, study)[0], "search_trials")
    assert "0.001" in trials.query("status == 'chosen'").settings.item()


def test_test_participants_change_nothing_that_is_learnt(tmp_path, frames):
    changed = frames[1].copy()
    changed.loc[changed.set == "test", ["x0", "g"]] = 7.5
    first, second = (
        run_study(tmp_path, study_with(tmp_path, frame, "epochs = 2"), output=name)[0] / "models" / "v.h5"
        for name, frame in (("first", frames[1]), ("second", changed))
    )
    assert np.array_equal(
        *(read(model, "replicates/0/state/networks/0/weights/matrices") for model in (first, second))
    )


@pytest.mark.parametrize(
    ("entry", "complaint"), [("othr=2", "did you mean 'other'"), ("other", "GROUP=NUMBER")]
)
def test_bad_group_weights_are_refused(tmp_path, frames, entry, complaint):
    _, done = run_study(tmp_path, study_with(tmp_path, frames[1], f"group_weights = {entry}"), status=2)
    assert complaint in done.stderr


def test_many_rare_masks_teach_the_encoder_as_dense_terms_would(tmp_path):
    """So many masks enter by their nonzeros. Nothing but the number of a person's gaps tells `x_gaps`."""
    random = np.random.default_rng(5)
    gaps = random.random((1500, 200)) < random.choice([0, 0.06], (1500, 1))
    noise = pd.DataFrame(np.where(gaps, np.nan, random.normal(size=gaps.shape)).round(2)).add_prefix("z")
    frame = people(n=1500, features=3).join(noise).assign(x_gaps=gaps.sum(1) + 0.5)
    truth = frame.x_gaps.to_numpy()
    frame["x_gaps"] = frame.x_gaps.mask(random.random(1500) < 0.3)
    study = study_of(tmp_path, frame, "x_gaps") + f"[features.noise]\ncolumns = z*\n{VAE}"
    study += "epochs = 15\nscores = imputed\nprecision = fp32\nactivation = elu\n[parallel]\ngroups = 1\n"
    one, three = (
        run_study(tmp_path, study, output=f"r{n}", ranks=n)[0] / "predictions" / "v.h5" for n in (1, 3)
    )
    rows, column = read(one, "row"), list(read(one, "outcomes")).index("x_gaps")
    filled, blank = read(one, "score")[:, column], frame.x_gaps.isna().to_numpy()[rows]
    assert np.corrcoef(filled[blank], truth[rows][blank])[0, 1] > 0.8
    assert_allclose(read(three, "score"), read(one, "score"), atol=0.01)
