"""Cohorts from R's survival package, and readers, for the tests of risk, evaluation and prediction."""

import subprocess

import h5py
import numpy as np
import pandas as pd

NAFLD = """
[participants]
file = nafld1.csv
id = id
end = futime
died = status
age = age
sex = male
[features.clinical]
columns = age male bmi
[events.diagnoses]
file = nafld3.csv
id = id
code = event
date = days
"""

MGUS = """
[participants]
file = mgus2.csv
id = id
end = futime
died = death
age = age
sex = sex
[time]
unit = months
[features.clinical]
columns = age sex hgb mspike
[outcome.pcm]
time = ptime
event = pstat
"""


SMALL = """
[participants]
file = small.csv
id = id
end = end
died = died
[features.f]
columns = x*
[outcome.a]
time = ta
event = ea
[split]
column = set
[evaluate]
bootstrap = 0
[model.m]
type = cox
outcomes = a
"""


def small_cohort(folder):
    """For SMALL: 25 features, 5 training deaths, and a disease that men get far more often."""
    random, n = np.random.default_rng(1), 600
    d = pd.DataFrame(random.normal(size=(n, 25)).round(3)).add_prefix("x")
    d["id"], d["male"], d["family"] = d.index, random.integers(0, 2, n), d.index // 20
    d["set"] = np.where(d.id < 300, "train", "test")
    d["died"], d["many_died"] = (d.id % 60 == 0) * 1, (d.id % 2 == 0) * 1
    d["end"] = np.where(d.died, 300 + d.id, random.integers(2000, 4000, n))
    onset = np.ceil(random.exponential(16000, n) / np.exp(0.5 * d.x0 + 2 * d.male))
    d["ta"], d["ea"], d["u"] = np.minimum(onset, d.end), (onset <= d.end) * 1, d.x0 - 2 * d.male
    d.to_csv(folder / "small.csv", index=False)
    return d


def run_r(code, folder):
    done = subprocess.run(
        ["Rscript", "-e", f"suppressMessages(library(survival)); {code}"],
        cwd=folder,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return np.array([float(word.replace("NA", "nan")) for word in done.stdout.split()])


def export_cohorts(folder):
    run_r(
        'for (name in c("nafld1", "nafld3", "mgus2"))'
        ' write.csv(get(name), paste0(name, ".csv"), row.names = FALSE, na = "")',
        folder,
    )
    return folder


def write_study(folder, name, text):
    path = folder / f"{name}.ini"
    path.write_text(f"output = {name}\n{text}")
    return path


def datasets(path):
    """Every dataset of an HDF5 file by name, with text decoded."""
    found = {}

    def take(name, item):
        if isinstance(item, h5py.Dataset):
            found[name] = item.asstr()[()] if item.dtype.kind == "S" else item[()]

    with h5py.File(path) as file:
        file.visititems(take)
    return found


def table(output, name):
    return pd.read_csv(output / "tables" / f"{name}.csv")


def follow_up(folder, cohort, outcome):
    """Those at risk, by id, straight from the source tables. Status: 0 censored, 1 event, 2 death."""
    if cohort == "mgus":
        d = pd.read_csv(folder / "mgus2.csv").set_index("id")
        d["time"], d["male"], d["adjust"] = d.ptime, (d.sex == "M") * 1, d.creat
        d["status"] = np.where(d.pstat == 1, 1, 2 * d.death)
        return d
    d = pd.read_csv(folder / "nafld1.csv").set_index("id")
    diagnoses = pd.read_csv(folder / "nafld3.csv")
    first = diagnoses[diagnoses.event == outcome].groupby("id").days.min().reindex(d.index)
    event = first <= d.futime
    d["time"], d["adjust"] = first.where(event, d.futime), d.weight
    d["status"] = np.where(event, 1, 2 * d.status)
    return d[d.time > 0]
