"""The regressions against R's survival, cmprsk, sandwich and glmnet, and against their optimality conditions."""

import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from studies import people, r_table, read, run_study, study_of, table
from test_mtl_cox import gradient

EVERYONE = "[split]\nfractions = 1 0 0\n"
X = "x0 + x1 + x2 + x3 + x4 + x5"


def in_r(folder, frame, *lines):
    frame.to_csv(folder / "d.csv", index=False)
    (folder / "lines.txt").write_text("\n".join(lines) + "\n")
    values = r_table("regression_oracle.R", folder / "d.csv", folder / "lines.txt", folder / "r.csv")
    return [group.value.to_numpy() for _, group in values.groupby("line")]


def weighted_people(**options):
    frame = people(**options)
    frame["w"] = np.random.default_rng(3).uniform(0.2, 3, len(frame))
    frame["w"] /= frame.w.mean()
    return frame


def models(**sections):
    return "".join(
        f"[model.{name}]\n" + "\n".join(keys.split("; ")) + "\n" for name, keys in sections.items()
    )


def datasets(output, model, *names, outcome=1):
    """One outcome's values of several datasets, end to end."""
    return np.hstack([read(output / "models" / f"{model}.h5", name)[..., outcome] for name in names])


def estimates(output, model, outcome=1):
    return datasets(output, model, "coefficients", "standard_errors", outcome=outcome)


def test_failure_times_agree_with_survreg_on_any_scale_of_the_study(tmp_path):
    frame = weighted_people()
    study = study_of(tmp_path, frame) + EVERYONE + "[time]\nscale = age\nunit = months\n"
    kinds = ["weibull", "lognormal"]
    sections = {name: f"type = {name}" for name in kinds}
    sections |= {f"{name}_w": f"type = {name}; weights = w; cluster = family" for name in kinds}
    output, _ = run_study(tmp_path, study + models(**sections), ranks=3)
    # survreg's own robust errors leave the weights out of the influences, so those are summed here.
    clustered = "crossprod(rowsum(d$w * residuals(f, 'dfbeta'), d$family))"
    lines = [
        f"{{f <- survreg(Surv(t1, y1) ~ {X}, d, {weights}dist = '{kind}', rel.tolerance = 1e-13); "
        f"c(with_errors(f, {covariance})[-8], f$scale, f$loglik[2])}}"
        for weights, covariance in (("", "vcov(f)"), ("w, ", clustered))
        for kind in kinds
    ]
    for name, expected in zip(sections, in_r(tmp_path, frame.query("t1 > 0"), *lines), strict=True):
        ours = datasets(
            output, name, "intercept", "coefficients", "standard_errors", "scale", "log_likelihood"
        )
        assert_allclose(ours, expected, rtol=1e-6)
        assert read(output / "models" / f"{name}.h5", "time_scale") == "followup"
    row = (
        table(output, "hazard_ratios")
        .query("model == 'weibull' and outcome == 'y1' and term == 'x0'")
        .iloc[0]
    )
    assert row.measure == "time" and row.ratio < 1


@pytest.mark.parametrize("kind", ["weibull", "lognormal"])
def test_failure_times_are_conditional_on_passing_a_washout(tmp_path, kind):
    frame = people(features=3)
    study = study_of(tmp_path, frame) + EVERYONE + models(m=f"type = {kind}")
    output, _ = run_study(tmp_path, study, "--participants.washout=1")
    d = frame.query("t1 > 365.25")
    noise = stats.gumbel_l if kind == "weibull" else stats.norm

    def log_likelihood(values):
        location, scale = values[0] + d[["x0", "x1", "x2"]].to_numpy() @ values[1:4], values[4]
        z = (np.log(d.t1) - location) / scale
        own = np.where(d.y1, noise.logpdf(z) - np.log(scale * d.t1), noise.logsf(z))
        return (own - noise.logsf((np.log(365.25) - location) / scale)).sum()

    found = datasets(output, "m", "intercept", "coefficients", "scale")
    assert_allclose(datasets(output, "m", "log_likelihood"), log_likelihood(found), rtol=1e-10)
    assert np.abs(optimize.approx_fprime(found, log_likelihood, 1e-7)).max() < 2e-3


