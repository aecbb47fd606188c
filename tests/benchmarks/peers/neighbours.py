"""KNNImputer on pansurv's donors. Prints its seconds for the first people, and the share of cells that differ."""

import sys
import time
from pathlib import Path

import h5py
import numpy as np
from sklearn.impute import KNNImputer

output, cohort, receivers = Path(sys.argv[1]), sys.argv[2], int(sys.argv[3])
with h5py.File(next((output / "work").glob("preprocess-*.h5"))) as work, h5py.File(cohort) as people:
    state = work["imputation"]
    donors = state["imputer/donors"][()].astype(float)
    profiles = (people["features/omics/values"][:receivers] - state["typical"][()]) / state["deviation"][()]
    gaps = np.isnan(profiles)
    # The first rank's first people lead the list of answers.
    ours = state["memo/value"][: gaps.sum()]

imputer = KNNImputer(n_neighbors=5).fit(donors)
start = time.perf_counter()
theirs = imputer.transform(profiles)[gaps]
print(time.perf_counter() - start, np.mean(abs(ours - theirs) > 1e-4))
