"""[landmarks]: one model over several moments of follow-up, each seen from the record so far."""

import numpy as np
import pandas as pd
import pytest
from dated_lives import YEAR, by_hand, hazard_of_b, lives, save, tables
from report_support import words_of_report
from same_results import datasets
from studies import r_table, read, run_study, table

JUDGED = """
[outcome.b]
codes = B
[evaluate]
horizons = 2
bootstrap = 20
statistics = c_index
"""
TABLES = tables(history="columns = A") + JUDGED
YEARS = "[landmarks]\nyears = 0 2 4\n"
COX = "[model.m]\ntype = cox\noutcomes = b\n"


@pytest.mark.parametrize(("ranks", "key", "landmarks"), [(1, "years", [0, 2, 4]), (3, "ages", [55, 58, 61])])
def test_ratios_and_their_errors_are_those_of_r_on_the_stacked_table(tmp_path, ranks, key, landmarks):
    data = lives(1200)
    save(tmp_path, *data)
    section = f"[landmarks]\n{key} = {' '.join(map(str, landmarks))}\n[split]\nfractions = 1 0 0\n"
    output, _ = run_study(tmp_path, TABLES + section + COX, ranks=ranks)
    stacked = by_hand(*data, landmarks, key == "ages")
    assert list(read(output / "landmarks.h5", "id")) == list(stacked.id)
    stacked[stacked.time > 0].to_csv(tmp_path / "stacked.csv", index=False)
    expected = r_table("landmark_oracle.R", tmp_path / "stacked.csv", tmp_path / "r.csv").set_index("term")
    ratios = table(output, "hazard_ratios").set_index("term").loc[expected.index]
    assert np.log(ratios.ratio).to_numpy() == pytest.approx(expected.coefficient, abs=1e-5)
    # A correction for the number of clusters may widen the interval a little.
    errors = np.log(ratios.upper / ratios.lower).to_numpy() / (2 * 1.959964)
    assert errors == pytest.approx(expected.robust_error, rel=0.04)
    assert expected.robust_error["history_A"] > 1.1 * expected.plain_error["history_A"]


def test_every_held_out_person_is_scored_and_judged_at_each_landmark(tmp_path):
    data = lives(1500)
    save(tmp_path, *data)
    models = (
        COX
        + "[model.net]\ntype = deepsurv\nhidden = 8\nepochs = 3\n[model.trees]\ntype = boosted_trees\nrounds = 5\n"
    )
    output, _ = run_study(tmp_path, TABLES + YEARS + models + "[split]\nfolds = 2", command="run", ranks=2)
    stacked = by_hand(*data, [0, 2, 4])
    for model in ("m", "net", "trees"):
        found = datasets(output / "predictions" / f"{model}.h5")
        assert list(found["id"].astype(str)) == list(stacked.id) and list(found["landmark"]) == list(
            stacked.landmark
        )
        assert (pd.Series(found["fold"]).groupby(found["id"]).nunique() == 1).all()
    risk = read(output / "predictions" / "m.h5", "risk")[:, 0, 0]
    assert np.array_equal(np.isnan(risk), stacked.time <= 0)
    judged = table(output, "c_index").query("model == 'm'").set_index("subset")
    for landmark, rows in stacked[stacked.time > 0].groupby("landmark"):
        assert judged.events[f"landmark={landmark}"] == rows.event.sum()
        both = hazard_of_b(rows.x, rows.history_A) + 1 / 40
        true = (1 - 1 / 40 / both) * -np.expm1(-2 * both)
        assert risk[rows.index].mean() == pytest.approx(true.mean(), rel=0.2)


