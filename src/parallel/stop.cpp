#include "parallel/stop.hpp"

#include <atomic>
#include <csignal>

#include "core/error.hpp"
#include "core/timing.hpp"

namespace pansurv {
namespace {

std::atomic<bool> signalled{false};
double deadline_seconds = infinity;

}  // namespace

void stop_on_signals() {
  struct sigaction action {};
  action.sa_handler = [](int) { signalled = true; };
  action.sa_flags = SA_RESTART;
  sigaction(SIGUSR1, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
}

void stop_after(double seconds) { deadline_seconds = seconds; }

bool stop_requested(const Communicator& comm) {
  // Without RDMA, the job counter answers only while its rank is inside MPI; a group of one rank never is.
  int pending = 0;
  MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &pending, MPI_STATUS_IGNORE);
  return comm.any(signalled || seconds_elapsed() > deadline_seconds);
}

void stop_at_checkpoint() {
  throw Error(ExitStatus::stopped, "stopped at a checkpoint; run the same command again to go on");
}

}  // namespace pansurv
