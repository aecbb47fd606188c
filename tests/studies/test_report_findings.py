"""What the report tells its reader, on studies whose answers are known."""

import shutil

import numpy as np
import pandas as pd
import pytest
from pansurv.report.panels import Plot
from pansurv.report.writing import charts_of
from report_support import Page, figures_in_process, run_report, words_of_report
from studies import people, run_study, study_of, table

CHANGING = """
[simulate]
participants = 1000
features = 4
diseases = 1
names = a=0.2
[model.m]
type = cox
[evaluate]
bootstrap = 10
[explain]
people = 50
[scan.s]
adjust = age
"""
KNOWN = """
[participants]
file = people.csv
end = end
age = age
[features.all]
columns = exposure dose smoking age
[split]
fractions = 0.5 0.2 0.3
[model.cox]
type = cox
splines = dose
reference = smoking=never
schoenfeld = yes
[scan.one]
columns = exposure
adjust = age
[evaluate]
horizons = 5
bootstrap = 20
"""


def test_results_of_earlier_data_are_left_out_and_named(tmp_path):
    def state(folder):
        plot, text = figures_in_process(folder), words_of_report(folder).text
        return [name for name in ("c-index", "hazard-ratios-m", "importance-m", "scan-s") if plot(name)], text

    output, _ = run_study(tmp_path, CHANGING, command="run")
    # A copy has new times, with the cohort's perhaps the latest.
    copy = shutil.copytree(output, tmp_path / "copy", copy_function=shutil.copy)
    (copy / "cohort.h5").touch()
    drawn, text = state(copy)
    assert len(drawn) == 4 and "Out of date" not in text

    new = ("--simulate.participants=1500", "--simulate.effect=0")
    run_study(tmp_path, CHANGING, *new, command="import")
    drawn, text = state(output)
    assert drawn == [] and "1,500 participants" in text and "before the cohort changed" in text
    run_study(tmp_path, CHANGING, *new, command="fit")
    drawn, text = state(output)
    assert drawn == ["hazard-ratios-m"] and "Out of date" in text and "associations" in text
    run_study(tmp_path, CHANGING, *new, command="run")
    assert "Out of date" not in state(output)[1]

    run_study(tmp_path, CHANGING, *new, "--model.m.ridge=1000", command="fit")
    drawn, text = state(output)
    assert "scan-s" in drawn and "importance-m" not in drawn


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    """The exposure doubles the hazard of y0, halves that of y1, and leaves four others alone. Nobody dies."""
    folder, random, n = tmp_path_factory.mktemp("known"), np.random.default_rng(3), 2400
    people = pd.DataFrame({"exposure": random.integers(0, 2, n), "dose": random.normal(size=n)}).rename_axis(
        "id"
    )
    people = people.assign(
        smoking=random.choice(["current", "former", "never"], n), age=random.uniform(40, 70, n), end=3000
    )
    for k, ratio in enumerate([2, 0.5, 1, 1, 1, 1]):
        onset = np.ceil(random.exponential(7000 / ratio**people.exposure / np.exp(0.3 * people.dose**2)))
        people[f"t{k}"], people[f"y{k}"] = np.minimum(onset, 3000), (onset <= 3000) * 1
    people.to_csv(folder / "people.csv")
    outcomes = "".join(f"[outcome.y{k}]\ntime = t{k}\nevent = y{k}\n" for k in range(6))
    return run_study(folder, KNOWN + outcomes, command="run")[0]


def test_levels_stay_together_under_their_reference_and_a_spline_is_no_ratio(known):
    (panel,) = figures_in_process(known, outcomes=["y0"])("hazard-ratios-cox").panels
    assert panel.y.names == ["exposure", "smoking: never", "smoking: current", "smoking: former", "age"]
    row = table(known, "hazard_ratios").query("outcome == 'y0' and term == 'exposure'").iloc[0]
    assert panel.beside[:2] == [f"{row.ratio:.2f} ({row.lower:.2f} to {row.upper:.2f})", "reference"]
    page = words_of_report(known)
    assert not page.table("hazard-ratios-cox").Term.str.contains("dose").any()
    assert "exposure" in set(page.table("proportional_hazards").Term)


def test_one_exposure_is_drawn_across_outcomes(known):
    plot = figures_in_process(known)
    (forest,) = plot("exposure-scan-one-exposure").panels
    assert (
        len(forest.y.names) == 6
        and forest.y.names[0].startswith("y0 (")
        and forest.y.names[-1].startswith("y1 (")
    )
    (manhattan,) = plot("manhattan-scan-one-exposure").panels
    named = {mark.texts[0]: mark.y[0] for mark in manhattan.marks if mark.kind == "text"}
    assert "exposure is associated with 2 of 6 outcomes" in words_of_report(known).text
    assert named.keys() == {"y0", "y1"} and named["y0"] > 5 and named["y1"] < -5


