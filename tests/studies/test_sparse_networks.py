"""Networks that read rare codes by their unusual values, against the same networks on dense terms."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from studies import read, run_study, study_of
from test_shared_trees import with_outcomes
from test_sparse_terms import flipped

SPLIT = "[split]\ncolumn = set\n[model.m]\n"


def histories(people, codes):
    """Returns a table, and its true scores. Two measurements stand among the codes."""
    random = np.random.default_rng(1)
    carried = random.random((people, codes)) < 0.06 / np.arange(1, codes + 1) ** 0.3
    measured = random.normal(size=(people, 2))
    x = pd.DataFrame(carried * 1.0).add_prefix("x")
    x.insert(7, "x_level", measured[:, 0].round(2))
    truth = (carried[:, :12] @ random.choice([1.0, 1.5], 12) + 0.4 * measured[:, 0])[:, None] * [1, 0.8, 1.1]
    return with_outcomes(x.assign(x_noise=measured[:, 1].round(2)), truth, 0.3), truth


def scores_of(output):
    return read(output / "predictions" / "m.h5", "score")


@pytest.mark.parametrize("kind", ["deepsurv\nlinear_path = no", "fcnn"])
def test_it_learns_as_much_as_from_dense_terms(tmp_path, kind):
    frame, truth = histories(4000, 300)
    agreements = []
    for name, table in (("sparse", frame), ("dense", flipped(frame))):
        output, _ = run_study(
            tmp_path, study_of(tmp_path, table) + f"{SPLIT}type = {kind}\nhidden = 64", output=name
        )
        assert (read(output / "models" / "m.h5", "preprocessing/terms/sparse").sum() > 200) == (
            name == "sparse"
        )
        rows = read(output / "predictions" / "m.h5", "row")
        agreements.append(np.corrcoef(scores_of(output)[:, 0], truth[rows, 0])[0, 1])
    assert agreements[0] > max(0.85, agreements[1] - 0.02)


@pytest.mark.parametrize(
    "keys",
    ["deepsurv\nhidden = 20", "fcnn\nhidden = 20 8\nbatch_norm = yes\ndropout = 0.1\nstep_sizes = weight"],
)
def test_ranks_stops_and_dense_scoring_give_the_same_scores(tmp_path, keys):
    """Explanations score all terms as dense ones. The linear path leaves out the rarest of so many codes."""
    study = study_of(tmp_path, histories(900, 1100)[0]) + f"{SPLIT}type = {keys}\n"
    study += "precision = fp32\nbatch = 16\nepochs = 3\npatience = 0\n[explain]\npeople = 5\npersonal = *\n"
    first, _ = run_study(tmp_path, study, command="explain")
    run_study(tmp_path, study)
    assert scores_of(first).std(0).min() > 0.01
    explained = first / "explanations" / "personal" / "m.h5"
    places = np.searchsorted(read(first / "predictions" / "m.h5", "row"), read(explained, "row"))
    assert_allclose(read(explained, "score"), scores_of(first)[places], atol=1e-5)
    assert np.abs(read(explained, "residual")).max() < 1e-4
    run_study(tmp_path, study, "--parallel.wall_time=0.001s", output="three", status=75, ranks=2)
    three, _ = run_study(tmp_path, study, "--parallel.groups=1", output="three", ranks=3)
    assert_allclose(scores_of(three), scores_of(first), atol=2e-3)
