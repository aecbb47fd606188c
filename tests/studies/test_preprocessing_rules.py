"""UKB-MDRMF's and PHESANT's rules, against the same recipes written with pandas."""

import numpy as np
import pandas as pd
import pytest
from conftest import run_pansurv
from preprocessing_support import assert_terms, run_study, scores, stored, table, with_follow_up
from scipy.stats import norm, rankdata

PEOPLE = 1000


def filled(column, training):
    return column.fillna(column[training].mean())


def test_only_a_womans_blank_age_at_menopause_is_imputed(tmp_path):
    rng = np.random.default_rng(0)
    male = rng.random(PEOPLE) < 0.6
    blank = male | (rng.random(PEOPLE) < 0.2)
    menopause = pd.Series(rng.normal(50, 4, PEOPLE)).mask(blank)
    therapy = pd.Series(rng.choice(["never", "now", "past"], PEOPLE, p=[0.2, 0.2, 0.6])).mask(blank)
    people = with_follow_up(
        pd.DataFrame({"menopause": menopause, "therapy": therapy, "gender": np.where(male, "M", "F")})
    )
    rules = {"rules.csv": "Field,Exp\nmenopause,gender == 'M'\ntherapy,gender != 'F'\n"}
    section = "[features.a]\ncolumns = menopause therapy\n[preprocess.a]\nnot_applicable = rules.csv\n"
    run_study(tmp_path, people, section, files=rules, ranks=2)
    expected = {"menopause": filled(menopause, people["set"] == "train"), "therapy=now": therapy == "now"}
    # Men are the commonest level, and still a woman's blank gets the women's mode.
    expected["therapy=past"] = (therapy == "past") | (blank & ~male)
    for name in ("menopause", "therapy"):
        expected |= {f"{name}=not_applicable": male, f"{name}=missing": blank & ~male}
    assert_terms(tmp_path, people, pd.DataFrame(expected))


def test_a_man_is_never_a_donor_of_age_at_menopause(tmp_path):
    weight = np.arange(200.0)
    male = weight >= 100
    menopause = pd.Series(weight).mask(male | (weight == 99))
    people = with_follow_up(
        pd.DataFrame({"menopause": menopause, "weight": weight, "male": male.astype(int)})
    )
    section = "[features.a]\ncolumns = menopause weight\n[preprocess.a]\nnot_applicable = rules.csv\n"
    run_study(
        tmp_path,
        people,
        section + "impute = neighbours\nneighbours = 2\n",
        files={"rules.csv": "Field,Exp\nmenopause,male == 1\n"},
    )
    menopause = filled(menopause, people["set"] == "train").mask(weight == 99, 94.5)
    assert_terms(
        tmp_path,
        people,
        pd.DataFrame({"menopause": menopause, "weight": weight, "menopause=not_applicable": male}),
        1e-6,
    )


BINS = {
    "spread": ([1] * 3 + [2, 3, 4, 5, 6, 7, 8], [2, 5]),
    "at_the_bottom": ([0] * 6 + [1, 2, 3, 4], [1, 3]),
    "twice_at_the_bottom": ([0] * 5 + [1] * 4 + [9], [1, 9]),
    "at_the_top": ([1, 2, 3, 4] + [9] * 6, [3, 9]),
    "in_the_middle": ([1, 2] + [5] * 6 + [8, 9], [5, 8]),
    "two_values": ([3] * 7 + [8] * 3, [8]),
}


