"""The scripts of jobs/slurm, on the Slurm that run.sh starts."""

import os
import re
import signal
import subprocess
import time
from pathlib import Path

import h5py
import pytest
from conftest import MPI_ENVIRONMENT, PROGRAM, ROOT, run_pansurv
from same_results import assert_same_results

JOBS = ROOT / "jobs" / "slurm"
STUDY = Path(__file__).with_name("study.ini")
QUICK = ["--simulate.participants=2000", "--search.net.trials=2", "--model.net.epochs=3"]
both_launchers = pytest.mark.parametrize("launcher", ["mpirun", "srun"])


def output_of(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout.strip()


def wait_until(condition):
    deadline = time.monotonic() + 900
    while not condition():
        assert time.monotonic() < deadline, "the job hangs"
        time.sleep(0.1)


class Job:
    """Submitted as the manual says: source the site's file, then call sbatch."""

    def __init__(self, folder, launcher, options, script, *arguments, **settings):
        self.folder = folder
        submit = 'source "$0" && sbatch --parsable "$@"'
        self.id = output_of(
            *["bash", "-c", submit, JOBS / "site.sh", *options.split(), JOBS / script, *arguments],
            cwd=folder,
            env=os.environ | MPI_ENVIRONMENT | {"PANSURV_LAUNCHER": launcher} | settings,
        )

    def log(self):
        return "".join(path.read_text() for path in sorted(self.folder.glob("slurm-*.out")))

    def field(self, name):
        """One value for each task of an array."""
        return re.findall(rf"\b{name}=(\S+)", output_of("scontrol", "show", "job", self.id))

    def ended(self):
        return not output_of("squeue", "--noheader", "--jobs", self.id)

    def ranks(self):
        pids = re.findall(r"^\d+", output_of("scontrol", "listpids", self.id), re.MULTILINE)
        return [int(pid) for pid in pids if Path("/proc", pid, "exe").resolve() == PROGRAM.resolve()]

    def wait_for_work(self):
        wait_until(lambda: any(self.folder.glob("results/work/*.h5")) or self.ended())

    def assert_ends_with(self, *statuses):
        wait_until(self.ended)
        assert sorted(self.field("ExitCode")) == [f"{status}:0" for status in statuses], self.log()


def has_sigusr1_pending(pid):
    pending = re.search(r"ShdPnd:\s+(\w+)", Path(f"/proc/{pid}/status").read_text())[1]
    return int(pending, 16) >> (signal.SIGUSR1 - 1) & 1


def ranks_of(output):
    with h5py.File(output / "evaluation.h5") as file:
        return file.attrs["ranks"]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    output = tmp_path_factory.mktemp("unbroken")
    run_pansurv("run", STUDY, f"--output={output}", ranks=2)
    return output


@both_launchers
@pytest.mark.parametrize(
    ("script", "options", "ranks", "threads"),
    [
        ("one_node.sbatch", "--ntasks=2", 2, 1),
        ("one_node.sbatch", "--ntasks=1 --cpus-per-task=2", 1, 2),
        ("many_nodes.sbatch", "--nodes=1 --ntasks-per-node=2", 2, 1),
    ],
)
def test_a_study_gets_the_allocation(tmp_path, launcher, script, options, ranks, threads):
    Job(tmp_path, launcher, options, script, STUDY, "--output=results", *QUICK).assert_ends_with(0)
    assert ranks_of(tmp_path / "results") == ranks
    assert f"threads,count,{threads}," in (tmp_path / "results" / "tables" / "timings.csv").read_text()


@both_launchers
def test_an_array_runs_one_line_in_each_task(tmp_path, launcher):
    names = ["seed 1", "$(seed 2)"]
    lines = [f"'{STUDY}' --seed={i} '--output={name}' {' '.join(QUICK)}\n" for i, name in enumerate(names)]
    (tmp_path / "list.txt").write_text("".join(lines))
    job = Job(tmp_path, launcher, "--ntasks=2 --array=1-3", "array.sbatch", "list.txt")
    job.assert_ends_with(0, 0, 2)
    assert [ranks_of(tmp_path / name) for name in names] == [2, 2]
    assert "no study on line 3" in job.log()


@both_launchers
def test_the_time_limit_requeues_a_study_until_it_is_done(tmp_path, launcher, unbroken):
    # Slurm looks at the clock every 30 seconds, so the signal comes 15 to 45 seconds into each turn.
    options = "--ntasks=2 --time=1 --signal=B:USR1@15"
    arguments = [STUDY, "--output=results", "--sharing.min_count=0"]
    job = Job(tmp_path, launcher, options, "requeue.sbatch", *arguments)
    # Held still until then, the study outlasts its time however fast this machine is.
    job.wait_for_work()
    ranks = job.ranks()
    for pid in ranks:
        os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: all(map(has_sigusr1_pending, ranks)))
    for pid in ranks:
        os.kill(pid, signal.SIGCONT)
    job.assert_ends_with(0)
    assert job.log().count("stopped at a checkpoint") == int(job.field("Restarts")[0]) > 0, job.log()
    assert_same_results(tmp_path / "results", unbroken)


def test_requeueing_has_a_limit(tmp_path):
    arguments = [STUDY, "--output=results", "--parallel.wall_time=0.001s"]
    job = Job(tmp_path, "srun", "--ntasks=2", "requeue.sbatch", *arguments, PANSURV_REQUEUES="1")
    job.assert_ends_with(75)
    assert job.field("Restarts") == ["1"]


@both_launchers
def test_a_cancelled_job_stays_cancelled(tmp_path, launcher):
    job = Job(tmp_path, launcher, "--ntasks=2", "requeue.sbatch", STUDY, "--output=results")
    job.wait_for_work()
    output_of("scancel", job.id)
    wait_until(job.ended)
    assert (job.field("JobState"), job.field("Restarts")) == (["CANCELLED"], ["0"])


@both_launchers
def test_sigterm_to_the_script_stops_at_a_checkpoint(tmp_path, launcher):
    job = Job(tmp_path, launcher, "--ntasks=2", "requeue.sbatch", STUDY, "--output=results")
    job.wait_for_work()
    output_of("scancel", "--batch", "--signal=TERM", job.id)
    job.assert_ends_with(75)
    assert job.field("Restarts") == ["0"]


@both_launchers
def test_a_killed_rank_ends_the_job(tmp_path, launcher):
    job = Job(tmp_path, launcher, "--ntasks=2", "requeue.sbatch", STUDY, "--output=results")
    job.wait_for_work()
    os.kill(job.ranks()[-1], signal.SIGKILL)
    wait_until(job.ended)
    assert (job.field("JobState"), job.field("Restarts")) == (["FAILED"], ["0"])


def test_the_report_follows_its_study(tmp_path):
    study = Job(
        tmp_path,
        "mpirun",
        "--ntasks=2 --mem-per-cpu=200M",
        "one_node.sbatch",
        STUDY,
        *QUICK,
        "--output=results",
    )
    options = f"--dependency=afterok:{study.id} --cpus-per-task=2 --mem-per-cpu=400M"
    Job(tmp_path, "mpirun", options, "report.sbatch", "results").assert_ends_with(0)
    assert (tmp_path / "results" / "report.html").exists() and (
        tmp_path / "results/figures/training.svg"
    ).exists()
