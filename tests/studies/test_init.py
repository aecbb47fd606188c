"""`pansurv init`, whose studies must run, find the outcomes, and leave the future out."""

import configparser
import zipfile

import numpy as np
import pandas as pd
import pytest
from conftest import run_pansurv
from imported import Imported, write_files
from studies import table


def init(folder, *files, command="import", **options):
    """Returns the study's sections, and runs a command on it."""
    text = run_pansurv("init", *files, cwd=folder, **options).stdout
    (folder / "study.ini").write_text(text)
    run_pansurv(command, folder / "study.ini")
    study = configparser.ConfigParser(inline_comment_prefixes="#")
    study.read_string("[top]\n" + text)
    return study


@pytest.mark.parametrize(
    "name, unit, events, features, future",
    [
        ("lung", "days", {"status": 165}, "age sex ph.ecog", ""),
        ("rotterdam", "days", {"recur": 1518, "death": 1272}, "age size nodes pgr", "pid"),
        ("flchain", "days", {"death": 2166}, "age kappa mgus", "chapter"),
        ("mgus2", "months", {"pstat": 115, "death": 963}, "age hgb mspike", ""),
        ("pbcseq", "days", {"status_2": 140, "status_1": 29}, "age bili protime", "day"),
        ("nwtco", "days", {"rel": 571}, "histol stage", "seqno"),
        ("colon", "days", {"status": 468}, "rx nodes", "etype"),
        ("myeloid", "days", {"death": 320, "txtime": 364, "crtime": 454, "rltime": 226}, "trt", "rltime"),
        ("transplant", "days", {"death": 65, "ltx": 635}, "abo year", "event"),
        ("retinopathy", "months", {"status": 155}, "trt eye", "id"),
        ("kidney", "days", {"status": 58}, "age disease", "id"),
        ("udca2", "days", {"status": 16}, "trt bili", "endpoint"),
        ("heart", "days", {"event": 75}, "surgery transplant", "start"),
        ("myeloma", "days", {"death": 2769}, "year", "entry"),
    ],
)
def test_real_cohorts_in_one_table(tmp_path, r_cohorts, name, unit, events, features, future):
    """The events are those that R's own tables count, less any on the day of entry."""
    study = init(tmp_path, r_cohorts / f"{name}.csv")
    chosen = study["features.baseline"]["columns"].split()
    assert set(features.split()) <= set(chosen) and not set(future.split()) & set(chosen)
    assert study["time"]["unit"] == unit
    assert table(tmp_path / "results", "outcomes").set_index("outcome").incident.to_dict() == events


def test_a_value_like_id_is_no_header_and_each_code_of_a_status_is_an_outcome(tmp_path):
    frame = pd.DataFrame(
        {"state": ["WA", "OR", "ID"] * 20, "days": range(1, 61), "status": [0, 7, 9, 9] * 15}
    )
    frame.to_csv(tmp_path / "people.csv", index=False)
    assert init(tmp_path, "people.csv")["features.baseline"]["columns"] == "state"
    outcomes = table(tmp_path / "results", "outcomes").set_index("outcome")
    assert outcomes.incident.to_dict() == {"status_9": 30, "status_7": 15} and set(outcomes.at_risk) == {60}


def test_a_table_without_ids_is_told_how_to_number_its_rows(tmp_path):
    (tmp_path / "people.csv").write_text("days,died\n5,1\n")
    (tmp_path / "study.ini").write_text("[participants]\nfile = people.csv\nend = days\ndied = died\n")
    assert "or write id = row" in run_pansurv("check", tmp_path / "study.ini", status=2).stderr


def test_a_row_for_each_eye_gives_the_ratio_that_r_clusters_by_person(tmp_path, r_cohorts):
    """coxph(Surv(futime, status) ~ trt + age, retinopathy, cluster = id)"""
    pd.read_csv(r_cohorts / "retinopathy.csv")[["id", "trt", "age", "futime", "status"]].to_csv(
        tmp_path / "eyes.csv", index=False
    )
    (tmp_path / "study.ini").write_text(run_pansurv("init", "eyes.csv", cwd=tmp_path).stdout)
    run_pansurv("fit", tmp_path / "study.ini", "--model.best.members=linear", "--evaluate.horizons=")
    ratio = table(tmp_path / "results", "hazard_ratios").set_index("term").loc["trt"]
    assert [ratio.ratio, ratio.lower, ratio.upper] == pytest.approx(
        [0.457422, 0.3419985, 0.6118006], rel=1e-5
    )


