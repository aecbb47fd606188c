#include "features/transforms/typing.hpp"
#include "stats/statistics.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

namespace pansurv {
namespace {

using Kind = Measurement::Kind;
using Form = ValueMap::Form;
using Typing = PreprocessOptions::Typing;
using Scale = PreprocessOptions::Scale;

constexpr Index phesant_cell = 10;
constexpr int phesant_people = 500;
constexpr Index phesant_continuous_integers = 20;
/// A column is binned if one value has this share of the people, or more.
constexpr double tied_share = 0.2;

struct Tie {
  double value;
  Index people;
};

std::vector<Tie> ties_in(std::span<const double> sorted) {
  std::vector<Tie> ties;
  for (const double value : sorted) {
    if (ties.empty() || ties.back().value != value) ties.push_back({value, 0});
    ++ties.back().people;
  }
  return ties;
}

double just_above(double value) { return std::nextafter(value, infinity); }

/// A cut at the median that leaves somebody on each side.
double median_cut(std::span<const double> sorted) {
  const double median = quantile_of_sorted(sorted, 1, 2);
  return median == sorted.front() ? just_above(median) : median;
}

/// The lower bounds of the second and third of PHESANT's bins, for three or more distinct values.
std::vector<double> tertile_cuts(std::span<const double> sorted) {
  const double lower = quantile_of_sorted(sorted, 1, 3);
  const double upper = quantile_of_sorted(sorted, 2, 3);
  if (lower == sorted.front())
    return {just_above(lower), median_cut({std::ranges::upper_bound(sorted, lower), sorted.end()})};
  if (upper == sorted.back())
    return {median_cut({sorted.begin(), std::ranges::lower_bound(sorted, upper)}), upper};
  return {lower, lower == upper ? just_above(upper) : upper};
}

/// Notes are shared, so they give statistics only of so many people. They must not depend on
/// sharing.min_count, which refits nothing; this is the strictest usual value.
constexpr Index fewest_in_notes = 21;

/// The smallest count that a mean and a deviation give back. With three values, they give all three counts.
Index smallest_cell(const std::vector<Tie>& ties, Index people) {
  const auto [rarest, commonest] = std::ranges::minmax(ties, {}, &Tie::people);
  return ties.size() <= 3 ? rarest.people : people - commonest.people;
}

MeasurementType dropped(const std::string& reason) {
  return {std::nullopt, Kind::continuous, "dropped: " + reason};
}

/// A bin of fewer than `cell` people joins its neighbour.
MeasurementType binned(std::span<const double> sorted, const std::vector<Tie>& ties, Index cell) {
  std::vector<double> cuts;
  Index passed = 0;
  for (const double cut : ties.size() == 2 ? std::vector{ties[1].value} : tertile_cuts(sorted)) {
    const Index below = std::ranges::lower_bound(sorted, cut) - sorted.begin();
    if (below - passed < cell || std::ssize(sorted) - below < cell) continue;
    cuts.push_back(cut);
    passed = below;
  }
  if (cuts.empty()) return dropped(fmt::format("no two bins have {} people each", cell));
  std::string note = fmt::format("{} bins", cuts.size() + 1);
  if (smallest_cell(ties, std::ssize(sorted)) >= fewest_in_notes)
    note += fmt::format(", cut near {:.3g}", fmt::join(cuts, " and "));
  return {ValueMap{0, Form::bins, cuts}, Kind::ordered, note};
}

/// Tied people share their mean rank: breaking ties at random would give equal people unequal scores.
ValueMap rank_normal(const std::vector<Tie>& ties, Index people) {
  constexpr std::size_t always_exact = 500;
  constexpr double tolerance = 0.01;
  std::vector<double> scores;
  double below = 0;
  for (const Tie& tie : ties) {
    const auto count = static_cast<double>(tie.people);
    scores.push_back(normal_quantile((below + count / 2) / static_cast<double>(people)));
    below += count;
  }
  ValueMap map{0, Form::interpolate};
  for (std::size_t t = 0; t < ties.size(); ++t) {
    const bool inner = t > 0 && t + 1 < ties.size();
    if (ties.size() > always_exact && inner && scores[t + 1] - map.to.back() <= tolerance) continue;
    map.from.push_back(ties[t].value);
    map.to.push_back(scores[t]);
  }
  return map;
}

Scale scale_of(const PreprocessOptions& options) {
  if (options.scale != Scale::automatic) return options.scale;
  if (options.typing == Typing::none) return Scale::none;
  return options.typing == Typing::phesant ? Scale::rank_normal : Scale::standard;
}

MeasurementType scaled(Scale scale, std::span<const double> sorted, const std::vector<Tie>& ties) {
  if (scale == Scale::none || ties.size() < 2) return {ValueMap()};
  if (scale == Scale::rank_normal)
    return {rank_normal(ties, std::ssize(sorted)), Kind::continuous, "rank-normal"};
  const auto values = as_array(sorted.data(), std::ssize(sorted));
  const double mean = values.mean();
  const double deviation = std::sqrt((values - mean).square().mean());
  std::string note = "standardised";
  if (smallest_cell(ties, std::ssize(sorted)) >= fewest_in_notes)
    note += fmt::format(": mean {:g}, deviation {:g}", mean, deviation);
  return {ValueMap{0, Form::standardise, {mean}, {deviation}}, Kind::continuous, note};
}

/// Under PHESANT's rules rare values and negative codes become missing, and the commonest is the reference.
MeasurementType categories(std::vector<Tie> ties, Measurement measure, bool phesant) {
  const auto removed = std::erase_if(ties, [&](const Tie& tie) {
    return phesant && (tie.people < phesant_cell || (tie.value < 0 && measure.kind != Kind::integer));
  });
  if (phesant && ties.size() < 2)
    return dropped(fmt::format("no two values have {} people each", phesant_cell));
  const bool unordered = measure.kind == Kind::unordered;
  auto reference = phesant ? std::ranges::max_element(ties, {}, &Tie::people)
                           : std::ranges::find(ties, measure.reference, &Tie::value);
  if (reference == ties.end()) reference = ties.begin();
  ValueMap map{0, Form::look_up};
  for (auto tie = ties.begin(); tie != ties.end(); ++tie) {
    const Index level = tie == reference ? 0 : tie - ties.begin() + (tie < reference ? 1 : 0);
    map.from.push_back(tie->value);
    map.to.push_back(unordered ? static_cast<double>(level) : tie->value);
  }
  return {map, measure.kind == Kind::integer ? Kind::ordered : measure.kind,
          removed > 0 ? fmt::format("{} rare or negative values count as missing", removed) : ""};
}

}  // namespace

MeasurementType type_column(const PreprocessOptions& options, const Column& column, Measurement measure,
                            std::vector<double> values) {
  const bool phesant = options.typing == Typing::phesant;
  if (measure.kind == Kind::special) {
    if (std::ranges::count(values, 1) == 0) return {};
    return {ValueMap(), Kind::special, "marks a special code"};
  }
  // A question that does not apply is no gap in the data.
  const auto people = static_cast<double>(values.size());
  const double known =
      people - static_cast<double>(std::erase_if(values, [](double v) { return std::isnan(v); }));
  std::erase(values, not_applicable);
  if (known / people < options.min_observed)
    return dropped(
        fmt::format("known for under {:g}% of the training participants", 100 * options.min_observed));
  if (const Index fewest = options.min_people.value_or(phesant ? phesant_people : 0);
      std::ssize(values) < fewest)
    return dropped(fmt::format("fewer than {} training participants have it", fewest));

  const bool is_number = measure.kind == Kind::continuous || measure.kind == Kind::integer;
  const bool untouched = is_number ? options.typing == Typing::none && scale_of(options) == Scale::none
                                   : !phesant && (measure.kind != Kind::unordered || column.categorical);
  if (untouched) return {ValueMap(), measure.kind};
  std::ranges::sort(values);
  const std::vector<Tie> ties = ties_in(values);
  if (!is_number ||
      (phesant && measure.kind == Kind::integer && std::ssize(ties) < phesant_continuous_integers))
    return categories(ties, measure, phesant);
  if (options.typing == Typing::none) return scaled(scale_of(options), values, ties);
  if (ties.size() < 2) return dropped("constant");
  const auto commonest = static_cast<double>(std::ranges::max(ties, {}, &Tie::people).people);
  if (commonest / static_cast<double>(values.size()) < tied_share)
    return scaled(scale_of(options), values, ties);
  return binned(values, ties, phesant ? phesant_cell : 1);
}

}  // namespace pansurv
