#include <rapidcheck.h>

#include <array>

#include "scan/cox_scan.hpp"
#include "solvers/lasso_solver.hpp"
#include "solvers/linear_cox.hpp"
#include "solvers/narrow_cox.hpp"
#include "solvers/newton.hpp"
#include "solvers/quasi_newton.hpp"
#include "solvers/sandwich.hpp"
#include "survival/cox_oracle.hpp"
#include "survival/exponential.hpp"

namespace pansurv {
namespace {

/// A Cox model of a dense cohort's first outcome on three random terms, of which the last is binary.
struct SmallCoxModel {
  static constexpr Index people = 150;

  SmallCoxModel(unsigned seed, Ties rule, const Communicator& comm, Range rows)
      : cohort(seed, people, 1),
        ties(rule),
        terms(random_terms(seed)),
        weights(weights_of(cohort)),
        timeline(comm, cohort.part(rows), TimeScale::age, DenseCohort::slice(cohort.strata, rows)),
        risk_sets(comm, timeline, ties, {},
                  seed % 2 == 0 ? std::vector<double>() : DenseCohort::slice(weights, rows)),
        design(terms.middleRows(rows.begin, rows.size())),
        loss(design, risk_sets) {}

  static Matrix<double> random_terms(unsigned seed) {
    std::mt19937 engine(seed + 1);
    Matrix<double> values(people, 3);
    for (Index cell = 0; cell < values.size(); ++cell) {
      const double normal = std::normal_distribution<double>()(engine);
      values.data()[cell] = cell % 3 < 2 ? normal : (normal > 0.3 ? 1 : 0);
    }
    return values;
  }
  /// Takes the cohort's frequencies away, as sampling weights.
  static std::vector<double> weights_of(DenseCohort& cohort) {
    const std::vector<int> frequencies = std::exchange(cohort.weights, {});
    return {frequencies.begin(), frequencies.end()};
  }

  NewtonFit fit(Matrix<double>& covariance) {
    const auto second_order = [&](std::span<const Index> outcomes, const Matrix<double>& at,
                                  std::vector<Matrix<double>>& hessians) {
      return loss.evaluate(outcomes, at, hessians);
    };
    return newton(second_order, std::array<Index, 1>{0}, Matrix<double>::Zero(1, 3), 0,
                  [&](Index, const NewtonFit&, Matrix<double> found) { covariance = std::move(found); })
        .front();
  }
  /// By finite differences of the partial likelihood as it is defined, without weights.
  double slope(Eigen::RowVectorXd at, Index term) const {
    const auto value = [&](double step) {
      at[term] += step;
      return cohort.loss(
          0, [&](Index i) { return terms.row(i).dot(at); }, TimeScale::age, ties);
    };
    const long double above = value(1e-5);
    return static_cast<double>((above - value(-2e-5)) / 2e-5);
  }

