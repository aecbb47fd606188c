"""How time and memory grow with ranks, threads, groups, participants and diseases; and the full-size studies."""

import subprocess
import sys
from pathlib import Path

import numpy as np
from against_peers import PUBLISHED
from bench import CORES, HERE, NARROW, SCRATCH, UKB, pansurv, require, simulated

MODELS = {
    "cox": "type = cox",
    "mtl_cox": "type = mtl_cox\nlambdas = 10\nlambda_ratio = 0.1",
    "deepsurv": "type = deepsurv\nlinear_path = no\nepochs = 2\npatience = 0",
}


def describe(run):
    """With the floor that the matrix products set, at the rate that they reached."""
    products = run.timings["products"]
    return (
        f"{run.seconds:.1f} s, {run.megabytes:,.0f} MB; products {products:.1f} s at "
        f"{run.timings['product_work'] / products / 1e9:.0f} GFLOP/s a rank, loss {run.timings['loss']:.1f} s, "
        f"{run.timings['messages']:,.0f} messages of {run.timings['message_volume'] / 1e6:,.0f} MB"
    )


def ranks():
    wide = f"cohort = {simulated('ukb-60k', 60_000, UKB)}\n[time]\nscale = age\n[model.m]\n"
    narrow = f"cohort = {simulated('narrow', 500_000, NARROW)}\n[time]\nscale = age\n[model.m]\n"
    studies = {
        "deepsurv": f"{wide}type = deepsurv\nepochs = 4\npatience = 0\n{PUBLISHED['deepsurv']}",
        "mtl_cox": f"{narrow}type = mtl_cox\nlambda_ratio = 0.01",
        "cox with ridge": f"{wide}type = cox\nridge = 300\noutcomes = disease_00* disease_01*",
    }
    for name, study in studies.items():
        one, two = (pansurv("fit", "ranks", study, ranks=count) for count in (1, CORES))
        threaded = pansurv("fit", "ranks", study, ranks=1, threads=CORES)
        print(
            f"{name}: {CORES} ranks {one.seconds / two.seconds:.2f}x one rank (wanted 1.7x), {CORES} threads "
            f"{one.seconds / threaded.seconds:.2f}x; {one.megabytes:.0f} MB on one rank, {two.megabytes / CORES:.0f} MB "
            f"on each of {CORES}: {describe(two)}"
        )


def groups():
    study = f"cohort = {simulated('small', 50_000, 'features = 60')}\n[model.m]\ntype = deepsurv\nlinear_path = no\nepochs = 12\npatience = 0\nreplicates = 16"
    one, two = (pansurv("fit", f"groups-{count}", study, ranks=count) for count in (1, CORES))
    same = np.array_equal(*(run.read("predictions/m.h5", "score") for run in (one, two)), equal_nan=True)
    print(
        f"16 jobs: {CORES} groups {one.seconds / two.seconds:.2f}x one rank (wanted 1.85x); {require(same, 'identical scores')}"
    )


def oversubscribed():
    models = "".join(f"[model.{name}]\n{keys}\n" for name, keys in MODELS.items())
    study = (
        f"cohort = {simulated('tiny', 5000, 'features = 10')}\n[time]\nscale = age\n{models}precision = fp32"
    )
    runs = [pansurv("fit", f"many-{count}", study, ranks=count) for count in (1, 16)]
    for name, limit in (("cox", 1e-9), ("mtl_cox", 1e-2), ("deepsurv", 1e-3)):
        gap = np.nanmax(np.abs(np.subtract(*(run.read(f"predictions/{name}.h5", "score") for run in runs))))
        print(f"16 ranks against 1, {name}: {require(gap < limit, f'scores within {gap:.0e}')}")


