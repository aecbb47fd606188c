"""LightGBM, XGBoost or CatBoost on one thread, with a model for each outcome and features that are binned once.

It takes a library, a finished study with a model called `trees`, and optionally a stride over the outcomes. It prints the
seconds of fitting, and then each outcome's C among that model's held-out people. `sampled` is LightGBM on all cases and
eight controls for each. "LightGBM forest" and "XGBoost forest" are random forests with the defaults of ours.
"""

import sys
import time
from pathlib import Path

import h5py
import numpy as np
from bench import dense

library, output = sys.argv[1], Path(sys.argv[2])
stride = int(sys.argv[3]) if len(sys.argv) > 3 else 1
features, _, exits, events = dense(output / "cohort.h5")
with h5py.File(output / "predictions" / "trees.h5") as stored:
    test = stored["row"][()]
with h5py.File(output / "models" / "trees.h5") as stored:
    trained_on = int(stored["training/participants"][()])
random = np.random.default_rng(0)
train, validation = map(
    np.sort, np.split(random.permutation(np.setdiff1d(range(len(exits)), test)), [trained_on])
)
LIGHTGBM = {
    "objective": "binary",
    "learning_rate": 0.1,
    "max_depth": 3,
    "num_leaves": 8,
    "lambda_l2": 10,
    "min_data_in_leaf": 5,
    "min_sum_hessian_in_leaf": 0.5,
    "max_bin": 32,
    "num_threads": 1,
    "force_row_wise": True,
    "verbose": -1,
}
XGBOOST = {
    "objective": "binary:logistic",
    "tree_method": "hist",
    "eta": 0.1,
    "max_depth": 3,
    "lambda": 10,
    "min_child_weight": 0.5,
    "max_bin": 32,
    "nthread": 1,
}
TRIED = features.shape[1] ** -0.5
LIGHTGBM_FOREST = LIGHTGBM | {
    "objective": "regression",
    "boosting": "rf",
    "max_depth": 12,
    "num_leaves": 4096,
    "lambda_l2": 0,
    "bagging_fraction": 0.632,
    "bagging_freq": 1,
    "feature_fraction_bynode": TRIED,
}
XGBOOST_FOREST = XGBOOST | {
    "objective": "reg:squarederror",
    "num_parallel_tree": 100,
    "eta": 1,
    "max_depth": 12,
    "lambda": 0,
    "subsample": 0.632,
    "colsample_bynode": TRIED,
}


def concordance(scores: np.ndarray, leaves: np.ndarray, cases: np.ndarray) -> float:
    when, own = leaves[cases, None], scores[cases, None]
    pairs = (leaves > when) | (leaves == when) & ~cases
    wins = np.count_nonzero(pairs & (own > scores)) + np.count_nonzero(pairs & (own >= scores))
    return wins / 2 / np.count_nonzero(pairs)


if library == "CatBoost":
    import catboost
elif "XGBoost" in library:
    import xgboost
else:
    import lightgbm

start = time.perf_counter()
models = {}
if "XGBoost" in library:
    binned, judge = (xgboost.DMatrix(features[rows], nthread=1) for rows in (train, validation))
elif library != "CatBoost":
    binned = lightgbm.Dataset(features[train], params=LIGHTGBM).construct()
    judge = lightgbm.Dataset(features[validation], reference=binned, params=LIGHTGBM).construct()
for k in range(0, exits.shape[1], stride):
    labels, weights = events[:, k].astype(np.float32), (exits[:, k] > 0).astype(np.float32)
    if library == "CatBoost":
        # A quantised pool cannot change its labels.
        pools = [
            catboost.Pool(features[rows], labels[rows], weight=weights[rows]) for rows in (train, validation)
        ]
        models[k] = catboost.CatBoostClassifier(
            1000,
            0.1,
            depth=3,
            l2_leaf_reg=10,
            border_count=32,
            thread_count=1,
            verbose=False,
            allow_writing_files=False,
        ).fit(pools[0], eval_set=pools[1], early_stopping_rounds=30)
        continue
    # A forest's leaf must expect five events.
    share_ill = np.average(labels[train], weights=weights[train])
    if "XGBoost" in library:
        for part, own in ((binned, train), (judge, validation)):
            part.set_info(label=labels[own], weight=weights[own])
        if "forest" in library:
            models[k] = xgboost.train(
                XGBOOST_FOREST | {"base_score": share_ill, "min_child_weight": 5 / share_ill}, binned, 1
            )
            continue
        booster = xgboost.train(
            XGBOOST | {"base_score": share_ill},
            binned,
            1000,
            evals=[(judge, "validation")],
            early_stopping_rounds=30,
            verbose_eval=False,
        )
        models[k] = booster[: booster.best_iteration + 1]
        continue
    data, rows = binned, train
    if library == "sampled":
        share = min(1.0, max(2000, 8 * labels[train].sum()) / len(train))
        kept = np.flatnonzero((weights[train] > 0) & (events[train, k] | (random.random(len(train)) < share)))
        data, rows = binned.subset(kept.tolist()).construct(), train[kept]
        weights[train] /= np.where(events[train, k], 1, share)
    for part, own in ((data, rows), (judge, validation)):
        part.set_label(labels[own]).set_field("weight", weights[own])
    if "forest" in library:
        models[k] = lightgbm.train(LIGHTGBM_FOREST | {"min_sum_hessian_in_leaf": 5 / share_ill}, data, 100)
        continue
    stopping = [lightgbm.early_stopping(30, verbose=False)]
    models[k] = lightgbm.train(LIGHTGBM, data, 1000, valid_sets=[judge], callbacks=stopping)
seconds = time.perf_counter() - start

raw = {"prediction_type": "RawFormulaVal"} if library == "CatBoost" else {"num_threads": 1}
held_out = features[test]
if "XGBoost" in library:
    held_out, raw = xgboost.DMatrix(held_out, nthread=1), {}
print(
    seconds,
    *(concordance(m.predict(held_out, **raw), exits[test, k], events[test, k]) for k, m in models.items()),
)
