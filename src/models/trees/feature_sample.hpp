#pragma once

#include "models/model.hpp"

namespace pansurv {

/// The features of some training people, as trees see them. The people are evenly spread over the cohort,
/// and every rank has them all.
class FeatureSample {
 public:
  /// Collective.
  FeatureSample(const FitJob& job, Index most_people);

  Index people() const { return people_; }
  std::vector<float> values_of(Index feature) const;
  /// The values other than 0, if the cohort stores only those and 80% of these people have none.
  std::optional<std::vector<float>> rare_values_of(Index feature) const;

 private:
  struct Nonzero {
    int feature;
    int person;
    float value;
  };

  Index people_;
  std::vector<Index> dense_places_;             ///< [feature], or -1
  Matrix<float> dense_;                         ///< [people, dense features]
  std::vector<std::vector<Nonzero>> nonzeros_;  ///< [feature]
};

}  // namespace pansurv