def bf16():
    study = f"cohort = {simulated('ukb-60k', 60_000, UKB)}\n[time]\nscale = age\n[evaluate]\nbootstrap = 0\n[model.m]\ntype = deepsurv\nlinear_path = no\n"
    c = {
        p: np.nanmean(pansurv("run", p, f"{study}precision = {p}").read("evaluation.h5", "m/c_index"))
        for p in ("fp32", "bf16")
    }
    print(
        f"mean C: fp32 {c['fp32']:.4f}, bf16 {c['bf16']:.4f}; {require(c['bf16'] > c['fp32'] - 0.002, 'within 0.002')}"
    )


def tenfold(what, small, large):
    for name, keys in MODELS.items():
        runs = [
            pansurv("fit", "tenfold", f"cohort = {path}\n[time]\nscale = age\n[model.m]\n{keys}")
            for path in (small, large)
        ]
        print(
            f"{what}, {name}: {runs[1].seconds / runs[0].seconds:.1f}x the time (wanted at most 12x): {describe(runs[1])}",
            flush=True,
        )


def participants():
    for times in ("days", "continuous"):
        keys = f"features = 100\ndiseases = 7\nmissing = 0\none_sex = 0\ntimes = {times}"
        tenfold(
            f"5,000,000 against 500,000, {times}",
            simulated("n", 500_000, keys),
            simulated("10n", 5_000_000, keys),
        )


def diseases():
    cohorts = (
        simulated(f"k-{count}", 50_000, f"features = 30\ndiseases = {count}\nmissing = 0")
        for count in (100, 1000)
    )
    tenfold("1,000 diseases against 100", *cohorts)


def small_study():
    tables = SCRATCH / "nafld"
    tables.mkdir(parents=True, exist_ok=True)
    export = 'library(survival); write.csv(nafld1, "nafld1.csv"); write.csv(nafld3, "nafld3.csv")'
    subprocess.run([Path(sys.executable).with_name("Rscript"), "-e", export], cwd=tables, check=True)
    study = (HERE.parents[1] / "input" / "nafld.ini").read_text().replace("= nafld", "= nafld/nafld")
    study = study[study.index("[participants]") :]
    cox = pansurv("run", "small", study[: study.index("[model.mtl_cox]")])
    print(
        f"NAFLD from its tables: cox {cox.seconds:.2f} s (wanted under 2 s); four models {pansurv('run', 'small', study).seconds:.2f} s"
    )


def full_deepsurv():
    study = f"cohort = {simulated('ukb', 500_000, UKB)}\n[time]\nscale = age\n[evaluate]\nbootstrap = 1000\n"
    run = pansurv(
        "run",
        "full",
        f"{study}[model.m]\ntype = deepsurv\nepochs = 20\npatience = 0\n{PUBLISHED['deepsurv']}",
    )
    print(
        f"full study, deepsurv and evaluation (wanted under 600 s and 6,000 MB): {describe(run)}; {run.timings}"
    )


def large_linear(name, cohort, keys):
    run = pansurv("fit", "full", f"cohort = {cohort}\n[time]\nscale = age\n[model.m]\n{keys}")
    print(f"{name}: {describe(run)}; {run.timings}")


def proteomics():
    return simulated("proteomics", 50_000, UKB.replace("1106", "3000"))


def full_cox():
    large_linear(
        "500,000 x 1,106 x 1,560, cox with ridge", simulated("ukb", 500_000, UKB), "type = cox\nridge = 1000"
    )


def full_mtl_cox():
    large_linear("500,000 x 1,106 x 1,560, mtl_cox", simulated("ukb", 500_000, UKB), "type = mtl_cox")


def proteomics_cox():
    large_linear("50,000 x 3,000 x 1,560, cox with ridge", proteomics(), "type = cox\nridge = 1000")


def proteomics_mtl_cox():
    large_linear("50,000 x 3,000 x 1,560, mtl_cox", proteomics(), "type = mtl_cox")


BENCHMARKS = [ranks, groups, oversubscribed, bf16, diseases, small_study]
FULL_SIZE = [participants, full_deepsurv, full_cox, full_mtl_cox, proteomics_cox, proteomics_mtl_cox]
