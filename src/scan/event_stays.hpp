#pragma once

#include <span>
#include <vector>

#include "cohort/time_options.hpp"
#include "core/arrays.hpp"
#include "survival/subjects.hpp"

namespace pansurv {

/// Someone at risk for the events first..last-1 of one outcome, which are in the order of time. Tied events
/// have a place each.
struct EventStay {
  int person;
  int first;
  unsigned last : 31;
  unsigned is_case : 1;  ///< whether their event is among the last tied ones
};

/// Sums over the risk sets of one outcome's events, of two values at a time, with Efron's rule for ties.
class EventSums {
 public:
  /// The compiler's own vector. GCC builds an Eigen::Array2d through memory, which stalls these short loops.
  using Pair [[gnu::vector_size(16)]] = double;

  /// `times` are those of the events, ascending.
  EventSums(const std::vector<Tick>& times, Ties ties);

  int events() const { return static_cast<int>(share_gone_.size()); }
  /// After sum() or accumulate(). The pairs of consecutive events are consecutive in memory.
  const Pair& at(int event) const { return sums_[event + 1]; }

  /// Sums value(n) for each event over the stays n that are in its risk set.
  template <class Value>
  void sum(std::span<const EventStay> stays, Value value) {
    // Going back in time, someone joins the sum at their last event and leaves it before their first.
    sums_.assign(events() + 1, Pair{});
    cases_.clear();
    Pair* const sums = sums_.data();
    for (Index n = 0; n < std::ssize(stays); ++n) {
      const int first = stays[n].first, last = stays[n].last;
      // A reference to n itself would keep the counter out of a register.
      if (stays[n].is_case != 0) cases_.push_back(Index{n});
      const Pair added = value(n);
      sums[last] += added;
      if (first > 0) sums[first] -= added;
    }
    Pair running{};
    for (int s = events(); s > 0; --s) sums[s] = running += sums[s];
    for (const Index n : cases_) {
      for (int s = stays[n].last; share_gone_[s - 1] > 0; --s) sums[s] -= share_gone_[s - 1] * value(n);
    }
  }

  /// The transpose of sum(): prepares over() to sum value(event) over the events of any stay.
  template <class Value>
  void accumulate(Value value) {
    sums_.resize(events() + 1);
    Pair* const sums = sums_.data();
    Pair running = sums[0] = Pair{};
    for (int s = 0; s < events(); ++s) sums[s + 1] = running += value(s);
  }
  Pair over(const EventStay& stay) const {
    Pair total = sums_[stay.last] - sums_[stay.first];
    for (int s = stay.last; stay.is_case != 0 && share_gone_[s - 1] > 0; --s)
      total -= share_gone_[s - 1] * (sums_[s] - sums_[s - 1]);
    return total;
  }

 private:
  std::vector<double> share_gone_;  ///< [event] of its tied events
  std::vector<Pair> sums_;
  std::vector<Index> cases_;
};

}  // namespace pansurv