def test_logistic_agrees_with_glm_and_sandwich(tmp_path):
    frame = weighted_people()
    sections = {
        "plain": "type = logistic; horizon = 5",
        "ever": "type = logistic; label = ever; robust = yes",
        "survey": "type = logistic; horizon = 5; weights = w; cluster = family",
    }
    output, _ = run_study(tmp_path, study_of(tmp_path, frame) + EVERYONE + models(**sections), ranks=2)
    frame["case"] = 1 * ((frame.y1 == 1) & (frame.t1 <= 5 * 365.25))
    counted = "d[d$t1 > 0 & (d$case == 1 | d$t1 >= 5 * 365.25), ]"
    expected = in_r(
        tmp_path,
        frame,
        f"with_errors(glm(case ~ {X}, binomial, {counted}, epsilon = 1e-14))",
        f"{{f <- glm(y1 ~ {X}, binomial, d[d$t1 > 0, ], epsilon = 1e-14); with_errors(f, sandwich::sandwich(f))}}",
        f"{{f <- glm(case ~ {X}, quasibinomial, {counted}, w, epsilon = 1e-14); "
        f"with_errors(f, sandwich::vcovCL(f, {counted}$family, type = 'HC0', cadjust = FALSE))}}",
    )
    for name, values in zip(sections, expected, strict=True):
        ours = datasets(output, name, "intercept", "coefficients", "standard_errors")
        assert_allclose(ours, np.delete(values, 7), rtol=1e-6)


def test_fine_gray_agrees_with_crr(tmp_path):
    frame = people()
    frame["died"] = 1 * (np.random.default_rng(4).random(len(frame)) < 1 / (1 + np.exp(3.5 - frame.x0)))
    # Some die before anyone has the outcome.
    frame.loc[:9, ["end", "t1", "y1", "died"]] = [50, 50, 0, 1]
    study = study_of(tmp_path, frame) + EVERYONE + models(m="type = fine_gray; outcomes = y1")
    (expected,) = in_r(
        tmp_path,
        frame.query("t1 > 0"),
        "{f <- cmprsk::crr(d$t1, ifelse(d$y1 == 1, 1, 2 * d$died), d[paste0('x', 0:5)], gtol = 1e-12, maxiter = 30); "
        "c(f$coef, sqrt(diag(f$var)), f$loglik)}",
    )
    for ranks in (1, 3):
        output, _ = run_study(tmp_path, study, "--participants.died=died", ranks=ranks, output=f"r{ranks}")
        ours = datasets(output, "m", "coefficients", "standard_errors", "log_likelihood", outcome=0)
        assert_allclose(ours, expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("scale", "ties", "ranks"), [("followup", "efron", 1), ("age", "efron", 3), ("age", "breslow", 2)]
)
def test_weights_robust_errors_and_the_schoenfeld_test_agree_with_coxph(tmp_path, scale, ties, ranks):
    frame = weighted_people()
    study = study_of(tmp_path, frame) + EVERYONE + f"[time]\nscale = {scale}\nties = {ties}\n"
    sections = {
        "robust": ("robust = yes", ", cluster = id"),
        "family": ("cluster = family; strata = centre", " + strata(centre), cluster = family"),
        "survey": ("weights = w", ", weights = w, cluster = id"),
    }
    keys = {name: f"type = cox; schoenfeld = yes; {own}" for name, (own, _) in sections.items()}
    output, _ = run_study(tmp_path, study + models(**keys), ranks=ranks)
    times = "Surv(age * 365.25, age * 365.25 + t1, y1)" if scale == "age" else "Surv(t1, y1)"
    # With weights or clusters, cox.zph's variance is wrong. test_robust_inference.py has the oracle for those.
    lines = [
        f"{{f <- coxph({times} ~ {X}{own}, data = d, ties = '{ties}', control = tight); c(with_errors(f), f$loglik[2]"
        + ", cox.zph(f, terms = FALSE)$table[, c('chisq', 'p')]" * (name == "robust")
        + ")}"
        for name, (_, own) in sections.items()
    ]
    tests = table(output, "proportional_hazards").query("outcome == 'y1' and model == 'robust'")
    for name, expected in zip(sections, in_r(tmp_path, frame.query("t1 > 0"), *lines), strict=True):
        rows = tests[tests.model == name]
        ours = np.hstack(
            [estimates(output, name), datasets(output, name, "log_likelihood"), rows.chi_squared, rows.p]
        )
        assert_allclose(ours, expected, rtol=1e-6, atol=1e-8)


