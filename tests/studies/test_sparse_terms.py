"""Fits on many rare codes, which hold only the unusual values, against their optimality conditions."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.sparse.linalg import LinearOperator, cg
from studies import read, run_study, study_of, table
from test_mtl_cox import gradient
from test_regressions import models
from test_shared_trees import with_outcomes
from test_trees import SPLIT, scores_of


def histories(codes: int) -> pd.DataFrame:
    random = np.random.default_rng(1)
    carried = random.random((900, codes)) < 0.2 / np.arange(1, codes + 1) ** 0.6
    x = pd.DataFrame(carried * 1.0).add_prefix("x").assign(x_year=random.integers(2006, 2011, 900), x_none=0)
    frame = with_outcomes(x, carried[:, :20] @ random.normal(size=(20, 3)), 0.2)
    return frame.assign(age=random.integers(40, 70, 900), centre=random.choice(["a", "b"], 900))


def flipped(frame: pd.DataFrame) -> pd.DataFrame:
    """Zeros become ones, so that the terms change their sign and are held densely."""
    return frame.assign(**{name: 1 - frame[name] for name in frame if name[1:].isdigit() and name[0] == "x"})


@pytest.mark.parametrize(("is_sparse", "ranks"), [(False, 1), (True, 1), (True, 3)])
def test_a_ridge_stops_within_a_twentieth_of_a_standard_error(
    tmp_path: Path, is_sparse: bool, ranks: int
) -> None:
    """There are more terms than the preconditioner covers."""
    frame = histories(1100) if is_sparse else flipped(histories(1100))
    rest = SPLIT + "[time]\nscale = age\n" + models(m="type = cox; ridge = 200; strata = centre")
    output, _ = run_study(tmp_path, study_of(tmp_path, frame) + rest, "--parallel.groups=1", ranks=ranks)
    model = output / "models" / "m.h5"
    assert (read(model, "preprocessing/terms/sparse").sum() > 1024) == is_sparse
    train = frame.query("set == 'train'")
    raw = frame[read(model, "features")].to_numpy()
    means, deviations = raw[train.index].mean(0), raw[train.index].std(0)
    varies = deviations > 0
    x = (raw - means)[:, varies] / deviations[varies]
    b = (read(model, "coefficients") * deviations[:, None])[varies]
    assert_allclose(scores_of(output, "m", slice(None)), (x @ b)[frame.set == "test"], atol=1e-5)
    # The strata lie apart in time.
    entry = (train.age * 365.25 + 1e6 * (train.centre == "b")).to_numpy()
    follow_up = (x[train.index], entry, entry + train.t1.to_numpy(), train.y1.to_numpy() == 1)

    def slope(at: np.ndarray) -> np.ndarray:
        return gradient(*follow_up, at, "efron") + 200 * at

    left = slope(b[:, 1])
    hessian = LinearOperator((len(b), len(b)), lambda v: (slope(b[:, 1] + 1e-6 * v) - left) / 1e-6)
    assert left @ cg(hessian, left, maxiter=12, atol=0)[0] < 0.05**2


@pytest.mark.parametrize(("kind", "ranks"), [("lasso_cox", 1), ("lasso_cox", 3), ("mtl_cox", 2)])
def test_paths_on_sparse_terms_meet_the_kkt_conditions(tmp_path: Path, kind: str, ranks: int) -> None:
    """The path goes on to where single cases decide the coefficients of codes that only they have."""
    frame = histories(700)
    keys = models(m=f"type = {kind}; lambdas = 8; lambda_ratio = 0.15; patience = 0")
    study = study_of(tmp_path, frame) + SPLIT + "[time]\nscale = age\n" + keys
    model = run_study(tmp_path, study, "--parallel.groups=1", ranks=ranks)[0] / "models" / "m.h5"
    assert read(model, "preprocessing/terms/sparse").sum() > 600
    train = frame.query("set == 'train'")
    raw = train[read(model, "features")].to_numpy()
    varies = raw.std(0) > 0
    x = (raw - raw.mean(0))[:, varies] / raw.std(0)[varies]
    path = (read(model, "path/coefficients") * raw.std(0)[:, None])[:, varies]
    entry = train.age.to_numpy() * 365.25
    cases = [train[f"y{k}"].to_numpy() == 1 for k in range(3)]
    for strength, b in zip(read(model, "path/lambda"), path, strict=True):
        slopes = [
            gradient(x, entry, entry + train[f"t{k}"].to_numpy(), cases[k], b[:, k], "efron")
            for k in range(3)
        ]
        if kind == "mtl_cox":
            g = np.column_stack(slopes) / np.sqrt(np.sum(cases, axis=1)) / strength
        else:
            g, b = (np.column_stack(slopes) / len(x) / strength).reshape(-1, 1), b.reshape(-1, 1)
        sizes = np.linalg.norm(b, axis=1)
        active = sizes > 0
        assert (np.linalg.norm(g[active] + b[active] / sizes[active, None], axis=1) < 1e-3).all()
        assert (np.linalg.norm(g[~active], axis=1) < 1 + 1e-3).all()
    assert active.sum() > 150


def test_a_logistic_lasso_on_sparse_terms_is_the_dense_one(tmp_path: Path) -> None:
    """Unlike Cox's loss, this one depends on what the usual values add to every score."""
    frame = histories(300)
    keys = (
        "type = logistic; penalty = lasso; label = ever; lambdas = 6; lambda_ratio = 0.3; unpenalised = x30"
    )
    dense, sparse = (
        run_study(tmp_path, study_of(tmp_path, each) + SPLIT + models(m=keys), output=name, ranks=ranks)[0]
        for name, each, ranks in (("dense", flipped(frame), 1), ("sparse", frame, 2))
    )
    assert read(sparse / "models" / "m.h5", "preprocessing/terms/sparse").sum() > 250
    assert scores_of(dense, "m").std() > 0.1
    for name in ("path/lambda", "path/validation_loss"):
        assert_allclose(*(read(each / "models" / "m.h5", name) for each in (sparse, dense)), rtol=2e-3)
    assert_allclose(scores_of(sparse, "m", slice(None)), scores_of(dense, "m", slice(None)), atol=0.01)


