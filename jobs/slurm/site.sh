# shellcheck shell=bash
# Everything that depends on your cluster. Edit it, and `source` it in the shell where you call sbatch:
# jobs inherit that shell's settings.

# The libraries that pansurv was built with: the same modules, or the conda environment.
# module load gcc openmpi petsc hdf5
# conda activate pansurv

# export SBATCH_ACCOUNT=my_project
# export SBATCH_PARTITION=compute
export SBATCH_EXPORT=ALL

PANSURV_JOBS=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
export PANSURV_JOBS

# The program: the installed one on PATH, or else the one built in this checkout.
export PANSURV=${PANSURV:-$(command -v pansurv || echo "$PANSURV_JOBS/../../build/pansurv")}

# The report's script, likewise.
export PANSURV_REPORT=${PANSURV_REPORT:-$(command -v pansurv-report || echo "$PANSURV_JOBS/../../postprocess/report")}

# What starts the ranks: mpirun, or srun with the flavour that your MPI speaks (see `srun --mpi=list`).
export PANSURV_LAUNCHER=${PANSURV_LAUNCHER:-mpirun}
export SLURM_MPI_TYPE=${SLURM_MPI_TYPE:-pmix}

# How often requeue.sbatch may put a job back in the queue.
export PANSURV_REQUEUES=${PANSURV_REQUEUES:-20}
