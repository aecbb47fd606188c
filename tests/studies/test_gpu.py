"""`[parallel] gpu = yes`. All but the first tests need a CUDA build and a GPU, and skip without them."""

import re
import shutil
import signal
import subprocess

import numpy as np
import pandas as pd
import pytest
from conftest import PROGRAM
from numpy.testing import assert_allclose
from studies import people, read, run_study, study_of, table
from test_faults import Run

ON_GPU = "[parallel]\ngpu = yes\n"
ON_CPU = "--parallel.gpu=no"
NETWORK = "precision = fp32\nepochs = 4\npatience = 0\nbatch = 16\nhidden = 12 9\ndropout = 0.1\n"
MODELS = {
    "surv": f"type = deepsurv\n{NETWORK}",
    "labels": f"type = fcnn\n{NETWORK}branch = 5\nhead = 4\nclass_weights = balanced\n",
    "apart": f"type = fcnn\n{NETWORK}separate = disease\nreplicates = 2\n",
    "coded": f"type = vae\n{NETWORK}latent = 3\nactivation = elu\n",
}


def study_with(folder, models, frame=None):
    sections = "".join(f"[model.{name}]\n{keys}" for name, keys in models.items())
    frame = people() if frame is None else frame
    return f"{study_of(folder, frame)}[time]\nscale = age\n[split]\ncolumn = set\n{sections}{ON_GPU}"


def scores(output, model):
    return read(output / "predictions" / f"{model}.h5", "score")


def epochs_until_stopped(folder, on_gpu):
    """Starts the folder's study and stops it in mid-training. Returns the seconds of each epoch so far."""
    with Run(folder / "study.ini", folder / "results", f"--parallel.gpu={on_gpu}") as run:
        run.wait_for_work("m")
        run.send(signal.SIGUSR1, run.ranks())
        run.finish(75)
    (checkpoint,) = run.output.glob("work/m.*.h5")
    return read(checkpoint, "0/history/seconds")


@pytest.fixture(scope="module")
def gpu(tmp_path_factory):
    folder = tmp_path_factory.mktemp("probe")
    try:
        run_study(folder, study_with(folder, {"m": "type = cox\n"}), command="check")
    except AssertionError as error:
        if "has no GPU" not in str(error):
            raise
        pytest.skip("no GPU: " + str(error).split("has no GPU: ")[1].split(";")[0])


@pytest.mark.parametrize("ranks", [1, 3])
def test_an_absent_gpu_is_one_error_before_any_work(tmp_path, ranks):
    study = study_with(tmp_path, MODELS)
    output, done = run_study(tmp_path, study, ranks=ranks, status=2, environment={"CUDA_VISIBLE_DEVICES": ""})
    assert done.stderr.count("pansurv: error") == 1 and "has no GPU" in done.stderr and ON_CPU in done.stderr
    assert not output.exists()


def test_the_program_links_to_no_cuda_library():
    linked = subprocess.run(["ldd", PROGRAM], capture_output=True, text=True, check=True).stdout
    assert "libmpi" in linked and not re.search(r"libcu(da|blas)", linked)


def test_networks_train_as_on_the_cpu_on_any_rank_count(tmp_path, gpu):
    study = study_with(tmp_path, MODELS)
    on_cpu, _ = run_study(tmp_path, study, ON_CPU, output="cpu")
    on_gpu, _ = run_study(tmp_path, study, output="gpu")
    shared, _ = run_study(tmp_path, study, "--parallel.groups=1", output="shared", ranks=3)
    grouped, _ = run_study(tmp_path, study, "--parallel.groups=2", output="grouped", ranks=2)
    for model in MODELS:
        assert read(on_cpu / "models" / f"{model}.h5", "processor") == "CPU"
        assert scores(on_cpu, model).std() > 0.02
        for output in (on_gpu, shared, grouped):
            assert read(output / "models" / f"{model}.h5", "processor") != "CPU"
            assert_allclose(scores(output, model), scores(on_cpu, model), atol=2e-4)


def test_a_run_repeats_exactly_and_its_models_score_without_a_gpu(tmp_path, gpu):
    study = study_with(tmp_path, {"m": "type = deepsurv\nepochs = 5\nbatch = 16\nbatch_norm = yes\n"})
    first, second = (run_study(tmp_path, study, output=name)[0] for name in ("first", "second"))
    assert read(first / "models/m.h5", "precision") == "bf16"
    assert (scores(first, "m") == scores(second, "m")).all()
    shutil.rmtree(second / "predictions")
    run_study(tmp_path, study, ON_CPU, output="second", environment={"CUDA_VISIBLE_DEVICES": ""})
    assert read(second / "models/m.h5", "processor") != "CPU"
    assert (scores(first, "m") == scores(second, "m")).all()


