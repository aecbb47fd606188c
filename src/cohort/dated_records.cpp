#include "cohort/dated_records.hpp"

#include <algorithm>

#include "cohort/cohort_writer.hpp"
#include "cohort/record_summary.hpp"
#include "core/timing.hpp"

namespace pansurv {

DatedGroup::DatedGroup(std::vector<std::string> variables, std::vector<DatedColumn> columns, double look_back)
    : variables_(std::move(variables)), columns_(std::move(columns)), look_back_(look_back) {
  for (int v = 0; v <= std::ssize(variables_); ++v)
    first_column_.push_back(static_cast<int>(
        std::ranges::lower_bound(columns_, v, {}, &DatedColumn::variable) - columns_.begin()));
}

template <class Visit>
void DatedGroup::for_values(std::span<const DatedRecord> records, double day, Boundary boundary,
                            Visit&& visit) const {
  while (!records.empty()) {
    const int variable = records.front().variable;
    const std::span<const DatedRecord> known = take_known_records(records, day, look_back_, boundary);
    for (int j = first_column_[variable]; j < first_column_[variable + 1] && !known.empty(); ++j)
      visit(j, summary_of_records(columns_[j], known, day));
  }
}

void DatedGroup::as_of(std::span<const DatedRecord> records, double day, Boundary boundary,
                       double* values) const {
  std::ranges::transform(columns_, values, &DatedColumn::absent);
  for_values(records, day, boundary, [&](int j, double value) { values[j] = value; });
}

void DatedGroup::as_of(std::span<const DatedRecord> records, double day, Boundary boundary,
                       std::vector<Value>& values) const {
  for_values(records, day, boundary, [&](int j, double value) { values.push_back({j, value}); });
}

Archive DatedGroup::archive() const {
  std::vector<int> summaries;
  summaries.reserve(columns_.size());
  for (const DatedColumn& column : columns_) summaries.push_back(static_cast<int>(column.summary));
  Archive archive;
  archive.put("variables", variables_);
  archive.put("column_variable", members_of(columns_, &DatedColumn::variable));
  archive.put("column_summary", summaries);
  archive.put("column_years", members_of(columns_, &DatedColumn::years));
  archive.put_scalar("look_back", look_back_);
  return archive;
}

std::optional<DatedGroup> DatedGroup::read(const Hdf5File& cohort, const std::string& group) {
  const std::string path = dated_path(group) + "/";
  if (!cohort.has("dated") || !cohort.has(dated_path(group))) return std::nullopt;
  auto names = cohort.read<std::string>(path + "variables");
  const auto variables = cohort.read<int>(path + "column_variable");
  const auto summaries = cohort.read<int>(path + "column_summary");
  const auto years = cohort.read<double>(path + "column_years");
  if (summaries.size() != variables.size() || years.size() != variables.size() ||
      !std::ranges::is_sorted(variables))
    cohort.damaged(path + "column_variable");
  std::vector<DatedColumn> columns;
  for (std::size_t j = 0; j < variables.size(); ++j)
    columns.push_back({variables[j], static_cast<Summary>(summaries[j]), years[j]});
  DatedGroup dated(std::move(names), std::move(columns), cohort.read<double>(path + "look_back").at(0));
  dated.path_ = path;
  dated.checksum_ = cohort.read<std::uint64_t>(path + "checksum").at(0);
  return dated;
}

DatedRecords DatedGroup::read_records(const Hdf5File& cohort, std::span<const Index> rows) const {
  const Timed timed(Activity::reading);
  constexpr Index stretch = 8192;
  const bool has_values = cohort.has(path_ + "value");
  DatedRecords found;
  for (auto next = rows.begin(); next != rows.end();) {
    const auto stop = std::lower_bound(next, rows.end(), *next + stretch);
    const Index first_row = *next;
    const auto first = cohort.read_rows<Index>(path_ + "first", Range{first_row, *(stop - 1) + 2});
    if (!std::ranges::is_sorted(first) || first.front() < 0 ||
        first.back() > cohort.shape(path_ + "day").at(0))
      cohort.damaged(path_ + "first");
    const Range stored{first.front(), first.back()};
    const auto variables = cohort.read_rows<int>(path_ + "variable", stored);
    const auto days = cohort.read_rows<double>(path_ + "day", stored);
    const auto values =
        has_values ? cohort.read_rows<double>(path_ + "value", stored) : std::vector<double>();
    for (; next != stop; ++next) {
      for (Index r = first[*next - first_row] - stored.begin; r < first[*next - first_row + 1] - stored.begin;
           ++r) {
        if (variables[r] < 0 || variables[r] >= std::ssize(variables_)) cohort.damaged(path_ + "variable");
        found.records.push_back({variables[r], days[r], has_values ? values[r] : 1});
      }
      found.first.push_back(std::ssize(found.records));
    }
  }
  return found;
}

}  // namespace pansurv
