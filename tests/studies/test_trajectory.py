"""type = trajectory, against lives whose hazards are known."""

import shutil
import textwrap

import numpy as np
import pandas as pd
import pytest
from dated_lives import YEAR, by_hand, hazard_of_b, lives, save, tables
from same_results import datasets
from studies import read, run_study, table
from true_lives import TrueLives, auc, calibration_slope

STUDY = (
    tables()
    + """
[outcome.b]
codes = B
[evaluate]
horizons = 2
bootstrap = 0
statistics = c_index
[split]
fractions = 0.6 0.15 0.25
[model.m]
type = trajectory
hidden = 16
embedding = 6
factors = 5
dropout = 0.1
precision = fp32
"""
)
LANDMARKS = "[landmarks]\nyears = 0 2 4\n"


def of_b(output, name):
    path = output / "predictions" / "m.h5"
    return read(path, name)[:, list(read(path, "outcomes")).index("b")]


def test_it_learns_true_hazards_from_a_diagnosis_that_nobody_has_at_baseline(tmp_path):
    people, labs, dx = lives(9000)
    late = ~people.id.isin(dx[(dx.code == "A") & (dx.day <= 0)].id)
    data = [frame[frame.id.isin(people.id[late])] for frame in (people, labs, dx)]
    save(tmp_path, *data)
    short = "pieces = 0.5 2\nyears_ahead = 0.5\ndiagnosis_dropout = 0\n"
    output, _ = run_study(tmp_path, STUDY + short, command="run")
    new = "output = new\n" + STUDY.split("[evaluate]")[0] + LANDMARKS + f"[predict]\nmodels = {output}\n"
    applied, _ = run_study(tmp_path, new, command="predict", output="new")

    stacked = by_hand(*data, [0, 2, 4]).set_index(["id", "landmark"])
    scores = datasets(applied / "predictions" / "m.h5")
    keys = zip(scores["id"].astype(str), scores["landmark"].astype(float), strict=True)
    rows = stacked.reindex(list(keys)).assign(score=of_b(applied, "score")).query("time > 0")
    design = np.column_stack([np.ones(len(rows)), rows.x, rows.history_A])
    _, per_marker, for_a = np.linalg.lstsq(design, rows.score, rcond=None)[0]
    # The marker is redrawn within some windows, which weakens its 0.6 by an eighth.
    assert per_marker == pytest.approx(0.53, abs=0.12) and for_a == pytest.approx(0.8, abs=0.25)
    assert np.exp(rows.score).mean() == pytest.approx(hazard_of_b(rows.x, rows.history_A).mean(), rel=0.12)
    # Short lives would be overweighted by a careless choice of moments, and every hazard would be too high.
    death = list(read(applied / "predictions" / "m.h5", "outcomes")).index("death")
    assert np.exp(scores["score"][:, death]).mean() == pytest.approx(1 / 40, rel=0.12)


def test_on_simulated_lives_its_risks_are_calibrated_and_near_the_truth(tmp_path):
    study = """
        [simulate]
        participants = 24000
        features = 2
        diseases = 8
        pathways = 2
        rarest = 0.1
        commonest = 0.3
        one_sex = 0.3
        lives = yes
        measurements = 2
        [split]
        fractions = 0.5 0.1 0.4
        [landmarks]
        years = 0 4
        [evaluate]
        horizons = 1 5
        [model.m]
        type = trajectory
        hidden = 64
        embedding = 16
        factors = 8
        epochs = 12
        learning_rate = 0.005
        [model.indicators]
        type = cox
        features = clinical history
    """
    output, _ = run_study(tmp_path, textwrap.dedent(study))
    found, plain = (datasets(output / "predictions" / f"{name}.h5") for name in ("m", "indicators"))
    rows = found["landmark"] == 4
    truth = TrueLives(output / "cohort.h5", found["id"][rows].astype(int) - 1000001)
    at_risk = truth.at_risk(4)
    assert np.isnan(truth.exit).any() and np.array_equal(np.isfinite(found["risk"][rows, :, 1]), at_risk)
    for h, horizon in enumerate([1, 5]):
        risk, cases = found["risk"][rows, :, h], truth.onset <= 4 + horizon
        assert calibration_slope(risk[at_risk], cases[at_risk]) == pytest.approx(1, abs=0.1)
        assert cases[at_risk].mean() == pytest.approx(risk[at_risk].mean(), rel=0.08)
    ours, theirs, best = (
        np.mean([auc(risks[at_risk[:, k], k], cases[at_risk[:, k], k]) for k in range(9)])
        for risks in (risk, plain["risk"][rows, :, 1], truth.risks(4, 5))
    )
    assert best - theirs > 0.02 and ours - theirs > 0.6 * (best - theirs)


