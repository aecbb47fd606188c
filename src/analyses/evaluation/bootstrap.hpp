#pragma once

#include <functional>

#include "metrics/resamples.hpp"
#include "parallel/communicator.hpp"

namespace pansurv {

/// A statistic in the sample itself, and then in each resample.
using Draws = std::vector<double>;

/// The resamples of one set of people. The ranks of a group share them out a block at a time; each draw is
/// computed whole by one rank, so that no result depends on their number.
class Bootstrap {
 public:
  /// `keys` identifies each person.
  Bootstrap(std::uint64_t seed, std::vector<std::uint64_t> keys, Index resamples);

  Index resamples() const { return resamples_; }
  static double bytes(Index people, Index resamples) {
    return static_cast<double>(people * blocks_of_draws(resamples) * lanes);
  }

  /// `compute` fills in `statistics` statistics for one block of draws. Collective.
  std::vector<Draws> run(const Communicator& group, Index statistics,
                         const std::function<void(DrawWeights, std::span<Lanes>)>& compute);

 private:
  std::uint64_t seed_;
  std::vector<std::uint64_t> keys_;
  Index resamples_;
  std::vector<std::vector<Copies>> kept_;  ///< by block; empty where the weights are drawn again each time
};

/// Kish's number of the clusters that people with these resampling keys make; infinite if nobody shares one.
double clusters_among(std::vector<std::uint64_t> keys);
/// What a resampled error must be multiplied by, if it comes from so few clusters that it is uncertain
/// itself. NaN for under two.
double widening_of_resamples(double clusters);

}  // namespace pansurv
