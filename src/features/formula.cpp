#include "features/formula.hpp"

#include <cmath>
#include <set>

#include "core/text.hpp"
#include "features/bound_columns.hpp"
#include "features/column_summaries.hpp"
#include "features/encoder.hpp"
#include "features/feature_names.hpp"
#include "stats/statistics.hpp"

namespace pansurv {

std::vector<double> observed_values(const Communicator& comm, const ColumnSource& source, Index column,
                                    std::span<const Index> rows) {
  std::vector<double> values;
  comm.agree([&] {
    read_in_blocks(source, rows, {&column, 1}, [&](Range, const Matrix<double>& raw) {
      std::copy_if(raw.data(), raw.data() + raw.size(), std::back_inserter(values),
                   [](double v) { return !std::isnan(v); });
    });
  });
  return comm.gather_all(values);
}

std::vector<double> spline_knots(std::vector<double> values, int count) {
  const double outer = count == 3 ? 0.1 : (count == 7 ? 0.025 : 0.05);
  std::vector<double> knots;
  for (int k = 0; k < count && !values.empty(); ++k) {
    const double knot = quantile(values, outer + k * (1 - 2 * outer) / (count - 1));
    if (knots.empty() || knot > knots.back()) knots.push_back(knot);
  }
  return knots;
}

double restricted_cubic(double x, const std::array<double, 4>& knots) {
  const auto cube_past = [x](double knot) { return x < knot ? 0 : (x - knot) * (x - knot) * (x - knot); };
  const auto [first, own, late, last] = knots;
  return (cube_past(own) -
          (cube_past(late) * (last - own) - cube_past(last) * (late - own)) / (last - late)) /
         ((last - first) * (last - first));
}

void FormulaOptions::declare(Keys& keys) {
  keys.add("reference", reference,
           "The levels or values whose ratio is 1, such as `smoking=never bmi=25`. Default: a category's "
           "first level, unless it is rare, and a number's median.");
  keys.add("log", log, "Features that enter as their natural logarithms. They must be positive in training.");
  keys.add("splines", splines, "Features that enter as restricted cubic splines, after any logarithm.");
  keys.add("knots", knots,
           "The number of knots of each spline, which lie at quantiles of the training people.")
      .at_least(3)
      .at_most(7);
  keys.add("interactions", interactions, "Pairs of features, such as `age:sex`, whose products are added.");
  keys.add(
      "contrasts", contrasts,
      "Further ratios of one value or level to another, such as `bmi=35/25` or `smoking=current/former`.");
}

FormulaColumns::FormulaColumns(const ColumnSource& features)
    : features_(&features),
      columns_(features.columns()),
      references_(columns_.size()),
      logged_(columns_.size()),
      fills_(columns_.size(), not_a_number) {}

FormulaColumns::FormulaColumns(const Archive& state, const ColumnSource& features, bool keeps_gaps)
    : features_(&features),
      keeps_gaps_(keeps_gaps),
      columns_(columns_in(state.under("columns"))),
      references_(state.get<int>("reference")),
      logged_(state.get<std::uint8_t>("logged")),
      fills_(state.get<double>("fill")) {
  const auto& parts = state.get<int>("parts");
  const auto& knots = state.get<double>("knots");
  for (std::size_t at = 0; at < parts.size(); at += 4) {
    additions_.push_back({{parts[at], parts[at + 1]},
                          {parts[at + 2], parts[at + 3]},
                          {knots[at], knots[at + 1], knots[at + 2], knots[at + 3]}});
  }
}

Archive FormulaColumns::state() const {
  std::vector<int> parts;
  std::vector<double> knots;
  for (const Addition& a : additions_) {
    parts.insert(parts.end(), {a.first.feature, a.first.level, a.second.feature, a.second.level});
    knots.insert(knots.end(), a.knots.begin(), a.knots.end());
  }
  Archive state;
  state.insert("columns", archive_of(columns_));
  state.put("reference", references_);
  state.put("logged", logged_);
  state.put("fill", fills_);
  state.put("parts", parts, {std::ssize(additions_), 4});
  state.put("knots", knots, {std::ssize(additions_), 4});
  return state;
}

void FormulaColumns::set_reference(Index feature, int level) {
  std::vector<std::string>& levels = columns_[feature].levels = features_->columns()[feature].levels;
  std::rotate(levels.begin(), levels.begin() + level, levels.begin() + level + 1);
  references_[feature] = level;
}

void FormulaColumns::take_log(Index feature) {
  columns_[feature].name = fmt::format("log({})", columns_[feature].name);
  logged_[feature] = 1;
}

void FormulaColumns::add(std::string name, Addition addition) {
  columns_.emplace_back().name = std::move(name);
  additions_.push_back(addition);
}

void FormulaColumns::add_spline(Index feature, const std::vector<double>& knots) {
  for (std::size_t k = 0; k + 2 < knots.size(); ++k) {
    add(fmt::format("spline({}){}", columns_[feature].name, k + 1),
        {{static_cast<int>(feature)}, {}, {knots.front(), knots[k], knots[knots.size() - 2], knots.back()}});
  }
}

void FormulaColumns::add_interaction(Index first, Index second) {
  const auto parts_of = [&](Index feature) {
    const Column& column = columns_[feature];
    std::vector<std::pair<std::string, Part>> parts;
    if (!column.categorical) parts.emplace_back(column.name, Part{static_cast<int>(feature)});
    for (int level = 1; level < std::ssize(column.levels); ++level) {
      parts.emplace_back(column.name + "=" + column.levels[level], Part{static_cast<int>(feature), level});
    }
    return parts;
  };
  for (const auto& a : parts_of(first)) {
    for (const auto& b : parts_of(second)) add(a.first + ":" + b.first, {a.second, b.second});
  }
}

std::array<int, 2> FormulaColumns::made_of(Index column) const {
  if (column < std::ssize(fills_)) return {static_cast<int>(column), -1};
  const Addition& addition = additions_[column - fills_.size()];
  return {addition.first.feature, addition.second.feature};
}

std::array<double, 2> FormulaColumns::factors_of(Index column, const double* features) const {
  const Addition& addition = additions_[column - fills_.size()];
  return {value_of(addition.first, features), value_of(addition.second, features)};
}

double FormulaColumns::value_of(Part part, const double* features) const {
  const double value = std::isnan(features[part.feature]) ? fills_[part.feature] : features[part.feature];
  return part.level < 0 || std::isnan(value) ? value : (value == part.level ? 1.0 : 0.0);
}

double FormulaColumns::value_of(const Addition& addition, const double* features) const {
  const auto is_gap = [&](Part part) { return part.feature >= 0 && std::isnan(features[part.feature]); };
  if (keeps_gaps_ && (is_gap(addition.first) || is_gap(addition.second))) return not_a_number;
  const double x = value_of(addition.first, features);
  return addition.second.feature >= 0 ? x * value_of(addition.second, features)
                                      : restricted_cubic(x, addition.knots);
}

void FormulaColumns::read_columns(std::span<const Index> rows, std::span<const Index> columns,
                                  double* values) const {
  const Index count = std::ssize(fills_);
  std::vector<bool> is_needed(count);
  for (const Index j : columns) {
    for (const int feature : made_of(j)) {
      if (feature >= 0) is_needed[feature] = true;
    }
  }
  std::vector<Index> needed = every_column(*features_);
  std::erase_if(needed, [&](Index j) { return !is_needed[j]; });
  Matrix<double> read(std::ssize(rows), std::ssize(needed));
  features_->read_columns(rows, needed, read.data());
  for (Index n = 0; n < read.cols(); ++n) {
    const Index j = needed[n];
    if (logged_[j] == 0 && references_[j] == 0) continue;
    for (double& value : read.col(n)) {
      if (logged_[j] != 0) {
        value = value > 0 ? std::log(value) : not_a_number;
      } else if (value <= references_[j]) {
        value = value == references_[j] ? 0 : value + 1;
      }
    }
  }
  std::vector<double> features(count);
  for (Index i = 0; i < read.rows(); ++i) {
    for (Index n = 0; n < read.cols(); ++n) features[needed[n]] = read(i, n);
    for (const Index j : columns)
      *values++ = j < count ? features[j] : value_of(additions_[j - count], features.data());
  }
}

Archive FormulaColumns::fit(const Communicator& comm, const FormulaOptions& options,
                            const ColumnSource& features, std::span<const Index> rows,
                            const std::string& where) {
  const FeatureNames names(features.columns(), where);
  FormulaColumns formula(features);
  for (const std::string& text : options.reference) {
    const auto [feature, level] = names.split(text, '=', "reference", "smoking=never");
    const Column& column = features.columns()[feature];
    if (!column.categorical) {
      if (std::isfinite(number_in(level))) continue;
      bad_input("{}: reference: '{}' holds numbers; give a number, or list it under `categorical`", where,
                column.name);
    }
    const auto found = std::ranges::find(column.levels, level);
    if (found == column.levels.end()) {
      bad_input("{}: reference: no training participant has {}; {}", where, text,
                suggest_nearest(level, column.levels));
    }
    formula.set_reference(feature, static_cast<int>(found - column.levels.begin()));
  }
  const std::set<Index> logged = names.numbers_matching(options.log, "log");
  for (const Index feature : logged) formula.take_log(feature);
  for (const Index feature : names.numbers_matching(options.splines, "splines")) {
    const std::vector<double> knots =
        spline_knots(observed_values(comm, formula, feature, rows), options.knots);
    if (knots.size() < 3) {
      bad_input("{}: splines: '{}' has too few different values for three knots; make it a category", where,
                features.columns()[feature].name);
    }
    formula.add_spline(feature, knots);
  }
  for (const std::string& text : options.interactions) {
    const auto [first, second] = names.split(text, ':', "interactions", "age:sex");
    formula.add_interaction(first, names.named(second, "interactions"));
  }

  // There are no fills yet, so an addition is missing wherever it will rest on one.
  const ColumnSummaries seen(comm, formula, every_column(formula), rows);
  const ColumnSummaries given(comm, features, every_column(features), logged.empty() ? rows.first(0) : rows);
  const Index count = std::ssize(formula.fills_);
  for (Index j = 0; j < count; ++j) {
    if (logged.contains(j) && seen.observed[j] < given.observed[j]) {
      bad_input(
          "{}: log: '{}' is zero or negative for {} training participants; leave them out with `where`, or "
          "use a spline",
          where, features.columns()[j].name, given.observed[j] - seen.observed[j]);
    }
    const std::span<const double> counts = seen.counts_of(j);
    formula.fills_[j] = counts.empty()
                            ? seen.mean[j]
                            : static_cast<double>(std::ranges::max_element(counts) - counts.begin());
  }

  Archive fitted;
  fitted.insert("terms", Encoder::fit(comm, formula, every_column(formula), rows, true).take("terms"));
  std::vector<double> imputed = fitted.get<double>("terms/imputed_share");
  for (std::size_t term = 0; term < imputed.size(); ++term) {
    const int column = fitted.get<int>("terms/column")[term];
    if (column >= count) imputed[term] = 1 - seen.observed[column] / seen.people;
  }
  fitted.put("terms/imputed_share", imputed);
  fitted.insert("formula", formula.state());
  return fitted;
}

bool term_matches(const std::string& pattern, const std::string& term) {
  if (matches_pattern(pattern, term)) return true;
  if (term.find(':') != std::string::npos && pattern.find(':') == std::string::npos) return false;
  const std::array<std::string, 5> forms{pattern + "=*", "log(" + pattern + ")", "log(" + pattern + ")=*",
                                         "spline(" + pattern + ")*", "spline(log(" + pattern + "))*"};
  return std::ranges::any_of(forms, [&](const std::string& form) { return matches_pattern(form, term); });
}

}  // namespace pansurv