def test_a_wash_out_and_an_early_registry_end_leave_known_hazards_unbiased(tmp_path):
    """B has a hazard of 0.1 a year and death one of 0.15. Nothing is seen of B after the third year."""
    random, n = np.random.default_rng(1), 8000
    death, onset = (np.ceil(random.exponential(YEAR / hazard, n)) for hazard in (0.15, 0.1))
    end = np.minimum(death, random.uniform(2, 8, n).round(2) * YEAR)
    seen = np.minimum(end, 3 * YEAR)
    people = pd.DataFrame({"age": 50, "end": end, "died": 1 * (death == end), "b": 1 * (onset <= seen)})
    people.assign(t=np.minimum(onset, seen)).to_csv(tmp_path / "people.csv", index_label="id")
    noise = pd.DataFrame({"test": "x", "value": random.normal(size=n), "day": random.integers(1, 700, n)})
    noise.to_csv(tmp_path / "labs.csv", index_label="id")
    study = STUDY[: STUDY.index("[features.history]")] + "[outcome.b]\ntime = t\nevent = b\n"
    study = study.replace("died = died", "died = died\nwashout = 1") + STUDY[STUDY.index("[evaluate]") :]
    output, _ = run_study(tmp_path, study, "--evaluate.horizons=3")
    assert np.nanmean(of_b(output, "risk")) == pytest.approx(0.1 / 0.25 * (1 - np.exp(-0.25 * 2)), rel=0.1)
    assert np.nanstd(of_b(output, "risk")) < 0.01


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    data = lives(900)
    save(folder, *data)
    text = STUDY + "epochs = 4\n" + LANDMARKS + "[explain]\npeople = 10\n"
    return run_study(folder, text, command="run")[0], text, data


def test_landmarks_get_risks_and_explanations_alike_on_three_ranks(small, tmp_path):
    output, text, data = small
    save(tmp_path, *data)
    assert "the study is valid" in run_study(tmp_path, text, command="check", ranks=2)[1].stdout
    again, _ = run_study(tmp_path, text, "--parallel.groups=1", ranks=3)
    np.testing.assert_allclose(of_b(again, "score"), of_b(output, "score"), atol=1e-3)
    assert 0.02 < np.nanmean(of_b(output, "risk")) < 0.25
    assert {"landmark=0", "landmark=4"} <= set(table(output, "c_index").subset)
    assert "x" in set(table(output, "attributions").feature)


def test_risks_follow_from_the_stored_weights_and_the_record(small):
    """The terms are made by hand, and the risk is integrated in small steps."""
    output, _, (people, labs, dx) = small
    model, found = (datasets(output / folder / "m.h5") for folder in ("models", "predictions"))
    state = {name.split("state/")[1]: value for name, value in model.items() if "/state/" in name}
    names, b = list(model["features"].astype(str)), list(found["outcomes"].astype(str)).index("b")
    share = read(output / "models" / "risk" / "m.h5", "death_share")[b]
    for row in np.flatnonzero(np.isfinite(found["risk"][:, b, 0]))[:30]:
        person, day = found["id"].astype(str)[row], found["landmark"][row] * YEAR
        own = labs[(labs.id == person) & (labs.day <= day)]
        raw = {"age": people.set_index("id").age[person] + day / YEAR, "x": own.value.iloc[-1]}
        raw |= {"x.mean": own.value.mean(), "x.recency2": np.exp((own.day.max() - day) / YEAR / 2)}
        for _, event in dx[(dx.id == person) & (dx.day <= day)].iterrows():
            raw[f"history_{event.code}"] = 1
            raw |= {f"history_{event.code}.recency{y}": np.exp((event.day - day) / YEAR / y) for y in (1, 8)}
        raw["age.since_baseline"] = day / YEAR
        terms = np.array([raw.get(name, 0) for name in names]) - model["preprocessing/terms/mean"]
        terms /= model["preprocessing/terms/deviation"]
        units = np.append(terms[state["dated_terms"]] @ state["embeddings"], terms[state["undated_terms"]])
        units = units @ state["layers/0/weights"] + state["layers/0/biases"]
        units = units / (1 + np.exp(-units)) @ state["layers/1/weights"] + state["layers/1/biases"]
        logs = units.reshape(len(state["piece_ends"]), -1) @ state["loadings"] + state["biases"]
        by_step = logs[np.searchsorted(state["piece_ends"], np.arange(0.0005, 5, 0.001))]
        assert found["score"][row, b] == pytest.approx(by_step[:, b].mean(), abs=1e-4)
        of_b_alone, of_death = 0.001 * np.exp(by_step[:2000, [b, -1]].T)
        free = np.exp(-np.cumsum(of_b_alone + share * of_death))
        assert found["risk"][row, b, 0] == pytest.approx(of_b_alone @ free, rel=1e-3)


