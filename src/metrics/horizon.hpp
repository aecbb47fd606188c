#pragma once

#include <span>
#include <vector>

#include "metrics/census.hpp"

namespace pansurv {

/// How well risks at one horizon do in one draw. Cases have the event by the horizon; controls are alive and
/// free of it then, or have died without it.
struct HorizonScores {
  double observed = not_a_number;  ///< the Aalen-Johansen risk
  double expected = not_a_number;  ///< the mean predicted risk
  double auc = not_a_number;
  double brier = not_a_number;
  double calibration_slope = not_a_number;
  double sensitivity = not_a_number;
  double specificity = not_a_number;
  std::vector<double> net_benefit;  ///< at each threshold

  /// The area under net benefit / observed risk over the thresholds, by the trapezoid rule.
  double standardised_area(std::span<const double> thresholds) const;
};

/// Of treating everyone, when a share `risk` will have the event.
constexpr double net_benefit_of_all(double risk, double threshold) {
  return risk - (1 - risk) * threshold / (1 - threshold);
}

/// Predicted risks beside what happened by one horizon, ordered once for many draws.
///
/// Those censored before the horizon pass their weight on to those still followed (inverse probability of
/// censoring weights, estimated afresh in each draw). Someone censored exactly at the horizon is a control.
class HorizonSample {
 public:
  /// The subjects' times count from baseline, and their scores are risks. `folds` numbers the fit that scored
  /// each person, by Subject::person; it may be empty. The AUC compares people within a fold.
  HorizonSample(std::span<const Subject> subjects, Tick horizon, std::span<const int> folds = {});

  Index cases() const { return cases_; }
  Index controls() const { return controls_; }
  /// Whether anyone is followed to the horizon, or everyone has failed before it.
  bool reaches_horizon() const { return reaches_horizon_; }

  /// A risk at or above a cut-off or threshold is positive. `cutoffs` has one for each fold; `thresholds`
  /// are ascending, from 0 up to but without 1.
  std::vector<HorizonScores> scores(DrawWeights weights, std::span<const double> cutoffs,
                                    std::span<const double> thresholds) const;

  /// The highest risk at which sensitivity + specificity is greatest; NaN without cases or controls.
  double youden_cutoff() const;

  /// Fits the logistic regression of case status on logit(risk); until then the calibration slope is NaN.
  /// A resample's slope is one Newton step from this fit, which is right to first order and takes one pass.
  void fit_calibration_slope();

 private:
  struct Person {
    double risk;
    double slope_influence;
    int person;
    int mass_row;
    int fold;
    bool is_case;
  };
  struct Sums;

  /// The probability that one copy of a person stands for: a row for each time of the census, then one for
  /// those who reach the horizon, then zeros for those censored before it.
  std::vector<Lanes> masses(DrawWeights weights) const;

  Census census_;
  std::vector<Person> people_;  ///< by falling risk
  std::vector<double> sample_masses_;
  int folds_ = 1;
  Index cases_ = 0;
  Index controls_ = 0;
  bool reaches_horizon_ = false;
  double slope_ = not_a_number;
};

}  // namespace pansurv