FORMULA = "reference = centre=west; log = x5; splines = x0; interactions = x1:centre x2:x5"


def test_formula_terms_agree_with_r_and_score_new_people(tmp_path):
    frame = people().eval("x5 = exp(x5 / 10)")
    frame.loc[::11, "x2"] = np.nan
    study = study_of(tmp_path, frame, "x0 x1 x2 x5 centre") + "[split]\ncolumn = set\n"
    output, _ = run_study(
        tmp_path, study + models(m=f"type = cox; cluster = family; missing = indicator; {FORMULA}"), ranks=2
    )
    train = frame.query("set == 'train'")
    knots = np.quantile(train.x0, [0.05, 0.35, 0.65, 0.95])
    frame["gap"] = 1 * frame.x2.isna()
    frame["x2"] = frame.x2.fillna(train.x2.mean())
    # R's natural spline spans the same curves in another basis.
    spline = f"splines::ns(x0, knots = c({knots[1]}, {knots[2]}), Boundary.knots = c({knots[0]}, {knots[3]}))"
    (values,) = in_r(
        tmp_path,
        frame,
        "{d$centre <- relevel(factor(d$centre), 'west'); train <- d[d$set == 'train' & d$t1 > 0, ]; "
        f"f <- coxph(Surv(t1, y1) ~ {spline} + gap + x1 * centre + x2 * log(x5), train, control = tight); "
        "c(coef(f)[-(1:3)], predict(f, d))}",
    )
    expected, scores = values[:9], values[9:]
    ours = dict(
        zip(read(output / "models" / "m.h5", "features"), datasets(output, "m", "coefficients"), strict=True)
    )
    names = [
        "x2=missing",
        "x1",
        "centre=north",
        "centre=south",
        "x2",
        "log(x5)",
        "x1:centre=north",
        "x1:centre=south",
        "x2:log(x5)",
    ]
    assert sorted(ours) == sorted([*names, "x0", "spline(x0)1", "spline(x0)2"])
    assert_allclose([ours[name] for name in names], expected, rtol=1e-6)
    shares = table(output, "hazard_ratios").query("outcome == 'y1'").set_index("term").imputed_share
    assert_allclose(shares[["x2", "x2:log(x5)"]], frame.gap.mean())

    pd.read_csv(tmp_path / "people.csv").drop(columns="family").to_csv(tmp_path / "people.csv", index=False)
    new, _ = run_study(tmp_path, study + f"[predict]\nmodels = {output}", command="predict", output="new")
    assert np.ptp(read(new / "predictions" / "m.h5", "score")[:, 1] - scores) < 1e-6


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("type = cox; log = x1", "'x1' is zero or negative for"),
        ("type = weibull; reference = centre=wets", "did you mean 'west'"),
        ("type = cox; splines = centre", "holds categories"),
        ("type = logistic; interactions = x0:x9", "no feature called 'x9'"),
        ("type = cox; weights = x1", "missing or negative for"),
        ("type = lasso_cox; unpenalised = all", "no term is left"),
        ("type = cox; ridge = 1; schoenfeld = yes", "set `ridge` to 0"),
    ],
)
def test_mistaken_keys_get_one_clear_error(tmp_path, keys, message):
    _, done = run_study(
        tmp_path, study_of(tmp_path, people(), "x* centre") + models(m=keys), ranks=2, status=2
    )
    assert done.stderr.count("pansurv: error") == 1 and message in done.stderr


