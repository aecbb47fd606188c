"""`deepsurv` and `fcnn` through the command line."""

import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from studies import people, read, run_study, study_of

SPLIT = "[split]\ncolumn = set\n[evaluate]\nbootstrap = 0\n[model.m]\n"


@pytest.mark.parametrize("keys", ["type = deepsurv\nbatch_norm = yes\ndropout = 0.2", "type = fcnn"])
def test_fp32_differs_between_rank_and_thread_counts_only_by_rounding(tmp_path, keys):
    study = (
        study_of(tmp_path, people())
        + f"[time]\nscale = age\n{SPLIT}{keys}\nprecision = fp32\nepochs = 4\npatience = 0"
    )
    outputs = [run_study(tmp_path, study, output=f"r{ranks}", ranks=ranks)[0] for ranks in (1, 2, 3)]
    threads = {"OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive"}
    outputs.append(run_study(tmp_path, study, output="threads", environment=threads)[0])
    first, *others = (read(output / "predictions" / "m.h5", "score") for output in outputs)
    assert first.std(0).min() > 0.01
    for scores in others:
        assert_allclose(scores, first, rtol=0, atol=1e-4)


def test_early_stopping_restores_the_best_weights(tmp_path):
    study = (
        study_of(tmp_path, people(features=40))
        + f"{SPLIT}type = deepsurv\nshrinkage = 0\nlearning_rate = 0.003\n"
    )
    stopped, _ = run_study(tmp_path, study + "patience = 3")
    losses = read(stopped / "models" / "m.h5", "history/validation_loss")
    best = losses.argmin() + 1
    assert len(losses) == best + 3 == len(read(stopped / "models" / "m.h5", "history/seconds"))
    exact, _ = run_study(tmp_path, study + f"patience = 0\nepochs = {best}", output="exact")
    assert np.array_equal(*(read(output / "predictions" / "m.h5", "score") for output in (stopped, exact)))


@pytest.mark.parametrize(
    ("name", "published"), [("metabric_IHC4_clinical_train_test", 0.643), ("support_train_test", 0.618)]
)
def test_deepsurv_reaches_the_published_concordance(tmp_path, public_data, name, published):
    """With the default settings; the inner split for early stopping comes from the training people."""
    with h5py.File(public_data / "deepsurv" / f"{name}.h5") as file:
        frame = pd.concat(
            pd.DataFrame(part["x"][()])
            .add_prefix("x")
            .assign(t0=part["t"][()], y0=part["e"][()], set=set_name)
            for set_name, part in file.items()
        )
    frame = frame.assign(id=range(len(frame)), end=frame.t0, age=50)
    output, _ = run_study(tmp_path, study_of(tmp_path, frame) + f"{SPLIT}type = deepsurv", command="run")
    assert read(output / "evaluation.h5", "m/c_index")[0] > published - 0.01
