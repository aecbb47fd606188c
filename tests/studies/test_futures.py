"""[futures]: what a trajectory model says of single people."""

import stat

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from numpy.testing import assert_allclose, assert_array_equal
from report_support import Page, run_report
from same_results import datasets
from studies import read, run_study, table

YEAR = 365.25
TABLES = """
[participants]
file = people.csv
end = end
died = died
age = age
[features.basic]
columns = age
[features.history]
events = dx
[events.dx]
file = dx.csv
code = code
date = day
"""
STUDY = (
    TABLES
    + """
[landmarks]
years = 0 2
[evaluate]
horizons = 1 5
bootstrap = 0
statistics = c_index
[model.m]
type = trajectory
hidden = 32
embedding = 8
factors = 4
dropout = 0.1
diagnosis_dropout = 0
precision = fp32
[futures]
people = 24
years = 5
samples = 2000
"""
)
# Yearly hazards. B is rare until A has occurred.
OF_A, OF_B, OF_B_AFTER_A, OF_DEATH = 0.12, 0.01, 0.25, 0.06


def chains(n, seed=1):
    """Years from baseline to A, to B and to death. A may precede baseline."""
    random = np.random.default_rng(seed)
    a, alone = random.exponential(1 / OF_A, n) - 3, random.exponential(1 / OF_B, n)
    b = np.where(alone < a, alone, np.maximum(a, 0) + random.exponential(1 / OF_B_AFTER_A, n))
    return a, b, random.exponential(1 / OF_DEATH, n)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder, n = tmp_path_factory.mktemp("futures"), 8000
    a, b, death = (np.ceil(years * YEAR) for years in chains(n))
    end = np.minimum(death, 9 * YEAR)
    people = pd.DataFrame(
        {"id": [f"p{i}" for i in range(n)], "age": 50, "end": end, "died": 1 * (death == end)}
    )
    dx = pd.concat([people.assign(code=code, day=day)[day <= end] for code, day in (("A", a), ("B", b))])
    people.to_csv(folder / "people.csv", index=False)
    dx[["id", "code", "day"]].to_csv(folder / "dx.csv", index=False)
    output, _ = run_study(folder, STUDY, command="run")
    found = datasets(output / "futures" / "m.h5")
    assert list(found["outcomes"].astype(str)) == ["A", "B", "death"]
    return output, found, datasets(output / "predictions" / "m.h5")


def test_sampled_futures_follow_the_chain_from_one_disease_to_the_next(study):
    _, found, _ = study
    a, b, death = chains(400000, seed=2)
    well, ill = np.isfinite(found["risk"][:, :2]).all(axis=1), np.isnan(found["risk"][:, 0])
    for ours, theirs in ((well, a > 0), (ill & np.isfinite(found["risk"][:, 1]), a <= 0)):
        assert ours.sum() >= 3
        assert found["risk"][ours, 1].mean() == pytest.approx(
            (b < np.minimum(death, 5))[theirs].mean(), rel=0.12
        )
        years_free = np.minimum(np.minimum(b, death), 5)[theirs].mean()
        assert found["years_free"][ours, 1].mean() == pytest.approx(years_free, abs=0.2)
    assert found["years_alive"].mean() == pytest.approx((1 - np.exp(-5 * OF_DEATH)) / OF_DEATH, abs=0.08)
    assert_allclose(found["years_free"][:, 2], found["years_alive"], rtol=1e-6)

    onsets = pd.DataFrame({name: found[f"onsets/{name}"] for name in ("place", "sample", "outcome", "years")})
    assert onsets["sample"].max() == 19 and not onsets.duplicated(["place", "sample", "outcome"]).any()
    by_future = onsets.groupby(["place", "sample"])
    assert (by_future.years.diff().dropna() >= 0).all() and (by_future.outcome.shift() != -1).all()
    assert np.isfinite(found["risk"][onsets.place, onsets.outcome]).all()


def test_the_course_passes_through_the_risks_at_each_landmark(study):
    _, found, predictions = study
    days = {key: i for i, key in enumerate(zip(found["course/id"], found["course/years"], strict=True))}
    keys = zip(predictions["id"], predictions["landmark"], strict=True)
    pairs = np.array([(row, days[key]) for row, key in enumerate(keys) if key in days])
    assert len(pairs) >= 24
    assert_allclose(found["course/risk"][pairs[:, 1]], predictions["risk"][pairs[:, 0], :, 1], rtol=1e-4)
    steps = np.flatnonzero(
        (found["course/diagnoses"] == b"history_A") & np.isfinite(found["course/risk"][:, 1])
    )
    assert (
        len(steps) >= 3 and (found["course/risk"][steps, 1] > 1.5 * found["course/risk"][steps - 1, 1]).all()
    )
    assert np.isnan(found["course/risk"][steps, 0]).all()


