"""scikit-learn's faster solver, without standard errors. Prints its seconds, then the first outcome's coefficients."""

import sys
import time

import numpy as np
from bench import dense
from sklearn.linear_model import LogisticRegression

features, _, exits, events = dense(sys.argv[1])
features = features.astype(np.float64)
deviations = features.std(0)
features = (features - features.mean(0)) / deviations
results = []
for solver in ("lbfgs", "newton-cholesky"):
    seconds, fits = 0.0, []
    for k in range(int(sys.argv[2])):
        at_risk = exits[:, k] > 0
        x, y = features[at_risk], events[at_risk, k]
        start = time.perf_counter()
        fits.append(LogisticRegression(C=np.inf, solver=solver, tol=1e-8).fit(x, y))
        seconds += time.perf_counter() - start
    results.append([seconds, *(fits[0].coef_[0] / deviations)])
print(*min(results))