def test_lasso_paths_agree_with_glmnet(tmp_path):
    frame = weighted_people(n=900)
    # Each outcome has its own people, and so its own standardisation.
    frame.loc[frame.x3 > 8, "t1"] = 0
    path = "lambdas = 12; patience = 0; tolerance = 1e-5"
    extras = "alpha = 0.4; unpenalised = x2 x4; weights = w"
    logistic = "type = logistic; penalty = lasso; label = ever"
    sections = {
        "cox": f"type = lasso_cox; {path}",
        "cox_net": f"type = lasso_cox; {path}; {extras}",
        "odds": f"{logistic}; {path}",
        "odds_net": f"{logistic}; {path}; {extras}",
    }
    study = study_of(tmp_path, frame) + "[time]\nties = breslow\n[split]\ncolumn = set\n"
    output, _ = run_study(tmp_path, study + models(**sections), ranks=2)
    lines = []
    for name in sections:
        lambdas = ", ".join(map(str, datasets(output, name, "path/lambda")))
        # glmnet's own way to put a censoring after an event of the same time is lost in times this large.
        y = (
            "Surv(d$t1 + 0.5 * (1 - d$y1), d$y1), 'cox', cox.ties = 'breslow'"
            if "cox" in name
            else "d$y1, 'binomial'"
        )
        own = ", alpha = 0.4, penalty.factor = c(1, 1, 0, 1, 0, 1), weights = d$w" * ("net" in name)
        fit = f"glmnet::glmnet(as.matrix(d[paste0('x', 0:5)]), {y}{own}, thresh = 1e-16"
        lines.append(f"c({fit})$lambda[1], as.matrix(coef({fit}, lambda = c({lambdas})))))")
    expected = in_r(tmp_path, frame.query("set == 'train' and t1 > 0"), *lines)
    for name, values in zip(sections, expected, strict=True):
        model = output / "models" / f"{name}.h5"
        theirs = values[1:].reshape(12, -1)
        assert_allclose(read(model, "path/lambda")[0, 1], values[0], rtol=1e-4)
        assert_allclose(read(model, "path/coefficients")[:, :, 1], theirs[:, -6:], rtol=0, atol=1e-5)
        best = read(model, "path/validation_loss")[:, 1].argmin()
        assert best > 0 and np.array_equal(
            datasets(output, name, "coefficients"), read(model, "path/coefficients")[best, :, 1]
        )
        if "odds" in name:
            assert_allclose(datasets(output, name, "intercept"), theirs[best, 0], atol=1e-4)


def test_wide_penalised_fits_meet_the_kkt_conditions_with_unpenalised_terms(tmp_path):
    frame = people(n=700, features=150).assign(y3=0, t3=lambda d: d.end)
    study = study_of(tmp_path, frame) + "[time]\nscale = age\n" + EVERYONE
    keys = "lambdas = 12; lambda_ratio = 0.05; unpenalised = x0 x7"
    output, _ = run_study(
        tmp_path,
        study + models(lasso=f"type = lasso_cox; patience = 2; {keys}", mtl=f"type = mtl_cox; {keys}"),
        ranks=3,
    )
    raw = frame[[f"x{j}" for j in range(150)]].to_numpy()
    entry = frame.age.to_numpy() * 365.25
    free = np.isin(np.arange(150), [0, 7])

    def slopes(model, k):
        days = frame[f"t{k}"].to_numpy()
        event = (frame[f"y{k}"].to_numpy() == 1) & (days > 0)
        b = datasets(output, model, "coefficients", outcome=k)
        return b, gradient(raw - raw.mean(0), entry, entry + days, event, b, "efron"), days > 0, event.sum()

    for k in range(3):
        b, g, at_risk, _ = slopes("lasso", k)
        g /= raw[at_risk].std(0) * at_risk.sum() * datasets(output, "lasso", "lambda", outcome=k) * 150 / 148
        assert (b[free] != 0).all() and np.abs(np.where(free, g, (g + np.sign(b)) * (b != 0))).max() < 1e-3
        assert np.abs(g).max() < 1 + 1e-3
        solved = np.isfinite(datasets(output, "lasso", "path/lambda", outcome=k)).sum()
        assert solved == min(12, datasets(output, "lasso", "path/chosen", outcome=k)[0] + 3)
    assert np.isnan(datasets(output, "lasso", "coefficients", outcome=3)).all()

    g = np.column_stack([g / np.sqrt(events) for _, g, _, events in (slopes("mtl", k) for k in range(3))])
    sizes = np.linalg.norm(g, axis=1) / raw.std(0) / read(output / "models" / "mtl.h5", "lambda")
    assert sizes[free].max() < 1e-3 and 0.999 < sizes.max() < 1.001


