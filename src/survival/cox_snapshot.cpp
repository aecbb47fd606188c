#include "survival/cox_snapshot.hpp"

#include <cmath>

#include "core/timing.hpp"
#include "survival/efron.hpp"
#include "survival/outer_products.hpp"

namespace pansurv {
namespace {

/// Makes the information of a term that is the same in all risk sets exactly zero. A solver can then tell it
/// from a term whose coefficient has diverged. Collective.
void clear_constant_terms(const Communicator& comm, const TermRows& design, const CoxSnapshot::People& people,
                          Index events, bool retains_the_dead, Matrix<double>& information) {
  constexpr double rounding = 1e-9;
  std::vector<Index> weak = places_in({0, retains_the_dead ? 0 : design.cols()});
  std::erase_if(weak, [&](Index j) {
    return information(j, j) == 0 || std::abs(information(j, j)) > rounding * static_cast<double>(events);
  });
  if (weak.empty()) return;
  // For each weak term, its highest value and minus its lowest.
  std::vector<double> extremes(2 * weak.size(), -infinity);
  design.visit([&](Index i, Index, const auto& terms) {
    for (std::size_t w = 0; w < weak.size() && people.first[i] < people.last[i]; ++w) {
      extremes[2 * w] = std::max(extremes[2 * w], terms[weak[w]]);
      extremes[2 * w + 1] = std::max(extremes[2 * w + 1], -terms[weak[w]]);
    }
  });
  comm.max(extremes.data(), std::ssize(extremes));
  for (std::size_t w = 0; w < weak.size(); ++w) {
    if (extremes[2 * w] + extremes[2 * w + 1] > rounding) continue;
    information.row(weak[w]).setZero();
    information.col(weak[w]).setZero();
  }
}

}  // namespace

CoxSnapshot::CoxSnapshot(const RiskSets& risk_sets, Index outcome, People people, const double* at_risk,
                         const double* of_events)
    : risk_sets_(&risk_sets),
      outcome_(&risk_sets.outcome(outcome)),
      people_(std::move(people)),
      retained_ratios_(outcome_->retention.empty() ? 0 : risk_sets.people()),
      ties_(outcome_->times.size()) {
  for (std::size_t x = 0; x < outcome_->retention.size(); ++x) {
    const int person = outcome_->exceptions[x].person;
    retained_ratios_[person] = people_.ratio[person] * outcome_->retention[x];
  }
  for (Index t = 0; t < times(); ++t) {
    const RiskSets::EventTime& time = outcome_->times[t];
    TieSums& sums = ties_[t];
    sums.at_risk = at_risk[t];
    for (int l = 0; l < time.events; ++l) {
      const double f = share_gone(risk_sets.ties(), l, time.events);
      const double u = 1 / (1 - f * of_events[t] / at_risk[t]);
      const double weighted = time.mean_weight * u;
      sums.u += weighted;
      sums.fu += weighted * f;
      sums.uu += weighted * u;
      sums.fuu += weighted * f * u;
      sums.ffuu += weighted * f * f * u;
    }
  }
}

/// With T event times, row t is the change in sum(ratio x) on going back to time t, row T + t is that sum
/// over t's events, and row 2 T + t is over those who stay after death from t on.
template <class Terms>
inline void CoxSnapshot::add_moments(Index person, const Terms& terms, Matrix<double>& moments) const {
  const int first = people_.first[person];
  const int last = people_.last[person];
  if (retained_ratio(person) > 0 && last < times())
    moments.row(2 * times() + last) += retained_ratios_[person] * terms;
  if (first == last) return;
  const auto term = people_.ratio[person] * terms;
  moments.row(last - 1) += term;
  if (first > 0) moments.row(first - 1) -= term;
  if (people_.event[person]) moments.row(times() + last - 1) += term;
}

/// From moments to means: row t becomes S1 / S, and row T + t becomes D1 / S.
void CoxSnapshot::finish_means(Matrix<double>& moments) const {
  const Index retained_rows = outcome_->uncensored.empty() ? 0 : times();
  risk_sets_->comm().sum(moments.data(), (2 * times() + retained_rows) * moments.cols());
  for (Index t = times() - 2; t >= 0; --t) moments.row(t) += moments.row(t + 1);
  for (Index t = 0; t < retained_rows; ++t) {
    if (t > 0) moments.row(2 * times() + t) += moments.row(2 * times() + t - 1);
    moments.row(t) += outcome_->uncensored[t] * moments.row(2 * times() + t);
  }
  for (Index t = 0; t < 2 * times(); ++t) moments.row(t) /= ties_[t % times()].at_risk;
}

Matrix<double> CoxSnapshot::means_of(const TermRows& design) const {
  Matrix<double> moments = Matrix<double>::Zero(3 * times(), design.cols());
  design.visit([&](Index i, Index, const auto& terms) { add_moments(i, terms, moments); });
  finish_means(moments);
  return moments;
}

/// Row t is the hazard at time t, and row T + t the part of it that t's events are spared. The columns are as
/// in later_hazard.
Matrix<double> CoxSnapshot::increments(const Matrix<double>& means) const {
  const Index p = means.cols();
  Matrix<double> steps(2 * times(), 1 + p);
  for (Index t = 0; t < times(); ++t) {
    const TieSums& sums = ties_[t];
    steps(t, 0) = sums.u / sums.at_risk;
    steps(times() + t, 0) = sums.fu / sums.at_risk;
    steps.row(t).tail(p) = (sums.uu * means.row(t) - sums.fuu * means.row(times() + t)) / sums.at_risk;
    steps.row(times() + t).tail(p) =
        (sums.fuu * means.row(t) - sums.ffuu * means.row(times() + t)) / sums.at_risk;
  }
  return steps;
}

/// Row t sums the times before t.
Matrix<double> CoxSnapshot::earlier(const Matrix<double>& increments) const {
  Matrix<double> sums = Matrix<double>::Zero(times() + 1, increments.cols());
  for (Index t = 0; t < times(); ++t) sums.row(t + 1) = sums.row(t) + increments.row(t);
  return sums;
}

Matrix<double> CoxSnapshot::later(const Matrix<double>& increments) const {
  Matrix<double> sums = Matrix<double>::Zero(times() + 1, increments.cols());
  for (Index t = std::ssize(outcome_->uncensored) - 1; t >= 0; --t) {
    sums.row(t) = sums.row(t + 1) + outcome_->uncensored[t] * increments.row(t);
  }
  return sums;
}

/// Averaged over the time's events.
Eigen::RowVectorXd CoxSnapshot::mean_at(Index time, const Matrix<double>& means) const {
  const RiskSets::EventTime& events = outcome_->times[time];
  return (ties_[time].u * means.row(time) - ties_[time].fu * means.row(times() + time)) /
         (events.events * events.mean_weight);
}

// The Hessian is sum_i expected_i x_i x_i', less m m' for each event, where m is the mean of x over its risk
// set.
Matrix<double> CoxSnapshot::information(const TermRows& design, std::span<const double> time_factors) const {
  const Timed timed(Activity::loss);
  const auto factor_at = [&](Index t) { return time_factors.empty() ? 1 : time_factors[t]; };
  Matrix<double> steps = increments(Matrix<double>(2 * times(), 0));
  for (Index t = 0; t < 2 * times(); ++t) steps(t, 0) *= factor_at(t % times());
  const Matrix<double> before = earlier(steps);
  const Matrix<double> after = later(steps);

  Matrix<double> means =
      Matrix<double>::Zero((outcome_->uncensored.empty() ? 2 : 3) * times(), design.cols());
  const Matrix<double> of_people = design.outer_products([&](Index i, const auto& terms) {
    add_moments(i, terms, means);
    const int last = people_.last[i];
    const double spared = people_.event[i] ? steps(times() + last - 1, 0) : 0;
    return people_.ratio[i] * (before(last, 0) - before(people_.first[i], 0) - spared) +
           retained_ratio(i) * after(last, 0);
  });
  finish_means(means);

  // The Cholesky factor of the 2 x 2 sum of (u, f u)(u, f u)' turns all the tied events into two rows.
  const Communicator& comm = risk_sets_->comm();
  OuterProducts of_means(design.cols());
  const Range mine = comm.share(times());
  for (Index t = mine.begin; t < mine.end; ++t) {
    const TieSums& sums = ties_[t];
    of_means.add((sums.uu * means.row(t) - sums.fuu * means.row(times() + t)) *
                 std::sqrt(factor_at(t) / sums.uu));
    if (sums.ffuu > 0)
      of_means.add(means.row(times() + t) *
                   std::sqrt(factor_at(t) * (sums.ffuu - sums.fuu * sums.fuu / sums.uu)));
  }
  Matrix<double> hessian = of_people - of_means.sum();
  comm.sum(hessian.data(), hessian.size());
  clear_constant_terms(comm, design, people_, outcome_->events, !retained_ratios_.empty(), hessian);
  return hessian;
}

Matrix<double> CoxSnapshot::score_residuals(const TermRows& design,
                                            std::span<const double> time_factors) const {
  const Timed timed(Activity::loss);
  const auto factor_at = [&](Index t) { return time_factors.empty() ? 1 : time_factors[t]; };
  const Matrix<double> means = means_of(design);
  Matrix<double> steps = increments(means);
  for (Index t = 0; t < 2 * times(); ++t) steps.row(t) *= factor_at(t % times());
  const Matrix<double> before = earlier(steps);
  const Matrix<double> after = later(steps);
  Matrix<double> residuals = Matrix<double>::Zero(design.people(), design.cols());
  Eigen::RowVectorXd expected;
  design.visit([&](Index i, Index person, const auto& terms) {
    const int last = people_.last[i];
    if (people_.first[i] == last && retained_ratio(i) == 0) return;
    expected = people_.ratio[i] * (before.row(last) - before.row(people_.first[i])) +
               retained_ratio(i) * after.row(last);
    if (people_.event[i]) expected -= people_.ratio[i] * steps.row(times() + last - 1);
    residuals.row(person) += expected.tail(design.cols()) - expected[0] * terms;
    if (people_.event[i])
      residuals.row(person) +=
          factor_at(last - 1) * risk_sets_->weight(i) * (terms - mean_at(last - 1, means));
  });
  return residuals;
}

Matrix<double> CoxSnapshot::schoenfeld_residuals(const TermRows& design) const {
  const Matrix<double> means = means_of(design);
  Matrix<double> sums = Matrix<double>::Zero(times(), design.cols());
  for (const RiskSets::Exception& e : outcome_->exceptions) {
    if (e.event)
      sums.row(e.last - 1) +=
          risk_sets_->weight(e.person) * (design.row(e.person) - mean_at(e.last - 1, means));
  }
  risk_sets_->comm().sum(sums.data(), sums.size());
  return sums;
}

}  // namespace pansurv
