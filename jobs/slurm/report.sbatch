#!/bin/bash
# The report of a finished study. As a job of its own, it holds none of the study's nodes:
#
#   study=$(sbatch --parsable requeue.sbatch study.ini)
#   sbatch --dependency=afterok:$study report.sbatch OUTPUT [options of the report]
#
#SBATCH --job-name=pansurv-report
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=4
#SBATCH --mem-per-cpu=2G
#SBATCH --time=00:30:00
#SBATCH --kill-on-invalid-dep=yes

exec "${PANSURV_REPORT:?source jobs/slurm/site.sh before calling sbatch}" --jobs "${SLURM_CPUS_PER_TASK:-1}" "$@"
