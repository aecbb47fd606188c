#include "scan/outcome_scan.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "stats/small_newton.hpp"

namespace pansurv {
namespace {

/// The kernel's quick exponential is not to be trusted above this.
constexpr double extreme_score = 60;

/// Whether an outlying value of an own term may have spoilt a lane's fit.
bool meets_outlier(const Candidate& candidate, const LaneFit& fit) {
  const Index shared = fit.coefficients().size() - std::ssize(candidate.terms);
  for (Index a = 0; a < std::ssize(candidate.terms); ++a) {
    const Regressor& term = *candidate.terms[a];
    if (term.spacing() == term.range()) continue;
    const double slope = fit.coefficients()[shared + a] / ScanPanel::unit_of(term);
    const double highest = slope * ((slope > 0 ? term.highest() : term.lowest()) - term.origin());
    if (highest > extreme_score || !fit.converged()) return true;
  }
  return false;
}

}  // namespace

OutcomeScan::OutcomeScan(std::vector<Subject> subjects, Index rows, Ties ties, const ScanSampling& sampling)
    : efron_(ties == Ties::efron), sampling_(&sampling), at_risk_(std::ssize(subjects)), stays_(rows) {
  std::vector<Tick> times;
  for (const Subject& s : subjects) {
    if (s.ending != Ending::event) continue;
    times.push_back(s.exit);
    cases_.push_back(s.person);
  }
  std::ranges::sort(cases_);
  if (!sampling.weights.empty() && !cases_.empty()) {
    const Vector<double> weights = as_array(sampling.weights.data(), rows)(cases_);
    of_cases_.case_weight = weights.squaredNorm() / weights.sum();
  }
  if (!sampling.clusters.empty()) {
    std::map<int, double> sizes;
    for (const int row : cases_)
      sizes[sampling.clusters[row]] += sampling.weights.empty() ? 1 : std::pow(sampling.weights[row], 2);
    double total = 0, squares = 0;
    for (const auto& cluster : sizes) {
      total += cluster.second;
      squares += cluster.second * cluster.second;
    }
    // As Sandwich::effective_clusters counts them.
    of_cases_.clusters = total * total / squares;
  }
  sort_distinct(times);
  times_ = std::ssize(times);
  const std::vector<int> before = times_before_entry(times, subjects);
  const std::vector<int> until = marks_below(times, subjects, [](const Subject& s) { return s.exit + 1; });
  const auto count = static_cast<int>(times_);
  for (std::size_t n = 0; n < subjects.size(); ++n)
    stays_[subjects[n].person] = {count - until[n], count - before[n], subjects[n].ending == Ending::event};
  std::vector<int> all(rows);
  std::iota(all.begin(), all.end(), 0);
  everyone_ = sweep_of(all);
}

RiskSweep OutcomeScan::sweep_of(const std::vector<int>& rows) const {
  std::vector<int> times(rows.size());
  const auto grouped = [&](auto time_of) {
    for (std::size_t n = 0; n < rows.size(); ++n) {
      const Stay& stay = stays_[rows[n]];
      times[n] = stay.join < stay.leave ? time_of(stay) : -1;
    }
    return Grouped<int>(times_, times, [&](Index n) { return rows[n]; });
  };
  return {grouped([&](const Stay& stay) { return stay.leave < times_ ? stay.leave : -1; }),
          grouped([](const Stay& stay) { return stay.event ? -1 : stay.join; }),
          grouped([](const Stay& stay) { return stay.event ? stay.join : -1; })};
}

ScanPass OutcomeScan::pass_over(const RiskSweep& sweep) const {
  return {.sweep = &sweep,
          .efron = efron_,
          .shared = adjustments_,
          .case_weights = sampling_->weights.empty() ? nullptr : sampling_->weights.data(),
          .extreme = null_.is_extreme};
}

ScanPass OutcomeScan::whole_pass(const ScanPanel& panel) const {
  ScanPass pass = pass_over(everyone_);
  pass.values = panel.values();
  pass.own = panel.own();
  pass.gaps = panel.has_gaps();
  return pass;
}

void OutcomeScan::adjust_for(const Matrix<double>& adjustments, Vector<double> start, bool ends_in_offset) {
  adjustments_ = &adjustments;
  const Index shared = adjustments.cols();
  null_.is_extreme = false;
  held_.assign(shared, false);
  if (ends_in_offset) held_.back() = true;
  LaneFit fit(start, held_, {});
  ScanSums sums = LaneFit::minimise(pass_over(everyone_), {&fit, 1});
  if (shared > 0 && (!fit.converged() || (adjustments * fit.coefficients()).maxCoeff() > extreme_score)) {
    null_.is_extreme = true;
    start.head(shared - (ends_in_offset ? 1 : 0)).setZero();
    fit = LaneFit(start, held_, {});
    sums = LaneFit::minimise(pass_over(everyone_), {&fit, 1});
  }
  null_.coefficients = fit.coefficients();
  null_.loss = fit.converged() ? fit.loss() : not_a_number;
  null_.information.resize(shared, shared);
  Vector<double> gradient(shared);
  sums.unpack(0, 0, gradient, null_.information);
  null_weights_.assign(stays_.size(), 1);
  const Eigen::ArrayXd scores = adjustments * null_.coefficients;
  if (shared > 0) as_array(null_weights_.data(), adjustments.rows()) = bounded_scores(scores).exp();
  null_moments_.resize(0, 0);
}

Matrix<double> OutcomeScan::null_moments(const RiskSweep& sweep) const {
  Matrix<double> moments(times_, moments_of(adjustments_->cols()));
  ScanPass pass = pass_over(sweep);
  pass.weights = null_weights_.data();
  pass.record = &moments;
  scan_pass(pass, std::vector<Pack>(adjustments_->cols(), Pack::Zero()));
  return moments;
}

OutcomeScan::Fits OutcomeScan::fit_from_null(ScanPass pass, const ScanPanel& panel) const {
  const Index shared = adjustments_->cols();
  Fits fits;
  bool needs_reduced = panel.has_gaps();
  pass.weights = null_weights_.data();
  for (const Candidate* candidate : panel.candidates()) {
    Vector<double> start = Vector<double>::Zero(shared + pass.own);
    start.head(shared) = null_.coefficients;
    std::vector<bool> held = held_;
    held.resize(start.size());
    for (const Index a : candidate->replaces) {
      start[a] = 0;
      held[a] = true;
      pass.weights = nullptr;
    }
    Vector<double> skews(pass.own);
    for (Index a = 0; a < pass.own; ++a)
      skews[a] = candidate->terms[a]->skew() / ScanPanel::unit_of(*candidate->terms[a]);
    fits.full.emplace_back(start, held, skews);
    std::fill(held.begin() + shared + candidate->first_tested, held.end(), true);
    fits.reduced.emplace_back(start, held, skews);
    needs_reduced = needs_reduced || candidate->first_tested > 0 || !candidate->replaces.empty();
  }
  if (needs_reduced) {
    LaneFit::minimise(pass, fits.reduced);
    for (std::size_t lane = 0; lane < fits.full.size(); ++lane)
      fits.full[lane].start_from(fits.reduced[lane]);
    pass.weights = nullptr;
  } else {
    fits.reduced.clear();
  }
  fits.sums = LaneFit::minimise(pass, fits.full);
  return fits;
}

// The error of counting the background to second order is about this variance of the change in its scores.
bool OutcomeScan::stays_near_null(const std::vector<LaneFit>& fits) const {
  return std::ranges::all_of(fits, [&](const LaneFit& fit) {
    const Vector<double> drift = fit.coefficients().head(null_.coefficients.size()) - null_.coefficients;
    return drift.dot(null_.information * drift) < 1e-5 * static_cast<double>(events());
  });
}

void OutcomeScan::add_robust_variances(const ScanPass& pass, std::span<const int> people,
                                       const ScanPanel& panel, Fits& fits) const {
  if (sampling_->clusters.empty()) return;
  const Index shared = adjustments_->cols();
  fits.robust_variances.assign(pass.own, Pack::Zero());
  for (Index own = 0; own < pass.own; ++own) {
    std::vector<Pack> coefficients(shared + pass.own, Pack::Zero());
    std::vector<Pack> influence = coefficients;
    bool wanted = false;
    for (Index lane = 0; lane < std::ssize(fits.full); ++lane) {
      const LaneFit& full = fits.full[lane];
      if (!full.converged() || own < panel.candidates()[lane]->first_tested) continue;
      wanted = true;
      const Vector<double> covariances = full.covariances_of(shared + own);
      for (Index a = 0; a < covariances.size(); ++a) {
        coefficients[a][lane] = full.coefficients()[a];
        influence[a][lane] = covariances[a];
      }
    }
    if (wanted)
      fits.robust_variances[own] =
          robust_variances(pass, stays_, people, sampling_->clusters, coefficients, influence);
  }
}

OutcomeScan::Fits OutcomeScan::fit_whole(const ScanPanel& panel) const {
  ScanPass pass = whole_pass(panel);
  Fits fits = fit_from_null(pass, panel);
  for (std::size_t lane = 0; lane < fits.full.size() && !pass.extreme; ++lane) {
    pass.extreme = meets_outlier(*panel.candidates()[lane], fits.full[lane]);
    if (pass.extreme) fits = fit_from_null(pass, panel);
  }
  add_robust_variances(pass, sampling_->by_cluster, panel, fits);
  return fits;
}

OutcomeScan::Fits OutcomeScan::fit(const ScanPanel& panel) const {
  constexpr Index most_moments = Index{1} << 22;
  const ScanPass whole = whole_pass(panel);
  const bool skips_zeros =
      panel.sparse() && !null_.is_extreme &&
      2 * (std::ssize(panel.carriers()) + events() + times_) < at_risk_ &&
      times_ * moments_of(adjustments_->cols()) < most_moments &&
      std::ranges::all_of(panel.candidates(), [](const Candidate* c) { return c->replaces.empty(); });
  if (!skips_zeros) return fit_whole(panel);

  std::vector<int> visited;
  std::ranges::set_union(panel.carriers(), cases_, std::back_inserter(visited));
  const RiskSweep sweep = sweep_of(visited);
  if (null_moments_.size() == 0) null_moments_ = null_moments(everyone_);
  const Matrix<double> background = null_moments_ - null_moments(sweep);
  ScanPass sparse = whole;
  sparse.sweep = &sweep;
  sparse.background = &background;
  sparse.anchor = null_.coefficients.data();
  Fits fits = fit_from_null(sparse, panel);
  if (!std::ranges::all_of(fits.reduced, &LaneFit::converged) ||
      !std::ranges::all_of(fits.full, &LaneFit::converged))
    return fit_whole(panel);
  for (std::size_t lane = 0; lane < fits.full.size(); ++lane) {
    if (meets_outlier(*panel.candidates()[lane], fits.full[lane])) return fit_whole(panel);
  }
  if (!stays_near_null(fits.reduced)) LaneFit::minimise(whole, fits.reduced);
  const bool near_null = stays_near_null(fits.full);
  if (!near_null) LaneFit::minimise(whole, fits.full);
  // The residuals of people with neither the term nor the event are tiny, and add up only in large clusters.
  if (near_null && sampling_->typical_cluster <= 10 && !sampling_->clusters.empty()) {
    std::ranges::sort(visited, {}, [&](int row) { return sampling_->clusters[row]; });
    add_robust_variances(sparse, visited, panel, fits);
  } else {
    add_robust_variances(whole, sampling_->by_cluster, panel, fits);
  }
  return fits;
}

double OutcomeScan::exposed_events(const ScanPanel& panel, Index lane, Index own) const {
  const Regressor& term = *panel.candidates()[lane]->terms[own];
  const Index stride = panel.own() + (panel.has_gaps() ? 1 : 0);
  const double half = (0.5 - term.origin()) / ScanPanel::unit_of(term);
  return static_cast<double>(std::ranges::count_if(cases_, [&](int row) {
    const Pack* values = panel.values() + row * stride;
    return values[own][lane] > half && (!panel.has_gaps() || values[panel.own()][lane] > 0);
  }));
}

Association OutcomeScan::conclude(const ScanPanel& panel, const Fits& fits, Index lane,
                                  Index min_events) const {
  const Candidate& candidate = *panel.candidates()[lane];
  const LaneFit& full = fits.full[lane];
  const Index shared = adjustments_->cols();
  Association found;
  found.people =
      at_risk_ - std::ranges::count_if(panel.gaps(lane), [&](int row) { return stays_[row].join >= 0; });
  const double events = fits.sums.observed[0][lane];
  found.events = std::llrint(events);
  found.full_model = full.coefficients();
  found.reduced_model.setZero(shared + panel.own());
  found.reduced_model.head(shared) = null_.coefficients;
  double reduced_loss = null_.loss;
  if (!fits.reduced.empty()) {
    found.reduced_model = fits.reduced[lane].coefficients();
    reduced_loss = fits.reduced[lane].converged() ? fits.reduced[lane].loss() : not_a_number;
  }

  for (Index own = 0; own < panel.own(); ++own) {
    const Regressor& regressor = *candidate.terms[own];
    const double unit = ScanPanel::unit_of(regressor);
    const Index a = shared + own;
    found.full_model[a] /= unit;
    found.reduced_model[a] /= unit;
    if (own < candidate.first_tested) continue;
    Association::Term& term = found.terms.emplace_back();
    TermEstimate& estimate = found.fit.terms.emplace_back();
    estimate.spacing = regressor.spacing();
    estimate.skew = regressor.skew();
    estimate.null_information = full.first_information()[a] * unit * unit;
    if (regressor.is_indicator()) term.exposed_events = exposed_events(panel, lane, own);
    if (found.events < min_events) {
      term.state = ScanState::few_events;
    } else if (!full.converged() || std::isnan(reduced_loss)) {
      term.state = ScanState::not_converged;
    } else if (full.held()[a]) {
      term.state = ScanState::aliased;
    } else if (std::isnan(full.standard_errors()[a]) ||
               std::abs(full.last_step()[a]) >
                   std::max(0.5 * unit / regressor.range(), 1e-3 * std::abs(full.coefficients()[a]))) {
      term.state = ScanState::diverging;
      estimate.coefficient = std::copysign(infinity, found.full_model[a]);
    } else {
      term.state = ScanState::estimated;
      estimate.coefficient = found.full_model[a];
      estimate.variance = std::pow(full.standard_errors()[a] / unit, 2);
      if (!fits.robust_variances.empty())
        estimate.robust_variance = fits.robust_variances[own][lane] / (unit * unit);
    }
  }
  found.fit.likelihood_ratio = std::max(0.0, 2 * (reduced_loss - full.loss()));
  found.sampling = {events, of_cases_.case_weight,
                    std::min(of_cases_.clusters, sampling_->clusters.empty() ? infinity : events),
                    !sampling_->weights.empty()};
  found.conclude({&found.fit, 1});
  return found;
}

std::vector<double> OutcomeScan::scores(const ScanPanel& panel) const {
  const Index shared = adjustments_->cols();
  const Index terms = shared + panel.own();
  ScanPass pass = whole_pass(panel);
  pass.weights = null_weights_.data();
  pass.own_rows_only = true;
  const ScanSums sums = scan_pass(pass, std::vector<Pack>(terms, Pack::Zero()));
  Vector<double> gradient = Vector<double>::Zero(terms);
  Matrix<double> information(terms, terms);
  information.topLeftCorner(shared, shared) = null_.information;
  std::vector<double> statistics;
  for (Index lane = 0; lane < std::ssize(panel.candidates()); ++lane) {
    sums.unpack(lane, shared, gradient, information);
    const OrderedCholesky cholesky(information, std::vector<bool>(terms),
                                   SmallNewton::aliasing_threshold * static_cast<double>(events()));
    statistics.push_back(gradient.dot(cholesky.solve(gradient)));
  }
  return statistics;
}

std::vector<Association> OutcomeScan::test(const ScanPanel& panel, Index min_events) const {
  std::vector<Association> found;
  if (events() < min_events) {
    for (const Candidate* candidate : panel.candidates()) {
      Association& none = found.emplace_back(Association::untested(
          std::ssize(candidate->terms) - candidate->first_tested, ScanState::few_events));
      none.people = at_risk_;
      none.events = events();
    }
    return found;
  }
  const Fits fits = fit(panel);
  for (Index lane = 0; lane < std::ssize(fits.full); ++lane)
    found.push_back(conclude(panel, fits, lane, min_events));
  return found;
}

}  // namespace pansurv
