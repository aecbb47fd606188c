"""[describe], against SciPy and pandas."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from studies import people, read, run_study, study_of, table

SECTIONS = """
[split]
column = set
[model.a]
type = cox
columns = x0 x1
[model.b]
type = cox
columns = x2 flag
where = age>52
[subset.old]
where = age>=60
[describe]
baseline = all
by = split centre old
by_outcome = y0
scores = *
bands = 5
completeness = x*
"""


def cohort():
    frame = people(n=900, outcomes=2)
    frame["x2"] = frame.x2.round()
    frame["flag"] = (frame.x0 > 3.5) * 1
    frame["kind"] = np.where(frame.index < 3, "rare", np.where(frame.x1 > 3, "high", "low"))
    frame.loc[::7, "x3"] = np.nan
    frame.loc[::5, "x4"] = np.nan
    return frame


def describe(folder, *overrides, **options):
    text = study_of(folder, cohort(), "x* flag kind") + SECTIONS
    return run_study(folder, text, "--evaluate.bootstrap=0", *overrides, command="run", **options)


@pytest.fixture(scope="module", params=[1, 3])
def output(request, tmp_path_factory):
    return describe(tmp_path_factory.mktemp("describe"), ranks=request.param)[0]


def test_baseline_table(output):
    frame = cohort()
    frame["incident y1"] = frame.y1.map({0: "no", 1: "yes"}).where(frame.t1 > 0)
    count = (frame.y0 * (frame.t0 > 0) + frame.y1 * (frame.t1 > 0)).astype(str)
    frame["number of those diseases"] = count.replace("2", "2 or more")
    frame["flag"] = frame.flag.astype(str)
    divisions = {
        "split": (frame.set, "train"),
        "centre": (frame.centre, "north"),
        "old": ((frame.age >= 60).map({False: "no", True: "yes"}), "no"),
        "y0": (frame.y0.map({0: "no", 1: "yes"}).where(frame.t0 > 0), "no"),
    }
    found = table(output, "baseline").query("variable != 'incident y0'")
    assert found.groupby(["by", "group", "variable"]).ngroups == 10 * 10
    for (by, group, variable), rows in found.groupby(["by", "group", "variable"]):
        groups, first = divisions[by]
        own, other = (frame[variable][groups == name].dropna() for name in (group, first))
        assert (rows.people == len(own)).all()
        if variable.startswith("x"):
            described = rows[["lower_quartile", "median", "upper_quartile", "mean", "deviation"]].iloc[0]
            assert_allclose(described, [*own.quantile([0.25, 0.5, 0.75]), own.mean(), own.std()], rtol=1e-5)
            expected = stats.mannwhitneyu(own, other, method="asymptotic")[:2]
        else:
            assert_allclose(rows.share, [(own == level).mean() for level in rows.level], rtol=1e-5)
            expected = stats.chi2_contingency(
                pd.DataFrame([own.value_counts(), other.value_counts()]).fillna(0)
            )[:2]
        if group != first:
            assert_allclose(rows[["statistic", "p"]].iloc[0], expected, rtol=1e-5, atol=1e-12)


def test_scores_and_completeness(output):
    frame = cohort()
    test = frame[frame.set == "test"].reset_index()
    scores = {
        m: pd.DataFrame(read(output / "predictions" / f"{m}.h5", "score"), columns=["y0", "y1"]) for m in "ab"
    }
    correlations = table(output, "score_correlations")
    assert len(correlations) == 4
    for row in correlations.itertuples():
        expected = scores[row.model][row.outcome].corr(scores[row.other_model][row.other_outcome], "spearman")
        assert_allclose(row.spearman, expected, rtol=1e-5)
    at_risk = test[test.t1 > 0]
    bands = at_risk.groupby(pd.qcut(scores["a"].y1[at_risk.index], 5))
    rates = table(output, "event_rates").query("model == 'a' and outcome == 'y1'")
    assert list(rates.percentile) == [20, 40, 60, 80, 100]
    assert_allclose(rates[["events", "share"]], np.c_[bands.y1.sum(), bands.y1.mean()], rtol=1e-5)
    assert_allclose(rates.person_years, bands.t1.sum() / 365.25, rtol=1e-5)
    known = frame.filter(regex="^x").notna()
    assert list(table(output, "completeness").observed) == list(known.sum())
    by_person = table(output, "completeness_by_person").query("people > 0")
    assert list(by_person.people) == list(known.sum(axis=1).value_counts().sort_index())
    assert list(by_person.up_to_share) == [0.7, 0.85, 1]


def test_small_cells_are_hidden_results_are_kept_and_stale_ones_go(tmp_path):
    output, _ = describe(tmp_path, exact=False)
    kind = table(output, "baseline").query("by == 'old' and variable == 'kind'")
    assert "<5" in set(kind["count"]) and kind.p.isna().all()
    assert "description: up to date" in describe(tmp_path, exact=False)[1].stdout
    assert "did you mean 'flag'" in describe(tmp_path, "--describe.baseline=flog", status=2)[1].stderr
    run_study(
        tmp_path, (tmp_path / "study.ini").read_text().split("[describe]")[0], command="run", exact=False
    )
    assert not list(output.glob("description.h5")) + list(output.glob("tables/baseline.csv"))


def test_a_few_cases_have_no_profile_in_the_baseline_table(tmp_path):
    frame = people(outcomes=1).assign(y0=0, t0=400)
    frame.loc[:2, "y0"] = 1
    text = study_of(tmp_path, frame, "x0 centre") + "[describe]\nbaseline = x0 centre\nby_outcome = y0\n"
    output, _ = run_study(tmp_path, text, command="run", exact=False)
    few = table(output, "baseline").query("people == '<5' and variable in ('x0', 'centre')")
    assert len(few) == 4
    assert (few["count"] == "").all() and few[["share", "median", "mean"]].isna().all(axis=None)
