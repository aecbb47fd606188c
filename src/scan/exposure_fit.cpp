#include "scan/exposure_fit.hpp"

#include <cmath>

#include "stats/small_newton.hpp"

namespace pansurv {

ExposureFit::ExposureFit(const std::vector<EventStay>& people, const Eigen::MatrixXd& adjustments,
                         EventSums& sums)
    : people_(&people),
      adjustments_(&adjustments),
      sums_(&sums),
      of_cases_(Vector<double>::Zero(adjustments.cols())) {
  for (const EventStay& stay : people) {
    if (stay.is_case != 0) of_cases_ += adjustments.row(stay.person).transpose();
  }
}

void ExposureFit::move_to(const std::vector<EventStay>* carriers, const Vector<double>& coefficients) {
  using Pair = EventSums::Pair;
  const Eigen::MatrixXd& values = *adjustments_;
  const Index count = values.cols();
  const int events = sums_->events();
  ratios_.resize(values.rows());
  for_blocks(values.rows(), 2048, [&](Range block) {
    auto scores = ratios_.segment(block.begin, block.size());
    scores.setZero();
    for (Index a = 0; a < count; ++a)
      scores += coefficients[a] * values.col(a).segment(block.begin, block.size()).array();
    scores = scores.exp();
  });

  // Column 0 sums the ratios, column 1 + a the ratios times adjustment a, and the last the carriers' ratios.
  Eigen::MatrixXd moments = Eigen::MatrixXd::Zero(events, count + 2);
  const double excess = carriers != nullptr ? std::expm1(coefficients[count]) : 0;
  const double* const ratios = ratios_.data();
  for (Index column = 0; column <= count; column += 2) {
    const double* const first = column > 0 ? values.col(column - 1).data() : nullptr;
    const double* const second = column < count ? values.col(column).data() : nullptr;
    const auto of_person = [&](Index i) -> Pair {
      return ratios[i] * Pair{first != nullptr ? first[i] : 1, second != nullptr ? second[i] : 0};
    };
    const auto add = [&](double factor) {
      for (int s = 0; s < events; ++s) {
        for (const int j : {0, 1}) moments(s, column + j) += factor * sums_->at(s)[j];
      }
    };
    sums_->sum(*people_, of_person);
    add(1);
    if (carriers == nullptr) continue;
    sums_->sum(*carriers, [&](Index n) { return of_person((*carriers)[n].person); });
    add(excess);
    for (int s = 0; s < events && column == 0; ++s) moments(s, count + 1) = (1 + excess) * sums_->at(s)[0];
  }
  totals_ = moments.col(0);
  means_ = moments.middleCols(1, coefficients.size()).array().colwise() / totals_;
}

// The information is the sum over people of their expected events times x x', less m m' for each event, where
// m is the mean of x over its risk set.
double ExposureFit::loss_at(const std::vector<EventStay>* carriers, const Vector<double>& coefficients,
                            Vector<double>& gradient, Matrix<double>& information) {
  const Eigen::MatrixXd& values = *adjustments_;
  const Index count = values.cols();
  move_to(carriers, coefficients);
  sums_->accumulate([&](int s) { return EventSums::Pair{1 / totals_[s], 0}; });
  expected_.resize(values.rows());
  for (Index i = 0; i < values.rows(); ++i) expected_[i] = ratios_[i] * sums_->over((*people_)[i])[0];

  Vector<double> observed = Vector<double>::Zero(coefficients.size());
  observed.head(count) = of_cases_;
  information.setZero(coefficients.size(), coefficients.size());
  if (carriers != nullptr) {
    const double ratio = std::exp(coefficients[count]);
    for (const EventStay& stay : *carriers) {
      const double unexposed = ratios_[stay.person] * sums_->over(stay)[0];
      expected_[stay.person] += (ratio - 1) * unexposed;
      for (Index a = 0; a < count; ++a) information(count, a) += ratio * unexposed * values(stay.person, a);
      information(count, count) += ratio * unexposed;
      observed[count] += stay.is_case;
    }
  }
  for_blocks(values.rows(), 2048, [&](Range block) {
    const auto part = [&](Index a) { return values.col(a).segment(block.begin, block.size()).array(); };
    for (Index a = 0; a < count; ++a) {
      for (Index b = 0; b <= a; ++b)
        information(a, b) += (expected_.segment(block.begin, block.size()) * part(a) * part(b)).sum();
    }
  });
  for (Index a = 0; a < information.rows(); ++a) {
    for (Index b = 0; b <= a; ++b) information(b, a) = information(a, b) -= means_.col(a).dot(means_.col(b));
  }
  gradient = means_.colwise().sum().transpose() - observed;
  return totals_.log().sum() - observed.dot(coefficients);
}

ExposureFit::Optimum ExposureFit::minimise(const std::vector<EventStay>* carriers, Vector<double> start,
                                           bool holds_exposure, double last_step) {
  constexpr int most_passes = 60;
  std::vector<bool> held(start.size());
  if (holds_exposure) held.back() = true;
  SmallNewton search(std::move(start), std::move(held));
  Optimum found;
  Vector<double> gradient;
  for (int pass = 0; pass < most_passes; ++pass) {
    const double loss = loss_at(carriers, search.trial(), gradient, found.information);
    if (!search.accept(loss, gradient, found.information)) {
      if (!search.started()) break;
      continue;
    }
    // An adjustment that diverges takes long steps for ever, but they soon gain nothing.
    if (search.newton_step().lpNorm<1>() > last_step &&
        search.decrement() > 1e-4 * last_step * last_step + 1e-13)
      continue;
    const Matrix<double> root = search.finish();
    found.covariance = root.transpose() * root;
    found.loss = search.loss();
    break;
  }
  found.coefficients = search.point();
  return found;
}

}  // namespace pansurv
