#pragma once

#include "survival/timeline.hpp"

namespace pansurv {

/// Who is at risk at each event time of each outcome. People are ordered once for all outcomes of a class;
/// event times are those of the whole cohort, and the same on every rank.
class RiskSets {
 public:
  /// This rank's people of one class of outcomes.
  struct Order {
    std::vector<int> by_exit;   ///< those ever at risk, ascending
    std::vector<int> by_entry;  ///< the same people; empty without delayed entry
    std::vector<int> absent;    ///< the rest
  };

  struct EventTime {
    Tick tick;
    int events;   ///< over all ranks, counted with their weights
    int exited;   ///< how many of by_exit have left before this time
    int entered;  ///< how many of by_entry have entered before this time
  };

  /// Someone whom the order does not describe for this outcome: at risk at event times first..last-1.
  struct Exception {
    int person;
    int first;
    int last;
    bool event;  ///< at the last of those times
  };

  struct OfOutcome {
    int exit_class = 0;
    Index events = 0;
    std::vector<EventTime> times;  ///< ascending
    std::vector<Exception> exceptions;
  };

  /// Collective. `weights` are frequencies: a person of weight 3 counts as three people, and one of weight 0
  /// as none. Without them everyone counts once.
  RiskSets(const Communicator& comm, const Timeline& timeline, Ties ties, std::vector<int> weights = {});

  const Communicator& comm() const { return comm_; }
  Ties ties() const { return ties_; }
  bool delayed_entry() const { return delayed_entry_; }
  Index people() const { return people_; }
  Index outcomes() const { return std::ssize(outcomes_); }
  bool weighted() const { return !weights_.empty(); }
  int weight(Index person) const { return weights_.empty() ? 1 : weights_[person]; }
  const OfOutcome& outcome(Index k) const { return outcomes_[k]; }
  const Order& order(Index k) const { return orders_[outcomes_[k].exit_class]; }

  /// Cuts a list of outcomes into panels: at most `widest` outcomes of one class, as the kernel takes them.
  /// A panel holds positions in the list.
  std::vector<std::vector<Index>> panels(std::span<const Index> outcomes, Index widest) const;

 private:
  void find_event_times(const Timeline& timeline);
  void place_class(const Timeline& timeline, int exit_class);

  Communicator comm_;
  Ties ties_;
  bool delayed_entry_;
  Index people_;
  std::vector<int> weights_;
  std::vector<Order> orders_;
  std::vector<OfOutcome> outcomes_;
};

}  // namespace pansurv
