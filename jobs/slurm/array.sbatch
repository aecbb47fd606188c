#!/bin/bash
# Many studies side by side. Task N runs line N of a list: a study file and its overrides, with shell-style
# quotes. Each line needs an output folder of its own:
#
#   study.ini --seed=1 --output=seed-1
#   study.ini --seed=2 --output=seed-2
#
#   sbatch --array=1-2 array.sbatch list.txt
#
#SBATCH --job-name=pansurv
#SBATCH --nodes=1
#SBATCH --ntasks=16
#SBATCH --mem-per-cpu=2G
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@300

source "${PANSURV_JOBS:?source jobs/slurm/site.sh before calling sbatch}/launch.sh"
list=${1:?name the list of studies}
line=$(awk -v task="${SLURM_ARRAY_TASK_ID:?give sbatch an --array}" 'NR == task' <"$list")
# xargs splits the words and honours their quotes, but unlike eval it runs nothing that they contain.
if ! words=$(xargs -r printf '%s\n' <<<"$line") || [[ -z $words ]]; then
  echo "$list: no study on line $SLURM_ARRAY_TASK_ID; lines count from 1, and quotes must be closed" >&2
  exit 2
fi
mapfile -t arguments <<<"$words"
run_study "${arguments[@]}"
