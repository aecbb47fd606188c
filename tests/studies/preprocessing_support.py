"""Small studies for the tests of preprocessing, whose terms are checked through a linear model's scores."""

import h5py
import numpy as np
import pandas as pd
from conftest import run_pansurv
from imported import write_files

STUDY = """
[participants]
file = people.csv
id = id
end = days
[outcome.disease]
time = days
event = event
[split]
column = set
[evaluate]
bootstrap = 0
[model.cox]
type = cox
ridge = 5
"""


def with_follow_up(features, seed=0):
    rng = np.random.default_rng(seed)
    people = features.copy()
    people.insert(0, "id", [f"p{i:05}" for i in range(len(people))])
    people["days"] = rng.integers(1, 4000, len(people))
    people["event"] = rng.integers(0, 2, len(people))
    people["set"] = np.array(["train"] * 6 + ["validation"] + ["test"] * 3)[np.arange(len(people)) % 10]
    return people


def correlated(people, columns, missing, seed=1):
    """Columns of very different sizes that share three factors."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(people, 3)) @ rng.normal(size=(3, columns))
    values = (values + 0.3 * rng.normal(size=values.shape) + 2) * 10.0 ** rng.integers(-2, 3, columns)
    values[rng.random(values.shape) < missing] = np.nan
    return pd.DataFrame(values, columns=[f"m{j}" for j in range(columns)])


def run_study(folder, people, sections, *overrides, files=None, command="fit", **options):
    table = people.to_csv(index=False)
    write_files(folder, {"study.ini": STUDY + sections, "people.csv": table, **(files or {})})
    return run_pansurv(command, folder / "study.ini", *overrides, **options)


def stored(folder, dataset, file="models/cox.h5"):
    with h5py.File(folder / "results" / file) as result:
        item = result[dataset]
        return item.asstr()[()].tolist() if item.dtype.kind == "S" else item[()]


def scores(folder, model="cox"):
    file = f"predictions/{model}.h5"
    return pd.Series(stored(folder, "score", file)[:, 0], stored(folder, "id", file))


def table(folder, name):
    return pd.read_csv(folder / "results" / "tables" / f"{name}.csv", dtype={"column": str})


def assert_terms(folder, people, expected, tolerance=1e-9):
    """The model has just the terms of `expected`, with its values for the test people and its training moments."""
    names = stored(folder, "features")
    assert sorted(names) == sorted(expected.columns)
    terms = expected[names].astype(float).set_axis(people["id"])
    training = terms[(people["set"] == "train").to_numpy()]
    deviations = training.std(ddof=0).to_numpy()
    np.testing.assert_allclose(stored(folder, "preprocessing/terms/deviation"), deviations, rtol=tolerance)
    assert np.all(abs(stored(folder, "preprocessing/terms/mean") - training.mean()) <= tolerance * deviations)
    coefficients = np.nan_to_num(stored(folder, "coefficients")[:, 0])
    assert np.all((coefficients != 0) | (deviations == 0))
    found = scores(folder)
    np.testing.assert_allclose(
        found, (terms.loc[found.index] - training.mean()) @ coefficients, atol=tolerance
    )
