"""A GPU that is too small. A stand-in for `pansurv-cuda.so` plays it, so that these tests need no GPU."""

import shutil
import subprocess

import conftest
import pytest
from studies import run_study

STAND_IN = """
#include <stdexcept>
#include "gpu/device.hpp"
using namespace pansurv;
[[noreturn]] static void work() { throw std::runtime_error("work has begun"); }
struct SmallGpu : Device {
  std::string name() const override { return "stand-in"; }
  std::string identity() const override { return "the only one"; }
  double free_bytes() override { return 0.3e9; }
  void* allocate(Index) override { work(); }
  void release(void*) noexcept override {}
  void clear(void*, Index) override { work(); }
  void copy(void*, const void*, Index) override { work(); }
  void wait() override { work(); }
  void multiply(const Factor&, const Factor&, float*) override { work(); }
  void beside(const std::function<void()>&) override { work(); }
  void join() override { work(); }
  std::function<void()> record(const std::function<void()>&) override { work(); }
  void launch(const std::type_info&, const void*, std::size_t, Index) override { work(); }
};
extern "C" Device* pansurv_open_gpu(int, int) { return new SmallGpu; }
"""
STUDY = """
[parallel]
gpu = yes
[simulate]
participants = 600
features = 130
diseases = 2
rarest = 0.1
commonest = 0.3
lives = yes
[model.first]
type = cox
features = labs
[model.m]
"""


@pytest.fixture(scope="module")
def program_with_stand_in(tmp_path_factory):
    if not shutil.which("c++"):
        pytest.skip("no C++ compiler")
    folder = tmp_path_factory.mktemp("program")
    for program in (conftest.PROGRAM, *conftest.PROGRAM.parent.glob("pansurv-x86*")):
        shutil.copy(program, folder)
    compiler = ["c++", "-std=c++20", "-shared", "-fPIC", f"-I{conftest.ROOT / 'src'}", "-xc++", "-"]
    subprocess.run([*compiler, "-o", folder / "pansurv-cuda.so"], input=STAND_IN, text=True, check=True)
    return folder / conftest.PROGRAM.name


@pytest.fixture(autouse=True)
def small_gpu(monkeypatch, program_with_stand_in):
    monkeypatch.setattr(conftest, "PROGRAM", program_with_stand_in)


@pytest.mark.parametrize(
    ("keys", "command", "ranks"),
    [
        ("type = cox\nridge = 1", "fit", 1),
        ("type = cox\nridge = 1", "check", 1),
        ("type = lasso_cox", "fit", 2),
        ("type = mtl_cox", "fit", 3),
        ("type = auto\nmembers = network", "fit", 3),
        ("type = auto\nmembers = linear", "fit", 1),
        ("type = auto\nmembers = additive", "fit", 1),
        ("type = deepsurv", "fit", 1),
        ("type = fcnn", "fit", 1),
        ("type = vae", "fit", 1),
    ],
)
def test_a_model_is_refused_before_any_is_fitted(tmp_path, keys, command, ranks):
    output, done = run_study(tmp_path, STUDY + keys, command=command, ranks=ranks, status=2)
    assert done.stderr.count("pansurv: error") == 1
    assert "model m: the fit needs" in done.stderr and "(stand-in) that has 0.3 GB free" in done.stderr
    assert not (output / "models/first.h5").exists()


@pytest.mark.parametrize("keys", ["type = cox", "type = lasso_cox\nfeatures = labs"])
def test_a_model_that_stays_on_the_cpu_is_not_refused(tmp_path, keys):
    output, _ = run_study(tmp_path, STUDY + keys)
    assert (output / "models/m.h5").exists()