def test_a_held_out_persons_later_records_change_no_earlier_score(small, tmp_path):
    output, text, (people, labs, dx) = small
    held_out = set(read(output / "predictions" / "m.h5", "id"))
    later = labs.id.isin(held_out) & (labs.day > 2 * YEAR)
    save(tmp_path, people, labs.assign(value=labs.value + 3 * later), dx)
    changed, _ = run_study(tmp_path, text)
    early = read(output / "predictions" / "m.h5", "landmark").astype(float) <= 2
    assert np.array_equal(of_b(changed, "score")[early], of_b(output, "score")[early])
    assert not np.array_equal(of_b(changed, "score")[~early], of_b(output, "score")[~early])


def test_folds_and_replicates_are_alike_in_groups_and_never_see_their_own_people(small, tmp_path):
    _, _, (people, labs, dx) = small
    study = STUDY.replace("fractions = 0.6 0.15 0.25", "folds = 3") + "epochs = 3\nreplicates = 2\n"
    save(tmp_path, people, labs, dx)
    output, _ = run_study(tmp_path, study, command="run")
    grouped, _ = run_study(tmp_path, study, "--parallel.groups=2", output="grouped", ranks=2)
    for name in ("score", "risk"):
        np.testing.assert_allclose(of_b(grouped, name), of_b(output, name), atol=1e-5)
    found = datasets(output / "predictions" / "m.h5")
    assert sorted(found["id"].astype(str)) == sorted(people.id)
    assert table(output, "c_index").query("outcome == 'b'").c_index.iloc[0] > 0.55
    seeds = [read(output / "models" / "m.h5", f"replicates/{r}/state/loadings") for r in (0, 1)]
    assert not np.allclose(*seeds, atol=1e-3)

    # What is measured on a fold's people after baseline can reach only the other folds' fits.
    own = found["fold"] == found["fold"][0]
    later = labs.id.isin(found["id"].astype(str)[own]) & (labs.day > 0)
    save(tmp_path, people, labs.assign(value=labs.value + 3 * later), dx)
    changed, _ = run_study(tmp_path, study, output="changed")
    for name in ("score", "risk"):
        np.testing.assert_array_equal(of_b(changed, name)[own], of_b(output, name)[own])
    assert not np.allclose(of_b(changed, "score")[~own], of_b(output, "score")[~own])


def test_a_record_after_the_last_landmark_refits_the_model(small, tmp_path):
    output, text, (people, labs, dx) = small
    shutil.copytree(output, tmp_path / "results")
    save(tmp_path, people, labs.assign(value=labs.value + (labs.day > 5 * YEAR)), dx)
    changed, _ = run_study(tmp_path, text)
    assert not np.array_equal(of_b(changed, "score"), of_b(output, "score"))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("features = basic\n", "needs a feature group with dated records"),
        ("missing = expected\n", "cannot fill gaps that way"),
        ("[preprocess.labs]\nscale = rank_normal\n", "takes the dated group 'labs' as it is"),
    ],
)
def test_what_it_cannot_do_is_refused_by_check(small, tmp_path, keys, message):
    save(tmp_path, *small[2])
    assert run_study(tmp_path, STUDY + keys, command="check", status=2, ranks=2)[1].stderr.count(message) == 1