def test_a_new_persons_event_has_the_effect_of_leaving_it_out(study, tmp_path):
    (tmp_path / "people.csv").write_text("id,age\nwith,53\nwithout,53\n")
    (tmp_path / "dx.csv").write_text("id,code,day\nwith,A,-400\n")
    new = TABLES.replace("end = end\ndied = died\n", "") + f"[predict]\nmodels = {study[0]}\n"
    output, _ = run_study(tmp_path, new + "[futures]\nids = with\n", command="predict", ranks=3)
    found, scores = datasets(output / "futures" / "m.h5"), datasets(output / "predictions" / "m.h5")["score"]
    assert list(found["id"]) == [b"with"] and list(found["events/name"]) == [b"history_A"]
    assert found["events/years_ago"][0] == pytest.approx(400 / YEAR)
    assert_allclose(found["events/effect"][0, 1:], (scores[0] - scores[1])[1:], atol=1e-4)
    assert found["events/effect"][0, 1] > 1 and found["course/years"][[0, -1]] == pytest.approx([-5, 0])
    _, done = run_study(tmp_path, new + "[futures]\nids = nobody\n", command="predict", status=2, ranks=2)
    assert done.stderr.count("no held-out participant 'nobody'") == 1


def test_futures_are_private_and_the_same_on_three_ranks(study):
    output, found, _ = study
    (output / "futures" / "m.h5").unlink()
    run_study(output.parent, STUDY, command="run", ranks=3)
    assert not (output / "futures" / "m.h5").stat().st_mode & stat.S_IROTH
    for name, values in datasets(output / "futures" / "m.h5").items():
        assert_array_equal(values, found[name], name)


def test_the_report_draws_a_persons_course(study):
    output, found, _ = study
    new = (found["course/diagnoses"] == b"history_A") & np.isfinite(found["course/risk"][:, 1])
    person = found["course/id"][new][0].decode()
    run_report(output, "--person", person)
    page = Page(output / "private" / f"person-{person}.html")
    (panel,) = (panel for panel in page.plots["course"]["panels"] if panel["title"] == "B")
    assert ["history_A"] in [mark[-1] for mark in panel["marks"]]
    place = np.flatnonzero(found["id"] == person.encode())[-1]
    shown = page.table("futures").set_index("Outcome")
    assert shown.Risk["death"] == f"{found['risk'][place, 2]:.1%}"


def test_a_study_without_a_trajectory_model_is_refused(tmp_path):
    text = "[simulate]\nparticipants = 200\n[model.m]\ntype = cox\n[futures]\nyears = 5\n"
    assert (
        "needs a model with `type = trajectory`"
        in run_study(tmp_path, text, command="check", status=2)[1].stderr
    )


def test_the_guides_study_finds_what_the_record_adds_and_follows_its_person(r_cohorts, tmp_path):
    for name in ("nafld1", "nafld2", "nafld3"):
        (tmp_path / f"{name}.csv").symlink_to(r_cohorts / f"{name}.csv")
    short = [f"--model.{name}.epochs=2" for name in ("history", "record")]
    short += ["--evaluate.bootstrap=0", "--evaluate.statistics=c_index", "--futures.samples=1"]
    output, _ = run_study(tmp_path, (ROOT / "input" / "trajectories.ini").read_text(), *short, command="run")
    means = table(output, "c_index").pivot_table("c_index", "subset", "model")
    assert len(means) == 4 and (means.record > means.basic + 0.03).all()
    assert "2083" in read(output / "futures" / "record.h5", "id")


@pytest.mark.parametrize("competing", [False, True])
def test_an_outcome_called_death_is_sampled_as_any_other_if_it_does_not_compete(tmp_path, competing):
    """Every hazard is constant. Either nothing competes, or a transplant does."""
    random, n = np.random.default_rng(1), 4000
    death, transplant = (np.ceil(random.exponential(YEAR / hazard, n)) for hazard in (0.05, 0.15))
    people = pd.DataFrame({"id": range(n), "age": 50, "end": 8 * YEAR})
    people.to_csv(tmp_path / "people.csv", index=False)
    days = {"death": death, "transplant": transplant, "before": np.where(people.id % 2, -9, np.inf)}
    dx = pd.concat(people.assign(code=code, day=day)[day <= 8 * YEAR] for code, day in days.items())
    dx[["id", "code", "day"]].to_csv(tmp_path / "dx.csv", index=False)
    study = TABLES.replace("died = died", "competing = transplant" * competing)
    study += "[model.m]\ntype = trajectory\nhidden = 8\n[evaluate]\nhorizons = 5\nbootstrap = 0\n"
    output, _ = run_study(tmp_path, study + "[futures]\npeople = 10\nyears = 5\n", command="run")
    found, predicted = datasets(output / "futures/m.h5"), datasets(output / "predictions/m.h5")
    place, either = list(found["outcomes"].astype(str)).index("death"), 0.05 + 0.15 * competing
    true = 0.05 / either * -np.expm1(-5 * either)
    assert predicted["risk"][:, place, 0].mean() == pytest.approx(true, abs=0.03)
    assert found["risk"][:, place].mean() == pytest.approx(true, abs=0.03)


def test_futures_follow_a_change_in_what_death_does(study, tmp_path):
    folder = study[0].parent
    text = (
        STUDY.replace("horizons = 1 5\n", "").replace("samples = 2000", "samples = 1\n")
        + "[split]\nfractions = 0.1 0.1 0.8\n"
    )
    risks = []
    for death in "competes", "censors":
        output, _ = run_study(folder, text, f"--evaluate.death={death}", command="run", output=tmp_path)
        risks.append(np.nanmean(read(output / "futures/m.h5", "course/risk")[:, 0]))
    assert risks[1] > 1.05 * risks[0]
