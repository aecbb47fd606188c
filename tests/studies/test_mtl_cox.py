"""`mtl_cox` against its optimality conditions, computed here from the raw table, and against glmnet."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from studies import people, r_table, read, run_study, study_of


def gradient(x, entry, exit, event, coefficients, ties):
    """Of the negative log partial likelihood, one risk set at a time."""
    ratios = np.exp(x @ coefficients)
    total = -x[event].sum(0)
    for time in np.unique(exit[event]):
        at_risk, cases = (entry < time) & (exit >= time), event & (exit == time)
        for share in np.arange(cases.sum()) / cases.sum() * (ties == "efron"):
            weights = ratios * (at_risk - share * cases)
            total += weights @ x / weights.sum()
    return total


@pytest.mark.parametrize(
    ("ranks", "scale", "ties", "weights", "features", "validation"),
    [
        (1, "followup", "efron", "events", 6, "validation"),
        (2, "age", "efron", "none", 8, "train"),
        (3, "age", "breslow", "participants", 160, "validation"),
    ],
)
def test_every_lambda_meets_the_kkt_conditions(tmp_path, ranks, scale, ties, weights, features, validation):
    frame = people(n=900, features=features, outcomes=2 if ranks == 3 else 4).replace(
        {"set": {"validation": validation}}
    )
    study = study_of(tmp_path, frame) + f"[time]\nscale = {scale}\nties = {ties}\n[split]\ncolumn = set\n"
    output, _ = run_study(
        tmp_path, study + f"[model.m]\ntype = mtl_cox\nlambdas = 15\ntask_weights = {weights}", ranks=ranks
    )
    model = output / "models" / "m.h5"
    train = frame.query("set == 'train'")
    raw = train[read(model, "features")].to_numpy()
    x = (raw - raw.mean(0)) / raw.std(0)
    entry = train.age.to_numpy() * 365.25 * (scale == "age")
    lambdas = read(model, "path/lambda")
    path = read(model, "path/coefficients") * raw.std(0)[:, None]

    for point, (strength, b) in enumerate(zip(lambdas, path, strict=True)):
        columns = []
        for k, name in enumerate(read(model, "outcomes")):
            days = train[f"t{name[1:]}"].to_numpy()
            event = (train[name].to_numpy() == 1) & (days > 0)
            divisor = {"events": np.sqrt(event.sum()), "participants": (days > 0).sum(), "none": 1}[weights]
            columns.append(gradient(x, entry, entry + days, event, b[:, k], ties) / divisor)
        g = np.column_stack(columns) / strength
        sizes = np.linalg.norm(b, axis=1)
        active = sizes > 0
        assert (np.linalg.norm(g[active] + b[active] / sizes[active, None], axis=1) < 1e-3).all()
        assert (np.linalg.norm(g[~active], axis=1) < 1 + 1e-3).all()
        if point == 0:
            assert not active.any() and np.linalg.norm(g, axis=1).max() > 1 - 1e-3
    assert_allclose(lambdas[14] / lambdas[0], 0.01)
    chosen = read(model, "path/validation_loss").argmin()
    assert 0 < chosen < len(lambdas) - 1 or lambdas[-1] < 2e-4 * lambdas[0]
    assert np.array_equal(read(model, "coefficients"), read(model, "path/coefficients")[chosen])


def test_one_outcome_with_the_papers_weights_matches_glmnet(tmp_path):
    frame = people(outcomes=1).query("t0 > 0")
    study = study_of(tmp_path, frame) + "[time]\nties = breslow\n[split]\nfractions = 1 0 0\n"
    output, _ = run_study(
        tmp_path,
        study + "[model.m]\ntype = mtl_cox\ntask_weights = participants\nlambda_ratio = 0.01",
        ranks=2,
    )
    model = output / "models" / "m.h5"
    # glmnet breaks ties of a censoring with an event by adding 2e-14, which times in the thousands swallow.
    frame = frame.eval("t0 = t0 + 0.5 * (1 - y0)")
    frame[["t0", "y0", *read(model, "features")]].to_csv(tmp_path / "rows.csv", index=False)
    lambdas = " ".join(map(str, read(model, "path/lambda")))
    expected = r_table("lasso_oracle.R", tmp_path / "rows.csv", lambdas, tmp_path / "r.csv")
    assert len(expected) == 50
    assert_allclose(read(model, "path/coefficients")[:, :, 0], expected, rtol=0, atol=2e-4)


def test_the_path_goes_on_only_while_its_last_point_wins_and_answers_to_petsc_options(tmp_path):
    frame = people(n=3000, features=3, outcomes=1)
    # With the training people as their own judges, a smaller penalty is always better.
    frame = frame.loc[frame.index.repeat(2)].assign(id=range(6000), set=["train", "validation"] * 3000)
    study = study_of(tmp_path, frame) + "[split]\ncolumn = set\n[model.m]\ntype = mtl_cox\nlambdas = 5\n"
    output, done = run_study(tmp_path, study, "-tao_monitor", "-tao_view", "-log_view")
    assert len(read(output / "models" / "m.h5", "path/lambda")) > 5
    assert "Residual" in done.stdout and "L2,1 proximal Newton" in done.stdout and "TaoSolve" in done.stdout
    output, _ = run_study(tmp_path, study + "lambda_ratio = 0.01")
    assert len(read(output / "models" / "m.h5", "path/lambda")) == 5


def test_a_wide_path_over_rare_diseases_ends_soon_after_its_best_point(tmp_path):
    study = "[simulate]\nparticipants = 4000\nfeatures = 220\ndiseases = 15\nrarest = 0.001\n[model.m]\ntype = mtl_cox"
    model = run_study(tmp_path, study, ranks=2)[0] / "models" / "m.h5"
    points = len(read(model, "path/lambda"))
    assert 5 < points <= read(model, "path/chosen") + 3 < 50
    assert read(model, "path/converged").all() and read(model, "path/passes") < 5 * points