@pytest.mark.parametrize(("first", "then"), [("yes", "no"), ("no", "yes"), ("yes", "yes")])
def test_a_checkpoint_resumes_on_either_processor(tmp_path, gpu, first, then):
    model = (
        "type = deepsurv\nprecision = fp32\nepochs = 200\npatience = 0\nhidden = 8\nlearning_rate = 0.0005\n"
    )
    study = study_with(tmp_path, {"m": model}) + "checkpoint_minutes = 0\n"
    unbroken, _ = run_study(tmp_path, study, output="unbroken")
    before = epochs_until_stopped(tmp_path, first)
    output, _ = run_study(tmp_path, study, f"--parallel.gpu={then}")
    assert (
        len(before) < 200 and (read(output / "models/m.h5", "history/seconds")[: len(before)] == before).all()
    )
    assert_allclose(scores(output, "m"), scores(unbroken, "m"), rtol=0, atol=0 if first == then else 2e-4)


@pytest.mark.parametrize(("first", "then"), [("yes", "no"), ("no", "yes")])
def test_a_network_on_sparse_terms_starts_again_on_the_other_processor(tmp_path, gpu, first, then):
    frame = people()
    frame = frame.join(
        pd.DataFrame(np.random.default_rng(2).random((600, 240)) < 0.03, dtype=int).add_prefix("xr")
    )
    keys = "type = deepsurv\nprecision = fp32\nepochs = 200\npatience = 0\nhidden = 8\nlinear_path = no\n"
    study = study_with(tmp_path, {"m": keys}, frame) + "checkpoint_minutes = 0\n"
    unbroken, _ = run_study(tmp_path, study, f"--parallel.gpu={then}", output="unbroken")
    assert len(epochs_until_stopped(tmp_path, first)) < 200
    output, _ = run_study(tmp_path, study, f"--parallel.gpu={then}")
    assert (scores(output, "m") == scores(unbroken, "m")).all()


def test_linear_cox_models_agree_with_the_cpu(tmp_path, gpu):
    study = "[simulate]\nparticipants = 3000\nfeatures = 150\ndiseases = 5\nrarest = 0.05\n"
    models = {"ridge": "type = cox\nridge = 100", "lasso": "type = lasso_cox", "joint": "type = mtl_cox"}
    study += "".join(f"[model.{name}]\n{keys}\n" for name, keys in models.items()) + ON_GPU + "groups = 1\n"
    on_cpu, _ = run_study(tmp_path, study, ON_CPU, output="cpu")
    for ranks in (1, 3):
        on_gpu, _ = run_study(tmp_path, study, output=f"gpu{ranks}", ranks=ranks)
        for model in models:
            found, expected = (
                read(output / "models" / f"{model}.h5", "coefficients") for output in (on_gpu, on_cpu)
            )
            assert np.abs(expected).max() > 0.05 and (found != expected).any()
            assert_allclose(found, expected, rtol=0, atol=1e-3)


def test_too_small_a_gpu_is_refused_before_the_first_fit(tmp_path, gpu):
    huge = f"type = fcnn\nbatch = 30000\nhidden = {'16384 1 ' * 100}\n"
    study = study_with(tmp_path, {"first": "type = cox\n", "huge": huge}, people(n=30_000))
    for command, ranks in (("check", 1), ("fit", 3)):
        output, done = run_study(tmp_path, study, command=command, ranks=ranks, status=2)
        assert done.stderr.count("pansurv: error") == 1 and "model huge: the fit needs" in done.stderr
        assert not (output / "models/first.h5").exists()


def test_a_search_goes_on_after_a_trial_diverges(tmp_path, gpu):
    model = "type = deepsurv\nepochs = 2\nactivation = identity\nhidden = 8 8 8\n"
    study = study_with(tmp_path, {"m": model}) + "groups = 1\n[search.m]\nlearning_rate = 0.01 | 1e30\n"
    output, _ = run_study(tmp_path, study, ranks=2)
    assert np.isfinite(scores(output, "m")).all() and "diverged" in table(output, "search_trials").to_string()
