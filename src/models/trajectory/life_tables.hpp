#pragma once

#include "core/philox.hpp"
#include "core/random.hpp"
#include "features/term_motion.hpp"
#include "models/trajectory/piece_formulas.hpp"
#include "neural/layer_formulas.hpp"

namespace pansurv {

struct FollowedLife {
  Index place;  ///< in the sample
  double days;
  int first_slot, slots;
};

/// A day drawn from a life.
struct DrawnMoment {
  int life;
  std::uint32_t key;  ///< decides which diagnoses are hidden
  double day;         ///< since the life's start
  double weight;
};

/// The lists of some Lives, and how moments are drawn from them.
struct LifeTables {
  std::span<const FollowedLife> lives;
  std::span<const int> life_of_slot;
  double slot_days;

  /// By life, as in MovingTerms::People.
  std::span<const double> start;
  std::span<const Index> first_dated;
  std::span<const DatedRecord> dated;
  DatedTerms dated_terms;
  std::span<const std::uint8_t> is_diagnosis;  ///< [variables]

  /// By place in the sample, as in a FollowUp. Death has a class of its own, after these.
  int classes;
  int death_outcome;
  std::span<const double> entry, exit, death;
  std::span<const Index> first_record;
  std::span<const Record> records;

  /// A slot of the usual length gets this `weight`.
  DrawnMoment draw(Index slot, std::uint32_t key, double weight) const {
    const int number = life_of_slot[slot];
    const FollowedLife& life = lives[number];
    const auto words = philox({}, {key, static_cast<std::uint64_t>(Purpose::resample)});
    const double length = life.days / life.slots;
    const double share = (static_cast<double>(words[0] >> 12) + 0.5) * 0x1p-52;
    return {number, static_cast<std::uint32_t>(words[1]),
            (static_cast<double>(slot - life.first_slot) + share) * length, weight * length / slot_days};
  }

  std::span<const DatedRecord> dated_of(int life) const {
    return {dated.data() + first_dated[life], dated.data() + first_dated[life + 1]};
  }
  /// As DatedTerms::take_variable. All terms of a diagnosis are hidden together, and those that stay keep its
  /// expected value.
  template <class Visit>
  void take_variable(const DrawnMoment& moment, Dropout hiding, std::span<const DatedRecord>& left,
                     const Visit& visit) const {
    const int variable = left.front().variable;
    const float kept = is_diagnosis[variable] != 0 ? hiding.factor(moment.key, variable) : 1;
    dated_terms.take_variable(left, start[moment.life] + moment.day, [&](int input, float value) {
      if (kept > 0) visit(input, kept * value);
    });
  }

  /// From a piece that counts from the moment to one that counts from the life's start. Its weight is 0 if
  /// the person was not followed in it.
  PieceWindow window_of(const DrawnMoment& moment, const PieceWindow& piece) const {
    const FollowedLife& life = lives[moment.life];
    const double from = std::fmax(moment.day + piece.from, entry[life.place]),
                 until = moment.day + piece.until;
    return {from, until, from < until && from < life.days ? moment.weight * piece.weight : 0};
  }
  double exit_of(int life, int exit_class) const {
    return exit_class < classes ? exit[lives[life].place * classes + exit_class] : lives[life].days;
  }
  /// Calls visit(record) for each of a life's outcome records, and then for its death, if that is followed.
  template <class Visit>
  void for_records(int life, const Visit& visit) const {
    const Index place = lives[life].place;
    for (Index r = first_record[place]; r < first_record[place + 1]; ++r) visit(records[r]);
    if (death[place] <= lives[life].days) visit(Record{death_outcome, Status::event, death[place]});
  }
};

}  // namespace pansurv
