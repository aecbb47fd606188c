#include "parallel/scheduler.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <optional>

#include "core/error.hpp"
#include "core/timing.hpp"
#include "parallel/progress.hpp"
#include "parallel/stop.hpp"

namespace pansurv {
namespace {

/// The memory that each rank can count on: its share of the node, or of what Slurm granted.
double memory_per_rank(const Communicator& world) {
  static const double bytes = [&] {
    const int neighbours = world.node().size();
    double share = static_cast<double>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)) / neighbours;
    const auto megabytes = [](const char* variable) {
      const char* value = std::getenv(variable);
      return value != nullptr ? std::strtod(value, nullptr) * 0x1p20 : 0;
    };
    for (const double granted :
         {megabytes("SLURM_MEM_PER_NODE") / neighbours, megabytes("SLURM_MEM_PER_CPU")}) {
      if (granted > 0) share = std::min(share, granted);
    }
    return -world.max_of(-share);
  }();
  return bytes;
}

/// A counter that any rank advances by one-sided access, so that no rank sits idle as a master.
class JobCounter {
 public:
  JobCounter(const Communicator& world, std::int64_t start) {
    std::int64_t* value = nullptr;
    MPI_Win_allocate(sizeof start, sizeof start, MPI_INFO_NULL, world.handle(), static_cast<void*>(&value),
                     &window_);
    *value = start;
    MPI_Barrier(world.handle());
  }

  std::int64_t advance(std::int64_t step) {
    std::int64_t before = 0;
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window_);
    MPI_Fetch_and_op(&step, &before, MPI_INT64_T, 0, 0, MPI_SUM, window_);
    MPI_Win_unlock(0, window_);
    return before;
  }

  /// Collective, and so not left to a destructor that one failing rank could run alone.
  void close() { MPI_Win_free(&window_); }

 private:
  MPI_Win window_ = MPI_WIN_NULL;
};

}  // namespace

int choose_groups(const Communicator& world, int requested, Index jobs, double bytes_per_job) {
  constexpr double modest_bytes = 0x1p30;
  const double budget = std::min(modest_bytes, memory_per_rank(world) / 2);
  const auto suits = [&](int groups) {
    if (world.size() % groups != 0 || groups > jobs) return false;
    if (requested > 0) return groups <= requested;
    const double busy = static_cast<double>(jobs) / static_cast<double>(round_up(jobs, groups));
    return busy >= 0.75 && bytes_per_job * groups / world.size() <= budget;
  };
  int groups = world.size();
  while (groups > 1 && !suits(groups)) --groups;
  return groups;
}

void run_jobs(const Communicator& world, int groups, Index jobs, const std::string& label,
              const std::function<void(const Communicator& group, Index job)>& work) {
  Progress progress(world, label, static_cast<double>(jobs));
  const auto run = [&](const Communicator& group, Index job) {
    if (stop_requested(group)) stop_at_checkpoint();
    const Index finished = job - groups + 1;
    progress.update(static_cast<double>(finished), fmt::format("{} of {} jobs done", finished, jobs));
    work(group, job);
  };
  if (groups == 1) {
    for (Index job = 0; job < jobs; ++job) run(world, job);
    return;
  }

  const int colour = world.rank() / (world.size() / groups);
  const Communicator group = world.split(colour);
  JobCounter counter(world, groups);
  std::optional<Error> failure;
  try {
    for (Index job = colour; job < jobs; group.broadcast(job)) {
      run(group, job);
      if (group.is_root()) job = counter.advance(1);
    }
  } catch (const Error& error) {
    if (!group.all_arrive()) throw;
    failure = error;
    if (group.is_root()) counter.advance(jobs);
  }
  {
    const Timed waiting(Activity::communication);
    counter.close();
  }
  // A real error comes before a stop, which would invite a pointless second run.
  for (const bool stops : {false, true}) {
    world.agree([&] {
      if (failure && (failure->status() == ExitStatus::stopped) == stops) throw Error(*failure);
    });
  }
}

}  // namespace pansurv
