# shellcheck shell=bash disable=SC2034
# Sourced by the sbatch scripts.

# Set when Slurm is ending the job: scancel, pre-emption, or the time limit itself.
terminated=false

# Runs `pansurv run` with these arguments on the whole allocation, and returns its status.
run_study() {
  local threads=${SLURM_CPUS_PER_TASK:-1} launcher pid status interrupted=true
  case $PANSURV_LAUNCHER in
    # --wait ends the others when one rank dies. --kill-on-bad-exit would also kill ranks that are leaving
    # with status 75, and hide that status.
    srun) launcher=(srun --cpus-per-task="$threads" --kill-on-bad-exit=0 --wait=60) ;;
    mpirun)
      launcher=(mpirun -n "$SLURM_NTASKS")
      # Open MPI would bind all of a rank's threads to one core.
      ((threads == 1)) || launcher+=(--bind-to none)
      ;;
    *)
      echo "PANSURV_LAUNCHER is '$PANSURV_LAUNCHER'; set it to mpirun or srun in site.sh" >&2
      return 2
      ;;
  esac

  # In the background, because bash runs no trap until a foreground command has ended.
  OMP_NUM_THREADS=$threads "${launcher[@]}" "$PANSURV" run "$@" &
  pid=$!
  # Both launchers hand SIGUSR1 on to the ranks. On SIGTERM they would kill them.
  trap 'interrupted=true; kill -USR1 $pid' USR1
  trap 'interrupted=true; terminated=true; kill -USR1 $pid' TERM
  while $interrupted; do
    interrupted=false
    wait $pid
    status=$?
  done
  trap '' USR1
  trap - TERM
  return $status
}