def test_people_with_diagnoses_and_dated_measurements(tmp_path, r_cohorts):
    for name in ("nafld2", "nafld3"):
        pd.read_csv(r_cohorts / f"{name}.csv").head(3000).to_csv(tmp_path / f"{name}.csv", index=False)
    study = init(tmp_path, "nafld3.csv", r_cohorts / "nafld1.csv", "nafld2.csv", ranks=2)
    assert study["participants"]["died"] == "status" and study["features.nafld2"]["date"] == "days"
    assert study["features.baseline"]["columns"] == "age male weight height bmi"
    assert {"death", "diabetes"} <= set(Imported(tmp_path / "results").outcomes)


def test_a_table_of_dates_as_a_spreadsheet_saves_it_runs(tmp_path):
    random, n = np.random.default_rng(1), 400
    visit = pd.Timestamp("2008-01-01") + pd.to_timedelta(random.integers(0, 700, n), "D")

    def later(share):
        return pd.Series(visit + pd.to_timedelta(random.integers(30, 4000, n), "D")).where(
            random.random(n) < share
        )

    frame = pd.DataFrame(
        {"Patient ID": [f"P{i}" for i in range(n)], "Date of birth": visit - pd.Timedelta(days=20000)}
    )
    frame["Date of birth"] -= pd.to_timedelta(random.integers(0, 5000, n), "D")
    frame = frame.assign(
        Enrolled=visit, Gender=random.choice(["Male", "Female", "female"], n), Gout=later(0.3)
    )
    frame["Death date"], frame["Body mass"] = later(0.2), random.normal(27, 4, n).round(1)
    frame["Attacks"] = np.where(frame.Gout.notna(), random.integers(1, 9, n), np.nan)
    frame["Pressure at follow-up"], frame["Notes"] = random.normal(size=n), [f"seen by {i}" for i in range(n)]
    frame.to_csv(tmp_path / "my people.csv", index=False, sep=";", decimal=",", date_format="%d/%m/%Y")
    study = init(tmp_path, "my people.csv", command="run")
    assert study["features.baseline"]["columns"] == 'age Gender "Body mass"'
    text = (tmp_path / "study.ini").read_text()
    assert "look like the future: Attacks Pressure at follow-up\n" in text and "# guess" in text
    assert set(table(tmp_path / "results", "c_index").outcome) == {"gout", "death"}


def test_a_uk_biobank_export(tmp_path):
    files = {
        "main.csv": """
            eid,p31,p34,p52,p53_i0,p53_i2,p21001_i0,p21001_i2,p20116_i0,p40000_i0,p40007_i0,p41270,p41280_a0,p41280_a1
            1,0,1950,3,2008-01-01,2015-01-01,25.5,26,0,2020-01-01,69.8,I10|E119,2001-01-01,2012-01-01
            2,1,1960,4,2009-01-01,,31.5,,2,,,I10,2021-05-05,
        """,
        "map.csv": "ICD10,PHECODE\nI10,401.1\nE11,250.2\n",
    }
    write_files(tmp_path, files)
    study = init(tmp_path, "main.csv")
    assert study["participants"]["end_date"] == "2021-05-05"
    cohort = Imported(tmp_path / "results")
    assert set(cohort.columns) == {"age", "male", "p20116_i0", "p21001_i0"} and cohort.columns[
        "p21001_i0"
    ] == [25.5, 31.5]
    assert set(cohort.outcomes) == {"death", "I10", "E119"}
    init(tmp_path, "main.csv", "map.csv")
    assert {"401.1", "250.2"} <= set(Imported(tmp_path / "results").outcomes)


def test_public_tables(tmp_path, public_data):
    study = init(tmp_path, public_data / "framingham/framingham.csv")
    assert study["participants"]["where"] == "PERIOD=1" and study["outcome.hospmi"]["time"] == "TIMEMI"
    assert len(Imported(tmp_path / "results").outcomes) == 8
    zipfile.ZipFile(public_data / "omop/Synthea27Nj_5.4.zip").extractall(tmp_path / "omop")
    init(tmp_path, "omop")
    assert len(Imported(tmp_path / "results").outcomes) > 20


@pytest.mark.parametrize(
    "content, message",
    [
        ("id,x\n1,2\n2,3\n", "no columns look like an outcome"),
        ("id,x\n", "has no rows"),
        ("id,x\n1,a\n1,b\n", "the ids in column 'id' repeat"),
    ],
)
def test_what_cannot_become_a_study_is_refused(tmp_path, content, message):
    (tmp_path / "t.csv").write_text(content)
    done = run_pansurv("init", tmp_path / "t.csv", status=2)
    assert message in done.stderr and not done.stdout