def test_tied_columns_are_binned_and_others_scaled(tmp_path):
    rng = np.random.default_rng(1)
    people = with_follow_up(
        pd.DataFrame(
            {
                "smooth": rng.gamma(2, size=PEOPLE),
                "sparse": np.where(np.arange(PEOPLE) < 400, 1.5 * np.arange(PEOPLE), np.nan),
            }
        )
    )
    training = people["set"] == "train"
    expected = pd.DataFrame(
        {
            "smooth": (people["smooth"] - people["smooth"][training].mean())
            / people["smooth"][training].std(ddof=0)
        }
    )
    for name, (values, starts) in BINS.items():
        people[name] = rng.choice(values, PEOPLE)
        people.loc[training, name] = rng.permutation(np.repeat(values, 60))
        expected[name] = np.digitize(people[name], starts)
    section = f"[features.a]\ncolumns = smooth sparse {' '.join(BINS)}\n"
    run_study(tmp_path, people, section + "[preprocess.a]\ntyping = ukb_mdrmf\nmin_observed = 0.5\n", ranks=3)
    assert_terms(tmp_path, people, expected)
    assert (
        table(tmp_path, "preprocessing")
        .set_index("column")["note"]["sparse"]
        .startswith("dropped: known for under")
    )


@pytest.mark.parametrize(("people_in_all", "tolerance"), [(700, 1e-9), (5000, 0.01)])
def test_rank_normal_scores_come_from_training_ranks(tmp_path, people_in_all, tolerance):
    values = np.random.default_rng(2).lognormal(size=people_in_all).round(3)
    people = with_follow_up(pd.DataFrame({"crp": values}))
    run_study(tmp_path, people, "[features.a]\ncolumns = crp\n[preprocess.a]\nscale = rank_normal\n")
    training = np.sort(values[people["set"] == "train"])
    normal = norm.ppf((rankdata(training) - 0.5) / len(training))
    assert_terms(tmp_path, people, pd.DataFrame({"crp": np.interp(values, training, normal)}), tolerance)


def ukb_study(data, features):
    rules = data / "ukb_mdrmf"
    return f"""
[ukb]
dictionary = {rules}/Data_Dictionary_Showcase.tsv
codings = ukb_codings.csv
[features.a]
{features}
[preprocess.a]
typing = ukb_mdrmf
fields = {rules}/showcase.csv
codings = {rules}/data-coding.csv
skip_rules = {rules}/impute_manual_param.csv
not_applicable = {rules}/adjust_manual_param.csv
"""


def coding_file(codings):
    rows = [f"{coding},{code},Answer {code}\n" for coding, codes in codings.items() for code in codes]
    return {"ukb_codings.csv": "Coding,Value,Meaning\n" + "".join(rows)}


def test_ukb_mdrmfs_own_tables_recode_fill_and_mark(tmp_path, public_data):
    rng = np.random.default_rng(3)

    def draw(*codes):
        return pd.Series(rng.choice(codes, PEOPLE))

    sex, television, ageing = draw(0, 1), draw(-10, -1, *range(1, 13)), draw(1, 2, 3, -1)
    activity = draw(1, 2, -3, np.nan)
    walking = draw(1, 2, 3, np.nan).where(activity == 1)
    menopause = draw(0, 1, 1, 2, np.nan).where(sex == 0)
    raw = {31: sex, 1070: television, 1757: ageing, 6164: activity, 971: walking, 2724: menopause}
    people = with_follow_up(pd.DataFrame({f"{field}-0.0": x.astype("Int64") for field, x in raw.items()}))
    files = coding_file({100329: [-10, -1, -3]})
    features = "columns = 31 1070 1757 6164 971 2724\n"
    refused = run_study(tmp_path, people, ukb_study(public_data, features), files=files, status=2)
    assert "set `special_codes = keep` in [features.a]" in refused.stderr
    run_study(tmp_path, people, ukb_study(public_data, features + "special_codes = keep"), ranks=2)

    training = people["set"] == "train"
    hours = television.replace({-10: 0.5, -1: np.nan})
    walks = walking.mask(activity == 2, 0)
    unknown = menopause.isna() & (sex == 0)
    expected = {
        "31=1": sex,
        "1070": filled((hours - hours[training].mean()) / hours[training].std(ddof=0), training),
        "1757": filled(ageing.map({1: 1, 2: 3, 3: 2}), training),
        "971": filled(walks, training),
        "971=missing": walks.isna(),
        "6164=missing": activity.isna(),
        "2724=1": (menopause == 1) | unknown,
        "2724=2": menopause == 2,
        "2724=missing": unknown,
        "2724=not_applicable": sex == 1,
    }
    for field in (1070, 1757):
        expected |= {f"{field}=-1": raw[field] == -1, f"{field}=missing": raw[field] == -1}
    for code in (1, 2, -3):
        expected[f"6164#{code}"] = filled((activity == code).astype(float).mask(activity.isna()), training)
    assert_terms(tmp_path, people, pd.DataFrame(expected))

    # One person's table has no column for the choices that they did not make.
    person = people[(people["set"] == "test") & (activity == 2)].iloc[[0]]
    person.to_csv(tmp_path / "people.csv", index=False)
    alone = tmp_path / "alone"
    run_pansurv(
        "predict",
        tmp_path / "study.ini",
        f"--predict.models={tmp_path}/results/models",
        f"--output={alone}/results",
    )
    assert scores(alone).to_dict() == scores(tmp_path)[person["id"]].to_dict()


