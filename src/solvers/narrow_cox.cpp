#include "solvers/narrow_cox.hpp"

#include "core/timing.hpp"
#include "survival/efron.hpp"
#include "survival/event_hazards.hpp"
#include "survival/exponential.hpp"
#include "survival/times_passed.hpp"

namespace pansurv {

NarrowCox::NarrowCox(const RiskSets& risk_sets, const Matrix<double>& design)
    : risk_sets_(&risk_sets),
      times_(std::ssize(risk_sets.outcome(0).times)),
      first_(risk_sets.people()),
      last_(risk_sets.people()),
      cases_(risk_sets.cases_of(0)) {
  constexpr Index most_terms = 12;
  if (design.cols() > most_terms) return;
  terms_ = design.transpose();
  const RiskSets::OfOutcome& outcome = risk_sets.outcome(0);
  count_passed(risk_sets.order(0).by_entry, outcome.times, &RiskSets::EventTime::entered, first_);
  count_passed(risk_sets.order(0).by_exit, outcome.times, &RiskSets::EventTime::exited, last_);
  for (const RiskSets::Exception& e : outcome.exceptions) {
    first_[e.person] = e.first;
    last_[e.person] = e.last;
  }
}

Matrix<double> NarrowCox::moments() const {
  const Index p = terms_.rows(), people = terms_.cols();
  const bool delayed = risk_sets_->delayed_entry();
  // Row t is the change on going back to time t - 1.
  Matrix<double> changes = Matrix<double>::Zero(times_ + 1, 1 + p);
  Matrix<double> sums = Matrix<double>::Zero(1 + p, 2 * times_);
  for (Index i = 0; i < people; ++i) {
    const auto add = [&](double* row, double ratio) {
      row[0] += ratio;
      for (Index j = 0; j < p; ++j) row[1 + j] += ratio * terms_(j, i);
    };
    add(&changes(last_[i], 0), ratios_[i]);
    if (delayed) add(&changes(first_[i], 0), -ratios_[i]);
  }
  for (Index j = 0; j <= p; ++j) {
    double sum = 0;
    for (Index t = times_; t > 0; --t) sums(j, t - 1) = sum += changes(t, j);
    for (const int i : cases_) sums(j, times_ + last_[i] - 1) += ratios_[i] * (j == 0 ? 1 : terms_(j - 1, i));
  }
  risk_sets_->comm().sum(sums.data(), sums.size());
  return sums;
}

std::optional<LinearLoss::Evaluation> NarrowCox::evaluate(const Eigen::RowVectorXd& coefficients,
                                                          Matrix<double>& hessian) {
  const Timed timed(Activity::loss);
  const Communicator& comm = risk_sets_->comm();
  const Index p = terms_.rows(), people = terms_.cols();
  if (p == 0 || times_ == 0) return std::nullopt;
  ratios_.setZero(people);
  for (Index j = 0; j < p; ++j) ratios_ += coefficients[j] * terms_.row(j);
  // Sums of such ratios keep nine digits, even where the largest one has joined and left them.
  constexpr double largest_score = 8;
  if (comm.any(people > 0 && !(ratios_.cwiseAbs().maxCoeff() <= largest_score))) return std::nullopt;
  double events_scores = 0;
  for (const int i : cases_) events_scores += ratios_[i];
  double* const ratios = ratios_.data();
#pragma omp simd
  for (Index i = 0; i < people; ++i) ratios[i] = bounded_exp(ratios[i]);

  const Matrix<double> sums = moments();
  std::vector<EventHazard> hazards(times_ + 1);
  const double logs = find_event_hazards(*risk_sets_, 0, sums.data(), sums.data() + times_, &hazards[1]);
  Eigen::RowVectorXd expected(people);
  for (Index i = 0; i < people; ++i)
    expected[i] = ratios[i] * (hazards[last_[i]].cumulative - hazards[first_[i]].cumulative);
  for (const int i : cases_) expected[i] -= ratios[i] * hazards[last_[i]].tied;

  // The last row is the gradient.
  Matrix<double> products = Matrix<double>::Zero(p + 1, p);
  Eigen::RowVectorXd weighted;
  for_blocks(people, 512, [&](Range block) {
    const auto part = [&](Index term) { return terms_.row(term).segment(block.begin, block.size()); };
    for (Index j = 0; j < p; ++j) {
      weighted = expected.segment(block.begin, block.size()).cwiseProduct(part(j));
      products(p, j) += weighted.sum();
      for (Index l = 0; l <= j; ++l) products(j, l) += weighted.dot(part(l));
    }
  });
  for (const int i : cases_) products.row(p) -= terms_.col(i).transpose();
  comm.sum(products.data(), products.size());

  std::vector<double> mean(p);
  for (Index t = 0; t < times_; ++t) {
    const int events = risk_sets_->outcome(0).times[t].events;
    for (int event = 0; event < events; ++event) {
      const double gone = share_gone(risk_sets_->ties(), event, events);
      const double inverse = 1 / (sums(0, t) - gone * sums(0, times_ + t));
      for (Index j = 0; j < p; ++j) {
        mean[j] = (sums(1 + j, t) - gone * sums(1 + j, times_ + t)) * inverse;
        for (Index l = 0; l <= j; ++l) products(j, l) -= mean[j] * mean[l];
      }
    }
  }
  hessian = products.topRows(p).selfadjointView<Eigen::Lower>();
  return LinearLoss::Evaluation{{logs - comm.sum_of(events_scores)}, products.row(p), {}};
}

}  // namespace pansurv
