#include "solvers/term_tests.hpp"

#include <algorithm>
#include <cmath>

#include "solvers/quasi_newton.hpp"

namespace pansurv {
namespace {

/// Up to this many people times terms, every ratio comes from a fit.
constexpr Index small_study = 500'000;

}  // namespace

TermShapes::TermShapes(std::span<const double> means, std::span<const double> deviations)
    : means_(means),
      deviations_(deviations),
      most_(Matrix<double>::Constant(4, std::ssize(means), -infinity)),
      moments_(Matrix<double>::Zero(2, std::ssize(means))) {}

void TermShapes::add(const Eigen::Ref<const Matrix<double>>& values) {
  const Index p = most_.cols();
  const double *const means = means_.data(), *const deviations = deviations_.data();
  double *const most = most_.data(), *const moments = moments_.data();
  for (Index i = 0; i < values.rows(); ++i) {
    const double* row = values.row(i).data();
#pragma omp simd
    for (Index j = 0; j < p; ++j) {
      const double value = row[j], lowest = -most[j], highest = most[p + j];
      const double original = value * deviations[j] + means[j];
      const double fraction = std::abs(original - std::rint(original));
      const double is_new = std::abs(value - lowest) * std::abs(value - highest) > 0 ? 1 : -1;
      most[3 * p + j] = std::max(most[3 * p + j], lowest < highest ? is_new : -1);
      most[j] = value < lowest ? -value : -lowest;
      most[p + j] = value > highest ? value : highest;
      most[2 * p + j] = fraction > most[2 * p + j] ? fraction : most[2 * p + j];
      const double known = std::isnan(value) ? 0 : value;
      moments[j] += known * known;
      moments[p + j] += known * known * known;
    }
  }
}

std::vector<TermShape> TermShapes::found(const Communicator& comm) const {
  const Index p = most_.cols();
  Matrix<double> most = most_, moments = moments_;
  comm.max(most.data(), most.size());
  comm.sum(moments.data(), moments.size());
  for (Index j = 0; j < p; ++j) {
    for (const double own : {-most_(0, j), most_(1, j)}) {
      if (-own < most(0, j) && own < most(1, j)) most(3, j) = 1;
    }
  }
  comm.max(most.row(3).data(), p);

  std::vector<TermShape> shapes(p);
  for (Index j = 0; j < p; ++j) {
    if (!(moments(0, j) > 0)) continue;
    shapes[j].skew = moments(1, j) / moments(0, j);
    if (most(3, j) < 0) {
      shapes[j].spacing = most(1, j) + most(0, j);
      shapes[j].midpoint = (most(1, j) - most(0, j)) / 2;
    } else if (most(2, j) < 1e-12 * (std::abs(means_[j]) + deviations_[j] * (most(0, j) + most(1, j)))) {
      shapes[j].spacing = 1 / deviations_[j];
    }
  }
  return shapes;
}

double LikelihoodRatios::by_formula(const Optimum& optimum, Index term) const {
  const TermShape& shape = (*shapes_)[term];
  const double coefficient = optimum.fit.coefficients[term];
  const double wald = coefficient * coefficient / optimum.covariance(term, term);
  if (people_ * std::ssize(*shapes_) <= small_study || optimum.fit.states[term] != TermState::estimated)
    return not_a_number;
  const double share = optimum.exposed_events[term] / optimum.events;
  const bool two_valued = share > 0 && share < 1;
  // The ratio is Wald's statistic times about 1 - skew * coefficient / 3.
  const double skew = two_valued ? (1 - 2 * share) * shape.spacing : shape.skew;
  const bool matters = wald > 2 && wald < 150;
  if (matters && std::abs(skew * coefficient) > 0.1) return not_a_number;
  const double step = coefficient * shape.spacing;
  if (!two_valued || std::abs(step) < 1e-4) return wald;
  // The binomial deviance of the exposed events, scaled to this variance.
  return wald * 2 * (share * step + std::log1p(share * std::expm1(-step))) /
         (share * (1 - share) * step * step);
}

void LikelihoodRatios::add(Optimum optimum) {
  constexpr Index most_cells = Index{1} << 22;
  waiting_.push_back(std::move(optimum));
  if (std::ssize(waiting_) * waiting_.back().covariance.size() > most_cells) finish();
}

void LikelihoodRatios::finish() {
  std::vector<std::vector<double>> ratios(waiting_.size(), std::vector(sets_->size(), not_a_number));
  std::vector<ReducedFit> reduced;
  std::vector<std::pair<std::size_t, std::size_t>> places;
  for (std::size_t n = 0; n < waiting_.size(); ++n) {
    const Optimum& optimum = waiting_[n];
    for (std::size_t s = 0; s < sets_->size(); ++s) {
      std::vector<Index> terms = (*sets_)[s];
      std::erase_if(terms, [&](Index term) {
        return optimum.fit.states[term] == TermState::constant ||
               optimum.fit.states[term] == TermState::aliased;
      });
      if (terms.size() == 1) ratios[n][s] = by_formula(optimum, terms.front());
      if (terms.empty() || !std::isnan(ratios[n][s])) continue;
      reduced.push_back({optimum.outcome, &optimum.fit.coefficients, &optimum.covariance, optimum.fit.loss,
                         std::move(terms)});
      places.emplace_back(n, s);
    }
  }
  const double tolerance = people_ * std::ssize(*shapes_) <= small_study ? 1e-5 : 1e-3;
  // The risk sets' working space grows with the fits in one pass.
  for_blocks(std::ssize(reduced), 256, [&](Range some) {
    const std::vector<double> losses =
        least_losses(*loss_, std::span(reduced).subspan(some.begin, some.size()), tolerance);
    for (Index r = 0; r < some.size(); ++r) {
      const auto [n, s] = places[some.begin + r];
      if (!std::isnan(losses[r])) ratios[n][s] = std::max(0.0, 2 * (losses[r] - waiting_[n].fit.loss));
    }
  });
  for (std::size_t n = 0; n < waiting_.size(); ++n) waiting_[n].take(ratios[n]);
  waiting_.clear();
}

}  // namespace pansurv
