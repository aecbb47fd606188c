#pragma once

#include <cstdint>
#include <vector>

#include "parallel/communicator.hpp"

namespace pansurv {

/// This rank's part of one minibatch.
struct Batch {
  const Communicator* comm = nullptr;
  std::vector<int> people;          ///< numbered within this rank
  std::vector<std::uint32_t> keys;  ///< random, for each of them in this epoch; dropout starts from it
  Index size = 0;                   ///< over all ranks

  Index rows() const { return std::ssize(people); }
};

/// Deals the training people into minibatches that are the same on any number of ranks.
///
/// People are cut into runs as long as the epoch has steps, and each run gives one person, at random, to each
/// step. A rank that holds consecutive people then has an equal part of every batch, and never waits.
class Batches {
 public:
  /// This rank holds the people `mine`, out of `people`.
  Batches(const Communicator& comm, Index people, Range mine, Index batch_size, std::uint64_t seed);

  Index steps() const { return steps_; }
  /// No batch has more rows on this rank. bf16 products take rows in pairs.
  Index capacity() const { return round_up(std::max<Index>(1, runs_.size()), 2); }
  /// Collective.
  std::vector<Batch> deal(int epoch) const;

 private:
  const Communicator* comm_;
  Range mine_;
  std::uint64_t seed_;
  Index steps_;
  Range runs_;
};

}  // namespace pansurv