def test_every_field_and_rule_of_ukb_mdrmf_runs(tmp_path, public_data):
    rng = np.random.default_rng(4)
    fields = pd.read_csv(public_data / "ukb_mdrmf" / "showcase.csv")
    codes = [-3, -1, 0, 1, 2, 3, 4, 5, 6, 7, 8, *[np.nan] * 3]
    people = with_follow_up(
        pd.DataFrame({f"{field}-0.0": rng.choice(codes, 300) for field in fields["FieldID"]}).astype("Int64")
    )
    features = f"fields_from = {public_data}/ukb_mdrmf/showcase.csv\nspecial_codes = keep"
    run_study(
        tmp_path,
        people,
        ukb_study(public_data, features),
        "--model.cox.ridge=1000",
        files=coding_file({9: [0, 1]}),
    )
    terms = set(stored(tmp_path, "features"))
    marked = pd.read_csv(public_data / "ukb_mdrmf" / "adjust_manual_param.csv")["Field"]
    assert {term for term in terms if term.endswith("=not_applicable")} <= {
        f"{field}=not_applicable" for field in marked
    }
    assert {"2724=not_applicable", "6147=not_applicable", "845=not_applicable", "757=not_applicable"} <= terms
    assert not table(tmp_path, "preprocessing")["note"].str.startswith("rule").any()


def test_phesants_own_table_gets_its_types(tmp_path, public_data):
    data = public_data / "phesant"
    raw = pd.read_csv(data / "phenotypes.csv").drop(columns="userId")
    people = with_follow_up(raw)
    people["set"] = ["test"] * 2 + ["train"] * 998
    sections = f"""
[ukb]
dictionary = {data}/outcome-info.tsv
[features.a]
columns = *
categorical = 99
special_codes = keep
[preprocess.a]
typing = phesant
fields = {data}/outcome-info.tsv
codings = {data}/data-coding-ordinal-info.txt
"""
    run_study(tmp_path, people, sections)
    notes = table(tmp_path, "preprocessing").set_index("column")["note"]
    terms = stored(tmp_path, "features")
    # Under 500 people, under 10 in a cell, or excluded.
    for field in (2, 4, 6, 33, 35, 37, 22, 32, 99, 31, 21022):
        assert notes[str(field)].startswith("dropped") and str(field) not in terms
    assert notes["1"] == notes["21"] == "rank-normal" and notes["3"].startswith("3 bins")
    assert notes["24"] == notes["26"] == "1 rare or negative values count as missing"
    assert {
        "23",
        "25",
        "27",
        "34=0",
        "36",
        "38=0",
        "38=1",
        "38=9",
        "39=100",
        "41#A1",
        "42#A1",
        "43#A1",
    } <= set(terms)
    assert "38=4" not in terms and "41=missing" in terms and "42=missing" not in terms
