"""Writing and opening the report of 1,560 diseases. It needs the system's Python with selenium, and chromium."""

import subprocess
import time

from bench import CORES, HERE, pansurv, peer

STUDY = """
[simulate]
participants = 40000
features = 100
diseases = 1559
missing = 0
rarest = 0.002
commonest = 0.06
pathways = 21
[split]
fractions = 0.5 0.1 0.4
[model.cox]
type = cox
ridge = 10
standard_errors = no
[model.deepsurv]
type = deepsurv
epochs = 8
[evaluate]
horizons = 10
personal = yes
reference = cox
bootstrap = 16
[explain]
models = deepsurv
people = 200
references = 8
"""


def report():
    output = pansurv("run", "report", STUDY).output
    start = time.perf_counter()
    subprocess.run([HERE.parents[1] / "postprocess" / "report", output, f"--jobs={CORES}"], check=True)
    seconds = time.perf_counter() - start
    page = output / "report.html"
    (opening, search, view), _ = peer("browser.py", page, python="/usr/bin/python3")
    print(
        f"report: written in {seconds:.1f} s, {page.stat().st_size / 1e6:.1f} MB; opens in {opening:.0f} ms, "
        f"a search takes {search:.0f} ms and a disease's view {view:.0f} ms"
    )


FULL_SIZE = [report]
