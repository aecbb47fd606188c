"""Time-varying Cox fits, and the scan of all pairs of diseases, beside R's agreg.fit.

R gets its episodes ready-made, fits a part of the work on one core, and is credited with the same pace for all of
it, perfectly spread. pansurv's time includes cutting follow-up into episodes.
"""

from pathlib import Path

import h5py
import numpy as np
from bench import CORES, SCRATCH, compare, for_r, pansurv, peer, require, simulated
from numpy.typing import NDArray

Array = NDArray[np.float64]
YEAR = 365.25
# Larger than any span of days, so that person * SPAN + day orders records by person and then by day.
SPAN = 2.0**16
VISITS = "features = 10\ndiseases = 9\nmissing = 0\nrarest = 0.02\none_sex = 0\nlives = yes\nmeasurements = 5\nyears = 21"
LIVES = "features = 10\ndiseases = 1560\npathways = 16\nrarest = 0.0002\ncommonest = 0.024\nlives = yes\nmeasurements = 0"


def records_of(cohort: h5py.File, group: str, variable: int, lag: float) -> tuple[Array, Array]:
    """Each record's key, which orders them, and its value."""
    dated = cohort[f"dated/{group}"]
    people = np.repeat(np.arange(len(cohort["id"])), np.diff(dated["first"][()]))
    own = dated["variable"][()] == variable
    keys = people[own] * SPAN + dated["day"][()][own] + lag
    return keys, dated["value"][()][own] if "value" in dated else np.ones(len(keys))


def episodes_for_r(
    name: str, path: Path, outcome: int, fixed: int, varying: list[tuple[str, int]], lag: float = 0
) -> Path:
    """What tmerge would make of the first `fixed` clinical columns and some dated variables."""
    if (SCRATCH / f"{name}.bin").exists() and (
        SCRATCH / f"{name}.bin"
    ).stat().st_mtime > path.stat().st_mtime:
        return SCRATCH / f"{name}.bin"
    with h5py.File(path) as cohort:
        exits = np.nan_to_num(cohort["participants/exit"][:, cohort["outcomes/class"][outcome]])
        own = cohort["records/outcome"][()] == outcome
        cases = np.repeat(np.arange(len(exits)), np.diff(cohort["records/first"][()]))[own]
        exits[cases] = np.nan_to_num(cohort["records/time"][()][own])
        events = np.zeros(len(exits))
        events[cases] = cohort["records/status"][()][own] == 0
        baseline = cohort["features/clinical/values"][:, :fixed]
        series = [records_of(cohort, group, variable, lag) for group, variable in varying]
    keys = np.unique(np.concatenate([np.arange(len(exits)) * SPAN, *(keys for keys, _ in series)]))
    people = np.rint(keys / SPAN).astype(int)
    starts = keys - people * SPAN
    kept = (starts >= 0) & (starts < exits[people])
    keys, people, starts = keys[kept], people[kept], starts[kept]
    is_last = np.r_[people[1:] != people[:-1], True]
    columns = []
    for known, values in series:
        latest = np.searchsorted(known, keys, side="right") - 1
        columns.append(np.where((latest >= 0) & (np.rint(known[latest] / SPAN) == people), values[latest], 0))
    stops = np.where(is_last, exits[people], np.roll(starts, -1))
    return for_r(name, baseline[people], *columns, starts, stops, is_last * events[people])


def visits() -> tuple[Path, Path]:
    """The cohort, and R's table for its first disease, which leaves out that disease's own history."""
    cohort = simulated("visits", 500_000, VISITS)
    varying = [("history", v) for v in range(1, 9)] + [("labs", v) for v in range(5)]
    return cohort, episodes_for_r("visits", cohort, 0, 10, varying)


def time_varying_cox() -> None:
    cohort, table = visits()
    study = f"cohort = {cohort}\n[split]\nfractions = 1 0 0\n[model.m]\ntype = cox\noutcomes = disease_*\n"
    run = pansurv("fit", "time_varying_cox", study + "time_varying = history labs")
    (seconds, *found), memory = peer("episodes.R", table)
    ours = np.concatenate(
        [run.read("models/m.h5", name)[:, 0] for name in ("coefficients", "standard_errors")]
    )
    gap = np.abs(ours[np.isfinite(ours)] - found).max()
    agreement = require(gap < 1e-6, f"coefficients and their errors within {gap:.0e}")
    agreement += f"; {np.fromfile(table, count=1)[0]:,.0f} episodes for the first disease"
    compare(
        "time-varying cox against agreg.fit",
        run.seconds,
        seconds * 9 / CORES,
        "s",
        20,
        (run.megabytes, memory),
        agreement,
    )


def multimorbidity_map() -> None:
    """R fits four pairs, from the one with the most exposed events to one with few."""
    cohort = simulated("lives", 500_000, LIVES)
    study = f"cohort = {cohort}\n[scan.map]\nfeatures = history\noutcomes = disease_*\nadjust = age male\n"
    run = pansurv("run", "multimorbidity_map", study + "time_varying = history\nlag = 1")
    ours = np.array(
        [run.read("scans/map.h5", f"adjusted/{name}") for name in ("coefficient", "standard_error")]
    )
    exposed = np.where(np.isfinite(ours[0]), run.read("scans/map.h5", "exposed_events"), 0)
    order = np.argsort(-exposed, axis=None)
    seconds, gaps = [], []
    for cause, outcome in zip(
        *np.unravel_index(order[[0, 1000, 10_000, 100_000]], exposed.shape), strict=True
    ):
        table = episodes_for_r(f"pair_{cause}_{outcome}", cohort, outcome, 2, [("history", cause)], YEAR)
        (spent, *found), memory = peer("episodes.R", table)
        seconds.append(spent)
        gaps.append(np.abs(ours[:, cause, outcome] - np.reshape(found, (2, 3))[:, 2]).max() / found[-1])
    gap = np.max(gaps)  # Python's own max would pass over a NaN.
    agreement = require(gap < 0.01, f"coefficients and their errors within {gap:.0e} standard errors")
    whole = np.mean(seconds) * exposed.size / CORES
    compare(
        "all pairs against agreg.fit's adjusted fits",
        run.seconds,
        whole,
        "s",
        50,
        (run.megabytes, memory),
        agreement,
    )


BENCHMARKS = [time_varying_cox]
FULL_SIZE = [multimorbidity_map]
