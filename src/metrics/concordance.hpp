#pragma once

#include <array>
#include <span>
#include <vector>

#include "metrics/resamples.hpp"
#include "survival/ordering.hpp"
#include "survival/subjects.hpp"

namespace pansurv {

/// Each event is compared with everyone at risk at its time who has no event at that time.
struct PairCounts {
  double concordant = 0;  ///< the event has the higher score
  double discordant = 0;
  double tied = 0;

  PairCounts& operator+=(const PairCounts& other) {
    concordant += other.concordant;
    discordant += other.discordant;
    tied += other.tied;
    return *this;
  }
  /// NaN without comparable pairs.
  double c_index() const { return (concordant + tied / 2) / (concordant + discordant + tied); }
};

/// The comparable pairs of one outcome, ordered once so that they can be counted under many weights.
///
/// A sweep over the event times keeps the risk set in a tree over the events' scores. People outnumber
/// events, so the tree is wide and flat: joining or leaving it is cheap, and an event's query is dearer.
class Concordance {
 public:
  explicit Concordance(std::span<const Subject> subjects);

  /// Distinct and ascending.
  const std::vector<Tick>& event_times() const { return event_times_; }

  /// With `sampling` weights, a pair counts as their product.
  PairCounts count(std::span<const double> sampling = {}) const;
  /// The counts in each lane. `time_weights` weights the pairs of each event time.
  std::array<PairCounts, lanes> count(DrawWeights weights, const Lanes* time_weights = nullptr) const;

 private:
  /// Someone in the tree: in leaf j if their score is above event score j - 1 and at most event score j.
  struct Member {
    int person;
    unsigned leaf : 31;
    unsigned on_edge : 1;  ///< their score equals event score j
  };

  template <int Width, class Number, class WeightsOf>
  std::array<PairCounts, Width> sweep(WeightsOf weights_of, DrawWeights sampling,
                                      const Lanes* time_weights) const;

  std::vector<Tick> event_times_;
  Index leaves_ = 0;
  /// By event time, latest first: who joins the comparators, who leaves them, and who has the event.
  Grouped<Member> joining_;
  Grouped<Member> leaving_;
  Grouped<Member> events_;
};

/// Harrell's C of each outcome on every rank; NaN without comparable pairs. Collective: `timeline` and
/// `scores`, row-major [people, outcomes], hold this rank's people. A NaN score leaves that person out.
std::vector<double> harrell_c(const Communicator& comm, const Timeline& timeline, const double* scores);
/// The same, [weighting][outcome], under several sets of weights for this rank's people. A set that is empty
/// on every rank stands for ones.
std::vector<std::vector<double>> harrell_c(const Communicator& comm, const Timeline& timeline,
                                           const double* scores, std::vector<std::vector<double>> weightings);

}  // namespace pansurv
