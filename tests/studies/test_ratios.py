"""Ratios, intervals and tests: against R where it does the same, and against a known truth."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from studies import people, read, run_study, study_of, table
from test_regressions import EVERYONE, in_r, models, weighted_people
from truth import Disease, draw, mean_within, share_at_least, share_at_most

NO_EVALUATION = "[evaluate]\nbootstrap = 0\n"


def rows(output, name, query):
    return table(output, name).query(query)


def covers(found, truth):
    return (found.lower <= np.exp(truth)) & (np.exp(truth) <= found.upper)


def test_ratios_come_from_everyone_and_the_model_from_its_training_people(tmp_path):
    frame = people(features=3)
    study = study_of(tmp_path, frame, "x* centre") + models(m="type = cox; outcomes = y1")
    first, done = run_study(tmp_path, study, output="first", ranks=2)
    second, _ = run_study(tmp_path, study, "--seed=2", output="second")
    full = "coxph(Surv(t1, y1) ~ x0 + x1 + x2 + centre, d, control = tight)"
    estimates, covariance, tests = in_r(
        tmp_path,
        frame.query("t1 > 0"),
        f"{{f <- {full}; exp(c(coef(f), confint(f)))}}",
        f"c(vcov({full}))",
        f"drop1({full}, test = 'Chisq')[-1, 'Pr(>Chi)']",
    )
    for output in (first, second):
        found = table(output, "hazard_ratios")
        assert_allclose(np.hstack([found.ratio, found.lower, found.upper]), estimates, rtol=1e-6)
        assert (found.people == (frame.t1 > 0).sum()).all()
        assert_allclose(np.log([*found.p[:3], *table(output, "joint_tests").p]), np.log(tests), rtol=0.01)
        assert_allclose(read(output / "ratios/m.h5", "covariance").ravel(), covariance, rtol=1e-5)
        model = output / "models/m.h5"
        assert read(model, "training/participants") < 0.9 * len(frame)
        assert_allclose(np.diag(read(model, "covariance")[0]), read(model, "standard_errors")[:, 0] ** 2)
    assert "ratios of m, from 600 participants" in done.stdout and "y1, x0: " in done.stdout
    run_study(tmp_path, study + EVERYONE, output="first")
    assert not (first / "ratios/m.h5").exists()
    assert_allclose(table(first, "hazard_ratios").p, table(second, "hazard_ratios").p, rtol=1e-4)


def test_a_spline_gives_a_curve_contrasts_and_joint_tests(tmp_path):
    frame = people(n=1500, features=3, outcomes=2)
    keys = "type = cox; splines = x0; reference = x0=2.5; contrasts = x0=4/2 centre=west/south; interactions = x1:centre"
    sections = models(m=keys, median="type = weibull; splines = x0")
    output, _ = run_study(tmp_path, study_of(tmp_path, frame, "x0 x1 centre") + sections, ranks=3)
    curve = rows(output, "dose_response", "model == 'm' and outcome == 'y1'")
    knots = np.quantile(frame.x0, [0.05, 0.35, 0.65, 0.95])
    basis = f"s <<- function(x) splines::ns(x, knots = c({knots[1]}, {knots[2]}), Boundary.knots = c({knots[0]}, {knots[3]}))"
    fit = f"{basis}; f <- coxph(Surv(t1, y1) ~ s(x0) + x1 * centre, d, control = tight)"
    band = (
        "{e <- w %*% coef(f); h <- qnorm(0.975) * sqrt(rowSums(w %*% vcov(f) * w)); exp(c(e, e - h, e + h))}"
    )
    values = ", ".join(map(str, curve.value))
    middle = frame.x1.median()
    on_curve, contrasts, tests = in_r(
        tmp_path,
        frame.query("t1 > 0"),
        f"{{{fit}; w <- cbind(sweep(s(c({values})), 2, s(2.5)), matrix(0, {len(curve)}, 5)); {band}}}",
        f"{{{fit}; w <- rbind(c(s(4) - s(2), rep(0, 5)), c(0, 0, 0, 0, -1, 1, -{middle}, {middle})); {band}}}",
        f"{{{fit}; sapply(c('x1 * centre', 'x0 + x1 * centre', 's(x0) + x1 + centre'), function(terms) "
        "2 * (f$loglik[2] - coxph(as.formula(paste('Surv(t1, y1) ~', terms)), d)$loglik[2]))}",
    )
    assert 20 < len(curve) < 80 and 2.5 in set(curve.value)
    assert_allclose(np.hstack([curve.ratio, curve.lower, curve.upper]), on_curve, rtol=1e-5)
    found = rows(output, "contrasts", "outcome == 'y1'")
    assert_allclose(np.hstack([found.ratio, found.lower, found.upper]), contrasts, rtol=1e-5)
    joint = rows(output, "joint_tests", "model == 'm' and outcome == 'y1' and feature != 'centre'")
    assert list(joint.test) == ["overall", "nonlinear", "interaction"]
    assert_allclose(joint.chi_squared, tests, atol=1e-4)
    assert_allclose(np.log(joint.p), stats.chi2.logsf(tests, [3, 2, 2]), atol=0.01)

    ratios = rows(output, "hazard_ratios", "model == 'm' and outcome == 'y1'").set_index("term")
    assert not ratios.index.str.startswith("spline").any()
    assert np.isnan(ratios.ratio["x0"]) and ratios.p["x0"] == joint.p.iloc[0]
    assert_allclose(
        rows(output, "dose_response", "model == 'median' and ratio == 1").value, frame.x0.median()
    )


def test_shrunk_and_selected_ratios_get_no_interval(tmp_path):
    sections = models(
        ridge="type = cox; ridge = 50",
        forward="type = cox; select = forward",
        lasso="type = lasso_cox; lambdas = 8",
        second="type = cox; features = lasso:selected",
    )
    found = table(run_study(tmp_path, study_of(tmp_path, people(outcomes=1)) + sections)[0], "hazard_ratios")
    assert set(found.dropna(subset="ratio").model) == {"ridge", "forward", "lasso", "second"}
    assert found[["lower", "upper", "p"]].isna().all(axis=None)
    assert found.note.str.startswith("no interval or p-value").all()


@pytest.mark.parametrize("design", ["", "weights = w; cluster = family"])
def test_models_and_scans_give_the_same_ratio_interval_and_p(tmp_path, design):
    frame = weighted_people(n=2000, features=3)
    random = np.random.default_rng(2)
    frame["rare"] = 1 * (random.random(len(frame)) < 0.01)
    frame["spared"] = 1 * ((frame.y2 == 0) & (random.random(len(frame)) < 0.02))
    frame["visits"] = random.poisson(0.3, len(frame))
    frame.loc[::4, "x0"] = np.nan
    study = study_of(tmp_path, frame, "x0 x1 rare spared visits") + "[time]\nscale = age\n" + NO_EVALUATION
    features = ["x1", "rare", "spared", "visits"]
    study += models(**{name: f"type = cox; columns = x0 {name}; {design}" for name in features})
    study += "[scan.s]\nexclude = x0\nadjust = x0\n" + design.replace("; ", "\n")
    output, _ = run_study(tmp_path, study, command="explain", ranks=2)
    both = rows(output, "hazard_ratios", "model == term").merge(
        rows(output, "associations", "adjustment == 'adjusted'"),
        on=["outcome", "term"],
        suffixes=("", "_scan"),
    )
    assert len(both) == 12
    assert_allclose(stats.norm.isf(both.p / 2), stats.norm.isf(both.p_scan / 2), atol=0.04)
    finite = both.dropna(subset="ratio")
    assert len(finite) < 12
    gaps = np.log(
        finite[["ratio", "lower", "upper"]].to_numpy()
        / finite[["hazard_ratio", "lower_scan", "upper_scan"]].to_numpy()
    )
    assert (np.abs(gaps).max(axis=1) < 0.02 * np.log(finite.upper / finite.lower)).all()


def test_weighted_and_clustered_scans_agree_with_coxph(tmp_path):
    frame = weighted_people(n=3000, features=3, outcomes=2)
    random = np.random.default_rng(2)
    frame["few"] = 1 * (random.random(len(frame)) < 0.08)
    frame["gappy"] = frame.x1.mask(random.random(len(frame)) < 0.2)
    frame.loc[::50, "w"] = 0
    study = study_of(tmp_path, frame, "x1 few gappy") + "[split]\ncluster = family\n"
    output, _ = run_study(
        tmp_path, study + "[scan.s]\nadjust = x0\nweights = w\nstrata = centre\n", command="run"
    )
    fit = "coxph(Surv(t0, y0) ~ {} + x0 + strata(centre), d, w, cluster = family, control = tight)"
    path = output / "scans/s.h5"
    lines = [f"with_errors({fit.format(name)})[c(1, 3)]" for name in read(path, "features")]
    expected = np.array(in_r(tmp_path, frame.query("t0 > 0 and w > 0"), *lines))
    assert_allclose(read(path, "adjusted/coefficient")[:, 0], expected[:, 0], atol=1e-5)
    sizes = (frame.w**2 * frame.y0)[frame.t0 > 0].groupby(frame.family).sum()
    clusters = sizes.sum() ** 2 / (sizes**2).sum()
    errors = expected[:, 1] * np.sqrt(clusters / (clusters - 1))
    assert_allclose(read(path, "adjusted/standard_error")[:, 0], errors, rtol=1e-4)


@pytest.mark.parametrize(
    "design",
    [{}, {"family_size": 4}, {"family_size": 150}, {"weights": True}],
    ids=["independent", "families", "twenty centres", "weights"],
)
def test_tests_keep_their_size_and_intervals_their_coverage(tmp_path, design):
    effects = {"confounder": 0.5}
    diseases = [Disease("rare", 40, 100, effects), Disease("common", 300, 100, effects)]
    cohort = draw(diseases, n=3000, noise=1, death=0, carriers=0.01, **design)
    keys = "weights = weight\n" * ("weights" in design)
    study = cohort.study(
        tmp_path, split="fractions = 1 0 0\n" + "cluster = family" * ("family_size" in design)
    )
    study += (
        f"[model.m]\ntype = cox\n{keys}[scan.s]\ncolumns = exposure carrier\nadjust = confounder age\n{keys}"
    )
    output, _ = run_study(tmp_path, study, command="explain")
    ratios = table(output, "hazard_ratios")
    for found in (ratios, rows(output, "associations", "adjustment == 'adjusted'")):
        for term in ("exposure", "carrier"):
            null = found[found.term == term]
            assert (
                null.p.notna().mean() > 0.95 and share_at_most(null.p < 0.05, 0.06) and null.p.min() > 1e-4
            ), term
            assert share_at_least(covers(null, 0) | null.lower.isna(), 0.94)
    assert share_at_least(covers(ratios.query("term == 'confounder'"), 0.5), 0.93)


def test_a_large_study_gets_nearly_the_p_values_of_exact_fits(tmp_path):
    """Past half a million people times terms, a formula stands in for most likelihood ratios."""
    cohort = draw(
        [Disease("d", 600, 6, {"carrier": 0.8, "exposure": 0.1})], n=130_000, noise=1, death=0, carriers=0.01
    )
    study = cohort.study(tmp_path, split="fractions = 1 0 0") + "[model.m]\ntype = cox\n"
    output, _ = run_study(
        tmp_path,
        study + "[scan.s]\nexclude = age\nadjust = exposure confounder carrier x0 age\n",
        command="explain",
    )
    both = table(output, "hazard_ratios").merge(
        rows(output, "associations", "adjustment == 'adjusted'"), on=["outcome", "term"]
    )
    assert_allclose(np.log(both.p_x), np.log(both.p_y), rtol=0.04, atol=0.02)


def test_subgroups_lags_and_matched_sets_are_in_one_table(tmp_path):
    frame = people(n=1500, features=2, outcomes=1)
    frame["pair"] = (frame.family // 4).mask(frame.index % 5 == 0)
    study = study_of(tmp_path, frame) + NO_EVALUATION + models(m="type = cox; strata = pair")
    study += "[scan.s]\ncolumns = x1\nadjust = x0\nsubgroups = centre\nlags = 2\nmatched = pair\n"
    output, _ = run_study(
        tmp_path, study + "[scan.t]\ncolumns = x1\nadjust = x0\nstrata = pair\n", command="explain", ranks=2
    )
    found = table(output, "sensitivity")
    assert list(found.analysis) == ["crude", "adjusted", "subgroup", "subgroup", "subgroup", "lag", "matched"]
    fits = ["x1, d", "x1 + x0, d"] + [f"x1 + x0, d[d$centre == '{level}', ]" for level in found.level[2:5]]
    fits += ["x1 + x0, d[d$t0 > 730.5, ]", "x1 + x0 + strata(pair), d"]
    *expected, interaction = in_r(
        tmp_path,
        frame.query("t0 > 0"),
        *(
            f"{{f <- coxph(Surv(t0, y0) ~ {fit}); c(exp(c(coef(f)[1], confint(f)[1, ])), f$n, f$nevent)}}"
            for fit in fits
        ),
        "{f <- coxph(Surv(t0, y0) ~ x0:centre + x1 * centre + strata(centre), d); k <- grep('centre.*x1|x1.*centre', names(coef(f))); "
        "pchisq(coef(f)[k] %*% solve(vcov(f)[k, k], coef(f)[k]), 2, lower.tail = FALSE)}",
    )
    assert_allclose(found[["hazard_ratio", "lower", "upper", "people", "events"]], expected, rtol=1e-4)
    assert_allclose(found.interaction_p[2:5], interaction[0], rtol=1e-3)
    # People without a set are in no risk set, as in R.
    of_model = rows(output, "hazard_ratios", "term == 'x1'")[["ratio", "people"]]
    of_scan = rows(output, "associations", "scan == 't' and adjustment == 'adjusted'")[
        ["hazard_ratio", "people"]
    ]
    assert_allclose(np.vstack([of_model, of_scan]), [expected[-1][[0, 3]]] * 2, rtol=1e-4)


@pytest.mark.parametrize("typed", [999, 99999])
def test_one_mistyped_value_of_the_first_case_changes_no_ratio(tmp_path, typed):
    """That case then fills its own risk set, and so says nothing."""
    frame = people(features=2, outcomes=1).query("t0 > 0").reset_index()
    study = NO_EVALUATION + models(m="type = cox") + "[scan.s]\nadjust = x0 x1\n"
    clean, _ = run_study(
        tmp_path, study_of(tmp_path, frame.drop(index=0)) + study, command="explain", output="clean"
    )
    frame.loc[0, ["t0", "y0", "x0"]] = [1, 1, typed]
    output, _ = run_study(tmp_path, study_of(tmp_path, frame) + study, command="explain", ranks=2)
    for name, column in (("hazard_ratios", "ratio"), ("associations", "hazard_ratio")):
        assert_allclose(
            table(output, name)[column][-3:][::2], table(clean, name)[column][-3:][::2], rtol=1e-4
        )


def test_outcomes_that_cannot_be_fitted_get_their_reason(tmp_path):
    frame = people(n=1500, features=120).assign(w=lambda f: 1 - f.y1)
    frame["y2"] *= frame.index < 400
    output, _ = run_study(
        tmp_path, study_of(tmp_path, frame) + EVERYONE + models(m="type = cox; weights = w"), ranks=2
    )
    notes = table(output, "hazard_ratios").groupby("outcome").note.first()
    assert notes.y0 == "" and "no events with a weight" in notes.y1 and "fewer events than" in notes.y2


def test_a_category_with_more_levels_than_events_is_neither_fitted_nor_counted_in_memory(tmp_path):
    frame = people(n=6000, features=2, outcomes=1).assign(x0=lambda f: "l" + (f.index % 2000).astype(str))
    megabytes = []
    for events in (5000, 1000):
        study = (
            study_of(tmp_path, frame.assign(y0=(frame.index < events) * 1))
            + EVERYONE
            + models(m="type = cox")
        )
        said = run_study(tmp_path, study, command="check")[1].stdout
        megabytes.append(int(re.search(r"about (\d+) MB of memory", said)[1]))
    # The design is 96 MB, and each Hessian 32 MB.
    assert megabytes[0] > megabytes[1] + 96 + 4 * 32
    output, done = run_study(tmp_path, study, ranks=2)
    assert "fewer events than the model's 2000 terms" in done.stdout
    assert (output / "models" / "m.h5").stat().st_size < 8e6


def test_the_sample_size_table_has_the_shrinkage_of_r(tmp_path):
    frame = people()
    output, _ = run_study(
        tmp_path, study_of(tmp_path, frame) + EVERYONE + models(c="type = cox", w="type = weibull")
    )
    formula = "Surv(t2, y2) ~ x0 + x1 + x2 + x3 + x4 + x5"
    ratios = np.hstack(
        in_r(
            tmp_path,
            frame.query("t2 > 0"),
            *(f"2 * diff({f}({formula}, d)$loglik)" for f in ("coxph", "survreg")),
        )
    )
    found = rows(output, "sample_size", "outcome == 'y2'")
    assert_allclose(found.shrinkage, 1 - 6 / ratios, rtol=1e-3)
    assert ((found.enough == "yes") == (found.events >= found.events_needed)).all()


def test_a_lasso_is_neither_empty_for_rare_diseases_nor_moved_by_a_mistyped_validation_value(tmp_path):
    effects = {f"x{j}": 0.4 for j in range(4)}
    cohort = draw(
        [Disease("rare", 45, 40, effects), Disease("common", 900, 1, effects)], n=5000, noise=25, death=0
    )
    study = cohort.study(tmp_path) + models(m="type = lasso_cox")
    clean = run_study(tmp_path, study, output="clean")[0] / "models/m.h5"
    coefficients = pd.DataFrame(read(clean, "coefficients"), read(clean, "features"), read(clean, "outcomes"))
    rare = coefficients[cohort.outcomes("rare")]
    assert share_at_most((rare == 0).all(), 0.03) and mean_within((rare != 0).sum(), 8, 4)
    healthy = cohort.people.query("set == 'validation' and id not in @cohort.diagnoses.id")
    cohort.people.loc[healthy.end.idxmax(), "x0"] = 9999
    cohort.study(tmp_path)
    typed = rows(run_study(tmp_path, study)[0], "hazard_ratios", "outcome == 'common_000' and term == 'x0'")
    assert abs(np.log(typed.ratio.iloc[0]) - coefficients.common_000["x0"]) < 0.05
