#include "survival/cox_kernel.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "core/memory.hpp"
#include "core/timing.hpp"
#include "survival/exponential.hpp"
#include "survival/running_sum.hpp"
#include "survival/times_passed.hpp"

namespace pansurv {
namespace {

/// One cache line of a row of scores, and the same in double.
template <class T>
using Line = Eigen::Array<T, CoxKernel<T>::lanes, 1>;
template <class T>
using WideLine = Eigen::Array<double, CoxKernel<T>::lanes, 1>;

/// Eigen 3.4 converts between types one value at a time; the compiler does better.
template <class To, class From, int Size>
Eigen::Array<To, Size, 1> converted(const From* values) {
  Eigen::Array<To, Size, 1> result;
#pragma omp simd
  for (int j = 0; j < Size; ++j) result[j] = static_cast<To>(values[j]);
  return result;
}

/// How far a score may lie above the others before their ratios are in danger of underflow.
constexpr double widest_score_gap = 250;

/// One strip of the scores, visited in a given order of the people.
template <class T>
class Walk {
 public:
  Walk(T* strip, Index width, const std::vector<int>& people, int direction)
      : strip_(strip),
        width_(width),
        people_(people.data()),
        last_(std::ssize(people) - 1),
        ahead_(24 * Index{direction}) {}

  T* line(Index position) const {
    __builtin_prefetch(strip_ + people_[std::clamp<Index>(position + ahead_, 0, last_)] * width_);
    return strip_ + people_[position] * width_;
  }
  auto wide(Index position) const { return converted<double, T, 64 / sizeof(T)>(line(position)); }

