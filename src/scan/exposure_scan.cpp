#include "scan/exposure_scan.hpp"

#include <cmath>

#include "core/timing.hpp"
#include "survival/ordering.hpp"

namespace pansurv {
namespace {

/// Stands for an infinite coefficient. A larger one would cancel all the digits of some risk sums.
constexpr double endless_coefficient = 20;

/// The sum of log(1 + excess * share). Factors are multiplied where they can be, which spares logarithms.
double sum_of_log_factors(const Eigen::ArrayXd& shares, double excess) {
  double sum = 0;
  for_blocks(shares.size(), 256, [&](Range block) {
    const auto factors = 1 + excess * shares.segment(block.begin, block.size());
    const double product = factors.prod();
    sum += product > 1e-250 && product < 1e250 ? std::log(product) : factors.log().sum();
  });
  return sum;
}

}  // namespace

ExposureScan::ExposureScan(const ExposureAxis& axis, const Timeline& timeline, Index outcome, Ties ties,
                           const Eigen::MatrixXd& adjustments, Index min_events, double tolerance)
    : axis_(&axis), adjustments_(&adjustments), tolerance_(tolerance) {
  const Timed timed(Activity::loss);
  std::vector<Tick> times;
  for (const Timeline::Exception& e : timeline.exceptions[outcome]) {
    if (e.event) times.push_back(e.exit);
  }
  std::ranges::sort(times);
  events_ = static_cast<int>(times.size());
  place_people(timeline, outcome, times);
  if (events_ < std::max<Index>(1, min_events)) return;

  events_until_.reserve(axis.ticks.size());
  for (int s = 0; s < events_; ++s) {
    const auto later =
        std::lower_bound(axis.ticks.begin() + std::ssize(events_until_), axis.ticks.end(), times[s]);
    events_until_.resize(later - axis.ticks.begin(), s);
  }
  events_until_.resize(axis.ticks.size(), events_);
  fit_.emplace(stays_, adjustments, sums_.emplace(times, ties));
  fit_adjustments();
}

void ExposureScan::place_people(const Timeline& timeline, Index outcome, const std::vector<Tick>& times) {
  const auto just_after = [](Tick tick) { return tick + 1; };
  const std::vector<Tick>& exits = timeline.usual_exits(outcome);
  const std::vector<int> first = timeline.delayed_entry ? marks_below(times, timeline.entry, just_after)
                                                        : std::vector<int>(exits.size());
  const std::vector<int> last = marks_below(times, exits, just_after);
  stays_.resize(exits.size());
  for (int i = 0; i < std::ssize(exits); ++i) {
    stays_[i] = {i, first[i], static_cast<unsigned>(last[i]), 0};
    at_risk_ += exits[i] > timeline.entry[i] ? 1 : 0;
  }
  for (const auto& [exit, i, is_event] : timeline.exceptions[outcome]) {
    stays_[i].last = std::ranges::upper_bound(times, exit) - times.begin();
    stays_[i].is_case = is_event ? 1 : 0;
    at_risk_ += (exit > timeline.entry[i] ? 1 : 0) - (exits[i] > timeline.entry[i] ? 1 : 0);
  }
}

void ExposureScan::fit_adjustments() {
  ExposureFit& fit = fit_.value();
  EventSums& sums = sums_.value();
  const Vector<double> zero = Vector<double>::Zero(adjustments_->cols());
  if (zero.size() > 0) null_ = fit.minimise(nullptr, zero, false, tolerance_ > 0 ? 1e-4 : 1e-8);
  fit.move_to(nullptr, std::isnan(null_.loss) ? zero : null_.coefficients);
  inverse_totals_ = fit.totals().inverse();
  means_ = fit.means();
  people_.resize(stays_.size());
  for (Index i = 0; i < std::ssize(stays_); ++i)
    people_[i] = {fit.ratios()[i], stays_[i].first, stays_[i].last, stays_[i].is_case};
  sums.sum(stays_, [](Index) { return EventSums::Pair{1, 0}; });
  for (Eigen::ArrayXd* values : {&inverse_counts_, &crude_shares_, &shares_}) values->resize(events_);
  for (int s = 0; s < events_; ++s) inverse_counts_[s] = 1 / sums.at(s)[0];
}

void ExposureScan::find_carriers(Index exposure) {
  constexpr std::size_t ahead = 32;
  const std::span<const ExposureAxis::Spell> spells = axis_->spells[exposure];
  carriers_.resize(spells.size());
  carriers_ratios_.resize(spells.size());
  const Person* const people = people_.data();
  const int* const events_until = events_until_.data();
  EventStay* const carriers = carriers_.data();
  double* const ratios = carriers_ratios_.data();
  std::size_t count = 0;
  for (std::size_t n = 0; n < spells.size(); ++n) {
    __builtin_prefetch(people + spells[std::min(n + ahead, spells.size() - 1)].person);
    const auto [person, start, stop] = spells[n];
    const Person own = people[person];
    const int first = std::max(own.first, events_until[start]),
              last = std::min<int>(own.last, events_until[stop]);
    carriers[count] = {person, first, static_cast<unsigned>(last),
                       own.is_case & (last == own.last ? 1U : 0U)};
    ratios[count] = own.ratio;
    count += first < last ? 1 : 0;
  }
  carriers_.resize(count);
}

// With the exposed share of the risk at each event, the loss is the sum of log(1 + (e^b - 1) share), less b
// for each exposed event.
ExposureScan::Estimate ExposureScan::fit_alone(const Eigen::ArrayXd& shares, int exposed_events,
                                               int infinite_side) const {
  constexpr int most_steps = 100;
  const double expected = shares.sum();
  Estimate found{infinite_side * endless_coefficient, 0, expected - shares.square().sum(), 0};
  if (infinite_side == 0)
    found.coefficient =
        std::log(exposed_events * (events_ - expected) / ((events_ - exposed_events) * expected));
  const double* const share = shares.data();
  for (int turn = 0; infinite_side == 0 && turn < most_steps; ++turn) {
    const double ratio = std::exp(found.coefficient);
    double sum = 0, squares = 0, cubes = 0;
#pragma omp simd reduction(+ : sum, squares, cubes)
    for (int s = 0; s < events_; ++s) {
      const double chance = ratio * share[s] / (1 + (ratio - 1) * share[s]);
      sum += chance;
      squares += chance * chance;
      cubes += chance * chance * chance;
    }
    // The step is Halley's, and so the error after a short one is about its cube.
    const double information = sum - squares, slope = sum - 3 * squares + 2 * cubes;
    double step = std::clamp((exposed_events - sum) / information, -1.0, 1.0);
    step /= 1 + step * slope / (2 * information);
    found.coefficient += step;
    found.information = information + step * slope;
    if (std::abs(step) < 1e-3) break;
  }
  found.likelihood_ratio =
      2 * (exposed_events * found.coefficient - sum_of_log_factors(shares, std::expm1(found.coefficient)));
  return found;
}

// With x = e^b - 1, and r = 1 / (1 + x share) at each event, the gradient of the adjustments is x times the
// sum over the events of r d, and their information with the exposure is e^b times that of r r d. There d is
// the carriers' sum of ratio (adjustments - their mean among all at risk), over the sum of all the ratios.
// Summing over each carrier's events instead takes no table of events by adjustments.
double ExposureScan::move_adjustments(Estimate& estimate, bool is_finite) {
  const Index count = adjustments_->cols();
  const double excess = std::expm1(estimate.coefficient);
  kept_ = (1 + excess * shares_).inverse();
  EventSums& hazards = sums_.value();
  const double *const kept = kept_.data(), *const inverse_totals = inverse_totals_.data();
  hazards.accumulate([&](int s) { return EventSums::Pair{1, kept[s]} * (kept[s] * inverse_totals[s]); });
  own_hazards_.resize(carriers_.size());
  for (std::size_t n = 0; n < carriers_.size(); ++n)
    own_hazards_[n] = carriers_ratios_[n] * hazards.over(carriers_[n]);
  Eigen::MatrixX2d sums(count, 2);
  for (Index a = 0; a < count; ++a) {
    const double* const values = adjustments_->col(a).data();
    EventSums::Pair sum{};
    for (std::size_t n = 0; n < carriers_.size(); ++n) sum += values[carriers_[n].person] * own_hazards_[n];
    const auto weighted = means_.col(a).array() * shares_ * kept_;
    sums.row(a) << sum[0] - weighted.sum(), sum[1] - (weighted * kept_).sum();
  }
  const Vector<double> gradient = excess * sums.col(0), cross = (1 + excess) * sums.col(1);

  const Vector<double> difference = null_.covariance * cross;
  const double information = estimate.information - cross.dot(difference);
  const double step = is_finite ? difference.dot(gradient) / information : 0;
  const Vector<double> move = -null_.covariance * (gradient + step * cross);
  const double gain = gradient.dot(null_.covariance * gradient) + (is_finite ? step * step * information : 0);
  // The adjustments' own information was taken as it is without the exposure, and is off by about this share.
  const double changed = std::abs(excess) * (kept_ * shares_ * (1 - shares_)).sum() / events_;
  const double length = std::sqrt(move.dot(null_.information * move) / events_);
  const double apart = std::sqrt(cross.dot(difference) * events_) / estimate.information;
  moved_ = null_.coefficients + move;
  estimate.coefficient += step;
  estimate.likelihood_ratio += gain;
  if (!is_finite) return changed * gain;
  estimate.information = information;
  // Among simulated lives, the true error is seldom more than this share of the terms that the step leaves
  // out.
  constexpr double usual_share = 0.2;
  return usual_share * ((changed + length) * length * (apart + 0.5) * std::sqrt(information) +
                        length * apart * apart * changed);
}

void ExposureScan::fit_everyone(Estimate& estimate, bool is_finite) {
  const Index count = adjustments_->cols();
  Vector<double> start(count + 1);
  start << moved_, estimate.coefficient;
  if (!start.allFinite()) start << null_.coefficients, is_finite ? 0 : estimate.coefficient;
  // The information is from before the last step, and is off by about that step's length.
  const ExposureFit::Optimum found =
      fit_.value().minimise(&carriers_, start, !is_finite, std::max(tolerance_ / 3, 1e-8));
  estimate.coefficient = found.coefficients[count];
  estimate.likelihood_ratio = 2 * (null_.loss - found.loss);
  if (!std::isnan(found.loss))
    estimate.information = found.covariance(count, count) > 0 ? 1 / found.covariance(count, count) : 0;
}

Association ExposureScan::untested(ScanState state, int exposed_events) const {
  Association found = Association::untested(1, state);
  found.people = at_risk_;
  found.events = events_;
  if (state != ScanState::few_events) found.terms.front().exposed_events = exposed_events;
  return found;
}

Association ExposureScan::conclude(const Estimate& estimate, int exposed_events, int infinite_side) const {
  if (std::isnan(estimate.likelihood_ratio)) return untested(ScanState::not_converged, exposed_events);
  if (infinite_side == 0 && !(estimate.information > 0)) return untested(ScanState::aliased, exposed_events);
  Association found = untested(ScanState::estimated, exposed_events);
  found.fit = {{{.coefficient = infinite_side == 0 ? estimate.coefficient : infinite_side * infinity,
                 .variance = infinite_side == 0 ? 1 / estimate.information : not_a_number,
                 .spacing = 1,
                 .skew = 1,
                 .null_information = estimate.null_information}},
               std::max(0.0, estimate.likelihood_ratio)};
  found.sampling.events = events_;
  found.conclude({&found.fit, 1});
  return found;
}

ExposureScan::Found ExposureScan::test(Index exposure) {
  const bool adjusts = adjustments_->cols() > 0;
  const auto neither = [&](ScanState state, int exposed_events) -> Found {
    return {untested(state, exposed_events), adjusts ? untested(state, exposed_events) : Association()};
  };
  if (!sums_) return neither(ScanState::few_events, 0);
  find_carriers(exposure);
  int exposed_events = 0;
  for (const EventStay& carrier : carriers_) exposed_events += carrier.is_case;
  sums_->sum(carriers_, [ratios = carriers_ratios_.data()](Index n) {
    return EventSums::Pair{1, ratios[n]};
  });

  // The crude sums are whole numbers, and so tell exactly where nobody is exposed.
  constexpr double nearly_all = 1 - 1e-9;
  int with_some = 0, with_all = 0;
  const double *const sums = reinterpret_cast<const double*>(&sums_->at(0)),
                      *const inverse_counts = inverse_counts_.data(),
                      *const inverse_totals = inverse_totals_.data();
  double *const crude_shares = crude_shares_.data(), *const shares = shares_.data();
  const int events = events_;
#pragma omp simd reduction(+ : with_some, with_all)
  for (int s = 0; s < events; ++s) {
    const double crude = sums[2 * s] * inverse_counts[s], adjusted = sums[2 * s + 1] * inverse_totals[s];
    with_some += crude > 0 ? 1 : 0;
    with_all += crude > nearly_all ? 1 : 0;
    crude_shares[s] = crude > nearly_all ? 1 : crude;
    shares[s] = crude > nearly_all ? 1 : (crude > 0 ? std::min(std::max(adjusted, 0.0), 1.0) : 0);
  }
  if (with_some == with_all) return neither(ScanState::aliased, exposed_events);
  const int side = exposed_events <= with_all ? -1 : (exposed_events >= with_some ? 1 : 0);

  Found found{conclude(fit_alone(crude_shares_, exposed_events, side), exposed_events, side), {}};
  if (!adjusts) return found;
  if (std::isnan(null_.loss))
    return {std::move(found.crude), untested(ScanState::not_converged, exposed_events)};
  Estimate estimate = fit_alone(shares_, exposed_events, side);
  if (!(move_adjustments(estimate, side == 0) <= tolerance_)) fit_everyone(estimate, side == 0);
  found.adjusted = conclude(estimate, exposed_events, side);
  return found;
}

}  // namespace pansurv
