#pragma once

#include "analyses/evaluation/findings.hpp"
#include "metrics/horizon.hpp"
#include "metrics/incidence.hpp"

namespace pansurv {

/// One outcome's smooth calibration curves: at each horizon, a logistic regression of case status on a
/// restricted cubic spline of logit(risk), weighted for censoring and sampling, with sandwich bands.
class SmoothCalibration {
 public:
  static constexpr Index points = 20;
  static constexpr Index fewest_cases = 20;

  /// The next horizon's. `over_clusters` is for the sample's people, and empty if they are independent.
  void add(const HorizonSample& sample, const VarianceOf& over_clusters, int min_events);
  /// Under calibration/smooth: `predicted` and `observed` with its interval, at even steps of logit(risk)
  /// from the 1st to the 99th percentile; and `indices`: the mean (ICI), the median, the 90th percentile and
  /// the largest of the distances between people's risks and the curve.
  void record(Findings& findings) const;

 private:
  bool fit(const HorizonSample& sample, const VarianceOf& over_clusters);

  Index horizons_ = 0;
  std::vector<double> predicted_, observed_, intervals_, indices_;
};

}  // namespace pansurv
