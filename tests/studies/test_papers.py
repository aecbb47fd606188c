"""The five studies in input/, shrunk, through the commands of their pages."""

import h5py
import numpy as np
from manual import blocks, checkout, execute
from studies import read, table

SHRUNK = {
    "ukb-mdrmf": "simulate.participants=3000 simulate.diseases=12 simulate.rarest=0.1 model.fcnn.epochs=4 model.fcnn.hidden=64"
    " model.popdxsurv.hidden=64 model.xgboost.rounds=5 explain.people=60",
    "move": "simulate.participants=4000 simulate.diseases=4 model.move.epochs=6 model.lasso.lambdas=15 explain.people=60",
    "mtl-cox": "simulate.participants=8000 split.folds=2",
    "gbdt-shap": "simulate.participants=10000 simulate.diagnoses=diagnoses=200 discovery.resamples=2 model.gbdt.threshold=0.5",
    "cardiomicscore": "simulate.participants=12000 model.metnet.epochs=9 model.metnet.replicates=1 model.met_forest.trees=5"
    " model.pro_forest.trees=5 evaluate.by=male evaluate.adjust=smoking explain.people=60",
}


def shrunk(name):
    return f"{name}.ini --evaluate.bootstrap=10 " + " ".join(f"--{word}" for word in SHRUNK[name].split())


def run_paper(folder, name, figures):
    """Runs the study and its report, and checks that these figures are drawn."""
    (commands,) = blocks(f"docs/papers/{name}.md", "sh")
    on_two_ranks = "mpirun -n 2 " + commands.replace(f"{name}.ini", shrunk(name))
    execute(checkout(folder), "bash", "-ec", on_two_ranks)
    output = folder / "input" / f"{name}-results"
    drawn = {path.stem for path in (output / "figures").glob("*.svg")}
    assert set(figures.split()) <= drawn and (output / "report.html").exists()
    return output


def median_c(output):
    return table(output, "c_index").query("subset == 'all'").groupby("model").c_index.median()


def references(output):
    differences = table(output, "differences")
    return dict(zip(differences.model, differences.reference, strict=True))


def test_ukb_mdrmf(tmp_path):
    output = run_paper(
        tmp_path,
        "ukb-mdrmf",
        "steps-auc steps-c_index by-category-auc by-cases-c_index importance-groups-fcnn beeswarm-fcnn disease-map"
        " communities risk-by-age",
    )
    c = median_c(output)
    assert len(c) == 71 and c.notna().all()
    assert c["coxph"] > c["coxph-basic"] + 0.02
    expected = {
        "fcnn": "fcnn-genetic",
        "xgboost-lifestyle": "fcnn-lifestyle",
        "deepsurv_separate": "deepsurv",
    }
    assert references(output).items() >= (expected | {"priority-detailed": "priority-essential"}).items()


def test_move(tmp_path):
    output = run_paper(
        tmp_path,
        "move",
        "completeness reconstruction encoder-move latent-neighbours imputation-move differences importance-cox_latent",
    )
    c = median_c(output)
    assert c["cox_latent"] > 0.58 and c["single_latent-move_biochemistry"] > 0.53
    expected = {"xgb_aft_latent": "xgb_aft_lasso", "single_latent-move_proteomics": "single-proteomics"}
    assert references(output).items() >= expected.items()
    assert table(output, "c_index").query("model == 'cox_seeds'").replicate_sd.min() > 0
    # Residuals keep sex out of the latent space.
    sex = (
        table(output, "latent_neighbours").query("covariate in ['sex', 'male']").groupby("model").value.max()
    )
    assert sex["move"] < sex["move_covariates"] - 0.1


def test_mtl_cox(tmp_path):
    output = run_paper(
        tmp_path,
        "mtl-cox",
        "selected-cox lambda-path-mtl_cox c-index differences at-horizon risk-bands",
    )
    tests = table(output, "comparisons").query("model == 'cox' and grouping == 'all'")
    assert {"c_index", "auc", "sensitivity", "specificity", "youden"} <= set(tests.metric)
    assert (tests.query("metric == 'c_index'").median_difference < 0).all()
    with h5py.File(output / "predictions" / "mtl_cox.h5") as predictions:
        assert predictions["excess_absolute_risk"].shape == predictions["risk_rank"].shape == (8000, 10, 4)
    assert {"chi_squared", "mann_whitney"} <= set(table(output, "baseline").test)


def test_gbdt_shap(tmp_path):
    output = run_paper(
        tmp_path,
        "gbdt-shap",
        "learning-curve stability selected-gbdt beeswarm-gbdt_reduced scan-epidemiology",
    )
    forms, causes = (read(output / "cohort.h5", f"truth/effects/{name}") for name in ("form", "features"))
    (u_shaped,) = causes[forms == "u_shaped", 0]
    assert u_shaped in read(output / "models" / "gbdt_reduced.h5", "features")
    found = table(output, "associations").query("adjustment == 'adjusted'").set_index("feature")
    assert found.nonlinear_p[u_shaped] < 0.01
    assert {"shap", "weight", "lasso"} <= set(table(output, "stability").method)


def test_cardiomicscore(tmp_path):
    output = run_paper(
        tmp_path,
        "cardiomicscore",
        "survival-proscore score-hazard-ratios event-rates score-correlations calibration-15 net-benefit-15 subsets"
        " differences importance-pronet beeswarm-metnet gain-biomarkers",
    )
    c = median_c(output)
    assert len(c) == 45 and min(c["ascvd"], c["score2"], c["proscore"]) > 0.6 > c["prs"]
    assert c["age_sex"] > c["age_sex-agesex"]
    assert references(output).items() >= {"full-metnet-pronet": "full-panel", "pro_forest": "pronet"}.items()
    assert {"scotland", "male=1", "skip_years=2"} <= set(table(output, "c_index").subset)
    rates = table(output, "event_rates").query("model == 'proscore' and outcome == 'cad'").dropna()
    assert np.corrcoef(rates.percentile, rates.share)[0, 1] > 0.5
