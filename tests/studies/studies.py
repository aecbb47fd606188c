"""Writing studies and reading their results, for the tests of fitting."""

import subprocess
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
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


def r_values(script: str, folder: Path, *packages: str) -> dict[str, np.ndarray]:
    """Runs such a script in `folder`, whose table has the columns name and value. Without `packages` it skips the test."""
    for package in packages:
        if subprocess.run(
            ["Rscript", "-e", f"quit(status = !nzchar(system.file(package = '{package}')))"]
        ).returncode:
            pytest.skip(f"R's {package} is not installed")
    subprocess.run(["Rscript", Path(__file__).with_name(script), "r.csv"], cwd=folder, check=True)
    return {name: rows.to_numpy() for name, rows in pd.read_csv(folder / "r.csv").groupby("name").value}


def plain_study(features: str, *more: str) -> str:
    """For a people.csv with end, died, time and event, in years. `more` are further keys of [participants]."""
    return (
        "[participants]\nfile = people.csv\nend = end\ndied = died\n"
        + "".join(f"{line}\n" for line in more)
        + f"[features.f]\ncolumns = {features}\n[outcome.y]\ntime = time\nevent = event\n[time]\nunit = years\n"
    )


def with_follow_up(
    people: pd.DataFrame, onset: np.ndarray, death: np.ndarray, lost: np.ndarray
) -> pd.DataFrame:
    """Adds those four columns, from the years to the outcome, to death and to the end of follow-up."""
    end = np.minimum(death, lost)
    return people.assign(
        end=end, died=(death < lost) * 1, time=np.minimum(onset, end), event=(onset < end) * 1
    )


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
