"""Times `pansurv import` on generated tables, and data.table::fread on the same file.

    import_speed.py make FOLDER [--gigabytes 1] [--diagnoses 20000000 --map phecode_icd10.csv]
    import_speed.py time FOLDER wide|diagnoses [--ranks 2] [--fread]

The time is that of the whole command: start-up, input checksums, and cohort.h5 written and synced.
"""

import argparse
import csv
import os
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np

PROGRAM = Path(__file__).resolve().parents[2] / "build" / "pansurv"
PEOPLE = 500_000
WIDE = "[participants]\nfile = wide.csv\nend = end\ndied = died\n[features.all]\ncolumns = x*\n"
DIAGNOSES = """[participants]
file = people.csv
baseline = visit
end_date = 2023-01-01
[events.hospital]
file = diagnoses.csv
code = code
date = date
vocabulary = icd10
[phecodes]
map = {map}
"""


def make_wide(folder: Path, gigabytes: float) -> None:
    """Half a million people, with numbers of about six digits and 5% missing."""
    random = np.random.default_rng(1)
    width = int(gigabytes * 1e9 / PEOPLE / 7.1)
    rows = [
        ",".join("" if random.random() < 0.05 else f"{x:.4f}" for x in random.normal(size=width))
        for _ in range(1009)
    ]
    with open(folder / "wide.csv", "w") as file:
        file.write("id,end,died," + ",".join(f"x{j}" for j in range(width)) + "\n")
        file.writelines(f"{i},{1 + i % 5000},{i % 2},{rows[i % len(rows)]}\n" for i in range(PEOPLE))
    (folder / "wide.ini").write_text(WIDE)


def make_diagnoses(folder: Path, rows: int, phecode_map: Path) -> None:
    """People and codes in random order, which is the slowest."""
    random = np.random.default_rng(1)
    with open(phecode_map, errors="replace") as source:
        codes = [row["ICD10"].replace(".", "") for row in csv.DictReader(source)]
    dates = [str(day) for day in np.arange("1997-01-01", "2023-01-01", dtype="datetime64[D]")]
    (folder / "people.csv").write_text("id,visit\n" + "".join(f"{i},2008-06-01\n" for i in range(PEOPLE)))
    with open(folder / "diagnoses.csv", "w") as file:
        file.write("id,code,date\n")
        for done in range(0, rows, 10**6):
            draws = random.integers([PEOPLE, len(codes), len(dates)], size=(min(10**6, rows - done), 3))
            file.writelines(f"{i},{codes[c]},{dates[d]}\n" for i, c, d in draws.tolist())
    (folder / "diagnoses.ini").write_text(DIAGNOSES.format(map=phecode_map.resolve()))


def time_import(folder: Path, name: str, ranks: int, fread: bool) -> None:
    table = folder / f"{name}.csv"
    megabytes = table.stat().st_size / 1e6
    shutil.rmtree(folder / "results", ignore_errors=True)
    start = time.perf_counter()
    process = subprocess.Popen(["mpirun", "-n", str(ranks), PROGRAM, "import", folder / f"{name}.ini"])
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status != 0:
        raise SystemExit("the import failed")
    print(f"pansurv: {megabytes:.0f} MB in {seconds:.1f} s, {megabytes / seconds:.0f} MB/s")
    print(f"largest rank: {usage.ru_maxrss / 1e3:.0f} MB; user CPU time {usage.ru_utime:.1f} s")
    if fread:
        script = f"cat(system.time(data.table::fread(commandArgs(TRUE), nThread={ranks}))[[3]])"
        seconds = float(subprocess.check_output(["Rscript", "-e", script, table]))
        print(f"fread, reading only: {seconds:.1f} s, {megabytes / seconds:.0f} MB/s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=["make", "time"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("table", nargs="?", default="wide", choices=["wide", "diagnoses"])
    parser.add_argument("--gigabytes", type=float, default=1)
    parser.add_argument("--diagnoses", type=int, default=20_000_000)
    parser.add_argument("--map", type=Path, help="a phecode map with the column ICD10")
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--fread", action="store_true")
    options = parser.parse_args()
    if options.action == "time":
        time_import(options.folder, options.table, options.ranks, options.fread)
        return
    options.folder.mkdir(parents=True, exist_ok=True)
    make_wide(options.folder, options.gigabytes)
    if options.map:
        make_diagnoses(options.folder, options.diagnoses, options.map)


if __name__ == "__main__":
    main()
