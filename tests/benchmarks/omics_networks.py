"""CardiOmicScore's and MOVE's networks beside PyTorch."""

import numpy as np
from bench import CORES, SCRATCH, compare, pansurv, peer, require, simulated

PLAIN_ADAM = "step_sizes = weight\nshrinkage = 0\nweight_decay = 0\naveraging = 0\nbatch = 1024\nepochs = 3\npatience = 0"
METNET = (
    "type = fcnn\nhidden = 512 256 128\nbranch = 128 64 32\nhead = 64 32\ndropout = 0.1\nbranch_dropout = 0.5\n"
    "head_dropout = 0.5\nactivation = elu\nbatch_norm = yes\nclass_weights = balanced\ntask_weights = rarity"
)


def against_pytorch(name, wanted, cohort, keys, *arguments):
    run = pansurv(
        "fit", name, f"cohort = {cohort}\n[split]\nfractions = 0.95 0.05 0\n[model.m]\n{keys}\n{PLAIN_ADAM}"
    )
    rate = run.read("models/m.h5", "training/participants") / run.read("models/m.h5", "history/seconds").min()
    (theirs,), memory = peer("omics.py", name, *arguments, threads=CORES)
    losses = run.read("models/m.h5", "history/validation_loss")
    agreement = require(np.isfinite(losses).all() and losses[-1] < losses[0], "falling losses")
    compare(name, rate, theirs, "rows/s", wanted, (run.megabytes, memory), agreement)


def metnet():
    cohort = simulated("metabolites", 40_000, "features = 168\ndiseases = 5\nmissing = 0\nrarest = 0.02")
    against_pytorch("metnet", 1.5, cohort, METNET)


def vae():
    """MOVE's width, with 1% of the genotypes missing. Rows per second do not depend on the number of people."""
    people, genotypes, numbers = 4300, 7089, 3188
    random = np.random.default_rng(1)
    SCRATCH.mkdir(parents=True, exist_ok=True)
    stem = SCRATCH / "move"
    calls = random.choice(np.arange(4, dtype=np.uint8), (genotypes, people // 4, 4), p=[0.1, 0.01, 0.4, 0.49])
    stem.with_suffix(".bed").write_bytes(b"\x6c\x1b\x01" + (calls @ np.uint8([1, 4, 16, 64])).tobytes())
    stem.with_suffix(".bim").write_text("".join(f"1 rs{j} 0 {j + 1} A G\n" for j in range(genotypes)))
    stem.with_suffix(".fam").write_text("".join(f"{i} {i} 0 0 0 -9\n" for i in range(1, people + 1)))
    values = random.integers(0, 50, (people, numbers)) + random.integers(0, 50, (people, 1))
    columns = np.column_stack([np.arange(1, people + 1), np.full(people, 99), np.arange(people) % 2, values])
    header = "id,end,died," + ",".join(f"x{j}" for j in range(numbers))
    np.savetxt(stem.with_suffix(".csv"), columns, "%d", ",", header=header, comments="")
    study = (
        "[participants]\nfile = move.csv\nid = id\nend = end\ndied = died\n"
        "[features.numbers]\ncolumns = x*\n[features.genes]\ngenotypes = move.bed"
    )
    cohort = pansurv("import", "move-cohort", study).output / "cohort.h5"
    against_pytorch("vae", 3, cohort, "type = vae\nlearning_rate = 0.0001", genotypes, numbers)


def full_vae():
    cohort = simulated(
        "move-full", 400_000, "genotypes = snps=7089\nnumbers = omics=3186\nmissing = 0.01\ndiseases = 2"
    )
    run = pansurv(
        "fit",
        "full",
        f"cohort = {cohort}\n[split]\nfractions = 0.98 0.01 0.01\n[model.m]\ntype = vae\nepochs = 1",
    )
    (epoch,) = run.read("models/m.h5", "history/seconds")
    print(
        f"vae, 400,000 x (7,089 genotypes + 3,188 numbers): {run.seconds:.0f} s with one epoch of {epoch:.0f} s; {run.megabytes:,.0f} MB"
    )


BENCHMARKS = [metnet, vae]
FULL_SIZE = [full_vae]
