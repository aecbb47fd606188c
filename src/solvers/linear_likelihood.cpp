#include "solvers/linear_likelihood.hpp"

#include "core/timing.hpp"
#include "solvers/design_moments.hpp"
#include "survival/outer_products.hpp"

namespace pansurv {
namespace {

constexpr Index gamma_column = 1;

}  // namespace

template <class T>
LinearLikelihood<T>::LinearLikelihood(Communicator comm, Design<T>& design, Likelihood likelihood)
    : comm_(std::move(comm)), design_(&design), likelihood_(std::move(likelihood)) {
  const Timed timed(Activity::loss);
  for (Index k = 0; k < likelihood_.outcomes(); ++k) origins_.push_back(find_origin(k));
}

template <class T>
typename LinearLikelihood<T>::Origin LinearLikelihood<T>::find_origin(Index outcome) const {
  Origin origin{likelihood_.start(comm_, outcome)};
  Likelihood::Start& start = origin.start;
  if (start.cases == 0) return origin;
  if (!likelihood_.of_time()) {
    origin.curvature = start.cases * start.controls / (start.cases + start.controls);
    return origin;
  }
  Eigen::Vector3d hessian = Eigen::Vector3d::Zero();
  for_blocks(likelihood_.people(), Likelihood::block_rows, [&](Range people) {
    const Likelihood::Terms terms = likelihood_.at(
        outcome, people.begin, Likelihood::Block::Constant(people.size(), start.score), start.shape);
    hessian += Eigen::Vector3d(terms.by_score_twice.sum(), terms.by_score_and_gamma.sum(),
                               terms.by_gamma_twice.sum());
  });
  comm_.sum(hessian.data(), hessian.size());
  // Centred here and in this unit, gamma is independent of the intercept and has its curvature.
  const double shift = hessian[1] / hessian[0];
  start.shape.centre += shift;
  start.score += start.shape.gamma * shift;
  origin.curvature = hessian[0];
  origin.gamma_unit = std::sqrt(hessian[0] / std::max(hessian[2] - shift * hessian[1], start.cases));
  return origin;
}

template <class T>
LinearLoss::Evaluation LinearLikelihood<T>::pass(std::span<const Index> outcomes,
                                                 const Matrix<double>& coefficients, Derivatives derivatives,
                                                 const Inspect& inspect) {
  const Timed timed(Activity::loss);
  const Index count = std::ssize(outcomes);
  Evaluation result{std::vector<double>(count), Matrix<double>::Zero(count, design_->features()), {}};
  for_blocks(count, 128 / sizeof(T), [&](Range panel) {
    std::vector<Index> rows = places_in(panel);
    const Index width = round_up(panel.size(), 64 / sizeof(T));
    std::vector<double> by_intercept(count);
    std::vector<double> by_gamma(count);
    const auto to_derivatives = [&](Range people, T* scores) {
      for_blocks(people.size(), Likelihood::block_rows, [&](Range part) {
        auto block = Matrix<T>::Map(scores + part.begin * width, part.size(), width);
        for (const Index row : rows) {
          const Origin& origin = origins_[outcomes[row]];
          Likelihood::TimeShape shape = origin.start.shape;
          if (likelihood_.of_time()) shape.gamma += origin.gamma_unit * coefficients(row, gamma_column);
          auto lane = block.col(row - panel.begin).array();
          const Likelihood::Terms terms =
              likelihood_.at(outcomes[row], people.begin + part.begin,
                             lane.template cast<double>() + origin.start.score, shape);
          lane = terms.by_score.template cast<T>();
          result.loss[row] += terms.loss;
          by_intercept[row] += terms.by_score.sum();
          by_gamma[row] += origin.gamma_unit * terms.by_gamma.sum();
          if (inspect) inspect(row, people.begin + part.begin, terms);
        }
      });
    };
    const bool projects = derivatives != Derivatives::none;
    design_->sweep(coefficients, rows, width, to_derivatives, derivatives == Derivatives::leading,
                   projects ? &result.gradient : nullptr);
    if (!projects) return;
    for (const Index row : rows) {
      // Summed in float, so many like terms would all round the same way.
      result.gradient(row, 0) = by_intercept[row];
      if (likelihood_.of_time()) result.gradient(row, gamma_column) = by_gamma[row];
    }
  });
  comm_.sum(result.loss);
  if (derivatives != Derivatives::none) comm_.sum(result.gradient.data(), result.gradient.size());
  return result;
}

template <class T>
LinearLoss::Evaluation LinearLikelihood<T>::evaluate(
    std::span<const Index> outcomes, const Matrix<double>& coefficients,
    std::vector<Matrix<double>>& hessians) requires std::is_same_v<T, double> {
  const Index p = design_->features();
  std::vector<OuterProducts> products(outcomes.size(), OuterProducts(p));
  Matrix<double> with_gamma = Matrix<double>::Zero(std::ssize(outcomes), p);
  Evaluation result = pass(
      outcomes, coefficients, Derivatives::all, [&](Index row, Index first, const Likelihood::Terms& terms) {
        const auto x = design_->values().middleRows(first, terms.by_score.size());
        const Likelihood::Block roots = terms.by_score_twice.max(0.0).sqrt();
        for (Index i = 0; i < x.rows(); ++i) {
          if (roots[i] > 0) products[row].add(roots[i] * x.row(i).template cast<double>());
        }
        if (!likelihood_.of_time()) return;
        const double unit = origins_[outcomes[row]].gamma_unit;
        for (Index i = 0; i < x.rows(); ++i)
          with_gamma.row(row) += unit * terms.by_score_and_gamma[i] * x.row(i).template cast<double>();
        with_gamma(row, gamma_column) += unit * unit * terms.by_gamma_twice.sum();
      });
  hessians.clear();
  for (Index row = 0; row < std::ssize(outcomes); ++row) {
    Matrix<double>& hessian = hessians.emplace_back(products[row].sum());
    if (likelihood_.of_time()) {
      hessian.row(gamma_column) = with_gamma.row(row);
      hessian.col(gamma_column) = with_gamma.row(row).transpose();
    }
    comm_.sum(hessian.data(), hessian.size());
  }
  return result;
}

template <class T>
std::vector<LinearLoss::Curvature> LinearLikelihood<T>::curvatures(
    std::span<const Index> outcomes, const Matrix<double>& coefficients,
    std::span<const std::vector<Index>> features) {
  std::vector<Curvature> found;
  if (likelihood_.of_time()) return found;
  for_blocks(std::ssize(outcomes), 16, [&](Range some) {
    std::vector<std::vector<float>> weights(some.size(), std::vector<float>(design_->people()));
    pass(outcomes.subspan(some.begin, some.size()), coefficients.middleRows(some.begin, some.size()),
         Derivatives::none, [&](Index row, Index first, const Likelihood::Terms& terms) {
           std::copy_n(terms.by_score_twice.data(), terms.by_score_twice.size(),
                       weights[row].begin() + first);
         });
    for (Index row = 0; row < some.size(); ++row)
      found.push_back(
          DesignMoments(comm_, *design_, features[some.begin + row], weights[row]).curvature(false));
  });
  return found;
}

template <class T>
Matrix<double> LinearLikelihood<T>::score_residuals(
    Index outcome, const Matrix<double>& coefficients) requires std::is_same_v<T, double> {
  Matrix<double> residuals = design_->values().template cast<double>();
  pass({&outcome, 1}, coefficients, Derivatives::none,
       [&](Index, Index first, const Likelihood::Terms& terms) {
         auto block = residuals.middleRows(first, terms.by_score.size()).array();
         block.colwise() *= terms.by_score;
         if (likelihood_.of_time()) block.col(gamma_column) = origins_[outcome].gamma_unit * terms.by_gamma;
       });
  return residuals;
}

template class LinearLikelihood<float>;
template class LinearLikelihood<double>;

}  // namespace pansurv