def test_later_records_change_no_earlier_score_or_risk(tmp_path):
    people, labs, dx = lives(500)
    save(tmp_path, people, labs, dx)
    keys = {"labs": "summaries = last mean slope count since", "history": "columns = A\nrecency = 1 8"}
    records = tables(**keys) + JUDGED
    fitted, _ = run_study(tmp_path, records + YEARS + COX + "ridge = 5\n")

    def predicted(name, *data, landmarks=YEARS, ranks=1):
        save(tmp_path, *data)
        study = records + landmarks + f"[predict]\nmodels = {fitted}\n"
        found = datasets(
            run_study(tmp_path, study, command="predict", output=name, ranks=ranks)[0]
            / "predictions"
            / "m.h5"
        )
        index = [found["id"].astype(str), found.get("landmark", np.zeros(len(found["id"])))]
        return pd.DataFrame({"score": found["score"][:, 0], "risk": found["risk"][:, 0, 0]}, index=index)

    before = predicted("before", people, labs, dx)
    for seed, cut in enumerate([0, 2]):
        # Everyone who is still followed at the cut gets another future: measurements, diagnoses, end and death.
        random, day = np.random.default_rng(seed), cut * YEAR
        alive = people.end > day
        other = people.assign(
            end=np.where(alive, np.floor(day) + random.integers(1, 2000, len(people)), people.end),
            died=np.where(alive, random.integers(0, 2, len(people)), people.died),
        )
        days = (
            np.floor(day) + 1 + np.floor(random.random(alive.sum()) * (other.end[alive] - np.floor(day) - 1))
        )
        future = pd.DataFrame({"id": people.id[alive], "day": days})
        other_labs = pd.concat(
            [labs[labs.day <= day], future.assign(test="x", value=random.normal(size=len(future)))]
        )
        other_dx = pd.concat([dx[dx.day <= day], future.assign(code=random.choice(["A", "B"], len(future)))])
        after = predicted(f"after{cut}", other, other_labs, other_dx, ranks=1 + 2 * seed)
        then, now = (frame[frame.index.get_level_values(1) <= cut] for frame in (before, after))
        pd.testing.assert_frame_equal(now, then, check_exact=True)
        later = before.index.intersection(after.index).difference(then.index)
        assert (before.score[later] != after.score[later]).mean() > 0.9

    # Today's risk needs no landmarks: with baseline moved to year 4, the record so far gives the same answer.
    day = 4 * YEAR
    moved = people[people.end > day].assign(end=lambda f: f.end - day, age=lambda f: f.age + 4)
    so_far = (f[f.id.isin(moved.id) & (f.day <= day)].assign(day=lambda f: f.day - day) for f in (labs, dx))
    today = predicted("today", moved, *so_far, landmarks="")
    np.testing.assert_allclose(today.to_numpy(), before.xs(4, level=1).to_numpy(), rtol=1e-5, atol=1e-6)


def test_the_sharing_rule_allows_for_repeated_rows(tmp_path):
    """Two people have six rows, which must not pass for more than `min_count` people."""
    people, labs, dx = lives(400)
    people["site"] = np.where(people.index.isin(people.nlargest(2, "end").index), "tiny", "main")
    save(tmp_path, people, labs, dx)
    study = TABLES + "by = site\n" + YEARS + COX + "[split]\nfolds = 2"
    output, _ = run_study(tmp_path, study, command="run", exact=False)
    assert table(output, "sharing").min_count[0] == 15
    tiny = table(output, "c_index").query("subset == 'site=tiny'")
    assert not tiny.people.astype(str).str.fullmatch("[1-9][0-9]*").any() and tiny.c_index.isna().all()


