"""One peer of the panel, on the cohort and the held-out people of a finished study.

It takes the peer's name, the study's folder and one of its models, and prints each outcome's C. As in pansurv, both people
of a pair are in the same fold. `pansurv` as the name gives the C of that model's own scores.
"""

import sys
from pathlib import Path

import h5py
import numpy as np
from bench import SCRATCH, dense, for_r, peer

library, output, model = sys.argv[1], Path(sys.argv[2]), sys.argv[3]
features, _, exits, events = dense(output / "cohort.h5")
folds, scores = np.full(len(exits), -1), np.zeros(exits.shape)
with h5py.File(output / "predictions" / f"{model}.h5") as stored:
    folds[stored["row"][()]] = stored["fold"][()]
    scores[stored["row"][()]] = stored["score"][()]
with h5py.File(output / "cohort.h5") as stored:
    categorical = np.concatenate([group["categorical"][()] for group in stored["features"].values()])
random = np.random.default_rng(0)


def terms() -> np.ndarray:
    """Standardised, with a term for each level but the first, and the mean and an indicator for gaps."""
    columns = []
    for values, has_levels in zip(features.T.astype(float), categorical, strict=True):
        gaps = np.isnan(values)
        levels = [values == level for level in np.unique(values[~gaps])[1:]] if has_levels else []
        columns += [gaps, *(levels or [np.where(gaps, np.nanmean(values), values)])]
    table = np.column_stack([column for column in columns if column.std() > 0]).astype(float)
    return (table - table.mean(0)) / table.std(0)


def with_validation(people: np.ndarray) -> list[np.ndarray]:
    return np.split(random.permutation(people), [len(people) * 85 // 100])


def expected_events(people: np.ndarray, k: int) -> np.ndarray:
    """Everyone's, by the Nelson-Aalen hazard of these people. As an offset, it makes a Poisson loss nearly Cox's."""
    leaves = np.sort(exits[people, k])
    times = np.sort(exits[people, k][events[people, k]])
    hazard = np.cumsum(1 / (len(leaves) - np.searchsorted(leaves, times)))
    return np.append(hazard[0] / 2, hazard)[np.searchsorted(times, exits[:, k], "right")]


def boosted(people: np.ndarray, held_out: np.ndarray, k: int) -> np.ndarray:
    """The better of depths 2 and 4 on the validation people, who also stop it."""
    people = people[exits[people, k] > 0]
    offsets, parts = np.log(expected_events(people, k)), with_validation(people)
    fits = []
    for depth in (2, 4):
        if library == "LightGBM":
            import lightgbm

            keys = {"objective": "poisson", "max_depth": depth, "lambda_l2": 10, "max_bin": 32, "verbose": -1}
            keys |= {"poisson_max_delta_step": 0.01, "min_data_in_leaf": 5, "num_threads": 1}
            train, judge = (lightgbm.Dataset(features[p], events[p, k], init_score=offsets[p]) for p in parts)
            stopping = [lightgbm.early_stopping(30, verbose=False)]
            fit = lightgbm.train(keys, train, 1000, valid_sets=[judge], callbacks=stopping)
            fits.append(
                (fit.best_score["valid_0"]["poisson"], fit.predict(features[held_out], raw_score=True))
            )
        else:
            import catboost

            train, judge = (
                catboost.Pool(features[p], 1.0 * events[p, k], baseline=offsets[p]) for p in parts
            )
            keys = {"loss_function": "Poisson", "depth": depth, "l2_leaf_reg": 10, "border_count": 32}
            keys |= {
                "iterations": 1000,
                "learning_rate": 0.1,
                "leaf_estimation_iterations": 1,
                "thread_count": 1,
            }
            fit = catboost.CatBoost(keys | {"verbose": False, "allow_writing_files": False})
            fit.fit(train, eval_set=judge, early_stopping_rounds=30)
            fits.append(
                (fit.best_score_["validation"]["Poisson"], fit.predict(features[held_out], "RawFormulaVal"))
            )
    return min(fits, key=lambda fit: fit[0])[1]


def networks(people: np.ndarray, held_out: np.ndarray) -> np.ndarray:
    """The mean of five networks for all the outcomes, each stopped by its own validation people."""
    import torch
    from torch import nn

    torch.manual_seed(0)
    x, leaves, cases = (torch.from_numpy(values).float() for values in (terms(), exits, events))

    def loss(network: nn.Module, rows: torch.Tensor) -> torch.Tensor:
        order = leaves[rows].argsort(0, descending=True)
        found = network(x[rows]).gather(0, order)
        return ((found.logcumsumexp(0) - found) * cases[rows].gather(0, order)).sum() / len(rows)

    found = []
    for _ in range(5):
        train, judge = map(torch.from_numpy, with_validation(people))
        layers = nn.Linear(x.shape[1], 128), nn.SiLU(), nn.Dropout(0.2), nn.Linear(128, exits.shape[1])
        network = nn.Sequential(*layers)
        optimiser = torch.optim.AdamW(network.parameters(), 3e-3, weight_decay=0.1, fused=True)
        history = []
        while len(history) < 100 and (not history or len(history) - np.argmin(history) <= 6):
            for rows in train[torch.randperm(len(train))].split(256):
                optimiser.zero_grad()
                loss(network.train(), rows).backward()
                optimiser.step()
            with torch.no_grad():
                history.append(loss(network.eval(), judge).item())
                if history[-1] == min(history):
                    best = network(x[held_out]).numpy()
        found.append(best)
    return np.mean(found, 0)


def concordance(k: int) -> float:
    wins = total = 0
    for fold in np.unique(folds[folds >= 0]):
        rows = (folds == fold) & (exits[:, k] > 0)
        found, leaves, cases = scores[rows, k], exits[rows, k], events[rows, k]
        when, own = leaves[cases, None], found[cases, None]
        pairs = (leaves > when) | (leaves == when) & ~cases
        wins += np.count_nonzero(pairs & (own > found)) + np.count_nonzero(pairs & (own >= found))
        total += 2 * np.count_nonzero(pairs)
    return wins / total


outcomes = range(exits.shape[1])
if library == "glmnet":
    peer("cv_glmnet.R", for_r("panel", terms(), folds, exits, events), len(outcomes), SCRATCH / "scores.bin")
    scores = np.fromfile(SCRATCH / "scores.bin").reshape(exits.shape, order="F")
elif library != "pansurv":
    for fold in np.unique(folds[folds >= 0]):
        others, held_out = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        if library == "PyTorch":
            scores[held_out] = networks(others, held_out)
        else:
            scores[held_out] = np.column_stack([boosted(others, held_out, k) for k in outcomes])
print(*map(concordance, outcomes))