 private:
  T* strip_;
  Index width_;
  const int* people_;
  Index last_;
  Index ahead_;
};

}  // namespace

template <class T>
Index CoxKernel<T>::widest_panel(const RiskSets& risk_sets) {
  const Index people = std::max<Index>(1, risk_sets.comm().max_of(risk_sets.people()));
  return std::clamp<Index>((Index{1} << 21) / people * lanes, lanes, 256);
}

template <class T>
CoxKernel<T>::CoxKernel(const RiskSets& risk_sets, std::vector<Index> outcomes)
    : risk_sets_(&risk_sets),
      outcomes_(std::move(outcomes)),
      order_(&risk_sets.order(outcomes_.front())),
      first_slot_{0},
      stops_(width() / lanes),
      exception_ratios_(outcomes_.size()) {
  const Timed timed(Activity::loss);
  for (Index lane = 0; lane < std::ssize(outcomes_); ++lane) {
    std::vector<Stop>& stops = stops_[lane / lanes];
    const Index before = std::ssize(stops);
    auto slot = static_cast<int>(first_slot_.back());
    for (const RiskSets::EventTime& time : outcome(lane).times) {
      stops.push_back({time.exited, time.entered, static_cast<int>(lane % lanes), slot++});
    }
    first_slot_.push_back(slot);
    // Both counts rise with time, so their sum orders the stops as far as a sweep can tell.
    std::inplace_merge(stops.begin(), stops.begin() + before, stops.end(), [](const Stop& a, const Stop& b) {
      return a.exited + a.entered < b.exited + b.entered;
    });
  }
}

template <class T>
std::vector<double> CoxKernel<T>::loss(T* scores) {
  const Timed timed(Activity::loss);
  const Index count = std::ssize(outcomes_);
  const Index slots = first_slot_.back();
  sums_.assign(2 * slots + count, 0.0);
  hazards_.resize(slots);

  // With the highest score moved to zero, nothing overflows.
  std::vector<double> shift = highest_scores(scores);
  const bool has_outlier = std::ranges::max(shift) > widest_score_gap && sizeof(T) == sizeof(double);
  std::vector<Lowered> lowered;
  if (has_outlier) {
    lowered = lower_outlying_events(scores);
    shift = highest_scores(scores);
  }
  for (Index lane = 0; lane < count; ++lane) {
    for (const RiskSets::Exception& e : outcome(lane).exceptions) {
      if (e.event)
        sums_[2 * slots + lane] +=
            risk_sets_->weight(e.person) * (scores[e.person * width() + lane] - shift[lane]);
    }
  }
  exponentiate(scores, shift);
#pragma omp parallel for schedule(dynamic)
  for (Index strip = 0; strip < std::ssize(stops_); ++strip) {
    for (Index lane = lanes_of(strip).begin; lane < lanes_of(strip).end; ++lane) sum_exceptions(lane, scores);
    if (risk_sets_->delayed_entry()) {
      sum_usual<true>(strip, scores);
    } else {
      sum_usual<false>(strip, scores);
    }
  }
  risk_sets_->comm().sum(sums_);

  std::vector<double> losses(count);
#pragma omp parallel for schedule(dynamic)
  for (Index lane = 0; lane < count; ++lane) {
    const double* at_risk = sums_.data() + first_slot_[lane];
    losses[lane] = find_event_hazards(*risk_sets_, outcomes_[lane], at_risk, at_risk + slots,
                                      hazards_.data() + first_slot_[lane]) -
                   sums_[2 * slots + lane];
  }
  if (!has_outlier) return losses;

  // A lowered person still fills each risk set that they are in, so the loss is linear in their excess.
  std::vector<double> corrections(count);
  for (const Lowered& event : lowered) {
    const double weight = risk_sets_->weight(outcome(event.lane).exceptions[event.exception].person);
    const double others_events = expected(event.lane, event.exception) - weight;
    if (std::abs(others_events) > 1e-9) corrections[event.lane] += event.excess * others_events;
  }
  risk_sets_->comm().sum(corrections);
  std::ranges::transform(losses, corrections, losses.begin(), std::plus());
  return losses;
}

/// A mistyped value can put an early event's score thousands above all others, even at the optimum. One shift
/// cannot serve both that score and the later risk sets.
template <class T>
std::vector<typename CoxKernel<T>::Lowered> CoxKernel<T>::lower_outlying_events(T* scores) const {
  std::vector<Lowered> events;
  const auto score_of = [&](const Lowered& event) -> T& {
    return scores[outcome(event.lane).exceptions[event.exception].person * width() + event.lane];
  };
  for (Index lane = 0; lane < std::ssize(outcomes_); ++lane) {
    for (std::size_t x = 0; x < outcome(lane).exceptions.size(); ++x) {
      if (!outcome(lane).exceptions[x].event) continue;
      Lowered& event = events.emplace_back(Lowered{lane, x, 0});
      event.excess = std::exchange(score_of(event), T{0});
    }
  }
  const std::vector<double> highest_of_others = highest_scores(scores);
  for (Lowered& event : events) {
    score_of(event) =
        static_cast<T>(std::min(event.excess, highest_of_others[event.lane] + widest_score_gap));
    event.excess -= score_of(event);
  }
  std::erase_if(events, [](const Lowered& event) { return event.excess == 0; });
  return events;
}

/// Over the people who are in some risk set: anyone else may have any score.
template <class T>
std::vector<double> CoxKernel<T>::highest_scores(T* scores) const {
  const Index w = width();
  constexpr T lowest = std::numeric_limits<T>::lowest() / 2;
  for (Index lane = 0; lane < std::ssize(outcomes_); ++lane) {
    const RiskSets::OfOutcome& of = outcome(lane);
    for (std::size_t x = 0; x < of.exceptions.size(); ++x) {
      const RiskSets::Exception& e = of.exceptions[x];
      if (e.first == e.last && of.retention_of(x) == 0) scores[e.person * w + lane] = lowest;
    }
  }
  Eigen::Array<T, Eigen::Dynamic, 1> highest = Eigen::Array<T, Eigen::Dynamic, 1>::Constant(w, lowest);
  auto absent = order_->absent.begin();
  for (Index i = 0; i < risk_sets_->people(); ++i) {
    if (absent != order_->absent.end() && *absent == i) {
      ++absent;
      continue;
    }
    for (Index j = 0; j < w; j += lanes) {
      highest.template segment<lanes>(j) =
          highest.template segment<lanes>(j).max(Line<T>::Map(scores + i * w + j));
    }
  }
  std::vector<double> shift(highest.begin(), highest.end());
  for (Index lane = 0; lane < std::ssize(outcomes_); ++lane) {
    for (const RiskSets::Exception& e : outcome(lane).exceptions) {
      shift[lane] = std::max<double>(shift[lane], scores[e.person * w + lane]);
    }
  }
  risk_sets_->comm().max(shift.data(), w);
  return shift;
}

/// Scores become hazard ratios, times the person's weight.
template <class T>
void CoxKernel<T>::exponentiate(T* scores, const std::vector<double>& shift) const {
  const Index w = width();
  const std::vector<T> subtracted(shift.begin(), shift.end());
  const T* const shifts = subtracted.data();
  // The floor keeps ratios clear of subnormal numbers, which are slow.
  const T floor = static_cast<T>(std::log(std::numeric_limits<T>::min()) * 0.8);
#pragma omp parallel for schedule(static)
  for (Index i = 0; i < risk_sets_->people(); ++i) {
    const auto weight = static_cast<T>(risk_sets_->weight(i));
    T* const row = scores + i * w;
    for (Index line = 0; line < w; line += lanes) {
#pragma omp simd
      for (Index j = line; j < line + lanes; ++j) {
        const T score = row[j] - shifts[j];
        // Only someone who is in no risk set can lie above zero.
        row[j] = weight * bounded_exp(score < floor ? floor : (score > 1 ? 1 : score));
      }
    }
  }
}

/// Takes a lane's exceptions out of the dense ratios, and adds them to its risk sums one by one.
template <class T>
void CoxKernel<T>::sum_exceptions(Index lane, T* ratios) {
  const RiskSets::OfOutcome& of = outcome(lane);
  double* at_risk = &sums_[first_slot_[lane]];
  double* of_events = at_risk + first_slot_.back();
  std::vector<RunningSum<double>> changes(of.times.size() + 1);
  std::vector<double>& kept = exception_ratios_[lane];
  kept.resize(of.exceptions.size());
  for (std::size_t x = 0; x < kept.size(); ++x) {
    const RiskSets::Exception& e = of.exceptions[x];
    kept[x] = std::exchange(ratios[e.person * width() + lane], T{0});
    if (e.first == e.last) continue;
    changes[e.last].add(kept[x]);
    if (e.first > 0) changes[e.first].add(-kept[x]);
    if (e.event) of_events[e.last - 1] += kept[x];
  }
  RunningSum<double> sum{};
  for (std::size_t t = of.times.size(); t > 0; --t) {
    sum.add(changes[t].high);
    sum.low += changes[t].low;
    at_risk[t - 1] = sum.high + sum.low;
  }
  if (of.retention.empty()) return;
  std::vector<double> joining(of.times.size() + 1);
  for (std::size_t x = 0; x < kept.size(); ++x) joining[of.exceptions[x].last] += kept[x] * of.retention[x];
  std::partial_sum(joining.begin(), joining.end(), joining.begin());
  for (std::size_t t = 0; t < of.times.size(); ++t) at_risk[t] += joining[t] * of.uncensored[t];
}

/// Sweeps back through time: people join the sum at their exit, and leave it at their entry.
template <class T>
template <bool Delayed>
void CoxKernel<T>::sum_usual(Index strip, const T* ratios) {
  const Walk<const T> by_exit(ratios + strip * lanes, width(), order_->by_exit, -1);
  const Walk<const T> by_entry(ratios + strip * lanes, width(), order_->by_entry, -1);
  Index exited = std::ssize(order_->by_exit);
  Index entered = std::ssize(order_->by_entry);
  RunningSum<WideLine<T>> sum{WideLine<T>::Zero(), WideLine<T>::Zero()};
  for (auto stop = stops_[strip].rbegin(); stop != stops_[strip].rend(); ++stop) {
    if constexpr (Delayed) {
      while (exited > stop->exited) sum.add(by_exit.wide(--exited));
      while (entered > stop->entered) sum.add(-by_entry.wide(--entered));
    } else {
      while (exited > stop->exited) sum.high += by_exit.wide(--exited);
    }
    sums_[stop->slot] += sum.high[stop->lane] + sum.low[stop->lane];
  }
}

template <class T>
double CoxKernel<T>::expected(Index lane, std::size_t exception) const {
  const RiskSets::Exception& e = outcome(lane).exceptions[exception];
  const EventHazard* hazards = hazards_.data() + first_slot_[lane];
  const auto until = [&](Index time) { return time > 0 ? hazards[time - 1] : EventHazard{}; };
  const EventHazard last = until(e.last);
  double hazard = last.cumulative - until(e.first).cumulative - (e.event ? last.tied : 0);
  if (const double retention = outcome(lane).retention_of(exception); retention > 0) {
    hazard += retention * (until(std::ssize(outcome(lane).times)).uncensored - last.uncensored);
  }
  return exception_ratios_[lane][exception] * hazard;
}

/// Sweeps forward through time, and multiplies each ratio by the hazard between entry and exit.
template <class T>
void CoxKernel<T>::expect_usual(Index strip, T* ratios) const {
  const std::vector<int>& by_exit = order_->by_exit;
  const Walk<T> walk(ratios + strip * lanes, width(), by_exit, 1);
  const bool delayed = risk_sets_->delayed_entry();
  // The hazards at entry are kept once for all who enter between the same two stops.
  static thread_local std::vector<WideLine<T>> snapshots;
  static thread_local std::vector<int> snapshot_of;
  snapshots.clear();
  if (delayed) snapshot_of.resize(risk_sets_->people());
  int* const places = snapshot_of.data();
  const Index last = std::ssize(by_exit) - 1;

  WideLine<T> cumulative = WideLine<T>::Zero();
  Index exited = 0;
  Index entered = 0;
  const auto advance = [&](Index exited_then, Index entered_then) {
    if (entered < entered_then) snapshots.push_back(cumulative);
    const WideLine<T>* const at_entry = snapshots.data();
    const int latest = static_cast<int>(snapshots.size()) - 1;
    while (entered < entered_then) places[order_->by_entry[entered++]] = latest;
    for (; exited < exited_then; ++exited) {
      WideLine<T> hazard = cumulative;
      if (delayed) {
        const auto ahead = [&](Index steps) { return by_exit[std::min(exited + steps, last)]; };
        __builtin_prefetch(&places[ahead(24)]);
        prefetch(&at_entry[std::min(places[ahead(8)], latest)], sizeof(WideLine<T>));
        hazard -= at_entry[places[by_exit[exited]]];
      }
      T* line = walk.line(exited);
#pragma omp simd
      for (Index j = 0; j < lanes; ++j) line[j] = static_cast<T>(line[j] * hazard[j]);
    }
  };
  for (const Stop& stop : stops_[strip]) {
    advance(stop.exited, stop.entered);
    cumulative[stop.lane] = hazards_[stop.slot].cumulative;
  }
  advance(std::ssize(by_exit), std::ssize(order_->by_entry));
  for (const int person : order_->absent) Line<T>::Map(ratios + person * width() + strip * lanes).setZero();
}

template <class T>
void CoxKernel<T>::gradient(T* scores) const {
  const Timed timed(Activity::loss);
#pragma omp parallel for schedule(dynamic)
  for (Index strip = 0; strip < std::ssize(stops_); ++strip) {
    expect_usual(strip, scores);
    for (Index lane = lanes_of(strip).begin; lane < lanes_of(strip).end; ++lane) {
      const std::vector<RiskSets::Exception>& exceptions = outcome(lane).exceptions;
      for (std::size_t x = 0; x < exceptions.size(); ++x) {
        const double observed = exceptions[x].event ? risk_sets_->weight(exceptions[x].person) : 0;
        scores[exceptions[x].person * width() + lane] = static_cast<T>(expected(lane, x) - observed);
      }
    }
  }
}

template <class T>
CoxSnapshot CoxKernel<T>::snapshot(Index lane, const T* scores) const {
  const RiskSets::OfOutcome& of = outcome(lane);
  CoxSnapshot::People people(risk_sets_->people());
  count_passed(order_->by_entry, of.times, &RiskSets::EventTime::entered, people.first);
  count_passed(order_->by_exit, of.times, &RiskSets::EventTime::exited, people.last);
  for (Index i = 0; i < risk_sets_->people(); ++i) people.ratio[i] = scores[i * width() + lane];
  for (std::size_t x = 0; x < of.exceptions.size(); ++x) {
    const RiskSets::Exception& e = of.exceptions[x];
    people.first[e.person] = e.first;
    people.last[e.person] = e.last;
    people.event[e.person] = e.event;
    people.ratio[e.person] = exception_ratios_[lane][x];
  }
  const double* at_risk = sums_.data() + first_slot_[lane];
  return {*risk_sets_, outcomes_[lane], std::move(people), at_risk, at_risk + first_slot_.back()};
}

template class CoxKernel<float>;
template class CoxKernel<double>;

}  // namespace pansurv
