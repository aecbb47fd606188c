"""The guides' two papers on real cohorts: they agree with R, and each report holds what its paper needs."""

import re

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, run_pansurv
from evaluation_support import run_r
from manual import assert_shows, blocks, checkout, execute
from numpy.testing import assert_allclose
from pansurv.report.data import Choices, ReportData
from pansurv.report.page import view
from pansurv.report.rendering import plot_text
from report_support import blocks_of_report, figures_in_process, words_of_report
from studies import read, table


def follow_guide(folder, name):
    """Its reports are read without drawing them, which the other tests of the report do."""
    lines = "".join(blocks(f"docs/guides/{name}.md", "sh")).splitlines(keepends=True)
    log = execute(
        checkout(folder), "bash", "-ec", "".join(line for line in lines if "pansurv-report" not in line)
    )
    (folder / "input" / "log").write_text(log)
    return folder / "input"


@pytest.fixture(scope="module")
def cancer(tmp_path_factory):
    return follow_guide(tmp_path_factory.mktemp("cancer"), "validation")


@pytest.fixture(scope="module")
def liver(tmp_path_factory):
    return follow_guide(tmp_path_factory.mktemp("liver"), "exposure") / "nafld-exposure-results"


def test_the_validated_risks_are_those_of_r_and_of_the_printed_equation(cancer):
    script = """
        library(survival)
        old <- transform(subset(rotterdam, nodes > 0), time = ifelse(recur, rtime, dtime), status = recur | death)
        old <- transform(old, status = status & time <= 7 * 365.25, time = pmin(time, 7 * 365.25))
        new <- transform(gbsg, size = cut(size, c(0, 20, 50, Inf), levels(old$size)))
        k <- quantile(old$age, c(0.05, 0.35, 0.65, 0.95))
        fit <- coxph(Surv(time, status) ~ splines::ns(age, knots = k[2:3], Boundary.knots = k[c(1, 4)]) + meno + size +
                     (grade == 3) + log(nodes) + log(pgr + 1) + hormon, old)
        cat(1 - summary(survfit(fit, new, se.fit = FALSE), times = 5 * 365.25)$surv)
    """
    risks = read(cancer / "gbsg-results/predictions/cox.h5", "risk")[:, 0, 1]
    assert_allclose(risks, run_r(script, cancer), rtol=1e-5)

    d = pd.read_csv(cancer / "gbsg.csv")
    d = d.assign(grade_3=d.grade == 3, log_nodes=np.log(d.nodes), log_pgr=np.log1p(d.pgr))
    d["tumour=large"], d["tumour=medium"] = d["size"] > 50, d["size"].between(21, 50)
    equation = (
        words_of_report(cancer / "rotterdam-results").table("equation-cox").replace("−", "-", regex=True)
    )
    total = sum(
        float(row.Value)
        * (
            (
                eval(row.Formula.replace("^", "**"), {"max": np.maximum, "age": d.age})
                if row.Formula
                else d[row.Term]
            )
            - float(row.Centre)
        )
        for row in equation.query("Part == 'Coefficient'").itertuples()
    )
    assert_allclose(
        -np.expm1(-float(equation.query("Years == '5'").Value.iloc[0]) * np.exp(total)), risks, rtol=1e-3
    )


def test_the_guides_show_their_results(cancer, liver):
    assert_shows("docs/guides/validation.md", (cancer / "log").read_text())
    assert "8 of 10 adjusted tests are significant" in (liver.parent / "log").read_text()
    found = table(liver, "associations").groupby("outcome")[["hazard_ratio", "lower", "upper"]]
    shown = re.findall(r"(\w+)`?\)? \| (\d\.\d\d .*)", (ROOT / "docs/guides/exposure.md").read_text())
    assert len(shown) == 4
    for outcome, cells in shown:
        numbers = [float(number) for number in re.findall(r"[\d.]+", cells)]
        assert found.get_group(outcome).to_numpy().ravel() == pytest.approx(numbers, abs=0.0051), outcome


PERFORMANCE = """flow c_index statistics differences reclassification subsets subgroup_differences calibration-statistics
    calibration_indices calibration-5 calibration-smooth-5 net-benefit-5 survival-cox tripod"""


