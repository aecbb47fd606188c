"""scikit-survival's lasso paths. Prints their seconds, then the first outcome's last lambda and coefficients."""

import sys
import time

import numpy as np
from bench import dense
from sksurv.linear_model import CoxnetSurvivalAnalysis
from sksurv.util import Surv

features, _, exits, events = dense(sys.argv[1], np.load(sys.argv[2]))
features = features.astype(np.float64)
features = (features - features.mean(0)) / features.std(0)
seconds, fits = 0.0, []
for k in range(int(sys.argv[3])):
    at_risk = exits[:, k] > 0
    x, y = features[at_risk], Surv.from_arrays(events[at_risk, k], exits[at_risk, k])
    start = time.perf_counter()
    fits.append(CoxnetSurvivalAnalysis(l1_ratio=1.0, n_alphas=50, alpha_min_ratio=0.01).fit(x, y))
    seconds += time.perf_counter() - start
print(seconds, fits[0].alphas_[-1], *fits[0].coef_[:, -1])
