#pragma once

#include "features/moving_terms.hpp"
#include "models/model.hpp"
#include "models/trajectory/life_tables.hpp"
#include "models/trajectory/piece_rows.hpp"
#include "models/trajectory/pieces.hpp"

namespace pansurv {

/// This rank's training or validation people, from whose follow-up moments are drawn. With landmarks, each
/// is followed from their first row. Death is one more outcome, after the sample's own.
///
/// Every day of follow-up must count alike, or the days of those who die early would count for more, and all
/// hazards would come out too high. So a life is cut into equal slots of about the same length as everyone's.
/// An epoch draws a moment from each slot, and weighs it by the slot's length.
class Lives {
 public:
  /// For each life, on average.
  static constexpr Index most_slots = 8;

  /// A life has at least `fewest_slots` on average, and more in a small sample. `sample` and `terms` must
  /// outlive this. Collective.
  Lives(const FitJob& job, const Sample& sample, const MovingTerms& terms, Index fewest_slots);

  Index size() const { return std::ssize(lives_); }
  Index slots() const { return std::ssize(life_of_slot_); }
  Index outcomes() const { return follow_up_->outcomes() + 1; }
  /// Of all ranks: the longest follow-up, and the length of a slot whose weight is 1.
  double longest_years() const { return longest_days_ / days_per_year; }
  double slot_years() const { return slot_days_ / days_per_year; }
  /// The same for a slot on any number of ranks.
  std::vector<std::uint32_t> fixed_keys(Range slots) const;
  /// [outcomes] as in LifeTables::exit_of().
  std::vector<int> classes_of_outcomes() const;
  LifeTables tables() const;

  struct Draw {
    std::span<const int> slots;
    std::span<const std::uint32_t> keys;  ///< random, one for each slot
    double weight = 1;
    /// The share of diagnoses to hide, so that the network leans on no single one.
    double hidden_share = 0;
  };
  void draw(const Draw& draw, const Pieces& pieces, MomentBatch& batch) const;

  struct Events {
    Eigen::ArrayXd count, years;  ///< [outcomes]
    /// [pieces, outcomes] the years of moments from which an event lies in the piece, summed over the events.
    Matrix<double> years_in_sight;
  };
  /// Collective.
  Events events(const Pieces& pieces) const;
  /// How many have a record of each variable. Collective.
  std::vector<Index> people_with_variables() const;
  /// [the sample's outcomes, 2] whether any woman, and any man, is followed for it. Collective.
  std::vector<std::uint8_t> sexes() const;
  /// For each of the sample's outcomes, the diagnosis that its onset adds to the record, or -1. Collective.
  std::vector<int> diagnoses_of_outcomes() const;

 private:
  const Communicator* comm_;
  const FollowUp* follow_up_;
  const MovingTerms* terms_;
  std::vector<FollowedLife> lives_;
  MovingTerms::People people_;  ///< one for each life
  std::vector<int> life_of_slot_;
  std::vector<std::uint8_t> is_diagnosis_;
  Index slots_before_ = 0;
  double slot_days_ = 1, longest_days_ = 0;
  std::uint64_t seed_;
};

}  // namespace pansurv
