#pragma once

#include <array>
#include <cstdint>

namespace pansurv {

/// What a random number is for. The values are part of every result, so they never change.
enum class Purpose : std::uint32_t {
  split = 1,
  inner_split = 2,
  simulation = 3,
  initial_weights = 4,
  batches = 5,
  dropout = 6,
  resample = 7,
  refit_resample = 8,
  search = 9,
  replicate = 10,
  preprocessing = 11,
  cross_fit = 12,
  attribution = 13,
  hidden_cells = 14,
  discovery = 15,
};

/// A counter-based (Philox) stream, keyed by what it is for and never by rank or order of arrival.
/// `subject` is typically a participant or a job, and `occasion` an epoch or a resample.
class Random {
 public:
  Random(std::uint64_t seed, Purpose purpose, std::uint64_t subject, std::uint64_t occasion = 0);

  std::uint64_t bits();
  /// In the open interval (0, 1).
  double uniform() { return (static_cast<double>(bits() >> 12) + 0.5) * 0x1p-52; }
  /// In 0..n-1.
  std::int64_t below(std::int64_t n) { return static_cast<std::int64_t>(uniform() * static_cast<double>(n)); }
  double normal();

  /// std::shuffle differs between standard libraries; this does not.
  template <class Values>
  void shuffle(Values& values) {
    for (auto i = static_cast<std::int64_t>(values.size()); i > 1; --i) {
      std::swap(values[i - 1], values[below(i)]);
    }
  }

 private:
  std::array<std::uint64_t, 2> key_;
  std::array<std::uint64_t, 4> counter_;
  std::array<std::uint64_t, 4> block_{};
  int used_ = 4;
};

}  // namespace pansurv
