"""METHOD HORIZON FILE...: the mean seconds for one disease and resample, then each file's estimate."""

import sys
import time

import numpy as np
from sklearn.metrics import roc_auc_score
from sksurv.metrics import brier_score, concordance_index_ipcw, cumulative_dynamic_auc
from sksurv.util import Surv

horizon = float(sys.argv[2])
METHODS = {
    "uno": lambda y, score, risk: concordance_index_ipcw(y, y, score, tau=y["time"].max(), tied_tol=0)[0],
    "auc": lambda y, score, risk: roc_auc_score(y["event"], score),
    "brier": lambda y, score, risk: brier_score(y, y, 1 - risk, horizon)[1][0],
    "auc_at_horizon": lambda y, score, risk: cumulative_dynamic_auc(y, y, risk, horizon, tied_tol=0)[0][0],
}

method = METHODS[sys.argv[1]]
seconds, estimates = [], []
for path in sys.argv[3:]:
    stored = np.fromfile(path)
    _, exits, events, score, _, _, risk = stored[2:].reshape(int(stored[1]), -1)
    y = Surv.from_arrays(events > 0, exits)
    estimates.append(method(y, score, risk))
    start = time.perf_counter()
    drawn = np.random.default_rng(1).integers(len(y), size=len(y))
    method(y[drawn], score[drawn], risk[drawn])
    seconds.append(time.perf_counter() - start)
print(np.mean(seconds), *estimates)
