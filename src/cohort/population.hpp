#pragma once

#include "cohort/simulation.hpp"
#include "core/arrays.hpp"
#include "core/random.hpp"

namespace pansurv {

/// The laws of a simulated population.
///
/// Feature 0 is age and feature 1 is sex; the rest are standard normal, correlated in blocks. A few of them
/// drive pathways, through straight, U-shaped and interacting effects. Each outcome belongs to the cluster of
/// one pathway and leans on two more. Its log hazard per year, at a given age, is
///     log_rate + age_slope * (age - 60) + pathways . loadings
/// where the last "pathway" is sex. Death is the last outcome, and ends follow-up for all.
class Population {
 public:
  static constexpr Index centres = 8;

  Population(const SimulationOptions& options, std::uint64_t seed);

  Index outcomes() const { return log_rate_.size(); }
  Index pathways() const { return loadings_.rows(); }
  /// Follow-up for nobody yet.
  FollowUp empty_follow_up() const;
  /// Draws one person: fills their features and pathways, appends their follow-up, and returns their centre.
  Index draw(Index person, float* features, float* pathways, FollowUp& follow_up) const;
  /// The datasets of /truth, but for the people's pathways.
  Archive truth(const std::vector<Column>& features) const;

 private:
  enum class Form { linear, u_shaped, interacting };
  struct Effect {
    Index pathway;
    Form form;
    Index feature;
    Index partner;
    float size;
  };

  void plant_effects();
  void plant_outcomes();
  void draw_features(Random& random, float* features) const;
  void draw_outcomes(Random& random, double age, double end, const float* pathways,
                     FollowUp& follow_up) const;

  SimulationOptions options_;
  std::uint64_t seed_;
  std::vector<Effect> effects_;
  Matrix<float> loadings_;
  Eigen::ArrayXf log_rate_;
  Eigen::ArrayXf age_slope_;
  std::vector<int> exit_class_;  ///< 0 for both sexes, 1 for women, 2 for men
};

}  // namespace pansurv