def test_genotypes_and_sparse_groups_keep_their_values_at_each_landmark(tmp_path):
    study = "[simulate]\nparticipants = 200\nfeatures = 3\ndiseases = 2\ngenotypes = snps=5\ndiagnoses = codes=6\n"
    output, _ = run_study(
        tmp_path, study + YEARS + "[model.m]\ntype = cox\nridge = 1\nstrata = landmark", ranks=3
    )
    people, rows = (datasets(output / name) for name in ("cohort.h5", "landmarks.h5"))
    person, years = rows["landmarks/person"], rows["landmarks/landmark"]
    assert np.array_equal(rows["features/snps/calls"], people["features/snps/calls"][person])
    of_people, of_rows = (
        np.split(f["features/codes/ones"], f["features/codes/first"][1:-1]) for f in (people, rows)
    )
    assert [list(ones) for ones in of_rows] == [list(of_people[i]) for i in person]
    expected = people["features/clinical/values"][person] + np.outer(years, [1, 0, 0])
    np.testing.assert_allclose(rows["features/clinical/values"], expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("years = 1\nages = 60", "either `years` or `ages`"),
        ("years = 0 99", "landmarks.years: nobody is alive and followed at 99"),
        ("years = 0 1\n[scan.s]\nadjust = age", "takes each row for another person"),
    ],
)
def test_check_refuses_landmarks_that_cannot_work(tmp_path, lines, message):
    study = f"[simulate]\nparticipants = 50\nfeatures = 3\n[model.m]\ntype = cox\n[landmarks]\n{lines}"
    assert run_study(tmp_path, study, command="check", status=2, ranks=2)[1].stderr.count(message) == 1


def test_a_study_with_landmarks_is_explained_and_reported(tmp_path):
    save(tmp_path, *lives(600))
    study = TABLES + YEARS + COX + "[explain]\npeople = 30\npersonal = b\n[split]\nfractions = 0.5 0 0.5"
    output, _ = run_study(tmp_path, study, command="run", exact=False)
    personal, rows = (datasets(output / name) for name in ("explanations/personal/m.h5", "landmarks.h5"))
    assert np.array_equal(personal["landmark"], rows["landmarks/landmark"][personal["row"]])
    assert "landmark=2" in words_of_report(output).text


TYPES = {
    "lasso_cox": "",
    "mtl_cox": "",
    "weibull": "",
    "lognormal": "",
    "fine_gray": "",
    "logistic": "horizon = 2",
    "boosted_trees": "",
    "random_forest": "",
    "deepsurv": "hidden = 16",
    "fcnn": "hidden = 16\nhorizon = 2",
    "auto": "",
    "given": "columns = x",
}


def test_every_type_is_judged_and_explained_at_each_landmark_and_ignores_later_records(tmp_path):
    people, labs, dx = lives(1200)
    save(tmp_path, people, labs, dx)
    models = "".join(f"[model.{kind}]\ntype = {kind}\noutcomes = b\n{keys}\n" for kind, keys in TYPES.items())
    study = (
        TABLES + YEARS + models + "[explain]\npeople = 90\npersonal = b\n[split]\nfractions = 0.55 0.15 0.3"
    )
    output, _ = run_study(tmp_path, study, command="run")
    c = table(output, "c_index").pivot(index="model", columns="subset", values="c_index")
    assert set(c.index) == set(TYPES) and (c[["landmark=0", "landmark=2", "landmark=4"]] > 0.5).all().all()

    by_landmark = (
        table(output, "attribution_landmarks").set_index(["model", "landmark", "feature"]).importance
    )
    for kind in TYPES:
        personal = datasets(output / f"explanations/personal/{kind}.h5")
        sizes = pd.DataFrame(abs(personal["attributions"][:, :, 0]), columns=personal["features"].astype(str))
        means = sizes.groupby(personal["landmark"]).mean()
        assert list(means.index) == [0, 2, 4] and (means.x > 0).all(), kind
        np.testing.assert_allclose(by_landmark[kind].xs("x", level="feature"), means.x, rtol=1e-3)

    # Other measurements and diagnoses after year 2 change the scores of year 4 alone.
    later = labs.day > 2 * YEAR
    save(tmp_path, people, labs.assign(value=labs.value.mask(later, -labs.value)), dx[dx.day <= 2 * YEAR])
    other, _ = run_study(
        tmp_path, TABLES + YEARS + f"[predict]\nmodels = {output}", command="predict", output="other"
    )
    for kind in TYPES:
        before, after = (datasets(folder / f"predictions/{kind}.h5") for folder in (output, other))
        same = after["score"][np.isin(after["id"], before["id"])] == before["score"]
        assert same[before["landmark"] <= 2].all() and same[before["landmark"] == 4].mean() < 0.5, kind


