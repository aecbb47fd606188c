#include <algorithm>
#include <cmath>

#include "preprocess/encoder.hpp"

namespace pansurv {
namespace {

/// What the training people's values of each column look like, over all ranks.
struct ColumnSummaries {
  ColumnSummaries(const Communicator& comm, const ColumnSource& source, std::span<const Index> columns,
                  std::span<const Index> rows)
      : people(static_cast<double>(comm.sum_of(std::ssize(rows)))),
        observed(Eigen::ArrayXd::Zero(std::ssize(columns))),
        mean(observed),
        squares(observed),
        origin(observed + not_a_number),
        first_level{0} {
    for (const Index column : columns)
      first_level.push_back(first_level.back() + std::ssize(source.columns()[column].levels));
    level_counts.resize(first_level.back());
    comm.agree(
        [&] { read_in_blocks(source, rows, columns, [&](Range, const Matrix<double>& raw) { add(raw); }); });
    combine(comm);
  }

  /// Values are measured from each column's first, so that large ones keep their digits and a constant gives
  /// 0.
  void add(const Matrix<double>& raw) {
    for (Index i = 0; i < raw.rows(); ++i) {
      const double* values = raw.row(i).data();
#pragma omp simd
      for (Index j = 0; j < raw.cols(); ++j) {
        const double value = values[j];
        const double start = origin[j];
        origin[j] = std::isnan(start) ? value : start;
        const double offset = std::isnan(value - start) ? 0 : value - start;
        observed[j] += std::isnan(value) ? 0.0 : 1.0;
        mean[j] += offset;
        squares[j] += offset * offset;
      }
    }
    for (Index j = 0; j < raw.cols(); ++j) {
      if (first_level[j + 1] == first_level[j]) continue;
      for (const double level : raw.col(j)) {
        if (!std::isnan(level)) level_counts[first_level[j] + static_cast<Index>(level)] += 1;
      }
    }
  }

  void combine(const Communicator& comm) {
    const Index count = observed.size();
    Eigen::ArrayXd common = origin.isNaN().select(-infinity, origin);
    comm.max(common.data(), count);
    common = common.isFinite().select(common, 0.0);
    const Eigen::ArrayXd shift = origin.isNaN().select(0.0, origin - common);
    squares += shift * (2 * mean + shift * observed);
    mean += shift * observed;
    for (Eigen::ArrayXd* sums : {&observed, &mean, &squares}) comm.sum(sums->data(), count);
    comm.sum(level_counts);
    squares = (squares - mean.square() / observed.max(1.0)).max(0.0);
    mean = common + mean / observed.max(1.0);
  }

  double people;
  Eigen::ArrayXd observed;
  Eigen::ArrayXd mean;
  Eigen::ArrayXd squares;  ///< about the mean
  Eigen::ArrayXd origin;
  std::vector<Index> first_level;
  std::vector<double> level_counts;
};

/// The terms, as the parallel arrays that are stored.
class TermList {
 public:
  void add_number(const std::string& name, Index column, double mean, double deviation, double imputed) {
    add(name, column, mean, not_a_number, mean, deviation, imputed);
  }
  /// 1 where the column, with `fill` for missing values, equals `level`.
  void add_indicator(const std::string& name, Index column, double fill, double level, double share,
                     double imputed) {
    add(name, column, fill, level, share, std::sqrt(share * (1 - share)), imputed);
  }

  Archive archive() const {
    Archive stored;
    stored.put("name", names_);
    stored.put("column", columns_);
    for (const auto& [name, values] : numbers_) stored.put(name, values);
    return stored;
  }

 private:
  void add(const std::string& name, Index column, double fill, double level, double mean, double deviation,
           double imputed) {
    names_.push_back(name);
    columns_.push_back(static_cast<int>(column));
    numbers_["fill"].push_back(fill);
    numbers_["level"].push_back(level);
    numbers_["mean"].push_back(mean);
    numbers_["deviation"].push_back(deviation);
    numbers_["imputed_share"].push_back(imputed);
  }

  std::vector<std::string> names_;
  std::vector<int> columns_;
  std::map<std::string, std::vector<double>> numbers_{
      {"fill", {}}, {"level", {}}, {"mean", {}}, {"deviation", {}}, {"imputed_share", {}}};
};

/// Adds a category's terms, and returns the levels that training has.
std::vector<std::string> add_category(TermList& terms, const Column& column, Index position,
                                      const ColumnSummaries& summaries) {
  constexpr std::size_t most_levels = 5000;
  std::vector<std::string> levels;
  std::vector<double> counts;
  for (Index level = 0; level < std::ssize(column.levels); ++level) {
    const double count = summaries.level_counts[summaries.first_level[position] + level];
    if (count == 0) continue;
    levels.push_back(column.levels[level]);
    counts.push_back(count);
  }
  if (levels.size() > most_levels) {
    bad_input("column '{}' has {} different texts, and a category may have {}; leave it out of the features",
              column.name, levels.size(), most_levels);
  }
  const double missing = summaries.people - summaries.observed[position];
  if (levels.size() < 2) {
    // Still a term, so that it is reported as constant by name.
    terms.add_number(column.name, position, 0, 0, missing / summaries.people);
    return levels;
  }
  const Index mode = std::ranges::max_element(counts) - counts.begin();
  counts[mode] += missing;
  for (Index level = 1; level < std::ssize(levels); ++level) {
    terms.add_indicator(column.name + "=" + levels[level], position, static_cast<double>(mode),
                        static_cast<double>(level), counts[level] / summaries.people,
                        missing / summaries.people);
  }
  return levels;
}

}  // namespace

Archive Encoder::fit(const Communicator& comm, const ColumnSource& source, std::span<const Index> columns,
                     std::span<const Index> rows) {
  const ColumnSummaries summaries(comm, source, columns, rows);
  const Eigen::ArrayXd missing = (summaries.people - summaries.observed) / summaries.people;
  TermList terms;
  std::vector<std::string> names;
  std::vector<std::uint8_t> categorical;
  std::vector<std::string> levels;
  std::vector<Index> first_level{0};
  for (Index j = 0; j < std::ssize(columns); ++j) {
    const Column& column = source.columns()[columns[j]];
    if (column.categorical) {
      std::ranges::move(add_category(terms, column, j, summaries), std::back_inserter(levels));
    } else {
      const double deviation = std::sqrt(summaries.squares[j] / summaries.people);
      if (!std::isfinite(deviation))
        bad_input("column '{}' holds values too large to standardise", column.name);
      terms.add_number(column.name, j, summaries.mean[j], deviation, missing[j]);
    }
    names.push_back(column.name);
    categorical.push_back(column.categorical ? 1 : 0);
    first_level.push_back(std::ssize(levels));
  }
  // Indicators of missing values come last: where terms are aliased, the later one is dropped.
  for (Index j = 0; j < std::ssize(columns); ++j) {
    if (missing[j] == 0 || missing[j] == 1) continue;
    const bool name_taken = std::ranges::count(source.columns()[columns[j]].levels, "missing") > 0;
    terms.add_indicator(names[j] + (name_taken ? "=(missing)" : "=missing"), j, infinity, infinity,
                        missing[j], 0);
  }

  Archive state;
  state.insert("terms", terms.archive());
  state.put("columns/name", names);
  state.put("columns/categorical", categorical);
  state.put("columns/first_level", first_level);
  state.put("columns/levels", levels);
  return state;
}

}  // namespace pansurv
