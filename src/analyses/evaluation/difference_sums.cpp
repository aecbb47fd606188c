#include "analyses/evaluation/difference_sums.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "analyses/evaluation/measures.hpp"

namespace pansurv {
namespace {

constexpr std::size_t counts_before_deviations = 2;
/// These give a standard error to 3%, and more would make the jobs' files large.
constexpr std::size_t most_summed_resamples = 500;

std::string key_of_sum(const std::string& measure, Index horizon, const std::string& grouping,
                       const std::string& group) {
  return fmt::format("{} {} {} {}", measure, horizon, grouping, group);
}

template <class Number>
void add_to_sum(std::vector<double>& sum, std::span<const Number> values) {
  sum.resize(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) sum[i] += values[i];
}

}  // namespace

std::string band_of_events(Index events) {
  Index lower = 0;
  for (const Index upper : {20, 100, 500, 2500}) {
    if (events < upper) return fmt::format("{} to {}", lower, upper - 1);
    lower = upper;
  }
  return fmt::format("{} or more", lower);
}

void DifferenceSums::add(const Measures& differences, const Measures& own, const std::string& category,
                         int min_events) {
  for (const auto& [full_name, measure] : differences.named) {
    if (measure.shape.size() > 1) continue;
    const std::string name = full_name.substr(0, full_name.rfind('_'));
    for (Index e = 0; e < std::ssize(measure.estimates); ++e) {
      const Estimate& estimate = measure.estimates[e];
      const Index horizon = measure.shape.empty() ? -1 : e;
      const Index events = horizon < 0 ? own.named.at("c_index").estimates[0].events : own.horizon_cases[e];
      if (!std::isfinite(estimate.draws[0]) || events < min_events) continue;
      std::vector<double> row{1, static_cast<double>(estimate.events)};
      for (std::size_t d = 1; d < estimate.draws.size() && d <= most_summed_resamples; ++d) {
        const double deviation = (estimate.draws[d] - estimate.draws[0]) * differences.widening.of(estimate);
        row.push_back(std::isfinite(deviation) ? deviation : 0);
      }
      add_to_sum<double>(sums_[key_of_sum(name, horizon, "all", "all")], row);
      add_to_sum<double>(sums_[key_of_sum(name, horizon, "events", band_of_events(events))], row);
      if (!category.empty()) add_to_sum<double>(sums_[key_of_sum(name, horizon, "category", category)], row);
    }
  }
}

void DifferenceSums::add(const Archive& stored) {
  if (!stored.has("keys")) return;
  const auto& keys = stored.get<std::string>("keys");
  const std::span<const float> rows = stored.get<float>("rows");
  const std::size_t width = rows.size() / keys.size();
  for (std::size_t i = 0; i < keys.size(); ++i) add_to_sum(sums_[keys[i]], rows.subspan(i * width, width));
}

Archive DifferenceSums::archive() const {
  Archive stored;
  if (sums_.empty()) return stored;
  std::vector<std::string> keys;
  std::vector<float> rows;
  for (const auto& [key, sum] : sums_) {
    keys.push_back(key);
    for (const double value : sum) rows.push_back(static_cast<float>(value));
  }
  stored.put("keys", std::move(keys));
  stored.put("rows", std::move(rows));
  return stored;
}

MeanDifference DifferenceSums::mean_of(std::span<const double> values, const std::string& measure,
                                       Index horizon, const std::string& grouping,
                                       const std::string& group) const {
  const auto shown = static_cast<double>(values.size());
  MeanDifference mean{std::accumulate(values.begin(), values.end(), 0.0) / shown};
  const auto found = sums_.find(key_of_sum(measure, horizon, grouping, group));
  if (found == sums_.end()) return mean;
  const double outcomes = found->second[0], events = found->second[1];
  // If some outcomes are withheld, the mean of the others is taken to be as noisy as a mean of that many
  // typical ones. Those withheld have the fewest events, so this errs on the wide side.
  const double error = resampled_error(std::span(found->second).subspan(counts_before_deviations)) /
                       std::sqrt(outcomes * shown);
  if (std::isnan(error)) return mean;
  const auto [lower, upper] = interval_of(IntervalKind::of_events, mean.value, error, std::llrint(events));
  return {mean.value, lower, upper,
          mean.value == 0 ? 1 : student_p(mean.value / error, std::max(events - 1, 1.0))};
}

}  // namespace pansurv
