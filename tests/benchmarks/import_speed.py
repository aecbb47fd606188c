"""The import of generated tables. A time is that of the whole command: start-up, the input checksums, and
cohort.h5 written and synced. The peers only read."""

import os
import shutil
import subprocess
import sys
import time

import bench
import numpy as np
import pandas as pd

PEOPLE = 500_000
REPEATS = 4
PEER_PYTHON = os.environ.get("PANSURV_PEER_PYTHON", sys.executable)
PUBLIC_DATA = os.environ.get("PANSURV_DATA", bench.HERE.parents[2] / "shared" / "data")


def write_wide(people, width):
    """Numbers with three decimals, of which 5% are missing."""
    random = np.random.default_rng(1)
    rows = [
        ",".join("" if random.random() < 0.05 else f"{x:.3f}" for x in random.normal(size=width))
        for _ in range(1009)
    ]
    bench.SCRATCH.mkdir(parents=True, exist_ok=True)
    with open(bench.SCRATCH / "wide.csv", "w") as file:
        file.write("id,end,died," + ",".join(f"x{j}" for j in range(width)) + "\n")
        file.writelines(f"{i},{1 + i % 5000},{i % 2},{rows[i % len(rows)]}\n" for i in range(people))
        file.flush()
        os.fsync(file.fileno())
    return bench.SCRATCH / "wide.csv"


def time_wide(table):
    study = f"[participants]\nfile = {table}\nend = end\ndied = died\n[features.all]\ncolumns = x*"
    run = bench.pansurv("import", "wide", study)
    shutil.rmtree(run.output)
    return table.stat().st_size / 1e6 / run.seconds, run


def read_by(reader, table):
    """The seconds and peak megabytes of a peer, without its start-up."""
    if reader == "fread":
        script = f"cat(system.time(data.table::fread('{table}', nThread={bench.CORES}))[[3]], sum(gc()[, 6]))"
        return tuple(map(float, subprocess.check_output(["Rscript", "-e", script]).split()))
    (seconds,), megabytes = bench.peer(
        "read_table.py", reader, table, threads=bench.CORES, python=PEER_PYTHON
    )
    return seconds, megabytes


def whole_script(action, table):
    """The same with Python's start-up, as pansurv's time has its own."""
    start = time.perf_counter()
    megabytes = read_by(action, table)[1]
    seconds = time.perf_counter() - start
    table.with_suffix(".arrow").unlink(missing_ok=True)
    return seconds, megabytes


def compare_reading(table, readers, wanted):
    ours = min((time_wide(table)[1] for _ in range(REPEATS)), key=lambda run: run.seconds)
    theirs = {reader: min(read_by(reader, table) for _ in range(REPEATS)) for reader in readers}
    best = min(theirs, key=theirs.get)
    others = ", ".join(f"{reader} {seconds:.2f} s" for reader, (seconds, _) in theirs.items())
    memory = (ours.megabytes, theirs[best][1])
    bench.compare(
        f"import of {table.name} against {best}", ours.seconds, theirs[best][0], "s", wanted, memory, others
    )


def import_table():
    """300,000 people by 300 features, which is 560 MB of text, plain and gzipped."""
    table = write_wide(300_000, 300)
    compare_reading(table, ["fread", "polars"], 1.5)
    subprocess.run(["gzip", "-1", "-f", table], check=True)
    compare_reading(table.with_suffix(".csv.gz"), ["polars"], 2)
    table.with_suffix(".csv.gz").unlink()


def import_parquet():
    """The same table as pyarrow writes it by default. It needs a pansurv that was built with Arrow."""
    table = write_wide(300_000, 300)
    bench.peer("read_table.py", "convert", table, python=PEER_PYTHON)
    table.unlink()
    table = table.with_suffix(".parquet")
    compare_reading(table, ["pyarrow"], 1)
    ours = min((time_wide(table)[1] for _ in range(REPEATS)), key=lambda run: run.seconds)
    for action in ("pyarrow", "store"):
        seconds, megabytes = min(whole_script(action, table) for _ in range(REPEATS))
        work = f"the same against a whole script of pyarrow's that {'stores' if action == 'store' else 'reads'} it"
        bench.compare(work, ours.seconds, seconds, "s", 1, (ours.megabytes, megabytes))
    table.unlink()


def import_10_gb():
    table = write_wide(PEOPLE, 3200)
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
FULL_SIZE = [import_parquet, import_diagnoses, import_10_gb]
