"""Every command, model and analysis with its defaults, on an untidy cohort at two sizes ten times apart.

It has no peers. It shows what is slow beside the rest, and what grows faster than the cohort.
"""

import os
import shutil
import subprocess
import sys
import time

import bench
import numpy as np
import pandas as pd

SIZES = (10_000, 100_000)
DISEASES = 30
RARE_CODES = 300
FOLDER = bench.SCRATCH / "everything"
TABLES = """[participants]
file = people.csv
baseline = visit
end_date = 2022-12-31
death_date = died
age = age
sex = sex
[events.diseases]
file = diagnoses.csv
code = code
date = date
[features.baseline]
columns = age male centre smoking bmi
[features.assays]
columns = assay*
[features.answers]
columns = answer*
[features.history]
events = diseases
"""
FEW = "features = baseline assays\n"
COX = f"[model.m]\ntype = cox\n{FEW}"
STORED = "cohort = import/cohort.h5\n"
COMMON = "outcomes = D*\n"
# Each is a command and a study. A study whose name has a colon goes on in the folder of the one before it.
WORK = {
    "import": ("import", TABLES),
    "check": ("check", TABLES + COX + COMMON),
    **{
        kind: ("fit", f"{STORED}[model.m]\ntype = {kind}\n{FEW}{COMMON}")
        for kind in ("cox", "weibull", "lognormal", "fine_gray")
    },
    "logistic": ("fit", f"{STORED}[model.m]\ntype = logistic\nhorizon = 5\n{FEW}{COMMON}"),
    "cox with ridge": ("fit", f"{STORED}[model.m]\ntype = cox\nridge = 100\n{COMMON}"),
    **{
        kind: ("fit", f"{STORED}[model.m]\ntype = {kind}\n{COMMON}")
        for kind in ("lasso_cox", "mtl_cox", "boosted_trees", "random_forest", "deepsurv", "auto")
    },
    "auto: risks and evaluation": ("evaluate", "[evaluate]\nhorizons = 5\n"),
    "auto: explain": ("explain", "[evaluate]\nhorizons = 5\n"),
    "predict": ("predict", TABLES + "[predict]\nmodels = auto\n"),
    "fcnn": ("fit", f"{STORED}[model.m]\ntype = fcnn\nhorizon = 5\n{COMMON}"),
    "vae": ("fit", f"{STORED}[model.m]\ntype = vae\nepochs = 5\n"),
    "trajectory": ("fit", f"{TABLES}[model.m]\ntype = trajectory\n{COMMON}"),
    "cox at landmarks": ("fit", f"{TABLES}[landmarks]\nyears = 0 2 4\n{COX}{COMMON}"),
    "scan": ("explain", f"{STORED}[scan.s]\nfeatures = assays answers\nadjust = age male\n{COMMON}"),
    "describe": ("evaluate", f"{STORED}[describe]\nbaseline = baseline assays\n"),
}


def write_cohort(people):
    """Correlated and skewed assays with gaps, rare answers, categories, and diagnoses common and rare."""
    random = np.random.default_rng(people)
    causes = random.normal(size=(people, 6))
    assays = causes @ random.normal(size=(6, 30)) / 3 + random.normal(size=(people, 30)) / 2
    assays[:, ::2] = np.exp(assays[:, ::2])
    assays[random.random(assays.shape) < np.linspace(0, 0.4, 30)] = np.nan
    age = random.uniform(40, 70, people)
    visit = np.datetime64("2007-01-01") + random.integers(0, 1400, people)
    death = visit + np.minimum(random.exponential(np.exp(-(age - 55) / 12)) * 40_000, 9000).astype(int) + 1
    last = np.minimum(death, np.datetime64("2022-12-31"))
    table = {
        "id": np.arange(people) + 1_000_000,
        "visit": visit,
        "died": np.where(death == last, death, np.datetime64("NaT")),
        "age": age,
        "sex": random.choice(["F", "M"], people),
        "centre": np.char.add("c", np.minimum(random.zipf(1.5, people), 12).astype(str)),
        "smoking": random.choice(["never", "former", "current", ""], people, p=[0.5, 0.35, 0.1, 0.05]),
        "bmi": 27 * np.exp(causes[:, 0] / 8 + random.normal(size=people) / 9),
        **{f"assay{j}": column for j, column in enumerate(assays.T)},
        **{f"answer{j}": (random.random(people) < 0.2 / (j + 1)).astype(int) for j in range(40)},
    }
    pd.DataFrame(table).to_csv(FOLDER / "people.csv", index=False, float_format="%.5g")
    shapes = np.column_stack([causes, causes[:, 0] * causes[:, 1], np.abs(causes[:, 2]), (age - 55) / 8])
    records = []
    for k in range(DISEASES + RARE_CODES):
        rate = 0.3 / (k + 2) * np.exp(shapes @ random.normal(size=9) / 4)
        day = visit - 1500 + np.minimum(random.exponential(1 / rate) * 5000, 20_000).astype(int)
        who = np.flatnonzero(day <= last)
        code = f"D{k}" if k < DISEASES else f"R{k}"
        records.append(pd.DataFrame({"id": table["id"][who], "code": code, "date": day[who]}))
    pd.concat(records).sample(frac=1, random_state=1).to_csv(FOLDER / "diagnoses.csv", index=False)


def seconds_of(*command):
    start = time.perf_counter()
    subprocess.run(command, cwd=FOLDER, env=bench.ENVIRONMENT, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def time_work(people, names):
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir(parents=True)
    write_cohort(people)
    yield "init", seconds_of(bench.PROGRAM, "init", "people.csv", "diagnoses.csv")
    for name in names:
        command, study = WORK[name]
        first = name.split(":")[0]
        before = "" if first == name else WORK[first][1]
        (FOLDER / "study.ini").write_text(f"output = {first.replace(' ', '_')}\n{before}{study}")
        yield name, seconds_of(bench.PROGRAM, command, "study.ini")
    if "auto: explain" in names:
        yield (
            "auto: report",
            seconds_of("/usr/bin/python3", bench.HERE.parents[1] / "postprocess/report", "auto"),
        )


def everything():
    """PANSURV_WORK may list some of the names, with commas."""
    names = ["import", *os.environ["PANSURV_WORK"].split(",")] if "PANSURV_WORK" in os.environ else list(WORK)
    small = dict(time_work(SIZES[0], names))
    print(small, file=sys.stderr, flush=True)
    for name, seconds in time_work(SIZES[1], names):
        print(f"| {name} | {small[name]:.1f} | {seconds:.1f} | {seconds / small[name]:.1f} |", flush=True)


BENCHMARKS = [everything]