EVERY_KIND = {
    "lasso": "type = lasso_cox; lambdas = 8; refits = 2",
    "weibull": "type = weibull; splines = x0; refits = 2",
    "lognormal": "type = lognormal; interactions = x0:x1",
    "gray": "type = fine_gray; refits = 2",
    "odds": "type = logistic; refits = 2",
    "sparse_odds": "type = logistic; penalty = lasso; lambdas = 8",
    "boosted": "type = boosted_trees; subsample = 0.8; replicates = 2; rounds = 40",
    "forest": "type = random_forest; trees = 20",
}


def test_every_kind_is_searched_cross_validated_and_given_risks(tmp_path):
    frame = people(outcomes=2).assign(y2=0, t2=lambda d: d.end, died=lambda d: 1 * (d.family % 5 == 0))
    study = (
        study_of(tmp_path, frame)
        + "[split]\nfolds = 2\n[evaluate]\nbootstrap = 0\nhorizons = 4\n"
        + models(**EVERY_KIND)
    )
    searches = (
        "[search.lasso]\nalpha = 0.5 | 1\n[search.boosted]\ndepth = 1 | 2\n[search.weibull]\nknots = 3 | 4\n"
    )
    output, _ = run_study(tmp_path, study + searches, "--participants.died=died", command="run", ranks=2)
    assert set(table(output, "search_trials").model) == {"lasso", "boosted", "weibull"}
    for name in EVERY_KIND:
        outcomes = list(read(output / "evaluation.h5", f"{name}/outcomes"))
        assert read(output / "evaluation.h5", f"{name}/c_index")[outcomes.index("y0")] > 0.6, name
        risks = read(output / "predictions" / f"{name}.h5", "risk")[:, outcomes.index("y0"), 0]
        by_then = frame.query("t0 > 0 and end >= 1461").eval("y0 * (t0 <= 1461)").mean()
        assert abs(np.nanmean(risks) - by_then) < 0.08, name
        assert np.isnan(read(output / "predictions" / f"{name}.h5", "score")[:, outcomes.index("y2")]).all()


def test_held_out_people_change_no_fit(tmp_path):
    frame = weighted_people()
    sections = EVERY_KIND | {"cox": "type = cox; weights = w; splines = x1; schoenfeld = yes"}
    rest = "[split]\ncolumn = set\n" + models(**sections)
    first, _ = run_study(tmp_path, study_of(tmp_path, frame) + rest, output="first")
    changed = [name for name in frame if name[0] in "xytw" or name == "end"]
    frame.loc[frame.set == "test", changed] = people(seed=2).assign(w=9).loc[frame.set == "test", changed]
    second, _ = run_study(tmp_path, study_of(tmp_path, frame) + rest, output="second")
    for model in sections:
        with h5py.File(first / "models" / f"{model}.h5") as file:
            names = []
            file.visit(names.append)
            names = [name for name in names if isinstance(file[name], h5py.Dataset)]
        assert any(name.startswith("replicates/0/state/") for name in names)
        for name in names:
            np.testing.assert_array_equal(
                *(read(out / "models" / f"{model}.h5", name) for out in (first, second)), name
            )


def test_a_rank_without_people_and_hopeless_terms_do_no_harm(tmp_path):
    frame = people(outcomes=1).query("t0 > 0").sort_values("y0").iloc[[0, -1]].assign(w=[1, 2])
    sections = {name: keys.split("; ")[0] for name, keys in EVERY_KIND.items()} | {
        "sparse_odds": "type = logistic; penalty = lasso; label = ever",
        "cox": "type = cox; weights = w; schoenfeld = yes",
    }
    output, _ = run_study(
        tmp_path, study_of(tmp_path, frame) + EVERYONE + models(**sections), "--parallel.groups=1", ranks=3
    )
    assert {"weibull", "lognormal", "gray", "cox"} <= set(table(output, "fit_notes").model)


def test_a_logistic_path_on_many_people_takes_few_steps(tmp_path):
    """Summed in float, the intercept's gradient would never fall below the tolerance."""
    study = "[simulate]\nparticipants = 150000\nfeatures = 4\ndiseases = 2\nrarest = 0.05\n"
    study += models(m="type = logistic; penalty = lasso; label = ever; lambdas = 5")
    _, done = run_study(tmp_path, study, "-tao_monitor")
    assert 5 < done.stdout.count("TAO,") < 40
