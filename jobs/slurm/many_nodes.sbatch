#!/bin/bash
# A study on several whole nodes. The study and its output must be on a file system that they all share.
# NEVER RUN ON A REAL MULTI-NODE CLUSTER: it is tested on a one-node Slurm only.
#
#   sbatch [--nodes=N --ntasks-per-node=CORES] many_nodes.sbatch study.ini [--section.key=value ...]
#
#SBATCH --job-name=pansurv
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=32
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=12:00:00
#SBATCH --signal=B:USR1@600

source "${PANSURV_JOBS:?source jobs/slurm/site.sh before calling sbatch}/launch.sh"
run_study "$@"
