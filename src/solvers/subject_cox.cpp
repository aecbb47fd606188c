#include "solvers/subject_cox.hpp"

#include "solvers/linear_cox.hpp"
#include "solvers/narrow_cox.hpp"

namespace pansurv {
namespace {

Timeline timeline_of_subjects(const Communicator& comm, std::span<const Subject> subjects,
                              std::span<const int> strata) {
  FollowUp f;
  f.exit_class = {0};
  std::vector<int> stratum_of_subject;
  for (const Subject& s : subjects) {
    f.entry.push_back(static_cast<double>(s.entry));
    f.exit.push_back(static_cast<double>(s.exit));
    if (s.ending == Ending::event) f.records.push_back({0, Status::event, f.exit.back()});
    f.first_record.push_back(std::ssize(f.records));
    if (!strata.empty()) stratum_of_subject.push_back(strata[s.person]);
  }
  return {comm, f, TimeScale::followup, stratum_of_subject};
}

}  // namespace

SubjectCox::SubjectCox(const Communicator& comm, std::span<const Subject> subjects, Ties ties,
                       std::span<const int> strata)
    : risk_sets_(comm, timeline_of_subjects(comm, subjects, strata), ties) {}

NewtonFit SubjectCox::fit(Matrix<double> design, const Sandwich* sandwich) const {
  const Matrix<double> start = Matrix<double>::Zero(1, design.cols());
  NarrowCox narrow(risk_sets_, design);
  Design<double> terms(std::move(design));
  LinearCox<double> loss(terms, risk_sets_);
  const auto second_order = [&](std::span<const Index> outcomes, const Matrix<double>& coefficients,
                                std::vector<Matrix<double>>& hessians) {
    hessians.resize(1);
    std::optional<LinearLoss::Evaluation> at = narrow.evaluate(coefficients.row(0), hessians.front());
    return at ? std::move(*at) : loss.evaluate(outcomes, coefficients, hessians);
  };
  Eigen::RowVectorXd robust = start;
  const ConcludeFit find_robust = [&](Index, const NewtonFit& optimum, const Matrix<double>& covariance) {
    const Matrix<double> residuals = loss.snapshot(0, optimum.coefficients).score_residuals(terms.values());
    robust = sandwich->covariance(residuals, covariance).diagonal().cwiseSqrt();
  };
  NewtonFit fit = newton(second_order, std::array<Index, 1>{0}, start, 0,
                         sandwich != nullptr ? find_robust : ConcludeFit())
                      .front();
  for (Index j = 0; j < fit.standard_errors.size(); ++j)
    fit.standard_errors[j] = std::max(fit.standard_errors[j], robust[j]);
  return fit;
}

}  // namespace pansurv
