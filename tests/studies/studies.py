"""Writing studies and reading their results, for the tests of fitting."""

import subprocess
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from conftest import run_pansurv


def run_study(folder, text, *overrides, command="fit", output="results", **options):
    """Returns the output folder and the finished process."""
    (folder / "study.ini").write_text(text)
    done = run_pansurv(command, folder / "study.ini", f"--output={folder / output}", *overrides, **options)
    return folder / output, done


def read(path, name):
    with h5py.File(path) as file:
        return file[name].asstr()[()] if file[name].dtype.kind == "S" else file[name][()]


def table(output, name):
    return pd.read_csv(output / "tables" / f"{name}.csv", keep_default_na=False, na_values=["NaN"])


def r_table(script, *arguments):
    """Runs an R script of this folder whose last argument is the table to write."""
    subprocess.run(["Rscript", Path(__file__).with_name(script), *map(str, arguments)], check=True)
    return pd.read_csv(arguments[-1])


def people(seed=1, n=600, features=6, outcomes=3):
    """A table with tied times, correlated features x0..., and outcomes y0... as time/event pairs."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(n, features)) + 0.7 * random.normal(size=(n, 1))
    frame = pd.DataFrame(x * np.arange(1, features + 1) + 3).add_prefix("x")
    frame["id"] = [f"p{i}" for i in range(n)]
    frame["age"] = random.integers(200, 280, n) / 4
    frame["end"] = random.integers(5, 40, n) * 100
    frame["set"] = random.choice(["train", "validation", "test"], n, p=[0.6, 0.2, 0.2])
    frame["centre"] = random.choice(["north", "south", "west"], n)
    frame["family"] = random.integers(0, n // 3, n)
    for k in range(outcomes):
        onset = np.ceil(random.exponential(40 * 3**k / np.exp(0.7 * x[:, 0] - 0.4 * x[:, 1 + k % 2]))) * 100
        frame[f"y{k}"] = (onset <= frame.end).astype(int)
        frame[f"t{k}"] = np.where(random.random(n) < 0.03, 0, np.minimum(onset, frame.end))
    return frame


def study_of(folder, frame, columns="x*"):
    """Writes the table, and returns the start of a study on it."""
    frame.to_csv(folder / "people.csv", index=False)
    pairs = [name[1:] for name in frame if name[0] == "y"]
    return (
        f"[participants]\nfile = people.csv\nid = id\nend = end\nage = age\n[features.all]\ncolumns = {columns}\n"
        + "".join(f"[outcome.y{k}]\ntime = t{k}\nevent = y{k}\n" for k in pairs)
    )