  DenseCohort cohort;
  Ties ties;
  Matrix<double> terms;
  std::vector<double> weights;
  Timeline timeline;
  RiskSets risk_sets;
  Design<double> design;
  LinearCox<double> loss;
};

TEST(CoxSolvers, NewtonAndQuasiNewtonStopWhereTheDefinedLikelihoodIsFlat) {
  for (const unsigned seed : {2U, 4U}) {
    SmallCoxModel model(seed, seed == 2 ? Ties::efron : Ties::breslow, world(),
                        uneven_share(SmallCoxModel::people));
    Matrix<double> covariance;
    const NewtonFit fit = model.fit(covariance);
    for (Index term = 0; term < 3; ++term) EXPECT_NEAR(model.slope(fit.coefficients, term), 0, 1e-6);
    const QuasiNewton::Solution found = QuasiNewton(world(), model.design.covariance(world()), 0)
                                            .minimise(model.loss, std::array<Index, 1>{0}, {1e-14, 50});
    EXPECT_LT((found.coefficients.row(0) - fit.coefficients).cwiseAbs().maxCoeff(), 1e-6);
  }
}

TEST(CoxSolvers, TheLassoMeetsItsOptimalityConditions) {
  SmallCoxModel model(6, Ties::efron, world(), uneven_share(SmallCoxModel::people));
  const TermCovariance covariance(model.design.covariance(world()));
  const ElasticNet penalty{Eigen::RowVectorXd::Ones(3), Matrix<double>::Ones(1, 3), 0};
  LassoSolver solver(world(), model.loss, {1}, penalty, covariance, 1e-5);
  const double lambda = 0.5 * solver.gradient().cwiseAbs().maxCoeff();
  ASSERT_TRUE(solver.solve(lambda));
  const Eigen::RowVectorXd found = solver.coefficients().row(0);
  EXPECT_GT(found.cwiseAbs().maxCoeff(), 0);
  for (Index term = 0; term < 3; ++term) {
    const double slope = model.slope(found, term) / lambda;
    EXPECT_LT(found[term] == 0 ? std::abs(slope) - 1 : std::abs(slope + std::copysign(1, found[term])), 1e-4);
  }
}

TEST(CoxSolvers, TheNarrowCopyAgreesWithTheModelsKernelOrDeclines) {
  for (const Ties ties : {Ties::efron, Ties::breslow}) {
    SmallCoxModel model(3, ties, world(), uneven_share(SmallCoxModel::people));
    const RiskSets unweighted(world(), model.timeline, ties);
    LinearCox<double> general(model.design, unweighted);
    NarrowCox narrow(unweighted, model.design.values());
    Eigen::RowVectorXd at(3);
    at << 0.4, -0.7, 0.2;
    std::vector<Matrix<double>> hessians;
    Matrix<double> hessian;
    const LinearLoss::Evaluation expected = general.evaluate(std::array<Index, 1>{0}, at, hessians);
    const LinearLoss::Evaluation found = narrow.evaluate(at, hessian).value();
    EXPECT_NEAR(found.loss[0], expected.loss[0], 1e-9);
    EXPECT_LT((found.gradient - expected.gradient).cwiseAbs().maxCoeff(), 1e-9);
    EXPECT_LT((hessian - hessians[0]).cwiseAbs().maxCoeff(), 1e-9);
    EXPECT_FALSE(narrow.evaluate(100 * at, hessian).has_value());
  }
}

TEST(CoxSolvers, TheKernelsExponentialHasItsLastDigits) {
  for (int step = -5000; step <= 5000; ++step) {
    const double x = 0.1371 * step;
    EXPECT_NEAR(bounded_exp(x) / std::exp(x), 1, 5e-16);
    const auto rough = static_cast<float>(x / 8);
    EXPECT_NEAR(bounded_exp(rough) / std::exp(double{rough}), 1, 2e-7);
  }
  EXPECT_TRUE(std::isnan(bounded_exp(not_a_number)));
}

// The scan has its own kernel, with its own copy of Efron's rule and of the sandwich, for speed.
TEST(CoxSolvers, TheScanAgreesWithTheModelsKernel) {
  EXPECT_TRUE(rc::check([](unsigned seed, bool efron) {
    const Communicator& self = Communicator::self();
    SmallCoxModel model(seed, efron ? Ties::efron : Ties::breslow, self, {0, SmallCoxModel::people});
    Matrix<double> covariance;
    const NewtonFit fit = model.fit(covariance);
    const ReducedFit without{0, &fit.coefficients, &covariance, fit.loss, {2}};
    const double ratio = 2 * (least_losses(model.loss, {&without, 1}, 1e-10).front() - fit.loss);
    std::vector<double> clusters;
    for (Index i = 0; i < SmallCoxModel::people; ++i)
      clusters.push_back(i % 7 == 0 ? not_a_number : static_cast<double>(i % 40));
    const Matrix<double> robust =
        Sandwich(self, clusters)
            .covariance(model.loss.snapshot(0, fit.coefficients).score_residuals(model.terms), covariance);

    std::vector<Regressor> terms;
    for (Index term = 0; term < 3; ++term)
      terms.emplace_back(std::vector<double>(model.terms.col(term).begin(), model.terms.col(term).end()));
    CoxScan scan(model.timeline, model.ties, 1, seed % 2 == 0 ? std::vector<double>() : model.weights,
                 clusters);
    scan.adjust_for({terms.data(), &terms[1]});
    const TestedTerms found = scan.test(std::vector<Candidate>{{{&terms[2]}}}).front().fit;
    RC_ASSERT(std::abs(found.terms[0].coefficient - fit.coefficients[2]) < 1e-6);
    RC_ASSERT(std::abs(found.terms[0].variance / covariance(2, 2) - 1) < 1e-3);
    RC_ASSERT(std::abs(found.terms[0].robust_variance / robust(2, 2) - 1) < 1e-3);
    RC_ASSERT(std::abs(found.likelihood_ratio - ratio) < 1e-6);
  }));
}

}  // namespace
}  // namespace pansurv
