#!/usr/bin/env bash
# Starts a private one-node Slurm on loopback, tests jobs/slurm on it with sbatch, and stops it again.
# Needs root and two cores, and takes some minutes. PANSURV names a program that is already built.
#
#   tests/slurm/run.sh [pytest options]
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/../../jobs/local/common.sh"

((EUID == 0)) || die "slurmd needs root: run this through sudo."
if [[ ${1:-} != --isolated ]]; then
  install_packages slurmctld slurmd slurm-client munge iproute2
  [[ -n ${PANSURV:-} ]] || "$root/jobs/local/setup.sh" --tests
  # A network of its own, with loopback alone: nothing can reach this Slurm, and it can reach no other.
  PANSURV=$(realpath "${PANSURV:-$build/pansurv}") exec unshare --net --uts "$0" --isolated "$@"
fi
shift
[[ $(ip -o address) == "" ]] || die "--isolated is for this script's own use."
ip link set lo up
# Slurm resolves no IPv4 address at all while 127.0.0.1 is the only one.
ip address add 127.0.0.2/8 dev lo
hostname localhost
# Open MPI leaves loopback out unless it is named.
export OMPI_MCA_oob_tcp_if_include=lo

cluster=$(mktemp -d)
chmod 755 "$cluster"
daemons=()
stop_cluster() {
  # Running jobs would outlive the daemons.
  timeout 10 scancel --me || true
  for _ in {1..40}; do
    [[ -n $(timeout 2 squeue --noheader) ]] || break
    sleep 1
  done
  kill "${daemons[@]}" || true
  wait
  rm -rf "$cluster"
}

export SLURM_CONF=$cluster/slurm.conf
mkdir "$cluster/state" "$cluster/spool"
cat >"$SLURM_CONF" <<CONF
ClusterName=pansurv
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$cluster/munge.socket,cred_expire=10
StateSaveLocation=$cluster/state
SlurmdSpoolDir=$cluster/spool
SlurmctldPidFile=$cluster/slurmctld.pid
SlurmdPidFile=$cluster/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=batch_sched_delay=0,sched_interval=2
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=4096
PartitionName=test Nodes=localhost Default=YES
CONF
trap stop_cluster EXIT

mungekey --create --keyfile="$cluster/munge.key"
munged --foreground --socket="$cluster/munge.socket" --key-file="$cluster/munge.key" \
  --pid-file="$cluster/munge.pid" --seed-file="$cluster/munge.seed" 2>"$cluster/munged.log" &
daemons+=($!)
wait_until() {
  for _ in {1..20}; do
    if "$@"; then return; fi
    sleep 1
  done
  die "Slurm did not start:" "$(tail -n 20 "$cluster"/*.log)"
}
wait_until test -S "$cluster/munge.socket"
slurmctld -D 2>"$cluster/slurmctld.log" &
daemons+=($!)
slurmd -D -N localhost 2>"$cluster/slurmd.log" &
daemons+=($!)
node_is_idle() { [[ $(timeout 2 sinfo --noheader --format=%t 2>/dev/null) == idle ]]; }
wait_until node_is_idle

cd "$root"
"$(python_with "${test_modules[@]}")" -m pytest tests/slurm/test_sbatch.py "$@"