def test_framinghams_second_examination_as_baseline_with_landmarks(tmp_path, public_data):
    path = public_data / "framingham/framingham.csv"
    study = f"""
[participants]
file = {path}
id = RANDID
where = PERIOD=2
baseline = TIME
end = TIMEDTH
died = DEATH
age = AGE
[outcome.stroke]
time = TIMESTRK
event = STROKE
[features.exams]
file = {path}
date = TIME
columns = SYSBP
summaries = last slope
[model.m]
type = cox
outcomes = stroke
strata = landmark
[landmarks]
years = 0 7
[split]
fractions = 1 0 0
"""
    output, _ = run_study(tmp_path, study, ranks=2)
    exams = pd.read_csv(path)
    second = exams[exams.PERIOD == 2].set_index("RANDID")
    rows = datasets(output / "landmarks.h5")
    events = 0
    for years in (0, 7):
        day = second.TIME + years * YEAR
        known = exams[exams.RANDID.map(day) >= exams.TIME].groupby("RANDID")
        alive = second.index[day < second.TIMEDTH]
        own = rows["landmarks/landmark"] == years
        assert list(rows["id"][own].astype(int)) == list(alive)
        np.testing.assert_allclose(rows["features/exams/values"][own, 0], known.SYSBP.last()[alive])
        events += ((second.STROKE == 1) & (day < second.TIMESTRK)).sum()
    assert read(output / "models/m.h5", "training/events")[0] == events
    assert table(output, "hazard_ratios").set_index("term").lower["SYSBP"] > 1


def test_published_scores_and_latent_values_follow_the_record(tmp_path):
    """At a landmark, an equation gives what it gives for the stacked table's row as a new baseline."""
    people, labs, dx = lives(600)
    people = people.assign(cholesterol=5.5, hdl=1.3, male=people.index % 2, smoker=people.index % 3 // 2)
    labs = labs.assign(value=135 + 15 * labs.value)
    save(tmp_path, people, labs, dx)
    inputs = "outcomes = b\nsystolic = x\ndiabetes = history_A\n"
    scores = f"[model.ascvd]\ntype = ascvd\ntreated = none\nblack = none\n{inputs}"
    scores += f"[model.score2]\ntype = score2\nregion = low\n{inputs}"
    latent = "[model.vae]\ntype = vae\nhidden = 16\nlatent = 3\nepochs = 5\n" + COX + "features = vae\n"
    columns, folds = "age cholesterol hdl male smoker", "[split]\nfolds = 2\n"
    study = tables(basic=columns, history="columns = A") + JUDGED + YEARS + folds + scores + latent
    output, _ = run_study(tmp_path, study, command="run", ranks=3)

    stacked = by_hand(people, labs, dx, [0, 2, 4])
    stacked.assign(id=stacked.index, time=1).to_csv(tmp_path / "stacked.csv", index=False)
    flat = f"[participants]\nfile = stacked.csv\nend = end\n[features.all]\ncolumns = {columns} x history_A\n"
    plain, _ = run_study(
        tmp_path, flat + "[outcome.b]\ntime = time\nevent = event\n" + folds + scores, output="flat"
    )
    for kind in "ascvd", "score2":
        np.testing.assert_allclose(
            *(read(o / f"predictions/{kind}.h5", "score") for o in (output, plain)), rtol=1e-6
        )
    judged = table(output, "c_index").query("subset != 'all'")
    assert judged.groupby("model").c_index.count().to_dict() == dict.fromkeys(
        ["ascvd", "ascvd_recalibrated", "m", "score2", "score2_recalibrated"], 3
    )
    codes = datasets(output / "predictions/vae.h5")
    assert list(codes["landmark"]) == list(stacked.landmark)
    assert (
        pd.Series(codes["score"][:, 0]).groupby(stacked.id).nunique() == stacked.groupby("id").size()
    ).all()
