#pragma once

#include <optional>

#include "models/linear/linear_model.hpp"
#include "solvers/design.hpp"
#include "solvers/quasi_newton.hpp"
#include "solvers/term_tests.hpp"
#include "stats/filling_errors.hpp"
#include "stats/gap_slopes.hpp"

namespace pansurv {

/// A design with the solver that its covariance preconditions.
struct SolvableDesign {
  /// The first `own` columns are as for design_of. Collective.
  SolvableDesign(const Communicator& comm, Design<double> given, Index own, double ridge)
      : design(std::move(given)), quasi_newton(comm, covariance(comm, own), ridge) {}
  SolvableDesign(const Communicator& comm, Matrix<double> values, Index own, double ridge)
      : SolvableDesign(comm, Design<double>(std::move(values)), own, ridge) {}

  Design<double> design;
  QuasiNewton quasi_newton;

 private:
  Matrix<float> covariance(const Communicator& comm, Index own) const {
    Matrix<float> found = design.covariance(comm);
    found.diagonal().head(own).setOnes();
    return found;
  }
};

/// What a regression's design depends on, besides its job.
struct RegressionSetting {
  Index own = 0;  ///< as for design_of
  double ridge = 0;
  TimeScale scale = TimeScale::followup;
  // Of the training people, or of their episodes:
  std::vector<int> strata{};
  std::vector<double> weights{};  ///< frequencies times sampling weights; empty without either
};

/// The designs that all the jobs of one fit share. The columns are the model's own, then the encoder's terms,
/// and then any nuisance terms, which are fitted but not reported. Every member is collective.
class RegressionTerms {
 public:
  RegressionTerms(const FitJob& job, const RegressionSetting& setting);

  /// Calls `use` with the one design, or with each of the imputations for the job's one outcome.
  void for_designs(const FitJob& job, const RegressionSetting& setting,
                   const std::function<void(SolvableDesign&)>& use);
  /// The GapSlopes that an outcome needs, given its fit without any. Not collective.
  std::vector<Index> slopes_needed(const Eigen::RowVectorXd& coefficients, double events) const {
    return slopes_.needed(fills_, coefficients, events);
  }
  const FillingErrors& filling_errors() const { return filling_errors_; }
  /// The one design, and then those slopes.
  Matrix<double> with_slopes(Index own, const std::vector<Index>& slopes) const;
  /// Of the encoder's terms, for a fit that tests them.
  const std::vector<TermShape>& shapes() const { return shapes_; }

 private:
  void follow_episodes(const FitJob& job, const RegressionSetting& setting);

  std::optional<SolvableDesign> single_;
  Matrix<double> with_gaps_;  ///< for multiple imputation
  std::vector<TermShape> shapes_;
  GapSlopes slopes_;  ///< for a fit that tests its terms
  GapSlopes::Fills fills_;
  FillingErrors filling_errors_;
};

}  // namespace pansurv
