#pragma once

#include "cohort/follow_up.hpp"
#include "neural/quick_exp.hpp"

namespace pansurv {

// The trajectory model's likelihood and the parts of its first layer.

/// The piecewise-exponential likelihood of one outcome in one piece is Poisson's. Its loss is this less the
/// events times the log hazard, and the derivative of that loss is this less the events.
inline float expected_events(float log_hazard, float exposure) {
  // No hazard is this high, and an overflow would turn an exposure of 0 into NaN.
  constexpr float lowest = -60, highest = 12;
  return exposure * quick_exp(within(log_hazard, lowest, highest));
}

/// No true hazard lets anyone expect more than a few events before the first. In training, a higher number is
/// cut to this, so that one wild score cannot throw the weights far off.
inline float tamed_events(float expected, float weight) {
  constexpr float most_events = 12;
  return expected < most_events * weight ? expected : most_events * weight;
}

/// What a person's record of an outcome makes of one piece.
struct OwnExposure {
  int outcome;
  float exposure, events;
};

/// A piece of time ahead, in days, with its weight in the likelihood. Exposures are in years and, like
/// events, include that weight.
struct PieceWindow {
  double from, until, weight;

  /// A NaN exit, of someone who is never at risk, gives no time.
  float exposure_to(double exit) const {
    const double end = exit < until ? exit : until;
    return exit > from ? static_cast<float>(weight * (end - from) / days_per_year) : 0;
  }
  OwnExposure exposure_of(const Record& record) const {
    const bool happens = record.status == Status::event && record.time > from && record.time <= until;
    return {record.outcome, record.status < Status::prevalent ? exposure_to(record.time) : 0,
            happens ? static_cast<float>(weight) : 0};
  }
};

/// What the first layer knows of a dated term.
struct DatedTermRole {
  /// A shared embedding is added once for each of a person's diagnoses, so it must learn more slowly.
  static constexpr float weight_of_shared = 0.25F;
  /// Loadings stay smaller than the other inputs of the next layer.
  static constexpr float weight_of_loadings = 1.5F;

  /// Terms of diagnoses are of one kind, from 0, if they fade alike. Any other term has -1.
  int kind = -1;
  int outcome = -1;      ///< that its diagnosis is, if any
  float own_weight = 1;  ///< of its own embedding, which learns more slowly if this is small
};

}  // namespace pansurv