def test_the_reports_of_development_validation_and_recalibration(cancer):
    for study, own in {
        "rotterdam": """baseline-split sample_size optimism hazard-ratios-cox joint_tests dose-response-cox-age
            proportional_hazards schoenfeld-cox equation-cox""",
        "gbsg": "case_mix case-mix case_mix_outcomes",
        "recalibrated": "recalibration equation-cox",
    }.items():
        assert set(f"{PERFORMANCE} {own}".split()) <= blocks_of_report(cancer / f"{study}-results"), study
    development = words_of_report(cancer / "rotterdam-results")
    assert (
        "change over follow-up, so the one that is given is an average: log_pgr and log_nodes"
        in development.text
    )
    assert "“cox” and “without_pgr” cannot be told apart" in development.text
    assert "rows dropped: did not meet nodes>0" in development.text
    # Pooling two groups would give an interval of C from 0.34 to 0.90.
    assert "pooled_performance" not in development.tables
    assert "most of all in grade_3" in words_of_report(cancer / "gbsg-results").text


def test_one_exposure_agrees_with_r(liver):
    script = "library(survival); cat(exp(coef(coxph(Surv(futime, status) ~ (id == case.id), nafld1))))"
    ratios = table(liver, "sensitivity").query("analysis == 'crude'").set_index("outcome").hazard_ratio
    assert len(ratios) == 10 and ratios["death"] == pytest.approx(run_r(script, liver)[0], rel=1e-3)


def test_the_report_of_one_exposure(liver):
    needed = """flow baseline-nafld exposure-scan-nafld-nafld manhattan-scan-nafld-nafld scan-nafld sensitivity
        sensitivity-nafld-nafld incidence_rates incidence-nafld standardised-nafld standardised_risks
        dose-response-cox-bmi contrasts joint_tests proportional_hazards schoenfeld-cox"""
    found = blocks_of_report(liver)
    assert set(needed.split()) <= found and not {"tripod", "sample_size", "equation-cox"} & found
    page = words_of_report(liver)
    row = table(liver, "associations").query("outcome == 'diabetes' and adjustment == 'adjusted'").iloc[0]
    ratio = f"{row.hazard_ratio:.2f} ({row.lower:.2f} to {row.upper:.2f})"
    assert f"The clearest hazard ratios are {ratio} for diabetes" in page.text
    assert ratio in (ROOT / "docs/guides/exposure.md").read_text()
    assert "incident diabetes: not at risk" in page.text and "divided at random" not in page.text

    plot = figures_in_process(liver)
    differences = plot("standardised-nafld").panels[1]
    (dots,) = (mark for mark in differences.marks if mark.kind == "dots")
    expected = table(liver, "standardised_risks").query("horizon == 10 and group == 1").set_index("outcome")
    assert_allclose(dots.x, 100 * expected.difference[differences.y.names])
    assert "nafld, for diabetes" in plot_text(plot("schoenfeld-cox"))
    assert view(ReportData(liver, Choices()), "diabetes", [])[1] == ""


def test_the_apparent_slope_of_a_shrunk_model_is_that_of_coxph(cancer):
    keys = [
        "--model.cox.ridge=2000",
        "--model.cox.schoenfeld=no",
        "--evaluate.optimism=2",
        "--evaluate.bootstrap=0",
    ]
    run_pansurv(
        "run",
        cancer / "rotterdam.ini",
        f"--output={cancer / 'shrunk'}",
        "--model.cox.splines=",
        *keys,
        ranks=3,
    )
    slope = (
        table(cancer / "shrunk", "optimism")
        .query("model == 'cox' and metric == 'calibration_slope'")
        .apparent
    )
    model = cancer / "shrunk/models/cox.h5"
    b = dict(zip(read(model, "features"), read(model, "coefficients")[:, 0], strict=True))
    terms = {"tumour=large": "size == '>50'", "tumour=medium": "size == '20-50'", "grade_3": "grade == 3"}
    terms |= {"log_nodes": "log(nodes)", "log_pgr": "log(pgr + 1)"}
    score = " + ".join(f"{value} * ({terms.get(name, name)})" for name, value in b.items())
    (expected,) = run_r(
        "d <- transform(subset(rotterdam, nodes > 0), time = ifelse(recur, rtime, dtime));"
        f"cat(coef(coxph(Surv(pmin(time, 2556.75), (recur | death) & time <= 2556.75) ~ I({score}), d)))",
        cancer,
    )
    assert expected > 2 and slope.iloc[0] == pytest.approx(expected, rel=1e-5)
