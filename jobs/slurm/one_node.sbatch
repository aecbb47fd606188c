#!/bin/bash
# A study on one node. It stops at a checkpoint five minutes before the limit; submit it again to go on.
#
#   sbatch [--ntasks=R] one_node.sbatch study.ini [--section.key=value ...]
#
#SBATCH --job-name=pansurv
#SBATCH --nodes=1
#SBATCH --ntasks=16
#SBATCH --mem-per-cpu=2G
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@300

source "${PANSURV_JOBS:?source jobs/slurm/site.sh before calling sbatch}/launch.sh"
run_study "$@"
