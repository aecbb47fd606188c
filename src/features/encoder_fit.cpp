#include <algorithm>
#include <cmath>

#include "features/bound_columns.hpp"
#include "features/column_summaries.hpp"
#include "features/encoder.hpp"
#include "features/term_support.hpp"

namespace pansurv {
namespace {

/// The terms, as the parallel arrays that are stored.
class TermList {
 public:
  void add_number(const std::string& name, Index column, double mean, double deviation, double imputed,
                  double nonzero_share) {
    add(name, column, mean, not_a_number, mean, deviation, imputed, nonzero_share);
  }
  /// 1 where the column, with `fill` for missing values, equals `level`.
  void add_indicator(const std::string& name, Index column, double fill, double level, double share,
                     double imputed) {
    add(name, column, fill, level, share, std::sqrt(share * (1 - share)), imputed, share);
  }

  Archive archive() const {
    Archive stored;
    stored.put("name", names_);
    stored.put("column", columns_);
    stored.put("sparse", sparse_);
    for (const auto& [name, values] : numbers_) stored.put(name, values);
    return stored;
  }

 private:
  void add(const std::string& name, Index column, double fill, double level, double mean, double deviation,
           double imputed, double unusual_share) {
    sparse_.push_back(TermLayout::one_in * unusual_share <= 1 ? 1 : 0);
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
  std::vector<std::uint8_t> sparse_;
  std::map<std::string, std::vector<double>> numbers_{
      {"fill", {}}, {"level", {}}, {"mean", {}}, {"deviation", {}}, {"imputed_share", {}}};
};

/// `column` has the levels that training has, and gets its reference level moved to the front.
void add_category(TermList& terms, Column& column, Index position, const ColumnSummaries& summaries,
                  bool keeps_first_level) {
  constexpr std::size_t most_levels = 5000;
  std::vector<std::string>& levels = column.levels;
  std::vector<double> counts;
  std::ranges::copy_if(summaries.counts_of(position), std::back_inserter(counts),
                       [](double n) { return n > 0; });
  if (levels.size() > most_levels) {
    bad_input("column '{}' has {} different texts, and a category may have {}; leave it out of the features",
              column.name, levels.size(), most_levels);
  }
  const double missing = summaries.people - summaries.observed[position];
  if (levels.size() < 2) {
    // Still a term, so that it is reported as constant by name.
    terms.add_number(column.name, position, 0, 0, missing / summaries.people, 0);
    return;
  }
  const Index reference = keeps_first_level ? 0 : default_reference(counts);
  std::rotate(levels.begin(), levels.begin() + reference, levels.begin() + reference + 1);
  std::rotate(counts.begin(), counts.begin() + reference, counts.begin() + reference + 1);
  const Index mode = std::ranges::max_element(counts) - counts.begin();
  counts[mode] += missing;
  for (Index level = 1; level < std::ssize(levels); ++level) {
    terms.add_indicator(column.name + "=" + levels[level], position, static_cast<double>(mode),
                        static_cast<double>(level), counts[level] / summaries.people,
                        missing / summaries.people);
  }
}

}  // namespace

std::string indicator_name(const Column& column, const std::string& word) {
  return column.name + (std::ranges::count(column.levels, word) > 0 ? "=(" + word + ")" : "=" + word);
}

Archive Encoder::fit(const Communicator& comm, const ColumnSource& source, std::span<const Index> columns,
                     std::span<const Index> rows, bool keeps_first_levels) {
  const ColumnSummaries summaries(comm, source, columns, rows);
  const Eigen::ArrayXd missing = (summaries.people - summaries.observed) / summaries.people;
  TermList terms;
  std::vector<Column> learnt;
  for (Index j = 0; j < std::ssize(columns); ++j) {
    Column& column = learnt.emplace_back(summaries.as_seen(source.columns()[columns[j]], j));
    if (column.categorical) {
      add_category(terms, column, j, summaries, keeps_first_levels);
    } else {
      const double deviation = std::sqrt(summaries.squares[j] / summaries.people);
      if (!std::isfinite(deviation))
        bad_input("column '{}' holds values too large to standardise", column.name);
      terms.add_number(column.name, j, summaries.mean[j], deviation, missing[j],
                       1 - summaries.zeros[j] / summaries.people);
    }
  }
  // Indicators of missing values come last: where terms are aliased, the later one is dropped.
  for (Index j = 0; j < std::ssize(columns); ++j) {
    if (missing[j] == 0 || missing[j] == 1) continue;
    terms.add_indicator(indicator_name(learnt[j], "missing"), j, infinity, infinity, missing[j], 0);
  }

  Archive state;
  state.insert("terms", terms.archive());
  state.insert("columns", archive_of(learnt));
  return state;
}

}  // namespace pansurv
