"""The report's figures of the analyses beyond fitting and evaluation."""

import re
import shutil

import h5py
import numpy as np
import pansurv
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
    assert {"basic", "basic + proteins", "basic + proteins + blood"} <= set(texts_of(output, "steps-c_index"))


def test_communities_are_the_planted_categories(output):
    page = Page(output / "report.html")
    communities = page.column("Community")
    pairs = {(category, communities[name]) for name, category in page.column("Category").items() if category}
    assert len(pairs) == 3 and len({community for _, community in pairs}) == 3


def test_a_scans_intervals_are_for_one_deviation(output):
    page = Page(output / "report.html")
    (shown,) = page.view("death").plots["scan-markers"]["panels"]
    age = table(output, "associations").query("term == 'age' and adjustment == 'adjusted'").iloc[0]
    deviation = read(output / "cohort.h5", "participants/age").std()
    ends = re.findall(r"[\d.]+", shown["beside"][shown["y"]["labels"].index("age")])[1:]
    assert [*map(float, ends)] == pytest.approx(
        np.array([age.lower, age.upper], float) ** deviation, rel=0.02
    )


def test_a_model_is_named_with_its_features_and_a_difference_with_what_it_adds(output):
    page = Page(output / "report.html")
    features = page.table("models").set_index("Model").Features
    assert features["cox"] == "basic, proteins, blood" and features["cox-proteins"] == "basic, proteins"
    assert "C: cox: basic + proteins + blood" in [column["title"] for column in page.data["index"]["columns"]]
    assert list(page.table("gains").Comparison) == ["cox: adding proteins to basic", "cox: adding blood"]


def test_exact_counts_in_hdf5_do_not_reach_the_page(output, tmp_path):
    """Every count of a pair of diseases changes, and the figures must not notice."""
    copy = shutil.copytree(output, tmp_path / "copy")
    with h5py.File(copy / "explanations" / "cox.h5", "r+") as file:
        file["multimorbidity/observed"][...] = 1
    for name in ("communities", "disease-map"):
        first, second = (pansurv.Results(folder).figure(name)._repr_png_() for folder in (output, copy))
        assert first == second
