"""The report's figures of the analyses beyond fitting and evaluation."""

import shutil

import h5py
import numpy as np
import pytest
from report_support import Page, figures_of, run_report, texts_of
from studies import read, run_study, table

STUDY = """
[simulate]
participants = 3000
diseases = 12
categories = heart lung gut
rarest = 0.1
commonest = 0.25
one_sex = 0
nonlinear = 0
effect = 1.2
groups = basic
numbers = proteins=16 blood=6
[split]
fractions = 0.5 0.25 0.25
[model.vae]
type = vae
features = proteins blood
hidden = 16
latent = 4
epochs = 3
[model.cox]
type = cox
features = basic proteins blood
steps = cumulative
versus = previous
[model.trees]
type = boosted_trees
outcomes = death
rounds = 20
select = shap
[discovery]
learning_curve = trees
shares = 0.5 1
stability = trees
resamples = 2
sizes = 3 6
[scan.markers]
outcomes = death
adjust = male
gain = yes
[evaluate]
bootstrap = 10
by = male
[explain]
models = vae cox
people = 200
references = 8
[describe]
completeness = *
scores = cox
"""


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    # With 40, a beeswarm's groups of ten people are too small, and so are most pairs of diseases.
    output, _ = run_study(
        tmp_path_factory.mktemp("analyses"), STUDY + "[sharing]\nmin_count = 40", command="run", exact=False
    )
    assert run_report(output).stderr == ""
    return output


def test_each_analysis_has_its_figures(output):
    expected = """completeness steps-c_index by-category-c_index by-category-c_index-cox differences-by-category-c_index
        subsets score-correlations-cox scan-markers scan-markers-importance volcano-markers gain-markers selected-trees
        stability selection-frequency-trees learning-curve importance-groups-cox reconstruction latent-neighbours
        encoder-vae imputation-vae decoder-vae training"""
    assert set(expected.split()) <= figures_of(output)
    assert {"basic", "+ proteins", "+ blood"} <= set(texts_of(output, "steps-c_index"))


def test_communities_are_the_planted_categories(output):
    page = Page(output / "report.html")
    communities = page.column("Community")
    pairs = {(category, communities[name]) for name, category in page.column("Category").items() if category}
    assert len(pairs) == 3 and len({community for _, community in pairs}) == 3


def test_a_scans_intervals_are_for_one_deviation(output):
    page = Page(output / "report.html")
    view = page.data[f"view-{list(page.column('Outcome')).index('death')}"]
    (shown,) = (series for series in view["scans"] if series["adjustment"] == "adjusted")
    age = table(output, "associations").query("term == 'age' and adjustment == 'adjusted'").iloc[0]
    deviation = read(output / "cohort.h5", "participants/age").std()
    place = shown["term"].index("age")
    assert [shown[end][place] for end in ("lower", "upper")] == pytest.approx(
        np.array([age.low, age.high]) ** deviation, rel=0.02
    )


def test_exact_counts_in_hdf5_do_not_reach_the_page(output, tmp_path):
    """Every count of a pair of diseases moves within what the rule hides, and the figures must not notice."""
    shutil.copytree(output, tmp_path / "copy")
    for path in (tmp_path / "copy" / "tables").iterdir():
        if path.stem not in ("sharing", "outcomes", "explained"):
            path.unlink()
    (tmp_path / "copy" / "tables" / "models.csv").write_text(
        "model,type,terms,training,validation\ncox,cox,1,0,0\n"
    )
    with h5py.File(tmp_path / "copy" / "explanations" / "cox.h5", "r+") as file:
        exact = file["multimorbidity/observed"][()]
        assert ((exact > 1) & (exact < 40)).any()
        file["multimorbidity/observed"][...] = np.where(
            exact < 40, np.minimum(exact, 1), (exact + 20) // 40 * 40
        )
    run_report(tmp_path / "copy")
    for name in ("communities.svg", "disease-map.svg"):
        assert (tmp_path / "copy" / "figures" / name).read_bytes() == (output / "figures" / name).read_bytes()
