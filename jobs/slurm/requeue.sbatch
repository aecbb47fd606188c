#!/bin/bash
# A study that may outlast the time limit. Ten minutes before it, the run stops at a checkpoint and the job
# goes back in the queue, until the study is done.
#
#   sbatch [--nodes=N --ntasks=R] requeue.sbatch study.ini [--section.key=value ...]
#
#SBATCH --job-name=pansurv
#SBATCH --ntasks=32
#SBATCH --mem-per-cpu=2G
#SBATCH --time=12:00:00
#SBATCH --signal=B:USR1@600
#SBATCH --requeue
#SBATCH --open-mode=append

source "${PANSURV_JOBS:?source jobs/slurm/site.sh before calling sbatch}/launch.sh"
run_study "$@"
status=$?
# A job that someone cancelled must stay cancelled.
if ((status == 75)) && ! ${terminated:?}; then
  if ((${SLURM_RESTART_COUNT:-0} < PANSURV_REQUEUES)); then
    echo "Requeueing job $SLURM_JOB_ID"
    scontrol requeue "$SLURM_JOB_ID"
  else
    echo "Not done after $PANSURV_REQUEUES requeues (PANSURV_REQUEUES); submit the job again to go on" >&2
  fi
fi
exit $status