def test_thousands_of_rare_terms_leave_their_largest_ratios_in_the_table_and_no_whole_path(
    tmp_path: Path,
) -> None:
    study = "[simulate]\nparticipants = 3000\nfeatures = 3\ndiagnoses = history=3000\ndiseases = 79\nrarest = 0.02\n"
    keys = models(ridge="type = cox; ridge = 1000", lasso="type = lasso_cox; lambdas = 3; lambda_ratio = 0.7")
    output, _ = run_study(tmp_path, study + keys, ranks=2)
    ridge, lasso = (output / "models" / f"{name}.h5" for name in ("ridge", "lasso"))
    terms, rare = read(ridge, "features"), read(ridge, "preprocessing/terms/sparse") == 1
    outcome = read(ridge, "outcomes")[5]
    exact = pd.read_csv(output / "private" / "tables" / "hazard_ratios.csv")
    exact = exact[exact.outcome == outcome]
    sizes = np.nan_to_num(
        np.abs(read(ridge, "coefficients")[:, 5]) * read(ridge, "preprocessing/terms/deviation")
    )
    listed = np.isin(terms, exact.query("model == 'ridge'").term)
    assert listed[~rare].all() and listed[rare].sum() == min(200_000 // 80, (sizes[rare] > 0).sum())
    assert sizes[rare & listed].min() >= sizes[rare & ~listed].max()
    selected = np.nan_to_num(read(lasso, "coefficients")[:, 5]) != 0
    assert np.array_equal(np.isin(terms, exact.query("model == 'lasso'").term), selected | ~rare)
    with pytest.raises(KeyError):
        read(lasso, "path/coefficients")
    # A withheld row would say that a code of a few people mattered.
    shared = table(output, "hazard_ratios")
    assert shared[shared.term.isin(np.array(terms)[rare])].ratio.notna().all()
