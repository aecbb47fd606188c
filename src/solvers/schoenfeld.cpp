#include "solvers/schoenfeld.hpp"

#include <Eigen/Cholesky>

#include "core/product.hpp"
#include "survival/kaplan_meier.hpp"

namespace pansurv {
namespace {

/// One minus survival just before each event time, with strata pooled and everyone counted once.
std::vector<double> transformed_times(const RiskSets& risk_sets, const Timeline& timeline, Index outcome) {
  std::vector<Subject> subjects = subjects_at_risk(timeline, outcome);
  std::vector<double> counted;
  for (Subject& s : subjects) {
    s.entry %= timeline.ticks_per_stratum;
    s.exit %= timeline.ticks_per_stratum;
    counted.push_back(risk_sets.weight(s.person) > 0 ? 1 : 0);
  }
  const KaplanMeier survival(risk_sets.comm(), subjects, counted, Ending::event);
  std::vector<double> times;
  for (const RiskSets::EventTime& time : risk_sets.outcome(outcome).times) {
    times.push_back(1 - survival.just_before(time.tick % timeline.ticks_per_stratum));
  }
  return times;
}

}  // namespace

SchoenfeldTest::SchoenfeldTest(const CoxOptimum& optimum, Index terms)
    : residuals(optimum.snapshot.schoenfeld_residuals(optimum.design)),
      of_terms(Eigen::RowVectorXd::Constant(terms, not_a_number)) {
  const auto& [risk_sets, timeline, outcome, snapshot, design, covariance, sandwich] = optimum;
  const std::vector<double> times = transformed_times(risk_sets, timeline, outcome);
  std::vector<double> squared_times = times;
  for (double& time : squared_times) time *= time;
  const Vector<double> scores = residuals.transpose() * Vector<double>::Map(times.data(), std::ssize(times));
  const Matrix<double> cross = snapshot.information(design, times);
  const Matrix<double> own = snapshot.information(design, squared_times);
  const Matrix<double> through_coefficients = covariance * cross;
  Matrix<double> variance = own - cross * through_coefficients;

  // A term whose information all comes from one time cannot be seen to change.
  std::vector<Index> tested;
  for (Index j = 0; j < terms; ++j) {
    if (covariance(j, j) > 0 && variance(j, j) > 1e-9 * own(j, j)) tested.push_back(j);
  }
  if (sandwich != nullptr) {
    // A person moves the scores directly, and also by moving the coefficients at which they are taken.
    Matrix<double> influences(design.people(), design.cols());
    multiply(factor(snapshot.score_residuals(design)), factor(through_coefficients), influences.data());
    variance = sandwich->variance_of_sum(snapshot.score_residuals(design, times) - influences);
  }
  for (const Index j : tested) of_terms[j] = scores[j] * scores[j] / variance(j, j);
  degrees = std::ssize(tested);
  const Eigen::LLT<Matrix<double>> cholesky(variance(tested, tested));
  const Vector<double> kept = scores(tested);
  if (degrees > 0 && cholesky.info() == Eigen::Success) global = kept.dot(cholesky.solve(kept));
}

}  // namespace pansurv
