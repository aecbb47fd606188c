"""The import of generated tables. A time is that of the whole command: start-up, the input checksums, and
cohort.h5 written and synced. fread only reads."""

import os
import shutil
import subprocess

import bench
import numpy as np
import pandas as pd

PEOPLE = 500_000
PUBLIC_DATA = os.environ.get("PANSURV_DATA", bench.HERE.parents[2] / "shared" / "data")


def write_wide(gigabytes):
    """Numbers with four decimals, of which 5% are missing."""
    random = np.random.default_rng(1)
    width = int(gigabytes * 1e9 / PEOPLE / 7.1)
    rows = [
        ",".join("" if random.random() < 0.05 else f"{x:.4f}" for x in random.normal(size=width))
        for _ in range(1009)
    ]
    bench.SCRATCH.mkdir(parents=True, exist_ok=True)
    with open(bench.SCRATCH / "wide.csv", "w") as file:
        file.write("id,end,died," + ",".join(f"x{j}" for j in range(width)) + "\n")
        file.writelines(f"{i},{1 + i % 5000},{i % 2},{rows[i % len(rows)]}\n" for i in range(PEOPLE))
        file.flush()
        os.fsync(file.fileno())
    return bench.SCRATCH / "wide.csv"


def time_wide(table):
    study = f"[participants]\nfile = {table}\nend = end\ndied = died\n[features.all]\ncolumns = x*"
    run = bench.pansurv("import", "wide", study)
    shutil.rmtree(run.output)
    return table.stat().st_size / 1e6 / run.seconds, run


def import_table():
    table = write_wide(1)
    speed, run = time_wide(table)
    script = f"cat(system.time(data.table::fread('{table}', nThread={bench.CORES}))[[3]], sum(gc()[, 6]))"
    seconds, megabytes = map(float, subprocess.check_output(["Rscript", "-e", script]).split())
    theirs = table.stat().st_size / 1e6 / seconds
    bench.compare(
        "import of a 1 GB table against fread", speed, theirs, "MB/s", 0.5, (run.megabytes, megabytes)
    )
    table.unlink()


def import_10_gb():
    table = write_wide(10)
    speed, run = time_wide(table)
    print(f"import of a 10 GB table: {run.seconds:.0f} s, {speed:.0f} MB/s; peak {run.megabytes:,.0f} MB")
    table.unlink()


def import_diagnoses():
    """20 million rows to phecodes, with people and codes in random order, which is the slowest."""
    random = np.random.default_rng(1)
    phecode_map = f"{PUBLIC_DATA}/phecode12_b/phecode_icd10.csv"
    codes = pd.read_csv(phecode_map, encoding="latin1").ICD10.str.replace(".", "", regex=False).tolist()
    dates = [str(day) for day in np.arange("1997-01-01", "2023-01-01", dtype="datetime64[D]")]
    bench.SCRATCH.mkdir(parents=True, exist_ok=True)
    (bench.SCRATCH / "people.csv").write_text(
        "id,visit\n" + "".join(f"{i},2008-06-01\n" for i in range(PEOPLE))
    )
    with open(bench.SCRATCH / "diagnoses.csv", "w") as file:
        file.write("id,code,date\n")
        for _ in range(20):
            draws = random.integers([PEOPLE, len(codes), len(dates)], size=(10**6, 3))
            file.writelines(f"{i},{codes[c]},{dates[d]}\n" for i, c, d in draws.tolist())
    study = (
        "[participants]\nfile = people.csv\nbaseline = visit\nend_date = 2023-01-01\n"
        "[events.hospital]\nfile = diagnoses.csv\ncode = code\ndate = date\nvocabulary = icd10\n"
        f"[phecodes]\nmap = {phecode_map}"
    )
    run = bench.pansurv("import", "diagnoses", study)
    phecodes = len(run.read("cohort.h5", "outcomes/name"))
    print(f"20 million diagnoses to {phecodes} phecodes: {run.seconds:.1f} s; peak {run.megabytes:,.0f} MB")
    (bench.SCRATCH / "diagnoses.csv").unlink()


BENCHMARKS = [import_table]
FULL_SIZE = [import_diagnoses, import_10_gb]
