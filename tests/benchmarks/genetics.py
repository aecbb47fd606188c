"""Polygenic scores beside `plink2 --score`, on the same files and cores. Both times are of the whole command."""

import os
import subprocess
import sys
import time

import bench
import numpy as np
import pandas as pd

PEOPLE = 100_000
REPEATS = 2
FOLDER = bench.SCRATCH / "genetics"
# Debian's plink2 would get the slow reference BLAS. The peers' environment has a tuned one.
TUNED_BLAS = {"LD_PRELOAD": f"{sys.prefix}/lib/libblas.so.3"}
SOURCES = {
    "calls.bed": "--bfile calls",
    "calls.pgen": "--pfile calls",
    "dosages.pgen": "--pfile dosages",
    "dosages.bgen": "--bgen dosages.bgen ref-last --sample dosages.sample",
}


def plink2(arguments):
    """Returns the seconds and the peak megabytes."""
    command = ["plink2", "--threads", str(bench.CORES), "--memory", "4000", *arguments.split()]
    start = time.perf_counter()
    process = subprocess.Popen(
        command, cwd=FOLDER, env=bench.ENVIRONMENT | TUNED_BLAS, stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise RuntimeError(f"plink2 {arguments} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1e3


def write_genotypes():
    FOLDER.mkdir(parents=True, exist_ok=True)
    if (FOLDER / "people.csv").exists():
        return
    plink2(f"--dummy {PEOPLE} 20000 0.01 acgt --seed 1 --make-pgen --freq --out calls")
    plink2("--pfile calls --make-bed --out calls")
    plink2(f"--dummy {PEOPLE} 4000 0.01 acgt dosage-freq=0.3 --seed 1 --make-pgen --freq --out dosages")
    plink2("--pfile dosages --export bgen-1.2 bits=8 --out dosages")
    (FOLDER / "people.csv").write_text("id,end,died\n" + "".join(f"per{i},9,1\n" for i in range(PEOPLE)))


def time_scores(file, scores):
    frequencies = file.split(".")[0] + ".afreq"
    variants = pd.read_csv(FOLDER / frequencies, sep="\t")
    rows = pd.DataFrame({"rsID": variants.ID, "effect_allele": variants.ALT})
    weights = pd.DataFrame(np.random.default_rng(1).normal(size=(len(rows), scores)).round(6))
    rows.join(weights).to_csv(FOLDER / "weights.txt", sep="\t", index=False)
    for k in weights:
        rows.assign(effect_weight=weights[k]).to_csv(FOLDER / f"score{k}.txt", sep="\t", index=False)
    arguments = (
        f"{SOURCES[file]} --read-freq {frequencies} --score weights.txt 1 2 header cols=scoresums "
        f"--score-col-nums 3{f'-{scores + 2}' * (scores > 1)} --out peer"
    )
    study = (
        "[participants]\nfile = genetics/people.csv\nend = end\ndied = died\n[features.scores]\n"
        f"genotypes = genetics/{file}\nfrequencies = genetics/{frequencies}\nambiguous = keep\n"
        f"scores = {' '.join(f'genetics/score{k}.txt' for k in weights)}"
    )
    seconds, megabytes = min(plink2(arguments) for _ in range(REPEATS))
    run = min((bench.pansurv("import", "scores", study) for _ in range(REPEATS)), key=lambda run: run.seconds)
    theirs = pd.read_csv(FOLDER / "peer.sscore", sep="\t").filter(like="SCORE").to_numpy()
    difference = np.abs(run.read("cohort.h5", "features/scores/values") - theirs).max()
    bench.compare(
        f"{scores} scores of {len(rows):,} variants in {file} against plink2",
        run.seconds,
        seconds,
        "s",
        1 if scores == 1 else 2,
        (run.megabytes, megabytes),
        bench.require(difference < 0.01, f"largest difference {difference:.1g}"),
    )


def polygenic_scores():
    write_genotypes()
    for file in SOURCES:
        for scores in (1, 50):
            time_scores(file, scores)


BENCHMARKS = [polygenic_scores]
