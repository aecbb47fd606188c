"""XGBoost with one matrix for all outcomes, if it can. Prints its seconds with a process for each core (one process's share,
with the other cores idle), its seconds with threads, and the first outcome's nodes."""

import sys
import time

import numpy as np
import xgboost
from bench import dense

objective, outcomes, cores = sys.argv[2], int(sys.argv[3]), int(sys.argv[4])
features, _, exits, events = dense(sys.argv[1])
SETTINGS = {
    "tree_method": "hist",
    "eta": 0.1,
    "max_depth": 3,
    "min_child_weight": 5,
    "lambda": 10,
    "max_delta_step": 2,
}


def grow(which, threads):
    start = time.perf_counter()
    data = xgboost.DMatrix(features, nthread=threads) if objective != "cox" else None
    boosters = []
    for k in which:
        if objective == "cox":
            # A matrix remembers the order of its first labels, so each outcome needs a new one.
            data = xgboost.DMatrix(
                features, np.where(events[:, k], exits[:, k], -exits[:, k]), nthread=threads
            )
            own = {"objective": "survival:cox", "base_score": 1}
        else:
            data.set_label(events[:, k])
            data.set_weight(exits[:, k] > 0)
            own = {"objective": "binary:logistic", "base_score": events[:, k].mean()}
        boosters.append(xgboost.train(SETTINGS | own | {"nthread": threads}, data, 100))
    return time.perf_counter() - start, sum(tree.count("\n") for tree in boosters[0].get_dump())


alone, nodes = grow(range(outcomes // cores), 1)
print(alone, grow(range(outcomes), cores)[0], nodes)