def test_survival_moves_in_steps_over_its_numbers_at_risk(known):
    (panel,) = figures_in_process(known, outcomes=["y0"])("survival-cox").panels
    lines = [mark for mark in panel.marks if mark.kind == "line"]
    assert len(lines) == 3 and all(((np.diff(m.x) == 0) | (np.diff(m.y) == 0)).all() for m in lines)
    low = (
        table(known, "tertile_curves")
        .query("outcome == 'y0' and tertile == 'low'")
        .set_index("years")
        .at_risk
    )
    shown = panel.beneath[0]
    assert len(shown.x) >= 4 and [int(text) for text in shown.texts] == list(low[shown.x])


def test_calibration_and_net_benefit_have_intervals(known):
    plot = figures_in_process(known, outcomes=["y0"])
    rows = table(known, "calibration").query("outcome == 'y0'")
    (bars,) = (mark for mark in plot("calibration-5").panels[0].marks if mark.kind == "segments")
    assert bars.y == pytest.approx(rows[["lower", "upper"]].to_numpy(float).ravel())
    assert "perfect calibration" in plot("calibration-5").legend
    assert "area" in [mark.kind for mark in plot("net-benefit-5").panels[0].marks]


def test_the_methods_follow_the_study(known):
    page = words_of_report(known)
    for phrase in (
        "2,400 participants",
        "restricted cubic splines of dose",
        "20 bootstrap resamples",
        "declared no deaths",
    ):
        assert phrase in page.text
    items = page.table("tripod").set_index("Item").Where
    assert items["20a"] == "Flow of participants" and items["20b"] == "Not in these results"


def test_the_exact_report_is_private_and_the_shared_one_says_nothing_of_one_persons_level(tmp_path):
    """One person alone is a lighthouse keeper. In one study they get every disease, and in the other none."""
    frame, seen = people(n=500), []
    frame["job"] = np.where(frame.index == 0, "keeper", np.where(frame.index % 2, "clerk", "farmer"))
    sections = "[split]\ncolumn = set\n[model.cox]\ntype = cox\n[model.lasso]\ntype = lasso_cox\n[scan.s]\ncolumns = job\n[evaluate]\nbootstrap = 10\n[describe]\nbaseline = all\nby_outcome = y0\n"
    for ill in (1, 0):
        frame.loc[0, ["set", "y0", "y1", "y2", "t0", "t1", "t2"]] = ["train", ill, ill, ill, 100, 100, 100]
        study = study_of(tmp_path, frame, "x0 x1 job") + sections
        output, _ = run_study(tmp_path, study, command="run", output=f"ill{ill}", exact=False)
        rows = [
            row for rows in words_of_report(output).tables.values() for row in rows if "keeper" in str(row)
        ]
        plots = [chart.draw() for chart in charts_of(output).values()]
        labels = [
            str([*plot.legend, *(panel.y.names for panel in plot.panels)])
            for plot in plots
            if isinstance(plot, Plot)
        ]
        assert rows and len(labels) > 5 and "keeper" not in "".join(labels)
        seen.append(rows)
    assert seen[0] == seen[1]

    run_report(output, "--exact", "--outcomes", "y0", umask=0)
    path = output / "private" / "report.html"
    assert not (output / "report.html").exists() and not (output / "figures").exists()
    assert all(not file.stat().st_mode & 0o077 for file in [path, *output.glob("private/figures/*")])
    page = Page(path)
    assert page.column("Incident")["y0"] == table(output / "private", "outcomes").incident[0]
    assert "must not be shared" in page.text and "<5" not in page.text


def test_with_landmarks_the_cohort_is_still_its_people(tmp_path):
    study = (
        study_of(tmp_path, people(n=300, outcomes=1)) + "[landmarks]\nyears = 0 1\n[model.cox]\ntype = cox\n"
    )
    output, _ = run_study(tmp_path, study)
    rows = table(output, "participants").people[0]
    assert rows > 500 and "follows 300 participants" in words_of_report(output).text
    assert f"Cohort\n300 people, {rows} rows" in [
        text.get_text() for text in figures_in_process(output)("flow").axes[0].texts
    ]


def test_a_model_of_one_spline_has_its_curve(tmp_path):
    study = study_of(tmp_path, people(n=300, outcomes=1), "x0") + "[model.cox]\ntype = cox\nsplines = x0\n"
    output, _ = run_study(tmp_path, study)
    plot = figures_in_process(output)
    assert (
        plot("dose-response-cox-x0")
        and not plot("hazard-ratios-cox")
        and "joint_tests" in words_of_report(output).tables
    )


def test_without_a_scan_the_summary_gives_a_regressions_clearest_ratios(known, tmp_path):
    copy = shutil.copytree(known, tmp_path / "copy")
    (copy / "tables" / "associations.csv").unlink()
    rows = table(known, "hazard_ratios").query("term == 'exposure'")
    row = rows.loc[rows.p.idxmin()]
    text = words_of_report(copy).text
    assert f"ratios are {row.ratio:.2f} ({row.lower:.2f} to {row.upper:.2f}) for “exposure” with y0" in text
    assert "for “dose”" not in text
