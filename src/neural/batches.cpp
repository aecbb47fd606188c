#include "neural/batches.hpp"

#include <numeric>

#include "core/random.hpp"

namespace pansurv {

Batches::Batches(const Communicator& comm, Index people, Range mine, Index batch_size, std::uint64_t seed)
    : comm_(&comm),
      mine_(mine),
      seed_(seed),
      steps_(std::max<Index>(1, divide_up(people, batch_size))),
      runs_{mine.begin / steps_, divide_up(mine.end, steps_)} {}

std::vector<Batch> Batches::deal(int epoch) const {
  std::vector<Batch> batches(steps_);
  std::vector<Index> sizes(steps_);
  std::vector<Index> step_of(steps_);
  for (Index run = runs_.begin; run < runs_.end; ++run) {
    Random random(seed_, Purpose::batches, run, epoch);
    std::iota(step_of.begin(), step_of.end(), 0);
    random.shuffle(step_of);
    for (Index place = 0; place < steps_; ++place) {
      const Index person = run * steps_ + place;
      const auto key = static_cast<std::uint32_t>(random.bits());
      if (person < mine_.begin || person >= mine_.end) continue;
      batches[step_of[place]].people.push_back(static_cast<int>(person - mine_.begin));
      batches[step_of[place]].keys.push_back(key);
      ++sizes[step_of[place]];
    }
  }
  comm_->sum(sizes);
  for (Index step = 0; step < steps_; ++step) {
    batches[step].comm = comm_;
    batches[step].size = sizes[step];
  }
  return batches;
}

}  // namespace pansurv
